//! The text that `perf script` prints for samples without branch records.
//!
//! A sample without a stack is one line, `HEADING IP SYM (DSO)`. With a stack it is
//!
//! ```text
//! HEADING
//! <tab>IP SYM (DSO)
//! <tab>...
//! <blank line>
//! ```

mod columns;
mod heading;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::address::Address;
use super::deferred::{Deferred, DeferredSample};
use super::mappings::Mappings;
use super::problem::{DAMAGED_MAP, ScriptError, TOO_LONG, UNREADABLE_FRAME, UNREADABLE_SAMPLE};
use super::threads::ThreadNames;
use super::{MAX_ENTRIES, event, line};
use crate::format::error::FormatError;
use crate::model::sample::trace::{
    MappedFile, PrintedSymbol, SampleHead, SampleNote, Trace, TraceAddress, is_kernel_address,
    is_perf_map,
};
use columns::{ADDRESS_WIDTH, PrintedFile, PrintedFrame};
use heading::Heading;

/// Where in a sample the reader is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum SampleState {
    #[default]
    Between,
    AfterHeading,
    /// A heading had an address. That is the sample's, unless a stack follows.
    AfterAddress,
    InStack,
}

#[derive(Default)]
pub struct PlainScriptReader {
    trace: Trace,
    mappings: Mappings,
    threads: ThreadNames,
    /// What the text of each frame means. Few of them are distinct.
    frames: IndexMap<Box<[u8]>, PrintedFrame, FxBuildHasher>,
    state: SampleState,
    process: Option<i64>,
    head: SampleHead,
    /// The sample that is being read, innermost first, as indexes into `frames`.
    stack: Vec<usize>,
    /// Its lines of inlined functions, each with the depth in `stack` of their host.
    inlined: Vec<(usize, usize)>,
    /// Set if it is no sample, but the program's frames for the samples that have this cookie.
    cookie: Option<u64>,
    deferred: Deferred,
    /// Whether a frame has come with its tab. After that no line without one is a frame.
    has_tabs: bool,
    /// Some versions of perf print a stack as offsets in files.
    stacks_are_offsets: bool,
    /// The samples that have a frame outside the kernel.
    samples: u64,
    /// Those of them whose stacks are in no known file, because the script names none.
    unplaced_samples: u64,
}

impl PlainScriptReader {
    /// `is_ended` is false for a last line without a line feed, which may be cut short.
    pub fn line(&mut self, line: &[u8], is_ended: bool) -> Result<(), ScriptError> {
        if line.trim_ascii().is_empty() {
            self.end_sample();
            return Ok(());
        }
        if line.starts_with(b"# ") || line.trim_ascii() == b"#" || line::is_source_code(line) {
            return Ok(());
        }
        if !is_ended && !self.is_whole(line) {
            if !self.is_frame(line) {
                self.end_sample();
            }
            self.stack.clear();
            self.state = SampleState::Between;
            self.trace.tally.add(SampleNote::CutShort, 1);
            return Ok(());
        }
        if self.is_frame(line) {
            return self.stack_line(line);
        }
        if let Some((_, text)) = event::split(line) {
            self.end_sample();
            let event = event::parse(text).ok_or(DAMAGED_MAP)?;
            self.threads.apply(&event);
            self.mappings.apply(event, &mut self.trace);
        } else if let Some(cookie) = columns::cookie_in(line) {
            self.heading(line);
            self.cookie = Some(cookie);
        } else if let Some((heading, frame)) = columns::split_address(line) {
            self.heading(heading);
            self.state = SampleState::AfterAddress;
            self.push(frame)?;
        } else if !self.is_source_position(line) {
            // Samples either all have stacks or none has.
            if self.state == SampleState::AfterAddress {
                return Err(UNREADABLE_SAMPLE);
            }
            self.heading(line);
        }
        Ok(())
    }

    /// Where lines end in their file's name, a missing line feed alone is no sign of a cut.
    fn is_whole(&self, line: &[u8]) -> bool {
        let lacks_file = |frame: &PrintedFrame| frame.file == PrintedFile::NotPrinted;
        line.ends_with(b")") || self.frames.values().next().is_some_and(lacks_file)
    }

    /// An editor may have turned the tabs into spaces, or taken them.
    fn is_frame(&self, line: &[u8]) -> bool {
        if line[0] == b'\t' || self.has_tabs {
            return line[0] == b'\t';
        }
        let Some(frame) = line::frame(line) else { return false };
        let follows_heading =
            matches!(self.state, SampleState::AfterHeading | SampleState::InStack);
        (follows_heading || frame.span.end > ADDRESS_WIDTH + 1) && !columns::has_time(line)
    }

    fn is_source_position(&self, line: &[u8]) -> bool {
        !self.stack.is_empty()
            && line::is_source_position(line)
            && line::process_ids(line).next().is_none()
    }

    fn heading(&mut self, heading: &[u8]) {
        self.end_sample();
        self.state = SampleState::AfterHeading;
        self.process = self.mappings.process_in(heading);
        if let Some(name) = columns::event_in(heading) {
            self.head.event = self.trace.event_named(name);
        }
        if let Some(time) = columns::time_in(heading) {
            self.trace.note_time(time);
        }
        let text = String::from_utf8_lossy(heading);
        let heading = Heading::parse(&text);
        self.head.period = heading.period;
        self.head.tags = self.tags(&heading);
    }

    /// What the heading does not name, task events or earlier headings may.
    fn tags(&mut self, &Heading { command, task, .. }: &Heading<'_>) -> u32 {
        let threads = &mut self.threads;
        if let Some((task, command)) = task.zip(command) {
            threads.rename(task.thread, command);
        }
        let thread = command.map(|it| threads.name(it)).or_else(|| threads.of(task?.thread));
        let process = task.map(|task| task.process).or(self.process);
        threads.tags(thread, process.and_then(|id| threads.of(id)), &mut self.trace)
    }

    fn stack_line(&mut self, line: &[u8]) -> Result<(), ScriptError> {
        self.has_tabs |= line[0] == b'\t';
        self.trace.has_stacks = true;
        if self.trace.tag_sets.is_empty() {
            // The script has no headings.
            self.head.tags = self.tags(&Heading::default());
        }
        if self.state != SampleState::InStack {
            self.stack.clear();
            self.state = SampleState::InStack;
        }
        self.push(line)
    }

    fn push(&mut self, text: &[u8]) -> Result<(), ScriptError> {
        let index = match self.frames.get_index_of(text) {
            Some(index) => index,
            None => {
                let frame = PrintedFrame::parse(text).ok_or(UNREADABLE_FRAME)?;
                self.frames.insert_full(text.into(), frame).0
            }
        };
        // perf prints an address for each function that is inlined there, and then for their host.
        let address = self.frames[index].address;
        let inlined = self.stack.pop_if(|last| {
            self.frames[*last].file == PrintedFile::Inlined && self.frames[*last].address == address
        });
        self.inlined.extend(inlined.map(|inlined| (self.stack.len(), inlined)));
        if self.stack.len().max(self.inlined.len()) == MAX_ENTRIES {
            return Err(TOO_LONG);
        }
        self.stack.push(index);
        Ok(())
    }

    fn end_sample(&mut self) {
        match std::mem::take(&mut self.state) {
            SampleState::Between => {}
            SampleState::AfterHeading if self.cookie.is_some() => {}
            SampleState::AfterHeading => self.trace.tally.add(SampleNote::NoStack, 1),
            SampleState::AfterAddress => self.keep(false),
            SampleState::InStack => {
                self.stacks_are_offsets = self.stacks_are_offsets || self.shows_offsets();
                self.keep(self.stacks_are_offsets);
            }
        }
        self.stack.clear();
        self.inlined.clear();
        self.cookie = None;
    }

    /// Whether some address of the stack is not where its file was mapped.
    fn shows_offsets(&self) -> bool {
        let mut place = self.mappings.placer(self.process);
        self.stack.iter().map(|index| &self.frames[*index]).any(|frame| {
            let PrintedFile::Named(path) = &frame.file else { return false };
            let found = place(Address { file: None, value: frame.address });
            self.mappings.file_at(path).is_some() && found.file().is_none()
        })
    }

    fn keep(&mut self, are_offsets: bool) {
        let cookie = self.stack.pop_if(|last| self.frames[*last].file == PrintedFile::Cookie);
        let stack = self.index_stack(are_offsets);
        let (process, head) = (self.process, self.head);
        if let Some(cookie) = self.cookie {
            for waiting in self.deferred.take(cookie) {
                waiting.complete(&stack, &mut self.trace);
            }
        } else if let Some(cookie) = cookie {
            let waiting = DeferredSample {
                process,
                head,
                stack,
                branches: Vec::new(),
                has_user_frame: false,
            };
            self.deferred.add(self.frames[cookie].address, waiting);
        } else {
            self.trace.add(head.with(&stack, &[]));
        }
    }

    /// Adds the frames of the stack to the trace, and returns their indexes there.
    fn index_stack(&mut self, are_offsets: bool) -> Vec<u32> {
        let Self { trace, mappings, frames, .. } = self;
        let mut by_address = mappings.placer(self.process);
        let mut indexes = Vec::with_capacity(self.stack.len());
        let mut is_unplaced = None;
        for (depth, frame) in self.stack.iter().map(|index| &frames[*index]).enumerate() {
            let mapped = by_address(Address { file: None, value: frame.address });
            let place = place(frame, mapped, are_offsets, mappings, trace);
            if !is_kernel_address(frame.address) {
                is_unplaced
                    .get_or_insert(frame.file == PrintedFile::NotPrinted && place.file().is_none());
            }
            let index = trace.frames.insert_full(place).0 as u32;
            if let Some(symbol) = &frame.symbol {
                let inlined = self.inlined.iter().filter(|(host, _)| *host == depth);
                let inlined = inlined.filter_map(|(_, line)| frames[*line].symbol.as_ref());
                // The lines of a recursive call repeat, if its host is marked as inlined too.
                let inlined = inlined.map(|it| it.name.clone()).take_while(|it| *it != symbol.name);
                let with_inlined =
                    || PrintedSymbol { inlined: inlined.collect(), ..symbol.clone() };
                trace.symbols.entry(index).or_insert_with(with_inlined);
            }
            indexes.push(index);
        }
        self.samples += u64::from(is_unplaced.is_some());
        self.unplaced_samples += u64::from(is_unplaced == Some(true));
        indexes
    }

    pub fn finish(mut self) -> Result<Trace, FormatError> {
        self.end_sample();
        self.deferred.finish(&mut self.trace);
        if self.trace.has_stacks && self.unplaced_samples > self.samples / 2 {
            return Err(FormatError::BareOffsets);
        }
        Ok(self.trace)
    }
}

/// `mapped` is where the mmap events put the frame's number, taken as an address.
fn place(
    frame: &PrintedFrame,
    mapped: TraceAddress,
    are_offsets: bool,
    mappings: &Mappings,
    trace: &mut Trace,
) -> TraceAddress {
    let is_in_kernel = is_kernel_address(frame.address);
    let path = match &frame.file {
        PrintedFile::Named(path) => path,
        PrintedFile::Unknown | PrintedFile::Cookie => return TraceAddress::Unmapped(frame.address),
        PrintedFile::Inlined if are_offsets && !is_in_kernel => {
            return TraceAddress::Offset(frame.address);
        }
        PrintedFile::Inlined | PrintedFile::NotPrinted => return mapped,
    };
    let is_mapped_otherwise = mapped.file().is_some_and(|file| {
        let is_anonymous = || trace.files[file as usize].is_anonymous();
        // perf prints other names for the kernel's files than their events have. What a JIT
        // compiler has named goes by its process, since another has other code there.
        (is_in_kernel && matches!(path[..], [b'/' | b'[', ..]))
            || (is_perf_map(path) && !(frame.symbol.is_some() && is_anonymous()))
    });
    match mappings.file_at(path) {
        _ if is_mapped_otherwise => mapped,
        Some(file) if are_offsets && !is_in_kernel => mappings.place_offset(file, frame.address),
        Some(_) if mapped.file().is_some() => mapped,
        Some(file) => TraceAddress::Printed(file, frame.address),
        None => {
            let path = String::from_utf8_lossy(path).into_owned();
            let file = trace.files.insert_full(MappedFile::new(path, None, frame.address)).0;
            TraceAddress::Printed(file as u32, frame.address)
        }
    }
}
