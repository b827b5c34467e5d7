//! The compiler's test for a cold context.

use super::mib::{Field, Mib};

/// Accesses per byte and second, below which a context can be cold.
const COLD_DENSITY: f32 = 0.05;
/// The mean lifetime in milliseconds from which a context can be cold.
const COLD_LIFETIME: f32 = 200_000.0;

/// Whether clang, at its default thresholds, classes these allocations as cold.
///
/// The arithmetic is in `f32` and in this order because the compiler's is.
pub fn is_cold(mib: &Mib) -> bool {
    let mean = |total| mib.or_zero(total) as f32 / mib.or_zero(Field::AllocCount) as f32;
    mean(Field::TotalLifetimeAccessDensity) / 100.0 < COLD_DENSITY
        && mean(Field::TotalLifetime) >= COLD_LIFETIME
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::mib::{Field::*, tests::mib};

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
