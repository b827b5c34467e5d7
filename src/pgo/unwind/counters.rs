//! Virtual unwinding: which ranges and branches ran, and under which calls.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::increase;
use crate::model::code::program::{Flow, InstructionIndex, Program};
use crate::model::sample::run::Hosts;
use crate::model::sample::trace::{Sample, SampleNote, SampleTally, Trace, TraceAddress};

/// An instruction of the program, or `None` for anywhere else.
pub type MaybeInstruction = Option<InstructionIndex>;

#[derive(Debug, Default)]
pub struct RangeAndBranchCounts {
    /// By first and last instruction.
    pub ranges: FxHashMap<(InstructionIndex, InstructionIndex), u64>,
    /// By source and target.
    pub branches: FxHashMap<(MaybeInstruction, InstructionIndex), u64>,
}

/// What changes at an instruction where ranges start, or just after they end.
#[derive(Default)]
struct RangeEdge {
    ranges: i64,
    count: i128,
}

/// Each instruction that ranges cover, in ascending order, with the sum of their counts.
pub fn covered(
    ranges: impl Iterator<Item = ((InstructionIndex, InstructionIndex), u64)>,
) -> Vec<(InstructionIndex, u64)> {
    let mut changes: BTreeMap<InstructionIndex, RangeEdge> = BTreeMap::new();
    for ((first, last), count) in ranges {
        let start = changes.entry(first).or_default();
        start.ranges += 1;
        start.count += i128::from(count);
        let end = changes.entry(last + 1).or_default();
        end.ranges -= 1;
        end.count -= i128::from(count);
    }
    let mut covered = Vec::new();
    let mut from = 0;
    let mut open_ranges = 0;
    let mut sum = 0;
    for (at, change) in changes {
        if open_ranges > 0 {
            let count = u64::try_from(sum).unwrap_or(u64::MAX);
            covered.extend((from..at).map(|index| (index, count)));
        }
        from = at;
        open_ranges += change.ranges;
        sum += change.count;
    }
    covered
}

impl RangeAndBranchCounts {
    pub fn covered(&self) -> Vec<(InstructionIndex, u64)> {
        covered(self.ranges.iter().map(|(range, count)| (*range, *count)))
    }

    /// Like [`Self::covered`], plus a 0 for each other instruction of a sampled function, to mark
    /// it cold.
    pub fn covered_or_cold(&self, program: &Program) -> BTreeMap<InstructionIndex, u64> {
        let sampled: FxHashSet<_> =
            self.ranges.keys().filter_map(|(first, _)| program.function_of(*first)).collect();
        let parts = program.parts.iter().filter(|part| sampled.contains(&part.function));
        let cold = parts.flat_map(|part| program.within(&part.addresses)).map(|index| (index, 0));
        cold.chain(self.covered()).collect()
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    /// By the calls that led there, outermost first, since the last frame outside the program.
    pub by_callers: IndexMap<Box<[InstructionIndex]>, RangeAndBranchCounts, FxBuildHasher>,
    pub tally: SampleTally,
}

impl Counters {
    /// The functions whose own code was sampled. As in LLVM, a function that is only a caller in
    /// some stack counts just in a program with probes.
    pub fn hosts(&self, program: &Program) -> Hosts {
        let mut sites = FxHashSet::default();
        for (callers, counts) in &self.by_callers {
            sites.extend(callers.iter().filter(|_| program.probes.is_some()));
            sites.extend(counts.ranges.keys().map(|(first, _)| first));
            sites.extend(counts.branches.keys().flat_map(|(from, to)| from.iter().chain([to])));
        }
        sites.into_iter().filter_map(|site| program.function_of(site)).collect()
    }

    fn under(&mut self, callers: &[InstructionIndex]) -> &mut RangeAndBranchCounts {
        super::entry(&mut self.by_callers, callers)
    }

    fn merge(mut self, other: Self) -> Self {
        self.tally.merge(&other.tally);
        for (callers, counts) in other.by_callers {
            let sums = self.by_callers.entry(callers).or_default();
            for (range, count) in counts.ranges {
                increase(sums.ranges.entry(range).or_default(), count);
            }
            for (branch, count) in counts.branches {
                increase(sums.branches.entry(branch).or_default(), count);
            }
        }
        self
    }
}

/// Stands for a frame outside the program in a stack of indexes.
const OUTSIDE: InstructionIndex = InstructionIndex::MAX;

/// An address of a sampled stack.
#[derive(Clone, Copy)]
struct StackEntry {
    site: MaybeInstruction,
    /// Whether the trace gives only an offset, which may as well be in another file.
    is_offset: bool,
}

struct Unwinder<'a> {
    program: &'a Program,
    /// By the indexes that the trace's samples use.
    stack_entries: Vec<StackEntry>,
    /// The source and target of each branch, by the indexes that the trace's samples use.
    branches: Vec<(MaybeInstruction, MaybeInstruction)>,
    /// How many instructions before each one end a range.
    ends_before: Vec<u32>,
    has_contexts: bool,
}

fn ends_before(program: &Program) -> Vec<u32> {
    let mut counts = Vec::with_capacity(program.instructions.len());
    let mut ends = 0;
    for instruction in &program.instructions {
        counts.push(ends);
        ends += u32::from(instruction.flow.ends_range());
    }
    counts
}

/// Unwinds every sample of a trace. `site` says which instruction a place is.
pub fn count(
    trace: &Trace,
    program: &Program,
    has_contexts: bool,
    site: impl Fn(TraceAddress) -> MaybeInstruction,
) -> Counters {
    let stack_entry = |place: &TraceAddress| StackEntry {
        site: site(*place),
        is_offset: matches!(place, TraceAddress::Offset(_)),
    };
    let unwinder = Unwinder {
        program,
        stack_entries: trace.frames.iter().map(stack_entry).collect(),
        branches: trace.branches.iter().map(|(from, to)| (site(*from), site(*to))).collect(),
        ends_before: ends_before(program),
        has_contexts,
    };
    let samples = (0..trace.distinct_samples()).into_par_iter();
    // The threads get few and large chunks, since each chunk has counters of its own to merge.
    let share = trace.distinct_samples().div_ceil(rayon::current_num_threads());
    let shares =
        samples.with_min_len(share.max(2) / 2).fold(Counters::default, |mut counters, index| {
            let sample = trace.sample(index);
            let remark = unwinder.unwind(sample, &mut counters);
            counters.tally.add(remark, sample.count);
            counters
        });
    let mut counters = shares.reduce_with(Counters::merge).unwrap_or_default();
    counters.tally.merge(&trace.tally);
    counters
}

impl Unwinder<'_> {
    fn unwind(&self, sample: Sample<'_>, counters: &mut Counters) -> SampleNote {
        let branches = sample.branches.iter().map(|branch| self.branches[*branch as usize]);
        let branches = Vec::from_iter(branches.filter(|branch| *branch != (None, None)));
        let sampled =
            sample.stack.first().and_then(|frame| self.stack_entries[*frame as usize].site);
        if branches.is_empty() {
            return SampleNote::Outside;
        }
        if sampled.is_some_and(|sampled| self.program.is_in_prologue_or_epilogue(sampled)) {
            return SampleNote::InPrologue;
        }
        let mut callers = if self.has_contexts { self.callers(sample.stack) } else { Vec::new() };
        let mut newer_source: Option<MaybeInstruction> = None;
        let mut is_broken = false;
        // The branches come newest first. Between the target of one and the source of the next
        // newer one, the program ran straight.
        for (from, to) in branches {
            match (to, newer_source.replace(from)) {
                // The newest branch has no range, and one outside the program is of no interest.
                (_, None) | (None, Some(None)) => {}
                (Some(first), Some(Some(last))) if self.is_straight(first, last) => {
                    let ranges = &mut counters.under(inside(&callers)).ranges;
                    increase(ranges.entry((first, last)).or_default(), sample.count);
                }
                _ => is_broken = true,
            }
            if is_broken {
                callers.clear();
            } else if self.has_contexts && !self.undo(from, to, &mut callers) {
                counters.tally.add(SampleNote::ReturnWithoutCall, sample.count);
            }
            if let Some(to) = to {
                let callers = if from.is_some() { inside(&callers) } else { &[] };
                let branches = &mut counters.under(callers).branches;
                increase(branches.entry((from, to)).or_default(), sample.count);
            }
        }
        if is_broken {
            counters.tally.add(SampleNote::BrokenRange, sample.count);
        }
        SampleNote::Used
    }

    fn is_straight(&self, first: InstructionIndex, last: InstructionIndex) -> bool {
        first <= last && self.ends_before[first as usize] == self.ends_before[last as usize]
    }

    /// The calls of a sampled stack, outermost first. Frames outside the program count as one.
    fn callers(&self, stack: &[u32]) -> Vec<InstructionIndex> {
        let mut entries = stack.iter().map(|index| self.stack_entries[*index as usize]);
        let mut inner = entries.next().and_then(|leaf| leaf.site);
        let mut callers = Vec::new();
        for StackEntry { site, is_offset } in entries {
            let mut call = site.and_then(|site| self.program.call_before(site));
            if is_offset {
                call = call.filter(|call| self.could_reach(*call, inner));
            } else if site.is_some() && call.is_none() {
                // No call returns here, so the rest of the stack is damaged.
                break;
            }
            if call.is_some() || inner.is_some() {
                callers.push(call.unwrap_or(OUTSIDE));
            }
            inner = call;
        }
        callers.reverse();
        callers
    }

    /// Whether `call` can lead to the function of `inner`, if only by a tail call. That tells a
    /// frame of the program from a library's that has the same offset.
    fn could_reach(&self, call: InstructionIndex, inner: MaybeInstruction) -> bool {
        let program = self.program;
        let Some(target) = program.at(call).target() else { return true };
        let Some(part) = program.find(target).and_then(|target| program.part_of(target)) else {
            return true;
        };
        let leaves = |index| {
            let instruction = program.at(index);
            let is_far = instruction.target().is_some_and(|to| !part.addresses.contains(&to));
            instruction.flow == Flow::IndirectJump || (instruction.flow != Flow::Call && is_far)
        };
        inner.and_then(|inner| program.function_of(inner)) == Some(part.function)
            || program.within(&part.addresses).any(leaves)
    }

    /// Makes `callers` what they were before a branch. False for a return that no call explains.
    fn undo(
        &self,
        from: MaybeInstruction,
        to: MaybeInstruction,
        callers: &mut Vec<InstructionIndex>,
    ) -> bool {
        let call_before = to.and_then(|to| self.program.call_before(to));
        // A branch from outside the program is a return if it lands just after a call.
        let outside = if call_before.is_some() { Flow::Return } else { Flow::Call };
        match from.map_or(outside, |from| self.program.at(from).flow) {
            Flow::Call => {
                callers.pop_if(|caller| *caller == from.unwrap_or(OUTSIDE));
            }
            Flow::Return => {
                callers.push(call_before.unwrap_or(OUTSIDE));
                return call_before.is_some() || to.is_none();
            }
            _ => {}
        }
        true
    }
}

/// The calls since the last frame outside the program.
fn inside(callers: &[InstructionIndex]) -> &[InstructionIndex] {
    callers.rsplit(|caller| *caller == OUTSIDE).next().unwrap_or_default()
}
