//! The runs of a state, each of which fetches its batch when its rows are first needed.

use std::collections::VecDeque;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::batch::{Fetched, FolderBatch};
use super::folder::ParquetFolder;
use super::log::{FolderState, LoggedBatch};
use super::summary::Summary;
use super::tables;
use crate::error::{Error, ErrorKind, Result};
use crate::format::parquet::{ParquetTable, RunTables};
use crate::model::runs::Run;

/// The runs of a few batches may alternate, since `compact` joins batches that are no neighbours.
const KEPT_BATCHES: usize = 4;

/// One run in a Parquet folder.
#[derive(Clone, Debug)]
pub struct FolderRun {
    pub name: String,
    pub number: i64,
    /// With its labels.
    pub run: Run,
    pub summary: Summary,
    /// The batch's path below the folder.
    pub batch: String,
    logged_batch: LoggedBatch,
    fetcher: Arc<Fetcher>,
}

/// What the runs of one reader share.
#[derive(Debug)]
struct Fetcher {
    folder: ParquetFolder,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    /// The newest is first.
    batches: VecDeque<Arc<FolderBatch>>,
    /// The state that was read after a batch had gone.
    later: Option<FolderState>,
}

impl ParquetFolder {
    /// The runs of `state` with these names. Read them in the order of their numbers, and each
    /// batch is fetched once.
    pub(crate) fn runs<'a>(
        &self,
        state: &FolderState,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Vec<FolderRun> {
        let fetcher = Arc::new(Fetcher { folder: self.clone(), kept: Mutex::default() });
        let run = |name: &str| {
            let logged = state.runs.get(name)?;
            Some(FolderRun {
                name: name.to_owned(),
                number: logged.number,
                run: state.describe(name),
                summary: logged.summary.clone(),
                batch: logged.batch.clone(),
                logged_batch: state.batches.get(&logged.batch)?.clone(),
                fetcher: Arc::clone(&fetcher),
            })
        };
        names.into_iter().filter_map(run).collect()
    }

    /// The runs of `state` that are not removed, in the order of their numbers.
    pub(crate) fn present_runs(&self, state: &FolderState) -> Vec<FolderRun> {
        self.runs(state, state.present().into_iter().map(|(name, _)| name))
    }
}

impl FolderRun {
    /// The path that names the run in messages. It need not exist.
    pub fn path(&self) -> PathBuf {
        self.fetcher.folder.storage.place().join(format!("run={}", self.name))
    }

    /// Fetches and checks its batch, or the one that a compaction has moved it to. Returns `None`
    /// if the run has been removed and its rows are gone.
    pub fn fetch(&self) -> Result<Option<Arc<FolderBatch>>> {
        let folder = &self.fetcher.folder;
        let mut kept = self.fetcher.kept.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let Some((name, logged)) = self.place_in(kept.later.as_ref()) else { return Ok(None) };
            if let Some(batch) = kept.batches.iter().find(|batch| batch.name == name) {
                if !batch.runs.contains(&self.name) {
                    return Err(self.error_in("run", &format_args!("it lacks run {}", self.name)));
                }
                return Ok(Some(Arc::clone(batch)));
            }
            let name = name.to_owned();
            match FolderBatch::fetch(&folder.storage, &name, logged)? {
                Fetched::Whole(batch) => {
                    kept.batches.push_front(Arc::new(batch));
                    kept.batches.truncate(KEPT_BATCHES);
                }
                Fetched::Lacking(file) => {
                    kept.later = Some(folder.state_after(kept.later.take().unwrap_or_default())?);
                    if self.place_in(kept.later.as_ref()).is_some_and(|(now, _)| now == name) {
                        return Err(super::missing(&file));
                    }
                }
            }
        }
    }

    fn place_in<'a>(
        &'a self,
        later: Option<&'a FolderState>,
    ) -> Option<(&'a str, &'a LoggedBatch)> {
        let Some(later) = later else { return Some((&self.batch, &self.logged_batch)) };
        let batch = &later.runs.get(&self.name)?.batch;
        Some((batch, later.batches.get(batch)?))
    }
}

impl RunTables for FolderRun {
    fn error_in(&self, table: &str, problem: &dyn Display) -> Error {
        let place = self.fetcher.folder.storage.place();
        super::damaged(&place.join(tables::file(&self.batch, table)), problem)
    }

    fn read(&self, table: &str) -> Result<ParquetTable> {
        let batch = self.fetch()?.ok_or_else(|| {
            let problem = format!("run {} was removed while it was being read", self.number);
            Error::refused(ErrorKind::Selection, problem, "run the command again")
        })?;
        batch.read(table, &self.name)
    }
}
