//! What to export, and which options go together.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::pgo::undrift::Undrift;
use crate::query::recipe::Recipe;
use crate::sum::sample::SampleOptions;

/// What an export writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExportFormat {
    /// An indexed profile, with counters for `-fprofile-use`, a heap profile for
    /// `-fmemory-profile-use`, or both.
    #[default]
    Indexed,
    /// A heap profile as the YAML that `llvm-profdata merge` takes.
    Yaml,
    /// The text form of the selected runs' kind.
    Text,
    /// A sample profile in the extensible binary form, for clang's `-fprofile-sample-use`.
    ExtBinary,
    /// A sample profile in the older, raw binary form.
    RawBinary,
    /// Heap or sample runs for `pprof`, with every measure and inline frames.
    Pprof,
    /// Heap or sample runs as folded stacks, in one measure.
    Folded,
}

impl ExportFormat {
    pub(super) fn is_for_compiler(self) -> bool {
        !matches!(self, Self::Pprof | Self::Folded)
    }

    /// The kind of run that the format holds, or `None` if it can hold any. An indexed profile
    /// holds counters as well.
    pub(super) fn kind(self) -> Option<Kind> {
        match self {
            Self::Indexed | Self::Yaml => Some(Kind::Heap),
            Self::ExtBinary | Self::RawBinary => Some(Kind::Sample),
            Self::Text | Self::Pprof | Self::Folded => None,
        }
    }
}

/// How to export. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportOptions {
    /// What to write.
    pub format: ExportFormat,
    /// What folded stacks count, and what pprof shows first. By default bytes, or live bytes if
    /// the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// For folded stacks and pprof, take only the samples with these tags, as for
    /// [`Top::tags`](crate::Top::tags).
    pub tags: Vec<(String, String)>,
    /// The release of LLVM, from 14 to 23, that must be able to read the file. By default counters
    /// suit the compiler that made them.
    pub for_llvm: Option<u32>,
    /// The version of an indexed profile's MemProf section, from 0 to 4. By default the newest
    /// that `for_llvm` reads, or else 4 for runs that LLVM 21 or later must have made, and 3 for others.
    pub memprof_version: Option<u32>,
    /// Put every statistic in an indexed profile, not just the four that the compiler uses.
    pub full_schema: bool,
    /// An indexed instrumentation profile, whose counters the output is to hold as well.
    pub with_instr: Option<PathBuf>,
    /// The query that decides which rows go in, and with what weights and values. It is not
    /// serialized with the other options.
    #[serde(skip)]
    pub recipe: Option<Recipe>,
    /// The build to move the runs to.
    pub undrift: Option<Undrift>,
    /// What applies to sample runs alone.
    pub sample: SampleOptions,
}

impl ExportOptions {
    /// Fails if an option for the other kind of run is set, since it would have no effect.
    pub(super) fn check_for(&self, kind: Kind) -> Result<()> {
        let other = match kind {
            Kind::Heap | Kind::Counter if self.sample != SampleOptions::default() => Kind::Sample,
            Kind::Sample if self.has_heap_options() => Kind::Heap,
            _ => return Ok(()),
        };
        Err(Error::argument(
            format!("options for {other} profiles were given, but this is a {kind} profile"),
            "leave them out; the documentation of `ExportOptions` groups the options by kind",
        ))
    }

    fn has_heap_options(&self) -> bool {
        self.memprof_version.is_some()
            || self.full_schema
            || self.with_instr.is_some()
            || self.undrift.as_ref().is_some_and(|undrift| undrift.like_llvm)
    }
}
