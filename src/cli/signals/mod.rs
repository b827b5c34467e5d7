//! Handles the signals for Ctrl-C, for a mapped file that shrinks, and for a file grown too large.

pub mod forward;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libc::c_int;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::batch;
use super::messages::say;

enum OnCtrlC {
    /// Ends the program, with this message on what has been kept.
    Exit(String),
    /// Calls this function, and lets the program go on.
    Call(Box<dyn Fn() + Send>),
}

static ON_CTRL_C: Mutex<OnCtrlC> = Mutex::new(OnCtrlC::Exit(String::new()));
static IS_EXITING: AtomicBool = AtomicBool::new(false);

fn on_ctrl_c() -> MutexGuard<'static, OnCtrlC> {
    ON_CTRL_C.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn install() {
    say_on_ctrl_c("Nothing was changed.");
    // Its other error means that Ctrl-C is to be ignored, as in a background job.
    if let Err(ctrlc::Error::System(_)) = ctrlc::try_set_handler(handle_ctrl_c) {
        // It got no thread. Its handler is in place by then, and would swallow every Ctrl-C.
        set_handler(Signal::SIGINT, SigHandler::SigDfl);
    }
    set_handler(Signal::SIGBUS, SigHandler::Handler(handle_bus_error));
    // With this, a write past the limit on file size fails, and does not kill the process.
    set_handler(Signal::SIGXFSZ, SigHandler::SigIgn);
}

/// Makes Ctrl-C end the program with this message, which tells what has been kept.
pub fn say_on_ctrl_c(message: impl Into<String>) {
    *on_ctrl_c() = OnCtrlC::Exit(message.into());
}

/// Makes Ctrl-C call `interrupt`, instead of ending the program.
pub fn call_on_ctrl_c(interrupt: Box<dyn Fn() + Send>) {
    *on_ctrl_c() = OnCtrlC::Call(interrupt);
}

/// Runs `work`, during which Ctrl-C and SIGTERM only make the function that it gets return true.
pub fn with_stop_request<T>(work: impl FnOnce(fn() -> bool) -> T) -> T {
    static IS_REQUESTED: AtomicBool = AtomicBool::new(false);
    extern "C" fn request(_: c_int) {
        IS_REQUESTED.store(true, Ordering::SeqCst);
    }
    let earlier = [Signal::SIGINT, Signal::SIGTERM]
        .map(|signal| (signal, set_handler(signal, SigHandler::Handler(request))));
    let result = work(|| IS_REQUESTED.load(Ordering::SeqCst));
    for (signal, handler) in earlier {
        set_handler(signal, handler.unwrap_or(SigHandler::SigDfl));
    }
    result
}

/// Makes SIGTERM and SIGHUP remove a file before they end the program. It works for one file only.
pub fn remove_on_termination(path: &Path) {
    static PATH: OnceLock<CString> = OnceLock::new();
    extern "C" fn remove_and_die(signal: c_int) {
        if let Some(path) = PATH.get() {
            // SAFETY: `unlink` may be called in a signal handler, and the path is never freed.
            unsafe { libc::unlink(path.as_ptr()) };
        }
        die_of(signal);
    }
    PATH.get_or_init(|| CString::new(path.as_os_str().as_bytes()).unwrap_or_default());
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        // A signal that was ignored, as under nohup, stays so.
        if let Some(SigHandler::SigIgn) = set_handler(signal, SigHandler::Handler(remove_and_die)) {
            set_handler(signal, SigHandler::SigIgn);
        }
    }
}

/// Never returns once Ctrl-C's thread is ending the program. Errors that this causes in other
/// threads are not worth reporting.
pub fn wait_if_exiting() {
    while IS_EXITING.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// Ends as another process did: with its exit status, or by its signal.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // A core dump of ours could overwrite that of the other process.
        let _ = nix::sys::prctl::set_dumpable(false);
        die_of(signal);
        // The first process of a container outlives its own signals.
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().map_or(super::ERROR, |code| code as u8))
}

/// Runs on a thread of its own, so it may lock and print.
fn handle_ctrl_c() {
    if let OnCtrlC::Call(interrupt) = &*on_ctrl_c() {
        return interrupt();
    }
    IS_EXITING.store(true, Ordering::SeqCst);
    crate::base::shutdown::prepare();
    batch::print_held_notices();
    if let OnCtrlC::Exit(message) = &*on_ctrl_c() {
        say(format_args!("Interrupted. {message}"));
    }
    // A shell stops its script only if the program dies of the signal itself.
    die_of(libc::SIGINT);
}

/// The kernel sends SIGBUS for a read past the end of a mapped file.
extern "C" fn handle_bus_error(_: c_int) {
    let message = "error: a binary shrank while it was read, or the disk failed or is full\n  \
        hint: wait until the build has finished and run this again; what was stored is safe\n";
    // This takes no lock, unlike `writeln!`.
    let _ = nix::unistd::write(std::io::stderr(), message.as_bytes());
    // SAFETY: `_exit` may be called in a signal handler.
    unsafe { libc::_exit(super::ERROR.into()) }
}

/// It calls the C library itself, because nix's `Signal` lacks the real-time signals.
fn die_of(signal: c_int) {
    // SAFETY: all zeros is an empty set, and the default handler runs no code of ours.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        libc::raise(signal);
    }
}

/// Returns the handler that the signal had, or `None` if it cannot be changed, as for SIGKILL.
fn set_handler(signal: Signal, handler: SigHandler) -> Option<SigHandler> {
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handlers of this module make only calls that are allowed in a signal handler.
    unsafe { sigaction(signal, &action) }.ok().map(|earlier| earlier.handler())
}
