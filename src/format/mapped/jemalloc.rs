//! jemalloc's dumps.
//!
//! ```text
//! heap_v2/PERIOD
//!   t*: COUNTS        of the process, and then a line for each thread
//! @ ADDRESSES
//!   t*: COUNTS        of this stack, and then a line for each thread
//! ```

use std::io::Read;

use super::stacks::{Header, Rounding, Stacks};
use super::{Fault, Layout, first_line, parse_counts, parse_period, symbols};
use crate::format::snapshot::DepthLimit;
use crate::format::source::{Evidence, Parsed, Reader, Recognition, Source};
use crate::format::text::StreamError;

pub const SOURCE: Source = Source {
    name: "jemalloc",
    description: "A heap dump of jemalloc",
    title: "a jemalloc dump",
    recognition: Recognition::Text(&[
        (Evidence::Opening, opens_with_period),
        (Evidence::Opening, opens_with_symbols),
    ]),
    reader: Reader::Stream { read, yields_trace: false },
};

fn opens_with_period(lines: &[&str]) -> bool {
    // With a colon, it would be the name of a function in a sample profile.
    first_line(lines).strip_prefix("heap_v2/").is_some_and(|period| !period.contains(':'))
}

fn opens_with_symbols(lines: &[&str]) -> bool {
    symbols::is_heading(first_line(lines))
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    super::read(source, Box::new(Awaiting::Period))
}

enum Awaiting {
    Period,
    Totals { period: u64 },
    ThreadOrStack,
    Counts { stack: Vec<u32> },
}

impl Layout for Awaiting {
    fn profiler(&self) -> &'static str {
        "jemalloc"
    }

    fn depth_limit(&self) -> DepthLimit {
        DepthLimit { depths: 128..=128, owner: "jemalloc's", remedy: "DHAT goes deeper" }
    }

    fn read_line(&mut self, line: &str, stacks: &mut Stacks) -> Result<(), Fault> {
        let all_threads = || parse_counts(line.strip_prefix("t*:").ok_or_else(missing_sum)?);
        *self = match self {
            Self::Period => Self::Totals { period: parse_period(line)? },
            Self::Totals { period } => {
                let (totals, _) = all_threads()?;
                stacks.header = Header {
                    totals,
                    period: Some(*period).filter(|period| *period > 1),
                    // Without prof_accum, the brackets hold zeros.
                    has_allocated: totals.allocated.blocks > 0,
                    rounding: Rounding::Total,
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
                    return Err(Fault::expected("the end of the line after the counts"));
                }
                stacks.push(stack, counts)?;
                Self::ThreadOrStack
            }
        };
        Ok(())
    }

    fn check_end(&self) -> Result<(), Fault> {
        if matches!(self, Self::ThreadOrStack) { Ok(()) } else { Err(missing_sum()) }
    }
}

fn missing_sum() -> Fault {
    Fault::expected("`t*:` and the counts of all threads")
}

/// A thread's share is not kept. Its name may follow the counts.
fn check_thread(line: &str) -> Result<(), Fault> {
    match line.strip_prefix('t').and_then(|rest| rest.split_once(':')) {
        Some((thread, counts)) if thread.parse::<u64>().is_ok() => parse_counts(counts).map(drop),
        _ => Err(Fault::expected("`@` and a stack, or the counts of one thread")),
    }
}
