//! `memprof-db record`

mod overview;
mod store;

use std::ffi::OsString;
use std::path::Path;

use crate::cli::messages::{Failure, say, say_notices};
use crate::cli::signals::{self, forward};
use crate::record::builtin::{Recorder, RecorderOptions};
use crate::record::counters::Counters;
use crate::record::dhat::Dhat;
use crate::record::folder::OutputFolder;
use crate::record::heaptrack::Heaptrack;
use crate::record::jemalloc::Jemalloc;
use crate::record::memprof::MemProf;
use crate::record::perf::{Perf, PerfOptions, RunningProcess};
use crate::record::profiler::Profiler;
use crate::record::workload::Workload;
use crate::record::{self, Dumps, git};
use store::{Destination, IngestFlags, name_folder_on_ctrl_c};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profiler [default: memprof or counters for a program that is built for it, else builtin]
    #[arg(long, value_enum, value_name = "PROFILER")]
    with: Option<ProfilerName>,

    #[command(flatten)]
    ingest: IngestFlags,

    #[command(flatten)]
    perf: PerfOptions,

    #[command(flatten)]
    recorder: RecorderOptions,

    /// The program and its arguments
    #[arg(required_unless_present_any = ["pid", "duration"], trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(help_heading = None, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum ProfilerName {
    /// The peak, leaks, lifetimes and temporary blocks of all processes; needs nothing installed
    Builtin,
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
    /// How often each branch is taken, for PGO and coverage; needs an instrumented build
    Counters,
}

impl Args {
    pub fn run(mut self, db: &Path) -> Result<(), Failure> {
        forward::allow_waiting();
        for (key, value) in git::labels() {
            self.ingest.add_default_label(key, value);
        }
        match self.perf.pid {
            Some(pid) => self.sample_running(pid, db),
            None if self.perf.duration.is_some() => Err(Failure::new(
                "--for is for a process that is already running",
                "name that with --with perf --pid PID, or put `timeout DURATION` before the command",
            )),
            None => self.run_command(db),
        }
    }

    fn sample_running(self, pid: u32, db: &Path) -> Result<(), Failure> {
        // Only perf passes this check.
        self.check_options(self.with.unwrap_or(ProfilerName::Builtin))?;
        let process = RunningProcess::find(pid)?;
        let perf = Perf::find(self.perf.clone(), &process.executable())?;
        let destination = Destination::open(db, self.ingest, self.perf.binaries)?;
        let folder = OutputFolder::new()?;
        name_folder_on_ctrl_c(&folder);
        let name = process.file_name();
        let on_attached = || say(format_args!("note: sampling process {pid}; Ctrl-C stops early"));
        let profile = signals::with_stop_request(|is_stopped| {
            perf.sample_running(&process, &folder, on_attached, is_stopped)
        })?;
        destination.finish(Ok(vec![profile]), folder, &name)
    }

    fn run_command(self, db: &Path) -> Result<(), Failure> {
        let workload = Workload::find(self.command.clone())?;
        let mut profiler = self.profiler(&workload)?;
        let mut destination = Destination::open(db, self.ingest, self.perf.binaries)?;

        let folder = OutputFolder::new()?;
        name_folder_on_ctrl_c(&folder);
        say_notices(&profiler.caveats(&workload));
        let store = &mut |profiles| destination.store_while_running(profiles, &folder);
        let dumps = self.recorder.every.map(|interval| Dumps { interval, store });
        if dumps.is_some() {
            say(
                "note: `memprof-db top`, `diff`, `query leaks` and `serve` show the dumps as they come",
            );
        }
        let may_outlive = profiler.outlives_record();
        let spawn = |command| forward::spawn_and_wait(command, may_outlive);
        let recorded = record::run(profiler.as_mut(), &workload, &folder, dumps, spawn)?;
        say_notices(&recorded.notices);
        let stored = destination.finish(recorded.profiles, folder, &workload.file_name());
        if recorded.status.success() {
            return stored;
        }
        if let Err(failure) = stored {
            failure.print();
        }
        Err(Failure::CommandFailed(recorded.status))
    }

    /// Fails if the profiler is not installed, or cannot see the program.
    fn profiler(&self, workload: &Workload) -> Result<Box<dyn Profiler>, Failure> {
        let has_recorder_options = self.recorder != RecorderOptions::default();
        let name = match self.with {
            Some(name) => name,
            None if workload.executable.has_memprof => ProfilerName::Memprof,
            None if workload.executable.has_counters && !has_recorder_options => {
                ProfilerName::Counters
            }
            None if Recorder::is_available() || has_recorder_options => ProfilerName::Builtin,
            None => ProfilerName::Heaptrack,
        };
        self.check_options(name)?;
        Ok(match name {
            ProfilerName::Builtin => Box::new(Recorder::new(self.recorder.clone(), workload)?),
            ProfilerName::Memprof => Box::new(MemProf),
            ProfilerName::Counters => Box::new(Counters),
            ProfilerName::Heaptrack => Box::new(Heaptrack::find()?),
            ProfilerName::Dhat => Box::new(Dhat::find()?),
            ProfilerName::Jemalloc => Box::new(Jemalloc::find()?),
            ProfilerName::Perf => Box::new(Perf::find(self.perf.clone(), &workload.path)?),
        })
    }

    fn check_options(&self, name: ProfilerName) -> Result<(), Failure> {
        if name != ProfilerName::Perf && self.perf != PerfOptions::default() {
            let cause = "--frequency, --call-graph, --pid and --binary are for perf";
            return Err(Failure::new(cause, "add --with perf"));
        }
        if name != ProfilerName::Builtin && self.recorder != RecorderOptions::default() {
            let cause = "--every, --sample and --only are for the builtin recorder";
            return Err(Failure::new(
                cause,
                "leave out --with, and record a build without MemProf",
            ));
        }
        Ok(())
    }
}
