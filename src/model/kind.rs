//! The kinds of profile.

use std::fmt;

/// What a run measured.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Allocations, from MemProf.
    Heap,
    /// Processor samples, from AutoFDO or CSSPGO.
    Sample,
    /// Exact counts from an instrumented program, for PGO or for coverage.
    Counter,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Sample => "sample",
            Self::Counter => "counter",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Heap, Self::Sample, Self::Counter].into_iter().find(|kind| kind.name() == name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
