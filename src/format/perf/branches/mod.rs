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

mod sample;
mod stack;

use rustc_hash::FxHashMap;

use super::address::{Address, PrintedAddress};
use super::address_cache::AddressCache;
use super::mappings::Mappings;
use super::problem::{
    DAMAGED_MAP, FRAME_OR_COUNT, HEADING_OR_COUNT, SYMBOLIC, ScriptError, TOO_LONG,
};
use super::{MAX_ENTRIES, event, line};
use crate::model::ids::BuildId;
use crate::model::sample::trace::{MappedFile, SampleNote, Trace, TraceAddress, is_perf_map};
use sample::LineExtent;
use stack::PendingStack;

#[derive(Default)]
pub struct BranchScriptReader {
    trace: Trace,
    mappings: Mappings,
    recent_frames: AddressCache,
    recent_branches: AddressCache,
    build_id_files: BuildIdFiles,
    /// Whether events have columns before them, as they do when samples have a process id.
    has_columns: bool,
    /// Whether a frame has come with its tab. After that no line without one is a frame.
    has_tabs: bool,
    /// Some versions of perf print a stack as offsets in files.
    stacks_are_offsets: bool,
    /// The repeat count of the sample that is being read.
    count: Option<u64>,
    /// The process of the sample that is being read.
    process: Option<i64>,
    stack: PendingStack,
    /// The source and target of each of its branches, newest first.
    records: Vec<(Address, Address)>,
    /// How much the previous sample's line of branch records held.
    previous_extent: LineExtent,
    /// Its stack and branches as the trace numbers them. The buffers are kept between samples.
    frame_indexes: Vec<u32>,
    branch_indexes: Vec<u32>,
}

/// The file that each build id before an address stands for.
#[derive(Default)]
struct BuildIdFiles(FxHashMap<Vec<u8>, u32>);

impl BuildIdFiles {
    #[inline]
    fn resolve(
        &mut self,
        PrintedAddress { build_id, value }: PrintedAddress<'_>,
        trace: &mut Trace,
    ) -> Address {
        let file = if build_id.is_empty() { None } else { Some(self.file(build_id, trace)) };
        Address { file, value }
    }

    fn file(&mut self, digits: &[u8], trace: &mut Trace) -> u32 {
        if let Some(known) = self.0.get(digits) {
            return *known;
        }
        let file = MappedFile {
            path: format!("build id {}", String::from_utf8_lossy(digits)),
            build_id: hex::decode(digits).ok().and_then(|id| BuildId::new(&id)),
            is_in_kernel: false,
            memory: None,
        };
        let index = trace.files.insert_full(file).0 as u32;
        self.0.insert(digits.to_vec(), index);
        index
    }
}

impl BranchScriptReader {
    pub fn has_samples(&self) -> bool {
        self.trace.distinct_samples() > 0
    }

    pub fn finish(mut self) -> Trace {
        self.abandon_sample(SampleNote::CutShort);
        self.trace
    }

    /// `is_ended` is false for a last line without a line feed, which may be cut short.
    pub fn line(&mut self, line: &[u8], is_ended: bool) -> Result<(), ScriptError> {
        if let Some(value) = line::bare_frame(line) {
            self.note_tab();
            return self.push(Address { file: None, value }, TraceAddress::Offset(value));
        }
        if line.trim_ascii_start().is_empty() {
            self.abandon_sample(SampleNote::NoBranches);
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
    fn other_line(&mut self, line: &[u8], is_ended: bool) -> Result<(), ScriptError> {
        if line::has_symbolic_records(line) {
            return Err(SYMBOLIC);
        }
        let process = self.mappings.process_in(line);
        let is_within_stack = !self.stack.frames.is_empty();
        if let Some(count) = self.repeat_count(line)? {
            self.abandon_sample(SampleNote::NoBranches);
            if self.count.replace(count).is_some() && !self.has_tabs {
                return Err(FRAME_OR_COUNT);
            }
        } else if process.is_none()
            && let Some(frame) = self.frame_without_tab(line)
        {
            if frame.address.build_id.is_empty() {
                self.stack.align(frame.span.clone());
            }
            return self.frame(&frame, line);
        } else if !is_ended && !is_within_stack {
            self.trace.tally.add(SampleNote::CutShort, self.count.take().unwrap_or(1));
        } else if is_within_stack && process.is_none() && line::is_source_position(line) {
            if line::is_marked_inlined(line) {
                self.stack.mark_inlined();
            }
        } else if !is_within_stack || process.is_some() || line.ends_with(b" ") {
            self.abandon_sample(SampleNote::NoBranches);
            self.process = process;
        }
        Ok(())
    }

    /// Tools that add up equal samples put their number on a line of its own. A heading can be just
    /// a number too, but perf pads its columns and ends each with a space.
    fn repeat_count(&self, line: &[u8]) -> Result<Option<u64>, ScriptError> {
        let digits = line.trim_ascii_end();
        let Some(number) = line::decimal(digits) else { return Ok(None) };
        let could_be_id = line::ID_WIDTHS.contains(&digits.len());
        let is_known_id = self.mappings.process_in(line).is_some();
        if !line.ends_with(b" ") {
            // An editor may have taken the space.
            if !self.has_columns || !could_be_id {
                return Ok(Some(number));
            }
            return if is_known_id { Ok(None) } else { Err(HEADING_OR_COUNT) };
        }
        if self.has_columns || is_known_id || digits.len() >= line::PERIOD_WIDTH {
            Ok(None)
        } else if self.mappings.events > 0 {
            // Events have the command and the ids whenever samples do.
            Ok(Some(number))
        } else if could_be_id {
            Ok(None)
        } else {
            Err(HEADING_OR_COUNT)
        }
    }

    fn frame_without_tab<'a>(&self, line: &'a [u8]) -> Option<line::FrameLine<'a>> {
        if self.has_tabs {
            return None;
        }
        let frame = line::frame(line)?;
        let has_more = frame.span.end < line.len();
        let starts_with_id = line::process_ids(&line[..frame.span.end]).next().is_some();
        let is_heading = line.trim_ascii_end().ends_with(b":")
            || (has_more && (frame.span.start == 0 || starts_with_id));
        (!is_heading).then_some(frame)
    }

    /// The first tab shows that the line before it was a heading, even if it looked like an
    /// address.
    #[inline]
    fn note_tab(&mut self) {
        if !self.has_tabs {
            self.has_tabs = true;
            self.drop_lines(1);
        }
    }

    /// The lines that were read as a stack have turned out to be none. Counts each as a sample
    /// without branch records, except for the last `spared`.
    fn drop_lines(&mut self, spared: usize) {
        let samples = self.stack.frames.len().saturating_sub(spared);
        self.trace.tally.add(SampleNote::NoBranches, samples as u64);
        self.stack.clear();
    }

    fn event(&mut self, columns: &[u8], text: &[u8], is_ended: bool) -> Result<(), ScriptError> {
        self.has_columns |= !columns.trim_ascii().is_empty();
        match event::parse(text) {
            Some(event) => self.mappings.apply(event, &mut self.trace),
            None if is_ended => return Err(DAMAGED_MAP),
            None => {}
        }
        Ok(())
    }

    fn frame(&mut self, frame: &line::FrameLine<'_>, line: &[u8]) -> Result<(), ScriptError> {
        let address = self.build_id_files.resolve(frame.address, &mut self.trace);
        let as_offset = match frame.path.map(|path| self.mappings.file_at(path)) {
            // Anonymous memory has no offsets.
            _ if frame.path.is_some_and(is_perf_map) => self.mappings.placer(self.process)(address),
            Some(Some(file)) => self.mappings.place_offset(file, address.value),
            // The line names a file that no event has mapped.
            Some(None) => TraceAddress::Unmapped(u64::MAX),
            None => TraceAddress::Offset(address.value),
        };
        self.push(address, as_offset)?;
        if line::is_marked_inlined(line) {
            self.stack.mark_inlined();
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, address: Address, as_offset: TraceAddress) -> Result<(), ScriptError> {
        if self.stack.frames.len() == MAX_ENTRIES {
            if self.trace.has_stacks {
                return Err(TOO_LONG);
            }
            self.drop_lines(0);
        }
        self.stack.push(address, as_offset);
        Ok(())
    }

    fn abandon_sample(&mut self, reason: SampleNote) {
        if !self.stack.frames.is_empty() {
            self.trace.tally.add(reason, self.count.take().unwrap_or(1));
            self.stack.clear();
            self.process = None;
        }
    }
}
