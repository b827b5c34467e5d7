//! Merges profiles into one file, without a lasting warehouse.

use super::{Export, ExportOptions, Exported, PendingExport};
use crate::base::output::Output;
use crate::error::{Error, Result};
use crate::ingest::{Ingest, Outcome};
use crate::model::kind::Kind;
use crate::model::runs::selection::Selection;
use crate::sum::heap;
use crate::sum::held::HeldRuns;
use crate::warehouse::Warehouse;
use crate::warehouse::file::disk_full;

/// Profiles that were read for one export. It gives the bytes that [`Ingest`] and [`Export`] would.
///
/// Heap runs stay in memory. Sample runs go into a temporary warehouse, since each can be as large
/// as the sum of all. The runs of each kind are numbered from 1.
pub struct Merge {
    heap: HeldRuns,
    samples: Option<Warehouse>,
}

impl Merge {
    /// Reads each input, including duplicates, and reports its name and outcome. Heap runs keep
    /// only the statistics that `export` writes.
    pub fn read(
        inputs: Ingest,
        export: &Export,
        report: impl FnMut(&str, Outcome),
    ) -> Result<Self> {
        let mut heap = HeldRuns::new(export.fields());
        let mut samples = None;
        inputs
            .run_without_warehouse(|run, data| heap.add(run, data), &mut samples, report)
            .map_err(disk_full::blame_tmpdir)?;
        Ok(Self { heap, samples })
    }

    /// Writes the sum of the selected runs of a kind. A heap profile must be for the compiler, with
    /// no recipe or undrift, and with the statistics that were kept.
    pub fn write(
        self,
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
        let target = export.heap_target()?;
        let loaded = heap::plain_sum(&self.heap, &mut selected, target.wanted())?;
        let sum = export.fit_heap(target, loaded, &self.heap, &mut selected)?;
        drop(self);
        PendingExport { sum, kind, selected, kept: None }.write(output)
    }
}
