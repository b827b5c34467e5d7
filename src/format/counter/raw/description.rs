//! A module's functions and their names, from its dump or from its binary.

use rustc_hash::FxHashSet;

use super::dump::Dump;
use crate::format::bytes::{Cursor, Result};
use crate::format::counter::names::Names;
use crate::model::counter::layout::CountedFunction;

#[derive(Default)]
pub struct Description {
    pub(super) records: Vec<Record>,
    pub(super) names: Names,
}

pub(super) struct Record {
    pub function: CountedFunction,
    /// Offsets into the dump's sections. They are not checked yet.
    pub counters_at: u64,
    pub bitmap_at: u64,
}

/// What `-profile-correlate=binary` leaves in a binary.
pub struct DetachedSections<'a> {
    pub records: &'a [u8],
    pub names: &'a [u8],
    pub counters_address: u64,
    pub bitmaps_address: u64,
}

impl Description {
    pub(super) fn of_dump(dump: &Dump<'_>) -> Result<Self> {
        let format = dump.format;
        let records = dump.records.rest().chunks_exact(format.size()).enumerate();
        let records = records.map(|(index, record)| {
            // A pointer is a distance from its own record.
            let own = (index * format.size()) as u64;
            let offset =
                |section, pointer: u64| format.distance(section, pointer.wrapping_add(own));
            Record {
                function: format.function(record),
                counters_at: offset(dump.counters_distance, format.counters_pointer(record)),
                bitmap_at: offset(dump.bitmaps_distance, format.bitmap_pointer(record)),
            }
        });
        Ok(Self { records: records.collect(), names: Names::read(dump.names)? })
    }

    pub fn of_sections(dump: &Dump<'_>, sections: &DetachedSections<'_>) -> Result<Self> {
        let format = dump.format;
        let records = sections.records.chunks_exact(format.size()).map(|record| Record {
            // Such a build profiles no values.
            function: CountedFunction { value_sites: [0; 3], ..format.function(record) },
            counters_at: format
                .distance(sections.counters_address, format.counters_pointer(record)),
            bitmap_at: format.distance(sections.bitmaps_address, format.bitmap_pointer(record)),
        });
        Ok(Self { records: records.collect(), names: Names::read(Cursor::new(sections.names))? })
    }

    /// Adds a function that debug info describes.
    pub fn add(&mut self, name: &[u8], hash: u64, counters: u32, counters_at: u64) {
        let guid = self.names.add(name);
        let function =
            CountedFunction { guid, hash, counters, bitmap_bytes: 0, value_sites: [0; 3] };
        self.records.push(Record { function, counters_at, bitmap_at: 0 });
    }

    /// A binary still describes the copies of functions that its linker dropped. They point
    /// nowhere, or at the counters of the copy that was kept.
    pub fn drop_discarded(&mut self, dump: &Dump<'_>) {
        let mut seen = FxHashSet::default();
        self.records.retain(|record| {
            record.counters_at < dump.counter_bytes() as u64 && seen.insert(record.counters_at)
        });
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }
}
