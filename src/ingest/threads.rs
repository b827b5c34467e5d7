//! The threads of a batch, which read and load the next inputs while the previous one is taken.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, SyncSender};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Outcome;
use super::input::{Input, InputName};
use super::load::{Loaded, Loader};
use super::read::read;
use crate::error::{Error, ErrorKind, Result};
use crate::warehouse::runs::Identities;

/// Calls `work` with the pool to compute in, if that is not rayon's global one.
pub fn in_safe_pool(
    mut report: impl FnMut(&str, Outcome),
    work: impl FnOnce(Option<&ThreadPool>, &mut dyn FnMut(&str, Outcome)) -> Result<()> + Send,
) -> Result<()> {
    if rayon::current_thread_index().is_none() {
        return work(None, &mut report);
    }
    // We were called from a rayon pool, and cannot compute in it. All its workers may be waiting
    // here, and a waiting worker runs other jobs, which could want the lock that it holds.
    // Our own pool has three more threads, since the ones that read, load and store often sleep.
    let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 3).build();
    let pool = &pool.map_err(|error| {
        let problem = format!("cannot start threads: {error}");
        Error::refused(ErrorKind::Io, problem, "raise the limit on processes").caused_by(error)
    })?;
    let (sender, receiver) = mpsc::sync_channel(0);
    // If the caller's `report` panics, nobody is left to tell.
    let mut forward = move |source: &str, outcome| drop(sender.send((source.to_owned(), outcome)));
    std::thread::scope(|scope| {
        let storing = scope.spawn(move || pool.install(move || work(Some(pool), &mut forward)));
        for (source, outcome) in receiver {
            report(&source, outcome);
        }
        storing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Keeping a run in memory is quick, which leaves room for a third thread to read ahead.
pub fn load_to_keep(
    inputs: Vec<Input>,
    mut loader: Loader,
    pool: Option<&ThreadPool>,
    sender: SyncSender<(InputName, Result<Loaded>)>,
) {
    let read_all = |to_loader: SyncSender<_>| {
        let mut all = inputs.into_iter().map(|input| (input.name(), read(input, &BTreeMap::new())));
        let _ = all.try_for_each(|input| to_loader.send(input));
    };
    // Sending fails only once the receiver has an error of its own.
    let _ = in_two_threads(pool, read_all, |(name, read)| {
        sender.send((name, read.and_then(|read| loader.load(read)))).map_err(drop)
    });
}

pub fn load_to_store(
    inputs: Vec<Input>,
    known: &Identities,
    mut loader: Loader,
    sender: SyncSender<(InputName, Result<Loaded>)>,
) {
    for input in inputs {
        let name = input.name();
        let mut loaded = read(input, known).and_then(|read| loader.load(read));
        let pending = loaded.as_mut().ok().and_then(Loaded::prepare_for_storing);
        if sender.send((name, loaded)).is_err() {
            break;
        }
        if let Some(pending) = pending {
            pending.complete(&mut loader.symbolizer);
        }
    }
    // The other thread can finish while this one frees the binaries.
    drop(sender);
}

/// Calls `take` with each input that `prepare` sends from another thread.
pub fn in_two_threads<T: Send, E>(
    pool: Option<&ThreadPool>,
    prepare: impl FnOnce(SyncSender<T>) + Send,
    take: impl FnMut(T) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    // The channel has no buffer: two profiles in memory keep both sides busy.
    let (sender, receiver) = mpsc::sync_channel(0);
    std::thread::scope(|scope| {
        scope.spawn(move || match pool {
            Some(pool) => pool.install(|| prepare(sender)),
            None => prepare(sender),
        });
        receiver.into_iter().try_for_each(take)
    })
}
