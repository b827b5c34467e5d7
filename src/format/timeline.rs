//! Keeps evenly spread moments of a process whose length is not known in advance.

use std::collections::BTreeMap;

use crate::model::heap::timeline::{Moment, StackTimeline};

/// On reaching this many moments, every other one is dropped, and later ones come half as often.
const MAX_MOMENTS: usize = 128;

#[derive(Default)]
pub struct TimelineBuilder {
    /// Each with the epoch that began at it.
    moments: Vec<(u64, Moment)>,
    /// The least time between two moments.
    interval: u64,
}

impl TimelineBuilder {
    pub fn is_due(&self, clock: u64) -> bool {
        self.moments.last().is_none_or(|(_, last)| clock - last.milliseconds > self.interval)
    }

    pub fn has_reached(&self, clock: u64) -> bool {
        self.moments.last().is_some_and(|(_, last)| last.milliseconds == clock)
    }

    pub fn push(&mut self, epoch: u64, milliseconds: u64, changes: Vec<(u32, u64)>) {
        self.moments.push((epoch, Moment { milliseconds, changes }));
        if self.moments.len() == MAX_MOMENTS {
            self.thin_out();
            self.interval = milliseconds / self.moments.len() as u64;
        }
    }

    fn thin_out(&mut self) {
        let mut moments = std::mem::take(&mut self.moments).into_iter();
        while let (Some((_, dropped)), Some((epoch, mut kept))) = (moments.next(), moments.next()) {
            let mut changes = BTreeMap::from_iter(dropped.changes);
            changes.extend(kept.changes);
            kept.changes = Vec::from_iter(changes);
            self.moments.push((epoch, kept));
        }
    }

    /// Adds the peak, which falls between two moments. `at_peak` is what each stack held then.
    pub fn finish(self, peak_epoch: u64, milliseconds: u64, at_peak: &[u64]) -> StackTimeline {
        let position = self.moments.partition_point(|(epoch, _)| *epoch < peak_epoch);
        let mut moments = Vec::from_iter(self.moments.into_iter().map(|(_, moment)| moment));
        let mut held = vec![0; at_peak.len()];
        for moment in &moments[..position] {
            apply(moment, &mut held);
        }
        let peak = Moment { milliseconds, changes: changes_between(&held, at_peak) };
        if let Some(next) = moments.get_mut(position) {
            apply(next, &mut held);
            next.changes = changes_between(at_peak, &held);
        }
        moments.insert(position, peak);
        StackTimeline { moments }
    }
}

fn apply(moment: &Moment, held: &mut [u64]) {
    for &(stack, bytes) in &moment.changes {
        held[stack as usize] = bytes;
    }
}

fn changes_between(before: &[u64], after: &[u64]) -> Vec<(u32, u64)> {
    let stacks = (0..).zip(after.iter().copied());
    stacks.filter(|&(stack, bytes)| before[stack as usize] != bytes).collect()
}
