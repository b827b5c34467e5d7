//! Sorts the contexts by their allocation call, and groups those of a call by the hint they get.

use std::collections::BTreeMap;
use std::fmt;

use rayon::prelude::*;

use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::records::HeapRecords;
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::hints::{AllocationContext, Hint, hint};
use crate::sum::heap::Loaded;

/// From this release on, a call whose callers decide its hint is marked `ambiguous`.
const FIRST_RELEASE_TO_MARK_AMBIGUITY: u32 = 22;

/// What the compiler does for a group of contexts.
#[derive(Clone, Copy, Debug)]
pub enum HintOutcome {
    Hinted(Class),
    /// The call has hints, but none of them covers these contexts.
    Unhinted,
    /// The call is not one of `operator new` in the program's own code.
    Unhintable,
}

impl fmt::Display for HintOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hinted(class) => class.fmt(f),
            Self::Unhinted => f.write_str("none"),
            Self::Unhintable => f.write_str("unhintable"),
        }
    }
}

/// The contexts of one call that share a hint, or that no hint covers.
pub struct HintGroup {
    /// The frames that the contexts share: leaf first, and as far as the hint goes.
    pub frames: Vec<Frame>,
    /// The `memprof` attribute of the call itself.
    pub attribute: Option<String>,
    pub outcome: HintOutcome,
    /// Indexes into the profile's contexts.
    pub contexts: Vec<usize>,
    pub bytes: u64,
    pub cold_bytes: u64,
    /// Whether any of the contexts recorded its bytes.
    pub has_bytes: bool,
}

impl HintGroup {
    pub fn is_hinted_cold(&self) -> bool {
        matches!(self.outcome, HintOutcome::Hinted(Class::Cold))
    }

    /// Whether the hint is for some callers only, so that the compiler must clone or inline the call.
    pub fn depends_on_callers(&self) -> bool {
        self.frames.len() > 1
    }
}

/// `classes` has the class of each context of `loaded`.
pub fn groups(loaded: &Loaded, classes: &[Class], rules: &HintRules) -> Vec<HintGroup> {
    let profile = &loaded.records;
    let ranks = Ranks::new(&profile.frames);
    let of_call = |(leaf, members): (u32, Vec<usize>)| {
        let is_new = loaded.calls_of_new.contains(&ranks.frame(leaf).location_words());
        // Callers matter only where they may tell classes apart.
        let is_mixed = members.iter().any(|&index| classes[index] != classes[members[0]]);
        let depth = if is_new && is_mixed { usize::MAX } else { 1 };
        let context = |index: usize| ranks.context(profile, index, classes[index], depth);
        let mut contexts = Vec::from_iter(members.iter().copied().map(context));
        let mut grouper = Grouper { ranks: &ranks, groups: Vec::new() };
        if is_new {
            grouper.add_call_of_new(&mut contexts, rules);
        } else {
            grouper.add(&contexts, 1, None, HintOutcome::Unhintable);
        }
        grouper.groups
    };
    ranks.contexts_by_leaf(profile).into_par_iter().flat_map_iter(of_call).collect()
}

/// Small numbers for frames, which order them as the compiler's unsigned stack ids do.
struct Ranks {
    /// Each frame after its stack id, sorted. A rank is the first place here that has its id.
    sorted: Vec<(u64, Frame)>,
    /// The rank of each frame of the profile.
    by_frame_index: Vec<u32>,
}

impl Ranks {
    fn new(frames: &[Frame]) -> Self {
        let mut sorted = Vec::from_iter(frames.iter().map(|frame| (frame.location_id(), *frame)));
        sorted.sort_unstable();
        let rank = |frame: &Frame| {
            let id = frame.location_id();
            sorted.partition_point(|(other, _)| *other < id) as u32
        };
        let by_frame_index = frames.iter().map(rank).collect();
        Self { sorted, by_frame_index }
    }

    fn frame(&self, rank: u32) -> Frame {
        let (_, frame) = self.sorted[rank as usize];
        frame
    }

    /// The compiler matches contexts before it inlines, so each leaf frame is one call.
    fn contexts_by_leaf(&self, profile: &HeapRecords) -> BTreeMap<u32, Vec<usize>> {
        let mut calls = BTreeMap::<u32, Vec<usize>>::new();
        for (index, &stack) in profile.contexts.iter().enumerate() {
            if let Some(leaf) = profile.frames_of(stack).next() {
                calls.entry(self.by_frame_index[leaf]).or_default().push(index);
            }
        }
        calls
    }

    /// Its stack has at most `depth` frames.
    fn context(
        &self,
        profile: &HeapRecords,
        index: usize,
        class: Class,
        depth: usize,
    ) -> AllocationContext {
        let frames = profile.frames_of(profile.contexts[index]).take(depth);
        let bytes = profile.mibs.get(index).get(Field::TotalSize);
        AllocationContext {
            index,
            stack: frames.map(|frame| self.by_frame_index[frame]).collect(),
            class,
            bytes: bytes.unwrap_or(0),
            has_bytes: bytes.is_some(),
        }
    }
}

struct Grouper<'r> {
    ranks: &'r Ranks,
    groups: Vec<HintGroup>,
}

impl Grouper<'_> {
    fn add_call_of_new(&mut self, contexts: &mut [AllocationContext], rules: &HintRules) {
        let entries = match hint(contexts, rules) {
            Hint::Metadata(entries) => entries,
            Hint::Attribute(class) => {
                self.add(&*contexts, 1, Some(class.to_string()), HintOutcome::Hinted(class));
                return;
            }
        };
        let is_marked = rules.release >= FIRST_RELEASE_TO_MARK_AMBIGUITY;
        let attribute = is_marked.then(|| "ambiguous".to_owned());
        let mut is_covered = vec![false; contexts.len()];
        for entry in entries {
            is_covered[entry.contexts.clone()].fill(true);
            let covered = &contexts[entry.contexts];
            self.add(covered, entry.depth, attribute.clone(), HintOutcome::Hinted(entry.class));
        }
        let uncovered = (0..contexts.len()).filter(|&index| !is_covered[index]);
        self.add(uncovered.map(|index| &contexts[index]), 1, attribute, HintOutcome::Unhinted);
    }

    /// Adds a group of `contexts` that share their first `depth` frames, unless there are none.
    fn add<'a>(
        &mut self,
        contexts: impl IntoIterator<Item = &'a AllocationContext>,
        depth: usize,
        attribute: Option<String>,
        outcome: HintOutcome,
    ) {
        let mut contexts = contexts.into_iter().peekable();
        let Some(first) = contexts.peek() else { return };
        let mut group = HintGroup {
            frames: first.stack[..depth].iter().map(|&rank| self.ranks.frame(rank)).collect(),
            attribute,
            outcome,
            contexts: Vec::new(),
            bytes: 0,
            cold_bytes: 0,
            has_bytes: false,
        };
        for context in contexts {
            group.contexts.push(context.index);
            group.has_bytes |= context.has_bytes;
            group.bytes = group.bytes.saturating_add(context.bytes);
            if context.class == Class::Cold {
                group.cold_bytes = group.cold_bytes.saturating_add(context.bytes);
            }
        }
        self.groups.push(group);
    }
}
