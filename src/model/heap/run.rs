//! One heap profile, symbolized: what the warehouse stores as a run.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::allocations::{AllocationList, Allocations};
use super::data_access::DataAccessProfile;
use super::frame::Frame;
use super::timeline::StackTimeline;
use crate::base::ragged::Ragged;
use crate::model::debug_info::{FunctionInfo, RunModule, SourceLine};
use crate::model::ids::{BuildId, Guid, StackId};

/// The frames of one address: a function, and those that are inlined into it there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callsite {
    /// Its inline chain, leaf first. Never empty.
    pub frames: Vec<Frame>,
    /// Whether an export writes these frames.
    pub is_own: bool,
    /// How often it occurs in the profile's stacks.
    pub uses: u64,
    pub uses_as_leaf: u64,
}

impl Callsite {
    /// The position in the chain from which on each frame calls another function. The leaf frame
    /// of a stack allocates instead. `None` if the callsite is in no stack.
    pub fn first_caller(&self) -> Option<u8> {
        let is_always_leaf = self.uses == self.uses_as_leaf;
        (self.uses > 0).then_some(is_always_leaf.into())
    }
}

/// Everything in a heap profile but its stacks.
#[derive(Debug, Default)]
pub struct RunFacts {
    /// The main program comes first.
    pub modules: Vec<RunModule>,
    pub functions: BTreeMap<Guid, FunctionInfo>,
    pub source_lines: BTreeMap<(BuildId, Frame), SourceLine>,
    pub allocators: IndexSet<String>,
}

/// What an indexed or YAML profile states that cannot be derived from its stacks.
#[derive(Debug, Default)]
pub struct Declared {
    /// The records that hold a stack although their function is not in its leaf chain.
    pub alloc_sites: BTreeSet<(StackId, Guid)>,
    /// The callees of each (function, callsite).
    pub call_sites: BTreeMap<(Guid, u32), BTreeSet<Guid>>,
    pub data_accesses: DataAccessProfile,
}

#[derive(Debug)]
pub struct HeapRun {
    pub facts: RunFacts,
    pub declared: Declared,
    pub callsites: Vec<Callsite>,
    pub entries: Entries,
    pub timeline: StackTimeline,
}

impl HeapRun {
    /// Every function that the run mentions, with repeats.
    pub fn functions(&self) -> impl Iterator<Item = Guid> + Clone {
        let frames = self.callsites.iter().flat_map(|callsite| &callsite.frames);
        let calls = self.declared.call_sites.iter();
        let in_calls = calls.flat_map(|((caller, _), callees)| callees.iter().chain([caller]));
        frames.map(|frame| frame.function).chain(in_calls.copied())
    }

    /// Each (function, callsite) at which the function calls another.
    pub fn calls(&self) -> FxHashSet<(Guid, u32)> {
        let mut calls = FxHashSet::from_iter(self.declared.call_sites.keys().copied());
        for (index, callsite) in (0..).zip(&self.callsites) {
            let Some(first) = callsite.first_caller() else { continue };
            let callers = &callsite.frames[first.into()..];
            calls.extend(callers.iter().map(|frame| (frame.function, index)));
        }
        calls
    }
}

/// Stacks and their allocations as a file lists them, one of each per entry. Stacks may repeat.
#[derive(Debug, Default)]
pub struct Entries {
    /// Indexes of callsites, leaf first.
    pub stacks: Ragged<u32>,
    pub allocations: AllocationList,
}

impl Entries {
    pub fn push(&mut self, stack: impl IntoIterator<Item = u32>, allocations: &Allocations) {
        self.stacks.push(stack);
        self.allocations.push(allocations);
    }

    pub fn append(&mut self, later: Self) {
        if self.stacks.len() == 0 {
            *self = later;
            return;
        }
        for index in 0..later.stacks.len() {
            self.push(later.stacks[index].iter().copied(), &later.allocations.get(index));
        }
    }
}

/// Collects entries in file order, and gives each callsite an index.
#[derive(Debug, Default)]
pub struct HeapRunBuilder {
    pub facts: RunFacts,
    pub declared: Declared,
    /// Each chain, and whether an export writes it.
    callsites: IndexMap<Vec<Frame>, bool, FxBuildHasher>,
    pub entries: Entries,
    pub timeline: StackTimeline,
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

    pub fn finish(self) -> HeapRun {
        let mut callsites: Vec<Callsite> = self
            .callsites
            .into_iter()
            .map(|(frames, is_own)| Callsite { frames, is_own, uses: 0, uses_as_leaf: 0 })
            .collect();
        let stacks = &self.entries.stacks;
        for &callsite in stacks.items() {
            callsites[callsite as usize].uses += 1;
        }
        for &leaf in (0..stacks.len()).filter_map(|index| stacks[index].first()) {
            callsites[leaf as usize].uses_as_leaf += 1;
        }
        HeapRun {
            facts: self.facts,
            declared: self.declared,
            callsites,
            entries: self.entries,
            timeline: self.timeline,
        }
    }
}
