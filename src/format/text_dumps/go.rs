//! Go's heap profile as text, which `debug=1` asks for.
//!
//! ```text
//! heap profile: COUNTS @ heap/TWICE_THE_PERIOD
//! COUNTS @ ADDRESSES
//! # ADDRESS FUNCTION+OFFSET FILE:LINE
//! ```

use std::io::Read;

use rustc_hash::FxHashMap;

use super::counts::DumpCounts;
use super::gperftools::{OPENING, after_at_sign};
use super::stacks::{DumpHeader, DumpStacks};
use super::{DumpError, first_line, parse_counts};
use crate::format::definition::{
    Evidence, FormatDefinition, Parsed, ReadMethod, Recognition, Shape,
};
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{self, Module, NamedFrame, Snapshot};
use crate::format::text::{self, Lines, StreamError};

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "go-heap",
    description: "Go's heap profile as text, with debug=1",
    title: "Go's heap profile as text",
    recognition: Recognition::Text(&[(Evidence::Opening, opens_with_header)]),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

/// The runtime's statistics follow the stacks.
const END_HEADING: &str = "# runtime.MemStats";

fn opens_with_header(lines: &[&str]) -> bool {
    parse_header(first_line(lines)).is_ok()
}

fn parse_header(line: &str) -> Result<DumpHeader, DumpError> {
    let expected =
        || DumpError::expected("`heap profile:`, the totals, and `@ heap/` with a number");
    let (totals, rest) = parse_counts(line.strip_prefix(OPENING).ok_or_else(expected)?)?;
    let digits = after_at_sign(rest)?.strip_prefix("heap/");
    let twice_the_period: u64 = digits.and_then(|it| it.parse().ok()).ok_or_else(expected)?;
    let period = Some(twice_the_period / 2).filter(|period| *period > 1);
    Ok(DumpHeader { totals, period, has_allocated: true, ..DumpHeader::default() })
}

/// A stack whose lines of names may still follow.
struct OpenStack {
    counts: DumpCounts,
    addresses: Vec<u32>,
    /// These lack the runtime's frames at both ends, as the binary form of the profile does.
    named: Vec<u32>,
}

#[derive(Default)]
struct HeapText {
    has_header: bool,
    stacks: DumpStacks,
    open: Option<OpenStack>,
    /// By location.
    frames: FxHashMap<u32, NamedFrame>,
    name_bytes: usize,
}

impl HeapText {
    fn read_line(&mut self, line: &str) -> Result<(), DumpError> {
        if let Some(comment) = line.strip_prefix('#') {
            return self.read_comment(comment.trim_start());
        }
        if line.is_empty() {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_header, true) {
            self.stacks.header = parse_header(line)?;
            return Ok(());
        }
        self.close_stack()?;
        let (counts, rest) = parse_counts(line)?;
        let addresses = self.stacks.parse_addresses(after_at_sign(rest)?)?;
        self.open = Some(OpenStack { counts, addresses, named: Vec::new() });
        Ok(())
    }

    fn read_comment(&mut self, comment: &str) -> Result<(), DumpError> {
        let (Some(open), Some(entry)) = (&mut self.open, comment.strip_prefix("0x")) else {
            return Ok(());
        };
        let expected = || DumpError::expected("`# ADDRESS FUNCTION+OFFSET FILE:LINE`");
        let (digits, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
        let in_call = u64::from_str_radix(digits, 16).map_err(|_| expected())?;
        let location = self.stacks.location(in_call.wrapping_add(1))?;
        open.named.push(location);
        limits::DEPTH.check(open.named.len())?;
        // A frame of C code has only its address.
        if !rest.is_empty() && !self.frames.contains_key(&location) {
            self.name_bytes += rest.len();
            limits::NAME_BYTES.check(self.name_bytes)?;
            self.frames.insert(location, parse_frame(rest).ok_or_else(expected)?);
        }
        Ok(())
    }

    fn close_stack(&mut self) -> Result<(), DumpError> {
        let Some(OpenStack { counts, addresses, named }) = self.open.take() else { return Ok(()) };
        self.stacks.push(if named.is_empty() { &addresses } else { &named }, counts)
    }
}

fn parse_frame(text: &str) -> Option<NamedFrame> {
    let (function, rest) = text.split_once("+0x")?;
    let (_offset, place) = rest.split_once(char::is_whitespace)?;
    let (file, line) = place.trim_start().rsplit_once(':')?;
    Some(NamedFrame {
        function: function.trim_start().into(),
        file: Some(file.into()),
        line: line.parse().ok()?,
        ..NamedFrame::default()
    })
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    let mut text = HeapText::default();
    let mut lines = Lines::new(source);
    let mut whole_lines = 0;
    let mut is_past_stacks = false;
    let mut is_cut_short = false;
    loop {
        match lines.next_bytes() {
            Ok(None) => break,
            Ok(Some(_)) if is_past_stacks => {}
            Ok(Some((number, line, true))) => {
                let line = String::from_utf8_lossy(line.trim_ascii());
                is_past_stacks = line == END_HEADING;
                text.read_line(&line).map_err(|error| error.at(number))?;
                whole_lines = number;
            }
            // Half an address or line number would still parse.
            Ok(Some((_, _, false))) => is_cut_short = true,
            Err(StreamError::Io(error)) if text::is_early_end(&error) => {
                is_cut_short = !is_past_stacks;
                break;
            }
            Err(error) => return Err(error),
        }
    }
    text.close_stack().map_err(|error| error.at(whole_lines))?;

    let HeapText { has_header, stacks, frames, .. } = text;
    let place = format!("line {}", whole_lines + 1);
    if stacks.is_empty() && (is_cut_short || !has_header) {
        return Err(FormatError::NothingWhole { place, missing: "its first whole stack" }.into());
    }
    let mismatch = stacks.check_against_header();
    // Go always writes the statistics after stacks with names.
    is_cut_short |= !is_past_stacks && !frames.is_empty() && mismatch.is_some();
    let warning = match is_cut_short {
        true => Some(snapshot::cut_short_warning(&place, "the stacks up to there are kept")),
        false => mismatch,
    };
    let mut snapshot = Snapshot {
        profiler: "go",
        is_cut_short,
        keeps_own_names: !frames.is_empty(),
        program: Some(Module::unnamed_program().path),
        modules: vec![Module::unnamed_program()],
        ..Snapshot::default()
    };
    stacks.fill(&mut snapshot);
    for (location, frame) in frames {
        snapshot.locations[location as usize].frames.push(frame);
    }
    let parsed = Parsed::new(FORMAT.name, Shape::Snapshot(Box::new(snapshot)));
    Ok(Parsed { warnings: Vec::from_iter(warning), ..parsed })
}
