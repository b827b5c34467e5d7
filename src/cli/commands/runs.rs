//! `memprof-db runs`

use std::path::Path;

use crate::cli::answers;
use crate::cli::columns;
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::Failure;
use crate::cli::source::{self, FolderNeeds};
use crate::{Arguments, Query, Session, Table, Value};

/// Columns that are not worth their width unless a run fills them.
const OF_SOME_PROFILERS: [&str; 4] = ["peak", "live", "process", "coarse"];

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut table = Table::default();
        let warehouse = source::warehouse(db, &FolderNeeds::default())?;
        let answered = Session::new(&warehouse)?.query(
            &Query::named("runs")?,
            Arguments::default().select("runs", self.runs.selection()),
            &mut table,
        )?;
        if self.format.is_for_people() {
            for name in OF_SOME_PROFILERS {
                if columns::cells(&table, name).all(|cell| *cell == Value::Null) {
                    columns::remove(&mut table, &[name]);
                }
            }
        }
        table.send(&mut self.format.writer())?;
        answers::say_selected(&answered.selections);
        Ok(())
    }
}
