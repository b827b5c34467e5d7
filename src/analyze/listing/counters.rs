//! Which functions of a counter profile are listed, and what they add up to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::counter::layout::ValueKind;
use crate::model::counter::profile::{CounterProfile, MAX_COUNT, ProfiledValue};
use crate::model::counter::summary::Summary;
use crate::model::ids::Guid;

/// Functions are named by their index in the layout, and keep its order.
pub struct CounterListing<'a> {
    pub profile: &'a CounterProfile,
    /// Either the context-sensitive functions, or the others.
    pub functions: Vec<usize>,
    names: FxHashMap<Guid, &'a [u8]>,
}

impl<'a> CounterListing<'a> {
    pub fn new(profile: &'a CounterProfile, is_context_sensitive: bool) -> Self {
        let layout = &profile.layout;
        let mut functions = Vec::new();
        let mut names = FxHashMap::default();
        for (index, function) in layout.functions().iter().enumerate() {
            names.insert(function.guid, layout.name(index));
            // In a hash of the front end, the bit means nothing.
            if !layout.style().is_ir || function.is_context_sensitive() == is_context_sensitive {
                functions.push(index);
            }
        }
        names.extend(layout.vtable_names().iter().map(|name| (Guid::of_name(name), &name[..])));
        Self { profile, functions, names }
    }

    pub fn summary(&self) -> Summary {
        Summary::of_counts(self.functions.iter().map(|&function| self.profile.counts_of(function)))
    }

    /// The version of a file whose format is named as in the view `runs`. That of a raw file has
    /// the bits of its style too, and a text has none.
    pub fn version(&self, format: &str) -> u64 {
        let digits = format.rsplit(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let bits = if format.contains("raw") { self.profile.layout.style().to_bits() } else { 0 };
        digits.parse().unwrap_or(0) | bits
    }

    /// The name of a function or a vtable, which is empty if the profile lacks it.
    pub fn name_of(&self, guid: Guid) -> &'a [u8] {
        self.names.get(&guid).copied().unwrap_or_default()
    }

    /// `None` for a function that is only marked as hot or warm.
    pub fn max_count(&self, function: usize) -> Option<u64> {
        let counts = self.profile.counts_of(function);
        let is_marked = counts.first().is_some_and(|first| *first > MAX_COUNT);
        (!is_marked).then(|| counts.iter().copied().max().unwrap_or(0))
    }

    /// Whether any counter is set.
    pub fn is_covered(&self, function: usize) -> bool {
        self.profile.counts_of(function).iter().any(|count| *count > 0)
    }

    pub fn is_below(&self, function: usize, cutoff: u64) -> bool {
        self.max_count(function).is_some_and(|max| max < cutoff)
    }

    /// The functions that reach `cutoff`, each with its largest count, which goes down.
    pub fn hottest(&self, cutoff: u64) -> Vec<(usize, u64)> {
        let with_max = |&function: &usize| Some((function, self.max_count(function)?));
        let mut hottest = Vec::from_iter(self.functions.iter().filter_map(with_max));
        hottest.retain(|(_, max)| *max >= cutoff);
        hottest.sort_by_key(|(_, max)| Reverse(*max));
        hottest
    }

    pub fn site_count(&self, function: usize, kind: ValueKind) -> u64 {
        self.profile.layout.functions()[function].value_sites[kind as usize].into()
    }

    /// The values of each site that has any, in the order of the file.
    pub fn sites(&self, function: usize, kind: ValueKind) -> Vec<Vec<ProfiledValue>> {
        let mut values = self.profile.values_of(function).to_vec();
        values.retain(|value| value.kind == kind);
        values.chunk_by(|a, b| a.site == b.site).map(<[_]>::to_vec).collect()
    }

    /// For each number of values, how many sites of these functions have it. 0 is left out.
    pub fn site_histogram(&self, functions: &[usize], kind: ValueKind) -> BTreeMap<usize, usize> {
        let mut histogram = BTreeMap::new();
        for site in functions.iter().flat_map(|&function| self.sites(function, kind)) {
            *histogram.entry(site.len()).or_default() += 1;
        }
        histogram
    }
}
