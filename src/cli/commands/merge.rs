//! `memprof-db merge`: ingest and export in one step, with `llvm-profdata merge`'s flags.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};
use memprof_db::{ExportFormat, Ingest, Kind, Outcome, Selection, Warehouse};

use super::export::Job;
use super::ingest::{InputFlags, progress_bar};
use crate::cli::flags::profile::ProfileFlags;
use crate::cli::flags::weighted;
use crate::cli::messages::{Failure, counted, say, warn};
use crate::cli::text_file;

/// A path, and how many times it counts.
type Input = (NonZeroU64, PathBuf);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum FailureMode {
    /// Fail if any input is bad
    Any,
    /// Fail only if all are
    All,
    /// The same as all, since an empty profile helps nobody
    Warn,
}

#[derive(Debug, clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Flags take one dash or two. @FILE stands for the arguments in FILE."
)]
pub struct Args {
    /// Profiles, or folders of them; each counts as often as it is named
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// An input that counts W times
    #[arg(long, value_name = "W,INPUT", value_parser = OsStringValueParser::new().try_map(weighted_argument))]
    weighted_input: Vec<Input>,

    /// A file that lists an INPUT or a W,INPUT on each line
    #[arg(short = 'f', long, value_name = "FILE")]
    input_files: Vec<PathBuf>,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", required_unless_present = "text")]
    output: Option<PathBuf>,

    /// Write text, which for heap profiles is YAML
    #[arg(long, alias = "yaml", overrides_with_all = ["extbinary", "raw_binary"])]
    text: bool,

    /// Expect sample profiles; with this flag, a bare --binary means --raw-binary
    #[arg(long)]
    sample: bool,

    /// Write a sample profile in the extensible binary form, which is the default
    #[arg(long, overrides_with = "raw_binary")]
    extbinary: bool,

    /// Write a sample profile in the older, raw binary form
    #[arg(long)]
    raw_binary: bool,

    /// What a bad input does
    #[arg(long, value_enum, value_name = "MODE", default_value_t = FailureMode::Any)]
    failure_mode: FailureMode,

    /// How many threads to compute with; 0 is one per core
    #[arg(short = 'j', long, value_name = "N", default_value_t = 0)]
    num_threads: usize,

    /// Build scripts pass these for the sake of counters; they change nothing here
    #[arg(long, alias = "instr", hide = true)]
    sparse: bool,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    profile: ProfileFlags,
}

fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(name).into()
}

/// Splits `W,INPUT`, where the name need not be UTF-8.
fn split_weight(text: &[u8]) -> Result<(NonZeroU64, &[u8]), String> {
    let (weight, _) = weighted(&String::from_utf8_lossy(text))?;
    let name = text.splitn(2, |byte| *byte == b',').nth(1).unwrap_or_default();
    Ok((weight, name))
}

fn weighted_argument(argument: OsString) -> Result<Input, String> {
    let (weight, name) = split_weight(argument.as_bytes())?;
    // People type a space after the comma, but a name may also begin with one.
    let name = if path_of(name).exists() { name } else { text_file::trim(name) };
    Ok((weight, path_of(name)))
}

fn listed_input(line: &[u8]) -> Result<Input, String> {
    let has_weight = String::from_utf8_lossy(line)
        .split_once(',')
        .is_some_and(|(weight, _)| weight.trim().parse::<f64>().is_ok());
    if !has_weight {
        return Ok((NonZeroU64::MIN, path_of(line)));
    }
    split_weight(line).map(|(weight, name)| (weight, path_of(text_file::trim(name))))
}

fn read_list(list: &Path) -> Result<Vec<Input>, Failure> {
    let text = text_file::read_bytes(list)?;
    let parse = |(number, line)| {
        listed_input(line).map_err(|problem| {
            Failure::new(format!("{}, line {number}: {problem}", list.display()), "write W,INPUT")
        })
    };
    text_file::entries(&text).map(parse).collect()
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        // In LLVM's order, which decides what the first input is.
        let mut inputs: Vec<Input> =
            self.inputs.into_iter().map(|path| (NonZeroU64::MIN, path)).collect();
        inputs.extend(self.weighted_input);
        for list in &self.input_files {
            inputs.extend(read_list(list)?);
        }
        if inputs.is_empty() {
            return Err(Failure::new(
                "there is no input",
                "name profiles, or a list of them with --input-files",
            ));
        }
        // More threads than cores would only take turns.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        rayon::ThreadPoolBuilder::new()
            .num_threads(self.num_threads.min(cores))
            .build_global()
            .ok();
        let job = |is_sample: bool| {
            let format = match is_sample {
                _ if self.text => ExportFormat::Text,
                _ if self.raw_binary => ExportFormat::RawBinary,
                true => ExportFormat::ExtBinary,
                false => ExportFormat::Indexed,
            };
            Job::new(&self.profile.options(format)?, self.output.clone().unwrap_or("-".into()))
        };
        let mut kind = (self.sample || self.extbinary || self.raw_binary).then_some(Kind::Sample);
        // Bad flags should not cost the wait for a whole ingest.
        job(true).or_else(|failure| if kind.is_none() { job(false) } else { Err(failure) })?;

        let (weights, paths): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let mut options = self.input.options();
        options.again = true;
        let batch = Ingest::new(&paths, &options)?;
        let mut warehouse = Warehouse::temporary()?;
        let progress = progress_bar(batch.input_count());
        let (mut runs, mut failed) = (Vec::new(), 0);
        let ingested = batch.run(&mut warehouse, |source, outcome| {
            progress.suspend(|| match outcome {
                Outcome::Stored(run) if *kind.get_or_insert(run.kind) != run.kind => {
                    let cause = format!("it is a {} profile, unlike the output", run.kind);
                    Failure::new(cause, "merge heap and sample profiles apart")
                        .during(format_args!("cannot merge {source}"))
                        .print();
                    failed += 1;
                }
                Outcome::Stored(run) => {
                    warn(Some(source), &run.warnings);
                    run.trace
                        .iter()
                        .for_each(|report| crate::cli::flags::trace::note(source, report));
                    crate::cli::flags::trace::summarize(run.trace.as_slice());
                    runs.push((weights[run.argument], run.run_id));
                }
                Outcome::Failed(error) => {
                    Failure::from(error).during(format_args!("cannot merge {source}")).print();
                    failed += 1;
                }
                _ => say(format_args!("note: skipped {source}, which is not a profile")),
            });
            progress.inc(1);
        });
        progress.finish_and_clear();
        ingested?;

        let bad = counted(failed, "bad input");
        if runs.is_empty() {
            return Err(Failure::new(
                "no input could be merged, so nothing was written",
                "see the messages above",
            ));
        } else if failed > 0 && self.failure_mode == FailureMode::Any {
            let hint = "--failure-mode=all would merge the others";
            return Err(Failure::new(format!("nothing was written, because of {bad}"), hint));
        } else if failed > 0 {
            say(format_args!("warning: left out {bad}"));
        }
        let mut selection = Selection::default();
        for alike in runs.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1) {
            let ((weight, first), (_, last)) = (alike[0], alike[alike.len() - 1]);
            selection.add_weighted(weight, format!("{first}..{last}").parse()?);
        }
        job(kind == Some(Kind::Sample))?.run(&warehouse, &selection)
    }
}
