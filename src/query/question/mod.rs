//! What the commands read of their runs, on either engine.
//!
//! The SQL here only fetches and adds up stored amounts. Means, ranks and verdicts are worked out
//! in `analyze`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use rusqlite::Connection;

use super::joined::{self, NameUse};
use super::rows::{Rows, Table, Value};
use super::tags::TagFilter;
use super::{Answered, Bindings, Engine, Session, functions, runs};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::path_pattern::PathPattern;
use crate::model::runs::comparable;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::stacks::{Charge, Divisors, StackTable, clamped};
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::sample;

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

/// What a function costs in some runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoredCost {
    pub sum: u64,
    /// How many of the runs have the function, but did not measure any of its stacks.
    pub unmeasured_runs: u64,
}

/// A line of a function on which a run has a frame.
pub struct KnownLine {
    pub line_offset: Option<i64>,
    pub file: Option<String>,
    pub line: Option<i64>,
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

    /// Whether there is a focus, and it keeps no stack of these runs, not even one that costs nothing.
    pub fn keeps_nothing(&self, runs: &Selected) -> Result<bool> {
        if !self.has_focus() {
            return Ok(false);
        }
        let (stacks, bindings) = self.stacks_in_focus(runs)?;
        let mut is_empty = true;
        self.for_each_row(&format!("SELECT 1 FROM {stacks} LIMIT 1"), &bindings, |_| {
            is_empty = false
        })?;
        Ok(is_empty)
    }

    /// Which of some runs lack the measure, wholly or in part.
    pub fn coverage(&self, runs: &Selected) -> Result<Coverage> {
        Coverage::find(self.measure, runs, |sql| self.engine.run_ids(sql))
    }

    /// The total of each run. One that measured none of its stacks in focus is left out.
    pub fn totals(&self, runs: &Selected) -> Result<BTreeMap<i64, u64>> {
        if !self.has_focus() {
            return self.whole_totals(runs);
        }
        let (stacks, bindings) = self.stacks_in_focus(runs)?;
        let sql = format!("SELECT run_id, clamped_sum(amount) FROM {stacks} GROUP BY run_id");
        let mut totals = BTreeMap::from_iter(runs.runs.iter().map(|run| (run.id, 0)));
        self.for_each_row(&sql, &bindings, |row| {
            if let [Value::Integer(run_id), amount] = row {
                match amount.as_count() {
                    Some(amount) => totals.insert(*run_id, amount),
                    None => totals.remove(run_id),
                };
            }
        })?;
        Ok(totals)
    }

    /// The total of each run, whatever the focus.
    pub fn whole_totals(&self, runs: &Selected) -> Result<BTreeMap<i64, u64>> {
        let sql = format!("SELECT run_id, amount FROM measured_runs WHERE {}", self.filter([runs]));
        let table = self.engine.table(&sql)?;
        let totals = table.named_rows().map(|row| row.integer("run_id").zip(row.count("amount")));
        Ok(totals.flatten().collect())
    }

    /// What one sample of these runs counts for, on average. `None` unless they count their samples.
    pub fn mean_sample(&self, runs: &Selected) -> Result<Option<f64>> {
        let totals = self.whole_totals(runs)?;
        let (mut amount, mut samples) = (0.0, 0.0);
        let sql = format!(
            "SELECT run_id, amount FROM measured_runs WHERE measure = '{}' AND run_id IN ({})",
            Measure::Samples,
            id_list([runs])
        );
        for row in self.engine.table(&sql)?.named_rows() {
            let total = row.integer("run_id").and_then(|id| totals.get(&id));
            if let Some((total, count)) = total.zip(row.count("amount")) {
                amount += *total as f64;
                samples += count as f64;
            }
        }
        Ok((samples > 0.0).then(|| amount / samples))
    }

    /// The sum of [`Self::totals`].
    pub fn total(&self, runs: &Selected) -> Result<u64> {
        Ok(self.totals(runs)?.into_values().fold(0, u64::saturating_add))
    }

    /// The cost of each function that has one, by its name.
    pub fn costs(&self, runs: &Selected, by: Charge) -> Result<BTreeMap<String, StoredCost>> {
        if self.measure.kind() == Kind::Sample && self.has_warehouse() && !self.has_focus() {
            let run_ids = Vec::from_iter(runs.runs.iter().map(|run| run.id));
            let sums =
                self.read(|db| sample::costs::sums(db, &run_ids, self.measure, cost_column(by)))?;
            let cost = |sum| StoredCost { sum: clamped(sum).cast_unsigned(), unmeasured_runs: 0 };
            return Ok(sums.into_iter().map(|(name, sum)| (name, cost(sum))).collect());
        }
        let (rows, bindings) = self.cost_rows(runs, by, None)?;
        let sql = format!(
            "SELECT function, clamped_sum(cost) AS amount, count(*) - count(cost) AS unmeasured
             FROM ({rows}) WHERE cost > 0 OR cost IS NULL
             GROUP BY function"
        );
        let mut table = Table::default();
        self.engine.execute(&sql, &bindings, &mut table)?;
        let costs = table.named_rows().filter_map(|row| {
            let sum = row.count("amount").unwrap_or(0);
            let unmeasured_runs = row.count("unmeasured")?;
            Some((row.string("function")?, StoredCost { sum, unmeasured_runs }))
        });
        Ok(costs.collect())
    }

    /// Visits the id of a run, the name of a function, and its cost in that run, which is `None` if
    /// it was not measured. `only` names the one function to visit.
    pub fn for_each_cost(
        &self,
        runs: &Selected,
        by: Charge,
        only: Option<&str>,
        mut visit: impl FnMut(i64, &str, Option<u64>),
    ) -> Result<()> {
        let (rows, mut bindings) = self.cost_rows(runs, by, only)?;
        bindings.extend(only.map(|name| ("function".to_owned(), Value::Text(name.to_owned()))));
        let wanted = only.map_or("cost > 0", |_| "function = $function");
        // Namesakes that were joined have several rows in one run.
        let sql = format!(
            "SELECT run_id, function, clamped_sum(cost) FROM ({rows}) WHERE {wanted}
             GROUP BY run_id, function"
        );
        self.for_each_row(&sql, &bindings, |row| {
            if let [Value::Integer(run_id), Value::Text(function), amount] = row {
                visit(*run_id, function, amount.as_count());
            }
        })
    }

    /// A query for `run_id`, `function` and `cost`. Without a focus those are stored, and it reads
    /// no stacks. With one, it has the inclusive cost of `only` one function, bound as `$function`.
    fn cost_rows(
        &self,
        runs: &Selected,
        by: Charge,
        only: Option<&str>,
    ) -> Result<(String, Bindings)> {
        if !self.has_focus() {
            let (cost, filter) = (cost_column(by), self.filter([runs]));
            let sql = format!(
                "SELECT run_id, function, {cost} AS cost FROM measured_functions WHERE {filter}"
            );
            return Ok((sql, Bindings::new()));
        }
        let (mut stacks, mut bindings) = self.stacks_in_focus(runs)?;
        let function = match (by, only) {
            _ if self.measure.kind() == Kind::Counter => "function",
            (Charge::Inclusive, Some(name)) => {
                bindings.insert("holder".to_owned(), Value::Text(PathPattern::text_for(name)));
                stacks += " AND stack_matches(stack_id, $holder)";
                "$function"
            }
            (Charge::Inclusive, None) => {
                return Err(Error::argument("these costs need whole stacks", "name one function"));
            }
            (Charge::Function, _) => "function",
            _ => "owner",
        };
        let sql = format!(
            "SELECT run_id, charged AS function, clamped_sum(amount) AS cost
             FROM (SELECT run_id, {function} AS charged, amount FROM {stacks})
             WHERE charged IS NOT NULL GROUP BY run_id, charged"
        );
        Ok((sql, bindings))
    }

    /// What follows `FROM` in a query for the rows of `measured_stacks` that are in focus.
    /// `stack_matches` decides once for each stack, however many runs have it.
    fn stacks_in_focus(&self, runs: &Selected) -> Result<(String, Bindings)> {
        if self.measure.kind() == Kind::Counter {
            let sql = format!(
                "(SELECT run_id, measure, function, self AS amount FROM measured_functions)
                 WHERE {} AND function IN (SELECT function FROM focused_functions)",
                self.filter([runs])
            );
            return Ok((sql, Bindings::new()));
        }
        let stacks = match self.tags.wanted {
            [] => "measured_stacks".to_owned(),
            _ => self.read(|db| self.tags.stacks_sql(db, &[runs]))?,
        };
        let mut sql = format!("{stacks} WHERE {}", self.filter([runs]));
        let mut bindings = Bindings::new();
        for PathFilter { text, is_wanted, .. } in &self.filters {
            let (name, not) = if *is_wanted { ("focus", "") } else { ("ignore", "NOT") };
            sql += &format!(" AND {not} stack_matches(stack_id, ${name})");
            bindings.insert(name.to_owned(), Value::Text(text.clone()));
        }
        Ok((sql, bindings))
    }

    /// Visits the id and the sum of each stack that has a cost, or lacks the measure.
    pub fn for_each_stack(&self, runs: &Selected, mut visit: impl FnMut(u64, u64)) -> Result<()> {
        let sql = format!(
            "SELECT stack_id, clamped_sum(amount) FROM measured_stacks
             WHERE {} AND (amount > 0 OR amount IS NULL)
             GROUP BY stack_id",
            self.filter([runs])
        );
        self.for_each_row(&sql, &Bindings::new(), |row| {
            if let [Value::Text(id), amount] = row
                && let Ok(id) = u64::from_str_radix(id, 16)
            {
                visit(id, amount.as_count().unwrap_or(0));
            }
        })
    }

    /// Visits the frames of those stacks, each stack's leaf first: the id of the stack, the
    /// function, the line offset, and whether the function is a wrapper.
    pub fn for_each_frame(
        &self,
        selections: &[Selected],
        mut visit: impl FnMut(u64, &str, Option<u32>, bool),
    ) -> Result<()> {
        let sql = format!(
            "SELECT stack_id, function, line_offset, is_wrapper FROM measured_frames
             WHERE stack_id IN (
               SELECT stack_id FROM measured_stacks WHERE {} AND (amount > 0 OR amount IS NULL)
             )
             ORDER BY stack_id, depth",
            self.filter(selections)
        );
        self.for_each_row(&sql, &Bindings::new(), |row| {
            if let [Value::Text(id), Value::Text(function), offset, Value::Integer(is_wrapper)] =
                row
                && let Ok(id) = u64::from_str_radix(id, 16)
            {
                visit(id, function, offset.as_i64().map(|offset| offset as u32), *is_wrapper != 0);
            }
        })
    }

    /// The profiled lines of some functions in the newest selection. Those of the latest build
    /// come first, each build's from the top.
    pub fn known_lines(
        &self,
        functions: BTreeSet<&str>,
    ) -> Result<BTreeMap<String, Vec<KnownLine>>> {
        let mut lines = BTreeMap::<String, Vec<KnownLine>>::new();
        if functions.is_empty() {
            return Ok(lines);
        }
        let names = functions.into_iter().map(|name| Value::Text(name.to_owned()));
        self.engine.fill("placed_functions", "function", "TEXT", names.collect())?;
        let table = self.engine.table(&format!(
            "SELECT function, line_offset, file, line
             FROM run_modules JOIN source_lines USING (build_id)
             WHERE run_id IN (SELECT max(run_id) FROM run_modules WHERE run_id IN ({}) GROUP BY build_id)
               AND function IN (SELECT function FROM placed_functions) AND line > 0
             ORDER BY run_id DESC, line, file",
            id_list([self.newest()])
        ))?;
        self.engine.table("DROP TABLE placed_functions")?;
        for row in table.named_rows() {
            lines.entry(row.string("function").unwrap_or_default()).or_default().push(KnownLine {
                line_offset: row.integer("line_offset"),
                file: row.string("file"),
                line: row.integer("line"),
            });
        }
        Ok(lines)
    }

    /// The columns `moment`, `time_ms`, `owner` and `bytes` of a run's `heap_timeline`.
    pub fn timeline(&self, run_id: i64) -> Result<Table> {
        self.engine.table(&format!(
            "SELECT moment, time_ms, owner, bytes FROM heap_timeline
             WHERE run_id = {run_id} ORDER BY moment"
        ))
    }

    /// The condition for the rows of a `measured_*` view that are about some runs.
    fn filter<'s>(&self, selections: impl IntoIterator<Item = &'s Selected>) -> String {
        format!("measure = '{}' AND run_id IN ({})", self.measure, id_list(selections))
    }

    fn for_each_row(
        &self,
        sql: &str,
        bindings: &Bindings,
        visit: impl FnMut(&[Value]),
    ) -> Result<()> {
        self.engine.execute(sql, bindings, &mut RowVisitor(visit)).map(drop)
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

/// The column of `measured_functions` for a charge to functions.
fn cost_column(by: Charge) -> &'static str {
    match by {
        Charge::Function => "self",
        Charge::Inclusive => "inclusive",
        _ => "owned",
    }
}

fn id_list<'a>(selections: impl IntoIterator<Item = &'a Selected>) -> String {
    let runs = selections.into_iter().flat_map(|selected| &selected.runs);
    Vec::from_iter(runs.map(|run| run.id.to_string())).join(", ")
}

/// Passes each row to a function, so that a large result need not be kept.
struct RowVisitor<F>(F);

impl<F: FnMut(&[Value])> Rows for RowVisitor<F> {
    fn begin(&mut self, _: &[String]) -> io::Result<()> {
        Ok(())
    }

    fn row(&mut self, values: Vec<Value>) -> io::Result<()> {
        self.0(&values);
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}
