//! Carries the lines of an older build over to the latest build that has their function.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension};

use super::Function;
use crate::error::Result;
use crate::model::code::calls::Anchor;
use crate::model::ids::Guid;
use crate::pgo::undrift::align::align;
use crate::warehouse::collect_rows;
use crate::warehouse::heap::call_lists;

/// How far the lines from each offset on have moved.
pub struct Shifts(BTreeMap<u32, u32>);

impl Shifts {
    pub fn since(db: &Connection, function: &Function, old_run_id: i64) -> Result<Self> {
        let runs = [old_run_id, function.run_id];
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
    let sql = include_str!("../../../queries/internal/function_lines.sql");
    collect_rows(db, sql, [function.keys[0], run_id], |row| {
        let column: u32 = row.get("column_number")?;
        Ok(((row.get("line_offset")?, column), Guid(column.into())))
    })
}
