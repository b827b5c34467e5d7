//! What to tell a user whose profile has no cold context.

use std::cmp::Ordering;

use crate::error::Warning;
use crate::model::heap::mib::Mib;
use crate::model::heap::records::HeapRecords;
use crate::pgo::hints::classes::HintRules;

/// Names the thresholds at which the context that comes nearest would be cold.
pub fn nothing_is_cold(profile: &HeapRecords, rules: &HintRules) -> Option<Warning> {
    let nearest = (0..profile.contexts.len())
        .map(|context| ColdCandidate::new(&profile.mibs.get(context), rules))
        .filter(|candidate| candidate.density.is_finite())
        .max_by(ColdCandidate::compare_nearness)?;
    let mut options = Vec::new();
    if !nearest.is_sparse {
        // The test is strict, and rounds. Two hundredths more are sure to be above the density.
        let threshold = ((nearest.density * 100.0).floor() + 2.0) / 100.0;
        options.push(format!("--memprof-lifetime-access-density-cold-threshold={threshold}"));
    }
    if !nearest.is_long_lived {
        let seconds = (nearest.lifetime_ms / 1000.0).floor();
        options.push(format!("--memprof-ave-lifetime-cold-threshold={seconds}"));
    }
    let options = options.join(" ");
    Some(Warning::new(
        "no context is cold",
        format!(
            "the first would be with {options}; give the same to `flags use`, or to clang after -mllvm, or see `hints --suggest`"
        ),
    ))
}

/// How a context fares in the compiler's two tests for coldness.
struct ColdCandidate {
    density: f32,
    lifetime_ms: f32,
    is_sparse: bool,
    is_long_lived: bool,
}

impl ColdCandidate {
    fn new(mib: &Mib, rules: &HintRules) -> Self {
        let (density, lifetime_ms) = rules.means(mib);
        let (is_sparse, is_long_lived) = rules.tests((density, lifetime_ms));
        Self { density, lifetime_ms, is_sparse, is_long_lived }
    }

    /// The greater is nearer to being cold. A sparse context is nearer than any other, and the
    /// nearer the longer it lives. Among the rest, long life counts first, and then low density.
    fn compare_nearness(&self, other: &Self) -> Ordering {
        if self.is_sparse && other.is_sparse {
            return self.lifetime_ms.total_cmp(&other.lifetime_ms);
        }
        self.is_sparse
            .cmp(&other.is_sparse)
            .then(self.is_long_lived.cmp(&other.is_long_lived))
            .then(other.density.total_cmp(&self.density))
    }
}
