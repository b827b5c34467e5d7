//! What call stacks and sample contexts share: a row per content id, with a JSON array of keys.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;

/// The keys in a stored array, without its zeros. A JSON parser would take most of an export's time.
pub fn parse(text: &[u8], keys: &mut Vec<u32>) {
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

/// Makes `text` an array of `pieces`, each of which ends in a comma.
pub fn spell<'a>(pieces: impl Iterator<Item = &'a [u8]>, text: &mut Vec<u8>) {
    text.clear();
    text.push(b'[');
    pieces.for_each(|piece| text.extend_from_slice(piece));
    text.pop_if(|last| *last == b',');
    text.push(b']');
}

pub fn hex(id: u64) -> [u8; 16] {
    std::array::from_fn(|digit| b"0123456789abcdef"[(id >> (60 - 4 * digit)) as usize & 15])
}

/// The key of each id, and the positions of the ids that the caller must insert under theirs.
///
/// `ids` must be distinct, and should ascend, so that the index is visited in order.
pub fn assign(
    db: &Connection,
    table: &str,
    id_column: &str,
    ids: impl Iterator<Item = u64>,
) -> Result<(Vec<i64>, Vec<usize>)> {
    let last_key: i64 =
        db.query_row(&format!("SELECT coalesce(max(rowid), 0) FROM {table}"), [], |row| {
            row.get(0)
        })?;
    let mut find =
        db.prepare_cached(&format!("SELECT rowid FROM {table} WHERE {id_column} = ?"))?;
    let (mut keys, mut new) = (Vec::new(), Vec::new());
    for (index, id) in ids.enumerate() {
        let known = match last_key {
            0 => None,
            _ => find.query_row([ValueRef::Text(&hex(id))], |row| row.get(0)).optional()?,
        };
        keys.push(known.unwrap_or_else(|| {
            new.push(index);
            last_key + new.len() as i64
        }));
    }
    Ok((keys, new))
}
