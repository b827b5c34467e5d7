//! Stores the profiles of a recording, and keeps those that it cannot store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::overview;
use crate::base::shell::quote;
use crate::cli::commands::ingest::{IngestSummary, LeakFlags};
use crate::cli::flags::parsed;
use crate::cli::messages::{Failure, say};
use crate::cli::{batch, signals, source};
use crate::record::folder::OutputFolder;
use crate::record::profiler::ProfileFile;
use crate::{Error, Ingest, IngestOptions, Kind, Label, Outcome};

/// More runs than this get no line each.
const LISTED_RUNS: usize = 8;

/// The flags that mean the same as for `ingest`.
#[derive(Debug, clap::Args)]
pub struct IngestFlags {
    /// A label for every new run, besides git's commit and branch; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parsed::<Label>)]
    label: Vec<Label>,

    /// A folder with separate debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    /// Store MemProf's counts for each 8 bytes of a block, for the view access_histograms
    #[arg(long)]
    histograms: bool,

    #[command(flatten)]
    leaks: LeakFlags,
}

impl IngestFlags {
    /// Adds a label, unless the user has given one with this key.
    pub fn add_default_label(&mut self, key: &str, value: String) {
        if !self.label.iter().any(|label| label.key == key) {
            self.label.push(Label { key: key.to_owned(), value });
        }
    }

    fn options(&self) -> Result<IngestOptions, Failure> {
        Ok(IngestOptions {
            labels: self.label.clone(),
            debug_dirs: self.debug_dir.clone(),
            histograms: self.histograms,
            suppressions: self.leaks.read_suppressions()?,
            no_default_suppressions: self.leaks.no_default_suppressions,
            // Two recordings are two runs, even if they agree to the byte.
            again: true,
            ..IngestOptions::default()
        })
    }

    /// The same options, as words of a shell command.
    fn words(&self) -> Vec<String> {
        let mut words = vec!["--again".to_owned()];
        for Label { key, value } in &self.label {
            words.push(format!("--label={}", quote(&format!("{key}={value}"))));
        }
        words.extend(self.debug_dir.iter().map(|path| path_flag("debug-dir", path)));
        words.extend(self.leaks.suppressions.iter().map(|path| path_flag("suppressions", path)));
        if self.histograms {
            words.push("--histograms".to_owned());
        }
        if self.leaks.no_default_suppressions {
            words.push("--no-default-suppressions".to_owned());
        }
        words
    }
}

fn path_flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", quote(&path.to_string_lossy()))
}

pub fn name_folder_on_ctrl_c(folder: &OutputFolder) {
    signals::say_on_ctrl_c(format!("What was not stored yet is in {}.", folder.path().display()));
}

/// Where the profiles go, and what has become of them so far.
pub struct Destination<'a> {
    db: &'a Path,
    options: IngestOptions,
    flags: IngestFlags,
    summary: IngestSummary,
    run_ids: BTreeMap<Kind, Vec<i64>>,
    /// The profiles that are not stored yet.
    waiting: Vec<ProfileFile>,
}

impl<'a> Destination<'a> {
    /// Ingests nothing, so that a bad option or warehouse is known before a long command runs.
    pub fn open(db: &'a Path, flags: IngestFlags, binaries: Vec<PathBuf>) -> Result<Self, Failure> {
        let options = IngestOptions { binaries, ..flags.options()? };
        Ingest::new(&[], &options)?.run(&mut source::create(db)?, |_, _| {})?;
        let summary = IngestSummary::default();
        Ok(Self { db, options, flags, summary, run_ids: BTreeMap::new(), waiting: Vec::new() })
    }

    /// It says nothing unless something fails, since the command has the terminal.
    pub fn store_while_running(
        &mut self,
        profiles: Result<Vec<ProfileFile>, Error>,
        folder: &OutputFolder,
    ) {
        self.summary.set_brief(true);
        match profiles {
            Ok(profiles) => {
                for failed in self.store(profiles, folder, false) {
                    if failed.is_interim {
                        let _ = std::fs::remove_file(failed.path);
                    } else {
                        self.waiting.push(failed);
                    }
                }
            }
            Err(error) => Failure::from(error).during("cannot take a dump").print(),
        }
    }

    /// Stores the last profiles, and removes the folder unless one of them failed.
    pub fn finish(
        mut self,
        profiles: Result<Vec<ProfileFile>, Error>,
        folder: OutputFolder,
        command: &str,
    ) -> Result<(), Failure> {
        match profiles {
            Ok(profiles) => self.waiting.extend(profiles),
            // All that was picked has ended, and been stored, while the command ran.
            Err(_) if !self.run_ids.is_empty() || !self.waiting.is_empty() => {}
            Err(error) => return Err(error.into()),
        }
        let profiles = std::mem::take(&mut self.waiting);
        self.summary.set_brief(!self.run_ids.is_empty() || profiles.len() > LISTED_RUNS);
        self.waiting = self.store(profiles, &folder, true);
        self.summary.print();
        if self.waiting.is_empty() {
            drop(folder);
            signals::say_on_ctrl_c("The runs were stored.");
        } else {
            self.say_how_to_retry(&folder.keep());
        }
        for run_ids in self.run_ids.values() {
            overview::print(&source::create(self.db)?, run_ids, command)?;
        }
        if self.waiting.is_empty() { Ok(()) } else { Err(Failure::Reported) }
    }

    /// Removes the files that have become runs, and returns the other profiles.
    fn store(
        &mut self,
        mut profiles: Vec<ProfileFile>,
        folder: &OutputFolder,
        shows_progress: bool,
    ) -> Vec<ProfileFile> {
        let mut stored = BTreeSet::new();
        for batch in batches(&profiles) {
            if let Err(failure) = self.store_batch(batch, folder, shows_progress, &mut stored) {
                failure.print();
            }
        }
        for path in &stored {
            // If this fails, the file goes with its folder.
            let _ = std::fs::remove_file(path);
        }
        profiles.retain(|profile| !stored.contains(&profile.path));
        profiles
    }

    fn store_batch(
        &mut self,
        profiles: &[ProfileFile],
        folder: &OutputFolder,
        shows_progress: bool,
        stored: &mut BTreeSet<PathBuf>,
    ) -> Result<(), Failure> {
        let paths = Vec::from_iter(profiles.iter().map(|profile| profile.path.clone()));
        let options = IngestOptions {
            binaries: profiles[0].binaries.clone(),
            recorded: profiles.iter().map(|profile| profile.facts.clone()).collect(),
            ..self.options.clone()
        };
        let ingest = Ingest::new(&paths, &options)?;
        let mut warehouse = source::create(self.db)?;
        let report = |source: &str, outcome: Outcome| {
            if let Outcome::Stored(run) = &outcome {
                stored.insert(paths[run.argument].clone());
                self.run_ids.entry(run.kind).or_default().push(run.run_id);
            }
            self.summary.report(source, outcome);
            // The summary has just set the message of `ingest`.
            name_folder_on_ctrl_c(folder);
        };
        if !shows_progress {
            return Ok(ingest.run(&mut warehouse, report)?);
        }
        Ok(batch::with_progress(paths.len(), report, |report| ingest.run(&mut warehouse, report))?)
    }

    fn say_how_to_retry(&self, folder: &Path) {
        say(format_args!(
            "note: the profiles are kept in {}; to store the rest:",
            folder.display()
        ));
        let quoted = |profile: &ProfileFile| quote(&profile.path.to_string_lossy());
        for batch in batches(&self.waiting) {
            let mut words = Vec::from_iter(batch.iter().map(quoted));
            words.push(path_flag("db", self.db));
            words.extend(batch[0].binaries.iter().map(|path| path_flag("binary", path)));
            words.extend(self.flags.words());
            say(format_args!("  memprof-db ingest {}", words.join(" ")));
        }
    }
}

/// A binary that is named must fit, so only profiles with the same ones are ingested together.
fn batches(profiles: &[ProfileFile]) -> impl Iterator<Item = &[ProfileFile]> {
    profiles.chunk_by(|first, second| first.binaries == second.binaries)
}
