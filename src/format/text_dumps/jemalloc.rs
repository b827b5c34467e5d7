//! jemalloc's dumps.
//!
//! ```text
//! heap_v2/PERIOD
//!   t*: COUNTS        of the process, and then a line for each thread
//! @ ADDRESSES
//!   t*: COUNTS        of this stack, and then a line for each thread
//! ```

use std::io::Read;

use super::counts::EstimateRounding;
use super::stacks::{DumpHeader, DumpStacks};
use super::{Dialect, DumpError, first_line, parse_counts, parse_period, symbols};
use crate::format::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition};
use crate::format::snapshot::{AllocatorFrames, DepthLimit, DumpMark, DumpName, Snapshot};
use crate::format::text::StreamError;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "jemalloc",
    description: "A heap dump of jemalloc",
    title: "a jemalloc dump",
    recognition: Recognition::Text(&[
        (Evidence::Opening, opens_with_period),
        (Evidence::Opening, opens_with_symbols),
    ]),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

pub const ALLOCATOR: AllocatorFrames = AllocatorFrames {
    libraries: &["libjemalloc"],
    // The Rust crate puts both before a name.
    namespaces: &["_rjem_", "je_"],
    new_functions: &[],
    outer_prefixes: &[
        "malloc_default",
        "do_rallocx",
        "newImpl<",
        "fallback_impl<",
        "fallbackNewImpl<",
    ],
    inner_prefixes: &[
        "_rjem_",
        "je_prof_",
        "prof_backtrace",
        "prof_alloc_prep",
        "prof_tctx_create",
        "imalloc_",
        "irallocx_",
        "ixallocx_",
    ],
};

const DEPTH_LIMIT: DepthLimit =
    DepthLimit { depths: 128..=128, owner: "jemalloc's", remedy: "DHAT goes deeper" };

/// `PREFIX[.PID_NAMESPACE].PID.NUMBER.REASON.heap`
fn parse_name(path: &str) -> Option<DumpName<'_>> {
    let (stem, _compression) = path.rsplit_once(".heap")?;
    let (numbered, _reason) = stem.rsplit_once('.')?;
    let (prefix, number) = numbered.rsplit_once('.')?;
    let (_, pid) = prefix.rsplit_once('.')?;
    Some(DumpName { prefix, pid: Some(pid.parse().ok()?), number: number.parse().ok()? })
}

fn opens_with_period(lines: &[&str]) -> bool {
    // With a colon, it would be the name of a function in a sample profile.
    first_line(lines).strip_prefix("heap_v2/").is_some_and(|period| !period.contains(':'))
}

fn opens_with_symbols(lines: &[&str]) -> bool {
    symbols::is_heading(first_line(lines))
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    super::read(source, Box::new(JemallocState::Period))
}

/// What the next line must be.
enum JemallocState {
    Period,
    Totals { period: u64 },
    ThreadOrStack,
    Counts { stack: Vec<u32> },
}

impl Dialect for JemallocState {
    fn snapshot(&self, vdso: Option<u64>) -> Snapshot {
        Snapshot {
            profiler: "jemalloc",
            depth_limit: Some(DEPTH_LIMIT),
            dump: Some(DumpMark { vdso, parse_name: Some(parse_name) }),
            begins_in_allocator: true,
            ..Snapshot::default()
        }
    }

    fn read_line(&mut self, line: &str, stacks: &mut DumpStacks) -> Result<(), DumpError> {
        let all_threads = || parse_counts(line.strip_prefix("t*:").ok_or_else(missing_sum)?);
        *self = match self {
            Self::Period => Self::Totals { period: parse_period(line)? },
            Self::Totals { period } => {
                let (totals, _) = all_threads()?;
                stacks.header = DumpHeader {
                    totals,
                    period: Some(*period).filter(|period| *period > 1),
                    // Without prof_accum, the brackets hold zeros.
                    has_allocated: totals.allocated.blocks > 0,
                    rounding: EstimateRounding::Total,
                    may_be_unbiased: true,
                };
                Self::ThreadOrStack
            }
            Self::ThreadOrStack => match line.strip_prefix('@') {
                Some(addresses) => Self::Counts { stack: stacks.parse_addresses(addresses)? },
                None => return check_thread(line),
            },
            Self::Counts { stack } => {
                let (counts, rest) = all_threads()?;
                if !rest.is_empty() {
                    return Err(DumpError::expected("the end of the line after the counts"));
                }
                stacks.push(stack, counts)?;
                Self::ThreadOrStack
            }
        };
        Ok(())
    }

    fn check_end(&self) -> Result<(), DumpError> {
        if matches!(self, Self::ThreadOrStack) { Ok(()) } else { Err(missing_sum()) }
    }
}

fn missing_sum() -> DumpError {
    DumpError::expected("`t*:` and the counts of all threads")
}

/// A thread's share is not kept. Its name may follow the counts.
fn check_thread(line: &str) -> Result<(), DumpError> {
    match line.strip_prefix('t').and_then(|rest| rest.split_once(':')) {
        Some((thread, counts)) if thread.parse::<u64>().is_ok() => parse_counts(counts).map(drop),
        _ => Err(DumpError::expected("`@` and a stack, or the counts of one thread")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_process_and_the_number() {
        let name = |prefix, pid, number| Some(DumpName { prefix, pid: Some(pid), number });
        assert_eq!(parse_name("d/a.b.71.12.i11.heap"), name("d/a.b.71", 71, 12));
        assert_eq!(parse_name("a.71.0.f.heap.gz"), name("a.71", 71, 0));
        assert_eq!(parse_name("a.4026531836.7.3.m0.heap"), name("a.4026531836.7", 7, 3));
        assert_eq!(parse_name("monday.heap"), None);
    }
}
