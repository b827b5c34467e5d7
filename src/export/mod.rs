//! Exports the sum of runs as a file for the compiler, for pprof, or for flame graphs.

mod heap_target;
pub mod merge;
mod options;
mod sample_target;

use std::sync::Arc;

use rayon::prelude::*;

use crate::base::output::Output;
use crate::error::{Error, Result, Warning};
use crate::format::{folded, pprof};
use crate::model::heap::mib::FieldSet;
use crate::model::heap::records::HeapRecords;
use crate::model::kind::Kind;
use crate::model::measure::{HEAP_FIELDS, Measure};
use crate::model::runs::selection::{Selected, Selection};
use crate::model::sample::SampleProfile;
use crate::model::stacks::StackTable;
use crate::query::tags::TagFilter;
use crate::sum::input::{Input, Request};
use crate::sum::rows::Kept;
pub use crate::sum::sample::{SampleLayout, SampleOptions};
use crate::sum::store::Store;
use crate::sum::{heap, sample, stacks};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::{Coverage, choose_in_warehouse};
use heap_target::HeapTarget;
pub use options::{ExportFormat, ExportOptions};
use sample_target::SampleTarget;

/// What an export wrote.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// The runs that went into it, and any warnings.
    pub selected: Selected,
    /// Their kind.
    pub kind: Kind,
    /// The number of distinct contexts.
    pub contexts: u64,
    /// In a heap profile for the compiler, how many of them are cold at clang's default thresholds.
    pub cold_contexts: Option<u64>,
    /// After an undrift, the percentage of bytes or samples whose every frame is unmoved or paired.
    pub matched: Option<f64>,
    /// What the recipe kept, if there was one.
    pub kept: Option<Kept>,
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
        if options.measure.is_some() && options.format.is_for_compiler() {
            return Err(Error::argument(
                "a profile for the compiler has no choice of measure",
                "leave out `Measure`, or export with `ExportFormat::Folded` or \
                 `ExportFormat::Pprof`",
            ));
        }
        if !options.tags.is_empty() && options.format.is_for_compiler() {
            return Err(Error::argument(
                "a profile for the compiler cannot be narrowed by tags",
                "leave out `ExportOptions::tags`, or export with `ExportFormat::Folded` or \
                 `ExportFormat::Pprof`",
            ));
        }
        if options.undrift.is_some() && !options.format.is_for_compiler() {
            return Err(Error::argument(
                "this format shows runs as they were, and cannot be undrifted",
                "leave out the target",
            ));
        }
        let kind = options.format.kind();
        if let Some(kind) = kind {
            options.check_for(kind)?;
        }
        let mut heap = None;
        if kind == Some(Kind::Heap) {
            heap = Some(Arc::new(HeapTarget::new(options)?));
        }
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
        self.request(selection).with_input(warehouse, |input| self.sum(input))?.write(output)
    }

    fn request<'a>(&'a self, selection: &'a Selection) -> Request<'a> {
        Request {
            selection,
            recipe: self.options.recipe.as_ref(),
            kind: self.options.format.kind().or(self.options.measure.map(Measure::kind)),
            measure: self.options.measure,
            fields: self.fields(),
            is_for_compiler: self.options.format.is_for_compiler(),
        }
    }

    fn sum(&self, mut input: Input<'_>) -> Result<PendingExport> {
        self.options.check_for(input.kind)?;
        let sum = match (self.options.format, input.kind) {
            (ExportFormat::Folded, _) => sum_folded(&mut input, &self.options)?,
            (ExportFormat::Pprof, _) => sum_pprof(&mut input, &self.options)?,
            (_, Kind::Sample) => self.sum_samples(&mut input)?,
            (_, Kind::Counter) => todo!("counters"),
            (_, Kind::Heap) => self.sum_heap(&mut input)?,
        };
        Ok(PendingExport { sum, kind: input.kind, selected: input.selected, kept: input.kept })
    }

    /// The statistics that the output needs if the selected runs are heap runs.
    fn fields(&self) -> FieldSet {
        match (&self.heap, self.options.format) {
            (Some(target), _) => target.wanted().fields,
            (None, ExportFormat::Pprof | ExportFormat::Folded) => FieldSet::of(&HEAP_FIELDS),
            (None, _) => FieldSet::LLVM,
        }
    }

    fn sum_samples(&self, input: &mut Input<'_>) -> Result<Sum> {
        let undrift = self.options.undrift.as_ref();
        let (mut profile, tally) = sample::load(input, &self.options.sample, undrift)?;
        let target = SampleTarget::new(&self.options, &profile, &mut input.selected.warnings)?;
        target.fit(&mut profile);
        Ok(Sum::Samples { profile, target, matched: undrift.and_then(|_| tally.matched_share()) })
    }

    fn sum_heap(&self, input: &mut Input<'_>) -> Result<Sum> {
        let target = self.heap_target()?;
        let loaded = heap::load(input, target.wanted(), self.options.undrift.as_ref())?;
        self.fit_heap(target, loaded, input.db, &mut input.selected)
    }

    fn heap_target(&self) -> Result<Arc<HeapTarget>> {
        match &self.heap {
            Some(target) => Ok(Arc::clone(target)),
            None => Ok(Arc::new(HeapTarget::new(&self.options)?)),
        }
    }

    /// Removes from a sum of heap runs what the output cannot hold.
    fn fit_heap(
        &self,
        target: Arc<HeapTarget>,
        heap::Loaded { mut records, tally, .. }: heap::Loaded,
        store: &dyn Store,
        selected: &mut Selected,
    ) -> Result<Sum> {
        target.fit(&mut records, &mut selected.warnings);
        if target.wants_everything() {
            warn_of_histograms(store, selected)?;
        }
        let matched = self.options.undrift.as_ref().and_then(|_| tally.matched_share());
        Ok(Sum::Heap { records: Box::new(records), target, matched })
    }
}

fn load_stacks(input: &Input<'_>, options: &ExportOptions) -> Result<StackTable> {
    let tags = TagFilter::new(&options.tags);
    tags.check(input.db, &[&input.selected])?;
    let mut table = stacks::of_export(input.db, input.kind, &input.selected.runs, &input.rows)?;
    tags.narrow(&mut table);
    Ok(table)
}

fn sum_folded(input: &mut Input<'_>, options: &ExportOptions) -> Result<Sum> {
    let measure = choose_in_warehouse(input.db, options.measure, input.kind, &input.selected)?;
    let selected = &mut input.selected;
    Coverage::in_warehouse(input.db, measure, selected)?.leave_out_lacking(selected)?;
    let mut table = load_stacks(input, options)?;
    table.columns.retain(|column| column.measure == measure);
    Ok(Sum::Folded(table))
}

fn sum_pprof(input: &mut Input<'_>, options: &ExportOptions) -> Result<Sum> {
    let chosen = options.measure;
    let mut table = load_stacks(input, options)?;
    if chosen.is_some() {
        let measure = choose_in_warehouse(input.db, chosen, input.kind, &input.selected)?;
        Coverage::in_warehouse(input.db, measure, &input.selected)?.check_any(&input.selected)?;
        // pprof shows the first measure of a file by default.
        table.put_first(measure);
    }
    for measure in table.columns.iter().map(|column| column.measure) {
        let outcome = if measure.is_averaged() {
            ", so that is left out of its mean"
        } else {
            ", which pprof's format can only show as 0"
        };
        Coverage::in_warehouse(input.db, measure, &input.selected)?
            .warn(&mut input.selected, outcome);
    }
    Ok(Sum::Pprof(table))
}

fn warn_of_histograms(store: &dyn Store, selected: &mut Selected) -> Result<()> {
    for run_id in selected.run_ids() {
        if store.has_histograms(run_id)? {
            selected.warnings.push(Warning::new(
                "LLVM's files have no room for access histograms, so those are dropped",
                "the access_histograms view has them",
            ));
            break;
        }
    }
    Ok(())
}

/// A sum that is ready to be written, and what to report about it.
struct PendingExport {
    sum: Sum,
    kind: Kind,
    selected: Selected,
    kept: Option<Kept>,
}

impl PendingExport {
    fn write(self, output: Output<'_>) -> Result<Exported> {
        let Self { sum, kind, selected, kept } = self;
        let matched = match &sum {
            Sum::Heap { matched, .. } | Sum::Samples { matched, .. } => *matched,
            Sum::Pprof(_) | Sum::Folded(_) => None,
        };
        let cold_contexts = sum.cold_contexts();
        let contexts = sum.write(output)? as u64;
        Ok(Exported { selected, kind, contexts, cold_contexts, matched, kept })
    }
}

enum Sum {
    Heap { records: Box<HeapRecords>, target: Arc<HeapTarget>, matched: Option<f64> },
    Samples { profile: SampleProfile, target: SampleTarget, matched: Option<f64> },
    Pprof(StackTable),
    Folded(StackTable),
}

impl Sum {
    fn cold_contexts(&self) -> Option<u64> {
        let Self::Heap { records, .. } = self else { return None };
        let is_cold = |context: &usize| (records.is_cold)(&records.mibs.get(*context));
        Some((0..records.contexts.len()).into_par_iter().filter(is_cold).count() as u64)
    }

    /// Returns the number of contexts in the file.
    fn write(self, output: Output<'_>) -> Result<usize> {
        match self {
            Self::Heap { records, target, .. } => {
                output.write(|out| target.write(out, &records))?;
                Ok(records.contexts.len())
            }
            Self::Samples { profile, target, .. } => {
                output.write(|out| target.write(out, &profile))?;
                Ok(profile.records.len())
            }
            Self::Pprof(table) => {
                output.write(|out| pprof::write(out, &table))?;
                Ok(table.stacks.len())
            }
            Self::Folded(table) => {
                let mut lines = 0;
                output.write(|out| {
                    lines = folded::write(out, &table)?;
                    Ok(())
                })?;
                Ok(lines)
            }
        }
    }
}
