//! `memprof-db diff`

use std::path::Path;

use super::analysis::{Answer, Charge, LimitArg, MeasureArg};
use crate::cli::flags::{FormatArg, SidesArg};
use crate::cli::messages::{Failure, say, shell_quoted};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    sides: SidesArg,

    /// Show the call paths through this function instead
    #[arg(long, value_name = "FUNCTION")]
    function: Option<String>,

    /// How many frames above and below that function tell paths apart
    #[arg(long, value_name = "N", default_value_t = 4, requires = "function")]
    depth: u32,

    /// What the cost of a stack is charged to [default: owner, or inclusive with --function]
    #[arg(long, value_enum)]
    by: Option<Charge>,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut arguments = memprof_db::Arguments::default();
        arguments.select("old", self.sides.earlier()).select("new", self.sides.later());
        arguments.set("limit", self.limit.rows());
        if let Some(function) = &self.function {
            arguments
                .set("function", function)
                .set("depth", self.depth)
                .set("by", self.by.unwrap_or(Charge::Inclusive));
            return Answer::ask(db, "diff-paths", &mut arguments, &self.measure)?
                .print(&self.format);
        }
        let by = self.by.unwrap_or(Charge::Owner);
        let mut answer = Answer::ask(db, "diff", arguments.set("by", by), &self.measure)?;
        answer.print(&self.format)?;
        match answer.table.rows.first().and_then(|row| row[0].as_str()) {
            None => say("Nothing changed."),
            Some(first) => say(format_args!(
                "note: for its call paths, add --by {by} --function {}",
                shell_quoted(first)
            )),
        }
        Ok(())
    }
}
