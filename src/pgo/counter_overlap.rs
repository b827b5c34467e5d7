//! How alike two counter profiles are, by the measures of `llvm-profdata overlap`.
//!
//! Each count is taken as a share of its profile's sum. The overlap adds up the lesser of the two
//! shares of each counter. Profiled values are compared in the same way, kind by kind.

use std::collections::BTreeMap;

use crate::model::counter::layout::ValueKind;
use crate::model::counter::profile::{CounterProfile, ProfiledValue};

/// A figure for the counters, and then one for each [`ValueKind`].
pub type ByKind = [f64; 1 + ValueKind::ALL.len()];

/// The figures of a whole profile, or of one function.
#[derive(Clone, Copy, Debug, Default)]
pub struct CountsOverlap {
    /// How many functions are in both, or how many counters the function has.
    pub entries: usize,
    /// From 0 to 1.
    pub overlap: ByKind,
    /// Of the old profile, and of the new.
    pub sums: [ByKind; 2],
}

/// Functions of the new profile that the old one has no counts for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unmatched {
    pub functions: usize,
    /// Of the new profile, from 0 to 1.
    pub shares: ByKind,
}

/// A function that has one hash in both profiles, and ran in the new one.
#[derive(Clone, Debug)]
pub struct SharedFunction {
    pub name: Vec<u8>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub hash: u64,
    /// Its largest count in the new profile.
    pub max_count: u64,
    pub figures: CountsOverlap,
}

#[derive(Clone, Debug, Default)]
pub struct CounterComparison {
    /// As in LLVM, the functions of the pass that was not chosen add to the overlap but not to the
    /// sums, so it can pass 1.
    pub whole: CountsOverlap,
    /// The overlap of just the chosen pass's counters.
    pub similarity: f64,
    /// The old profile has their names, with other hashes.
    pub mismatched: Unmatched,
    pub only_new: Unmatched,
    pub functions: Vec<SharedFunction>,
}

/// The indexes of the functions that were instrumented after inlining, or of the others.
pub fn of_pass(profile: &CounterProfile, is_late: bool) -> impl Iterator<Item = usize> {
    (0..profile.layout.functions().len()).filter(move |it| is_of_pass(profile, *it, is_late))
}

fn is_of_pass(profile: &CounterProfile, function: usize, is_late: bool) -> bool {
    let layout = &profile.layout;
    !layout.style().is_ir || layout.functions()[function].is_context_sensitive() == is_late
}

fn sums(profile: &CounterProfile, functions: impl IntoIterator<Item = usize>) -> ByKind {
    let mut sums = ByKind::default();
    for function in functions {
        sums[0] += profile.total_of(function) as f64;
        for value in profile.values_of(function) {
            sums[1 + value.kind as usize] += value.count as f64;
        }
    }
    sums
}

/// What one function, with these indexes, adds to the overlap of profiles that have these sums.
fn overlap(profiles: [&CounterProfile; 2], indexes: [usize; 2], sums: [ByKind; 2]) -> ByKind {
    let mut overlap = ByKind::default();
    let mut add = |kind: usize, old: u64, new: u64| {
        let [old_sum, new_sum] = sums.map(|sums| sums[kind]);
        if old_sum > 0.0 && new_sum > 0.0 {
            overlap[kind] += (old as f64 / old_sum).min(new as f64 / new_sum);
        }
    };
    let [old, new] = [0, 1].map(|side| profiles[side].counts_of(indexes[side]));
    old.iter().zip(new).for_each(|(old, new)| add(0, *old, *new));
    let [old, new] = [0, 1].map(|side| profiles[side].values_of(indexes[side]));
    let key = |it: &ProfiledValue| (it.kind, it.site, it.value);
    let new = BTreeMap::from_iter(new.iter().map(|it| (key(it), it.count)));
    for value in old {
        add(1 + value.kind as usize, value.count, *new.get(&key(value)).unwrap_or(&0));
    }
    overlap
}

impl Unmatched {
    fn add(&mut self, sums: ByKind, totals: ByKind) {
        self.functions += 1;
        for (kind, share) in self.shares.iter_mut().enumerate() {
            *share += if totals[kind] > 0.0 { sums[kind] / totals[kind] } else { 0.0 };
        }
    }
}

/// With `is_late`, the sums are those of the context-sensitive counters.
pub fn compare(profiles: [&CounterProfile; 2], is_late: bool) -> CounterComparison {
    let [old, new] = profiles;
    let mut old_by_name = BTreeMap::<&[u8], Vec<usize>>::new();
    for index in 0..old.layout.functions().len() {
        old_by_name.entry(old.layout.name(index)).or_default().push(index);
    }
    let totals = profiles.map(|profile| sums(profile, of_pass(profile, is_late)));
    let mut found = CounterComparison::default();
    found.whole.sums = totals;
    for (index, function) in new.layout.functions().iter().enumerate() {
        let (name, new_sums) = (new.layout.name(index), sums(new, [index]));
        let Some(namesakes) = old_by_name.get(name) else {
            found.only_new.add(new_sums, totals[1]);
            continue;
        };
        if new_sums[0] == 0.0 {
            found.whole.entries += 1;
            continue;
        }
        let same = namesakes.iter().find(|at| {
            let old = old.layout.functions()[**at];
            (old.hash, old.counters, old.value_sites)
                == (function.hash, function.counters, function.value_sites)
        });
        let Some(&old_index) = same else {
            found.mismatched.add(new_sums, totals[1]);
            continue;
        };
        let indexes = [old_index, index];
        let added = overlap(profiles, indexes, totals);
        found.whole.entries += 1;
        found.whole.overlap.iter_mut().zip(added).for_each(|(sum, added)| *sum += added);
        if is_of_pass(new, index, is_late) {
            found.similarity += added[0];
        }
        let sums = [sums(old, [old_index]), new_sums];
        let entries = function.counters as usize;
        found.functions.push(SharedFunction {
            name: name.to_vec(),
            hash: function.hash,
            max_count: new.counts_of(index).iter().copied().max().unwrap_or(0),
            figures: CountsOverlap { entries, overlap: overlap(profiles, indexes, sums), sums },
        });
    }
    found
}
