//! Merges profiles into one file, without a lasting warehouse.

mod options;

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use super::heap_target::HeapTarget;
use super::{Export, ExportFormat, ExportOptions, Exported, PendingExport};
use crate::base::output::Output;
use crate::error::{Error, Result, Warning};
use crate::ingest::{Ingest, Outcome, ReadRun, RunData};
use crate::model::counter::profile::CounterProfile;
use crate::model::counter::sum::CounterSum;
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::sample::amounts::Amounts;
use crate::model::sample::run::SampleRun;
use crate::model::weight::Weight;
use crate::sum::heap;
use crate::sum::held::HeldRuns;
use crate::warehouse::batch::Batch;
use crate::warehouse::file::disk_full;
use crate::warehouse::runs::Repeat;
use crate::warehouse::{Added, Warehouse};
use options::FunctionEdits;
pub use options::MergeOptions;

/// Profiles that were read for one export. It gives the bytes that [`Ingest`] and [`Export`] would.
///
/// Counters are summed as they are read. Heap runs stay in memory. Sample runs go into a temporary
/// warehouse, since each can be as large as the sum of all. The runs of each kind are numbered
/// from 1.
pub struct Merge {
    edits: FunctionEdits,
    counters: CounterSum,
    counter_runs: BTreeMap<i64, Run>,
    /// What summing the counters has found.
    warnings: Vec<Warning>,
    heap: HeldRuns,
    samples: Option<Warehouse>,
}

impl Merge {
    /// Reads each input, including duplicates, and reports its name and outcome. Heap runs keep
    /// only the statistics that `export` writes.
    pub fn read(
        inputs: Ingest,
        export: &Export,
        options: &MergeOptions,
        report: impl FnMut(&str, Outcome),
    ) -> Result<Self> {
        let mut merge = Self {
            edits: FunctionEdits::new(options)?,
            counters: CounterSum::default(),
            counter_runs: BTreeMap::new(),
            warnings: Vec::new(),
            heap: HeldRuns::new(export.fields()),
            samples: None,
        };
        let keep = |ReadRun { argument, run, data, warnings }: ReadRun<'_>| match data {
            RunData::Heap(data) => Ok(merge.heap.add(run, *data)),
            RunData::Sample(data) => merge.add_samples(&run, *data, warnings),
            RunData::Counter(data) => {
                let weight = options.weights.get(argument).unwrap_or(&NonZeroU64::MIN);
                merge.add_counters(run, &data, Weight::Whole(weight.get()))
            }
        };
        inputs.run_without_warehouse(keep, report).map_err(disk_full::blame_tmpdir)?;
        Ok(merge)
    }

    fn add_counters(&mut self, run: Run, data: &CounterProfile, weight: Weight) -> Result<Added> {
        self.counters.add(data, weight)?;
        self.counters.compact(&mut self.warnings)?;
        let run_id = self.counter_runs.len() as i64 + 1;
        self.counter_runs.insert(run_id, run);
        Ok(Added { run_id, contexts: data.layout.functions().len(), new_contexts: 0 })
    }

    fn add_samples(
        &mut self,
        run: &Run,
        mut data: SampleRun,
        warnings: &mut Vec<Warning>,
    ) -> Result<Added> {
        if self.edits.is_selective() {
            // They name records by position, and no profile for the compiler has them.
            data.amounts = Amounts::default();
            for profile in std::iter::once(&mut data.profile).chain(&mut data.estimate) {
                self.edits.edit_samples(profile, warnings);
            }
        }
        let warehouse = match &mut self.samples {
            Some(warehouse) => warehouse,
            none => none.insert(Warehouse::temporary()?),
        };
        let transaction = warehouse.write()?;
        let run_id = run.insert(&transaction, Repeat::Another)?;
        let added = Batch::default().store_samples(&transaction, run_id, &data)?;
        transaction.commit()?;
        Ok(added)
    }

    /// The sum of the counters, and the runs that went into it.
    fn take_counters(&mut self) -> Result<(CounterProfile, Selected)> {
        let mut selected = Selected::default();
        if !self.counter_runs.is_empty() {
            selected = Selection::default().matching(&self.counter_runs, None);
        }
        selected.warnings.append(&mut self.warnings);
        let sum = std::mem::take(&mut self.counters).finish(&mut selected.warnings);
        Ok((self.edits.edit_counters(sum, &mut selected.warnings)?, selected))
    }

    /// Writes the sum of the selected runs of a kind. A heap profile must be for the compiler, with
    /// no recipe or undrift, and with the statistics that were kept.
    pub fn write(
        mut self,
        export: &Export,
        kind: Kind,
        selection: &Selection,
        output: Output<'_>,
    ) -> Result<Exported> {
        if kind == Kind::Sample {
            return export.run(
                &self.samples.map_or_else(Warehouse::temporary, Ok)?,
                selection,
                output,
            );
        }
        if kind == Kind::Counter {
            let (sum, selected) = self.take_counters()?;
            if !matches!(export.options.format, ExportFormat::Indexed | ExportFormat::Text) {
                let problem = "a merge writes counters only as an indexed profile or as text";
                return Err(Error::argument(problem, "choose one of these formats"));
            }
            export.options.check_for(kind)?;
            output.check()?;
            return export.write(PendingExport::of_counters(sum, selected), output);
        }
        if self.edits.is_selective() && self.counter_runs.is_empty() {
            return Err(Error::argument(
                "the functions of a heap profile cannot be filtered or renamed in a merge",
                "ingest the profiles, and export them with a query",
            ));
        }
        let ExportOptions { format, recipe, undrift, .. } = &export.options;
        let is_plain = format.is_for_compiler() && recipe.is_none() && undrift.is_none();
        if !is_plain || !self.heap.has_kept(export.fields()) {
            let problem = "a merge writes only a plain profile for the compiler, \
                           with the statistics that it was read for";
            return Err(Error::argument(problem, "ingest the profiles, and export them"));
        }
        export.options.check_for(kind)?;
        output.check()?;
        let mut selected = selection.resolve_among(&self.heap.runs, Some(kind))?;
        export.request(selection).settle(&self.heap, &mut selected)?;
        let target = HeapTarget::new(&export.options, &selected.runs)?;
        let loaded = heap::plain_sum(&self.heap, &mut selected, target.wanted())?;
        let sum = export.fit_heap(target, loaded, &self.heap, &mut selected)?;
        let mut pending = PendingExport::new(sum, kind, selected);
        match format {
            _ if self.counter_runs.is_empty() => {}
            ExportFormat::Indexed => {
                let (sum, selected) = self.take_counters()?;
                pending = pending.with(PendingExport::of_counters(sum, selected));
            }
            ExportFormat::Text => {
                return Err(Error::argument(
                    "the inputs have counters and a heap profile, and no text holds both",
                    "write an indexed profile, or ingest them and export the text of kind=counter \
                     and of kind=heap",
                ));
            }
            // Whoever asks for YAML asks for the heap profile alone.
            _ => {}
        }
        drop(self);
        export.write(pending, output)
    }
}
