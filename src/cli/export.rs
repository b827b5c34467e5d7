//! `memprof-db export`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use memprof_db::{Export, ExportFormat, ExportOptions, Output, Selection, Warehouse};

use super::args::WeightedRunsArg;
use super::messages::{Failure, counted, say, warn};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to write; - is standard output [default: - for text, else default.memprofdata]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    #[command(flatten)]
    runs: WeightedRunsArg,

    #[command(flatten)]
    format: FormatFlags,

    #[command(flatten)]
    heap: HeapFlags,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Formats")]
struct FormatFlags {
    /// An indexed heap profile, for clang's -fmemory-profile-use
    #[arg(long)]
    indexed: bool,

    /// A heap profile as YAML, for reading or for llvm-profdata merge
    #[arg(long, conflicts_with = "memprof_version")]
    yaml: bool,

    /// The text form of the selected runs
    #[arg(long, conflicts_with = "memprof_version")]
    text: bool,
}

/// Shared with `merge`.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Heap profiles")]
pub struct HeapFlags {
    /// Write what this release of LLVM reads, from 16 to 22
    #[arg(long, value_name = "N")]
    for_llvm: Option<u32>,

    /// The version of the MemProf section, from 0 to 4 [default: 3, which LLVM 19 to 22 read]
    #[arg(long, value_name = "N")]
    memprof_version: Option<u32>,

    /// Index every statistic, not just the four that the compiler uses
    #[arg(long)]
    memprof_full_schema: bool,

    /// Add the heap profile to a copy of this indexed instrumentation profile
    #[arg(long, value_name = "FILE")]
    with_instr: Option<PathBuf>,
}

impl HeapFlags {
    pub fn options(self, format: ExportFormat) -> ExportOptions {
        let mut options = ExportOptions::default();
        options.format = format;
        options.for_llvm = self.for_llvm;
        options.memprof_version = self.memprof_version;
        options.full_schema = self.memprof_full_schema;
        options.with_instr = self.with_instr;
        options
    }
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let (format, default_output) = match self.format {
            FormatFlags { yaml: true, .. } => (ExportFormat::Yaml, "-"),
            FormatFlags { text: true, .. } => (ExportFormat::Text, "-"),
            _ => (ExportFormat::Indexed, "default.memprofdata"),
        };
        let job =
            Job::new(&self.heap.options(format), self.output.unwrap_or(default_output.into()))?;
        job.run(&Warehouse::open(db)?, &self.runs.selection())
    }
}

/// An export whose arguments have been checked.
pub struct Job {
    export: Export,
    path: PathBuf,
}

impl Job {
    pub fn new(options: &ExportOptions, path: PathBuf) -> Result<Self, Failure> {
        let is_text = matches!(options.format, ExportFormat::Yaml | ExportFormat::Text);
        if path == Path::new("-") && !is_text && std::io::stdout().is_terminal() {
            return Err(Failure::new(
                "this format is binary, and would garble the terminal",
                "name a file with -o",
            ));
        }
        Ok(Self { export: Export::new(options)?, path })
    }

    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<(), Failure> {
        let mut stdout = std::io::stdout();
        let (output, place) = match self.path == Path::new("-") {
            true => (Output::Stream(&mut stdout), String::new()),
            false => (Output::File(&self.path), format!(" to {}", self.path.display())),
        };
        let exported = self.export.run(warehouse, selection, output)?;
        warn(None, exported.selected.warnings());
        say(format_args!(
            "Exported {} from {}{place}",
            counted(exported.contexts, "context"),
            exported.selected
        ));
        Ok(())
    }
}
