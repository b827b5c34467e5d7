//! The command line: arguments, printing, signals and exit status. The library does the work.

mod answers;
mod batch;
mod columns;
mod commands;
mod demo;
mod files;
mod flags;
mod hint_words;
mod llvm_arguments;
mod llvm_refusals;
mod messages;
mod overlap_report;
mod run_list;
mod signals;
mod source;
mod spinner;
mod text_file;
mod transfers;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::base::guard::Guard;
use crate::base::thread_pool;
use crate::{Selector, Warehouse};
use commands::{
    annotate, check, compact, diff, export, hints, ingest, label, manual, merge, overlap, prune,
    query, record, report, runs, serve, shim, show, sql, top, trend, undrift, verify, wrappers,
};
use messages::Failure;

/// The exit status of `check`, `overlap` or `verify` when what it checks does not hold.
const CHECK_FAILED: u8 = 1;
/// The exit status after any error. It is also the one that clap gives to a wrong argument.
const ERROR: u8 = 2;

/// Records heap, CPU and counter profiles, keeps their history for SQL, and exports them for clang and rustc
#[derive(Debug, Parser)]
#[command(
    version,
    after_help = "Start with `memprof-db record -- ./app`, or take the tour with `memprof-db demo`."
)]
struct Cli {
    /// The warehouse file; for most commands also a shared Parquet folder, on a disk or in a bucket
    #[arg(
        long,
        global = true,
        env = "MEMPROF_DB",
        default_value = "memprof.db",
        value_name = "PATH"
    )]
    db: PathBuf,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Take a tour on a small built-in program; needs no other tool
    Demo,
    /// Run a command, and store a profile of its heap, its CPU time or its counters
    Record(record::Args),
    /// Store profiles from files or URLs, or the runs of a shared folder or another warehouse
    Ingest(ingest::Args),
    /// List the runs
    ///
    /// The table shows the columns that fit the terminal, or else 100 characters. --full-names and
    /// the other formats show them all.
    Runs(runs::Args),
    /// Show what costs the most
    Top(top::Args),
    /// Show what changed between two selections of runs
    Diff(diff::Args),
    /// Follow the total, or one function, through time
    Trend(trend::Args),
    /// Fail if the total or any owner grew too much
    Check(check::Args),
    /// Show the source of a function or a file, with what each line costs
    Annotate(annotate::Args),
    /// Explore the warehouse in a browser
    Serve(serve::Args),
    /// Write an HTML page with a flame graph, a trend and tables
    Report(report::Args),
    /// Show the hints that clang would take from the selected heap runs
    Hints(hints::Args),
    /// Print the flags of clang or rustc for recording a profile, or for using one
    Flags(commands::flags::Args),
    /// Write the C++ that gives clang's hints to jemalloc or mimalloc
    Shim(shim::Args),
    /// Show how well runs carry over to a new build
    Undrift(undrift::Args),
    /// Show how alike two selections of runs are, to tell when a profile has gone stale
    Overlap(overlap::Args),
    /// Run read-only SQL, or start a shell for it
    Sql(sql::Args),
    /// Run a named query, such as leaks or churn, or list them
    Query(query::Args),
    /// Write the sum of runs as a profile for clang, rustc or pprof, or add runs to a shared folder
    Export(export::Args),
    /// Merge profiles without keeping a warehouse, in place of llvm-profdata merge
    Merge(merge::Args),
    /// Print what one profile holds, in place of llvm-profdata show
    Show(show::Args),
    /// Add or remove labels
    #[command(subcommand)]
    Label(label::LabelAction),
    /// Remove runs, and free their space
    Prune(prune::Args),
    /// Join the small batches of a Parquet folder, and free the space of removed runs
    Compact(compact::Args),
    /// Check the whole warehouse or Parquet folder for damage
    Verify,
    /// List or change the patterns for the functions that `owner` looks past
    Wrappers(wrappers::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man {
        /// The page of this command, such as top or label add
        command: Vec<String>,
    },
}

impl Command {
    /// What to tell a user who interrupts this command, if it is one that writes.
    fn message_on_ctrl_c(&self) -> Option<&'static str> {
        match self {
            Self::Ingest(_) | Self::Record(_) => Some("No run was stored."),
            Self::Export(_) | Self::Merge(_) | Self::Report(_) | Self::Shim(_) => {
                Some("No half-written file was left.")
            }
            Self::Prune(_) => {
                Some("No run is half removed; `memprof-db runs` shows which are left.")
            }
            Self::Label(_) | Self::Wrappers(_) | Self::Compact(_) | Self::Demo => {
                Some("Each change was made wholly or not at all.")
            }
            _ => None,
        }
    }

    /// The selectors in whose place a file may stand. A command that changes runs has none.
    fn selectors(&mut self) -> Vec<&mut Selector> {
        match self {
            Self::Runs(args) => args.runs.selectors(),
            Self::Sql(args) => args.runs.selectors(),
            Self::Query(args) => args.runs.selectors(),
            Self::Export(args) => args.runs.selectors(),
            Self::Top(args) => args.selectors(),
            Self::Diff(args) => args.sides.selectors(),
            Self::Trend(args) => args.runs.selectors(),
            Self::Check(args) => {
                args.sides.iter_mut().flat_map(|sides| sides.selectors()).collect()
            }
            Self::Hints(args) => args.selectors(),
            Self::Undrift(args) => args.runs.selectors(),
            Self::Overlap(args) => args.sides.selectors(),
            Self::Annotate(args) => args.sides.selectors(),
            Self::Serve(args) => args.files.iter_mut().collect(),
            Self::Report(args) => args.sides.selectors(),
            _ => Vec::new(),
        }
    }

    fn run(mut self, db: &Path) -> Result<(), Failure> {
        let of_files = files::warehouse(self.selectors(), db)?;
        let db = of_files.as_ref().map_or(db, Warehouse::path);
        match self {
            Self::Demo => demo::run(db),
            Self::Record(args) => args.run(db),
            Self::Ingest(args) => args.run(db),
            Self::Runs(args) => args.run(db),
            Self::Sql(args) => args.run(db),
            Self::Query(args) => args.run(db),
            Self::Export(args) => args.run(db),
            Self::Merge(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Top(args) => args.run(db, of_files.is_none()),
            Self::Diff(args) => args.run(db),
            Self::Trend(args) => args.run(db),
            Self::Check(args) => args.run(db),
            Self::Hints(args) => args.run(db),
            Self::Flags(args) => args.run(),
            Self::Shim(args) => args.run(),
            Self::Undrift(args) => args.run(db),
            Self::Overlap(args) => args.run(db, of_files.is_some()),
            Self::Annotate(args) => args.run(db),
            Self::Serve(args) => args.run(db),
            Self::Report(args) => args.run(db),
            Self::Label(action) => action.run(db),
            Self::Prune(args) => args.run(db),
            Self::Compact(args) => args.run(db),
            Self::Verify => verify::run(db),
            Self::Wrappers(args) => args.run(db),
            Self::Completions { shell } => manual::completions(shell),
            Self::Man { command } => manual::page(&command),
        }
    }
}

fn run() -> Result<(), Failure> {
    let cli =
        Cli::parse_from(llvm_arguments::rewrite(std::env::args_os().collect(), Cli::command)?);
    signals::install();
    thread_pool::start(if let Command::Merge(args) = &cli.command { args.num_threads } else { 0 });
    // Guard the warehouse from the start, even for commands such as `merge` that never open it.
    let _guard = (!cli.db.is_dir()).then(|| Guard::new(&cli.db));
    if let Some(message) = cli.command.message_on_ctrl_c() {
        signals::say_on_ctrl_c(message);
    }
    cli.command.run(&cli.db)
}

pub fn main() -> ExitCode {
    crate::error::REWORD_HINTS.get_or_init(|| hint_words::with_flags);
    transfers::show_progress();
    let result = run();
    signals::wait_if_exiting();
    match result {
        Ok(()) | Err(Failure::OutputClosed) => ExitCode::SUCCESS,
        Err(Failure::CheckFailed) => ExitCode::from(CHECK_FAILED),
        Err(Failure::CommandFailed(status)) => signals::exit_like(status),
        Err(failure) => {
            failure.print();
            ExitCode::from(ERROR)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alias_is_documented() {
        let pages = concat!(
            include_str!("../../docs/from-llvm-profdata.md"),
            include_str!("../../docs/commands.md")
        );
        let cli = Cli::command();
        let flags = Vec::from_iter(cli.get_subcommands().flat_map(clap::Command::get_arguments));
        let aliases = flags.iter().filter_map(|flag| flag.get_all_aliases()).flatten();
        let aliases = Vec::from_iter(aliases);
        assert!(aliases.contains(&"profiled-binary"));
        for alias in aliases {
            assert!(pages.contains(&format!("`--{alias}`")), "{alias}");
        }
        for value in flags.iter().flat_map(|flag| flag.get_possible_values()) {
            assert_eq!(value.get_name_and_aliases().count(), 1, "{}", value.get_name());
        }
    }
}
