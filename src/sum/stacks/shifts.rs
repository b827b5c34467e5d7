//! Carries the lines of an older run over to the latest run that has their function.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;

use crate::error::Result;
use crate::model::code::calls::Anchor;
use crate::model::ids::Guid;
use crate::model::runs::selection::SelectedRun;
use crate::model::stacks::StackFunction;
use crate::pgo::undrift::align::align;
use crate::warehouse::lookup;

/// How far the lines from each offset on have moved.
pub struct LineShifts(BTreeMap<u32, u32>);

impl LineShifts {
    pub fn since(db: &Connection, function: &StackFunction, old_run: &SelectedRun) -> Result<Self> {
        let runs = [old_run.id, function.run_id];
        // Where a profile's own names stand in for debug info, offsets count from the top of the file.
        if let [Some(old), Some(new)] =
            [first_line(db, function, runs[0])?, first_line(db, function, runs[1])?]
            && (old == 0) != (new == 0)
        {
            return Ok(Self(BTreeMap::from([(0, old.wrapping_sub(new))])));
        }
        if function.build_id == old_run.run.build_id {
            return Ok(Self(BTreeMap::new()));
        }
        let key = function.keys[0];
        let [old, new] = match [lookup::calls(db, key, runs[0])?, lookup::calls(db, key, runs[1])?]
        {
            [Some(old), Some(new)] => [old, new],
            _ => [frames(db, key, runs[0])?, frames(db, key, runs[1])?],
        };
        let [old, new] = [old, new].map(Vec::from_iter);
        let pairs = old.iter().zip(align(&old, &new)).filter_map(|(((from, _), _), partner)| {
            let ((to, _), _) = new[partner?];
            Some((*from, to.wrapping_sub(*from)))
        });
        Ok(Self(pairs.collect()))
    }

    pub fn apply(&self, offset: u32) -> u32 {
        self.0.range(..=offset).next_back().map_or(offset, |(_, shift)| offset.wrapping_add(*shift))
    }
}

/// The line from which a run counts the function's offsets, if it knows any line of it.
fn first_line(db: &Connection, function: &StackFunction, run_id: i64) -> Result<Option<u32>> {
    for &key in &function.keys {
        let lines = lookup::function_lines(db, key, run_id)?;
        if let Some(known) = lines.iter().find(|it| it.line > 0 && it.line >= it.line_offset) {
            return Ok(Some(known.line - known.line_offset));
        }
    }
    Ok(None)
}

/// A function's profiled frames as calls. Their callees are not known, so columns stand for them.
fn frames(db: &Connection, function_key: i64, run_id: i64) -> Result<BTreeSet<Anchor>> {
    let lines = lookup::function_lines(db, function_key, run_id)?.into_iter();
    Ok(lines.map(|it| ((it.line_offset, it.column), Guid(it.column.into()))).collect())
}
