//! Undrift as `-memprof-salvage-stale-profile` does it: the profile's own calls against the
//! direct calls of IR, by their longest common subsequence.

use super::moves::{FunctionMove, Moves};
use crate::model::code::calls::{ALLOCATOR, Anchor, CallLists, Position, is_operator_new};
use crate::model::ids::Guid;

/// The search keeps a row per difference, so its memory grows with the square of this.
pub const MOST_DIFFERENCES: usize = 10_000;

/// `calls` are the direct ones: a symbol, and its inline chain from the innermost.
/// Fails with a function whose two lists are too different.
pub fn moves<'a>(
    profile: &CallLists,
    calls: impl Iterator<Item = (&'a str, &'a [Position])>,
) -> Result<Moves, Guid> {
    let mut target = CallLists::default();
    for (symbol, chain) in calls {
        let (mut callee, mut allocates) = (Guid::of_symbol(symbol), is_operator_new(symbol));
        for (level, position) in chain.iter().enumerate() {
            allocates &=
                level == 0 || profile.0.get(&callee).is_none_or(|list| list.anchors.is_empty());
            let anchor = (position.place(), if allocates { ALLOCATOR } else { callee });
            target.0.entry(position.function).or_default().anchors.insert(anchor);
            callee = position.function;
        }
    }
    let mut moves = Moves::default();
    for (function, old) in &profile.0 {
        let Some(new) = target.0.get(function) else { continue };
        let [old, new] = [old, new].map(|list| Vec::from_iter(list.anchors.iter().copied()));
        let mut moved = FunctionMove::default();
        for (x, y) in common_subsequence(&old, &new).ok_or(*function)? {
            moved.places.entry(old[x].0).or_insert(new[y].0);
        }
        moves.functions.insert(*function, moved);
    }
    Ok(moves)
}

/// Myers' greedy search, whose ties fall as LLVM's do. The pairs come last first.
fn common_subsequence(old: &[Anchor], new: &[Anchor]) -> Option<Vec<(usize, usize)>> {
    // Entry `i` of row `d` is the furthest x on the diagonal x - y = 2i - d.
    let mut rows: Vec<Vec<u32>> = Vec::new();
    // Where the run of equal callees starts, and which entry of the row before leads there.
    let enter = |before: Option<&Vec<u32>>, i: usize| match before {
        None => (0, 0),
        Some(row) if i == 0 || i < row.len() && row[i - 1] < row[i] => (row[i] as usize, i),
        Some(row) => (row[i - 1] as usize + 1, i - 1),
    };
    for d in 0..=MOST_DIFFERENCES {
        let mut row = Vec::with_capacity(d + 1);
        for mut i in 0..=d {
            let (mut x, _) = enter(rows.last(), i);
            while old.get(x).zip(new.get(x + d - 2 * i)).is_some_and(|(a, b)| a.1 == b.1) {
                x += 1;
            }
            row.push(x as u32);
            if x >= old.len() && x + d - 2 * i >= new.len() {
                rows.push(row);
                let mut pairs = Vec::new();
                while let Some(row) = rows.pop() {
                    let (start, previous) = enter(rows.last(), i);
                    pairs.extend(
                        (start..row[i] as usize).rev().map(|x| (x, x + rows.len() - 2 * i)),
                    );
                    i = previous;
                }
                return Some(pairs);
            }
        }
        rows.push(row);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_fall_as_in_llvm() {
        let pairs = |old: &str, new: &str| {
            let [old, new] = [old, new].map(|callees| {
                callees.bytes().map(|callee| ((0, 0), Guid(callee.into()))).collect::<Vec<_>>()
            });
            common_subsequence(&old, &new).unwrap()
        };
        assert_eq!(
            [pairs("A", "AA"), pairs("AA", "A"), pairs("AB", "BA")],
            [[(0, 0)], [(0, 0)], [(1, 0)]]
        );
    }
}
