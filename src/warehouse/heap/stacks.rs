//! The table of call stacks: each is stored once, as a JSON array of callsite keys.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, params_from_iter};
use rustc_hash::FxHashMap;

use super::trunks::{self, TrunkCache};
use crate::base::ragged::Ragged;
use crate::base::threads::{self, Emit};
use crate::error::Result;
use crate::model::ids::{ContextId, StackId};
use crate::warehouse::dictionary::key_lists::{self, hex, parse};
use crate::warehouse::dictionary::summaries::{Summaries, Summary};
use crate::warehouse::file::bulk;
use crate::warehouse::{collect_rows, damaged};

/// A row of `call_stack`, apart from its callsites.
#[derive(Debug)]
pub struct StackRow {
    pub id: StackId,
    pub context_id: Option<ContextId>,
    /// As [`Summary::cells`] gives them.
    pub derived: [Option<i64>; Summary::COLUMNS.len()],
}

/// Rows of `call_stack` and `stack_trunk` that are ready to be appended.
#[derive(Debug, Default)]
pub struct NewStacks {
    rows: Vec<StackRow>,
    /// For each row, its callsites up to the trunk, and the index of that.
    texts: Ragged<u8>,
    trunk_of_row: Vec<Option<u32>>,
    trunks: Ragged<u8>,
}

impl NewStacks {
    /// Each stack consists of indexes into `callsites`, which are each a key and a number of frames.
    pub fn new(
        rows: Vec<StackRow>,
        stacks: &[&[u32]],
        callsites: impl Iterator<Item = (i64, usize)>,
    ) -> Self {
        // For each callsite, `key,` and then `0,` for each further frame.
        let mut pieces = Ragged::default();
        for (key, frames) in callsites {
            pieces.push(format!("{key},{}", "0,".repeat(frames - 1)).into_bytes());
        }
        let append = |text: &mut Vec<u8>, stack: &[u32]| {
            stack.iter().for_each(|&callsite| pieces.append_to(text, callsite as usize));
        };
        let (trunks, trunk_of_row) = trunks::choose(stacks, pieces.len());
        let mut new = Self { rows, ..Self::default() };
        for trunk in &trunks {
            new.trunks.push_with(|text| {
                append(text, trunk);
                text.pop();
                text.push(b']');
            });
        }
        for (stack, trunk) in stacks.iter().zip(&trunk_of_row) {
            new.texts.push_with(|text| match trunk {
                None => key_lists::encode(text, |text| append(text, stack)),
                Some(trunk) => {
                    text.push(b'[');
                    append(text, &stack[..stack.len() - trunks[*trunk as usize].len()]);
                }
            });
        }
        Self { trunk_of_row, ..new }
    }

    pub fn insert(&self, db: &Connection) -> Result<()> {
        let first_trunk = key_lists::last_key(db, "stack_trunk")? + 1;
        // Leaving the keys to SQLite spares it a search.
        bulk::insert(db, "stack_trunk", &["callsites"], self.trunks.iter(), |values, text| {
            values.push(ValueRef::Text(text))
        })?;
        let columns =
            [["stack_id", "context_id", "callsites", "trunk_key"], Summary::COLUMNS].concat();
        let rows = self.rows.iter().enumerate();
        bulk::insert(db, "call_stack", &columns, rows, |values, (index, row)| {
            values.push(ValueRef::Text(&hex(row.id.0)))?;
            values.push_bits(row.context_id.map(|id| id.0))?;
            values.push(ValueRef::Text(&self.texts[index]))?;
            values.push(self.trunk_of_row[index].map(|trunk| first_trunk + i64::from(trunk)))?;
            row.derived.iter().try_for_each(|cell| values.push(*cell))
        })
    }
}

/// The key of each stored stack among `ids`, of which there are `count`. The result may hold other
/// stacks too.
pub fn keys_by_id(
    db: &Connection,
    ids: impl Iterator<Item = u64>,
    count: usize,
) -> Result<FxHashMap<u64, u32>> {
    /// A search of the index costs about as much as reading this many of its entries in order.
    const SEARCH_COST: usize = 8;
    let stored = key_lists::last_key(db, "call_stack")? as usize;
    if count * SEARCH_COST < stored {
        let mut keys = FxHashMap::default();
        let mut find = db.prepare("SELECT stack_key FROM call_stack WHERE stack_id = ?")?;
        for id in ids {
            let key = find.query_row([ValueRef::Text(&hex(id))], |row| row.get::<_, u32>(0));
            keys.extend(key.optional()?.map(|key| (id, key)));
        }
        return Ok(keys);
    }
    // Filling the map afterwards, in one go, lets its cache misses overlap.
    let mut keys: Vec<(u64, u32)> = Vec::with_capacity(stored);
    let mut scan = db.prepare("SELECT stack_id, stack_key FROM call_stack")?;
    let id_column = scan.column_index("stack_id")?;
    let key_column = scan.column_index("stack_key")?;
    let mut rows = scan.query([])?;
    while let Some(row) = rows.next()? {
        let id = row.get_ref(id_column)?.as_str().ok();
        let id = id.and_then(|id| u64::from_str_radix(id, 16).ok());
        keys.push((id.ok_or_else(|| damaged("a stack has no id"))?, row.get(key_column)?));
    }
    Ok(keys.into_iter().collect())
}

pub fn id(db: &Connection, key: i64) -> Result<String> {
    let sql = "SELECT stack_id FROM call_stack WHERE stack_key = ?";
    Ok(db.prepare_cached(sql)?.query_row([key], |row| row.get(0))?)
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
    let sql = "SELECT stack_key, callsites, trunk_key FROM _export_stacks
               WHERE stack_key BETWEEN ? AND ? ORDER BY stack_key";
    let mut scan = db.prepare_cached(sql)?;
    let key_column = scan.column_index("stack_key")?;
    let callsites_column = scan.column_index("callsites")?;
    let trunk_column = scan.column_index("trunk_key")?;
    let mut trunks = TrunkCache::default();
    let mut next = 0;
    let mut callsites = Vec::new();
    for near in keys.chunk_by(|a, b| b.saturating_sub(*a) <= NEAR) {
        let end = next + near.len();
        let mut rows = scan.query([near[0], keys[end - 1]])?;
        while let Some(row) = rows.next()? {
            if next < end && row.get::<_, i64>(key_column)? == keys[next] {
                let text = row.get_ref(callsites_column)?.as_bytes();
                parse(text.map_err(rusqlite::Error::from)?, &mut callsites);
                if let Some(trunk_key) = row.get(trunk_column)? {
                    callsites.extend_from_slice(trunks.callsites(db, trunk_key)?);
                }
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

/// Derives the [`Summary::COLUMNS`] of every stack again.
pub fn update_all_summaries(db: &Connection) -> Result<()> {
    let sql = "SELECT stack_key FROM call_stack ORDER BY stack_key";
    let keys: Vec<i64> = collect_rows(db, sql, [], |row| row.get(0))?;
    update_summaries(db, &keys)
}

/// `keys` must ascend.
pub fn update_summaries(db: &Connection, keys: &[i64]) -> Result<()> {
    const STACKS_AT_ONCE: usize = 1 << 16;
    let columns = Summary::COLUMNS.join(", ");
    let mut update = db.prepare_cached(&format!(
        "UPDATE call_stack SET ({columns}) = (?1, ?2, ?3, ?4)
         WHERE stack_key = ?5 AND ({columns}) IS NOT (?1, ?2, ?3, ?4)"
    ))?;
    let mut summaries = Summaries::default();
    for keys in keys.chunks(STACKS_AT_ONCE) {
        for (key, summary) in keys.iter().zip(summarize(db, &mut summaries, keys)?) {
            update.execute(params_from_iter(summary.cells().into_iter().chain([Some(*key)])))?;
        }
    }
    Ok(())
}

/// What the names and wrapper patterns of the warehouse make of some stacks. `keys` must ascend.
pub fn summarize(db: &Connection, known: &mut Summaries, keys: &[i64]) -> Result<Vec<Summary>> {
    let mut summaries = Vec::with_capacity(keys.len());
    let mut parts = Vec::new();
    for_each(db, keys, |_, callsites| {
        parts.clear();
        for callsite in callsites {
            parts.push(known.of_callsite(db, (*callsite).into())?);
        }
        summaries.push(Summary::join(parts.iter()));
        Ok(())
    })?;
    Ok(summaries)
}

/// As [`for_each`], but `visit` runs on another thread while this one reads.
pub fn for_each_aside(
    db: &Connection,
    keys: &[i64],
    mut visit: impl FnMut(usize, &[u32]) + Send,
) -> Result<()> {
    const BATCH_STACKS: usize = 1024;
    const USUAL_DEPTH: usize = 64;
    const WAITING_BATCHES: usize = 8;
    let read_batches = |emit: Emit<'_, Ragged<u32>>| {
        let mut batch = Ragged::default();
        for_each(db, keys, |index, callsites| {
            if batch.len() == 0 {
                batch.reserve(BATCH_STACKS, BATCH_STACKS * USUAL_DEPTH);
            }
            batch.push_with(|items| items.extend_from_slice(callsites));
            if batch.len() == BATCH_STACKS || index + 1 == keys.len() {
                // Visiting cannot fail.
                let _ = emit(std::mem::take(&mut batch));
            }
            Ok(())
        })
    };
    let mut indexes = 0..;
    let (read, visited) = threads::pipeline(WAITING_BATCHES, read_batches, |batch| {
        batch.iter().zip(&mut indexes).for_each(|(stack, index)| visit(index, stack));
        Ok(())
    });
    read.and(visited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_stands_at_the_depth_of_its_first_frame() {
        let stacks: [&[u32]; 4] = [&[0, 1, 0], &[], &[&[0], &[1; 30][..]].concat(), &[1; 31]];
        let new = NewStacks::new(Vec::new(), &stacks, [(120, 3), (7, 1)].into_iter());
        let texts =
            Vec::from_iter(new.texts.iter().chain(new.trunks.iter()).map(String::from_utf8_lossy));
        let trunk = "7,".repeat(29) + "7]";
        assert_eq!(texts, ["[120,0,0,7,120,0,0]", "[]", "[120,0,0,", "[7,", &trunk]);
        let mut keys = Vec::new();
        parse(&new.texts[0], &mut keys);
        assert_eq!(keys, [120, 7, 120]);
    }
}
