//! Puts records in the order of their times, so that each sample meets the mappings of its moment.
//!
//! perf empties the buffer of each CPU in turn, and marks the end of every such round. No later
//! record is older than the newest of the round before the last.

use std::ops::Range;

use crate::format::bytes::Result;

/// A file without rounds is put in order this many bytes at a time.
const MOST_BYTES: usize = 32 << 20;

struct Waiting {
    time: u64,
    bytes: Range<usize>,
    /// Where it is in the file.
    offset: usize,
}

#[derive(Default)]
pub struct Queue {
    bytes: Vec<u8>,
    spare_bytes: Vec<u8>,
    waiting: Vec<Waiting>,
    /// The newest time before the latest end of a round.
    settled: u64,
}

impl Queue {
    pub fn push(&mut self, time: u64, record: &[u8], offset: usize) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(record);
        self.waiting.push(Waiting { time, bytes: start..self.bytes.len(), offset });
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() > MOST_BYTES
    }

    /// Hands over the records that no later one can precede, each with its offset.
    pub fn end_round(&mut self, mut take: impl FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        self.waiting.sort_by_key(|record| record.time);
        let mut ready = self.waiting.partition_point(|record| record.time <= self.settled);
        if self.is_full() {
            ready = ready.max(self.waiting.len() / 2);
        }
        self.settled = self.waiting.last().map_or(self.settled, |newest| newest.time);
        for record in self.waiting.drain(..ready) {
            take(&self.bytes[record.bytes], record.offset)?;
        }
        self.spare_bytes.clear();
        for record in &mut self.waiting {
            let start = self.spare_bytes.len();
            self.spare_bytes.extend_from_slice(&self.bytes[record.bytes.clone()]);
            record.bytes = start..self.spare_bytes.len();
        }
        std::mem::swap(&mut self.bytes, &mut self.spare_bytes);
        Ok(())
    }

    pub fn finish(&mut self, take: impl FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        self.settled = u64::MAX;
        self.end_round(take)
    }
}
