//! The shape of a heap profile from a profiler that needs no rebuild.
//!
//! Such a file has addresses, names or both, and says more or less about its modules. A reader
//! passes on what the file says. Ingest then finds the binaries, symbolizes, and cuts the frames
//! of the allocator.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::pprof::FrameFilter;
use crate::base::ragged::Ragged;
use crate::model::code::segment::Origin;
use crate::model::heap::allocations::AllocationList;
use crate::model::heap::timeline::StackTimeline;
use crate::model::ids::BuildId;

#[derive(Debug, Default)]
pub struct Snapshot {
    /// As the `profiler` column of `runs` shows it.
    pub profiler: &'static str,
    /// The mean number of bytes between samples, if the amounts are estimates. They are scaled.
    pub sample_period: Option<u64>,
    /// For a profiler that can write several cumulative dumps of one process.
    pub dump: Option<DumpMark>,
    /// The executable, as a path or as the first word of its command.
    pub program: Option<PathBuf>,
    /// The command line, with its words joined by spaces.
    pub command: Option<String>,
    pub pid: Option<u32>,
    pub taken: Option<SystemTime>,
    /// `dwarf`, if the profiler always unwinds by tables.
    pub unwinder: Option<&'static str>,
    pub modules: Vec<Module>,
    pub locations: Vec<Location>,
    /// Indexes into `locations`, leaf first. Stacks may repeat.
    pub stacks: Ragged<u32>,
    /// One for each stack, without the statistics that the profiler does not record.
    pub allocations: AllocationList,
    pub timeline: StackTimeline,
    /// Patterns for leaks that are to be hidden, as they follow `leak:` in LeakSanitizer's files.
    pub suppressions: Vec<String>,
    /// Whether the file ends early, so that amounts or names are missing.
    pub is_cut_short: bool,
    /// Whether only the file's own names can be right, as with Go's made-up inline addresses.
    pub keeps_own_names: bool,
    /// Whether the file's lines may be those of the instructions after the calls.
    pub has_lines_of_return_addresses: bool,
    pub frame_filter: Option<FrameFilter>,
    pub depth_limit: Option<DepthLimit>,
}

/// The number of frames after which a profiler cuts a stack.
#[derive(Debug)]
pub struct DepthLimit {
    /// How deep a stack that was cut may be in the file.
    pub depths: RangeInclusive<usize>,
    /// Whose limit it is, and how to get deeper stacks, in the words of a warning.
    pub owner: &'static str,
    pub remedy: &'static str,
}

/// What a dump's content tells of its process. Its file name may tell more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DumpMark {
    /// Where the kernel put the vDSO, which differs between processes that are not forks.
    pub vdso: Option<u64>,
}

/// An executable or shared library. One with several ranges of code is listed once for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub path: PathBuf,
    pub build_id: Option<BuildId>,
    pub mapping: Option<Mapping>,
}

/// A range of code in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    /// A load bias does not hold for a binary that is linked at a fixed address.
    pub origin: Origin,
}

impl Mapping {
    /// For addresses that are as the linker gave them.
    pub const AS_LINKED: Self = Self { start: 0, end: u64::MAX, origin: Origin::LoadBias(0) };
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// An address of the process within a call instruction, so a return address less one.
    pub address: Option<u64>,
    /// An index into the modules, if the file tells.
    pub module: Option<u32>,
    /// Innermost first. Empty if the file has no name for the address.
    pub frames: Vec<NamedFrame>,
}

/// A frame in the file's own words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamedFrame {
    /// The symbol if the file has it, or else the name as the profiler printed it.
    pub function: Arc<str>,
    pub file: Option<Arc<str>>,
    /// 0 if unknown, as are the next two.
    pub line: u32,
    pub column: u32,
    pub function_line: u32,
}
