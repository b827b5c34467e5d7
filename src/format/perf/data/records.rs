//! Sends each record where it belongs.

use super::layout::Layout;
use super::order::Queue;
use super::replay::Replay;
use super::sections::Notes;
use super::unpack::Unpacker;
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::error::FormatError;
use crate::model::sample::trace::Trace;

// Lower types are the kernel's, and these are perf's own.
const EVENT_LAYOUT: u32 = 64;
const TRACING_DATA: u32 = 66;
const BUILD_ID: u32 = 67;
const END_OF_ROUND: u32 = 68;
const HARDWARE_TRACE: u32 = 71;
const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED_WITH_SIZE: u32 = 83;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: u32,
    pub flags: u16,
    /// Of the whole record.
    pub size: usize,
}

impl Header {
    pub const BYTES: usize = 8;

    #[inline]
    pub fn parse(record: &[u8], offset: usize) -> Result<Self> {
        let word = Cursor::at(record, offset).u64("a record")?;
        let size = (word >> 48) as usize;
        if size < Self::BYTES {
            return Err(FormatError::damaged(
                offset,
                format!("a record is said to have {size} bytes"),
            ));
        }
        Ok(Self { kind: word as u32, flags: (word >> 32) as u16, size })
    }

    pub fn is_of_kernel(self) -> bool {
        self.flags & 0b111 == 1
    }

    /// How many bytes follow the record without counting towards its size.
    pub fn attached_bytes(self, record: &[u8]) -> u64 {
        let width = match self.kind {
            TRACING_DATA => 4,
            HARDWARE_TRACE => 8,
            _ => return 0,
        };
        record.get(Self::BYTES..Self::BYTES + width).map_or(0, little_endian)
    }
}

/// Splits a whole record that starts at `offset`.
#[inline]
pub fn split(record: &[u8], offset: usize) -> Result<(Header, Cursor<'_>)> {
    let header = Header::parse(record, offset)?;
    Ok((header, Cursor::at(&record[Header::BYTES..], offset + Header::BYTES)))
}

#[derive(Default)]
pub struct Records {
    pub notes: Notes,
    replay: Replay,
    queue: Queue,
    unpacker: Option<Unpacker>,
}

impl Records {
    pub fn add_event(&mut self, layout: Layout, ids: &[u8]) {
        self.replay.add_event(layout, ids.as_chunks::<8>().0.iter().map(|id| little_endian(id)));
    }

    pub fn has_unread_stacks(&self) -> bool {
        self.replay.layouts.iter().any(Layout::has_stack_copies)
    }

    pub fn add(&mut self, record: &[u8], offset: usize) -> Result<()> {
        const WHAT: &str = "a compressed record";
        let (header, mut body) = split(record, offset)?;
        let piece = match header.kind {
            COMPRESSED => body.rest(),
            COMPRESSED_WITH_SIZE => body.u64(WHAT).and_then(|size| body.bytes(size, WHAT))?,
            _ => return self.add_unpacked(record, offset),
        };
        let mut unpacker = self.unpacker.take().map_or_else(|| Unpacker::new(offset), Ok)?;
        unpacker.unpack(piece, offset, |record| self.add_unpacked(record, offset))?;
        self.unpacker = Some(unpacker);
        Ok(())
    }

    fn add_unpacked(&mut self, record: &[u8], offset: usize) -> Result<()> {
        let (header, mut body) = split(record, offset)?;
        match header.kind {
            ..EVENT_LAYOUT => match self.replay.time_of(header, body.rest()) {
                // What perf makes up about the state at the start has no time.
                None | Some(0) => self.replay.apply(record, offset)?,
                Some(time) => self.queue.push(time, record, offset),
            },
            EVENT_LAYOUT => {
                let layout = Layout::parse(&mut body)?;
                self.add_event(layout, body.rest());
            }
            BUILD_ID => self.notes.add_build_id(header, body)?,
            FEATURE => self.notes.add_section(body.u64("a feature")? as u32, body)?,
            _ => {}
        }
        if header.kind == END_OF_ROUND || self.queue.is_full() {
            self.queue.end_round(|record, offset| self.replay.apply(record, offset))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Trace> {
        self.queue.finish(|record, offset| self.replay.apply(record, offset))?;
        let mut trace = self.replay.finish(&self.notes.event_names)?;
        self.notes.describe(&mut trace);
        Ok(trace)
    }
}
