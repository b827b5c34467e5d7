//! What perf records: its own binary file, and the text that `perf script` prints of that.

mod address;
mod branches;
mod data;
mod deferred;
mod detect;
mod event;
mod header;
mod line;
mod mappings;
mod plain;
mod problem;
mod recent;
pub mod source;

use std::io::Read;

use super::error::FormatError;
use super::text::{Lines, StreamError};
use crate::model::sample::trace::Trace;
use header::Header;
use problem::Problem;

/// The most addresses in a stack, and the most branch records in a sample.
const MAX_ENTRIES: usize = 4096;

/// Any number of samples may come before the first with branch records. So both readers get each
/// line until then, and the complaint of one counts only if the script turns out to be of its sort.
pub fn read_script(source: impl Read) -> Result<Trace, StreamError> {
    let at = |number, problem: Problem| StreamError::at(number, problem.text, problem.hint);
    let mut lines = Lines::new(source);
    let mut with_branches = Ok(branches::Reader::default());
    let mut plain = Ok(plain::Reader::default());
    let mut has_branches = false;
    let mut header = Header::default();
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
