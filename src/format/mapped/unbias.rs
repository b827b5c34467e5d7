//! Gets the true counts back from a dump for which jemalloc recorded every block.
//!
//! From 5.3 on, jemalloc writes each amount multiplied by 1 - exp(-mean size / period), so that
//! `jeprof` can divide by that again. At a period of 1, this takes one in 3,000 from the blocks of
//! 8 bytes. With `prof_unbias:false`, and in earlier releases, the amounts are written as they are.
//! Only the numbers tell which was done.

use super::stacks::{Amount, Counts};

/// Each of jemalloc's sizes is a multiple of this.
const SMALLEST_BLOCK: u64 = 8;

/// `totals` are those of the header.
pub fn restore(stacks: &mut [Counts], totals: &mut Counts) {
    let restored = |counts: &Counts| Counts {
        live: true_amount(counts.live),
        allocated: true_amount(counts.allocated),
    };
    let is_impossible = |amount: Amount| {
        !amount.bytes.is_multiple_of(SMALLEST_BLOCK) && true_amount(amount) != amount
    };
    let was_scaled = stacks.iter().any(|it| is_impossible(it.live) || is_impossible(it.allocated))
        || (Counts::sum(stacks.iter().copied()) != *totals
            && Counts::sum(stacks.iter().map(restored)) == restored(totals));
    if was_scaled {
        for counts in stacks.iter_mut().chain([totals]) {
            *counts = restored(counts);
        }
    }
}

fn true_amount(written: Amount) -> Amount {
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
    Amount { blocks: blocks as u64, bytes: (most_blocks as u64).saturating_mul(SMALLEST_BLOCK) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_count_of_the_smallest_blocks_comes_back() {
        let factor = 1.0 - (-8.0_f64).exp();
        for blocks in (0..20_000).chain([1 << 20, 1_000_000_007]) {
            let write = |amount: u64| (amount as f64 * factor).round() as u64;
            let written = Amount { blocks: write(blocks), bytes: write(8 * blocks) };
            assert_eq!(true_amount(written), Amount { blocks, bytes: 8 * blocks });
        }
    }
}
