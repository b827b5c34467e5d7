//! Guesses how often each block and call ran, from samples without branch records.
//!
//! A timer's samples measure time, and a compiler wants executions. All instructions of a basic
//! block run equally often, so a block's count is taken to be its samples per instruction.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::counters::RangeAndBranchCounts;
use super::increase;
use crate::model::code::program::{Flow, FunctionPart, InstructionIndex, Program};
use crate::model::sample::trace::Trace;

/// The count of a block with one sample on each instruction. It is above 1 so that fractions are
/// not rounded away.
const PER_SAMPLE: u64 = 1000;

/// What the samples show of a program.
#[derive(Default)]
struct SampleHits {
    /// The samples on each instruction.
    hits: BTreeMap<InstructionIndex, u64>,
    /// For each call that is in a stack, the samples below it, by the entry of the function there.
    /// `None` stands for all that is outside the program.
    calls: BTreeMap<InstructionIndex, BTreeMap<Option<InstructionIndex>, u64>>,
}

/// `addresses` has the link-time address of each of the trace's frames that is in the program.
pub fn counts(trace: &Trace, addresses: &[Option<u64>], program: &Program) -> RangeAndBranchCounts {
    let evidence = SampleHits::gather(trace, addresses, program);
    let mut counts = RangeAndBranchCounts::default();
    for part in &program.parts {
        let instructions = program.within(&part.addresses);
        if evidence.hits.range(instructions.clone()).next().is_none() {
            continue;
        }
        for block in blocks(part, instructions, program) {
            let count = evidence.count_of(&block);
            if count > 0 {
                counts.ranges.insert((block.start, block.end - 1), count);
                block.for_each(|index| evidence.add_call(index, count, program, &mut counts));
            }
        }
    }
    add_unseen_entries(&mut counts, program);
    counts
}

impl SampleHits {
    fn gather(trace: &Trace, addresses: &[Option<u64>], program: &Program) -> Self {
        let entry_of = |index| program.find(program.part_of(index)?.addresses.start);
        let site = |address: &Option<u64>| program.find((*address)?);
        let call = |address: &Option<u64>| program.call_ending_at((*address)?);
        let sites = Vec::from_iter(addresses.iter().map(site));
        let calls = Vec::from_iter(addresses.iter().map(call));
        let inner = sites.iter().zip(&calls).map(|(site, call)| entry_of(call.or(*site)?));
        let entries = Vec::from_iter(inner);

        let mut evidence = Self::default();
        let mut pairs = FxHashMap::<(InstructionIndex, Option<InstructionIndex>), u64>::default();
        // The samples of a recording's other events have no count.
        for sample in trace.samples().filter(|sample| sample.count > 0) {
            let mut stack = sample.stack;
            if let Some(sampled) = sites[stack[0] as usize] {
                increase(evidence.hits.entry(sampled).or_default(), sample.count);
                if program.is_in_prologue_or_epilogue(sampled) {
                    stack = &stack[1..];
                }
            }
            for pair in stack.windows(2) {
                if let Some(call) = calls[pair[1] as usize] {
                    increase(
                        pairs.entry((call, entries[pair[0] as usize])).or_default(),
                        sample.count,
                    );
                }
            }
        }
        for ((call, callee), samples) in pairs {
            evidence.calls.entry(call).or_default().insert(callee, samples);
        }
        evidence
    }

    fn count_of(&self, block: &Range<InstructionIndex>) -> u64 {
        let hits =
            self.hits.range(block.clone()).fold(0u64, |sum, (_, it)| sum.saturating_add(*it));
        // A call that is in a stack has run, however quick its own block is.
        let has_run = self.calls.range(block.clone()).next().is_some();
        (hits.saturating_mul(PER_SAMPLE) / block.len() as u64).max(has_run.into())
    }

    /// Counts an instruction that calls or jumps to a function. Only stacks show whom an indirect
    /// call reaches, and its count is shared out by their samples.
    fn add_call(
        &self,
        from: InstructionIndex,
        count: u64,
        program: &Program,
        counts: &mut RangeAndBranchCounts,
    ) {
        let instruction = program.at(from);
        if !matches!(instruction.flow, Flow::Call | Flow::Jump) {
            return;
        }
        if let Some(target) = instruction.target() {
            let entry = program.find(target).filter(|target| program.callee(*target).is_some());
            counts.branches.extend(entry.map(|entry| ((Some(from), entry), count)));
        } else if let Some(callees) = self.calls.get(&from) {
            let all: f64 = callees.values().map(|samples| *samples as f64).sum();
            for (entry, samples) in callees.iter().filter_map(|(it, n)| Some(((*it)?, *n))) {
                let share = count as f64 * samples as f64 / all;
                counts.branches.insert((Some(from), entry), share.ceil() as u64);
            }
        }
    }
}

/// A function was entered as often as its first block ran, whether or not its callers were seen.
fn add_unseen_entries(counts: &mut RangeAndBranchCounts, program: &Program) {
    let mut seen = FxHashMap::<InstructionIndex, u64>::default();
    for (&(_, entry), &count) in &counts.branches {
        increase(seen.entry(entry).or_default(), count);
    }
    for (&(first, _), &count) in &counts.ranges {
        let unseen = count.saturating_sub(seen.get(&first).copied().unwrap_or(0));
        if unseen > 0 && program.callee(first).is_some() {
            counts.branches.insert((None, first), unseen);
        }
    }
}

/// The basic blocks of a function's part: one ends at each branch, and one starts at each target.
fn blocks(
    part: &FunctionPart,
    instructions: Range<InstructionIndex>,
    program: &Program,
) -> Vec<Range<InstructionIndex>> {
    let mut starts = vec![instructions.start, instructions.end];
    for index in instructions {
        let instruction = program.at(index);
        if !matches!(instruction.flow, Flow::Straight | Flow::Call) {
            let target = instruction.target().filter(|target| part.addresses.contains(target));
            starts.push(index + 1);
            starts.extend(target.and_then(|target| program.find(target)));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
