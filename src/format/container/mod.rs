//! The container of LLVM's indexed profiles: its header, its summaries and its hash tables.
//!
//! All offsets count from the start of the file, so a part has to be laid out for the place where
//! it will stand.

pub mod hash_table;

use std::io::{self, Write};

use super::bytes::{Cursor, Result, put_words};
use super::error::FormatError;
use crate::model::counter::style::Style;
use crate::model::counter::summary::Summary;
use crate::model::cutoffs::CUTOFFS;
use hash_table::TableOffsets;

pub const MAGIC: [u8; 8] = *b"\xfflprofi\x81";
const HAS_MEMPROF: u64 = 1 << 62;
/// The bits between the version and the lowest flag that LLVM has.
const UNKNOWN_FLAGS: u64 = (1 << 55) - (1 << 32);

pub const OLDEST_VERSION: u32 = 7;
pub const FIRST_WITH_MEMPROF: u32 = 8;
pub const FIRST_WITH_BINARY_IDS: u32 = 9;
pub const FIRST_WITH_TRACES: u32 = 10;
pub const FIRST_WITH_BITMAPS: u32 = 11;
pub const FIRST_WITH_VTABLES: u32 = 12;
/// It tells clang's front end to clear the top four bits of the hashes that it looks up.
pub const FIRST_WITH_SHORT_HASHES: u32 = 13;
pub const FIRST_WITH_PACKED_BITMAPS: u32 = 14;
pub const NEWEST_VERSION: u32 = 14;

/// What a file has, and where. A part that it lacks has the offset 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub version: u32,
    pub style: Style,
    pub counters: TableOffsets,
    pub memprof: u64,
    pub binary_ids: u64,
    pub traces: u64,
    pub vtable_names: u64,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self> {
        const WHAT: &str = "the header";
        let mut cursor = Cursor::new(file).ahead(MAGIC.len() as u64, WHAT)?;
        let flags = cursor.u64(WHAT)?;
        let version = checked_version(flags)?;
        let mut header = Self { version, style: Style::from_bits(flags), ..Self::default() };
        // An unused word, and the kind of hash, of which there is one.
        cursor.array(2, 8, WHAT)?;
        for offset in header.offsets() {
            *offset = cursor.u64(WHAT)?;
        }
        if flags & HAS_MEMPROF == 0 {
            header.memprof = 0;
        }
        if !header.style.is_temporal {
            header.traces = 0;
        }
        for _ in 0..=u8::from(header.style.is_context_sensitive) {
            let [fields, cutoffs] = [cursor.u64("the summary")?, cursor.u64("the summary")?];
            cursor.array(fields, 8, "the summary")?;
            cursor.array(cutoffs, 24, "the summary")?;
        }
        header.counters.payload = cursor.offset() as u64;
        Ok(header)
    }

    pub fn has_counters(&self) -> bool {
        self.counters.index > self.counters.payload
    }

    /// The header, and the summaries that follow it. Their size does not depend on the offsets.
    pub fn write(mut self, out: &mut impl Write, summaries: &[Summary]) -> io::Result<()> {
        let memprof = if self.memprof == 0 { 0 } else { HAS_MEMPROF };
        let flags = u64::from(self.version) | self.style.to_bits() | memprof;
        put_words(out, [u64::from_le_bytes(MAGIC), flags, 0, 0])?;
        put_words(out, self.offsets().map(|offset| *offset))?;
        for it in summaries {
            let fields = [
                it.functions,
                it.counters,
                it.max_first,
                it.max_count(),
                it.max_internal,
                it.total,
            ];
            put_words(out, [fields.len() as u64, CUTOFFS.len() as u64])?;
            put_words(out, fields)?;
            for (cutoff, (lowest, counters)) in CUTOFFS.into_iter().zip(it.reached) {
                put_words(out, [cutoff, lowest, counters])?;
            }
        }
        Ok(())
    }

    /// Those that its version has, in the order of the file.
    fn offsets(&mut self) -> impl Iterator<Item = &mut u64> {
        let version = self.version;
        let all = [
            (OLDEST_VERSION, &mut self.counters.index),
            (FIRST_WITH_MEMPROF, &mut self.memprof),
            (FIRST_WITH_BINARY_IDS, &mut self.binary_ids),
            (FIRST_WITH_TRACES, &mut self.traces),
            (FIRST_WITH_VTABLES, &mut self.vtable_names),
        ];
        all.into_iter().filter_map(move |(first, offset)| (version >= first).then_some(offset))
    }
}

fn checked_version(flags: u64) -> Result<u32> {
    let unknown = flags & UNKNOWN_FLAGS;
    match flags as u32 {
        version if version > NEWEST_VERSION => {
            Err(FormatError::newer(format!("indexed profile version {version}")))
        }
        _ if unknown != 0 => {
            Err(FormatError::newer(format!("flag {unknown:#x} of the indexed profile")))
        }
        version @ ..OLDEST_VERSION => Err(FormatError::Version {
            what: "indexed profile",
            found: version.into(),
            supported: "7 to 14",
        }),
        version => Ok(version),
    }
}
