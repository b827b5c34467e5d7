//! A sample profile with all else that the warehouse stores of its run.

use std::collections::{BTreeMap, BTreeSet};

use super::amounts::{Amounts, RowKey};
use super::{MAX_DEPTH, SampleFrame, SampleProfile, add_to};
use crate::model::debug_info::{FunctionInfo, RunModule, SourceLine};
use crate::model::ids::{BuildId, Guid};
use crate::model::measure::Measure;

/// The functions whose own code was sampled, and not just a copy that is inlined elsewhere.
pub type Hosts = BTreeSet<Guid>;

/// Where each function starts. The lines of a profile count from there.
pub type FirstLines = BTreeMap<Guid, SourceLine>;

#[derive(Debug, Default)]
pub struct SampleRun {
    /// In a coarse run, each record is a whole call stack, and its counts are samples.
    pub profile: SampleProfile,
    pub amounts: Amounts,
    /// What is known of its functions beyond the profile's own names.
    pub functions: BTreeMap<Guid, FunctionInfo>,
    pub modules: Vec<RunModule>,
    pub first_lines: BTreeMap<BuildId, FirstLines>,
    /// The functions whose sizes the pre-inliner uses. Empty unless the run is a perf trace with
    /// contexts.
    pub hosts: Hosts,
    /// For a coarse run, the profile that the compiler gets: an estimate of how often each line
    /// ran.
    pub estimate: Option<SampleProfile>,
}

impl SampleRun {
    /// An empty run of whole call stacks. Its default measure is first.
    pub fn of_stacks(measures: Vec<Measure>) -> Self {
        let mut run = Self { amounts: Amounts::new(measures), ..Self::default() };
        run.profile.flags.is_context_sensitive = true;
        run
    }

    /// Adds a value for each measure. `frames` has the outermost first, and each has its line. Past
    /// [`MAX_DEPTH`], the outermost are left out. `tags` is from [`Amounts::add_tags`].
    pub fn add_stack(&mut self, frames: &mut [SampleFrame], tags: u32, values: &[u64]) {
        let excess = frames.len().saturating_sub(MAX_DEPTH);
        let Some(leaf) = frames.last_mut() else { return };
        let line = std::mem::take(&mut leaf.location);
        let records = &mut self.profile.records;
        let index = records
            .get_index_of(&frames[excess..])
            .unwrap_or_else(|| records.insert_full(frames[excess..].into(), Default::default()).0);
        if let Some(position) = self.amounts.position(Measure::Samples) {
            let record = &mut records[index];
            record.total = record.total.saturating_add(values[position]);
            add_to(&mut record.lines, line, values[position]);
        }
        self.amounts.add(RowKey { record: index as u32, line_offset: line.offset, tags }, values);
    }
}

impl From<SampleProfile> for SampleRun {
    fn from(profile: SampleProfile) -> Self {
        Self { profile, ..Self::default() }
    }
}
