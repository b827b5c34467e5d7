//! Turns summed stacks into LLVM's records: merges equal contexts, and derives which
//! functions get each alloc site and call site.
//!
//! The result depends on the content of the stacks alone, not on the order in which they
//! are added, which is what makes exports reproducible.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::totals::Totals;
use crate::base::chain_stacks::ChainStacks;
use crate::base::ragged::Ragged;
use crate::model::heap::frame::Frame;
use crate::model::heap::records::{CallSite, FunctionRecord, HeapRecords};
use crate::model::ids::{Guid, StackId};
use crate::pgo::hints::classes::is_cold;

/// An inline chain that was given to [`ContextMerger::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain(u32);

/// How the stacks use one chain.
#[derive(Clone, Debug, Default)]
struct ChainUse {
    hash: LocationHash,
    is_leaf: bool,
    is_caller: bool,
    /// Sorted.
    callees: Vec<Guid>,
}

/// A polynomial hash of a chain's locations. The hash of a stack is made of these in such a way
/// that it does not depend on how the stack's frames are grouped into chains.
#[derive(Clone, Copy, Debug, Default)]
struct LocationHash {
    value: u64,
    /// Multiplying by this makes room for the chain in the hash of its callers.
    shift: u64,
}

impl LocationHash {
    fn of(chain: &[Frame]) -> Self {
        const BASE: u64 = 0x9E37_79B9_7F4A_7C15;
        let mut hash = Self { value: 0, shift: 1 };
        for frame in chain.iter().rev() {
            let location = FxBuildHasher.hash_one(frame.location_words());
            hash.value = hash.value.wrapping_mul(BASE).wrapping_add(location);
            hash.shift = hash.shift.wrapping_mul(BASE);
        }
        hash
    }

    fn after(self, callers: u64) -> u64 {
        callers.wrapping_mul(self.shift).wrapping_add(self.value)
    }
}

/// One stack. Stacks whose locations are equal are variants of one context: they were inlined
/// differently, or differ only in frames that are not exported.
#[derive(Clone, Copy, Debug)]
struct Variant {
    /// An index into the statistics given to [`ContextMerger::finish`].
    mib: u32,
    /// The rank of the last run that has it. The variants of one context merge in this order.
    rank: u32,
    leaf: Chain,
}

#[derive(Debug)]
pub struct ContextMerger {
    /// Leaf first, and in the order of [`root_first`].
    chains: Vec<Vec<Frame>>,
    uses: Vec<ChainUse>,
    /// Each chain by itself, then one stack for each of `variants`.
    stacks: ChainStacks,
    variants: Vec<Variant>,
    /// The hash of each variant's locations, and its stack.
    hashes: Vec<(u64, u32)>,
    derive_callees: bool,
    /// The functions under which an import listed a stack, by the index of its statistics.
    declared_functions: BTreeMap<u32, BTreeSet<Guid>>,
    /// The callees of each (function, chain) that an import listed.
    declared_calls: BTreeMap<(Guid, u32), BTreeSet<Guid>>,
    scratch: Vec<u32>,
}

/// With chains in this order, stacks sort by their chains as they would by their frames.
fn root_first(chain: &[Frame]) -> impl Iterator<Item = (bool, Frame)> {
    chain.iter().rev().map(|frame| (frame.is_inline, *frame))
}

impl ContextMerger {
    /// `chains` are all that stacks will be made of, as they are to be written.
    pub fn new(mut chains: Vec<Vec<Frame>>, derive_callees: bool) -> Self {
        chains.sort_unstable_by(|a, b| root_first(a).cmp(root_first(b)));
        chains.dedup();
        let mut stacks = ChainStacks::new(chains.len());
        for chain in 0..chains.len() as u32 {
            stacks.push(&[chain]);
        }
        let unused =
            |chain: &Vec<Frame>| ChainUse { hash: LocationHash::of(chain), ..ChainUse::default() };
        Self {
            uses: chains.iter().map(unused).collect(),
            chains,
            stacks,
            variants: Vec::new(),
            hashes: Vec::new(),
            derive_callees,
            declared_functions: BTreeMap::new(),
            declared_calls: BTreeMap::new(),
            scratch: Vec::new(),
        }
    }

    pub fn chain(&self, frames: &[Frame]) -> Option<Chain> {
        let index = self.chains.binary_search_by(|chain| root_first(chain).cmp(root_first(frames)));
        index.ok().map(|index| Chain(index as u32))
    }

    pub fn reserve(&mut self, stacks: usize) {
        self.stacks.reserve(stacks);
        self.variants.reserve(stacks);
        self.hashes.reserve(stacks);
    }

    /// Adds a stack, root first, in which `None` stands for frames that are left out.
    pub fn add_stack(&mut self, stack: impl Iterator<Item = Option<Chain>>, mib: u32, rank: u32) {
        let mut hash = 0;
        let mut follows_gap = false;
        self.scratch.clear();
        for chain in stack {
            let Some(Chain(chain)) = chain else {
                follows_gap = true;
                continue;
            };
            if let Some(&caller) = self.scratch.last() {
                let usage = &mut self.uses[caller as usize];
                usage.is_caller = true;
                // If the frames of a foreign library were left out here, this chain is not the callee.
                if self.derive_callees
                    && !follows_gap
                    && let Some(callee) = self.chains[chain as usize].last()
                    && let Err(at) = usage.callees.binary_search(&callee.function)
                {
                    usage.callees.insert(at, callee.function);
                }
            }
            hash = self.uses[chain as usize].hash.after(hash);
            follows_gap = false;
            self.scratch.push(chain);
        }
        let Some(&leaf) = self.scratch.last() else { return };
        self.uses[leaf as usize].is_leaf = true;
        self.hashes.push((hash, self.stacks.len() as u32));
        self.stacks.push(&self.scratch);
        self.variants.push(Variant { mib, rank, leaf: Chain(leaf) });
    }

    /// Also gives `function` the alloc site of the stack whose statistics are `mib`.
    pub fn declare_alloc_site(&mut self, function: Guid, mib: u32) {
        self.declared_functions.entry(mib).or_default().insert(function);
    }

    pub fn declare_call_site(&mut self, function: Guid, chain: Chain, callees: &[Guid]) {
        self.declared_calls.entry((function, chain.0)).or_default().extend(callees);
    }

    pub fn finish(mut self, mut sums: Totals) -> HeapRecords {
        let mut hashes = std::mem::take(&mut self.hashes);
        let (order, merged_variants) =
            rayon::join(|| self.stacks.sorted(), || self.merge_variants(&mut hashes, &mut sums));
        drop(hashes);
        let mut is_context = vec![true; self.stacks.len()];
        is_context[..self.chains.len()].fill(false);
        for &other in merged_variants.values().flatten() {
            is_context[other as usize] = false;
        }
        let contexts: Vec<u32> =
            order.iter().copied().filter(|&stack| is_context[stack as usize]).collect();

        let variants: Vec<Variant> =
            contexts.par_iter().map(|&stack| self.variant(stack)).collect();
        let (mibs, records) = rayon::join(
            || sums.gather(variants.iter().map(|variant| variant.mib as usize)),
            || self.records(contexts.iter().zip(&variants), &merged_variants),
        );
        let (frames, chains) = self.number_frames();
        HeapRecords {
            frames,
            chains,
            stacks: self.stacks,
            order,
            contexts,
            mibs,
            records,
            data_accesses: Default::default(),
            is_cold,
        }
    }

    /// The distinct frames in order, and each chain as indexes of them, outermost first.
    fn number_frames(&self) -> (Vec<Frame>, Ragged<u32>) {
        let mut frames: Vec<Frame> = self.chains.concat();
        frames.sort_unstable();
        frames.dedup();
        let index_of = |frame: &Frame| frames.partition_point(|other| other < frame) as u32;
        let mut chains = Ragged::default();
        for chain in &self.chains {
            chains.push(chain.iter().rev().map(index_of));
        }
        (frames, chains)
    }

    fn variant(&self, stack: u32) -> Variant {
        self.variants[stack as usize - self.chains.len()]
    }

    /// Leaf first.
    fn frames(&self, stack: u32) -> impl Iterator<Item = Frame> {
        self.stacks.chains(stack).rev().flat_map(|chain| &self.chains[chain]).copied()
    }

    /// Finds the variants of each context, and merges their statistics into those of the one that
    /// is written. Returns the other variants of each stack that is written.
    fn merge_variants(
        &self,
        hashes: &mut [(u64, u32)],
        sums: &mut Totals,
    ) -> FxHashMap<u32, Vec<u32>> {
        hashes.par_sort_unstable();
        let locations = |stack: u32| self.frames(stack).map(Frame::location_words);
        let mut merged_variants = FxHashMap::default();
        for same_hash in
            hashes.chunk_by_mut(|a, b| a.0 == b.0).filter(|same_hash| same_hash.len() > 1)
        {
            same_hash.sort_unstable_by(|a, b| locations(a.1).cmp(locations(b.1)));
            for equal in same_hash.chunk_by(|a, b| locations(a.1).eq(locations(b.1))) {
                let mut stacks: Vec<u32> = equal.iter().map(|(_, stack)| *stack).collect();
                let variants = stacks.iter().map(|&stack| self.variant(stack));
                let parts = Vec::from_iter(variants.map(|variant| (variant.rank, variant.mib)));
                self.put_lowest_id_first(&mut stacks);
                sums.merge(&parts, self.variant(stacks[0]).mib);
                merged_variants.insert(stacks.remove(0), stacks);
            }
        }
        merged_variants
    }

    /// The first variant is written. Choosing it by its id keeps the order of ingest out of the result.
    fn put_lowest_id_first(&self, stacks: &mut [u32]) {
        let chains = |stack: u32| self.stacks.chains(stack);
        if stacks.iter().all(|&stack| chains(stack).eq(chains(stacks[0]))) {
            return;
        }
        stacks.sort_by_cached_key(|&stack| {
            (StackId::of_frames(self.frames(stack)), Vec::from_iter(chains(stack)))
        });
    }

    /// The leaf chain ends at the first function that was not inlined, and each of its functions
    /// gets the alloc site.
    fn records<'a>(
        &self,
        contexts: impl Iterator<Item = (&'a u32, &'a Variant)>,
        merged_variants: &FxHashMap<u32, Vec<u32>>,
    ) -> BTreeMap<Guid, FunctionRecord> {
        let mut alloc_sites = indexmap::IndexMap::<Guid, Vec<u32>, FxBuildHasher>::default();
        // For each chain, the indexes in `alloc_sites` of its functions.
        let mut function_indexes = Ragged::default();
        for chain in &self.chains {
            function_indexes.push(
                chain.iter().map(|frame| alloc_sites.insert_full(frame.function, Vec::new()).0),
            );
        }
        let add = |sites: &mut Vec<u32>, context| {
            if sites.last() != Some(&context) {
                sites.push(context)
            }
        };
        for (context, (stack, variant)) in (0..).zip(contexts) {
            let others =
                merged_variants.get(stack).into_iter().flatten().map(|&other| self.variant(other));
            for Variant { leaf, mib, .. } in others.chain([*variant]) {
                for &index in &function_indexes[leaf.0 as usize] {
                    add(&mut alloc_sites[index], context);
                }
                for function in self.declared_functions.get(&mib).into_iter().flatten() {
                    add(alloc_sites.entry(*function).or_default(), context);
                }
            }
        }
        let mut records = self.call_sites();
        for (function, sites) in alloc_sites.into_iter().filter(|(_, sites)| !sites.is_empty()) {
            records.entry(function).or_default().alloc_sites = sites;
        }
        records
    }

    /// Inlined functions get the call site too, since the next build may inline less.
    fn call_sites(&self) -> BTreeMap<Guid, FunctionRecord> {
        let mut calls = self.declared_calls.clone();
        for ((stack, chain), usage) in (0..).zip(&self.chains).zip(&self.uses) {
            let callers = if usage.is_caller {
                &chain[..]
            } else if usage.is_leaf {
                // Its innermost frame allocates, which is no call site.
                &chain[1..]
            } else {
                &[]
            };
            for frame in callers {
                calls.entry((frame.function, stack)).or_default().extend(&usage.callees);
            }
        }
        let mut records = BTreeMap::<Guid, FunctionRecord>::new();
        for ((function, stack), callees) in calls {
            let call_site = CallSite { stack, callees: callees.into_iter().collect() };
            records.entry(function).or_default().call_sites.push(call_site);
        }
        records
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::frame::tests::frame;
    use crate::model::heap::mib::{Field, FieldSet, tests::mib};
    use crate::model::weight::Weight;

    /// Each stack is a list of chains, and allocates its position plus one in bytes.
    fn merge(stacks: &[Vec<Vec<Frame>>]) -> HeapRecords {
        let mut merger = ContextMerger::new(stacks.concat(), true);
        let mut sums = Totals::new(FieldSet::ESSENTIAL);
        for (index, stack) in (0..).zip(stacks) {
            let chains: Vec<_> = stack.iter().rev().map(|chain| merger.chain(chain)).collect();
            merger.add_stack(chains.into_iter(), index, index);
            sums.push(&mut mib(&[(Field::TotalSize, u64::from(index) + 1)]), Weight::ONE);
        }
        merger.finish(sums)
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
    fn variants_of_the_inline_flags_are_one_context() {
        let inlined = vec![vec![frame("leaf", 1, 1, true), frame("main", 2, 2, false)]];
        let called = vec![vec![frame("leaf", 1, 1, false)], vec![frame("main", 2, 2, false)]];
        let lowest_id =
            [&inlined, &called].map(|stack| StackId::of_frames(stack.concat())).into_iter().min();
        let profile = merge(&[inlined, called]);
        assert_eq!(profile.contexts.len(), 1);
        assert_eq!(profile.mibs.get(0).get(Field::TotalSize), Some(1 + 2));
        assert_eq!(
            Some(StackId::of_frames(
                profile.frames_of(profile.contexts[0]).map(|frame| profile.frames[frame])
            )),
            lowest_id
        );
        assert_eq!(site_counts(&profile, "main"), (1, 2));
    }
}
