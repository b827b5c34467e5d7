//! What perf records: its own binary file, and the text that `perf script` prints of that.

mod address;
mod address_cache;
mod branches;
mod data;
mod deferred;
mod event;
mod header;
pub mod jit_map;
mod line;
mod mappings;
mod plain;
mod problem;
mod threads;

use std::io::Read;

use super::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition, Shape};
use super::error::FormatError;
use super::text::{Lines, StreamError};
use super::unwind_tables::FindTables;
use crate::base::streams::read_ahead;
use crate::model::sample::trace::Trace;
use event::PerfEvent;
use header::ScriptHeader;
use problem::ScriptError;

/// The most addresses in a stack, and the most branch records in a sample.
const MAX_ENTRIES: usize = 4096;

pub const DATA_FORMAT: FormatDefinition = FormatDefinition {
    name: "perf-data",
    description: "The file that perf record wrote",
    title: "a perf.data file",
    recognition: Recognition::Structure(data::has_magic),
    reader: ReadMethod::Unwinding(parse_data),
};

pub const SCRIPT_FORMAT: FormatDefinition = FormatDefinition {
    name: "perf-script",
    description: "A trace that perf script printed",
    title: "a perf script trace",
    recognition: Recognition::Text(&[
        (Evidence::Record, is_certainly_script),
        (Evidence::Resemblance, is_likely_script),
    ]),
    reader: ReadMethod::Stream { read: parse_script, yields_trace: true },
};

fn parse_data(stream: &mut dyn Read, find_tables: FindTables<'_>) -> Result<Parsed, StreamError> {
    let (trace, warnings) = data::read(stream, find_tables)?;
    Ok(Parsed { warnings, ..Parsed::new("perf.data", Shape::Trace(Box::new(trace))) })
}

fn parse_script(stream: &mut dyn Read) -> Result<Parsed, StreamError> {
    // Reading and hashing the file overlap with parsing it.
    let trace = read_ahead(stream, |source| read_script(source))?;
    Ok(Parsed::new("perf script", Shape::Trace(Box::new(trace))))
}

/// Any number of samples may come before the first with branch records. So both readers get each
/// line until then, and the error of one is reported only if the script turns out to be of its
/// kind.
fn read_script(source: impl Read) -> Result<Trace, StreamError> {
    let at = |number, problem: ScriptError| StreamError::at(number, problem.text, problem.hint);
    let mut lines = Lines::new(source);
    let mut with_branches = Ok(branches::BranchScriptReader::default());
    let mut plain = Ok(plain::PlainScriptReader::default());
    let mut has_branches = false;
    let mut header = ScriptHeader::default();
    while let Some((number, line, is_ended)) = lines.next_bytes()? {
        header.line(line);
        if let Ok(reader) = &mut with_branches
            && let Err(problem) = reader.line(line, is_ended)
        {
            with_branches = Err(at(number, problem));
        }
        has_branches = has_branches
            || match &with_branches {
                Ok(reader) => reader.has_samples(),
                Err(_) => line::split_branches(line).is_some() || line::has_symbolic_records(line),
            };
        if has_branches {
            header.check_branches().map_err(|problem| at(number, problem))?;
            if with_branches.is_err() {
                break;
            }
        }
        if !has_branches
            && let Ok(reader) = &mut plain
            && let Err(problem) = reader.line(line, is_ended)
        {
            plain = Err(at(number, problem));
        }
    }
    let mut trace = if has_branches { with_branches?.finish() } else { plain?.finish()? };
    if trace.distinct_samples() == 0 {
        return Err(FormatError::NoAddresses.into());
    }
    header.describe(&mut trace);
    Ok(trace)
}

/// A lower number at the start of a line is more likely a line offset than an address of code.
const LOWEST_ADDRESS: u64 = 0x400;

/// Whether some line maps code or has branch records.
fn is_certainly_script(lines: &[&str]) -> bool {
    lines.iter().copied().filter(|line| !line.starts_with("# ")).map(str::as_bytes).any(|line| {
        let event = event::split(line).and_then(|(_, text)| event::parse(text));
        matches!(event, Some(PerfEvent::Map { .. }))
            || line::split_branches(line).is_some_and(|(_, records)| line::has_record(records))
    })
}

/// Whether most lines are those of samples without branch records.
fn is_likely_script(lines: &[&str]) -> bool {
    let (sampled, other): (Vec<_>, Vec<_>) = lines
        .iter()
        .copied()
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .partition(|line| is_frame(line) || line.split(' ').any(line::is_time));
    sampled.len() > other.len()
}

fn is_frame(line: &str) -> bool {
    let is_of_code =
        |frame: line::FrameLine<'_>| frame.path.is_some() || frame.address.value >= LOWEST_ADDRESS;
    line.starts_with([' ', '\t']) && line::frame(line.as_bytes()).is_some_and(is_of_code)
}
