//! `memprof-db record`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::ingest::{Summary, progress_bar, read_suppressions};
use crate::cli::flags::parsed;
use crate::cli::messages::{Failure, announce_wait, say, shell_quoted};
use crate::cli::record::folder::Folder;
use crate::cli::record::program::Program;
use crate::cli::record::{self, Profile, Tool, git, perf, summary};
use crate::cli::signals;
use crate::{Ingest, IngestOptions, Label, Outcome, Warehouse};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profiler [default: memprof for a program that has its runtime, else heaptrack]
    #[arg(long, value_enum, value_name = "PROFILER")]
    with: Option<Tool>,

    #[command(flatten)]
    sampling: perf::Sampling,

    #[command(flatten)]
    ingest: IngestFlags,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// The flags that mean the same as for `ingest`.
#[derive(Debug, clap::Args)]
struct IngestFlags {
    /// A label for every new run, besides git's commit and branch; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label_text)]
    label: Vec<String>,

    /// A folder with separate debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    /// A file of known leaks to leave out of `live`, with a leak:PATTERN on each line; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,

    /// Keep the leaks that heaptrack, or the profiled program, would hide
    #[arg(long)]
    no_default_suppressions: bool,
}

impl IngestFlags {
    /// The user's own label with that key stays.
    fn add_label(&mut self, text: String) {
        fn key(label: &str) -> Option<&str> {
            label.split('=').next().map(str::trim)
        }
        if !self.label.iter().any(|label| key(label) == key(&text)) {
            self.label.push(text);
        }
    }

    fn options(&self) -> Result<IngestOptions, Failure> {
        let mut options = IngestOptions {
            labels: self.label.iter().map(|text| text.parse()).collect::<Result<_, _>>()?,
            debug_dirs: self.debug_dir.clone(),
            suppressions: read_suppressions(&self.suppressions)?,
            no_default_suppressions: self.no_default_suppressions,
            ..IngestOptions::default()
        };
        // Two recordings are two runs, even if they agree to the byte.
        options.again = true;
        Ok(options)
    }

    /// The same options, as words of a shell command.
    fn words(&self) -> Vec<String> {
        let mut words = vec!["--again".to_owned()];
        words.extend(self.label.iter().map(|text| format!("--label={}", shell_quoted(text))));
        words.extend(self.debug_dir.iter().map(|path| path_flag("debug-dir", path)));
        words.extend(self.suppressions.iter().map(|path| path_flag("suppressions", path)));
        if self.no_default_suppressions {
            words.push("--no-default-suppressions".to_owned());
        }
        words
    }
}

fn path_flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", shell_quoted(&path.to_string_lossy()))
}

fn label_text(text: &str) -> Result<String, String> {
    parsed::<Label>(text).map(|_| text.to_owned())
}

impl Args {
    pub fn run(mut self, db: &Path) -> Result<(), Failure> {
        signals::allow_waiting();
        let program = Program::find(self.command)?;
        let tool = self.with.unwrap_or(Tool::default_for(&program));
        let mut profiler = tool.find(self.sampling.clone())?;
        let of_git = git::labels().into_iter().map(|(key, value)| format!("{key}={value}"));
        of_git.chain(self.sampling.rate_label()).for_each(|label| self.ingest.add_label(label));
        let mut options = self.ingest.options()?;
        options.binaries = self.sampling.binaries;
        let store = Store { db, options, flags: self.ingest };
        store.check()?;

        let folder = Folder::new()?;
        say_on_interrupt_where(&folder);
        let recording = record::run(profiler.as_mut(), &program, &folder)?;
        let stored = recording.profiles.and_then(|profiles| store.all(&profiles, folder));
        if recording.status.success() {
            return stored;
        }
        if let Err(failure) = stored {
            failure.print();
        }
        Err(Failure::CommandFailed(recording.status))
    }
}

fn say_on_interrupt_where(folder: &Folder) {
    signals::kept(format!("What was not stored yet is in {}.", folder.path().display()));
}

/// Where the profiles go, and with what.
struct Store<'a> {
    db: &'a Path,
    options: IngestOptions,
    flags: IngestFlags,
}

/// What became of the profiles so far.
#[derive(Default)]
struct Progress {
    summary: Summary,
    stored: Vec<PathBuf>,
    run_ids: Vec<i64>,
}

impl Store<'_> {
    fn open(&self) -> Result<Warehouse, Failure> {
        Ok(Warehouse::create(self.db)?.on_wait(announce_wait))
    }

    /// Ingests nothing, so that a bad option or warehouse is known before a long command runs.
    fn check(&self) -> Result<(), Failure> {
        let nothing = Ingest::new(&[], &self.options)?;
        Ok(nothing.run(&mut self.open()?, |_, _| {})?)
    }

    /// Stores the profiles, and removes the folder unless one of them failed.
    fn all(&self, profiles: &[Profile], folder: Folder) -> Result<(), Failure> {
        let mut progress = Progress::default();
        for batch in batches(profiles) {
            if let Err(failure) = self.batch(batch, &folder, &mut progress) {
                failure.print();
            }
        }
        progress.summary.print();
        let is_complete = progress.stored.len() == profiles.len();
        if is_complete {
            drop(folder);
            signals::kept("The runs were stored.");
        } else {
            self.say_how_to_retry(profiles, &progress.stored, &folder.keep());
        }
        if !progress.run_ids.is_empty() {
            summary::print(&self.open()?, &progress.run_ids)?;
        }
        if is_complete { Ok(()) } else { Err(Failure::Reported) }
    }

    fn batch(
        &self,
        profiles: &[Profile],
        folder: &Folder,
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        let paths = Vec::from_iter(profiles.iter().map(|profile| profile.path.clone()));
        let mut options = self.options.clone();
        options.binaries = profiles[0].binaries.clone();
        options.recorded = profiles.iter().map(|profile| profile.facts.clone()).collect();
        let ingest = Ingest::new(&paths, &options)?;
        let mut warehouse = self.open()?;
        let bar = progress_bar(paths.len());
        let ended = ingest.run(&mut warehouse, |source, outcome| {
            if let Outcome::Stored(run) = &outcome {
                progress.stored.push(paths[run.argument].clone());
                progress.run_ids.push(run.run_id);
            }
            bar.suspend(|| progress.summary.record(source, outcome));
            bar.inc(1);
            say_on_interrupt_where(folder);
        });
        bar.finish_and_clear();
        Ok(ended?)
    }

    fn say_how_to_retry(&self, profiles: &[Profile], stored: &[PathBuf], folder: &Path) {
        say(format_args!(
            "note: the profiles are kept in {}; to store the rest:",
            folder.display()
        ));
        let quoted = |profile: &Profile| shell_quoted(&profile.path.to_string_lossy());
        for batch in batches(profiles) {
            let left = batch.iter().filter(|profile| !stored.contains(&profile.path));
            let mut words = Vec::from_iter(left.map(quoted));
            if words.is_empty() {
                continue;
            }
            words.push(path_flag("db", self.db));
            words.extend(batch[0].binaries.iter().map(|path| path_flag("binary", path)));
            words.extend(self.flags.words());
            say(format_args!("  memprof-db ingest {}", words.join(" ")));
        }
    }
}

/// A binary that is named must fit, so only profiles with the same ones are ingested together.
fn batches(profiles: &[Profile]) -> impl Iterator<Item = &[Profile]> {
    profiles.chunk_by(|first, second| first.binaries == second.binaries)
}
