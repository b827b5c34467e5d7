//! A sample profile with all else that the warehouse stores of its run.

use std::collections::{BTreeMap, BTreeSet};

use super::SampleProfile;
use crate::model::debug_info::{FunctionInfo, RunModule, SourceLine};
use crate::model::ids::{BuildId, Guid};

/// The functions whose own code was sampled, and not just a copy that is inlined elsewhere.
pub type Hosts = BTreeSet<Guid>;

/// Where each function starts. The lines of a profile count from there.
pub type FirstLines = BTreeMap<Guid, SourceLine>;

#[derive(Debug, Default)]
pub struct SampleRun {
    /// In a coarse run, each record is a whole call stack, and its counts are samples.
    pub profile: SampleProfile,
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

impl From<SampleProfile> for SampleRun {
    fn from(profile: SampleProfile) -> Self {
        Self { profile, ..Self::default() }
    }
}
