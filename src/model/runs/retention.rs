//! Chooses the runs that `prune --keep-last` removes.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::selection::{Selected, Selection};
use super::selector::{RunWithId, latest_first, latest_of_each_program};
use crate::error::{Error, ErrorKind, Result};

impl Selected {
    /// All but the latest `count` recordings, or `None` if that leaves no run. With the key of a
    /// `label`, it counts for each value of the label, and never takes a run without it.
    pub(crate) fn all_but_last(
        &self,
        count: usize,
        label: Option<&str>,
    ) -> Result<Option<Selection>> {
        let mut groups = BTreeMap::<Option<&str>, Vec<(i64, &Run)>>::new();
        for selected in &self.runs {
            let value = label.and_then(|key| selected.run.attribute(key));
            if value.is_some() == label.is_some() {
                groups.entry(value).or_default().push((selected.id, &selected.run));
            }
        }
        if let Some(key) = label.filter(|_| groups.is_empty() && !self.runs.is_empty()) {
            return Err(no_such_label(key));
        }
        let older = groups.values().flat_map(|runs| older_than_last(runs, count));
        Ok(Some(Selection::of_ids(older)).filter(|older| !older.is_implicit()))
    }
}

/// The runs before the latest `count` recordings, except those that `latest` picks in a comparison.
/// Without those, the next `check` would lack a baseline for some programs.
fn older_than_last(runs: &[RunWithId<'_>], count: usize) -> Vec<i64> {
    let baseline = if count == 0 { Vec::new() } else { latest_of_each_program(runs) };
    let baseline = BTreeSet::from_iter(baseline.into_iter().map(|(id, _)| id));
    let older = latest_first(runs).into_iter().skip(count);
    let older = older.filter(|recording| !recording.iter().any(|(id, _)| baseline.contains(id)));
    older.flatten().map(|(id, _)| id).collect()
}

pub fn no_such_label(key: &str) -> Error {
    Error::refused(
        ErrorKind::Selection,
        format!("no selected run has a label `{key}`"),
        "`memprof-db runs` shows the labels",
    )
}
