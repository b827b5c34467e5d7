//! `memprof-db record`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use memprof_db::{Ingest, IngestOptions, Label, Outcome, TableFormat, TableWriter, Top, Warehouse};

use super::ingest::{Summary, progress_bar};
use crate::cli::flags::{parsed, selection_of};
use crate::cli::messages::{Failure, announce_wait, say, shell_quoted};
use crate::cli::record::folder::Folder;
use crate::cli::record::program::Program;
use crate::cli::record::{self, Profile, Tool, git};
use crate::cli::{columns, signals};

const SHOWN_OWNERS: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profiler [default: memprof for a program that has its runtime, else heaptrack]
    #[arg(long, value_enum, value_name = "PROFILER")]
    with: Option<Tool>,

    /// A label for every new run, besides git's commit and branch; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label_text)]
    label: Vec<String>,

    /// A folder with separate debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn label_text(text: &str) -> Result<String, String> {
    parsed::<Label>(text).map(|_| text.to_owned())
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        signals::allow_waiting();
        let program = Program::find(self.command)?;
        let mut profiler = self.with.unwrap_or(Tool::default_for(&program)).find()?;
        let store = Store { db, labels: with_git_labels(self.label), debug_dirs: self.debug_dir };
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

fn with_git_labels(mut labels: Vec<String>) -> Vec<String> {
    for (key, value) in git::labels() {
        if !labels.iter().any(|label| label.split('=').next().map(str::trim) == Some(key)) {
            labels.push(format!("{key}={value}"));
        }
    }
    labels
}

fn say_on_interrupt_where(folder: &Folder) {
    signals::kept(format!("What was not stored yet is in {}.", folder.path().display()));
}

/// Where the profiles go, and with what.
struct Store<'a> {
    db: &'a Path,
    labels: Vec<String>,
    debug_dirs: Vec<PathBuf>,
}

/// What became of the profiles so far.
#[derive(Default)]
struct Progress {
    summary: Summary,
    stored: Vec<PathBuf>,
    last_run: Option<i64>,
}

impl Store<'_> {
    fn options(&self, binaries: &[PathBuf]) -> Result<IngestOptions, Failure> {
        let mut options = IngestOptions::default();
        options.labels = self.labels.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        options.binaries = binaries.to_vec();
        options.debug_dirs = self.debug_dirs.clone();
        // Two recordings are two runs, even if they agree to the byte.
        options.again = true;
        Ok(options)
    }

    fn open(&self) -> Result<Warehouse, Failure> {
        Ok(Warehouse::create(self.db)?.on_wait(announce_wait))
    }

    /// Ingests nothing, so that a bad option or warehouse is known before a long command runs.
    fn check(&self) -> Result<(), Failure> {
        let nothing = Ingest::new(&[], &self.options(&[])?)?;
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
        if let Some(run_id) = progress.last_run {
            show_owners(&self.open()?, run_id)?;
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
        let ingest = Ingest::new(&paths, &self.options(&profiles[0].binaries)?)?;
        let mut warehouse = self.open()?;
        let bar = progress_bar(paths.len());
        let ended = ingest.run(&mut warehouse, |source, outcome| {
            if let Outcome::Stored(run) = &outcome {
                progress.stored.push(paths[run.argument].clone());
                progress.last_run = Some(run.run_id);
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
        let quoted = |path: &Path| shell_quoted(&path.to_string_lossy());
        for batch in batches(profiles) {
            let left = batch.iter().filter(|profile| !stored.contains(&profile.path));
            let mut words = Vec::from_iter(left.map(|profile| quoted(&profile.path)));
            if words.is_empty() {
                continue;
            }
            words.push(format!("--again --db={}", quoted(self.db)));
            words.extend(batch[0].binaries.iter().map(|path| format!("--binary={}", quoted(path))));
            words.extend(self.debug_dirs.iter().map(|dir| format!("--debug-dir={}", quoted(dir))));
            words.extend(self.labels.iter().map(|text| format!("--label={}", shell_quoted(text))));
            say(format_args!("  memprof-db ingest {}", words.join(" ")));
        }
    }
}

/// A binary that is named must fit, so only profiles with the same ones are ingested together.
fn batches(profiles: &[Profile]) -> impl Iterator<Item = &[Profile]> {
    profiles.chunk_by(|first, second| first.binaries == second.binaries)
}

/// On standard error, since standard output is the command's.
fn show_owners(warehouse: &Warehouse, run_id: i64) -> Result<(), Failure> {
    let mut top = Top::default();
    top.limit = Some(SHOWN_OWNERS);
    let mut ranking = top.run(warehouse, &selection_of(run_id.to_string().parse()?))?;
    if ranking.costs.is_empty() {
        return Ok(());
    }
    columns::remove_blank(&mut ranking.table);
    let mut writer = TableWriter::new(std::io::stderr(), TableFormat::Table).with_units();
    if let Some((width, _)) = terminal_size::terminal_size_of(std::io::stderr()) {
        writer = writer.wrap_at(width.0);
    }
    // The run is stored, so a closed standard error is no failure.
    let _ = ranking.table.send(&mut writer);
    if let Some(caveat) = ranking.about.measure.and_then(|measure| measure.caveat()) {
        say(format_args!("note: {caveat}"));
    }
    say(format_args!("note: `memprof-db top --runs {run_id}` shows more, and takes a --measure"));
    Ok(())
}
