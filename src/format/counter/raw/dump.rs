//! Splits a raw file into dumps, and each dump into its sections.

use super::fields::RecordFormat;
use crate::format::bytes::{Cursor, Result};
use crate::format::counter::sites;
use crate::format::error::FormatError;
use crate::model::counter::style::Style;
use crate::model::ids::BuildId;

const MAGIC_64: &[u8] = b"\x81rforpl\xff";
const MAGIC_32: &[u8] = b"\x81Rforpl\xff";
const BIG_ENDIAN_MAGICS: [&[u8]; 2] = [b"\xfflprofr\x81", b"\xfflprofR\x81"];

/// The bits of the version word between the number and the flags that LLVM 23 has.
const UNKNOWN_FLAGS: u64 = (1 << 55) - (1 << 32);

/// What one module wrote.
pub struct Dump<'a> {
    /// Where it begins in the file.
    pub(super) offset: usize,
    pub(super) format: RecordFormat,
    pub(super) style: Style,
    pub(super) binary_ids: Vec<&'a [u8]>,
    pub(super) records: Cursor<'a>,
    pub(super) counters: Cursor<'a>,
    pub(super) bitmaps: Cursor<'a>,
    pub(super) names: Cursor<'a>,
    pub(super) vtables: &'a [u8],
    pub(super) vtable_names: Cursor<'a>,
    pub(super) values: Cursor<'a>,
    /// How far the counters were from the first record in memory.
    pub(super) counters_distance: u64,
    pub(super) bitmaps_distance: u64,
}

/// A file that ends within the magic number counts too, so that it is reported as cut short.
pub fn has_magic(head: &[u8]) -> bool {
    let start = &head[..head.len().min(8)];
    let is_little_endian = MAGIC_64.starts_with(start) || MAGIC_32.starts_with(start);
    !head.is_empty() && (is_little_endian || BIG_ENDIAN_MAGICS.contains(&start))
}

/// There is at least one.
pub fn all_in(bytes: &[u8]) -> Result<Vec<Dump<'_>>> {
    if bytes.is_empty() {
        return Err(FormatError::Empty);
    }
    let mut cursor = Cursor::new(bytes);
    let mut dumps = Vec::new();
    while !cursor.is_empty() {
        dumps.push(Dump::read(&mut cursor)?);
        cursor.skip_zeros()?;
    }
    Ok(dumps)
}

fn read_opening(cursor: &mut Cursor<'_>) -> Result<(RecordFormat, Style)> {
    let offset = cursor.offset();
    let pointer_size = match cursor.bytes(8, "the magic number")? {
        MAGIC_64 => 8,
        MAGIC_32 => 4,
        magic if BIG_ENDIAN_MAGICS.contains(&magic) => {
            return Err(FormatError::Unsupported {
                found: "the raw profile of a big-endian program".to_owned(),
                hint: "index it with llvm-profdata, and pass that file",
            });
        }
        _ => return Err(FormatError::damaged(offset, "no raw instrumentation profile begins")),
    };
    let word = cursor.u64("the version")?;
    let version = word as u32;
    if version > 11 {
        return Err(FormatError::newer(format!("raw instrumentation profile version {version}")));
    }
    if word & UNKNOWN_FLAGS != 0 {
        let flags = word & UNKNOWN_FLAGS;
        return Err(FormatError::newer(format!("the flag {flags:#x} at byte {}", offset + 8)));
    }
    if version < 8 {
        return Err(FormatError::Unsupported {
            found: format!("a raw instrumentation profile of version {version}"),
            hint: "build with LLVM 14 or later, or index it with the compiler's llvm-profdata",
        });
    }
    Ok((RecordFormat { version, pointer_size }, Style::from_bits(word)))
}

impl<'a> Dump<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let offset = cursor.offset();
        let (format, style) = read_opening(cursor)?;
        // The argument is the first version that has the field.
        let mut field =
            |since| if format.version >= since { cursor.u64("the header") } else { Ok(0) };
        let ids_size = field(8)?;
        let record_count = field(8)?;
        let padding_after_records = field(8)?;
        let counter_count = field(8)?;
        let padding_after_counters = field(8)?;
        let bitmaps_size = field(9)?;
        let padding_after_bitmaps = field(9)?;
        // Only code for a GPU has these.
        let uniform_count = field(11)?;
        let padding_after_uniform = field(11)?;
        let _uniform_distance = field(11)?;
        let names_size = field(8)?;
        let counters_distance = field(8)?;
        let bitmaps_distance = field(9)?;
        let _names_address = field(8)?;
        let vtable_count = field(10)?;
        let vtable_names_size = field(10)?;
        let last_value_kind = field(8)?;
        if last_value_kind != format.value_kinds() as u64 - 1 {
            let problem = format!("the last kind of value is given as {last_value_kind}");
            return Err(FormatError::damaged(cursor.offset() - 8, problem));
        }

        let binary_ids = read_binary_ids(cursor.section(ids_size, "the list of binary ids")?)?;
        let mut section = |count: u64, size: usize, padding: u64, what| {
            let start = cursor.offset();
            let bytes = cursor.array(count, size, what)?;
            cursor.bytes(padding, "the padding").map(|_| Cursor::at(bytes, start))
        };
        let records =
            section(record_count, format.size(), padding_after_records, "the table of functions")?;
        let counter_size = counter_size(style);
        let counters =
            section(counter_count, counter_size, padding_after_counters, "the table of counters")?;
        let bitmaps = section(bitmaps_size, 1, padding_after_bitmaps, "the table of bitmaps")?;
        section(uniform_count, 8, padding_after_uniform, "the table of uniform counters")?;
        let names = cursor.padded(names_size, "the table of names")?;
        let vtables = cursor.array(vtable_count, format.vtable_size(), "the table of vtables")?;
        let vtable_names = cursor.padded(vtable_names_size, "the table of vtable names")?;

        // The header does not give the size of the values.
        let mut values = *cursor;
        for record in records.rest().chunks_exact(format.size()) {
            if format.value_sites(record) != [0; 3] {
                if values.is_empty() {
                    return Err(FormatError::NoValues { offset: values.offset() });
                }
                sites::next_block(cursor)?;
            }
        }
        let values = values.section((cursor.offset() - values.offset()) as u64, "the values")?;
        Ok(Self {
            offset,
            format,
            style,
            binary_ids,
            records,
            counters,
            bitmaps,
            names,
            vtables,
            vtable_names,
            values,
            counters_distance,
            bitmaps_distance,
        })
    }

    /// Whether it was built with `-profile-correlate`, which leaves only counters in the file.
    pub fn lacks_names(&self) -> bool {
        self.records.is_empty() && !self.counters.is_empty()
    }

    pub fn build_id(&self) -> Option<BuildId> {
        BuildId::new(self.binary_ids.first()?)
    }

    /// The size of its module's section of counters.
    pub fn counter_bytes(&self) -> usize {
        self.counters.rest().len()
    }
}

pub(super) fn counter_size(style: Style) -> usize {
    if style.is_single_byte { 1 } else { 8 }
}

fn read_binary_ids(mut cursor: Cursor<'_>) -> Result<Vec<&[u8]>> {
    let mut ids = Vec::new();
    while !cursor.is_empty() {
        let offset = cursor.offset();
        let len = cursor.u64("a binary id")?;
        if len == 0 {
            return Err(FormatError::damaged(offset, "a binary id is empty"));
        }
        ids.push(cursor.padded(len, "a binary id")?.rest());
    }
    Ok(ids)
}
