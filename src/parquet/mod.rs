//! The Parquet folder, which DuckDB and Spark read and many warehouses can write at once.
//!
//! Each run is a folder of its own, named by its content, with a file for every table. It is
//! written elsewhere and then renamed, so nobody sees half of one.

mod checksum;
pub mod heap_read;
pub mod sample_read;
pub mod views;
pub mod write;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::base::guard::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::format::parquet::{Reader, Table, Type};
use crate::model::kind::Kind;
use crate::model::time::Time;
use crate::warehouse::runs::Run;
use checksum::Checksum;

const MARKER: &str = "memprof-db-layout.json";
const LAYOUT: u64 = 1;

pub struct Definition {
    pub name: &'static str,
    columns: Vec<(&'static str, Type)>,
    /// Reads it from a warehouse.
    pub sql: String,
}

pub static TABLES: LazyLock<Vec<Definition>> =
    LazyLock::new(|| definitions(include_str!("../../queries/internal/parquet_tables.sql")));

pub fn definitions(source: &'static str) -> Vec<Definition> {
    let define = |section: &'static str| {
        let (header, sql) = section.split_once("\nSELECT")?;
        let mut words = header.split_whitespace().filter(|word| *word != "--");
        let column = |word: &'static str| match word.split_once(':') {
            Some((name, "text")) => (name, Type::Text),
            Some((name, _)) => (name, Type::List),
            None => (word, Type::Integer),
        };
        Some(Definition {
            name: words.next()?,
            columns: words.map(column).collect(),
            sql: format!("SELECT{sql}"),
        })
    };
    source.split("-- @table ").skip(1).filter_map(define).collect()
}

pub fn is_folder(path: &Path) -> bool {
    path.join(MARKER).exists()
}

pub fn check_layout(folder: &Path) -> Result<()> {
    let path = folder.join(MARKER);
    let text = Guard::read(&path).map_err(|error| Error::read(&path, error))?;
    match serde_json::from_slice::<serde_json::Value>(&text)
        .ok()
        .and_then(|marker| marker["layout"].as_u64())
    {
        Some(LAYOUT) => Ok(()),
        Some(found @ 2..) => Err(Error::refused(
            ErrorKind::Profile,
            format!(
                "{} says layout {found}, but this program knows only layouts up to {LAYOUT}",
                path.display()
            ),
            "upgrade memprof-db; the folder was left as it is",
        )),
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
    // A run that cannot be read is reported when its turn comes.
    runs.sort_by_cached_key(|run| {
        (
            run.read("run")
                .ok()
                .and_then(|table| table.iter().next().map(|row| (row.integer(5), row.integer(6)))),
            run.0.clone(),
        )
    });
    Ok(runs)
}

impl RunFolder {
    pub fn file(&self, table: &str) -> PathBuf {
        self.0.join(format!("{table}.parquet"))
    }

    pub fn damaged(&self, table: &str, problem: impl std::fmt::Display) -> Error {
        damaged(&self.file(table), problem)
    }

    /// Fails if the file's checksum is wrong. The Parquet library sees no such file.
    fn with_reader<T>(
        &self,
        table: &str,
        read: impl FnOnce(Reader<File>, usize) -> parquet::errors::Result<T>,
    ) -> Result<(T, Checksum)> {
        let columns =
            TABLES.iter().find(|known| known.name == table).map_or(&[][..], |known| &known.columns);
        // One descriptor serves the check and the reading, since an export may replace the labels.
        let mut file = Guard::open(self.file(table)).map_err(|error| self.damaged(table, error))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| self.damaged(table, error))?;
        let checksum = checksum::check(&bytes);
        drop(bytes);
        if checksum == Checksum::Wrong {
            return Err(self.damaged(table, "it is damaged: its bytes do not give its checksum"));
        }
        // The library panics on some damaged files, and nothing outlives that here.
        let read =
            std::panic::AssertUnwindSafe(|| read(Reader::new(file, columns)?, columns.len()));
        let result = std::panic::catch_unwind(read)
            .map_err(|_| self.damaged(table, "it is damaged"))?
            .map_err(|error| self.damaged(table, error))?;
        Ok((result, checksum))
    }

    pub fn read(&self, table: &str) -> Result<Table> {
        let (table, _) = self.with_reader(table, |reader, columns| reader.read(columns))?;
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
                self.with_reader(name, |reader, _| Ok(reader.has_default_writer_name()))?;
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

    /// Checks the files, and returns the run and its repeat.
    pub fn describe(&self) -> Result<(Run, i64)> {
        self.check_files()?;
        let table = self.read("run")?;
        let row = table
            .iter()
            .next()
            .filter(|_| table.rows == 1)
            .ok_or_else(|| self.damaged("run", "it does not have one row"))?;
        let kind = row
            .text(0)
            .as_deref()
            .and_then(Kind::named)
            .ok_or_else(|| self.damaged("run", "it has no known kind"))?;
        let contexts = if kind == Kind::Heap { "alloc_sites" } else { "sample_records" };
        let (rows, _) = self.with_reader(contexts, |reader, _| Ok(reader.rows()))?;
        if Some(rows) != row.integer(9) {
            return Err(self.damaged(
                contexts,
                format!("it has {rows} rows, but its run has {} contexts", row.bits(9)),
            ));
        }
        let run = Run {
            kind,
            format: row.text(1).unwrap_or_default(),
            source: row.text(2).unwrap_or_default(),
            digest: row.text(3).unwrap_or_default(),
            time: format!("@{}", row.integer(6).unwrap_or(0))
                .parse::<Time>()
                .map_err(|error| self.damaged("run", error))?,
            program: row.text(7),
            build_id: row.text(8),
            labels: self
                .read("labels")?
                .iter()
                .filter_map(|label| label.text(0).zip(label.text(1)))
                .collect(),
        };
        Ok((run, row.integer(4).unwrap_or(0)))
    }
}
