//! `memprof-db runs`

use std::path::Path;

use memprof_db::Warehouse;

use super::args::{FormatArg, RunsArg};
use super::messages::{Failure, say, warn};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let selected =
            Warehouse::open(db)?.list_runs(&self.runs.selection(), &mut self.format.writer())?;
        warn(None, selected.warnings());
        say(selected);
        Ok(())
    }
}
