//! Trunks: the outer callers that several stacks share, and that are stored once for them.

use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use crate::base::chain_stacks::ChainStacks;
use crate::error::Result;
use crate::warehouse::damaged;
use crate::warehouse::dictionary::key_lists;

/// A shorter trunk would save less than its key costs.
const SHORTEST_TRUNK: usize = 4;
/// Storing and fetching a row costs about as much as this many callsites.
const ROW_COST: usize = 20;

/// A node of the tree of calls at which stacks branch, on the path to the current stack.
struct Branch {
    depth: usize,
    /// Where its stacks begin among those that wait for a trunk.
    first: usize,
    /// How many callsites its stacks repeat, because no deeper branch became a trunk.
    repeated: usize,
}

#[derive(Default)]
struct Chooser<'a> {
    stacks: &'a [&'a [u32]],
    branches: Vec<Branch>,
    waiting: Vec<u32>,
    trunks: Vec<&'a [u32]>,
    trunk_of_stack: Vec<Option<u32>>,
}

/// Returns the trunks, and for each stack the index of its own. Stacks are leaf first.
///
/// It walks the tree of calls from the leaves towards the root, and shares a run of callers once
/// repeating it costs more than a row for it.
pub fn choose<'a>(
    stacks: &'a [&'a [u32]],
    callsite_count: usize,
) -> (Vec<&'a [u32]>, Vec<Option<u32>>) {
    let sorted = ChainStacks::of_leaf_first(callsite_count, stacks.iter().copied());
    let trunk_of_stack = vec![None; stacks.len()];
    let mut chooser = Chooser { stacks, trunk_of_stack, ..Chooser::default() };
    sorted.walk(&sorted.sorted(), |stack, shared| {
        chooser.climb_to(shared);
        let depth = stacks[stack as usize].len();
        chooser.branches.push(Branch { depth, first: chooser.waiting.len(), repeated: 0 });
        chooser.waiting.push(stack);
    });
    chooser.climb_to(0);
    (chooser.trunks, chooser.trunk_of_stack)
}

impl Chooser<'_> {
    /// Decides on each branch that is deeper than `depth`.
    fn climb_to(&mut self, depth: usize) {
        while let Some(mut branch) = self.branches.pop_if(|branch| branch.depth > depth) {
            let parent_depth = self.branches.last().map_or(0, |parent| parent.depth).max(depth);
            let count = self.waiting.len() - branch.first;
            if count > 1 {
                branch.repeated += count * (branch.depth - parent_depth);
                if branch.depth >= SHORTEST_TRUNK && branch.repeated > branch.depth + ROW_COST {
                    self.make_trunk(&branch);
                    branch.repeated = 0;
                }
            }
            match self.branches.last_mut() {
                Some(parent) if parent.depth == parent_depth => parent.repeated += branch.repeated,
                _ => self.branches.push(Branch { depth: parent_depth, ..branch }),
            }
        }
    }

    fn make_trunk(&mut self, branch: &Branch) {
        let stack = self.stacks[self.waiting[branch.first] as usize];
        for member in self.waiting.drain(branch.first..) {
            self.trunk_of_stack[member as usize] = Some(self.trunks.len() as u32);
        }
        self.trunks.push(&stack[stack.len() - branch.depth..]);
    }
}

/// Reads each trunk once.
#[derive(Default)]
pub struct TrunkCache {
    /// Where the callsites of each trunk are in `callsites`.
    ranges: FxHashMap<i64, (u32, u32)>,
    callsites: Vec<u32>,
    parsed: Vec<u32>,
}

impl TrunkCache {
    /// Past this many callsites it starts afresh, which bounds its memory.
    const MOST_CALLSITES: usize = 1 << 22;

    /// The keys of its callsites, leaf first.
    pub fn callsites(&mut self, db: &Connection, trunk_key: i64) -> Result<&[u32]> {
        if let Some(&(start, end)) = self.ranges.get(&trunk_key) {
            return Ok(&self.callsites[start as usize..end as usize]);
        }
        let parse = |row: &rusqlite::Row<'_>| {
            key_lists::parse(row.get_ref(0)?.as_bytes()?, &mut self.parsed);
            Ok(())
        };
        let mut select =
            db.prepare_cached("SELECT callsites FROM stack_trunk WHERE trunk_key = ?")?;
        let found = select.query_row([trunk_key], parse).optional()?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stack_ends_with_its_trunk_and_most_callsites_are_shared() {
        // Ten calls from the root, each with 50 more below it, and then 100 leaves.
        let stack =
            |number: u32| [vec![10 + number % 100], vec![number / 100; 50], vec![0]].concat();
        let stacks = Vec::from_iter((0..1000).map(stack).chain([vec![0], vec![]]));
        let stacks = Vec::from_iter(stacks.iter().map(Vec::as_slice));
        let (trunks, trunk_of_stack) = choose(&stacks, 110);
        assert_eq!(Vec::from_iter(trunks.iter().map(|trunk| trunk.len())), [51; 10]);
        for (stack, trunk) in stacks.iter().zip(trunk_of_stack) {
            assert!(trunk.map_or(stack.len() < 2, |trunk| stack.ends_with(trunks[trunk as usize])));
        }
    }
}
