//! Tells apart the stacks whose last calls are the same, by showing where they part.
//!
//! `a > b > c` becomes `load:12 … a > b > c` in one row and `load:40 … a > b > c` in another.

use std::collections::BTreeMap;

use super::CALLERS;
use crate::error::Result;
use crate::model::answers::Cost;
use crate::model::stacks::{StackFrame, StackTable};
use crate::query::question::Question;
use crate::sum::stacks::places::SourcePlaces;

/// The frames at which a stack parts from others, by their depth from the leaf. Each has whether it
/// takes the line to show that, since another stack has the same function there.
type Forks = BTreeMap<usize, bool>;

/// Gives each cost a name that no other has. `rows` has the row in `table` of each.
pub fn tell_apart(
    question: &Question<'_>,
    table: &StackTable,
    rows: &[usize],
    costs: &mut [Cost],
) -> Result<()> {
    let frames = |row: &usize| Vec::from_iter(table.frames(&table.stacks[*row]));
    let stacks = Vec::from_iter(rows.iter().map(frames));
    let forks = find_forks(&stacks, namesakes(costs));

    let mut places = SourcePlaces::default();
    if question.has_warehouse() {
        let mut functions = Vec::new();
        for (stack, forks) in stacks.iter().zip(&forks) {
            functions.extend(forks.keys().map(|depth| stack[*depth].function));
        }
        functions.sort_unstable();
        functions.dedup();
        places = question.read(|db| SourcePlaces::of(db, table, functions))?;
    }
    for ((cost, stack), forks) in costs.iter_mut().zip(&stacks).zip(&forks) {
        if !forks.is_empty() {
            cost.name = path(table, &places, stack, forks);
        }
    }
    // Such stacks differ only in what a path does not show, such as the column of a call.
    for index in namesakes(costs).into_iter().flatten() {
        let Cost { name, stack_id, .. } = &mut costs[index];
        *name = format!("[{}] … {name}", stack_id.as_deref().unwrap_or_default());
    }
    Ok(())
}

/// The indexes of the costs that share a name, for each such name.
fn namesakes(costs: &[Cost]) -> Vec<Vec<usize>> {
    let mut by_name = BTreeMap::<&str, Vec<usize>>::new();
    for (index, cost) in costs.iter().enumerate() {
        by_name.entry(&cost.name).or_default().push(index);
    }
    by_name.into_values().filter(|group| group.len() > 1).collect()
}

/// Follows each group of stacks from the leaf, and splits it wherever their frames differ.
fn find_forks(stacks: &[Vec<StackFrame>], groups: Vec<Vec<usize>>) -> Vec<Forks> {
    let mut forks = vec![Forks::new(); stacks.len()];
    let mut pending = Vec::from_iter(groups.into_iter().map(|group| (group, 0)));
    while let Some((group, depth)) = pending.pop() {
        let mut by_frame = BTreeMap::<Option<StackFrame>, Vec<usize>>::new();
        for index in group {
            by_frame.entry(stacks[index].get(depth).copied()).or_default().push(index);
        }
        for (frame, branch) in &by_frame {
            let Some(frame) = frame else { continue };
            if by_frame.len() > 1 {
                let mut others = by_frame.keys().flatten().filter(|other| *other != frame);
                let needs_line = others.any(|other| other.function == frame.function);
                for index in branch {
                    forks[*index].insert(depth, needs_line);
                }
            }
            if branch.len() > 1 {
                pending.push((branch.clone(), depth + 1));
            }
        }
    }
    forks
}

/// The frames of [`StackTable::path_to_owner`], and the forks. `…` stands for calls between them.
fn path(table: &StackTable, places: &SourcePlaces, stack: &[StackFrame], forks: &Forks) -> String {
    let is_wrapper = |frame: &StackFrame| table.function(*frame).is_wrapper;
    let has_only_wrappers = stack.iter().all(is_wrapper);
    let mut pieces = Vec::new();
    let mut calls = 0;
    let mut has_gap = false;
    for (depth, frame) in stack.iter().enumerate() {
        let is_call = is_wrapper(frame) == has_only_wrappers;
        calls += usize::from(is_call);
        let is_near_owner = is_call && calls <= 1 + CALLERS;
        if !is_near_owner && !forks.contains_key(&depth) {
            has_gap |= is_call;
            continue;
        }
        if !pieces.is_empty() {
            pieces.push(if has_gap { " … " } else { " > " }.to_owned());
        }
        has_gap = false;
        let name = table.name(frame.function);
        let line = places.of_frame(*frame).and_then(|place| place.line);
        pieces.push(match (forks.get(&depth), line, frame.line_offset) {
            (Some(true), Some(line), _) => format!("{name}:{line}"),
            (Some(true), None, Some(offset)) => format!("{name}:+{offset}"),
            _ => name.to_owned(),
        });
    }
    pieces.into_iter().rev().collect()
}
