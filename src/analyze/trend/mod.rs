//! The total, or one function's cost, through time.

mod levels;

use super::answer::{Answer, Row, measuring};
use super::charge::Charge;
use crate::error::Result;
use crate::model::measure::Measure;
use crate::model::runs::comparable::mixed_profilers;
use crate::model::runs::retention::no_such_label;
use crate::model::runs::selection::Selection;
use crate::query::rows::{Table, Value};
use crate::query::{Answered, Session};
use crate::warehouse::Warehouse;

/// What to follow through time. Start from `default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trend {
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// The function to follow. By default the whole program.
    pub function: Option<String>,
    /// Which stacks count as the function's. By default all that hold it.
    pub by: Charge,
    /// Give a point per value of the label with this key, instead of per recording or dump.
    pub label: Option<String>,
}

impl Default for Trend {
    fn default() -> Self {
        Self { measure: None, function: None, by: Charge::Inclusive, label: None }
    }
}

/// The answer to [`Trend`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Series {
    /// The runs, any warnings, and the measure.
    pub about: Answered,
    /// Program by program, each in order of time.
    pub points: Vec<Point>,
    /// How many of the runs are in no point, because they lack the label.
    pub unlabelled_runs: u64,
    /// The points, with all the columns that `memprof-db trend` can show. It is not serialized.
    #[serde(skip)]
    pub table: Table,
}

/// A program's runs in one recording or dump, or those that share the value of a label.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Whose line the point is on.
    pub program: Option<String>,
    /// The earliest of the runs.
    pub run_id: i64,
    /// Its time in UTC, as in `2026-01-31T12:00:00Z`.
    pub time: String,
    /// The value of the label.
    pub label: Option<String>,
    /// How many runs there are.
    pub runs: u64,
    /// The mean per recording, in the unit of the measure. `None` if no run measured it.
    pub amount: Option<i64>,
    /// The amount less that of the program's point before.
    pub change: Option<i64>,
    /// Whether this point has its program's largest change, up or down. Of equal ones, the first counts.
    pub is_largest_step: bool,
    /// If the amounts keep to a new level from this point on, the median of that level.
    pub new_level: Option<i64>,
}

impl Trend {
    /// Follows the selected runs, which must be of one kind. Fails if none of them has the label.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Series> {
        self.ask(&Session::new(warehouse)?, selection)
    }

    /// As [`Self::run`], on either engine.
    pub fn ask(&self, session: &Session, selection: &Selection) -> Result<Series> {
        self.by.check_is_to_functions()?;
        let mut arguments = measuring(self.measure);
        arguments.select("runs", selection.clone()).set("by", self.by);
        if let Some(function) = &self.function {
            arguments.set("function", function);
        }
        if let Some(key) = &self.label {
            arguments.set("label", key);
        }
        let mut answer = Answer::ask(session, "trend", &arguments)?;
        for selected in &mut answer.about.selections {
            let mixed = mixed_profilers(selected);
            selected.warnings.extend(mixed);
        }
        add_new_levels(&mut answer.table);
        let points = answer.rows().map(|row| Point::read(&row)).collect::<Result<Vec<_>>>()?;
        let unlabelled_runs = match &self.label {
            Some(key) => count_unlabelled(key, &points, &answer.about)?,
            None => 0,
        };
        let table = answer.table_by_measure();
        Ok(Series { about: answer.about, points, unlabelled_runs, table })
    }
}

/// The column goes before `program`, which is the last.
fn add_new_levels(table: &mut Table) {
    let rows = table.named_rows().map(|row| (row.string("program"), row.integer("amount")));
    let rows = Vec::from_iter(rows);
    let mut levels = rows.chunk_by(|a, b| a.0 == b.0).flat_map(|line| {
        levels::starts(&Vec::from_iter(line.iter().filter_map(|(_, amount)| *amount)))
    });
    table.add_column("new_level_amount", |row| {
        let level = row.integer("amount").and_then(|_| levels.next()?);
        level.map_or(Value::Null, Value::Integer)
    });
    let last = table.columns.len() - 1;
    table.columns.swap(last - 1, last);
    table.rows.iter_mut().for_each(|row| row.swap(last - 1, last));
}

fn count_unlabelled(key: &str, points: &[Point], about: &Answered) -> Result<u64> {
    if points.iter().all(|point| point.amount.is_none()) {
        return Err(no_such_label(key));
    }
    let selected: usize = about.selections.iter().map(|selected| selected.runs.len()).sum();
    let labelled: u64 = points.iter().map(|point| point.runs).sum();
    Ok((selected as u64).saturating_sub(labelled))
}

impl Point {
    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            program: row.get("program")?,
            run_id: row.get("run_id")?,
            time: row.get("time")?,
            label: row.get("label")?,
            runs: row.get("runs")?,
            amount: row.get("amount")?,
            change: row.get("change_amount")?,
            is_largest_step: row.get("is_largest_step")?,
            new_level: row.get("new_level_amount")?,
        })
    }
}
