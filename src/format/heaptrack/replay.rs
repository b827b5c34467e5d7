//! Follows the allocations and releases of a process, in memory that depends on its stacks alone.
//!
//! What each stack held at the peak is found without a second pass. Time is divided into epochs,
//! and a new one begins at each new peak. A stack that has not changed since then still holds what
//! it held at the peak, so that is noted only when it is about to change.

use super::LineError;
use crate::format::timeline::TimelineBuilder;
use crate::model::heap::allocations::{AllocationList, Allocations};
use crate::model::heap::mib::Field;
use crate::model::heap::timeline::StackTimeline;

const UNDEFINED: LineError = "it names an undefined allocation";

/// Blocks of one size from one stack. Events refer to this, as heaptrack calls it, and not to a
/// block.
#[derive(Clone, Copy)]
struct AllocationInfo {
    size: u64,
    stack: u32,
}

#[derive(Clone, Default)]
struct StackState {
    count: u64,
    bytes: u64,
    temporary_count: u64,
    live_count: u64,
    live_bytes: u64,
    /// Valid only if the stack has changed since the peak. Otherwise `live_bytes` is its amount
    /// then.
    peak_bytes: u64,
    /// The epoch of its last change.
    changed: u64,
    /// What the timeline last saw it hold.
    charted_bytes: u64,
}

pub struct Replay {
    infos: Vec<AllocationInfo>,
    stacks: Vec<StackState>,
    /// Set if the last event was an allocation.
    last_allocated: Option<u64>,
    live_bytes: u64,
    peak_bytes: u64,
    epoch: u64,
    /// The epochs that began at the peak, and at the timeline's last moment.
    peak_epoch: u64,
    moment_epoch: u64,
    /// The stacks that have changed since that moment.
    changed: Vec<u32>,
    clock: u64,
    clock_at_peak: u64,
    timeline: TimelineBuilder,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            infos: Vec::new(),
            stacks: Vec::new(),
            last_allocated: None,
            live_bytes: 0,
            peak_bytes: 0,
            // A new stack last changed in epoch 0.
            epoch: 1,
            peak_epoch: 1,
            moment_epoch: 1,
            changed: Vec::new(),
            clock: 0,
            clock_at_peak: 0,
            timeline: TimelineBuilder::default(),
        }
    }
}

impl Replay {
    /// `stack` is at most one more than any before it.
    pub fn add_info(&mut self, size: u64, stack: u32) {
        if stack as usize == self.stacks.len() {
            self.stacks.push(StackState::default());
        }
        self.infos.push(AllocationInfo { size, stack });
    }

    /// Replays the events that `text` begins with, and returns how many bytes and lines those are.
    ///
    /// Nearly all of a file is read here. Any other line, or one with a fault, is left to the caller.
    pub fn run(&mut self, text: &[u8]) -> (usize, u64) {
        let mut rest = text;
        let mut count = 0;
        while let [sign @ (b'+' | b'-'), b' ', digits @ ..] = rest
            && let Some((info, next)) = number_and_line_end(digits)
        {
            let replayed = if *sign == b'+' { self.allocate(info) } else { self.release(info) };
            if replayed.is_err() {
                break;
            }
            rest = next;
            count += 1;
        }
        (text.len() - rest.len(), count)
    }

    #[inline(always)]
    pub fn allocate(&mut self, info: u64) -> Result<(), LineError> {
        let AllocationInfo { size, stack } = *self.infos.get(info as usize).ok_or(UNDEFINED)?;
        self.live_bytes = self.live_bytes.checked_add(size).ok_or("the heap passes 2^64 bytes")?;
        let stack = self.change(stack);
        stack.count += 1;
        stack.bytes = stack.bytes.saturating_add(size);
        stack.live_count += 1;
        stack.live_bytes += size;
        self.last_allocated = Some(info);
        if self.live_bytes > self.peak_bytes {
            self.peak_bytes = self.live_bytes;
            self.clock_at_peak = self.clock;
            self.epoch += 1;
            self.peak_epoch = self.epoch;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn release(&mut self, info: u64) -> Result<(), LineError> {
        let AllocationInfo { size, stack } = *self.infos.get(info as usize).ok_or(UNDEFINED)?;
        let held = &self.stacks[stack as usize];
        if held.live_count == 0 || held.live_bytes < size {
            return Err("it releases a block that is not allocated");
        }
        let is_temporary = self.last_allocated.take() == Some(info);
        self.live_bytes -= size;
        let stack = self.change(stack);
        stack.live_count -= 1;
        stack.live_bytes -= size;
        stack.temporary_count += u64::from(is_temporary);
        Ok(())
    }

    /// Returns a stack that is about to change. It first saves the stack's bytes at the peak, and
    /// queues it for the timeline, if this is its first change since then.
    #[inline]
    fn change(&mut self, number: u32) -> &mut StackState {
        let stack = &mut self.stacks[number as usize];
        if stack.changed != self.epoch {
            if stack.changed < self.peak_epoch {
                stack.peak_bytes = stack.live_bytes;
            }
            if stack.changed < self.moment_epoch {
                self.changed.push(number);
            }
            stack.changed = self.epoch;
        }
        stack
    }

    pub fn set_clock(&mut self, milliseconds: u64) {
        self.clock = self.clock.max(milliseconds);
        if self.timeline.is_due(self.clock) {
            self.add_moment();
        }
    }

    fn add_moment(&mut self) {
        let mut changes = Vec::new();
        for number in self.changed.drain(..) {
            let stack = &mut self.stacks[number as usize];
            if stack.charted_bytes != stack.live_bytes {
                stack.charted_bytes = stack.live_bytes;
                changes.push((number, stack.live_bytes));
            }
        }
        self.epoch += 1;
        self.moment_epoch = self.epoch;
        self.timeline.push(self.epoch, self.clock, changes);
    }

    /// The statistics of each stack, and what the stacks held over time.
    pub fn finish(mut self) -> (AllocationList, StackTimeline) {
        if !self.changed.is_empty() || !self.timeline.has_reached(self.clock) {
            self.add_moment();
        }
        let mut list = AllocationList::default();
        let mut at_peak = Vec::with_capacity(self.stacks.len());
        for stack in &self.stacks {
            let has_changed = stack.changed >= self.peak_epoch;
            let peak_bytes = if has_changed { stack.peak_bytes } else { stack.live_bytes };
            let mut allocations = Allocations::default();
            let mib = &mut allocations.mib;
            mib.set(Field::AllocCount, stack.count);
            mib.set(Field::TotalSize, stack.bytes);
            mib.set(Field::PeakBytes, peak_bytes);
            mib.set(Field::LiveBytes, stack.live_bytes);
            mib.set(Field::LiveCount, stack.live_count);
            mib.set(Field::TemporaryCount, stack.temporary_count);
            list.push(&allocations);
            at_peak.push(peak_bytes);
        }
        (list, self.timeline.finish(self.peak_epoch, self.clock_at_peak, &at_peak))
    }
}

/// Reads up to seven lower-case hex digits and a line feed, and returns what follows.
///
/// It works on eight bytes at once, since the processor cannot predict where a number ends.
#[inline]
fn number_and_line_end(text: &[u8]) -> Option<(u64, &[u8])> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let word = u64::from_le_bytes(*text.first_chunk()?);
    // Digits and lower-case letters have the bit 0x20, and a line feed has not.
    let length = (!word & (0x20 * ONES)).trailing_zeros() as usize / 8;
    if !(1..8).contains(&length) || text[length] != b'\n' {
        return None;
    }
    let is_used = (1 << (8 * length)) - 1;
    // A letter has the bit 0x40, and its low half is 9 less than its value.
    let values = ((word & (0x0F * ONES)) + 9 * ((word >> 6) & ONES)) & (0x0F * ONES) & is_used;
    // Only true digits come back when their values are written out again.
    let letters = ((values + 6 * ONES) >> 4) & ONES;
    let written = values + u64::from(b'0') * ONES + u64::from(b'a' - b'9' - 1) * letters;
    if (written ^ word) & is_used != 0 {
        return None;
    }
    // The last digit goes to the lowest byte, and then neighbours are joined, three times over.
    let digits = values.swap_bytes() >> (64 - 8 * length);
    let pairs = (digits | digits >> 4) & 0x00FF_00FF_00FF_00FF;
    let quartets = (pairs | pairs >> 8) & 0x0000_FFFF_0000_FFFF;
    Some(((quartets | quartets >> 16) & 0xFFFF_FFFF, &text[length + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reading_of_a_number_is_the_plain_one() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..20_000 {
            let digit = |_| match random.u8(..10) {
                0 => random.u8(b'\n' + 1..),
                _ => b"0123456789abcdef"[random.usize(..16)],
            };
            let mut word = Vec::from_iter((0..7).map(digit));
            word.truncate(random.usize(..8));
            let is_plain = word.iter().all(|byte| b"0123456789abcdef".contains(byte));
            let plain = u64::from_str_radix(&String::from_utf8_lossy(&word), 16).ok();
            let next = &b"+ 1\n- 1\n"[..];
            let text = [&word[..], b"\n", next].concat();
            assert_eq!(number_and_line_end(&text), plain.filter(|_| is_plain).zip(Some(next)));
        }
    }

    /// Holds the replay against one that copies every stack's bytes at each peak and each tick.
    #[test]
    fn the_peak_and_the_timeline_equal_plain_copies() {
        const STACKS: usize = 5;
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..50 {
            let mut replay = Replay::default();
            let sizes = Vec::from_iter((0..2 * STACKS).map(|_| random.u64(..100)));
            for (info, size) in sizes.iter().enumerate() {
                replay.add_info(*size, (info % STACKS) as u32);
            }
            let mut blocks = Vec::new();
            let mut held = [0; STACKS];
            let mut at_peak = held;
            let mut at_tick = Vec::new();
            for tick in 0..random.u64(1..600) {
                for _ in 0..random.u8(..4) {
                    if blocks.is_empty() || random.bool() {
                        let info = random.usize(..sizes.len());
                        replay.allocate(info as u64).unwrap();
                        held[info % STACKS] += sizes[info];
                        blocks.push(info);
                    } else {
                        let info = blocks.swap_remove(random.usize(..blocks.len()));
                        replay.release(info as u64).unwrap();
                        held[info % STACKS] -= sizes[info];
                    }
                    if held.iter().sum::<u64>() > at_peak.iter().sum() {
                        at_peak = held;
                    }
                }
                replay.set_clock(tick);
                at_tick.push(held);
            }

            let (list, timeline) = replay.finish();
            let each = |field| std::array::from_fn(|stack| list.get(stack).mib.or_zero(field));
            assert_eq!(each(Field::PeakBytes), at_peak);
            assert_eq!(each(Field::LiveBytes), held);
            assert!(timeline.moments.len() <= 128);
            assert!(timeline.moments.is_sorted_by_key(|moment| moment.milliseconds));
            let mut charted = [0; STACKS];
            let mut has_peak = false;
            for moment in &timeline.moments {
                for &(stack, bytes) in &moment.changes {
                    charted[stack as usize] = bytes;
                }
                has_peak |= charted == at_peak;
                assert!(charted == at_peak || charted == at_tick[moment.milliseconds as usize]);
            }
            assert!(has_peak);
            assert_eq!(charted, held);
        }
    }
}
