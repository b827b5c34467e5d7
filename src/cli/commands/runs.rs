//! `memprof-db runs`

use std::path::Path;

use crate::cli::answers;
use crate::cli::columns;
use crate::cli::flags::{FormatArg, RunsArg};
use crate::cli::messages::Failure;
use crate::cli::source;
use crate::model::measure::Unit;
use crate::render::units::in_unit;
use crate::{Arguments, Query, Session, Table, Value};

/// Columns that are not worth their width unless a run fills them.
const OF_SOME_PROFILERS: [&str; 6] = ["peak", "live", "process", "coarse", "measure", "total"];

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub runs: RunsArg,

    #[command(flatten)]
    format: FormatArg,
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        let mut table = Table::default();
        let warehouse = source::open(db)?;
        let answered = Session::new(&warehouse)?.query(
            &Query::named("runs")?,
            Arguments::default().select("runs", self.runs.selection()),
            &mut table,
        )?;
        if self.format.is_for_people() {
            put_units_in_totals(&mut table);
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

/// The query ends with the columns `total` and `unit`, and each run may have another unit.
fn put_units_in_totals(table: &mut Table) {
    for row in &mut table.rows {
        if let [.., total, Value::Text(unit)] = &mut row[..]
            && let Some(amount) = total.as_count()
        {
            *total = Value::Text(in_unit(amount, Unit::named(unit)));
        }
    }
    columns::remove(table, &["unit"]);
}
