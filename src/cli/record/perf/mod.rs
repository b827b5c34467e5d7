//! perf, which samples the command's stacks by a timer.
//!
//! perf does not run the command, since it would stand between that and its signals, and would
//! mix its own messages into the command's. It attaches to the new process instead.

mod gate;

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use super::folder::Folder;
use super::program::Program;
use super::{Ended, Profile, Profiler, not_installed};
use crate::Guard;
use crate::cli::messages::Failure;
use crate::cli::threads;

const DATA: &str = "perf.data";
const SCRIPT: &str = "perf.script";
const MESSAGES: &str = "perf.log";
const SETTING: &str = "/proc/sys/kernel/perf_event_paranoid";
/// The highest value of the setting at which users may sample their own programs.
const MOST_PARANOID: i32 = 2;
/// perf's own default.
const USUAL_HERTZ: u32 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum CallGraph {
    /// By frame pointers, which is quick; build with -fno-omit-frame-pointer
    Fp,
    /// By unwind tables, for any program; takes 8 KiB for each sample
    Dwarf,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Sampling {
    /// With perf, the samples for each second of CPU time [default: 4000]
    #[arg(short = 'F', long, value_name = "HZ")]
    frequency: Option<NonZeroU32>,

    /// With perf, how callers are found [default: fp]
    #[arg(long, value_enum, value_name = "HOW")]
    call_graph: Option<CallGraph>,

    /// With perf, an executable or library of yours; may be repeated [default: the most sampled executable]
    #[arg(long = "binary", value_name = "FILE")]
    pub binaries: Vec<PathBuf>,
}

impl Sampling {
    fn is_dwarf(&self) -> bool {
        self.call_graph == Some(CallGraph::Dwarf)
    }

    /// Stacks by unwind tables come through `perf script`, whose text does not state its rate.
    pub fn rate_label(&self) -> Option<String> {
        let hertz = self.frequency.map_or(USUAL_HERTZ, NonZeroU32::get);
        self.is_dwarf().then(|| format!("perf_rate={hertz}Hz"))
    }
}

pub struct Perf {
    sampling: Sampling,
    /// Whether it can be told to leave out what the process had mapped before it became the command.
    can_skip_past: bool,
    attaching: Option<JoinHandle<io::Result<Child>>>,
}

impl Perf {
    pub fn find(sampling: Sampling) -> Result<Self, Failure> {
        let help = Command::new("perf").args(["record", "-h"]).stdin(Stdio::null()).output();
        if let Some(failure) = help.as_ref().err().and_then(threads::explain_limit) {
            return Err(failure);
        }
        let help = help.map(|help| [help.stdout, help.stderr].concat()).unwrap_or_default();
        let help = String::from_utf8_lossy(&help);
        // Some distributions have a script of this name, which only says what to install.
        if !help.contains("--call-graph") {
            return Err(not_installed(
                "perf",
                "linux-perf (linux-tools on Ubuntu, perf on Fedora)",
            ));
        }
        Ok(Self { sampling, can_skip_past: help.contains("--synth"), attaching: None })
    }

    fn recorder(&self, folder: &Folder) -> io::Result<Command> {
        let mut perf = Command::new("perf");
        perf.args(["record", "--event=cpu-clock", "--no-buildid-cache", "--no-bpf-event"]);
        perf.arg(if self.sampling.is_dwarf() { "--call-graph=dwarf" } else { "--call-graph=fp" });
        perf.args(self.sampling.frequency.map(|hertz| format!("--freq={hertz}")));
        perf.args(self.can_skip_past.then_some("--synth=no"));
        perf.arg("--output").arg(folder.path().join(DATA));
        perf.stderr(File::create(folder.path().join(MESSAGES))?);
        // Ctrl-C is for the command. perf goes on until that has ended.
        perf.process_group(0);
        Ok(perf)
    }

    fn attached(&mut self) -> io::Result<Child> {
        let ended = self.attaching.take().and_then(|thread| thread.join().ok());
        ended.unwrap_or_else(|| Err(io::Error::other("perf was not started")))
    }
}

/// perf records for as long as its own command runs, and starts that once it is ready. So `cat`
/// serves as both signals: it echoes when perf has attached, and ends when its input is closed.
fn attach(mut perf: Command, process: u32) -> io::Result<Child> {
    perf.arg(format!("--pid={process}")).args(["--", "cat"]);
    let mut perf = perf.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let echoed = perf.stdin.as_mut().zip(perf.stdout.as_mut()).is_some_and(|(input, output)| {
        input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0])).is_ok()
    });
    if echoed {
        return Ok(perf);
    }
    Err(io::Error::other(format!("perf ended with {}", perf.wait()?)))
}

fn print_script(folder: &Path) -> io::Result<bool> {
    let mut perf = Command::new("perf");
    perf.args(["script", "--show-mmap-events", "--show-task-events", "--show-lost-events"]);
    perf.args(["--no-inline", "--no-demangle", "--fields=pid,ip,sym,dso", "--input"]);
    perf.arg(folder.join(DATA)).stdin(Stdio::null()).stdout(File::create(folder.join(SCRIPT))?);
    Ok(perf.stderr(File::create(folder.join(MESSAGES))?).status()?.success())
}

fn read_text(path: &Path) -> String {
    Guard::open(path).and_then(io::read_to_string).unwrap_or_default()
}

fn failure(cause: &str, folder: &Folder) -> Failure {
    let messages = read_text(&folder.path().join(MESSAGES));
    if messages.contains("perf_event_paranoid") || messages.contains("ermission") {
        return not_permitted(read_text(Path::new(SETTING)).trim());
    }
    let hint = "check that `perf record -e cpu-clock true` works".to_owned();
    Failure::Error { task: None, cause: cause.to_owned(), excerpt: Some(messages), hint }
}

fn not_permitted(setting: &str) -> Failure {
    let cause =
        format!("perf is not permitted here, where kernel.perf_event_paranoid is {setting}");
    if setting.parse().is_ok_and(|level: i32| level <= MOST_PARANOID) {
        let hint = "that setting allows it, so something else forbids the system call \
                    perf_event_open; start a container with --cap-add PERFMON";
        return Failure::new(cause, hint);
    }
    Failure::new(cause, format!("run `sudo sysctl kernel.perf_event_paranoid={MOST_PARANOID}`"))
}

impl Profiler for Perf {
    fn warn(&self, _: &Program) {}

    fn unwinder(&self) -> &'static str {
        if self.sampling.is_dwarf() { "dwarf" } else { "fp" }
    }

    fn start(&mut self, program: &Program, folder: &Folder) -> io::Result<Command> {
        let perf = self.recorder(folder)?;
        let mut command = program.command();
        self.attaching = Some(gate::hold(&mut command, move |process| attach(perf, process))?);
        Ok(command)
    }

    fn explain_refusal(&mut self, folder: &Folder) -> Option<Failure> {
        match self.attached() {
            Ok(mut perf) => perf.wait().ok().and(None),
            Err(error) => threads::explain_limit(&error)
                .or_else(|| Some(failure(&format!("cannot start to record: {error}"), folder))),
        }
    }

    fn collect(&mut self, _: &Program, folder: &Folder, ended: &Ended) -> io::Result<Vec<Profile>> {
        // This closes its input first.
        self.attached()?.wait()?;
        let is_printed = self.sampling.is_dwarf() && print_script(folder.path())?;
        let path = folder.path().join(if is_printed { SCRIPT } else { DATA });
        let profile = Profile {
            binaries: self.sampling.binaries.clone(),
            ..Profile::new(path, ended.process)
        };
        Ok(Vec::from_iter(profile.path.exists().then_some(profile)))
    }

    fn explain_absence(&self, program: &Program, folder: &Folder, ended: &Ended) -> Failure {
        failure(&format!("perf left no recording of {}, which {ended}", program.name()), folder)
    }
}
