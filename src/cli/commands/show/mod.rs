//! `memprof-db show`: one file, in the lines that scripts expect from `llvm-profdata show`.

mod counters;
mod flags;
mod samples;
mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};

use super::ingest::InputFlags;
use crate::base::output::Sink;
use crate::cli::messages::Failure;
use crate::cli::{batch, llvm_arguments};
use crate::ingest::{ReadRun, RunData};
use crate::warehouse::Added;
use crate::{
    Export, ExportFormat, ExportOptions, Ingest, Kind, Merge, MergeOptions, Outcome, Output,
    Selection,
};
use flags::ListingFlags;

#[derive(Debug, clap::Args)]
#[command(
    args_override_self = true,
    after_help = llvm_arguments::HELP
)]
pub struct Args {
    /// A profile; - is standard input
    #[arg(value_name = "INPUT")]
    path: PathBuf,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,

    /// Expect counters [default: counters or samples, whichever the file has]
    #[arg(long, overrides_with_all = ["sample", "memory"])]
    instr: bool,

    /// Expect a sample profile
    #[arg(long, overrides_with = "memory")]
    sample: bool,

    /// Print the file's heap profile, as YAML
    #[arg(long)]
    memory: bool,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    listing: ListingFlags,
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        if self.path.is_dir() {
            let cause = format!("{} is a folder", self.path.display());
            return Err(Failure::new(cause, "merge its files, and show the result"));
        }
        let ingest = Ingest::new(std::slice::from_ref(&self.path), &self.input.options())?;
        let mut stdout = std::io::stdout();
        let output = if self.output == Path::new("-") {
            Output::Stream(&mut stdout)
        } else {
            Output::File(&self.output)
        };
        if self.memory { self.show_heap(ingest, output) } else { self.list(ingest, output) }
    }

    fn show_heap(&self, ingest: Ingest, output: Output<'_>) -> Result<(), Failure> {
        let options = ExportOptions { format: ExportFormat::Yaml, ..ExportOptions::default() };
        let export = Export::new(&options)?;
        let read = self.read(&[Kind::Heap], |report| {
            Merge::read(ingest, &export, &MergeOptions::default(), report)
        })?;
        read.write(&export, Kind::Heap, &Selection::default(), output)?;
        Ok(())
    }

    fn list(&self, ingest: Ingest, output: Output<'_>) -> Result<(), Failure> {
        let kinds: &[Kind] = match (self.instr, self.sample) {
            (true, _) => &[Kind::Counter],
            (_, true) => &[Kind::Sample],
            _ => &[Kind::Counter, Kind::Sample],
        };
        let mut runs = Vec::new();
        self.read(kinds, |report| {
            let keep = |read: ReadRun<'_>| {
                runs.push((read.run.format, read.data));
                Ok(Added { run_id: 0, contexts: 0, new_contexts: 0 })
            };
            ingest.run_without_warehouse(keep, report)
        })?;
        let print = |out: &mut Sink<'_>| {
            let out: &mut dyn Write = out;
            runs.iter().try_for_each(|(format, data)| match data {
                RunData::Counter(profile) => counters::print(out, profile, format, &self.listing),
                RunData::Sample(run) => samples::print(out, &run.profile, &self.listing),
                RunData::Heap(_) => Ok(()),
            })
        };
        Ok(output.write(print)?)
    }

    /// Lets `read` read the file, and fails unless it has a run of one of these kinds.
    fn read<T>(
        &self,
        kinds: &[Kind],
        read: impl FnOnce(&mut dyn FnMut(&str, Outcome)) -> crate::Result<T>,
    ) -> Result<T, Failure> {
        let mut found = Vec::new();
        let mut failure = None;
        let result = read(&mut |source, outcome| match outcome {
            Outcome::Stored(run) => {
                batch::hold_notices(source, &run);
                found.push(run.kind);
            }
            Outcome::Failed(error) => failure = Some(Failure::from(error)),
            _ => {}
        })?;
        batch::print_held_notices();
        if !found.iter().any(|kind| kinds.contains(kind)) {
            failure = failure.or(found.first().copied().map(other_kind));
        }
        match failure {
            Some(failure) => {
                Err(failure.during(format_args!("cannot show {}", self.path.display())))
            }
            None => Ok(result),
        }
    }
}

fn other_kind(kind: Kind) -> Failure {
    let flag = match kind {
        Kind::Heap => "--memory",
        Kind::Sample => "--sample",
        Kind::Counter => "--instr",
    };
    Failure::new(format!("it is a {kind} profile"), format!("show it with {flag}"))
}
