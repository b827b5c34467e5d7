//! What `top`, `diff`, `trend` and `check` share: each runs a named query, and dresses its result.

use std::path::Path;

use memprof_db::{Answered, Arguments, Measure, Query, Session, Table, Warehouse};

use super::query::say_selected;
use crate::cli::columns;
use crate::cli::flags::{FormatArg, parsed};
use crate::cli::messages::{Failure, say};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Charge {
    /// The first function from the leaf that is no wrapper or standard-library code
    Owner,
    /// The leaf function
    #[value(alias = "leaf", alias = "self")]
    Function,
    /// Every function in the stack, once
    Inclusive,
}

impl std::fmt::Display for Charge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, clap::Args)]
pub struct MeasureArg {
    /// bytes, allocs, accesses, lifetime or samples [default: bytes, or samples for sample runs]
    #[arg(long, visible_alias = "metric", value_parser = parsed::<Measure>)]
    pub measure: Option<Measure>,
}

#[derive(Debug, clap::Args)]
pub struct LimitArg {
    /// The most rows to show; 0 is all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: u32,
}

impl LimitArg {
    pub fn rows(&self) -> u32 {
        if self.limit == 0 { u32::MAX } else { self.limit }
    }
}

/// The result of a named query, with its amounts named after their measure.
pub struct Answer {
    pub table: Table,
    pub about: Answered,
}

impl Answer {
    pub fn ask(
        db: &Path,
        name: &str,
        arguments: &mut Arguments,
        measure: &MeasureArg,
    ) -> Result<Self, Failure> {
        if let Some(measure) = measure.measure {
            arguments.set("measure", measure);
        }
        let mut table = Table::default();
        let about = Session::new(&Warehouse::open(db)?)?.query(
            &Query::named(name)?,
            arguments,
            &mut table,
        )?;
        let measure = about.measure.map(|measure| measure.to_string()).unwrap_or_default();
        table.columns.iter_mut().for_each(|column| *column = column.replace("amount", &measure));
        Ok(Self { table, about })
    }

    pub fn remove_column(&mut self, name: &str) {
        if let Some(index) = self.table.columns.iter().position(|column| column == name) {
            self.table.columns.remove(index);
            self.table.rows.iter_mut().for_each(|row| drop(row.remove(index)));
        }
    }

    /// Prints the table, and says which runs it is about.
    pub fn print(&mut self, format: &FormatArg) -> Result<(), Failure> {
        if format.is_for_people() {
            columns::remove_blank(&mut self.table);
        }
        self.table.clone().send(&mut format.writer().with_units())?;
        say_about(&self.about);
        Ok(())
    }
}

pub fn say_about(about: &Answered) {
    say_selected(&about.selections);
    if about.measure == Some(Measure::Bytes) {
        say("note: bytes are all that was ever allocated, not the peak");
    }
}
