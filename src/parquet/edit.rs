//! Changes to what a folder has: labels, removals and wrapper patterns. Each is one entry of the log.

use std::collections::BTreeSet;

use super::folder::ParquetFolder;
use super::log::FolderState;
use super::log_files::LogWriter;
use crate::error::Result;
use crate::model::label::Label;
use crate::model::runs::Run;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::shared::{SharedState, Stamped};
use crate::warehouse::upkeep::check_some_run_has;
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
        let added = Label::collect(labels)?;
        let changes = |_: &Run| added.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        self.change_labels(selection, |_| Ok(()), |run| changes(run).collect())
    }

    /// As [`Warehouse::remove_labels`](crate::Warehouse::remove_labels).
    pub fn remove_labels(&self, selection: &Selection, labels: &[String]) -> Result<Selected> {
        self.change_labels(
            selection,
            |selected| labels.iter().try_for_each(|label| check_some_run_has(selected, label)),
            |run| {
                let meant = run.labels.iter().filter(|it| Label::is_any_meant(labels, it.0, it.1));
                meant.map(|(key, _)| (key.clone(), None)).collect()
            },
        )
    }

    /// `changes_of` gives the keys that change for a run, each with its new value or `None`.
    fn change_labels(
        &self,
        selection: &Selection,
        check: impl FnOnce(&Selected) -> Result<()>,
        changes_of: impl Fn(&Run) -> Vec<(String, Option<String>)>,
    ) -> Result<Selected> {
        let mut log = self.writer()?;
        let selected = selection.resolve_among(&log.state.described(), None)?;
        check(&selected)?;
        let mut changes = SharedState::default();
        for name in names_of(&selected, &log.state) {
            for (key, value) in changes_of(&log.state.describe(name)) {
                let key = (name.to_owned(), key);
                let label = Stamped::replacing(log.state.shared.labels.get(&key), value);
                changes.labels.insert(key, label);
            }
        }
        share(&mut log, &changes)?;
        Ok(selected)
    }

    /// As [`Warehouse::prune`](crate::Warehouse::prune), but it counts no stacks, and leaves it to
    /// [`Self::compact`] to free the space. It returns `None` if `keep_last` spares every selected run.
    pub fn prune(
        &self,
        selection: &Selection,
        keep_last: Option<&KeepLast>,
    ) -> Result<Option<Pruned>> {
        let mut log = self.writer()?;
        let Some(selected) = to_prune(&log.state, selection, keep_last)? else { return Ok(None) };
        let mut changes = SharedState::default();
        for name in names_of(&selected, &log.state) {
            let removed = Stamped::replacing(log.state.shared.removed.get(name), true);
            changes.removed.insert(name.to_owned(), removed);
        }
        share(&mut log, &changes)?;
        Ok(Some(Pruned { selected, stacks: 0, freed_bytes: 0 }))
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
        let mut warehouse = log.state.warehouse_of_patterns()?;
        change(&mut warehouse)?;
        share(&mut log, &warehouse.with_snapshot(shared::load)?)
    }
}

impl FolderState {
    /// An empty warehouse with the folder's wrapper patterns.
    pub fn warehouse_of_patterns(&self) -> Result<Warehouse> {
        let mut warehouse = Warehouse::in_scratch_file()?;
        let patterns = SharedState { wrappers: self.shared.wrappers.clone(), ..Default::default() };
        shared::apply(&mut warehouse, &patterns)?;
        Ok(warehouse)
    }
}

fn share(log: &mut LogWriter<'_>, changes: &SharedState) -> Result<()> {
    let news = |state: &FolderState| changes.newer_than(&state.shared);
    log.commit(|state| FolderState { shared: news(state), ..FolderState::default() }).map(drop)
}

fn names_of<'a>(selected: &Selected, state: &'a FolderState) -> Vec<&'a str> {
    let numbers = BTreeSet::from_iter(selected.run_ids());
    let runs = state.runs.iter().filter(|(_, run)| numbers.contains(&run.number));
    runs.map(|(name, _)| name.as_str()).collect()
}

fn to_prune(
    state: &FolderState,
    selection: &Selection,
    keep_last: Option<&KeepLast>,
) -> Result<Option<Selected>> {
    let all = state.described();
    let Some(KeepLast { count, per }) = keep_last else {
        check_is_explicit(selection)?;
        return selection.resolve_to_remove(&all).map(Some);
    };
    let older = selection.resolve_to_remove(&all)?.all_but_last(*count, per.as_deref())?;
    older.map(|older| older.resolve_among(&all, None)).transpose()
}
