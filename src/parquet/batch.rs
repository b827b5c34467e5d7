//! Reads and checks the files of one batch, and the rows of one run in them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rusqlite::Connection;

use super::checksum::{self, ChecksumStatus};
use super::tables::{self, RUN, TABLES};
use crate::base::guard::Guard;
use crate::error::{Error, Result};
use crate::format::parquet::{ParquetColumn, ParquetReader, ParquetRow, ParquetTable};
use crate::model::kind::Kind;
use crate::model::measure::{Measure, Unit};
use crate::model::runs::Run;
use crate::model::time::Time;
use crate::warehouse::collect_rows;
use crate::warehouse::sample::amounts;

/// The labels of each run, by its name.
pub type Labels = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Debug)]
pub struct FolderBatch {
    pub path: PathBuf,
    /// The path below the folder: `batches/batch=…`, or for one run `runs/run=…`.
    pub name: String,
    /// Set once [`Self::check`] has succeeded.
    checked: OnceLock<()>,
    labels: OnceLock<Labels>,
    indexes: Mutex<BTreeMap<&'static str, RunIndex>>,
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

impl FolderBatch {
    pub fn new(folder: &Path, name: String) -> Self {
        Self {
            path: folder.join(&name),
            name,
            checked: OnceLock::new(),
            labels: OnceLock::new(),
            indexes: Mutex::default(),
        }
    }

    /// The run's name, if this batch is the folder of a single run. The files of such a batch have
    /// no column `run`.
    pub fn single_run(&self) -> Option<&str> {
        self.name.strip_prefix("runs/run=")
    }

    /// The name of the run that a row of [`Self::read_whole`] belongs to.
    pub fn run_of(&self, table: &ParquetTable, row: ParquetRow<'_>) -> String {
        self.single_run()
            .map_or_else(|| row.text(table.column(RUN.name)).unwrap_or_default(), str::to_owned)
    }

    pub fn file(&self, table: &str) -> PathBuf {
        tables::file(&self.path, table)
    }

    pub fn damaged(&self, table: &str, problem: impl std::fmt::Display) -> Error {
        super::damaged(&self.file(table), problem)
    }

    fn open(&self, table: &str) -> Result<File> {
        Guard::open(self.file(table)).map_err(|error| self.damaged(table, error))
    }

    /// Opens a file and checks its checksum. The caller must read from the returned file, since
    /// another process may replace `labels.parquet` at any time.
    fn open_checked(&self, table: &str) -> Result<(File, ChecksumStatus)> {
        let mut file = self.open(table)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| self.damaged(table, error))?;
        match checksum::check(&bytes) {
            ChecksumStatus::Invalid => {
                Err(self.damaged(table, "it is damaged: its bytes do not give its checksum"))
            }
            checksum => Ok((file, checksum)),
        }
    }

    fn with_reader<T>(
        &self,
        table: &str,
        file: File,
        columns: &[ParquetColumn<'_>],
        read: impl FnOnce(ParquetReader<File>) -> parquet::errors::Result<T>,
    ) -> Result<T> {
        // The Parquet library panics on some damaged files. Catching that is safe, since the reader
        // is not used afterwards.
        let read = std::panic::AssertUnwindSafe(|| read(ParquetReader::new(file, columns)?));
        std::panic::catch_unwind(read)
            .map_err(|_| self.damaged(table, "it is damaged"))?
            .map_err(|error| self.damaged(table, error))
    }

    fn columns(&self, table: &str) -> Vec<ParquetColumn<'static>> {
        tables::named(table).columns_of_file(self.single_run().is_none())
    }

    /// Checks one file, and returns the rows of all runs.
    pub fn read_whole(&self, table: &str) -> Result<ParquetTable> {
        let (file, _) = self.open_checked(table)?;
        self.with_reader(table, file, &self.columns(table), |reader| reader.read(reader.groups()))
    }

    pub fn labels(&self) -> Result<&Labels> {
        if let Some(labels) = self.labels.get() {
            return Ok(labels);
        }
        let table = self.read_whole("labels")?;
        let [key, value] = ["key", "value"].map(|name| table.column(name));
        let mut labels = Labels::new();
        for row in table.iter() {
            let of_run = labels.entry(self.run_of(&table, row)).or_default();
            of_run.extend(row.text(key).zip(row.text(value)));
        }
        Ok(self.labels.get_or_init(|| labels))
    }

    /// Checks that every file exists, is undamaged, and has the expected columns.
    ///
    /// Batches of early releases have no checksums. A batch must have them in all its files or in
    /// none, so that a lost checksum is noticed. `labels.parquet` is the exception, since another
    /// release may have rewritten it.
    pub fn check(&self) -> Result<()> {
        if self.checked.get().is_some() {
            return Ok(());
        }
        let mut has_checksums = self.single_run().is_none();
        let mut lacking = None;
        let mut rows = BTreeMap::new();
        for name in TABLES.iter().map(|table| table.name) {
            let (file, checksum) = self.open_checked(name)?;
            let predates_checksums =
                self.with_reader(name, file, &self.columns(name), |reader| {
                    rows.insert(name, reader.rows());
                    Ok(reader.has_default_writer_name())
                })?;
            let is_labels = name == "labels";
            if checksum == ChecksumStatus::Valid {
                has_checksums |= !is_labels;
            } else if !(is_labels && predates_checksums) {
                lacking = Some(name);
            }
        }
        if let Some(table) = lacking.filter(|_| has_checksums) {
            return Err(self.damaged(table, "it lacks the checksum that the files beside it have"));
        }
        self.check_contexts(&rows)?;
        self.checked.get_or_init(|| ());
        Ok(())
    }

    /// Checks that the files have as many contexts as the table `run` says. `rows` has the number
    /// of rows in each file.
    fn check_contexts(&self, rows: &BTreeMap<&str, i64>) -> Result<()> {
        let runs = self.read_whole("run")?;
        let [kind_column, contexts] = ["kind", "contexts"].map(|name| runs.column(name));
        for (kind, table) in [(Kind::Heap, "alloc_sites"), (Kind::Sample, "sample_records")] {
            let of_kind =
                runs.iter().filter(|run| run.text(kind_column).as_deref() == Some(kind.name()));
            let claimed = of_kind.map(|run| run.bits(contexts)).fold(0, u64::saturating_add);
            let found = rows[table].cast_unsigned();
            if found != claimed {
                let problem = format!("it has {found} rows, but its runs have {claimed} contexts");
                return Err(self.damaged(table, problem));
            }
        }
        Ok(())
    }

    /// Fails if copying the batch would lose columns that a later release wrote.
    pub fn check_has_no_unknown_columns(&self) -> Result<()> {
        self.check()?;
        for name in TABLES.iter().map(|table| table.name) {
            let has_others = |reader: ParquetReader<File>| Ok(reader.has_other_columns());
            if self.with_reader(name, self.open(name)?, &self.columns(name), has_others)? {
                let file = self.file(name);
                let problem = format!("{} has columns that this program lacks", file.display());
                return Err(Error::argument(problem, "upgrade memprof-db; that file was kept"));
            }
        }
        Ok(())
    }

    /// The rows of one run, without a column `run`. The labels come from [`Self::labels`] instead.
    pub fn read(&self, table: &str, run: &str) -> Result<ParquetTable> {
        let definition = tables::named(table);
        let read = |groups: Range<usize>| {
            let file = self.open(table)?;
            self.with_reader(table, file, &definition.columns, |reader| reader.read(groups))
        };
        if self.single_run().is_some() {
            return read(0..usize::MAX);
        }
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if !indexes.contains_key(table) {
            indexes.insert(definition.name, self.index(table)?);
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

    fn index(&self, table: &str) -> Result<RunIndex> {
        let mut ranges = BTreeMap::<String, RunRange>::new();
        let mut is_scattered = false;
        self.with_reader(table, self.open(table)?, &[RUN], |reader| {
            let mut previous = None;
            for group in reader.groups() {
                let names = reader.read(group..group + 1)?;
                let column = names.column(RUN.name);
                let names = Vec::from_iter(names.iter().map(|row| row.bytes(column)));
                let mut start = 0;
                for same_run in names.chunk_by(|a, b| a == b) {
                    let name =
                        String::from_utf8_lossy(same_run[0].unwrap_or_default()).into_owned();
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
            return Err(self.damaged(table, "the rows of a run do not stand together"));
        }
        Ok(RunIndex { ranges, cached: None })
    }
}

/// One run in a Parquet folder.
#[derive(Clone, Debug)]
pub struct FolderRun {
    /// The first 32 digits of its digest, a dash, and its repeat number.
    pub name: String,
    pub(super) batch: Arc<FolderBatch>,
    /// A shared lock on the folder, which keeps the batch from being deleted.
    pub(super) _read_lock: Arc<std::fs::File>,
}

impl FolderRun {
    /// The path that names the run in messages. It need not exist.
    pub fn path(&self) -> PathBuf {
        match self.batch.single_run() {
            Some(_) => self.batch.path.clone(),
            None => self.batch.path.join(format!("run={}", self.name)),
        }
    }

    pub fn damaged(&self, table: &str, problem: impl std::fmt::Display) -> Error {
        self.batch.damaged(table, problem)
    }

    pub fn read(&self, table: &str) -> Result<ParquetTable> {
        self.batch.check()?;
        self.batch.read(table, &self.name)
    }

    /// The run's row of the table `run`. Listing the folder has already checked that file.
    pub fn summary(&self) -> Result<ParquetTable> {
        let table = self.batch.read("run", &self.name)?;
        if table.rows() != 1 {
            return Err(self.damaged("run", "it does not have one row for each run"));
        }
        Ok(table)
    }

    /// Checks the files of its batch.
    pub fn check(&self) -> Result<()> {
        self.batch.check()
    }

    /// Returns the run and its repeat number, which tells it from other runs with the same digest.
    pub fn describe(&self) -> Result<(Run, i64)> {
        let table = self.summary()?;
        let row = table.row(0);
        let text = |name| row.text(table.column(name));
        let integer = |name| row.integer(table.column(name));
        let time = format!("@{}", integer("time").unwrap_or(0));
        let time = time.parse::<Time>().map_err(|error| self.damaged("run", error))?;
        let mut run = Run::from_columns(time, text("recording"), text, integer)
            .ok_or_else(|| self.damaged("run", "it has no known kind"))?;
        run.labels = self.batch.labels()?.get(&self.name).cloned().unwrap_or_default();
        // Files of early releases lack this column, and have no columns on the recording either.
        if integer("has_own_time").is_none() {
            run.infer_recording();
        }
        Ok((run, integer("repeat").unwrap_or(0)))
    }

    /// The measures of a profile of whole call stacks, each with its total. The default is first.
    pub fn measures(&self) -> Result<Vec<(Measure, u64)>> {
        let table = self.summary()?;
        let row = table.row(0);
        let names = row.texts(table.column("measure_names"));
        let units = row.texts(table.column("measure_units"));
        let totals = row.list(table.column("measure_totals"));
        if names.len() != units.len() || names.len() != totals.len() {
            return Err(self.damaged("run", "not each of its measures has a unit and a total"));
        }
        let measures =
            names.zip(units).map(|(name, unit)| Measure::of_profile(&name, Unit::named(&unit)));
        Ok(measures.zip(totals.iter().map(|total| total.cast_unsigned())).collect())
    }

    /// Gives a warehouse's run this run's totals, without any stacks or samples.
    pub fn insert_totals(&self, db: &Connection, run_id: i64, kind: Kind) -> Result<()> {
        let (table, other_columns, other_values) = match kind {
            Kind::Heap => ("heap_total", "", ""),
            Kind::Sample => ("sample_run", ", symbols", ", '[]'"),
            Kind::Counter => ("counter_run", ", layout_key, traces", ", 0, '[]'"),
        };
        // The folder's table `run` has these columns under the same names.
        let sql = "SELECT name FROM pragma_table_info(?)
                   WHERE type = 'INTEGER' AND NOT pk AND name <> 'layout_key'";
        let columns: Vec<String> = collect_rows(db, sql, [table], |row| row.get(0))?;
        let summary = self.summary()?;
        let totals = columns.iter().map(|name| summary.row(0).integer(summary.column(name)));
        let (names, placeholders) = (columns.join(", "), ", ?".repeat(columns.len()));
        // REPLACE gives a column its default where an older file has NULL.
        let sql = format!(
            "REPLACE INTO {table} (run_id, {names}{other_columns})
             VALUES ({run_id}{placeholders}{other_values})"
        );
        db.execute(&sql, rusqlite::params_from_iter(totals))?;
        amounts::store_totals(db, run_id, self.measures()?)
    }
}
