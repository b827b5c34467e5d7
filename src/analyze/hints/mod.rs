//! The hints that an export of some runs would give, without compiling anything.

mod advice;
mod calls;
mod tables;

use std::cmp::Reverse;

use crate::error::Result;
use crate::model::heap::mib::FieldSet;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::undrift::Undrift;
use crate::query::recipe::Recipe;
use crate::query::rows::Table;
use crate::sum::heap::{self, Wanted};
use crate::sum::input::{Input, Request};
use crate::sum::rows::Kept;
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::runs::selection::{Selected, Selection};
use calls::{Group, Outcome};

/// What to predict hints for. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Hints {
    /// The compiler's release and options.
    pub rules: HintRules,
    /// The query that would decide the rows of the export.
    pub recipe: Option<Recipe>,
    /// The build to move the runs to first.
    pub undrift: Option<Undrift>,
    /// List each context with its class, instead of each hint.
    pub lists_contexts: bool,
    /// The most rows to list.
    pub limit: Option<usize>,
}

/// What the compiler would do.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Hinted {
    /// The runs, and any warnings.
    pub selected: Selected,
    /// The hints or contexts, those with the most cold bytes first.
    pub table: Table,
    /// How many rows there are without the limit.
    pub rows: u64,
    /// Cold bytes that get a cold hint.
    pub hinted_bytes: u64,
    /// Cold bytes that no stack tells apart from others.
    pub ambiguous_bytes: u64,
    /// Cold bytes that do not come from a call of `operator new` in the program's own code.
    pub unhintable_bytes: u64,
    /// What the recipe kept, if there was one.
    pub kept: Option<Kept>,
}

impl Hints {
    /// Predicts the hints.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Hinted> {
        self.rules.check()?;
        // LLVM 16 judges by minima and maxima, and later releases by totals alone.
        let fields = if self.rules.release == 16 { FieldSet::LLVM } else { FieldSet::ESSENTIAL };
        let recipe = self.recipe.as_ref();
        let request =
            Request { selection, recipe, kind: Some(Kind::Heap), fields, is_for_compiler: true };
        request.with_input(warehouse, |input| self.predict(input, fields))
    }

    fn predict(&self, mut input: Input<'_>, fields: FieldSet) -> Result<Hinted> {
        let coverage = Coverage::in_warehouse(input.db, Measure::Bytes, &input.selected)?;
        coverage.warn(&mut input.selected, ", so the sums of bytes fall short");
        let wanted = Wanted { fields, callees: false, allocators: true };
        let loaded = heap::load(&mut input, wanted, self.undrift.as_ref())?;
        let Input { db, mut selected, kept, .. } = input;
        let profile = &loaded.records;
        let classes: Vec<Class> = (0..profile.contexts.len())
            .map(|context| self.rules.class(&profile.mibs.get(context)))
            .collect();
        if !classes.contains(&Class::Cold) {
            selected.warnings.extend(advice::nothing_is_cold(profile, &self.rules));
        }

        let mut groups = calls::groups(&loaded, &classes, &self.rules);
        groups.sort_by_key(|group| Reverse((group.cold_bytes, group.bytes)));
        let limit = self.limit.unwrap_or(usize::MAX);
        let table = if self.lists_contexts {
            tables::contexts(db, profile, &classes, limit)?
        } else {
            tables::hints(db, &groups, limit)?
        };
        let rows = if self.lists_contexts { classes.len() } else { groups.len() };

        let mut hinted = Hinted {
            selected,
            table,
            rows: rows as u64,
            hinted_bytes: 0,
            ambiguous_bytes: 0,
            unhintable_bytes: 0,
            kept,
        };
        for group in &groups {
            hinted.count_cold_bytes(group);
        }
        Ok(hinted)
    }
}

impl Hinted {
    fn count_cold_bytes(&mut self, group: &Group) {
        let sum = match group.outcome {
            Outcome::Hinted(Class::Cold) => &mut self.hinted_bytes,
            Outcome::Hinted(_) | Outcome::Unhinted => &mut self.ambiguous_bytes,
            Outcome::Unhintable => &mut self.unhintable_bytes,
        };
        *sum = sum.saturating_add(group.cold_bytes);
    }
}
