//! From files to runs.
//!
//! One thread reads and symbolizes the next input, using every core to hash, while the
//! calling thread stores the previous one. Each input is one transaction, in the order given.
//!
//! No file format is known here. A reader yields one of a few shapes, which `profile` tells apart.

mod content;
mod input;
mod load;
mod profile;
mod raw;
mod snapshot;
mod trace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::Format as InputFormat;
use crate::model::heap::recording::CUT_SHORT_LABEL;
use crate::model::heap::suppression::Suppression;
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
use load::{Loaded, Loader};
use profile::{Data, Profile};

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
    /// For the inputs that perf recorded.
    pub trace: TraceOptions,
    /// Read every file as this format, instead of telling the format from the content.
    pub input_format: Option<InputFormat>,
    /// Leaks to leave out of the live bytes, beside those that a profile itself hides.
    pub suppressions: Vec<Suppression>,
    /// Keep the leaks that heaptrack hides by default, and those that the program told it to hide.
    pub no_default_suppressions: bool,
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
    /// If perf recorded it.
    pub trace: Option<TraceReport>,
}

/// A batch of profiles, ready to be stored.
pub struct Ingest {
    inputs: Vec<Input>,
    symbolizer: Symbolizer,
    options: IngestOptions,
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
            options: options.clone(),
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
        // We were called from a rayon pool, and cannot compute in it. All its workers may be waiting
        // here, and a waiting worker runs other jobs, which could want the lock that it holds.
        // Our own pool has two more threads, since the ones that load and store often sleep.
        let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 2).build();
        let pool = &pool.map_err(|error| {
            let problem = format!("cannot start threads: {error}");
            Error::refused(ErrorKind::Io, problem, "raise the limit on processes").caused_by(error)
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
        let Self { inputs, mut symbolizer, options, mut rules } = self;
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

        let loader = Loader::new(symbolizer, known, options);
        std::thread::scope(|scope| {
            // The channel has no buffer: two profiles in memory keep both sides busy.
            let (sender, receiver) = mpsc::sync_channel(0);
            scope.spawn(move || match pool {
                Some(pool) => pool.install(|| load_all(inputs, loader, sender)),
                None => load_all(inputs, loader, sender),
            });
            for (position, (name, loaded)) in receiver.into_iter().enumerate() {
                let transaction = warehouse.write()?;
                let outcome = match loaded {
                    Ok(Loaded::New { digest, profile }) => {
                        rules.store(&transaction, &name, digest, *profile)?
                    }
                    Ok(Loaded::Known { run_id }) => Outcome::Known(run_id),
                    Ok(Loaded::NoProfile) => Outcome::Ignored,
                    Err(error) => Outcome::Failed(error),
                };
                job.log(&transaction, outcome.log_entry(position, &name.path))?;
                let _step = crate::base::halt::step();
                transaction.commit()?;
                report(&name.path, outcome);
            }
            let transaction = warehouse.write()?;
            job.finish(&transaction)?;
            Ok(transaction.commit()?)
        })
    }
}

/// How an input is named in its outcome and its run.
struct InputName {
    argument: usize,
    path: String,
}

/// Hands each input to the thread that stores, for as long as that listens.
fn load_all(
    inputs: Vec<Input>,
    mut loader: Loader,
    sender: mpsc::SyncSender<(InputName, Result<Loaded>)>,
) {
    for input in inputs {
        let path = input.path.to_string_lossy().into_owned();
        let name = InputName { argument: input.argument, path };
        let loaded = loader.load(input);
        let pending = loaded.as_ref().ok().and_then(Loaded::pending_calls);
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

impl Rules {
    fn store(
        &mut self,
        db: &Connection,
        name: &InputName,
        digest: String,
        profile: Profile,
    ) -> Result<Outcome> {
        let Profile {
            data,
            format,
            program,
            build_id,
            recording,
            is_cut_short,
            unresolved,
            warnings,
            origin,
            trace,
        } = profile;
        let repeat = if self.again { None } else { origin.as_ref().map(|origin| origin.repeat) };
        // This batch, or another process, may have stored the same content meanwhile.
        if !self.again
            && let Some(run_id) = runs::find(db, &digest, repeat)?
        {
            return Ok(Outcome::Known(run_id));
        }
        let kind = data.kind();
        let fresh = Run {
            kind,
            format,
            source: name.path.clone(),
            digest,
            time: self.started,
            program,
            build_id,
            recording,
            labels: BTreeMap::new(),
        };
        let mut run = origin.map_or(fresh, |origin| origin.run);
        run.time = self.time.unwrap_or(run.time);
        if is_cut_short {
            run.labels.insert(CUT_SHORT_LABEL.to_owned(), "yes".to_owned());
        }
        run.labels.extend(self.labels.clone());
        let run_id = run.insert(db, repeat)?;
        let (contexts, new_contexts) = match &data {
            Data::Heap(run) => heap::store::store(db, run_id, run, &mut self.known_stacks)?,
            Data::Sample(run) => sample::store::store(db, run_id, run)?,
        };
        Ok(Outcome::Stored(StoredRun {
            run_id,
            kind,
            argument: name.argument,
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
