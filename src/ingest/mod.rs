//! From files to runs.
//!
//! One thread reads and symbolizes the next input, using every core to hash, while the
//! calling thread stores the previous one. Each input is one transaction, in the order given.

mod diagnosis;
mod import;
mod input;
mod process;
mod profile;
mod raw;
mod trace;
mod trace_binary;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::Format as InputFormat;
use crate::model::kind::Kind;
use crate::model::label::Label;
use crate::model::sample::trace::TraceReport;
use crate::model::time::Time;
use crate::pgo::unwind::TraceOptions;
use crate::symbolize::Symbolizer;
use crate::warehouse::dictionary::key_lists::KnownKeys;
use crate::warehouse::dictionary::naming;
use crate::warehouse::runs::jobs::{Job, LogEntry};
use crate::warehouse::runs::{self, Run};
use crate::warehouse::{Warehouse, heap, sample};
use input::Input;
use profile::{Data, Loaded, Profile};

/// How to ingest. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IngestOptions {
    /// The profiled executables and libraries, or folders of them. They count as the program's
    /// own, and give names to the functions that the warehouse knows only by their GUID.
    pub binaries: Vec<PathBuf>,
    /// Where to look for separate debug files, before `/usr/lib/debug` and `$DEBUGINFOD_URLS`.
    pub debug_dirs: Vec<PathBuf>,
    /// Given to every new run.
    pub labels: Vec<Label>,
    /// The time of every new run; by default now, or what a Parquet folder says.
    pub time: Option<Time>,
    /// Store a file even if the warehouse has one with the same content.
    pub again: bool,
    /// For the inputs that are `perf script` traces.
    pub trace: TraceOptions,
    /// Read every file as this format, instead of telling the format from the content.
    pub input_format: Option<InputFormat>,
}

/// What became of one input.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It is now a run.
    Stored(StoredRun),
    /// It was skipped, because this run has the same content.
    Known(i64),
    /// It lay in a folder and is no profile.
    Ignored,
    /// Nothing of it was stored.
    Failed(Error),
}

/// A run that was just stored.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct StoredRun {
    /// Its number.
    pub run_id: i64,
    /// What it measured.
    pub kind: Kind,
    /// Which of the paths given to [`Ingest::new`] it came from, counted from 0.
    pub argument: usize,
    /// Its distinct stacks, or its records.
    pub contexts: u64,
    /// How many of those the warehouse did not have yet.
    pub new_contexts: u64,
    /// Its distinct addresses without a source position.
    pub unresolved_frames: u64,
    /// Signs that the profile is less useful than it could be.
    pub warnings: Vec<Warning>,
    /// If it was a `perf script` trace.
    pub trace: Option<TraceReport>,
}

/// A batch of profiles, ready to be stored.
pub struct Ingest {
    inputs: Vec<Input>,
    symbolizer: Symbolizer,
    trace: TraceOptions,
    rules: Rules,
}

/// What applies to every run of a batch.
struct Rules {
    labels: BTreeMap<String, String>,
    time: Option<Time>,
    started: Time,
    again: bool,
    known_stacks: KnownKeys,
}

impl Ingest {
    /// Lists the files at and below `paths`, where `-` is standard input, and checks the options.
    pub fn new(paths: &[PathBuf], options: &IngestOptions) -> Result<Self> {
        let labels = Label::collect(&options.labels)?;
        Ok(Self {
            inputs: input::expand(paths, options.input_format),
            symbolizer: Symbolizer::new(&options.binaries, &options.debug_dirs)?,
            trace: options.trace.clone(),
            rules: Rules {
                labels,
                time: options.time,
                started: Time::now(),
                again: options.again,
                known_stacks: KnownKeys::default(),
            },
        })
    }

    /// How many times [`Self::run`] will report.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// Stores each input, and reports its name and outcome as soon as it is committed.
    ///
    /// A bad input is an outcome. Only a failure of the warehouse itself ends the batch.
    pub fn run(
        self,
        warehouse: &mut Warehouse,
        mut report: impl FnMut(&str, Outcome),
    ) -> Result<()> {
        if rayon::current_thread_index().is_none() {
            return self.store_all(warehouse, None, report);
        }
        // The caller's pool is of no use. All its workers may be waiting here, and one that waits
        // for a job runs others meanwhile, which could want the lock that it holds.
        // Two more threads than it has, since the ones that load and store often sleep.
        let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 2).build();
        let pool = &pool.map_err(|error| {
            let problem = format!("cannot start threads: {error}");
            Error::refused(ErrorKind::Io, problem, "raise the limit on processes")
        })?;
        let (sender, receiver) = mpsc::sync_channel(0);
        // If the caller's `report` panics, nobody is left to tell.
        let forward = move |source: &str, outcome| drop(sender.send((source.to_owned(), outcome)));
        std::thread::scope(|scope| {
            let storing =
                scope.spawn(|| pool.install(|| self.store_all(warehouse, Some(pool), forward)));
            for (source, outcome) in receiver {
                report(&source, outcome);
            }
            storing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Without a `pool`, rayon's global one computes.
    fn store_all(
        self,
        warehouse: &mut Warehouse,
        pool: Option<&ThreadPool>,
        mut report: impl FnMut(&str, Outcome),
    ) -> Result<()> {
        let Self { inputs, mut symbolizer, trace, mut rules } = self;
        let transaction = warehouse.write()?;
        naming::derive_anew(&transaction)?;
        let job = Job::start(&transaction)?;
        let known = if rules.again { BTreeMap::new() } else { runs::identities(&transaction)? };
        let nameless = naming::nameless(&transaction)?;
        transaction.commit()?;
        // A binary that cannot be read is reported with the profiles that need it.
        if let Ok(names) = symbolizer.names(nameless.iter().copied()) {
            let transaction = warehouse.write()?;
            naming::reveal(&transaction, names)?;
            transaction.commit()?;
        }

        std::thread::scope(|scope| {
            // No buffer: two profiles in memory are enough to keep both sides busy.
            let (sender, receiver) = mpsc::sync_channel(0);
            let load_all = move || {
                let mut earlier_dumps = raw::forks::EarlierDumps::default();
                inputs.into_iter().try_for_each(|input| {
                    let source = (input.argument, input.path.to_string_lossy().into_owned());
                    let loaded =
                        profile::load(input, &mut symbolizer, &mut earlier_dumps, &known, &trace);
                    let pending = loaded.as_ref().ok().and_then(Loaded::pending_calls);
                    sender.send((source, loaded)).ok()?;
                    if let Some(pending) = pending {
                        pending.complete(&mut symbolizer);
                    }
                    Some(())
                })
            };
            scope.spawn(move || match pool {
                Some(pool) => pool.install(load_all),
                None => load_all(),
            });
            for (position, ((argument, source), loaded)) in receiver.into_iter().enumerate() {
                let transaction = warehouse.write()?;
                let outcome = match loaded {
                    Ok(Loaded::New { digest, profile }) => {
                        rules.store(&transaction, (argument, &source), digest, *profile)?
                    }
                    Ok(Loaded::Known { run_id }) => Outcome::Known(run_id),
                    Ok(Loaded::NoProfile) => Outcome::Ignored,
                    Err(error) => Outcome::Failed(error),
                };
                job.log(&transaction, outcome.log_entry(position, &source))?;
                let _step = crate::base::halt::step();
                transaction.commit()?;
                report(&source, outcome);
            }
            let transaction = warehouse.write()?;
            job.finish(&transaction)?;
            Ok(transaction.commit()?)
        })
    }
}

impl Rules {
    fn store(
        &mut self,
        db: &Connection,
        (argument, source): (usize, &str),
        digest: String,
        profile: Profile,
    ) -> Result<Outcome> {
        let Profile { data, format, program, build_id, unresolved, warnings, origin, trace } =
            profile;
        let repeat = origin.as_ref().map(|(_, repeat)| *repeat).filter(|_| !self.again);
        // This batch, or another process, may have stored the same content meanwhile.
        if let Some(run_id) = runs::find(db, &digest, repeat)?.filter(|_| !self.again) {
            return Ok(Outcome::Known(run_id));
        }
        let kind = if matches!(data, Data::Heap(_)) { Kind::Heap } else { Kind::Sample };
        let fresh = Run {
            kind,
            format,
            source: source.to_owned(),
            digest,
            time: self.started,
            program,
            build_id,
            labels: BTreeMap::new(),
        };
        let mut run = origin.map_or(fresh, |(run, _)| run);
        run.time = self.time.unwrap_or(run.time);
        run.labels.extend(self.labels.clone());
        let run_id = run.insert(db, repeat)?;
        let (contexts, new_contexts) = match &data {
            Data::Heap(run) => heap::store::store(db, run_id, run, &mut self.known_stacks)?,
            Data::Sample(profile, revealed) => sample::store::store(db, run_id, profile, revealed)?,
        };
        Ok(Outcome::Stored(StoredRun {
            run_id,
            kind,
            argument,
            contexts: contexts as u64,
            new_contexts: new_contexts as u64,
            unresolved_frames: unresolved,
            warnings,
            trace,
        }))
    }
}

impl Outcome {
    fn log_entry<'a>(&self, position: usize, source: &'a str) -> LogEntry<'a> {
        let (outcome, run_id, message) = match self {
            Self::Stored(run) => ("stored", Some(run.run_id), None),
            Self::Known(run_id) => ("known", Some(*run_id), None),
            Self::Ignored => ("ignored", None, None),
            Self::Failed(error) => ("failed", None, Some(error.to_string())),
        };
        LogEntry { position, source, outcome, run_id, message }
    }
}
