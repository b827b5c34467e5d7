//! Writes one counter run into the tables, inside the caller's transaction.

use rusqlite::Connection;

use super::block::{Block, FUNCTIONS_PER_BLOCK};
use super::layouts;
use crate::error::Result;
use crate::model::counter::profile::CounterProfile;
use crate::model::stacks::clamped;
use crate::warehouse::Added;
use crate::warehouse::checksum::Checksum;
use crate::warehouse::dictionary::Dictionary;

/// Its contexts are its functions.
pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    profile: &CounterProfile,
) -> Result<Added> {
    let functions = profile.layout.functions().len();
    let (layout_key, new_contexts) = match layouts::find(db, &profile.layout)? {
        Some(key) => (key, 0),
        None => (layouts::store(db, dictionary, run_id, &profile.layout)?, functions),
    };

    let sql = "INSERT OR FAIL INTO counter_block (run_id, block, functions, bitmaps, targets)
               VALUES (?, ?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT))";
    let mut insert = db.prepare_cached(sql)?;
    let mut checksum = Checksum::default();
    let mut block = Block::default();
    let mut total = 0u64;
    for number in 0..functions.div_ceil(FUNCTIONS_PER_BLOCK) {
        total = total.saturating_add(block.encode(profile, number));
        if !block.is_empty() {
            checksum.add_block(number, block.columns());
            let [functions, bitmaps, targets] = block.columns();
            insert.execute((run_id, number as i64, functions, bitmaps, targets))?;
        }
    }

    let traces = profile.traces.iter().map(|trace| {
        let guids = Vec::from_iter(trace.functions.iter().map(|guid| guid.0));
        serde_json::json!([trace.weight, guids.len(), guids])
    });
    let traces = serde_json::Value::from_iter(traces).to_string();
    let sql = "INSERT INTO counter_run (run_id, layout_key, counts, traces_seen, traces)
               VALUES (?, ?, ?, ?, ?)";
    let values = (run_id, layout_key, clamped(total), profile.traces_seen as i64, traces);
    db.prepare_cached(sql)?.execute(values)?;
    checksum.store(db, run_id)?;
    Ok(Added { run_id, contexts: functions, new_contexts })
}
