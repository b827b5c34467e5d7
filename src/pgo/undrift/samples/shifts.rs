//! Works out how far each line of a function has moved. A probe's index counts as a line.
//!
//! An edit moves whole blocks of lines, so most lines shift as far as the one before them. Of all
//! ways to give each line a shift, this takes the one with the most evidence and the fewest
//! changes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::code::calls::{CallList, INDIRECT};
use crate::model::ids::Guid;
use crate::model::sample::{Location, add_to};
use crate::pgo::undrift::align::align;
use crate::pgo::undrift::moves::Fate;

// The scores for moving an old line to a new one, by what the new one has.
const HAS_CODE: i64 = 20;
const HAS_ITS_DISCRIMINATORS: i64 = 10;
/// Most lines have only the discriminator 0, so others, as a loop has them, say more.
const HAS_ITS_RARE_DISCRIMINATORS: i64 = 10;
const HAS_ITS_CALLEE: i64 = 60;
const MAY_HAVE_ITS_CALLEE: i64 = 20;
/// The line after the first is usually the opening brace, which edits leave where it is.
const IS_UNMOVED_BRACE: i64 = 12;
// A change of the shift costs the first of these, plus its size in lines up to the second.
const CHANGE: i64 = 14;
const MOST_FOR_DISTANCE: i64 = 30;

/// A line's shift is sought this far around those of the paired calls before and after it.
const REACH: i64 = 6;
/// From here up an offset is negative: that of line 0, or of a macro above the function.
const FIRST_NEGATIVE: u32 = 1 << 15;

#[derive(Default)]
struct LineCode {
    discriminators: BTreeSet<u32>,
    callees: BTreeSet<Guid>,
}

/// One function in one build.
pub struct FunctionInBuild<'a> {
    calls: &'a CallList,
    lines: BTreeMap<u32, LineCode>,
}

impl<'a> FunctionInBuild<'a> {
    pub fn new(calls: &'a CallList, places: Option<&BTreeSet<Location>>) -> Self {
        let mut lines = BTreeMap::<u32, LineCode>::new();
        for place in places.into_iter().flatten() {
            lines.entry(place.offset).or_default().discriminators.insert(place.discriminator);
        }
        for ((offset, _), callee) in &calls.anchors {
            lines.entry(*offset).or_default().callees.insert(*callee);
        }
        Self { calls, lines }
    }

    fn line_at(&self, offset: u32, shift: i64) -> Option<&LineCode> {
        self.lines.get(&u32::try_from(i64::from(offset) + shift).ok()?)
    }
}

impl LineCode {
    fn shares_callee(&self, new: &Self) -> bool {
        !self.callees.is_disjoint(&new.callees)
    }

    /// The new line has code, and none of it is like this line's.
    fn contradicts(&self, new: &Self) -> bool {
        !self.discriminators.is_empty() && self.discriminators.is_disjoint(&new.discriminators)
    }

    fn evidence(&self, new: Option<&Self>) -> i64 {
        let Some(new) = new else { return 0 };
        let mut evidence = HAS_CODE;
        if self.discriminators.is_subset(&new.discriminators) {
            evidence += HAS_ITS_DISCRIMINATORS;
            if self.discriminators.iter().any(|discriminator| *discriminator != 0) {
                evidence += HAS_ITS_RARE_DISCRIMINATORS;
            }
        }
        if self.shares_callee(new) {
            evidence += HAS_ITS_CALLEE * (1 + i64::from(self.callees.is_subset(&new.callees)));
        } else if !self.callees.is_empty() && new.callees.contains(&INDIRECT) {
            evidence += MAY_HAVE_ITS_CALLEE;
        }
        evidence
    }
}

/// The new offset of each old one, and how sure it is.
pub fn between(old: &FunctionInBuild<'_>, new: &FunctionInBuild<'_>) -> BTreeMap<u32, (u32, Fate)> {
    let offsets = Vec::from_iter(old.lines.range(..FIRST_NEGATIVE).map(|(offset, _)| *offset));
    let shifts = best_shifts(&offsets, old, new);
    let landings = offsets.iter().zip(&shifts).map(|(offset, shift)| new.line_at(*offset, *shift));
    let landings = Vec::from_iter(landings);
    let is_anchor = |index: &usize| {
        landings[*index].is_some_and(|landing| old.lines[&offsets[*index]].shares_callee(landing))
    };
    let anchors = Vec::from_iter((0..offsets.len()).filter(is_anchor));

    let next_anchor = |index: usize| anchors.partition_point(|anchor| *anchor < index);
    let is_misplaced = |index: &usize| {
        let line = &old.lines[&offsets[*index]];
        !is_anchor(index) && landings[*index].is_some_and(|landing| line.contradicts(landing))
    };
    // One misplaced line makes all lines between the same two anchors guesses.
    let doubtful = BTreeSet::from_iter((0..offsets.len()).filter(is_misplaced).map(next_anchor));

    let mut moves = BTreeMap::new();
    for (index, (&offset, &shift)) in offsets.iter().zip(&shifts).enumerate() {
        // A line without a paired call is sure if it has moved as the anchors around it have.
        let next = next_anchor(index);
        let before = anchors[..next].last().map_or(0, |anchor| shifts[*anchor]);
        let after = anchors.get(next).map_or(before, |anchor| shifts[*anchor]);
        let is_sure =
            is_anchor(&index) || (shift == before && shift == after && !doubtful.contains(&next));
        let fate = match shift {
            _ if !is_sure => Fate::Guessed,
            0 => Fate::Unmoved,
            _ => Fate::Paired,
        };
        moves.insert(offset, (u32::try_from(i64::from(offset) + shift).unwrap_or(offset), fate));
    }
    moves.extend(negative_offsets(old, new));
    moves
}

/// Pairs the lowest negative offsets, which are those of line 0. Its offset changes whenever the
/// function itself moves.
fn negative_offsets(
    old: &FunctionInBuild<'_>,
    new: &FunctionInBuild<'_>,
) -> Option<(u32, (u32, Fate))> {
    let (&from, _) = old.lines.range(FIRST_NEGATIVE..).next()?;
    let to = new.lines.range(FIRST_NEGATIVE..).next().map_or(from, |(offset, _)| *offset);
    Some((from, (to, if to == from { Fate::Unmoved } else { Fate::Paired })))
}

/// The shift of each line that has a paired call. Where its calls disagree, the majority decides.
fn shifts_of_calls(old: &CallList, new: &CallList) -> BTreeMap<u32, i64> {
    let olds = Vec::from_iter(old.anchors.iter().copied());
    let news = Vec::from_iter(new.anchors.iter().copied());
    let mut votes = BTreeMap::new();
    for (&((from, _), _), partner) in olds.iter().zip(align(&olds, &news)) {
        let to = partner.map(|partner| news[partner].0.0);
        if let Some(to) = to.filter(|to| from.max(*to) < FIRST_NEGATIVE) {
            add_to(&mut votes, (from, i64::from(to) - i64::from(from)), 1);
        }
    }
    let mut votes = Vec::from_iter(votes);
    votes.sort_by_key(|(_, count)| *count);
    votes.into_iter().map(|(pair, _)| pair).collect()
}

/// One way to shift the lines so far, which ends in `shift`.
#[derive(Clone, Copy)]
struct ShiftPath {
    shift: i64,
    score: i64,
    /// The index of the way for the line before.
    previous: usize,
}

/// The Viterbi algorithm: for each line and shift, only the best way there is kept.
fn best_shifts(offsets: &[u32], old: &FunctionInBuild<'_>, new: &FunctionInBuild<'_>) -> Vec<i64> {
    let paired = shifts_of_calls(old.calls, new.calls);
    let change = |from: i64, to: i64| match (from - to).abs() {
        0 => 0,
        distance => CHANGE + distance.min(MOST_FOR_DISTANCE),
    };
    // Offsets count from the function's first line, so that has not moved.
    let mut steps = vec![vec![ShiftPath { shift: 0, score: 0, previous: 0 }]];
    for &offset in offsets {
        let earlier = &steps[steps.len() - 1];
        let before = paired.range(..offset).next_back().map_or(0, |(_, shift)| *shift);
        let after = paired.range(offset..).next().map_or(before, |(_, shift)| *shift);
        let centres = [before, after, earlier[best(earlier)].shift];
        let mut shifts = BTreeSet::from_iter(centres.iter().flat_map(|it| it - REACH..=it + REACH));
        shifts.insert(0);
        let path_to = |shift: i64| {
            let (line, landing) = (&old.lines[&offset], new.line_at(offset, shift));
            let mut evidence = line.evidence(landing);
            if offset <= 1 && shift == 0 && landing.is_some_and(|it| !line.contradicts(it)) {
                evidence += IS_UNMOVED_BRACE;
            }
            let paths = earlier.iter().enumerate().map(|(previous, path)| ShiftPath {
                shift,
                score: path.score - change(path.shift, shift) + evidence,
                previous,
            });
            paths.max_by_key(|path| path.score)
        };
        steps.push(shifts.into_iter().filter_map(path_to).collect());
    }

    let mut index = best(&steps[steps.len() - 1]);
    let mut shifts = Vec::new();
    for paths in steps[1..].iter().rev() {
        shifts.push(paths[index].shift);
        index = paths[index].previous;
    }
    shifts.reverse();
    shifts
}

fn best(paths: &[ShiftPath]) -> usize {
    let rank = |index: &usize| (paths[*index].score, Reverse(paths[*index].shift.abs()));
    (0..paths.len()).max_by_key(rank).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where each line goes in a function without calls. A place is an offset and a discriminator.
    fn moves(old: &[(u32, u32)], new: &[(u32, u32)]) -> Vec<(u32, Fate)> {
        let [old, new] = [old, new].map(|places| {
            let places =
                places.iter().map(|&(offset, discriminator)| Location { offset, discriminator });
            BTreeSet::from_iter(places)
        });
        let calls = CallList::default();
        let [old, new] = [&old, &new].map(|places| FunctionInBuild::new(&calls, Some(places)));
        between(&old, &new).into_values().collect()
    }

    #[test]
    fn a_loop_is_known_by_its_discriminators() {
        let the_loop = [(1, 1), (1, 2), (2, 0)];
        assert_eq!(moves(&the_loop, &the_loop), [(1, Fate::Unmoved), (2, Fate::Unmoved)]);
        let after_two_statements = [(1, 0), (2, 0), (3, 1), (3, 2), (4, 0)];
        assert_eq!(
            moves(&the_loop, &after_two_statements),
            [(3, Fate::Guessed), (4, Fate::Guessed)]
        );
        let without_a_loop = [(1, 0), (2, 0)];
        assert_eq!(moves(&the_loop, &without_a_loop), [(1, Fate::Guessed), (2, Fate::Guessed)]);
    }
}
