//! What changed between two selections of runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::charge::sums_by_name;
use super::pairs::{self, SideCosts};
use crate::base::progress::Progress;
use crate::error::{Error, Result};
use crate::model::answers::Change;
use crate::model::measure::Measure;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::sides::{Programs, Sides};
use crate::model::stacks::{Charge, SideSums, StackTable, with_sides};
use crate::query::focus::Focus;
use crate::query::joined::NameUse;
use crate::query::question::{Question, StoredCost};
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::render::answers::{self, RowSubject};
use crate::sum::stacks;
use crate::warehouse::Warehouse;

/// How to compare two selections. Start from `default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// By default bytes, or the default of sample runs. It is live bytes if the runs lack bytes, or
    /// are dumps of one process.
    pub measure: Option<Measure>,
    /// What bears the cost of a stack. By default its owner.
    pub by: Charge,
    /// Instead of functions, compare the values of the tag with this key, such as `thread`.
    pub by_tag: Option<String>,
    /// Instead of functions, list the call paths of the stacks that are charged to this one.
    pub function: Option<String>,
    /// How many frames above and below `function` tell paths apart. By default 4.
    pub depth: u32,
    /// Count only the stacks that match this, as for [`Top::focus`](crate::Top::focus).
    pub focus: Option<String>,
    /// Count no stacks that match this.
    pub ignore: Option<String>,
    /// Count only the samples with these tags, as for [`Top::tags`](crate::Top::tags).
    pub tags: Vec<(String, String)>,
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
            focus: None,
            ignore: None,
            tags: Vec::new(),
            by_tag: None,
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

impl Diff {
    /// Compares the means per recording of two selections, which must be of one kind.
    pub fn run(&self, warehouse: &Warehouse, old: &Selection, new: &Selection) -> Result<Compared> {
        self.ask(&Session::new(warehouse)?, old, new)
    }

    /// As [`Self::run`], on either engine. DuckDB knows no files, modules or tags.
    pub fn ask(&self, session: &Session, old: &Selection, new: &Selection) -> Result<Compared> {
        let by_tag = self.by_tag.as_deref();
        let mut subject = by_tag.map_or(RowSubject::Charged(self.by), RowSubject::Tag);
        if self.function.is_some() {
            if by_tag.is_some() {
                let problem = "the call paths of a function cannot be listed by a tag";
                return Err(Error::argument(
                    problem,
                    "narrow the stacks with `Diff::focus` instead",
                ));
            }
            self.by.check_is_to_functions()?;
            subject = RowSubject::Path;
        }
        let pair_by = self.pair_by.as_deref();
        let sides =
            Sides { pair_by, programs: Programs::ApartIfSeveral, ..Sides::as_wholes(old, new) };
        let focus = Focus::new(&self.focus, &self.ignore, &self.tags).listing(by_tag);
        let paired = pairs::pair(session, sides, self.measure, focus)?;
        let name_use = NameUse {
            typed: Vec::from_iter(self.function.as_deref()),
            focus,
            sums_inclusive: self.by == Charge::Inclusive,
            ..NameUse::default()
        };
        let mut found =
            pairs::compare(session, paired, self.measure, &name_use, |question, pair| {
                let compare = pairs::comparer(question, pair);
                let changes = self.costs(question)?.into_iter().map(|(name, it)| compare(name, it));
                Ok(changes.filter(|change| change.increase().is_some_and(|by| by != 0)).collect())
            })?;
        if found.keeps_nothing == [true, true] {
            found.about.warn([name_use.focus.keeps_nothing("either side")]);
        }
        let mut changes: Vec<Change> = found.rows;
        changes.sort_by_key(|change| Reverse(change.increase().map(i64::unsigned_abs)));
        changes.truncate(self.limit.unwrap_or(usize::MAX));
        let table = answers::diff(&changes, subject, found.measure, found.is_paired);
        Ok(Compared { about: found.about, changes, table })
    }

    fn costs(&self, question: &Question<'_>) -> Result<BTreeMap<String, SideCosts>> {
        if let Some(key) = &self.by_tag {
            return costs_of_stacks(question, |table| Ok(table.sums_by_tag(key)));
        }
        match &self.function {
            Some(typed) => {
                let function = question.function(typed)?;
                let depth = self.depth as usize;
                costs_of_stacks(
                    question,
                    |table| Ok(table.paths_through(&function, self.by, depth)),
                )
            }
            None if self.by.is_to_functions() && !question.has_focus() => {
                pairs::stored_costs(question, self.by)
            }
            None => costs_of_stacks(question, |table| sums_by_name(question, table, self.by)),
        }
    }
}

/// The costs of the groups into which `group` sorts stacks.
fn costs_of_stacks(
    question: &Question<'_>,
    group: impl Fn(&StackTable) -> Result<BTreeMap<String, SideSums>>,
) -> Result<BTreeMap<String, SideCosts>> {
    let group_runs =
        |runs: &[Selected]| group(&stacks::of_runs(question, runs, &Progress::default())?);
    let mut costs = BTreeMap::new();
    for (name, sums) in group_runs(&question.about.selections)? {
        costs.insert(name, sums.map(|sum| StoredCost { sum, unmeasured_runs: 0 }));
    }
    // A run may have the measure for only some stacks. Its groups with none of those have a sum of 0.
    for (selected, side) in with_sides(&question.about.selections) {
        let coverage = question.coverage(selected)?;
        for run in selected.runs.iter().filter(|run| coverage.is_partial(run.id)) {
            let alone = Selected { runs: vec![run.clone()], ..Selected::default() };
            for (name, sums) in group_runs(&[alone])? {
                if let Some(cost) = costs.get_mut(&name).filter(|_| sums == SideSums::default()) {
                    cost[side].unmeasured_runs += 1;
                }
            }
        }
    }
    Ok(costs)
}
