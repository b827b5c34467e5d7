//! The table of what each run's largest owners held over time.

use rusqlite::Connection;

use crate::error::Result;
use crate::model::heap::timeline::OwnerTimeline;
use crate::warehouse::dictionary::Dictionary;
use crate::warehouse::file::bulk;

pub fn store(
    db: &Connection,
    dictionary: &mut Dictionary<'_>,
    run_id: i64,
    timeline: &OwnerTimeline,
) -> Result<()> {
    // The first place is that of all other owners.
    let mut function_keys = vec![None];
    for &owner in &timeline.owners {
        function_keys.push(Some(dictionary.function(owner)?));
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
