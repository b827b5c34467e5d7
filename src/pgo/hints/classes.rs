//! The compiler's test for cold and hot contexts.

use std::fmt;

use crate::error::{Error, Result};
use crate::model::heap::mib::{Field, Mib};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Cold,
    NotCold,
    Hot,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cold => "cold",
            Self::NotCold => "notcold",
            Self::Hot => "hot",
        })
    }
}

/// The compiler's options that decide hints. `default()` has those of clang 22, which 23 shares.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HintRules {
    /// The release of LLVM, from 16 to 23.
    pub release: u32,
    /// A cold context has fewer accesses per byte and second than this, on average.
    pub cold_density: f32,
    /// A cold context lives at least this many seconds, on average.
    pub cold_lifetime: u32,
    /// A hot context has more accesses per byte and second than this.
    pub hot_density: u32,
    /// Whether anything is hot. In LLVM 17 to 19 that is always so.
    pub use_hot_hints: bool,
    /// Below 100, a call with at least this percentage of cold bytes is cold outright.
    pub matching_cold_percent: u32,
    /// Keep the entries that LLVM 21 and later prune.
    pub keep_all_not_cold: bool,
}

impl Default for HintRules {
    fn default() -> Self {
        Self {
            release: 22,
            cold_density: 0.05,
            cold_lifetime: 200,
            hot_density: 1000,
            use_hot_hints: false,
            matching_cold_percent: 100,
            keep_all_not_cold: false,
        }
    }
}

impl HintRules {
    pub(crate) fn check(&self) -> Result<()> {
        match self.release {
            16..=23 if self.cold_density >= 0.0 => Ok(()),
            16..=23 => Err(Error::argument(
                "the density threshold is below 0, or no number",
                "the default is 0.05",
            )),
            other => Err(Error::argument(
                format!("the rules of LLVM {other} are unknown"),
                "choose 16 to 23",
            )),
        }
    }

    /// The density and the lifetime in ms, as this release computes them: in `f32`, in this order.
    pub(crate) fn means(&self, mib: &Mib) -> (f32, f32) {
        let value = |field| mib.or_zero(field) as f32;
        let mean = |total| value(total) / value(Field::AllocCount);
        match self.release {
            16 => (value(Field::MaxAccessCount) / value(Field::MinSize), value(Field::MinLifetime)),
            _ => (mean(Field::TotalLifetimeAccessDensity) / 100.0, mean(Field::TotalLifetime)),
        }
    }

    /// Whether the density, and the lifetime, are those of a cold context.
    pub(crate) fn tests(&self, (density, lifetime): (f32, f32)) -> (bool, bool) {
        // LLVM 16 counts accesses per byte, not per second too.
        let threshold = if self.release == 16 { 10.0 } else { self.cold_density };
        (density < threshold, lifetime >= self.cold_lifetime.wrapping_mul(1000) as f32)
    }

    pub(crate) fn class(&self, mib: &Mib) -> Class {
        let means = self.means(mib);
        let has_hot = (17..=19).contains(&self.release) || self.release > 19 && self.use_hot_hints;
        match self.tests(means) {
            (true, true) => Class::Cold,
            _ if has_hot && means.0 > self.hot_density as f32 => Class::Hot,
            _ => Class::NotCold,
        }
    }
}

/// At the default thresholds.
pub fn is_cold(mib: &Mib) -> bool {
    HintRules::default().class(mib) == Class::Cold
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::mib::{Field::*, tests::mib};

    #[test]
    fn rounding_at_the_thresholds_matches_llvm() {
        for (count, density, lifetime, cold) in [
            (1, 4, 200_000, true),
            (1, 5, 200_000, false),
            (1, 4, 199_999, false),
            (1000, 0, 199_999_992, true),
            (1000, 0, 199_999_991, false),
            (10_000_000, 49_999_999, 10_000_000_000_000, false),
            (0, 0, 200_000, false),
        ] {
            let mib = mib(&[
                (AllocCount, count),
                (TotalLifetimeAccessDensity, density),
                (TotalLifetime, lifetime),
            ]);
            assert_eq!(is_cold(&mib), cold, "{mib:?}");
        }
    }
}
