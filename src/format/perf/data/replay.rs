//! Follows the kernel's records in their order: what is mapped where, and where each sample fell.

use rustc_hash::FxHashMap;

use super::layout::{EventAttr, SampleFields};
use super::record::{RecordHeader, split};
use super::samples::SampleDecoder;
use super::sections::{self, LONGEST_BUILD_ID};
use super::unwind::StackUnwinder;
use crate::format::bytes::{Cursor, Result};
use crate::format::error::FormatError;
use crate::format::perf::event::{PerfEvent, Task};
use crate::format::perf::mappings::{KERNEL_PROCESS, Mappings};
use crate::format::perf::threads::ThreadNames;
use crate::model::ids::BuildId;
use crate::model::sample::trace::{
    MappedFile, ProcessMemory, RECORD_ALL_BRANCHES, SampleHead, SampleNote, Trace,
    is_kernel_address,
};

const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMMAND: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;
const LOST_SAMPLES: u32 = 13;
const KERNEL_SYMBOL: u32 = 17;
const DEFERRED_STACK: u32 = 22;

// The flags of a header mean different things in different records.
const MAPS_DATA: u16 = 1 << 13;
const HAS_BUILD_ID: u16 = 1 << 14;
const IS_EXEC: u16 = 1 << 13;
const WAS_FILTERED: u16 = 1 << 15;

#[derive(Default)]
pub struct TraceBuilder {
    layouts: Vec<EventAttr>,
    /// The index of the event that each id belongs to.
    events: FxHashMap<u64, usize>,
    trace: Trace,
    mappings: Mappings,
    threads: ThreadNames,
    samples: SampleDecoder,
    /// The latest value of each counter that samples read, by its id and perhaps its thread.
    counters: FxHashMap<(u64, Option<i64>), u64>,
    /// The kernel reports losses as they happen, and newer versions of perf repeat their sum.
    lost_as_reported: u64,
    lost_as_summed: u64,
}

impl TraceBuilder {
    pub fn add_event(&mut self, layout: EventAttr, ids: impl Iterator<Item = u64>) {
        self.events.extend(ids.map(|id| (id, self.layouts.len())));
        self.layouts.push(layout);
    }

    /// The index of a record's event, and its layout.
    fn event_of(&self, header: RecordHeader, body: &[u8]) -> Option<(usize, EventAttr)> {
        let index = match &self.layouts[..] {
            [] => return None,
            [_] => 0,
            [first, ..] => {
                let id = first.id(body, header.kind == SAMPLE);
                id.and_then(|id| self.events.get(&id).copied()).unwrap_or(0)
            }
        };
        Some((index, self.layouts[index]))
    }

    pub fn time_of(&self, header: RecordHeader, body: &[u8]) -> Option<u64> {
        let (_, layout) = self.event_of(header, body)?;
        layout.time(body, header.kind == SAMPLE)
    }

    pub fn apply(
        &mut self,
        record: &[u8],
        offset: usize,
        unwinder: &mut StackUnwinder<'_>,
    ) -> Result<()> {
        const WHAT: &str = "a count of lost samples";
        let (header, mut body) = split(record, offset)?;
        match header.kind {
            SAMPLE => {
                let (event, layout) = self.event_of(header, body.rest()).ok_or_else(|| {
                    FormatError::damaged(offset, "a sample comes before any event is described")
                })?;
                if let Some(time) = layout.time(body.rest(), true) {
                    self.trace.note_time(time);
                }
                let mut fields = layout.read(body)?;
                if let Some(copy) = &fields.stack_copy {
                    fields.unwound =
                        unwinder.unwind(copy, fields.process, &self.mappings, &mut self.trace);
                }
                self.add_sample(event as u32, &layout, &fields);
            }
            DEFERRED_STACK => {
                const WHAT: &str = "a deferred stack";
                let (cookie, chain) = (body.u64(WHAT)?, body.words(WHAT)?);
                self.samples.add_deferred(cookie, chain, &self.mappings, &mut self.trace);
            }
            KERNEL_SYMBOL => self.mappings.apply(kernel_symbol(body)?, &mut self.trace),
            MMAP | MMAP2 => {
                let is_coarse = !self.layouts.iter().any(EventAttr::has_branches);
                self.mappings.apply(mapping(header, body, is_coarse)?, &mut self.trace);
            }
            COMMAND | FORK | EXIT => {
                let event = task(header, body)?;
                self.threads.apply(&event);
                self.mappings.apply(event, &mut self.trace);
            }
            LOST => {
                let _event = body.u64(WHAT)?;
                self.lost_as_reported = self.lost_as_reported.saturating_add(body.u64(WHAT)?);
            }
            LOST_SAMPLES if header.flags & WAS_FILTERED == 0 => {
                self.lost_as_summed = self.lost_as_summed.saturating_add(body.u64(WHAT)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_sample(&mut self, event: u32, layout: &EventAttr, fields: &SampleFields<'_>) {
        let Self { threads, samples, mappings, trace, .. } = self;
        let tags = match fields.thread {
            Some(thread) => threads.tags_of(Task { process: fields.process, thread }, trace),
            None => threads.tags(None, None, trace),
        };
        let mut add = |event, period| {
            samples.add(SampleHead { event, tags, period }, layout, fields, mappings, trace);
        };
        if fields.counters.is_empty() || layout.has_branches() {
            return add(event, fields.period);
        }
        // It is a sample of each counter that has grown, and weighs that growth.
        let thread = fields.thread.filter(|_| layout.counts_by_thread());
        for &(id, value) in &fields.counters {
            let before = self.counters.insert((id, thread), value).unwrap_or(0);
            if let Some(event) = self.events.get(&id).filter(|_| value > before) {
                add(*event as u32, Some(value - before));
            }
        }
    }

    /// `names` are those that the recording gives its events.
    pub fn finish(self, names: &[String]) -> Result<Trace> {
        let mut trace = self.trace;
        self.samples.finish(&mut trace);
        let layouts = self.layouts.iter().enumerate();
        trace.events = layouts.map(|(index, layout)| layout.event(names.get(index))).collect();
        trace.tally.add(SampleNote::Lost, self.lost_as_reported.max(self.lost_as_summed));

        let has_branches = trace.has_branches();
        let filter_of = |event: u32| self.layouts[event as usize].narrow_filter();
        if !has_branches && let Some(filter) = trace.samples().find_map(|it| filter_of(it.event)) {
            let found = format!(
                "a recording with the branch filter -j {filter}, whose records cannot give counts"
            );
            return Err(FormatError::Unsupported { found, hint: RECORD_ALL_BRANCHES });
        }
        let mut used = self.layouts.iter().filter(|layout| layout.has_branches() || !has_branches);
        trace.has_stacks = used.any(EventAttr::has_stacks);
        if has_branches {
            trace.keep_samples(SampleNote::NoBranches, |sample| !sample.branches.is_empty());
        }
        if trace.has_stacks {
            trace.keep_samples(SampleNote::NoStack, |sample| !sample.stack.is_empty());
        }
        Ok(trace)
    }
}

fn id(body: &mut Cursor<'_>, what: &'static str) -> Result<i64> {
    Ok(body.u32(what)?.cast_signed().into())
}

fn mapping(header: RecordHeader, mut body: Cursor<'_>, is_coarse: bool) -> Result<PerfEvent> {
    const WHAT: &str = "a mapping";
    const EXECUTABLE: u32 = 4;
    let process = id(&mut body, WHAT)?;
    let _thread = id(&mut body, WHAT)?;
    let (start, size, offset) = (body.u64(WHAT)?, body.u64(WHAT)?, body.u64(WHAT)?);
    let mut is_code = header.flags & MAPS_DATA == 0;
    let mut build_id = None;
    if header.kind == MMAP2 {
        // Without a build id, these are the file's device and inode.
        let length = body.u32(WHAT)? as u8;
        let bytes = body.bytes(LONGEST_BUILD_ID as u64, WHAT)?;
        if header.flags & HAS_BUILD_ID != 0 {
            build_id = bytes.get(..length.into()).and_then(BuildId::new);
        }
        is_code = body.u32(WHAT)? & EXECUTABLE != 0 || is_kernel_address(start);
        let _sharing = body.u32(WHAT)?;
    }
    let mut file = MappedFile::new(sections::path(body.rest()), build_id, start);
    // Only a coarse run names generated code.
    if is_coarse && (file.is_anonymous() || file.path == "[heap]") {
        file.memory = Some(ProcessMemory { process, base: start.wrapping_sub(offset) });
    }
    Ok(if is_code {
        PerfEvent::Map { process, start, size, offset, file }
    } else {
        PerfEvent::Other
    })
}

/// Code that the kernel has generated, such as a BPF program.
fn kernel_symbol(mut body: Cursor<'_>) -> Result<PerfEvent> {
    const WHAT: &str = "a symbol of the kernel";
    const IS_REMOVED: u32 = 1 << 16;
    let (start, size) = (body.u64(WHAT)?, body.u32(WHAT)?.into());
    if body.u32(WHAT)? & IS_REMOVED != 0 {
        return Ok(PerfEvent::Other);
    }
    let file = MappedFile::new(sections::path(body.rest()), None, start);
    Ok(PerfEvent::Map { process: KERNEL_PROCESS, start, size, offset: 0, file })
}

fn task(header: RecordHeader, mut body: Cursor<'_>) -> Result<PerfEvent> {
    const WHAT: &str = "a record of a process";
    let process = id(&mut body, WHAT)?;
    if header.kind == COMMAND {
        let task = Task { process, thread: id(&mut body, WHAT)? };
        let name = sections::text(body.rest()).into_owned();
        return Ok(PerfEvent::Named { task, name, is_exec: header.flags & IS_EXEC != 0 });
    }
    let parent_process = id(&mut body, WHAT)?;
    let child = Task { process, thread: id(&mut body, WHAT)? };
    let parent = Task { process: parent_process, thread: id(&mut body, WHAT)? };
    Ok(if header.kind == FORK { PerfEvent::Fork { child, parent } } else { PerfEvent::Exit(child) })
}
