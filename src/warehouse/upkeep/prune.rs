//! Removes runs, and whatever only they used.

use rusqlite::Connection;

use crate::error::{Error, Result, Warning};
use crate::model::runs::selection::{Selected, Selection};
use crate::warehouse::{Warehouse, bits, runs};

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
        self.with_snapshot(|db| plan(db, selection))
    }

    /// Removes the selected runs for good, and gives their space back to the file system.
    pub fn prune(&mut self, selection: &Selection) -> Result<Pruned> {
        let transaction = self.write()?;
        let mut pruned = plan(&transaction, selection)?;
        let before = size(&transaction)?;
        transaction.execute_batch(include_str!("../../../queries/internal/prune.sql"))?;
        transaction.commit()?;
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

/// Also makes the temporary tables that `prune.sql` reads.
fn plan(db: &Connection, selection: &Selection) -> Result<Pruned> {
    check_is_explicit(selection)?;
    let selected = selection.resolve_to_remove(&runs::load_all(db)?)?;
    let runs = serde_json::Value::from(selected.run_ids()).to_string();
    db.execute("CREATE TEMP TABLE pruned_run AS SELECT value FROM json_each(?)", [runs])?;
    db.execute_batch(include_str!("../../../queries/internal/prune_plan.sql"))?;
    let sql = "SELECT (SELECT count(*) FROM pruned_stack) + (SELECT count(*) FROM pruned_context)";
    let stacks = db.query_row(sql, [], |row| bits(row, 0))?;
    Ok(Pruned { selected, stacks, freed_bytes: 0 })
}

/// In bytes.
fn size(db: &Connection) -> Result<u64> {
    let sql = "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size";
    Ok(db.query_row(sql, [], |row| bits(row, "bytes"))?)
}
