//! perf, which samples the command's stacks by a timer.
//!
//! perf does not run the command, since it would stand between that and its signals, and would
//! mix its own messages into the command's. It attaches to the new process instead.

mod call_graph;
mod running;

use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{Ended, ProfileFile, Profiler, duration, not_installed};
use super::workload::Workload;
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::base::thread_pool;
use crate::error::{Error, Result};
use call_graph::CallGraph;
pub use running::RunningProcess;

const DATA: &str = "perf.data";
const MESSAGES: &str = "perf.log";
const SETTING: &str = "/proc/sys/kernel/perf_event_paranoid";
/// The highest value of the setting at which users may sample their own programs.
const MOST_PARANOID: i32 = 2;
/// Each sample with a DWARF stack takes kilobytes, so these come less often than perf's 4,000.
const DWARF_HERTZ: u32 = 999;
/// How much of the stack such a sample copies. Compression makes the unused part nearly free.
const COMPRESSED_STACK_BYTES: u32 = 32 << 10;
const PLAIN_STACK_BYTES: u32 = 8 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct PerfOptions {
    /// With perf, the samples for each second of CPU time [default: 4000 with frame pointers, else 999]
    #[arg(short = 'F', long, value_name = "HZ")]
    frequency: Option<NonZeroU32>,

    /// With perf, how callers are found: fp by frame pointers, dwarf by unwind tables, or dwarf,BYTES to copy that much of the stack [default: fp if the program keeps frame pointers]
    #[arg(long, value_name = "HOW")]
    call_graph: Option<CallGraph>,

    /// With perf, sample this running process in place of a command
    #[arg(long, value_name = "PID", conflicts_with = "command")]
    pub pid: Option<u32>,

    /// With --pid, stop after this time, such as 30s or 5m [default: at Ctrl-C, or when the process ends]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    pub duration: Option<Duration>,

    /// With perf, an executable or library of yours; may be repeated [default: the most sampled executable]
    #[arg(long = "binary", value_name = "FILE")]
    pub binaries: Vec<PathBuf>,
}

pub struct Perf {
    options: PerfOptions,
    call_graph: CallGraph,
    /// With `--synth=no`, perf leaves out what the process had mapped before it became the command.
    has_synth_option: bool,
    can_compress: bool,
    attaching: Option<JoinHandle<io::Result<Child>>>,
}

impl Perf {
    /// Finds perf, and the way to the callers of `program`.
    pub fn find(options: PerfOptions, program: &Path) -> Result<Self> {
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
        Ok(Self {
            call_graph: options.call_graph.unwrap_or_else(|| CallGraph::suiting(program)),
            options,
            has_synth_option: help.contains("--synth"),
            // A compressed file has build ids only if the kernel puts them into its mmap events.
            can_compress: help.contains("--compression-level")
                && help.contains("--buildid-mmap")
                && kernel_reports_build_ids(),
            attaching: None,
        })
    }

    fn recorder(&self, folder: &OutputFolder) -> io::Result<Command> {
        let mut perf = Command::new("perf");
        perf.args(["record", "--event=cpu-clock", "--no-buildid-cache", "--no-bpf-event"]);
        let mut hertz = self.options.frequency.map(NonZeroU32::get);
        if let CallGraph::Dwarf { stack_bytes } = self.call_graph {
            let usual = if self.can_compress { COMPRESSED_STACK_BYTES } else { PLAIN_STACK_BYTES };
            perf.arg(format!("--call-graph=dwarf,{}", stack_bytes.unwrap_or(usual)));
            if self.can_compress {
                perf.args(["--compression-level=1", "--buildid-mmap"]);
            }
            perf.args(larger_buffer().map(|bytes| format!("--mmap-pages={bytes}B")));
            hertz = hertz.or(Some(DWARF_HERTZ));
        } else {
            perf.arg("--call-graph=fp");
        }
        perf.args(hertz.map(|hertz| format!("--freq={hertz}")));
        perf.arg("--output").arg(folder.path().join(DATA));
        perf.stderr(Guard::create(folder.path().join(MESSAGES))?);
        // Ctrl-C is for the command. perf goes on until that has ended.
        perf.process_group(0);
        Ok(perf)
    }

    fn attached(&mut self) -> io::Result<Child> {
        let attached = self.attaching.take().and_then(|thread| thread.join().ok());
        attached.unwrap_or_else(|| Err(io::Error::other("perf was not started")))
    }
}

fn kernel_reports_build_ids() -> bool {
    let release = read_text(Path::new("/proc/sys/kernel/osrelease"));
    let numbers = release.split(['.', '-']).map_while(|number| number.parse::<u32>().ok());
    numbers.ge([5, 12])
}

/// perf's buffer for each CPU holds only a few DWARF stacks, and loses samples whenever perf has
/// to wait. This is the size that the limit on locked memory allows, if that is larger.
fn larger_buffer() -> Option<u64> {
    const USUAL: u64 = 512 << 10;
    const LARGEST: u64 = 8 << 20;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the first call only writes `limit`, and the second has no conditions.
    let cpus = unsafe {
        libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit);
        libc::sysconf(libc::_SC_NPROCESSORS_ONLN)
    };
    // Each buffer is a power of two, and takes a page more.
    let room = (limit.rlim_cur / cpus.max(1) as u64).checked_sub(4096)?.min(LARGEST);
    Some(1 << room.checked_ilog2()?).filter(|size| *size > USUAL)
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
    fn unwinder(&self) -> &'static str {
        if self.call_graph == CallGraph::FramePointers { "fp" } else { "dwarf" }
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let mut perf = self.recorder(folder)?;
        perf.args(self.has_synth_option.then_some("--synth=no"));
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
        let profile = ProfileFile {
            binaries: self.options.binaries.clone(),
            ..ProfileFile::new(folder.path().join(DATA), exit.pid)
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
