//! The text that `perf script` prints for samples with branch records.

mod line;
mod mappings;
mod recent;

use std::io::Read;

use rustc_hash::FxHashMap;

use super::error::FormatError;
use super::text::{Lines, StreamError};
use crate::model::trace::{Place, Remark, Sample, Trace};
use line::Event;
use mappings::{Mapping, Mappings};
use recent::Recent;

/// The most addresses in a stack, and the most branch records in a sample.
const MAX_ENTRIES: usize = 4096;
/// A sampled address is at most this far from the target of the newest branch.
const STRAIGHT_RUN: u64 = 1 << 14;

pub fn is_certain<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    lines.filter(|line| !line.starts_with('#')).map(str::as_bytes).any(|line| {
        let event = line::split_event(line).and_then(|(_, event)| line::event(event));
        let has_records =
            |(_, records): (_, &[u8])| memchr::memmem::find(records, b"/0x").is_some();
        matches!(event, Some(Event::Map { .. }))
            || line::split_branches(line).is_some_and(has_records)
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
            frame.is_some_and(|(address, _)| address >= 0x400) || line.split(' ').any(is_time)
        });
    sampled.len() > other.len()
}

pub fn read(source: impl Read) -> Result<Trace, StreamError> {
    let (mut lines, mut reader) = (Lines::new(source), Reader::default());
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

#[derive(Default)]
struct Reader {
    trace: Trace,
    mappings: Mappings,
    events: u64,
    recent_frames: Recent,
    recent_branches: Recent,
    /// The latest file with each path.
    paths: FxHashMap<Vec<u8>, u32>,
    /// Whether events have columns before them, as they do when samples have a process id.
    has_columns: bool,
    /// Some versions of perf print a stack as offsets in files.
    stacks_are_offsets: bool,

    count: Option<u64>,
    process: Option<i64>,
    /// Each address, and what it means if it is an offset.
    stack: Vec<(u64, Place)>,
    records: Vec<(u64, u64)>,
    /// Of the last sample: its number of records, and of fields in a record.
    usual_shape: (usize, usize),
    indexes: (Vec<u32>, Vec<u32>),
}

impl Reader {
    fn line(&mut self, line: &[u8], is_ended: bool) -> Result<(), Problem> {
        let Some(first) = line.trim_ascii_start().first() else {
            self.abandon_sample(Remark::NoBranches);
            return Ok(());
        };
        if let Some(address) = line::bare_frame(line) {
            return self.frame(address, None);
        } else if *first == b'#' {
        } else if let Some((columns, records)) = line::split_branches(line) {
            return self.sample(columns, records, is_ended);
        } else if let Some((columns, event)) = line::split_event(line) {
            return self.event(columns, event, is_ended);
        } else if self.is_number(line) {
        } else if let Some((address, file)) = line::frame(line).filter(|_| !self.is_heading(line)) {
            return self.frame(address, file);
        } else if !is_ended && self.stack.is_empty() {
            self.trace.tally.add(Remark::CutShort, self.count.take().unwrap_or(1));
        } else if let Some(process) = self.known_process(line) {
            self.abandon_sample(Remark::NoBranches);
            self.process = Some(process);
        }
        Ok(())
    }

    /// Takes a line that is just a repeat count or a process id, and not an address.
    fn is_number(&mut self, line: &[u8]) -> bool {
        // perf pads a process id to seven places and adds a space, and an address to sixteen.
        let is_indented = line[0].is_ascii_whitespace();
        if is_indented && (line.len() > 8 || line[0] == b'\t') {
            return false;
        }
        let Some(number) = line::decimal(line.trim_ascii()) else { return false };
        let (is_known, has_space) = (self.mappings.knows(number as i64), line.ends_with(b" "));
        let is_process = match (is_indented, has_space) {
            (true, _) => is_known || has_space,
            (false, true) => is_known || self.has_columns || self.mappings.is_empty(),
            (false, false) => is_known && self.has_columns,
        };
        if is_indented && !is_process {
            return false;
        }
        self.abandon_sample(Remark::NoBranches);
        if is_process {
            self.process = Some(number as i64);
            self.has_columns |= has_space;
        } else {
            self.count = Some(number);
        }
        true
    }

    /// Whether it is a process id and more columns, though it could be read as an address too.
    fn is_heading(&self, line: &[u8]) -> bool {
        let mut words = line::words(line);
        line[0] != b'\t'
            && words.next().is_some_and(|first| self.known_process(first).is_some())
            && words.next().is_some()
    }

    fn known_process(&self, columns: &[u8]) -> Option<i64> {
        line::process_ids(columns).find(|process| self.mappings.knows(*process))
    }

    fn event(&mut self, columns: &[u8], text: &[u8], is_ended: bool) -> Result<(), Problem> {
        self.has_columns |= !columns.trim_ascii().is_empty();
        self.events += 1;
        match line::event(text) {
            Some(Event::Map { process, start, size, offset, file }) => {
                let path = file.path.clone().into_bytes();
                let file = self.trace.files.insert_full(file).0 as u32;
                self.paths.insert(path, file);
                let end = start.saturating_add(size);
                self.mappings.map(process, Mapping { start, end, offset, file });
            }
            Some(Event::Fork { child, parent }) => self.mappings.fork(child, parent),
            Some(Event::Exec { process }) => self.mappings.exec(process),
            None if is_ended => return Err(("the mmap event is damaged", PRINT_AGAIN)),
            Some(Event::Other) | None => {}
        }
        Ok(())
    }

    fn frame(&mut self, address: u64, path: Option<&[u8]>) -> Result<(), Problem> {
        if self.stack.len() == MAX_ENTRIES {
            if self.trace.has_stacks {
                return Err(TOO_LONG);
            }
            // These are samples of one line each.
            self.trace.tally.add(Remark::NoBranches, MAX_ENTRIES as u64);
            self.stack.clear();
        }
        let as_offset = match path.map(|path| self.paths.get(path)) {
            Some(Some(file)) => Place::Mapped(*file, address),
            Some(None) => Place::Unmapped(u64::MAX),
            None => Place::Offset(address),
        };
        self.stack.push((address, as_offset));
        Ok(())
    }

    fn abandon_sample(&mut self, reason: Remark) {
        if !self.stack.is_empty() {
            self.trace.tally.add(reason, self.count.take().unwrap_or(1));
            self.stack.clear();
            self.process = None;
        }
    }

    fn sample(&mut self, columns: &[u8], text: &[u8], is_ended: bool) -> Result<(), Problem> {
        if !columns.trim_ascii().is_empty() {
            // With an address of its own it has no stack, so earlier lines were other samples.
            // But a `srcline` column breaks its sample's line in two.
            let is_source_line = line::words(columns).count() == 1
                && columns.iter().any(|byte| b":[".contains(byte));
            let others = self.stack.len().saturating_sub(is_source_line.into());
            self.trace.tally.add(Remark::NoBranches, others as u64);
            self.stack.clear();
            self.process = self.known_process(columns).or(self.process.filter(|_| is_source_line));
        }
        let is_whole = line::branches(text, &mut self.records);
        if self.records.len() > MAX_ENTRIES {
            return Err(TOO_LONG);
        }
        let last_record = line::words(text).next_back().unwrap_or_default();
        let fields = last_record.split(|byte| *byte == b'/').filter(|field| !field.is_empty());
        let shape = (self.records.len(), fields.count());
        let usual = std::mem::replace(&mut self.usual_shape, shape);
        if self.trace.distinct_samples() == 0 {
            self.trace.has_stacks = !self.stack.is_empty();
        }
        let count = self.count.take().unwrap_or(1);
        if !is_ended && (!is_whole || shape.0 < usual.0 || shape.1 < usual.1) {
            self.trace.tally.add(Remark::CutShort, count);
        } else if self.records.is_empty() {
            self.trace.tally.add(Remark::NoBranches, count);
        } else if self.trace.has_stacks && self.stack.is_empty() {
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
        let (mut place, space) = (self.mappings.placer(self.process), (self.events, self.process));
        let (Trace { frames, branches, has_stacks, .. }, indexes) =
            (&mut self.trace, &mut self.indexes);
        indexes.1.clear();
        indexes.1.extend(self.records.iter().map(|&(from, to)| {
            self.recent_branches
                .get(space, (from, to), || branches.insert_full((place(from), place(to))).0)
        }));
        indexes.0.clear();
        if let (true, Some((sampled, _))) = (*has_stacks, self.stack.first()) {
            let is_near = |target: u64| sampled.abs_diff(target) < STRAIGHT_RUN;
            let newest = branches[indexes.1[0] as usize].1;
            match newest {
                _ if is_near(self.records[0].1) => self.stacks_are_offsets = false,
                Place::Mapped(_, offset) if is_near(offset) => self.stacks_are_offsets = true,
                _ => {}
            }
            if let (Place::Offset(offset), Place::Mapped(file, _)) = (self.stack[0].1, newest) {
                self.stack[0].1 = Place::Mapped(file, offset);
            }
            indexes.0.extend(self.stack.iter().map(|&(address, as_offset)| {
                match self.stacks_are_offsets {
                    true => frames.insert_full(as_offset).0 as u32,
                    false => self
                        .recent_frames
                        .get(space, (address, 0), || frames.insert_full(place(address)).0),
                }
            }));
        }
        self.trace.add(Sample { stack: &indexes.0, branches: &indexes.1, count });
    }
}
