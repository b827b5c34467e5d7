//! Starts rayon's global pool with as many threads as can be had.
//!
//! Left to itself, rayon panics if a limit on processes denies it one thread for each core.

use std::io;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use super::threads::LIMIT_HINT;
use crate::error::{Error, ErrorKind, Result};

/// How many threads and processes a command may need beside the pool.
const RESERVE: usize = 6;

/// A thread that waits to become a worker. rayon must be told their number before it starts any,
/// and cannot be set up a second time.
struct IdleThread {
    work: Sender<ThreadBuilder>,
    thread: JoinHandle<()>,
}

impl IdleThread {
    fn start() -> io::Result<Self> {
        let (work, offers) = channel::<ThreadBuilder>();
        let thread = std::thread::Builder::new().spawn(move || {
            if let Ok(worker) = offers.recv() {
                worker.run();
            }
        })?;
        Ok(Self { work, thread })
    }

    fn stop(self) {
        drop(self.work);
        let _ = self.thread.join();
    }
}

/// A `limit` of 0 stands for `RAYON_NUM_THREADS`, or else for one thread for each core.
pub fn start(limit: usize) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let setting = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    let wanted = match (limit, setting) {
        (0, Some(threads @ 1..)) => rayon::max_num_threads().min(threads),
        (0, _) => cores,
        // More threads than cores would only take turns.
        _ => limit.min(cores),
    };
    let mut started = Vec::from_iter((0..wanted + RESERVE).map_while(|_| IdleThread::start().ok()));
    let workers = started.len().saturating_sub(RESERVE).max(1);
    let pool = ThreadPoolBuilder::new().num_threads(workers);
    // Neither can fail, since this is the first use of rayon, and it starts no thread itself.
    if started.is_empty() {
        let _ = pool.use_current_thread().build_global();
        return;
    }
    started.drain(workers..).for_each(IdleThread::stop);
    let hand_over = |worker: ThreadBuilder| {
        started[worker.index()].work.send(worker).map_err(|_| io::ErrorKind::BrokenPipe.into())
    };
    let _ = pool.spawn_handler(hand_over).build_global();
}

/// For an error in starting a thread or a process: what to report, if a limit is its cause.
pub fn explain_limit(error: &io::Error) -> Option<Error> {
    (error.kind() == io::ErrorKind::WouldBlock).then(|| cannot_start(error))
}

/// Fails unless this many more threads or processes can be started.
pub fn check_can_start(count: usize) -> Result<()> {
    let started = io::Result::<Vec<_>>::from_iter((0..count).map(|_| IdleThread::start()));
    let started = started.map_err(|error| cannot_start(&error))?;
    started.into_iter().for_each(IdleThread::stop);
    Ok(())
}

/// Fails if the pool is only the main thread, which then does no work for other threads.
pub fn check_has_threads() -> Result<()> {
    if rayon::current_thread_index().is_some() {
        return Err(Error::refused(ErrorKind::Io, "cannot start a thread", LIMIT_HINT));
    }
    Ok(())
}

fn cannot_start(error: &io::Error) -> Error {
    let problem = format!("cannot start a thread or a process: {error}");
    Error::refused(ErrorKind::Io, problem, LIMIT_HINT)
}
