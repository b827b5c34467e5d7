//! The command line: arguments, progress and exit status. The library does the work.

mod argument_files;
mod batch_messages;
mod columns;
mod commands;
mod compiler;
mod demo;
mod flags;
mod messages;
mod record;
mod shim;
mod signals;
mod source;
mod text_file;
mod threads;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use commands::{
    check, diff, export, hints, ingest, label, manual, merge, prune, query, report, runs, sql, top,
    trend, undrift, verify, wrappers,
};
use flags::llvm;
use messages::Failure;

/// The exit status of `check`, `overlap` or `verify` when what it checks does not hold.
const CHECK_FAILED: u8 = 1;
/// The exit status after any error. It is also the one that clap gives to a wrong argument.
const ERROR: u8 = 2;

/// A SQL warehouse for LLVM profiles that exports what clang consumes
#[derive(Debug, Parser)]
#[command(version, after_help = "New here? `memprof-db demo` shows the whole job.")]
struct Cli {
    /// The warehouse file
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
    /// Ingest, query and export the profiles of a small built-in program
    Demo,
    /// Run a command under a heap or CPU profiler, and store its profile
    Record(commands::record::Args),
    /// Store profiles in the warehouse, a run per file
    Ingest(ingest::Args),
    /// List the runs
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
    Annotate(commands::annotate::Args),
    /// Explore the warehouse in a browser
    Serve(commands::serve::Args),
    /// Write an HTML page with a flame graph, a trend and tables
    Report(report::Args),
    /// Show the hints that clang would take from the selected heap runs
    Hints(hints::Args),
    /// Print the compiler's flags for recording a profile, or for using one
    Flags(commands::flags::Args),
    /// Write the C++ that gives clang's hints to jemalloc or mimalloc
    Shim(shim::Args),
    /// Show how well runs carry over to a new build
    Undrift(undrift::Args),
    /// Show how alike two selections of runs are, to tell when a profile has gone stale
    Overlap(commands::overlap::Args),
    /// Run read-only SQL
    Sql(sql::Args),
    /// Run a query of the library, or list them
    Query(query::Args),
    /// Write the sum of the selected runs as a profile
    Export(export::Args),
    /// Merge profiles without keeping a warehouse, in place of llvm-profdata merge
    Merge(merge::Args),
    /// Add or remove labels
    #[command(subcommand)]
    Label(label::Action),
    /// Remove runs, and free their space
    Prune(prune::Args),
    /// Join the small batches of a Parquet folder into large ones
    Compact,
    /// Check the whole warehouse for damage
    Verify,
    /// List or change the patterns for the functions that `owner` looks past
    Wrappers(wrappers::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man {
        /// The page of this command
        command: Option<String>,
    },
}

impl Command {
    /// What to tell a user who interrupts this command, if it is one that writes.
    fn kept(&self) -> Option<&'static str> {
        match self {
            Self::Ingest(_) | Self::Record(_) => Some("No run was stored."),
            Self::Export(_) | Self::Merge(_) | Self::Report(_) | Self::Shim(_) => {
                Some("No half-written file was left.")
            }
            Self::Prune(_) => {
                Some("No run is half removed; `memprof-db runs` shows which are left.")
            }
            Self::Label(_) | Self::Wrappers(_) | Self::Compact | Self::Demo => {
                Some("Each change was made wholly or not at all.")
            }
            _ => None,
        }
    }

    fn run(self, db: &Path) -> Result<(), Failure> {
        match self {
            Self::Demo => demo::run(db),
            Self::Record(args) => args.run(db),
            Self::Ingest(args) => args.run(db),
            Self::Runs(args) => args.run(db),
            Self::Sql(args) => args.run(db),
            Self::Query(args) => args.run(db),
            Self::Export(args) => args.run(db),
            Self::Merge(args) => args.run(),
            Self::Top(args) => args.run(db),
            Self::Diff(args) => args.run(db),
            Self::Trend(args) => args.run(db),
            Self::Check(args) => args.run(db),
            Self::Hints(args) => args.run(db),
            Self::Flags(args) => args.run(),
            Self::Shim(args) => args.run(),
            Self::Undrift(args) => args.run(db),
            Self::Overlap(args) => args.run(db),
            Self::Annotate(args) => args.run(db),
            Self::Serve(args) => args.run(db),
            Self::Report(args) => args.run(db),
            Self::Label(action) => action.run(db),
            Self::Prune(args) => args.run(db),
            Self::Compact => commands::compact::run(db),
            Self::Verify => verify::run(db),
            Self::Wrappers(args) => args.run(db),
            Self::Completions { shell } => manual::completions(shell),
            Self::Man { command } => manual::page(command.as_deref()),
        }
    }
}

/// Where the command's name stands among the arguments. Only `--db` can come before it.
fn command_position(args: &[OsString]) -> usize {
    match args.get(1).map(|first| first.as_encoded_bytes()) {
        Some(b"--db") => 3,
        Some(first) if first.starts_with(b"--db=") => 2,
        _ => 1,
    }
}

/// The process's arguments. Those of `merge` may be in LLVM's style, and are rewritten for clap.
fn arguments() -> Result<Vec<OsString>, Failure> {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    let command = command_position(&args);
    if args.get(command).is_none_or(|name| name != "merge") {
        return Ok(args);
    }
    let mut cli = Cli::command();
    cli.build();
    let Some(merge) = cli.find_subcommand("merge") else { return Ok(args) };
    let flags = args.split_off(command + 1);
    let line = |flags: &[OsString]| [args.clone(), llvm::normalize(merge, flags)].concat();
    // The warehouse must not be read as an argument file. To guard it we need its name, which a
    // first parse finds by ignoring all errors.
    let first_look = Cli::command().ignore_errors(true).try_get_matches_from(line(&flags)).ok();
    let db = first_look.as_ref().and_then(|matches| matches.get_one::<PathBuf>("db"));
    let _guard = db.map(crate::Guard::new);
    Ok(line(&argument_files::expand(flags)?))
}

fn run() -> Result<(), Failure> {
    let cli = Cli::parse_from(arguments()?);
    signals::install();
    threads::start_pool(if let Command::Merge(args) = &cli.command { args.num_threads } else { 0 });
    // Guard the warehouse from the start, even for commands such as `merge` that never open it.
    let _guard = (!cli.db.is_dir()).then(|| crate::Guard::new(&cli.db));
    if let Some(kept) = cli.command.kept() {
        signals::kept(kept);
    }
    cli.command.run(&cli.db)
}

pub fn main() -> ExitCode {
    let ended = run();
    signals::wait_if_ending();
    match ended {
        Ok(()) | Err(Failure::OutputClosed) => ExitCode::SUCCESS,
        Err(Failure::CheckFailed) => ExitCode::from(CHECK_FAILED),
        Err(Failure::CommandFailed(status)) => signals::end_like(status),
        Err(failure) => {
            failure.print();
            ExitCode::from(ERROR)
        }
    }
}
