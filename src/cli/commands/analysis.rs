//! The flags and the printing that `top`, `diff`, `trend` and `check` share.

use memprof_db::{Answered, Charge, Measure, Table};

use super::query::say_selected;
use crate::cli::columns;
use crate::cli::flags::{FormatArg, parsed};
use crate::cli::messages::{Failure, say};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ChargeArg {
    /// The first function from the leaf that is no wrapper or standard-library code
    Owner,
    /// The leaf function
    #[value(alias = "leaf", alias = "self")]
    Function,
    /// Every function in the stack, once
    Inclusive,
}

impl From<ChargeArg> for Charge {
    fn from(argument: ChargeArg) -> Self {
        match argument {
            ChargeArg::Owner => Self::Owner,
            ChargeArg::Function => Self::Function,
            ChargeArg::Inclusive => Self::Inclusive,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct MeasureArg {
    #[arg(long, visible_alias = "metric", value_parser = parsed::<Measure>, help = measure_help())]
    pub measure: Option<Measure>,
}

fn measure_help() -> String {
    let mut names = Vec::from_iter(Measure::all().map(|measure| measure.to_string()));
    let last = names.pop().unwrap_or_default();
    format!(
        "{} or {last} [default: bytes, or live for runs without it, or samples for sample runs]",
        names.join(", ")
    )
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

/// Prints the table of an answer, and says which runs it is about.
pub fn print(mut table: Table, about: &Answered, format: &FormatArg) -> Result<(), Failure> {
    if format.is_for_people() {
        columns::remove_blank(&mut table);
    }
    table.send(&mut format.writer().with_units())?;
    say_about(about);
    Ok(())
}

pub fn say_about(about: &Answered) {
    say_selected(&about.selections);
    if let Some(caveat) = about.measure.and_then(Measure::caveat) {
        say(format_args!("note: {caveat}"));
    }
}
