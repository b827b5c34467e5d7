//! Line-based profiles: a line counts as often as its busiest instruction.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::counters::{Counters, Counts, Site, covered};
use super::{TraceOptions, WAS_INLINED, add_call_in_caller, entry, increase, nested, slot};
use crate::model::code::program::{Index, Program};
use crate::model::sample::{Context, Location, Record, Records, SampleFrame};

/// The instructions whose frames [`Lines`] needs, in ascending order.
pub fn instructions(counters: &Counters, program: &Program, has_contexts: bool) -> Vec<Index> {
    let (mut all, mut single) = (Counts::default(), BTreeSet::new());
    for (callers, counts) in &counters.by_callers {
        all.ranges.extend(&counts.ranges);
        single.extend(
            callers.iter().copied().chain(counts.branches.keys().filter_map(|(from, _)| *from)),
        );
    }
    match has_contexts {
        true => single.extend(all.covered().into_iter().map(|(index, _)| index)),
        false => single.extend(all.covered_or_cold(program).into_keys()),
    }
    single.into_iter().collect()
}

/// The base of a packed discriminator, and how many copies of its line the optimizer made into one.
fn unpack(packed: u32) -> (u32, u32) {
    let field = |bits: u32| match bits >> 1 {
        _ if bits & 1 == 1 => 0,
        wide if wide & 32 != 0 => (wide >> 1) & 0xFE0 | wide & 31,
        narrow => narrow & 31,
    };
    let rest = packed
        >> if packed & 1 == 1 {
            1
        } else if packed & 64 != 0 {
            14
        } else {
            7
        };
    let is_probe = packed & 7 == 7 && packed > 7;
    match is_probe {
        true if packed & 1 << 28 != 0 => (packed >> 16 & 7, 1),
        true => (packed >> 3 & 0xFFFF, 1),
        false => (field(packed), field(rest).max(1)),
    }
}

pub struct Lines<'a> {
    pub program: &'a Program,
    /// Outermost first, with packed discriminators.
    pub frames: FxHashMap<Index, Box<[SampleFrame]>>,
    pub options: &'a TraceOptions,
}

impl Lines<'_> {
    fn packed(&self, site: Site) -> &[SampleFrame] {
        site.and_then(|index| self.frames.get(&index)).map_or(&[], |frames| frames)
    }

    /// The location as a profile has it, and its duplication factor.
    fn unpacked(&self, location: Location) -> (Location, u32) {
        let packed = location.discriminator;
        let (discriminator, factor) =
            if self.program.is_flow_sensitive { (packed, 1) } else { unpack(packed) };
        (Location { discriminator, ..location }, factor)
    }

    /// `None` for code without debug info.
    fn chain(&self, site: Site) -> Option<Vec<SampleFrame>> {
        let unpack = |frame: &SampleFrame| SampleFrame {
            location: self.unpacked(frame.location).0,
            ..*frame
        };
        Some(Vec::from_iter(self.packed(site).iter().map(unpack))).filter(|chain| !chain.is_empty())
    }

    fn count_line(&self, record: &mut Record, index: Index, count: u64) {
        if let Some(leaf) = self.packed(Some(index)).last() {
            let (location, factor) = self.unpacked(leaf.location);
            let line = record.lines.entry(location).or_default();
            *line = count.saturating_mul(factor.into()).max(*line);
        }
    }

    /// Totals are bytes executed.
    pub fn nested(&self, counts: &Counts) -> Records {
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
                nested(&mut records, &chain, 0).add_target(
                    chain[chain.len() - 1].location,
                    callee,
                    count,
                );
            }
        }
        records.values_mut().for_each(Record::raise_lines);
        records
    }

    /// Totals are instructions executed.
    pub fn with_contexts(&self, counters: &Counters) -> Records {
        let mut records = Records::default();
        // Folding brings stacks together, and their counts add up before a line takes its busiest.
        let mut ranges: FxHashMap<usize, Vec<_>> = FxHashMap::default();
        for (callers, counts) in &counters.by_callers {
            let outer: Option<Vec<_>> =
                callers.iter().map(|call| self.chain(Some(*call))).collect();
            let outer = outer.map(|chains| chains.concat());
            let mut known: FxHashMap<Site, Option<usize>> = FxHashMap::default();
            let mut record_of = |records: &mut Records, site: Site| {
                *known.entry(site).or_insert_with(|| {
                    let inner = self.chain(site)?;
                    let frames = [outer.as_deref()?, &inner].concat();
                    let index = slot(records, &self.options.context(frames));
                    records[index].attributes |= if inner.len() > 1 { WAS_INLINED } else { 0 };
                    Some(index)
                })
            };
            for (&range, &count) in &counts.ranges {
                for piece in self.pieces(range) {
                    if let Some(index) = record_of(&mut records, Some(piece.0)) {
                        ranges.entry(index).or_default().push((piece, count));
                    }
                }
            }
            for (&(from, to), &count) in &counts.branches {
                let caller = record_of(&mut records, from);
                self.count_call(&mut records, caller, (from, to), count);
            }
        }
        for (index, ranges) in ranges {
            for (instruction, count) in covered(ranges.into_iter()) {
                self.count_line(&mut records[index], instruction, count);
                increase(&mut records[index].total, count);
            }
        }
        count_inlined_calls(&mut records);
        records.values_mut().for_each(Record::raise_lines);
        records
    }

    /// Cuts a range wherever its instructions are inlined differently.
    fn pieces(&self, (first, last): (Index, Index)) -> Vec<(Index, Index)> {
        let inlined_at = |index| self.packed(Some(index)).split_last().map(|(_, outer)| outer);
        let (mut pieces, mut start, mut previous) = (Vec::new(), first, inlined_at(first));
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
        (from, to): (Site, Index),
        count: u64,
    ) {
        let Some(callee) = self.program.callee(to) else { return };
        let mut context = Vec::new();
        if let Some((outer, caller)) = caller.and_then(|index| records.get_index_mut(index))
            && let Some(call) = self.packed(from).last()
        {
            caller.add_target(self.unpacked(call.location).0, callee, count);
            context.extend_from_slice(outer);
            // The discriminator stays packed here, as in LLVM, so one call can get two contexts.
            context[outer.len() - 1].location = call.location;
        }
        context.push(SampleFrame::leaf(callee));
        increase(&mut entry(records, &context).head, count);
    }
}

/// No branch enters an inlinee, so its first line stands in for the call, from the deepest up.
fn count_inlined_calls(records: &mut Records) {
    let mut by_depth: BTreeMap<usize, Vec<Context>> = BTreeMap::new();
    records
        .keys()
        .for_each(|context| by_depth.entry(context.len()).or_default().push(context.clone()));
    while let Some((depth @ 2.., contexts)) = by_depth.pop_last() {
        let known = records.len();
        for context in contexts {
            let callee = &records[&context];
            if callee.head == 0 {
                let count = callee.entry_estimate().max(u64::from(callee.lines.is_empty()));
                add_call_in_caller(records, &context, count);
            }
        }
        by_depth.entry(depth - 1).or_default().extend(records[known..].keys().cloned());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn discriminators_unpack() {
        assert_eq!([0, 2, 33, 516].map(super::unpack), [(0, 1), (1, 1), (0, 8), (2, 2)]);
    }
}
