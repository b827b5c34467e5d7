//! Moves the frames of an old build to where their calls are in a new one.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::align::align;
use crate::model::code::calls::{ALLOCATOR, Anchor, CallList, CallLists, Place, is_allocator};
use crate::model::heap::frame::Frame;
use crate::model::heap::records::HeapRecords;
use crate::model::ids::Guid;

/// How sure a frame's new place is. A stack is as unsure as its worst frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Unmoved,
    Paired,
    Guessed,
    /// Its function is not in the target, so it stays as it is.
    Vanished,
}

impl Fate {
    pub const ALL: [Self; 4] = [Self::Unmoved, Self::Paired, Self::Guessed, Self::Vanished];

    pub fn name(self) -> &'static str {
        ["unmoved", "paired", "guessed", "vanished"][self as usize]
    }
}

#[derive(Debug, Default)]
pub struct FunctionMove {
    /// The line of its declaration in the old build, and in the new.
    pub lines: Option<(u32, u32)>,
    pub places: BTreeMap<Place, Place>,
    /// The line offsets that have code in the new build, if they were looked up.
    pub code_lines: BTreeSet<u32>,
}

#[derive(Debug, Default)]
pub struct Moves {
    /// Has every function that is in both builds.
    pub functions: FxHashMap<Guid, FunctionMove>,
    /// Whether a frame that is not paired takes the shift of the nearest that is.
    pub guesses: bool,
}

impl Moves {
    pub fn between(old: &CallLists, new: &CallLists) -> Self {
        let functions = old
            .0
            .iter()
            .filter_map(|(function, old)| Some((*function, pair(old, new.0.get(function)?))));
        Self { functions: functions.collect(), guesses: true }
    }

    /// `frame` has all 32 bits of its offset, and the result has the compiler's 16.
    pub fn apply(&self, frame: Frame) -> (Frame, Fate) {
        let old = frame.as_compiled();
        let Some(FunctionMove { lines, places, code_lines }) = self.functions.get(&frame.function)
        else {
            return (old, Fate::Vanished);
        };
        let place = (old.line_offset, old.column);
        let at = |(line_offset, column): Place| Frame { line_offset, column, ..old }.as_compiled();
        // Not the offset's sign: `#line` gives real negative offsets.
        let on_line_zero =
            lines.filter(|(old_line, _)| frame.line_offset.wrapping_add(*old_line) == 0);
        if let Some(new) = on_line_zero
            .map(|(_, new_line)| (new_line.wrapping_neg(), old.column))
            .or(places.get(&place).copied())
        {
            return (at(new), if at(new) == old { Fate::Unmoved } else { Fate::Paired });
        }
        let neighbours =
            places.range(..place).next_back().into_iter().chain(places.range(place..).next());
        let shift = |(from, to): (&Place, &Place)| {
            (
                place.0.wrapping_add(to.0).wrapping_sub(from.0),
                place.1.saturating_add(to.1).saturating_sub(from.1),
            )
        };
        // Where the neighbours disagree, a line was added on one side, and often it has no code.
        let rank = |anchor @ (from, _): &(&Place, &Place)| {
            let has_code = code_lines.contains(&(shift(*anchor).0 & 0xFFFF));
            (!has_code, from.0.abs_diff(place.0), from.1.abs_diff(place.1))
        };
        let nearest = neighbours.min_by_key(rank).filter(|_| self.guesses);
        (nearest.map_or(old, |anchor| at(shift(anchor))), Fate::Guessed)
    }
}

fn pair(old: &CallList, new: &CallList) -> FunctionMove {
    // A list without a line was taken from a profile, which does not name its allocators.
    let as_old_knows = |&(place, callee): &Anchor| {
        (place, if old.line.is_none() && is_allocator(callee) { ALLOCATOR } else { callee })
    };
    let (olds, mut news) = (
        Vec::from_iter(old.anchors.iter().copied()),
        Vec::from_iter(new.anchors.iter().map(as_old_knows)),
    );
    news.sort_unstable();
    let partners = olds.iter().zip(align(&olds, &news));
    let mut pairs: Vec<(Place, Place)> =
        partners.filter_map(|((from, _), partner)| Some((*from, news[partner?].0))).collect();
    pairs.sort_unstable();
    // A macro puts several calls in one place, which goes where most of them do.
    let mut votes: Vec<&[(Place, Place)]> = pairs.chunk_by(|a, b| a == b).collect();
    votes.sort_by_key(|equal| equal.len());
    let mut places = BTreeMap::new();
    places.extend(votes.into_iter().map(|equal| equal[0]));
    FunctionMove { lines: old.line.zip(new.line), places, code_lines: BTreeSet::new() }
}

/// The calls that the stacks of a profile show, which are few of those that its functions make.
pub fn calls_in(profile: &HeapRecords) -> CallLists {
    let mut calls = rustc_hash::FxHashSet::default();
    for &stack in &profile.contexts {
        profile.frames_of(stack).fold(ALLOCATOR, |callee, frame| {
            calls.insert((frame, callee));
            profile.frames[frame].function
        });
    }
    let mut lists = CallLists(
        profile.frames.iter().map(|frame| (frame.function, CallList::default())).collect(),
    );
    for (frame, callee) in calls {
        let Frame { function, line_offset, column, .. } = profile.frames[frame];
        lists.0.entry(function).or_default().anchors.insert(((line_offset, column), callee));
    }
    lists
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_paired_guessed_or_left() {
        let list = |line, places: [Place; 2]| {
            let anchors = places.into_iter().zip([Guid(7), Guid(8)]).collect();
            CallLists([(Guid(5), CallList { line: Some(line), anchors })].into_iter().collect())
        };
        let mut moves = Moves::between(&list(10, [(1, 3), (20, 3)]), &list(12, [(1, 3), (25, 5)]));
        let moved = |function, line_offset: i32, column| {
            let (frame, fate) = moves.apply(Frame {
                function: Guid(function),
                line_offset: line_offset as u32,
                column,
                is_inline: false,
            });
            (frame.line_offset, frame.column, fate)
        };
        assert_eq!(moved(5, 1, 3), (1, 3, Fate::Unmoved));
        assert_eq!(moved(5, 20, 3), (25, 5, Fate::Paired));
        assert_eq!(moved(5, -10, 4), (65_536 - 12, 4, Fate::Paired));
        assert_eq!(moved(5, 18, 9), (23, 11, Fate::Guessed));
        assert_eq!(moved(6, 18, 9), (18, 9, Fate::Vanished));
        moves.functions.get_mut(&Guid(5)).unwrap().code_lines = [18].into();
        let frame = Frame { function: Guid(5), line_offset: 18, column: 9, is_inline: false };
        assert_eq!(moves.apply(frame), (frame, Fate::Guessed));
    }
}
