//! Fetches and checks the files of one batch, and finds the rows of a run in them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::file::ParquetFile;
use super::log::LoggedBatch;
use super::tables::{self, RUN, TABLES};
use crate::base::storage::Storage;
use crate::error::Result;
use crate::format::parquet::{ParquetRow, ParquetTable};
use crate::model::kind::Kind;

#[derive(Debug)]
pub struct FolderBatch {
    /// The path below the folder.
    pub name: String,
    /// The names of the runs that its files have.
    pub runs: BTreeSet<String>,
    /// A table without a file has no rows.
    files: BTreeMap<&'static str, ParquetFile>,
    /// A file with columns that a later release wrote.
    later_file: Option<PathBuf>,
    indexes: Mutex<BTreeMap<&'static str, RunIndex>>,
}

pub enum Fetched {
    Whole(FolderBatch),
    /// This file is not there.
    Lacking(PathBuf),
}

/// Where each run's rows are in one file of the batch.
#[derive(Debug, Default)]
struct RunIndex {
    ranges: BTreeMap<String, RunRange>,
    /// The row groups that were read last. They are kept if they also hold other runs.
    cached: Option<(Range<usize>, ParquetTable)>,
}

/// The Parquet row groups that hold a run, and its rows in them.
#[derive(Debug)]
struct RunRange {
    groups: Range<usize>,
    /// Counted from the start of the first row group.
    rows: Range<usize>,
}

/// Whether a batch is one of layout 1. It is named after its run, and its files have no column `run`.
pub fn has_one_run(batch: &str) -> bool {
    batch.starts_with("runs/")
}

/// The name of the run that a row of a batch's file belongs to.
pub fn run_of(batch: &str, table: &ParquetTable, row: ParquetRow<'_>) -> String {
    match batch.strip_prefix("runs/run=") {
        Some(name) => name.to_owned(),
        None => row.text(table.column(RUN.name)).unwrap_or_default(),
    }
}

impl FolderBatch {
    /// Fetches all its files, and checks that each is undamaged and has the expected columns.
    pub fn fetch(storage: &Storage, name: &str, logged: &LoggedBatch) -> Result<Fetched> {
        let has_file = |table: &str| table == "run" || logged.tables.iter().any(|it| it == table);
        let tables = Vec::from_iter(TABLES.iter().filter(|table| has_file(table.name)));
        let names = Vec::from_iter(tables.iter().map(|table| tables::file(name, table.name)));
        let unknown = logged.tables.iter().find(|it| TABLES.iter().all(|table| table.name != *it));
        let mut batch = Self {
            name: name.to_owned(),
            runs: BTreeSet::new(),
            files: BTreeMap::new(),
            later_file: unknown.map(|table| storage.place().join(tables::file(name, table))),
            indexes: Mutex::default(),
        };
        let mut rows = BTreeMap::new();
        for ((table, file), bytes) in tables.iter().zip(&names).zip(storage.read_all(&names)?) {
            let path = storage.place().join(file);
            let Some(bytes) = bytes else { return Ok(Fetched::Lacking(path)) };
            let file = ParquetFile::new(path.clone(), bytes)?;
            file.with_reader(&table.columns_of_file(!has_one_run(name)), |reader| {
                rows.insert(table.name, reader.rows());
                if reader.has_other_columns() {
                    batch.later_file = Some(path);
                }
                Ok(())
            })?;
            batch.files.insert(table.name, file);
        }
        // The first release wrote no checksums. A batch must have them in all its files or in none,
        // so that a lost one is noticed.
        if !has_one_run(name) || batch.files.values().any(|file| file.has_checksum) {
            batch.files.values().try_for_each(ParquetFile::check_has_checksum)?;
        }
        batch.read_runs(&rows)?;
        Ok(Fetched::Whole(batch))
    }

    /// Also checks that the files have as many contexts as the table `run` says. `rows` has the
    /// number of rows in each file.
    fn read_runs(&mut self, rows: &BTreeMap<&str, i64>) -> Result<()> {
        let columns = tables::named("run").columns_of_file(!has_one_run(&self.name));
        let runs = self.files["run"].read_all(&columns)?;
        self.runs = runs.iter().map(|row| run_of(&self.name, &runs, row)).collect();
        if self.runs.len() != runs.rows() {
            return Err(self.files["run"].damaged("it does not have one row for each run"));
        }
        let [kind_column, contexts] = ["kind", "contexts"].map(|name| runs.column(name));
        for (kind, table) in [(Kind::Heap, "alloc_sites"), (Kind::Sample, "sample_records")] {
            let of_kind =
                runs.iter().filter(|run| run.text(kind_column).as_deref() == Some(kind.name()));
            let claimed = of_kind.map(|run| run.bits(contexts)).fold(0, u64::saturating_add);
            let found = rows.get(table).map_or(0, |rows| rows.cast_unsigned());
            if found != claimed {
                let problem =
                    format!("{table} has {found} rows, but its runs have {claimed} contexts");
                return Err(self.files.get(table).unwrap_or(&self.files["run"]).damaged(problem));
            }
        }
        Ok(())
    }

    /// Fails if copying the batch would lose what a later release wrote.
    pub fn check_has_no_unknown_columns(&self) -> Result<()> {
        self.later_file.as_deref().map_or(Ok(()), |file| Err(super::has_later_columns(file)))
    }

    /// The rows of one run, without a column `run`.
    pub fn read(&self, table: &str, run: &str) -> Result<ParquetTable> {
        let definition = tables::named(table);
        let Some(file) = self.files.get(table) else {
            return Ok(ParquetTable::new(&definition.columns));
        };
        if has_one_run(&self.name) {
            return file.read_all(&definition.columns);
        }
        let read = |groups| file.with_reader(&definition.columns, |reader| reader.read(groups));
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if !indexes.contains_key(table) {
            indexes.insert(definition.name, index(file)?);
        }
        let RunIndex { ranges, cached } = indexes.entry(definition.name).or_default();
        let Some(RunRange { groups, rows }) = ranges.get(run) else {
            return Ok(ParquetTable::new(&definition.columns));
        };
        let found = match cached.take() {
            Some((known, found)) if known == *groups => found,
            _ => read(groups.clone())?,
        };
        if found.rows() == rows.len() {
            return Ok(found);
        }
        let of_run = found.slice(rows.clone());
        *cached = Some((groups.clone(), found));
        Ok(of_run)
    }
}

fn index(file: &ParquetFile) -> Result<RunIndex> {
    let mut ranges = BTreeMap::<String, RunRange>::new();
    let mut is_scattered = false;
    file.with_reader(&[RUN], |reader| {
        let mut previous = None;
        for group in reader.groups() {
            let names = reader.read(group..group + 1)?;
            let column = names.column(RUN.name);
            let names = Vec::from_iter(names.iter().map(|row| row.bytes(column)));
            let mut start = 0;
            for same_run in names.chunk_by(|a, b| a == b) {
                let name = String::from_utf8_lossy(same_run[0].unwrap_or_default()).into_owned();
                is_scattered |= ranges.contains_key(&name) && previous.as_ref() != Some(&name);
                let first = RunRange { groups: group..group, rows: start..start };
                let range = ranges.entry(name.clone()).or_insert(first);
                range.groups.end = group + 1;
                range.rows.end += same_run.len();
                start += same_run.len();
                previous = Some(name);
            }
        }
        Ok(())
    })?;
    if is_scattered {
        return Err(file.damaged("the rows of a run do not stand together"));
    }
    Ok(RunIndex { ranges, cached: None })
}
