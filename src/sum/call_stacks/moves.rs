//! Carries the lines of an older run over to the latest run that has their function.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension};

use super::Function;
use crate::error::Result;
use crate::model::code::calls::Anchor;
use crate::model::ids::Guid;
use crate::model::runs::selection::SelectedRun;
use crate::pgo::undrift::align::align;
use crate::warehouse::collect_rows;
use crate::warehouse::heap::call_lists;

const FUNCTION_LINES: &str = include_str!("../../../queries/internal/function_lines.sql");

/// How far the lines from each offset on have moved.
pub struct Shifts(BTreeMap<u32, u32>);

impl Shifts {
    pub fn since(db: &Connection, function: &Function, old_run: &SelectedRun) -> Result<Self> {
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
        let [old, new] = match [calls(db, function, runs[0])?, calls(db, function, runs[1])?] {
            [Some(old), Some(new)] => [old, new],
            _ => [frames(db, function, runs[0])?, frames(db, function, runs[1])?],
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
fn first_line(db: &Connection, function: &Function, run_id: i64) -> Result<Option<u32>> {
    for key in &function.keys {
        let lines: Vec<(u32, u32)> = collect_rows(db, FUNCTION_LINES, [*key, run_id], |row| {
            Ok((row.get("line")?, row.get("line_offset")?))
        })?;
        if let Some((line, offset)) =
            lines.into_iter().find(|&(line, offset)| line > 0 && line >= offset)
        {
            return Ok(Some(line - offset));
        }
    }
    Ok(None)
}

/// Every call that the function has in a run's build, if those were listed.
fn calls(db: &Connection, function: &Function, run_id: i64) -> Result<Option<BTreeSet<Anchor>>> {
    let sql = "SELECT anchors FROM run_module CROSS JOIN call_list USING (build_key)
               WHERE run_id = ? AND function_key = ?";
    let mut select = db.prepare_cached(sql)?;
    let encoded: Option<Vec<u8>> =
        select.query_row([run_id, function.keys[0]], |row| row.get(0)).optional()?;
    Ok(encoded.map(|bytes| call_lists::decode(&bytes)))
}

/// Its profiled frames, in which the column stands for the callee that is not known.
fn frames(db: &Connection, function: &Function, run_id: i64) -> Result<BTreeSet<Anchor>> {
    collect_rows(db, FUNCTION_LINES, [function.keys[0], run_id], |row| {
        let column: u32 = row.get("column_number")?;
        Ok(((row.get("line_offset")?, column), Guid(column.into())))
    })
}
