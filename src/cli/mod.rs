//! The command line: arguments, progress and exit status. The library does the work.

mod args;
mod demo;
mod export;
mod ingest;
mod messages;
mod runs;
mod sql;
mod text_file;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Write the sum of the selected runs as a profile
    Export(export::Args),
}

impl Command {
    fn run(self, db: &Path) -> Result<(), Failure> {
        match self {
            Self::Demo => demo::run(db),
            Self::Ingest(args) => args.run(db),
            Self::Runs(args) => args.run(db),
            Self::Sql(args) => args.run(db),
            Self::Export(args) => args.run(db),
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command.run(&cli.db) {
        Ok(()) | Err(Failure::OutputClosed) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.print();
            ExitCode::from(2)
        }
    }
}
