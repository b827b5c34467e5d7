//! Asks a question of two selections: as wholes, or for each program and each value of a label.

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::answers::{Change, percentage};
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::model::runs::sides::{Pairs, Sides};
use crate::model::sample::tags::Tag;
use crate::model::stacks::{Charge, Divisors, NEW, OLD, clamped, with_sides};
use crate::query::focus::Focus;
use crate::query::joined::NameUse;
use crate::query::question::{Question, QuestionRuns, StoredCost};
use crate::query::{Answered, Session};
use std::collections::BTreeMap;

/// Calls `work` with some runs, after their baseline if they have one.
pub fn with_baseline<T>(
    session: &Session,
    measure: Option<Measure>,
    baseline: Option<&Selection>,
    runs: &Selection,
    tags: &[Tag],
    work: impl FnOnce(Question<'_>) -> Result<T>,
) -> Result<T> {
    let focus = Focus::on_tags(tags);
    let mut scope = QuestionRuns::Sum(runs);
    if let Some(baseline) = baseline {
        let mut paired = pair(session, Sides::as_wholes(baseline, runs), measure, focus)?;
        let mut whole = paired.pairs.pop().ok_or_else(|| nothing_to_compare(&[]))?;
        whole.new.warnings.extend(paired.warnings);
        scope = QuestionRuns::Sides([whole.old, whole.new]);
    }
    session.with_question(scope, measure, &NameUse { focus, ..NameUse::default() }, work)
}

/// Fails if `focus` names a tag that no pair has.
pub fn pair(
    session: &Session,
    sides: Sides<'_>,
    measure: Option<Measure>,
    focus: Focus<'_>,
) -> Result<Pairs> {
    let candidates = session.runs_for(measure, &[sides.old, sides.new])?;
    let paired = sides.pair(&candidates, measure.map(Measure::kind))?;
    let selections = Vec::from_iter(paired.pairs.iter().flat_map(|pair| [&pair.old, &pair.new]));
    session.check_tags(focus.tags, &selections)?;
    Ok(paired)
}

/// The rows of all pairs, one pair after the other.
pub struct PairedRows<T> {
    pub rows: Vec<T>,
    pub about: Answered,
    pub measure: Measure,
    /// Whether the sides were split into named pairs.
    pub is_paired: bool,
    /// For each side, whether there is a focus that keeps no stack of any pair.
    pub keeps_nothing: [bool; 2],
}

/// Calls `ask` with each pair that has runs on both sides, and with its name if it has one.
pub fn compare<T>(
    session: &Session,
    Pairs { pairs, warnings }: Pairs,
    measure: Option<Measure>,
    name_use: &NameUse<'_>,
    ask: impl Fn(&mut Question<'_>, Option<&str>) -> Result<Vec<T>>,
) -> Result<PairedRows<T>> {
    let compared = pairs.iter().filter(|pair| pair.empty_side().is_none());
    let mut sides = Vec::from_iter(compared.flat_map(|pair| [pair.old.clone(), pair.new.clone()]));
    sides.iter_mut().for_each(|side| side.keep_last_dumps(None));
    session.fetch(&Vec::from_iter(&sides))?;

    let mut missing = Vec::new();
    let mut joined: Option<PairedRows<T>> = None;
    for pair in pairs {
        if let Some(side) = pair.empty_side() {
            missing.push(format!("{} is missing from the {side} runs", pair.name));
            continue;
        }
        let name = Some(pair.name.as_str()).filter(|name| !name.is_empty());
        // The first pair settles the measure.
        let measure = joined.as_ref().map_or(measure, |first| Some(first.measure));
        let scope = QuestionRuns::Sides([pair.old, pair.new]);
        let next = session.with_question(scope, measure, name_use, |mut question| {
            let rows = ask(&mut question, name)?;
            let mut keeps_nothing = [false; 2];
            for (selected, side) in with_sides(&question.about.selections) {
                keeps_nothing[side] = question.keeps_nothing(selected)?;
            }
            let Question { about, measure, .. } = question;
            Ok(PairedRows { rows, about, measure, is_paired: name.is_some(), keeps_nothing })
        })?;
        match &mut joined {
            Some(joined) => joined.append(next),
            None => joined = Some(next),
        }
    }
    let mut joined = joined.ok_or_else(|| nothing_to_compare(&missing))?;
    for side in &mut joined.about.selections {
        side.runs.sort_by_key(|run| run.id);
    }
    joined.about.warn(warnings);
    joined.about.warn(missing.iter().map(|problem| {
        Warning::new(format!("{problem}, and was not compared"), "record it on both sides")
    }));
    Ok(joined)
}

fn nothing_to_compare(missing: &[String]) -> Error {
    let mut problem = "nothing has runs of its own on both sides".to_owned();
    if !missing.is_empty() {
        problem = format!("{problem}: {}", missing[..missing.len().min(4)].join(", and "));
    }
    let hint = "`memprof-db runs` shows the programs and the labels";
    Error::refused(ErrorKind::Selection, problem, hint)
}

impl<T> PairedRows<T> {
    fn append(&mut self, next: Self) {
        self.rows.extend(next.rows);
        self.keeps_nothing =
            [OLD, NEW].map(|side| self.keeps_nothing[side] && next.keeps_nothing[side]);
        for (side, more) in self.about.selections.iter_mut().zip(next.about.selections) {
            side.runs.extend(more.runs);
            for warning in more.warnings {
                if !side.warnings.contains(&warning) {
                    side.warnings.push(warning);
                }
            }
        }
    }
}

/// What something costs in the old runs, and in the new.
pub type SideCosts = [StoredCost; 2];

/// The stored costs of each function on both sides.
pub fn stored_costs(question: &Question<'_>, by: Charge) -> Result<BTreeMap<String, SideCosts>> {
    let mut costs = BTreeMap::<String, SideCosts>::new();
    for (selected, side) in with_sides(&question.about.selections) {
        for (function, cost) in question.costs(selected, by)? {
            costs.entry(function).or_default()[side] = cost;
        }
    }
    Ok(costs)
}

/// Gives a function that compares the means per recording of something's costs. A run that lacks
/// it counts as 0, but one that did not measure it does not count at all.
pub fn comparer(
    question: &Question<'_>,
    pair: Option<&str>,
) -> impl Fn(String, SideCosts) -> Change + use<> {
    let Divisors(recordings) = question.divisors();
    let pair = pair.map(str::to_owned);
    move |name, costs| {
        let [old_amount, new_amount] = [OLD, NEW].map(|side| {
            let measured = recordings[side].saturating_sub(costs[side].unmeasured_runs);
            clamped(costs[side].sum).checked_div(clamped(measured))
        });
        let growth = old_amount.zip(new_amount).and_then(|(old, new)| percentage(new - old, old));
        Change { name, old_amount, new_amount, growth, pair: pair.clone() }
    }
}
