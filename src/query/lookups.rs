//! The short, fixed statements that commands need beside the named queries.

use std::ffi::CString;

use super::Session;
use super::rows::{Rows, Table};
use crate::error::Result;
use crate::model::measure::Measure;

/// The demo's example of a question in SQL.
pub const DEMO_QUERY: &str = "SELECT owner, sum(total_size) AS bytes FROM alloc_sites \
    WHERE total_access_count = 0 GROUP BY 1 ORDER BY 2 DESC";

impl Session {
    /// Whether any run lacks the label that the demo gives to its own.
    pub(crate) fn has_runs_besides_demo(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM runs
                   WHERE run_id NOT IN (SELECT run_id FROM run_labels WHERE key = 'demo') LIMIT 1";
        Ok(!self.engine.table(sql)?.rows.is_empty())
    }

    /// A row for each of the `limit` runs with the most of `measure`, the largest first.
    pub(crate) fn largest_processes(
        &self,
        run_ids: &[i64],
        measure: Measure,
        limit: usize,
    ) -> Result<Table> {
        let run_ids = Vec::from_iter(run_ids.iter().map(i64::to_string)).join(", ");
        let sql = format!(
            "SELECT run_id, CAST(pid AS TEXT) AS pid, program, amount AS {measure}
             FROM runs JOIN measured_runs USING (run_id)
             WHERE measure = '{measure}' AND run_id IN ({run_ids})
             ORDER BY amount DESC, run_id LIMIT {limit}"
        );
        self.engine.table(&sql)
    }

    pub(crate) fn list_wrapper_patterns(&self, out: &mut dyn Rows) -> Result<()> {
        self.sql("SELECT * FROM wrapper_patterns ORDER BY is_builtin, scope, pattern", out)
    }

    /// Sends the columns of a table, and no rows. If there is none, the error has the nearest names.
    pub(crate) fn list_columns(&self, table: &str, out: &mut dyn Rows) -> Result<()> {
        self.sql(&format!("SELECT * FROM \"{}\" LIMIT 0", table.replace('"', "\"\"")), out)
    }
}

/// Whether typed SQL ends with a whole statement, or more lines must follow.
pub fn is_complete(sql: &str) -> bool {
    // No further line would mend text that holds a NUL.
    let Ok(text) = CString::new(sql) else { return true };
    // SAFETY: the pointer is to a NUL-terminated string that outlives the call.
    unsafe { rusqlite::ffi::sqlite3_complete(text.as_ptr()) != 0 }
}
