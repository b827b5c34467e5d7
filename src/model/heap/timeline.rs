//! The size of a process's heap over time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::ids::Guid;

/// A timeline has a series for this many of the owners that were ever the largest, and for this
/// many of the largest at the peak.
const MAX_OWNERS: usize = 10;

/// What each stack held at some moments, as a reader finds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackTimeline {
    /// In order of time. One of them is the peak.
    pub moments: Vec<Moment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// The time since the start of the process. Several moments may have the same time.
    pub milliseconds: u64,
    /// The index of an entry of the run, and the bytes that it holds from now on. An entry that is
    /// not listed holds what it held at the moment before, which at first is nothing.
    pub changes: Vec<(u32, u64)>,
}

/// How the bytes that a stack holds change: pairs of a moment's index and the new amount, in order.
pub type StackHistory = Vec<[u64; 2]>;

/// What the largest owners held at some moments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnerTimeline {
    /// The one that ever held the most comes first.
    pub owners: Vec<Guid>,
    /// The time of each moment.
    pub milliseconds: Vec<u64>,
    /// For each moment in turn, the bytes of all other owners, and then those of each of `owners`.
    pub bytes: Vec<u64>,
}

impl OwnerTimeline {
    /// Each history comes with the owner of its stack, which is `None` for a stack without frames.
    pub fn new<'a>(
        milliseconds: Vec<u64>,
        histories: impl Iterator<Item = (Option<Guid>, &'a StackHistory)>,
    ) -> Self {
        let moments = milliseconds.len();
        let mut by_owner = FxHashMap::<Option<Guid>, Vec<u64>>::default();
        for (owner, history) in histories {
            add_history(by_owner.entry(owner).or_insert_with(|| vec![0; moments]), history);
        }
        let owners = followed_owners(&by_owner, moments);
        let followed = Vec::from_iter(owners.iter().flat_map(|it| by_owner.remove(&Some(*it))));
        let mut bytes = Vec::new();
        for moment in 0..moments {
            bytes.push(sum_at(by_owner.values(), moment));
            bytes.extend(followed.iter().map(|held| held[moment]));
        }
        Self { owners, milliseconds, bytes }
    }

    /// Whether `bytes` has a value for each moment and owner.
    pub fn is_whole(&self) -> bool {
        self.bytes.len() == self.milliseconds.len() * (self.owners.len() + 1)
    }

    /// The time and the bytes of each moment.
    pub fn moments(&self) -> impl Iterator<Item = (u64, &[u64])> {
        self.milliseconds.iter().copied().zip(self.bytes.chunks(self.owners.len() + 1))
    }
}

/// Adds what a stack holds to the amount of each moment.
fn add_history(amounts: &mut [u64], history: &StackHistory) {
    let mut changes = history.iter().peekable();
    let mut held = 0;
    for (moment, amount) in (0..).zip(amounts) {
        if let Some([_, bytes]) = changes.next_if(|[at, _]| *at == moment) {
            held = *bytes;
        }
        *amount = amount.saturating_add(held);
    }
}

fn sum_at<'a>(owners: impl Iterator<Item = &'a Vec<u64>>, moment: usize) -> u64 {
    owners.map(|held| held[moment]).fold(0, u64::saturating_add)
}

/// The owners that get a series of their own. The largest at the peak are always among them, even
/// if others were larger at other times.
fn followed_owners(by_owner: &FxHashMap<Option<Guid>, Vec<u64>>, moments: usize) -> Vec<Guid> {
    let peak = (0..moments).min_by_key(|&moment| Reverse(sum_at(by_owner.values(), moment)));
    let Some(peak) = peak else { return Vec::new() };
    let ranked = |size: &dyn Fn(&[u64]) -> u64| {
        let sizes = by_owner.iter().filter_map(|(owner, held)| Some(((*owner)?, size(held))));
        let mut sizes = Vec::from_iter(sizes.filter(|(_, size)| *size > 0));
        sizes.sort_unstable_by_key(|&(owner, size)| (Reverse(size), owner));
        sizes.into_iter().map(|(owner, _)| owner)
    };
    let at_peak = Vec::from_iter(ranked(&|held| held[peak]).take(MAX_OWNERS));
    let ever = ranked(&|held| held.iter().copied().max().unwrap_or(0)).enumerate();
    let followed = ever.filter(|(rank, owner)| *rank < MAX_OWNERS || at_peak.contains(owner));
    followed.map(|(_, owner)| owner).collect()
}

impl StackTimeline {
    pub fn milliseconds(&self) -> Vec<u64> {
        self.moments.iter().map(|moment| moment.milliseconds).collect()
    }

    /// The history of each site that ever held anything. Entries with equal stacks are one site.
    pub fn by_site(&self, site_of: impl Fn(u32) -> usize) -> BTreeMap<usize, StackHistory> {
        let mut by_entry = FxHashMap::<u32, u64>::default();
        let mut histories = BTreeMap::<usize, StackHistory>::new();
        for (number, moment) in (0..).zip(&self.moments) {
            for &(entry, bytes) in &moment.changes {
                let before = by_entry.insert(entry, bytes).unwrap_or(0);
                if bytes == before {
                    continue;
                }
                let history = histories.entry(site_of(entry)).or_default();
                let held = history.last().map_or(0, |[_, held]| *held);
                history.pop_if(|[at, _]| *at == number);
                history.push([number, held.wrapping_sub(before).wrapping_add(bytes)]);
            }
        }
        histories
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_one_site_add_up() {
        let moment = |changes: &[(u32, u64)]| Moment { milliseconds: 0, changes: changes.to_vec() };
        let moments = vec![moment(&[(0, 10), (1, 5), (2, 0)]), moment(&[]), moment(&[(0, 1)])];
        let histories = StackTimeline { moments }.by_site(|entry| entry as usize / 2);
        assert_eq!(histories, BTreeMap::from([(0, vec![[0, 15], [2, 6]])]));
    }
}
