//! Chooses the kinds of run that go into a file. An indexed profile can hold two.

use super::{Export, ExportFormat, PendingExport};
use crate::error::{Result, Warning};
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::selection::Selection;
use crate::query::recipe::Recipe;
use crate::sum::input::{Request, kinds_of_recipe};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::load_all;

/// The runs of one kind in an indexed profile.
struct IndexedPart {
    selection: Selection,
    /// Whether the recipe has no say over them.
    is_as_stored: bool,
}

impl Export {
    /// Calls `sum` once for each kind of run that the file will hold.
    pub(super) fn sum_parts(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        mut sum: impl FnMut(Request<'_>) -> Result<PendingExport>,
    ) -> Result<PendingExport> {
        let mut sum_part = |part: &IndexedPart, kind| {
            let request = self.request(&part.selection);
            let recipe = request.recipe.filter(|_| !part.is_as_stored);
            sum(Request { kind: Some(kind), recipe, ..request })
        };
        let whole = self.request(selection);
        Ok(match self.indexed_parts(warehouse, selection)? {
            [Some(heap), Some(counters)] => {
                let counters = sum_part(&counters, Kind::Counter)?;
                sum_part(&heap, Kind::Heap)?.with(counters)
            }
            [None, Some(_)] => sum(Request { kind: Some(Kind::Counter), ..whole })?,
            [_, None] => match self.default_kind(warehouse, &whole)? {
                Some((kind, warning)) => {
                    let mut pending = sum(Request { kind: Some(kind), ..whole })?;
                    pending.selected.warnings.push(warning);
                    pending
                }
                None => sum(whole)?,
            },
        })
    }

    /// One recording can give counter runs beside runs of another kind. If nothing says which to
    /// export, this is the kind that suits the format, with a warning that the other is left out.
    fn default_kind(
        &self,
        warehouse: &Warehouse,
        request: &Request<'_>,
    ) -> Result<Option<(Kind, Warning)>> {
        if request.kind.is_some() || request.recipe.is_some() || !request.selection.is_implicit() {
            return Ok(None);
        }
        let all = warehouse.with_snapshot(load_all)?;
        let (counters, others): (Vec<&Run>, Vec<&Run>) =
            all.values().partition(|run| run.kind == Kind::Counter);
        let Some(other) = others.first().map(|run| run.kind) else { return Ok(None) };
        if counters.is_empty() || others.iter().any(|run| run.kind != other) {
            return Ok(None);
        }
        let suits_compiler =
            |run: &&Run| other == Kind::Sample || run.recording.may_suit_compiler();
        let (kind, left_out) = if !request.is_for_compiler {
            (other, Kind::Counter)
        } else if others.iter().any(suits_compiler) {
            return Ok(None);
        } else {
            (Kind::Counter, other)
        };
        let problem = format!("the {left_out} runs are left out, since this format holds one kind");
        Ok(Some((
            kind,
            Warning::new(problem, format!("to choose, select kind={kind} or kind={left_out}")),
        )))
    }

    /// For an indexed profile, the selections of its heap runs and of its counter runs, if any.
    fn indexed_parts(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
    ) -> Result<[Option<IndexedPart>; 2]> {
        if self.options.format != ExportFormat::Indexed {
            return Ok([None, None]);
        }
        let all = warehouse.with_snapshot(load_all)?;
        let mut kinds = vec![Kind::Heap, Kind::Counter];
        let mut picking = selection.clone();
        if let Some(recipe) = &self.options.recipe {
            kinds = kinds_of_recipe(recipe, warehouse)?;
            picking = recipe.with_own_runs(selection)?;
        }
        let has_runs = |kind| {
            // A run of another heap profiler is an error only if the user asked for it.
            let counts = |run: &Run| {
                kind == Kind::Counter || !picking.is_implicit() || run.recording.may_suit_compiler()
            };
            picking.matching(&all, Some(kind)).runs.iter().any(|it| counts(&it.run))
        };
        let is_asked = |kind| kinds == [kind] || kinds.contains(&kind) && has_runs(kind);
        // A user's query lists all rows of the file. One of the library edits the kinds that it knows.
        let keeps_others = self.options.recipe.as_ref().is_some_and(Recipe::is_in_library);
        Ok([(Kind::Heap, Kind::Counter), (Kind::Counter, Kind::Heap)].map(|(kind, other)| {
            let is_as_stored = !is_asked(kind);
            if is_as_stored && !(keeps_others && is_asked(other) && has_runs(kind)) {
                return None;
            }
            let selection = if is_as_stored { &picking } else { selection };
            Some(IndexedPart { selection: selection.beside(&all, kind, other), is_as_stored })
        }))
    }
}
