//! The shape of a profile of whole call stacks, from a profiler that needs no rebuild.
//!
//! Such a file has addresses, names or both, and says more or less about its modules. A reader
//! passes on what the file says. Ingest then finds the binaries, symbolizes, and in a heap
//! profile cuts the frames of the allocator.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use regex_lite::Regex;

use super::error::FormatError;
use super::limits;
use crate::base::ragged::Ragged;
use crate::error::Warning;
use crate::model::code::segment::SegmentBase;
use crate::model::heap::allocations::{AllocationList, Allocations};
use crate::model::heap::mib::{Field, Mib};
use crate::model::heap::timeline::StackTimeline;
use crate::model::ids::BuildId;
use crate::model::measure::Measure;
use crate::model::runs::recording::{Process, ProcessDump};
use crate::model::sample::amounts::Tags;
use crate::names::library_name::{is_library, is_made_up_for_memory};
use crate::names::short_name;

#[derive(Debug, Default)]
pub struct Snapshot {
    /// As the `profiler` column of `runs` shows it.
    pub profiler: &'static str,
    /// The mean number of bytes between samples, if the amounts are estimates. They are scaled.
    pub sample_period: Option<u64>,
    /// For a profiler that can write several cumulative dumps of one process.
    pub dump: Option<DumpMark>,
    /// For a dump that says itself which process it is of.
    pub known_dump: Option<ProcessDump>,
    /// Whether it is known to be of a process that was running on.
    pub is_running: bool,
    /// The executable, as a path or as the first word of its command.
    pub program: Option<PathBuf>,
    /// The name by which it was started, if the file says more than its command line does.
    pub started_as: Option<String>,
    pub process: Process,
    pub taken: Option<SystemTime>,
    /// `dwarf`, if the profiler always unwinds by tables.
    pub unwinder: Option<&'static str>,
    pub modules: Vec<Module>,
    pub locations: Vec<SnapshotLocation>,
    /// Indexes into `locations`, leaf first. Stacks may repeat.
    pub stacks: Ragged<u32>,
    /// One for each stack, without the statistics that the profiler does not record.
    pub allocations: AllocationList,
    /// What a profile that is not of the heap has in place of `allocations`.
    pub measured: Option<StackValues>,
    pub timeline: StackTimeline,
    /// Patterns for leaks that are to be hidden, as they follow `leak:` in LeakSanitizer's files.
    pub suppressions: Vec<String>,
    /// Whether the process has ended, and its live blocks may include those of its runtimes.
    pub has_runtime_blocks: bool,
    /// Whether the file ends early, so that amounts or names are missing.
    pub is_cut_short: bool,
    /// Whether only the file's own names can be right, as with Go's made-up inline addresses.
    pub keeps_own_names: bool,
    /// Whether the file's lines may be those of the instructions after the calls.
    pub has_lines_of_return_addresses: bool,
    pub frame_filter: Option<FrameFilter>,
    pub depth_limit: Option<DepthLimit>,
    /// Whether every stack begins with frames of the allocator, also where those have no names.
    pub begins_in_allocator: bool,
    /// How the functions begin with which the profiler unwinds, if its stacks include them.
    pub unwinder_prefix: Option<&'static str>,
    /// A warning for programs that call `realloc`, if the profiler charges that to an unusual stack.
    pub realloc_warning: Option<Warning>,
    pub unloading: Unloading,
}

/// The amounts and tags of each stack of a snapshot.
#[derive(Debug)]
pub struct StackValues {
    /// The default is first, and there is at least that.
    pub measures: Vec<Measure>,
    /// For each stack, one for each measure.
    pub values: Vec<u64>,
    /// For each stack, an index into `tag_sets`. Empty in a format without tags.
    pub tags: Vec<u32>,
    pub tag_sets: Vec<Tags>,
}

impl StackValues {
    pub fn new(measures: Vec<Measure>) -> Self {
        Self { measures, values: Vec::new(), tags: Vec::new(), tag_sets: Vec::new() }
    }
}

/// Whether a profiler tells apart libraries that were loaded at one address, one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unloading {
    #[default]
    Untracked,
    /// It does with the settings of `record`.
    TrackedUnderRecord,
    Tracked,
}

/// The frames that a profile asks to have cut from its stacks, as pprof's `drop_frames` and
/// `keep_frames` do.
#[derive(Debug)]
pub struct FrameFilter {
    pub drop: Regex,
    pub keep: Option<Regex>,
}

impl FrameFilter {
    /// `name` is demangled. Most patterns are for names without parameters and template arguments.
    pub fn drops(&self, name: &str) -> bool {
        let bare = short_name::forms(name).next().unwrap_or_default();
        let without_parameters = name.split_once('(').map_or(name, |(start, _)| start);
        let forms = [name, &bare, without_parameters];
        let matches =
            |pattern: &Regex| forms.iter().any(|it| !it.is_empty() && pattern.is_match(it));
        matches(&self.drop) && !self.keep.as_ref().is_some_and(matches)
    }
}

/// The number of frames after which a profiler cuts a stack.
#[derive(Debug)]
pub struct DepthLimit {
    /// How deep a stack that was cut may be in the file.
    pub depths: RangeInclusive<usize>,
    /// For a warning: whose limit it is, as in "valgrind's", and how to get deeper stacks.
    pub owner: &'static str,
    pub remedy: &'static str,
}

/// How the frames of one allocator or profiler are recognized. The names are demangled.
pub struct AllocatorFrames {
    /// How the file names of its libraries begin.
    pub libraries: &'static [&'static str],
    /// What it may put before `malloc` and its other functions.
    pub namespaces: &'static [&'static str],
    /// Its C names for `operator new`. They are matched whole, since a program may have a
    /// `tc_new_session`.
    pub new_functions: &'static [&'static str],
    /// How its other functions begin that a program calls, or that those reach by a tail call.
    pub outer_prefixes: &'static [&'static str],
    /// How the functions begin that only the allocator itself calls.
    pub inner_prefixes: &'static [&'static str],
}

impl AllocatorFrames {
    pub const NONE: Self = Self {
        libraries: &[],
        namespaces: &[],
        new_functions: &[],
        outer_prefixes: &[],
        inner_prefixes: &[],
    };
}

/// How to tell which process a cumulative dump is of.
#[derive(Clone, Copy, Debug)]
pub struct DumpMark {
    /// Where the kernel put the vDSO, which differs between processes that are not forks.
    pub vdso: Option<u64>,
    /// For a profiler that numbers its files, and writes each at the moment of its dump.
    pub parse_name: Option<DumpNameParser>,
}

/// Takes a dump's path. Gives `None` if the file was renamed.
pub type DumpNameParser = fn(&str) -> Option<DumpName<'_>>;

/// What the name of a dump says.
#[derive(Debug, PartialEq, Eq)]
pub struct DumpName<'a> {
    /// What the paths of one process's dumps have in common.
    pub prefix: &'a str,
    pub pid: Option<u32>,
    pub number: u64,
}

/// An executable or shared library. One with several ranges of code is listed once for each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub path: PathBuf,
    pub build_id: Option<BuildId>,
    pub mapping: Option<Mapping>,
}

impl Module {
    /// The program of a profile that has addresses, but no memory map.
    pub fn unnamed_program() -> Self {
        Self { mapping: Some(Mapping::AS_LINKED), ..Self::default() }
    }
}

/// A range of code in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    /// Exclusive.
    pub end: u64,
    /// A load bias does not hold for a binary that is linked at a fixed address.
    pub origin: SegmentBase,
}

impl Mapping {
    /// For addresses that are as the linker gave them.
    pub const AS_LINKED: Self = Self { start: 0, end: u64::MAX, origin: SegmentBase::LoadBias(0) };
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SnapshotLocation {
    /// An address of the process within a call instruction, so a return address less one. A sample of
    /// the processor begins at any instruction.
    pub address: Option<u64>,
    /// An index into the modules, if the file tells.
    pub module: Option<u32>,
    /// Innermost first. Empty if the file has no name for the address.
    pub frames: Vec<NamedFrame>,
}

/// A frame as the profiler named it.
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

/// The path of a mapped file.
pub fn parse_path(bytes: &[u8]) -> Result<PathBuf, FormatError> {
    limits::PATH_BYTES.check(bytes.len())?;
    // The kernel adds this to a file that was removed or replaced while it was mapped.
    let name = bytes.strip_suffix(b" (deleted)").unwrap_or(bytes);
    Ok(OsStr::from_bytes(name).into())
}

/// Other kinds of id than GNU's are not hexadecimal, and are left out.
pub fn parse_build_id(text: &str) -> Option<BuildId> {
    let digits = text.get(..text.len().min(2 * BuildId::MAX_LEN))?;
    BuildId::new(&hex::decode(digits).ok()?)
}

/// Whether a mapping has no name, or one that the kernel or a library for huge pages has made up.
pub fn is_anonymous_memory(path: &Path) -> bool {
    let name = path.to_string_lossy();
    name.is_empty() || name.starts_with('[') || is_made_up_for_memory(&name)
}

pub fn is_shared_library(path: &Path) -> bool {
    is_library(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// The first module that is named neither like a shared library nor like `[vdso]`.
pub fn program_among(modules: &[Module]) -> Option<PathBuf> {
    let is_program =
        |path: &&PathBuf| !is_shared_library(path) && !path.to_string_lossy().starts_with('[');
    modules.iter().map(|module| &module.path).find(is_program).cloned()
}

/// A stack's statistics. Those whose value is `None` were not measured.
pub fn allocations(values: impl IntoIterator<Item = (Field, Option<u64>)>) -> Allocations {
    let mut mib = Mib::default();
    for (field, value) in values {
        mib.put(field, value);
    }
    Allocations { mib, ..Allocations::default() }
}

/// `loss` says what is kept and what is not.
pub fn cut_short_warning(place: &str, loss: &str) -> Warning {
    Warning::new(
        format!("the file is cut short at {place}: {loss}"),
        "the process may have been killed while it wrote the file; record it again for a whole profile",
    )
}
