//! Handles the signals for Ctrl-C, for a mapped file that shrinks, and for a file grown too large.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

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
    memprof_db::halt();
    if let Reaction::Exit(kept) = &*reaction() {
        say(format_args!("Interrupted. {kept}"));
    }
    // A shell stops its script only if the program dies of the signal itself.
    // SAFETY: neither call takes a pointer, and the default handler runs no code of ours.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::raise(libc::SIGINT);
    }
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
    // It fails if Ctrl-C is to be ignored, as in a background job.
    let _ = ctrlc::try_set_handler(interrupted);
    // SAFETY: no other thread is changing handlers.
    unsafe {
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
