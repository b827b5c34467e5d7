//! The hot functions of a sample profile.

use crate::format::sample::order::Ordered;
use crate::model::sample::summary::ProfileSummary;
use crate::model::sample::{Record, SampleFrame};

pub struct HotFunctions<'a> {
    /// A function is hot if one of its lines has this count.
    pub threshold: u64,
    /// The largest total first.
    pub functions: Vec<HotFunction<'a>>,
    pub hot_samples: u64,
    pub samples: u64,
}

pub struct HotFunction<'a> {
    pub context: &'a [SampleFrame],
    pub total: u64,
    /// The count of its hottest line, which may be an inlinee's.
    pub max: u64,
    pub entries: u64,
}

impl<'a> HotFunctions<'a> {
    pub fn of(ordered: &Ordered<'a>) -> Self {
        let threshold = ProfileSummary::of(ordered.profile).hot_threshold();
        let mut hot = Self { threshold, functions: Vec::new(), hot_samples: 0, samples: 0 };
        for &index in &ordered.by_total {
            let (context, record) = ordered.by_key[index];
            hot.samples = hot.samples.saturating_add(record.total);
            let Some(max) = hottest_line(record).filter(|max| *max >= threshold) else { continue };
            // Only a calling context has an exact count of its entries.
            let is_counted = ordered.profile.flags.is_context_sensitive && record.head > 0;
            let entries = if is_counted { record.head } else { record.entry_estimate() };
            hot.functions.push(HotFunction { context, total: record.total, max, entries });
            hot.hot_samples = hot.hot_samples.saturating_add(record.total);
        }
        hot
    }
}

fn hottest_line(record: &Record) -> Option<u64> {
    let inlined = record.inlinees.values().filter_map(|inlinee| hottest_line(inlinee));
    record.lines.values().copied().chain(inlined).max()
}
