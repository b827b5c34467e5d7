//! Trunks: the outer callers that several stacks share, and that are stored once for them.

use rusqlite::{CachedStatement, Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use crate::base::chain_stacks::ChainStacks;
use crate::error::Result;
use crate::warehouse::damaged;
use crate::warehouse::dictionary::key_lists;

/// A shorter trunk would save less than its key costs.
const SHORTEST_TRUNK: usize = 4;
/// Storing and fetching a row costs about as much as this many callsites.
const ROW_COST: usize = 60;

/// Returns the trunks, and for each stack the index of its own. Stacks are leaf first.
///
/// In order from the root, a stack joins the group before it, unless the callsites that the group
/// would no longer share cost more than another trunk.
pub fn choose<'a>(
    stacks: &[&'a [u32]],
    callsite_count: usize,
) -> (Vec<&'a [u32]>, Vec<Option<u32>>) {
    let sorted = ChainStacks::of_leaf_first(callsite_count, stacks.iter().copied());
    let mut trunks = Vec::new();
    let mut trunk_of_stack = vec![None; stacks.len()];
    let mut close = |group: &[u32], length: usize| {
        if group.len() > 1 && length >= SHORTEST_TRUNK {
            group
                .iter()
                .for_each(|&member| trunk_of_stack[member as usize] = Some(trunks.len() as u32));
            let stack = stacks[group[0] as usize];
            trunks.push(&stack[stack.len() - length..]);
        }
    };
    let mut group = Vec::new();
    let mut length: usize = 0;
    sorted.walk(&sorted.sorted(), |stack, shared| {
        let lost = length.saturating_sub(shared) * group.len().saturating_sub(1);
        if shared < SHORTEST_TRUNK || lost > shared + ROW_COST {
            close(&group, length);
            group.clear();
        }
        length = if group.is_empty() { stacks[stack as usize].len() } else { length.min(shared) };
        group.push(stack);
    });
    close(&group, length);
    (trunks, trunk_of_stack)
}

/// Reads each trunk once.
pub struct TrunkCache<'db> {
    select: CachedStatement<'db>,
    /// Where the callsites of each trunk are in `callsites`.
    ranges: FxHashMap<i64, (u32, u32)>,
    callsites: Vec<u32>,
    parsed: Vec<u32>,
}

impl<'db> TrunkCache<'db> {
    /// Past this many callsites it starts afresh, which bounds its memory.
    const MOST_CALLSITES: usize = 1 << 22;

    pub fn new(db: &'db Connection) -> Result<Self> {
        let select = db.prepare_cached("SELECT callsites FROM stack_trunk WHERE trunk_key = ?")?;
        Ok(Self { select, ranges: FxHashMap::default(), callsites: Vec::new(), parsed: Vec::new() })
    }

    /// The keys of its callsites, leaf first.
    pub fn callsites(&mut self, trunk_key: i64) -> Result<&[u32]> {
        if let Some(&(start, end)) = self.ranges.get(&trunk_key) {
            return Ok(&self.callsites[start as usize..end as usize]);
        }
        let parse = |row: &rusqlite::Row<'_>| {
            key_lists::parse(row.get_ref(0)?.as_bytes()?, &mut self.parsed);
            Ok(())
        };
        let found = self.select.query_row([trunk_key], parse).optional()?;
        found.ok_or_else(|| damaged(format!("stack trunk {trunk_key} is missing")))?;
        if self.callsites.len() > Self::MOST_CALLSITES {
            self.callsites.clear();
            self.ranges.clear();
        }
        let start = self.callsites.len() as u32;
        self.callsites.extend_from_slice(&self.parsed);
        self.ranges.insert(trunk_key, (start, self.callsites.len() as u32));
        Ok(&self.parsed)
    }
}
