//! What call stacks and sample contexts share: a row per content id, with a JSON array of keys.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use crate::error::Result;

/// The keys in a stored array, without its zeros. A JSON parser would take most of an export's time.
pub fn parse(text: &[u8], keys: &mut Vec<u32>) {
    keys.resize(text.len(), 0);
    let mut key = 0u32;
    let mut count = 0;
    // The loop has no branch that depends on the text, because the processor could not predict it.
    // The key so far is always written, and is kept by counting it when a separator follows.
    for byte in text {
        let digit = u32::from(byte.wrapping_sub(b'0'));
        let is_separator = digit > 9;
        keys[count] = key;
        count += usize::from(is_separator & (key != 0));
        let longer_key = key.wrapping_mul(10).wrapping_add(digit);
        key = std::hint::select_unpredictable(is_separator, 0, longer_key);
    }
    keys.truncate(count);
}

/// Appends an array of the elements that `fill` appends, each with a comma.
pub fn encode(text: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    text.push(b'[');
    fill(text);
    text.pop_if(|last| *last == b',');
    text.push(b']');
}

/// An id as it is stored, without the allocation that `format!` would make.
pub fn hex(id: u64) -> [u8; 16] {
    std::array::from_fn(|digit| b"0123456789abcdef"[(id >> (60 - 4 * digit)) as usize & 15])
}

/// The keys of the ids that one batch of runs has met in one table. They spare most searches of
/// its index.
#[derive(Debug, Default)]
pub struct KnownKeys(FxHashMap<u64, i64>);

/// At most this many stacks are remembered, so that memory does not grow with the batch. It is what
/// a hash table with 2^21 slots holds.
pub const MOST_REMEMBERED: usize = 7 << 18;

impl KnownKeys {
    /// The key of each id, and the positions of the ids that the caller must insert under theirs.
    ///
    /// `ids` must be distinct, and are quickest in ascending order. `self` must not be used again
    /// if the caller's transaction fails, or after another connection has written.
    pub fn assign(
        &mut self,
        db: &Connection,
        table: &str,
        id_column: &str,
        ids: impl Iterator<Item = u64>,
    ) -> Result<(Vec<i64>, Vec<usize>)> {
        let last_key = last_key(db, table)?;
        let knows_all = self.0.len() as i64 == last_key;
        let mut find =
            db.prepare_cached(&format!("SELECT rowid FROM {table} WHERE {id_column} = ?"))?;
        let mut keys = Vec::new();
        let mut new = Vec::new();
        for (position, id) in ids.enumerate() {
            let mut stored = self.0.get(&id).copied();
            if stored.is_none() && !knows_all {
                stored = find.query_row([ValueRef::Text(&hex(id))], |row| row.get(0)).optional()?;
            }
            let key = stored.unwrap_or_else(|| {
                new.push(position);
                last_key + new.len() as i64
            });
            keys.push(key);
            if self.0.len() < MOST_REMEMBERED {
                self.0.insert(id, key);
            }
        }
        Ok((keys, new))
    }
}

/// SQLite gives the next row of `table` the key after this one.
pub fn last_key(db: &Connection, table: &str) -> Result<i64> {
    let sql = format!("SELECT coalesce(max(rowid), 0) FROM {table}");
    Ok(db.prepare_cached(&sql)?.query_row([], |row| row.get(0))?)
}
