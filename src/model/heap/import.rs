//! Recovers a run from LLVM's records, which repeat a context for every inline frame.
//!
//! A context is taken from one record: that of its leaf function if it is there, since LLVM's
//! other copies can hold a part. Equal stacks *within* that record are real data, and add up.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::allocations::{AllocationList, Allocations};
use super::data_access::DataAccessProfile;
use super::frame::Frame;
use super::mib::Mib;
use super::run::{FunctionInfo, HeapRun, HeapRunBuilder};
use crate::base::ragged::RaggedSet;
use crate::model::ids::{Guid, StackId};

/// The most frames in one stack. Real programs reach a few hundred.
pub const MAX_DEPTH: usize = 16_384;

/// A frame that was given to [`Importer::frame`]: twice its location's number, plus its flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameRef(u32);

/// A stack that was given to [`Importer::stack`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackRef {
    locations: u32,
    inline_flags: u32,
}

/// The alloc sites of one context, from the best record so far.
#[derive(Debug)]
struct Source {
    /// The depth of the record's function in the stack, then its GUID. The lowest is best.
    rank: (usize, Guid),
    sites: Vec<(StackRef, usize)>,
}

#[derive(Debug, Default)]
pub struct Importer {
    pub data_accesses: DataAccessProfile,
    /// What sources refer to.
    statistics: AllocationList,
    locations: IndexSet<Frame, FxBuildHasher>,
    location_lists: RaggedSet<u32>,
    flag_lists: RaggedSet<u8>,
    /// By list of locations.
    sources: Vec<Option<Source>>,
    /// Each record that a stack was in, other than its leaf function's, and whether that function
    /// is in the stack's leaf chain.
    homes: Vec<(StackRef, Guid, bool)>,
    call_sites: BTreeMap<(Guid, StackRef), BTreeSet<Guid>>,
    names: BTreeMap<Guid, String>,
}

impl Importer {
    /// Hashes a function's name, and keeps it.
    pub fn function(&mut self, symbol: &str) -> Guid {
        let guid = Guid::of_symbol(symbol);
        self.names.entry(guid).or_insert_with(|| symbol.to_owned());
        guid
    }

    pub fn frame(&mut self, frame: Frame) -> FrameRef {
        let (location, _) = self.locations.insert_full(Frame { is_inline: false, ..frame });
        FrameRef(2 * location as u32 + u32::from(frame.is_inline))
    }

    /// `frames` are leaf first, and at least one.
    pub fn stack(&mut self, frames: &[FrameRef]) -> StackRef {
        let locations: Vec<u32> = frames.iter().map(|frame| frame.0 / 2).collect();
        let flags: Vec<u8> = frames.iter().map(|frame| frame.0 as u8 % 2).collect();
        StackRef {
            locations: self.location_lists.intern(&locations),
            inline_flags: self.flag_lists.intern(&flags),
        }
    }

    fn refs(&self, stack: StackRef) -> impl Iterator<Item = FrameRef> {
        let flags = &self.flag_lists[stack.inline_flags];
        let locations = self.location_lists[stack.locations].iter();
        locations.zip(flags).map(|(location, flag)| FrameRef(2 * location + u32::from(*flag)))
    }

    fn expand(&self, frame: FrameRef) -> Frame {
        Frame { is_inline: frame.0 % 2 == 1, ..self.locations[frame.0 as usize / 2] }
    }

    fn frames(&self, stack: StackRef) -> impl Iterator<Item = Frame> {
        self.refs(stack).map(|frame| self.expand(frame))
    }

    /// The functions up to the first that was not inlined: those that LLVM gives the alloc site.
    fn leaf_chain(&self, stack: StackRef) -> impl Iterator<Item = Guid> {
        let inlined =
            self.flag_lists[stack.inline_flags].iter().take_while(|flag| **flag == 1).count();
        self.frames(stack).take(inlined + 1).map(|frame| frame.function)
    }

    /// `mib` is not called for a mere copy.
    pub fn add_alloc_site(&mut self, record: Guid, stack: StackRef, mib: impl FnOnce() -> Mib) {
        let depth = self.frames(stack).position(|frame| frame.function == record);
        let rank = (depth.unwrap_or(usize::MAX), record);
        if depth != Some(0) {
            let inlined = self.flag_lists[stack.inline_flags].iter().take_while(|flag| **flag == 1);
            self.homes.push((stack, record, rank.0 <= inlined.count()));
        }
        self.sources.resize_with(self.location_lists.len(), || None);
        let mib = || self.statistics.push(&Allocations { mib: mib(), ..Allocations::default() });
        match &mut self.sources[stack.locations as usize] {
            Some(source) if source.rank < rank => {}
            Some(source) if source.rank == rank => source.sites.push((stack, mib())),
            worse => *worse = Some(Source { rank, sites: vec![(stack, mib())] }),
        }
    }

    pub fn add_call_site(
        &mut self,
        record: Guid,
        stack: StackRef,
        callees: impl IntoIterator<Item = Guid>,
    ) {
        self.call_sites.entry((record, stack)).or_default().extend(callees);
    }

    /// LLVM lists a site as often as the record's function is in its leaf chain.
    fn drop_repeats(&self, source: &mut Source) {
        let mut seen = BTreeMap::new();
        source.sites.retain(|(stack, mib)| {
            let copies = self.leaf_chain(*stack).filter(|guid| *guid == source.rank.1).count();
            copies < 2 || {
                let count = seen.entry((*stack, self.statistics.get(*mib).mib)).or_insert(0);
                *count += 1;
                *count % copies == 1
            }
        });
    }

    pub fn finish(mut self) -> HeapRun {
        let mut builder = HeapRunBuilder::default();
        for (guid, symbol) in std::mem::take(&mut self.names) {
            builder.facts.functions.insert(guid, FunctionInfo::named(symbol));
        }
        let mut sources = std::mem::take(&mut self.sources);
        sources.iter_mut().flatten().for_each(|source| self.drop_repeats(source));
        for &(copy, record, is_in_chain) in &self.homes {
            let sites = sources[copy.locations as usize].iter().flat_map(|source| &source.sites);
            let mut stacks = sites.map(|(stack, _)| *stack);
            let is_derived = |stack| {
                if stack == copy {
                    is_in_chain
                } else {
                    self.leaf_chain(stack).any(|guid| guid == record)
                }
            };
            if !stacks.clone().any(is_derived) {
                let id = stacks.next().map(|stack| StackId::of_frames(self.frames(stack)));
                builder.declared.alloc_sites.extend(id.map(|id| (id, record)));
            }
        }

        let (mut chains, mut callsites) = (RaggedSet::<FrameRef>::default(), Vec::new());
        let mut last_chains = vec![None; 2 * self.locations.len()];
        let (mut frames, mut stack_callsites) = (Vec::new(), Vec::new());
        let mut callsite = |builder: &mut HeapRunBuilder, chain: &[FrameRef]| {
            // A frame nearly always begins the chain that it began last time.
            let last: &mut Option<u32> = &mut last_chains[chain[0].0 as usize];
            let known = last.filter(|&last| chains[last].iter().eq(chain));
            let index = *last.insert(known.unwrap_or_else(|| chains.intern(chain))) as usize;
            if index == callsites.len() {
                let frames: Vec<Frame> = chain.iter().map(|frame| self.expand(*frame)).collect();
                callsites.push(builder.add_callsite(&frames, true));
            }
            callsites[index]
        };
        for (stack, mib) in sources.into_iter().flatten().flat_map(|source| source.sites) {
            frames.clear();
            frames.extend(self.refs(stack));
            let chains = frames.split_inclusive(|frame| frame.0 % 2 == 0);
            stack_callsites.extend(chains.map(|chain| callsite(&mut builder, chain)));
            builder.entries.push(stack_callsites.drain(..), &self.statistics.get(mib));
        }
        for ((record, stack), callees) in &self.call_sites {
            let callsite = callsite(&mut builder, &self.refs(*stack).collect::<Vec<_>>());
            builder.declared.call_sites.insert((*record, callsite), callees.clone());
        }
        builder.declared.data_accesses = self.data_accesses;
        builder.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::heap::frame::tests::frame;
    use crate::model::heap::mib::{Field, tests::mib};

    /// The bytes that are recovered from (record, size) copies of one stack.
    fn recovered(stack: &[Frame], sites: &[(&str, u64)]) -> u64 {
        let mut importer = Importer::default();
        let frames: Vec<FrameRef> = stack.iter().map(|frame| importer.frame(*frame)).collect();
        let stack = importer.stack(&frames);
        for &(record, size) in sites {
            importer.add_alloc_site(Guid::of_symbol(record), stack, || {
                mib(&[(Field::TotalSize, size)])
            });
        }
        let entries = importer.finish().entries;
        let size = |index| entries.allocations.get(index).mib.or_zero(Field::TotalSize);
        (0..entries.stacks.len()).map(size).sum()
    }

    #[test]
    fn copies_count_once_and_twins_add_up() {
        let stack =
            [frame("leaf", 1, 1, true), frame("mid", 1, 1, true), frame("top", 1, 1, false)];
        assert_eq!(recovered(&stack, &[("top", 1), ("leaf", 1), ("leaf", 2), ("mid", 2)]), 3);
        assert_eq!(recovered(&stack, &[("top", 4), ("mid", 4), ("mid", 4)]), 8);
        assert_eq!(recovered(&stack, &[("stranger", 5), ("other", 5)]), 5);
    }

    #[test]
    fn a_function_inlined_into_itself_repeats_its_sites() {
        let stack = [frame("f", 1, 1, true), frame("f", 2, 1, false)];
        assert_eq!(recovered(&stack, &[("f", 7)]), 7);
        assert_eq!(recovered(&stack, &[("f", 7), ("f", 7)]), 7);
        assert_eq!(
            recovered(&stack, &[("f", 7), ("f", 7), ("f", 7), ("f", 7), ("f", 1), ("f", 1)]),
            15
        );
    }
}
