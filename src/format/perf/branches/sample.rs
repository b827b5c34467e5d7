//! Ends a sample at its line of branch records, and adds it to the trace.

use super::BranchScriptReader;
use crate::format::perf::address_cache::MappingState;
use crate::format::perf::problem::{HEADING_OR_FRAME, ScriptError, TOO_LONG};
use crate::format::perf::{MAX_ENTRIES, line};
use crate::model::sample::trace::{Sample, SampleNote, Trace, TraceAddress, is_kernel_address};

/// A sampled address is at most this far from the target of the newest branch.
const MAX_DISTANCE_FROM_BRANCH: u64 = 1 << 14;

/// How much a line of branch records holds. A last line that holds less than the one before it
/// was cut short.
#[derive(Clone, Copy, Default)]
pub struct LineExtent {
    records: usize,
    fields_of_last_record: usize,
}

impl LineExtent {
    fn is_less_than(self, previous: Self) -> bool {
        self.records < previous.records
            || self.fields_of_last_record < previous.fields_of_last_record
    }
}

impl BranchScriptReader {
    pub(super) fn sample(
        &mut self,
        columns: &[u8],
        text: &[u8],
        is_ended: bool,
    ) -> Result<(), ScriptError> {
        if !columns.trim_ascii().is_empty() && !line::are_registers(columns) {
            // With an address of its own it has no stack, so earlier lines were other samples.
            // But a `srcline` column breaks its sample's line in two.
            let is_second_line =
                line::is_source_position(columns) && line::process_ids(columns).next().is_none();
            self.drop_lines(is_second_line.into());
            if !is_second_line {
                self.process = self.mappings.process_in(columns);
            }
        } else if self.stack.may_start_with_heading {
            return Err(HEADING_OR_FRAME);
        }
        let Self { records, build_id_files, trace, .. } = self;
        records.clear();
        let is_whole = line::branches(text, |from, to| {
            records.push((build_id_files.resolve(from, trace), build_id_files.resolve(to, trace)));
        });
        if self.records.len() > MAX_ENTRIES {
            return Err(TOO_LONG);
        }
        let extent = LineExtent {
            records: self.records.len(),
            fields_of_last_record: line::last_fields(text),
        };
        let previous = std::mem::replace(&mut self.previous_extent, extent);
        let has_stack = !self.stack.frames.is_empty();
        if self.trace.distinct_samples() == 0 {
            self.trace.has_stacks = has_stack;
        }
        let count = self.count.take().unwrap_or(1);
        if !is_ended && (!is_whole || extent.is_less_than(previous)) {
            self.trace.tally.add(SampleNote::CutShort, count);
        } else if self.records.is_empty() {
            self.trace.tally.add(SampleNote::NoBranches, count);
        } else if self.trace.has_stacks && !has_stack {
            self.trace.tally.add(SampleNote::NoStack, count);
        } else {
            if !is_whole {
                self.trace.tally.add(SampleNote::DamagedRecord, count);
            }
            self.keep(count);
        }
        self.stack.clear();
        self.process = None;
        Ok(())
    }

    fn keep(&mut self, count: u64) {
        self.index_branches();
        self.frame_indexes.clear();
        if self.trace.has_stacks {
            self.recognize_offsets();
            self.index_frames();
        }
        self.trace.add(Sample {
            stack: &self.frame_indexes,
            branches: &self.branch_indexes,
            event: 0,
            tags: 0,
            count,
            period: None,
        });
    }

    fn index_branches(&mut self) {
        let mut place = self.mappings.placer(self.process);
        let state = MappingState { events: self.mappings.events, process: self.process };
        self.branch_indexes.clear();
        self.branch_indexes.extend(self.records.iter().map(|&(from, to)| {
            let mut find = || self.trace.branches.insert_full((place(from), place(to))).0;
            if from.file.is_some() || to.file.is_some() {
                return find() as u32;
            }
            self.recent_branches.get(state, (from.value, to.value), find)
        }));
    }

    /// The sampled address is near the newest branch's target, either as it stands or as an offset.
    fn recognize_offsets(&mut self) {
        let sampled = &mut self.stack.frames[0];
        // The kernel's addresses are never printed as offsets.
        if is_kernel_address(sampled.address.value) {
            return;
        }
        let is_near =
            |target: u64| sampled.address.value.abs_diff(target) < MAX_DISTANCE_FROM_BRANCH;
        let (_, target_address) = self.records[0];
        let (_, target_place) = self.trace.branches[self.branch_indexes[0] as usize];
        if is_near(target_address.value) {
            self.stacks_are_offsets = false;
        } else if let TraceAddress::Mapped(_, offset) = target_place
            && is_near(offset)
        {
            self.stacks_are_offsets = true;
        }
        // So it is also in that target's file.
        if let TraceAddress::Offset(offset) = sampled.as_offset
            && let TraceAddress::Mapped(file, _) = target_place
        {
            sampled.as_offset = TraceAddress::Mapped(file, offset);
        }
    }

    fn index_frames(&mut self) {
        let mut place = self.mappings.placer(self.process);
        let state = MappingState { events: self.mappings.events, process: self.process };
        let Trace { frames, uncounted_frames, .. } = &mut self.trace;
        self.frame_indexes.extend(self.stack.frames.iter().map(|frame| {
            let mut find = || frames.insert_full(place(frame.address)).0;
            let index = if frame.address.file.is_some() {
                find() as u32
            } else if self.stacks_are_offsets && !is_kernel_address(frame.address.value) {
                frames.insert_full(frame.as_offset).0 as u32
            } else {
                self.recent_frames.get(state, (frame.address.value, 0), find)
            };
            if frame.may_be_several() {
                uncounted_frames.insert(index);
            }
            index
        }));
    }
}
