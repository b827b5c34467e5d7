//! The rankings that need every stack. They equal those of `top-filtered`, and for one build those of
//! `top-contexts`.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::analyze::answer::{load_stacks, percentage};
use crate::analyze::charge::Charge;
use crate::error::Result;
use crate::model::paths::UNKNOWN;
use crate::query::question::Question;
use crate::query::rows::{Table, Value};
use crate::sum::call_stacks::places::Places;
use crate::sum::call_stacks::{CallStacks, Frame, NEW, Sums, add};
use crate::warehouse::heap::stacks;

/// How many of the owner's callers name a stack.
const CALLERS: usize = 4;

/// The stacks that the question's patterns keep.
pub fn focused(question: &Question<'_>) -> Result<CallStacks> {
    let mut stacks = load_stacks(question)?;
    for (parameter, is_wanted) in [("focus", true), ("ignore", false)] {
        if question.text(parameter).is_some() {
            let names = question.functions(parameter)?;
            let holds = stacks.holding(|function| names.contains(&function.name));
            stacks.retain(|stack| holds(stack) == is_wanted);
        }
    }
    Ok(stacks)
}

/// Gives the cells `amount` and `share`. A share is of the whole, whatever the patterns keep.
fn amount_cells(
    question: &Question<'_>,
    stacks: &CallStacks,
) -> Result<impl Fn(Sums) -> [Value; 2]> {
    let total = question.table(
        "SELECT clamped_sum(amount) FROM measured_runs
         WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs)",
    )?;
    let total = total.rows.iter().flatten().find_map(Value::as_i64).unwrap_or(0);
    Ok(move |sums: Sums| {
        let sum = i64::try_from(sums[NEW]).unwrap_or(i64::MAX);
        [Value::Integer(stacks.amounts(sums)[NEW]), percentage(sum, total)]
    })
}

/// Every function, file or module that bears a cost. Functions have no place yet.
pub fn ranked(question: &Question<'_>, stacks: &CallStacks, by: Charge) -> Result<Table> {
    let mut ranked = Vec::from_iter(by.sums(question, stacks)?);
    ranked.retain(|(_, sums)| sums[NEW] > 0);
    ranked.sort_by_key(|(_, sums)| Reverse(stacks.amounts(*sums)[NEW]));
    let name_column = by.column();
    let mut columns = vec![name_column.as_str(), "amount", "share"];
    if by.is_to_functions() {
        columns.extend(["file", "line"]);
    }
    let amount_cells = amount_cells(question, stacks)?;
    let rows = ranked.into_iter().map(|(name, sums)| {
        let mut row = vec![Value::Text(name)];
        row.extend(amount_cells(sums));
        row.resize(columns.len(), Value::Null);
        row
    });
    Ok(Table::new(&columns, rows.collect()))
}

/// The stacks of heap runs that cost the most.
pub fn heaviest(question: &Question<'_>, limit: usize) -> Result<Table> {
    let mut stacks = focused(question)?;
    let mut order = Vec::from_iter(0..stacks.sums.len());
    if question.about.selections.iter().any(|runs| runs.distinct(|run| &run.build_id).len() > 1) {
        (order, stacks.sums) = joined_by_path(&stacks);
    }
    let weight = |index: &usize| Reverse(stacks.amounts(stacks.sums[*index])[NEW]);
    order.sort_unstable_by_key(weight);
    // Ids break ties, so every stack as heavy as the last one listed needs its id.
    if let Some(last) = order.get(limit).map(weight) {
        order.retain(|index| weight(index) <= last);
    }
    let mut listed = Vec::new();
    for index in order {
        listed.push((
            weight(&index),
            question.read(|db| stacks::id(db, stacks.stack_keys[index]))?,
            index,
        ));
    }
    listed.sort_unstable();
    listed.truncate(limit);

    let owners = listed.iter().filter_map(|(_, _, index)| stacks.owner(&stacks.stacks[*index]));
    let places = question.read(|db| Places::of(db, &stacks, owners.map(|owner| owner.function)))?;
    let amount_cells = amount_cells(question, &stacks)?;
    let rows = listed.into_iter().map(|(_, id, index)| {
        let stack = &stacks.stacks[index];
        let [amount, share] = amount_cells(stacks.sums[index]);
        let [file, line] = place_cells(&places, stacks.owner(stack));
        vec![Value::Text(path(&stacks, stack)), amount, share, file, line, Value::Text(id)]
    });
    Ok(Table::new(&["path", "amount", "share", "file", "line", "stack_id"], rows.collect()))
}

/// A rebuild gives stacks new ids, so those with one path and one line in their owner add up. Returns
/// the index of the newest stack of each such group, and at those indexes the groups' sums.
fn joined_by_path(stacks: &CallStacks) -> (Vec<usize>, Vec<Sums>) {
    let path_id = stacks.path_ids(|_| true);
    let mut newest = FxHashMap::default();
    let mut sums = vec![Sums::default(); stacks.sums.len()];
    for index in (0..sums.len()).rev() {
        let stack = &stacks.stacks[index];
        let group = (path_id(stack), stacks.owner(stack));
        add(&mut sums[*newest.entry(group).or_insert(index)], stacks.sums[index]);
    }
    (newest.into_values().collect(), sums)
}

/// The last calls that lead to the owner, without wrappers unless there is nothing else.
fn path(stacks: &CallStacks, stack: &[u32]) -> String {
    let functions = stacks.frames(stack).map(|frame| stacks.function(frame));
    let has_only_wrappers = functions.clone().all(|function| function.is_wrapper);
    let shown = functions.filter(|function| function.is_wrapper == has_only_wrappers);
    let mut names = Vec::from_iter(shown.take(1 + CALLERS).map(|function| function.name.as_str()));
    names.reverse();
    if names.is_empty() { UNKNOWN.to_owned() } else { names.join(" > ") }
}

/// The cells `file` and `line`.
pub fn place_cells(places: &Places, frame: Option<Frame>) -> [Value; 2] {
    let place = frame.and_then(|frame| places.of_frame(frame));
    let file = place.map(|place| Value::Text(places.files[place.file].recorded.clone()));
    let line = place.and_then(|place| place.line).map(|line| Value::Integer(line.into()));
    [file, line].map(|cell| cell.unwrap_or(Value::Null))
}
