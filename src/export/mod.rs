//! From runs to files that other tools read.

mod heap;
mod heap_target;
pub mod hints;
mod output;
pub mod report;
mod sample;
mod sample_target;
pub mod undrift;
mod undrift_maps;
mod undrift_target;

use std::path::PathBuf;

use rusqlite::Connection;

pub use output::Output;
pub use sample::{SampleLayout, SampleOptions};

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::format::{folded, pprof};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::paths::{FunctionPaths, Paths};
use crate::warehouse::selection::{Selected, Selection};
use crate::warehouse::{Warehouse, heap_load, paths};
use heap_target::HeapTarget;
use sample_target::SampleTarget;
use undrift::Undrift;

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
    /// The release of LLVM, from 16 to 22, that must be able to read the file.
    pub for_llvm: Option<u32>,
    /// The version of an indexed profile's MemProf section, from 0 to 4. By default the newest
    /// that `for_llvm` reads, or else 3, which LLVM 19 to 22 read.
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
#[derive(Clone, Debug)]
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
    heap: Option<HeapTarget>,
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
        Ok(Self { options: options.clone(), heap })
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
        let snapshot = warehouse.read()?;
        let mut selected = selection.resolve(&snapshot, self.options.format.kind())?;
        let kind = Selected::common_kind([&selected])?;
        self.options.check_for(kind)?;
        check_one_program(selection, &selected)?;
        if let format @ (ExportFormat::Pprof | ExportFormat::Folded) = self.options.format {
            let paths = paths::load(&snapshot, &selected.runs)?;
            warehouse.watcher()()?;
            let contexts = write_paths(paths, format, kind, output)?;
            return Ok(Exported { selected, contexts: contexts as u64, matched: None });
        }

        let (contexts, matched) = match (kind, &self.heap) {
            (Kind::Sample, _) => {
                (self.write_samples(warehouse, &snapshot, &mut selected, output)?, None)
            }
            (Kind::Heap, Some(target)) => {
                self.write_heap(warehouse, &snapshot, target, &mut selected, output)?
            }
            (Kind::Heap, None) => self.write_heap(
                warehouse,
                &snapshot,
                &HeapTarget::new(&self.options)?,
                &mut selected,
                output,
            )?,
        };
        Ok(Exported { selected, contexts: contexts as u64, matched })
    }

    fn write_samples(
        &self,
        warehouse: &Warehouse,
        db: &Connection,
        selected: &mut Selected,
        output: Output<'_>,
    ) -> Result<usize> {
        let mut profile =
            sample::load(db, &selected.runs, &self.options.sample, &mut selected.warnings)?;
        let target = SampleTarget::new(&self.options, &profile, &mut selected.warnings)?;
        target.fit(&mut profile);
        warehouse.watcher()()?;
        output.write(|out| target.write(out, &profile))?;
        Ok(profile.records.len())
    }

    fn write_heap(
        &self,
        warehouse: &Warehouse,
        db: &Connection,
        target: &HeapTarget,
        selected: &mut Selected,
        output: Output<'_>,
    ) -> Result<(usize, Option<f64>)> {
        let undrift = self.options.undrift.as_ref();
        let heap::Loaded { mut records, tally, .. } =
            undrift::load(db, selected, target.wanted(), undrift)?;
        target.fit(&mut records, &mut selected.warnings);
        for run in selected.runs.iter().filter(|_| target.wants_everything()) {
            if heap_load::has_histograms(db, run.id)? {
                selected.warnings.push(Warning::new(
                    "LLVM's files have no room for access histograms, so those are dropped",
                    "the access_histograms view has them",
                ));
                break;
            }
        }
        warehouse.watcher()()?;
        output.write(|out| target.write(out, &records))?;
        Ok((records.contexts.len(), undrift.map(|_| tally.matched_share())))
    }
}

fn write_paths(
    paths: Paths,
    format: ExportFormat,
    kind: Kind,
    output: Output<'_>,
) -> Result<usize> {
    let mut count = paths.amounts.len();
    output.write(|out| match format {
        ExportFormat::Pprof => pprof::write(out, &paths),
        _ => {
            let amounts = paths.amounts_of(Measure::usual(kind)).unwrap_or_default();
            folded::write(out, &FunctionPaths::of(&[paths]), &amounts).map(|lines| count = lines)
        }
    })?;
    Ok(count)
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

/// A profile serves one build of one program; anything else should be on purpose.
fn check_one_program(selection: &Selection, selected: &Selected) -> Result<()> {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    if let ([first, _, ..], true) = (&programs[..], selection.is_implicit()) {
        return Err(Error::refused(
            ErrorKind::Selection,
            format!("the warehouse has runs of several programs: {}", programs.join(", ")),
            format!("choose with --runs program={first}, or mix them with --runs all"),
        ));
    }
    Ok(())
}

fn warn_of_builds(selected: &mut Selected) {
    let builds = selected.distinct(|run| &run.build_id).len();
    if builds > 1 {
        selected.warnings.push(Warning::new(
            format!("the runs come from {builds} builds; a stack whose lines have moved since gives no hint until it is undrifted"),
            "add --undrift-to NEW_BINARY, or choose one build with --runs build=HEXPREFIX"));
    }
}
