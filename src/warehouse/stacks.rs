//! The table of call stacks: each is stored once, as a JSON array of callsite keys.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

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
        text.clear();
        text.push(b'[');
        for &callsite in stack {
            text.extend_from_slice(&self.pieces[callsite as usize]);
        }
        text.pop_if(|last| *last == b',');
        text.push(b']');
    }
}

/// The callsite keys in a stored stack. A JSON parser would take most of an export's time.
fn parse(text: &[u8], keys: &mut Vec<u32>) {
    keys.clear();
    let mut key = 0u32;
    for byte in text {
        if byte.is_ascii_digit() {
            key = key.wrapping_mul(10).wrapping_add(u32::from(byte - b'0'));
        } else if key != 0 {
            keys.push(std::mem::take(&mut key));
        }
    }
}

fn hex(id: StackId) -> [u8; 16] {
    std::array::from_fn(|digit| b"0123456789abcdef"[(id.0 >> (60 - 4 * digit)) as usize & 15])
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
    let last_key: i64 =
        db.query_row("SELECT coalesce(max(stack_key), 0) FROM call_stack", [], |row| row.get(0))?;
    let mut find = db.prepare_cached("SELECT stack_key FROM call_stack WHERE stack_id = ?")?;
    let (mut keys, mut new) = (Vec::with_capacity(ids.len()), Vec::new());
    for (index, id) in ids.iter().enumerate() {
        let known = match last_key {
            0 => None,
            _ => find.query_row([ValueRef::Text(&hex(*id))], |row| row.get(0)).optional()?,
        };
        keys.push(known.unwrap_or_else(|| {
            new.push(index);
            last_key + new.len() as i64
        }));
    }
    let mut text = Vec::new();
    bulk::insert(db, "call_stack", 5, &new, |row, &index| {
        let stack = describe(index);
        speller.spell(stack.callsites, &mut text);
        row.push(keys[index])?;
        row.push(ValueRef::Text(&hex(ids[index])))?;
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
