//! Pairs the calls of a function in an old build with its calls in a new one.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::code::calls::Anchor;
use crate::model::ids::Guid;

/// Bounds time and memory. Past it, a call is compared only with calls of the same callee at about
/// the same relative position.
const MOST_CANDIDATES: usize = 2_000_000;

/// The weight of a pair of calls in the same column.
const PAIR_WEIGHT: u64 = 64;
/// Each column that lies between the two calls costs 1, up to this.
const MOST_COLUMN_PENALTY: u32 = 16;
/// Added for each side on which the neighbouring call is as far away in both builds.
const NEIGHBOUR_WEIGHT: u64 = 16;

/// For each of `old`, the index of its partner in `new`. Both are sorted.
pub fn align(old: &[Anchor], new: &[Anchor]) -> Vec<Option<usize>> {
    if old.iter().map(|(_, callee)| callee).eq(new.iter().map(|(_, callee)| callee)) {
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
    for &index in partners.iter().flatten() {
        is_taken[index] = true;
    }
    // A callee that is left over just once on each side is a statement that has moved.
    let left = by_callee(new, |index| !is_taken[index]);
    for (callee, olds) in by_callee(old, |index| partners[index].is_none()) {
        if let [index] = &olds[..]
            && let Some([partner]) = left.get(&callee).map(Vec::as_slice)
        {
            partners[*index] = Some(*partner);
        }
    }
    partners
}

fn by_callee(anchors: &[Anchor], is_wanted: impl Fn(usize) -> bool) -> FxHashMap<Guid, Vec<usize>> {
    let mut indexes = FxHashMap::<Guid, Vec<usize>>::default();
    for (index, (_, callee)) in anchors.iter().enumerate() {
        if is_wanted(index) {
            indexes.entry(*callee).or_default().push(index);
        }
    }
    indexes
}

/// The lines and columns from a call to its neighbour, which is `step` calls away.
fn distance(anchors: &[Anchor], index: usize, step: isize) -> Option<(u32, u32)> {
    let ((line, column), _) = anchors[index];
    let ((other_line, other_column), _) = anchors.get(index.checked_add_signed(step)?)?;
    Some((other_line.wrapping_sub(line), other_column.wrapping_sub(column)))
}

/// Similar columns, and neighbours at the same distance, tell equal callees apart.
fn weight(old: &[Anchor], old_index: usize, new: &[Anchor], new_index: usize) -> u64 {
    let ((_, old_column), _) = old[old_index];
    let ((_, new_column), _) = new[new_index];
    let penalty = old_column.abs_diff(new_column).min(MOST_COLUMN_PENALTY);
    let mut weight = PAIR_WEIGHT - u64::from(penalty);
    for step in [-1, 1] {
        let old_distance = distance(old, old_index, step);
        if old_distance.is_some() && old_distance == distance(new, new_index, step) {
            weight += NEIGHBOUR_WEIGHT;
        }
    }
    weight
}

/// An old call and a new one, as the last pair of some pairing.
struct CallPair {
    old: u32,
    new: u32,
    /// The number of the pair before it. Pairs are numbered from 1, and 0 means none.
    previous: u32,
}

/// A pairing, ordered so that the greater is the better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Pairing {
    weight: u64,
    /// The number of its last pair. A tie goes to the earlier old call, since it is the last of
    /// several recursive calls that becomes a loop and vanishes.
    last: Reverse<u32>,
}

/// A Fenwick tree, which gives the best pairing among those that end before some new call.
struct BestPairings(Vec<Pairing>);

impl BestPairings {
    fn new(new_calls: usize) -> Self {
        Self(vec![Pairing::default(); new_calls + 1])
    }

    fn before(&self, new_index: usize) -> Pairing {
        let mut best = Pairing::default();
        let mut node = new_index;
        while node > 0 {
            best = best.max(self.0[node]);
            node -= lowest_bit(node);
        }
        best
    }

    /// Adds a pairing that ends at this new call.
    fn add(&mut self, new_index: usize, pairing: Pairing) {
        let mut node = new_index + 1;
        while node < self.0.len() {
            self.0[node] = self.0[node].max(pairing);
            node += lowest_bit(node);
        }
    }
}

fn lowest_bit(number: usize) -> usize {
    number & number.wrapping_neg()
}

/// The order-preserving pairing of equal callees with the greatest weight.
fn heaviest_pairing(old: &[Anchor], new: &[Anchor]) -> Vec<Option<usize>> {
    let olds = by_callee(old, |_| true);
    let news = by_callee(new, |_| true);
    let window = (MOST_CANDIDATES / old.len().max(1)).max(2);
    let mut best = BestPairings::new(new.len());
    let mut pairs: Vec<CallPair> = Vec::new();
    for (old_index, (_, callee)) in old.iter().enumerate() {
        let Some(candidates) = news.get(callee) else { continue };
        let old_rank = olds[callee].partition_point(|other| *other < old_index);
        let rank = old_rank * candidates.len() / olds[callee].len();
        let first = rank.saturating_sub(window / 2).min(candidates.len().saturating_sub(window));
        // The candidates are taken backwards, so that no pairing uses this old call twice.
        for &new_index in candidates[first..].iter().take(window).rev() {
            let before = best.before(new_index);
            let Reverse(previous) = before.last;
            pairs.push(CallPair { old: old_index as u32, new: new_index as u32, previous });
            let weight = before.weight + weight(old, old_index, new, new_index);
            best.add(new_index, Pairing { weight, last: Reverse(pairs.len() as u32) });
        }
    }

    let mut partners = vec![None; old.len()];
    let Reverse(mut number) = best.before(new.len()).last;
    while number > 0 {
        let pair = &pairs[number as usize - 1];
        partners[pair.old as usize] = Some(pair.new as usize);
        number = pair.previous;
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
        let old = anchors(&[(1, 1, 7), (2, 1, 8), (3, 1, 9)]);
        let new = anchors(&[(1, 1, 8), (2, 1, 9), (3, 1, 7)]);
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
