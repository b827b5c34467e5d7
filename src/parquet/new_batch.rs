//! Writes the files of a batch, which counts only once an entry of the log names it.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;

use super::log::{FolderState, LoggedBatch, LoggedRun};
use super::log_files::LogWriter;
use super::summary::Summary;
use super::tables::{self, TABLES};
use super::{file, unwritable};
use crate::base::threads::{self, Emit};
use crate::error::Result;
use crate::format::parquet::{ParquetTable, ParquetWriter};

/// So that a reader of a few runs fetches few others.
pub const MOST_RUNS: usize = 64;
/// A batch takes no more runs once it has this many values: about 100 MB, or 15 runs of cppcheck.
const FULL_BATCH_SIZE: usize = 1 << 27;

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

        let random = RandomState::new().hash_one(());
        let name = format!("batches/batch={:012}-{random:016x}", log.state.entry);
        let runs = encoder.runs;
        let mut logged = LoggedBatch { runs: runs.len() as i64, ..LoggedBatch::default() };
        let mut files = Vec::new();
        for (table, (writer, rows)) in TABLES.iter().zip(encoder.writers) {
            if rows > 0 {
                let bytes = file::finish(writer).map_err(&unwritable)?;
                logged.tables.push(table.name.to_owned());
                logged.bytes += bytes.len() as i64;
                files.push((tables::file(&name, table.name), bytes));
            }
        }
        log.storage.write_all(files)?;
        Ok(Self { name, logged, runs })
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

/// The last entry that a batch's writer knew when it began. `None` if another program named it.
pub fn begun_at(batch: &str) -> Option<i64> {
    let (entry, random) = batch.strip_prefix("batches/batch=")?.split_once('-')?;
    entry.parse().ok().filter(|_| entry.len() == 12 && random.len() == 16)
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
