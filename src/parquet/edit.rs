//! Changes to what a folder has: labels, removals and wrapper patterns. Each is one entry of the log.

use std::collections::BTreeMap;

use super::folder::ParquetFolder;
use super::log::FolderState;
use super::log_files::LogWriter;
use crate::error::Result;
use crate::model::label::Label;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::shared::{SharedState, Stamped};
use crate::warehouse::upkeep::LabelChange;
use crate::warehouse::upkeep::prune::{Pruned, check_is_explicit};
use crate::warehouse::{Warehouse, shared};

/// Which of the selected runs a prune keeps.
#[derive(Clone, Debug)]
pub struct KeepLast {
    /// How many of the latest runs to keep.
    pub count: usize,
    /// The key of a label. If it is given, `count` runs are kept for each value of the label, and
    /// so is every run without the label.
    pub per: Option<String>,
}

impl ParquetFolder {
    /// As [`Warehouse::add_labels`](crate::Warehouse::add_labels).
    pub fn add_labels(&self, selection: &Selection, labels: &[Label]) -> Result<Selected> {
        self.change_labels(selection, |selected| LabelChange::adding(selected, labels))
    }

    /// As [`Warehouse::remove_labels`](crate::Warehouse::remove_labels).
    pub fn remove_labels(&self, selection: &Selection, labels: &[String]) -> Result<Selected> {
        self.change_labels(selection, |selected| LabelChange::removing(selected, labels))
    }

    fn change_labels(
        &self,
        selection: &Selection,
        changes_of: impl Fn(&Selected) -> Result<Vec<LabelChange>>,
    ) -> Result<Selected> {
        let mut log = self
            .writer_for(|state| changes_of(&selection.resolve_among(&state.described(), None)?))?;
        let selected = selection.resolve_among(&log.state.described(), None)?;
        let (names, mut changes) = (names(&log.state), SharedState::default());
        for LabelChange { run_id, key, value } in changes_of(&selected)? {
            let key = (names[&run_id].to_owned(), key);
            let label = Stamped::replacing(log.state.shared.labels.get(&key), value);
            changes.labels.insert(key, label);
        }
        log.commit(|state| news(&changes, state))?;
        Ok(selected)
    }

    /// As [`Warehouse::prune`](crate::Warehouse::prune), but it counts no stacks, and leaves it to
    /// [`Self::compact`] to free the space. It returns `None` if there is nothing to remove.
    pub fn prune(
        &self,
        selection: &Selection,
        keep_last: Option<&KeepLast>,
    ) -> Result<Option<Pruned>> {
        let mut log = self.writer_for(|state| to_prune(state, selection, keep_last))?;
        let selected = prune(&mut log, selection, keep_last)?;
        Ok(selected.map(|selected| Pruned { selected, stacks: 0, freed_bytes: 0 }))
    }

    /// The runs that [`Self::prune`] would remove.
    pub fn plan_prune(
        &self,
        selection: &Selection,
        keep_last: Option<&KeepLast>,
    ) -> Result<Option<Selected>> {
        to_prune(&self.state()?, selection, keep_last)
    }

    /// As [`Warehouse::add_wrappers`](crate::Warehouse::add_wrappers), for every reader of the folder.
    pub fn add_wrappers(&self, patterns: &[String]) -> Result<()> {
        self.change_wrappers(|warehouse| warehouse.add_wrappers(patterns))
    }

    /// Undoes [`Self::add_wrappers`], for built-in patterns too.
    pub fn remove_wrappers(&self, patterns: &[String]) -> Result<()> {
        self.change_wrappers(|warehouse| warehouse.remove_wrappers(patterns))
    }

    fn change_wrappers(&self, change: impl FnOnce(&mut Warehouse) -> Result<u64>) -> Result<()> {
        let mut log = self.writer()?;
        // An empty warehouse knows the built-in patterns, and how to change them.
        let mut warehouse = Warehouse::in_scratch_file()?;
        let wrappers = log.state.shared.wrappers.clone();
        shared::apply(&mut warehouse, &SharedState { wrappers, ..SharedState::default() })?;
        change(&mut warehouse)?;
        let changes = warehouse.with_snapshot(shared::load)?;
        log.commit(|state| news(&changes, state)).map(drop)
    }
}

/// Selects anew if one of the runs is relabelled meanwhile, since that label may be meant to keep it.
pub(super) fn prune(
    log: &mut LogWriter<'_>,
    selection: &Selection,
    keep_last: Option<&KeepLast>,
) -> Result<Option<Selected>> {
    while let Some(selected) = to_prune(&log.state, selection, keep_last)? {
        let (names, judged) = (names(&log.state), log.state.shared.clone());
        let mut changes = SharedState::default();
        for name in selected.runs.iter().map(|run| names[&run.id]) {
            let removed = Stamped::replacing(judged.removed.get(name), true);
            changes.removed.insert(name.to_owned(), removed);
        }
        log.commit(|state| {
            let is_as_judged = |run: &String| state.shared.labels_of(run).eq(judged.labels_of(run));
            let is_valid = changes.removed.keys().all(is_as_judged);
            if is_valid { news(&changes, state) } else { FolderState::default() }
        })?;
        if news(&changes, &log.state).rows() == 0 {
            return Ok(Some(selected));
        }
    }
    Ok(None)
}

/// The entry that gives `state` those of `changes` that win.
fn news(changes: &SharedState, state: &FolderState) -> FolderState {
    FolderState { shared: changes.newer_than(&state.shared), ..FolderState::default() }
}

fn names(state: &FolderState) -> BTreeMap<i64, &str> {
    state.runs.iter().map(|(name, run)| (run.number, name.as_str())).collect()
}

fn to_prune(
    state: &FolderState,
    selection: &Selection,
    keep_last: Option<&KeepLast>,
) -> Result<Option<Selected>> {
    let all = state.described();
    let Some(KeepLast { count, per }) = keep_last else {
        check_is_explicit(selection)?;
        return Ok(Some(selection.resolve_to_remove(&all)?).filter(|it| !it.runs.is_empty()));
    };
    let older = selection.resolve_to_remove(&all)?.all_but_last(*count, per.as_deref())?;
    older.map(|older| older.resolve_among(&all, None)).transpose()
}
