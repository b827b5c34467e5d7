//! `memprof-db overlap`

use std::path::Path;

use crate::Overlap;
use crate::cli::answers;
use crate::cli::flags::analysis::{LimitArg, MeasureArg};
use crate::cli::flags::{FormatArg, SidesArg, percentage};
use crate::cli::messages::{Failure, say};
use crate::cli::source;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub sides: SidesArg,

    /// Fail if the similarity is lower, such as 80%
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    min: Option<f64>,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    limit: LimitArg,

    #[command(flatten)]
    format: FormatArg,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = percentage(text)?;
    if percent <= 100.0 { Ok(percent) } else { Err("no similarity is above 100%") }
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let overlap = Overlap { measure: self.measure.measure, limit: Some(self.limit.rows()) };
        let found = overlap.run(&source::open(db)?, &self.sides.old, &self.sides.new)?;
        let printed = answers::print(found.table, &found.about, &self.format);

        let similarity = found.similarity;
        let Some(least) = self.min.filter(|least| similarity < *least) else {
            say(format_args!("The similarity is {similarity:.3}%"));
            return printed;
        };
        say(format_args!("Check failed: the similarity is {similarity:.3}%, below {least}%"));
        Err(Failure::of_failed_check(printed))
    }
}
