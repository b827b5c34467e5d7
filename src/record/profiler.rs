//! What a profiler must provide to be recorded with, and the helpers that several of them share.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jiff::SignedDuration;

use super::child::ChildExit;
use super::failed;
use super::folder::OutputFolder;
use super::workload::Workload;
use crate::base::notice::Notice;
use crate::error::Error;
use crate::ingest::RecordedFile;

/// One way to record a command. Its constructor fails if the profiler is not installed.
pub trait Profiler: Send {
    /// What is known to go wrong with this program. The user is told before waiting for it.
    fn caveats(&self, _workload: &Workload) -> Vec<Notice> {
        Vec::new()
    }

    /// How it finds callers: `fp` or `dwarf`.
    fn unwinder(&self) -> &'static str {
        "dwarf"
    }

    /// Whether its profiles say all that there is to know of their processes.
    fn describes_processes(&self) -> bool {
        false
    }

    /// Whether the command can go on unharmed if `record` is killed.
    fn outlives_record(&self) -> bool {
        false
    }

    /// The command that runs the workload and leaves its profiles in `folder`.
    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command>;

    /// Lists the profiles that can be stored while the command runs, and that it has not listed yet.
    fn dump(&mut self, _folder: &OutputFolder) -> io::Result<Vec<ProfileFile>> {
        Ok(Vec::new())
    }

    /// Lists the profiles, once the command has ended. Those that an instrumented program writes
    /// itself are not among them, since they are collected after every profiler.
    fn collect(&mut self, _: Ended, _: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
        Ok(Vec::new())
    }

    /// Why the command did not start, if the profiler is the cause.
    fn explain_failed_start(&mut self, _folder: &OutputFolder) -> Option<Error> {
        None
    }

    /// Why [`Self::collect`] found nothing.
    fn explain_missing_profile(&self, ended: Ended) -> Error;
}

/// A command that has run under a profiler.
#[derive(Clone, Copy)]
pub struct Ended<'a> {
    pub workload: &'a Workload,
    pub folder: &'a OutputFolder,
    pub exit: &'a ChildExit,
}

/// A file to ingest.
#[derive(Debug)]
pub struct ProfileFile {
    pub path: PathBuf,
    pub pid: u32,
    /// The binaries that ingest cannot find from the file alone.
    pub binaries: Vec<PathBuf>,
    pub facts: RecordedFile,
    /// Whether a later profile of the process will hold all that this one does.
    pub is_interim: bool,
}

impl ProfileFile {
    pub fn new(path: PathBuf, pid: u32) -> Self {
        Self { path, pid, binaries: Vec::new(), facts: RecordedFile::default(), is_interim: false }
    }
}

/// Parses the value of a flag.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(SignedDuration::is_positive);
    duration
        .map(|it| it.unsigned_abs())
        .ok_or("write a number and its unit, such as 500ms, 10s or 5m")
}

pub(super) fn not_installed(what: &str, package: &str) -> Error {
    failed(
        format!("{what} is not installed"),
        format!("install the package {package}, or pick another profiler with --with"),
    )
}

/// Why a profiler that replaces `malloc` left nothing, if it has no reason of its own.
pub(super) fn missing_profile(profiler: &str, workload: &Workload, exit: &ChildExit) -> Error {
    let cause = format!("{profiler} left no profile of {}, which {exit}", workload.name());
    let hint = match workload.executable.blind_spot() {
        Some(blind_spot) => blind_spot.remedy,
        None => {
            "the program must end by `exit` or by returning from `main`; --with builtin keeps \
             the profile however it ends"
        }
    };
    failed(cause, hint)
}

/// The caveats of a profiler that sees only what goes through the C library's `malloc`.
pub(super) fn malloc_caveats(profiler: &str, workload: &Workload) -> Vec<Notice> {
    let Some(blind_spot) = workload.executable.blind_spot() else { return Vec::new() };
    let name = workload.name();
    let problem = format!("{name} {}, so {profiler} will miss its allocations", blind_spot.reason);
    vec![Notice::warning(problem, blind_spot.remedy)]
}

/// The warning for the profiles of forked processes, if there are any.
pub(super) fn fork_warning(pids: &[u32]) -> Option<Notice> {
    if pids.is_empty() {
        return None;
    }
    let pids = Vec::from_iter(pids.iter().map(u32::to_string)).join(", ");
    Some(Notice::warning(
        format!(
            "the profile of a forked process ({pids}) repeats what its parent allocated before \
             the fork"
        ),
        "the recording's sum counts that twice; --runs with a run's number shows one process",
    ))
}

/// Joins settings, leaving out the empty ones.
pub(super) fn join_settings(parts: &[&OsStr], separator: &str) -> OsString {
    let parts = Vec::from_iter(parts.iter().copied().filter(|part| !part.is_empty()));
    parts.join(OsStr::new(separator))
}

/// The user's own value of an environment variable, or nothing.
pub(super) fn user_setting(variable: &str) -> OsString {
    std::env::var_os(variable).unwrap_or_default()
}

/// Loads `library` into the command, ahead of what the user preloads.
pub(super) fn preload(
    command: &mut Command,
    library: &Path,
    folder: &OutputFolder,
) -> io::Result<()> {
    let mut library = library.to_owned();
    // The loader splits its list at these, and knows no quotes.
    if library.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)) {
        let link = folder.path().join(library.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(&library, &link)?;
        library = link;
    }
    let libraries = join_settings(&[library.as_os_str(), &user_setting("LD_PRELOAD")], ":");
    command.env("LD_PRELOAD", libraries);
    Ok(())
}
