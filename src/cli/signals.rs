//! Ctrl-C, and a mapped file that vanishes.

use std::sync::{Mutex, PoisonError};

use super::messages::say;

/// What Ctrl-C does.
enum Reaction {
    /// Ends the program, saying this of what it has done so far.
    Exit(String),
    Call(Box<dyn Fn() + Send>),
}

static REACTION: Mutex<Reaction> = Mutex::new(Reaction::Exit(String::new()));

fn set(reaction: Reaction) {
    *REACTION.lock().unwrap_or_else(PoisonError::into_inner) = reaction;
}

/// Sets what Ctrl-C says was kept.
pub fn kept(what: impl Into<String>) {
    set(Reaction::Exit(what.into()));
}

/// Makes Ctrl-C call `interrupt`, and no longer end the program.
pub fn divert(interrupt: Box<dyn Fn() + Send>) {
    set(Reaction::Call(interrupt));
}

fn interrupted() {
    let reaction = || REACTION.lock().unwrap_or_else(PoisonError::into_inner);
    if let Reaction::Call(interrupt) = &*reaction() {
        return interrupt();
    }
    memprof_db::halt();
    if let Reaction::Exit(kept) = &*reaction() {
        say(format_args!("Interrupted. {kept}"));
    }
    // SAFETY: dying of the signal itself is what makes a shell stop its script too.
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
        libc::_exit(2);
    }
}

pub fn install() {
    kept("Nothing was changed.");
    // It fails if Ctrl-C is to be ignored, as in a background job.
    let _ = ctrlc::try_set_handler(interrupted);
    // SAFETY: no other thread is changing handlers. Past a limit on file size, a write then fails
    // with an error and does not kill the process.
    unsafe {
        libc::signal(libc::SIGBUS, mapped_file_shrank as extern "C" fn(_) as libc::sighandler_t);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}
