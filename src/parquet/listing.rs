//! Finds the batches and runs of a folder, and deletes the batches that others have replaced.
//!
//! A reader holds a shared lock on the folder. Batches are deleted only while there is no reader.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::batch::FolderBatch;
use super::{FolderLayout, FolderRun, unwritable};
use crate::base::durable;
use crate::base::guard::Guard;
use crate::error::{Error, Result};

/// The file in which a batch names those that it replaces, one on each line.
pub const REPLACES: &str = "replaces.txt";

/// A folder as it was at one moment.
pub struct FolderListing {
    /// In the order of their names, and without the replaced ones.
    pub batches: Vec<Arc<FolderBatch>>,
    /// In the order of their numbers. A run that is in several batches is read from the first.
    pub runs: Vec<FolderRun>,
    /// Each batch whose table `run` cannot be read, and why.
    pub unreadable: Vec<(Arc<FolderBatch>, Error)>,
    /// The names of the runs in each readable batch, by the batch's name.
    pub contents: BTreeMap<String, Vec<String>>,
    _read_lock: Arc<File>,
}

/// The key by which a folder's runs are sorted and numbered.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunOrder {
    /// The run's number in the warehouse that it came from.
    sequence: Option<i64>,
    time: Option<i64>,
    name: String,
}

fn run_orders(batch: &FolderBatch) -> Result<Vec<RunOrder>> {
    let table = batch.read_whole("run")?;
    let [sequence, time] = ["sequence", "time"].map(|name| table.column(name));
    if batch.single_run().is_some() && table.rows() != 1 {
        return Err(batch.damaged("run", "it does not have one row"));
    }
    let run_orders = table.iter().map(|row| RunOrder {
        sequence: row.integer(sequence),
        time: row.integer(time),
        name: batch.run_of(&table, row),
    });
    Ok(run_orders.collect())
}

impl FolderListing {
    pub fn of(folder: &Path) -> Result<Self> {
        let unreadable_folder = |error| Error::read(folder, error);
        FolderLayout::of(folder)?;
        let read_lock = Arc::new(Guard::open(folder).map_err(unreadable_folder)?);
        read_lock.lock_shared().map_err(unreadable_folder)?;
        let mut names = batch_names(folder).map_err(unreadable_folder)?;
        let replaced = replaced(folder, &names).map_err(unreadable_folder)?;
        names.retain(|name| !replaced.contains(name));
        let batches =
            Vec::from_iter(names.into_iter().map(|name| Arc::new(FolderBatch::new(folder, name))));

        let mut unreadable = Vec::new();
        let mut contents = BTreeMap::new();
        let mut holders = BTreeMap::new();
        let found: Vec<_> = batches.par_iter().map(|batch| run_orders(batch)).collect();
        for (batch, run_orders) in batches.iter().zip(found) {
            match run_orders {
                Err(error) => unreadable.push((Arc::clone(batch), error)),
                Ok(run_orders) => {
                    let names = run_orders.iter().map(|order| order.name.clone()).collect();
                    contents.insert(batch.name.clone(), names);
                    for order in run_orders {
                        holders.entry(order.name.clone()).or_insert((order, batch));
                    }
                }
            }
        }
        let runs = BTreeMap::from_iter(holders.into_values()).into_iter().map(|(order, batch)| {
            FolderRun {
                name: order.name,
                batch: Arc::clone(batch),
                _read_lock: Arc::clone(&read_lock),
            }
        });
        Ok(Self { runs: runs.collect(), batches, unreadable, contents, _read_lock: read_lock })
    }

    /// As [`Self::of`], but fails if any batch is unreadable.
    pub fn complete(folder: &Path) -> Result<Self> {
        let mut listing = Self::of(folder)?;
        listing.unreadable.pop().map_or(Ok(listing), |(_, error)| Err(error))
    }
}

/// The names of all batches, including replaced ones. `runs/` or `batches/` may be missing, since
/// some tools do not copy empty folders.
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

/// Deletes the batches that others have replaced. Returns `false`, and deletes nothing, if the
/// folder is being read.
pub fn delete_replaced(folder: &Path, _write_lock: &WriteLock) -> Result<bool> {
    let attempt = || {
        let names = batch_names(folder)?;
        let replaced = replaced(folder, &names)?;
        if replaced.is_empty() {
            return Ok(true);
        }
        let exclusive = Guard::open(folder)?;
        match exclusive.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            locked => locked?,
        }
        // Move each batch away first, so that readers never find half of one after a kill.
        let trash = tempfile::tempdir_in(folder.join("unfinished"))?;
        for (number, name) in names.intersection(&replaced).enumerate() {
            std::fs::rename(folder.join(name), trash.path().join(number.to_string()))?;
        }
        for part in ["runs", "batches"] {
            durable::sync_folder(&folder.join(part))?;
        }
        // Remove the lists of replaced batches. A run may be exported again into a folder with its
        // old name, which must not count as replaced.
        for batch in names.iter().map(|name| folder.join(name)) {
            if batch.join(REPLACES).try_exists()? {
                std::fs::remove_file(batch.join(REPLACES))?;
                durable::sync_folder(&batch)?;
            }
        }
        drop(exclusive);
        trash.close().map(|()| true)
    };
    attempt().map_err(unwritable(folder))
}

/// Held while publishing a batch, changing labels or deleting batches, so that no change undoes
/// another.
pub struct WriteLock {
    _lock: File,
}

impl WriteLock {
    pub fn acquire(folder: &Path) -> Result<Self> {
        let lock = Guard::open(folder.join("batches")).map_err(unwritable(folder))?;
        lock.lock().map_err(unwritable(folder))?;
        Ok(Self { _lock: lock })
    }
}
