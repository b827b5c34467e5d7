//! Starts rayon's global pool with as many threads as can be had.
//!
//! Left to itself, rayon panics if a limit on processes denies it one thread for each core.

use std::io;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use super::messages::Failure;

/// How many threads and processes a command may need beside the pool.
const RESERVE: usize = 6;

const LIMIT_HINT: &str =
    "raise the limit on processes, which is `ulimit -u` or a container's limit on pids";

/// A thread that waits to become a worker. rayon must be told their number before it starts any,
/// and cannot be set up a second time.
struct Candidate {
    work: Sender<ThreadBuilder>,
    thread: JoinHandle<()>,
}

impl Candidate {
    fn start() -> io::Result<Self> {
        let (work, offers) = channel::<ThreadBuilder>();
        let thread = std::thread::Builder::new().spawn(move || {
            if let Ok(worker) = offers.recv() {
                worker.run();
            }
        })?;
        Ok(Self { work, thread })
    }

    fn dismiss(self) {
        drop(self.work);
        let _ = self.thread.join();
    }
}

/// A `limit` of 0 stands for `RAYON_NUM_THREADS`, or else for one thread for each core.
pub fn start_pool(limit: usize) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let setting = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    let wanted = match (limit, setting) {
        (0, Some(threads @ 1..)) => rayon::max_num_threads().min(threads),
        (0, _) => cores,
        // More threads than cores would only take turns.
        _ => limit.min(cores),
    };
    let mut started = Vec::from_iter((0..wanted + RESERVE).map_while(|_| Candidate::start().ok()));
    let workers = started.len().saturating_sub(RESERVE).max(1);
    let pool = ThreadPoolBuilder::new().num_threads(workers);
    // Neither can fail, since this is the first use of rayon, and it starts no thread itself.
    if started.is_empty() {
        let _ = pool.use_current_thread().build_global();
        return;
    }
    started.drain(workers..).for_each(Candidate::dismiss);
    let employ = |worker: ThreadBuilder| {
        started[worker.index()].work.send(worker).map_err(|_| io::ErrorKind::BrokenPipe.into())
    };
    let _ = pool.spawn_handler(employ).build_global();
}

/// For an error in starting a thread or a process: the failure to report, if a limit is its cause.
pub fn explain_limit(error: &io::Error) -> Option<Failure> {
    (error.kind() == io::ErrorKind::WouldBlock).then(|| cannot_start(error))
}

/// Fails unless this many more threads or processes can be started.
pub fn check_can_start(count: usize) -> Result<(), Failure> {
    let started = io::Result::<Vec<_>>::from_iter((0..count).map(|_| Candidate::start()));
    let started = started.map_err(|error| cannot_start(&error))?;
    started.into_iter().for_each(Candidate::dismiss);
    Ok(())
}

fn cannot_start(error: &io::Error) -> Failure {
    Failure::new(format!("cannot start a thread or a process: {error}"), LIMIT_HINT)
}

/// Fails if the pool is only the main thread, which then does no work for other threads.
pub fn check_pool_has_threads() -> Result<(), Failure> {
    if rayon::current_thread_index().is_some() {
        return Err(Failure::new("cannot start a thread", LIMIT_HINT));
    }
    Ok(())
}
