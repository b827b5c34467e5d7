//! Undrift as `-memprof-salvage-stale-profile` does it: the profile's own calls against the
//! direct calls of IR, by their longest common subsequence.

use super::moves::{FunctionMove, Moves};
use crate::model::code::calls::{ALLOCATOR, Anchor, CallLists, InlineLevel, is_operator_new};
use crate::model::ids::Guid;

/// The search keeps a row per difference, so its memory grows with the square of this.
pub const MOST_DIFFERENCES: usize = 10_000;

/// `calls` are the direct ones: a symbol, and its inline chain from the innermost.
/// Fails with a function whose two lists are too different.
pub fn moves<'a>(
    profile: &CallLists,
    calls: impl Iterator<Item = (&'a str, &'a [InlineLevel])>,
) -> Result<Moves, Guid> {
    let target = call_lists(profile, calls);
    let mut moves = Moves::default();
    for (function, old) in &profile.0 {
        let Some(new) = target.0.get(function) else { continue };
        let old: Vec<Anchor> = old.anchors.iter().copied().collect();
        let new: Vec<Anchor> = new.anchors.iter().copied().collect();
        let mut moved = FunctionMove::default();
        for (old_index, new_index) in common_subsequence(&old, &new).ok_or(*function)? {
            let (from, _) = old[old_index];
            let (to, _) = new[new_index];
            moved.places.entry(from).or_insert(to);
        }
        moves.functions.insert(*function, moved);
    }
    Ok(moves)
}

/// The calls of the target, with allocators unnamed as they are in a profile.
fn call_lists<'a>(
    profile: &CallLists,
    calls: impl Iterator<Item = (&'a str, &'a [InlineLevel])>,
) -> CallLists {
    let is_profiled =
        |function| profile.0.get(&function).is_some_and(|list| !list.anchors.is_empty());
    let mut lists = CallLists::default();
    for (symbol, chain) in calls {
        let mut callee = Guid::of_symbol(symbol);
        let mut is_allocator = is_operator_new(symbol);
        for (level, position) in chain.iter().enumerate() {
            // An inlined function around `new` counts as the allocator, unless the profile has it.
            if is_allocator && level > 0 && is_profiled(callee) {
                is_allocator = false;
            }
            let anchor = (position.place(), if is_allocator { ALLOCATOR } else { callee });
            lists.0.entry(position.function).or_default().anchors.insert(anchor);
            callee = position.function;
        }
    }
    lists
}

/// The paths with `d` differences, where a path has used `x` old calls and `y` new ones.
/// Entry `i` is the furthest `x` on the diagonal `x - y = 2i - d`.
type Frontier = Vec<u32>;

/// Myers' greedy search, whose ties fall as LLVM's do. The pairs of indexes come last first.
fn common_subsequence(old: &[Anchor], new: &[Anchor]) -> Option<Vec<(usize, usize)>> {
    let mut rows: Vec<Frontier> = Vec::new();
    for differences in 0..=MOST_DIFFERENCES {
        let mut row = Frontier::with_capacity(differences + 1);
        for entry in 0..=differences {
            let (mut x, _) = enter(rows.last(), entry);
            let y = |x: usize| x + differences - 2 * entry;
            while let Some((_, old_callee)) = old.get(x)
                && let Some((_, new_callee)) = new.get(y(x))
                && old_callee == new_callee
            {
                x += 1;
            }
            row.push(x as u32);
            if x >= old.len() && y(x) >= new.len() {
                rows.push(row);
                return Some(walk_back(rows, entry));
            }
        }
        rows.push(row);
    }
    None
}

/// The `x` at which an entry's equal callees start, and the entry of the row before that leads there.
fn enter(row_before: Option<&Frontier>, entry: usize) -> (usize, usize) {
    let Some(row) = row_before else { return (0, 0) };
    let skips_new_call = entry == 0 || (entry < row.len() && row[entry - 1] < row[entry]);
    if skips_new_call {
        (row[entry] as usize, entry)
    } else {
        (row[entry - 1] as usize + 1, entry - 1)
    }
}

/// Collects the pairs on the path that ends in this entry of the last row.
fn walk_back(mut rows: Vec<Frontier>, mut entry: usize) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    while let Some(row) = rows.pop() {
        let differences = rows.len();
        let (start, previous) = enter(rows.last(), entry);
        for x in (start..row[entry] as usize).rev() {
            pairs.push((x, x + differences - 2 * entry));
        }
        entry = previous;
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_fall_as_in_llvm() {
        let anchors = |callees: &str| -> Vec<Anchor> {
            callees.bytes().map(|callee| ((0, 0), Guid(callee.into()))).collect()
        };
        let pairs = |old, new| common_subsequence(&anchors(old), &anchors(new)).unwrap();
        assert_eq!(
            [pairs("A", "AA"), pairs("AA", "A"), pairs("AB", "BA")],
            [[(0, 0)], [(0, 0)], [(1, 0)]]
        );
    }
}
