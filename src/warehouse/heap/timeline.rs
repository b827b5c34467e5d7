//! What each stack of a run held over time, and from that, what its largest owners held.

use rusqlite::Connection;

use super::attribution::{Attributor, StoredSites};
use super::sites::Sites;
use crate::error::Result;
use crate::model::heap::run::HeapRun;
use crate::model::heap::timeline::{OwnerTimeline, StackHistory};
use crate::model::ids::Guid;
use crate::warehouse::checksum::Checksum;
use crate::warehouse::file::bulk;
use crate::warehouse::{collect_rows, damaged};

/// `key_of_entry` has the stack key of each of the run's entries.
pub fn store(
    db: &Connection,
    run_id: i64,
    run: &HeapRun,
    sites: &Sites,
    key_of_entry: &[i64],
    attributor: &Attributor,
) -> Result<()> {
    let by_entry = &run.timeline;
    let histories = by_entry.by_site(|entry| sites.number_of(key_of_entry[entry as usize]));
    let mut rows = Vec::from_iter(histories.iter().map(|(site, it)| (sites.stack_key(*site), it)));
    rows.sort_unstable_by_key(|(key, _)| *key);
    let columns = ["run_id", "stack_key", "changes"];
    bulk::insert(db, "site_timeline", &columns, rows, |row, (stack_key, history)| {
        row.push_all([run_id, stack_key])?;
        row.push(serde_json::json!(history).to_string())
    })?;
    let owned = histories.iter().map(|(site, it)| (attributor.owner_guid(sites.stack(*site)), it));
    store_owners(db, run_id, &OwnerTimeline::new(by_entry.milliseconds(), owned))
}

/// Derives the owners anew. A run whose stacks have no histories keeps those that it has.
pub fn refresh(db: &Connection, run_id: i64, sites: &StoredSites) -> Result<()> {
    let sql = "SELECT stack_key, changes FROM site_timeline WHERE run_id = ?";
    let rows: Vec<(i64, String)> = collect_rows(db, sql, [run_id], |row| row.try_into())?;
    if rows.is_empty() {
        return Ok(());
    }
    let mut histories = Vec::<(Option<Guid>, StackHistory)>::new();
    for (key, changes) in rows {
        let site = sites.stack_keys.binary_search(&key).ok();
        let Some((site, history)) = site.zip(serde_json::from_str(&changes).ok()) else {
            return Err(damaged(format!("the timeline of run {run_id} cannot be read")));
        };
        histories.push((sites.attributor.owner_guid(&sites.stacks[site]), history));
    }
    let sql = "SELECT time_ms FROM heap_holding WHERE run_id = ? AND place = 0 ORDER BY moment";
    let milliseconds = collect_rows(db, sql, [run_id], |row| row.get(0).map(i64::cast_unsigned))?;
    let owned = histories.iter().map(|(owner, history)| (*owner, history));
    let timeline = OwnerTimeline::new(milliseconds, owned);
    Checksum::follow_change(db, run_id, || {
        db.execute("DELETE FROM heap_holding WHERE run_id = ?", [run_id])?;
        store_owners(db, run_id, &timeline)
    })
}

pub fn store_owners(db: &Connection, run_id: i64, timeline: &OwnerTimeline) -> Result<()> {
    let mut key_of = db.prepare_cached("SELECT function_key FROM function WHERE guid = ?")?;
    // The first place is that of all other owners.
    let mut function_keys: Vec<Option<i64>> = vec![None];
    for owner in &timeline.owners {
        function_keys.push(key_of.query_row([owner.0.cast_signed()], |row| row.get(0))?);
    }
    let mut rows = Vec::new();
    for (moment, (time_ms, held)) in (0..).zip(timeline.moments()) {
        for (place, (&key, bytes)) in (0..).zip(function_keys.iter().zip(held)) {
            rows.push(([run_id, moment, place, time_ms.cast_signed(), bytes.cast_signed()], key));
        }
    }
    let columns = ["run_id", "moment", "place", "time_ms", "bytes", "function_key"];
    bulk::insert(db, "heap_holding", &columns, rows, |row, (numbers, function_key)| {
        row.push_all(numbers)?;
        row.push(function_key)
    })
}
