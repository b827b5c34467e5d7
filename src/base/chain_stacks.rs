//! Millions of stacks, each a list of numbered inline chains, in as few bytes as will do.
//!
//! Numbers are big-endian and the root comes first, so stacks sort as their bytes do, and those
//! that share their callers end up side by side.

use rayon::prelude::*;

use super::ragged::{PREFETCHED, Ragged};

/// Below this, handing work to another thread costs more than it saves.
const PARALLEL_FROM: usize = 4096;
const KEY_BYTES: usize = 16;

#[derive(Debug)]
pub struct ChainStacks {
    /// Bytes per chain. A number is stored plus one, so that 0 can pad a sort key.
    width: usize,
    bytes: Ragged<u8>,
}

impl ChainStacks {
    pub fn new(chain_count: usize) -> Self {
        Self { width: if chain_count < u16::MAX.into() { 2 } else { 4 }, bytes: Ragged::default() }
    }

    pub fn of_leaf_first<'a>(
        chain_count: usize,
        stacks: impl ExactSizeIterator<Item = &'a [u32]>,
    ) -> Self {
        let mut all = Self::new(chain_count);
        all.reserve(stacks.len());
        let mut root_first = Vec::new();
        for stack in stacks {
            root_first.clear();
            root_first.extend(stack.iter().rev());
            all.push(&root_first);
        }
        all
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Room that is not used is never touched, whereas growing would copy.
    pub fn reserve(&mut self, stacks: usize) {
        self.bytes.reserve(stacks, stacks * 64 * self.width);
    }

    pub fn push(&mut self, root_first: &[u32]) {
        match self.width {
            2 => self
                .bytes
                .push(root_first.iter().flat_map(|chain| (*chain as u16 + 1).to_be_bytes())),
            _ => self.bytes.push(root_first.iter().flat_map(|chain| (chain + 1).to_be_bytes())),
        };
    }

    /// Root first.
    pub fn chains(&self, stack: u32) -> impl DoubleEndedIterator<Item = usize> + Clone {
        self.chains_after(stack, 0)
    }

    /// As [`Self::chains`], without the first `skipped`.
    pub fn chains_after(
        &self,
        stack: u32,
        skipped: usize,
    ) -> impl DoubleEndedIterator<Item = usize> + Clone {
        let rest = &self.bytes[stack as usize][skipped * self.width..];
        rest.chunks_exact(self.width).map(|bytes| match *bytes {
            [a, b] => usize::from(u16::from_be_bytes([a, b])) - 1,
            _ => bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)) - 1,
        })
    }

    /// Visits these stacks, each with the number of chains that it shares with the one before.
    pub fn walk(&self, stacks: &[u32], mut visit: impl FnMut(u32, usize)) {
        let mut previous: &[u8] = &[];
        for some in stacks.chunks(PREFETCHED) {
            self.bytes.prefetch(some.iter().map(|stack| *stack as usize));
            for &stack in some {
                let bytes = &self.bytes[stack as usize];
                let words = previous.as_chunks::<8>().0.iter().zip(bytes.as_chunks::<8>().0);
                let equal = 8 * words.take_while(|(a, b)| a == b).count();
                let also_equal = previous[equal..]
                    .iter()
                    .zip(&bytes[equal..])
                    .take_while(|(a, b)| a == b)
                    .count();
                visit(stack, (equal + also_equal) / self.width);
                previous = bytes;
            }
        }
    }

    /// All stacks in order. A stack comes before the longer ones that begin with it, and equal
    /// stacks keep their order.
    pub fn sorted(&self) -> Vec<u32> {
        let mut entries: Vec<SortEntry> =
            (0..self.len() as u32).map(|stack| SortEntry { key: [0; 2], stack }).collect();
        self.sort(&mut entries, 0);
        entries.iter().map(|entry| entry.stack).collect()
    }

    /// Neighbours share dozens of chains, so comparing whole stacks would walk the same far-apart
    /// memory again and again. This sorts by the next few, and goes deeper only among ties.
    fn sort(&self, entries: &mut [SortEntry], mut depth: usize) {
        if entries.len() < 2 {
            return;
        }
        let is_large = entries.len() >= PARALLEL_FROM;
        let is_tie = |a: &SortEntry, b: &SortEntry| a.key == b.key;
        // A loop passes over what all of them share, so that only a fork costs a recursion.
        loop {
            if is_large {
                entries.par_chunks_mut(PREFETCHED).for_each(|some| self.load_keys(some, depth));
            } else {
                entries.chunks_mut(PREFETCHED).for_each(|some| self.load_keys(some, depth));
            }
            depth += KEY_BYTES;
            if !entries.iter().all(|entry| is_tie(entry, &entries[0])) {
                break;
            }
            let have_all_ended = entries[0].key == [0; 2];
            if have_all_ended {
                entries.sort_unstable_by_key(|entry| entry.stack);
                return;
            }
        }
        if is_large {
            entries.par_sort_unstable_by_key(|entry| entry.key);
            entries.par_chunk_by_mut(is_tie).for_each(|ties| self.sort(ties, depth));
        } else {
            entries.sort_unstable_by_key(|entry| entry.key);
            entries.chunk_by_mut(is_tie).for_each(|ties| self.sort(ties, depth));
        }
    }

    /// Gives each entry the bytes of its stack from `depth` on as its key, padded with zeros.
    fn load_keys(&self, entries: &mut [SortEntry], depth: usize) {
        if entries.len() == PREFETCHED {
            self.bytes.prefetch(entries.iter().map(|entry| entry.stack as usize));
        }
        for entry in entries {
            let rest = self.bytes[entry.stack as usize].get(depth..).unwrap_or_default();
            let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
            let key = u128::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
            entry.key = [(key >> 64) as u64, key as u64];
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct SortEntry {
    key: [u64; 2],
    stack: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_comparison_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        for (count, chains) in [(0, 1), (200, 65_534), (10_000, 1 << 20)] {
            let mut stack = |_| {
                (0..random.usize(..20))
                    .map(|_| if random.u8(..8) == 0 { chains - 1 } else { 0 })
                    .collect()
            };
            let expected: Vec<Vec<u32>> = (0..count).map(&mut stack).collect();
            let mut stacks = ChainStacks::new(chains as usize);
            expected.iter().for_each(|stack| stacks.push(stack));
            let mut order = Vec::from_iter(0..count as u32);
            order.sort_by_key(|&stack| &expected[stack as usize]);
            assert_eq!(stacks.sorted(), order);
            let unpack = |stack| stacks.chains(stack).map(|chain| chain as u32).collect::<Vec<_>>();
            assert_eq!(Vec::from_iter((0..count as u32).map(unpack)), expected);
        }
    }
}
