//! What warehouses and Parquet folders tell each other besides runs: labels, removals and wrapper
//! patterns. The later change wins, so exchanges end in one state whatever their order.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

/// The time of a label that came with its run. Any change wins over it.
pub const WITH_THE_RUN: i64 = 0;

/// The name by which a run goes in every warehouse and folder. The column `run_name` has the same.
pub fn run_name(digest: &str, repeat: i64) -> String {
    format!("{digest:.32}-{repeat}")
}

/// A value, and when it was set. Of two, the greater wins: the later, or else the greater value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamped<T> {
    /// Microseconds since 1970.
    pub at: i64,
    pub value: T,
}

impl<T> Stamped<T> {
    /// A change made now. It wins over the one that it replaces, even if this clock is slow.
    pub fn replacing(earlier: Option<&Self>, value: T) -> Self {
        let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let now = i64::try_from(since_1970.as_micros()).unwrap_or(i64::MAX);
        let replaced_at = earlier.map_or(WITH_THE_RUN, |earlier| earlier.at);
        Self { at: now.max(replaced_at.saturating_add(1)), value }
    }
}

/// The latest change of each label, run and pattern. Runs go by their names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharedState {
    /// By run and key. `None` is a label that was removed.
    pub labels: BTreeMap<(String, String), Stamped<Option<String>>>,
    /// `false` is a run that was removed and then asked for again.
    pub removed: BTreeMap<String, Stamped<bool>>,
    /// By `SCOPE:PATTERN`. `false` is a pattern that was removed.
    pub wrappers: BTreeMap<String, Stamped<bool>>,
}

impl SharedState {
    /// Takes the changes of `other` that win.
    pub fn merge(&mut self, other: &Self) {
        let newer = other.newer_than(self);
        self.labels.extend(newer.labels);
        self.removed.extend(newer.removed);
        self.wrappers.extend(newer.wrappers);
    }

    /// The changes that `other` would take.
    pub fn newer_than(&self, other: &Self) -> Self {
        Self {
            labels: winners(&self.labels, &other.labels),
            removed: winners(&self.removed, &other.removed),
            wrappers: winners(&self.wrappers, &other.wrappers),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.removed.is_empty() && self.wrappers.is_empty()
    }

    pub fn is_removed(&self, run: &str) -> bool {
        self.removed.get(run).is_some_and(|removed| removed.value)
    }

    /// The keys and values of the labels that a run has, by key.
    pub fn labels_of<'a>(&'a self, run: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        (self.labels.range((run.to_owned(), String::new())..))
            .take_while(move |((of, _), _)| of == run)
            .filter_map(|((_, key), label)| Some((key.as_str(), label.value.as_deref()?)))
    }
}

fn winners<K: Ord + Clone, V: Ord + Clone>(
    ours: &BTreeMap<K, V>,
    theirs: &BTreeMap<K, V>,
) -> BTreeMap<K, V> {
    (ours.iter())
        .filter(|(key, change)| theirs.get(key).is_none_or(|known| *change > known))
        .map(|(key, change)| (key.clone(), change.clone()))
        .collect()
}
