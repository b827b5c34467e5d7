//! What each function, file or module bears of the cost of some stacks.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::model::costs::add;
use crate::model::kind::Kind;
use crate::model::printed_name::UNKNOWN;
use crate::model::stacks::{Charge, SideSums, StackTable};
use crate::query::question::{Question, lacks_in_counter_runs};
use crate::sum::stacks::places::SourcePlaces;

pub fn sums_by_name(
    question: &Question<'_>,
    stacks: &StackTable,
    by: Charge,
) -> Result<BTreeMap<String, SideSums>> {
    if by.is_to_functions() {
        return Ok(stacks.sums_by_function(by));
    }
    if question.measure.kind() == Kind::Counter {
        return Err(lacks_in_counter_runs("files or modules"));
    }
    let by_frame = stacks.sums_by_frame(by);
    let functions = BTreeSet::from_iter(by_frame.keys().flatten().map(|frame| frame.function));
    let places = question.read(|db| SourcePlaces::of(db, stacks, functions))?;
    let mut by_name = BTreeMap::new();
    for (frame, sums) in by_frame {
        let name = frame.and_then(|frame| match by {
            Charge::File => places.of_frame(frame).map(|place| places.files[place.file].path()),
            _ => Some(places.module(frame.function).to_owned()),
        });
        add(by_name.entry(name.unwrap_or_else(|| UNKNOWN.to_owned())).or_default(), sums);
    }
    Ok(by_name)
}
