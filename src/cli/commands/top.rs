//! `memprof-db top`

use std::path::Path;

use memprof_db::Arguments;

use super::analysis::{Answer, Charge, LimitArg, MeasureArg};
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::Failure;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Grouping {
    /// The first function from the leaf that is no wrapper or standard-library code
    Owner,
    /// The leaf function
    #[value(alias = "leaf", alias = "self")]
    Function,
    /// Every function in the stack, once
    Inclusive,
    /// Each stack by itself
    Context,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What the cost of a stack is charged to
    #[arg(long, value_enum, default_value_t = Grouping::Owner)]
    by: Grouping,

    #[command(flatten)]
    measure: MeasureArg,

    /// Only stacks with a function whose name has this text or regular expression
    #[arg(long, value_name = "PATTERN")]
    focus: Option<String>,

    /// No stacks with such a function
    #[arg(long, value_name = "PATTERN")]
    ignore: Option<String>,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut arguments = Arguments::default();
        arguments.select("runs", self.runs.selection()).set("limit", self.limit.rows());
        let mut query = "top";
        for (name, pattern) in [("focus", self.focus), ("ignore", self.ignore)] {
            if let Some(pattern) = pattern {
                arguments.set(name, pattern);
                query = "top-filtered";
            }
        }
        let charge = match self.by {
            Grouping::Owner => Charge::Owner,
            Grouping::Function => Charge::Function,
            Grouping::Inclusive => Charge::Inclusive,
            Grouping::Context => {
                return Answer::ask(db, "top-contexts", &mut arguments, &self.measure)?
                    .print(&self.format);
            }
        };
        Answer::ask(db, query, arguments.set("by", charge), &self.measure)?.print(&self.format)
    }
}
