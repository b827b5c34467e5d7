//! One run in a folder.

use std::path::PathBuf;
use std::sync::Arc;

use super::batch::Batch;
use crate::error::{Error, Result};
use crate::format::parquet::Table;
use crate::model::runs::Run;
use crate::model::time::Time;

#[derive(Clone, Debug)]
pub struct FolderRun {
    /// The start of its digest, and its repeat.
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

    /// Returns the run, and the repeat that tells it from others with its digest.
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
        // Only the files from before runs had recordings lack this.
        if integer("has_own_time").is_none() {
            run.infer_recording();
        }
        Ok((run, integer("repeat").unwrap_or(0)))
    }
}
