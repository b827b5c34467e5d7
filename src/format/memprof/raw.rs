//! The raw heap profile that the MemProf runtime writes.
//!
//! A file is one or more dumps. Each has a header and three sections: the executable
//! segments of the process, a block of statistics per stack, and the stacks' addresses.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::format::MAX_BYTES;
use crate::format::addresses::{
    AddressStacks, DefaultDepthLimit, Dump, ProfilerTraits, StackFingerprint, StackTotal,
    StacksBuilder,
};
use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::definition::{
    FormatDefinition, Parsed, PrefixState, ReadMethod, Recognition, Shape,
};
use crate::format::error::FormatError;
use crate::model::code::segment::{Segment, SegmentBase};
use crate::model::heap::allocations::{AllocationList, Allocations};
use crate::model::heap::mib::{Field, FieldSet, LLVM_FIELD_COUNT, Mib};
use crate::model::heap::saturation;
use crate::model::ids::BuildId;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "raw",
    description: "A raw heap profile",
    title: "a raw heap profile",
    recognition: Recognition::Magic(&MAGIC),
    reader: ReadMethod::Whole { read: parse, check_start },
};

const RUNTIME: ProfilerTraits = ProfilerTraits {
    counts_accesses: true,
    frame_pointer_hint: Some(
        "record with MEMPROF_OPTIONS=fast_unwind_on_malloc=0, which is several times slower, \
         or build that library with -fno-omit-frame-pointer",
    ),
    depth_limit: Some(DefaultDepthLimit {
        addresses: 30,
        hint: "record with MEMPROF_OPTIONS=malloc_context_size=255",
    }),
};

const MAGIC: [u8; 8] = *b"\x81rforpm\xff";
const HEADER_SIZE: u64 = 48;
/// The size of an entry in the segment table, up to version 2 and after it.
const MAPPING_SIZE: usize = 56;
const SEGMENT_SIZE: usize = 64;
/// An entry of the stack table has at least an id and a number of addresses.
const SMALLEST_STACK: usize = 16;
/// The runtime records at most 255.
const MAX_ADDRESSES: u64 = 4096;

/// Where each statistic begins in a block, and then where the last one ends.
const OFFSETS: [usize; LLVM_FIELD_COUNT + 1] = {
    let mut offsets = [0; LLVM_FIELD_COUNT + 1];
    let mut field = 0;
    while field < LLVM_FIELD_COUNT {
        offsets[field + 1] = offsets[field] + Field::LLVM[field].width();
        field += 1;
    }
    offsets
};

/// What differs between versions.
#[derive(Clone, Copy, Debug)]
struct VersionLayout {
    fields: FieldSet,
    /// 0 if the version has no histograms.
    counter_size: usize,
}

impl VersionLayout {
    fn of(version: u64) -> Result<Self> {
        let (fields, counter_size) = match version {
            1 => (FieldSet::first(19), 0),
            2 | 3 => (FieldSet::LLVM, 0),
            4 => (FieldSet::LLVM, 8),
            5 => (FieldSet::LLVM, 2),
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

struct RawDump {
    file: Arc<Vec<u8>>,
    version: u64,
    layout: VersionLayout,
    segments: Vec<Segment>,
    blocks: Vec<StackRecord>,
}

/// Where one stack and its statistics lie in the file.
struct StackRecord {
    /// The runtime numbers the stacks of a process in the order in which it meets them.
    stack_id: u64,
    /// Leaf first, starting inside the allocator.
    addresses: Range<usize>,
    statistics: Range<usize>,
    histogram: Range<usize>,
}

impl RawDump {
    fn bytes(&self, range: &Range<usize>) -> &[u8] {
        &self.file[range.clone()]
    }

    /// One statistic, without decoding the others; 0 if this version lacks it.
    #[inline]
    fn statistic(&self, block: &StackRecord, field: Field) -> u64 {
        let place = OFFSETS[field as usize]..OFFSETS[field as usize + 1];
        self.bytes(&block.statistics).get(place).map_or(0, little_endian)
    }

    /// The runtime's clock starts only once the libraries have loaded.
    fn is_start_up(&self, block: &StackRecord) -> bool {
        self.statistic(block, Field::AllocTimestamp) == 0
    }

    fn mib(&self, block: &StackRecord) -> Mib {
        // With room to spare, each statistic can be read as 64 bits and then cut to its width.
        let mut bytes = [0; OFFSETS[LLVM_FIELD_COUNT] + 8];
        bytes[..block.statistics.len()].copy_from_slice(self.bytes(&block.statistics));
        let mut mib = Mib::of_llvm_fields(std::array::from_fn(|field| {
            little_endian(&bytes[OFFSETS[field]..][..8]) & Field::LLVM[field].max_in_file()
        }));
        mib.remove(FieldSet::LLVM.without(self.layout.fields));
        if self.version == 1 {
            // That runtime merged these two with `min`, so they are wrong.
            mib.remove(FieldSet::of(&[Field::MaxSize, Field::MaxAccessCount]));
        }
        mib
    }

    fn histogram(&self, block: &StackRecord) -> impl Iterator<Item = u64> {
        // A version without histograms has no bytes here, and no size of a counter.
        let size = self.layout.counter_size.max(1);
        // A counter of two bytes is a 12-bit mantissa under a 4-bit exponent.
        let unpack =
            move |count: u64| if size == 2 { (count & 0xFFF) << (count >> 12) } else { count };
        self.bytes(&block.histogram).chunks_exact(size).map(little_endian).map(unpack)
    }
}

impl Dump for RawDump {
    fn profiler(&self) -> ProfilerTraits {
        RUNTIME
    }

    fn segments(&self) -> &[Segment] {
        &self.segments
    }

    fn stacks(&self) -> AddressStacks {
        let address_count = self.blocks.iter().map(|block| block.addresses.len() / 8).sum();
        let mut stacks = StacksBuilder::with_capacity(self.blocks.len(), address_count);
        for block in &self.blocks {
            let (words, _) = self.bytes(&block.addresses).as_chunks();
            let mut addresses = words.iter().map(|word| u64::from_le_bytes(*word));
            let allocator = addresses.next();
            stacks.push(allocator, addresses);
        }
        stacks.finish()
    }

    fn totals(&self) -> Vec<StackTotal> {
        let total = |block| StackTotal {
            bytes: self.statistic(block, Field::TotalSize),
            is_start_up: self.is_start_up(block),
        };
        self.blocks.iter().map(total).collect()
    }

    fn allocations(
        &self,
        allocators: &[Option<u32>],
        left_out: FieldSet,
        wants_histograms: bool,
    ) -> AllocationList {
        let keeps_histograms = wants_histograms && !left_out.contains(Field::TotalAccessCount);
        let mut list = AllocationList::default();
        list.reserve(self.blocks.len());
        for (block, &allocator) in self.blocks.iter().zip(allocators) {
            let mut mib = self.mib(block);
            saturation::correct_density(&mut mib, self.histogram(block));
            mib.remove(left_out);
            let histogram =
                if keeps_histograms { self.histogram(block).collect() } else { Vec::new() };
            list.push(&Allocations { mib, allocator, histogram });
        }
        list
    }

    fn fingerprints(&self) -> Vec<StackFingerprint> {
        let fingerprint = |block: &StackRecord| StackFingerprint {
            // A child inherits the ids of the stacks too.
            stack: FxBuildHasher.hash_one((block.stack_id, self.bytes(&block.addresses))),
            bytes: self.statistic(block, Field::TotalSize),
            count: self.statistic(block, Field::AllocCount) as u32,
            time: self.statistic(block, Field::AllocTimestamp) as u32,
        };
        // What the libraries allocate as they start is alike in all processes, related or not.
        let blocks = self.blocks.iter().filter(|block| !self.is_start_up(block));
        // Sorting comes last, since the file is quickest to read in its own order.
        let mut by_id = Vec::from_iter(blocks.map(|block| (block.stack_id, fingerprint(block))));
        by_id.sort_unstable_by_key(|(id, _)| *id);
        by_id.into_iter().map(|(_, fingerprint)| fingerprint).collect()
    }
}

fn parse(file: Vec<u8>) -> Result<Parsed> {
    let file = Arc::new(file);
    let mut cursor = Cursor::new(&file);
    let first = read_dump(&mut cursor, &file)?;
    let format = format!("raw v{}", first.version);
    let mut dumps: Vec<Box<dyn Dump>> = vec![Box::new(first)];
    while !cursor.is_empty() {
        dumps.push(Box::new(read_dump(&mut cursor, &file)?));
    }
    Ok(Parsed::new(format, Shape::Addresses(dumps)))
}

/// A dump's version and its three tables.
struct DumpTables<'a> {
    version: u64,
    layout: VersionLayout,
    /// As the header states it.
    size: u64,
    segments: Cursor<'a>,
    blocks: Cursor<'a>,
    stacks: Cursor<'a>,
}

impl<'a> DumpTables<'a> {
    /// As much of each table as the bytes at the cursor hold.
    fn find(mut cursor: Cursor<'a>) -> Result<Self> {
        let start = cursor.offset();
        if cursor.bytes(8, "the header")? != MAGIC {
            return Err(FormatError::damaged(
                start,
                "the bytes after the last dump are not a dump",
            ));
        }
        let version = cursor.u64("the header")?;
        let layout = VersionLayout::of(version)?;
        let size = cursor.u64("the header")?;
        let segments_at = cursor.u64("the header")?;
        let blocks_at = cursor.u64("the header")?;
        let stacks_at = cursor.u64("the header")?;
        if ![HEADER_SIZE, segments_at, blocks_at, stacks_at, size].is_sorted() {
            let problem = format!(
                "the header puts sections at {segments_at}, {blocks_at} and {stacks_at} in a dump \
                 of {size} bytes"
            );
            return Err(FormatError::damaged(start, problem));
        }
        cursor.up_to(segments_at - HEADER_SIZE, "the header")?;
        let segments = cursor.up_to(blocks_at - segments_at, "the segment table")?;
        let blocks = cursor.up_to(stacks_at - blocks_at, "the statistics table")?;
        let stacks = cursor.up_to(size - stacks_at, "the stack table")?;
        Ok(Self { version, layout, size, segments, blocks, stacks })
    }

    fn read_segments(&self) -> Result<Vec<Segment>> {
        match self.version {
            1 | 2 => read_table(self.segments, MAPPING_SIZE, "the segment table", read_mapping),
            _ => read_table(self.segments, SEGMENT_SIZE, "the segment table", read_segment),
        }
    }
}

fn read_dump(cursor: &mut Cursor<'_>, file: &Arc<Vec<u8>>) -> Result<RawDump> {
    let tables = DumpTables::find(*cursor)?;
    cursor.bytes(tables.size, "the dump")?;
    let segments = tables.read_segments()?;
    let stacks = read_stacks(tables.stacks, file)?;
    let blocks = read_blocks(&tables, |id| stacks.get(&id).cloned())?;
    let DumpTables { version, layout, .. } = tables;
    Ok(RawDump { file: Arc::clone(file), version, layout, segments, blocks })
}

/// Checks the tables in the order of the file. The stack table comes last, so the statistics'
/// references to it are not checked.
fn check_start(start: &[u8]) -> Result<PrefixState> {
    let mut cursor = Cursor::new(start);
    while !cursor.is_empty() {
        let tables = DumpTables::find(cursor)?;
        FormatError::check_limit("the size of a dump", tables.size, MAX_BYTES)?;
        tables.read_segments()?;
        read_blocks(&tables, |_| Some(0..0))?;
        read_stacks(tables.stacks, start)?;
        cursor.bytes(tables.size, "the dump")?;
    }
    Ok(PrefixState::Open)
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
    let start = table.u64("a segment")?;
    let end = table.u64("a segment")?;
    let load_bias = table.u64("a segment")?;
    let id_size = table.u64("a segment")?;
    let room = table.bytes(BuildId::MAX_LEN as u64, "a build id")?;
    let id = usize::try_from(id_size).ok().and_then(|size| room.get(..size));
    let id = id.ok_or_else(|| {
        FormatError::damaged(offset, format!("a build id claims {id_size} bytes"))
    })?;
    Ok(Segment { start, end, origin: SegmentBase::LoadBias(load_bias), build_id: BuildId::new(id) })
}

/// Versions 1 and 2 list the process's mappings, and leave the room for a build id empty.
fn read_mapping(table: &mut Cursor<'_>) -> Result<Segment> {
    let start = table.u64("a segment")?;
    let end = table.u64("a segment")?;
    let offset = table.u64("a segment")?;
    table.bytes(BuildId::MAX_LEN as u64, "a segment")?;
    Ok(Segment { start, end, origin: SegmentBase::FileOffset(offset), build_id: None })
}

/// Where in `file` the addresses of each stack lie, by the stack's id.
fn read_stacks(table: Cursor<'_>, file: &[u8]) -> Result<FxHashMap<u64, Range<usize>>> {
    let start = table.offset();
    let entries = read_table(table, SMALLEST_STACK, "the stack table", |table| {
        let id = table.u64("a stack id")?;
        let depth = table.u64("a stack")?;
        let addresses = table.range(depth, 8, "a stack")?;
        FormatError::check_limit("the depth of a stack", depth, MAX_ADDRESSES)?;
        Ok((id, addresses))
    })?;
    let mut stacks = FxHashMap::with_capacity_and_hasher(entries.len(), FxBuildHasher);
    for (id, addresses) in entries {
        if let Some(earlier) = stacks.insert(id, addresses.clone())
            && file[earlier] != file[addresses]
        {
            let problem = format!("two different stacks have the id {id}");
            return Err(FormatError::damaged(start, problem));
        }
    }
    Ok(stacks)
}

fn read_blocks(
    tables: &DumpTables<'_>,
    addresses_of: impl Fn(u64) -> Option<Range<usize>>,
) -> Result<Vec<StackRecord>> {
    let layout = tables.layout;
    let block_size = OFFSETS[layout.fields.len()];
    read_table(tables.blocks, 8 + block_size, "the statistics table", |table| {
        let offset = table.offset();
        let stack_id = table.u64("a stack id")?;
        let statistics = table.range(1, block_size, "a block of statistics")?;
        let mut histogram = 0..0;
        if layout.counter_size > 0 {
            let counters = table.u32("a histogram size")?;
            table.u64("a histogram's stale address")?;
            histogram = table.range(counters.into(), layout.counter_size, "a histogram")?;
        }
        let Some(addresses) = addresses_of(stack_id) else {
            let problem = format!("stack {stack_id} is not in the stack table");
            return Err(FormatError::damaged(offset, problem));
        };
        Ok(StackRecord { stack_id, addresses, statistics, histogram })
    })
}
