//! How the statistics of an alloc site are stored.
//!
//! A row costs SQLite time and room for each column, and for each value but 0 and 1. So the
//! statistics that many sites have in common are in a row of `site_detail`, which those sites share.
//! And a statistic that another one predicts is stored as a *gap*: how far it is below the estimate.
//!
//! The macro in `queries/parts/sites.sql` reads them back.

use crate::model::heap::mib::{Field, Mib};

/// The statistics in `alloc_site`.
pub const SITE_FIELDS: [Field; 13] = [
    Field::AllocCount,
    Field::TotalAccessCount,
    Field::MinAccessCount,
    Field::MaxAccessCount,
    Field::TotalSize,
    Field::DeallocTimestamp,
    Field::TotalLifetime,
    Field::TotalAccessDensity,
    Field::MinAccessDensity,
    Field::MaxAccessDensity,
    Field::TotalLifetimeAccessDensity,
    Field::MinLifetimeAccessDensity,
    Field::MaxLifetimeAccessDensity,
];

/// The statistics in `site_detail`, which are all the others.
pub const DETAIL_FIELDS: [Field; 16] = [
    Field::MinSize,
    Field::MaxSize,
    Field::AllocTimestamp,
    Field::MinLifetime,
    Field::MaxLifetime,
    Field::AllocCpuId,
    Field::DeallocCpuId,
    Field::NumMigratedCpu,
    Field::NumLifetimeOverlaps,
    Field::NumSameAllocCpu,
    Field::NumSameDeallocCpu,
    Field::DataTypeId,
    Field::PeakBytes,
    Field::LiveBytes,
    Field::LiveCount,
    Field::TemporaryCount,
];

/// For a statistic that is stored as a gap: a column of `alloc_site` and a factor, whose product is
/// the estimate.
#[inline]
pub fn estimate_of(field: Field) -> Option<(Field, u64)> {
    use Field::*;
    // These densities are per second, and most blocks live for the shortest time, a millisecond.
    const MS_PER_SECOND: u64 = 1000;
    match field {
        AllocTimestamp => Some((DeallocTimestamp, 1)),
        NumSameAllocCpu | NumSameDeallocCpu => Some((AllocCount, 1)),
        TotalLifetimeAccessDensity => Some((TotalAccessDensity, MS_PER_SECOND)),
        MinLifetimeAccessDensity => Some((MinAccessDensity, MS_PER_SECOND)),
        MaxLifetimeAccessDensity => Some((MaxAccessDensity, MS_PER_SECOND)),
        _ => None,
    }
}

pub fn column(field: Field) -> String {
    let suffix = if estimate_of(field).is_some() { "_gap" } else { "" };
    format!("{}{suffix}", field.column())
}

/// What the statistic's column holds. A gap replaces only the low half of the value, and wraps around.
#[inline]
pub fn stored_value(mib: &Mib, field: Field) -> Option<u64> {
    const LOW_HALF: u64 = 0xFFFF_FFFF;
    let value = mib.get(field)?;
    let Some((base, factor)) = estimate_of(field) else { return Some(value) };
    let gap = mib.or_zero(base).wrapping_mul(factor).wrapping_sub(value);
    Some((value & !LOW_HALF) | (gap & LOW_HALF))
}
