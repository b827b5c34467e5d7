//! One heap profile, symbolized and with each stack once: what the warehouse stores.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::frame::Frame;
use super::ids::{BuildId, ContextId, Guid, StackId, short_blake3};
use super::mib::Mib;
use super::ragged::Ragged;

/// An executable or shared library that was loaded in the profiled process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub build_id: BuildId,
    pub name: Option<String>,
    /// Whether the user compiles it, so that its frames belong in an export.
    pub is_own: bool,
}

/// What a run reveals about a function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionInfo {
    pub linkage_name: Option<String>,
    /// The name of the module it was found in, unless that is the program's own.
    pub library: Option<String>,
    /// Set if this is no real function, but stands for an address without debug info.
    pub unresolved: Option<UnresolvedAddress>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnresolvedAddress {
    pub build_id: Option<BuildId>,
    pub address: u64,
    pub reason: &'static str,
}

impl UnresolvedAddress {
    /// The GUID of the stand-in function, the same in every run of this build.
    pub fn guid(&self) -> Guid {
        let module = self.build_id.as_ref().map(BuildId::to_string);
        Guid::of_name(format!("{}+{:#x}", module.unwrap_or_default(), self.address).as_bytes())
    }
}

/// Where a frame is in the source of one build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

/// The inline chain that one address expands to, leaf first. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callsite {
    pub frames: Vec<Frame>,
    /// Whether an export writes these frames.
    pub is_own: bool,
}

/// The allocations made through one call stack.
#[derive(Clone, Debug, Default)]
pub struct Allocations {
    pub mib: Mib,
    /// An index into [`RunFacts::allocators`].
    pub allocator: Option<u32>,
    /// Accesses to each 8 bytes of the object; empty unless recorded.
    pub histogram: Vec<u64>,
}

impl Allocations {
    fn merge(&mut self, later: &Self) {
        self.mib.merge(&later.mib);
        self.allocator = self.allocator.or(later.allocator);
        self.histogram.resize(self.histogram.len().max(later.histogram.len()), 0);
        for (sum, count) in self.histogram.iter_mut().zip(&later.histogram) {
            *sum = sum.saturating_add(*count);
        }
    }
}

/// A distinct stack of a run, and what was allocated through it.
#[derive(Clone, Debug)]
pub struct Site {
    pub stack_id: StackId,
    /// `None` if an export would have no frame left.
    pub context_id: Option<ContextId>,
    pub allocations: Allocations,
}

/// Everything in a heap profile but its stacks.
#[derive(Debug, Default)]
pub struct RunFacts {
    /// The main program comes first.
    pub modules: Vec<Module>,
    pub functions: BTreeMap<Guid, FunctionInfo>,
    pub source_lines: BTreeMap<(BuildId, Frame), SourceLine>,
    pub allocators: IndexSet<String>,
}

#[derive(Debug)]
pub struct HeapRun {
    pub facts: RunFacts,
    pub callsites: Vec<Callsite>,
    /// In ascending order of stack id.
    pub sites: Vec<Site>,
    /// Each site's indexes into `callsites`, leaf first.
    pub stacks: Ragged<u32>,
}

impl HeapRun {
    /// How often each callsite occurs in the stacks.
    pub fn callsite_uses(&self) -> Vec<u64> {
        let mut uses = vec![0; self.callsites.len()];
        for &callsite in self.stacks.items() {
            uses[callsite as usize] += 1;
        }
        uses
    }

    /// Each (function, callsite) at which the function calls another.
    pub fn calls(&self) -> BTreeSet<(Guid, u32)> {
        // The leaf frame of a stack allocates; every other frame calls.
        let mut first_caller = vec![None; self.callsites.len()];
        for entry in 0..self.stacks.len() {
            if let [leaf, callers @ ..] = &self.stacks[entry] {
                first_caller[*leaf as usize].get_or_insert(1);
                for &caller in callers {
                    first_caller[caller as usize] = Some(0);
                }
            }
        }
        let mut calls = BTreeSet::new();
        for ((index, callsite), first) in (0..).zip(&self.callsites).zip(first_caller) {
            let callers = first.map_or(&[][..], |first| &callsite.frames[first..]);
            calls.extend(callers.iter().map(|frame| (frame.function, index)));
        }
        calls
    }
}

/// Collects contexts in file order, and merges those whose frames are equal.
#[derive(Debug, Default)]
pub struct HeapRunBuilder {
    pub facts: RunFacts,
    callsites: IndexMap<Vec<Frame>, bool, FxBuildHasher>,
    stacks: Ragged<u32>,
    allocations: Vec<Allocations>,
}

impl HeapRunBuilder {
    /// Returns the index by which stacks refer to this inline chain.
    pub fn add_callsite(&mut self, frames: &[Frame], is_own: bool) -> u32 {
        let index = match self.callsites.get_index_of(frames) {
            Some(index) => index,
            None => self.callsites.insert_full(frames.to_vec(), is_own).0,
        };
        self.callsites[index] |= is_own;
        index as u32
    }

    /// `stacks` are indexes of callsites, leaf first, one list for each of `allocations`.
    pub fn add_contexts(&mut self, stacks: Ragged<u32>, allocations: Vec<Allocations>) {
        if self.allocations.is_empty() {
            (self.stacks, self.allocations) = (stacks, allocations);
            return;
        }
        for (index, allocations) in allocations.into_iter().enumerate() {
            self.add_context(stacks[index].iter().copied(), allocations);
        }
    }

    pub fn add_context(&mut self, stack: impl IntoIterator<Item = u32>, allocations: Allocations) {
        self.stacks.push(stack);
        self.allocations.push(allocations);
    }

    pub fn finish(mut self) -> HeapRun {
        let callsites: Vec<Callsite> = (self.callsites.into_iter())
            .map(|(frames, is_own)| Callsite { frames, is_own })
            .collect();
        let mut ids = identify(&callsites, &self.stacks);
        ids.par_sort_unstable();
        // Laid out in the order in which they are stored, the writer's one thread misses no cache.
        let twins = || ids.chunk_by(|a, b| a.0 == b.0);
        let stacks = self.stacks.gather(twins().map(|twins| twins[0].1));
        drop(self.stacks);
        let mut sites = Vec::with_capacity(stacks.len());
        for twins in twins() {
            let (stack_id, first, context_id) = twins[0];
            let mut allocations = std::mem::take(&mut self.allocations[first]);
            twins[1..]
                .iter()
                .for_each(|(_, later, _)| allocations.merge(&self.allocations[*later]));
            sites.push(Site { stack_id, context_id, allocations });
        }
        HeapRun { facts: self.facts, callsites, sites, stacks }
    }
}

/// The ids of every stack, with its index. Each callsite's share of the two hash inputs is prepared once.
fn identify(
    callsites: &[Callsite],
    stacks: &Ragged<u32>,
) -> Vec<(StackId, usize, Option<ContextId>)> {
    let (mut frame_ids, mut locations) = (Ragged::default(), Ragged::default());
    for Callsite { frames, is_own } in callsites {
        frame_ids.push(frames.iter().flat_map(|frame| frame.id().to_le_bytes()));
        let exported = frames.iter().filter(|_| *is_own);
        locations.push(exported.flat_map(|frame| frame.as_compiled().location_bytes()));
    }
    let hash = |shares: &Ragged<u8>, entry: usize, input: &mut Vec<u8>| {
        input.clear();
        for &callsite in &stacks[entry] {
            input.extend_from_slice(&shares[callsite as usize]);
        }
        short_blake3(input)
    };
    (0..stacks.len())
        .into_par_iter()
        .map_init(Vec::new, |input, entry| {
            let stack_id = StackId(hash(&frame_ids, entry, input));
            let context_id = ContextId(hash(&locations, entry, input));
            let context_id = (!input.is_empty()).then_some(context_id);
            (stack_id, entry, context_id)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::frame::tests::frame;
    use crate::model::mib::{Field, tests::mib};

    #[test]
    fn equal_stacks_merge_and_only_own_frames_make_the_context_id() {
        let mut builder = HeapRunBuilder::default();
        let foo = builder.add_callsite(&[frame("_Z3foov", 0x1_0001, 22, false)], true);
        let main = builder.add_callsite(&[frame("main", 2, 5, false)], true);
        let libc = builder.add_callsite(&[frame("start", 0, 0, false)], false);
        for (size, histogram) in [(8, vec![1]), (16, vec![2, 4])] {
            let mib = mib(&[(Field::TotalSize, size)]);
            builder.add_context([foo, main, libc], Allocations { mib, histogram, allocator: None });
        }
        let run = builder.finish();
        let [site] = &run.sites[..] else { panic!("{:?}", run.sites) };
        assert_eq!(site.context_id, Some(ContextId(6_512_220_180_672_931_581)));
        assert_eq!(site.allocations.mib.get(Field::TotalSize), Some(24));
        assert_eq!(site.allocations.histogram, [3, 4]);
    }
}
