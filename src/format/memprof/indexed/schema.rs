//! Which statistics each alloc site of a file holds, and in which order.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::format::bytes::{Cursor, Result, little_endian, put_words};
use crate::format::error::FormatError;
use crate::model::heap::mib::{Field, FieldSet, LLVM_FIELD_COUNT, Mib};
use crate::model::heap::records::HeapRecords;

/// The widths of ids 26 and 27, a histogram's size and address. Its counts are never stored.
const BLANK_WIDTHS: [usize; 2] = [4, 8];

#[derive(Debug)]
pub struct Schema {
    /// LLVM's id of each field, less one. That is an index into [`Field::LLVM`], except for the two
    /// fields of the histogram, which are written as zeros.
    slots: Vec<usize>,
    pub mib_size: usize,
}

fn width(slot: usize) -> usize {
    Field::LLVM
        .get(slot)
        .map_or_else(|| BLANK_WIDTHS[slot - LLVM_FIELD_COUNT], |field| field.width())
}

impl Schema {
    fn new(slots: Vec<usize>) -> Self {
        Self { mib_size: slots.iter().copied().map(width).sum(), slots }
    }

    /// The schema to write `profile` with. A field that no context has stays absent if it can.
    pub fn for_section(version: u32, profile: &HeapRecords) -> Self {
        match profile.mibs.fields_present().union(FieldSet::ESSENTIAL) {
            // Readers of these versions step over all of their fields, whatever the schema says.
            _ if version == 0 => Self::new((0..LLVM_FIELD_COUNT).collect()),
            fields if version == 1 || fields == FieldSet::LLVM => {
                Self::new((0..LLVM_FIELD_COUNT + BLANK_WIDTHS.len()).collect())
            }
            fields => Self::new(fields.iter().map(|field| field as usize).collect()),
        }
    }

    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let offset = cursor.offset();
        let mut slots = Vec::new();
        for id in cursor.words("the schema")?.iter().map(|id| u64::from_le_bytes(*id)) {
            let slot = id.wrapping_sub(1) as usize;
            if id == 0 {
                return Err(FormatError::damaged(offset, "the schema has field id 0"));
            }
            if slot >= LLVM_FIELD_COUNT + BLANK_WIDTHS.len() {
                return Err(FormatError::newer(format!("the schema's field id {id}")));
            }
            if slots.contains(&slot) {
                return Err(FormatError::damaged(
                    offset,
                    format!("the schema has field id {id} twice"),
                ));
            }
            slots.push(slot);
        }
        Ok(Self::new(slots))
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        put_words(out, [self.slots.len() as u64])?;
        put_words(out, self.slots.iter().map(|slot| *slot as u64 + 1))
    }

    /// The length of `bytes` must be `mib_size`.
    pub fn decode(&self, mut bytes: &[u8]) -> Mib {
        let mut mib = Mib::default();
        for &slot in &self.slots {
            let (value, rest) = bytes.split_at(width(slot));
            if let Some(field) = Field::LLVM.get(slot) {
                mib.set(*field, little_endian(value));
            }
            bytes = rest;
        }
        mib
    }

    /// Encodes each context once, however many records repeat it: its stack's entry of `starts`,
    /// if those are given, and then its statistics.
    pub fn encode(&self, profile: &HeapRecords, starts: Option<&[u32]>) -> Vec<u8> {
        let lead = if starts.is_some() { 4 } else { 0 };
        let mut offsets = [None; LLVM_FIELD_COUNT + BLANK_WIDTHS.len()];
        let mut offset = lead;
        for &slot in &self.slots {
            offsets[slot] = Some(offset);
            offset += width(slot);
        }

        let mut encoded = vec![0; profile.contexts.len() * (lead + self.mib_size)];
        encoded.par_chunks_mut(lead + self.mib_size).enumerate().for_each(|(context, site)| {
            if let Some(starts) = starts {
                let start = starts[profile.contexts[context] as usize];
                site[..4].copy_from_slice(&start.to_le_bytes());
            }
            for (field, value) in profile.mibs.values(context) {
                let Some(at) = offsets[field as usize] else { continue };
                if field.width() == 4 {
                    site[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
                } else {
                    site[at..at + 8].copy_from_slice(&value.to_le_bytes());
                }
            }
        });
        encoded
    }
}
