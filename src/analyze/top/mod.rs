//! What costs the most in the sum of some runs.

mod lines;
mod pass_through;
mod stacks;

use super::answer::{Answer, Row, measuring, sql_limit};
use super::charge::Charge;
use crate::error::Result;
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::names::start_up::is_start_up;
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::warehouse::Warehouse;

/// Even a program of several runtimes has fewer.
const MOST_START_UP_FUNCTIONS: usize = 64;

/// How to rank costs. Start from `default()` and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Top {
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// What bears the cost of a stack. It has no effect with `lists_stacks`.
    pub by: Charge,
    /// Rank single stacks, or the contexts of sample runs, instead of functions.
    pub lists_stacks: bool,
    /// Count only stacks with a function whose name has this text or regular expression.
    pub focus: Option<String>,
    /// Count no stacks with such a function.
    pub ignore: Option<String>,
    /// With [`Charge::Inclusive`], leave out the functions that only start a program or a thread.
    pub hides_start_up: bool,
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
    /// If most of the cost is owned by a function that seems only to pass allocations on: that
    /// function, and any callers of the same kind. [`Warehouse::add_wrappers`] looks past them.
    pub pass_throughs: Vec<String>,
}

/// What a function or a stack costs.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The function, file or module, or for a stack the last calls that lead to its owner, as in `main > parse`.
    pub name: String,
    /// In the unit of the measure: the sum over the runs, or for peak and live bytes the mean per recording.
    pub amount: i64,
    /// In percent of the runs' total, to two decimals.
    pub share: Option<f64>,
    /// The source file, if it is known.
    pub file: Option<String>,
    /// The function's heaviest line, or the line in a stack's owner.
    pub line: Option<i64>,
}

impl Top {
    /// Ranks the costs of the selected runs, which must be of one kind.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Ranking> {
        self.ask(&Session::new(warehouse)?, selection)
    }

    /// As [`Self::run`], on either engine. DuckDB gives a function's first profiled line, and
    /// cannot rank files and modules.
    pub fn ask(&self, session: &Session, selection: &Selection) -> Result<Ranking> {
        let mut arguments = measuring(self.measure);
        let hidden_rows = if self.is_hiding() { MOST_START_UP_FUNCTIONS } else { 0 };
        let limit = self.limit.map(|limit| limit.saturating_add(hidden_rows));
        arguments.select("runs", selection.clone()).default_to_last_stored();
        arguments.set("limit", sql_limit(limit));
        if let Some(pattern) = &self.focus {
            arguments.set("focus", pattern);
        }
        if let Some(pattern) = &self.ignore {
            arguments.set("ignore", pattern);
        }
        if !self.lists_stacks {
            arguments.set("by", self.by.in_query());
        }
        let query = Query::named(self.query())?;
        let (answer, pass_throughs) =
            session.with_question(&query, &arguments, |question| self.answer(&question))?;
        let costs = answer.rows().map(|row| self.cost(&row)).collect::<Result<_>>()?;
        Ok(Ranking { costs, table: answer.table_by_measure(), about: answer.about, pass_throughs })
    }

    fn query(&self) -> &'static str {
        if self.lists_stacks {
            "top-contexts"
        } else if self.is_filtered() {
            "top-filtered"
        } else {
            "top"
        }
    }

    fn is_filtered(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some()
    }

    fn is_hiding(&self) -> bool {
        self.hides_start_up && self.by == Charge::Inclusive && !self.lists_stacks
    }

    fn row_limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    /// The warehouse keeps totals by function. Any other ranking reads every stack.
    /// Also gives the owners that seem only to pass allocations on.
    fn answer(&self, question: &Question<'_>) -> Result<(Answer, Vec<String>)> {
        let about = question.about.clone();
        if self.lists_stacks {
            if !question.has_warehouse() || question.measure() == Measure::Samples {
                return Ok((Answer::in_sql(question)?, Vec::new()));
            }
            let table = stacks::heaviest(question, self.row_limit())?;
            return Ok((Answer { table, about }, Vec::new()));
        }
        let needs_stacks =
            !self.by.is_to_functions() || self.is_filtered() && question.has_warehouse();
        let kept = needs_stacks.then(|| stacks::focused(question)).transpose()?;
        let mut table = match &kept {
            Some(kept) => stacks::ranked(question, kept, self.by)?,
            None => Answer::in_sql(question)?.table,
        };
        if self.is_hiding() {
            table.rows.retain(|row| !row[0].as_str().is_some_and(is_start_up));
        }
        table.rows.truncate(self.row_limit());
        let mut pass_throughs = Vec::new();
        if self.by.is_to_functions() && question.has_warehouse() {
            let stacks = kept.map_or_else(|| lines::latest_stacks(question), Ok)?;
            lines::set_heaviest(question, &stacks, self.by, &mut table)?;
            if self.by == Charge::Owner
                && question.measure() != Measure::Samples
                && !self.is_filtered()
            {
                pass_throughs = pass_through::find(&stacks);
            }
        }
        Ok((Answer { table, about }, pass_throughs))
    }

    fn cost(&self, row: &Row<'_>) -> Result<Cost> {
        let has_place = self.lists_stacks || self.by.is_to_functions();
        let name_column = if self.lists_stacks { "path".to_owned() } else { self.by.column() };
        Ok(Cost {
            name: row.get(&name_column)?,
            amount: row.get("amount")?,
            share: row.get("share")?,
            file: if has_place || self.by == Charge::File { row.get("file")? } else { None },
            line: if has_place { row.get("line")? } else { None },
        })
    }
}
