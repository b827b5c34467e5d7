//! The options of an export of sample runs.

use std::num::NonZeroUsize;

use crate::pgo::preinline::Preinline;

/// How the records of a sample profile are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SampleLayout {
    /// Each context becomes an inlinee of its caller.
    Nested,
    /// As `Nested`, and each inlinee is also added to its function's own record.
    NestedWithBases,
    /// One record per function, without inlinees.
    Flat,
}

/// How to export sample runs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SampleOptions {
    /// Where runs disagree on a record's attributes, OR them instead of taking the first.
    pub unite_attributes: bool,
    /// Add up coarse runs and other sample runs, although their counts are on different scales.
    pub mix_coarse: bool,
    /// Decide which contexts the compiler is to inline, and merge the others. This comes first.
    pub preinline: Option<Preinline>,
    /// The layout to convert to; by default that of the runs.
    pub layout: Option<SampleLayout>,
    /// Cut cold contexts to this many frames, and merge those that become equal.
    pub merge_cold_to_depth: Option<NonZeroUsize>,
    /// Drop cold contexts, after any merging.
    pub trim_cold: bool,
    /// A context with a lower total is cold. By default, the profile's summary decides.
    pub cold_count: Option<u64>,
    /// Compress the sections of an extensible binary.
    pub compress: bool,
    /// Write the MD5 of each name into an extensible binary.
    pub use_md5: bool,
    /// Set apart the functions that have no inlinees.
    pub split_layout: bool,
    /// Say that the discriminators are flow-sensitive, which text cannot.
    pub flow_sensitive: bool,
    /// Say that code which the profile lacks is not thereby cold.
    pub partial: bool,
    /// Names to add to the symbol list.
    pub symbols: Vec<String>,
    /// Write no symbol list.
    pub drop_symbols: bool,
}
