//! The instrumentation-profile container around a MemProf section.

use std::io::{self, Write};

use super::put_words;
use crate::format::bytes::{Cursor, Result};
use crate::format::error::FormatError;
use crate::model::cutoffs::CUTOFFS;

pub const MAGIC: [u8; 8] = *b"\xfflprofi\x81";
const HAS_MEMPROF: u64 = 1 << 62;
/// The first version that can hold a MemProf section.
const OLDEST_VERSION: u32 = 8;
const FIRST_WITH_BINARY_IDS: u32 = 9;
const FIRST_WITH_VTABLE_NAMES: u32 = 12;
/// Versions 12 to 14 differ only in the records of counters, which we never decode.
const NEWEST_VERSION: u32 = 14;
/// The bits between the version and the lowest flag that LLVM has.
const UNKNOWN_FLAGS: u64 = (1 << 55) - (1 << 32);

/// Where the header has its flags, and the offset of the MemProf section.
const FLAGS_AT: usize = 8;
const SECTION_AT: usize = 40;

const SUMMARY_FIELDS: usize = 6;
const SUMMARY_WORDS: usize = 2 + SUMMARY_FIELDS + 3 * CUTOFFS.len();
/// One bucket, no entries, and that bucket's null offset.
const EMPTY_TABLE: [u64; 3] = [1, 0, 0];

/// The header of an existing file.
#[derive(Clone, Copy, Debug)]
pub struct Container {
    pub version: u32,
    /// The number of functions with instrumentation counters.
    pub counted_functions: u64,
    /// The offset of the MemProf section.
    pub section: Option<u64>,
    flags: u64,
}

impl Container {
    pub fn read(file: &[u8]) -> Result<Self> {
        let mut header = Cursor::new(file);
        let mut word = || header.u64("the header");
        let _magic = word()?;
        let flags = word()?;
        let _unused = word()?;
        let _hash_type = word()?;
        let counters = word()?;
        let section = word()?;
        let version = flags as u32;
        if version > NEWEST_VERSION {
            return Err(FormatError::newer(format!("indexed profile version {version}")));
        }
        let unknown = flags & UNKNOWN_FLAGS;
        if unknown != 0 {
            return Err(FormatError::newer(format!("flag {unknown:#x} of the indexed profile")));
        }
        if version < OLDEST_VERSION {
            let found = version.into();
            return Err(FormatError::Version {
                what: "indexed profile",
                found,
                supported: "8 to 14",
            });
        }
        let mut index = Cursor::new(file).ahead(counters, "the table of counters")?;
        let buckets = index.u64("the table of counters")?;
        let counted_functions = index.u64("the table of counters")?;
        index.array(buckets, 8, "the table of counters")?;
        let section = (flags & HAS_MEMPROF != 0).then_some(section);
        Ok(Self { version, counted_functions, section, flags })
    }

    /// Copies `file`, of which this is the header, and points it at a section that will follow
    /// at `section`. Nothing moves, because the counters' table holds absolute offsets.
    pub fn write_host(&self, out: &mut impl Write, file: &[u8], section: u64) -> io::Result<()> {
        out.write_all(&file[..FLAGS_AT])?;
        put_words(out, [self.flags | HAS_MEMPROF])?;
        out.write_all(&file[FLAGS_AT + 8..SECTION_AT])?;
        put_words(out, [section])?;
        out.write_all(&file[SECTION_AT + 8..])?;
        out.write_all(&[0; 8][..section as usize - file.len()])
    }
}

fn header_words(version: u32) -> usize {
    match version {
        ..=8 => 6,
        9 => 7,
        10 | 11 => 8,
        _ => 9,
    }
}

/// Where the MemProf section starts in a container without counters.
pub fn section_offset(version: u32) -> u64 {
    8 * (header_words(version) + SUMMARY_WORDS + EMPTY_TABLE.len()) as u64
}

/// Writes all that precedes the section in a container without counters.
pub fn write_opening(out: &mut impl Write, version: u32, section_end: u64) -> io::Result<()> {
    let section = section_offset(version);
    let counters = section - 8 * EMPTY_TABLE.len() as u64;
    let binary_ids = section_end;
    let temporal_traces = 0;
    let vtable_names = section_end + 8;
    let header = [
        u64::from_le_bytes(MAGIC),
        u64::from(version) | HAS_MEMPROF,
        0,
        0,
        counters,
        section,
        binary_ids,
        temporal_traces,
        vtable_names,
    ];
    put_words(out, header.into_iter().take(header_words(version)))?;
    put_words(out, [SUMMARY_FIELDS as u64, CUTOFFS.len() as u64])?;
    put_words(out, [0; SUMMARY_FIELDS])?;
    put_words(out, CUTOFFS.into_iter().flat_map(|cutoff| [cutoff, 0, 0]))?;
    put_words(out, EMPTY_TABLE)
}

/// Writes the empty lists of binary ids and vtable names that follow the section.
pub fn write_closing(out: &mut impl Write, version: u32) -> io::Result<()> {
    if version >= FIRST_WITH_BINARY_IDS {
        put_words(out, [0])?;
    }
    if version >= FIRST_WITH_VTABLE_NAMES {
        put_words(out, [0])?;
    }
    Ok(())
}
