//! Whether the total, or any owner, grew too much between two selections of runs.

use super::answer::Answer;
use super::diff::{Change, comparing};
use crate::error::Result;
use crate::model::measure::Measure;
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::Coverage;
use crate::warehouse::runs::selection::Selection;

/// What the query calls the whole program, in its column `owner`.
const TOTAL: &str = "[total]";

/// How much growth is too much. `default()` allows none; set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Check {
    /// By default bytes, or live bytes if the runs lack those, or samples.
    pub measure: Option<Measure>,
    /// The growth that still passes, in percent. A new owner is past any percentage.
    pub max_growth: f64,
    /// A smaller increase than this always passes.
    pub min_amount: u64,
}

/// The answer to [`Check`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The old runs and the new ones, any warnings, and the measure.
    pub about: Answered,
    /// How the total changed, if it grew too much.
    pub failed_total: Option<Change>,
    /// The owners that grew too much, the largest increase first.
    pub failed_owners: Vec<Change>,
    /// The total and those owners, with the columns of `memprof-db check`. It is not serialized.
    #[serde(skip)]
    pub table: Table,
}

impl Checked {
    /// Whether nothing grew too much.
    pub fn passed(&self) -> bool {
        self.failed_total.is_none() && self.failed_owners.is_empty()
    }
}

impl Check {
    /// Compares the means per run of two selections. Too much growth is an answer, not an error.
    pub fn run(&self, warehouse: &Warehouse, old: &Selection, new: &Selection) -> Result<Checked> {
        let mut arguments = comparing(self.measure, old, new);
        arguments.set("max_growth", self.max_growth);
        arguments.set("min_amount", i64::try_from(self.min_amount).unwrap_or(i64::MAX));
        let answer = Answer::ask(&Session::new(warehouse)?, "check", &arguments)?;

        let mut failed_total = None;
        let mut failed_owners = Vec::new();
        let mut has_seen_total = false;
        for row in answer.rows() {
            let change = Change::read(&row, "owner")?;
            // An imported profile can give a function any name, but the real total comes first.
            let is_total = change.name == TOTAL && !has_seen_total;
            has_seen_total |= is_total;
            if row.get::<String>("verdict")? == "pass" {
                continue;
            }
            if is_total {
                failed_total = Some(change);
            } else {
                failed_owners.push(change);
            }
        }
        let table = answer.table_by_measure();
        let checked = Checked { about: answer.about, failed_total, failed_owners, table };
        if checked.passed() {
            check_wholly_measured(warehouse, &checked.about)?;
        }
        Ok(checked)
    }
}

/// A pass would vouch for stacks that were not measured.
fn check_wholly_measured(warehouse: &Warehouse, about: &Answered) -> Result<()> {
    let Some(measure) = about.measure else { return Ok(()) };
    warehouse.with_snapshot(|db| {
        for side in &about.selections {
            Coverage::in_warehouse(db, measure, side)?.check_whole(side)?;
        }
        Ok(())
    })
}
