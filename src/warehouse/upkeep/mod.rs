//! Changes to what is already stored: labels, and the patterns that decide owners.

pub mod prune;
pub mod verify;

use super::dictionary::wrappers;
use super::{Warehouse, shared};
use crate::base::suggest::suggest;
use crate::error::{Error, Result};
use crate::model::label::Label;
use crate::model::runs::selection::{Selected, Selection};

impl Warehouse {
    /// Gives the selected runs these labels, in place of any with the same keys.
    pub fn add_labels(&mut self, selection: &Selection, labels: &[Label]) -> Result<Selected> {
        self.change_labels(selection, |selected| LabelChange::adding(selected, labels))
    }

    /// Takes labels from the selected runs. Each is a key, or `KEY=VALUE`, that one of them has.
    pub fn remove_labels(&mut self, selection: &Selection, labels: &[String]) -> Result<Selected> {
        self.change_labels(selection, |selected| LabelChange::removing(selected, labels))
    }

    fn change_labels(
        &mut self,
        selection: &Selection,
        changes_of: impl FnOnce(&Selected) -> Result<Vec<LabelChange>>,
    ) -> Result<Selected> {
        let transaction = self.write()?;
        let selected = selection.resolve(&transaction, None)?;
        for LabelChange { run_id, key, value } in changes_of(&selected)? {
            shared::set_label(&transaction, run_id, &key, value.as_deref())?;
        }
        transaction.commit()?;
        Ok(selected)
    }

    /// The patterns that users have added.
    #[cfg(feature = "cli")]
    pub(crate) fn added_wrappers(&self) -> Result<Vec<String>> {
        let sql = "SELECT pattern FROM wrapper_pattern WHERE NOT is_builtin";
        self.with_snapshot(|db| super::collect_rows(db, sql, [], |row| row.get("pattern")))
    }

    /// Makes `owner` look past the functions whose demangled name matches one of these GLOB
    /// patterns, in all runs. Returns how many functions that changed.
    pub fn add_wrappers(&mut self, patterns: &[String]) -> Result<u64> {
        let transaction = self.write()?;
        for pattern in patterns {
            shared::set_wrapper(&transaction, "function", pattern, true)?;
        }
        let changed = shared::follow_wrappers(&transaction)?;
        transaction.commit()?;
        Ok(changed)
    }

    /// Undoes [`Self::add_wrappers`], for built-in patterns too.
    pub fn remove_wrappers(&mut self, patterns: &[String]) -> Result<u64> {
        let transaction = self.write()?;
        let known = wrappers::patterns(&transaction)?;
        for pattern in patterns {
            let meant = Vec::from_iter(known.iter().filter(|known| known.pattern == *pattern));
            if meant.is_empty() {
                let known = known.iter().map(|known| known.pattern.as_str());
                let hint = suggest(pattern, known, "`memprof-db wrappers` lists them");
                return Err(Error::argument(format!("there is no pattern `{pattern}`"), hint));
            }
            for known in meant {
                shared::set_wrapper(&transaction, &known.scope, pattern, false)?;
            }
        }
        let changed = shared::follow_wrappers(&transaction)?;
        transaction.commit()?;
        Ok(changed)
    }
}

/// What becomes of one label, in a warehouse or in a folder.
pub struct LabelChange {
    pub run_id: i64,
    pub key: String,
    /// `None` removes it.
    pub value: Option<String>,
}

impl LabelChange {
    pub fn adding(selected: &Selected, labels: &[Label]) -> Result<Vec<Self>> {
        let labels = Label::collect(labels)?;
        let mut changes = Vec::new();
        for run in &selected.runs {
            for (key, value) in labels.clone() {
                changes.push(Self { run_id: run.id, key, value: Some(value) });
            }
        }
        Ok(changes)
    }

    pub fn removing(selected: &Selected, labels: &[String]) -> Result<Vec<Self>> {
        labels.iter().try_for_each(|label| check_some_run_has(selected, label))?;
        let mut changes = Vec::new();
        for run in &selected.runs {
            for (key, value) in &run.run.labels {
                if Label::is_any_meant(labels, key, value) {
                    changes.push(Self { run_id: run.id, key: key.clone(), value: None });
                }
            }
        }
        Ok(changes)
    }
}

/// `label` is a key, or `KEY=VALUE`.
fn check_some_run_has(selected: &Selected, label: &str) -> Result<()> {
    let labels = || selected.runs.iter().flat_map(|run| &run.run.labels);
    if labels().any(|(key, value)| Label::is_meant(label, key, value)) {
        return Ok(());
    }
    let keys = labels().map(|(key, _)| key.as_str());
    let hint = suggest(label, keys, "`memprof-db runs` shows the labels");
    Err(Error::argument(format!("no selected run has the label `{label}`"), hint))
}
