//! What call stacks and sample contexts share: a row per content id, with a JSON array of keys.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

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

/// The keys that one batch of runs has met in one table, which spares most searches of its index.
#[derive(Debug, Default)]
pub struct KnownKeys {
    /// Pairs of an id and its key, in ascending order of id.
    keys: Vec<(u64, u32)>,
    /// Changes when another connection has written, and perhaps given keys to other rows.
    data_version: i64,
}

impl KnownKeys {
    /// At most this many are remembered, so that memory does not grow with the history.
    const MOST: usize = 1 << 21;

    /// The key of each id, and the positions of the ids that the caller must insert under theirs.
    ///
    /// `ids` must ascend. If the caller's transaction fails, `self` must not be used again.
    pub fn assign(
        &mut self,
        db: &Connection,
        table: &str,
        id_column: &str,
        ids: impl Iterator<Item = u64>,
    ) -> Result<(Vec<i64>, Vec<usize>)> {
        let sql = format!(
            "SELECT (SELECT coalesce(max(rowid), 0) FROM {table}), data_version
             FROM pragma_data_version"
        );
        let (last_key, data_version): (i64, i64) = db.query_row(&sql, [], |row| row.try_into())?;
        if self.data_version != data_version {
            self.data_version = data_version;
            self.keys.clear();
        }
        let knows_all = self.keys.len() as i64 == last_key;
        let mut find =
            db.prepare_cached(&format!("SELECT rowid FROM {table} WHERE {id_column} = ?"))?;
        let mut keys = Vec::new();
        let mut new = Vec::new();
        let mut learnt = Vec::new();
        let mut known = self.keys.iter().peekable();
        for (index, id) in ids.enumerate() {
            while known.next_if(|(other, _)| *other < id).is_some() {}
            if let Some((_, key)) = known.next_if(|(other, _)| *other == id) {
                keys.push(i64::from(*key));
                continue;
            }
            let stored = if knows_all {
                None
            } else {
                find.query_row([ValueRef::Text(&hex(id))], |row| row.get(0)).optional()?
            };
            let key = match stored {
                Some(key) => key,
                None => {
                    new.push(index);
                    last_key + new.len() as i64
                }
            };
            keys.push(key);
            if let Ok(key) = u32::try_from(key) {
                learnt.push((id, key));
            }
        }
        self.remember(learnt);
        Ok((keys, new))
    }

    fn remember(&mut self, learnt: Vec<(u64, u32)>) {
        if self.keys.len() + learnt.len() > Self::MOST {
            return;
        }
        self.keys.reserve_exact(Self::MOST - self.keys.len());
        self.keys.extend(learnt);
        // The stable sort is quick here, because it merges the two ascending halves.
        self.keys.sort_by_key(|(id, _)| *id);
    }
}
