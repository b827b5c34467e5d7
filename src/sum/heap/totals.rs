//! The summed statistics of many stacks, whose weights may be fractions.
//!
//! What comes with a whole weight is summed exactly. What comes with a fraction is kept apart, and
//! rounded only when the sum is read.

use crate::model::heap::mib::{Field, FieldSet, Mib};
use crate::model::heap::mib_list::MibList;
use crate::model::weight::{Weight, WeightedSum};

/// The statistics that the compiler divides by the count of allocations.
const AVERAGED: [Field; 3] =
    [Field::TotalLifetime, Field::TotalAccessDensity, Field::TotalLifetimeAccessDensity];

#[derive(Debug)]
pub struct Totals {
    whole: MibList,
    /// The fields that a weight multiplies.
    summed: FieldSet,
    /// A value for each of `summed` and each stack, up to the last stack that has had a fraction.
    fractions: Vec<f64>,
}

impl Totals {
    pub fn new(fields: FieldSet) -> Self {
        let summed = FieldSet::of(&Vec::from_iter(fields.iter().filter(|field| field.is_summed())));
        Self { whole: MibList::new(fields), summed, fractions: Vec::new() }
    }

    pub fn fields(&self) -> FieldSet {
        self.whole.fields()
    }

    pub fn reserve(&mut self, stacks: usize) {
        self.whole.reserve(stacks);
    }

    /// Begins the sum of another stack, and returns its index. It may change `mib`.
    pub fn push(&mut self, mib: &mut Mib, weight: Weight) -> u32 {
        let index = self.whole.len();
        self.weigh(index, mib, weight);
        self.whole.push(mib) as u32
    }

    /// It may change `mib`.
    pub fn add(&mut self, index: u32, mib: &mut Mib, weight: Weight) {
        self.weigh(index as usize, mib, weight);
        self.whole.merge_into(index as usize, mib);
    }

    /// Applies a whole weight to `mib`. With a fraction, it moves the summed fields to `fractions`.
    #[inline]
    fn weigh(&mut self, index: usize, mib: &mut Mib, weight: Weight) {
        match weight {
            Weight::ONE => {}
            Weight::Whole(times) => mib.repeat(times),
            Weight::Fraction(share) => {
                for (field, fraction) in self.summed.iter().zip(self.fractions_mut(index)) {
                    if let Some(value) = mib.get(field) {
                        *fraction += value as f64 * share;
                        mib.set(field, 0);
                    }
                }
            }
        }
    }

    /// Empty if they are all 0.
    fn fractions(&self, index: usize) -> &[f64] {
        let width = self.summed.len();
        self.fractions.get(index * width..(index + 1) * width).unwrap_or_default()
    }

    fn fractions_mut(&mut self, index: usize) -> &mut [f64] {
        let width = self.summed.len();
        self.fractions.resize(self.fractions.len().max((index + 1) * width), 0.0);
        &mut self.fractions[index * width..][..width]
    }

    pub fn get(&self, index: u32) -> Mib {
        let mut mib = self.whole.get(index as usize);
        round(&mut mib, self.summed, self.fractions(index as usize));
        mib
    }

    /// Merges the sums of `parts` into the one at `into`. Each part is a rank and an index, and
    /// they merge in the order of their ranks.
    pub fn merge(&mut self, parts: &[(u32, u32)], into: u32) {
        // Equal ranks merge in the order of their values, which does not depend on how they are stored.
        let mut mibs = Vec::from_iter(
            parts.iter().map(|&(rank, index)| (rank, self.whole.get(index as usize))),
        );
        mibs.sort_unstable();
        let merged = mibs.into_iter().map(|(_, mib)| mib).reduce(|mut sum, later| {
            sum.merge(&later);
            sum
        });
        self.whole.set(into as usize, &merged.unwrap_or_default());
        if self.fractions.is_empty() {
            return;
        }
        for place in 0..self.summed.len() {
            let of_part =
                |&(_, index): &(u32, u32)| self.fractions(index as usize).get(place).copied();
            let mut terms = Vec::from_iter(parts.iter().filter_map(of_part));
            // A sum of floats depends on their order too.
            terms.sort_by(f64::total_cmp);
            self.fractions_mut(into as usize)[place] = terms.iter().sum();
        }
    }

    /// These sums, rounded, in this order.
    pub fn gather(&self, indexes: impl ExactSizeIterator<Item = usize> + Clone) -> MibList {
        let mut list = self.whole.gather(indexes.clone());
        if !self.fractions.is_empty() {
            for (position, index) in indexes.enumerate() {
                list.set(position, &self.get(index as u32));
            }
        }
        list
    }
}

/// Adds the `fractions` of the `summed` fields to `mib`. What was allocated at all keeps at least one
/// allocation and one byte, and the averages stay what they were before the count was rounded.
fn round(mib: &mut Mib, summed: FieldSet, fractions: &[f64]) {
    if fractions.iter().all(|fraction| *fraction == 0.0) {
        return;
    }
    let mut exact = [0.0; Field::ALL.len()];
    for (field, &fraction) in summed.iter().zip(fractions) {
        let Some(whole) = mib.get(field) else { continue };
        let sum = WeightedSum { whole, fraction };
        exact[field as usize] = sum.exact();
        let must_stay = matches!(field, Field::AllocCount | Field::TotalSize) && sum.exact() > 0.0;
        mib.set(field, sum.rounded().max(must_stay.into()));
    }
    let exact_count = exact[Field::AllocCount as usize];
    if exact_count == 0.0 {
        return;
    }
    for field in AVERAGED {
        if mib.get(field).is_some() {
            let mean = exact[field as usize] / exact_count;
            mib.set(field, total_of(mean, mib.or_zero(Field::AllocCount)));
        }
    }
}

/// The total of `count` values with this mean. It is never rounded up to a mean that is the next
/// whole number, since that may be one of the compiler's thresholds.
fn total_of(mean: f64, count: u64) -> u64 {
    /// Makes up for rounding errors, which could put a whole mean just below its true value.
    const SLACK: f64 = 1.0 + 1e-12;
    let next_whole = ((mean * SLACK) as u64).saturating_add(1);
    let nearest = (mean * count as f64).round() as u64;
    next_whole.checked_mul(count).map_or(nearest, |reached| nearest.min(reached - 1))
}
