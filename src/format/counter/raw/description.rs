//! A module's functions and their names, from its dump or from its binary.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dump::{Dump, skip_zeros};
use crate::format::bytes::{Cursor, Result, inflate};
use crate::format::error::FormatError;
use crate::format::limits::{NAME_BYTES, NAMES};
use crate::model::counter::layout::CountedFunction;
use crate::model::ids::Guid;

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
        let start = self.names.text.len();
        self.names.text.extend_from_slice(name);
        let guid = self.names.index(start..start + name.len());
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

#[derive(Default)]
pub(super) struct Names {
    text: Vec<u8>,
    places: FxHashMap<Guid, Range<usize>>,
}

impl Names {
    /// The section has a list from each object file, which may be compressed.
    pub fn read(mut cursor: Cursor<'_>) -> Result<Self> {
        const WHAT: &str = "a list of names";
        const SEPARATOR: u8 = 1;
        let mut names = Self::default();
        while !cursor.is_empty() {
            let offset = cursor.offset();
            let size = cursor.uleb(WHAT)?;
            let compressed = cursor.uleb(WHAT)?;
            let mut start = names.text.len();
            NAME_BYTES
                .check(start.saturating_add(size as usize))
                .map_err(|error| FormatError::damaged(offset, error.to_string()))?;
            match compressed {
                0 => names.text.extend_from_slice(cursor.bytes(size, WHAT)?),
                _ => names.text.extend(inflate(&mut cursor, compressed, size, WHAT)?),
            }
            while start < names.text.len() {
                let rest = &names.text[start..];
                let end = start + memchr::memchr(SEPARATOR, rest).unwrap_or(rest.len());
                if start < end {
                    names.index(start..end);
                    NAMES.check(names.places.len())?;
                }
                start = end + 1;
            }
            skip_zeros(&mut cursor)?;
        }
        Ok(names)
    }

    fn index(&mut self, place: Range<usize>) -> Guid {
        let guid = Guid::of_name(&self.text[place.clone()]);
        self.places.insert(guid, place);
        guid
    }

    pub fn get(&self, guid: Guid) -> Option<&[u8]> {
        Some(&self.text[self.places.get(&guid)?.clone()])
    }

    pub fn all(&self) -> impl Iterator<Item = &[u8]> {
        self.places.values().map(|place| &self.text[place.clone()])
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }
}
