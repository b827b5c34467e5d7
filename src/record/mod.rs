//! Runs a command under a profiler, and returns the profiles that it left.
//!
//! Start at [`run`]. Each profiler is a module with a [`Profiler`] in it, and none is started
//! through a shell. Nothing here prints, or handles signals: that is left to the caller.

pub mod builtin;
pub mod child;
pub mod counters;
pub mod dhat;
pub mod folder;
pub mod git;
pub mod heaptrack;
pub mod jemalloc;
pub mod memprof;
pub mod perf;
pub mod profiler;
pub mod workload;

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::{Duration, Instant};

use crate::base::notice::Notice;
use crate::base::{thread_pool, threads};
use crate::error::{Error, ErrorKind, Result};
use child::ChildExit;
use folder::OutputFolder;
use profiler::{Ended, ProfileFile, Profiler};
use workload::Workload;

/// The threads and processes that a recording takes at most, the command's first one included.
/// heaptrack takes the most, and aborts the command if it lacks one.
const MOST_THREADS: usize = 5;

const FULL_DISK_HINT: &str = "make room there, or name a folder on another disk in TMPDIR";

/// What came of running the command.
pub struct Recorded {
    pub status: ExitStatus,
    /// At least one. Those of the command's own process are last.
    pub profiles: Result<Vec<ProfileFile>>,
    pub notices: Vec<Notice>,
}

/// What to do at intervals while the command runs.
pub struct Dumps<'a> {
    pub interval: Duration,
    /// It is called on another thread, with the profiles that can be stored by then.
    pub store: &'a mut (dyn FnMut(Result<Vec<ProfileFile>>) + Send),
}

/// Records `workload` into `folder`. It fails only if the command could not be started.
///
/// `spawn_and_wait` runs the command that the profiler has set up, so the caller decides what
/// happens meanwhile, such as passing signals on.
pub fn run(
    profiler: &mut dyn Profiler,
    workload: &Workload,
    folder: &OutputFolder,
    dumps: Option<Dumps<'_>>,
    spawn_and_wait: impl FnOnce(Command) -> io::Result<ChildExit>,
) -> Result<Recorded> {
    if folder.is_disk_full() {
        return Err(failed(full_disk(folder), FULL_DISK_HINT));
    }
    thread_pool::check_can_start(MOST_THREADS)?;
    let exit = profiler.command(workload, folder).and_then(|mut command| {
        counters::redirect_unless_set(&mut command, folder);
        memprof::redirect_unless_set(&mut command, folder);
        match dumps {
            Some(dumps) => dump_during(profiler, folder, dumps, || spawn_and_wait(command)),
            None => spawn_and_wait(command),
        }
    });
    let exit = exit.map_err(|error| {
        if folder::is_out_of_room(&error) {
            return failed(full_disk(folder), FULL_DISK_HINT);
        }
        let of_profiler = profiler.explain_failed_start(folder);
        thread_pool::explain_limit(&error).or(of_profiler).unwrap_or_else(|| {
            let hint = "check that it runs by itself, and for a script its #! line";
            failed(format!("cannot start {}: {error}", workload.name()), hint)
        })
    })?;
    let mut notices = Vec::new();
    let profiles = collect(profiler, Ended { workload, folder, exit: &exit }, &mut notices);
    Ok(Recorded { status: exit.status, profiles, notices })
}

fn dump_during<T>(
    profiler: &mut dyn Profiler,
    folder: &OutputFolder,
    Dumps { interval, store }: Dumps<'_>,
    work: impl FnOnce() -> T,
) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let dump = move || {
        let mut due = Instant::now() + interval;
        while ended.recv_timeout(due.saturating_duration_since(Instant::now())) == Err(Timeout) {
            let mut profiles =
                profiler.dump(folder).map_err(|error| cannot_collect(folder, &error));
            for profile in profiles.iter_mut().flatten() {
                add_recording(profile, profiler, folder);
            }
            store(profiles);
            // Dumps that storing has made late are left out.
            while due <= Instant::now() {
                due += interval;
            }
        }
    };
    let work = move || {
        let _until_done = running;
        work()
    };
    // That a thread can be had was checked before.
    threads::beside(dump, work).1
}

fn collect(
    profiler: &mut dyn Profiler,
    ended: Ended,
    notices: &mut Vec<Notice>,
) -> Result<Vec<ProfileFile>> {
    let Ended { workload, folder, exit } = ended;
    // Collecting may free some room, or take the last, so look both before and after.
    let was_disk_full = folder.is_disk_full();
    let collected = profiler.collect(ended, notices);
    let collected = collected.and_then(|own| {
        Ok([own, memprof::collect(ended, notices)?, counters::collect(ended, notices)?])
    });
    let is_disk_full = was_disk_full || folder.is_disk_full();

    let [mut profiles, of_memprof, mut counters] = match collected {
        Ok(all) if all.iter().any(|files| !files.is_empty()) => all,
        _ if is_disk_full => {
            let problem = format!("cannot keep the profile: {}", full_disk(folder));
            return Err(failed(problem, FULL_DISK_HINT));
        }
        Ok(_) => return Err(profiler.explain_missing_profile(ended)),
        Err(error) => return Err(cannot_collect(folder, &error)),
    };
    if is_disk_full {
        let problem = format!("{}, so profiles may be cut short or missing", full_disk(folder));
        notices.push(Notice::warning(problem, FULL_DISK_HINT));
    }

    for profile in &mut profiles {
        add_recording(profile, profiler, folder);
        if !profiler.describes_processes() {
            add_process_facts(profile, workload, exit);
        }
    }
    for mut profile in of_memprof {
        add_recording(&mut profile, &memprof::MemProf, folder);
        add_process_facts(&mut profile, workload, exit);
        profiles.push(profile);
    }
    profiles.sort_by_key(|profile| profile.pid == exit.pid);
    counters.sort_by_key(|profile| profile.pid == exit.pid);
    for profile in &mut counters {
        profile.facts.recording = folder.recording_key().to_owned();
        add_process_facts(profile, workload, exit);
        if workload.executable.has_counters && workload.has_process_name(&exit.name) {
            // The name then holds also for a program without a build id.
            profile.facts.executable = None;
        }
    }
    profiles.extend(counters);
    Ok(profiles)
}

fn add_recording(profile: &mut ProfileFile, profiler: &dyn Profiler, folder: &OutputFolder) {
    profile.facts.recording = folder.recording_key().to_owned();
    profile.facts.unwinder = Some(profiler.unwinder().to_owned());
}

/// Adds what is known whatever the profiler. Of a child process, that is only its id and time.
fn add_process_facts(profile: &mut ProfileFile, workload: &Workload, exit: &ChildExit) {
    let facts = &mut profile.facts;
    facts.time = profile.path.metadata().and_then(|file| file.modified()).ok().map(Into::into);
    facts.process.pid = Some(profile.pid);
    if profile.pid != exit.pid {
        return;
    }
    facts.process.parent_pid = Some(std::process::id());
    facts.process.command = Some(workload.command_line());
    facts.process.exit_status = exit.shell_status();
    facts.process.duration_ms = exit.duration.as_millis().try_into().ok();
    facts.process.max_rss = exit.max_rss;
    // A script's profile is of its interpreter, or of a program that the script became by `exec`.
    if workload.executable.is_elf {
        facts.program = Some(workload.file_name());
        facts.executable = workload.real_file_name();
    } else if workload.has_process_name(&exit.name) {
        facts.program = Some(workload.file_name());
    }
}

fn full_disk(folder: &OutputFolder) -> String {
    let parent = folder.path().parent().unwrap_or(folder.path());
    format!("the disk for temporary files in {} is full", parent.display())
}

fn cannot_collect(folder: &OutputFolder, error: &io::Error) -> Error {
    thread_pool::explain_limit(error).unwrap_or_else(|| {
        failed(
            format!("cannot collect the profiles in {}: {error}", folder.path().display()),
            "if that disk is full, name a folder on another in TMPDIR",
        )
    })
}

fn failed(problem: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::refused(ErrorKind::Io, problem, hint)
}
