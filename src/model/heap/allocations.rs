//! What was allocated through one call stack, and a compact list of such.

use super::mib::{FieldSet, Mib};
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

/// Half the size of a vector, or less. Memory that is never touched is time saved.
///
/// An entry is the set of its fields, the set of those that need 64 bits, the allocator, the
/// fields' low halves, their high halves, and the histogram.
#[derive(Debug, Default)]
pub struct AllocationList(Ragged<u32>);

impl AllocationList {
    pub fn reserve(&mut self, count: usize) {
        self.0.reserve(count, 32 * count);
    }

    /// Returns its index.
    pub fn push(&mut self, Allocations { mib, allocator, histogram }: &Allocations) -> usize {
        let is_wide = |field| u32::from(mib.or_zero(field) >> 32 != 0) << field as u32;
        let wide = FieldSet::from_bits(mib.fields().iter().map(is_wide).sum());
        self.0.push_with(|words| {
            words.extend([
                mib.fields().bits(),
                wide.bits(),
                allocator.map_or(0, |index| index + 1),
            ]);
            words.extend(mib.fields().iter().map(|field| mib.or_zero(field) as u32));
            words.extend(wide.iter().map(|field| (mib.or_zero(field) >> 32) as u32));
            words.extend(histogram.iter().flat_map(|count| [*count as u32, (count >> 32) as u32]));
        })
    }

    pub fn prefetch(&self, indexes: impl Iterator<Item = usize>) {
        self.0.prefetch(indexes);
    }

    pub fn get(&self, index: usize) -> Allocations {
        let words = &self.0[index];
        let (fields, wide) = (FieldSet::from_bits(words[0]), FieldSet::from_bits(words[1]));
        let (low, rest) = words[3..].split_at(fields.len());
        let (high, histogram) = rest.split_at(wide.len());
        let mut mib = Mib::default();
        match low.as_array() {
            Some(all) => mib = Mib::complete(all.map(u64::from)),
            None => fields.iter().zip(low).for_each(|(field, low)| mib.set(field, (*low).into())),
        }
        wide.iter()
            .zip(high)
            .for_each(|(field, high)| mib.set(field, u64::from(*high) << 32 | mib.or_zero(field)));
        let counts = histogram
            .as_chunks()
            .0
            .iter()
            .map(|[low, high]| u64::from(*high) << 32 | u64::from(*low));
        Allocations { mib, allocator: words[2].checked_sub(1), histogram: counts.collect() }
    }
}
