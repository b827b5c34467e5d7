//! The flags and messages of `ingest` for perf's recordings.

use indexmap::IndexMap;
use indicatif::HumanCount;

use crate::cli::messages::{counted, say};
use crate::{TraceOptions, TraceReport};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Recordings of perf")]
pub struct TraceFlags {
    /// Take the samples of this event [default: one that measures time, such as cpu-clock]
    #[arg(long, alias = "perf-event", value_name = "NAME")]
    event: Option<String>,

    /// Make a profile of the kernel, whose vmlinux is the --binary
    #[arg(long)]
    kernel: bool,

    /// Put back the frames that tail calls left out; needs call stacks and pseudo-probes
    #[arg(long)]
    infer_missing_frames: bool,

    /// Make a profile without contexts, even from samples with call stacks
    #[arg(long)]
    ignore_stack_samples: bool,

    /// Make a line-based profile, even of a binary with pseudo-probes
    #[arg(long)]
    use_dwarf_correlation: bool,

    /// Fold only repeats of at most N frames; 0 folds none, and -1 any
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(-1..))]
    compress_recursion: i32,

    /// Keep only the innermost N callers of each context; -1 keeps all
    #[arg(long, alias = "max-context-depth", value_name = "N", default_value_t = -1, allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(-1..))]
    csprof_max_context_depth: i32,
}

impl TraceFlags {
    pub fn options(&self) -> TraceOptions {
        let mut options = TraceOptions {
            event: self.event.clone(),
            kernel: self.kernel,
            infer_missing_frames: self.infer_missing_frames,
            ignore_stacks: self.ignore_stack_samples,
            ignore_probes: self.use_dwarf_correlation,
            ..TraceOptions::default()
        };
        // The value -1 does not convert, and so becomes no limit.
        options.longest_recursion = self.compress_recursion.try_into().ok();
        options.most_callers = self.csprof_max_context_depth.try_into().ok();
        options
    }
}

pub fn notes(report: &TraceReport) -> Vec<String> {
    let coarse = "without branch records, the run is coarse: it shows where time goes, and a \
                  compiler gets estimated counts";
    let oddities = report.oddities.iter();
    let oddities = oddities.map(|(oddity, count)| format!("{oddity}: {}", HumanCount(*count)));
    report.is_coarse.then(|| coarse.to_owned()).into_iter().chain(oddities).collect()
}

pub fn summarize(reports: &[TraceReport]) {
    let Some(used) = reports.iter().map(|report| report.used).reduce(u64::saturating_add) else {
        return;
    };
    let mut reasons: IndexMap<&str, u64> = IndexMap::new();
    for (reason, count) in reports.iter().flat_map(|report| &report.dropped) {
        let sum = reasons.entry(reason).or_default();
        *sum = sum.saturating_add(*count);
    }
    let dropped = reasons.values().copied().fold(0, u64::saturating_add);
    say(format_args!("Used {}, and dropped {}", counted(used, "sample"), HumanCount(dropped)));
    for (reason, count) in reasons {
        say(format_args!("  {} {reason}", HumanCount(count)));
    }
}
