//! Heap profiles reduced to what "equal to LLVM" compares, read without the product's code.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::raw::word;

/// GUID, line offset, column, inline flag.
type Frame = (u64, u32, u32, bool);
/// A hash of a stack's locations, with masked offsets and without inline flags.
type Stack = u64;
pub type Sums = BTreeMap<String, u64>;

/// Who wrote a file. LLVM repeats a site for each time its function is in the leaf chain.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    Llvm,
    Us,
}

#[derive(Debug, Default, PartialEq)]
pub struct Heap {
    /// (function, stack)
    pub alloc_sites: BTreeSet<(u64, Stack)>,
    pub call_sites: BTreeSet<(u64, Stack)>,
    /// From the record of each stack's leaf function, with equal stacks merged.
    pub contexts: BTreeMap<Stack, Sums>,
}

fn hash(frames: &[Frame]) -> Stack {
    let mut hasher = DefaultHasher::new();
    frames
        .iter()
        .for_each(|(guid, line, column, _)| (guid, line & 0xFFFF, column).hash(&mut hasher));
    hasher.finish()
}

impl Heap {
    fn add_site(&mut self, writer: Writer, function: u64, frames: &[Frame], mib: Sums) {
        let stack = hash(frames);
        let is_new = self.alloc_sites.insert((function, stack));
        assert!(is_new || writer == Writer::Llvm, "function {function:#x} has a context twice");
        if function != frames[0].0 {
            return;
        }
        let chain =
            &frames[..=frames.iter().position(|frame| !frame.3).unwrap_or(frames.len() - 1)];
        let copies = if writer == Writer::Llvm {
            chain.iter().filter(|frame| frame.0 == function).count()
        } else {
            1
        };
        for (field, value) in mib {
            let merge = match &field[..3] {
                "Min" => u64::min,
                "Max" => u64::max,
                _ if field.starts_with("Total") || field == "AllocCount" => u64::wrapping_add,
                _ => continue,
            };
            // Each of LLVM's copies brings its share, scaled up so that nothing is rounded.
            let value = if field.starts_with('M') {
                value
            } else {
                value.wrapping_mul(SCALE / copies as u64)
            };
            let sums = self.contexts.entry(stack).or_default();
            sums.entry(field).and_modify(|old| *old = merge(*old, value)).or_insert(value);
        }
    }

    /// The sum of a field over all contexts.
    pub fn total(&self, field: &str) -> u64 {
        self.contexts.values().map(|sums| sums[field] / SCALE).sum()
    }

    /// What `weight` more copies of `other` add up to, in the default schema.
    pub fn add(&mut self, other: &Self, weight: u64) {
        self.alloc_sites.extend(&other.alloc_sites);
        self.call_sites.extend(&other.call_sites);
        for (stack, sums) in &other.contexts {
            for (field, value) in sums {
                *self.contexts.entry(*stack).or_default().entry(field.clone()).or_default() +=
                    value * weight;
            }
        }
    }

    /// Reads the output of `llvm-profdata show --memory` for an indexed file.
    pub fn from_yaml(text: &str, writer: Writer) -> Self {
        let mut heap = Self::default();
        let number = |text: &str| match text.trim().strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).unwrap(),
            None => text.trim().parse().unwrap(),
        };
        let frames = |text: &str| -> Vec<Frame> {
            let frame = |line: &str| {
                let values: Vec<&str> =
                    line.split(',').map(|pair| pair.split_once(':').unwrap().1).collect();
                (
                    number(values[0]),
                    number(values[1]) as u32,
                    number(values[2]) as u32,
                    values[3].contains("true"),
                )
            };
            text.lines().filter(|line| line.contains("{ Function:")).map(frame).collect()
        };
        let records = text.split("DataAccessProfiles:").next().unwrap();
        for record in records.split("- GUID:").skip(1) {
            let function = number(record.lines().next().unwrap());
            let (allocs, calls) = record.split_once("CallSites:").unwrap_or((record, ""));
            for site in allocs.split("- Callstack:").skip(1) {
                let (stack, mib) = site.split_once("MemInfoBlock:").unwrap();
                let fields = mib.lines().filter_map(|line| line.trim().split_once(':'));
                heap.add_site(
                    writer,
                    function,
                    &frames(stack),
                    fields.map(|(name, value)| (name.to_owned(), number(value))).collect(),
                );
            }
            heap.call_sites.extend(
                calls.split("- Frames:").skip(1).map(|call| (function, hash(&frames(call)))),
            );
        }
        heap
    }

    /// Reads an indexed file of any version.
    pub fn from_indexed(file: &[u8], writer: Writer) -> Self {
        let section = Section::read(file);
        let mut heap = Self::default();
        for (function, mut record) in hash_table(file, section.record_table, KeyLength::Written) {
            for _ in 0..record.word() {
                let frames = section.stack(&mut record);
                let fields = section.schema.iter();
                let mib = fields.map(|&(name, size)| (name.to_owned(), record.number(size)));
                heap.add_site(writer, function, &frames, mib.collect());
            }
            for _ in 0..record.word() {
                heap.call_sites.insert((function, hash(&section.stack(&mut record))));
                if section.version == 4 {
                    let callees = record.word();
                    record.take(8 * callees as usize);
                }
            }
            assert!(record.0.is_empty(), "the record of {function:#x} is shorter than it says");
        }
        heap
    }
}

/// The name and the size of each statistic, in the order of their tags, which count from 1.
const FIELDS: [(&str, usize); 27] = [
    ("AllocCount", 4),
    ("TotalAccessCount", 8),
    ("MinAccessCount", 8),
    ("MaxAccessCount", 8),
    ("TotalSize", 8),
    ("MinSize", 4),
    ("MaxSize", 4),
    ("AllocTimestamp", 4),
    ("DeallocTimestamp", 4),
    ("TotalLifetime", 8),
    ("MinLifetime", 4),
    ("MaxLifetime", 4),
    ("AllocCpuId", 4),
    ("DeallocCpuId", 4),
    ("NumMigratedCpu", 4),
    ("NumLifetimeOverlaps", 4),
    ("NumSameAllocCpu", 4),
    ("NumSameDeallocCpu", 4),
    ("DataTypeId", 8),
    ("TotalAccessDensity", 8),
    ("MinAccessDensity", 4),
    ("MaxAccessDensity", 4),
    ("TotalLifetimeAccessDensity", 8),
    ("MinLifetimeAccessDensity", 4),
    ("MaxLifetimeAccessDensity", 4),
    ("AccessHistogramSize", 4),
    ("AccessHistogram", 8),
];

const FRAME_BYTES: usize = 17;

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, size: usize) -> &'a [u8] {
        self.0.split_off(..size).unwrap()
    }

    fn number(&mut self, size: usize) -> u64 {
        self.take(size).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn word(&mut self) -> u64 {
        self.number(8)
    }

    fn frame(mut self) -> Frame {
        (self.word(), self.number(4) as u32, self.number(4) as u32, self.number(1) == 1)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum KeyLength {
    Written,
    Implied,
}

/// The data of each key. Each entry must be in the bucket in which the compiler will look for it.
fn hash_table(file: &[u8], index: usize, key_length: KeyLength) -> BTreeMap<u64, Cursor<'_>> {
    let mut index = Cursor(&file[index..]);
    let (buckets, count) = (index.word(), index.word());
    assert!(buckets.is_power_of_two());
    let mut entries = BTreeMap::new();
    for bucket in 0..buckets {
        let offset = index.word() as usize;
        if offset == 0 {
            continue;
        }
        let mut items = Cursor(&file[offset..]);
        for _ in 0..items.number(2) {
            let hash = items.word();
            if key_length == KeyLength::Written {
                assert_eq!(items.word(), 8);
            }
            let (size, key) = (items.word(), items.word());
            assert_eq!((hash, hash % buckets), (key, bucket));
            entries.insert(key, Cursor(items.take(size as usize)));
        }
    }
    assert_eq!(entries.len() as u64, count);
    entries
}

/// The MemProf section of an indexed file, apart from its records.
#[derive(Default)]
pub struct Section<'a> {
    pub version: u64,
    /// Only version 4 has one.
    pub summary: Vec<u64>,
    pub schema: Vec<(&'static str, usize)>,
    record_table: usize,
    /// Up to version 2, frames are found by their ids. In version 2, stacks are too.
    frame_table: BTreeMap<u64, Cursor<'a>>,
    stack_table: BTreeMap<u64, Cursor<'a>>,
    /// From version 3 on, both are found by their places in these arrays.
    frame_array: &'a [u8],
    radix_array: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn read(file: &'a [u8]) -> Self {
        let start = word(file, 40) as usize;
        let mut header = Cursor(&file[start..]);
        // Version 0 begins with an offset in place of its number.
        let version = if word(file, start) > 4 { 0 } else { header.word() };
        let offset_count = [3, 3, 5, 3, 4][version as usize];
        let offsets = Vec::from_iter((0..offset_count).map(|_| header.word() as usize));
        let mut section = Self { version, ..Self::default() };
        if version == 4 {
            section.summary = (0..header.number(4)).map(|_| header.word()).collect();
        }
        section.schema = (0..header.word()).map(|_| FIELDS[header.word() as usize - 1]).collect();
        if version <= 2 {
            section.record_table = offsets[0];
            section.frame_table = hash_table(file, offsets[2], KeyLength::Written);
        } else {
            section.record_table = offsets[2];
            section.frame_array = header.0;
            section.radix_array = &file[offsets[0]..];
        }
        if version == 2 {
            section.stack_table = hash_table(file, offsets[4], KeyLength::Implied);
        }
        section
    }

    /// Reads a record's reference to a stack, and follows it.
    fn stack(&self, record: &mut Cursor<'_>) -> Vec<Frame> {
        let frame = |id: u64| self.frame_table[&id].frame();
        match self.version {
            0 | 1 => (0..record.word()).map(|_| frame(record.word())).collect(),
            2 => {
                let ids = self.stack_table[&record.word()].0;
                ids.chunks(8).map(|id| frame(word(id, 0))).collect()
            }
            _ => self.radix_stack(record.number(4) as usize),
        }
    }

    /// A stack is its length and then its frames. A negative item jumps ahead to shared callers.
    fn radix_stack(&self, start: usize) -> Vec<Frame> {
        let item = |index: usize| Cursor(&self.radix_array[4 * index..]).number(4) as i32;
        let mut index = start;
        let next_frame = |_| {
            index += 1;
            index += item(index).min(0).unsigned_abs() as usize;
            Cursor(&self.frame_array[FRAME_BYTES * item(index) as usize..]).frame()
        };
        (0..item(start)).map(next_frame).collect()
    }
}

/// Divisible by any likely number of copies.
const SCALE: u64 = 840;
