//! Tells from a profile's sample types whether it is of the heap, and who wrote it then.

use std::sync::Arc;

use super::tables::ProfileTables;
use crate::format::error::FormatError;
use crate::model::heap::mib::Field;

/// TCMalloc scales its samples, but does not write their period. This is its default.
const TCMALLOC_PERIOD: u64 = 2 << 20;

pub struct ProfileKind {
    pub profiler: &'static str,
    /// For each sample type, the statistic that it holds.
    pub columns: Vec<Option<Field>>,
    pub sample_period: Option<u64>,
    /// Whether it describes the process from its start, and not a stretch of time.
    pub is_cumulative: bool,
}

pub struct SampleType {
    pub name: Arc<str>,
    pub unit: Arc<str>,
}

/// What the types `objects` and `space` count. Only the rest of the profile tells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blocks {
    Live,
    AtPeak,
    Allocated,
}

impl ProfileKind {
    /// `None` if it is no heap profile.
    pub fn of(tables: &ProfileTables) -> Result<Option<Self>, FormatError> {
        let types = sample_types(tables)?;
        let has = |name: &str| types.iter().any(|found| *found.name == *name);
        let has_plain_types = has("objects") && has("space");
        if let Some(place) = &tables.cut_at
            && (has_plain_types
                || types.is_empty()
                || types.iter().any(|found| found.unit.is_empty() || found.name.is_empty()))
        {
            return Err(FormatError::NothingWhole {
                place: place.clone(),
                missing: "the part that says what its numbers mean",
            });
        }

        let default_type = tables.text(tables.default_sample_type);
        let is_tcmalloc = has_plain_types && !default_type.is_empty() && tables.period == 0;
        let blocks = match default_type {
            "objects" if is_tcmalloc => Blocks::Allocated,
            "space" if is_tcmalloc && !has("resident_space") => Blocks::AtPeak,
            _ => Blocks::Live,
        };
        // Go's profile of a stretch of time is the difference of two, so its live bytes are changes.
        let is_difference = !is_tcmalloc && tables.duration > 0 && has("alloc_space");
        let is_kept = |field: &Field| {
            !(is_difference && matches!(field, Field::LiveBytes | Field::LiveCount))
        };
        let columns =
            Vec::from_iter(types.iter().map(|found| statistic(found, blocks).filter(is_kept)));
        if columns.iter().all(Option::is_none) {
            return Ok(None);
        }

        let counts_bytes = tables.text(tables.period_type.unit) == "bytes";
        let (profiler, period) = if is_tcmalloc {
            ("tcmalloc", TCMALLOC_PERIOD)
        } else if counts_bytes && tables.has_go_source() {
            ("go", tables.period)
        } else {
            ("pprof", if counts_bytes { tables.period } else { 0 })
        };
        Ok(Some(Self {
            profiler,
            columns,
            sample_period: Some(period).filter(|period| (2..=i64::MAX as u64).contains(period)),
            is_cumulative: !is_difference && blocks != Blocks::Allocated,
        }))
    }
}

pub fn sample_types(tables: &ProfileTables) -> Result<Vec<SampleType>, FormatError> {
    let mut types = Vec::new();
    for (offset, found) in &tables.sample_types {
        types.push(SampleType {
            name: tables.string(*offset, found.name)?,
            unit: tables.string(*offset, found.unit)?,
        });
    }
    Ok(types)
}

fn statistic(found: &SampleType, blocks: Blocks) -> Option<Field> {
    Some(match (&*found.name, &*found.unit, blocks) {
        ("alloc_objects", "count", _) | ("objects", "count", Blocks::Allocated) => {
            Field::AllocCount
        }
        ("alloc_space", "bytes", _) | ("space", "bytes", Blocks::Allocated) => Field::TotalSize,
        ("inuse_objects", "count", _) | ("objects", "count", Blocks::Live) => Field::LiveCount,
        ("inuse_space", "bytes", _) | ("space", "bytes", Blocks::Live) => Field::LiveBytes,
        ("peak_space", "bytes", _) | ("space", "bytes", Blocks::AtPeak) => Field::PeakBytes,
        // The rest are those of our own export.
        ("temporary_objects", "count", _) => Field::TemporaryCount,
        ("accesses", "count", _) => Field::TotalAccessCount,
        ("lifetime", "milliseconds", _) => Field::TotalLifetime,
        _ => return None,
    })
}
