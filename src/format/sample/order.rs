//! The order in which LLVM writes names, records, targets and inlinees.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::base::ragged::Ragged;
use crate::model::ids::Guid;
use crate::model::sample::{Location, Named, Record, SampleFrame, SampleProfile, at};

pub struct Ordered<'a> {
    pub profile: &'a SampleProfile,
    /// The names in use: bare MD5s in numeric order, then strings.
    pub names: Vec<Guid>,
    ranks: FxHashMap<Guid, u32>,
    /// The top-level records, frame by frame in the order of names and locations.
    pub by_key: Vec<(&'a [SampleFrame], &'a Record)>,
    /// Indexes into `by_key`, the largest total first.
    pub by_total: Vec<usize>,
}

/// An inlinee or a vtable count.
pub struct NamedValue<'a, T> {
    pub location: Location,
    pub name: Guid,
    pub value: &'a T,
}

impl<'a> Ordered<'a> {
    pub fn new(profile: &'a SampleProfile) -> Self {
        let mut names = profile.functions();
        names.sort_by_cached_key(|name| profile.names.get(*name));
        let ranks: FxHashMap<Guid, u32> = names.iter().copied().zip(0..).collect();

        let mut keys = Ragged::default();
        for context in profile.records.keys() {
            keys.push(context.iter().map(|frame| (ranks[&frame.function], frame.location)));
        }
        let mut sorted: Vec<_> = profile
            .records
            .iter()
            .enumerate()
            .map(|(index, entry)| (&keys[index], entry))
            .collect();
        sorted.par_sort_unstable_by_key(|(key, _)| *key);
        let by_key: Vec<_> =
            sorted.into_iter().map(|(_, (context, record))| (&context[..], record)).collect();

        let mut totals: Vec<_> =
            by_key.iter().map(|(_, record)| Reverse(record.total)).zip(0..).collect();
        totals.par_sort_unstable();
        Self {
            profile,
            names,
            ranks,
            by_key,
            by_total: totals.into_iter().map(|(_, index)| index).collect(),
        }
    }

    /// The index of a name in `names`.
    pub fn rank(&self, name: Guid) -> u32 {
        self.ranks[&name]
    }

    /// The most frequent first.
    pub fn targets(&self, record: &Record, line: Location) -> Vec<(Guid, u64)> {
        let mut targets: Vec<_> =
            at(&record.targets, line).map(|(name, count)| (name, *count)).collect();
        targets.sort_unstable_by_key(|(name, count)| (Reverse(*count), self.rank(*name)));
        targets
    }

    /// By location, then by name.
    pub fn sorted<'m, T>(&self, entries: &'m Named<T>) -> Vec<NamedValue<'m, T>> {
        let mut sorted: Vec<_> = entries
            .iter()
            .map(|(&(location, name), value)| NamedValue { location, name, value })
            .collect();
        sorted.sort_unstable_by_key(|entry| (entry.location, self.rank(entry.name)));
        sorted
    }
}
