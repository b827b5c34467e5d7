//! Reads all of a folder, to find damage.

use std::collections::BTreeMap;

use super::folder::ParquetFolder;
use super::run::FolderRun;
use super::{counter_rows, heap_read, sample_read};
use crate::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;
use crate::model::runs::run_ids::name_runs;

impl ParquetFolder {
    /// Reads the log and every run as `ingest` would, and says what is damaged or missing.
    pub fn verify(&self) -> Result<Vec<String>> {
        self.existing_layout()?;
        let state = match self.state() {
            Ok(state) => state,
            Err(error) => return Ok(vec![as_damage(error)?]),
        };
        let mut runs_by_problem = BTreeMap::<String, Vec<i64>>::new();
        for run in self.present_runs(&state) {
            if let Err(error) = read(&run) {
                runs_by_problem.entry(as_damage(error)?).or_default().push(run.number);
            }
        }
        let problems = runs_by_problem.into_iter();
        Ok(problems.map(|(problem, runs)| format!("{}: {problem}", name_runs(runs))).collect())
    }
}

/// Any other error, such as a failed request, says nothing about the folder.
pub fn as_damage(error: Error) -> Result<String> {
    if error.kind() == ErrorKind::Profile { Ok(error.to_string()) } else { Err(error) }
}

fn read(run: &FolderRun) -> Result<()> {
    if run.fetch()?.is_none() {
        return Ok(());
    }
    match run.summary.kind {
        Kind::Heap => heap_read::read(run).map(drop),
        Kind::Sample => sample_read::read(run).map(drop),
        Kind::Counter => counter_rows::read(run).map(drop),
    }
}
