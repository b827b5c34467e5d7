//! `memprof-db trend`

use std::io::Write;
use std::path::Path;

use memprof_db::{Arguments, Value, printable};

use super::analysis::{Answer, Charge, MeasureArg};
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::{Failure, say};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The function to follow [default: the whole program]
    #[arg(value_name = "FUNCTION")]
    function: Option<String>,

    /// A row per value of this label, with the mean of its runs
    #[arg(long, visible_alias = "label", value_name = "KEY")]
    by_label: Option<String>,

    /// Which stacks count as the function's
    #[arg(long, value_enum, default_value_t = Charge::Inclusive)]
    by: Charge,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

/// From the lowest amount to the highest.
fn sparkline(amounts: &[i64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let [lowest, highest] =
        [amounts.iter().min(), amounts.iter().max()].map(|end| end.map_or(0.0, |end| *end as f64));
    amounts
        .iter()
        .map(|amount| {
            BARS[((*amount as f64 - lowest) / (highest - lowest).max(1.0) * 7.0).round() as usize]
        })
        .collect()
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut arguments = Arguments::default();
        arguments.select("runs", self.runs.selection()).set("by", self.by);
        arguments
            .set("function", self.function.unwrap_or_default())
            .set("label", self.by_label.clone().unwrap_or_default());
        let mut answer = Answer::ask(db, "trend", &mut arguments, &self.measure)?;

        let (mut amounts, mut step) = (Vec::new(), "no step".to_owned());
        for row in &answer.table.rows {
            let [Value::Integer(run), _, label, _, Value::Integer(amount), change, is_largest] =
                &row[..]
            else {
                continue;
            };
            amounts.push(*amount);
            if *is_largest == Value::Integer(1) {
                let direction = if change.as_i64() > Some(0) { "up" } else { "down" };
                let label = label.as_str().map(|value| format!(" ({value})")).unwrap_or_default();
                step = format!("the largest step, {direction}, came at run {run}{label}");
            }
        }
        match &self.by_label {
            Some(key) if amounts.is_empty() => {
                return Err(Failure::new(
                    format!("no selected run has a label `{key}`"),
                    "`memprof-db runs` shows the labels",
                ));
            }
            Some(key) => {
                let counted: i64 = answer.table.rows.iter().filter_map(|row| row[3].as_i64()).sum();
                if let left_out @ 1.. = answer.about.selections[0].run_ids().len() as i64 - counted
                {
                    say(format_args!(
                        "note: left out the runs without a label `{key}`: {left_out}"
                    ));
                }
            }
            None => ["label", "runs"].into_iter().for_each(|column| answer.remove_column(column)),
        }
        let summary = format!("{}  {step}", sparkline(&amounts));
        if self.format.is_for_people() {
            answer.remove_column("is_largest_step");
            writeln!(std::io::stdout(), "{}\n", self.format.verbatim(&printable(&summary)))?;
        } else {
            say(summary);
        }
        answer.print(&self.format)
    }
}
