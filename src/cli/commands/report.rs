//! `memprof-db report`

use std::path::{Path, PathBuf};

use memprof_db::{Output, Report, Selector, Warehouse};

use super::analysis::{MeasureArg, say_about};
use crate::cli::flags::{RunsArg, parsed, selection_of};
use crate::cli::messages::{Failure, say};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// For a differential report, the earlier runs
    #[arg(value_name = "OLD", value_parser = parsed::<Selector>)]
    #[arg(requires = "new", conflicts_with = "runs")]
    old: Option<Selector>,

    /// And the later ones
    #[arg(value_name = "NEW", value_parser = parsed::<Selector>)]
    new: Option<Selector>,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", default_value = "report.html")]
    output: PathBuf,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    runs: RunsArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut report = Report::default();
        report.runs = self.new.map_or(self.runs.selection(), selection_of);
        report.baseline = self.old.map(selection_of);
        report.measure = self.measure.measure;
        let warehouse = Warehouse::open(db)?;
        if self.output == Path::new("-") {
            let about = report.write(&warehouse, Output::Stream(&mut std::io::stdout()))?;
            say_about(&about);
        } else {
            let about = report.write(&warehouse, Output::File(&self.output))?;
            say_about(&about);
            say(format_args!("Wrote {}", self.output.display()));
        }
        Ok(())
    }
}
