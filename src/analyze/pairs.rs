//! Asks a question of two selections: as wholes, or for each program and each value of a label.

use super::answer::{Answer, measuring};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::measure::Measure;
use crate::model::runs::selection::Selection;
use crate::model::runs::sides::{Pair, Pairs, Sides};
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::Value;
use crate::query::{Arguments, Session};

/// The first column of a paired answer.
pub const COLUMN: &str = "pair";

/// Resolves some runs, after their baseline if they have one, and the measure.
pub fn with_sides<T>(
    session: &Session,
    measure: Option<Measure>,
    baseline: Option<&Selection>,
    runs: &Selection,
    work: impl FnOnce(Question<'_>) -> Result<T>,
) -> Result<T> {
    let Some(baseline) = baseline else {
        let mut arguments = measuring(measure);
        arguments.select("runs", runs.clone()).default_to_last_stored();
        return session.with_question(&Query::named("top")?, &arguments, work);
    };
    let Pairs { mut pairs, warnings } = pair(session, Sides::as_wholes(baseline, runs), measure)?;
    let mut whole = pairs.pop().ok_or_else(|| nothing_to_compare(&[]))?;
    whole.new.warnings.extend(warnings);
    session.with_question(&Query::named("diff")?, &arguments_for(whole, measure), work)
}

pub fn pair(session: &Session, sides: Sides<'_>, measure: Option<Measure>) -> Result<Pairs> {
    sides.pair(&session.runs()?, measure.map(Measure::kind))
}

fn arguments_for(pair: Pair, measure: Option<Measure>) -> Arguments {
    let mut arguments = measuring(measure);
    arguments.give_runs("old", pair.old).give_runs("new", pair.new);
    arguments
}

/// Calls `ask` with the arguments of each pair that has runs on both sides, and joins the answers.
pub fn compare(
    Pairs { pairs, mut warnings }: Pairs,
    measure: Option<Measure>,
    ask: impl Fn(Arguments) -> Result<Answer>,
) -> Result<Answer> {
    let mut missing = Vec::new();
    let mut joined: Option<Answer> = None;
    for pair in pairs {
        if let Some(side) = pair.empty_side() {
            missing.push(format!("{} is missing from the {side} runs", pair.name));
            continue;
        }
        let name = pair.name.clone();
        // The first pair settles the measure.
        let measure = joined.as_ref().map_or(measure, |first| first.about.measure);
        let mut answer = ask(arguments_for(pair, measure))?;
        if !name.is_empty() {
            answer.table.columns.insert(0, COLUMN.to_owned());
            for row in &mut answer.table.rows {
                row.insert(0, Value::Text(name.clone()));
            }
        }
        match &mut joined {
            Some(joined) => append(joined, answer),
            None => joined = Some(answer),
        }
    }
    let mut joined = joined.ok_or_else(|| nothing_to_compare(&missing))?;
    warnings.extend(missing.iter().map(|problem| {
        Warning::new(format!("{problem}, and was not compared"), "record it on both sides")
    }));
    for side in &mut joined.about.selections {
        side.runs.sort_by_key(|run| run.id);
    }
    if let Some(new) = joined.about.selections.last_mut() {
        new.warnings.extend(warnings);
    }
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

fn append(joined: &mut Answer, next: Answer) {
    joined.table.rows.extend(next.table.rows);
    for (side, more) in joined.about.selections.iter_mut().zip(next.about.selections) {
        side.runs.extend(more.runs);
        for warning in more.warnings {
            if !side.warnings.contains(&warning) {
                side.warnings.push(warning);
            }
        }
    }
}
