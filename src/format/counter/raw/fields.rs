//! Where the fields of a function's record are, and those of a vtable's.

use std::ops::Range;

use crate::format::bytes::little_endian;
use crate::model::counter::layout::CountedFunction;
use crate::model::ids::Guid;

/// A record has its GUID and hash, pointers to its counters, to its uniform counters (since
/// version 11), to its bitmap (since 9), to its code and to its values, and then its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordFormat {
    pub version: u32,
    pub pointer_size: usize,
}

const FIRST_POINTER: usize = 16;

fn field(record: &[u8], at: usize, size: usize) -> u64 {
    little_endian(&record[at..at + size])
}

impl RecordFormat {
    pub fn value_kinds(self) -> usize {
        if self.version >= 10 { 3 } else { 2 }
    }

    fn code_at(self) -> usize {
        let before = 1 + usize::from(self.version >= 9) + usize::from(self.version >= 11);
        FIRST_POINTER + before * self.pointer_size
    }

    fn sizes_at(self) -> usize {
        self.code_at() + 2 * self.pointer_size
    }

    fn bitmap_size_at(self) -> usize {
        (self.sizes_at() + 4 + 2 * self.value_kinds()).next_multiple_of(4)
    }

    pub fn size(self) -> usize {
        (self.bitmap_size_at() + if self.version >= 9 { 4 } else { 0 }).next_multiple_of(8)
    }

    /// The addresses, which change from run to run.
    pub fn varying_bytes(self) -> Range<usize> {
        self.code_at()..self.sizes_at()
    }

    pub fn guid(self, record: &[u8]) -> Guid {
        Guid(field(record, 0, 8))
    }

    pub fn function(self, record: &[u8]) -> CountedFunction {
        let has_bitmap = self.version >= 9;
        CountedFunction {
            guid: self.guid(record),
            hash: field(record, 8, 8),
            counters: field(record, self.sizes_at(), 4) as u32,
            bitmap_bytes: if has_bitmap {
                field(record, self.bitmap_size_at(), 4) as u32
            } else {
                0
            },
            value_sites: self.value_sites(record),
        }
    }

    pub fn value_sites(self, record: &[u8]) -> [u16; 3] {
        let sites = record[self.sizes_at() + 4..].as_chunks().0;
        std::array::from_fn(|kind| {
            if kind < self.value_kinds() { u16::from_le_bytes(sites[kind]) } else { 0 }
        })
    }

    pub fn counters_pointer(self, record: &[u8]) -> u64 {
        field(record, FIRST_POINTER, self.pointer_size)
    }

    /// It means nothing in a record without a bitmap.
    pub fn bitmap_pointer(self, record: &[u8]) -> u64 {
        field(record, self.code_at() - self.pointer_size, self.pointer_size)
    }

    /// 0 for a function that cannot be called through a pointer.
    pub fn code_address(self, record: &[u8]) -> u64 {
        field(record, self.code_at(), self.pointer_size)
    }

    /// Subtracts as the profiled program would.
    pub fn distance(self, from: u64, to: u64) -> u64 {
        to.wrapping_sub(from) & u64::MAX >> (64 - 8 * self.pointer_size)
    }

    /// A vtable's record has its GUID, its address and its size.
    pub fn vtable_size(self) -> usize {
        (8 + self.pointer_size + 4).next_multiple_of(8)
    }

    pub fn vtable_addresses(self, vtable: &[u8]) -> Range<u64> {
        let start = field(vtable, 8, self.pointer_size);
        start..start.saturating_add(field(vtable, 8 + self.pointer_size, 4))
    }
}
