//! The flags that `top`, `diff` and the other commands of analysis share.

use super::{RunsArg, parsed, selection};
use crate::{Measure, Selection};

#[derive(Debug, clap::Args)]
pub struct MeasureArg {
    #[arg(long, value_parser = parsed::<Measure>, help = measure_help())]
    pub measure: Option<Measure>,
}

fn measure_help() -> String {
    let names = Vec::from_iter(Measure::all().map(|measure| measure.to_string()));
    format!(
        "{}, or another event or sample type of the runs, such as cycles [default: bytes, or live for runs without it and between dumps of one process; for CPU and other profiles, their own default]",
        names.join(", ")
    )
}

#[derive(Debug, clap::Args)]
pub struct FocusArg {
    /// Only stacks with a function whose name has this text or regular expression; in 'A > B', A
    /// calls B at any distance
    #[arg(long, value_name = "PATTERN")]
    pub focus: Option<String>,

    /// No stacks that match such a pattern
    #[arg(long, value_name = "PATTERN")]
    pub ignore: Option<String>,
}

impl FocusArg {
    pub fn is_given(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some()
    }
}

#[derive(Debug, clap::Args)]
pub struct PairArg {
    /// Compare the runs of each value of this label by themselves; `program` counts as a label
    #[arg(long, value_name = "KEY")]
    pub pair_by: Option<String>,
}

/// Some runs, or two selections to compare.
#[derive(Debug, clap::Args)]
pub struct RunsOrSidesArg {
    /// To show a change, the earlier runs
    #[arg(value_name = "OLD", value_parser = selection)]
    #[arg(requires = "new", conflicts_with = "runs")]
    old: Option<Selection>,

    /// And the later ones
    #[arg(value_name = "NEW", value_parser = selection)]
    new: Option<Selection>,

    #[command(flatten)]
    runs: RunsArg,
}

impl RunsOrSidesArg {
    pub fn baseline_and_runs(self) -> (Option<Selection>, Selection) {
        (self.old, self.new.unwrap_or(self.runs.selection()))
    }
}

#[derive(Debug, clap::Args)]
pub struct LimitArg {
    /// The most rows to show; 0 is all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: u32,
}

impl LimitArg {
    pub fn rows(&self) -> usize {
        (if self.limit == 0 { u32::MAX } else { self.limit }) as usize
    }
}
