//! The command line: arguments, progress and exit status. The library does the work.

mod args;
mod demo;
mod export;
mod ingest;
mod llvm_flags;
mod merge;
mod messages;
mod profile_flags;
mod query;
mod runs;
mod sql;
mod text_file;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use messages::Failure;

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
    /// Store profiles in the warehouse, a run per file
    Ingest(ingest::Args),
    /// List the runs
    Runs(runs::Args),
    /// Run read-only SQL
    Sql(sql::Args),
    /// Run a query of the library, or list them
    Query(query::Args),
    /// Write the sum of the selected runs as a profile
    Export(export::Args),
    /// Merge profiles without keeping a warehouse, in place of llvm-profdata merge
    Merge(merge::Args),
}

impl Command {
    fn run(self, db: &Path) -> Result<(), Failure> {
        match self {
            Self::Demo => demo::run(db),
            Self::Ingest(args) => args.run(db),
            Self::Runs(args) => args.run(db),
            Self::Sql(args) => args.run(db),
            Self::Query(args) => args.run(db),
            Self::Export(args) => args.run(db),
            Self::Merge(args) => args.run(),
        }
    }
}

fn arguments() -> Vec<OsString> {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    // Only --db can come before the command.
    let command = match args.get(1).and_then(|first| first.to_str()) {
        Some("--db") => 3,
        Some(first) if first.starts_with("--db=") => 2,
        _ => 1,
    };
    if args.get(command).is_some_and(|name| name == "merge") {
        let mut cli = Cli::command();
        cli.build();
        let flags = args.split_off(command + 1);
        args.extend(
            cli.find_subcommand("merge")
                .into_iter()
                .flat_map(|merge| llvm_flags::normalize(merge, &flags)),
        );
    }
    args
}

pub fn main() -> ExitCode {
    let cli = Cli::parse_from(arguments());
    match cli.command.run(&cli.db) {
        Ok(()) | Err(Failure::OutputClosed) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.print();
            ExitCode::from(2)
        }
    }
}
