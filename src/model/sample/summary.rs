//! The distribution of a profile's counts, from which the compiler derives its hot and cold
//! thresholds.

use rustc_hash::FxHashMap;

use super::{DUPLICATED_INTO_BASE, Record, SampleProfile, leaf_of};
use crate::model::cutoffs::{CUTOFFS, Reached, reach_cutoffs};
use crate::model::ids::Guid;

#[derive(Debug, Default)]
pub struct ProfileSummary {
    /// The sum of all counts. It wraps on overflow, as LLVM's does.
    pub total: u64,
    pub max_count: u64,
    pub max_head: u64,
    pub lines: u64,
    pub functions: u64,
    pub reached: Reached,
}

impl ProfileSummary {
    pub fn of(profile: &SampleProfile) -> Self {
        let heads = heads_by_function(profile);
        let mut counts = line_counts(profile);
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let total = counts.iter().fold(0, |sum: u64, count| sum.wrapping_add(*count));
        Self {
            total,
            max_count: counts.first().copied().unwrap_or(0),
            max_head: heads.values().copied().max().unwrap_or(0),
            lines: counts.len() as u64,
            functions: heads.len() as u64,
            reached: reach_cutoffs(&counts, total),
        }
    }

    /// The lowest count among the lines that have the hottest tenth of all samples.
    pub fn hottest_tenth(&self) -> u64 {
        let (lowest_count, _) = self.reached[1];
        lowest_count
    }

    /// The lowest count among the lines that have 99% of all samples.
    #[cfg(feature = "cli")]
    pub fn hot_threshold(&self) -> u64 {
        let (lowest_count, _) = self.reached[11];
        lowest_count
    }

    pub fn cold_threshold(&self) -> u64 {
        let (lowest_count, _) = self.reached[CUTOFFS.len() - 1];
        lowest_count
    }
}

fn heads_by_function(profile: &SampleProfile) -> FxHashMap<Guid, u64> {
    let mut heads = FxHashMap::<_, u64>::default();
    for (context, record) in &profile.records {
        let head = heads.entry(leaf_of(context)).or_default();
        *head = head.saturating_add(record.head);
    }
    heads
}

fn line_counts(profile: &SampleProfile) -> Vec<u64> {
    if !profile.flags.is_context_sensitive {
        let mut counts = Vec::new();
        for record in profile.records.values() {
            collect_counts(record, &mut counts);
        }
        return counts;
    }
    // The contexts of one function count as one.
    let mut by_line = FxHashMap::<_, u64>::default();
    for (context, record) in &profile.records {
        for (line, count) in &record.lines {
            let sum = by_line.entry((leaf_of(context), *line)).or_default();
            *sum = sum.saturating_add(*count);
        }
    }
    by_line.into_values().collect()
}

fn collect_counts(record: &Record, counts: &mut Vec<u64>) {
    counts.extend(record.lines.values());
    for inlinee in record.inlinees.values() {
        if inlinee.attributes & DUPLICATED_INTO_BASE == 0 {
            collect_counts(inlinee, counts);
        }
    }
}
