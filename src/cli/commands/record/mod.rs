//! `memprof-db record`

mod overview;
mod store;

use std::ffi::OsString;
use std::path::Path;

use crate::cli::messages::{Failure, say, say_notices};
use crate::cli::signals::forward;
use crate::record::builtin::{Recorder, RecorderOptions};
use crate::record::dhat::Dhat;
use crate::record::folder::OutputFolder;
use crate::record::heaptrack::Heaptrack;
use crate::record::jemalloc::Jemalloc;
use crate::record::memprof::MemProf;
use crate::record::perf::{Perf, PerfOptions};
use crate::record::profiler::Profiler;
use crate::record::workload::Workload;
use crate::record::{self, Dumps, git};
use store::{Destination, IngestFlags, name_folder_on_ctrl_c};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profiler [default: memprof for a program that has its runtime, else builtin]
    #[arg(long, value_enum, value_name = "PROFILER")]
    with: Option<ProfilerName>,

    #[command(flatten)]
    ingest: IngestFlags,

    #[command(flatten)]
    perf: PerfOptions,

    #[command(flatten)]
    recorder: RecorderOptions,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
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
}

impl Args {
    pub fn run(mut self, db: &Path) -> Result<(), Failure> {
        forward::allow_waiting();
        let workload = Workload::find(self.command.clone())?;
        let mut profiler = self.profiler(&workload)?;
        for (key, value) in git::labels().into_iter().chain(profiler.labels()) {
            self.ingest.add_default_label(key, value);
        }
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
            None if Recorder::is_available() || has_recorder_options => ProfilerName::Builtin,
            None => ProfilerName::Heaptrack,
        };
        if name != ProfilerName::Perf && self.perf != PerfOptions::default() {
            let cause = "--frequency, --call-graph and --binary are for perf";
            return Err(Failure::new(cause, "add --with perf"));
        }
        if name != ProfilerName::Builtin && has_recorder_options {
            let cause = "--every, --sample and --only are for the builtin recorder";
            return Err(Failure::new(
                cause,
                "leave out --with, and record a build without MemProf",
            ));
        }
        Ok(match name {
            ProfilerName::Builtin => Box::new(Recorder::new(self.recorder.clone(), workload)?),
            ProfilerName::Memprof => Box::new(MemProf),
            ProfilerName::Heaptrack => Box::new(Heaptrack::find()?),
            ProfilerName::Dhat => Box::new(Dhat::find()?),
            ProfilerName::Jemalloc => Box::new(Jemalloc::find()?),
            ProfilerName::Perf => Box::new(Perf::find(self.perf.clone())?),
        })
    }
}
