//! Recovers a run from LLVM's records, which repeat a context for every inline frame.
//!
//! Each context is taken from just one record. That is the record of its leaf function if there is
//! one, since LLVM's other copies can hold only part of the statistics. Equal stacks *within* that
//! record are not copies, and are added up.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::allocations::{AllocationList, Allocations};
use super::data_access::DataAccessProfile;
use super::frame::Frame;
use super::mib::Mib;
use super::run::{HeapRun, HeapRunBuilder};
use crate::base::ragged::RaggedSet;
use crate::model::debug_info::FunctionInfo;
use crate::model::ids::{Guid, StackId};

/// The most frames in one stack. Real programs reach a few hundred.
pub const MAX_DEPTH: usize = 16_384;

/// A frame that was given to [`Importer::frame`]: twice its location's number, plus its flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameRef(u32);

impl FrameRef {
    fn new(location: u32, is_inline: bool) -> Self {
        Self(2 * location + u32::from(is_inline))
    }

    fn location(self) -> u32 {
        self.0 / 2
    }

    fn is_inline(self) -> bool {
        self.0 % 2 == 1
    }
}

/// A stack that was given to [`Importer::stack`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackRef {
    locations: u32,
    inline_flags: u32,
}

/// The alloc sites of one context, from the best record so far.
#[derive(Debug)]
struct BestRecord {
    rank: RecordRank,
    /// The stack of each site, and an index into [`Importer::statistics`]. The stacks can differ in
    /// their inline flags.
    sites: Vec<(StackRef, usize)>,
}

/// How good a record is as the source of a context. The lowest is best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RecordRank {
    /// How far the record's function is from the leaf of the stack.
    depth: usize,
    record: Guid,
}

/// A stack that was found in a record other than that of its leaf function.
#[derive(Debug)]
struct OtherCopy {
    stack: StackRef,
    record: Guid,
    is_in_leaf_chain: bool,
}

#[derive(Debug, Default)]
pub struct Importer {
    pub data_accesses: DataAccessProfile,
    /// The statistics of the sites in `best_records`.
    statistics: AllocationList,
    locations: IndexSet<Frame, FxBuildHasher>,
    location_lists: RaggedSet<u32>,
    flag_lists: RaggedSet<u8>,
    /// The best record of each context, by the context's index in `location_lists`.
    best_records: Vec<Option<BestRecord>>,
    other_copies: Vec<OtherCopy>,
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
        FrameRef::new(location as u32, frame.is_inline)
    }

    /// `frames` are leaf first, and must not be empty.
    pub fn stack(&mut self, frames: &[FrameRef]) -> StackRef {
        let locations: Vec<u32> = frames.iter().map(|frame| frame.location()).collect();
        let flags: Vec<u8> = frames.iter().map(|frame| u8::from(frame.is_inline())).collect();
        StackRef {
            locations: self.location_lists.intern(&locations),
            inline_flags: self.flag_lists.intern(&flags),
        }
    }

    fn refs(&self, stack: StackRef) -> impl Iterator<Item = FrameRef> {
        let flags = &self.flag_lists[stack.inline_flags];
        let locations = self.location_lists[stack.locations].iter();
        locations.zip(flags).map(|(location, flag)| FrameRef::new(*location, *flag == 1))
    }

    fn expand(&self, frame: FrameRef) -> Frame {
        Frame { is_inline: frame.is_inline(), ..self.locations[frame.location() as usize] }
    }

    fn frames(&self, stack: StackRef) -> impl Iterator<Item = Frame> {
        self.refs(stack).map(|frame| self.expand(frame))
    }

    /// The functions up to the first that was not inlined: those that LLVM gives the alloc site.
    fn leaf_chain(&self, stack: StackRef) -> impl Iterator<Item = Guid> {
        self.frames(stack).take(self.leaf_chain_len(stack)).map(|frame| frame.function)
    }

    fn leaf_chain_len(&self, stack: StackRef) -> usize {
        self.flag_lists[stack.inline_flags].iter().take_while(|flag| **flag == 1).count() + 1
    }

    /// `mib` is not called if a better record has already given this context.
    pub fn add_alloc_site(&mut self, record: Guid, stack: StackRef, mib: impl FnOnce() -> Mib) {
        let depth = self.frames(stack).position(|frame| frame.function == record);
        let rank = RecordRank { depth: depth.unwrap_or(usize::MAX), record };
        if depth != Some(0) {
            let is_in_leaf_chain = rank.depth < self.leaf_chain_len(stack);
            self.other_copies.push(OtherCopy { stack, record, is_in_leaf_chain });
        }
        self.best_records.resize_with(self.location_lists.len(), || None);
        let mib = || self.statistics.push(&Allocations { mib: mib(), ..Allocations::default() });
        match &mut self.best_records[stack.locations as usize] {
            Some(best) if best.rank < rank => {}
            Some(best) if best.rank == rank => best.sites.push((stack, mib())),
            worse => *worse = Some(BestRecord { rank, sites: vec![(stack, mib())] }),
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
    fn drop_repeats(&self, best: &mut BestRecord) {
        let mut seen = BTreeMap::new();
        best.sites.retain(|(stack, mib)| {
            let copies = self.leaf_chain(*stack).filter(|guid| *guid == best.rank.record).count();
            if copies < 2 {
                return true;
            }
            let count = seen.entry((*stack, self.statistics.get(*mib).mib)).or_insert(0);
            *count += 1;
            *count % copies == 1
        });
    }

    pub fn finish(mut self) -> HeapRun {
        let mut builder = HeapRunBuilder::default();
        for (guid, symbol) in std::mem::take(&mut self.names) {
            builder.facts.functions.insert(guid, FunctionInfo::named(symbol));
        }
        let mut best_records = std::mem::take(&mut self.best_records);
        for best in best_records.iter_mut().flatten() {
            self.drop_repeats(best);
        }
        for copy in &self.other_copies {
            if let Some(best) = &best_records[copy.stack.locations as usize]
                && !self.follows_from_stacks(copy, best)
                && let Some((stack, _)) = best.sites.first()
            {
                let stack_id = StackId::of_frames(self.frames(*stack));
                builder.declared.alloc_sites.insert((stack_id, copy.record));
            }
        }
        self.add_stacks(best_records, &mut builder);
        builder.declared.data_accesses = self.data_accesses;
        builder.finish()
    }

    /// Whether an export lists the context in this record anyway, so that it need not be declared.
    fn follows_from_stacks(&self, copy: &OtherCopy, best: &BestRecord) -> bool {
        best.sites.iter().any(|&(stack, _)| {
            if stack == copy.stack {
                return copy.is_in_leaf_chain;
            }
            self.leaf_chain(stack).any(|function| function == copy.record)
        })
    }

    /// Cuts the stacks of alloc sites into callsites, and adds them and the call sites.
    fn add_stacks(&self, best_records: Vec<Option<BestRecord>>, builder: &mut HeapRunBuilder) {
        let mut callsites = CallsiteCache::new(self);
        let mut frames = Vec::new();
        let mut stack_callsites = Vec::new();
        for (stack, mib) in best_records.into_iter().flatten().flat_map(|best| best.sites) {
            frames.clear();
            frames.extend(self.refs(stack));
            let chains = frames.split_inclusive(|frame| !frame.is_inline());
            stack_callsites.extend(chains.map(|chain| callsites.index(builder, chain)));
            builder.entries.push(stack_callsites.drain(..), &self.statistics.get(mib));
        }
        for ((record, stack), callees) in &self.call_sites {
            let chain = Vec::from_iter(self.refs(*stack));
            let callsite = callsites.index(builder, &chain);
            builder.declared.call_sites.insert((*record, callsite), callees.clone());
        }
    }
}

/// Finds the builder's callsite for a chain, without expanding the frames of a known one.
struct CallsiteCache<'a> {
    importer: &'a Importer,
    chains: RaggedSet<FrameRef>,
    /// The builder's index for each of `chains`.
    indexes: Vec<u32>,
    /// For each frame, the last chain that started with it. The next such chain is nearly always
    /// the same.
    last_chains: Vec<Option<u32>>,
}

impl<'a> CallsiteCache<'a> {
    fn new(importer: &'a Importer) -> Self {
        let last_chains = vec![None; 2 * importer.locations.len()];
        Self { importer, chains: RaggedSet::default(), indexes: Vec::new(), last_chains }
    }

    fn index(&mut self, builder: &mut HeapRunBuilder, chain: &[FrameRef]) -> u32 {
        let last = &mut self.last_chains[chain[0].0 as usize];
        let number = match *last {
            Some(number) if self.chains[number].iter().eq(chain) => number,
            _ => self.chains.intern(chain),
        };
        *last = Some(number);
        if number as usize == self.indexes.len() {
            let frames = Vec::from_iter(chain.iter().map(|frame| self.importer.expand(*frame)));
            self.indexes.push(builder.add_callsite(&frames, true));
        }
        self.indexes[number as usize]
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
