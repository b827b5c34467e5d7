//! The size of a process's heap over time.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::ids::Guid;

/// How many owners a timeline follows by themselves.
const MOST_OWNERS: usize = 10;

/// What each stack held at some moments, as a reader finds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackTimeline {
    /// In order of time. One of them is the peak.
    pub moments: Vec<Moment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// Since the start of the process. Several moments may have the same.
    pub milliseconds: u64,
    /// The index of an entry of the run, and the bytes that it holds from now on. An entry that is
    /// not listed holds what it held at the moment before, which at first is nothing.
    pub changes: Vec<(u32, u64)>,
}

/// What the largest owners held at some moments, as the warehouse keeps it.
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
    /// Whether `bytes` has a value for each moment and owner.
    pub fn is_whole(&self) -> bool {
        self.bytes.len() == self.milliseconds.len() * (self.owners.len() + 1)
    }

    /// The time and the bytes of each moment.
    pub fn moments(&self) -> impl Iterator<Item = (u64, &[u64])> {
        self.milliseconds.iter().copied().zip(self.bytes.chunks(self.owners.len() + 1))
    }
}

impl StackTimeline {
    /// `owner_of` gives the owner of an entry, or `None` if its stack has no frames.
    pub fn by_owner(&self, owner_of: impl Fn(u32) -> Option<Guid>) -> OwnerTimeline {
        let mut most_held = FxHashMap::<Guid, u128>::default();
        let mut holdings = Holdings::default();
        for moment in &self.moments {
            holdings.advance(moment, &owner_of);
            for (&owner, &held) in &holdings.by_owner {
                let most = most_held.entry(owner).or_default();
                *most = held.max(*most);
            }
        }
        let mut largest = Vec::from_iter(most_held.into_iter().filter(|(_, most)| *most > 0));
        largest.sort_unstable_by_key(|&(owner, most)| (Reverse(most), owner));
        let owners = Vec::from_iter(largest.iter().take(MOST_OWNERS).map(|(owner, _)| *owner));

        let mut bytes = Vec::new();
        holdings.release_all();
        for moment in &self.moments {
            holdings.advance(moment, &owner_of);
            let followed = owners.iter().map(|owner| holdings.by_owner[owner]);
            let others = holdings.total - followed.clone().sum::<u128>();
            let row = [others].into_iter().chain(followed);
            bytes.extend(row.map(|held| u64::try_from(held).unwrap_or(u64::MAX)));
        }
        let milliseconds = self.moments.iter().map(|moment| moment.milliseconds).collect();
        OwnerTimeline { owners, milliseconds, bytes }
    }
}

/// The heap at one moment. Sums are wide, so that what was added can always be taken off again.
#[derive(Default)]
struct Holdings {
    by_entry: Vec<u64>,
    by_owner: FxHashMap<Guid, u128>,
    total: u128,
}

impl Holdings {
    fn advance(&mut self, moment: &Moment, owner_of: impl Fn(u32) -> Option<Guid>) {
        for &(entry, bytes) in &moment.changes {
            let index = entry as usize;
            self.by_entry.resize(self.by_entry.len().max(index + 1), 0);
            let before = u128::from(std::mem::replace(&mut self.by_entry[index], bytes));
            self.total = self.total - before + u128::from(bytes);
            if let Some(owner) = owner_of(entry) {
                let held = self.by_owner.entry(owner).or_default();
                *held = *held - before + u128::from(bytes);
            }
        }
    }

    /// The owners stay known.
    fn release_all(&mut self) {
        self.by_entry.fill(0);
        self.by_owner.values_mut().for_each(|held| *held = 0);
        self.total = 0;
    }
}
