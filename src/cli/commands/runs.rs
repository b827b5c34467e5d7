//! `memprof-db runs`

use std::path::Path;

use memprof_db::{Arguments, Query, Session, Warehouse};

use super::query;
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::Failure;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        query::print(
            &Session::new(&Warehouse::open(db)?)?,
            &Query::named("runs")?,
            Arguments::default().select("runs", self.runs.selection()),
            &self.format,
        )
    }
}
