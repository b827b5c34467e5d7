//! With histograms, MemProf counts the accesses of each 8 bytes, and stops at 255. A block that is
//! busy for long would then look idle, so its context gets a density that is never cold.

use super::mib::{Field, Mib};

/// In accesses per byte and second. It is the highest density that clang does not class as hot.
pub const SATURATED_DENSITY: u64 = 1000;

const BYTES_PER_COUNTER: u64 = 8;
const COUNTER_LIMIT: u64 = 255;
/// A histogram is the sum over a context's blocks. With this mean, a fifth of them may have reached
/// the limit. Fewer do so in any idle tree, near its root.
const SATURATED_MEAN: u64 = COUNTER_LIMIT / 5;

/// Raises the density of a context whose counters have saturated. Its counts stay as recorded.
pub fn correct_density(mib: &mut Mib, histogram: impl Iterator<Item = u64>) {
    if !is_saturated(mib, histogram) {
        return;
    }
    // Densities are stored in hundredths.
    let of_block = 100 * SATURATED_DENSITY;
    let of_all = of_block.saturating_mul(mib.or_zero(Field::AllocCount));
    for (field, least) in
        [(Field::TotalLifetimeAccessDensity, of_all), (Field::MaxLifetimeAccessDensity, of_block)]
    {
        mib.set(field, mib.or_zero(field).max(least));
    }
}

fn is_saturated(mib: &Mib, histogram: impl Iterator<Item = u64>) -> bool {
    let offsets = (0..).map(|counter| counter * BYTES_PER_COUNTER);
    let mut sums = histogram.zip(offsets).filter(|(sum, _)| *sum >= COUNTER_LIMIT);
    mib.or_zero(Field::MaxAccessCount) >= COUNTER_LIMIT
        && sums.any(|(sum, offset)| sum / SATURATED_MEAN >= most_blocks_with(mib, offset))
}

/// How many of the blocks can be large enough to have this offset.
fn most_blocks_with(mib: &Mib, offset: u64) -> u64 {
    let (count, smallest) = (mib.or_zero(Field::AllocCount), mib.or_zero(Field::MinSize));
    if offset < smallest {
        return count;
    }
    let further_bytes =
        mib.or_zero(Field::TotalSize).saturating_sub(count.saturating_mul(smallest));
    count.min(further_bytes / (offset + 1 - smallest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::mib::{Field::*, tests::mib};

    #[test]
    fn busy_blocks_saturate_and_idle_ones_do_not() {
        for (blocks, bytes, most_accesses, histogram, expected) in [
            (1, 16, 255, &[0, 255][..], true),
            (1, 16, 400, &[200, 200], false),
            (1000, 16_000, 10, &[5000, 5000], false),
            // A quarter of the blocks are busy, and then only one.
            (1000, 16_000, 256, &[1000, 250 * 255 + 750], true),
            (1000, 16_000, 256, &[1000, 255 + 999], false),
            // The only block of 32 bytes is busy at its end.
            (1000, 16_016, 258, &[1000, 1000, 1, 255], true),
            (1, 16, 1_000_000, &[], false),
        ] {
            let mib = mib(&[
                (AllocCount, blocks),
                (TotalSize, bytes),
                (MinSize, 16),
                (MaxAccessCount, most_accesses),
            ]);
            assert_eq!(is_saturated(&mib, histogram.iter().copied()), expected, "{histogram:?}");
        }
    }
}
