//! The compiler's test for cold and hot contexts.

use std::fmt;
use std::ops::RangeInclusive;

use crate::error::{Error, Result};
use crate::model::heap::mib::{Field, Mib};

const KNOWN_RELEASES: RangeInclusive<u32> = 16..=23;
/// The runtime stores a density times this, to keep two decimals in an integer.
const DENSITY_SCALE: f32 = 100.0;
/// LLVM 16 has a threshold of its own, since it counts accesses per byte, and not per second too.
const COLD_DENSITY_OF_16: f32 = 10.0;
const MILLISECONDS_PER_SECOND: u32 = 1000;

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
///
/// Where a profile is too short for them, `cold_density` and `cold_lifetime` are fitted to it,
/// each unless it is changed or kept.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct HintRules {
    /// The release of LLVM, from 16 to 23.
    pub release: u32,
    /// A cold context has fewer accesses per byte and second than this, on average.
    pub cold_density: f32,
    /// A cold context lives at least this many seconds, on average.
    pub cold_lifetime: u32,
    /// Do not fit `cold_density`, although it is clang's default.
    pub keeps_cold_density: bool,
    /// Do not fit `cold_lifetime`, although it is clang's default.
    pub keeps_cold_lifetime: bool,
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
            keeps_cold_density: false,
            keeps_cold_lifetime: false,
            hot_density: 1000,
            use_hot_hints: false,
            matching_cold_percent: 100,
            keep_all_not_cold: false,
        }
    }
}

impl HintRules {
    pub(crate) fn check(&self) -> Result<()> {
        if !KNOWN_RELEASES.contains(&self.release) {
            let problem = format!("the rules of LLVM {} are unknown", self.release);
            return Err(Error::argument(problem, "choose 16 to 23"));
        }
        if self.cold_density < 0.0 || self.cold_density.is_nan() {
            let problem = "the density threshold is below 0, or no number";
            return Err(Error::argument(problem, "the default is 0.05"));
        }
        Ok(())
    }

    /// The density and the lifetime in ms, as this release computes them: in `f32`, in this order.
    pub(crate) fn means(&self, mib: &Mib) -> (f32, f32) {
        let value = |field| mib.or_zero(field) as f32;
        let mean = |total| value(total) / value(Field::AllocCount);
        if self.release == 16 {
            let density = value(Field::MaxAccessCount) / value(Field::MinSize);
            return (density, value(Field::MinLifetime));
        }
        (mean(Field::TotalLifetimeAccessDensity) / DENSITY_SCALE, mean(Field::TotalLifetime))
    }

    /// Whether the density, and the lifetime, are those of a cold context.
    pub(crate) fn tests(&self, means: (f32, f32)) -> (bool, bool) {
        let cold_lifetime = self.cold_lifetime.wrapping_mul(MILLISECONDS_PER_SECOND) as f32;
        cold_tests(means, (self.density_threshold(), cold_lifetime))
    }

    /// Says in words how a context fares in each test.
    pub(crate) fn reason(&self, mib: &Mib) -> String {
        if mib.or_zero(Field::AllocCount) == 0 {
            return "it has no allocations to take a mean of".to_owned();
        }
        let (density, lifetime_ms) = self.means(mib);
        let (is_sparse, is_long_lived) = self.tests((density, lifetime_ms));
        let seconds = lifetime_ms / MILLISECONDS_PER_SECOND as f32;
        let life = if is_long_lived { "long-lived" } else { "short-lived" };
        let sign = if is_long_lived { ">=" } else { "<" };
        let lifetime = format!("{life} ({seconds:.3} s {sign} {})", self.cold_lifetime);
        let (usage, sign, threshold) = if self.class(mib) == Class::Hot {
            ("very busy", ">", self.hot_density as f32)
        } else if is_sparse {
            ("idle", "<", self.density_threshold())
        } else {
            ("busy", ">=", self.density_threshold())
        };
        format!("{lifetime} and {usage} (density {density:.2} {sign} {threshold})")
    }

    fn density_threshold(&self) -> f32 {
        if self.release == 16 { COLD_DENSITY_OF_16 } else { self.cold_density }
    }

    fn has_hot_class(&self) -> bool {
        match self.release {
            ..=16 => false,
            17..=19 => true,
            _ => self.use_hot_hints,
        }
    }

    pub(crate) fn class(&self, mib: &Mib) -> Class {
        let (density, lifetime) = self.means(mib);
        let (is_sparse, is_long_lived) = self.tests((density, lifetime));
        if is_sparse && is_long_lived {
            Class::Cold
        } else if self.has_hot_class() && density > self.hot_density as f32 {
            Class::Hot
        } else {
            Class::NotCold
        }
    }
}

/// The means and the thresholds are each a density, and a lifetime in ms.
fn cold_tests(means: (f32, f32), thresholds: (f32, f32)) -> (bool, bool) {
    (means.0 < thresholds.0, means.1 >= thresholds.1)
}

/// Whether a context is cold at these thresholds. Unlike clang, this takes a fraction of a second.
pub fn is_cold_at(mib: &Mib, seconds: f64, density: f32) -> bool {
    let lifetime = (seconds * f64::from(MILLISECONDS_PER_SECOND)) as f32;
    cold_tests(HintRules::default().means(mib), (density, lifetime)) == (true, true)
}

/// Whether a context is cold at the default thresholds.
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
