//! Reads the MemProf section, of any version.

use rustc_hash::FxHashMap;

use super::hash_table::{self, KeyLength};
use super::schema::Schema;
use super::{data_access, radix};
use crate::base::ragged::Ragged;
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::error::FormatError;
use crate::model::heap::frame::Frame;
use crate::model::heap::import::{FrameRef, Importer, MAX_DEPTH};
use crate::model::heap::run::HeapRun;
use crate::model::ids::Guid;

const FRAME_SIZE: usize = 17;
/// Stacks share frames in a file but not in memory, so a small file could claim a great many.
const MAX_FRAMES: u64 = 1 << 30;
const HEADER: &str = "the MemProf header";

/// The run in the section at `offset`, and the section's version.
pub fn read(file: &[u8], offset: u64) -> Result<(HeapRun, u32)> {
    let mut importer = Importer::default();
    let section = Section::read(file, offset, &mut importer)?;
    let records =
        hash_table::entries(file, section.records, KeyLength::Written, "the record table")?;

    // A first pass finds the distinct stacks, so that each is checked and decoded once.
    let (mut references, mut short, mut long) =
        (Vec::new(), FxHashMap::default(), FxHashMap::default());
    let mut numbers = Vec::new();
    for &(_, record) in &records {
        section.walk(record, |offset, reference, _| {
            let add = || {
                references.push((reference, offset));
                references.len() as u32 - 1
            };
            numbers.push(*match reference.len() {
                4 | 8 => short.entry(little_endian(reference)).or_insert_with(add),
                _ => long.entry(reference).or_insert_with(add),
            });
        })?;
    }
    let blame = |offset, problem| FormatError::damaged(offset, format!("a stack {problem}"));
    let mut frame_count = 0;
    for &(reference, offset) in &references {
        let depth = section.stacks.depth(reference).map_err(|problem| blame(offset, problem))?;
        if depth == 0 {
            return Err(blame(offset, "is empty"));
        }
        FormatError::check_limit("the depth of a stack", depth as u64, MAX_DEPTH as u64)?;
        frame_count += depth as u64;
    }
    FormatError::check_limit("the number of frames in all stacks", frame_count, MAX_FRAMES)?;
    let mut stacks = Vec::with_capacity(references.len());
    let decode = |references: &[(&[u8], usize)]| {
        let (mut decoded, mut frames) = (Ragged::default(), Vec::new());
        for &(reference, offset) in references {
            section
                .stacks
                .decode(reference, &mut frames)
                .map_err(|problem| blame(offset, problem))?;
            decoded.push(frames.iter().copied());
        }
        Result::Ok(decoded)
    };
    // Each batch is decoded while the one before it is interned.
    let mut decoded = Ragged::default();
    for batch in references.chunks(2048).chain([&[][..]]) {
        let intern =
            || stacks.extend((0..decoded.len()).map(|index| importer.stack(&decoded[index])));
        decoded = rayon::join(intern, || decode(batch)).1?;
    }

    let mut stacks = numbers.into_iter().map(|number| stacks[number as usize]);
    for &(guid, record) in &records {
        section.walk(record, |_, _, site| {
            let (guid, Some(stack)) = (Guid(guid), stacks.next()) else { return };
            match site {
                Site::Alloc(mib) => {
                    importer.add_alloc_site(guid, stack, || section.schema.decode(mib))
                }
                Site::Call(callees) => {
                    let callees = callees.iter().map(|callee| Guid(u64::from_le_bytes(*callee)));
                    importer.add_call_site(guid, stack, callees);
                }
            }
        })?;
    }
    Ok((importer.finish(), section.version))
}

enum Site<'a> {
    Alloc(&'a [u8]),
    Call(&'a [[u8; 8]]),
}

struct Section<'a> {
    version: u32,
    schema: Schema,
    /// The offsets of the table's payload and index.
    records: [u64; 2],
    stacks: Stacks<'a>,
}

impl<'a> Section<'a> {
    fn read(file: &'a [u8], offset: u64, importer: &mut Importer) -> Result<Self> {
        let mut header = Cursor::new(file).ahead(offset, "the MemProf section")?;
        let version = match header.clone().u64(HEADER)? {
            // Version 0 starts with an offset instead.
            first if first >= offset.max(24) => 0,
            1..=4 => header.u64(HEADER)? as u32,
            0 => return Err(FormatError::damaged(header.offset(), "the MemProf header is blank")),
            found => return Err(FormatError::newer(format!("MemProf version {found}"))),
        };
        let offsets = header.array([3, 3, 5, 3, 4][version as usize], 8, HEADER)?;
        let offsets: Vec<u64> = offsets.chunks(8).map(little_endian).collect();
        if version == 4 {
            let fields = header.u32("the MemProf summary")?;
            header.array(fields.into(), 8, "the MemProf summary")?;
        }
        let schema = Schema::read(&mut header)?;
        let body = header.offset() as u64;
        if let (4, Some(&at @ 1..)) = (version, offsets.get(3)) {
            importer.data_accesses =
                data_access::decode(Cursor::new(file).ahead(at, "the data access profile")?)?;
        }

        let mut frame = |bytes: &[u8]| {
            importer.frame(Frame {
                function: Guid(little_endian(&bytes[..8])),
                line_offset: little_endian(&bytes[8..12]) as u32,
                column: little_endian(&bytes[12..16]) as u32,
                is_inline: bytes[16] != 0,
            })
        };
        if version >= 3 {
            if ![body, offsets[0], offsets[1], offsets[2]].is_sorted() {
                return Err(FormatError::damaged(
                    offset as usize,
                    "the section's offsets are out of order",
                ));
            }
            let frames = header.bytes(offsets[0] - body, "the frame array")?;
            let array = header.bytes(offsets[1] - offsets[0], "the radix array")?.as_chunks().0;
            let stacks = Stacks::Radix {
                frames: frames.chunks_exact(FRAME_SIZE).map(frame).collect(),
                array,
            };
            return Ok(Self { version, schema, records: [offsets[1], offsets[2]], stacks });
        }
        let mut frames = FxHashMap::default();
        let table = [offsets[1], offsets[2]];
        for (id, mut data) in
            hash_table::entries(file, table, KeyLength::Written, "the frame table")?
        {
            frames.insert(id, frame(data.bytes(FRAME_SIZE as u64, "a frame")?));
        }
        let mut lists = None;
        if let [.., payload, index] = offsets[3..] {
            let entries =
                hash_table::entries(file, [payload, index], KeyLength::Implied, "the stack table")?;
            lists = Some(entries.into_iter().map(|(id, data)| (id, data.rest())).collect());
        }
        Ok(Self {
            version,
            schema,
            records: [body, offsets[0]],
            stacks: Stacks::Tables { frames, lists },
        })
    }

    /// Calls `visit` with the offset and bytes of each site's reference to its stack.
    fn walk(
        &self,
        mut record: Cursor<'a>,
        mut visit: impl FnMut(usize, &'a [u8], Site<'a>),
    ) -> Result<()> {
        let reference = |record: &mut Cursor<'a>| match self.version {
            0 | 1 => record.words("a stack").map(<[_]>::as_flattened),
            2 => record.bytes(8, "a record"),
            _ => record.bytes(4, "a record"),
        };
        for _ in 0..record.count(4, "a list of alloc sites")? {
            let (offset, stack) = (record.offset(), reference(&mut record)?);
            visit(
                offset,
                stack,
                Site::Alloc(record.bytes(self.schema.mib_size as u64, "a record")?),
            );
        }
        for _ in 0..record.count(4, "a list of call sites")? {
            let (offset, stack) = (record.offset(), reference(&mut record)?);
            let callees = if self.version == 4 { record.words("a list of callees")? } else { &[] };
            visit(offset, stack, Site::Call(callees));
        }
        match record.is_empty() {
            true => Ok(()),
            false => {
                Err(FormatError::damaged(record.offset(), "a record holds more than its sites"))
            }
        }
    }
}

enum Stacks<'a> {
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

/// What is wrong with a stack.
type Checked<T> = std::result::Result<T, &'static str>;

impl<'a> Stacks<'a> {
    fn frame_ids(
        lists: Option<&FxHashMap<u64, &'a [u8]>>,
        reference: &'a [u8],
    ) -> Checked<&'a [[u8; 8]]> {
        let list = match lists {
            Some(lists) => {
                lists.get(&little_endian(reference)).ok_or("is not in the stack table")?
            }
            None => reference,
        };
        Ok(list.as_chunks().0)
    }

    fn depth(&self, reference: &'a [u8]) -> Checked<usize> {
        match self {
            Self::Tables { lists, .. } => Ok(Self::frame_ids(lists.as_ref(), reference)?.len()),
            Self::Radix { array, .. } => radix::depth(array, little_endian(reference) as usize),
        }
    }

    fn decode(&self, reference: &'a [u8], stack: &mut Vec<FrameRef>) -> Checked<()> {
        stack.clear();
        let mut push = |frame: Option<&FrameRef>| {
            frame.map(|frame| stack.push(*frame)).ok_or("names a frame that the file does not have")
        };
        match self {
            Self::Tables { frames, lists } => (Self::frame_ids(lists.as_ref(), reference)?.iter())
                .try_for_each(|id| push(frames.get(&u64::from_le_bytes(*id)))),
            Self::Radix { frames, array } => {
                radix::decode(array, little_endian(reference) as usize, |index| {
                    push(frames.get(index))
                })
            }
        }
    }
}
