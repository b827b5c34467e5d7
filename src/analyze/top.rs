//! What costs the most in the sum of some runs.

use super::answer::{Answer, Row, measuring, sql_limit};
use super::charge::Charge;
use crate::error::Result;
use crate::model::measure::Measure;
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::selection::Selection;

/// How to rank costs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Top {
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// Which functions bear the cost of a stack. It has no effect with `lists_stacks`.
    pub by: Charge,
    /// Rank single stacks, or the contexts of sample runs, instead of functions.
    pub lists_stacks: bool,
    /// Count only stacks with a function whose name has this text or regular expression.
    pub focus: Option<String>,
    /// Count no stacks with such a function.
    pub ignore: Option<String>,
    /// The most rows to list.
    pub limit: Option<usize>,
}

/// The answer to [`Top`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Ranking {
    /// The runs, any warnings, and the measure.
    pub about: Answered,
    /// The highest first.
    pub costs: Vec<Cost>,
    /// The same, with the columns of `memprof-db top`. It is not serialized.
    #[serde(skip)]
    pub table: Table,
}

/// What a function or a stack costs.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The function, or for a stack the last calls that lead to its owner, as in `main > parse`.
    pub name: String,
    /// In the unit of the measure: the sum over the runs, or for peak and live bytes their mean.
    pub amount: i64,
    /// In percent of the runs' total, to two decimals.
    pub share: Option<f64>,
    /// The source file, if it is known.
    pub file: Option<String>,
    /// The function's first profiled line, or the line in a stack's owner.
    pub line: Option<i64>,
}

impl Top {
    /// Ranks the costs of the selected runs, which must be of one kind.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Ranking> {
        let mut arguments = measuring(self.measure);
        arguments.select("runs", selection.clone()).set("limit", sql_limit(self.limit));
        if let Some(pattern) = &self.focus {
            arguments.set("focus", pattern);
        }
        if let Some(pattern) = &self.ignore {
            arguments.set("ignore", pattern);
        }
        if !self.lists_stacks {
            arguments.set("by", self.by);
        }
        let answer = Answer::ask(&Session::new(warehouse)?, self.query(), &arguments)?;
        let costs = answer.rows().map(|row| self.cost(&row)).collect::<Result<_>>()?;
        Ok(Ranking { costs, table: answer.table_by_measure(), about: answer.about })
    }

    /// Only `top` can answer from the stored totals by function. The others read every stack.
    fn query(&self) -> &'static str {
        if self.lists_stacks {
            "top-contexts"
        } else if self.focus.is_some() || self.ignore.is_some() {
            "top-filtered"
        } else {
            "top"
        }
    }

    fn cost(&self, row: &Row<'_>) -> Result<Cost> {
        Ok(Cost {
            name: row.get(if self.lists_stacks { "path" } else { "function" })?,
            amount: row.get("amount")?,
            share: row.get("share")?,
            file: row.get("file")?,
            line: row.get("line")?,
        })
    }
}
