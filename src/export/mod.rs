//! From runs to files that other tools read.

mod heap_target;
mod sample_target;

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::Connection;

pub use crate::base::output::Output;
pub use crate::sum::sample::{SampleLayout, SampleOptions};

use crate::error::{Error, Result, Warning};
use crate::format::{folded, pprof};
use crate::model::heap::records::HeapRecords;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::paths::{FunctionPaths, Paths};
use crate::model::sample::SampleProfile;
use crate::pgo::undrift::Undrift;
use crate::sum::path_names::NameSource;
use crate::sum::{check_one_program, heap, paths, sample};
use crate::warehouse::Warehouse;
use crate::warehouse::heap::load::has_histograms;
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::runs::selection::{Selected, Selection};
use heap_target::HeapTarget;
use sample_target::SampleTarget;

/// What an export writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// An indexed heap profile, for clang's `-fmemory-profile-use`.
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
    /// Runs of either kind for `pprof`, with every measure and inline frames.
    Pprof,
    /// Runs of either kind as folded stacks, in bytes or samples.
    Folded,
}

impl ExportFormat {
    /// `None` if it suits either kind.
    fn kind(self) -> Option<Kind> {
        match self {
            Self::Indexed | Self::Yaml => Some(Kind::Heap),
            Self::ExtBinary | Self::RawBinary => Some(Kind::Sample),
            Self::Text | Self::Pprof | Self::Folded => None,
        }
    }
}

/// How to export. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// What to write.
    pub format: ExportFormat,
    /// The release of LLVM, from 16 to 23, that must be able to read the file.
    pub for_llvm: Option<u32>,
    /// The version of an indexed profile's MemProf section, from 0 to 4. By default the newest
    /// that `for_llvm` reads, or else 3, which LLVM 19 to 23 read.
    pub memprof_version: Option<u32>,
    /// Put every statistic in an indexed profile, not just the four that the compiler uses.
    pub full_schema: bool,
    /// An indexed instrumentation profile, whose counters the output is to hold as well.
    pub with_instr: Option<PathBuf>,
    /// The build to move heap runs to.
    pub undrift: Option<Undrift>,
    /// What applies to sample runs alone.
    pub sample: SampleOptions,
}

/// What an export wrote.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// The runs that went into it, and any warnings.
    pub selected: Selected,
    /// The number of distinct contexts.
    pub contexts: u64,
    /// After an undrift, the percentage of bytes whose every frame is unmoved or paired.
    pub matched: Option<f64>,
}

/// Options that have been checked, ready to be applied to runs.
pub struct Export {
    options: ExportOptions,
    /// `None` unless the format is for heap runs alone.
    heap: Option<Arc<HeapTarget>>,
}

impl Export {
    /// Checks the options, and reads the files that they name.
    pub fn new(options: &ExportOptions) -> Result<Self> {
        if options.undrift.is_some()
            && matches!(options.format, ExportFormat::Pprof | ExportFormat::Folded)
        {
            return Err(Error::argument(
                "this format shows runs as they were, and cannot be undrifted",
                "leave out the target",
            ));
        }
        let kind = options.format.kind();
        kind.map_or(Ok(()), |kind| options.check_for(kind))?;
        let heap = (kind == Some(Kind::Heap)).then(|| HeapTarget::new(options)).transpose()?;
        Ok(Self { options: options.clone(), heap: heap.map(Arc::new) })
    }

    /// Writes the sum of the selected runs.
    ///
    /// The same runs give the same bytes, whatever else the warehouse holds.
    pub fn run(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        output: Output<'_>,
    ) -> Result<Exported> {
        output.check()?;
        let (selected, sum) = warehouse.with_snapshot(|db| {
            let mut selected = selection.resolve(db, self.options.format.kind())?;
            let kind = Selected::common_kind([&selected])?;
            self.options.check_for(kind)?;
            check_one_program(selection, &selected)?;
            let sum = match (self.options.format, kind) {
                (ExportFormat::Pprof | ExportFormat::Folded, _) => {
                    self.sum_paths(db, kind, &mut selected)?
                }
                (_, Kind::Sample) => self.sum_samples(db, &mut selected)?,
                (_, Kind::Heap) => self.sum_heap(db, &mut selected)?,
            };
            Ok((selected, sum))
        })?;
        let matched = if let Sum::Heap { matched, .. } = &sum { *matched } else { None };
        let contexts = sum.write(output)? as u64;
        Ok(Exported { selected, contexts, matched })
    }

    fn sum_paths(&self, db: &Connection, kind: Kind, selected: &mut Selected) -> Result<Sum> {
        let load = |selected: &Selected| paths::load(db, &selected.runs, NameSource::SelectedRuns);
        if self.options.format == ExportFormat::Folded {
            let measure = Measure::usual(kind);
            Coverage::in_warehouse(db, measure, selected)?.leave_out_lacking(selected)?;
            return Ok(Sum::Folded(load(selected)?, measure));
        }
        let paths = load(selected)?;
        for &measure in paths.measures.iter().flatten() {
            Coverage::in_warehouse(db, measure, selected)?
                .warn(selected, ", which pprof's format can only show as 0");
        }
        Ok(Sum::Pprof(paths))
    }

    fn sum_samples(&self, db: &Connection, selected: &mut Selected) -> Result<Sum> {
        let mut profile =
            sample::load(db, &selected.runs, &self.options.sample, &mut selected.warnings)?;
        let target = SampleTarget::new(&self.options, &profile, &mut selected.warnings)?;
        target.fit(&mut profile);
        Ok(Sum::Samples(profile, target))
    }

    fn sum_heap(&self, db: &Connection, selected: &mut Selected) -> Result<Sum> {
        let target = match &self.heap {
            Some(target) => Arc::clone(target),
            None => Arc::new(HeapTarget::new(&self.options)?),
        };
        let undrift = self.options.undrift.as_ref();
        let heap::Loaded { mut records, tally, .. } =
            heap::load(db, selected, target.wanted(), undrift)?;
        target.fit(&mut records, &mut selected.warnings);
        for run in selected.runs.iter().filter(|_| target.wants_everything()) {
            if has_histograms(db, run.id)? {
                selected.warnings.push(Warning::new(
                    "LLVM's files have no room for access histograms, so those are dropped",
                    "the access_histograms view has them",
                ));
                break;
            }
        }
        let matched = undrift.and_then(|_| tally.matched_share());
        Ok(Sum::Heap { records: Box::new(records), target, matched })
    }
}

/// What was read from the warehouse, ready to be written.
enum Sum {
    Heap { records: Box<HeapRecords>, target: Arc<HeapTarget>, matched: Option<f64> },
    Samples(SampleProfile, SampleTarget),
    Pprof(Paths),
    Folded(Paths, Measure),
}

impl Sum {
    /// Returns the number of contexts in the file.
    fn write(self, output: Output<'_>) -> Result<usize> {
        match self {
            Self::Heap { records, target, .. } => {
                output.write(|out| target.write(out, &records))?;
                Ok(records.contexts.len())
            }
            Self::Samples(profile, target) => {
                output.write(|out| target.write(out, &profile))?;
                Ok(profile.records.len())
            }
            Self::Pprof(paths) => {
                output.write(|out| pprof::write(out, &paths))?;
                Ok(paths.amounts.len())
            }
            Self::Folded(paths, measure) => {
                let amounts = paths.amounts_of(measure).unwrap_or_default();
                let by_function = FunctionPaths::of(&[paths]);
                let mut lines = 0;
                output.write(|out| {
                    lines = folded::write(out, &by_function, &amounts)?;
                    Ok(())
                })?;
                Ok(lines)
            }
        }
    }
}

impl ExportOptions {
    /// An option that would do nothing is a mistake.
    fn check_for(&self, kind: Kind) -> Result<()> {
        let (other, is_misplaced) = match kind {
            Kind::Heap => (Kind::Sample, self.sample != SampleOptions::default()),
            Kind::Sample => (
                Kind::Heap,
                self.memprof_version.is_some()
                    || self.full_schema
                    || self.with_instr.is_some()
                    || self.undrift.is_some(),
            ),
        };
        match is_misplaced {
            true => Err(Error::argument(
                format!("options for {other} profiles were given, but this is a {kind} profile"),
                "leave them out; --help groups the options by kind",
            )),
            false => Ok(()),
        }
    }
}
