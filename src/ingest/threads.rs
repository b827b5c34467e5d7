//! The threads of an ingest. The next inputs are read and symbolized while the previous one is
//! stored.

use std::sync::mpsc::{self, Receiver, SendError, SyncSender};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Outcome;
use super::input::{InputFile, InputName};
use super::load::{InputLoader, Known, LoadedInput, each_run, read};
use super::raw_counters::EqualFiles;
use crate::base::shutdown::CriticalSection;
use crate::base::threads;
use crate::error::{Error, Result};
use crate::warehouse::file::bulk_load::Wal;

/// Runs that are committed within this time share one sync. No report is delayed for longer.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);
/// Storing pauses while this many outcomes wait to be reported.
const MAX_UNREPORTED: usize = 1024;

struct PendingReport {
    source: String,
    outcome: Outcome,
    _critical: CriticalSection,
}

/// Takes the outcome of each input to the thread that reports it.
pub struct Reports(SyncSender<PendingReport>);

impl Reports {
    /// Ctrl-C waits for `critical`, which ends once the outcome has been reported.
    pub fn send(&self, source: String, outcome: Outcome, critical: CriticalSection) -> Result<()> {
        self.0.send(PendingReport { source, outcome, _critical: critical }).map_err(receiver_failed)
    }
}

/// Sending fails only once the receiver has an error of its own, and the caller gets that one.
fn receiver_failed<T>(_: SendError<T>) -> Error {
    Error::output(std::io::ErrorKind::BrokenPipe.into())
}

/// Runs `work` on another thread, while this one reports each outcome after a sync of `wal`.
///
/// `work` gets the pool to compute in, if that is not rayon's global one.
pub fn with_reports(
    wal: Option<Wal>,
    report: impl FnMut(&str, Outcome),
    work: impl FnOnce(Option<&ThreadPool>, &Reports) -> Result<()> + Send,
) -> Result<()> {
    let pool = own_pool()?;
    let pool = pool.as_ref();
    let (sender, receiver) = mpsc::sync_channel(MAX_UNREPORTED);
    let (stored, reported) = threads::beside(
        move || in_pool(pool, move || work(pool, &Reports(sender))),
        || report_all(receiver, wal.as_ref(), report),
    );
    reported.and(stored?)
}

fn report_all(
    receiver: Receiver<PendingReport>,
    wal: Option<&Wal>,
    mut report: impl FnMut(&str, Outcome),
) -> Result<()> {
    let mut next_sync = Instant::now();
    for first in &receiver {
        let mut group = vec![first];
        if let Some(wal) = wal {
            while let Some(time_left) = next_sync.checked_duration_since(Instant::now())
                && let Ok(next) = receiver.recv_timeout(time_left)
            {
                group.push(next);
            }
            // These came during the last sync, which on a slow disk takes the whole interval.
            group.extend(receiver.try_iter().take(MAX_UNREPORTED));
            next_sync = Instant::now() + SYNC_INTERVAL;
            wal.sync()?;
        }
        for PendingReport { source, outcome, _critical } in group {
            report(&source, outcome);
        }
    }
    Ok(())
}

/// Makes a new pool if the caller is itself a rayon worker. Its pool cannot be used: all of its
/// workers may be waiting here, and a waiting worker runs other jobs, which could need a lock that
/// it holds.
fn own_pool() -> Result<Option<ThreadPool>> {
    if rayon::current_thread_index().is_none() {
        return Ok(None);
    }
    // It has three more threads, since the ones that read, load and store often sleep.
    let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 3).build();
    pool.map(Some).map_err(|error| threads::cannot_start(std::io::Error::other(error)))
}

fn in_pool<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Loads the inputs for `merge`. Keeping a run in memory is quick, which leaves time for a third
/// thread to read ahead.
pub fn load_to_keep(
    inputs: Vec<InputFile>,
    loader: &mut InputLoader,
    pool: Option<&ThreadPool>,
    sender: SyncSender<(InputName, Result<LoadedInput>)>,
) -> Result<()> {
    let mut finder = loader.table_finder();
    let mut equal_files = EqualFiles::default();
    let read_all = |to_loader: SyncSender<_>| {
        let read_one = |input: InputFile| {
            let name = input.name();
            let runs = each_run(read(input, &Known::default(), &mut finder, &mut equal_files));
            runs.map(move |run| (name.clone(), run))
        };
        let mut all = inputs.into_iter().flat_map(read_one);
        all.try_for_each(|input| to_loader.send(input).map_err(receiver_failed))
    };
    in_two_threads(pool, read_all, |(name, read)| {
        sender.send((name, read.and_then(|read| loader.load(read)))).map_err(receiver_failed)
    })
}

pub fn load_to_store(
    inputs: Vec<InputFile>,
    known: &Known,
    mut loader: InputLoader,
    sender: SyncSender<(InputName, Result<LoadedInput>)>,
) -> Result<()> {
    let mut finder = loader.table_finder();
    let mut equal_files = EqualFiles::default();
    for input in inputs {
        let name = input.name();
        for run in each_run(read(input, known, &mut finder, &mut equal_files)) {
            let loaded = run.and_then(|run| loader.load(run));
            let pending = loaded.as_ref().ok().and_then(LoadedInput::pending_calls);
            sender.send((name.clone(), loaded)).map_err(receiver_failed)?;
            if let Some(pending) = pending {
                pending.complete(&mut loader.symbolizer);
            }
        }
    }
    // The other thread can finish while this one frees the binaries.
    drop(sender);
    Ok(())
}

/// Calls `take` with each input that `prepare` sends from another thread.
pub fn in_two_threads<T: Send>(
    pool: Option<&ThreadPool>,
    prepare: impl FnOnce(SyncSender<T>) -> Result<()> + Send,
    take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    // The channel has no buffer: two profiles in memory keep both sides busy.
    let (sender, receiver) = mpsc::sync_channel(0);
    let (prepared, taken) = threads::beside(
        move || in_pool(pool, || prepare(sender)),
        || receiver.into_iter().try_for_each(take),
    );
    taken.and(prepared?)
}
