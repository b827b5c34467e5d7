//! Writes the MemProf section. Sizes are worked out first, so the output needs no seeking.

use std::io::{self, Write};

use rayon::prelude::*;

use super::hash_table::{Entry, KeyLength, TablePlan};
use super::radix::RadixArray;
use super::schema::Schema;
use super::{Container, Versions, container, data_access, put_words};
use crate::model::heap::frame::Frame;
use crate::model::heap::mib::Field;
use crate::model::heap::records::{HeapRecords, Record};
use crate::model::ids::short_blake3;

/// Writes a whole file.
pub fn write(out: &mut impl Write, profile: &HeapRecords, versions: Versions) -> io::Result<()> {
    let start = container::section_offset(versions.container);
    let section = Section::plan(profile, versions.section, start)?;
    container::write_opening(out, versions.container, section.end)?;
    section.write(out)?;
    container::write_closing(out, versions.container)
}

/// Writes a copy of the instrumentation profile `host`, with a section of this version added.
pub fn write_into(
    out: &mut impl Write,
    (container, host): (&Container, &[u8]),
    profile: &HeapRecords,
    version: u32,
) -> io::Result<()> {
    let start = (host.len() as u64).next_multiple_of(8);
    let section = Section::plan(profile, version, start)?;
    container.write_host(out, host, start)?;
    section.write(out)
}

/// Where frames and stacks are kept, and so how a record refers to a stack.
enum Stacks {
    /// Up to version 2: hash tables after the records. Before 2, records spell out their stacks.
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
            profile
                .frames_of(stack as u32)
                .for_each(|frame| input.extend(frames[frame].to_le_bytes()));
            short_blake3(input)
        };
        let stacks = (0..profile.stacks.len()).into_par_iter().map_init(Vec::new, hash).collect();
        Self { frames, stacks }
    }

    fn of_frames(&self, profile: &HeapRecords, stack: u32) -> impl Iterator<Item = u64> {
        profile.frames_of(stack).map(|frame| self.frames[frame])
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
    data_accesses: Vec<u8>,
    end: u64,
}

impl<'a> Section<'a> {
    fn plan(profile: &'a HeapRecords, version: u32, start: u64) -> io::Result<Self> {
        let schema = Schema::for_section(version, profile);
        let mut after_offsets = Vec::new();
        if version == 4 {
            let summary = summary(profile);
            after_offsets.extend((summary.len() as u32).to_le_bytes());
            put_words(&mut after_offsets, summary)?;
        }
        schema.write(&mut after_offsets)?;
        let header_words = [3, 4, 6, 4, 5][version as usize];
        let body = start + 8 * header_words + after_offsets.len() as u64;

        // Version 0 has no version word.
        let mut words: Vec<u64> = (version > 0).then_some(version.into()).into_iter().collect();
        let mut data_accesses = Vec::new();
        let (stacks, records, end);
        if version <= 2 {
            records = plan_records(profile, version, &schema, body);
            let ids = StackIds::of(profile);
            let frames = plan_frames(profile, &ids, records.end());
            let table = (version == 2).then(|| plan_stacks(profile, &ids, frames.end()));
            words.extend([records.index_offset, frames.payload_offset, frames.index_offset]);
            words.extend(table.iter().flat_map(|table| [table.payload_offset, table.index_offset]));
            end = table.as_ref().map_or(frames.end(), TablePlan::end);
            stacks = Stacks::Tables { ids, frames, stacks: table };
        } else {
            let radix = RadixArray::encode(profile)?;
            let radix_offset = body + 17 * radix.frames.len() as u64;
            records = plan_records(
                profile,
                version,
                &schema,
                radix_offset + 4 * radix.reversed.len() as u64,
            );
            words.extend([radix_offset, records.payload_offset, records.index_offset]);
            if version == 4 && profile.data_accesses.len() > 0 {
                data_accesses = data_access::encode(&profile.data_accesses)?;
            }
            words.extend(
                (version == 4).then(|| if data_accesses.is_empty() { 0 } else { records.end() }),
            );
            end = records.end() + data_accesses.len() as u64;
            stacks = Stacks::Radix(radix);
        }
        let mut header = Vec::new();
        put_words(&mut header, words)?;
        header.extend(after_offsets);
        Ok(Self { profile, version, header, schema, stacks, records, data_accesses, end })
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.header)?;
        if let Stacks::Radix(radix) = &self.stacks {
            radix.frames.iter().try_for_each(|frame| out.write_all(&frame.to_bytes()))?;
            radix.reversed.iter().rev().try_for_each(|item| out.write_all(&item.to_le_bytes()))?;
        }
        // Radix references have one size, so they are looked up once and kept with the statistics.
        let starts =
            if let Stacks::Radix(radix) = &self.stacks { Some(&radix.starts[..]) } else { None };
        let sites = self.schema.encode(self.profile, starts);
        self.records.write(out, |out, record| self.write_record(out, record, &sites))?;
        if let Stacks::Tables { ids, frames, stacks } = &self.stacks {
            frames.write(out, |out, frame| out.write_all(&frame.to_bytes()))?;
            if let Some(stacks) = stacks {
                stacks
                    .write(out, |out, &stack| put_words(out, ids.of_frames(self.profile, stack)))?;
            }
        }
        out.write_all(&self.data_accesses)
    }

    fn write_record(&self, out: &mut impl Write, record: &Record, sites: &[u8]) -> io::Result<()> {
        put_words(out, [record.alloc_sites.len() as u64])?;
        let size = sites.len() / self.profile.contexts.len().max(1);
        for &context in &record.alloc_sites {
            if size == self.schema.mib_size {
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
        match &self.stacks {
            Stacks::Tables { ids, stacks: None, .. } => {
                put_words(out, [self.profile.depth(stack) as u64])?;
                put_words(out, ids.of_frames(self.profile, stack))
            }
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
    let reference = |stack: u32| match version {
        0 | 1 => 8 + 8 * profile.depth(stack),
        2 => 8,
        _ => 4,
    };
    let entries = profile.records.iter().map(|(function, record)| {
        let sites = record.alloc_sites.iter().map(|&context| profile.contexts[context as usize]);
        let calls = record.call_sites.iter().map(|call| {
            reference(call.stack) + if version == 4 { 8 + 8 * call.callees.len() } else { 0 }
        });
        let data_len =
            16 + sites.map(|stack| reference(stack) + schema.mib_size).chain(calls).sum::<usize>();
        Entry { key: function.0, data_len: data_len as u64, item: record }
    });
    TablePlan::new(offset, KeyLength::Written, entries.collect())
}

fn plan_stacks(profile: &HeapRecords, ids: &StackIds, offset: u64) -> TablePlan<u32> {
    let entries = profile.used_stacks().map(|stack| Entry {
        key: ids.stacks[stack as usize],
        data_len: 8 * profile.depth(stack) as u64,
        item: stack,
    });
    TablePlan::new(offset, KeyLength::Implied, entries.collect())
}

fn plan_frames(profile: &HeapRecords, ids: &StackIds, offset: u64) -> TablePlan<Frame> {
    let mut is_used = vec![false; profile.frames.len()];
    for stack in profile.used_stacks() {
        profile.frames_of(stack).for_each(|frame| is_used[frame] = true);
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
        let largest = if (profile.is_cold)(&mib) {
            cold += 1;
            &mut largest_cold
        } else {
            &mut largest_other
        };
        *largest = mib.or_zero(Field::TotalSize).max(*largest);
    }
    [profile.contexts.len() as u64, cold, 0, largest_cold, largest_other, 0]
}
