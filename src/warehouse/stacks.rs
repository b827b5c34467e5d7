//! The table of call stacks: each is stored once, as a JSON array of callsite keys.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::key_lists::{self, hex, parse};
use super::{bulk, damaged};
use crate::error::Result;
use crate::model::ids::StackId;
use crate::model::ragged::Ragged;

/// Spells stacks as the text that is stored.
#[derive(Debug, Default)]
pub struct StackSpeller {
    /// Per callsite, `key,` and then `0,` for each further frame.
    pieces: Ragged<u8>,
}

impl StackSpeller {
    pub fn push_callsite(&mut self, key: i64, frame_count: usize) {
        self.pieces.push(format!("{key},{}", "0,".repeat(frame_count - 1)).into_bytes());
    }

    pub fn spell(&self, stack: &[u32], text: &mut Vec<u8>) {
        key_lists::spell(stack.iter().map(|&callsite| &self.pieces[callsite as usize]), text);
    }
}

/// What is stored about a new stack besides its id.
pub struct NewStack<'a> {
    pub callsites: &'a [u32],
    pub leaf_key: Option<i64>,
    pub owner_key: Option<i64>,
}

/// The key of each stack, and how many were new. `describe` is asked about those only.
///
/// `ids` should ascend, so that the index is visited in order.
pub fn intern<'a>(
    db: &Connection,
    ids: &[StackId],
    speller: &StackSpeller,
    describe: impl Fn(usize) -> NewStack<'a>,
) -> Result<(Vec<i64>, usize)> {
    let (keys, new) = key_lists::assign(db, "call_stack", "stack_id", ids.iter().map(|id| id.0))?;
    let mut text = Vec::new();
    bulk::insert(db, "call_stack", 5, &new, |row, &index| {
        let stack = describe(index);
        speller.spell(stack.callsites, &mut text);
        row.push(keys[index])?;
        row.push(ValueRef::Text(&hex(ids[index].0)))?;
        row.push(stack.leaf_key)?;
        row.push(stack.owner_key)?;
        row.push(ValueRef::Text(&text))
    })?;
    Ok((keys, new.len()))
}

/// Calls `visit` with the position in `keys`, and the callsite keys, of each stack.
/// `keys` must ascend.
pub fn for_each(
    db: &Connection,
    keys: &[i64],
    mut visit: impl FnMut(usize, &[u32]) -> Result<()>,
) -> Result<()> {
    /// Stepping over this many rows is cheaper than a new search.
    const NEAR: i64 = 16;
    let sql = "SELECT stack_key, callsites FROM _export_stacks WHERE stack_key BETWEEN ? AND ? ORDER BY stack_key";
    let mut scan = db.prepare_cached(sql)?;
    let (mut next, mut callsites) = (0, Vec::new());
    for near in keys.chunk_by(|a, b| b.saturating_sub(*a) <= NEAR) {
        let end = next + near.len();
        let mut rows = scan.query([near[0], keys[end - 1]])?;
        while let Some(row) = rows.next()? {
            if next < end && row.get::<_, i64>(0)? == keys[next] {
                parse(row.get_ref(1)?.as_bytes().map_err(rusqlite::Error::from)?, &mut callsites);
                visit(next, &callsites)?;
                next += 1;
            }
        }
        if next < end {
            return Err(damaged(format!("call stack {} is missing", keys[next])));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_stands_at_the_depth_of_its_first_frame() {
        let mut speller = StackSpeller::default();
        speller.push_callsite(120, 3);
        speller.push_callsite(7, 1);
        let (mut text, mut keys) = (Vec::new(), Vec::new());
        speller.spell(&[0, 1, 0], &mut text);
        assert_eq!(text, b"[120,0,0,7,120,0,0]");
        parse(&text, &mut keys);
        assert_eq!(keys, [120, 7, 120]);
        speller.spell(&[], &mut text);
        assert_eq!(text, b"[]");
    }
}
