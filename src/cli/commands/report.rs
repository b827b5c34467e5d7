//! `memprof-db report`

use std::path::{Path, PathBuf};

use crate::cli::answers::say_about;
use crate::cli::flags::analysis::{MeasureArg, RunsOrSidesArg, TagsArg};
use crate::cli::messages::{Failure, say};
use crate::cli::source;
use crate::{Output, Report};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub sides: RunsOrSidesArg,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "OUT", default_value = "report.html")]
    output: PathBuf,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    tagged: TagsArg,

    /// Put the profiled source files from this folder into the page; may be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let (baseline, runs) = self.sides.baseline_and_runs();
        let report = Report {
            runs,
            baseline,
            source_folders: self.source_dir,
            measure: self.measure.measure,
            tags: self.tagged.tags,
        };
        let warehouse = source::open(db)?;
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
