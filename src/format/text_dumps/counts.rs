//! The counts of blocks and bytes in a dump, and how sampled ones are scaled.

/// Each of jemalloc's sizes is a multiple of this.
const SMALLEST_BLOCK: u64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockAmount {
    pub blocks: u64,
    pub bytes: u64,
}

impl BlockAmount {
    fn parse(text: &str) -> Option<Self> {
        let (blocks, bytes) = text.split_once(':')?;
        Some(Self { blocks: blocks.trim().parse().ok()?, bytes: bytes.trim().parse().ok()? })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            blocks: self.blocks.saturating_add(other.blocks),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    /// Estimates blocks and bytes. A block is sampled with the chance 1 - exp(-size / period).
    fn scaled(self, period: u64) -> [f64; 2] {
        if self.blocks == 0 || self.bytes == 0 {
            return [0.0; 2];
        }
        let mean_size = self.bytes as f64 / self.blocks as f64;
        let scale = 1.0 / (1.0 - (-mean_size / period as f64).exp());
        [self.blocks as f64 * scale, self.bytes as f64 * scale]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct DumpCounts {
    pub live: BlockAmount,
    pub allocated: BlockAmount,
}

impl DumpCounts {
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let (live, rest) = text.split_once('[')?;
        let (allocated, rest) = rest.split_once(']')?;
        let counts =
            Self { live: BlockAmount::parse(live)?, allocated: BlockAmount::parse(allocated)? };
        Some((counts, rest.trim_start()))
    }

    pub fn sum(all: impl Iterator<Item = Self>) -> Self {
        all.fold(Self::default(), |sum, counts| Self {
            live: sum.live.plus(counts.live),
            allocated: sum.allocated.plus(counts.allocated),
        })
    }
}

/// How estimates become whole numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum EstimateRounding {
    /// pprof drops the fraction of each stack.
    #[default]
    EachStack,
    /// jeprof drops only that of a sum, so a stack's fraction is carried to the next stack.
    Total,
}

/// What rounding has cut off so far, which is carried to the next stack.
#[derive(Default)]
struct Fraction(f64);

impl Fraction {
    fn round(&mut self, estimate: f64, at_most: u64, rounding: EstimateRounding) -> u64 {
        if rounding == EstimateRounding::EachStack || estimate == 0.0 {
            return estimate as u64;
        }
        let owed = self.0 + estimate;
        let whole = (owed as u64).min(at_most);
        self.0 = owed - whole as f64;
        whole
    }
}

/// Scales the sampled counts of one stack after another.
#[derive(Default)]
pub struct Estimator {
    /// For blocks, and for bytes.
    live_fractions: [Fraction; 2],
    allocated_fractions: [Fraction; 2],
}

impl Estimator {
    pub fn estimate(
        &mut self,
        counts: DumpCounts,
        period: u64,
        rounding: EstimateRounding,
    ) -> DumpCounts {
        let live = counts.live.scaled(period);
        let allocated = counts.allocated.scaled(period);
        let [blocks, bytes] = [0, 1].map(|unit| {
            let all = self.allocated_fractions[unit].round(allocated[unit], u64::MAX, rounding);
            // A carried fraction must not make it seem that more is live than was allocated.
            let at_most = if live[unit] <= allocated[unit] { all } else { u64::MAX };
            (self.live_fractions[unit].round(live[unit], at_most, rounding), all)
        });
        DumpCounts {
            live: BlockAmount { blocks: blocks.0, bytes: bytes.0 },
            allocated: BlockAmount { blocks: blocks.1, bytes: bytes.1 },
        }
    }
}

/// Gets the true counts back from a dump for which jemalloc recorded every block. `totals` are those
/// of the header.
///
/// From 5.3 on, jemalloc writes each amount multiplied by 1 - exp(-mean size / period), so that
/// `jeprof` can divide by that again. At a period of 1, this loses one in 3,000 of the blocks of
/// 8 bytes. With `prof_unbias:false`, and in earlier releases, the amounts are written as they are.
/// The file does not say which was done, so that is inferred from the numbers.
pub fn undo_unbiasing(stacks: &mut [DumpCounts], totals: &mut DumpCounts) {
    let restored = |counts: &DumpCounts| DumpCounts {
        live: true_amount(counts.live),
        allocated: true_amount(counts.allocated),
    };
    let is_impossible = |amount: BlockAmount| {
        !amount.bytes.is_multiple_of(SMALLEST_BLOCK) && true_amount(amount) != amount
    };
    let was_scaled = stacks.iter().any(|it| is_impossible(it.live) || is_impossible(it.allocated))
        || (DumpCounts::sum(stacks.iter().copied()) != *totals
            && DumpCounts::sum(stacks.iter().map(restored)) == restored(totals));
    if was_scaled {
        for counts in stacks.iter_mut().chain([totals]) {
            *counts = restored(counts);
        }
    }
}

fn true_amount(written: BlockAmount) -> BlockAmount {
    let [blocks, bytes] = written.scaled(1);
    let is_of_jemalloc = written.bytes / (SMALLEST_BLOCK - 1) >= written.blocks;
    if !is_of_jemalloc || bytes - (written.bytes as f64) < 0.5 {
        return written;
    }
    let most_blocks = (bytes / SMALLEST_BLOCK as f64).round();
    // Two neighbouring counts may have been rounded to the same number. The bytes tell them apart.
    let factor = 1.0 - (-(SMALLEST_BLOCK as f64)).exp();
    let are_all_smallest = (most_blocks * factor).round() as u64 == written.blocks;
    let blocks = if are_all_smallest { most_blocks } else { blocks.round() };
    BlockAmount {
        blocks: blocks as u64,
        bytes: (most_blocks as u64).saturating_mul(SMALLEST_BLOCK),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_count_of_the_smallest_blocks_comes_back() {
        let factor = 1.0 - (-8.0_f64).exp();
        for blocks in (0..20_000).chain([1 << 20, 1_000_000_007]) {
            let write = |amount: u64| (amount as f64 * factor).round() as u64;
            let written = BlockAmount { blocks: write(blocks), bytes: write(8 * blocks) };
            assert_eq!(true_amount(written), BlockAmount { blocks, bytes: 8 * blocks });
        }
    }
}
