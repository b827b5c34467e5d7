//! The stack table of counter runs, in which each function is a stack by itself.

use std::collections::BTreeMap;

use rusqlite::Connection;

use crate::error::Result;
use crate::model::costs::add;
use crate::model::measure::Measure;
use crate::model::runs::selection::{Selected, SelectedRun};
use crate::model::stacks::{Charge, SideSums, StackTable, with_sides};
use crate::names::counted_name;
use crate::query::question::Question;
use crate::sum::counter;
use crate::sum::rows::RowSource;

pub fn of_runs(question: &Question<'_>, selections: &[Selected]) -> Result<StackTable> {
    let mut sums = BTreeMap::<String, SideSums>::new();
    for (selected, side) in with_sides(selections) {
        for (name, cost) in question.costs(selected, Charge::Function)? {
            sums.entry(name).or_default()[side] = cost.sum;
        }
    }
    Ok(StackTable::flat(Measure::Counts, sums))
}

pub fn of_export(db: &Connection, runs: &[SelectedRun], rows: &RowSource) -> Result<StackTable> {
    let profile = counter::sum(db, runs, rows, None, &mut Vec::new())?;
    let mut sums = BTreeMap::<String, SideSums>::new();
    for function in (0..profile.layout.functions().len()).filter(|it| profile.total_of(*it) > 0) {
        let name = counted_name(profile.layout.name(function));
        add(sums.entry(name).or_default(), [0, profile.total_of(function)]);
    }
    Ok(StackTable::flat(Measure::Counts, sums))
}
