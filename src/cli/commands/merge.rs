//! `memprof-db merge`: ingest and export in one step, with `llvm-profdata merge`'s flags.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};

use super::export::ExportJob;
use super::ingest::InputFlags;
use crate::cli::flags::profile::ProfileFlags;
use crate::cli::flags::trace::TraceFlags;
use crate::cli::flags::weighted;
use crate::cli::messages::{Failure, counted, say};
use crate::cli::{batch, llvm_arguments, text_file};
use crate::format::error::FormatError;
use crate::{
    Error, ExportFormat, Ingest, Kind, Merge, MergeOptions, Outcome, Selection, TraceReport,
};

#[derive(Clone, Debug)]
struct WeightedInput {
    path: PathBuf,
    /// How many times it counts.
    weight: NonZeroU64,
}

impl WeightedInput {
    fn once(path: PathBuf) -> Self {
        Self { path, weight: NonZeroU64::MIN }
    }
}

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
    after_help = llvm_arguments::HELP
)]
pub struct Args {
    /// Profiles, or folders of them; each counts as often as it is named
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// An input that counts W times
    #[arg(long, value_name = "W,INPUT", value_parser = OsStringValueParser::new().try_map(weighted_argument))]
    weighted_input: Vec<WeightedInput>,

    /// A file that lists an INPUT or a W,INPUT on each line
    #[arg(short = 'f', long, value_name = "FILE")]
    input_files: Vec<PathBuf>,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", required_unless_present = "text")]
    output: Option<PathBuf>,

    /// Write text, which for heap profiles is YAML
    #[arg(long, overrides_with_all = ["extbinary", "raw_binary", "indexed"])]
    text: bool,

    /// Write an indexed profile, which is the default; a --binary that names no program means this
    #[arg(long)]
    indexed: bool,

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
    pub num_threads: usize,

    /// Leave out the counters of functions that never ran
    #[arg(long)]
    sparse: bool,

    /// Keep the counters or samples of only the functions that this regular expression finds
    #[arg(long, value_name = "REGEX")]
    function: Option<String>,

    /// Leave out those of the functions that this one finds
    #[arg(long, value_name = "REGEX")]
    no_function: Option<String>,

    /// A file with a function's old name and its new name on each line
    #[arg(short, long, value_name = "FILE")]
    remapping_file: Option<PathBuf>,

    /// The same as --binary, for raw counters that lack their names
    #[arg(long, visible_alias = "binary-file", value_name = "PATH")]
    debug_info: Vec<PathBuf>,

    /// The kind is told from the content, unless --sample comes later
    #[arg(long, overrides_with = "sample", hide = true)]
    instr: bool,

    /// They are kept anyway
    #[arg(long, hide = true)]
    keep_vtable_symbols: bool,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    trace: TraceFlags,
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

fn weighted_argument(argument: OsString) -> Result<WeightedInput, String> {
    let (weight, name) = split_weight(argument.as_bytes())?;
    // People type a space after the comma, but a name may also begin with one.
    let name = if path_of(name).exists() { name } else { text_file::trim(name) };
    Ok(WeightedInput { path: path_of(name), weight })
}

fn listed_input(line: &[u8]) -> Result<WeightedInput, String> {
    let has_weight = String::from_utf8_lossy(line)
        .split_once(',')
        .is_some_and(|(weight, _)| weight.trim().parse::<f64>().is_ok());
    if !has_weight {
        return Ok(WeightedInput::once(path_of(line)));
    }
    let (weight, name) = split_weight(line)?;
    Ok(WeightedInput { path: path_of(text_file::trim(name)), weight })
}

fn read_list(list: &Path) -> Result<Vec<WeightedInput>, Failure> {
    let text = text_file::read_bytes(list)?;
    let parse = |(number, line)| {
        listed_input(line).map_err(|problem| {
            Failure::new(format!("{}, line {number}: {problem}", list.display()), "write W,INPUT")
        })
    };
    text_file::entries(&text).map(parse).collect()
}

fn read_renames(path: &Path) -> Result<BTreeMap<String, String>, Failure> {
    let text = text_file::read(path)?;
    let mut renames = BTreeMap::new();
    for (number, line) in text_file::entries(text.as_bytes()) {
        let line = String::from_utf8_lossy(line);
        let [old, new] = Vec::from_iter(line.split_whitespace())[..] else {
            let cause = format!("{}, line {number}: it does not have two names", path.display());
            return Err(Failure::new(cause, "write the old name, a space and the new name"));
        };
        renames.entry(old.to_owned()).or_insert_with(|| new.to_owned());
    }
    Ok(renames)
}

impl Args {
    pub fn run(self) -> Result<(), Failure> {
        let inputs = self.all_inputs()?;
        let wants_samples = self.sample || self.raw_binary;
        // Bad flags should not cost the wait for a whole ingest, so they must suit some kind.
        let likely_job = if wants_samples {
            self.job(Kind::Sample)?
        } else {
            self.job(Kind::Heap).or_else(|failure| self.job(Kind::Sample).map_err(|_| failure))?
        };

        let paths: Vec<PathBuf> = inputs.iter().map(|input| input.path.clone()).collect();
        let mut options = self.input.options();
        options.binaries.extend_from_slice(&self.debug_info);
        options.trace = self.trace.options();
        if options.binaries.is_empty() {
            options.binaries.extend(self.profile.preinlined_binary());
        }
        let merge_options = self.merge_options(&inputs)?;
        let ingest = Ingest::new(&paths, &options)?;
        let mut summary =
            MergeSummary { kind: wants_samples.then_some(Kind::Sample), ..MergeSummary::default() };
        let read = batch::with_progress(
            ingest.input_count(),
            |source, outcome| summary.report(source, outcome, &inputs),
            |report| Merge::read(ingest, &likely_job.export, &merge_options, report),
        );
        batch::print_held_notices();
        batch::print_sample_counts(&summary.traces);
        let read = read?;

        summary.check_failures(self.failure_mode)?;
        let selection = summary.selection()?;
        let kind = summary.kind.unwrap_or(Kind::Counter);
        let job = self.job(kind)?;
        job.run(|output| read.write(&job.export, kind, &selection, output))?;
        Ok(())
    }

    fn merge_options(&self, inputs: &[WeightedInput]) -> Result<MergeOptions, Failure> {
        let renames = self.remapping_file.as_deref().map(read_renames).transpose()?;
        Ok(MergeOptions {
            weights: inputs.iter().map(|input| input.weight).collect(),
            sparse: self.sparse,
            function: self.function.clone(),
            no_function: self.no_function.clone(),
            renames: renames.unwrap_or_default(),
        })
    }

    /// In LLVM's order, which decides what the first input is.
    fn all_inputs(&self) -> Result<Vec<WeightedInput>, Failure> {
        let mut inputs: Vec<WeightedInput> =
            self.inputs.iter().cloned().map(WeightedInput::once).collect();
        inputs.extend_from_slice(&self.weighted_input);
        for list in &self.input_files {
            inputs.extend(read_list(list)?);
        }
        if inputs.is_empty() {
            let hint = "name profiles, or a list of them with --input-files";
            return Err(Failure::new("there is no input", hint));
        }
        Ok(inputs)
    }

    /// The export that the flags ask for, if the runs are of this kind.
    fn job(&self, kind: Kind) -> Result<ExportJob, Failure> {
        let format = if self.text {
            ExportFormat::Text
        } else if self.raw_binary {
            ExportFormat::RawBinary
        } else if kind == Kind::Sample {
            ExportFormat::ExtBinary
        } else {
            ExportFormat::Indexed
        };
        let mut options = self.profile.options(format)?;
        if let Some(preinline) = &mut options.sample.preinline {
            preinline.debug_dirs = self.input.options().debug_dirs;
        }
        ExportJob::new(&options, self.output.clone().unwrap_or("-".into()))
    }
}

/// What has become of the inputs so far.
#[derive(Default)]
struct MergeSummary {
    /// The output's kind. Unless a flag has set it, the first run does. With both counters and
    /// heap runs, it is `Heap`.
    kind: Option<Kind>,
    /// The heap runs or the sample runs. Counters are summed as they are read.
    runs: Vec<WeightedRun>,
    /// How many inputs were good, with the empty ones.
    merged: u64,
    failed: u64,
    traces: Vec<TraceReport>,
}

struct WeightedRun {
    id: i64,
    weight: NonZeroU64,
}

fn is_empty_file(error: &Error) -> bool {
    error.source().and_then(|source| source.downcast_ref()) == Some(&FormatError::Empty)
}

impl MergeSummary {
    fn report(&mut self, source: &str, outcome: Outcome, inputs: &[WeightedInput]) {
        match outcome {
            Outcome::Stored(run) => {
                let kind = *self.kind.get_or_insert(run.kind);
                if (kind == Kind::Sample) != (run.kind == Kind::Sample) {
                    let cause = format!("it is a {} profile, unlike the output", run.kind);
                    self.fail(source, Failure::new(cause, "merge sample profiles apart"));
                    return;
                }
                batch::hold_notices(source, &run);
                self.merged += 1;
                if run.kind != Kind::Counter {
                    self.kind = Some(run.kind);
                    self.traces.extend(run.trace);
                    let weight = inputs[run.argument].weight;
                    self.runs.push(WeightedRun { id: run.run_id, weight });
                }
            }
            // A process that is killed leaves such a file, and LLVM goes on.
            Outcome::Failed(error) if is_empty_file(&error) && self.kind != Some(Kind::Sample) => {
                say(format_args!("note: {source} is empty; its process did not end normally"));
                self.merged += 1;
            }
            Outcome::Failed(error) => self.fail(source, error.into()),
            _ => say(format_args!("note: skipped {source}, which is not a profile")),
        }
    }

    fn fail(&mut self, source: &str, failure: Failure) {
        failure.during(format_args!("cannot merge {source}")).print();
        self.failed += 1;
    }

    fn check_failures(&self, mode: FailureMode) -> Result<(), Failure> {
        if self.merged == 0 {
            let cause = "no input could be merged, so nothing was written";
            return Err(Failure::new(cause, "see the messages above"));
        }
        if self.failed == 0 {
            return Ok(());
        }
        let bad = counted(self.failed, "bad input");
        if mode == FailureMode::Any {
            let hint = "--failure-mode=all would merge the others";
            return Err(Failure::new(format!("nothing was written, because of {bad}"), hint));
        }
        say(format_args!("warning: left out {bad}"));
        Ok(())
    }

    /// Consecutive runs of equal weight are selected as one range.
    fn selection(&self) -> Result<Selection, Failure> {
        let mut selection = Selection::default();
        for range in self.runs.chunk_by(|a, b| a.weight == b.weight && a.id + 1 == b.id) {
            let first = &range[0];
            let last = &range[range.len() - 1];
            selection.add_weighted(first.weight, format!("{}..{}", first.id, last.id).parse()?);
        }
        Ok(selection)
    }
}
