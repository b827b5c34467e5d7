//! `memprof-db trend`

use std::io::Write;
use std::path::Path;

use crate::cli::answers;
use crate::cli::flags::analysis::{FocusArg, MeasureArg};
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::{Failure, say};
use crate::cli::source;
use crate::model::printed_name::UNKNOWN;
use crate::render::text::printable;
use crate::{Charge, Point, Trend};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The function to follow [default: the whole program]
    #[arg(value_name = "FUNCTION")]
    function: Option<String>,

    /// A row per value of this label, with the mean of its recordings; `program` counts as a label
    #[arg(long, value_name = "KEY")]
    by_label: Option<String>,

    /// Which stacks count as the function's
    #[arg(long, value_enum, default_value_t = Charge::Inclusive)]
    by: Charge,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    stacks: FocusArg,

    #[command(flatten)]
    pub runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let trend = Trend {
            measure: self.measure.measure,
            focus: self.stacks.focus,
            ignore: self.stacks.ignore,
            tags: self.stacks.tagged.tags,
            function: self.function,
            by: self.by,
            label: self.by_label,
        };
        let series = trend.run(&source::open(db)?, &self.runs.selection())?;

        if let Some(key) = trend.label.as_ref().filter(|_| series.unlabelled_runs > 0) {
            let count = series.unlabelled_runs;
            say(format_args!("note: left out the runs without a label `{key}`: {count}"));
        }
        let lines = Vec::from_iter(series.points.chunk_by(|a, b| a.program == b.program));
        let summaries = summaries(&lines);
        if self.format.is_for_people() {
            for summary in summaries {
                writeln!(std::io::stdout(), "{}", self.format.verbatim(&printable(&summary)))?;
            }
            writeln!(std::io::stdout())?;
        } else {
            summaries.iter().for_each(say);
        }
        let table = series.shown_table(self.format.is_for_people());
        answers::print(table, &series.about, &self.format)?;
        let starts = series.points.iter().filter(|point| point.new_level.is_some());
        let starts = Vec::from_iter(starts.map(|point| format!("run {}", point.run_id)));
        if !starts.is_empty() {
            say(format_args!("The level changed at {}.", starts.join(", ")));
        }
        Ok(())
    }
}

/// One for each program's line. They start with its name, if there are several.
fn summaries(lines: &[&[Point]]) -> Vec<String> {
    let name = |line: &[Point]| line[0].program.clone().unwrap_or(UNKNOWN.to_owned());
    let width = lines.iter().map(|line| name(line).chars().count()).max().unwrap_or(0);
    let summary = |line: &&[Point]| {
        let summary = format!("{}  {}", sparkline(line), largest_step(line));
        if lines.len() > 1 { format!("{:width$}  {summary}", name(line)) } else { summary }
    };
    lines.iter().map(summary).collect()
}

/// A bar for each measured point. The lowest amount gets the shortest, and the highest the tallest.
fn sparkline(points: &[Point]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let amounts = points.iter().filter_map(|point| point.amount);
    let lowest = amounts.clone().min().unwrap_or(0) as f64;
    let highest = amounts.clone().max().unwrap_or(0) as f64;
    let range = (highest - lowest).max(1.0);
    let bar = |amount: i64| {
        let height = (amount as f64 - lowest) / range * (BARS.len() - 1) as f64;
        BARS[height.round() as usize]
    };
    amounts.map(bar).collect()
}

fn largest_step(points: &[Point]) -> String {
    let Some(point) = points.iter().find(|point| point.is_largest_step) else {
        return "no step".to_owned();
    };
    let direction = if point.change.is_some_and(i64::is_positive) { "up" } else { "down" };
    let label = point.label.as_ref().map(|value| format!(" ({value})")).unwrap_or_default();
    format!("the largest step, {direction}, came at run {}{label}", point.run_id)
}
