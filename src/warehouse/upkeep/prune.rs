//! Removes runs, and whatever only they used.

use rusqlite::Connection;

use crate::error::{Error, Result, Warning};
use crate::model::runs::selection::{Selected, Selection};
use crate::warehouse::{Warehouse, bits, removal, runs, shared};

/// What a prune removed, or would remove.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// The runs, and any warnings.
    pub selected: Selected,
    /// The stacks and contexts that no other run has.
    pub stacks: u64,
    /// How much smaller the warehouse became; 0 for a plan.
    pub freed_bytes: u64,
}

impl Warehouse {
    /// The selected runs without the last `count` recordings, or with the key of a `label`, without
    /// the last `count` for each of its values. Runs that lack the label are left out too.
    ///
    /// The result is for [`Self::prune`]. It is `None` if no run is left.
    pub fn all_but_last(
        &self,
        selection: &Selection,
        count: usize,
        label: Option<&str>,
    ) -> Result<Option<Selection>> {
        self.with_snapshot(|db| {
            selection.resolve_to_remove(&runs::load_all(db)?)?.all_but_last(count, label)
        })
    }

    /// Says what [`Self::prune`] would remove, and changes nothing.
    pub fn plan_prune(&self, selection: &Selection) -> Result<Pruned> {
        self.with_snapshot(|db| {
            let selected = select(db, selection)?;
            let stacks = removal::count_unshared_stacks(db, &selected.run_ids())?;
            Ok(Pruned { selected, stacks, freed_bytes: 0 })
        })
    }

    /// Removes the selected runs, and gives their space back to the file system. The removal
    /// travels to the Parquet folders and warehouses that later get runs from this one.
    pub fn prune(&mut self, selection: &Selection) -> Result<Pruned> {
        self.remove(selection, shared::mark_removed)
    }

    /// As [`Self::prune`], but others keep the runs. An ingest does not bring them back either.
    pub fn prune_locally(&mut self, selection: &Selection) -> Result<Pruned> {
        self.remove(selection, shared::mark_removed_locally)
    }

    fn remove(
        &mut self,
        selection: &Selection,
        mark: fn(&Connection, &str) -> Result<()>,
    ) -> Result<Pruned> {
        let transaction = self.write()?;
        let selected = select(&transaction, selection)?;
        if selected.runs.is_empty() {
            return Ok(Pruned { selected, stacks: 0, freed_bytes: 0 });
        }
        let names = shared::names(&transaction)?;
        for run in &selected.runs {
            mark(&transaction, &names[&run.id])?;
        }
        let before = size(&transaction)?;
        let stacks = removal::delete_runs(&transaction, &selected.run_ids())?;
        transaction.commit()?;
        let mut pruned = Pruned { selected, stacks, freed_bytes: 0 };
        if let Err(error) = self.connection.execute_batch("VACUUM") {
            pruned.selected.warnings.push(Warning::new(
                format!("the runs are gone, but the file could not be shrunk: {error}"),
                "later runs will use the space; shrinking needs room for two copies \
                 of what is left",
            ));
        }
        pruned.freed_bytes = before.saturating_sub(size(&self.connection)?);
        Ok(pruned)
    }
}

pub fn check_is_explicit(selection: &Selection) -> Result<()> {
    if selection.is_implicit() {
        let hint = "to remove every run, select `all`";
        return Err(Error::argument("no runs were chosen to prune", hint));
    }
    Ok(())
}

fn select(db: &Connection, selection: &Selection) -> Result<Selected> {
    check_is_explicit(selection)?;
    selection.resolve_to_remove(&runs::load_all(db)?)
}

/// In bytes.
fn size(db: &Connection) -> Result<u64> {
    let sql = "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size";
    Ok(db.query_row(sql, [], |row| bits(row, "bytes"))?)
}
