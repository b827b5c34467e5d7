//! Finds the batches and runs of a folder, and deletes the batches that others have replaced.
//!
//! A reader holds a shared lock on the folder. Batches are deleted only while nobody does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::batch::Batch;
use super::{FolderRun, Layout, unwritable};
use crate::base::durable;
use crate::base::guard::Guard;
use crate::error::{Error, Result};

/// The file in which a batch names those that it replaces, one on each line.
pub const REPLACES: &str = "replaces.txt";

/// A folder as it was at one moment.
pub struct Listing {
    /// In the order of their names, and without the replaced ones.
    pub batches: Vec<Arc<Batch>>,
    /// In the order in which they are numbered. A run that several batches have comes from the first.
    pub runs: Vec<FolderRun>,
    /// Each batch whose runs are unknown, and why.
    pub unreadable: Vec<(Arc<Batch>, Error)>,
    /// The names of the runs in each of the other batches, by its name.
    pub contents: BTreeMap<String, Vec<String>>,
    _reading: Arc<File>,
}

/// What orders the runs of a folder, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The run's number in the warehouse that it came from.
    sequence: Option<i64>,
    time: Option<i64>,
    name: String,
}

fn ranks(batch: &Batch) -> Result<Vec<Rank>> {
    let table = batch.read_whole("run")?;
    let [sequence, time] = ["sequence", "time"].map(|name| table.column(name));
    if batch.sole_run().is_some() && table.rows() != 1 {
        return Err(batch.damaged("run", "it does not have one row"));
    }
    let ranks = table.iter().map(|row| Rank {
        sequence: row.integer(sequence),
        time: row.integer(time),
        name: batch.run_of(&table, row),
    });
    Ok(ranks.collect())
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self> {
        let unreadable_folder = |error| Error::read(folder, error);
        Layout::of(folder)?;
        let reading = Arc::new(Guard::open(folder).map_err(unreadable_folder)?);
        reading.lock_shared().map_err(unreadable_folder)?;
        let mut names = batch_names(folder).map_err(unreadable_folder)?;
        let replaced = replaced(folder, &names).map_err(unreadable_folder)?;
        names.retain(|name| !replaced.contains(name));
        let batches =
            Vec::from_iter(names.into_iter().map(|name| Arc::new(Batch::new(folder, name))));

        let mut unreadable = Vec::new();
        let mut contents = BTreeMap::new();
        let mut holders = BTreeMap::new();
        let found: Vec<_> = batches.par_iter().map(|batch| ranks(batch)).collect();
        for (batch, ranks) in batches.iter().zip(found) {
            match ranks {
                Err(error) => unreadable.push((Arc::clone(batch), error)),
                Ok(ranks) => {
                    let names = ranks.iter().map(|rank| rank.name.clone()).collect();
                    contents.insert(batch.name.clone(), names);
                    for rank in ranks {
                        holders.entry(rank.name.clone()).or_insert((rank, batch));
                    }
                }
            }
        }
        let runs = BTreeMap::from_iter(holders.into_values()).into_iter().map(|(rank, batch)| {
            FolderRun { name: rank.name, batch: Arc::clone(batch), _reading: Arc::clone(&reading) }
        });
        Ok(Self { runs: runs.collect(), batches, unreadable, contents, _reading: reading })
    }

    /// Fails if the runs of any batch are unknown.
    pub fn complete(folder: &Path) -> Result<Self> {
        let mut listing = Self::of(folder)?;
        listing.unreadable.pop().map_or(Ok(listing), |(_, error)| Err(error))
    }
}

/// Also of those that are replaced. A copy of a folder may have lost its empty parts.
fn batch_names(folder: &Path) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for (part, prefix) in [("runs", "run="), ("batches", "batch=")] {
        if !folder.join(part).try_exists()? {
            continue;
        }
        for entry in folder.join(part).read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            names.extend(name.starts_with(prefix).then(|| format!("{part}/{name}")));
        }
    }
    Ok(names)
}

/// The batches that any of `names` replaces.
fn replaced(folder: &Path, names: &BTreeSet<String>) -> io::Result<BTreeSet<String>> {
    let mut replaced = BTreeSet::new();
    for list in names.iter().map(|name| folder.join(name).join(REPLACES)) {
        if list.try_exists()? {
            replaced
                .extend(String::from_utf8_lossy(&Guard::read(list)?).lines().map(str::to_owned));
        }
    }
    Ok(replaced)
}

/// The batches that `name` replaces, and that are still there.
pub(super) fn replaced_by(folder: &Path, name: &str) -> Result<Vec<String>> {
    let replaced = replaced(folder, &[name.to_owned()].into());
    let replaced = replaced.map_err(|error| Error::read(folder, error))?;
    Ok(replaced.into_iter().filter(|name| folder.join(name).exists()).collect())
}

/// Deletes the batches that others have replaced. It says `false` if a reader stood in the way.
pub fn sweep(folder: &Path, _turn: &Turn) -> Result<bool> {
    let attempt = || {
        let names = batch_names(folder)?;
        let replaced = replaced(folder, &names)?;
        if replaced.is_empty() {
            return Ok(true);
        }
        let alone = Guard::open(folder)?;
        match alone.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            locked => locked?,
        }
        // A batch is moved first, so that a kill cannot leave half of it in sight.
        let bin = tempfile::tempdir_in(folder.join("unfinished"))?;
        for (number, name) in names.intersection(&replaced).enumerate() {
            std::fs::rename(folder.join(name), bin.path().join(number.to_string()))?;
        }
        for part in ["runs", "batches"] {
            durable::sync_folder(&folder.join(part))?;
        }
        // A run's own folder may be written again under its old name.
        for batch in names.iter().map(|name| folder.join(name)) {
            if batch.join(REPLACES).try_exists()? {
                std::fs::remove_file(batch.join(REPLACES))?;
                durable::sync_folder(&batch)?;
            }
        }
        drop(alone);
        bin.close().map(|()| true)
    };
    attempt().map_err(unwritable(folder))
}

/// Held by whoever publishes a batch, changes labels or sweeps, so that no change undoes another.
pub struct Turn {
    _lock: File,
}

impl Turn {
    pub fn wait_for(folder: &Path) -> Result<Self> {
        let lock = Guard::open(folder.join("batches")).map_err(unwritable(folder))?;
        lock.lock().map_err(unwritable(folder))?;
        Ok(Self { _lock: lock })
    }
}
