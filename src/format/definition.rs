//! What the folder of a format supplies, so that its files can be ingested.

use std::io::Read;

use super::addresses::Dump;
use super::error::FormatError;
use super::snapshot::Snapshot;
use super::text::StreamError;
use super::unwind_tables::FindTables;
use crate::error::Warning;
use crate::model::counter::profile::CounterProfile;
use crate::model::heap::run::HeapRun;
use crate::model::ids::BuildId;
use crate::model::sample::SampleProfile;
use crate::model::sample::trace::Trace;

/// A format that profiles are read from. `detect::FORMATS` lists them all.
pub struct FormatDefinition {
    /// The value of `--input-format`.
    pub name: &'static str,
    /// Shown beside the name in `--help`.
    pub description: &'static str,
    /// Completes the message "this is ...".
    pub title: &'static str,
    pub recognition: Recognition,
    pub reader: ReadMethod,
}

pub enum Recognition {
    /// The bytes that every file begins with.
    Magic(&'static [u8]),
    /// A test of the first bytes, for a binary format that has no magic number.
    Structure(fn(&[u8]) -> bool),
    /// Tests of a text's first lines. The format with the strongest evidence is taken.
    Text(&'static [(Evidence, LineTest)]),
}

pub type LineTest = fn(&[&str]) -> bool;

/// How a text shows its format.
///
/// A function can have any name, so a word in a file proves nothing. The weaker kinds serve a
/// file with a mistake, so that the reader of the format that was meant can name the wrong line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// It opens exactly as the format does.
    Opening,
    /// It has a whole record that no other format has.
    Record,
    /// A few of its lines have the format's layout.
    Layout,
    /// Its lines resemble the format on the whole.
    Resemblance,
    /// It has one of the format's words.
    Word,
}

impl Evidence {
    pub const STRONGEST_FIRST: [Self; 5] =
        [Self::Opening, Self::Record, Self::Layout, Self::Resemblance, Self::Word];
}

/// Checks the first part of a file, so that a damaged one is refused before all of it is read. On
/// an undamaged file, the only error is that the bytes run out.
pub type StartCheck = fn(&[u8]) -> Result<PrefixState, FormatError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrefixState {
    /// More records may follow.
    Open,
    /// It has all that its header points to.
    Complete,
}

#[derive(Clone, Copy)]
pub enum ReadMethod {
    /// Takes all of the file's bytes, and may keep them.
    Whole { read: fn(Vec<u8>) -> Result<Parsed, FormatError>, check_start: StartCheck },
    /// Reads to the end of a stream, for files that need not fit in memory.
    ///
    /// A compressed file that was cut short gives all that can be decoded, and then an error of the
    /// kind `UnexpectedEof`. The reader may keep what it has, or pass the error on.
    Stream {
        read: fn(&mut dyn Read) -> Result<Parsed, StreamError>,
        /// A trace's run also depends on the binary, so an equal file need not mean an equal run.
        yields_trace: bool,
    },
    /// Reads a stream that yields a trace, and may need binaries to unwind its stacks meanwhile.
    Unwinding(UnwindingRead),
}

pub type UnwindingRead = fn(&mut dyn Read, FindTables<'_>) -> Result<Parsed, StreamError>;

/// What a reader makes of a file.
pub struct Parsed {
    /// The format and its version, as the `format` column of `runs` shows them.
    pub format: String,
    pub shape: Shape,
    pub warnings: Vec<Warning>,
    /// Another run of the same recording, of another kind.
    pub second: Option<Box<Self>>,
    /// The key of that recording, which ingest gives to both.
    pub recording: Option<String>,
}

impl Parsed {
    pub fn new(format: impl Into<String>, shape: Shape) -> Self {
        Self { format: format.into(), shape, warnings: Vec::new(), second: None, recording: None }
    }
}

/// The kinds of content that ingest can turn into a run.
pub enum Shape {
    /// Heap stacks that are still addresses, from one or more processes.
    Addresses(Vec<Box<dyn Dump>>),
    /// Heap stacks from a profiler that needs no rebuild.
    Snapshot(Box<Snapshot>),
    /// A heap profile that is already symbolized.
    Heap(Box<HeapRun>),
    Samples(SampleProfile),
    Counters(Box<CounterProfile>),
    RawCounters(Box<RawRun>),
    /// A raw counter file that has left its names in the binary.
    NamelessCounters(Vec<u8>),
    /// What perf recorded, which becomes a sample profile.
    Trace(Box<Trace>),
}

/// The sum of the dumps in a raw counter file.
pub struct RawRun {
    pub profile: CounterProfile,
    /// Those of its modules, in the file's order.
    pub build_ids: Vec<BuildId>,
    pub warnings: Vec<Warning>,
}
