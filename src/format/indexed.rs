//! The indexed profile that clang reads, with counters, a heap profile, or both.
//!
//! The container and its MemProf section have independent version numbers.

use std::io::{self, Write};

use super::container::{self, Header, MAGIC};
use super::counter::indexed as counters;
use super::definition::{FormatDefinition, Parsed, PrefixState, ReadMethod, Recognition, Shape};
use super::error::FormatError;
use super::memprof::{self, indexed::SectionPlan};
use crate::model::counter::profile::CounterProfile;
use crate::model::counter::summary::Summary;
use crate::model::heap::records::HeapRecords;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "indexed",
    description: "An indexed profile, with counters, a heap profile or both",
    title: "an indexed profile",
    recognition: Recognition::Magic(&MAGIC),
    reader: ReadMethod::Whole {
        read: |file| parse(&file),
        check_start: |start| parse(start).map(|_| PrefixState::Complete),
    },
};

fn parse(file: &[u8]) -> Result<Parsed, FormatError> {
    let header = Header::read(file)?;
    let heap = (header.memprof != 0).then(|| memprof::indexed::read(file, header.memprof));
    let heap = heap.transpose()?;
    let profile = counters::read(file, &header)?;
    let has_counters = !profile.layout.functions().is_empty();
    let counters = Parsed::new(counter_format(header.version), Shape::Counters(Box::new(profile)));
    let Some((run, version)) = heap else { return Ok(counters) };
    let format = format!("indexed v{version} in container {}", header.version);
    let second = has_counters.then(|| Box::new(counters));
    Ok(Parsed { second, ..memprof::symbolized(format, run) })
}

/// The `format` of a run that has the counters of a container.
pub fn counter_format(version: u32) -> String {
    format!("counter indexed v{version}")
}

/// Whether the bytes are an indexed profile with counters and a heap profile.
pub fn has_two_runs(file: &[u8]) -> bool {
    let has_both = |it: Header| it.memprof != 0 && it.has_counters();
    file.starts_with(&MAGIC) && Header::read(file).is_ok_and(has_both)
}

/// The profile must have nothing that the container's `version` cannot hold, except binary ids. A
/// heap profile comes with the version of its section.
pub fn write(
    out: &mut impl Write,
    version: u32,
    profile: &CounterProfile,
    heap: Option<(&HeapRecords, u32)>,
) -> io::Result<()> {
    let style = profile.layout.style();
    let mut header = Header { version, style, ..Header::default() };
    let mut summaries = vec![Summary::of(profile, false)];
    summaries.extend(style.is_context_sensitive.then(|| Summary::of(profile, true)));
    let mut opening = Vec::new();
    header.write(&mut opening, &summaries)?;

    let records = counters::encode_records(profile, version)?;
    let table = counters::plan_table(&profile.layout, &records, opening.len() as u64);
    header.counters.index = table.index_offset;
    let mut end = table.end();
    let section = heap.map(|(heap, version)| SectionPlan::plan(heap, version, end)).transpose()?;
    if let Some(section) = &section {
        header.memprof = end;
        end = section.end();
    }
    let mut closing = Vec::new();
    if version >= container::FIRST_WITH_BINARY_IDS {
        header.binary_ids = end;
        counters::write_binary_ids(&mut closing, &profile.layout)?;
    }
    if version >= container::FIRST_WITH_VTABLES {
        header.vtable_names = end + closing.len() as u64;
        counters::write_vtable_names(&mut closing, &profile.layout)?;
    }
    if style.is_temporal {
        header.traces = end + closing.len() as u64;
        counters::write_traces(&mut closing, profile)?;
    }

    header.write(out, &summaries)?;
    table.write(out, |out, data| out.write_all(data))?;
    if let Some(section) = section {
        section.write(out)?;
    }
    out.write_all(&closing)
}
