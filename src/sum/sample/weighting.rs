//! Applies a recipe to the records of sample runs.
//!
//! Counts are whole numbers, but fractional weights must be rounded only after the runs are summed.
//! So until then, each count is kept multiplied by a power of two.

use rustc_hash::FxHashMap;

use crate::model::ids::Guid;
use crate::model::sample::{Record, SampleFrame, SampleProfile, leaf_of};
use crate::model::weight::Weight;
use crate::sum::rows::SampleRows;

/// The most binary places that a count keeps.
const MOST_PLACES: u32 = 40;
/// An estimate's counts are far larger than the samples that they come from, and need few places.
const MOST_PLACES_OF_ESTIMATES: u32 = 8;
/// Sums stay below two to this power, well inside their 64 bits.
const ROOM: f64 = 62.0;

pub struct Weighting {
    /// Counts are multiplied by two to this power.
    places: u32,
    saturated_counts: u64,
}

impl Weighting {
    /// Takes as many places as the sum of these runs has room for; none if all weights are whole.
    pub fn for_runs<'a>(
        runs: impl Iterator<Item = &'a SampleRows> + Clone,
        has_estimates: bool,
    ) -> Self {
        let most_places = if has_estimates { MOST_PLACES_OF_ESTIMATES } else { MOST_PLACES };
        let mut places = 0;
        if runs.clone().any(|rows| rows.has_fractions) {
            let largest: f64 = runs.map(|rows| rows.largest_count).sum();
            places = (ROOM - largest.log2()).clamp(0.0, most_places.into()) as u32;
        }
        Self { places, saturated_counts: 0 }
    }

    /// Drops, weights and changes the records of one run. Returns how many counts did not fit.
    pub fn apply(&mut self, rows: &SampleRows, profile: &mut SampleProfile) -> u64 {
        let mut path = Vec::new();
        profile.records.retain(|context, record| {
            path.clear();
            path.extend_from_slice(context);
            self.apply_to(rows, &mut path, record).is_some()
        });
        std::mem::take(&mut self.saturated_counts)
    }

    /// The rows of a coarse run are its `stacks`. Each function of its estimate is weighted as the
    /// function's own samples are on the whole, or without any, as all samples are.
    pub fn apply_to_estimate(
        &self,
        rows: &SampleRows,
        stacks: &SampleProfile,
        estimate: &mut SampleProfile,
    ) {
        let mut shares = FxHashMap::<Option<Guid>, Share>::default();
        for (context, record) in &stacks.records {
            let kept = rows.weight_of(context).map_or(0, |weight| self.scale(record.total, weight));
            for function in [Some(leaf_of(context)), None] {
                let share = shares.entry(function).or_default();
                share.kept += kept as f64;
                share.all += record.total as f64;
            }
        }
        let names = &estimate.names;
        let factor = |function| {
            let function = names.get(function).map(Guid::of_symbol);
            let share = shares.get(&function).or(shares.get(&None));
            share.map_or(0.0, |share| share.kept / share.all)
        };
        estimate.records.retain(|context, record| {
            multiply(record, leaf_of(context), &factor);
            record.total > 0 || record.head > 0
        });
    }

    /// Returns the record's new total before it is narrowed to 64 bits; `None` if it is dropped.
    fn apply_to(
        &mut self,
        rows: &SampleRows,
        path: &mut Vec<SampleFrame>,
        record: &mut Record,
    ) -> Option<i128> {
        let choice = rows.choice(path)?;
        // A total is not always the sum of its parts. So it is weighted as it is, and then changed
        // by as much as each inlinee differs from that.
        let mut total = self.scale(record.total, choice.weight);
        let last = path.len() - 1;
        record.inlinees.retain(|&(location, function), inlinee| {
            path[last].location = location;
            path.push(SampleFrame::leaf(function));
            let before = self.scale(inlinee.total, choice.weight);
            let after = self.apply_to(rows, path, inlinee);
            path.pop();
            total = total.saturating_add(after.unwrap_or(0) - before);
            after.is_some()
        });
        let total = total.max(0);
        record.head = choice.head;
        record.checksum = choice.checksum;
        record.attributes = choice.attributes;
        for count in own_counts(record) {
            *count = self.narrow(self.scale(*count, choice.weight));
        }
        record.total = self.narrow(total);
        Some(total)
    }

    fn scale(&self, count: u64, weight: Weight) -> i128 {
        let unit = 1i128 << self.places;
        match weight {
            Weight::Whole(times) => i128::from(count).saturating_mul(i128::from(times) * unit),
            Weight::Fraction(share) => (count as f64 * share * unit as f64).round() as i128,
        }
    }

    fn narrow(&mut self, count: i128) -> u64 {
        u64::try_from(count).unwrap_or_else(|_| {
            self.saturated_counts += 1;
            u64::MAX
        })
    }

    /// Rounds the sum of the runs to whole counts.
    pub fn finish(&self, sum: &mut SampleProfile) {
        if self.places > 0 {
            for record in sum.records.values_mut() {
                self.round(record);
            }
        }
    }

    fn round(&self, record: &mut Record) {
        let half = 1 << (self.places - 1);
        record.total = (record.total + half) >> self.places;
        for count in own_counts(record) {
            *count = (*count + half) >> self.places;
        }
        for inlinee in record.inlinees.values_mut() {
            self.round(inlinee);
        }
    }
}

/// The samples of a function after they are weighted, and before.
#[derive(Default)]
struct Share {
    kept: f64,
    all: f64,
}

fn multiply(record: &mut Record, function: Guid, factor_of: &impl Fn(Guid) -> f64) {
    let factor = factor_of(function);
    let times_factor = |count: u64| (count as f64 * factor).round() as u64;
    record.total = times_factor(record.own_samples());
    for count in own_counts(record) {
        *count = times_factor(*count);
    }
    for ((_, function), inlinee) in &mut record.inlinees {
        multiply(inlinee, *function, factor_of);
        record.total = record.total.saturating_add(inlinee.total);
    }
}

/// All but the total and the counts of inlinees.
fn own_counts(record: &mut Record) -> impl Iterator<Item = &mut u64> {
    let calls = record.targets.values_mut().chain(record.vtables.values_mut());
    record.lines.values_mut().chain(calls).chain([&mut record.head])
}
