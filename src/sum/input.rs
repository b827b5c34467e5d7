//! What goes into a sum: the selected runs, and which of their rows.

use std::cell::RefCell;

use rusqlite::Connection;

use super::for_compiler;
use super::rows::{self, Kept, Returned, RowLog, RowSource};
use super::store::Store;
use crate::error::{Error, ErrorKind, Result};
use crate::model::heap::mib::FieldSet;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::comparable;
use crate::model::runs::selection::{Selected, Selection};
use crate::query::recipe::{OpenRecipe, Recipe};
use crate::warehouse::Warehouse;
use crate::warehouse::cache::check_fetched;
use crate::warehouse::runs::load_all;
use crate::warehouse::runs::measured::resolve_for;

/// What an operation asks to be summed.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub selection: &'a Selection,
    pub recipe: Option<&'a Recipe>,
    /// `None` if either will do.
    pub kind: Option<Kind>,
    /// If it has one, the selection picks among the runs that have it.
    pub measure: Option<Measure>,
    /// The statistics of heap runs that it will read.
    pub fields: FieldSet,
    /// Whether the sum is what a compiler reads, or stands for that.
    pub is_for_compiler: bool,
}

/// The runs and rows of a request, on one snapshot.
pub struct Input<'a> {
    pub db: &'a Connection,
    pub kind: Kind,
    pub selected: Selected,
    pub rows: RowSource,
    /// `None` without a recipe.
    pub kept: Option<Kept>,
}

impl Request<'_> {
    pub fn with_input<T>(
        self,
        warehouse: &Warehouse,
        work: impl FnOnce(Input<'_>) -> Result<T>,
    ) -> Result<T> {
        self.with_logged_input(warehouse, None, work)
    }

    /// The rows that a recipe returns also go to `log`.
    pub fn with_logged_input<T>(
        self,
        warehouse: &Warehouse,
        log: Option<&RefCell<RowLog>>,
        work: impl FnOnce(Input<'_>) -> Result<T>,
    ) -> Result<T> {
        let Some(recipe) = self.recipe else {
            warehouse.fetch(|| Ok(warehouse.with_snapshot(|db| self.select(db))?.run_ids()))?;
            return warehouse.with_snapshot(|db| {
                let mut selected = self.select(db)?;
                check_fetched(db, || Ok(selected.run_ids()))?;
                let kind = self.settle(db, &mut selected)?;
                work(Input { db, kind, selected, rows: RowSource::Stored, kept: None })
            });
        };
        warehouse.fetch(|| {
            recipe.with_snapshot(warehouse, |open| open.runs_read(&self.select_for(recipe, open)?))
        })?;
        recipe.with_snapshot(warehouse, |open| work(self.by_recipe(recipe, open, log)?))
    }

    fn select(self, db: &Connection) -> Result<Selected> {
        match self.measure {
            Some(measure) => resolve_for(db, self.selection, measure, load_all(db)?),
            None => self.selection.resolve(db, self.kind),
        }
    }

    fn select_for(self, recipe: &Recipe, open: &OpenRecipe<'_>) -> Result<Selected> {
        let selection = recipe.with_own_runs(self.selection)?;
        let kinds = self.kinds_for(recipe, open)?;
        if let [kind] = kinds[..] {
            return selection.resolve(open.db, Some(kind));
        }
        let mut suited = load_all(open.db)?;
        suited.retain(|_, run| kinds.contains(&run.kind));
        selection.resolve_among(&suited, None)
    }

    /// Narrows the runs that the selection picked to those of a sum without a recipe, and gives
    /// their kind.
    pub fn settle(self, store: &dyn Store, selected: &mut Selected) -> Result<Kind> {
        let kind = Selected::common_kind([&*selected])?;
        self.narrow(store, self.selection, selected)?;
        check_one_program(self.selection, selected)?;
        Ok(kind)
    }

    fn by_recipe<'a>(
        self,
        recipe: &Recipe,
        open: &OpenRecipe<'a>,
        log: Option<&RefCell<RowLog>>,
    ) -> Result<Input<'a>> {
        let selection = recipe.with_own_runs(self.selection)?;
        let mut selected = self.select_for(recipe, open)?;
        check_fetched(open.db, || open.runs_read(&selected))?;
        let kind = Selected::common_kind([&selected])?;
        let resolved_count = selected.runs.len();
        self.narrow(open.db, &selection, &mut selected)?;
        let prepared = open.prepare(&mut selected)?;
        let is_narrowed = !selection.is_implicit() || selected.runs.len() < resolved_count;
        let returned = Returned::Now { query: &prepared, is_narrowed, log };
        let source = rows::RecipeReader { db: open.db, recipe: returned, selected: &selected };
        let (rows, kept) = source.read(kind, self.fields)?;
        selected.runs.retain(|run| rows.has_run(run.id));
        check_one_program(&selection, &selected)?;
        Ok(Input { db: open.db, kind, selected, rows, kept: Some(kept) })
    }

    /// Leaves out the runs that cannot go into the sum.
    fn narrow(
        self,
        store: &dyn Store,
        selection: &Selection,
        selected: &mut Selected,
    ) -> Result<()> {
        if self.is_for_compiler {
            for_compiler::leave_out_unfit(store, selection, selected)?;
        } else {
            comparable::check_coarse_apart(selected, !selection.is_implicit())?;
        }
        selected.keep_last_dumps(None);
        Ok(())
    }

    /// The kinds that the operation and the query allow. The selected runs decide among several.
    fn kinds_for(self, recipe: &Recipe, open: &OpenRecipe<'_>) -> Result<Vec<Kind>> {
        match (self.kind, recipe.kind()) {
            (Some(needed), Some(declared)) if needed != declared => Err(Error::argument(
                format!("the query is for {declared} runs, but this takes {needed} runs"),
                "choose another query, or another format",
            )),
            (Some(needed), _) => Ok(vec![needed]),
            (None, _) => suited_kinds(recipe, open),
        }
    }
}

/// The kinds of run whose rows a recipe can return.
pub fn kinds_of_recipe(recipe: &Recipe, warehouse: &Warehouse) -> Result<Vec<Kind>> {
    recipe.with_snapshot(warehouse, |open| suited_kinds(recipe, open))
}

fn suited_kinds(recipe: &Recipe, open: &OpenRecipe<'_>) -> Result<Vec<Kind>> {
    match recipe.kind() {
        Some(declared) => Ok(vec![declared]),
        None => Ok(rows::kinds_of(&open.foresee_columns()?.unwrap_or_default())),
    }
}

/// A profile serves one build of one program; anything else should be on purpose.
fn check_one_program(selection: &Selection, selected: &Selected) -> Result<()> {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    if let [first, _, ..] = &programs[..]
        && selection.is_implicit()
    {
        return Err(Error::refused(
            ErrorKind::Selection,
            format!("there are runs of several programs: {}", programs.join(", ")),
            format!(
                "choose with `Selection::add` program={first}, or mix them with \
                `Selection::add` all"
            ),
        ));
    }
    Ok(())
}
