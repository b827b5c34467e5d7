//! Reads the log and adds entries to it. Nobody takes a lock.
//!
//! An entry is created only if its number is free, so all writers agree on one order. `compact`
//! deletes the entries below an index, and a writer that has stalled may then take such a number
//! again. Readers pass over that entry, and the writer notices the index and tries anew.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use super::log::{self, FolderState};
use super::{damaged, has_later_columns, missing, unwritable};
use crate::base::storage::Storage;
use crate::error::Result;

const LOG: &str = "log";
const INDEX: &str = "index";
/// A writer adds an index after this many entries.
const ENTRIES_PER_INDEX: i64 = 32;
/// It also does after entries with this many rows, if those are a good part of the state.
const ROWS_PER_INDEX: usize = 1024;
/// A reader that is this many entries behind is quicker with the index.
const MOST_ENTRIES_BEHIND: i64 = 4 * ENTRIES_PER_INDEX;

fn name(folder: &str, number: i64) -> String {
    format!("{folder}/{number:012}.parquet")
}

/// The number and time of each file in `folder`, from the number `first` on.
fn list(storage: &Storage, folder: &str, first: i64) -> Result<Vec<(i64, SystemTime)>> {
    let after = (first > 1).then(|| name(folder, first - 1));
    let files = storage.list(folder, after.as_deref())?.into_iter().filter_map(|file| {
        let number = file.name.strip_suffix(".parquet")?.rsplit('/').next()?.parse().ok()?;
        (number > 0 && file.name == name(folder, number)).then_some((number, file.modified))
    });
    Ok(files.collect())
}

fn last_index(storage: &Storage, first: i64) -> Result<Option<i64>> {
    Ok(list(storage, INDEX, first)?.last().map(|(number, _)| *number))
}

pub fn exists(storage: &Storage) -> Result<bool> {
    Ok(!list(storage, LOG, 1)?.is_empty())
}

/// Stores `state` as the first entry, unless the log has one.
pub fn begin(storage: &Storage, state: FolderState) -> Result<()> {
    let bytes = FolderState { entry: 1, ..state }.encode().map_err(unwritable(storage.place()))?;
    storage.create(&name(LOG, 1), bytes).map(drop)
}

/// The latest state. It goes on from `known` if the log does.
pub fn read(storage: &Storage, known: FolderState) -> Result<FolderState> {
    match read_after(storage, known)? {
        Some(state) => Ok(state),
        None => Ok(read_from_index(storage)?.0),
    }
}

/// `None` if the log does not go on from `state`, or has gone far beyond it.
fn read_after(storage: &Storage, mut state: FolderState) -> Result<Option<FolderState>> {
    if state.entry == 0 {
        return Ok(None);
    }
    let listed = list(storage, LOG, state.entry)?;
    let Some(&(last, _)) = listed.last() else { return Ok(None) };
    if last == state.entry {
        // The folder may have been deleted and made again.
        let bytes = storage.read(&name(LOG, last))?;
        return Ok(bytes.is_some_and(|bytes| log::digest(&bytes) == state.digest).then_some(state));
    }
    if last - state.entry > MOST_ENTRIES_BEHIND {
        return Ok(None);
    }
    let files =
        storage.read_all(&Vec::from_iter((state.entry + 1..=last).map(|n| name(LOG, n))))?;
    // If the log is damaged, reading it anew says so.
    Ok(take_entries(storage, &mut state, files).is_ok().then_some(state))
}

/// Also returns the number of the index, or 0 without one.
fn read_from_index(storage: &Storage) -> Result<(FolderState, i64)> {
    let mut index = last_index(storage, 1)?.unwrap_or(0);
    loop {
        let state = read_from(storage, index);
        // Only a newer index lets `compact` delete files that we needed.
        if state.is_err()
            && let Some(newer) = last_index(storage, index + 1)?
        {
            index = newer;
            continue;
        }
        return Ok((state?, index));
    }
}

fn read_from(storage: &Storage, index: i64) -> Result<FolderState> {
    let listed = list(storage, LOG, index + 1)?;
    let last = listed.last().map_or(1, |(number, _)| *number);
    // A listing may skip an entry that is just being made, so a gap is asked for too.
    let entries = (index + 1..=last).take(listed.len() + 1).map(|number| name(LOG, number));
    let names = Vec::from_iter((index > 0).then(|| name(INDEX, index)).into_iter().chain(entries));
    let mut files = storage.read_all(&names)?;
    let mut state = FolderState::default();
    if index > 0 {
        let path = storage.place().join(&names[0]);
        state = FolderState::decode(&path, files.remove(0).ok_or_else(|| missing(&path))?)?;
        if state.entry != index {
            return Err(damaged(&path, format_args!("it is the index of entry {}", state.entry)));
        }
    }
    take_entries(storage, &mut state, files)?;
    Ok(state)
}

/// `files` are the entries that follow `state`.
fn take_entries(
    storage: &Storage,
    state: &mut FolderState,
    files: Vec<Option<Vec<u8>>>,
) -> Result<()> {
    let path_of = |number| storage.place().join(name(LOG, number));
    for bytes in files {
        let path = path_of(state.entry + 1);
        let bytes = bytes.ok_or_else(|| missing(&path))?;
        let changes = FolderState::decode(&path, bytes.clone())?;
        if changes.digest != state.digest {
            return Err(damaged(&path, "it does not follow the entry before it"));
        }
        state.advance(changes, &bytes);
    }
    state.contradiction().map_or(Ok(()), |problem| Err(damaged(&path_of(state.entry), problem)))
}

/// Adds entries, and keeps a state up to date with them.
pub struct LogWriter<'a> {
    pub storage: &'a Storage,
    pub state: FolderState,
    /// The number of the highest index that we know, or 0.
    index: i64,
    /// How many rows we have written since that index.
    rows: usize,
}

impl<'a> LogWriter<'a> {
    pub fn new(storage: &'a Storage) -> Result<Self> {
        let (state, index) = read_from_index(storage)?;
        Ok(Self { storage, state, index, rows: 0 })
    }

    /// Adds the changes that `plan` gives for the latest state, and returns them. `plan` is called
    /// again if another writer comes first, and must leave out what the state has already. If that
    /// leaves nothing, nothing is written.
    pub fn commit(
        &mut self,
        mut plan: impl FnMut(&FolderState) -> FolderState,
    ) -> Result<FolderState> {
        let mut written = FolderState::default();
        for losses in 0.. {
            let (entry, digest) = (self.state.entry + 1, self.state.digest.clone());
            let changes = FolderState { entry, digest, ..plan(&self.state) };
            if changes.rows() == 0 {
                break;
            }
            let bytes = changes.encode().map_err(unwritable(self.storage.place()))?;
            if !self.storage.create(&name(LOG, entry), bytes.clone())? {
                std::thread::sleep(random_pause(losses));
                self.state = read(self.storage, std::mem::take(&mut self.state))?;
                if self.state.entry < entry {
                    let path = self.storage.place().join(name(LOG, entry));
                    return Err(damaged(&path, "its name is taken, but it is no file"));
                }
                continue;
            }
            written = changes.clone();
            if let Some(newer) = last_index(self.storage, self.index + 1)? {
                (self.index, self.rows) = (newer, 0);
            }
            if self.index >= entry {
                // That index may or may not have our changes.
                *self = Self::new(self.storage)?;
                continue;
            }
            self.rows += changes.rows();
            self.state.advance(changes, &bytes);
            let are_many_rows = self.rows >= ROWS_PER_INDEX.max(self.state.rows() / 4);
            if entry - self.index >= ENTRIES_PER_INDEX || are_many_rows {
                // The change stands without an index, and the next writer tries again.
                let _ = self.add_index();
            }
            break;
        }
        Ok(written)
    }

    /// Fails if the index would hide what a later release wrote into the log.
    pub fn add_index(&mut self) -> Result<()> {
        if self.index < self.state.entry {
            if self.state.lacks_columns {
                return Err(has_later_columns(&self.storage.place().join(LOG)));
            }
            let bytes = self.state.encode().map_err(unwritable(self.storage.place()))?;
            self.storage.create(&name(INDEX, self.state.entry), bytes)?;
            (self.index, self.rows) = (self.state.entry, 0);
        }
        Ok(())
    }

    /// Deletes the entries and indexes below the highest index that `is_old`, as far as this
    /// writer's state has shown that index to be needless or sound.
    pub fn delete_old_files(&self, is_old: impl Fn(SystemTime) -> bool) -> Result<()> {
        let indexes = list(self.storage, INDEX, 1)?;
        let old = indexes.iter().rfind(|(number, time)| *number <= self.index && is_old(*time));
        let Some(&(first_kept, _)) = old else { return Ok(()) };
        let mut names = Vec::new();
        for (folder, files) in [(LOG, list(self.storage, LOG, 1)?), (INDEX, indexes)] {
            let below = files.into_iter().filter(|(number, _)| *number < first_kept);
            names.extend(below.map(|(number, _)| name(folder, number)));
        }
        self.storage.delete_all(&names)
    }
}

/// Up to 20 ms after a first loss, and twice as long after each further one, up to 2.5 s.
fn random_pause(losses: u32) -> Duration {
    Duration::from_micros(RandomState::new().hash_one(()) % (20_000 << losses.min(7)))
}
