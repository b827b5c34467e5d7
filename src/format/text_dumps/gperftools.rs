//! The dumps of gperftools' heap profiler, and the samples that its `GetHeapSample` gives.
//!
//! ```text
//! heap profile: COUNTS @ KIND
//! COUNTS @ ADDRESSES
//! ```

use std::io::Read;

use super::counts::EstimateRounding;
use super::stacks::{DumpHeader, DumpStacks};
use super::{Dialect, DumpError, first_line, parse_counts, parse_period};
use crate::format::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition};
use crate::format::error::FormatError;
use crate::format::snapshot::{AllocatorFrames, DepthLimit, DumpMark, DumpName, Snapshot};
use crate::format::text::StreamError;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "gperftools",
    description: "A heap dump of gperftools",
    title: "a gperftools dump",
    recognition: Recognition::Text(&[(Evidence::Opening, opens_with_header)]),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

/// Google's TCMalloc, whose profiles have pprof's format, shares many of these names.
pub const ALLOCATOR: AllocatorFrames = AllocatorFrames {
    libraries: &["libtcmalloc", "libprofiler.so"],
    namespaces: &["tc_"],
    new_functions: &["tc_new", "tc_newarray"],
    outer_prefixes: &["tcmalloc::allocate_full_", "TCMallocInternal", "slow_alloc<tcmalloc::"],
    inner_prefixes: &[
        "tcmalloc::",
        "MallocHook",
        "NewHook(void const*",
        "DoSampledAllocation(",
        "(anonymous namespace)::DoSampledAllocation(",
    ],
};

pub(super) const OPENING: &str = "heap profile:";
/// Lines with this mark come first if the process did not sample.
const WARNING_MARK: &str = "%warn";

pub(super) fn opens_with_header(lines: &[&str]) -> bool {
    let first = first_line(lines);
    first == WARNING_MARK
        || (first.starts_with(OPENING) && first.contains('[') && first.contains('@'))
}

/// Its sampler keeps one frame less than its heap profiler.
const DEPTH_LIMIT: DepthLimit =
    DepthLimit { depths: 31..=32, owner: "gperftools'", remedy: "heaptrack and DHAT go deeper" };

/// `PREFIX.NUMBER.heap`
fn parse_name(path: &str) -> Option<DumpName<'_>> {
    let (stem, _compression) = path.rsplit_once(".heap")?;
    let (prefix, number) = stem.rsplit_once('.')?;
    Some(DumpName { prefix, pid: None, number: number.parse().ok()? })
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    super::read(source, dialect())
}

pub(super) fn dialect() -> Box<dyn Dialect> {
    Box::new(GperftoolsState::Header)
}

/// What the next line must be.
#[derive(PartialEq, Eq)]
enum GperftoolsState {
    Header,
    Stack,
}

impl Dialect for GperftoolsState {
    fn snapshot(&self, vdso: Option<u64>) -> Snapshot {
        Snapshot {
            profiler: "gperftools",
            depth_limit: Some(DEPTH_LIMIT),
            dump: Some(DumpMark { vdso, parse_name: Some(parse_name) }),
            ..Snapshot::default()
        }
    }

    fn read_line(&mut self, line: &str, stacks: &mut DumpStacks) -> Result<(), DumpError> {
        if *self == Self::Header {
            stacks.header = parse_header(line)?;
            *self = Self::Stack;
            return Ok(());
        }
        let (counts, rest) = parse_counts(line)?;
        let stack = stacks.parse_addresses(after_at_sign(rest)?)?;
        stacks.push(&stack, counts)
    }

    fn check_end(&self) -> Result<(), DumpError> {
        if *self == Self::Header { Err(missing_header()) } else { Ok(()) }
    }
}

fn missing_header() -> DumpError {
    DumpError::expected("`heap profile:` and the totals")
}

pub(super) fn after_at_sign(text: &str) -> Result<&str, DumpError> {
    let rest = text.strip_prefix('@').ok_or_else(|| DumpError::expected("`@` after the counts"))?;
    Ok(rest.trim_start())
}

fn parse_header(line: &str) -> Result<DumpHeader, DumpError> {
    if line == WARNING_MARK {
        return Err(unsupported(
            "gperftools' heap sample of a process that took no samples",
            "set TCMALLOC_SAMPLE_PARAMETER=524288 for the process, and take the sample again",
        ));
    }
    let (totals, rest) = parse_counts(line.strip_prefix(OPENING).ok_or_else(missing_header)?)?;
    let exact = DumpHeader {
        totals,
        period: None,
        has_allocated: true,
        rounding: EstimateRounding::EachStack,
        may_be_unbiased: false,
    };
    match after_at_sign(rest)? {
        "heapprofile" => Ok(exact),
        "growth" | "growthz" => Err(FormatError::NotHeap {
            found: "gperftools' list of the stacks that made the heap grow".to_owned(),
            hint: "record with HEAPPROFILE=NAME, or save what GetHeapSample gives",
        }
        .into()),
        kind => Ok(DumpHeader {
            period: Some(parse_period(&kind.replacen("heapz_", "heap_", 1))?)
                .filter(|period| *period > 1),
            // The sampler knows only live blocks, and repeats them in the brackets.
            has_allocated: totals.allocated != totals.live && totals.allocated.blocks > 0,
            ..exact
        }),
    }
}

fn unsupported(found: &str, hint: &'static str) -> DumpError {
    FormatError::Unsupported { found: found.to_owned(), hint }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_number_but_no_process() {
        let name = DumpName { prefix: "app", pid: None, number: 12 };
        assert_eq!(parse_name("app.0012.heap"), Some(name));
    }
}
