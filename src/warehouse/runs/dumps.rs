//! The dumps of one process are cumulative, so whatever combines runs takes only one of them.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension};

use super::selection::Selected;
use crate::error::{Result, Warning};
use crate::model::heap::recording::{DumpSeries, FallingTotals};
use crate::model::ids::short_blake3;
use crate::model::run_ids::name_runs;

/// Holds a dump that was just stored against the earlier ones that seemed to be of its process,
/// which is `family`. It joins the latest process among them, unless that cannot be.
pub fn settle(db: &Connection, run_id: i64, family: &str, series: DumpSeries) -> Result<()> {
    let sql = "SELECT process FROM run WHERE dump_family = ? ORDER BY run_id DESC LIMIT 1";
    let latest: Option<Option<String>> =
        db.query_row(sql, [family], |row| row.get(0)).optional()?;
    db.execute("UPDATE run SET dump_family = ? WHERE run_id = ?", (family, run_id))?;
    let process = match latest {
        None => return Ok(()),
        Some(None) => return part_deltas(db, family),
        Some(Some(process)) => process,
    };
    let sql = "SELECT new.digest,
                      max(old.dump_order = new.dump_order AND old.digest <> new.digest),
                      max(iif(old.dump_order <= new.dump_order,
                              was.bytes > now.bytes OR was.allocs > now.allocs,
                              was.bytes < now.bytes OR was.allocs < now.allocs))
               FROM run new JOIN heap_total now ON now.run_id = new.run_id,
                    run old JOIN heap_total was ON was.run_id = old.run_id
               WHERE new.run_id = ? AND old.process = ?";
    let (digest, has_same_number, totals_fall): (String, Option<bool>, Option<bool>) =
        db.query_row(sql, (run_id, &process), |row| row.try_into())?;
    let fall = Some(series.on_falling_totals).filter(|_| totals_fall == Some(true));
    if fall == Some(FallingTotals::Deltas) {
        return part_deltas(db, family);
    }
    let is_other = fall == Some(FallingTotals::OtherProcess)
        || series.is_numbered && has_same_number == Some(true);
    let process = if is_other {
        format!("{:016x}", short_blake3(format!("{process} {digest}").as_bytes()))
    } else {
        process
    };
    let sql = "UPDATE run SET process = ?1, recording = iif(recording = process, ?1, recording)
               WHERE run_id = ?2";
    db.execute(sql, (process, run_id))?;
    Ok(())
}

/// Makes plain runs of a family's dumps, so that they add up.
fn part_deltas(db: &Connection, family: &str) -> Result<()> {
    // The new revision renews DuckDB's copy of each.
    let sql = "UPDATE run SET process = NULL, dump_order = NULL,
                              recording = nullif(recording, process), revision = revision + 1
               WHERE dump_family = ? AND process IS NOT NULL";
    db.execute(sql, [family])?;
    Ok(())
}

impl Selected {
    /// Leaves out each dump of which a later one is selected too. It says so, unless the user
    /// asked for whole recordings.
    ///
    /// With the key of a `label`, runs are combined per value of it, and each value keeps a dump.
    pub(crate) fn keep_last_dumps(&mut self, label: Option<&str>) {
        let mut dumps = BTreeMap::<_, Vec<_>>::new();
        for selected in &self.runs {
            let run = &selected.run;
            let Some(process) = run.process() else { continue };
            let value = label.map(|key| run.attribute(key));
            let of_process = dumps.entry((selected.recording_key(), process, value)).or_default();
            of_process.push((run.dump_order(), selected.id));
        }
        let mut earlier = BTreeSet::new();
        for mut of_process in dumps.into_values() {
            of_process.sort_unstable();
            of_process.pop();
            earlier.extend(of_process.into_iter().map(|(_, id)| id));
        }
        self.runs.retain(|run| !earlier.contains(&run.id));
        if earlier.is_empty() || self.counts_recordings {
            return;
        }
        self.warnings.push(Warning::new(
            format!(
                "dumps of one process are cumulative, so only the last is taken, and not {}",
                name_runs(earlier)
            ),
            "select an earlier dump by its number; `trend` and `query leaks` follow them all",
        ));
    }

    /// Warns unless some process has three dumps, or some program three recordings by one profiler.
    pub(crate) fn warn_of_short_series(&mut self) {
        let mut dumps = BTreeMap::<_, usize>::new();
        let mut recordings = BTreeMap::<_, BTreeSet<_>>::new();
        for selected in &self.runs {
            let run = &selected.run;
            if let Some(process) = run.process() {
                *dumps.entry(process).or_default() += 1;
            }
            let of_program = recordings.entry((&run.program, run.profiler())).or_default();
            of_program.insert(selected.recording_key());
        }
        let recordings = recordings.values().map(BTreeSet::len);
        let problem = match dumps.into_values().chain(recordings).max() {
            Some(3..) => return,
            Some(2) => "two runs or dumps show a change, but not that it goes on",
            _ => "no program has two runs or dumps by one profiler, so no growth can show",
        };
        let hint = "record at least three; `top --measure live` shows what one run still held";
        self.warnings.push(Warning::new(problem, hint));
    }
}
