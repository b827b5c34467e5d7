//! Starts threads without the panic of `std`, since a limit on processes can forbid them.

use std::io;
use std::thread::{Builder, Scope, ScopedJoinHandle};

use crate::error::{Error, ErrorKind, Result};

/// As much as the main thread usually has, so that work can move between the two.
const STACK_SIZE: usize = 8 << 20;

pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).map_err(cannot_start)
}

/// Waits for a thread, and passes its panic on.
pub fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn cannot_start(error: io::Error) -> Error {
    let problem = format!("cannot start a thread: {error}");
    let hint = "raise the limit on processes, which is `ulimit -u` or a container's limit on pids";
    Error::refused(ErrorKind::Io, problem, hint).caused_by(error)
}
