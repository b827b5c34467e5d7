//! Turns summed stacks into LLVM's records: merges equal contexts, and derives which
//! functions get each alloc site and call site.
//!
//! The result depends on the content of the stacks alone, not on the order in which they
//! are added, which is what makes exports reproducible.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::frame::Frame;
use super::ids::{Guid, StackId};
use super::mib::{Mib, MibList};
use super::ragged::Ragged;
use super::records::{CallSite, HeapRecords, Record};
use super::stack_order::StackOrder;

/// An inline chain that was given to [`ContextMerger::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain(u32);

/// How one chain was used.
#[derive(Clone, Debug, Default)]
struct ChainUse {
    is_leaf: bool,
    is_caller: bool,
    /// Sorted.
    callees: Vec<Guid>,
}

/// A stack before merging.
#[derive(Clone, Copy, Debug)]
struct Spelling {
    /// An index into the statistics given to [`ContextMerger::finish`].
    mib: u32,
    /// Decides the order in which the spellings of one context fold.
    age: u32,
    leaf: Chain,
}

#[derive(Debug)]
pub struct ContextMerger {
    /// Each location in ascending order, first as a real frame and then as an inline one,
    /// so that `index / 2` identifies a frame whatever its flag.
    frames: Vec<Frame>,
    /// The distinct chains in ascending order, then the stacks.
    stacks: Ragged<u32>,
    chains: Vec<Vec<Frame>>,
    uses: Vec<ChainUse>,
    spellings: Vec<Spelling>,
    derive_callees: bool,
    /// Records that an import gave a stack to, by the index of its statistics.
    declared_homes: BTreeMap<u32, BTreeSet<Guid>>,
    /// The callees of each (function, chain) that an import listed.
    declared_calls: BTreeMap<(Guid, u32), BTreeSet<Guid>>,
}

impl ContextMerger {
    /// `chains` are all that stacks will be made of, as they are to be written.
    pub fn new(mut chains: Vec<Vec<Frame>>, derive_callees: bool) -> Self {
        chains.sort_unstable();
        chains.dedup();
        let both_flags =
            |frame: &Frame| [false, true].map(|is_inline| Frame { is_inline, ..*frame });
        let mut frames: Vec<Frame> = chains.iter().flatten().flat_map(both_flags).collect();
        frames.sort_unstable();
        frames.dedup();
        let mut stacks = Ragged::default();
        for chain in &chains {
            stacks.push(
                chain.iter().map(|frame| frames.partition_point(|other| other < frame) as u32),
            );
        }
        let uses = vec![ChainUse::default(); chains.len()];
        let (spellings, declared_homes, declared_calls) = Default::default();
        Self {
            frames,
            stacks,
            chains,
            uses,
            spellings,
            derive_callees,
            declared_homes,
            declared_calls,
        }
    }

    pub fn chain(&self, frames: &[Frame]) -> Option<Chain> {
        let index = self.chains.binary_search_by(|chain| chain[..].cmp(frames));
        index.ok().map(|index| Chain(index as u32))
    }

    /// Adds a stack, leaf first, in which `None` stands for frames that are left out.
    /// Returns false if nothing is left of it.
    pub fn add_stack(&mut self, stack: &[Option<Chain>], mib: u32, age: u32) -> bool {
        let Some((start, leaf)) = (0..).zip(stack).find_map(|(at, chain)| Some((at, (*chain)?)))
        else {
            return false;
        };
        self.uses[leaf.0 as usize].is_leaf = true;
        for pair in stack[start..].windows(2) {
            let Some(caller) = pair[1] else { continue };
            let usage = &mut self.uses[caller.0 as usize];
            usage.is_caller = true;
            // Across a gap, the next frame is not what the call reached.
            let below = pair[0].filter(|_| self.derive_callees);
            if let Some(callee) = below.and_then(|chain| self.chains[chain.0 as usize].last())
                && let Err(at) = usage.callees.binary_search(&callee.function)
            {
                usage.callees.insert(at, callee.function);
            }
        }
        self.stacks.push_joined(stack.iter().flatten().map(|chain| chain.0 as usize));
        self.spellings.push(Spelling { mib, age, leaf });
        true
    }

    /// Also gives `function` the alloc site of the stack whose statistics are `mib`.
    pub fn declare_alloc_site(&mut self, function: Guid, mib: u32) {
        self.declared_homes.entry(mib).or_default().insert(function);
    }

    pub fn declare_call_site(&mut self, function: Guid, chain: Chain, callees: &[Guid]) {
        self.declared_calls.entry((function, chain.0)).or_default().extend(callees);
    }

    /// Also returns how many contexts had a value too wide for LLVM's files.
    pub fn finish(mut self, sums: &MibList) -> (HeapRecords, u64) {
        let group_sizes = self.sort_stacks();
        let (mut contexts, mut mibs) = (Vec::new(), MibList::new(sums.fields()));
        let mut narrowed = 0;
        // The leaf chain ends at the first function that was not inlined, and each of its
        // functions gets the alloc site. Sites are listed under the function's first frame.
        let first_frame =
            |frame: &Frame| self.frames.partition_point(|other| other.function < frame.function);
        let lists: Vec<Vec<usize>> =
            self.chains.iter().map(|chain| chain.iter().map(first_frame).collect()).collect();
        let mut alloc_sites = vec![Vec::new(); self.frames.len()];
        let mut records = self.call_sites();
        let mut next = 0;
        for size in group_sizes {
            let twins = next..next + size;
            next = twins.end;
            let context = contexts.len() as u32;
            for spelling in &self.spellings[twins.clone()] {
                for &list in &lists[spelling.leaf.0 as usize] {
                    if alloc_sites[list].last() != Some(&context) {
                        alloc_sites[list].push(context);
                    }
                }
                for home in self.declared_homes.get(&spelling.mib).into_iter().flatten() {
                    records.entry(*home).or_default().alloc_sites.push(context);
                }
            }
            let mut mib = fold(&self.spellings[twins.clone()], sums);
            narrowed += u64::from(mib.fit_to_file());
            mibs.push(&mib);
            contexts.push(self.spelling_to_write(twins));
        }
        for (frame, sites) in
            self.frames.iter().zip(alloc_sites).filter(|(_, sites)| !sites.is_empty())
        {
            records.entry(frame.function).or_default().alloc_sites.extend(sites);
        }
        for record in records.values_mut().filter(|_| !self.declared_homes.is_empty()) {
            record.alloc_sites.sort_unstable();
            record.alloc_sites.dedup();
        }
        let (frames, stacks, data_accesses) = (self.frames, self.stacks, Default::default());
        (HeapRecords { frames, stacks, contexts, mibs, records, data_accesses }, narrowed)
    }

    /// Brings the spellings of each context together, and returns how many each has.
    ///
    /// The stacks are really moved: they are walked several more times, in nearly this order.
    fn sort_stacks(&mut self) -> Vec<usize> {
        let first = self.chains.len();
        let added = first as u32..self.stacks.len() as u32;
        let order = StackOrder::new(&self.stacks, added, self.frames.len() / 2, |frame| frame / 2);
        let sorted = || order.stacks.iter().map(|&stack| stack as usize);
        self.stacks = self.stacks.gather((0..first).chain(sorted()));
        self.spellings = sorted().map(|stack| self.spellings[stack - first]).collect();
        order.group_sizes().collect()
    }

    /// Inlined functions get the call site too, since the next build may inline less.
    fn call_sites(&self) -> BTreeMap<Guid, Record> {
        let mut calls = self.declared_calls.clone();
        for ((stack, chain), usage) in (0..).zip(&self.chains).zip(&self.uses) {
            let callers = match (usage.is_caller, usage.is_leaf) {
                (true, _) => &chain[..],
                (false, true) => &chain[1..],
                (false, false) => &[],
            };
            for frame in callers {
                calls.entry((frame.function, stack)).or_default().extend(&usage.callees);
            }
        }
        let mut records = BTreeMap::<Guid, Record>::new();
        for ((function, stack), callees) in calls {
            let call_site = CallSite { stack, callees: callees.into_iter().collect() };
            records.entry(function).or_default().call_sites.push(call_site);
        }
        records
    }

    /// Of several spellings of the inline flags, the stack with the lowest id.
    fn spelling_to_write(&self, twins: Range<usize>) -> u32 {
        let id = |stack: usize| {
            StackId::of_frames(self.stacks[stack].iter().map(|&frame| self.frames[frame as usize]))
        };
        let stacks = twins.map(|spelling| self.chains.len() + spelling);
        let lowest = stacks.reduce(|best, other| {
            let differs = self.stacks[other] != self.stacks[best];
            if differs && id(other) < id(best) { other } else { best }
        });
        lowest.unwrap_or_default() as u32
    }
}

fn fold(twins: &[Spelling], sums: &MibList) -> Mib {
    if let [only] = twins {
        return sums.get(only.mib as usize);
    }
    // Equal ages fold in the order of their values, which no storage detail can change.
    let mut parts: Vec<_> =
        twins.iter().map(|twin| (twin.age, sums.get(twin.mib as usize))).collect();
    parts.sort_unstable();
    let merged = parts.into_iter().map(|(_, mib)| mib).reduce(|mut sum, later| {
        sum.merge(&later);
        sum
    });
    merged.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::frame::tests::frame;
    use crate::model::mib::{Field, FieldSet, tests::mib};

    /// Each stack is a list of chains, and allocates its position plus one in bytes.
    fn merge(stacks: &[Vec<Vec<Frame>>]) -> HeapRecords {
        let mut merger = ContextMerger::new(stacks.concat(), true);
        let mut sums = MibList::new(FieldSet::ESSENTIAL);
        for (index, stack) in (0..).zip(stacks) {
            let chains: Vec<_> = stack.iter().map(|chain| merger.chain(chain)).collect();
            assert!(merger.add_stack(&chains, index, index));
            sums.push(&mib(&[(Field::TotalSize, u64::from(index) + 1)]));
        }
        merger.finish(&sums).0
    }

    fn site_counts(profile: &HeapRecords, name: &str) -> (usize, usize) {
        let record = &profile.records[&Guid::of_symbol(name)];
        (record.alloc_sites.len(), record.call_sites.len())
    }

    #[test]
    fn inlined_functions_get_alloc_sites_and_call_sites() {
        let chain =
            vec![frame("leaf", 1, 1, true), frame("mid", 1, 1, true), frame("top", 1, 1, false)];
        let profile = merge(&[vec![chain, vec![frame("main", 1, 1, false)]]]);
        let counts = ["leaf", "mid", "top", "main"].map(|name| site_counts(&profile, name));
        assert_eq!(counts, [(1, 0), (1, 1), (1, 1), (0, 1)]);
        let main = &profile.records[&Guid::of_symbol("main")];
        assert_eq!(main.call_sites[0].callees, [Guid::of_symbol("top")]);
    }

    #[test]
    fn spellings_of_the_inline_flags_are_one_context() {
        let inlined = vec![vec![frame("leaf", 1, 1, true), frame("main", 2, 2, false)]];
        let called = vec![vec![frame("leaf", 1, 1, false)], vec![frame("main", 2, 2, false)]];
        let lowest_id =
            [&inlined, &called].map(|stack| StackId::of_frames(stack.concat())).into_iter().min();
        let profile = merge(&[inlined, called]);
        assert_eq!(profile.contexts.len(), 1);
        assert_eq!(profile.mibs.get(0).get(Field::TotalSize), Some(1 + 2));
        assert_eq!(Some(StackId::of_frames(profile.frames_of(profile.contexts[0]))), lowest_id);
        assert_eq!(site_counts(&profile, "main"), (1, 2));
    }
}
