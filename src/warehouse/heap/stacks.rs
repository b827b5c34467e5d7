//! The table of call stacks: each is stored once, as a JSON array of callsite keys.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::base::ragged::Ragged;
use crate::error::Result;
use crate::model::ids::StackId;
use crate::warehouse::damaged;
use crate::warehouse::dictionary::key_lists::{self, hex, parse};
use crate::warehouse::file::bulk;

/// Spells stacks as the text that is stored.
#[derive(Debug)]
pub struct StackEncoder {
    /// Per callsite, `key,` and then `0,` for each further frame.
    pieces: Ragged<u8>,
}

impl StackEncoder {
    /// Stacks will be indexes into these callsites, each a key and its number of frames.
    pub fn new(callsites: impl Iterator<Item = (i64, usize)>) -> Self {
        let mut pieces = Ragged::default();
        for (key, frames) in callsites {
            pieces.push(format!("{key},{}", "0,".repeat(frames - 1)).into_bytes());
        }
        Self { pieces }
    }

    fn encode(&self, stack: &[u32], text: &mut Vec<u8>) {
        key_lists::encode(text, |text| {
            stack.iter().for_each(|&callsite| self.pieces.append_to(text, callsite as usize))
        });
    }
}

/// Rows that are ready to be inserted, under the keys that follow the table's last.
#[derive(Debug, Default)]
pub struct NewStacks {
    /// The id, and the keys of the leaf and the owner.
    rows: Vec<(StackId, [Option<i64>; 2])>,
    texts: Ragged<u8>,
}

impl NewStacks {
    pub fn reserve(&mut self, count: usize) {
        self.rows.reserve(count);
        self.texts.reserve(count, 256 * count);
    }

    pub fn push(
        &mut self,
        id: StackId,
        encoder: &StackEncoder,
        stack: &[u32],
        leaf_and_owner: [Option<i64>; 2],
    ) {
        self.rows.push((id, leaf_and_owner));
        self.texts.push_with(|text| encoder.encode(stack, text));
    }

    pub fn insert(&self, db: &Connection) -> Result<()> {
        // Leaving the key to SQLite spares it a search.
        let columns = ["stack_id", "leaf_key", "owner_key", "callsites"];
        bulk::insert(
            db,
            "call_stack",
            &columns,
            self.rows.iter().enumerate(),
            |row, (index, (id, [leaf, owner]))| {
                row.push(ValueRef::Text(&hex(id.0)))?;
                row.push(leaf)?;
                row.push(owner)?;
                row.push(ValueRef::Text(&self.texts[index]))
            },
        )
    }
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
        let encoder = StackEncoder::new([(120, 3), (7, 1)].into_iter());
        let (mut text, mut keys) = (Vec::new(), Vec::new());
        encoder.encode(&[0, 1, 0], &mut text);
        assert_eq!(text, b"[120,0,0,7,120,0,0]");
        parse(&text, &mut keys);
        assert_eq!(keys, [120, 7, 120]);
        text.clear();
        encoder.encode(&[], &mut text);
        assert_eq!(text, b"[]");
    }
}
