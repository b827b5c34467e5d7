//! `memprof-db export`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use memprof_db::{IndexedOptions, Output, Warehouse};

use super::args::WeightedRunsArg;
use super::messages::{Failure, counted, say, warn};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write an indexed heap profile, for clang's -fmemory-profile-use
    #[arg(long, required = true)]
    indexed: bool,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", default_value = "default.memprofdata")]
    output: PathBuf,

    #[command(flatten)]
    runs: WeightedRunsArg,

    /// The version of the MemProf section: 2, 3 or 4 [default: 3, which LLVM 19 to 22 read]
    #[arg(long, value_name = "N")]
    memprof_version: Option<u32>,

    /// Write every statistic, not just the four that the compiler uses
    #[arg(long)]
    memprof_full_schema: bool,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut options = IndexedOptions::default();
        options.memprof_version = self.memprof_version;
        options.full_schema = self.memprof_full_schema;
        let mut stdout = std::io::stdout();
        let output = match self.output == Path::new("-") {
            true if stdout.is_terminal() => {
                return Err(Failure::new(
                    "this format is binary, and would garble the terminal",
                    "name a file with -o",
                ));
            }
            true => Output::Stream(&mut stdout),
            false => Output::File(&self.output),
        };
        let exported =
            Warehouse::open(db)?.export_indexed(&self.runs.selection(), &options, output)?;
        warn(None, exported.selected.warnings());
        say(format_args!(
            "Exported {} from {} to {}",
            counted(exported.contexts, "context"),
            exported.selected,
            self.output.display()
        ));
        Ok(())
    }
}
