//! Probe-based profiles: a probe counts the sum of its copies, and totals are probe hits.

use rustc_hash::{FxHashMap, FxHashSet};

use super::counters::{Counters, RangeAndBranchCounts};
use super::tail_calls::TailCalls;
use super::{TraceOptions, add_call_in_caller, increase, index_or_insert};
use crate::model::code::probes::{Probe, Probes};
use crate::model::code::program::{InstructionIndex, Program};
use crate::model::sample::{Records, SampleFrame, WAS_INLINED, add_to};

/// Leaves only the probes of functions that were sampled, as LLVM does. That matters for code
/// without debug info, where an inlinee's probes stand alone, and not under their caller's.
pub fn keep_sampled(counters: &Counters, program: &mut Program) {
    if program.probes.is_none() {
        return;
    }
    let sampled = counters.hosts(program);
    let mut roots = sampled.clone();
    for part in program.parts.iter().filter(|part| sampled.contains(&part.function)) {
        roots.extend(&part.aliases);
    }
    if let Some(Probes { all, nodes, .. }) = &mut program.probes {
        all.retain(|probe| roots.contains(&nodes[probe.node as usize].root));
    }
}

/// The records of a profile without contexts.
pub fn nested(counts: &RangeAndBranchCounts, program: &Program, probes: &Probes) -> Records {
    let mut records = Records::default();
    for (index, count) in counts.covered_or_cold(program) {
        for probe in probes.at(program.at(index).address) {
            let frames = probes.frames(probe);
            let record = super::nested(&mut records, &frames, count);
            add_to(&mut record.lines, probe.location, count);
            if probe.is_entry() && frames.len() == 1 {
                increase(&mut record.head, count);
            }
        }
    }
    for (&(from, to), &count) in &counts.branches {
        let call = from.and_then(|from| probes.call_at(program.at(from).address));
        if let Some(call) = call
            && let Some(callee) = program.callee(to)
        {
            let caller = super::nested(&mut records, &probes.frames(call), 0);
            caller.add_target(call.index(), callee, count);
        }
    }
    for record in records.values_mut() {
        record.raise_lines();
    }
    records
}

/// The records of a context-sensitive profile.
pub fn with_contexts(
    counters: &Counters,
    program: &Program,
    probes: &Probes,
    options: &TraceOptions,
) -> Records {
    let tail_calls = options.infer_missing_frames.then(|| TailCalls::new(counters, program));
    let mut contexts =
        ProbeContexts { program, probes, options, tail_calls, records: Records::default() };
    let mut sampled = FxHashSet::default();
    for (callers, counts) in &counters.by_callers {
        let mut callers = callers.to_vec();
        options.shorten(&mut callers);
        // All probes of a node are in one context.
        let mut known = FxHashMap::default();
        let mut record_of = |contexts: &mut ProbeContexts<'_>,
                             index: InstructionIndex,
                             probe: &Probe| {
            *known.entry(probe.node).or_insert_with(|| contexts.record_of(&callers, index, probe))
        };
        for (index, count) in counts.covered() {
            for probe in probes.at(program.at(index).address).filter(|probe| !probe.is_call) {
                let record_index = record_of(&mut contexts, index, probe);
                sampled.insert((record_index, probe.node));
                contexts.count_block(record_index, probe, count);
            }
        }
        for (&(from, to), &count) in &counts.branches {
            let Some(from) = from else { continue };
            let Some(call) = probes.call_at(program.at(from).address) else { continue };
            let record_index = record_of(&mut contexts, from, call);
            let caller = &mut contexts.records[record_index];
            caller.add_line(call.index(), count);
            if let Some(callee) = program.callee(to) {
                caller.add_target(call.location, callee, count);
            }
        }
    }
    // The compiler takes a missing probe for unknown, and one with a count of 0 for cold.
    for (record_index, node) in sampled {
        for location in &probes.nodes[node as usize].locations {
            contexts.records[record_index].lines.entry(*location).or_default();
        }
    }
    contexts.records
}

struct ProbeContexts<'a> {
    program: &'a Program,
    probes: &'a Probes,
    options: &'a TraceOptions,
    tail_calls: Option<TailCalls<'a>>,
    records: Records,
}

impl ProbeContexts<'_> {
    /// The index of the record of a probe at an instruction.
    fn record_of(
        &mut self,
        callers: &[InstructionIndex],
        instruction: InstructionIndex,
        probe: &Probe,
    ) -> usize {
        let completed =
            self.tail_calls.as_mut().map(|tail_calls| tail_calls.complete(callers, instruction));
        let mut frames: Vec<SampleFrame> = Vec::new();
        for call in completed.as_deref().unwrap_or(callers) {
            match self.probes.call_at(self.program.at(*call).address) {
                Some(call) => self.probes.descend(&mut frames, call),
                // The context starts anew below a call that has no probe.
                None => frames.clear(),
            }
        }
        self.probes.descend(&mut frames, probe);
        let index = index_or_insert(&mut self.records, &self.options.context(frames));
        if self.probes.is_inlined(probe) {
            self.records[index].attributes |= WAS_INLINED;
        }
        index
    }

    fn count_block(&mut self, record_index: usize, probe: &Probe, count: u64) {
        let Some((context, record)) = self.records.get_index_mut(record_index) else { return };
        record.add_line(probe.location, count);
        if probe.is_entry() {
            increase(&mut record.head, count);
            if self.probes.is_inlined(probe) {
                let context = context.clone();
                add_call_in_caller(&mut self.records, &context, count);
            }
        }
    }
}
