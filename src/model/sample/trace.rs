//! The samples that perf recorded, before they are symbolized. Equal samples are stored once, with
//! their count and the sum of their periods.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::time::SystemTime;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::add_to;
use super::amounts::Tags;
use super::event::Event;
use crate::model::ids::BuildId;
use crate::names::library_name::{is_library, is_made_up_for_memory};

/// What perf calls the kernel's own code.
pub const KERNEL_PATH: &str = "[kernel.kallsyms]";

/// The hint for a recording whose branch records were filtered.
pub const RECORD_ALL_BRANCHES: &str = "record with -b or -j any,u; for a coarse run of this \
    recording, ingest the output of `perf script --show-mmap-events -F pid,ip,sym,dso`";

/// The kernel has the upper half of the address space.
pub fn is_kernel_address(address: u64) -> bool {
    address > u64::MAX / 2
}

/// An address in a form that does not depend on where its file was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TraceAddress {
    /// An index into [`Trace::files`], and an offset in that file. In the kernel, it is the
    /// distance from [`Kernel::anchor`].
    Mapped(u32, u64),
    /// An index into [`Trace::files`], and an address as that file was linked.
    Linked(u32, u64),
    /// An index into [`Trace::files`], and an address or an offset. No mmap event tells which.
    Printed(u32, u64),
    /// An offset in a file that the script does not name.
    Offset(u64),
    /// An address that no mmap event covers.
    Unmapped(u64),
}

impl TraceAddress {
    /// An index into [`Trace::files`].
    pub fn file(self) -> Option<u32> {
        match self {
            Self::Mapped(file, _) | Self::Linked(file, _) | Self::Printed(file, _) => Some(file),
            Self::Offset(_) | Self::Unmapped(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedFile {
    /// If the script knows the file only by its build id, this is a phrase that says so.
    pub path: String,
    pub build_id: Option<BuildId>,
    /// Whether it is the kernel, one of its modules, or code that it generated, as for BPF.
    pub is_in_kernel: bool,
    /// Set for the anonymous memory of `perf.data`, which a JIT compiler's map file may name.
    pub memory: Option<ProcessMemory>,
}

/// Whose memory a mapping is, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessMemory {
    pub process: i64,
    /// The address of offset 0.
    pub base: u64,
}

impl MappedFile {
    /// `address` is any address in it.
    pub fn new(path: String, build_id: Option<BuildId>, address: u64) -> Self {
        let is_in_kernel = is_kernel_address(address) && path != "[vsyscall]";
        let mut file = Self { path, build_id, is_in_kernel, memory: None };
        // perf gives the kernel the path of its vmlinux, if it has found one.
        if is_in_kernel && file.name().contains("vmlinux") {
            file.path = KERNEL_PATH.to_owned();
        }
        file
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_kernel(&self) -> bool {
        self.path == KERNEL_PATH
    }

    /// Whether it is a function that the kernel generated. Its path is then that function's name.
    pub fn is_generated_by_kernel(&self) -> bool {
        self.is_in_kernel && !self.path.starts_with(['/', '['])
    }

    /// The name of a module of the kernel, which perf spells `PATH/a-b.ko.xz` or `[a_b]`.
    pub fn kernel_module(&self) -> Option<String> {
        let in_brackets = || self.path.strip_prefix('[')?.strip_suffix(']');
        let name = self.name().rsplit_once(".ko").map(|(stem, _)| stem).or_else(in_brackets)?;
        (self.is_in_kernel && !self.is_kernel()).then(|| name.replace('-', "_"))
    }

    /// Whether it is memory that no binary backs. A JIT compiler has that, and so has a program
    /// that copies its code to huge pages.
    pub fn is_anonymous(&self) -> bool {
        ["//", "/memfd:", "[anon"].iter().any(|prefix| self.path.starts_with(prefix))
            || is_made_up_for_memory(&self.path)
            || is_perf_map(self.path.as_bytes())
    }

    /// Whether it is an executable or a library.
    pub fn is_binary(&self) -> bool {
        self.path.starts_with('/') && !self.is_in_kernel && !self.is_anonymous()
    }

    pub fn is_named_like_program(&self) -> bool {
        self.is_binary() && !is_library(self.name()) && !self.name().ends_with(".ko")
    }
}

/// A script names anonymous memory after the file in which a JIT compiler can list its symbols.
pub fn is_perf_map(path: &[u8]) -> bool {
    path.starts_with(b"/tmp/perf-") && path.ends_with(b".map")
}

/// What a recording says of the processes that mapped a file.
#[derive(Clone, Debug, Default)]
pub struct FileUsers {
    pub processes: BTreeSet<i64>,
    /// The names by which it was started as a program. The kernel cuts each to 15 bytes.
    pub started_as: BTreeSet<String>,
}

/// Where the kernel was loaded.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The symbol at the start of its code.
    pub anchor: String,
    pub addresses: Range<u64>,
}

/// What a script says of an address.
#[derive(Clone, Debug)]
pub struct PrintedSymbol {
    pub name: String,
    /// The address's distance from the symbol's start.
    pub offset: Option<u64>,
    /// The functions that are inlined there, innermost first.
    pub inlined: Vec<String>,
}

/// Indexes into [`Trace::frames`] and [`Trace::branches`].
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// Innermost first.
    pub stack: &'a [u32],
    /// Newest first.
    pub branches: &'a [u32],
    /// An index into [`Trace::events`], if that has any.
    pub event: u32,
    /// An index into [`Trace::tag_sets`]. A script with branch records has none.
    pub tags: u32,
    pub count: u64,
    /// How much of the event all `count` samples stand for, if the recording tells.
    pub period: Option<u64>,
}

/// What a reader knows of one sample before it has the stack. The fields are those of [`Sample`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleHead {
    pub event: u32,
    pub tags: u32,
    pub period: Option<u64>,
}

impl SampleHead {
    pub fn with<'a>(self, stack: &'a [u32], branches: &'a [u32]) -> Sample<'a> {
        let Self { event, tags, period } = self;
        Sample { stack, branches, event, tags, count: 1, period }
    }
}

/// The sums of equal samples.
#[derive(Clone, Copy, Debug)]
struct Weight {
    count: u64,
    period: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub files: IndexSet<MappedFile, FxBuildHasher>,
    pub frames: IndexSet<TraceAddress, FxBuildHasher>,
    /// The frames that were read from repeated `(inlined)` lines. Such lines may stand for one
    /// call, or for several recursive ones.
    pub uncounted_frames: FxHashSet<u32>,
    /// The symbols that the script printed, by the index of the frame.
    pub symbols: FxHashMap<u32, PrintedSymbol>,
    /// The source and the target of each branch.
    pub branches: IndexSet<(TraceAddress, TraceAddress), FxBuildHasher>,
    pub events: Vec<Event>,
    /// The names of the sampled threads and their processes.
    pub tag_sets: IndexSet<Tags, FxBuildHasher>,
    /// The processes that ended while perf recorded.
    pub ended: FxHashSet<i64>,
    /// The processes that mapped each file, by the index of the file.
    pub users: BTreeMap<u32, FileUsers>,
    /// For each file that a DWARF stack has reached, the build whose tables unwound it, if any did.
    pub unwound_with: BTreeMap<u32, Option<BuildId>>,
    /// The arguments of `perf record` itself.
    pub command_line: Vec<String>,
    /// When perf began to record, in nanoseconds since 1970.
    pub started_at: Option<u64>,
    /// When its file was last changed, if it came in one. It had ended by then.
    pub written_at: Option<SystemTime>,
    /// From the first sample to the last, in nanoseconds of perf's clock.
    pub times: Option<RangeInclusive<u64>>,
    pub kernel: Option<Kernel>,
    /// Each key is the event, the tags, the depth of the stack, the stack, and then the branches.
    samples: IndexMap<Box<[u32]>, Weight, FxBuildHasher>,
    /// A buffer in which [`Self::add`] builds a key without allocating.
    key: Vec<u32>,
    pub has_stacks: bool,
    /// Whether the recording ended early.
    pub is_cut_short: bool,
    pub tally: SampleTally,
}

impl Trace {
    pub fn add(&mut self, Sample { stack, branches, event, tags, count, period }: Sample<'_>) {
        let Self { key, samples, .. } = self;
        key.clear();
        key.extend([event, tags, stack.len() as u32]);
        key.extend_from_slice(stack);
        key.extend_from_slice(branches);
        match samples.get_mut(&key[..]) {
            Some(sum) => {
                sum.count = sum.count.saturating_add(count);
                sum.period = sum.period.zip(period).map(|(sum, more)| sum.saturating_add(more));
            }
            None => {
                samples.insert(key[..].into(), Weight { count, period });
            }
        }
    }

    /// The index of the event of this name, which is added if it is new.
    pub fn event_named(&mut self, name: &str) -> u32 {
        let known = self.events.iter().position(|event| event.name == name);
        known.unwrap_or_else(|| {
            self.events.push(Event { name: name.to_owned(), ..Event::default() });
            self.events.len() - 1
        }) as u32
    }

    pub fn note_time(&mut self, time: u64) {
        let (first, last) = self.times.take().map_or((time, time), RangeInclusive::into_inner);
        self.times = Some(first.min(time)..=last.max(time));
    }

    pub fn distinct_samples(&self) -> usize {
        self.samples.len()
    }

    pub fn sample(&self, index: usize) -> Sample<'_> {
        let (key, &weight) = self.samples.get_index(index).unwrap_or_else(|| unreachable!());
        Self::decode(key, weight)
    }

    fn decode(key: &[u32], Weight { count, period }: Weight) -> Sample<'_> {
        let (stack, branches) = key[3..].split_at(key[2] as usize);
        Sample { stack, branches, event: key[0], tags: key[1], count, period }
    }

    /// Drops the samples that fail the test, for this reason.
    pub fn keep_samples(&mut self, reason: SampleNote, test: impl Fn(Sample<'_>) -> bool) {
        self.samples.retain(|key, weight| {
            let is_kept = test(Self::decode(key, *weight));
            if !is_kept {
                self.tally.add(reason, weight.count);
            }
            is_kept
        });
    }

    /// Sets the count of all other events' samples to 0. They keep their periods.
    pub fn count_only(&mut self, events: &[u32]) {
        for (key, weight) in &mut self.samples {
            if !events.contains(&Self::decode(key, *weight).event) {
                weight.count = 0;
            }
        }
    }

    /// Whether the samples have branch records. Either all have them, or none has.
    pub fn has_branches(&self) -> bool {
        !self.branches.is_empty()
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        (0..self.samples.len()).map(|index| self.sample(index))
    }
}

/// What happened to a sample: it was used, or dropped for one reason. The last four are faults in
/// what was used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SampleNote {
    Used,
    Outside,
    InPrologue,
    NoBranches,
    NoStack,
    OtherEvent,
    Lost,
    CutShort,
    DamagedRecord,
    BrokenRange,
    ReturnWithoutCall,
    ProbeWithoutDescriptor,
}

/// How many samples each note applies to.
#[derive(Clone, Debug, Default)]
pub struct SampleTally(BTreeMap<SampleNote, u64>);

impl SampleTally {
    pub fn add(&mut self, remark: SampleNote, count: u64) {
        add_to(&mut self.0, remark, count);
    }

    pub fn merge(&mut self, other: &Self) {
        for (remark, count) in &other.0 {
            self.add(*remark, *count);
        }
    }

    pub fn get(&self, remark: SampleNote) -> u64 {
        self.0.get(&remark).copied().unwrap_or(0)
    }

    pub fn report(&self) -> TraceReport {
        let list = |texts: &[(SampleNote, &'static str)]| {
            let counted = texts.iter().map(|(remark, text)| (*text, self.get(*remark)));
            counted.filter(|(_, count)| *count > 0).collect()
        };
        TraceReport {
            used: self.get(SampleNote::Used),
            is_coarse: false,
            dropped: list(&[
                (SampleNote::Outside, "outside the binary"),
                (
                    SampleNote::InPrologue,
                    "in a prologue or epilogue, where the stack is unreliable",
                ),
                (SampleNote::NoBranches, "without branch records"),
                (SampleNote::NoStack, "without a call stack"),
                (SampleNote::OtherEvent, "of other events"),
                (SampleNote::Lost, "that perf lost while it recorded"),
                (SampleNote::CutShort, "cut short at the end of the file"),
            ]),
            oddities: list(&[
                (SampleNote::DamagedRecord, "samples that end at a damaged branch record"),
                (SampleNote::BrokenRange, "samples with branches that do not follow each other"),
                (SampleNote::ReturnWithoutCall, "returns to an address with no call before it"),
                (SampleNote::ProbeWithoutDescriptor, "probes left out for having no descriptor"),
            ]),
        }
    }
}

/// What became of the samples that perf recorded.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct TraceReport {
    /// How many are in the profile.
    pub used: u64,
    /// Whether they have no branch records, so that the run counts time and not executions.
    pub is_coarse: bool,
    /// The samples that were dropped: each reason in words, with its number of samples.
    pub dropped: Vec<(&'static str, u64)>,
    /// Faults in the samples that were used, in the same form.
    pub oddities: Vec<(&'static str, u64)>,
}
