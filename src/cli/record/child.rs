//! Runs the command as if it had been started in our place, as far as signals go.
//!
//! It stays in our process group, so that it can use the terminal, and so gets Ctrl-C by itself.
//! Signals that are sent to us alone are passed on.

use std::fmt;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, c_int};

use crate::Guard;
use crate::cli::signals;

const PASSED_ON: [c_int; 8] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];

/// The command's process id while it runs, and otherwise 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// A bit for each signal that is yet to be passed on.
static PENDING: AtomicU64 = AtomicU64::new(0);

/// How the command ended.
pub struct Ended {
    pub process: u32,
    pub status: ExitStatus,
    /// Whether it started other processes and waited for them.
    pub had_children: bool,
    /// What the kernel last called it: the first 15 bytes of the name of its program or script.
    pub name: Vec<u8>,
    pub duration: Duration,
    /// In bytes. That of a child for which it waited counts, if it is larger.
    pub max_rss: u64,
}

impl Ended {
    /// As a shell gives it.
    pub fn exit_status(&self) -> Option<i32> {
        self.status.code().or(self.status.signal().map(|signal| 128 + signal))
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status.signal() {
            Some(signal) => write!(f, "was killed by signal {signal}"),
            None => write!(f, "ended with status {}", self.status.code().unwrap_or_default()),
        }
    }
}

/// Afterwards Ctrl-C ends this program again. The other signals do nothing, so that a repeated
/// request to stop the command does not cost its profile.
pub fn run(mut command: Command) -> io::Result<Ended> {
    let on_ctrl_c = catch(SIGINT);
    for signal in PASSED_ON {
        catch(signal);
    }
    let parent = std::process::id();
    // SAFETY: `prepare` makes only calls that are allowed between `fork` and `exec`.
    unsafe { command.pre_exec(move || prepare(parent)) };
    let ended = command.spawn().and_then(wait);
    // SAFETY: this is the action that the signal had before.
    unsafe { libc::sigaction(SIGINT, &on_ctrl_c, std::ptr::null_mut()) };
    ended
}

/// Returns the action that the signal had.
fn catch(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and `pass_on` is safe to run as a handler.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let mut earlier = action;
        action.sa_sigaction = pass_on as extern "C" fn(_, _, _) as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

/// Runs in the new process, before it becomes the command.
fn prepare(parent: u32) -> io::Result<()> {
    signals::restore_inherited();
    // SAFETY: none of these calls takes a pointer.
    unsafe {
        // SIGKILL cannot be caught and passed on, so the kernel has to do that.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        if libc::getppid() as u32 != parent {
            libc::raise(libc::SIGKILL);
        }
    }
    Ok(())
}

fn wait(child: std::process::Child) -> io::Result<Ended> {
    let start = Instant::now();
    let process = child.id();
    CHILD.store(process as i32, SeqCst);
    send_pending();
    // Until the process is reaped, its id is not given to another and /proc still describes it.
    // SAFETY: all zeros is a valid `siginfo_t`, which the call only writes.
    while unsafe {
        libc::waitid(libc::P_PID, process, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT)
    } != 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    CHILD.store(0, SeqCst);
    let duration = start.elapsed();
    let had_children = page_faults_of_children(process).is_some_and(|faults| faults > 0);
    let mut name = Vec::new();
    // Without /proc the name stays empty, and the profile's own is taken.
    let _ = Guard::open(format!("/proc/{process}/comm")).map(|mut it| it.read_to_end(&mut name));
    name.pop_if(|last| *last == b'\n');

    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and the call only writes it and `status`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    if unsafe { libc::wait4(process as i32, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    let (status, max_rss) = (ExitStatus::from_raw(status), usage.ru_maxrss as u64 * 1024);
    Ok(Ended { process, status, had_children, name, duration, max_rss })
}

fn page_faults_of_children(process: u32) -> Option<u64> {
    /// Where `cminflt` stands among the fields after the name.
    const POSITION: usize = 8;
    let mut line = String::new();
    Guard::open(format!("/proc/{process}/stat")).ok()?.read_to_string(&mut line).ok()?;
    line.rsplit_once(')')?.1.split_whitespace().nth(POSITION)?.parse().ok()
}

extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `info`, and `errno` is this thread's own.
    unsafe {
        let errno = *libc::__errno_location();
        if !is_known_to_child(signal, &*info) {
            PENDING.fetch_or(1 << signal, SeqCst);
            send_pending();
        }
        *libc::__errno_location() = errno;
    }
}

/// Whether the command got this signal too, or sent it.
fn is_known_to_child(signal: c_int, info: &libc::siginfo_t) -> bool {
    let child = CHILD.load(SeqCst);
    if child == 0 {
        return false;
    }
    // SAFETY: the calls take no pointers, and a signal from a process has a sender.
    unsafe {
        if info.si_code != libc::SI_KERNEL {
            return info.si_pid() == child;
        }
        // A terminal signals its whole foreground group, but tells only the leader of a hangup.
        let is_for_group = match signal {
            SIGHUP => libc::getsid(0) != libc::getpid(),
            SIGALRM => false,
            _ => true,
        };
        is_for_group && libc::getpgid(child) == libc::getpgrp()
    }
}

fn send_pending() {
    let child = CHILD.load(SeqCst);
    if child == 0 {
        return;
    }
    let pending = PENDING.swap(0, SeqCst);
    for signal in PASSED_ON {
        if pending & (1 << signal) != 0 {
            // SAFETY: the call takes no pointer.
            unsafe { libc::kill(child, signal) };
        }
    }
}
