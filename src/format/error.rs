//! Why some bytes are not a profile.

use crate::error::{Cause, Error, ErrorKind};

pub const DAMAGED: &str = "the file is damaged; copy or record it again";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("the file is empty")]
    Empty,

    #[error("the file is in no profile format that this program reads")]
    Unrecognized,

    #[error("this is {found}, not {declared}")]
    NotAsDeclared { found: &'static str, declared: &'static str },

    #[error("this is a single Parquet file")]
    Parquet,

    #[error("this is a program, not a profile")]
    Executable,

    #[error("this is the runtime's text dump, which lacks the totals and lines of a profile")]
    TextDump,

    #[error("the file ends at byte {offset}, where its profiled values should begin")]
    NoValues { offset: usize },

    #[error("this is llvm-profdata's listing of a raw profile, which no tool reads back")]
    RawListing,

    #[error("the recording has no samples")]
    NoSamples,

    #[error("the script has no sample with an address")]
    NoAddresses,

    #[error("the script's stacks are offsets, and it does not say in which files")]
    BareOffsets,

    #[error("the recording is cut short: it ends at byte {end}, within {part}")]
    CutRecording { end: u64, part: &'static str },

    /// The file of a heap profiler's format that holds something else.
    #[error("this is {found}, not a heap profile")]
    NotHeap { found: String, hint: &'static str },

    #[error("this is {found}, which this program does not read")]
    Unsupported { found: String, hint: &'static str },

    #[error("the file is cut short at {place}, before {missing}")]
    NothingWhole { place: String, missing: &'static str },

    /// For a fault that shows only once the whole file is read. Entries count from 1.
    #[error("{what} {number} {problem}")]
    Entry { what: &'static str, number: usize, problem: String },

    #[error("line {line}: {problem}")]
    Line { line: u64, problem: String, hint: &'static str },

    #[error("{what} version {found} is not supported, only {supported}")]
    Version { what: &'static str, found: u64, supported: &'static str },

    #[error("{what} is newer than this program, which reads the files of LLVM up to 23")]
    Newer { what: String },

    #[error("this sample profile has the compact binary form, which LLVM has given up")]
    CompactSamples,

    #[error("{what} at byte {offset} needs {needed} bytes, but only {available} remain")]
    Truncated { what: &'static str, offset: usize, needed: u128, available: usize },

    #[error("at byte {offset}, {problem}")]
    Damaged { offset: usize, problem: String },

    #[error("in {title}, {cause}")]
    Within {
        title: &'static str,
        #[source]
        cause: Box<Self>,
    },

    #[error("{what} is {found}, past the limit of {limit}")]
    Limit { what: &'static str, found: u64, limit: u64 },
}

impl FormatError {
    pub fn damaged(offset: usize, problem: impl Into<String>) -> Self {
        Self::Damaged { offset, problem: problem.into() }
    }

    /// For a version, flag or field that a later LLVM may have added.
    pub fn newer(what: String) -> Self {
        Self::Newer { what }
    }

    pub fn check_limit(what: &'static str, found: u64, limit: u64) -> Result<(), Self> {
        if found > limit { Err(Self::Limit { what, found, limit }) } else { Ok(()) }
    }

    /// Whether it failed only for want of the bytes after the first `length`, which a file may
    /// have.
    pub fn wants_more_than(&self, length: usize) -> bool {
        matches!(
            *self,
            Self::Truncated { offset, needed, available, .. }
                if offset + available == length && needed <= super::MAX_BYTES.into()
        )
    }

    pub fn hint(&self) -> &'static str {
        match self {
            Self::Empty => "a program writes its profile when it exits; let it end normally",
            Self::Unrecognized => {
                "pass a profile, such as the memprof.profraw.<pid> file of a program built with -fmemory-profile"
            }
            Self::NotAsDeclared { .. } => "correct `IngestOptions::input_format`, or leave it out",
            Self::Executable => {
                "pass programs with `IngestOptions::binaries`, and their profiles \
                as arguments"
            }
            Self::Parquet => {
                "name the whole folder that `Warehouse::copy_to_parquet` wrote, with its \
                 memprof-db-layout.json"
            }
            Self::TextDump => "record again without print_text=1 in MEMPROF_OPTIONS",
            Self::NoValues { .. } => {
                "continuous mode (%c) writes no values, so build for it with -mllvm -disable-vp; \
                 any other such file is cut short"
            }
            Self::RawListing => "ingest the raw profile itself, with `IngestOptions::binaries`",
            Self::NoSamples => "let the program run for longer, or sample more often with -F",
            Self::NoAddresses | Self::BareOffsets => {
                "ingest perf.data itself, or print it with `perf script --show-mmap-events -F pid,ip,dso`, and `,brstack` if it has branch records"
            }
            Self::CutRecording { .. } => {
                "perf finished this file, so it was cut later; copy it again, and check for a full disk"
            }
            Self::Line { hint, .. }
            | Self::NotHeap { hint, .. }
            | Self::Unsupported { hint, .. } => hint,
            Self::NothingWhole { .. } => {
                "the process may have been killed while it wrote the file; record it again"
            }
            Self::Within { cause, .. } => cause.hint(),
            Self::Newer { .. } => "upgrade memprof-db, or make the file with LLVM 23 or older",
            Self::CompactSamples => "make it again with llvm-profdata's `--extbinary --use-md5`",
            Self::Version { .. } => "use LLVM 15 to 23 to make the file, or try a newer memprof-db",
            Self::Truncated { .. } => "the file is cut short or damaged; copy or record it again",
            Self::Damaged { .. } | Self::Entry { .. } => DAMAGED,
            Self::Limit { .. } => {
                "real profiles stay far below this limit; check how the file was made"
            }
        }
    }
}

#[doc(hidden)]
impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        Cause::Input { kind: ErrorKind::Profile, hint: error.hint(), error: Box::new(error) }.into()
    }
}
