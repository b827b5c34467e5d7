//! `memprof-db annotate`

use std::path::{Path, PathBuf};

use crate::Annotate;
use crate::cli::answers;
use crate::cli::flags::FormatArg;
use crate::cli::flags::analysis::{MeasureArg, RunsOrSidesArg, TagsArg};
use crate::cli::messages::{Failure, say};
use crate::cli::source;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A function, or a source file by the end of its path
    #[arg(value_name = "FUNCTION|FILE")]
    subject: String,

    #[command(flatten)]
    pub sides: RunsOrSidesArg,

    /// Look for sources, or for their git checkout, in this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,

    /// How many lines to show around those with a cost
    #[arg(short = 'C', long, value_name = "N", default_value_t = Annotate::default().context)]
    context: u32,

    #[command(flatten)]
    measure: MeasureArg,

    #[command(flatten)]
    tagged: TagsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let (baseline, runs) = self.sides.baseline_and_runs();
        let annotate = Annotate {
            runs,
            baseline,
            measure: self.measure.measure,
            tags: self.tagged.tags,
            source_folders: self.source_dir,
            context: self.context,
        };
        let annotated = annotate.run(&source::open(db)?, &self.subject)?;
        if annotated.table.rows.is_empty() {
            say("No line of it has a cost in these runs.");
        }
        let is_for_people = self.format.is_for_people();
        let table = if is_for_people { annotated.table_for_people() } else { annotated.table };
        answers::print(table, &annotated.about, &self.format)
    }
}
