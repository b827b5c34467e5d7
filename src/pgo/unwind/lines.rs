//! Line-based profiles: a line counts as often as its busiest instruction.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::counters::{Counters, MaybeInstruction, RangeAndBranchCounts, covered};
use super::discriminator;
use super::{TraceOptions, add_call_in_caller, entry, increase, index_or_insert, nested};
use crate::model::code::program::{InstructionIndex, Program};
use crate::model::sample::{Context, Location, Record, Records, SampleFrame, WAS_INLINED};

/// The instructions whose frames [`LineCounter`] needs, in ascending order.
pub fn instructions(
    counters: &Counters,
    program: &Program,
    has_contexts: bool,
) -> Vec<InstructionIndex> {
    let mut all = RangeAndBranchCounts::default();
    let mut wanted = BTreeSet::new();
    for (callers, counts) in &counters.by_callers {
        all.ranges.extend(&counts.ranges);
        wanted.extend(callers.iter().copied());
        wanted.extend(counts.branches.keys().filter_map(|(from, _)| *from));
    }
    if has_contexts {
        wanted.extend(all.covered().into_iter().map(|(index, _)| index));
    } else {
        wanted.extend(all.covered_or_cold(program).into_keys());
    }
    wanted.into_iter().collect()
}

/// The ranges that ran in each record, with their counts, by the record's index.
type RangesByRecord = FxHashMap<usize, Vec<((InstructionIndex, InstructionIndex), u64)>>;

pub struct LineCounter<'a> {
    pub program: &'a Program,
    /// Outermost first, with packed discriminators.
    pub frames: FxHashMap<InstructionIndex, Box<[SampleFrame]>>,
    pub options: &'a TraceOptions,
}

impl LineCounter<'_> {
    fn packed(&self, site: MaybeInstruction) -> &[SampleFrame] {
        site.and_then(|index| self.frames.get(&index)).map_or(&[], |frames| frames)
    }

    /// The location as a profile has it, and its duplication factor.
    fn unpacked(&self, location: Location) -> (Location, u32) {
        discriminator::in_profile(location, self.program)
    }

    /// The frames of a site, outermost first. `None` for code without debug info.
    fn chain(&self, site: MaybeInstruction) -> Option<Vec<SampleFrame>> {
        let packed = self.packed(site);
        if packed.is_empty() {
            return None;
        }
        let unpack_frame = |frame: &SampleFrame| {
            let (location, _) = self.unpacked(frame.location);
            SampleFrame { location, ..*frame }
        };
        Some(packed.iter().map(unpack_frame).collect())
    }

    fn count_line(&self, record: &mut Record, index: InstructionIndex, count: u64) {
        if let Some(leaf) = self.packed(Some(index)).last() {
            let (location, factor) = self.unpacked(leaf.location);
            let line = record.lines.entry(location).or_default();
            *line = count.saturating_mul(factor.into()).max(*line);
        }
    }

    /// The records of a profile without contexts. Totals are bytes executed.
    pub fn nested(&self, counts: &RangeAndBranchCounts) -> Records {
        let mut records = Records::default();
        for (index, count) in counts.covered_or_cold(self.program) {
            if let Some(chain) = self.chain(Some(index)) {
                let bytes = count.saturating_mul(self.program.at(index).size.into());
                self.count_line(nested(&mut records, &chain, bytes), index, count);
            }
        }
        for (&(from, to), &count) in &counts.branches {
            let Some(callee) = self.program.callee(to) else { continue };
            increase(&mut entry(&mut records, &[SampleFrame::leaf(callee)]).head, count);
            if let Some(chain) = self.chain(from) {
                let call = chain[chain.len() - 1].location;
                nested(&mut records, &chain, 0).add_target(call, callee, count);
            }
        }
        for record in records.values_mut() {
            record.raise_lines();
        }
        records
    }

    /// The records of a context-sensitive profile. Totals are instructions executed.
    pub fn with_contexts(&self, counters: &Counters) -> Records {
        let mut records = Records::default();
        // Folding recursion gives several stacks one context. Their counts have to add up before
        // a line takes that of its busiest instruction, so the ranges are gathered first.
        let mut ranges = RangesByRecord::default();
        for (callers, counts) in &counters.by_callers {
            self.gather(callers, counts, &mut records, &mut ranges);
        }
        for (index, ranges) in ranges {
            for (instruction, count) in covered(ranges.into_iter()) {
                self.count_line(&mut records[index], instruction, count);
                increase(&mut records[index].total, count);
            }
        }
        count_inlined_calls(&mut records);
        for record in records.values_mut() {
            record.raise_lines();
        }
        records
    }

    /// Counts the calls that were made under `callers`, and sorts the ranges into their records.
    fn gather(
        &self,
        callers: &[InstructionIndex],
        counts: &RangeAndBranchCounts,
        records: &mut Records,
        ranges: &mut RangesByRecord,
    ) {
        let chains: Option<Vec<_>> = callers.iter().map(|call| self.chain(Some(*call))).collect();
        let outer = chains.map(|chains| chains.concat());
        let mut known: FxHashMap<MaybeInstruction, Option<usize>> = FxHashMap::default();
        let mut record_of = |records: &mut Records, site: MaybeInstruction| {
            *known.entry(site).or_insert_with(|| self.record_of(records, outer.as_deref()?, site))
        };
        for (&range, &count) in &counts.ranges {
            for (first, last) in self.pieces(range) {
                if let Some(index) = record_of(records, Some(first)) {
                    ranges.entry(index).or_default().push(((first, last), count));
                }
            }
        }
        for (&(from, to), &count) in &counts.branches {
            let caller = record_of(records, from);
            self.count_call(records, caller, (from, to), count);
        }
    }

    /// The index of the record of a site below the `outer` frames.
    fn record_of(
        &self,
        records: &mut Records,
        outer: &[SampleFrame],
        site: MaybeInstruction,
    ) -> Option<usize> {
        let inner = self.chain(site)?;
        let index = index_or_insert(records, &self.options.context([outer, &inner].concat()));
        if inner.len() > 1 {
            records[index].attributes |= WAS_INLINED;
        }
        Some(index)
    }

    /// Cuts a range wherever its instructions are inlined differently.
    fn pieces(
        &self,
        (first, last): (InstructionIndex, InstructionIndex),
    ) -> Vec<(InstructionIndex, InstructionIndex)> {
        let inlined_at = |index| self.packed(Some(index)).split_last().map(|(_, outer)| outer);
        let mut pieces = Vec::new();
        let mut start = first;
        let mut previous = inlined_at(first);
        for index in first + 1..=last {
            let current = inlined_at(index);
            if current.is_none() || current != previous {
                pieces.push((start, index - 1));
                start = index;
            }
            previous = current;
        }
        pieces.push((start, last));
        pieces
    }

    fn count_call(
        &self,
        records: &mut Records,
        caller: Option<usize>,
        (from, to): (MaybeInstruction, InstructionIndex),
        count: u64,
    ) {
        let Some(callee) = self.program.callee(to) else { return };
        let mut context = Vec::new();
        if let Some((outer, caller)) = caller.and_then(|index| records.get_index_mut(index))
            && let Some(call) = self.packed(from).last()
        {
            let (location, _) = self.unpacked(call.location);
            caller.add_target(location, callee, count);
            context.extend_from_slice(outer);
            // The discriminator stays packed here, as in LLVM, so one call can get two contexts.
            context[outer.len() - 1].location = call.location;
        }
        context.push(SampleFrame::leaf(callee));
        increase(&mut entry(records, &context).head, count);
    }
}

/// No branch enters an inlinee, so the count of its first line is taken for that of its call.
/// That can add a record for the caller, so the deepest contexts go first.
fn count_inlined_calls(records: &mut Records) {
    let mut by_depth: BTreeMap<usize, Vec<Context>> = BTreeMap::new();
    for context in records.keys() {
        by_depth.entry(context.len()).or_default().push(context.clone());
    }
    while let Some((depth, contexts)) = by_depth.pop_last()
        && depth > 1
    {
        let known = records.len();
        for context in contexts {
            let callee = &records[&context];
            if callee.head == 0 {
                let at_least = u64::from(callee.lines.is_empty());
                let count = callee.entry_estimate().max(at_least);
                add_call_in_caller(records, &context, count);
            }
        }
        by_depth.entry(depth - 1).or_default().extend(records[known..].keys().cloned());
    }
}
