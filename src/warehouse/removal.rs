//! Deletes the rows of runs, and whatever only they used.

use rusqlite::Connection;

use super::bits;
use crate::error::Result;

/// Counts the stacks and contexts that no other run has. It leaves temporary tables behind, so its
/// transaction must be undone.
pub fn count_unshared_stacks(db: &Connection, run_ids: &[i64]) -> Result<u64> {
    let runs = serde_json::Value::from(run_ids).to_string();
    db.execute("CREATE TEMP TABLE pruned_run AS SELECT value FROM json_each(?)", [runs])?;
    db.execute_batch(include_str!("../../queries/internal/prune_plan.sql"))?;
    let sql = "SELECT (SELECT count(*) FROM pruned_stack) + (SELECT count(*) FROM pruned_context)";
    Ok(db.query_row(sql, [], |row| bits(row, 0))?)
}

/// Returns how many stacks and contexts went with the runs. The file keeps its size.
pub fn delete_runs(db: &Connection, run_ids: &[i64]) -> Result<u64> {
    let stacks = count_unshared_stacks(db, run_ids)?;
    db.execute_batch(include_str!("../../queries/internal/prune.sql"))?;
    Ok(stacks)
}
