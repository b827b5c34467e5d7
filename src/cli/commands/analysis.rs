//! The flags and the printing that `top`, `diff`, `trend` and `check` share.

use super::query::{note_estimates, say_runs};
use crate::cli::columns;
use crate::cli::flags::{FormatArg, RunsArg, parsed, selection_of};
use crate::cli::messages::{Failure, say};
use crate::{Answered, Charge, Measure, Selected, Selection, Selector, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ChargeArg {
    /// The first function from the leaf that is no wrapper or standard-library code
    Owner,
    /// The leaf function
    Function,
    /// Every function in the stack, once
    Inclusive,
    /// The source file of the owner
    File,
    /// The program or library that holds the owner, or for CPU samples the leaf
    Module,
}

impl From<ChargeArg> for Charge {
    fn from(argument: ChargeArg) -> Self {
        match argument {
            ChargeArg::Owner => Self::Owner,
            ChargeArg::Function => Self::Function,
            ChargeArg::Inclusive => Self::Inclusive,
            ChargeArg::File => Self::File,
            ChargeArg::Module => Self::Module,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct MeasureArg {
    #[arg(long, value_parser = parsed::<Measure>, help = measure_help())]
    pub measure: Option<Measure>,
}

fn measure_help() -> String {
    let mut names = Vec::from_iter(Measure::all().map(|measure| measure.to_string()));
    let last = names.pop().unwrap_or_default();
    format!(
        "{} or {last} [default: bytes, or live for runs without it and between dumps of one process, or samples for sample runs]",
        names.join(", ")
    )
}

#[derive(Debug, clap::Args)]
pub struct PairArg {
    /// Compare the runs of each value of this label by themselves; `program` counts as a label
    #[arg(long, value_name = "KEY")]
    pub pair_by: Option<String>,
}

/// Some runs, or two selections to compare.
#[derive(Debug, clap::Args)]
pub struct RunsOrSidesArg {
    /// To show a change, the earlier runs
    #[arg(value_name = "OLD", value_parser = parsed::<Selector>)]
    #[arg(requires = "new", conflicts_with = "runs")]
    old: Option<Selector>,

    /// And the later ones
    #[arg(value_name = "NEW", value_parser = parsed::<Selector>)]
    new: Option<Selector>,

    #[command(flatten)]
    runs: RunsArg,
}

impl RunsOrSidesArg {
    pub fn baseline_and_runs(self) -> (Option<Selection>, Selection) {
        (self.old.map(selection_of), self.new.map_or(self.runs.selection(), selection_of))
    }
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
    table.send(&mut format.readable_writer().with_units())?;
    say_about(about);
    Ok(())
}

pub fn say_about(about: &Answered) {
    say_runs(&about.selections);
    say_notes(about);
}

/// Says how to read the amounts.
pub fn say_notes(about: &Answered) {
    note_estimates(&about.selections);
    if about.selections.iter().any(Selected::has_several_processes) {
        let peaks = if about.measure == Some(Measure::Peak) {
            ", though their peaks may have come at different moments"
        } else {
            ""
        };
        say(format_args!("note: the processes of a recording are added up{peaks}"));
    }
    if let Some(caveat) = about.measure.and_then(Measure::caveat) {
        say(format_args!("note: {caveat}"));
    }
}
