//! Applies a recipe to the records of sample runs.
//!
//! Counts are whole numbers, but fractional weights must be rounded only after the runs are summed.
//! So until then, each count is kept multiplied by a power of two.

use crate::model::sample::{Record, SampleFrame, SampleProfile};
use crate::model::weight::Weight;
use crate::sum::rows::SampleRows;

/// The most binary places that a count keeps.
const MOST_PLACES: u32 = 40;
/// Sums stay below two to this power, well inside their 64 bits.
const ROOM: f64 = 62.0;

pub struct Weighting {
    /// Counts are multiplied by two to this power.
    places: u32,
    saturated_counts: u64,
}

impl Weighting {
    /// Takes as many places as the sum of these runs has room for; none if all weights are whole.
    pub fn for_runs<'a>(runs: impl Iterator<Item = &'a SampleRows> + Clone) -> Self {
        let mut places = 0;
        if runs.clone().any(|rows| rows.has_fractions) {
            let largest: f64 = runs.map(|rows| rows.largest_count).sum();
            places = (ROOM - largest.log2()).clamp(0.0, MOST_PLACES.into()) as u32;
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

/// All but the total and the counts of inlinees.
fn own_counts(record: &mut Record) -> impl Iterator<Item = &mut u64> {
    let calls = record.targets.values_mut().chain(record.vtables.values_mut());
    record.lines.values_mut().chain(calls).chain([&mut record.head])
}
