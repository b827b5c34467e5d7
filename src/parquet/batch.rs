//! Reads the files of one batch, and finds the rows of a run in them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::checksum::{self, Verdict};
use super::tables::{self, RUN, TABLES};
use crate::base::guard::Guard;
use crate::error::{Error, Result};
use crate::format::parquet::{Column, Reader, Row, Table};
use crate::model::kind::Kind;

/// The labels of each run, by its name.
pub type Labels = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Debug)]
pub struct Batch {
    pub path: PathBuf,
    /// The path below the folder: `batches/batch=…`, or for one run `runs/run=…`.
    pub name: String,
    /// Set once the files have passed.
    checked: OnceLock<()>,
    labels: OnceLock<Labels>,
    indexes: Mutex<BTreeMap<&'static str, Index>>,
}

/// Where the runs are in one file.
#[derive(Debug, Default)]
struct Index {
    places: BTreeMap<String, Place>,
    /// The row groups that were read last, if several runs share them.
    shared: Option<(Range<usize>, Table)>,
}

#[derive(Debug)]
struct Place {
    groups: Range<usize>,
    /// Counted from the start of the first of those.
    rows: Range<usize>,
}

impl Batch {
    pub fn new(folder: &Path, name: String) -> Self {
        Self {
            path: folder.join(&name),
            name,
            checked: OnceLock::new(),
            labels: OnceLock::new(),
            indexes: Mutex::default(),
        }
    }

    /// The run that it is named after. The files of such a batch have no column `run`.
    pub fn sole_run(&self) -> Option<&str> {
        self.name.strip_prefix("runs/run=")
    }

    /// The name of the run that a row of [`Self::read_whole`] belongs to.
    pub fn run_of(&self, table: &Table, row: Row<'_>) -> String {
        self.sole_run()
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

    /// One descriptor serves the check and the reading, since the labels may be replaced.
    fn open_checked(&self, table: &str) -> Result<(File, Verdict)> {
        let mut file = self.open(table)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| self.damaged(table, error))?;
        match checksum::check(&bytes) {
            Verdict::Wrong => {
                Err(self.damaged(table, "it is damaged: its bytes do not give its checksum"))
            }
            checksum => Ok((file, checksum)),
        }
    }

    fn with_reader<T>(
        &self,
        table: &str,
        file: File,
        columns: &[Column<'_>],
        read: impl FnOnce(Reader<File>) -> parquet::errors::Result<T>,
    ) -> Result<T> {
        // The Parquet library panics on some damaged files. Nothing that it touches is used again.
        let read = std::panic::AssertUnwindSafe(|| read(Reader::new(file, columns)?));
        std::panic::catch_unwind(read)
            .map_err(|_| self.damaged(table, "it is damaged"))?
            .map_err(|error| self.damaged(table, error))
    }

    fn columns(&self, table: &str) -> Vec<Column<'static>> {
        tables::named(table).columns_of_file(self.sole_run().is_none())
    }

    /// Checks one file, and returns the rows of all runs.
    pub fn read_whole(&self, table: &str) -> Result<Table> {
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

    /// Checks that every file is there, whole, undamaged and ours.
    ///
    /// A batch has checksums in all its files or in none, so a lost one is noticed. Only the labels
    /// can differ, since another release may have written them later.
    pub fn check(&self) -> Result<()> {
        if self.checked.get().is_some() {
            return Ok(());
        }
        let mut has_checksums = self.sole_run().is_none();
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
            if checksum == Verdict::Right {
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

    /// `rows` has the number of rows in each file.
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
    pub fn check_is_understood(&self) -> Result<()> {
        self.check()?;
        for name in TABLES.iter().map(|table| table.name) {
            let has_others = |reader: Reader<File>| Ok(reader.has_other_columns());
            if self.with_reader(name, self.open(name)?, &self.columns(name), has_others)? {
                let file = self.file(name);
                let problem = format!("{} has columns that this program lacks", file.display());
                return Err(Error::argument(problem, "upgrade memprof-db; that file was kept"));
            }
        }
        Ok(())
    }

    /// The rows of one run, without a column `run`. The labels come from [`Self::labels`] instead.
    pub fn read(&self, table: &str, run: &str) -> Result<Table> {
        let definition = tables::named(table);
        let read = |groups: Range<usize>| {
            let file = self.open(table)?;
            self.with_reader(table, file, &definition.columns, |reader| reader.read(groups))
        };
        if self.sole_run().is_some() {
            return read(0..usize::MAX);
        }
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if !indexes.contains_key(table) {
            indexes.insert(definition.name, self.index(table)?);
        }
        let Index { places, shared } = indexes.entry(definition.name).or_default();
        let Some(Place { groups, rows }) = places.get(run) else {
            return Ok(Table::new(&definition.columns));
        };
        let found = match shared.take() {
            Some((known, found)) if known == *groups => found,
            _ => read(groups.clone())?,
        };
        if found.rows() == rows.len() {
            return Ok(found);
        }
        let of_run = found.slice(rows.clone());
        *shared = Some((groups.clone(), found));
        Ok(of_run)
    }

    fn index(&self, table: &str) -> Result<Index> {
        let mut places = BTreeMap::<String, Place>::new();
        let mut is_scattered = false;
        self.with_reader(table, self.open(table)?, &[RUN], |reader| {
            let mut previous = None;
            for group in reader.groups() {
                let names = reader.read(group..group + 1)?;
                let column = names.column(RUN.name);
                let names = Vec::from_iter(names.iter().map(|row| row.bytes(column)));
                let mut start = 0;
                for alike in names.chunk_by(|a, b| a == b) {
                    let name = String::from_utf8_lossy(alike[0].unwrap_or_default()).into_owned();
                    is_scattered |= places.contains_key(&name) && previous.as_ref() != Some(&name);
                    let first = Place { groups: group..group, rows: start..start };
                    let place = places.entry(name.clone()).or_insert(first);
                    place.groups.end = group + 1;
                    place.rows.end += alike.len();
                    start += alike.len();
                    previous = Some(name);
                }
            }
            Ok(())
        })?;
        if is_scattered {
            return Err(self.damaged(table, "the rows of a run do not stand together"));
        }
        Ok(Index { places, shared: None })
    }
}
