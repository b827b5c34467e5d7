//! Reads the counters of an indexed profile.

use std::sync::Arc;

use super::Name;
use crate::format::bytes::{Cursor, Result};
use crate::format::container::hash_table::{self, KeyLength};
use crate::format::container::{FIRST_WITH_BITMAPS, FIRST_WITH_PACKED_BITMAPS, Header};
use crate::format::counter::names::Names;
use crate::format::counter::sites;
use crate::format::error::FormatError;
use crate::model::counter::layout::{CountedFunction, Layout};
use crate::model::counter::profile::{CounterProfile, TemporalTrace};
use crate::model::ids::Guid;

pub fn read(file: &[u8], header: &Header) -> Result<CounterProfile> {
    let mut layout = Layout::new(header.style);
    let mut profile = CounterProfile::default();
    let what = "the table of counters";
    for (name, mut records) in
        hash_table::entries::<Name<'_>>(file, header.counters, KeyLength::Written, what)?
    {
        while !records.is_empty() {
            let index = layout.functions().len() as u32;
            let function = CountedFunction {
                guid: name.guid,
                hash: records.u64("the hash of a function")?,
                counters: read_counts(&mut records, &mut profile.counts)?,
                bitmap_bytes: read_bitmap(&mut records, header.version, &mut profile.bitmaps)?,
                value_sites: sites::read(&mut records, index, &mut profile.values)?,
            };
            layout.add_function(name.text, function);
        }
    }
    let file = Cursor::new(file);
    if header.binary_ids != 0 {
        read_binary_ids(file, header.binary_ids, &mut layout)?;
    }
    if header.vtable_names != 0 {
        read_vtable_names(file, header.vtable_names, &mut layout)?;
    }
    if header.traces != 0 {
        read_traces(file, header.traces, &mut profile)?;
    }
    profile.layout = Arc::new(layout);
    profile.settle_values();
    Ok(profile)
}

fn read_counts(record: &mut Cursor<'_>, counts: &mut Vec<u64>) -> Result<u32> {
    let offset = record.offset();
    let words = record.words("the counts of a function")?;
    if words.is_empty() {
        return Err(FormatError::damaged(offset, "a function has no counters"));
    }
    counts.extend(words.iter().copied().map(u64::from_le_bytes));
    Ok(words.len() as u32)
}

fn read_bitmap(record: &mut Cursor<'_>, version: u32, bitmaps: &mut Vec<u8>) -> Result<u32> {
    const WHAT: &str = "an MC/DC bitmap";
    let start = bitmaps.len();
    if version >= FIRST_WITH_PACKED_BITMAPS {
        bitmaps.extend(padded(record, WHAT)?.rest());
        padded(record, "the uniformity of a GPU's blocks")?;
    } else if version >= FIRST_WITH_BITMAPS {
        bitmaps.extend(record.words(WHAT)?.iter().map(|word| word[0]));
    }
    Ok((bitmaps.len() - start) as u32)
}

/// A length, and that many bytes, which are padded to whole words.
fn padded<'a>(cursor: &mut Cursor<'a>, what: &'static str) -> Result<Cursor<'a>> {
    let length = cursor.u64(what)?;
    cursor.padded(length, what)
}

fn read_binary_ids(file: Cursor<'_>, offset: u64, layout: &mut Layout) -> Result<()> {
    const WHAT: &str = "the list of binary ids";
    let mut list = padded(&mut file.ahead(offset, WHAT)?, WHAT)?;
    while !list.is_empty() {
        layout.add_binary_id(padded(&mut list, WHAT)?.rest());
    }
    Ok(())
}

fn read_vtable_names(file: Cursor<'_>, offset: u64, layout: &mut Layout) -> Result<()> {
    const WHAT: &str = "the list of vtable names";
    let names = Names::read(padded(&mut file.ahead(offset, WHAT)?, WHAT)?)?;
    names.all().for_each(|name| layout.add_vtable_name(name));
    Ok(())
}

fn read_traces(file: Cursor<'_>, offset: u64, profile: &mut CounterProfile) -> Result<()> {
    const WHAT: &str = "the list of temporal traces";
    let mut list = file.ahead(offset, WHAT)?;
    let count = list.u64(WHAT)?;
    profile.traces_seen = list.u64(WHAT)?;
    for _ in 0..count {
        let weight = list.u64(WHAT)?;
        let functions = list.words(WHAT)?.iter().map(|word| Guid(u64::from_le_bytes(*word)));
        profile.traces.push(TemporalTrace { weight, functions: functions.collect() });
    }
    Ok(())
}
