//! Decompresses the records, sorts the kernel's by time, and passes each to its handler.

use std::ops::Range;

use zstd::stream::raw::{Decoder, Operation};

use super::layout::EventAttr;
use super::record::{
    BUILD_ID, COMPRESSED, COMPRESSED_WITH_SIZE, END_OF_ROUND, EVENT_LAYOUT, FEATURE, RecordHeader,
    split,
};
use super::replay::TraceBuilder;
use super::sections::FeatureSections;
use super::unwind::StackUnwinder;
use crate::error::Warning;
use crate::format::bytes::{Result, little_endian};
use crate::format::error::FormatError;
use crate::format::unwind_tables::FindTables;
use crate::model::sample::trace::Trace;

pub struct Dispatcher<'a> {
    pub features: FeatureSections,
    replay: TraceBuilder,
    queue: TimeOrderQueue,
    unpacker: Option<RecordDecompressor>,
    unwinder: StackUnwinder<'a>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(find_tables: FindTables<'a>) -> Self {
        Self {
            features: FeatureSections::default(),
            replay: TraceBuilder::default(),
            queue: TimeOrderQueue::default(),
            unpacker: None,
            unwinder: StackUnwinder::new(find_tables),
        }
    }

    pub fn add_event(&mut self, layout: EventAttr, ids: &[u8]) {
        self.replay.add_event(layout, ids.as_chunks::<8>().0.iter().map(|id| little_endian(id)));
    }

    pub fn add(&mut self, record: &[u8], offset: usize) -> Result<()> {
        const WHAT: &str = "a compressed record";
        let (header, mut body) = split(record, offset)?;
        let piece = match header.kind {
            COMPRESSED => body.rest(),
            COMPRESSED_WITH_SIZE => body.u64(WHAT).and_then(|size| body.bytes(size, WHAT))?,
            _ => return self.add_unpacked(record, offset),
        };
        let mut unpacker =
            self.unpacker.take().map_or_else(|| RecordDecompressor::new(offset), Ok)?;
        unpacker.unpack(piece, offset, |record| self.add_unpacked(record, offset))?;
        self.unpacker = Some(unpacker);
        Ok(())
    }

    fn add_unpacked(&mut self, record: &[u8], offset: usize) -> Result<()> {
        let (header, mut body) = split(record, offset)?;
        match header.kind {
            ..EVENT_LAYOUT => match self.replay.time_of(header, body.rest()) {
                // What perf makes up about the state at the start has no time.
                None | Some(0) => self.replay.apply(record, offset, &mut self.unwinder)?,
                Some(time) => self.queue.push(time, record, offset),
            },
            EVENT_LAYOUT => {
                let layout = EventAttr::parse(&mut body)?;
                self.add_event(layout, body.rest());
            }
            BUILD_ID => self.features.add_build_id(header, body)?,
            FEATURE => self.features.add_section(body.u64("a feature")? as u32, body)?,
            _ => {}
        }
        if header.kind == END_OF_ROUND || self.queue.is_full() {
            self.queue.end_round(|record, offset| {
                self.replay.apply(record, offset, &mut self.unwinder)
            })?;
        }
        Ok(())
    }

    /// The warnings are about DWARF stacks.
    pub fn finish(mut self) -> Result<(Trace, Vec<Warning>)> {
        self.queue
            .finish(|record, offset| self.replay.apply(record, offset, &mut self.unwinder))?;
        let mut trace = self.replay.finish(&self.features.event_names)?;
        self.features.describe(&mut trace);
        Ok((trace, self.unwinder.warnings()))
    }
}

/// A file without rounds is put in order this many bytes at a time.
const MOST_BYTES: usize = 32 << 20;

struct QueuedRecord {
    time: u64,
    /// Its place in one of the queue's buffers.
    buffer: usize,
    bytes: Range<usize>,
    /// Where it is in the file.
    offset: usize,
}

/// Puts records in the order of their times, so that each sample sees the mappings of its moment.
///
/// perf empties the buffer of each CPU in turn, and marks the end of every such round. No later
/// record is older than the newest of the round before the last.
#[derive(Default)]
struct TimeOrderQueue {
    /// Rounds use these in turn, since a record waits only until the end of the next round.
    buffers: [Vec<u8>; 2],
    current: usize,
    waiting: Vec<QueuedRecord>,
    /// The newest time before the latest end of a round.
    settled: u64,
}

impl TimeOrderQueue {
    fn push(&mut self, time: u64, record: &[u8], offset: usize) {
        let buffer = &mut self.buffers[self.current];
        let bytes = buffer.len()..buffer.len() + record.len();
        buffer.extend_from_slice(record);
        self.waiting.push(QueuedRecord { time, buffer: self.current, bytes, offset });
    }

    fn is_full(&self) -> bool {
        self.buffers[self.current].len() > MOST_BYTES
    }

    /// Hands over the records that no later one can precede, each with its offset.
    fn end_round(&mut self, mut take: impl FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        self.waiting.sort_by_key(|record| record.time);
        let ready = self.waiting.partition_point(|record| record.time <= self.settled);
        self.settled = self.waiting.last().map_or(self.settled, |newest| newest.time);
        for record in self.waiting.drain(..ready) {
            take(&self.buffers[record.buffer][record.bytes], record.offset)?;
        }
        self.current = 1 - self.current;
        self.buffers[self.current].clear();
        Ok(())
    }

    fn finish(&mut self, take: impl FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        self.settled = u64::MAX;
        self.end_round(take)
    }
}

/// How much is unpacked at a time.
const STEP_BYTES: usize = 128 << 10;

/// For `perf record -z`, whose records hold pieces of one zstd stream, which holds more records.
struct RecordDecompressor {
    decoder: Decoder<'static>,
    step: Vec<u8>,
    /// What has been unpacked and not handed over. A record can go on in the next piece.
    pending: Vec<u8>,
}

fn unreadable(offset: usize, error: &std::io::Error) -> FormatError {
    FormatError::damaged(offset, format!("the compressed records cannot be unpacked: {error}"))
}

impl RecordDecompressor {
    fn new(offset: usize) -> Result<Self> {
        let decoder = Decoder::new().map_err(|error| unreadable(offset, &error))?;
        Ok(Self { decoder, step: vec![0; STEP_BYTES], pending: Vec::new() })
    }

    /// Hands over each record that `piece` completes.
    fn unpack(
        &mut self,
        mut piece: &[u8],
        offset: usize,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        loop {
            let status = self.decoder.run_on_buffers(piece, &mut self.step);
            let status = status.map_err(|error| unreadable(offset, &error))?;
            piece = &piece[status.bytes_read..];
            self.pending.extend_from_slice(&self.step[..status.bytes_written]);

            let mut rest = &self.pending[..];
            while rest.len() >= RecordHeader::BYTES
                && let Some(record) = rest.split_off(..RecordHeader::parse(rest, offset)?.size)
            {
                take(record)?;
            }
            self.pending.drain(..self.pending.len() - rest.len());
            if piece.is_empty() && status.bytes_written < STEP_BYTES {
                return Ok(());
            }
        }
    }
}
