//! The hints that an export of some runs would give, without compiling anything.

mod calls;
mod explain;
mod held_out;
mod tables;
mod thresholds;

use std::cmp::Reverse;

use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result};
use crate::model::heap::mib::{Field, FieldSet};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::profilers::MEMPROF;
use crate::model::runs::selection::{Selected, Selection};
use crate::pgo::hints::classes::{Class, HintRules};
use crate::pgo::hints::fit::fit;
use crate::pgo::undrift::Undrift;
use crate::query::recipe::Recipe;
use crate::query::rows::Table;
use crate::sum::heap::{self, Loaded, Wanted};
use crate::sum::input::Request;
use crate::sum::rows::Kept;
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::{Warehouse, lookup};
use calls::{HintGroup, HintOutcome};
pub use held_out::HeldOut;
pub use thresholds::Suggested;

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
    /// The rules that were applied, with any fitted thresholds.
    pub rules: HintRules,
    /// The hints or contexts, those with the most cold bytes first.
    pub table: Table,
    /// How many rows there are without the limit.
    pub rows: u64,
    /// Cold bytes that get a cold hint.
    pub hinted_bytes: u64,
    /// The part of those whose hint depends on the callers. Unless the call is inlined into them,
    /// that takes ThinLTO.
    pub cloned_bytes: u64,
    /// Cold bytes that no stack tells apart from others.
    pub ambiguous_bytes: u64,
    /// Cold bytes that do not come from a call of `operator new` in the program's own code.
    pub unhintable_bytes: u64,
    /// Cold bytes of `std::string` that libstdc++ allocates in its own code, where no hint can go.
    /// They are those of the runs as stored, without weights or a recipe.
    pub library_string_bytes: u64,
    /// Whether any of the runs is MemProf's, which leaves out large blocks that are never freed.
    pub may_miss_large_blocks: bool,
    /// What the recipe kept, if there was one.
    pub kept: Option<Kept>,
}

/// The sum of some runs, as the compiler would read it.
struct HintInput<'db> {
    db: &'db Connection,
    loaded: Loaded,
    /// Fitted to the sum.
    rules: HintRules,
    selected: Selected,
    kept: Option<Kept>,
}

/// What the compiler makes of a sum under some rules.
struct Prediction {
    /// For each context.
    classes: Vec<Class>,
    /// Those with the most cold bytes first.
    groups: Vec<HintGroup>,
}

impl Prediction {
    fn new(loaded: &Loaded, rules: &HintRules) -> Self {
        let mibs = &loaded.records.mibs;
        let classes =
            Vec::from_iter((0..mibs.len()).map(|context| rules.class(&mibs.get(context))));
        let mut groups = calls::groups(loaded, &classes, rules);
        groups.sort_by_key(|group| Reverse((group.cold_bytes, group.bytes)));
        Self { classes, groups }
    }
}

impl Hints {
    /// Predicts the hints.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Hinted> {
        self.with_sum(warehouse, selection, &[], |mut summed| {
            let profile = &summed.loaded.records;
            let Prediction { classes, groups } = Prediction::new(&summed.loaded, &summed.rules);
            if !classes.contains(&Class::Cold) {
                summed
                    .selected
                    .warnings
                    .extend(thresholds::nothing_is_cold(profile, &summed.rules));
            }
            let functions = tables::FrameNames::new(&summed);
            let (table, rows) = if self.lists_contexts {
                (tables::contexts(functions, profile, &classes, self.row_limit())?, classes.len())
            } else {
                (tables::hints(functions, profile, &groups, self.row_limit())?, groups.len())
            };
            Hinted::new(summed, table, rows, &groups)
        })
    }

    fn row_limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    /// Sums the selected runs, but for those that are `left_out`.
    fn with_sum<T>(
        &self,
        warehouse: &Warehouse,
        selection: &Selection,
        left_out: &[i64],
        work: impl FnOnce(HintInput<'_>) -> Result<T>,
    ) -> Result<T> {
        self.rules.check()?;
        // LLVM 16 judges by minima and maxima, and later releases by totals alone.
        let usual = FieldSet::ESSENTIAL.union(FieldSet::of(&[Field::TotalAccessCount]));
        let fields = if self.rules.release == 16 { FieldSet::LLVM } else { usual };
        let recipe = self.recipe.as_ref();
        let request = Request {
            selection,
            recipe,
            kind: Some(Kind::Heap),
            measure: None,
            fields,
            is_for_compiler: true,
        };
        request.with_input(warehouse, |mut input| {
            input.selected.runs.retain(|run| !left_out.contains(&run.id));
            if input.selected.runs.is_empty() {
                let problem =
                    "every selected run is one to check with, so none is left for the profile";
                let hint = "record another run, or choose the profile's own with `Selection::add`";
                return Err(Error::refused(ErrorKind::Selection, problem, hint));
            }
            let coverage = Coverage::in_warehouse(input.db, Measure::Bytes, &input.selected)?;
            coverage.warn(&mut input.selected, ", so the sums of bytes fall short");
            let wanted = Wanted { fields, callees: false, allocators: true };
            let loaded = heap::load(&mut input, wanted, self.undrift.as_ref())?;
            let rules = fit(&self.rules, &loaded.records.mibs);
            work(HintInput {
                db: input.db,
                loaded,
                rules,
                selected: input.selected,
                kept: input.kept,
            })
        })
    }
}

impl HintInput<'_> {
    /// The sum cannot tell, since such a stack often ends in the library and is not exported.
    fn cold_library_string_bytes(&self) -> Result<u64> {
        let mut bytes: u64 = 0;
        for run_id in self.selected.run_ids() {
            for mib in lookup::library_string_sites(self.db, run_id)? {
                if self.rules.class(&mib) == Class::Cold {
                    bytes = bytes.saturating_add(mib.or_zero(Field::TotalSize));
                }
            }
        }
        Ok(bytes)
    }
}

impl Hinted {
    fn new(summed: HintInput<'_>, table: Table, rows: usize, groups: &[HintGroup]) -> Result<Self> {
        let mut runs = summed.selected.runs.iter();
        let mut hinted = Self {
            may_miss_large_blocks: runs.any(|it| it.run.recording.heap_profiler() == MEMPROF),
            library_string_bytes: summed.cold_library_string_bytes()?,
            selected: summed.selected,
            rules: summed.rules,
            table,
            rows: rows as u64,
            hinted_bytes: 0,
            cloned_bytes: 0,
            ambiguous_bytes: 0,
            unhintable_bytes: 0,
            kept: summed.kept,
        };
        for group in groups {
            hinted.count_cold_bytes(group);
        }
        Ok(hinted)
    }

    fn count_cold_bytes(&mut self, group: &HintGroup) {
        let sum = match group.outcome {
            HintOutcome::Hinted(Class::Cold) => &mut self.hinted_bytes,
            HintOutcome::Hinted(_) | HintOutcome::Unhinted => &mut self.ambiguous_bytes,
            HintOutcome::Unhintable => &mut self.unhintable_bytes,
        };
        *sum = sum.saturating_add(group.cold_bytes);
        if group.is_hinted_cold() && group.depends_on_callers() {
            self.cloned_bytes = self.cloned_bytes.saturating_add(group.cold_bytes);
        }
    }
}
