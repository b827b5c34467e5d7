//! Runs a command under a profiler, and finds the profiles that it left.
//!
//! Each profiler is one file, with a [`Profiler`] in it. None is started through a shell. This
//! lives in the command and not in the library, because it takes over the process's signals.

mod child;
mod dhat;
pub mod folder;
pub mod git;
mod heaptrack;
mod jemalloc;
mod memprof;
pub mod perf;
pub mod program;
pub mod summary;

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::messages::{Failure, say};
use super::threads;
use crate::RecordedFile;
pub use child::Ended;
use folder::{FULL_HINT, Folder};
use program::Program;

/// The threads and processes that a recording takes at most, the command's first one included.
/// heaptrack takes the most, and aborts the command if it lacks one.
const MOST_THREADS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// Accesses and lifetimes, for hints; needs a build with clang's -fmemory-profile
    Memprof,
    /// The peak, leaks and temporary blocks of one process
    Heaptrack,
    /// The peak, leaks and accesses, also of child processes; the slowest
    Dhat,
    /// Totals and leaks, also of child processes; can sample
    Jemalloc,
    /// Where CPU time goes, also in child processes; needs no special hardware
    Perf,
}

impl Tool {
    pub fn default_for(program: &Program) -> Self {
        if program.traits.has_memprof { Self::Memprof } else { Self::Heaptrack }
    }

    /// Fails if the profiler is not installed.
    pub fn find(self, sampling: perf::Sampling) -> Result<Box<dyn Profiler>, Failure> {
        if self != Self::Perf && sampling != perf::Sampling::default() {
            return Err(Failure::new(
                "--frequency, --call-graph and --binary are for perf",
                "add --with perf",
            ));
        }
        Ok(match self {
            Self::Memprof => Box::new(memprof::MemProf),
            Self::Heaptrack => Box::new(heaptrack::Heaptrack::find()?),
            Self::Dhat => Box::new(dhat::Dhat::find()?),
            Self::Jemalloc => Box::new(jemalloc::Jemalloc::find()?),
            Self::Perf => Box::new(perf::Perf::find(sampling)?),
        })
    }
}

pub trait Profiler {
    /// Says what is known to go wrong with this program, before the user waits for it.
    fn warn(&self, program: &Program);

    /// The command that runs the program and leaves its profiles in `folder`.
    fn start(&mut self, program: &Program, folder: &Folder) -> io::Result<Command>;

    /// How it finds callers: `fp` or `dwarf`.
    fn unwinder(&self) -> &'static str {
        "dwarf"
    }

    /// Why the command did not start, if the profiler is the cause.
    fn explain_refusal(&mut self, _folder: &Folder) -> Option<Failure> {
        None
    }

    /// Lists the profiles, once the command has ended.
    fn collect(
        &mut self,
        program: &Program,
        folder: &Folder,
        ended: &Ended,
    ) -> io::Result<Vec<Profile>>;

    /// Why there is no profile.
    fn explain_absence(&self, program: &Program, folder: &Folder, ended: &Ended) -> Failure;
}

/// A file to ingest.
#[derive(Debug)]
pub struct Profile {
    pub path: PathBuf,
    pub process: u32,
    /// The binaries that ingest cannot find from the file alone.
    pub binaries: Vec<PathBuf>,
    pub facts: RecordedFile,
}

impl Profile {
    fn new(path: PathBuf, process: u32) -> Self {
        Self { path, process, binaries: Vec::new(), facts: RecordedFile::default() }
    }

    /// Adds what is known whatever the profiler. Only the command's own process was watched.
    fn describe(&mut self, program: &Program, ended: &Ended) {
        let facts = &mut self.facts;
        facts.time = self.path.metadata().and_then(|file| file.modified()).ok().map(Into::into);
        facts.process.pid = Some(self.process);
        if self.process != ended.process {
            return;
        }
        facts.process.parent_pid = Some(std::process::id());
        facts.process.command = Some(program.command_line());
        facts.process.exit_status = ended.exit_status();
        facts.process.duration_ms = ended.duration.as_millis().try_into().ok();
        facts.process.max_rss = Some(ended.max_rss);
        // After `exec` the profile is of another program. A script's is of its interpreter.
        if program.traits.is_elf {
            facts.program = Some(program.file_name());
            facts.executable = program.real_file_name();
        } else if program.has_process_name(&ended.name) {
            facts.program = Some(program.file_name());
        }
    }
}

/// What came of running the command.
pub struct Recording {
    pub status: ExitStatus,
    /// At least one. Those of the command's own process are last.
    pub profiles: Result<Vec<Profile>, Failure>,
}

/// Fails only if the command could not be started.
pub fn run(
    profiler: &mut dyn Profiler,
    program: &Program,
    folder: &Folder,
) -> Result<Recording, Failure> {
    if let Some(cause) = folder.lack_of_room() {
        return Err(Failure::new(cause, FULL_HINT));
    }
    threads::check_can_start(MOST_THREADS)?;
    profiler.warn(program);
    let started = profiler.start(program, folder);
    let ended = started.and_then(child::run).map_err(|error| {
        let hint = "check that it runs by itself, and for a script its #! line";
        let failure = Failure::new(format!("cannot start {}: {error}", program.name()), hint);
        let refusal = profiler.explain_refusal(folder);
        threads::explain_limit(&error).or(refusal).unwrap_or(failure)
    })?;
    // Collecting may free some room, or take the last.
    let lack_of_room = folder.lack_of_room();
    let collected = profiler.collect(program, folder, &ended);
    let profiles = match (collected, lack_of_room.or_else(|| folder.lack_of_room())) {
        (Ok(mut profiles), lack_of_room) if !profiles.is_empty() => {
            if let Some(cause) = lack_of_room {
                say(format_args!("warning: {cause}, so profiles may be cut short or missing"));
                say(format_args!("  hint: {FULL_HINT}"));
            }
            profiles.sort_by_key(|profile| profile.process == ended.process);
            let recording = format!("{:016x}", RandomState::new().hash_one(folder.path()));
            for profile in &mut profiles {
                profile.facts.recording = recording.clone();
                profile.facts.unwinder = Some(profiler.unwinder().to_owned());
                profile.describe(program, &ended);
            }
            Ok(profiles)
        }
        (_, Some(cause)) => Err(Failure::new(cause, FULL_HINT).during("cannot keep the profile")),
        (Ok(_), None) => Err(profiler.explain_absence(program, folder, &ended)),
        (Err(error), None) => Err(threads::explain_limit(&error).unwrap_or_else(|| {
            Failure::new(
                format!("cannot collect the profiles in {}: {error}", folder.path().display()),
                "if that disk is full, name a folder on another in TMPDIR",
            )
        })),
    };
    Ok(Recording { status: ended.status, profiles })
}

fn not_installed(what: &str, package: &str) -> Failure {
    Failure::new(
        format!("{what} is not installed"),
        format!("install the package {package}, or pick another profiler with --with"),
    )
}

/// Why a profiler that replaces `malloc` left nothing, if it has no reason of its own.
fn no_profile(profiler: &str, program: &Program, ended: &Ended) -> Failure {
    let cause = format!("{profiler} left no profile of {}, which {ended}", program.name());
    let hint = match program.traits.blind_spot() {
        Some(blind_spot) => blind_spot.remedy,
        None => {
            "the program must end by `exit` or by returning from `main`; --with dhat also keeps \
             the profile after `_exit` and most signals"
        }
    };
    Failure::new(cause, hint)
}

/// For the profilers that see only what goes through the C library's `malloc`.
fn warn_of_blind_spot(profiler: &str, program: &Program) {
    if let Some(blind_spot) = program.traits.blind_spot() {
        let name = program.name();
        let reason = blind_spot.reason;
        say(format_args!("warning: {name} {reason}, so {profiler} will miss its allocations"));
        say(format_args!("  hint: {}", blind_spot.remedy));
    }
}

fn warn_of_forks(processes: &[u32]) {
    if processes.is_empty() {
        return;
    }
    let processes = Vec::from_iter(processes.iter().map(u32::to_string)).join(", ");
    say(format_args!(
        "warning: the profile of a forked process ({processes}) repeats what its parent \
         allocated before the fork"
    ));
    say(
        "  hint: the recording's sum counts that twice; --runs with a run's number shows one process",
    );
}

/// Joins settings, leaving out the empty ones.
fn joined(parts: &[&OsStr], separator: &str) -> OsString {
    let parts = Vec::from_iter(parts.iter().copied().filter(|part| !part.is_empty()));
    parts.join(OsStr::new(separator))
}

/// The user's own value of an environment variable, or nothing.
fn inherited(variable: &str) -> OsString {
    std::env::var_os(variable).unwrap_or_default()
}

/// Loads `library` into the command, ahead of what the user preloads.
fn preload(command: &mut Command, library: &Path, folder: &Folder) -> io::Result<()> {
    let mut library = library.to_owned();
    // The loader splits its list at these, and knows no quotes.
    if library.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)) {
        let link = folder.path().join(library.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(&library, &link)?;
        library = link;
    }
    command.env("LD_PRELOAD", joined(&[library.as_os_str(), &inherited("LD_PRELOAD")], ":"));
    Ok(())
}
