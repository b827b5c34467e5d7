//! Finds the parts of a MemProf section, whose layout differs in each version.

use rustc_hash::FxHashMap;

use super::schema::Schema;
use super::{FRAME_SIZE, data_access, radix};
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::container::hash_table::{self, KeyLength, TableOffsets};
use crate::format::error::FormatError;
use crate::model::heap::frame::Frame;
use crate::model::heap::import::{FrameRef, Importer};
use crate::model::ids::Guid;

const HEADER: &str = "the MemProf header";
/// How many offsets the header has, by version.
pub const OFFSET_COUNTS: [u64; 5] = [3, 3, 5, 3, 4];
/// A site has at least a reference to its stack.
const SMALLEST_SITE: usize = 4;

/// How a site names its stack: by a list of frame ids, an id, or a place in the radix array.
#[derive(Clone, Copy)]
pub struct StackReference<'a> {
    pub bytes: &'a [u8],
    /// Where it lies in the file.
    pub offset: usize,
}

pub enum RecordSite<'a> {
    /// With its statistics.
    Alloc(&'a [u8]),
    /// With the GUIDs of its callees.
    Call(&'a [[u8; 8]]),
}

pub struct MemprofSection<'a> {
    pub version: u32,
    pub schema: Schema,
    pub records: TableOffsets,
    pub stacks: StackEncoding<'a>,
}

impl<'a> MemprofSection<'a> {
    /// Gives `importer` the section's frames and its data access profile.
    pub fn read(file: &'a [u8], start: u64, importer: &mut Importer) -> Result<Self> {
        let mut cursor = Cursor::new(file).ahead(start, "the MemProf section")?;
        let version = read_version(&mut cursor, start)?;
        let mut offsets = cursor.section(8 * OFFSET_COUNTS[version as usize], HEADER)?;
        let mut next_offset = || offsets.u64(HEADER);
        if version == 4 {
            let fields = cursor.u32("the MemProf summary")?;
            cursor.array(fields.into(), 8, "the MemProf summary")?;
        }
        let schema = Schema::read(&mut cursor)?;
        let body = cursor.offset() as u64;

        if version <= 2 {
            let records = TableOffsets { payload: body, index: next_offset()? };
            let frames = TableOffsets { payload: next_offset()?, index: next_offset()? };
            let frames = read_frame_table(file, frames, importer)?;
            let mut lists = None;
            if version == 2 {
                let table = TableOffsets { payload: next_offset()?, index: next_offset()? };
                lists = Some(read_stack_table(file, table)?);
            }
            return Ok(Self {
                version,
                schema,
                records,
                stacks: StackEncoding::Tables { frames, lists },
            });
        }

        let radix = next_offset()?;
        let records = TableOffsets { payload: next_offset()?, index: next_offset()? };
        let data_accesses = if version == 4 { next_offset()? } else { 0 };
        if data_accesses != 0 {
            let profile = Cursor::new(file).ahead(data_accesses, "the data access profile")?;
            importer.data_accesses = data_access::decode(profile)?;
        }
        if ![body, radix, records.payload, records.index].is_sorted() {
            let problem = "the section's offsets are out of order";
            return Err(FormatError::damaged(start as usize, problem));
        }
        let frames = cursor.bytes(radix - body, "the frame array")?.chunks_exact(FRAME_SIZE);
        let (array, _) = cursor.bytes(records.payload - radix, "the radix array")?.as_chunks();
        let frames = frames.map(|bytes| importer.frame(decode_frame(bytes))).collect();
        Ok(Self { version, schema, records, stacks: StackEncoding::Radix { frames, array } })
    }

    /// Calls `visit` with each site of a record.
    pub fn walk(
        &self,
        mut record: Cursor<'a>,
        mut visit: impl FnMut(StackReference<'a>, RecordSite<'a>),
    ) -> Result<()> {
        for _ in 0..record.count(SMALLEST_SITE, "a list of alloc sites")? {
            let stack = self.read_reference(&mut record)?;
            let statistics = record.bytes(self.schema.mib_size as u64, "a record")?;
            visit(stack, RecordSite::Alloc(statistics));
        }
        for _ in 0..record.count(SMALLEST_SITE, "a list of call sites")? {
            let stack = self.read_reference(&mut record)?;
            let callees = if self.version == 4 { record.words("a list of callees")? } else { &[] };
            visit(stack, RecordSite::Call(callees));
        }
        if !record.is_empty() {
            let problem = "a record holds more than its sites";
            return Err(FormatError::damaged(record.offset(), problem));
        }
        Ok(())
    }

    #[inline]
    fn read_reference(&self, record: &mut Cursor<'a>) -> Result<StackReference<'a>> {
        let offset = record.offset();
        let bytes = match self.version {
            0 | 1 => record.words("a stack")?.as_flattened(),
            2 => record.bytes(8, "a record")?,
            _ => record.bytes(4, "a record")?,
        };
        Ok(StackReference { bytes, offset })
    }
}

fn read_version(header: &mut Cursor<'_>, start: u64) -> Result<u32> {
    // Version 0 has no version word. It starts with an offset, which points past its header.
    let smallest_offset = start.max(8 * OFFSET_COUNTS[0]);
    match header.clone().u64(HEADER)? {
        first if first >= smallest_offset => Ok(0),
        1..=4 => Ok(header.u64(HEADER)? as u32),
        0 => Err(FormatError::damaged(header.offset(), "the MemProf header is blank")),
        found => Err(FormatError::newer(format!("MemProf version {found}"))),
    }
}

fn decode_frame(bytes: &[u8]) -> Frame {
    Frame {
        function: Guid(little_endian(&bytes[..8])),
        line_offset: little_endian(&bytes[8..12]) as u32,
        column: little_endian(&bytes[12..16]) as u32,
        is_inline: bytes[16] != 0,
    }
}

fn read_frame_table(
    file: &[u8],
    table: TableOffsets,
    importer: &mut Importer,
) -> Result<FxHashMap<u64, FrameRef>> {
    let mut frames = FxHashMap::default();
    for (id, mut data) in
        hash_table::entries::<u64>(file, table, KeyLength::Written, "the frame table")?
    {
        let frame = decode_frame(data.bytes(FRAME_SIZE as u64, "a frame")?);
        frames.insert(id, importer.frame(frame));
    }
    Ok(frames)
}

fn read_stack_table(file: &[u8], table: TableOffsets) -> Result<FxHashMap<u64, &[u8]>> {
    let entries = hash_table::entries::<u64>(file, table, KeyLength::Implied, "the stack table")?;
    Ok(entries.into_iter().map(|(id, data)| (id, data.rest())).collect())
}

pub enum StackEncoding<'a> {
    /// Frames by id and, in version 2, lists of those by id.
    Tables {
        frames: FxHashMap<u64, FrameRef>,
        lists: Option<FxHashMap<u64, &'a [u8]>>,
    },
    Radix {
        frames: Vec<FrameRef>,
        array: &'a [[u8; 4]],
    },
}

/// The error says what is wrong with a stack.
type StackResult<T> = std::result::Result<T, &'static str>;

impl<'a> StackEncoding<'a> {
    fn frame_ids(
        lists: Option<&FxHashMap<u64, &'a [u8]>>,
        reference: &'a [u8],
    ) -> StackResult<&'a [[u8; 8]]> {
        let list = match lists {
            Some(lists) => {
                lists.get(&little_endian(reference)).ok_or("is not in the stack table")?
            }
            None => reference,
        };
        Ok(list.as_chunks().0)
    }

    pub fn depth(&self, reference: &'a [u8]) -> StackResult<usize> {
        match self {
            Self::Tables { lists, .. } => Ok(Self::frame_ids(lists.as_ref(), reference)?.len()),
            Self::Radix { array, .. } => radix::depth(array, little_endian(reference) as usize),
        }
    }

    pub fn decode(&self, reference: &'a [u8], stack: &mut Vec<FrameRef>) -> StackResult<()> {
        stack.clear();
        let mut push = |frame: Option<&FrameRef>| {
            stack.push(*frame.ok_or("names a frame that the file does not have")?);
            Ok(())
        };
        match self {
            Self::Tables { frames, lists } => {
                for id in Self::frame_ids(lists.as_ref(), reference)? {
                    push(frames.get(&u64::from_le_bytes(*id)))?;
                }
                Ok(())
            }
            Self::Radix { frames, array } => {
                radix::decode(array, little_endian(reference) as usize, |index| {
                    push(frames.get(index))
                })
            }
        }
    }
}
