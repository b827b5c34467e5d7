//! Pairs the calls of a function in an old build with its calls in a new one.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::code::calls::Anchor;
use crate::model::ids::Guid;

/// Bounds time and memory. Past it, a call is compared only with those of about its own rank.
const MOST_CANDIDATES: usize = 2_000_000;

/// For each of `old`, the index of its partner in `new`. Both are sorted.
pub fn align(old: &[Anchor], new: &[Anchor]) -> Vec<Option<usize>> {
    if old.iter().map(|anchor| anchor.1).eq(new.iter().map(|anchor| anchor.1)) {
        return (0..old.len()).map(Some).collect();
    }
    // One build may have lost calls to the optimizer, and yet nothing has moved.
    let unmoved: Vec<Option<usize>> =
        old.iter().map(|anchor| new.binary_search(anchor).ok()).collect();
    if unmoved.iter().all(Option::is_some) {
        return unmoved;
    }

    let mut partners = heaviest_pairing(old, new);
    let mut is_taken = vec![false; new.len()];
    partners.iter().flatten().for_each(|&index| is_taken[index] = true);
    // A callee that is left over just once on each side is a statement that has moved.
    let left = by_callee(new, |index| !is_taken[index]);
    for (callee, olds) in by_callee(old, |index| partners[index].is_none()) {
        if let ([index], Some([partner])) = (&olds[..], left.get(&callee).map(Vec::as_slice)) {
            partners[*index] = Some(*partner);
        }
    }
    partners
}

fn by_callee(anchors: &[Anchor], is_wanted: impl Fn(usize) -> bool) -> FxHashMap<Guid, Vec<usize>> {
    let mut indexes = FxHashMap::<Guid, Vec<usize>>::default();
    for index in (0..anchors.len()).filter(|index| is_wanted(*index)) {
        indexes.entry(anchors[index].1).or_default().push(index);
    }
    indexes
}

/// Similar columns, and neighbours at the same distance, tell equal callees apart.
fn weight(old: &[Anchor], new: &[Anchor], (i, j): (usize, usize)) -> u64 {
    let distance = |anchors: &[Anchor], index: usize, step: isize| {
        let (((line, column), _), ((other_line, other_column), _)) =
            (anchors[index], anchors.get(index.checked_add_signed(step)?)?);
        Some((other_line.wrapping_sub(line), other_column.wrapping_sub(column)))
    };
    let alike = [-1, 1].into_iter().filter(|&step| {
        distance(old, i, step).is_some() && distance(old, i, step) == distance(new, j, step)
    });
    u64::from(64 - old[i].0.1.abs_diff(new[j].0.1).min(16)) + 16 * alike.count() as u64
}

/// The order-preserving pairing of equal callees with the greatest weight.
fn heaviest_pairing(old: &[Anchor], new: &[Anchor]) -> Vec<Option<usize>> {
    /// The weight of the best pairing that ends in a pair, and that pair's number from 1. A tie goes
    /// to the earlier old call, since it is the last of several that becomes a loop and vanishes.
    type Best = (u64, Reverse<u32>);
    let (olds, news) = (by_callee(old, |_| true), by_callee(new, |_| true));
    let window = (MOST_CANDIDATES / old.len().max(1)).max(2);
    // A Fenwick tree, which gives the best pairing among those that end before some new call.
    let mut tree: Vec<Best> = vec![Best::default(); new.len() + 1];
    let best_before = |tree: &[Best], end: usize| {
        let nodes = std::iter::successors(Some(end), |node| Some(node & node.checked_sub(1)?));
        nodes.map(|node| tree[node]).max().unwrap_or_default()
    };
    let mut pairs: Vec<[u32; 3]> = Vec::new();
    for (i, (_, callee)) in old.iter().enumerate() {
        let Some(candidates) = news.get(callee) else { continue };
        let rank = olds[callee].partition_point(|other| *other < i) * candidates.len()
            / olds[callee].len();
        let first = rank.saturating_sub(window / 2).min(candidates.len().saturating_sub(window));
        // Backwards, so that no pairing uses this call twice.
        for &j in candidates[first..].iter().take(window).rev() {
            let (before, Reverse(previous)) = best_before(&tree, j);
            pairs.push([i as u32, j as u32, previous]);
            let (best, mut node) =
                ((before + weight(old, new, (i, j)), Reverse(pairs.len() as u32)), j + 1);
            while node < tree.len() {
                tree[node] = tree[node].max(best);
                node += node & node.wrapping_neg();
            }
        }
    }
    let (mut partners, (_, Reverse(mut pair))) =
        (vec![None; old.len()], best_before(&tree, new.len()));
    while let Some(&[i, j, previous]) = (pair as usize).checked_sub(1).map(|index| &pairs[index]) {
        (partners[i as usize], pair) = (Some(j as usize), previous);
    }
    partners
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchors(calls: &[(u32, u32, u64)]) -> Vec<Anchor> {
        calls.iter().map(|&(line, column, callee)| ((line, column), Guid(callee))).collect()
    }

    #[test]
    fn columns_and_neighbours_choose_among_equal_callees() {
        let old = anchors(&[(1, 9, 7), (2, 3, 8)]);
        assert_eq!(align(&old, &anchors(&[(2, 9, 7), (3, 30, 7), (4, 3, 8)])), [Some(0), Some(2)]);
        assert_eq!(align(&old, &anchors(&[(2, 9, 7), (5, 9, 7), (6, 3, 8)])), [Some(1), Some(2)]);
    }

    #[test]
    fn of_two_recursions_it_is_the_second_that_became_a_loop() {
        assert_eq!(
            align(&anchors(&[(6, 9, 7), (7, 9, 7)]), &anchors(&[(7, 9, 7)])),
            [Some(0), None]
        );
    }

    #[test]
    fn a_moved_statement_is_found() {
        let (old, new) = (
            anchors(&[(1, 1, 7), (2, 1, 8), (3, 1, 9)]),
            anchors(&[(1, 1, 8), (2, 1, 9), (3, 1, 7)]),
        );
        assert_eq!(align(&old, &new), [Some(2), Some(0), Some(1)]);
    }

    #[test]
    fn fifty_thousand_equal_calls_align() {
        let old: Vec<Anchor> = (0..50_000).map(|line| ((line, 1 + line % 40), Guid(7))).collect();
        let inserted = [((0, 77), Guid(7)), ((1, 77), Guid(7))];
        let new: Vec<Anchor> = inserted
            .into_iter()
            .chain(old.iter().map(|((line, column), callee)| ((line + 2, *column), *callee)))
            .collect();
        assert!(align(&old, &new).into_iter().eq((2..50_002).map(Some)));
    }
}
