//! Decides which process a new dump belongs to, by the dumps that are stored.

use rusqlite::{Connection, OptionalExtension};

use crate::base::hash::short_blake3_hex;
use crate::error::Result;
use crate::model::runs::recording::{DumpSeries, FallingTotals};

/// Compares a dump that was just stored with the stored ones that seemed to be of its process,
/// which is `family`. It joins the latest process among them, unless that cannot be.
pub fn settle(db: &Connection, run_id: i64, family: &str, series: DumpSeries) -> Result<()> {
    let sql = "SELECT process FROM run WHERE dump_family = ? ORDER BY run_id DESC LIMIT 1";
    let latest: Option<Option<String>> =
        db.query_row(sql, [family], |row| row.get(0)).optional()?;
    db.execute("UPDATE run SET dump_family = ? WHERE run_id = ?", (family, run_id))?;
    let process = match latest {
        None => return Ok(()),
        // The earlier ones are plain runs already.
        Some(None) => return part_deltas(db, family, run_id),
        Some(Some(process)) => process,
    };
    // The totals of a process rise in the order of its dumps, so two neighbours stand for all.
    let sql = "WITH new AS (SELECT run_id, dump_order, digest FROM run WHERE run_id = ?1),
               neighbour AS (
                 SELECT (SELECT run_id FROM run
                         WHERE process = ?2 AND dump_order <= new.dump_order AND run_id <> ?1
                         ORDER BY dump_order DESC, run_id DESC LIMIT 1) AS earlier,
                        (SELECT run_id FROM run
                         WHERE process = ?2 AND dump_order > new.dump_order
                         ORDER BY dump_order, run_id LIMIT 1) AS later
                 FROM new)
               SELECT (SELECT digest FROM new),
                      max(old.dump_order = new.dump_order AND old.digest <> new.digest),
                      max(iif(old.dump_order <= new.dump_order,
                              was.bytes > now.bytes OR was.allocs > now.allocs
                                OR had.total > has.total,
                              was.bytes < now.bytes OR was.allocs < now.allocs
                                OR had.total < has.total))
               FROM new, neighbour JOIN run old ON old.run_id IN (earlier, later)
               LEFT JOIN heap_total now ON now.run_id = new.run_id
               LEFT JOIN heap_total was ON was.run_id = old.run_id
               LEFT JOIN sample_measure has ON has.run_id = new.run_id AND has.position = 0
               LEFT JOIN sample_measure had ON had.run_id = old.run_id AND had.position = 0";
    let (digest, has_same_number, totals_fall): (String, Option<bool>, Option<bool>) =
        db.query_row(sql, (run_id, &process), |row| row.try_into())?;
    let fall = Some(series.on_falling_totals).filter(|_| totals_fall == Some(true));
    if fall == Some(FallingTotals::Deltas) {
        return part_deltas(db, family, 0);
    }
    let is_other = fall == Some(FallingTotals::OtherProcess)
        || series.is_numbered && has_same_number == Some(true);
    let process = if is_other { short_blake3_hex(&format!("{process} {digest}")) } else { process };
    let sql = "UPDATE run SET process = ?1, recording = iif(recording = process, ?1, recording)
               WHERE run_id = ?2";
    db.execute(sql, (process, run_id))?;
    Ok(())
}

/// Makes plain runs of a family's dumps from `first_run_id` on, so that they add up.
fn part_deltas(db: &Connection, family: &str, first_run_id: i64) -> Result<()> {
    let sql =
        "UPDATE run SET process = NULL, dump_order = NULL, recording = nullif(recording, process)
               WHERE dump_family = ? AND run_id >= ? AND process IS NOT NULL";
    db.execute(sql, (family, first_run_id))?;
    Ok(())
}
