//! The raw heap profile that the MemProf runtime writes.
//!
//! A file is one or more dumps. Each has a header and three sections: the executable
//! segments of the process, a block of statistics per stack, and the stacks' addresses.

use rustc_hash::FxHashMap;

use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::error::FormatError;
use crate::model::code::segment::{Origin, Segment};
use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::ids::BuildId;

pub const MAGIC: [u8; 8] = *b"\x81rforpm\xff";
const HEADER_SIZE: u64 = 48;
/// The runtime records at most 255.
const MAX_ADDRESSES: u64 = 4096;

/// What differs between versions.
#[derive(Clone, Copy, Debug)]
struct Layout {
    fields: FieldSet,
    /// 0 if the version has no histograms.
    counter_size: usize,
}

impl Layout {
    fn of(version: u64) -> Result<Self> {
        let (fields, counter_size) = match version {
            1 => (FieldSet::first(19), 0),
            2 | 3 => (FieldSet::ALL, 0),
            4 => (FieldSet::ALL, 8),
            5 => (FieldSet::ALL, 2),
            found @ 6.. => return Err(FormatError::newer(format!("raw profile version {found}"))),
            found => {
                return Err(FormatError::Version {
                    what: "raw profile",
                    found,
                    supported: "1 to 5",
                });
            }
        };
        Ok(Self { fields, counter_size })
    }
}

#[derive(Debug)]
pub struct Dump<'a> {
    pub version: u64,
    /// The main program comes first.
    pub segments: Vec<Segment>,
    pub contexts: Vec<Context<'a>>,
    layout: Layout,
}

/// One stack and its statistics, still encoded.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The runtime numbers the stacks of a process in the order in which it meets them.
    pub stack_id: u64,
    addresses: &'a [[u8; 8]],
    statistics: &'a [u8],
    histogram: &'a [u8],
}

impl<'a> Context<'a> {
    /// Leaf first, starting inside the allocator. Each lies within its call instruction.
    pub fn addresses(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + use<'a> {
        self.addresses.iter().map(|bytes| u64::from_le_bytes(*bytes))
    }

    pub fn encoded_addresses(&self) -> &'a [u8] {
        self.addresses.as_flattened()
    }

    /// One statistic, without decoding the others; 0 if this version lacks it.
    #[inline]
    pub fn get(&self, field: Field) -> u64 {
        let offset: usize = Field::ALL[..field as usize].iter().map(|field| field.width()).sum();
        self.statistics.get(offset..offset + field.width()).map_or(0, little_endian)
    }

    /// Whether it allocated before the runtime's clock started, as libraries do while they load.
    pub fn is_start_up(&self) -> bool {
        self.get(Field::AllocTimestamp) == 0
    }
}

impl Dump<'_> {
    pub fn mib(&self, context: &Context<'_>) -> Mib {
        let (mut mib, mut rest) = (Mib::default(), context.statistics);
        for field in self.layout.fields.iter() {
            let (value, tail) = rest.split_at(field.width());
            mib.set(field, little_endian(value));
            rest = tail;
        }
        if self.version == 1 {
            // That runtime merged these two with `min`.
            mib.remove(FieldSet::of(&[Field::MaxSize, Field::MaxAccessCount]));
        }
        mib
    }

    pub fn histogram(&self, context: &Context<'_>) -> Vec<u64> {
        let counters = |size| context.histogram.chunks_exact(size).map(little_endian);
        match self.layout.counter_size {
            0 => Vec::new(),
            // A 12-bit mantissa under a 4-bit exponent.
            2 => counters(2).map(|packed| (packed & 0xFFF) << (packed >> 12)).collect(),
            size => counters(size).collect(),
        }
    }
}

pub fn read(file: &[u8]) -> Result<Vec<Dump<'_>>> {
    let mut cursor = Cursor::new(file);
    let mut dumps = vec![read_dump(&mut cursor)?];
    while !cursor.is_empty() {
        dumps.push(read_dump(&mut cursor)?);
    }
    Ok(dumps)
}

fn read_dump<'a>(file: &mut Cursor<'a>) -> Result<Dump<'a>> {
    let start = file.offset();
    let mut header = *file;
    if header.bytes(8, "the header")? != MAGIC {
        return Err(FormatError::damaged(start, "the bytes after the last dump are not a dump"));
    }
    let version = header.u64("the header")?;
    let layout = Layout::of(version)?;
    let mut word = || header.u64("the header");
    let [size, segments_at, blocks_at, stacks_at] = [word()?, word()?, word()?, word()?];
    if ![HEADER_SIZE, segments_at, blocks_at, stacks_at, size].is_sorted() {
        let problem = format!(
            "the header puts sections at {segments_at}, {blocks_at} and {stacks_at} in a dump of {size} bytes"
        );
        return Err(FormatError::damaged(start, problem));
    }
    let mut dump = file.section(size, "the dump")?.ahead(segments_at, "the segment table")?;
    let segments = dump.section(blocks_at - segments_at, "the segment table")?;
    let blocks = dump.section(stacks_at - blocks_at, "the statistics table")?;
    Ok(Dump {
        version,
        segments: match version {
            1 | 2 => read_table(segments, 56, "the segment table", read_mapping)?,
            _ => read_table(segments, 64, "the segment table", read_segment)?,
        },
        contexts: read_contexts(blocks, dump, layout)?,
        layout,
    })
}

/// Reads a count and its entries, which must fill the section up to its padding.
fn read_table<'a, T>(
    mut section: Cursor<'a>,
    smallest_entry: usize,
    what: &'static str,
    mut read_entry: impl FnMut(&mut Cursor<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let start = section.offset();
    let count = section.count(smallest_entry, what)?;
    let mut entries = Vec::with_capacity(count);
    for _ in 0..count {
        entries.push(read_entry(&mut section)?);
    }
    if section.bytes(8, what).is_ok() {
        return Err(FormatError::damaged(
            start,
            format!("{what} holds more than its {count} entries"),
        ));
    }
    Ok(entries)
}

fn read_segment(table: &mut Cursor<'_>) -> Result<Segment> {
    let offset = table.offset();
    let mut word = || table.u64("a segment");
    let [start, end, load_bias, id_size] = [word()?, word()?, word()?, word()?];
    let room = table.bytes(BuildId::MAX_LEN as u64, "a build id")?;
    let id = usize::try_from(id_size).ok().and_then(|size| room.get(..size));
    let id = id.ok_or_else(|| {
        FormatError::damaged(offset, format!("a build id claims {id_size} bytes"))
    })?;
    Ok(Segment { start, end, origin: Origin::LoadBias(load_bias), build_id: BuildId::new(id) })
}

/// Versions 1 and 2 list the process's mappings, and leave the room for a build id empty.
fn read_mapping(table: &mut Cursor<'_>) -> Result<Segment> {
    let mut word = || table.u64("a segment");
    let [start, end, offset] = [word()?, word()?, word()?];
    table.bytes(BuildId::MAX_LEN as u64, "a segment")?;
    Ok(Segment { start, end, origin: Origin::FileOffset(offset), build_id: None })
}

fn read_contexts<'a>(
    blocks: Cursor<'a>,
    stacks: Cursor<'a>,
    layout: Layout,
) -> Result<Vec<Context<'a>>> {
    let start = stacks.offset();
    let entries = read_table(stacks, 16, "the stack table", |table| {
        let (id, addresses) = (table.u64("a stack id")?, table.words("a stack")?);
        FormatError::check_limit("the depth of a stack", addresses.len() as u64, MAX_ADDRESSES)?;
        Ok((id, addresses))
    })?;
    let mut stacks = FxHashMap::with_capacity_and_hasher(entries.len(), Default::default());
    for (id, addresses) in entries {
        if stacks.insert(id, addresses).is_some_and(|other| other != addresses) {
            return Err(FormatError::damaged(
                start,
                format!("two different stacks have the id {id}"),
            ));
        }
    }

    let block_size: usize = layout.fields.iter().map(Field::width).sum();
    read_table(blocks, 8 + block_size, "the statistics table", |table| {
        let offset = table.offset();
        let id = table.u64("a stack id")?;
        let statistics = table.bytes(block_size as u64, "a block of statistics")?;
        let mut histogram: &[u8] = &[];
        if layout.counter_size > 0 {
            let counters = table.u32("a histogram size")?;
            table.u64("a histogram's stale address")?;
            histogram = table.array(counters.into(), layout.counter_size, "a histogram")?;
        }
        let missing =
            || FormatError::damaged(offset, format!("stack {id} is not in the stack table"));
        let addresses = stacks.get(&id).ok_or_else(missing)?;
        Ok(Context { stack_id: id, addresses, statistics, histogram })
    })
}
