//! `memprof-db record`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::ingest::{IngestSummary, LeakFlags};
use crate::base::shell::quote;
use crate::cli::answers::say_notes;
use crate::cli::flags::parsed;
use crate::cli::messages::{Failure, say, say_notices};
use crate::cli::signals::{self, forward};
use crate::cli::source;
use crate::cli::{batch, columns};
use crate::record::dhat::Dhat;
use crate::record::folder::OutputFolder;
use crate::record::heaptrack::Heaptrack;
use crate::record::jemalloc::Jemalloc;
use crate::record::memprof::MemProf;
use crate::record::perf::{Perf, PerfOptions};
use crate::record::profiler::{ProfileFile, Profiler};
use crate::record::workload::Workload;
use crate::record::{self, git};
use crate::render::text::printable;
use crate::{
    Ingest, IngestOptions, Label, Outcome, Selection, Session, Table, TableFormat, TableWriter,
    Top, Warehouse,
};

const SHOWN_OWNERS: usize = 10;
const SHOWN_PROCESSES: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profiler [default: memprof for a program that has its runtime, else heaptrack]
    #[arg(long, value_enum, value_name = "PROFILER")]
    with: Option<ProfilerName>,

    #[command(flatten)]
    perf: PerfOptions,

    #[command(flatten)]
    ingest: IngestFlags,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum ProfilerName {
    /// Accesses and lifetimes, for hints; needs a build with clang's -fmemory-profile
    Memprof,
    /// The peak, leaks and temporary blocks of one process
    Heaptrack,
    /// The peak, leaks and accesses, also of child processes; the slowest
    Dhat,
    /// Totals and leaks, also of child processes; can sample
    Jemalloc,
    /// Where CPU time goes, also in child processes; needs no special hardware
    Perf,
}

/// The flags that mean the same as for `ingest`.
#[derive(Debug, clap::Args)]
struct IngestFlags {
    /// A label for every new run, besides git's commit and branch; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parsed::<Label>)]
    label: Vec<Label>,

    /// A folder with separate debug files; may be repeated
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    #[command(flatten)]
    leaks: LeakFlags,
}

impl IngestFlags {
    /// Adds a label, unless the user has given one with this key.
    fn add_default_label(&mut self, key: &str, value: String) {
        if !self.label.iter().any(|label| label.key == key) {
            self.label.push(Label { key: key.to_owned(), value });
        }
    }

    fn options(&self) -> Result<IngestOptions, Failure> {
        Ok(IngestOptions {
            labels: self.label.clone(),
            debug_dirs: self.debug_dir.clone(),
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
        if self.leaks.no_default_suppressions {
            words.push("--no-default-suppressions".to_owned());
        }
        words
    }
}

fn path_flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", quote(&path.to_string_lossy()))
}

impl Args {
    pub fn run(mut self, db: &Path) -> Result<(), Failure> {
        forward::allow_waiting();
        let workload = Workload::find(self.command.clone())?;
        let mut profiler = self.profiler(&workload)?;
        for (key, value) in git::labels().into_iter().chain(profiler.labels()) {
            self.ingest.add_default_label(key, value);
        }
        let options = IngestOptions { binaries: self.perf.binaries, ..self.ingest.options()? };
        let destination = Destination { db, options, flags: self.ingest };
        destination.check()?;

        let folder = OutputFolder::new()?;
        name_folder_on_ctrl_c(&folder);
        say_notices(&profiler.caveats(&workload));
        let recorded = record::run(profiler.as_mut(), &workload, &folder, forward::spawn_and_wait)?;
        say_notices(&recorded.notices);
        let stored = match recorded.profiles {
            Ok(profiles) => destination.store_all(&profiles, folder),
            Err(error) => Err(error.into()),
        };
        if recorded.status.success() {
            return stored;
        }
        if let Err(failure) = stored {
            failure.print();
        }
        Err(Failure::CommandFailed(recorded.status))
    }

    /// Fails if the profiler is not installed.
    fn profiler(&self, workload: &Workload) -> Result<Box<dyn Profiler>, Failure> {
        let name = match self.with {
            Some(name) => name,
            None if workload.executable.has_memprof => ProfilerName::Memprof,
            None => ProfilerName::Heaptrack,
        };
        if name != ProfilerName::Perf && self.perf != PerfOptions::default() {
            let cause = "--frequency, --call-graph and --binary are for perf";
            return Err(Failure::new(cause, "add --with perf"));
        }
        Ok(match name {
            ProfilerName::Memprof => Box::new(MemProf),
            ProfilerName::Heaptrack => Box::new(Heaptrack::find()?),
            ProfilerName::Dhat => Box::new(Dhat::find()?),
            ProfilerName::Jemalloc => Box::new(Jemalloc::find()?),
            ProfilerName::Perf => Box::new(Perf::find(self.perf.clone())?),
        })
    }
}

fn name_folder_on_ctrl_c(folder: &OutputFolder) {
    signals::say_on_ctrl_c(format!("What was not stored yet is in {}.", folder.path().display()));
}

/// Where the profiles go, and with which options.
struct Destination<'a> {
    db: &'a Path,
    options: IngestOptions,
    flags: IngestFlags,
}

/// The profiles that have become runs so far.
#[derive(Default)]
struct StoredProfiles {
    summary: IngestSummary,
    paths: Vec<PathBuf>,
    run_ids: Vec<i64>,
}

impl Destination<'_> {
    /// Ingests nothing, so that a bad option or warehouse is known before a long command runs.
    fn check(&self) -> Result<(), Failure> {
        let nothing = Ingest::new(&[], &self.options)?;
        Ok(nothing.run(&mut source::create(self.db)?, |_, _| {})?)
    }

    /// Stores the profiles, and removes the folder unless one of them failed.
    fn store_all(&self, profiles: &[ProfileFile], folder: OutputFolder) -> Result<(), Failure> {
        let mut stored = StoredProfiles::default();
        for batch in batches(profiles) {
            if let Err(failure) = self.store_batch(batch, &folder, &mut stored) {
                failure.print();
            }
        }
        stored.summary.print();
        let is_complete = stored.paths.len() == profiles.len();
        if is_complete {
            drop(folder);
            signals::say_on_ctrl_c("The runs were stored.");
        } else {
            self.say_how_to_retry(profiles, &stored.paths, &folder.keep());
        }
        if !stored.run_ids.is_empty() {
            print_overview(&source::create(self.db)?, &stored.run_ids)?;
        }
        if is_complete { Ok(()) } else { Err(Failure::Reported) }
    }

    fn store_batch(
        &self,
        profiles: &[ProfileFile],
        folder: &OutputFolder,
        stored: &mut StoredProfiles,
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
                stored.paths.push(paths[run.argument].clone());
                stored.run_ids.push(run.run_id);
            }
            stored.summary.report(source, outcome);
            // The summary has just set the message of `ingest`.
            name_folder_on_ctrl_c(folder);
        };
        Ok(batch::with_progress(paths.len(), report, |report| ingest.run(&mut warehouse, report))?)
    }

    fn say_how_to_retry(&self, profiles: &[ProfileFile], stored: &[PathBuf], folder: &Path) {
        say(format_args!(
            "note: the profiles are kept in {}; to store the rest:",
            folder.display()
        ));
        let quoted = |profile: &ProfileFile| quote(&profile.path.to_string_lossy());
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
fn batches(profiles: &[ProfileFile]) -> impl Iterator<Item = &[ProfileFile]> {
    profiles.chunk_by(|first, second| first.binaries == second.binaries)
}

/// Shows the largest processes and owners of the recording that these runs make up.
fn print_overview(warehouse: &Warehouse, run_ids: &[i64]) -> Result<(), Failure> {
    let session = Session::new(warehouse)?;
    let top = Top { limit: Some(SHOWN_OWNERS), ..Top::default() };
    let mut selection = Selection::default();
    for run_id in run_ids {
        selection.add(run_id.to_string().parse()?);
    }
    let ranking = top.ask(&session, &selection)?;
    let (Some(measure), [selected]) = (ranking.about.measure, &ranking.about.selections[..]) else {
        return Ok(());
    };
    let mut hint = "`memprof-db top` shows more, and takes a --measure".to_owned();
    if selected.has_several_processes() {
        let processes = session.largest_processes(&selected.run_ids(), measure, SHOWN_PROCESSES)?;
        if let Some(largest) = columns::cells(&processes, "program").find_map(|it| it.as_str()) {
            let selector = format!("program={},latest", printable(largest).replace(',', "\\,"));
            hint += &format!("; for one program, add --runs {}", quote(&selector));
        }
        print_table(processes);
        say("");
    }
    if ranking.costs.is_empty() {
        return Ok(());
    }
    print_table(ranking.table);
    say_notes(&ranking.about);
    say(format_args!("note: {hint}"));
    Ok(())
}

/// Prints on standard error, since standard output is the command's.
fn print_table(mut table: Table) {
    columns::remove_blank(&mut table);
    let mut writer =
        TableWriter::new(std::io::stderr(), TableFormat::Table).with_units().with_short_names();
    if let Some((width, _)) = terminal_size::terminal_size_of(std::io::stderr()) {
        writer = writer.wrap_at(width.0);
    }
    // The runs are stored, so a closed standard error is no failure.
    let _ = table.send(&mut writer);
}
