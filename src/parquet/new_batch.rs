//! Writes the files of a batch, which counts only once an entry of the log names it.

use std::io;
use std::sync::Arc;

use super::log::{self, FolderState, LoggedBatch, LoggedRun};
use super::log_files::LogWriter;
use super::summary::Summary;
use super::tables::{self, TABLES};
use super::{file, unwritable};
use crate::base::storage::Storage;
use crate::base::threads::{self, Emit};
use crate::error::Result;
use crate::format::parquet::{ParquetTable, ParquetWriter};

/// So that a reader of a few runs fetches few others.
pub const MOST_RUNS: usize = 64;
/// A batch takes no more runs once it has this many values: about 100 MB, or 15 runs of cppcheck.
const FULL_BATCH_SIZE: usize = 1 << 27;
/// A writer looks this many entries back for the files of an interrupted attempt. Looking further
/// would make each export list the whole history.
const RESUMED_WITHIN_ENTRIES: i64 = 64;

/// A run's name, and its rows of each of [`TABLES`].
pub struct RunRows {
    pub name: String,
    pub tables: Vec<ParquetTable>,
}

/// A batch whose files are in the folder.
pub struct NewBatch {
    name: String,
    logged: LoggedBatch,
    /// Each run by its name, in the order in which they were given.
    runs: Vec<(String, Summary)>,
}

impl NewBatch {
    /// Takes runs until the batch is full. A second thread compresses them.
    pub fn write(log: &LogWriter<'_>, runs: impl Iterator<Item = Result<RunRows>>) -> Result<Self> {
        let read_runs = |emit: Emit<'_, RunRows>| -> Result<()> {
            let mut size = 0;
            for run in runs.take(MOST_RUNS) {
                let run = run?;
                size += run.tables.iter().map(ParquetTable::size).sum::<usize>();
                if emit(run).is_break() || size >= FULL_BATCH_SIZE {
                    break;
                }
            }
            Ok(())
        };
        let unwritable = unwritable(log.storage.place());
        let mut encoder = Encoder::new().map_err(&unwritable)?;
        let (read, encoded) = threads::pipeline(0, read_runs, |run| encoder.add(run));
        read.and(encoded.map_err(&unwritable))?;

        let runs = encoder.runs;
        let mut logged = LoggedBatch { runs: runs.len() as i64, ..LoggedBatch::default() };
        let mut files = Vec::new();
        for (table, (writer, rows)) in TABLES.iter().zip(encoder.writers) {
            if rows > 0 {
                let bytes = file::finish(writer).map_err(&unwritable)?;
                logged.tables.push(table.name.to_owned());
                logged.bytes += bytes.len() as i64;
                files.push((table.name, bytes));
            }
        }
        Ok(Self { name: send(log, files)?, logged, runs })
    }

    pub fn run_names(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().map(|(name, _)| name.as_str())
    }

    /// The changes that put the wanted runs into this batch. There are none if the state has the
    /// batch already, or if `compact` may have taken its files for those of a killed writer.
    pub fn changes(&self, state: &FolderState, is_wanted: impl Fn(&str) -> bool) -> FolderState {
        let mut changes = FolderState::default();
        if state.batches.contains_key(&self.name) || begun_at(&self.name) <= Some(state.swept) {
            return changes;
        }
        let mut last_number = state.last_number();
        for (name, summary) in self.runs.iter().filter(|(name, _)| is_wanted(name)) {
            let number = state.number_of(name).unwrap_or_else(|| {
                last_number += 1;
                last_number
            });
            let run = LoggedRun { number, batch: self.name.clone(), summary: summary.clone() };
            changes.runs.insert(name.clone(), run);
        }
        if !changes.runs.is_empty() {
            changes.batches.insert(self.name.clone(), self.logged.clone());
        }
        changes
    }
}

/// Writes the file of each table, and returns the batch's name. That ends with a digest of the
/// files, so those that an interrupted writer has sent can be found and used.
fn send(log: &LogWriter<'_>, files: Vec<(&str, Vec<u8>)>) -> Result<String> {
    let digests = files.iter().map(|(table, bytes)| format!("{table} {}\n", log::digest(bytes)));
    let digest = &log::digest(String::from_iter(digests).as_bytes())[..16];
    let sent = unlogged_files(log)?;
    let name = match sent.iter().map(|file| batch_of(file)).find(|batch| batch.ends_with(digest)) {
        Some(batch) => batch.to_owned(),
        None => format!("batches/batch={:012}-{digest}", log.state.entry),
    };
    let files = files.into_iter().map(|(table, bytes)| (tables::file(&name, table), bytes));
    log.storage.write_all(files.filter(|(file, _)| !sent.contains(file)).collect())?;
    Ok(name)
}

/// The files of the recent batches that an entry can still add. On a disk there is no gain in
/// looking for them, and a killed writer may not have synced their names.
fn unlogged_files(log: &LogWriter<'_>) -> Result<Vec<String>> {
    if !Storage::is_url(log.storage.place()) {
        return Ok(Vec::new());
    }
    let state = &log.state;
    let first = (state.entry - RESUMED_WITHIN_ENTRIES).max(state.swept + 1);
    let files = log.storage.list("batches", Some(&format!("batches/batch={first:012}")))?;
    let can_be_added = |batch: &str| {
        begun_at(batch).is_some_and(|entry| entry <= state.entry)
            && !state.batches.contains_key(batch)
    };
    Ok(files
        .into_iter()
        .map(|file| file.name)
        .filter(|file| can_be_added(batch_of(file)))
        .collect())
}

fn batch_of(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(batch, _)| batch)
}

/// The last entry that a batch's writer knew when it began. `None` if another program named it.
pub fn begun_at(batch: &str) -> Option<i64> {
    let (entry, digest) = batch.strip_prefix("batches/batch=")?.split_once('-')?;
    entry.parse().ok().filter(|_| entry.len() == 12 && digest.len() == 16)
}

struct Encoder {
    /// For each table, with the number of its rows.
    writers: Vec<(ParquetWriter<Vec<u8>>, usize)>,
    runs: Vec<(String, Summary)>,
}

impl Encoder {
    fn new() -> io::Result<Self> {
        let mut writers = Vec::new();
        for table in TABLES.iter() {
            writers.push((ParquetWriter::new(Vec::new(), &table.columns_of_file(true))?, 0));
        }
        Ok(Self { writers, runs: Vec::new() })
    }

    fn add(&mut self, run: RunRows) -> io::Result<()> {
        let tables = TABLES.iter().zip(run.tables);
        for ((definition, table), (writer, count)) in tables.zip(&mut self.writers) {
            let mut rows = Vec::from_iter(0..table.rows());
            if definition.name == "alloc_sites" {
                // Stacks that share their callers compress well side by side.
                let callsites = table.column("callsites");
                let root_first = |row: &usize| table.row(*row).list(callsites).iter().rev();
                rows.sort_by(|a, b| root_first(a).cmp(root_first(b)));
            }
            writer.append(&table, &rows, Some(&run.name))?;
            *count += rows.len();
            if definition.name == "run" {
                let summary = Summary::new(&Arc::new(table), 0);
                let summary = summary.ok_or_else(|| io::Error::other(Summary::FAULT))?;
                self.runs.push((run.name.clone(), summary));
            }
        }
        Ok(())
    }
}
