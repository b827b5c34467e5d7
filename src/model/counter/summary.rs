//! The distribution of a profile's counts.

use super::profile::{CounterProfile, MAX_COUNT};
use crate::model::cutoffs::{Reached, reach_cutoffs};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub functions: u64,
    pub counters: u64,
    /// The sum of all counts. It wraps on overflow, as LLVM's does.
    pub total: u64,
    /// The highest first count of a function.
    pub max_first: u64,
    /// The highest of the other counts.
    pub max_internal: u64,
    pub reached: Reached,
    /// The counts that are not 0, in descending order.
    pub nonzero: Vec<u64>,
}

impl Summary {
    /// Of the functions whose hash has the context-sensitive bit, or of the others.
    pub fn of(profile: &CounterProfile, is_context_sensitive: bool) -> Self {
        let functions = profile.layout.functions().iter().enumerate();
        let chosen = functions.filter(|(_, it)| it.is_context_sensitive() == is_context_sensitive);
        Self::of_counts(chosen.map(|(index, _)| profile.counts_of(index)))
    }

    /// Of the functions with these counts. One that is only marked as hot or warm is left out.
    pub fn of_counts<'a>(functions: impl Iterator<Item = &'a [u64]>) -> Self {
        let mut summary = Self::default();
        // Most counts are 0, and no cutoff reaches those.
        let mut nonzero = Vec::new();
        for counts in functions {
            let [first @ ..=MAX_COUNT, internal @ ..] = counts else { continue };
            summary.functions += 1;
            summary.counters += counts.len() as u64;
            summary.max_first = summary.max_first.max(*first);
            summary.max_internal = internal.iter().copied().fold(summary.max_internal, u64::max);
            nonzero.extend(counts.iter().copied().filter(|count| *count > 0));
        }
        nonzero.sort_unstable_by(|a, b| b.cmp(a));
        summary.total = nonzero.iter().copied().fold(0, u64::wrapping_add);
        summary.reached = reach_cutoffs(&nonzero, summary.total);
        Self { nonzero, ..summary }
    }

    pub fn max_count(&self) -> u64 {
        self.max_first.max(self.max_internal)
    }
}
