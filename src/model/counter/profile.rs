//! The counts of one run, or of a sum of runs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::{Layout, ValueKind};
use crate::model::ids::Guid;

/// Sums stop here. LLVM gives the two larger numbers a meaning of their own: as a function's first
/// count, they say that it is hot or warm, and that nothing else is known.
pub const MAX_COUNT: u64 = u64::MAX - 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CounterProfile {
    pub layout: Arc<Layout>,
    /// Every counter of the layout, in its order.
    pub counts: Vec<u64>,
    /// Likewise, the bytes of every MC/DC bitmap.
    pub bitmaps: Vec<u8>,
    /// In the order of their places, with each value of a place once. Its values keep the order of
    /// the file, which decides between equal counts for the compiler.
    pub values: Vec<ProfiledValue>,
    pub traces: Vec<TemporalTrace>,
    /// How many traces there were. LLVM's files keep only a sample of them.
    pub traces_seen: u64,
}

/// How often a place in a function saw a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProfiledValue {
    /// Its index in the layout.
    pub function: u32,
    pub kind: ValueKind,
    /// Counted among the function's sites of this kind.
    pub site: u16,
    pub value: u64,
    pub count: u64,
}

impl ProfiledValue {
    fn place(&self) -> (u32, ValueKind, u16) {
        (self.function, self.kind, self.site)
    }

    /// As LLVM's files have it, where every target that is not instrumented is 0.
    pub fn value_in_file(&self) -> u64 {
        if self.kind != ValueKind::Size && self.value <= u8::MAX.into() { 0 } else { self.value }
    }
}

/// Functions in the order in which they first ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemporalTrace {
    pub weight: u64,
    pub functions: Vec<Guid>,
}

impl CounterProfile {
    /// The profile of a run in which nothing ran.
    pub fn empty(layout: Arc<Layout>) -> Self {
        Self {
            counts: vec![0; layout.counter_count()],
            bitmaps: vec![0; layout.bitmap_bytes()],
            layout,
            ..Self::default()
        }
    }

    pub fn counts_of(&self, function: usize) -> &[u64] {
        &self.counts[self.layout.counter_range(function)]
    }

    pub fn bitmap_of(&self, function: usize) -> &[u8] {
        &self.bitmaps[self.layout.bitmap_range(function)]
    }

    pub fn values_of(&self, function: usize) -> &[ProfiledValue] {
        let start = self.values.partition_point(|value| (value.function as usize) < function);
        let end = self.values.partition_point(|value| value.function as usize <= function);
        &self.values[start..end]
    }

    /// The measure `counts` of a function: the sum of its counters.
    pub fn total_of(&self, function: usize) -> u64 {
        let counts = self.counts_of(function).iter().filter(|count| **count <= MAX_COUNT);
        counts.fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// Whether any of its counters or bits is set.
    pub fn has_run(&self, function: usize) -> bool {
        self.counts_of(function).iter().any(|count| *count != 0)
            || self.bitmap_of(function).iter().any(|byte| *byte != 0)
    }

    /// As [`Self::add_up_values`], for those of a file. A site's targets that are not instrumented
    /// are all 0 there, and are numbered from 0 here. Added up, they could outrank a target that the
    /// compiler would call directly.
    pub fn settle_values(&mut self) {
        self.values.sort_by_key(ProfiledValue::place);
        for site in self.values.chunk_by_mut(|a, b| a.place() == b.place()) {
            let unknown =
                site.iter_mut().filter(|it| it.kind != ValueKind::Size && it.value_in_file() == 0);
            unknown.zip(0..=u8::MAX).for_each(|(it, number)| it.value = number.into());
        }
        self.add_up_values();
    }

    /// Puts the values in the order of their places, and adds up those that repeat.
    pub fn add_up_values(&mut self) {
        self.values.sort_by_key(ProfiledValue::place);
        let mut settled = Vec::<ProfiledValue>::with_capacity(self.values.len());
        let mut positions = FxHashMap::default();
        positions.reserve(self.values.len());
        for it in &self.values {
            let position = *positions.entry((it.place(), it.value)).or_insert(settled.len());
            match settled.get_mut(position) {
                Some(first) => first.count = first.count.saturating_add(it.count),
                None => settled.push(*it),
            }
        }
        self.values = settled;
    }
}
