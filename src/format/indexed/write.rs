//! Writes the MemProf section. Sizes are worked out first, so the output needs no seeking.

use std::io::{self, Write};

use rayon::prelude::*;

use super::hash_table::{Entry, KeyLength, TablePlan};
use super::radix::RadixArray;
use super::{HISTOGRAM_FIELDS, Versions, container, put_words};
use crate::model::frame::Frame;
use crate::model::hotness::is_cold;
use crate::model::ids::short_blake3;
use crate::model::mib::{Field, FieldSet};
use crate::model::records::{HeapRecords, Record};

/// Writes a whole file. Its schema is the fields of `profile`.
pub fn write(out: &mut impl Write, profile: &HeapRecords, versions: Versions) -> io::Result<()> {
    let section = Section::plan(profile, versions, container::section_offset(versions.container))?;
    container::write_opening(out, versions.container, section.end)?;
    section.write(out)?;
    container::write_closing(out, versions.container)
}

/// Where frames and stacks are kept, and so how a record refers to a stack.
enum Stacks {
    /// Version 2: two more hash tables, after the records.
    Tables { ids: StackIds, frames: TablePlan<Frame>, stacks: TablePlan<u32> },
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
            input.extend(
                profile.stacks[stack]
                    .iter()
                    .flat_map(|&frame| frames[frame as usize].to_le_bytes()),
            );
            short_blake3(input)
        };
        let stacks = (0..profile.stacks.len()).into_par_iter().map_init(Vec::new, hash).collect();
        Self { frames, stacks }
    }
}

struct Section<'a> {
    profile: &'a HeapRecords,
    version: u32,
    /// Everything up to the end of the schema.
    header: Vec<u8>,
    schema: Schema,
    stacks: Stacks,
    records: TablePlan<&'a Record>,
    end: u64,
}

impl<'a> Section<'a> {
    fn plan(profile: &'a HeapRecords, versions: Versions, start: u64) -> io::Result<Self> {
        let version = versions.section;
        let schema = Schema::new(profile.mibs.fields());
        let mut after_offsets = Vec::new();
        if version == 4 {
            let summary = summary(profile);
            after_offsets.extend((summary.len() as u32).to_le_bytes());
            put_words(&mut after_offsets, summary)?;
        }
        schema.write(&mut after_offsets)?;
        let body = |offset_count: u64| start + 8 * (1 + offset_count) + after_offsets.len() as u64;

        let (stacks, records, offsets, end);
        if version == 2 {
            records = plan_records(profile, version, &schema, body(5));
            let ids = StackIds::of(profile);
            let frames = plan_frames(profile, &ids, records.end());
            let entries = profile.used_stacks().map(|stack| Entry {
                key: ids.stacks[stack as usize],
                data_len: 8 * profile.frames_of(stack).len() as u64,
                item: stack,
            });
            let table = TablePlan::new(frames.end(), KeyLength::Implied, entries.collect());
            offsets = vec![
                records.index_offset,
                frames.payload_offset,
                frames.index_offset,
                table.payload_offset,
                table.index_offset,
            ];
            end = table.end();
            stacks = Stacks::Tables { ids, frames, stacks: table };
        } else {
            let radix = RadixArray::encode(profile)?;
            let data_access = (version == 4).then_some(0);
            let radix_offset =
                body(3 + data_access.iter().len() as u64) + 17 * radix.frames.len() as u64;
            records = plan_records(
                profile,
                version,
                &schema,
                radix_offset + 4 * radix.items.len() as u64,
            );
            offsets = [radix_offset, records.payload_offset, records.index_offset]
                .into_iter()
                .chain(data_access)
                .collect();
            end = records.end();
            stacks = Stacks::Radix(radix);
        }
        let mut header = Vec::new();
        put_words(&mut header, [u64::from(version)].into_iter().chain(offsets))?;
        header.extend(after_offsets);
        Ok(Self { profile, version, header, schema, stacks, records, end })
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.header)?;
        if let Stacks::Radix(radix) = &self.stacks {
            radix.frames.iter().try_for_each(|frame| out.write_all(&frame.to_bytes()))?;
            radix.items.iter().try_for_each(|item| out.write_all(&item.to_le_bytes()))?;
        }
        let mibs = self.schema.encode(self.profile);
        self.records.write(out, |out, record| self.write_record(out, record, &mibs))?;
        if let Stacks::Tables { ids, frames, stacks } = &self.stacks {
            frames.write(out, |out, frame| out.write_all(&frame.to_bytes()))?;
            stacks.write(out, |out, &stack| {
                put_words(
                    out,
                    self.profile.stacks[stack as usize]
                        .iter()
                        .map(|&frame| ids.frames[frame as usize]),
                )
            })?;
        }
        Ok(())
    }

    fn write_record(&self, out: &mut impl Write, record: &Record, mibs: &[u8]) -> io::Result<()> {
        put_words(out, [record.alloc_sites.len() as u64])?;
        for &context in &record.alloc_sites {
            self.write_reference(out, self.profile.contexts[context as usize])?;
            out.write_all(
                &mibs[context as usize * self.schema.mib_size..][..self.schema.mib_size],
            )?;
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
        match &self.stacks {
            Stacks::Tables { ids, .. } => put_words(out, [ids.stacks[stack as usize]]),
            Stacks::Radix(radix) => out.write_all(&radix.starts[stack as usize].to_le_bytes()),
        }
    }
}

fn plan_records<'a>(
    profile: &'a HeapRecords,
    version: u32,
    schema: &Schema,
    offset: u64,
) -> TablePlan<&'a Record> {
    let reference = if version == 2 { 8 } else { 4 };
    let entries = profile.records.iter().map(|(function, record)| {
        let callees = record
            .call_sites
            .iter()
            .filter(|_| version == 4)
            .map(|call| 8 + 8 * call.callees.len());
        let data_len = 16
            + record.alloc_sites.len() * (reference + schema.mib_size)
            + record.call_sites.len() * reference
            + callees.sum::<usize>();
        Entry { key: function.0, data_len: data_len as u64, item: record }
    });
    TablePlan::new(offset, KeyLength::Written, entries.collect())
}

fn plan_frames(profile: &HeapRecords, ids: &StackIds, offset: u64) -> TablePlan<Frame> {
    let mut is_used = vec![false; profile.frames.len()];
    for stack in profile.used_stacks() {
        profile.stacks[stack as usize].iter().for_each(|&frame| is_used[frame as usize] = true);
    }
    let used = (0..is_used.len()).filter(|&frame| is_used[frame]);
    let entries = used.map(|frame| Entry {
        key: ids.frames[frame],
        data_len: 17,
        item: profile.frames[frame],
    });
    TablePlan::new(offset, KeyLength::Written, entries.collect())
}

/// The counts of all, cold and hot contexts, then the largest cold, not cold and hot size.
/// Hot hints are off by default, so nothing is hot.
fn summary(profile: &HeapRecords) -> [u64; 6] {
    let (mut cold, mut largest_cold, mut largest_other) = (0, 0, 0);
    for mib in (0..profile.contexts.len()).map(|context| profile.mibs.get(context)) {
        let largest = if is_cold(&mib) {
            cold += 1;
            &mut largest_cold
        } else {
            &mut largest_other
        };
        *largest = mib.or_zero(Field::TotalSize).max(*largest);
    }
    [profile.contexts.len() as u64, cold, 0, largest_cold, largest_other, 0]
}

/// Which fields each alloc site holds.
struct Schema {
    fields: FieldSet,
    /// LLVM's full schema ends in two fields that carry nothing.
    blanks: &'static [(u64, usize)],
    mib_size: usize,
}

impl Schema {
    fn new(fields: FieldSet) -> Self {
        let blanks: &[(u64, usize)] = if fields == FieldSet::ALL { &HISTOGRAM_FIELDS } else { &[] };
        let widths = fields.iter().map(Field::width).chain(blanks.iter().map(|(_, width)| *width));
        Self { fields, blanks, mib_size: widths.sum() }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        put_words(out, [(self.fields.len() + self.blanks.len()) as u64])?;
        put_words(out, self.fields.iter().map(|field| field as u64 + 1))?;
        put_words(out, self.blanks.iter().map(|(id, _)| *id))
    }

    /// Encodes each context once, however many records repeat it.
    fn encode(&self, profile: &HeapRecords) -> Vec<u8> {
        let mut encoded = vec![0; profile.contexts.len() * self.mib_size];
        encoded.par_chunks_mut(self.mib_size).enumerate().for_each(|(context, mut rest)| {
            let mib = profile.mibs.get(context);
            for field in self.fields.iter() {
                let (value, tail) = rest.split_at_mut(field.width());
                value.copy_from_slice(&mib.or_zero(field).to_le_bytes()[..value.len()]);
                rest = tail;
            }
        });
        encoded
    }
}
