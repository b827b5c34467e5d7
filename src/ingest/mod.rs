//! From files to runs.
//!
//! The next input is read and symbolized while the previous one is stored. Each input is one
//! transaction, in the order given.
//!
//! This module knows no file format. Every reader yields one of a few shapes, and `load` symbolizes
//! each shape.

mod content;
mod fetch;
mod in_turn;
mod input;
mod keep;
mod load;
mod other_warehouse;
mod profile;
mod raw;
mod raw_counters;
mod snapshot;
mod store;
mod threads;
mod trace;
mod unwinding;

use std::path::PathBuf;

use rayon::ThreadPool;

use crate::error::{Error, Result, Warning};
use crate::format::Format as InputFormat;
use crate::model::heap::suppression::Suppression;
use crate::model::kind::Kind;
use crate::model::label::Label;
use crate::model::runs::recording::Process;
use crate::model::runs::shared::SharedState;
use crate::model::sample::trace::TraceReport;
use crate::model::time::Time;
use crate::pgo::unwind::TraceOptions;
use crate::symbolize::Symbolizer;
use crate::warehouse::dictionary::naming;
use crate::warehouse::file::bulk_load::{BulkLoad, Wal};
use crate::warehouse::runs;
use crate::warehouse::runs::jobs::{IngestJob, LogEntry};
use crate::warehouse::shared::{self, Applied};
use crate::warehouse::{Added, Warehouse, derived};
pub use fetch::FetchLimits;
#[cfg(feature = "cli")]
pub(crate) use fetch::as_url;
use input::InputFile;
pub(crate) use keep::ReadRun;
use load::{InputLoader, Known, LoadedInput};
use profile::LoadedProfile;
pub(crate) use profile::RunData;
use store::RunWriter;
use threads::{Reports, in_two_threads, load_to_store, with_reports};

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
    /// The time of every new run; by default the profile's own, or else now.
    pub time: Option<Time>,
    /// Store a file even if the warehouse has one with the same content, and bring back the removed
    /// runs of a Parquet folder or another warehouse.
    pub again: bool,
    /// Store a run of a folder or a warehouse as a new one, even if it is here already.
    pub(crate) duplicates_runs: bool,
    /// Store MemProf's access histograms, which can be larger than all the rest.
    pub histograms: bool,
    /// For the inputs that perf recorded.
    pub trace: TraceOptions,
    /// Read every file as this format, instead of telling the format from the content.
    pub input_format: Option<InputFormat>,
    /// Leaks to leave out of the live bytes, beside those that a profile itself hides.
    pub suppressions: Vec<Suppression>,
    /// Keep the leaks that heaptrack hides by default, and those that the program told it to hide.
    pub no_default_suppressions: bool,
    /// For the inputs that are URLs.
    pub fetch: FetchLimits,
    /// If the caller ran the profiler, what it knows about each of the paths, in the same order.
    pub recorded: Vec<RecordedFile>,
}

/// What the program that ran the profiler knows about a profile.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordedFile {
    /// The same for the files of one recording, and for no others in any warehouse.
    pub recording: String,
    /// The profiled process. Fields that are `None` are taken from the file.
    pub process: Process,
    /// The name by which the program was started.
    pub program: Option<String>,
    /// If given, `program` holds only for a profile of the binary with this file name.
    pub executable: Option<String>,
    /// `fp` or `dwarf`.
    pub unwinder: Option<String>,
    /// When the file was written.
    pub time: Option<Time>,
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
    /// It is a run of a Parquet folder or another warehouse, and was skipped because it was removed.
    Removed,
    /// It was found in a folder, and is not a profile.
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
    /// What became of its samples, if perf recorded it.
    pub trace: Option<TraceReport>,
}

/// A batch of profiles, ready to be stored.
pub struct Ingest {
    inputs: Vec<InputFile>,
    changes: SharedState,
    symbolizer: Symbolizer,
    writer: RunWriter,
}

impl Ingest {
    /// Lists the files at and below `paths`, and checks the options. `-` is standard input, and
    /// a path that starts with `http://` or `https://` is fetched. A warehouse stands for its runs.
    pub fn new(paths: &[PathBuf], options: &IngestOptions) -> Result<Self> {
        let writer = RunWriter::new(options)?;
        let (inputs, changes) = input::expand(paths, options);
        Ok(Self {
            inputs,
            changes,
            symbolizer: Symbolizer::new(&options.binaries, &options.debug_dirs)?,
            writer,
        })
    }

    /// How many times [`Self::run`] will report.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// Takes the later labels, removals and wrapper patterns of the Parquet folders and warehouses
    /// among the inputs. [`Self::run`] does that too, but does not say what changed.
    pub fn apply_changes(&mut self, warehouse: &mut Warehouse) -> Result<Applied> {
        let applied = shared::apply(warehouse, &self.changes)?;
        self.changes = SharedState::default();
        Ok(applied)
    }

    /// Stores each input, and reports its name and outcome as soon as it is on the disk.
    /// Later inputs are being stored meanwhile.
    ///
    /// A bad input is an outcome. Only a failure of the warehouse itself ends the batch.
    pub fn run(
        mut self,
        warehouse: &mut Warehouse,
        report: impl FnMut(&str, Outcome),
    ) -> Result<()> {
        self.apply_changes(warehouse)?;
        with_reports(Wal::of(warehouse), report, |pool, reports| {
            self.store_all(warehouse, pool, reports)
        })
    }

    fn store_all(
        self,
        warehouse: &mut Warehouse,
        pool: Option<&ThreadPool>,
        reports: &Reports,
    ) -> Result<()> {
        let Self { inputs, mut symbolizer, mut writer, .. } = self;
        let transaction = warehouse.write()?;
        let job = IngestJob::start(&transaction)?;
        let mut known = Known::default();
        if !writer.options.again {
            known.runs = runs::identities(&transaction)?;
            known.removed = shared::removed_names(&transaction)?;
        }
        let nameless = naming::nameless(&transaction)?;
        transaction.commit()?;
        // A binary that cannot be read is reported with the profiles that need it.
        if let Ok(names) = symbolizer.names(nameless.iter().copied()) {
            let transaction = warehouse.write()?;
            derived::reveal_names(&transaction, names)?;
            transaction.commit()?;
        }

        let loader = InputLoader::new(symbolizer, writer.options.clone());
        let load = |sender| load_to_store(inputs, &known, loader, sender);
        let mut position = 0;
        let mut bulk_load = BulkLoad::start(warehouse)?;
        in_two_threads(pool, load, |(name, loaded)| {
            let transaction = warehouse.write()?;
            let outcome = Outcome::of(loaded, |digest, profile| {
                writer.store(&transaction, &name, digest, profile)
            })?;
            job.log(&transaction, outcome.log_entry(position, &name.path))?;
            position += 1;
            reports.send(name.path, outcome, bulk_load.commit(transaction)?)
        })?;
        drop(bulk_load);
        let transaction = warehouse.write()?;
        job.finish(&transaction)?;
        Ok(transaction.commit()?)
    }
}

impl StoredRun {
    fn completed(self, Added { run_id, contexts, new_contexts }: Added) -> Outcome {
        Outcome::Stored(Self {
            run_id,
            contexts: contexts as u64,
            new_contexts: new_contexts as u64,
            ..self
        })
    }
}

impl Outcome {
    /// The outcome of an input. `store` is called for a new one, with its digest and its profile.
    fn of(
        loaded: Result<LoadedInput>,
        store: impl FnOnce(String, LoadedProfile) -> Result<Self>,
    ) -> Result<Self> {
        match loaded {
            Ok(LoadedInput::New { digest, profile }) => store(digest, *profile),
            Ok(LoadedInput::Known { run_id }) => Ok(Self::Known(run_id)),
            Ok(LoadedInput::Removed) => Ok(Self::Removed),
            Ok(LoadedInput::NotAProfile) => Ok(Self::Ignored),
            Err(error) => Ok(Self::Failed(error)),
        }
    }

    fn log_entry<'a>(&self, position: usize, source: &'a str) -> LogEntry<'a> {
        let (outcome, run_id, message) = match self {
            Self::Stored(run) => ("stored", Some(run.run_id), None),
            Self::Known(run_id) => ("known", Some(*run_id), None),
            Self::Removed => ("removed", None, None),
            Self::Ignored => ("ignored", None, None),
            Self::Failed(error) => ("failed", None, Some(error.to_string())),
        };
        LogEntry { position, source, outcome, run_id, message }
    }
}
