//! Joins small batches, rewrites those with removed runs, and deletes what nobody needs any more.
//!
//! Each step decides on the latest state, in the entry that records it. So a run is moved only if
//! it still lies where it was read from, and a batch is given up only when no run lies in it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::batch::has_one_run;
use super::earlier::list_batches;
use super::folder::ParquetFolder;
use super::log::{BatchStatus, FolderState, LoggedBatch};
use super::log_files::LogWriter;
use super::new_batch::{MOST_RUNS, NewBatch, RunRows, begun_at};
use super::run::FolderRun;
use super::tables::TABLES;
use crate::base::storage::Listed;
use crate::error::{Result, Warning};

/// A batch with fewer bytes is worth joining to others. A full one has about six times as many.
const SMALL_BATCH_BYTES: i64 = 16 << 20;

/// What [`ParquetFolder::compact`] did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Compacted {
    /// How many batches were in use.
    pub batches_before: u64,
    /// How many are now.
    pub batches_after: u64,
    /// The bytes of the batches that were deleted.
    pub freed_bytes: u64,
    /// The bytes of the replaced batches that a later call will delete.
    pub waiting_bytes: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

impl ParquetFolder {
    /// How long [`Self::compact`] keeps a file that is no longer needed.
    pub const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

    /// Joins small batches, rewrites those with removed runs, and deletes the files that have not
    /// been needed for a day.
    pub fn compact(&self) -> Result<Compacted> {
        self.compact_with_grace(Self::GRACE)
    }

    /// As [`Self::compact`], but keeps such files for `grace`. A short one loses nothing, but makes
    /// others repeat work, and can fail a query of DuckDB or Spark.
    pub fn compact_with_grace(&self, grace: Duration) -> Result<Compacted> {
        let mut log = self.writer()?;
        let in_use =
            |state: &FolderState| state.batches.values().filter(|it| it.is_in_use()).count();
        let batches_before = in_use(&log.state) as u64;
        self.rewrite(&mut log)?;
        log.commit(unused)?;

        let is_old = |time: SystemTime| time.elapsed().unwrap_or_default() >= grace;
        let listed = list_batches(&self.storage)?;
        let deleted = delete_batches(&mut log, &listed, is_old)?;
        log.add_index()?;
        log.delete_old_files(is_old)?;

        let waiting = log.state.batches.values().filter(|batch| !batch.is_in_use());
        Ok(Compacted {
            batches_before,
            batches_after: in_use(&log.state) as u64,
            freed_bytes: deleted.bytes,
            waiting_bytes: waiting.map(|batch| batch.bytes.cast_unsigned()).sum(),
            warnings: deleted.foreign.iter().map(|batch| self.foreign(batch)).collect(),
        })
    }

    fn rewrite(&self, log: &mut LogWriter<'_>) -> Result<()> {
        let sources = worth_rewriting(&log.state);
        let runs = log.state.present().into_iter().filter(|(_, run)| sources.contains(&*run.batch));
        let runs = self.runs(&log.state, runs.map(|(name, _)| name));
        let source_of = BTreeMap::from_iter(runs.iter().map(|run| (&*run.name, &run.batch)));
        let is_unmoved = |state: &FolderState, name: &str| {
            state.runs.get(name).is_some_and(|run| run.batch == *source_of[name])
        };
        let mut rest = runs.iter();
        while rest.len() > 0 {
            let wanted = rest.by_ref().filter(|run| is_unmoved(&log.state, &run.name));
            let batch = NewBatch::write(log, wanted.filter_map(|run| rows_of(run).transpose()))?;
            log.commit(|state| batch.changes(state, |name| is_unmoved(state, name)))?;
        }
        Ok(())
    }

    fn foreign(&self, batch: &str) -> Warning {
        Warning::new(
            format!(
                "nobody reads {}, which the log lacks",
                self.storage.place().join(batch).display()
            ),
            "it was copied here, or an earlier release wrote it during the upgrade; export its runs again, and delete it",
        )
    }
}

fn worth_rewriting(state: &FolderState) -> BTreeSet<&str> {
    let mut present = BTreeMap::<&str, i64>::new();
    for (_, run) in state.present() {
        *present.entry(&run.batch).or_default() += 1;
    }
    let (mut needy, mut small) = (BTreeSet::new(), BTreeSet::new());
    for (name, runs) in present {
        let batch = &state.batches[name];
        if runs < batch.runs || runs > MOST_RUNS as i64 || has_one_run(name) {
            needy.insert(name);
        } else if runs < MOST_RUNS as i64 && batch.bytes < SMALL_BATCH_BYTES {
            small.insert(name);
        }
    }
    if small.len() > 1 || !needy.is_empty() {
        needy.append(&mut small);
    }
    needy
}

/// `None` if the run has been removed and dropped meanwhile.
fn rows_of(run: &FolderRun) -> Result<Option<RunRows>> {
    let Some(batch) = run.fetch()? else { return Ok(None) };
    batch.check_has_no_unknown_columns()?;
    let tables = TABLES.iter().map(|table| batch.read(table.name, &run.name));
    Ok(Some(RunRows { name: run.name.clone(), tables: tables.collect::<Result<_>>()? }))
}

/// The changes that drop the removed runs, and give up the batches in which no other run lies.
fn unused(state: &FolderState) -> FolderState {
    let mut changes = FolderState::default();
    let mut needed = BTreeSet::new();
    for (name, run) in &state.runs {
        if state.shared.is_removed(name) {
            changes.dropped.insert(name.clone(), run.number);
        } else {
            needed.insert(&run.batch);
        }
    }
    for (name, batch) in &state.batches {
        if batch.is_in_use() && !needed.contains(name) {
            let replaced = LoggedBatch { status: BatchStatus::replaced_now(), ..batch.clone() };
            changes.batches.insert(name.clone(), replaced);
        }
    }
    changes
}

struct Deleted {
    bytes: u64,
    /// The batches that the log lacks, but that were kept since this program did not write them.
    foreign: Vec<String>,
}

/// Deletes the old batches that were replaced, or that no entry names.
fn delete_batches(
    log: &mut LogWriter<'_>,
    listed: &BTreeMap<String, Vec<Listed>>,
    is_old: impl Fn(SystemTime) -> bool,
) -> Result<Deleted> {
    let storage = log.storage;
    let delete = |batches: &[String]| {
        let files = batches.iter().filter_map(|batch| listed.get(batch)).flatten();
        storage.delete_all(&Vec::from_iter(files.clone().map(|file| file.name.clone())))?;
        Result::Ok(files.map(|file| file.size).sum::<u64>())
    };
    let is_expired = |batch: &LoggedBatch| match batch.status {
        BatchStatus::Replaced(at) => is_old(UNIX_EPOCH + Duration::from_micros(at.max(0) as u64)),
        _ => false,
    };
    let expired = log.state.batches.iter().filter(|(_, batch)| is_expired(batch));
    let expired = Vec::from_iter(expired.map(|(name, _)| name.clone()));
    let mut bytes = delete(&expired)?;

    let unnamed = listed.keys().filter(|name| !log.state.batches.contains_key(*name)).cloned();
    let (mut orphans, foreign): (Vec<_>, _) = unnamed.partition(|name| begun_at(name).is_some());
    orphans.retain(|name| listed[name].iter().all(|file| is_old(file.modified)));
    // An orphan's writer may only have stalled. This entry keeps it from naming the batch, so the
    // files are deleted after it.
    log.commit(|state| {
        let mut changes = FolderState::default();
        for name in expired.iter().filter(|name| state.batches.contains_key(*name)) {
            let deleted = LoggedBatch { status: BatchStatus::Deleted, ..LoggedBatch::default() };
            changes.batches.insert(name.clone(), deleted);
        }
        let orphans = orphans.iter().filter(|name| !state.batches.contains_key(*name));
        let last_begun = orphans.chain(&expired).filter_map(|name| begun_at(name)).max();
        let swept = last_begun.unwrap_or(0).min(state.entry);
        FolderState { swept: if swept > state.swept { swept } else { 0 }, ..changes }
    })?;
    let FolderState { batches, swept, .. } = &log.state;
    orphans.retain(|name| !batches.contains_key(name) && begun_at(name) <= Some(*swept));
    bytes += delete(&orphans)?;
    Ok(Deleted { bytes, foreign })
}
