//! `memprof-db ingest`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::FetchLimits;
use crate::cli::flags::parsed;
use crate::cli::flags::trace::TraceFlags;
use crate::cli::messages::{Failure, counted, say};
use crate::cli::source;
use crate::cli::{batch, signals, text_file};
use crate::ingest::as_url;
use crate::record::profiler::duration;
use crate::warehouse::source::is_database;
use crate::{
    Applied, Ingest, IngestOptions, InputFormat, Kind, Label, Outcome, Suppression, Time,
    TraceReport,
};

/// A folder or a warehouse may have thousands of known runs. The rest are only counted.
const MAX_KNOWN_NOTES: u64 = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Profiles, perf.data files and perf script traces, plain or compressed with gzip or zstd, or folders of them, URLs, or other warehouses; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    input: InputFlags,

    /// A label for every new run; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parsed::<Label>)]
    label: Vec<Label>,

    /// When the runs took place, such as 2026-01-31T12:00:00Z [default: what the profile says, or now]
    #[arg(long, value_name = "WHEN", value_parser = parsed::<Time>)]
    time: Option<Time>,

    /// Store a file even if the warehouse already has its content, and bring back removed runs
    #[arg(long)]
    again: bool,

    /// Store MemProf's counts for each 8 bytes of a block, for the view access_histograms
    #[arg(long)]
    histograms: bool,

    #[command(flatten)]
    leaks: LeakFlags,

    #[command(flatten)]
    trace: TraceFlags,

    #[command(flatten)]
    fetch: FetchFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "For URLs")]
struct FetchFlags {
    /// Fetch them this often, such as 30s or 5m, until Ctrl-C
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "time")]
    every: Option<Duration>,

    /// How long a fetch may take, beyond the seconds=N of its URL [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,

    /// How much a server may send
    #[arg(long, value_name = "SIZE", default_value_t = ByteSize(FetchLimits::default().max_size))]
    max_size: ByteSize,
}

impl FetchFlags {
    fn limits(&self) -> FetchLimits {
        let timeout = self.timeout.unwrap_or(FetchLimits::default().timeout);
        FetchLimits { timeout, max_size: self.max_size.as_u64() }
    }
}

fn input_formats() -> impl TypedValueParser<Value = InputFormat> {
    let described =
        |format: InputFormat| PossibleValue::new(format.name()).help(format.description());
    PossibleValuesParser::new(InputFormat::all().map(described))
        .try_map(|name| name.parse::<InputFormat>())
}

/// Shared with `merge`.
#[derive(Debug, clap::Args)]
pub struct InputFlags {
    /// The profiled executable, a library of your own, or a folder of them; may be repeated
    #[arg(long, visible_alias = "profiled-binary", value_name = "PATH")]
    binary: Vec<PathBuf>,

    /// A folder with separate debug files; may be repeated
    #[arg(long, alias = "debug-file-directory", value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    /// Read every file as this format [default: what its content shows]
    #[arg(long, value_name = "FORMAT", value_parser = input_formats())]
    input_format: Option<InputFormat>,
}

impl InputFlags {
    pub fn options(&self) -> IngestOptions {
        IngestOptions {
            binaries: self.binary.clone(),
            debug_dirs: self.debug_dir.clone(),
            input_format: self.input_format,
            ..IngestOptions::default()
        }
    }
}

/// Shared with `record`.
#[derive(Debug, clap::Args)]
pub struct LeakFlags {
    /// A file of known leaks to leave out of `live`, with a leak:PATTERN on each line; may be repeated
    #[arg(long, value_name = "FILE")]
    pub suppressions: Vec<PathBuf>,

    /// Keep the leaks that the profiler, or the profiled program, would hide
    #[arg(long)]
    pub no_default_suppressions: bool,
}

impl LeakFlags {
    pub fn read_suppressions(&self) -> Result<Vec<Suppression>, Failure> {
        let mut suppressions = Vec::new();
        for path in &self.suppressions {
            for (number, line) in text_file::entries(text_file::read(path)?.as_bytes()) {
                let suppression = String::from_utf8_lossy(line).parse().map_err(|error| {
                    let task = format!("cannot read line {number} of {}", path.display());
                    Failure::from(error).during(task)
                })?;
                suppressions.push(suppression);
            }
        }
        Ok(suppressions)
    }
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let options = IngestOptions {
            labels: self.label,
            time: self.time,
            // A profile that has not changed since the last fetch is a measurement too.
            again: self.again || self.fetch.every.is_some(),
            fetch: self.fetch.limits(),
            histograms: self.histograms,
            suppressions: self.leaks.read_suppressions()?,
            no_default_suppressions: self.leaks.no_default_suppressions,
            trace: self.trace.options(),
            ..self.input.options()
        };
        if let Some(interval) = self.fetch.every {
            return keep_fetching(&self.paths, &options, interval, db);
        }
        let mut ingest = Ingest::new(&self.paths, &options)?;
        let mut warehouse = source::create(db)?;
        say_changes(ingest.apply_changes(&mut warehouse)?, ", as was done elsewhere");

        let mut summary = IngestSummary::default();
        let result = batch::with_progress(
            ingest.input_count(),
            |source, outcome| summary.report(source, outcome),
            |report| ingest.run(&mut warehouse, report),
        );
        summary.print();
        result?;
        if summary.failed > 0 {
            return Err(Failure::Reported);
        }
        if summary.ignored > 0 && summary.runs + summary.known + summary.removed == 0 {
            let hint = "name a folder that holds profiles";
            return Err(Failure::new("none of the files is a profile", hint));
        }
        Ok(())
    }
}

/// `reason` ends each line.
pub fn say_changes(applied: Applied, reason: &str) {
    let changes = [
        ("Removed", applied.removed_runs, "run"),
        ("Changed", applied.labels, "label"),
        ("Changed", applied.wrappers, "wrapper pattern"),
    ];
    for (verb, count, noun) in changes {
        if count > 0 {
            say(format_args!("{verb} {}{reason}", counted(count, noun)));
        }
    }
}

/// Goes on after a failed fetch, and ends only by Ctrl-C or a failure of the warehouse.
fn keep_fetching(
    urls: &[PathBuf],
    options: &IngestOptions,
    interval: Duration,
    db: &Path,
) -> Result<(), Failure> {
    if urls.iter().any(|url| as_url(url).is_none()) {
        let hint = "begin each with http:// or https://, and ingest files without --every";
        return Err(Failure::new("--every takes only URLs", hint));
    }
    let mut summary = IngestSummary::default();
    loop {
        let started = Instant::now();
        let ingest = Ingest::new(urls, options)?;
        // It is closed between fetches, so that it can be pruned or copied meanwhile.
        ingest.run(&mut source::create(db)?, |source, outcome| {
            summary.report(source, outcome);
            signals::say_on_ctrl_c(format!("Kept {}.", counted(summary.runs, "run")));
        })?;
        batch::print_held_notices();
        std::thread::sleep(interval.saturating_sub(started.elapsed()));
    }
}

/// Reports each outcome, and then their totals. Shared with `record`.
#[derive(Debug, Default)]
pub struct IngestSummary {
    /// Whether stored runs go without a line each.
    is_brief: bool,
    runs: u64,
    known: u64,
    removed: u64,
    ignored: u64,
    failed: u64,
    runs_with_stacks: u64,
    contexts: u64,
    new_contexts: u64,
    unresolved_frames: u64,
    traces: Vec<TraceReport>,
}

impl IngestSummary {
    pub fn set_brief(&mut self, is_brief: bool) {
        self.is_brief = is_brief;
    }

    pub fn report(&mut self, source: &str, outcome: Outcome) {
        match outcome {
            Outcome::Stored(run) => {
                if !self.is_brief {
                    let noun = if run.kind == Kind::Counter { "function" } else { "context" };
                    let contexts = counted(run.contexts, noun);
                    say(format_args!("run {}: {source} ({contexts})", run.run_id));
                }
                batch::hold_notices(source, &run);
                self.traces.extend(run.trace);
                self.runs += 1;
                signals::say_on_ctrl_c(format!(
                    "Kept {}; the same command stores the rest.",
                    counted(self.runs, "run")
                ));
                if run.kind != Kind::Counter {
                    self.runs_with_stacks += 1;
                    self.contexts += run.contexts;
                    self.new_contexts += run.new_contexts;
                }
                self.unresolved_frames += run.unresolved_frames;
            }
            Outcome::Known(run_id) => {
                if self.known < MAX_KNOWN_NOTES {
                    say(format_args!(
                        "note: skipped {source}, which is already run {run_id}; --again would \
                         store a file anew"
                    ));
                }
                self.known += 1;
            }
            Outcome::Removed => self.removed += 1,
            Outcome::Failed(error) => {
                Failure::from(error).during(format_args!("cannot ingest {source}")).print();
                self.failed += 1;
            }
            _ => {
                let reason = if is_database(Path::new(source)) {
                    "a database; name a warehouse itself to take its runs"
                } else {
                    "not a profile"
                };
                say(format_args!("note: skipped {source}, which is {reason}"));
                self.ignored += 1;
            }
        }
    }

    pub fn print(&self) {
        batch::print_held_notices();
        let mut line = format!("Ingested {}", counted(self.runs, "run"));
        if self.runs_with_stacks > 0 {
            let known_share =
                100.0 * (self.contexts - self.new_contexts) as f64 / self.contexts.max(1) as f64;
            line += &format!(
                ": {}, {known_share:.0}% of their stacks already known, {}",
                counted(self.contexts, "context"),
                counted(self.unresolved_frames, "unresolved frame"),
            );
        }
        if self.known > 0 {
            line += &format!("; skipped {}", counted(self.known, "known file"));
        }
        if self.removed > 0 {
            let removed = counted(self.removed, "removed run");
            line += &format!("; skipped {removed}, which --again would bring back");
        }
        if self.failed > 0 {
            line += &format!("; stored nothing of {}", counted(self.failed, "bad file"));
        }
        say(line);
        batch::print_sample_counts(&self.traces);
    }
}
