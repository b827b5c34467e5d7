//! Merges sample records by LLVM's rules, and counts what those rules lose.
//!
//! The order matters: the first record's checksum and attributes win.

use std::collections::BTreeMap;

use indexmap::map::Entry;

use super::{Context, Record, Records, SampleFrame};
use crate::model::ids::Guid;

#[derive(Debug, Default)]
pub struct Merger {
    unites_attributes: bool,
    /// The paths of records that were left out because their checksum differed.
    pub mismatches: Vec<Context>,
    pub saturated_counts: u64,
    /// Records with attribute bits that the result lacks.
    pub lost_attributes: u64,
    path: Vec<SampleFrame>,
}

impl Merger {
    pub fn new(unites_attributes: bool) -> Self {
        Self { unites_attributes, ..Self::default() }
    }

    pub fn add(&mut self, records: &mut Records, context: Context, record: Record, weight: u64) {
        self.path.clear();
        self.path.extend_from_slice(&context);
        match records.entry(context) {
            Entry::Occupied(known) => self.merge(known.into_mut(), record, weight),
            Entry::Vacant(new) => {
                new.insert(self.weighted(record, weight));
            }
        }
    }

    /// Adds `record` to `sum`. Both are records of `function`, in any contexts.
    pub fn add_into(&mut self, sum: &mut Record, function: Guid, record: Record) {
        self.path = vec![SampleFrame::leaf(function)];
        self.merge(sum, record, 1);
    }

    /// Clears the attributes of a record that moves to another context, since they describe the old one.
    pub fn strip(&mut self, mut record: Record) -> Record {
        self.lost_attributes += u64::from(std::mem::take(&mut record.attributes) != 0);
        record
    }

    fn weighted(&mut self, record: Record, weight: u64) -> Record {
        if weight == 1 {
            return record;
        }
        let mut sum = Record { attributes: record.attributes, ..Record::default() };
        self.merge(&mut sum, record, weight);
        sum
    }

    fn merge(&mut self, sum: &mut Record, record: Record, weight: u64) {
        if sum.checksum != 0 && sum.checksum != record.checksum {
            self.mismatches.push(self.path[..].into());
            return;
        }
        sum.checksum = record.checksum;
        if self.unites_attributes {
            sum.attributes |= record.attributes;
        }
        self.lost_attributes += u64::from(record.attributes & !sum.attributes != 0);
        self.add_count(&mut sum.total, record.total, weight);
        self.add_count(&mut sum.head, record.head, weight);
        self.add_counts(&mut sum.lines, record.lines, weight);
        self.add_counts(&mut sum.targets, record.targets, weight);
        self.add_counts(&mut sum.vtables, record.vtables, weight);

        let last = self.path.len() - 1;
        for (key @ (location, function), inlinee) in record.inlinees {
            self.path[last].location = location;
            self.path.push(SampleFrame::leaf(function));
            match sum.inlinees.get_mut(&key) {
                Some(known) => self.merge(known, *inlinee, weight),
                None => {
                    sum.inlinees.insert(key, Box::new(self.weighted(*inlinee, weight)));
                }
            }
            self.path.pop();
        }
    }

    fn add_counts<K: Ord>(
        &mut self,
        sums: &mut BTreeMap<K, u64>,
        counts: BTreeMap<K, u64>,
        weight: u64,
    ) {
        for (key, count) in counts {
            self.add_count(sums.entry(key).or_default(), count, weight);
        }
    }

    fn add_count(&mut self, sum: &mut u64, count: u64, weight: u64) {
        let exact = count.checked_mul(weight).and_then(|weighted| sum.checked_add(weighted));
        self.saturated_counts += u64::from(exact.is_none());
        *sum = exact.unwrap_or(u64::MAX);
    }
}
