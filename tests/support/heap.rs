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

    /// Reads an indexed file of section version 3 with the default schema.
    pub fn from_v3(file: &[u8], writer: Writer) -> Self {
        let at = |offset: usize| word(file, offset) as usize;
        let half = |offset: usize| u32::from_le_bytes(file[offset..offset + 4].try_into().unwrap());
        let section = at(40);
        assert_eq!([0, 4, 5, 6, 7, 8].map(|index| at(section + 8 * index)), [3, 4, 1, 5, 10, 23]);
        let (frames, radix) = (section + 72, at(section + 8));
        let stack = |reference: usize| -> Vec<Frame> {
            let mut item = radix + 4 * half(reference) as usize;
            let next_frame = |_| {
                item += 4;
                item += 4 * (half(item) as i32).min(0).unsigned_abs() as usize;
                let frame = frames + 17 * half(item) as usize;
                (word(file, frame), half(frame + 8), half(frame + 12), file[frame + 16] == 1)
            };
            (0..half(radix + 4 * half(reference) as usize)).map(next_frame).collect()
        };
        let mut heap = Self::default();
        let index = at(section + 24);
        for bucket in
            (0..at(index)).map(|bucket| at(index + 16 + 8 * bucket)).filter(|offset| *offset != 0)
        {
            let mut entry = bucket + 2;
            for _ in 0..half(bucket) & 0xFFFF {
                let (function, sites) = (word(file, entry), entry + 32);
                for site in (0..at(sites)).map(|index| sites + 8 + 32 * index) {
                    let values = [
                        half(site + 4).into(),
                        word(file, site + 8),
                        word(file, site + 16),
                        word(file, site + 24),
                    ];
                    let names =
                        ["AllocCount", "TotalSize", "TotalLifetime", "TotalLifetimeAccessDensity"];
                    heap.add_site(
                        writer,
                        function,
                        &stack(site),
                        names.map(str::to_owned).into_iter().zip(values).collect(),
                    );
                }
                let calls = sites + 8 + 32 * at(sites);
                heap.call_sites.extend(
                    (0..at(calls)).map(|index| (function, hash(&stack(calls + 8 + 4 * index)))),
                );
                entry = sites + at(entry + 16);
            }
        }
        heap
    }
}

/// Divisible by any likely number of copies.
const SCALE: u64 = 840;
