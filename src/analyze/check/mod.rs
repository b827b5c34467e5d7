//! Whether the total, or any owner, grew too much between two selections of runs.

mod spread;

use std::cmp::Reverse;
use std::time::Duration;

use super::diff::Diff;
use super::pairs::{self, SideCosts};
use crate::base::progress::Progress;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::answers::{Change, Verdict};
use crate::model::measure::{Measure, Unit};
use crate::model::runs::comparable;
use crate::model::runs::selection::Selection;
use crate::model::runs::sides::{Pair, Programs, Sides};
use crate::model::stacks::{Charge, SideSums, clamped, with_sides};
use crate::query::focus::Focus;
use crate::query::joined::NameUse;
use crate::query::question::Question;
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::render::answers;
use crate::sum::stacks;
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::check_none_is_cut;
use spread::Spreads;

/// Only so many of the owners that fail get a call path, since each takes a pass over all stacks.
const MOST_PATHS: usize = 20;

/// How much growth is too much. `default()` allows none; set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Check {
    /// By default bytes, or live bytes if the runs lack those, or the default of sample runs.
    pub measure: Option<Measure>,
    /// Count only the stacks that match this, as for [`Top::focus`](crate::Top::focus).
    pub focus: Option<String>,
    /// Count no stacks that match this.
    pub ignore: Option<String>,
    /// Count only the samples with these tags, as for [`Top::tags`](crate::Top::tags).
    pub tags: Vec<(String, String)>,
    /// The growth that still passes, in percent. A new owner is past any percentage.
    pub max_growth: f64,
    /// A smaller increase than this, in the unit of the measure, always passes.
    pub min_amount: u64,
    /// The same as a time, which it is an error to give unless the measure is one.
    pub min_time: Option<Duration>,
    /// Also let an increase pass that the spread of the old runs explains. Identical work then
    /// passes at least 99 times in 100, if its noise is about normal.
    pub beyond_spread: bool,
    /// Compare the runs of each value of the label with this key by themselves.
    pub pair_by: Option<String>,
    /// Only warn if the new side lacks a program, or a value of `pair_by`, that the old side has.
    pub allow_missing: bool,
    /// Only warn if a new run's command failed, where the old ones succeeded.
    pub allow_failed: bool,
    /// Compare the sides as wholes, as for a program that was renamed.
    pub as_one_program: bool,
    /// Give the table a column `grown_path`, with the call path that grew the most. This reads
    /// every stack, if the check fails.
    pub names_paths: bool,
}

/// The answer to [`Check`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The old runs and the new ones, any warnings, and the measure.
    pub about: Answered,
    /// How the total changed, if it grew too much. Of several pairs, it is the first to fail.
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
    /// Compares the means per recording of two selections, program by program. Too much growth is
    /// an answer. It is an error if the sides cannot be compared, or neither has a stack in focus.
    pub fn run(&self, warehouse: &Warehouse, old: &Selection, new: &Selection) -> Result<Checked> {
        let session = Session::new(warehouse)?;
        let programs = if self.as_one_program { Programs::Together } else { Programs::Apart };
        let sides =
            Sides { old, new, pair_by: self.pair_by.as_deref(), programs, allows_old_pairs: false };
        let focus = Focus::new(&self.focus, &self.ignore, &self.tags);
        let paired = pairs::pair(&session, sides, self.measure, focus)?;
        if !self.allow_missing {
            check_none_is_missing(&paired.pairs)?;
        }
        let commands = paired
            .pairs
            .iter()
            .try_for_each(|pair| comparable::check_no_new_failures(&pair.old, &pair.new));
        let name_use = NameUse { focus, ..NameUse::default() };
        let mut found =
            pairs::compare(&session, paired, self.measure, &name_use, |question, pair| {
                self.judge(question, pair)
            })?;
        match found.keeps_nothing {
            [true, true] => {
                let unmatched = focus.keeps_nothing("either side");
                return Err(Error::refused(
                    ErrorKind::Selection,
                    unmatched.to_string(),
                    unmatched.hint(),
                ));
            }
            // The work may be gone, or may go on under another name.
            [false, true] => found.about.warn([focus.keeps_nothing("the new runs")]),
            [_, false] => {}
        }
        let failed = |is_total: bool| {
            let failed =
                found.rows.iter().filter(move |it| it.has_failed && it.is_total == is_total);
            failed.map(|verdict| verdict.change.clone())
        };
        let checked = Checked {
            failed_total: failed(true).next(),
            failed_owners: failed(false).collect(),
            table: answers::check(&found.rows, found.measure, found.is_paired, self.names_paths),
            about: found.about,
        };
        if checked.passed() {
            check_wholly_measured(&session, &checked.about)?;
            if !self.allow_failed {
                commands?;
            }
        }
        Ok(checked)
    }

    /// The verdict on the total of one pair, and then those on its owners that fail.
    fn judge(&self, question: &mut Question<'_>, pair: Option<&str>) -> Result<Vec<Verdict>> {
        let spreads = Spreads::of_old_runs(question)?;
        if let [old, new] = &mut question.about.selections[..] {
            if let Some(unlike) = comparable::difference(old, new, Some(question.measure)) {
                return Err(Error::refused(
                    ErrorKind::Selection,
                    unlike.to_string(),
                    unlike.hint(),
                ));
            }
            let failures = comparable::new_failures(old, new);
            new.warnings.extend(failures);
            if self.beyond_spread && spreads.is_none() {
                let problem = "one old run has no spread, so any growth counts";
                let hint = "take five or more, as in branch=main,last:10";
                old.warnings.push(Warning::new(problem, hint));
            }
        }
        let least = self.least_increase(question.measure)?;
        let verdict = |change: Change, is_total: bool| {
            let owner = (!is_total).then(|| change.name.clone());
            let spread = spreads.as_ref().map(|spreads| spreads.of(owner));
            let is_noise = self.beyond_spread && spread.is_some() && change.increase() <= spread;
            let has_failed = self.is_past_limits(&change, least) && !is_noise;
            Verdict { change, is_total, has_failed, spread, grown_path: None }
        };
        let compare = pairs::comparer(question, pair);
        let mut totals = SideCosts::default();
        for (selected, side) in with_sides(&question.about.selections) {
            totals[side].sum = question.total(selected)?;
        }
        let owners = pairs::stored_costs(question, Charge::Owner)?.into_iter();
        let mut grown = Vec::from_iter(owners.map(|(name, costs)| compare(name, costs)));
        grown.retain(|change| self.is_past_limits(change, least));
        grown.sort_by_key(|change| Reverse(change.increase()));

        let mut verdicts = vec![verdict(compare("[total]".to_owned(), totals), true)];
        verdicts.extend(grown.into_iter().map(|it| verdict(it, false)).filter(|it| it.has_failed));
        let has_paths = question.measure != Measure::Counts;
        if self.names_paths && has_paths && verdicts.iter().any(|verdict| verdict.has_failed) {
            set_grown_paths(question, &mut verdicts)?;
        }
        Ok(verdicts)
    }

    /// The smallest increase that can fail, in the unit of the measure.
    fn least_increase(&self, measure: Measure) -> Result<i64> {
        let of_time = match (self.min_time, measure.unit()) {
            (None, _) => 0,
            (Some(time), Unit::Nanoseconds) => time.as_nanos(),
            (Some(time), Unit::Milliseconds) => time.as_millis(),
            (Some(_), Unit::Bytes | Unit::Count) => {
                return Err(Error::argument(
                    format!("the least change is given as a time, but {measure} is none"),
                    "give `Check::min_amount` a number, or choose another `Measure`",
                ));
            }
        };
        Ok(clamped(self.min_amount.max(of_time.try_into().unwrap_or(u64::MAX))))
    }

    fn is_past_limits(&self, change: &Change, least: i64) -> bool {
        change.old_amount.zip(change.increase()).is_some_and(|(old, increase)| {
            increase >= least && increase as f64 * 100.0 > old as f64 * self.max_growth
        })
    }
}

/// What the new side lacks may be just what has grown, or has crashed.
fn check_none_is_missing(pairs: &[Pair]) -> Result<()> {
    let name = |pair: &Pair| match pair.new.runs.first() {
        None => pair.name.clone(),
        Some(new) => {
            let program = new.run.program.as_deref().unwrap_or_default();
            format!("one of the programs that Cargo calls {program}")
        }
    };
    let names = Vec::from_iter(pairs.iter().filter(|pair| pair.is_missing_from_new()).map(name));
    if names.is_empty() {
        return Ok(());
    }
    let verb = if names.len() == 1 { "is" } else { "are" };
    Err(Error::refused(
        ErrorKind::Selection,
        format!("{} {verb} missing from the new runs", names.join(" and ")),
        "record it with the same `commit` label as the rest; if it is gone on purpose, add \
         `Check::allow_missing`, and if the program was renamed, `Check::as_one_program`",
    ))
}

/// `verdicts` are those of one pair, the total's first.
fn set_grown_paths(question: &Question<'_>, verdicts: &mut [Verdict]) -> Result<()> {
    let table = stacks::of_question(question, &Progress::default())?;
    let divisors = question.divisors();
    let growth = |(_, sums): &(String, SideSums)| {
        let [old, new] = divisors.amounts(*sums);
        new - old
    };
    let grown_path = |owner: &str| {
        let paths = table.paths_through(owner, Charge::Owner, Diff::default().depth as usize);
        paths.into_iter().max_by_key(growth).map(|(path, _)| path)
    };
    if let [total] = verdicts {
        // No owner has a row of its own, so the one that grew the most explains the total.
        let owner = table.sums_by_function(Charge::Owner).into_iter().max_by_key(growth);
        total.grown_path = owner.and_then(|(name, _)| grown_path(&name));
    }
    for verdict in verdicts.iter_mut().skip(1).take(MOST_PATHS) {
        verdict.grown_path = grown_path(&verdict.change.name);
    }
    Ok(())
}

/// A pass would vouch for stacks that were not measured.
fn check_wholly_measured(session: &Session, about: &Answered) -> Result<()> {
    about.selections.last().map_or(Ok(()), check_none_is_cut)?;
    let Some(measure) = about.measure else { return Ok(()) };
    about.selections.iter().try_for_each(|side| session.coverage(measure, side)?.check_whole(side))
}
