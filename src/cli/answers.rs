//! Prints an answer, and below it which runs it is about and how to read its amounts.

use std::collections::BTreeSet;

use bytesize::ByteSize;

use super::columns;
use super::flags::FormatArg;
use super::messages::{Failure, say, warn};
use crate::query::lookups::HeapShare;
use crate::render::text::printable;
use crate::{Answered, Measure, Selected, Table};

pub const ESTIMATES: &str = "the figures are estimates, scaled up from sampled allocations";

/// Prints the table of an answer, and says which runs it is about.
pub fn print(mut table: Table, about: &Answered, format: &FormatArg) -> Result<(), Failure> {
    if format.is_for_people() {
        columns::remove_blank(&mut table);
    }
    table.send(&mut format.readable_writer().with_units().with_measure(about.measure))?;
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
    if about.selections.last().is_some_and(Selected::has_running_processes) {
        say("note: the profile is incomplete, as a process was still running at this dump");
    }
    if let Some(caveat) = about.measure.and_then(Measure::caveat) {
        say(format_args!("note: {caveat}"));
    }
}

/// Like [`say_about`], for an answer that is not in one measure.
pub fn say_selected(selections: &[Selected]) {
    say_runs(selections);
    note_estimates(selections);
}

/// Says how many runs and builds each selection took.
fn say_runs(selections: &[Selected]) {
    for selected in selections {
        warn(selected.warnings());
    }
    if !selections.is_empty() {
        say(selections.iter().map(Selected::to_string).collect::<Vec<_>>().join(" against "));
    }
}

pub fn note_estimates(selections: &[Selected]) {
    if selections.iter().any(Selected::has_estimates) {
        say(format_args!("note: {ESTIMATES}"));
    }
    if selections.iter().any(Selected::has_coarse_runs) {
        say("note: the samples are coarse: they come without branch records");
    }
}

/// Says which programs an answer has added up, since it does not show that, and how to see one.
pub fn note_programs(selected: &Selected) {
    const SHOWN: usize = 8;
    let programs = selected.runs.iter().filter_map(|it| it.run.program.as_deref());
    let programs = BTreeSet::from_iter(programs);
    if programs.len() < 2 || !selected.has_several_processes() {
        return;
    }
    let shown = Vec::from_iter(programs.iter().take(SHOWN).map(|name| printable(name))).join(", ");
    let more = if programs.len() > SHOWN { " and others" } else { "" };
    say(format_args!(
        "note: the programs are {shown}{more}; for one, select --runs program=NAME,latest"
    ));
}

/// Says so if most of a process's memory was not in its heap.
pub fn note_unexplained_memory(share: Option<HeapShare>) {
    let Some(HeapShare { program, peak, max_rss }) = share else { return };
    let percent = 100.0 * peak as f64 / max_rss as f64;
    let [peak, max_rss] = [peak, max_rss].map(|bytes| ByteSize(bytes).display().iec());
    say(format_args!(
        "note: the heap's peak of {peak} explains {percent:.0}% of the {max_rss} that {} had \
         resident; the rest does not come from malloc, or is the allocator's overhead",
        printable(&program)
    ));
}
