//! Shrinks a profile by merging or dropping its cold top-level records.

use crate::model::sample::merge::Merger;
use crate::model::sample::{Records, SampleProfile};

#[derive(Clone, Copy, Debug)]
pub struct ColdPolicy {
    /// A context with a lower total is cold.
    pub threshold: u64,
    /// Cut cold contexts to this many frames, and merge those that become equal.
    pub merge_to_depth: Option<usize>,
    /// Drop what is still cold after merging.
    pub trims: bool,
}

pub fn shrink(profile: &mut SampleProfile, policy: ColdPolicy, merger: &mut Merger) {
    let is_cold = |total| total < policy.threshold;
    let mut cold: Vec<_> =
        profile.records.extract_if(.., |_, record| is_cold(record.total)).collect();
    let Some(depth) = policy.merge_to_depth else { return };
    cold.sort_unstable_by(|(first, _), (second, _)| first.cmp(second));

    let mut merged = Records::default();
    for (context, record) in cold {
        let record = merger.strip(record);
        let innermost = &context[context.len().saturating_sub(depth)..];
        merger.add(&mut merged, innermost.into(), record, 1);
    }
    for (context, record) in merged {
        // A record that is still cold is kept if it can join one that was not.
        let is_trimmed =
            policy.trims && is_cold(record.total) && !profile.records.contains_key(&context);
        if !is_trimmed {
            merger.add(&mut profile.records, context, record, 1);
        }
    }
}
