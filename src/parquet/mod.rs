//! The Parquet folder, which DuckDB and Spark read and many warehouses can write at once.
//!
//! Each run is a folder of its own, named by its content, with a file for every table. It is
//! written elsewhere and then renamed, so nobody sees half of one.

mod checksum;
pub mod heap_read;
pub mod sample_read;
pub mod tables;
pub mod views;
pub mod write;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::format::parquet::{Reader, Table};
use crate::model::heap::recording::Recording;
use crate::model::kind::Kind;
use crate::model::time::Time;
use crate::warehouse::runs::Run;
use checksum::Checksum;
use tables::{Definition, TABLES};

const MARKER: &str = "memprof-db-layout.json";
const LAYOUT: u64 = 1;

pub fn is_folder(path: &Path) -> bool {
    path.join(MARKER).exists()
}

pub fn check_layout(folder: &Path) -> Result<()> {
    let path = folder.join(MARKER);
    let text = Guard::read(&path).map_err(|error| Error::read(&path, error))?;
    let marker: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
    match marker["layout"].as_u64() {
        Some(LAYOUT) => Ok(()),
        Some(found) if found > LAYOUT => {
            let path = path.display();
            let problem = format!(
                "{path} says layout {found}, but this program knows only layouts up to {LAYOUT}"
            );
            let hint = "upgrade memprof-db; the folder was left as it is";
            Err(Error::refused(ErrorKind::Profile, problem, hint))
        }
        _ => Err(damaged(&path, "it names no layout")),
    }
}

fn damaged(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::refused(
        ErrorKind::Profile,
        format!("cannot read {}: {problem}", path.display()),
        "restore that file, or delete its run's folder and export again",
    )
}

/// The folder of one run.
#[derive(Clone, Debug)]
pub struct RunFolder(pub PathBuf);

/// Every finished run, in the order in which they are numbered.
pub fn list(folder: &Path) -> Result<Vec<RunFolder>> {
    check_layout(folder)?;
    let path = folder.join("runs");
    let entries = path
        .read_dir()
        .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
        .map_err(|error| Error::read(&path, error))?;
    let mut runs: Vec<RunFolder> = entries
        .iter()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"run="))
        .map(|entry| RunFolder(entry.path()))
        .collect();
    runs.sort_by_cached_key(|run| (run.rank(), run.0.clone()));
    Ok(runs)
}

/// What orders the runs of a folder, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The run's number in the warehouse that it came from.
    sequence: Option<i64>,
    time: Option<i64>,
}

impl RunFolder {
    /// `None` for a run that cannot be read, which is reported when its turn comes.
    fn rank(&self) -> Option<Rank> {
        let table = self.read("run").ok()?;
        let row = table.iter().next()?;
        Some(Rank {
            sequence: row.integer(table.column("sequence")),
            time: row.integer(table.column("time")),
        })
    }

    pub fn file(&self, table: &str) -> PathBuf {
        self.0.join(format!("{table}.parquet"))
    }

    pub fn damaged(&self, table: &str, problem: impl std::fmt::Display) -> Error {
        damaged(&self.file(table), problem)
    }

    /// Checks a table's file, and then hands it to `read`. A wrong checksum fails before that.
    fn with_reader<T>(
        &self,
        table: &str,
        read: impl FnOnce(Reader<File>) -> parquet::errors::Result<T>,
    ) -> Result<(T, Checksum)> {
        let columns = &tables::named(table).columns;
        // One descriptor serves the check and the reading, since an export may replace the labels.
        let mut file = Guard::open(self.file(table)).map_err(|error| self.damaged(table, error))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| self.damaged(table, error))?;
        let checksum = checksum::check(&bytes);
        drop(bytes);
        if checksum == Checksum::Wrong {
            return Err(self.damaged(table, "it is damaged: its bytes do not give its checksum"));
        }
        // The Parquet library panics on some damaged files. Nothing that it touches is used again.
        let read = std::panic::AssertUnwindSafe(|| read(Reader::new(file, columns)?));
        let result = std::panic::catch_unwind(read)
            .map_err(|_| self.damaged(table, "it is damaged"))?
            .map_err(|error| self.damaged(table, error))?;
        Ok((result, checksum))
    }

    pub fn read(&self, table: &str) -> Result<Table> {
        let (table, _) = self.with_reader(table, |reader| reader.read())?;
        Ok(table)
    }

    /// Checks that every file is there, undamaged and ours. Says whether the run has checksums.
    ///
    /// A run has them in all its files or in none, so a lost one is noticed. Only the labels can
    /// differ, since another release may have written them later.
    pub fn check_files(&self) -> Result<bool> {
        let mut has_checksums = false;
        let mut lacking = None;
        for &Definition { name, .. } in TABLES.iter() {
            let (predates_checksums, checksum) =
                self.with_reader(name, |reader| Ok(reader.has_default_writer_name()))?;
            let is_labels = name == "labels";
            if checksum == Checksum::Right {
                has_checksums |= !is_labels;
            } else if !(is_labels && predates_checksums) {
                lacking = Some(name);
            }
        }
        match lacking {
            Some(table) if has_checksums => {
                Err(self.damaged(table, "it lacks the checksum that its run's other files have"))
            }
            _ => Ok(has_checksums),
        }
    }

    /// Checks the files, and returns the run and how often its content had been ingested before.
    pub fn describe(&self) -> Result<(Run, i64)> {
        self.check_files()?;
        let table = self.read("run")?;
        let [row] = Vec::from_iter(table.iter())[..] else {
            return Err(self.damaged("run", "it does not have one row"));
        };
        let text = |name| row.text(table.column(name));
        let integer = |name| row.integer(table.column(name));
        let Some(kind) = text("kind").as_deref().and_then(Kind::named) else {
            return Err(self.damaged("run", "it has no known kind"));
        };
        self.check_context_count(kind, integer("contexts"))?;
        let time = format!("@{}", integer("time").unwrap_or(0));
        let run = Run {
            recording: Recording::from_columns(
                text("profiler"),
                integer("sample_period"),
                text("process"),
                integer("dump_order"),
                integer("is_coarse") == Some(1),
            ),
            kind,
            format: text("format").unwrap_or_default(),
            source: text("source").unwrap_or_default(),
            digest: text("digest").unwrap_or_default(),
            time: time.parse::<Time>().map_err(|error| self.damaged("run", error))?,
            program: text("program"),
            build_id: text("build_id"),
            labels: self.labels()?,
        };
        Ok((run, integer("repeat").unwrap_or(0)))
    }

    fn check_context_count(&self, kind: Kind, claimed: Option<i64>) -> Result<()> {
        let table = if kind == Kind::Heap { "alloc_sites" } else { "sample_records" };
        let (rows, _) = self.with_reader(table, |reader| Ok(reader.rows()))?;
        if Some(rows) != claimed {
            let claimed = claimed.unwrap_or(0) as u64;
            let problem = format!("it has {rows} rows, but its run has {claimed} contexts");
            return Err(self.damaged(table, problem));
        }
        Ok(())
    }

    fn labels(&self) -> Result<BTreeMap<String, String>> {
        let table = self.read("labels")?;
        let key = table.column("key");
        let value = table.column("value");
        Ok(table.iter().filter_map(|row| row.text(key).zip(row.text(value))).collect())
    }
}
