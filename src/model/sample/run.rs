//! A sample profile with all else that the warehouse stores of its run.

use std::collections::BTreeMap;

use super::SampleProfile;
use crate::model::heap::run::{FunctionInfo, RunModule};
use crate::model::ids::Guid;

/// The profiler of every trace.
pub const PERF: &str = "perf";

#[derive(Debug, Default)]
pub struct SampleRun {
    /// In a coarse run, each record is a whole call stack, and its counts are samples.
    pub profile: SampleProfile,
    /// What is known of its functions beyond the profile's own names.
    pub functions: BTreeMap<Guid, FunctionInfo>,
    pub modules: Vec<RunModule>,
    /// What the compiler gets of a coarse run: how often each line is thought to have run.
    pub estimate: Option<SampleProfile>,
}

impl From<SampleProfile> for SampleRun {
    fn from(profile: SampleProfile) -> Self {
        Self { profile, ..Self::default() }
    }
}
