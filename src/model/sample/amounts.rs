//! What a profile of whole call stacks has measured, such as CPU time or goroutines.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::model::measure::Measure;

/// What samples are marked with: their thread and process, and pprof's labels.
pub type Tags = BTreeMap<String, String>;

/// The keys of the tags that perf's samples get.
pub const THREAD_TAG: &str = "thread";
pub const PROCESS_TAG: &str = "process";

/// What the samples of one row have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey {
    /// An index into the profile's records.
    pub record: u32,
    /// In the leaf function.
    pub line_offset: u32,
    /// An index into [`Amounts::tag_sets`].
    pub tags: u32,
}

/// Without measures, it stands for a profile that has only the counts of LLVM's formats.
#[derive(Clone, Debug, Default)]
pub struct Amounts {
    /// The default is first. [`Measure::Samples`] is among them if the profile counts its samples.
    measures: Vec<Measure>,
    pub tag_sets: IndexSet<Tags, FxBuildHasher>,
    keys: IndexSet<RowKey, FxBuildHasher>,
    /// For each key, one for each measure.
    values: Vec<u64>,
    totals: Vec<u64>,
}

impl Amounts {
    /// The measures' names must differ.
    pub fn new(measures: Vec<Measure>) -> Self {
        Self { totals: vec![0; measures.len()], measures, ..Self::default() }
    }

    pub fn measures(&self) -> &[Measure] {
        &self.measures
    }

    /// For each measure.
    pub fn totals(&self) -> &[u64] {
        &self.totals
    }

    pub fn position(&self, measure: Measure) -> Option<usize> {
        self.measures.iter().position(|own| *own == measure)
    }

    pub fn has_samples(&self) -> bool {
        self.measures.is_empty() || self.position(Measure::Samples).is_some()
    }

    /// The index by which rows refer to these tags.
    pub fn add_tags(&mut self, tags: Tags) -> u32 {
        self.tag_sets.insert_full(tags).0 as u32
    }

    /// There is a value for each measure. A total stops at 2^63-1, so that SQL can add it up.
    pub fn add(&mut self, key: RowKey, values: &[u64]) {
        let width = self.measures.len();
        let (row, _) = self.keys.insert_full(key);
        self.values.resize(width * self.keys.len(), 0);
        let sums = self.values[width * row..].iter_mut().zip(&mut self.totals);
        for ((sum, total), value) in sums.zip(values) {
            let value = (*value).min(i64::MAX as u64 - *total);
            *sum += value;
            *total += value;
        }
    }

    /// The sum of one measure for each of the profile's `records`. They are 0 if it lacks the measure.
    pub fn by_record(&self, measure: Measure, records: usize) -> Vec<u64> {
        let mut sums = vec![0; records];
        if let Some(position) = self.position(measure) {
            self.rows().for_each(|(row, values)| sums[row.record as usize] += values[position]);
        }
        sums
    }

    pub fn rows(&self) -> impl Iterator<Item = (RowKey, &[u64])> + Clone {
        self.keys.iter().copied().zip(self.values.chunks(self.measures.len().max(1)))
    }
}
