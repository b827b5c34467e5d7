//! Counts how much of a profile has matched the target.

use std::collections::{BTreeMap, BTreeSet};

use super::moves::Fate;
use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;
use crate::model::sample::Names;

/// Bytes or samples by the fate of their stack, and by each frame that was not paired.
#[derive(Debug, Default)]
pub struct MatchTally {
    pub amounts: [u64; Fate::ALL.len()],
    pub unsure: BTreeMap<(Frame, Fate), u64>,
    /// The function that each renamed one has become.
    pub renamed: BTreeMap<Guid, Guid>,
    /// The symbols of functions that the warehouse may not know.
    pub names: Names,
    has_stacks: bool,
    has_amounts: bool,
}

impl MatchTally {
    pub fn add<'a>(
        &mut self,
        fate: Fate,
        unsure: impl Iterator<Item = &'a (Frame, Fate)>,
        amount: Option<u64>,
    ) {
        self.has_stacks = true;
        self.has_amounts |= amount.is_some();
        let amount = amount.unwrap_or(0);
        self.amounts[fate as usize] = self.amounts[fate as usize].saturating_add(amount);
        for frame in BTreeSet::from_iter(unsure) {
            let sum = self.unsure.entry(*frame).or_default();
            *sum = sum.saturating_add(amount);
        }
    }

    pub fn lacks_amounts(&self) -> bool {
        self.has_stacks && !self.has_amounts
    }

    /// In percent of the whole.
    pub fn share(&self, amount: u64) -> Option<f64> {
        let all: f64 = self.amounts.iter().map(|amount| *amount as f64).sum();
        (!self.lacks_amounts()).then(|| 100.0 * amount as f64 / all.max(1.0))
    }

    pub fn matched_share(&self) -> Option<f64> {
        let [guessed, vanished] =
            [Fate::Guessed, Fate::Vanished].map(|fate| self.amounts[fate as usize]);
        Some(100.0 - self.share(guessed.saturating_add(vanished))?)
    }
}
