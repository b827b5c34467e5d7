//! The header of a record, and the types of perf's own records.

use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::error::FormatError;

// Lower types are the kernel's, and these are perf's own.
pub const EVENT_LAYOUT: u32 = 64;
const TRACING_DATA: u32 = 66;
pub const BUILD_ID: u32 = 67;
pub const END_OF_ROUND: u32 = 68;
const HARDWARE_TRACE: u32 = 71;
pub const FEATURE: u32 = 80;
pub const COMPRESSED: u32 = 81;
pub const COMPRESSED_WITH_SIZE: u32 = 83;

#[derive(Clone, Copy, Debug)]
pub struct RecordHeader {
    pub kind: u32,
    pub flags: u16,
    /// Of the whole record.
    pub size: usize,
}

impl RecordHeader {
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
pub fn split(record: &[u8], offset: usize) -> Result<(RecordHeader, Cursor<'_>)> {
    let header = RecordHeader::parse(record, offset)?;
    Ok((header, Cursor::at(&record[RecordHeader::BYTES..], offset + RecordHeader::BYTES)))
}
