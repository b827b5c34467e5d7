//! What a question reads of its runs, on either engine.
//!
//! The SQL here only fetches and adds up stored amounts. Means, ranks and verdicts are worked out
//! in `analyze`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::{PathFilter, Question};
use crate::error::{Error, Result};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::path_pattern::PathPattern;
use crate::model::runs::selection::Selected;
use crate::model::stacks::{Charge, clamped};
use crate::query::Bindings;
use crate::query::rows::{Rows, Table, Value};
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::sample;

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

impl Question<'_> {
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
