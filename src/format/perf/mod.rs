//! The text that `perf script` prints for samples with branch records.
//!
//! `perf script -F` chooses the columns, and their order is fixed. Without a stack a sample is
//!
//! ```text
//! HEADING IP SYM (DSO)
//!   SRCLINE REGISTERS RECORDS MORE
//! ```
//!
//! on one line, which only `srcline` breaks. With a stack it is
//!
//! ```text
//! HEADING
//! <tab>IP SYM (DSO)
//!   SRCLINE (inlined)
//! <tab>...
//!  REGISTERS RECORDS MORE
//! ```
//!
//! The heading has the command, ids, time, period, event and so on. Many of those read as
//! hexadecimal, so it is the tab that marks a frame. Only in a script without such tabs are other
//! lines taken for frames, as `llvm-profgen` takes them.

mod address;
mod event;
mod line;
mod mappings;
mod recent;
mod stack;

use std::io::Read;

use rustc_hash::FxHashMap;

use super::error::FormatError;
use super::text::{Lines, StreamError};
use crate::model::ids::BuildId;
use crate::model::sample::trace::{MappedFile, Place, Remark, Sample, Trace};
use address::{Address, Spelled};
use event::Event;
use mappings::{Mapping, Mappings};
use recent::Recent;
use stack::Stack;

/// The most addresses in a stack, and the most branch records in a sample.
const MAX_ENTRIES: usize = 4096;
/// A sampled address is at most this far from the target of the newest branch.
const STRAIGHT_RUN: u64 = 1 << 14;

pub fn is_certain<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    lines.filter(|line| !line.starts_with("# ")).map(str::as_bytes).any(|line| {
        let event = event::split(line).and_then(|(_, text)| event::parse(text));
        matches!(event, Some(Event::Map { .. }))
            || line::split_branches(line).is_some_and(|(_, records)| line::has_record(records))
    })
}

/// Whether most lines are those of samples without branch records.
pub fn is_likely<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let is_time = |word: &str| {
        word.strip_suffix(':').and_then(|time| time.split_once('.')).is_some_and(|(_, fraction)| {
            fraction.len() >= 6 && line::decimal(fraction.as_bytes()).is_some()
        })
    };
    let (sampled, other): (Vec<_>, Vec<_>) =
        lines.filter(|line| !line.trim().is_empty() && !line.starts_with('#')).partition(|line| {
            let frame = line::frame(line.as_bytes()).filter(|_| line.starts_with([' ', '\t']));
            frame.is_some_and(|frame| frame.address.value >= 0x400) || line.split(' ').any(is_time)
        });
    sampled.len() > other.len()
}

pub fn read(source: impl Read) -> Result<Trace, StreamError> {
    let mut lines = Lines::new(source);
    let mut reader = Reader::default();
    while let Some((number, line, is_ended)) = lines.next_bytes()? {
        reader
            .line(line, is_ended)
            .map_err(|(problem, hint)| StreamError::at(number, problem, hint))?;
    }
    reader.abandon_sample(Remark::CutShort);
    match reader.trace.distinct_samples() {
        0 => Err(StreamError::Format(FormatError::NoBranches)),
        _ => Ok(reader.trace),
    }
}

type Problem = (&'static str, &'static str);

const PRINT_AGAIN: &str =
    "print the script again with `perf script --show-mmap-events -F pid,ip,brstack`";
const TOO_LONG: Problem =
    ("the sample is past the limit of 4,096 stack addresses or branch records", PRINT_AGAIN);
const SYMBOLIC: Problem =
    ("the branch records are symbols, as `brstacksym` prints them, and not addresses", PRINT_AGAIN);
const HEADING_OR_FRAME: Problem = (
    "the stack above has lost its tabs, so its first line could be an address, or a column such \
     as the period or the command",
    PRINT_AGAIN,
);
const HEADING_OR_COUNT: Problem =
    ("the number could be a repeat count, or a column such as the command or an id", PRINT_AGAIN);
const FRAME_OR_COUNT: Problem = (
    "the number follows another, so it could be a repeat count or an address",
    "indent the addresses of a stack with a tab, as perf does",
);

#[derive(Default)]
struct Reader {
    trace: Trace,
    mappings: Mappings,
    events: u64,
    recent_frames: Recent,
    recent_branches: Recent,
    /// The latest file with each path.
    paths: FxHashMap<Vec<u8>, u32>,
    owners: Owners,
    /// Whether events have columns before them, as they do when samples have a process id.
    has_columns: bool,
    /// Whether a frame has come with its tab. After that no line without one is a frame.
    has_tabs: bool,
    /// Some versions of perf print a stack as offsets in files.
    stacks_are_offsets: bool,

    count: Option<u64>,
    process: Option<i64>,
    stack: Stack,
    records: Vec<(Address, Address)>,
    /// Of the last sample: its number of records, and of fields in a record.
    usual_shape: (usize, usize),
    frame_indexes: Vec<u32>,
    branch_indexes: Vec<u32>,
}

/// The file that each build id before an address stands for.
#[derive(Default)]
struct Owners(FxHashMap<Vec<u8>, u32>);

impl Owners {
    #[inline]
    fn resolve(&mut self, Spelled { build_id, value }: Spelled<'_>, trace: &mut Trace) -> Address {
        let owner = (!build_id.is_empty()).then(|| self.file(build_id, trace));
        Address { owner, value }
    }

    fn file(&mut self, digits: &[u8], trace: &mut Trace) -> u32 {
        if let Some(known) = self.0.get(digits) {
            return *known;
        }
        let file = MappedFile {
            path: format!("build id {}", String::from_utf8_lossy(digits)),
            build_id: hex::decode(digits).ok().and_then(|id| BuildId::new(&id)),
        };
        let index = trace.files.insert_full(file).0 as u32;
        self.0.insert(digits.to_vec(), index);
        index
    }
}

impl Reader {
    fn line(&mut self, line: &[u8], is_ended: bool) -> Result<(), Problem> {
        if let Some(value) = line::bare_frame(line) {
            self.note_tab();
            return self.push(Address { owner: None, value }, Place::Offset(value));
        }
        if line.trim_ascii_start().is_empty() {
            self.abandon_sample(Remark::NoBranches);
            return Ok(());
        }
        if self.is_comment(line) || line::is_source_code(line) {
            return Ok(());
        }
        if let Some((columns, records)) = line::split_branches(line) {
            return self.sample(columns, records, is_ended);
        }
        if line[0] == b'\t'
            && let Some(frame) = line::frame(line)
        {
            self.note_tab();
            return self.frame(&frame, line);
        }
        match event::split(line) {
            Some((columns, event)) => self.event(columns, event, is_ended),
            None => self.other_line(line, is_ended),
        }
    }

    /// A command's name can begin with `#` too.
    fn is_comment(&self, line: &[u8]) -> bool {
        match line.trim_ascii_start() {
            [b'#', next, ..] if next.is_ascii_whitespace() => true,
            [b'#', ..] => {
                let is_event = event::split(line).is_some_and(|(before, _)| before.ends_with(b" "));
                !self.has_columns && !is_event
            }
            _ => false,
        }
    }

    /// A heading, a repeat count, a source position, or a frame without its tab.
    fn other_line(&mut self, line: &[u8], is_ended: bool) -> Result<(), Problem> {
        if line::has_symbolic_records(line) {
            return Err(SYMBOLIC);
        }
        let process = self.known_process(line);
        let is_within_stack = !self.stack.frames.is_empty();
        if let Some(count) = self.repeat_count(line)? {
            self.abandon_sample(Remark::NoBranches);
            if self.count.replace(count).is_some() && !self.has_tabs {
                return Err(FRAME_OR_COUNT);
            }
        } else if let Some(frame) = self.frame_without_tab(line).filter(|_| process.is_none()) {
            if frame.address.build_id.is_empty() {
                self.stack.align(frame.span.clone());
            }
            return self.frame(&frame, line);
        } else if !is_ended && !is_within_stack {
            self.trace.tally.add(Remark::CutShort, self.count.take().unwrap_or(1));
        } else if is_within_stack && process.is_none() && line::is_source_position(line) {
            if line::is_marked_inlined(line) {
                self.stack.mark_inlined();
            }
        } else if !is_within_stack || process.is_some() || line.ends_with(b" ") {
            self.abandon_sample(Remark::NoBranches);
            self.process = process;
        }
        Ok(())
    }

    /// Tools that add up equal samples put their number on a line of its own. A heading can be just
    /// a number too, but perf pads its columns and ends each with a space.
    fn repeat_count(&self, line: &[u8]) -> Result<Option<u64>, Problem> {
        let digits = line.trim_ascii_end();
        let Some(number) = line::decimal(digits) else { return Ok(None) };
        let could_be_id = line::ID_WIDTHS.contains(&digits.len());
        let is_known_id = self.known_process(line).is_some();
        if !line.ends_with(b" ") {
            // An editor may have taken the space.
            if !self.has_columns || !could_be_id {
                return Ok(Some(number));
            }
            return if is_known_id { Ok(None) } else { Err(HEADING_OR_COUNT) };
        }
        if self.has_columns || is_known_id || digits.len() >= line::PERIOD_WIDTH {
            Ok(None)
        } else if self.events > 0 {
            // Events have the command and the ids whenever samples do.
            Ok(Some(number))
        } else if could_be_id {
            Ok(None)
        } else {
            Err(HEADING_OR_COUNT)
        }
    }

    fn frame_without_tab<'a>(&self, line: &'a [u8]) -> Option<line::Frame<'a>> {
        if self.has_tabs {
            return None;
        }
        let frame = line::frame(line)?;
        let has_more = frame.span.end < line.len();
        let starts_with_id = line::process_ids(&line[..frame.span.end]).next().is_some();
        let is_heading = line.trim_ascii_end().ends_with(b":")
            || has_more && (frame.span.start == 0 || starts_with_id);
        (!is_heading).then_some(frame)
    }

    /// The first tab shows that the line before it was a heading, however it read.
    #[inline]
    fn note_tab(&mut self) {
        if !self.has_tabs {
            self.has_tabs = true;
            self.drop_lines(1);
        }
    }

    /// Counts what was read as a stack as samples of one line each, but for the last `spared`.
    fn drop_lines(&mut self, spared: usize) {
        let samples = self.stack.frames.len().saturating_sub(spared);
        self.trace.tally.add(Remark::NoBranches, samples as u64);
        self.stack.clear();
    }

    /// The last, since a number in the command's name comes before the id.
    fn known_process(&self, columns: &[u8]) -> Option<i64> {
        line::process_ids(columns).filter_map(|id| self.mappings.process_of(id)).last()
    }

    fn event(&mut self, columns: &[u8], text: &[u8], is_ended: bool) -> Result<(), Problem> {
        self.has_columns |= !columns.trim_ascii().is_empty();
        self.events += 1;
        match event::parse(text) {
            Some(Event::Map { process, start, size, offset, file }) => {
                let path = file.path.clone().into_bytes();
                let file = self.trace.files.insert_full(file).0 as u32;
                self.paths.insert(path, file);
                let end = start.saturating_add(size);
                self.mappings.map(process, Mapping { start, end, offset, file });
            }
            Some(Event::Fork { child, parent }) => self.mappings.fork(child, parent),
            Some(Event::Exec { process }) => self.mappings.exec(process),
            Some(Event::Thread { process, thread }) => self.mappings.add_thread(process, thread),
            None if is_ended => return Err(("the mmap event is damaged", PRINT_AGAIN)),
            Some(Event::Other) | None => {}
        }
        Ok(())
    }

    fn frame(&mut self, frame: &line::Frame<'_>, line: &[u8]) -> Result<(), Problem> {
        let address = self.owners.resolve(frame.address, &mut self.trace);
        let as_offset = match frame.path.map(|path| self.paths.get(path)) {
            Some(Some(file)) => Place::Mapped(*file, address.value),
            Some(None) => Place::Unmapped(u64::MAX),
            None => Place::Offset(address.value),
        };
        self.push(address, as_offset)?;
        if line::is_marked_inlined(line) {
            self.stack.mark_inlined();
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, address: Address, as_offset: Place) -> Result<(), Problem> {
        if self.stack.frames.len() == MAX_ENTRIES {
            if self.trace.has_stacks {
                return Err(TOO_LONG);
            }
            self.drop_lines(0);
        }
        self.stack.push(address, as_offset);
        Ok(())
    }

    fn abandon_sample(&mut self, reason: Remark) {
        if !self.stack.frames.is_empty() {
            self.trace.tally.add(reason, self.count.take().unwrap_or(1));
            self.stack.clear();
            self.process = None;
        }
    }

    fn sample(&mut self, columns: &[u8], text: &[u8], is_ended: bool) -> Result<(), Problem> {
        if !columns.trim_ascii().is_empty() && !line::are_registers(columns) {
            // With an address of its own it has no stack, so earlier lines were other samples.
            // But a `srcline` column breaks its sample's line in two.
            let is_second_line =
                line::is_source_position(columns) && line::process_ids(columns).next().is_none();
            self.drop_lines(is_second_line.into());
            if !is_second_line {
                self.process = self.known_process(columns);
            }
        } else if self.stack.may_start_with_heading {
            return Err(HEADING_OR_FRAME);
        }
        let Self { records, owners, trace, .. } = self;
        records.clear();
        let is_whole = line::branches(text, |from, to| {
            records.push((owners.resolve(from, trace), owners.resolve(to, trace)));
        });
        if self.records.len() > MAX_ENTRIES {
            return Err(TOO_LONG);
        }
        let shape = (self.records.len(), line::last_fields(text));
        let usual = std::mem::replace(&mut self.usual_shape, shape);
        let has_stack = !self.stack.frames.is_empty();
        if self.trace.distinct_samples() == 0 {
            self.trace.has_stacks = has_stack;
        }
        let count = self.count.take().unwrap_or(1);
        if !is_ended && (!is_whole || shape.0 < usual.0 || shape.1 < usual.1) {
            self.trace.tally.add(Remark::CutShort, count);
        } else if self.records.is_empty() {
            self.trace.tally.add(Remark::NoBranches, count);
        } else if self.trace.has_stacks && !has_stack {
            self.trace.tally.add(Remark::NoStack, count);
        } else {
            if !is_whole {
                self.trace.tally.add(Remark::DamagedRecord, count);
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
            count,
        });
    }

    fn index_branches(&mut self) {
        let mut place = self.mappings.placer(self.process);
        let space = (self.events, self.process);
        self.branch_indexes.clear();
        self.branch_indexes.extend(self.records.iter().map(|&(from, to)| {
            let mut find = || self.trace.branches.insert_full((place(from), place(to))).0;
            if from.owner.or(to.owner).is_some() {
                return find() as u32;
            }
            self.recent_branches.get(space, (from.value, to.value), find)
        }));
    }

    /// The sampled address is near the newest branch's target, either as it stands or as an offset.
    fn recognize_offsets(&mut self) {
        let sampled = &mut self.stack.frames[0];
        let is_near = |target: u64| sampled.address.value.abs_diff(target) < STRAIGHT_RUN;
        let newest = self.trace.branches[self.branch_indexes[0] as usize].1;
        match newest {
            _ if is_near(self.records[0].1.value) => self.stacks_are_offsets = false,
            Place::Mapped(_, offset) if is_near(offset) => self.stacks_are_offsets = true,
            _ => {}
        }
        if let (Place::Offset(offset), Place::Mapped(file, _)) = (sampled.as_offset, newest) {
            sampled.as_offset = Place::Mapped(file, offset);
        }
    }

    fn index_frames(&mut self) {
        let mut place = self.mappings.placer(self.process);
        let space = (self.events, self.process);
        let Trace { frames, uncounted_frames, .. } = &mut self.trace;
        self.frame_indexes.extend(self.stack.frames.iter().map(|frame| {
            let mut find = || frames.insert_full(place(frame.address)).0;
            let index = if frame.address.owner.is_some() {
                find() as u32
            } else if self.stacks_are_offsets {
                frames.insert_full(frame.as_offset).0 as u32
            } else {
                self.recent_frames.get(space, (frame.address.value, 0), find)
            };
            if frame.may_be_several() {
                uncounted_frames.insert(index);
            }
            index
        }));
    }
}
