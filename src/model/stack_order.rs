//! Sorts stacks by their frames, read from the root.
//!
//! Neighbours in this order share dozens of frames, so a comparison sort would walk the same
//! far-apart memory again and again. This one packs the next few frames of each stack into a
//! key, sorts the keys, and goes deeper only among stacks that tie.

use rayon::prelude::*;

use super::ragged::Ragged;

/// Below this, handing work to another thread costs more than it saves.
const PARALLEL_FROM: usize = 4096;

#[derive(Clone, Copy, Debug)]
struct Entry<'a> {
    key: [u64; 2],
    /// The frames that no key has covered yet, leaf first.
    rest: &'a [u32],
    stack: u32,
    ties_with_previous: bool,
}

/// Stacks in order, with those that compare equal side by side.
#[derive(Debug)]
pub struct StackOrder {
    pub stacks: Vec<u32>,
    ties_with_previous: Vec<bool>,
}

impl StackOrder {
    /// Frames compare by `rank`, which must be below `rank_count`. A stack comes before
    /// any that it is the root end of.
    pub fn new(
        all: &Ragged<u32>,
        stacks: impl Iterator<Item = u32>,
        rank_count: usize,
        rank: impl Fn(u32) -> u32 + Sync,
    ) -> Self {
        let entry = |stack: u32| Entry {
            key: [0; 2],
            rest: &all[stack as usize],
            stack,
            ties_with_previous: false,
        };
        let mut entries: Vec<Entry<'_>> = stacks.map(entry).collect();
        Sorter { bits: (rank_count.max(1)).ilog2() + 1, rank }.sort(&mut entries);
        let (stacks, ties_with_previous) =
            entries.iter().map(|entry| (entry.stack, entry.ties_with_previous)).unzip();
        Self { stacks, ties_with_previous }
    }

    /// The length of each run of equal stacks.
    pub fn group_sizes(&self) -> impl Iterator<Item = usize> {
        self.ties_with_previous.chunk_by(|_, ties| *ties).map(<[bool]>::len)
    }
}

struct Sorter<F> {
    /// Per frame, with 0 kept free to stand for the end of a stack.
    bits: u32,
    rank: F,
}

impl<F: Fn(u32) -> u32 + Sync> Sorter<F> {
    fn sort(&self, entries: &mut [Entry<'_>]) {
        // Stacks that tie throughout are handled by the loop, so recursion follows real forks only.
        while entries.len() > 1 {
            if entries.iter().all(|entry| entry.rest.is_empty()) {
                entries[1..].iter_mut().for_each(|entry| entry.ties_with_previous = true);
                return;
            }
            let is_large = entries.len() >= PARALLEL_FROM;
            match is_large {
                true => entries.par_iter_mut().for_each(|entry| self.advance(entry)),
                false => entries.iter_mut().for_each(|entry| self.advance(entry)),
            }
            if entries.iter().all(|entry| entry.key == entries[0].key) {
                continue;
            }
            if is_large {
                entries.par_sort_unstable_by_key(|entry| entry.key);
                entries.par_chunk_by_mut(|a, b| a.key == b.key).for_each(|ties| self.sort(ties));
            } else {
                entries.sort_unstable_by_key(|entry| entry.key);
                entries.chunk_by_mut(|a, b| a.key == b.key).for_each(|ties| self.sort(ties));
            }
            return;
        }
    }

    fn advance(&self, entry: &mut Entry<'_>) {
        let per_word = (u64::BITS / self.bits) as usize;
        for word in &mut entry.key {
            let (rest, next) = entry.rest.split_at(entry.rest.len().saturating_sub(per_word));
            let packed = next.iter().rev().fold(0, |word: u64, &frame| {
                word << self.bits | (u64::from((self.rank)(frame)) + 1)
            });
            *word = packed.checked_shl(self.bits * (per_word - next.len()) as u32).unwrap_or(0);
            entry.rest = rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_comparison_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        for (count, rank_count) in [(0, 1), (200, 4), (10_000, 1 << 20)] {
            let mut all = Ragged::default();
            for _ in 0..count {
                all.push(
                    (0..random.usize(..20))
                        .map(|_| if random.u8(..8) == 0 { rank_count - 1 } else { 0 }),
                );
            }
            let root_first =
                |stack: &u32| all[*stack as usize].iter().rev().copied().collect::<Vec<_>>();
            let mut expected: Vec<_> = (0..count).map(|stack| root_first(&stack)).collect();
            expected.sort();
            let order = StackOrder::new(&all, 0..count, rank_count as usize, |frame| frame);
            assert_eq!(order.stacks.iter().map(root_first).collect::<Vec<_>>(), expected);
            assert!(order.group_sizes().eq(expected.chunk_by(|a, b| a == b).map(<[_]>::len)));
        }
    }
}
