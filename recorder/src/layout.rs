//! The files through which the recorder and `record` talk. Both compile this module.
//!
//! A recording's folder has the library, a [`Settings`] file, and a numbered file for each program
//! that a process ran. Such a file is a [`Header`] and then records, all in little-endian words of
//! 64 bits. Records are only added, and a [`Site`] is then updated in place.

pub const LIBRARY_NAME: &str = "libmemprof_recorder.so";
pub const SETTINGS_NAME: &str = "settings";
/// A process's file is named by its number and this.
pub const SUFFIX: &str = ".memrec";

pub const MAGIC: [u8; 8] = *b"\x89memrec\n";
pub const VERSION: u64 = 1;

/// A file has this size from the start, as a hole, so that it can grow without a descriptor.
pub const MAX_FILE_BYTES: usize = 4 << 30;
/// A deeper stack loses its outermost frames.
pub const MAX_DEPTH: usize = 1024;
/// Past either of these, a new stack keeps only [`SHORT_DEPTH`] frames. They are half of what the
/// reader takes.
pub const MAX_WHOLE_STACKS: u64 = 1 << 22;
pub const MAX_WHOLE_FRAMES: u64 = 1 << 27;
pub const SHORT_DEPTH: usize = 8;

/// All processes of a recording map this file.
#[repr(C)]
#[derive(Default)]
#[cfg_attr(not(preloaded), derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable))]
pub struct Settings {
    /// The mean number of bytes between samples, or 0 to count every block.
    pub sample_period: u64,
    /// How many file numbers were taken.
    pub files: u64,
    /// How many processes could not make their file.
    pub lost_processes: u64,
    /// `record` sets this when the command has ended.
    pub is_over: u64,
}

#[repr(C)]
#[derive(Clone, Default)]
#[cfg_attr(not(preloaded), derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable))]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u64,
    /// The bytes of the header and the whole records.
    pub length: u64,
    pub pid: u64,
    pub parent_pid: u64,
    /// Since 1970. Other times are milliseconds since this.
    pub started_ns: u64,
    /// The time of the last event, or of the end.
    pub clock_ms: u64,
    pub sample_period: u64,
    /// One of [`state`].
    pub state: u64,
    pub exit_status: u64,
    /// Some of [`flag`].
    pub flags: u64,
    /// The most bytes that were resident, or 0 if that is unknown.
    pub max_rss: u64,
    /// How many of those are the recorder's.
    pub own_bytes: u64,
    /// `record` counts the copies that it takes of a running process here, from 1.
    pub dump_number: u64,
    pub peak_ms: u64,
    /// The epoch that began at the peak. Each peak and each moment of the timeline begins one.
    pub peak_epoch: u64,
}

pub mod state {
    /// The process may also have been killed, which it cannot note.
    pub const RUNNING: u64 = 0;
    pub const EXITED: u64 = 1;
    /// `exec` has replaced the program.
    pub const REPLACED: u64 = 2;
    /// `record` sets this in its copy, if the process has ended without a word.
    pub const GONE: u64 = 3;
    /// `record` sets this in a copy that it takes for `--every`.
    pub const DUMPED: u64 = 4;
}

pub mod flag {
    /// The recorder ran out of disk or memory, and stopped counting.
    pub const INCOMPLETE: u64 = 1;
    /// The shortest and longest lifetimes include the blocks that are still live.
    pub const LIVE_LIFETIMES: u64 = 2;
    /// There were so many stacks that later ones were shortened.
    pub const SHORT_STACKS: u64 = 4;
}

/// A record's first word has its kind in the lowest byte, and an argument in the others.
pub mod kind {
    /// The argument is the number of the calling node, or 0. A [`location`](super::location)
    /// follows. Nodes are numbered from 1.
    pub const NODE: u8 = 1;
    /// The argument is a node's number, times 256, plus an index into
    /// [`FUNCTIONS`](super::FUNCTIONS). A [`Site`](super::Site) follows.
    pub const SITE: u8 = 2;
    /// The argument is a count. The moment's epoch, its time, and the time until which nothing
    /// changed follow. Then come that many pairs of a site's position, in words, and its live bytes.
    pub const MOMENT: u8 = 3;

    // The argument of each of the rest is a number of bytes, which follow, padded to whole words.

    /// The length of a build id in one byte, the id, and a path. Modules are numbered from 1, and
    /// the first is the executable.
    pub const MODULE: u8 = 4;
    /// The path that was given to `exec` and then each argument, all with a NUL at their end.
    pub const COMMAND: u8 = 5;
    /// What the program's `__lsan_default_suppressions` returns.
    pub const SUPPRESSIONS: u8 = 6;
    /// A program that this process started: a word with the id of its process, or 0 if that failed,
    /// a word with the lowest number that its file can have, and its path.
    pub const CHILD: u8 = 7;
}

/// The functions that allocate, by their symbols.
pub const FUNCTIONS: [&str; 16] = [
    "malloc",
    "calloc",
    "realloc",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
    "valloc",
    "pvalloc",
    "_Znwm",
    "_Znam",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
];

/// A module's number in the top 16 bits, and in the rest a link-time address within a call.
/// So it is the same wherever, and however often, the module is loaded.
pub mod location {
    /// Code outside every module, as a JIT compiler makes it.
    pub const UNKNOWN: u64 = 0;
    /// The recorder's own code.
    pub const RECORDER: u64 = u64::MAX;
    pub const ADDRESS_BITS: u32 = 48;
    pub const ADDRESS_MASK: u64 = (1 << ADDRESS_BITS) - 1;
}

/// The blocks from one stack. If they are sampled, the sums are scaled up.
#[repr(C)]
#[derive(Clone, Default)]
#[cfg_attr(not(preloaded), derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable))]
pub struct Site {
    /// The epoch of its last change.
    pub epoch: u64,
    pub count: u64,
    pub bytes: u64,
    pub live_count: u64,
    pub live_bytes: u64,
    pub temporary_count: u64,
    /// The sum of the blocks' times of death, less that of their times of birth. It wraps around.
    pub lifetime_balance: u64,
    pub min_size: u64,
    pub max_size: u64,
    pub min_lifetime: u32,
    pub max_lifetime: u32,
    /// Valid only if it has changed since the peak. Otherwise `live_bytes` is its amount then.
    pub peak_bytes: u64,
    /// What the timeline last saw it hold.
    pub charted_bytes: u64,
}
