//! Exports the sum of runs as a file for the compiler, for pprof, or for flame graphs.

mod counter_target;
mod heap_target;
mod kinds;
pub mod manifest;
pub mod merge;
mod options;
mod release;
mod sample_target;

use rayon::prelude::*;

use crate::base::output::Output;
use crate::error::{Error, Result, Warning};
use crate::format::container::FIRST_WITH_VTABLES;
use crate::format::{self, folded, indexed, pprof};
use crate::model::counter::profile::CounterProfile;
use crate::model::heap::mib::FieldSet;
use crate::model::heap::records::HeapRecords;
use crate::model::kind::Kind;
use crate::model::measure::{HEAP_FIELDS, Measure};
use crate::model::runs::selection::{Selected, Selection};
use crate::model::sample::SampleProfile;
use crate::model::stacks::StackTable;
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::hints::fit::fit;
use crate::pgo::undrift::counters::CountsTally;
use crate::query::tags::TagFilter;
use crate::sum::input::{Input, Request};
use crate::sum::rows::Kept;
pub use crate::sum::sample::{SampleLayout, SampleOptions};
use crate::sum::store::Store;
use crate::sum::{counter, heap, sample, stacks};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::{Coverage, choose_in_warehouse};
use counter_target::Counters;
use heap_target::HeapTarget;
pub use options::{ExportFormat, ExportOptions};
use release::LlvmRelease;
use sample_target::SampleTarget;

/// What an export wrote.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// The runs that went into it, and any warnings.
    pub selected: Selected,
    /// Their kind. It is `Heap` for a file with a heap profile and counters.
    pub kind: Kind,
    /// The number of distinct contexts.
    pub contexts: u64,
    /// If the file has counters, the number of their functions.
    pub counted_functions: Option<u64>,
    /// In a heap profile for the compiler, how many of them are cold at the thresholds that `Hints` takes by default.
    pub cold_contexts: Option<u64>,
    /// After an undrift, the percentage of bytes or samples whose every frame is unmoved or paired.
    pub matched: Option<f64>,
    /// After an undrift, the percentage of counts that the new build can use.
    pub matched_counts: Option<f64>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) tally: Option<CountsTally>,
    /// What the recipe kept, if there was one.
    pub kept: Option<Kept>,
}

/// Options that have been checked, ready to be applied to runs.
pub struct Export {
    options: ExportOptions,
    /// `None` unless the format and the release are sure to take heap runs.
    heap_fields: Option<FieldSet>,
    /// The counters of `with_instr`, and whether that file has a heap profile too.
    instr: Option<(Counters, bool)>,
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
        let mut heap_fields = None;
        let release = options.for_llvm.map(LlvmRelease::of).transpose()?;
        if kind == Some(Kind::Heap) && release.is_none_or(|it| it.sections.is_some()) {
            heap_fields = Some(HeapTarget::new(options, &[])?.wanted().fields);
        }
        let instr = options.with_instr.as_deref().map(Counters::read).transpose()?;
        Ok(Self { options: options.clone(), heap_fields, instr })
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
        let sum = |request: Request<'_>| request.with_input(warehouse, |input| self.sum(input));
        self.write(self.sum_parts(warehouse, selection, sum)?, output)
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
            (_, Kind::Heap) => self.sum_heap(&mut input)?,
            (_, Kind::Counter) => return self.sum_counters(input),
        };
        Ok(PendingExport {
            kept: input.kept,
            ..PendingExport::new(sum, input.kind, input.selected)
        })
    }

    fn write(&self, pending: PendingExport, output: Output<'_>) -> Result<Exported> {
        let PendingExport { sum, counters, tally, kind, mut selected, kept } = pending;
        let counters = self.fit_counters(counters, sum.as_ref(), &mut selected.warnings)?;
        let counted_functions = counters.as_ref().map(|(it, _)| it.layout.functions().len() as u64);
        let matched = match &sum {
            Some(Sum::Heap { matched, .. } | Sum::Samples { matched, .. }) => *matched,
            _ => None,
        };
        let cold_contexts = sum.as_ref().and_then(Sum::cold_contexts);
        let mut contexts = 0;
        if let Some(sum) = sum {
            contexts = sum.write(counters.as_ref(), output)? as u64;
        } else if let Some((profile, version)) = &counters {
            output.write(|out| match self.options.format {
                ExportFormat::Text => format::counter::text::write(out, profile),
                _ => indexed::write(out, *version, profile, None),
            })?;
        }
        Ok(Exported {
            selected,
            kind,
            contexts,
            counted_functions,
            cold_contexts,
            matched,
            matched_counts: tally.as_ref().and_then(CountsTally::matched_share),
            tally,
            kept,
        })
    }

    /// The counters that the file will have beside `sum`, and the version of their container.
    fn fit_counters(
        &self,
        mut counters: Option<Counters>,
        sum: Option<&Sum>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<(CounterProfile, u32)>> {
        if let Some((instr, has_heap)) =
            self.instr.as_ref().filter(|_| self.options.format.is_for_compiler())
        {
            counters = Some(instr.plus(counters, warnings)?);
            if *has_heap {
                warnings.push(Warning::new(
                    "the heap profile in the instrumentation profile is replaced",
                    "to add to it instead, make that file an input",
                ));
            }
        }
        let Some(mut counters) = counters else { return Ok(None) };
        if let Some(Sum::Heap { target, .. }) = sum
            && target.assumes_llvm_19()
            && *counters.containers.end() < FIRST_WITH_VTABLES
        {
            warnings.push(Warning::new(
                "the counters are from LLVM 18 or older, which cannot read this heap profile",
                "if you compile with that release, add `ExportOptions::for_llvm`",
            ));
        }
        let version = counters.fit(&self.options, warnings)?;
        Ok(Some((counters.profile, version)))
    }

    /// The statistics that the output needs if the selected runs are heap runs.
    fn fields(&self) -> FieldSet {
        match (self.heap_fields, self.options.format) {
            (Some(fields), _) => fields,
            (None, ExportFormat::Pprof | ExportFormat::Folded) => FieldSet::of(&HEAP_FIELDS),
            (None, _) => FieldSet::LLVM,
        }
    }

    fn sum_counters(&self, mut input: Input<'_>) -> Result<PendingExport> {
        let (sum, tally) = match &self.options.undrift {
            Some(undrift) => {
                let (sum, tally) = counter::load_undrifted(&mut input, undrift)?;
                (sum, Some(tally))
            }
            None => (counter::load(&mut input)?, None),
        };
        let pending = PendingExport::of_counters(sum, input.selected);
        Ok(PendingExport { kept: input.kept, tally, ..pending })
    }

    fn sum_samples(&self, input: &mut Input<'_>) -> Result<Sum> {
        let undrift = self.options.undrift.as_ref();
        let (mut profile, tally) = sample::load(input, &self.options.sample, undrift)?;
        let target = SampleTarget::new(&self.options, &profile, &mut input.selected.warnings)?;
        target.fit(&mut profile);
        Ok(Sum::Samples { profile, target, matched: undrift.and_then(|_| tally.matched_share()) })
    }

    fn sum_heap(&self, input: &mut Input<'_>) -> Result<Sum> {
        let target = HeapTarget::new(&self.options, &input.selected.runs)?;
        let loaded = heap::load(input, target.wanted(), self.options.undrift.as_ref())?;
        self.fit_heap(target, loaded, input.db, &mut input.selected)
    }

    /// Removes from a sum of heap runs what the output cannot hold.
    fn fit_heap(
        &self,
        target: HeapTarget,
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
    /// `None` if there are only counters.
    sum: Option<Sum>,
    counters: Option<Counters>,
    tally: Option<CountsTally>,
    kind: Kind,
    selected: Selected,
    kept: Option<Kept>,
}

impl PendingExport {
    fn new(sum: Sum, kind: Kind, selected: Selected) -> Self {
        Self { sum: Some(sum), counters: None, tally: None, kind, selected, kept: None }
    }

    /// The `format` of the selected runs decides which compiler the file suits.
    fn of_counters(sum: CounterProfile, selected: Selected) -> Self {
        let counters = Some(Counters::of_runs(sum, &selected));
        Self { sum: None, counters, tally: None, kind: Kind::Counter, selected, kept: None }
    }

    /// A sum of heap runs, with the counters of `other` in the same file.
    fn with(mut self, other: Self) -> Self {
        self.selected.runs.extend(other.selected.runs);
        self.selected.runs.sort_by_key(|run| run.id);
        self.selected.warnings.extend(other.selected.warnings);
        Self { counters: other.counters, tally: other.tally, ..self }
    }
}

enum Sum {
    Heap { records: Box<HeapRecords>, target: HeapTarget, matched: Option<f64> },
    Samples { profile: SampleProfile, target: SampleTarget, matched: Option<f64> },
    Pprof(StackTable),
    Folded(StackTable),
}

impl Sum {
    fn cold_contexts(&self) -> Option<u64> {
        let Self::Heap { records, .. } = self else { return None };
        let rules = fit(&HintRules::default(), &records.mibs);
        let is_cold = |context: &usize| rules.class(&records.mibs.get(*context)) == Class::Cold;
        Some((0..records.contexts.len()).into_par_iter().filter(is_cold).count() as u64)
    }

    /// Returns the number of contexts in the file.
    fn write(self, counters: Option<&(CounterProfile, u32)>, output: Output<'_>) -> Result<usize> {
        match self {
            Self::Heap { records, target, .. } => {
                output.write(|out| target.write(out, &records, counters))?;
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
