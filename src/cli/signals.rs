//! Handles the signals for Ctrl-C, for a mapped file that shrinks, and for a file grown too large.
//! It also remembers how the signals were set at the start, for a command that is recorded.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use super::batch_messages;
use super::messages::say;

/// What Ctrl-C does.
enum Reaction {
    /// Ends the program, with this message on what has been kept.
    Exit(String),
    /// Calls this function, and lets the program go on.
    Call(Box<dyn Fn() + Send>),
}

static IS_ENDING: AtomicBool = AtomicBool::new(false);
static REACTION: Mutex<Reaction> = Mutex::new(Reaction::Exit(String::new()));

fn set(reaction: Reaction) {
    *REACTION.lock().unwrap_or_else(PoisonError::into_inner) = reaction;
}

/// Sets what Ctrl-C says was kept.
pub fn kept(what: impl Into<String>) {
    set(Reaction::Exit(what.into()));
}

/// Makes Ctrl-C call `interrupt`, instead of ending the program.
pub fn divert(interrupt: Box<dyn Fn() + Send>) {
    set(Reaction::Call(interrupt));
}

fn interrupted() {
    let reaction = || REACTION.lock().unwrap_or_else(PoisonError::into_inner);
    if let Reaction::Call(interrupt) = &*reaction() {
        return interrupt();
    }
    IS_ENDING.store(true, Ordering::SeqCst);
    crate::halt();
    batch_messages::print();
    if let Reaction::Exit(kept) = &*reaction() {
        say(format_args!("Interrupted. {kept}"));
    }
    // A shell stops its script only if the program dies of the signal itself.
    die_of(libc::SIGINT);
}

fn die_of(signal: libc::c_int) {
    // SAFETY: all zeros is an empty set, and the default handler runs no code of ours.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        libc::raise(signal);
    }
}

/// Ends as another process did: with its exit status, or by its signal.
pub fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // A core dump of ours could take the place of that process's.
        // SAFETY: the call takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
        die_of(signal);
        // The first process of a container outlives its own signals.
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().map_or(super::ERROR, |code| code as u8))
}

extern "C" fn mapped_file_shrank(_: libc::c_int) {
    let message = "error: a binary shrank while it was read, or the disk failed or is full\n  \
        hint: wait until the build has finished and run this again; what was stored is safe\n";
    // SAFETY: both functions may be called in a signal handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(super::ERROR.into());
    }
}

pub fn install() {
    kept("Nothing was changed.");
    // It also fails if Ctrl-C is to be ignored, as in a background job.
    let has_no_thread = matches!(ctrlc::try_set_handler(interrupted), Err(ctrlc::Error::System(_)));
    // SAFETY: no other thread is changing handlers.
    unsafe {
        if has_no_thread {
            // The handler is in place by then, and would swallow every Ctrl-C.
            libc::signal(libc::SIGINT, libc::SIG_DFL);
        }
        libc::signal(libc::SIGBUS, mapped_file_shrank as extern "C" fn(_) as libc::sighandler_t);
        // With this, a write past the limit on file size fails, and does not kill the process.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// After Ctrl-C, the signal's thread ends the program. What that made fail is no error to report.
pub fn wait_if_ending() {
    while IS_ENDING.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// The signals that have names. Nothing here changes the real-time ones.
const STANDARD_SIGNALS: std::ops::Range<libc::c_int> = 1..32;

/// A bit for each signal that was ignored when this program started.
static IGNORED_AT_START: AtomicU32 = AtomicU32::new(0);

/// Rust's runtime ignores SIGPIPE before it calls `main`, so the loader has to call this earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember_inherited;

extern "C" fn remember_inherited() {
    for signal in STANDARD_SIGNALS {
        // SAFETY: all zeros is a valid action, which the call only writes.
        let handler = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        if handler == libc::SIG_IGN {
            IGNORED_AT_START.fetch_or(1 << signal, Ordering::SeqCst);
        }
    }
}

/// Sets each signal as it was at the start. It may be called between `fork` and `exec`.
pub fn restore_inherited() {
    let ignored = IGNORED_AT_START.load(Ordering::SeqCst);
    for signal in STANDARD_SIGNALS {
        let handler = if ignored & (1 << signal) == 0 { libc::SIG_DFL } else { libc::SIG_IGN };
        // SAFETY: neither handler runs code of ours.
        unsafe { libc::signal(signal, handler) };
    }
}

/// While SIGCHLD is ignored, as it may be from the start, the kernel keeps no exit statuses.
pub fn allow_waiting() {
    // SAFETY: the default handler runs no code of ours.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}
