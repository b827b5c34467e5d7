//! Writes the counters of an indexed profile, for container versions up to 13.

use std::io;

use super::Name;
use crate::base::ragged::Ragged;
use crate::format::bytes::{put_uleb, put_words};
use crate::format::container::FIRST_WITH_BITMAPS;
use crate::format::container::hash_table::{KeyLength, TableEntry, TablePlan};
use crate::format::counter::sites;
use crate::model::counter::layout::Layout;
use crate::model::counter::profile::CounterProfile;

/// The record of each function.
pub fn encode_records(profile: &CounterProfile, version: u32) -> io::Result<Ragged<u8>> {
    let functions = profile.layout.functions();
    let mut records = Ragged::default();
    records.reserve(functions.len(), 8 * profile.counts.len() + 32 * functions.len());
    let mut record = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        put_words(&mut record, [function.hash, function.counters.into()])?;
        put_words(&mut record, profile.counts_of(index).iter().copied())?;
        if version >= FIRST_WITH_BITMAPS {
            put_words(&mut record, [function.bitmap_bytes.into()])?;
            put_words(&mut record, profile.bitmap_of(index).iter().copied().map(u64::from))?;
        }
        encode_values(&mut record, profile, index)?;
        records.push_with(|bytes| bytes.append(&mut record));
    }
    Ok(records)
}

fn encode_values(out: &mut Vec<u8>, profile: &CounterProfile, function: usize) -> io::Result<()> {
    let start = out.len();
    let kinds = sites::of(profile, function);
    // The size is filled in below.
    out.extend([0, kinds.len() as u32].map(u32::to_le_bytes).as_flattened());
    for (kind, sites) in kinds {
        out.extend([kind as u32, sites.len() as u32].map(u32::to_le_bytes).as_flattened());
        out.extend(sites.iter().map(|values| values.len() as u8));
        pad(out);
        put_words(out, sites.iter().flatten().flat_map(|it| [it.value_in_file(), it.count]))?;
    }
    let size = (out.len() - start) as u32;
    out[start..][..4].copy_from_slice(&size.to_le_bytes());
    Ok(())
}

/// Functions with the same name must be neighbors, as they are in a sum.
pub fn plan_table<'a>(
    layout: &'a Layout,
    records: &'a Ragged<u8>,
    offset: u64,
) -> TablePlan<&'a [u8], Name<'a>> {
    let mut entries = Vec::new();
    let mut rest = records.items();
    let mut first = 0;
    for namesakes in layout.functions().chunk_by(|a, b| a.guid == b.guid) {
        let size = (first..first + namesakes.len()).map(|index| records[index].len()).sum();
        let (item, later) = rest.split_at(size);
        let key = Name { guid: namesakes[0].guid, text: layout.name(first) };
        entries.push(TableEntry { key, data_len: size as u64, item });
        rest = later;
        first += namesakes.len();
    }
    TablePlan::new(offset, KeyLength::Written, entries)
}

fn pad(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(8), 0);
}

/// A length, and that many bytes, which are padded to whole words.
fn put_padded(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    put_words(out, [bytes.len() as u64])?;
    out.extend(bytes);
    pad(out);
    Ok(())
}

pub fn write_binary_ids(out: &mut Vec<u8>, layout: &Layout) -> io::Result<()> {
    let mut list = Vec::new();
    for id in layout.binary_ids() {
        put_padded(&mut list, id)?;
    }
    put_padded(out, &list)
}

pub fn write_vtable_names(out: &mut Vec<u8>, layout: &Layout) -> io::Result<()> {
    let names = Vec::from_iter(layout.vtable_names().iter().map(Vec::as_slice)).join(&1);
    let mut list = Vec::new();
    if !names.is_empty() {
        put_uleb(&mut list, names.len() as u64);
        // They are not compressed, since LLVM can be built without zlib.
        put_uleb(&mut list, 0);
        list.extend(names);
    }
    put_padded(out, &list)
}

pub fn write_traces(out: &mut Vec<u8>, profile: &CounterProfile) -> io::Result<()> {
    put_words(out, [profile.traces.len() as u64, profile.traces_seen])?;
    for trace in &profile.traces {
        put_words(out, [trace.weight, trace.functions.len() as u64])?;
        put_words(out, trace.functions.iter().map(|function| function.0))?;
    }
    Ok(())
}
