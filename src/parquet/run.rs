//! One run in a folder.

use std::path::PathBuf;
use std::sync::Arc;

use super::batch::Batch;
use crate::error::{Error, Result};
use crate::format::parquet::Table;
use crate::model::heap::recording::Recording;
use crate::model::kind::Kind;
use crate::model::time::Time;
use crate::warehouse::runs::Run;

#[derive(Clone, Debug)]
pub struct FolderRun {
    /// The start of its digest, and how often that had been ingested before.
    pub name: String,
    pub(super) batch: Arc<Batch>,
    /// Keeps the batch from being deleted.
    pub(super) _reading: Arc<std::fs::File>,
}

impl FolderRun {
    /// What messages call it.
    pub fn path(&self) -> PathBuf {
        match self.batch.sole_run() {
            Some(_) => self.batch.path.clone(),
            None => self.batch.path.join(format!("run={}", self.name)),
        }
    }

    pub fn damaged(&self, table: &str, problem: impl std::fmt::Display) -> Error {
        self.batch.damaged(table, problem)
    }

    pub fn read(&self, table: &str) -> Result<Table> {
        self.batch.check()?;
        self.batch.read(table, &self.name)
    }

    /// Its row of the table `run`, whose checksum the listing has checked.
    pub fn summary(&self) -> Result<Table> {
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

    /// Returns the run, and how often its content had been ingested before.
    pub fn describe(&self) -> Result<(Run, i64)> {
        let table = self.summary()?;
        let row = table.row(0);
        let text = |name| row.text(table.column(name));
        let integer = |name| row.integer(table.column(name));
        let Some(kind) = text("kind").as_deref().and_then(Kind::named) else {
            return Err(self.damaged("run", "it has no known kind"));
        };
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
            labels: self.batch.labels()?.get(&self.name).cloned().unwrap_or_default(),
        };
        Ok((run, integer("repeat").unwrap_or(0)))
    }
}
