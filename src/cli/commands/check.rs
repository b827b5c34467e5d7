//! `memprof-db check`

use std::io::Write;
use std::path::Path;

use super::analysis::{Answer, MeasureArg};
use crate::cli::flags::{FormatArg, SidesArg, percentage};
use crate::cli::messages::{Failure, counted, say};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    sides: SidesArg,

    /// The growth that still passes, for the total and for each owner, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    max_growth: f64,

    /// A smaller increase always passes, such as 4096 or 1MiB
    #[arg(long, visible_alias = "min-amount", value_name = "N", default_value = "0")]
    min_bytes: bytesize::ByteSize,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut arguments = memprof_db::Arguments::default();
        arguments.select("old", self.sides.earlier()).select("new", self.sides.later());
        arguments
            .set("max_growth", self.max_growth)
            .set("min_amount", self.min_bytes.0.min(i64::MAX as u64));
        let mut answer = Answer::ask(db, "check", &mut arguments, &self.measure)?;

        // The total comes first, and owners are listed only if they fail.
        let total_fails =
            answer.table.rows.first().and_then(|row| row.last()?.as_str()) == Some("fail");
        let owners = answer.table.rows.len().saturating_sub(1) as u64;
        let (verdict, culprits) = match (total_fails, owners) {
            (false, 0) => ("passed", "nothing".to_owned()),
            (true, 0) => ("failed", "the total".to_owned()),
            (false, _) => ("failed", counted(owners, "owner")),
            (true, _) => ("failed", format!("the total and {}", counted(owners, "owner"))),
        };
        let measure = answer.about.measure.map(|measure| measure.to_string()).unwrap_or_default();
        let floor = if self.min_bytes.0 > 0 {
            format!(" and by at least {}", indicatif::HumanCount(self.min_bytes.0))
        } else {
            String::new()
        };
        let finding =
            format!("{culprits} grew by more than {}%{floor} in {measure}", self.max_growth);
        let mut print = || {
            if self.format.is_markdown() {
                let caveat = if measure == "bytes" {
                    " Bytes are all that was ever allocated, not the peak."
                } else {
                    ""
                };
                writeln!(std::io::stdout(), "**Profile check {verdict}:** {finding}.{caveat}\n")?;
            }
            answer.print(&self.format)
        };
        let printed = print();
        say(format_args!("Check {verdict}: {finding}"));
        match printed {
            // A reader that has gone must not turn a failure into a pass.
            Ok(()) | Err(Failure::OutputClosed) if verdict == "failed" => Err(Failure::CheckFailed),
            printed => printed,
        }
    }
}
