//! What changed between two selections of runs.

pub(super) mod stacks;

use std::cmp::Reverse;

use super::answer::{Answer, Row, load_stacks, sql_limit};
use super::charge::Charge;
use super::pairs;
use crate::error::Result;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::model::runs::sides::{Programs, Sides};
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::warehouse::Warehouse;

/// How to compare two selections. Start from `default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// By default bytes, or samples. It is live bytes if the runs lack bytes, or are dumps of one process.
    pub measure: Option<Measure>,
    /// What bears the cost of a stack. By default its owner.
    pub by: Charge,
    /// Instead of functions, list the call paths of the stacks that are charged to this one.
    pub function: Option<String>,
    /// How many frames above and below `function` tell paths apart. By default 4.
    pub depth: u32,
    /// Compare the runs of each value of the label with this key by themselves. A value that one
    /// side lacks gives a warning, and no change.
    pub pair_by: Option<String>,
    /// The most rows to list.
    pub limit: Option<usize>,
}

impl Default for Diff {
    fn default() -> Self {
        Self {
            measure: None,
            by: Charge::Owner,
            function: None,
            depth: 4,
            pair_by: None,
            limit: None,
        }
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
    /// The function, file or module, the call path, or `[total]`.
    pub name: String,
    /// The mean per old recording, in the unit of the measure. `None` if no run measured it.
    pub old_amount: Option<i64>,
    /// The same for the new runs.
    pub new_amount: Option<i64>,
    /// In percent of the old amount, to two decimals. `None` for a cost that is new.
    pub growth: Option<f64>,
    /// The label or the program that the runs were paired by, as `KEY=VALUE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
}

impl Diff {
    /// Compares the means per recording of two selections, which must be of one kind.
    pub fn run(&self, warehouse: &Warehouse, old: &Selection, new: &Selection) -> Result<Compared> {
        self.ask(&Session::new(warehouse)?, old, new)
    }

    /// As [`Self::run`], on either engine. DuckDB cannot compare files and modules.
    pub fn ask(&self, session: &Session, old: &Selection, new: &Selection) -> Result<Compared> {
        let lists_paths = self.function.is_some();
        if lists_paths {
            self.by.check_is_to_functions()?;
        }
        let query = Query::named(if lists_paths { "diff-paths" } else { "diff" })?;
        let pair_by = self.pair_by.as_deref();
        let sides = Sides { old, new, pair_by, programs: Programs::ApartIfSeveral };
        let paired = pairs::pair(session, sides, self.measure)?;
        let mut answer = pairs::compare(paired, self.measure, |mut arguments| {
            arguments.set("by", self.by.in_query()).set("limit", sql_limit(self.limit));
            if let Some(function) = &self.function {
                arguments.set("function", function).set("depth", self.depth);
            }
            session.with_question(&query, &arguments, |question| self.answer(&question))
        })?;
        if let Some(change) = answer.table.column("change_amount") {
            answer
                .table
                .rows
                .sort_by_key(|row| Reverse(row[change].as_i64().map(i64::unsigned_abs)));
        }
        answer.table.rows.truncate(self.limit.unwrap_or(usize::MAX));
        let name_column = if lists_paths { "path".to_owned() } else { self.by.column() };
        let changes =
            answer.rows().map(|row| Change::read(&row, &name_column)).collect::<Result<_>>()?;
        Ok(Compared { changes, table: answer.table_by_measure(), about: answer.about })
    }

    fn answer(&self, question: &Question<'_>) -> Result<Answer> {
        let about = question.about.clone();
        if !self.by.is_to_functions() {
            let loaded = load_stacks(question)?;
            let table =
                stacks::changes(&self.by.column(), &loaded, self.by.sums(question, &loaded)?);
            return Ok(Answer { table, about });
        }
        if let Some(function) = question.text("function").filter(|_| question.has_warehouse()) {
            let loaded = load_stacks(question)?;
            // Only the query knows which runs count towards the mean of a path that some lack.
            if !loaded.has_gaps {
                let paths = stacks::paths(&loaded, function, self.by, self.depth as usize);
                return Ok(Answer { table: stacks::changes("path", &loaded, paths), about });
            }
        }
        Answer::in_sql(question)
    }
}

impl Change {
    pub(super) fn read(row: &Row<'_>, name_column: &str) -> Result<Self> {
        Ok(Self {
            name: row.get(name_column)?,
            old_amount: row.get("old_amount")?,
            new_amount: row.get("new_amount")?,
            growth: row.get("growth")?,
            pair: row.get(pairs::COLUMN).ok(),
        })
    }
}
