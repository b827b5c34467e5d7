//! How much of the sum of some heap runs is cold.

use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::heap::mib::{Field, Mib};
use crate::model::runs::selection::Selected;
use crate::pgo::hints::classes::is_cold;

const FIELDS: [Field; 4] =
    [Field::TotalSize, Field::AllocCount, Field::TotalLifetime, Field::TotalLifetimeAccessDensity];

/// The cold bytes at clang's default thresholds, in percent, as the query `classes` gives them.
/// `None` if that was not measured.
pub fn cold_share(db: &Connection, selected: &Selected) -> Result<Option<f64>> {
    let mut select = db.prepare_cached(include_str!("../../queries/internal/context_sums.sql"))?;
    let mut contexts = FxHashMap::<i64, [u64; FIELDS.len()]>::default();
    let mut could_be_cold = false;
    for run in &selected.runs {
        let mut rows = select.query([run.id])?;
        while let Some(row) = rows.next()? {
            let sums = contexts.entry(row.get(FIELDS.len())?).or_default();
            let mut mib = Mib::default();
            for (column, field) in FIELDS.into_iter().enumerate() {
                if let Some(bits) = row.get::<_, Option<i64>>(column)? {
                    mib.set(field, bits as u64);
                }
            }
            could_be_cold |= FIELDS.iter().all(|field| mib.get(*field).is_some());
            mib.assume_not_cold();
            for (sum, field) in sums.iter_mut().zip(FIELDS) {
                *sum = sum.saturating_add(mib.or_zero(field));
            }
        }
    }
    let mut bytes = 0.0;
    let mut cold_bytes = 0.0;
    for sums in contexts.into_values() {
        let mut mib = Mib::default();
        FIELDS.into_iter().zip(sums).for_each(|(field, sum)| mib.set(field, sum));
        let size = mib.or_zero(Field::TotalSize) as f64;
        bytes += size;
        cold_bytes += if is_cold(&mib) { size } else { 0.0 };
    }
    Ok((could_be_cold && bytes > 0.0).then(|| 100.0 * cold_bytes / bytes))
}
