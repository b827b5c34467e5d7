//! Chooses the runs, the measure and the focus of a command's question.

mod amounts;

use rusqlite::Connection;

use super::joined::{self, NameUse};
use super::rows::Value;
use super::tags::TagFilter;
use super::{Answered, Engine, Session, functions, runs};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::path_pattern::PathPattern;
use crate::model::runs::comparable;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::stacks::{Divisors, StackTable};
use crate::warehouse::runs::measured::Coverage;
pub use amounts::StoredCost;

/// The runs that a question is about.
pub enum QuestionRuns<'a> {
    /// They are added up, with the last dump of each process. The default is what was stored last.
    Sum(&'a Selection),
    /// They are followed through time, dump by dump or by the values of a label.
    History { runs: &'a Selection, label: Option<&'a str> },
    /// The old runs and the new ones.
    Sides([Selected; 2]),
}

/// A question's runs and measure, and one state of the warehouse to read them from.
///
/// If it has a focus, its amounts are those of the stacks that this keeps.
pub struct Question<'a> {
    engine: &'a dyn Engine,
    filters: Vec<PathFilter>,
    tags: TagFilter<'a>,
    pub about: Answered,
    pub measure: Measure,
}

/// One pattern of a focus.
struct PathFilter {
    text: String,
    pattern: PathPattern,
    is_wanted: bool,
}

impl Session {
    /// Chooses the runs, and a measure unless one is given, and calls `work` with them.
    pub(crate) fn with_question<T>(
        &self,
        scope: QuestionRuns<'_>,
        measure: Option<Measure>,
        name_use: &NameUse<'_>,
        work: impl FnOnce(Question<'_>) -> Result<T>,
    ) -> Result<T> {
        let engine = &*self.engine;
        let is_summed = !matches!(scope, QuestionRuns::History { .. });
        let reads_stacks = is_summed || name_use.is_about_functions();
        // Two sides are chosen already, and nothing is read of other runs.
        if !matches!(scope, QuestionRuns::Sides(_)) {
            engine.list_runs()?;
        }
        if reads_stacks {
            engine.fetch(&|_| Ok(Selected::all_run_ids(&scope.select(engine, measure)?.0)))?;
            fetch_for_unknown_names(engine, name_use)?;
        }
        self.in_transaction(|| {
            let (mut selections, is_explicit) = scope.select(engine, measure)?;
            if reads_stacks {
                engine.check_fetched(&|_| Ok(Selected::all_run_ids(&selections)))?;
            }
            joined::join(engine, &selections, name_use)?;
            let kind = Selected::common_kind(&selections)?;
            let measure = runs::settle_measure(engine, measure, kind, &mut selections)?;
            if let (Kind::Counter, [old, new]) = (kind, &selections[..]) {
                runs::check_instrumented_alike(engine, old, new)?;
            }
            for selected in &mut selections {
                comparable::check_coarse_apart(selected, is_explicit)?;
            }
            // Two sides may be one of several pairs, whose tags were checked together.
            if let [only] = &selections[..] {
                self.check_tags(name_use.focus.tags, &[only])?;
            }
            if is_summed {
                selections.iter_mut().for_each(|side| runs::warn_of_programs(measure, side));
            }
            runs::warn_of_sides(&mut selections, Some(measure));
            let mut filters = Vec::new();
            for (text, is_wanted) in name_use.focus.patterns() {
                let pattern = functions::path_pattern(engine, text)?;
                if kind == Kind::Counter && pattern.has_calls() {
                    return Err(lacks_in_counter_runs("calls"));
                }
                filters.push(PathFilter { text: text.to_owned(), pattern, is_wanted });
            }
            if kind == Kind::Counter && !filters.is_empty() {
                fill_focused_functions(engine, &filters)?;
            }
            work(Question {
                engine,
                filters,
                tags: name_use.focus.tags,
                about: Answered { selections, measure: Some(measure) },
                measure,
            })
        })
    }

    /// Lets the cache of a folder fetch the runs of several questions at once.
    pub(crate) fn fetch(&self, selections: &[&Selected]) -> Result<()> {
        self.engine.fetch(&|_| Ok(Selected::all_run_ids(selections.iter().copied())))
    }

    /// Which runs of an answer lack a measure, wholly or in part.
    pub(crate) fn coverage(&self, measure: Measure, runs: &Selected) -> Result<Coverage> {
        Coverage::find(measure, runs, |sql| self.engine.run_ids(sql))
    }

    /// As [`TagFilter::check`].
    pub(crate) fn check_tags(&self, tags: TagFilter<'_>, selections: &[&Selected]) -> Result<()> {
        if !tags.is_given() {
            return Ok(());
        }
        self.fetch(selections)?;
        self.engine.warehouse()?.read(|db| tags.check(db, selections))
    }
}

/// A user may name a function that only other runs have, as one that has since been removed. The
/// cache of a folder looks for it in the latest runs only, so that a typo fetches no long history.
fn fetch_for_unknown_names(engine: &dyn Engine, name_use: &NameUse<'_>) -> Result<()> {
    const SEARCHED_RUNS: usize = 16;
    engine.fetch(&|_| {
        let mut patterns = name_use.focus.patterns();
        if name_use.typed.iter().all(|name| functions::candidates(engine, name).is_ok())
            && patterns.all(|(text, _)| functions::path_pattern(engine, text).is_ok())
        {
            return Ok(Vec::new());
        }
        Ok(runs::all(engine)?.into_keys().rev().take(SEARCHED_RUNS).collect())
    })
}

/// The error for a question that needs more than the counts of functions.
pub fn lacks_in_counter_runs(what: &str) -> Error {
    Error::refused(
        ErrorKind::Selection,
        format!("counter runs have counts by function, and no {what}"),
        "ask about functions, or select heap or sample runs, as with kind=sample",
    )
}

/// Counter runs have no stacks, so a focus keeps functions by their own names.
fn fill_focused_functions(engine: &dyn Engine, filters: &[PathFilter]) -> Result<()> {
    let names = engine.table("SELECT DISTINCT function FROM functions")?;
    let names = names.named_rows().filter_map(|row| row.string("function"));
    let mut table = StackTable::flat(Measure::Counts, names.map(|name| (name, [0, 0])));
    for filter in filters {
        table.retain_matching(&filter.pattern, filter.is_wanted);
    }
    let kept = table.stacks.iter().map(|stack| Value::Text(table.name(stack[0]).to_owned()));
    engine.fill("focused_functions", "function", "TEXT", kept.collect())
}

impl QuestionRuns<'_> {
    /// The selections, and whether the user chose their runs.
    fn select(
        &self,
        engine: &dyn Engine,
        measure: Option<Measure>,
    ) -> Result<(Vec<Selected>, bool)> {
        let (mut selections, is_explicit) = match self {
            Self::Sum(selection) if selection.is_implicit() => {
                (vec![runs::last_stored_with(engine, measure)?], false)
            }
            Self::Sum(selection) | Self::History { runs: selection, .. } => {
                let kinds = runs::kinds_for(engine, measure)?;
                let candidates = runs::candidates(engine, measure, kinds, &[selection])?;
                (vec![runs::resolve(selection, kinds, &candidates)?], !selection.is_implicit())
            }
            Self::Sides(sides) => (sides.to_vec(), true),
        };
        for selected in &mut selections {
            match self {
                Self::History { label: None, .. } => {}
                Self::History { label, .. } => selected.keep_last_dumps(*label),
                Self::Sum(_) | Self::Sides(_) => selected.keep_last_dumps(None),
            }
        }
        Ok((selections, is_explicit))
    }
}

impl Question<'_> {
    /// The only selection, or the newer of two.
    pub fn newest(&self) -> &Selected {
        &self.about.selections[self.about.selections.len() - 1]
    }

    pub fn divisors(&self) -> Divisors {
        Divisors::new(&self.about.selections, self.measure)
    }

    /// Whether [`Self::read`] works. DuckDB has only the public views.
    pub fn has_warehouse(&self) -> bool {
        self.engine.reader().is_some()
    }

    /// Reads the warehouse's own tables.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.engine.warehouse()?.read(read)
    }

    /// The name in the views of the one function that a user means by `typed`.
    pub fn function(&self, typed: &str) -> Result<String> {
        functions::one(self.engine, typed)
    }

    /// The names of all the functions that the user may mean.
    pub fn functions(&self, typed: &str) -> Result<Vec<String>> {
        functions::candidates(self.engine, typed)
    }

    pub fn has_focus(&self) -> bool {
        !self.filters.is_empty() || !self.tags.wanted.is_empty()
    }

    /// Drops the stacks that are out of focus.
    pub fn narrow(&self, table: &mut StackTable) {
        self.tags.narrow(table);
        for filter in &self.filters {
            table.retain_matching(&filter.pattern, filter.is_wanted);
        }
    }
}

impl Answered {
    /// Adds warnings to the only selection, or to the newer of two.
    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        if let Some(newest) = self.selections.last_mut() {
            newest.warnings.extend(warnings);
        }
    }
}
