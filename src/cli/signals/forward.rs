//! Runs the recorded command as if it had been started in our place, as far as signals go.
//!
//! It stays in our process group, so that it can use the terminal, and so gets Ctrl-C by itself.
//! Signals that are sent to us alone are forwarded. The handler does that itself: a thread might
//! see a Ctrl-C only after the command had died of it, and take it for a second one.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};

use libc::c_int;
use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal::{
    self, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH,
};
use nix::sys::signal::{SigHandler, kill, raise};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getppid, getsid};

use super::set_handler;
use crate::record::child::{ChildExit, Zombie};

const FORWARDED: [Signal; 8] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];

/// The command's process id while it runs, and otherwise 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// A bit for each signal that is yet to be forwarded.
static PENDING: AtomicU32 = AtomicU32::new(0);
/// A bit for each signal that was ignored when this program started.
static IGNORED_AT_START: AtomicU32 = AtomicU32::new(0);

/// Rust's runtime ignores SIGPIPE before it calls `main`, so the loader has to call this earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember_ignored;

extern "C" fn remember_ignored() {
    for signal in Signal::iterator() {
        // nix can read a handler only by replacing it.
        // SAFETY: all zeros is a valid action, which the call only writes.
        let handler = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal as c_int, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        if handler == libc::SIG_IGN {
            IGNORED_AT_START.fetch_or(bit(signal), SeqCst);
        }
    }
}

fn bit(signal: Signal) -> u32 {
    1 << signal as c_int
}

/// While SIGCHLD is ignored, as it may be from the start, the kernel keeps no exit statuses.
pub fn allow_waiting() {
    set_handler(SIGCHLD, SigHandler::SigDfl);
}

/// Afterwards Ctrl-C ends this program again. The other signals do nothing, so that a repeated
/// request to stop the command does not cost its profile.
///
/// If this program is killed, so is the command, unless it `may_outlive` it.
pub fn spawn_and_wait(mut command: Command, may_outlive: bool) -> io::Result<ChildExit> {
    let handler = SigHandler::SigAction(handle_signal);
    let ctrl_c_handler = set_handler(SIGINT, handler);
    for signal in FORWARDED {
        set_handler(signal, handler);
    }
    let parent = (!may_outlive).then(getpid);
    // SAFETY: `prepare_child` makes only calls that are allowed between `fork` and `exec`.
    unsafe { command.pre_exec(move || prepare_child(parent)) };
    let exit = command.spawn().and_then(wait);
    set_handler(SIGINT, ctrl_c_handler.unwrap_or(SigHandler::SigDfl));
    exit
}

/// Runs in the new process, before it becomes the command. It is to die with `parent`.
fn prepare_child(parent: Option<Pid>) -> io::Result<()> {
    let ignored = IGNORED_AT_START.load(SeqCst);
    for signal in Signal::iterator() {
        let was_ignored = ignored & bit(signal) != 0;
        set_handler(signal, if was_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl });
    }
    let Some(parent) = parent else { return Ok(()) };
    // SIGKILL cannot be caught and forwarded, so the kernel has to do that. The command can run
    // without it, where a sandbox forbids the call.
    let _ = set_pdeathsig(SIGKILL);
    if getppid() != parent {
        raise(SIGKILL)?;
    }
    Ok(())
}

fn wait(child: Child) -> io::Result<ChildExit> {
    CHILD.store(child.id() as i32, SeqCst);
    forward_pending();
    let zombie = Zombie::wait_for(child);
    // Once it is reaped, its id may be given to another process.
    CHILD.store(0, SeqCst);
    zombie.reap()
}

fn running_child() -> Option<Pid> {
    let pid = CHILD.load(SeqCst);
    (pid != 0).then(|| Pid::from_raw(pid))
}

extern "C" fn handle_signal(number: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let Ok(signal) = Signal::try_from(number) else { return };
    // SAFETY: the kernel passes a valid `info`, which has a sender if a process sent the signal.
    let sender = unsafe { ((*info).si_code != libc::SI_KERNEL).then(|| (*info).si_pid()) };
    let errno = Errno::last_raw();
    if !is_known_to_child(signal, sender.map(Pid::from_raw)) {
        PENDING.fetch_or(bit(signal), SeqCst);
        forward_pending();
    }
    Errno::set_raw(errno);
}

/// Whether the command got this signal too, or sent it. One without a sender is the kernel's.
fn is_known_to_child(signal: Signal, sender: Option<Pid>) -> bool {
    let Some(child) = running_child() else { return false };
    if let Some(sender) = sender {
        return sender == child;
    }
    // A terminal signals its whole foreground group, but tells only the leader of a hangup.
    let is_for_group = match signal {
        SIGHUP => getsid(None) != Ok(getpid()),
        SIGALRM => false,
        _ => true,
    };
    is_for_group && getpgid(Some(child)) == Ok(getpgrp())
}

fn forward_pending() {
    let Some(child) = running_child() else { return };
    let pending = PENDING.swap(0, SeqCst);
    for signal in FORWARDED {
        if pending & bit(signal) != 0 {
            // If the command has just ended, there is nobody left to tell.
            let _ = kill(child, signal);
        }
    }
}
