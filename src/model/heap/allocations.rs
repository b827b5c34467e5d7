//! The statistics of the allocations from one call stack, and a compact list of them.

use super::mib::{Field, FieldSet, Mib};
use crate::base::ragged::Ragged;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocations {
    pub mib: Mib,
    /// An index into the run's allocators.
    pub allocator: Option<u32>,
    /// Accesses to each 8 bytes of the object; empty unless recorded.
    pub histogram: Vec<u64>,
}

impl Allocations {
    pub fn merge(&mut self, later: &Self) {
        self.mib.merge(&later.mib);
        self.allocator = self.allocator.or(later.allocator);
        self.histogram.resize(self.histogram.len().max(later.histogram.len()), 0);
        for (sum, count) in self.histogram.iter_mut().zip(&later.histogram) {
            *sum = sum.saturating_add(*count);
        }
    }
}

/// A packed list. It takes at most half the memory of a `Vec<Allocations>`, which also makes it
/// faster.
///
/// An entry consists of 32-bit words. The first three are the set of its fields, the set of those
/// that need 64 bits, and the allocator plus 1, or 0 for none. Then come the fields' low halves,
/// the high halves of those that need them, and the histogram.
#[derive(Debug, Default)]
pub struct AllocationList(Ragged<u32>);

const FIELDS_WORD: usize = 0;
const WIDE_FIELDS_WORD: usize = 1;
const ALLOCATOR_WORD: usize = 2;
const HEADER_WORDS: usize = 3;

impl AllocationList {
    pub fn reserve(&mut self, count: usize) {
        const USUAL_WORDS: usize = 32;
        self.0.reserve(count, USUAL_WORDS * count);
    }

    /// Returns its index.
    pub fn push(&mut self, Allocations { mib, allocator, histogram }: &Allocations) -> usize {
        let wide = mib.wide_fields();
        let mut header = [0; HEADER_WORDS];
        header[FIELDS_WORD] = mib.fields().bits();
        header[WIDE_FIELDS_WORD] = wide.bits();
        header[ALLOCATOR_WORD] = allocator.map_or(0, |index| index + 1);
        self.0.push_with(|words| {
            words.extend(header);
            match mib.as_llvm_fields() {
                Some(values) => words.extend(values.iter().map(|value| *value as u32)),
                None => words.extend(mib.fields().iter().map(|field| mib.or_zero(field) as u32)),
            }
            words.extend(wide.iter().map(|field| high_half(mib.or_zero(field))));
            words.extend(histogram.iter().flat_map(|count| [*count as u32, high_half(*count)]));
        })
    }

    /// The fields that at least one entry has.
    pub fn fields_present(&self) -> FieldSet {
        let of_entry = |index: usize| FieldSet::from_bits(self.0[index][FIELDS_WORD]);
        (0..self.0.len()).map(of_entry).fold(FieldSet::default(), FieldSet::union)
    }

    pub fn set_allocator(&mut self, index: usize, allocator: u32) {
        self.0.list_mut(index)[ALLOCATOR_WORD] = allocator + 1;
    }

    pub fn remove(&mut self, field: Field) {
        if !self.fields_present().contains(field) {
            return;
        }
        let with_field = std::mem::take(self);
        for index in 0..with_field.0.len() {
            let mut allocations = with_field.get(index);
            allocations.mib.put(field, None);
            self.push(&allocations);
        }
    }

    /// Sets a field of one entry to 0, unless the entry lacks it.
    pub fn set_to_zero(&mut self, index: usize, field: Field) {
        let (header, halves) = self.0.list_mut(index).split_at_mut(HEADER_WORDS);
        let fields = FieldSet::from_bits(header[FIELDS_WORD]);
        let wide = FieldSet::from_bits(header[WIDE_FIELDS_WORD]);
        for (half, of) in halves.iter_mut().zip(fields.iter().chain(wide.iter())) {
            if of == field {
                *half = 0;
            }
        }
    }

    pub fn prefetch(&self, indexes: impl Iterator<Item = usize>) {
        self.0.prefetch(indexes);
    }

    pub fn get(&self, index: usize) -> Allocations {
        let (header, rest) = self.0[index].split_at(HEADER_WORDS);
        let fields = FieldSet::from_bits(header[FIELDS_WORD]);
        let wide = FieldSet::from_bits(header[WIDE_FIELDS_WORD]);
        let (low_halves, rest) = rest.split_at(fields.len());
        let (high_halves, histogram) = rest.split_at(wide.len());

        let mut mib = Mib::default();
        if fields == FieldSet::LLVM
            && let Some(of_every_field) = low_halves.as_array()
        {
            mib = Mib::of_llvm_fields(of_every_field.map(u64::from));
        } else {
            for (field, low) in fields.iter().zip(low_halves) {
                mib.set(field, u64::from(*low));
            }
        }
        for (field, high) in wide.iter().zip(high_halves) {
            mib.set(field, join_halves(mib.or_zero(field) as u32, *high));
        }
        let (counts, _) = histogram.as_chunks();
        let histogram = counts.iter().map(|[low, high]| join_halves(*low, *high)).collect();
        Allocations { mib, allocator: header[ALLOCATOR_WORD].checked_sub(1), histogram }
    }
}

fn high_half(value: u64) -> u32 {
    (value >> 32) as u32
}

fn join_halves(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
