//! Writes the MemProf section. Sizes are worked out first, so the output needs no seeking.

use std::io::{self, Write};

use rayon::prelude::*;

use super::radix::RadixArray;
use super::schema::Schema;
use super::section::OFFSET_COUNTS;
use super::{FRAME_SIZE, data_access};
use crate::base::hash::short_blake3;
use crate::format::bytes::put_words;
use crate::format::container::hash_table::{KeyLength, TableEntry, TablePlan};
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::records::{FunctionRecord, HeapRecords};

/// Where frames and stacks are kept, and so how a record refers to a stack.
enum StackPlan {
    /// Up to version 2: hash tables after the records. Before 2, records list their frames.
    Tables { ids: StackIds, frames: TablePlan<Frame>, stacks: Option<TablePlan<u32>> },
    /// Versions 3 and 4: two arrays, before the records.
    Radix(RadixArray),
}

/// The ids of a profile's frames and stacks, by their index.
struct StackIds {
    frames: Vec<u64>,
    stacks: Vec<u64>,
}

impl StackIds {
    fn of(profile: &HeapRecords) -> Self {
        let frames: Vec<u64> = profile.frames.iter().map(|frame| frame.id()).collect();
        let hash = |input: &mut Vec<u8>, stack: usize| {
            input.clear();
            for frame in profile.frames_of(stack as u32) {
                input.extend(frames[frame].to_le_bytes());
            }
            short_blake3(input)
        };
        let stacks = (0..profile.stacks.len()).into_par_iter().map_init(Vec::new, hash).collect();
        Self { frames, stacks }
    }

    fn of_frames(&self, profile: &HeapRecords, stack: u32) -> impl Iterator<Item = u64> {
        profile.frames_of(stack).map(|frame| self.frames[frame])
    }
}

pub struct SectionPlan<'a> {
    profile: &'a HeapRecords,
    version: u32,
    /// Everything up to the end of the schema.
    header: Vec<u8>,
    schema: Schema,
    body: BodyPlan<'a>,
}

/// All that follows the schema.
struct BodyPlan<'a> {
    stacks: StackPlan,
    records: TablePlan<&'a FunctionRecord>,
    data_accesses: Vec<u8>,
    /// The offsets of these parts, in the order of the header.
    offsets: Vec<u64>,
    end: u64,
}

impl<'a> BodyPlan<'a> {
    fn with_tables(profile: &'a HeapRecords, version: u32, schema: &Schema, start: u64) -> Self {
        let records = plan_records(profile, version, schema, start);
        let ids = StackIds::of(profile);
        let frames = plan_frames(profile, &ids, records.end());
        let mut offsets = vec![records.index_offset, frames.payload_offset, frames.index_offset];
        let mut end = frames.end();
        let mut stacks = None;
        if version == 2 {
            let table = plan_stacks(profile, &ids, end);
            offsets.extend([table.payload_offset, table.index_offset]);
            end = table.end();
            stacks = Some(table);
        }
        let stacks = StackPlan::Tables { ids, frames, stacks };
        Self { stacks, records, data_accesses: Vec::new(), offsets, end }
    }

    fn with_radix(
        profile: &'a HeapRecords,
        version: u32,
        schema: &Schema,
        start: u64,
    ) -> io::Result<Self> {
        let radix = RadixArray::encode(profile)?;
        let radix_offset = start + (FRAME_SIZE * radix.frames.len()) as u64;
        let records_offset = radix_offset + 4 * radix.reversed.len() as u64;
        let records = plan_records(profile, version, schema, records_offset);
        let mut offsets = vec![radix_offset, records.payload_offset, records.index_offset];
        let mut data_accesses = Vec::new();
        if version == 4 {
            if profile.data_accesses.len() > 0 {
                data_accesses = data_access::encode(&profile.data_accesses)?;
                offsets.push(records.end());
            } else {
                offsets.push(0);
            }
        }
        let end = records.end() + data_accesses.len() as u64;
        Ok(Self { stacks: StackPlan::Radix(radix), records, data_accesses, offsets, end })
    }
}

impl<'a> SectionPlan<'a> {
    pub fn plan(profile: &'a HeapRecords, version: u32, start: u64) -> io::Result<Self> {
        let mut header = Vec::new();
        // Version 0 has no version word.
        if version > 0 {
            put_words(&mut header, [version.into()])?;
        }
        let schema = Schema::for_section(version, profile);
        let mut after_offsets = Vec::new();
        if version == 4 {
            let summary = summary(profile);
            after_offsets.extend((summary.len() as u32).to_le_bytes());
            put_words(&mut after_offsets, summary)?;
        }
        schema.write(&mut after_offsets)?;

        let offsets_size = 8 * OFFSET_COUNTS[version as usize];
        let body_start = start + header.len() as u64 + offsets_size + after_offsets.len() as u64;
        let body = if version <= 2 {
            BodyPlan::with_tables(profile, version, &schema, body_start)
        } else {
            BodyPlan::with_radix(profile, version, &schema, body_start)?
        };
        put_words(&mut header, body.offsets.iter().copied())?;
        header.extend(after_offsets);
        Ok(Self { profile, version, header, schema, body })
    }

    pub fn end(&self) -> u64 {
        self.body.end
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.header)?;
        let mut starts = None;
        if let StackPlan::Radix(radix) = &self.body.stacks {
            for frame in &radix.frames {
                out.write_all(&frame.to_bytes())?;
            }
            for item in radix.reversed.iter().rev() {
                out.write_all(&item.to_le_bytes())?;
            }
            // Radix references have one size, so they are encoded once, with the statistics.
            starts = Some(&radix.starts[..]);
        }
        let sites = self.schema.encode(self.profile, starts);
        self.body.records.write(out, |out, record| self.write_record(out, record, &sites))?;
        if let StackPlan::Tables { ids, frames, stacks } = &self.body.stacks {
            frames.write(out, |out, frame| out.write_all(&frame.to_bytes()))?;
            if let Some(stacks) = stacks {
                stacks
                    .write(out, |out, &stack| put_words(out, ids.of_frames(self.profile, stack)))?;
            }
        }
        out.write_all(&self.body.data_accesses)
    }

    fn write_record(
        &self,
        out: &mut impl Write,
        record: &FunctionRecord,
        sites: &[u8],
    ) -> io::Result<()> {
        put_words(out, [record.alloc_sites.len() as u64])?;
        let size = sites.len() / self.profile.contexts.len().max(1);
        for &context in &record.alloc_sites {
            // A radix reference is already among the encoded bytes.
            if matches!(self.body.stacks, StackPlan::Tables { .. }) {
                self.write_reference(out, self.profile.contexts[context as usize])?;
            }
            out.write_all(&sites[context as usize * size..][..size])?;
        }
        put_words(out, [record.call_sites.len() as u64])?;
        for call in &record.call_sites {
            self.write_reference(out, call.stack)?;
            if self.version == 4 {
                put_words(out, [call.callees.len() as u64])?;
                put_words(out, call.callees.iter().map(|callee| callee.0))?;
            }
        }
        Ok(())
    }

    fn write_reference(&self, out: &mut impl Write, stack: u32) -> io::Result<()> {
        match &self.body.stacks {
            StackPlan::Tables { ids, stacks: None, .. } => {
                put_words(out, [self.profile.depth(stack) as u64])?;
                put_words(out, ids.of_frames(self.profile, stack))
            }
            StackPlan::Tables { ids, .. } => put_words(out, [ids.stacks[stack as usize]]),
            StackPlan::Radix(radix) => out.write_all(&radix.starts[stack as usize].to_le_bytes()),
        }
    }
}

fn plan_records<'a>(
    profile: &'a HeapRecords,
    version: u32,
    schema: &Schema,
    offset: u64,
) -> TablePlan<&'a FunctionRecord> {
    let reference_size = |stack: u32| match version {
        0 | 1 => 8 + 8 * profile.depth(stack),
        2 => 8,
        _ => 4,
    };
    let entries = profile.records.iter().map(|(function, record)| {
        // The numbers of alloc sites and of call sites take a word each.
        let mut data_len = 16;
        for &context in &record.alloc_sites {
            data_len += reference_size(profile.contexts[context as usize]) + schema.mib_size;
        }
        for call in &record.call_sites {
            data_len += reference_size(call.stack);
            if version == 4 {
                data_len += 8 + 8 * call.callees.len();
            }
        }
        TableEntry { key: function.0, data_len: data_len as u64, item: record }
    });
    TablePlan::new(offset, KeyLength::Written, entries.collect())
}

fn plan_stacks(profile: &HeapRecords, ids: &StackIds, offset: u64) -> TablePlan<u32> {
    let entries = profile.used_stacks().map(|stack| TableEntry {
        key: ids.stacks[stack as usize],
        data_len: 8 * profile.depth(stack) as u64,
        item: stack,
    });
    TablePlan::new(offset, KeyLength::Implied, entries.collect())
}

fn plan_frames(profile: &HeapRecords, ids: &StackIds, offset: u64) -> TablePlan<Frame> {
    let mut is_used = vec![false; profile.frames.len()];
    for stack in profile.used_stacks() {
        for frame in profile.frames_of(stack) {
            is_used[frame] = true;
        }
    }
    let used = (0..is_used.len()).filter(|&frame| is_used[frame]);
    let entries = used.map(|frame| TableEntry {
        key: ids.frames[frame],
        data_len: FRAME_SIZE as u64,
        item: profile.frames[frame],
    });
    TablePlan::new(offset, KeyLength::Written, entries.collect())
}

/// The counts of all, cold and hot contexts, then the largest cold, not cold and hot size.
/// Hot hints are off by default, so nothing is hot.
fn summary(profile: &HeapRecords) -> [u64; 6] {
    let mut cold = 0;
    let mut largest_cold = 0;
    let mut largest_other = 0;
    for mib in (0..profile.contexts.len()).map(|context| profile.mibs.get(context)) {
        let size = mib.or_zero(Field::TotalSize);
        if (profile.is_cold)(&mib) {
            cold += 1;
            largest_cold = size.max(largest_cold);
        } else {
            largest_other = size.max(largest_other);
        }
    }
    [profile.contexts.len() as u64, cold, 0, largest_cold, largest_other, 0]
}
