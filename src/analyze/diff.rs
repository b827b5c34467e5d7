//! What changed between two selections of runs.

use super::answer::{Answer, Row, measuring, sql_limit};
use super::charge::Charge;
use crate::error::Result;
use crate::model::measure::Measure;
use crate::query::rows::Table;
use crate::query::{Answered, Arguments, Session};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::selection::Selection;

/// How to compare two selections. Start from `default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// Which functions bear the cost of a stack. By default its owner.
    pub by: Charge,
    /// Instead of functions, list the call paths of the stacks that are charged to this one.
    pub function: Option<String>,
    /// How many frames above and below `function` tell paths apart. By default 4.
    pub depth: u32,
    /// The most rows to list.
    pub limit: Option<usize>,
}

impl Default for Diff {
    fn default() -> Self {
        Self { measure: None, by: Charge::Owner, function: None, depth: 4, limit: None }
    }
}

/// The answer to [`Diff`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Compared {
    /// The old runs and the new ones, any warnings, and the measure.
    pub about: Answered,
    /// The largest first, whether up or down. What stayed the same is not listed.
    pub changes: Vec<Change>,
    /// The same, with the columns of `memprof-db diff`. It is not serialized.
    #[serde(skip)]
    pub table: Table,
}

/// One cost in two selections.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The function, the call path, or `[total]`.
    pub name: String,
    /// The mean per old run, in the unit of the measure. `None` if no run measured it.
    pub old_amount: Option<i64>,
    /// The same for the new runs.
    pub new_amount: Option<i64>,
    /// In percent of the old amount, to two decimals. `None` for a cost that is new.
    pub growth: Option<f64>,
}

impl Diff {
    /// Compares the means per run of two selections, which must be of one kind.
    pub fn run(&self, warehouse: &Warehouse, old: &Selection, new: &Selection) -> Result<Compared> {
        let mut arguments = comparing(self.measure, old, new);
        arguments.set("by", self.by).set("limit", sql_limit(self.limit));
        if let Some(function) = &self.function {
            arguments.set("function", function).set("depth", self.depth);
        }
        let lists_paths = self.function.is_some();
        let query = if lists_paths { "diff-paths" } else { "diff" };
        let name_column = if lists_paths { "path" } else { "function" };
        let answer = Answer::ask(&Session::new(warehouse)?, query, &arguments)?;
        let changes =
            answer.rows().map(|row| Change::read(&row, name_column)).collect::<Result<_>>()?;
        Ok(Compared { changes, table: answer.table_by_measure(), about: answer.about })
    }
}

impl Change {
    pub(super) fn read(row: &Row<'_>, name_column: &str) -> Result<Self> {
        Ok(Self {
            name: row.get(name_column)?,
            old_amount: row.get("old_amount")?,
            new_amount: row.get("new_amount")?,
            growth: row.get("growth")?,
        })
    }
}

/// Arguments for a query that has the parameters `measure`, `old` and `new`.
pub fn comparing(measure: Option<Measure>, old: &Selection, new: &Selection) -> Arguments {
    let mut arguments = measuring(measure);
    // Both sides need a value. The empty one lets a selection without selectors mean all runs.
    arguments.set("old", "").select("old", old.clone());
    arguments.set("new", "").select("new", new.clone());
    arguments
}
