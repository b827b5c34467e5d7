//! `memprof-db runs`

use std::path::Path;

use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::Failure;
use crate::cli::{answers, run_list, source};
use crate::{Arguments, Session};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let session = Session::new(&source::open(db)?)?;
        let mut arguments = Arguments::default();
        arguments.select("runs", self.runs.selection());
        answers::say_selected(&run_list::print(&session, &arguments, &self.format)?.selections);
        Ok(())
    }
}
