//! Copies runs from a warehouse into a folder, with its labels, removals and wrapper patterns.

use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::Connection;

use super::folder::ParquetFolder;
use super::log::FolderState;
use super::new_batch::{NewBatch, RunRows};
use super::run::FolderRun;
use super::tables::TABLES;
use super::verify::as_damage;
use super::warehouse_rows::WarehouseRows;
use crate::error::{Error, Result};
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::shared::{SharedState, Stamped};
use crate::warehouse::shared::{self, Applied};
use crate::warehouse::{Warehouse, cache};

/// What [`Warehouse::copy_to_parquet`] did.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// The selected runs, and any warnings.
    pub selected: Selected,
    /// How many of them the folder did not have before.
    pub new_runs: u64,
    /// How many of them were left out, since they have been removed from the folder.
    pub refused_runs: u64,
    /// What became of the runs and patterns that the folder had.
    pub changed: Applied,
}

impl Warehouse {
    /// Adds the selected runs to a Parquet folder, which other warehouses may be writing too.
    /// `folder` may be a bucket's URL.
    ///
    /// The folder also gets this warehouse's removals, its wrapper patterns, and its labels of all
    /// runs that are there, unless the folder has later changes. A removed run is left out.
    pub fn copy_to_parquet(&self, selection: &Selection, folder: &Path) -> Result<Copied> {
        self.copy(selection, folder, false)
    }

    /// As [`Self::copy_to_parquet`], but brings back the selected runs that were removed there,
    /// and replaces those whose files are damaged.
    pub fn copy_to_parquet_again(&self, selection: &Selection, folder: &Path) -> Result<Copied> {
        self.copy(selection, folder, true)
    }

    fn copy(&self, selection: &Selection, folder: &Path, again: bool) -> Result<Copied> {
        self.fetch(|| Ok(self.with_snapshot(|db| selection.resolve(db, None))?.run_ids()))?;
        self.with_snapshot(|db| self.copy_snapshot(db, selection, folder, again))
    }

    fn copy_snapshot(
        &self,
        db: &Connection,
        selection: &Selection,
        folder: &Path,
        again: bool,
    ) -> Result<Copied> {
        let folder = ParquetFolder::new(folder)?;
        let (names, mut ours) = (shared::names(db)?, self.shared_state(db)?);
        // A warehouse whose last run was pruned still has that to tell.
        let has_only_changes = names.is_empty() && selection.is_implicit() && !ours.is_empty();
        let selected =
            if has_only_changes { Selected::default() } else { selection.resolve(db, None)? };
        cache::check_fetched(db, || Ok(selected.run_ids()))?;
        if selected.runs.iter().any(|run| run.weight != 1) {
            return Err(Error::argument(
                "a Parquet folder holds runs as they are, without weights",
                "select them with `Selection::add`",
            ));
        }
        let runs =
            Vec::from_iter(selected.runs.iter().map(|run| (names[&run.id].as_str(), run.id)));

        let mut log = folder.create()?;
        for &(name, _) in runs.iter().filter(|_| again) {
            if is_removed(&ours, &log.state, name) {
                let withdrawn = Stamped::replacing(log.state.shared.removed.get(name), false);
                ours.removed.insert(name.to_owned(), withdrawn);
            }
        }
        let checked = runs.iter().filter(|_| again).map(|(name, _)| *name);
        let damaged = damaged_batches(folder.runs(&log.state, checked))?;
        let is_missing = |state: &FolderState, name: &str| {
            state.runs.get(name).is_none_or(|run| damaged.contains(&run.batch))
                && !is_removed(&ours, state, name)
        };
        let rows = WarehouseRows::new(db)?;
        let read = |&(name, run_id): &(&str, i64)| {
            let tables = TABLES.iter().map(|table| rows.read(table, run_id));
            Ok(RunRows { name: name.to_owned(), tables: tables.collect::<Result<_>>()? })
        };

        let mut copied =
            Copied { selected, new_runs: 0, refused_runs: 0, changed: Applied::default() };
        // A snapshot checks at its end that the warehouse has not changed. Entries are added before
        // then, so each needs that check.
        loop {
            let missing =
                Vec::from_iter(runs.iter().filter(|(name, _)| is_missing(&log.state, name)));
            let mut rest = missing.into_iter();
            while rest.len() > 0 {
                let wanted = rest.by_ref().filter(|(name, _)| is_missing(&log.state, name));
                let batch = self.unless_changed(NewBatch::write(&log, wanted.map(read)))?;
                let of_batch = part_about(&ours, batch.run_names());
                let added = log.commit(|state| {
                    let changes = batch.changes(state, |name| is_missing(state, name));
                    with_news(changes, &of_batch, state)
                })?;
                copied.new_runs += added.runs.len() as u64;
            }
            self.unless_changed(Ok(()))?;
            let before = log.state.shared.clone();
            let sent = log.commit(|state| with_news(FolderState::default(), &ours, state))?;
            copied.count(&sent.shared, &before, &log.state);
            // `compact` may just have dropped a run that we bring back.
            if !runs.iter().any(|(name, _)| is_missing(&log.state, name)) {
                break;
            }
        }
        let refused = runs.iter().filter(|(name, _)| log.state.shared.is_removed(name));
        copied.refused_runs = refused.count() as u64;
        Ok(copied)
    }
}

impl Copied {
    /// Counts those of the changes `sent` that a reader of the folder can notice.
    fn count(&mut self, sent: &SharedState, before: &SharedState, now: &FolderState) {
        for (name, removed) in &sent.removed {
            if now.runs.contains_key(name) && before.is_removed(name) != removed.value {
                let count =
                    if removed.value { &mut self.changed.removed_runs } else { &mut self.new_runs };
                *count += 1;
            }
        }
        for (key, label) in sent.labels.iter().filter(|((run, _), _)| !now.shared.is_removed(run)) {
            let earlier = before.labels.get(key).and_then(|earlier| earlier.value.as_ref());
            self.changed.labels += u64::from(earlier != label.value.as_ref());
        }
        for (key, is_on) in &sent.wrappers {
            let was_on = before.wrappers.get(key).map(|earlier| earlier.value);
            self.changed.wrappers += u64::from(was_on != Some(is_on.value));
        }
    }
}

fn damaged_batches(mut runs: Vec<FolderRun>) -> Result<BTreeSet<String>> {
    runs.sort_by(|a, b| a.batch.cmp(&b.batch));
    runs.dedup_by(|a, b| a.batch == b.batch);
    let mut damaged = BTreeSet::new();
    for run in runs {
        if let Err(error) = run.fetch() {
            as_damage(error)?;
            damaged.insert(run.batch);
        }
    }
    Ok(damaged)
}

/// Whether a run is removed once the folder has our changes.
fn is_removed(ours: &SharedState, state: &FolderState, name: &str) -> bool {
    ours.removed.get(name).max(state.shared.removed.get(name)).is_some_and(|it| it.value)
}

/// The labels and the presence of these runs.
fn part_about<'a>(all: &SharedState, runs: impl Iterator<Item = &'a str>) -> SharedState {
    let mut part = SharedState::default();
    for run in runs {
        let labels = all.labels.range((run.to_owned(), String::new())..);
        let labels = labels.take_while(|((of, _), _)| of == run);
        part.labels.extend(labels.map(|(key, label)| (key.clone(), label.clone())));
        part.removed.extend(all.removed.get(run).map(|it| (run.to_owned(), it.clone())));
    }
    part
}

/// Adds to `changes` what `state` lacks of `ours`, except the labels of runs that it does not get.
fn with_news(mut changes: FolderState, ours: &SharedState, state: &FolderState) -> FolderState {
    let mut news = ours.newer_than(&state.shared);
    news.labels
        .retain(|(run, _), _| state.runs.contains_key(run) || changes.runs.contains_key(run));
    changes.shared = news;
    changes
}
