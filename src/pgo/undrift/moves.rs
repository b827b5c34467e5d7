//! Moves the frames of an old build to where their calls are in a new one.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::align::align;
use super::renames::{self, Renames};
use crate::model::code::calls::{
    ALLOCATOR, Anchor, CallList, CallLists, CallPosition, is_allocator,
};
use crate::model::debug_info::LINE_OFFSET_MASK;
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
        match self {
            Self::Unmoved => "unmoved",
            Self::Paired => "paired",
            Self::Guessed => "guessed",
            Self::Vanished => "vanished",
        }
    }
}

#[derive(Debug, Default)]
pub struct FunctionMove {
    /// The line of its declaration in the old build, and in the new.
    pub lines: Option<(u32, u32)>,
    pub places: BTreeMap<CallPosition, CallPosition>,
    /// The line offsets that have code in the new build, if they were looked up.
    pub code_lines: BTreeSet<u32>,
}

impl FunctionMove {
    /// The new place of a frame that is on line 0, or at a call that has a partner.
    fn known_place(&self, frame: Frame, place: CallPosition) -> Option<CallPosition> {
        // A negative offset alone does not show line 0, since `#line` gives real ones too.
        if let Some((old_line, new_line)) = self.lines
            && frame.line_offset.wrapping_add(old_line) == 0
        {
            let (_, column) = place;
            return Some((new_line.wrapping_neg(), column));
        }
        self.places.get(&place).copied()
    }

    /// Shifts a place as far as one of the two paired calls around it has moved.
    fn guessed_place(&self, place: CallPosition) -> Option<CallPosition> {
        let (line, column) = place;
        let before = self.places.range(..place).next_back();
        let after = self.places.range(place..).next();
        let guesses = before.into_iter().chain(after).map(|(from, to)| {
            let (from_line, from_column) = *from;
            let (to_line, to_column) = *to;
            let new_line = line.wrapping_add(to_line).wrapping_sub(from_line);
            let new_column = column.saturating_add(to_column).saturating_sub(from_column);
            // Where the neighbours disagree, a line was added on one side, and often it has no
            // code. So a guess that lands on code wins, and then that of the nearer neighbour.
            let has_code = self.code_lines.contains(&(new_line & LINE_OFFSET_MASK));
            let rank = (!has_code, from_line.abs_diff(line), from_column.abs_diff(column));
            (rank, (new_line, new_column))
        });
        guesses.min_by_key(|(rank, _)| *rank).map(|(_, guess)| guess)
    }
}

#[derive(Debug, Default)]
pub struct Moves {
    /// Has every function that is in both builds, by its old name.
    pub functions: FxHashMap<Guid, FunctionMove>,
    pub renames: Renames,
    /// Whether an unpaired frame is moved as far as the nearest paired call.
    pub guesses: bool,
}

impl Moves {
    pub fn between(old: &CallLists, new: &CallLists, by_name: Renames) -> Self {
        let renames = renames::find(old, new, by_name);
        let functions = old.0.iter().filter_map(|(function, old)| {
            let new = new.0.get(renames.get(function).unwrap_or(function))?;
            Some((*function, pair(&renames::applied(old, &renames), new)))
        });
        Self { functions: functions.collect(), renames, guesses: true }
    }

    pub fn new_name(&self, function: Guid) -> Guid {
        *self.renames.get(&function).unwrap_or(&function)
    }

    /// `frame` has all 32 bits of its offset, and the result has the compiler's 16.
    pub fn apply(&self, frame: Frame) -> (Frame, Fate) {
        let old = frame.as_compiled();
        let Some(function) = self.functions.get(&frame.function) else {
            return (old, Fate::Vanished);
        };
        let place = (old.line_offset, old.column);
        let renamed = Frame { function: self.new_name(old.function), ..old };
        let at = |(line_offset, column): CallPosition| {
            Frame { line_offset, column, ..renamed }.as_compiled()
        };
        if let Some(new) = function.known_place(frame, place).map(at) {
            return (new, if new == old { Fate::Unmoved } else { Fate::Paired });
        }
        let guess = if self.guesses { function.guessed_place(place) } else { None };
        (guess.map_or(renamed, at), Fate::Guessed)
    }
}

fn pair(old: &CallList, new: &CallList) -> FunctionMove {
    // A list without a line was taken from a profile, which does not name its allocators.
    let as_old_knows = |&(place, callee): &Anchor| {
        (place, if old.line.is_none() && is_allocator(callee) { ALLOCATOR } else { callee })
    };
    let olds: Vec<Anchor> = old.anchors.iter().copied().collect();
    let mut news: Vec<Anchor> = new.anchors.iter().map(as_old_knows).collect();
    news.sort_unstable();
    let partners = olds.iter().zip(align(&olds, &news));
    let mut pairs: Vec<(CallPosition, CallPosition)> =
        partners.filter_map(|((from, _), partner)| Some((*from, news[partner?].0))).collect();
    pairs.sort_unstable();
    // A macro puts several calls in one place, which goes where most of them do: the pair with
    // the most votes is inserted last, and so replaces the others.
    let mut votes: Vec<&[(CallPosition, CallPosition)]> = pairs.chunk_by(|a, b| a == b).collect();
    votes.sort_by_key(|equal| equal.len());
    let mut places = BTreeMap::new();
    places.extend(votes.into_iter().map(|equal| equal[0]));
    FunctionMove { lines: old.line.zip(new.line), places, code_lines: BTreeSet::new() }
}

/// The calls that the stacks of a profile show, which are few of those that its functions make.
pub fn calls_in(profile: &HeapRecords) -> CallLists {
    let mut calls = rustc_hash::FxHashSet::default();
    for &stack in &profile.contexts {
        let mut callee = ALLOCATOR;
        for frame in profile.frames_of(stack) {
            calls.insert((frame, callee));
            callee = profile.frames[frame].function;
        }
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
        let list = |line, places: [CallPosition; 2]| {
            let anchors = places.into_iter().zip([Guid(7), Guid(8)]).collect();
            CallLists([(Guid(5), CallList { line: Some(line), anchors })].into_iter().collect())
        };
        let mut moves = Moves::between(
            &list(10, [(1, 3), (20, 3)]),
            &list(12, [(1, 3), (25, 5)]),
            Renames::new(),
        );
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
