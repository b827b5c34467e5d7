//! perf, which samples the command's stacks by a timer.
//!
//! perf does not run the command, since it would stand between that and its signals, and would
//! mix its own messages into the command's. It attaches to the new process instead.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{Ended, ProfileFile, Profiler, not_installed};
use super::workload::Workload;
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::base::thread_pool;
use crate::error::{Error, Result};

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
pub struct PerfOptions {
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

pub struct Perf {
    options: PerfOptions,
    /// With `--synth=no`, perf leaves out what the process had mapped before it became the command.
    has_synth_option: bool,
    attaching: Option<JoinHandle<io::Result<Child>>>,
}

impl Perf {
    pub fn find(options: PerfOptions) -> Result<Self> {
        let help = Command::new("perf").args(["record", "-h"]).stdin(Stdio::null()).output();
        if let Some(error) = help.as_ref().err().and_then(thread_pool::explain_limit) {
            return Err(error);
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
        Ok(Self { options, has_synth_option: help.contains("--synth"), attaching: None })
    }

    fn uses_dwarf(&self) -> bool {
        self.options.call_graph == Some(CallGraph::Dwarf)
    }

    fn recorder(&self, folder: &OutputFolder) -> io::Result<Command> {
        let mut perf = Command::new("perf");
        perf.args(["record", "--event=cpu-clock", "--no-buildid-cache", "--no-bpf-event"]);
        perf.arg(format!("--call-graph={}", self.unwinder()));
        perf.args(self.options.frequency.map(|hertz| format!("--freq={hertz}")));
        perf.args(self.has_synth_option.then_some("--synth=no"));
        perf.arg("--output").arg(folder.path().join(DATA));
        perf.stderr(File::create(folder.path().join(MESSAGES))?);
        // Ctrl-C is for the command. perf goes on until that has ended.
        perf.process_group(0);
        Ok(perf)
    }

    fn attached(&mut self) -> io::Result<Child> {
        let attached = self.attaching.take().and_then(|thread| thread.join().ok());
        attached.unwrap_or_else(|| Err(io::Error::other("perf was not started")))
    }
}

/// Holds the command's new process back from `exec` until `attach` has succeeded.
///
/// `attach` gets the process's id, on a thread of its own, because `spawn` returns only after
/// `exec`. If it fails, so does `spawn`.
fn hold_until_attached(
    command: &mut Command,
    attach: impl FnOnce(u32) -> io::Result<Child> + Send + 'static,
) -> io::Result<JoinHandle<io::Result<Child>>> {
    let (mut ours, mut theirs) = UnixStream::pair()?;
    let our_end = ours.as_raw_fd();
    let wait = move || {
        // The fork copied our end too. With that open, the read would not end if we were killed.
        nix::unistd::close(our_end)?;
        theirs.write_all(&std::process::id().to_ne_bytes())?;
        theirs.read_exact(&mut [0])
    };
    // SAFETY: `wait` only closes, writes and reads, which is allowed between `fork` and `exec`.
    unsafe { command.pre_exec(wait) };
    std::thread::Builder::new().spawn(move || {
        let mut pid = [0; 4];
        ours.read_exact(&mut pid)?;
        let attached = attach(u32::from_ne_bytes(pid))?;
        ours.write_all(&[1])?;
        Ok(attached)
    })
}

/// perf records for as long as its own command runs, and starts that once it is ready. So `cat`
/// serves as both signals: it echoes when perf has attached, and ends when its input is closed.
fn attach(mut perf: Command, pid: u32) -> io::Result<Child> {
    perf.arg(format!("--pid={pid}")).args(["--", "cat"]);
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

fn explain_from_log(cause: &str, folder: &OutputFolder) -> Error {
    let messages = read_text(&folder.path().join(MESSAGES));
    if messages.contains("perf_event_paranoid") || messages.contains("ermission") {
        return not_permitted(read_text(Path::new(SETTING)).trim());
    }
    failed(cause, "check that `perf record -e cpu-clock true` works").with_excerpt(messages)
}

fn not_permitted(setting: &str) -> Error {
    let cause =
        format!("perf is not permitted here, where kernel.perf_event_paranoid is {setting}");
    if setting.parse().is_ok_and(|level: i32| level <= MOST_PARANOID) {
        let hint = "that setting allows it, so something else forbids the system call \
                    perf_event_open; start a container with --cap-add PERFMON";
        return failed(cause, hint);
    }
    failed(cause, format!("run `sudo sysctl kernel.perf_event_paranoid={MOST_PARANOID}`"))
}

impl Profiler for Perf {
    /// Stacks by unwind tables come through `perf script`, whose text does not state its rate.
    fn labels(&self) -> Vec<(&'static str, String)> {
        let hertz = self.options.frequency.map_or(USUAL_HERTZ, NonZeroU32::get);
        Vec::from_iter(self.uses_dwarf().then(|| ("perf_rate", format!("{hertz}Hz"))))
    }

    fn unwinder(&self) -> &'static str {
        if self.uses_dwarf() { "dwarf" } else { "fp" }
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let perf = self.recorder(folder)?;
        let mut command = workload.command();
        self.attaching = Some(hold_until_attached(&mut command, move |pid| attach(perf, pid))?);
        Ok(command)
    }

    fn explain_failed_start(&mut self, folder: &OutputFolder) -> Option<Error> {
        match self.attached() {
            Ok(mut perf) => perf.wait().ok().and(None),
            Err(error) => thread_pool::explain_limit(&error).or_else(|| {
                Some(explain_from_log(&format!("cannot start to record: {error}"), folder))
            }),
        }
    }

    fn collect(&mut self, ended: Ended, _: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
        let Ended { folder, exit, .. } = ended;
        // `wait` first closes the input of `cat`, which makes perf stop.
        self.attached()?.wait()?;
        let is_printed = self.uses_dwarf() && print_script(folder.path())?;
        let path = folder.path().join(if is_printed { SCRIPT } else { DATA });
        let profile = ProfileFile {
            binaries: self.options.binaries.clone(),
            ..ProfileFile::new(path, exit.pid)
        };
        Ok(Vec::from_iter(profile.path.exists().then_some(profile)))
    }

    fn explain_missing_profile(&self, ended: Ended) -> Error {
        let Ended { workload, folder, exit } = ended;
        explain_from_log(
            &format!("perf left no recording of {}, which {exit}", workload.name()),
            folder,
        )
    }
}
