//! The dumps of gperftools' heap profiler, and the samples that its `GetHeapSample` gives.
//!
//! ```text
//! heap profile: COUNTS @ KIND
//! COUNTS @ ADDRESSES
//! ```

use std::io::Read;

use super::stacks::{Header, Rounding, Stacks};
use super::{Fault, Layout, first_line, parse_counts, parse_period};
use crate::format::error::FormatError;
use crate::format::snapshot::DepthLimit;
use crate::format::source::{Evidence, Parsed, Reader, Recognition, Source};
use crate::format::text::StreamError;

pub const SOURCE: Source = Source {
    name: "gperftools",
    description: "A heap dump of gperftools",
    title: "a gperftools dump",
    recognition: Recognition::Text(&[(Evidence::Opening, opens_with_header)]),
    reader: Reader::Stream { read, yields_trace: false },
};

const OPENING: &str = "heap profile:";
/// Lines with this mark come first if the process did not sample.
const WARNING_MARK: &str = "%warn";

pub(super) fn opens_with_header(lines: &[&str]) -> bool {
    let first = first_line(lines);
    first == WARNING_MARK
        || (first.starts_with(OPENING) && first.contains('[') && first.contains('@'))
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    super::read(source, layout())
}

pub(super) fn layout() -> Box<dyn Layout> {
    Box::new(Awaiting::Header)
}

#[derive(PartialEq, Eq)]
enum Awaiting {
    Header,
    Stack,
}

impl Layout for Awaiting {
    fn profiler(&self) -> &'static str {
        "gperftools"
    }

    /// Its sampler keeps one frame less than its heap profiler.
    fn depth_limit(&self) -> DepthLimit {
        DepthLimit { depths: 31..=32, owner: "gperftools'", remedy: "heaptrack and DHAT go deeper" }
    }

    fn read_line(&mut self, line: &str, stacks: &mut Stacks) -> Result<(), Fault> {
        if *self == Self::Header {
            stacks.header = parse_header(line)?;
            *self = Self::Stack;
            return Ok(());
        }
        let (counts, rest) = parse_counts(line)?;
        let stack = stacks.parse_addresses(after_at_sign(rest)?)?;
        stacks.push(&stack, counts)
    }

    fn check_end(&self) -> Result<(), Fault> {
        if *self == Self::Header { Err(missing_header()) } else { Ok(()) }
    }
}

fn missing_header() -> Fault {
    Fault::expected("`heap profile:` and the totals")
}

fn after_at_sign(text: &str) -> Result<&str, Fault> {
    let rest = text.strip_prefix('@').ok_or_else(|| Fault::expected("`@` after the counts"))?;
    Ok(rest.trim_start())
}

fn parse_header(line: &str) -> Result<Header, Fault> {
    if line == WARNING_MARK {
        return Err(unsupported(
            "gperftools' heap sample of a process that took no samples",
            "set TCMALLOC_SAMPLE_PARAMETER=524288 for the process, and take the sample again",
        ));
    }
    let (totals, rest) = parse_counts(line.strip_prefix(OPENING).ok_or_else(missing_header)?)?;
    let exact = Header {
        totals,
        period: None,
        has_allocated: true,
        rounding: Rounding::EachStack,
        may_be_unbiased: false,
    };
    match after_at_sign(rest)? {
        "heapprofile" => Ok(exact),
        "growth" | "growthz" => Err(FormatError::NotHeap {
            found: "gperftools' list of the stacks that made the heap grow".to_owned(),
            hint: "record with HEAPPROFILE=NAME, or save what GetHeapSample gives",
        }
        .into()),
        kind if kind.starts_with("heap/") => Err(unsupported(
            "the text form of a Go heap profile (debug=1)",
            "write or fetch the profile with debug=0",
        )),
        kind => Ok(Header {
            period: Some(parse_period(&kind.replacen("heapz_", "heap_", 1))?)
                .filter(|period| *period > 1),
            // The sampler knows only live blocks, and repeats them in the brackets.
            has_allocated: totals.allocated != totals.live && totals.allocated.blocks > 0,
            ..exact
        }),
    }
}

fn unsupported(found: &str, hint: &'static str) -> Fault {
    FormatError::Unsupported { found: found.to_owned(), hint }.into()
}
