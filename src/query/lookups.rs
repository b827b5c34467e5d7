//! The short, fixed statements that commands need beside the named queries.

use std::ffi::CString;

use super::Session;
use super::rows::{Rows, Table};
use crate::error::Result;
use crate::model::measure::Measure;
use crate::model::profilers::BUILTIN;

/// The demo's example of a question in SQL.
pub const DEMO_QUERY: &str = "SELECT owner, sum(total_size) AS bytes FROM alloc_sites \
    WHERE total_access_count = 0 GROUP BY 1 ORDER BY 2 DESC";

/// What narrows a user's SQL to the selected runs.
pub const SELECTED_RUNS_FILTER: &str = "WHERE run_id IN (SELECT run_id FROM selected_runs)";

/// How much of a process's resident memory its heap explains.
pub struct HeapShare {
    pub program: String,
    pub peak: u64,
    pub max_rss: u64,
}

fn id_list(run_ids: &[i64]) -> String {
    Vec::from_iter(run_ids.iter().map(i64::to_string).chain(["NULL".to_owned()])).join(", ")
}

impl Session {
    /// Whether any run lacks the label that the demo gives to its own.
    pub(crate) fn has_runs_besides_demo(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM runs
                   WHERE run_id NOT IN (SELECT run_id FROM run_labels WHERE key = 'demo') LIMIT 1";
        Ok(!self.engine.table(sql)?.rows.is_empty())
    }

    /// A row for each of the `limit` programs with the most of `measure`, the largest first.
    pub(crate) fn largest_programs(
        &self,
        run_ids: &[i64],
        measure: Measure,
        limit: usize,
    ) -> Result<Table> {
        let run_ids = id_list(run_ids);
        let sql = format!(
            "SELECT program, count(DISTINCT pid) AS processes, clamped_sum(amount) AS \"{measure}\",
                    max(h.peak) AS largest_peak, clamped_sum(h.live) AS live
             FROM runs JOIN measured_runs m USING (run_id) LEFT JOIN heap_totals h USING (run_id)
             WHERE measure = '{measure}' AND run_id IN ({run_ids})
             GROUP BY program ORDER BY 3 DESC, program LIMIT {limit}"
        );
        self.engine.table(&sql)
    }

    /// Of the programs in the recorder's runs among these, the one whose heap explains the least of
    /// its resident memory, if that is less than half, and much is left. A program counts with its
    /// largest process, since a fork has its parent's heap resident but not in its own peak.
    pub(crate) fn unexplained_memory(&self, run_ids: &[i64]) -> Result<Option<HeapShare>> {
        /// Any program's code and stacks may take this much.
        const USUAL_BYTES: u64 = 16 << 20;
        let run_ids = id_list(run_ids);
        let sql = format!(
            "SELECT * FROM (
               SELECT program, max(peak) AS peak, max(max_rss) AS max_rss
               FROM runs JOIN heap_totals USING (run_id)
               WHERE run_id IN ({run_ids}) AND profiler = '{BUILTIN}' GROUP BY program)
             WHERE max_rss - peak > peak AND max_rss - peak > {USUAL_BYTES}
             ORDER BY max_rss - peak DESC LIMIT 1"
        );
        let table = self.engine.table(&sql)?;
        Ok(table.named_rows().find_map(|row| {
            let (peak, max_rss) = (row.count("peak")?, row.count("max_rss")?);
            Some(HeapShare { program: row.string("program")?, peak, max_rss })
        }))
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
