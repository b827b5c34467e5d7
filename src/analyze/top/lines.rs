//! Finds the heaviest line of each function in a ranking.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::stacks::place_cells;
use crate::analyze::charge::{Charge, sums_by_frame};
use crate::base::progress::Progress;
use crate::error::Result;
use crate::model::runs::selection::Selected;
use crate::query::question::Question;
use crate::query::rows::Table;
use crate::sum::call_stacks::places::Places;
use crate::sum::call_stacks::{CallStacks, Frame, NEW, Sums};

/// Older runs are left out past this many stacks, so that `top` stays quick on a long history.
const MOST_STACKS: i64 = 100_000;

/// The stacks of the question's latest runs.
pub fn latest_stacks(question: &Question<'_>) -> Result<CallStacks> {
    let sizes = question.table(
        "SELECT run_id, contexts FROM heap_totals UNION ALL SELECT run_id, contexts FROM sample_runs",
    )?;
    let sizes =
        sizes.named_rows().filter_map(|row| row.integer("run_id").zip(row.integer("contexts")));
    let sizes = BTreeMap::from_iter(sizes);
    let mut latest = Selected::default();
    let mut stacks = 0;
    for run in question.about.selections.iter().flat_map(|side| &side.runs).rev() {
        stacks += sizes.get(&run.id).unwrap_or(&0);
        if stacks > MOST_STACKS && !latest.runs.is_empty() {
            break;
        }
        latest.runs.push(run.clone());
    }
    latest.runs.reverse();
    question.read(|db| CallStacks::load(db, &[latest], question.measure(), &Progress::default()))
}

/// A row ends in `file` and `line`. Those of a function that `stacks` lack stay as they are.
pub fn set_heaviest(
    question: &Question<'_>,
    stacks: &CallStacks,
    by: Charge,
    table: &mut Table,
) -> Result<()> {
    let names = stacks.functions.iter().map(|function| function.name.as_str());
    let indexes = FxHashMap::<&str, u32>::from_iter(names.zip(0..));
    let listed =
        Vec::from_iter(table.rows.iter().map(|row| indexes.get(row[0].as_str()?).copied()));
    let places = question.read(|db| Places::of(db, stacks, listed.iter().flatten().copied()))?;

    let mut frames = charged_frames(stacks, by, &places);
    // A line that is known comes before a heavier one that the compiler made up.
    frames.sort_by_key(|(frame, sums)| {
        let has_line = places.of_frame(*frame).is_some_and(|place| place.line.is_some());
        (has_line, sums[NEW], Reverse(frame.line_offset))
    });
    let heaviest =
        FxHashMap::from_iter(frames.into_iter().map(|(frame, _)| (frame.function, frame)));
    for (row, function) in table.rows.iter_mut().zip(listed) {
        if let Some(frame) = function.and_then(|function| heaviest.get(&function)) {
            row.truncate(row.len() - 2);
            row.extend(place_cells(&places, Some(*frame)));
        }
    }
    Ok(())
}

/// What each frame with a place bears.
fn charged_frames(stacks: &CallStacks, by: Charge, places: &Places) -> Vec<(Frame, Sums)> {
    let is_placed = |frame: &Frame| places.of_frame(*frame).is_some();
    if by == Charge::Inclusive {
        let frames: IndexSet<Frame> =
            stacks.chains.items().iter().copied().filter(is_placed).collect();
        let sums = stacks.inclusive_sums(frames.len(), |frame| frames.get_index_of(&frame));
        return frames.into_iter().zip(sums).filter(|(_, sums)| sums[NEW] > 0).collect();
    }
    let sums = sums_by_frame(stacks, by == Charge::Function).into_iter();
    sums.filter_map(|(frame, sums)| Some((frame.filter(is_placed)?, sums))).collect()
}
