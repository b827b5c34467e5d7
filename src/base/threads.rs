//! The two ways in which work is shared with one more thread. Neither panics if a limit on
//! processes forbids that thread, as `std::thread::spawn` would.

use std::io;
use std::ops::ControlFlow;
use std::sync::mpsc::sync_channel;
use std::thread::{Builder, ScopedJoinHandle};

use crate::error::{Error, ErrorKind, Result};

/// As much as the main thread usually has, so that work can move between the two.
const STACK_SIZE: usize = 8 << 20;

pub const LIMIT_HINT: &str =
    "raise the limit on processes, which is `ulimit -u` or a container's limit on pids";

/// Runs `aside` on a new thread while this one runs `here`, and returns both results.
///
/// If there is no thread to be had, `aside` is dropped unrun. That closes any channel that it
/// holds, so `here` still ends.
pub fn beside<A: Send, H>(
    aside: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> H,
) -> (Result<A>, H) {
    std::thread::scope(|scope| {
        let thread = builder().spawn_scoped(scope, aside).map_err(cannot_start);
        let own = here();
        (thread.map(join), own)
    })
}

/// Passes an item on to the consumer of a [`pipeline`]. It breaks once that has failed.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

/// Calls `consume` with each item that `produce` emits, on another thread if there is one.
/// At most `waiting` items lie between the two.
pub fn pipeline<T: Send, P, E: Send>(
    waiting: usize,
    produce: impl FnOnce(Emit<'_, T>) -> P,
    mut consume: impl FnMut(T) -> std::result::Result<(), E> + Send,
) -> (P, std::result::Result<(), E>) {
    let flow = |is_ok| if is_ok { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let (sender, items) = sync_channel(waiting);
    let in_two_threads = std::thread::scope(|scope| {
        let consume_all = || items.into_iter().try_for_each(&mut consume);
        let Ok(consumer) = builder().spawn_scoped(scope, consume_all) else { return Err(produce) };
        let produced = produce(&mut |item| flow(sender.send(item).is_ok()));
        drop(sender);
        Ok((produced, join(consumer)))
    });
    in_two_threads.unwrap_or_else(|produce| {
        let mut consumed = Ok(());
        let produced = produce(&mut |item| {
            if consumed.is_ok() {
                consumed = consume(item);
            }
            flow(consumed.is_ok())
        });
        (produced, consumed)
    })
}

fn builder() -> Builder {
    Builder::new().stack_size(STACK_SIZE)
}

/// Waits for a thread, and passes its panic on.
fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn cannot_start(error: io::Error) -> Error {
    let problem = format!("cannot start a thread: {error}");
    Error::refused(ErrorKind::Io, problem, LIMIT_HINT).caused_by(error)
}
