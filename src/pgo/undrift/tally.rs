//! The account of how well a profile was moved.

use std::collections::{BTreeMap, BTreeSet};

use super::moves::Fate;
use crate::model::heap::frame::Frame;

/// Allocated bytes by the fate of their stack, and by each frame that was not paired.
#[derive(Debug, Default)]
pub struct Tally {
    pub bytes: [u64; Fate::ALL.len()],
    pub unsure: BTreeMap<(Frame, Fate), u64>,
    has_stacks: bool,
    has_bytes: bool,
}

impl Tally {
    pub fn add<'a>(
        &mut self,
        fate: Fate,
        unsure: impl Iterator<Item = &'a (Frame, Fate)>,
        bytes: Option<u64>,
    ) {
        self.has_stacks = true;
        self.has_bytes |= bytes.is_some();
        let bytes = bytes.unwrap_or(0);
        self.bytes[fate as usize] = self.bytes[fate as usize].saturating_add(bytes);
        for frame in BTreeSet::from_iter(unsure) {
            let sum = self.unsure.entry(*frame).or_default();
            *sum = sum.saturating_add(bytes);
        }
    }

    pub fn lacks_bytes(&self) -> bool {
        self.has_stacks && !self.has_bytes
    }

    /// In percent of all bytes.
    pub fn share(&self, bytes: u64) -> Option<f64> {
        let all: f64 = self.bytes.iter().map(|bytes| *bytes as f64).sum();
        (!self.lacks_bytes()).then(|| 100.0 * bytes as f64 / all.max(1.0))
    }

    pub fn matched_share(&self) -> Option<f64> {
        let [guessed, vanished] =
            [Fate::Guessed, Fate::Vanished].map(|fate| self.bytes[fate as usize]);
        Some(100.0 - self.share(guessed.saturating_add(vanished))?)
    }
}
