//! Follows the kernel's records in their order: what is mapped where, and where each sample fell.

use rustc_hash::FxHashMap;

use super::layout::{Fields, Layout};
use super::records::{self, Header};
use super::sections::{self, LONGEST_BUILD_ID};
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::error::FormatError;
use crate::format::perf::event::Event;
use crate::format::perf::mappings::Mappings;
use crate::format::perf::recent::{Recent, Space};
use crate::model::ids::BuildId;
use crate::model::sample::trace::{MappedFile, Remark, Sample, Trace, is_kernel_address};

const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMMAND: u32 = 3;
const FORK: u32 = 7;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;
const LOST_SAMPLES: u32 = 13;

// The flags of a header mean different things in different records.
const MAPS_DATA: u16 = 1 << 13;
const HAS_BUILD_ID: u16 = 1 << 14;
const IS_EXEC: u16 = 1 << 13;
const WAS_FILTERED: u16 = 1 << 15;

/// From here up, an entry of a stack is no address. It says whose frames follow.
const FIRST_MARK: u64 = -4095i64 as u64;

#[derive(Default)]
pub struct Replay {
    pub layouts: Vec<Layout>,
    /// The index of the event that each id belongs to.
    events: FxHashMap<u64, usize>,
    trace: Trace,
    mappings: Mappings,
    recent_frames: Recent,
    recent_branches: Recent,
    /// The kernel reports losses as they happen, and newer versions of perf repeat their sum.
    lost_as_reported: u64,
    lost_as_summed: u64,
    /// The latest sample's stack and branches. The buffers are kept between samples.
    stack: Vec<u32>,
    branches: Vec<u32>,
}

impl Replay {
    pub fn add_event(&mut self, layout: Layout, ids: impl Iterator<Item = u64>) {
        self.events.extend(ids.map(|id| (id, self.layouts.len())));
        self.layouts.push(layout);
    }

    /// The index of a record's event, and its layout.
    fn event_of(&self, header: Header, body: &[u8]) -> Option<(usize, Layout)> {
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

    pub fn time_of(&self, header: Header, body: &[u8]) -> Option<u64> {
        let (_, layout) = self.event_of(header, body)?;
        layout.time(body, header.kind == SAMPLE)
    }

    pub fn apply(&mut self, record: &[u8], offset: usize) -> Result<()> {
        const WHAT: &str = "a count of lost samples";
        let (header, mut body) = records::split(record, offset)?;
        match header.kind {
            SAMPLE => {
                let (event, layout) = self.event_of(header, body.rest()).ok_or_else(|| {
                    FormatError::damaged(offset, "a sample comes before any event is described")
                })?;
                self.add_sample(event as u32, &layout, &layout.read(body)?);
            }
            MMAP | MMAP2 => self.mappings.apply(mapping(header, body)?, &mut self.trace),
            COMMAND | FORK => self.mappings.apply(task(header, body)?, &mut self.trace),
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

    fn add_sample(&mut self, event: u32, layout: &Layout, fields: &Fields<'_>) {
        let Self { trace, mappings, stack, branches, .. } = self;
        let space = Space { events: mappings.events, process: Some(fields.process) };
        let place = |address| mappings.place_exactly(fields.process, address);
        let ends = fields.branches.iter();
        let ends = ends.map(|branch| (little_endian(&branch[..8]), little_endian(&branch[8..16])));

        branches.clear();
        if layout.has_branches() {
            branches.extend(ends.clone().map(|(from, to)| {
                let find = || trace.branches.insert_full((place(from), place(to))).0;
                self.recent_branches.get(space, (from, to), find)
            }));
        }
        let mut frame = |address| {
            let find = || trace.frames.insert_full(place(address)).0;
            self.recent_frames.get(space, (address, 0), find)
        };
        let chain = fields.chain.iter().map(|entry| little_endian(entry));
        let mut chain = chain.filter(|entry| *entry < FIRST_MARK).peekable();
        stack.clear();
        if layout.are_branches_calls() {
            while let Some(address) = chain.next_if(|address| is_kernel_address(*address)) {
                stack.push(frame(address));
            }
            stack.extend(chain.next().map(&mut frame));
            // A stack holds addresses that lie past the start of their calls.
            stack.extend(ends.map(|(call, _)| frame(call.wrapping_add(1))));
        } else if layout.has_stacks() || branches.is_empty() {
            stack.extend(chain.map(&mut frame));
        }
        if stack.is_empty() && branches.is_empty() {
            stack.extend(fields.address.map(frame));
        }

        if stack.is_empty() && branches.is_empty() {
            trace.tally.add(Remark::NoStack, 1);
        } else {
            trace.add(Sample { stack, branches, event, count: 1 });
        }
    }

    /// `names` are those that the recording gives its events.
    pub fn finish(self, names: &[String]) -> Trace {
        let mut trace = self.trace;
        let name = |(index, layout): (usize, &Layout)| {
            let name = names.get(index).map(String::as_str).or(layout.usual_name);
            name.map_or_else(|| format!("event {}", index + 1), str::to_owned)
        };
        trace.events = self.layouts.iter().enumerate().map(name).collect();
        trace.rates = self.layouts.iter().map(|layout| layout.rate).collect();
        trace.tally.add(Remark::Lost, self.lost_as_reported.max(self.lost_as_summed));

        let has_branches = trace.has_branches();
        let mut used = self.layouts.iter().filter(|layout| layout.has_branches() || !has_branches);
        trace.has_stacks = used.any(Layout::has_stacks);
        if has_branches {
            trace.keep_samples(Remark::NoBranches, |sample| !sample.branches.is_empty());
        }
        if trace.has_stacks {
            trace.keep_samples(Remark::NoStack, |sample| !sample.stack.is_empty());
        }
        trace
    }
}

fn id(body: &mut Cursor<'_>, what: &'static str) -> Result<i64> {
    Ok(body.u32(what)?.cast_signed().into())
}

fn mapping(header: Header, mut body: Cursor<'_>) -> Result<Event> {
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
    let file = MappedFile { path: sections::path(body.rest()), build_id };
    Ok(if is_code { Event::Map { process, start, size, offset, file } } else { Event::Other })
}

fn task(header: Header, mut body: Cursor<'_>) -> Result<Event> {
    const WHAT: &str = "a record of a process";
    let process = id(&mut body, WHAT)?;
    Ok(match (header.kind, id(&mut body, WHAT)?) {
        (FORK, parent) if parent != process => Event::Fork { child: process, parent },
        (COMMAND, _) if header.flags & IS_EXEC != 0 => Event::Exec { process },
        _ => Event::Other,
    })
}
