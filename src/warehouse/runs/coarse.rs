//! Keeps coarse runs apart from other sample runs. The first count time, and the others executions.
//! Among themselves, they may differ in their event and their rate.

use std::collections::BTreeSet;

use super::selection::Selected;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::heap::recording::{EVENT_LABEL, RATE_LABEL};
use crate::model::kind::Kind;
use crate::model::run_ids::name_runs;

const CHOOSE: &str = "choose one sort with the selector coarse=yes or coarse=no";

/// The ids of the sample runs that are coarse, or of those that are not.
fn ids(selected: &Selected, is_coarse: bool) -> Vec<i64> {
    let samples = selected.runs.iter().filter(|it| it.run.kind == Kind::Sample);
    samples.filter(|it| it.run.recording.is_coarse == is_coarse).map(|it| it.id).collect()
}

/// The values of a label among the coarse runs; `None` stands for those without it.
fn values<'a>(selected: &'a Selected, key: &str) -> BTreeSet<Option<&'a str>> {
    let coarse = selected.runs.iter().filter(|it| it.run.recording.is_coarse);
    coarse.map(|it| it.run.labels.get(key).map(String::as_str)).collect()
}

fn unlike_events(events: BTreeSet<Option<&str>>) -> Option<Warning> {
    let other = events.iter().flatten().next().filter(|_| events.len() > 1)?;
    let names = Vec::from_iter(events.iter().map(|event| event.unwrap_or("time")));
    Some(Warning::new(
        format!("the samples count different things: {}", names.join(" and ")),
        format!("select {EVENT_LABEL}={other}, or {EVENT_LABEL}!={other}"),
    ))
}

/// Refuses runs of both sorts, or only warns of them if the user has asked for that.
pub fn check_apart(selected: &mut Selected, was_asked: bool) -> Result<()> {
    selected.warnings.extend(unlike_events(values(selected, EVENT_LABEL)));
    let (coarse, others) = (ids(selected, true), ids(selected, false));
    if coarse.is_empty() || others.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "the coarse {}, without branch records, and the sample {} count different things",
        name_runs(coarse),
        name_runs(others)
    );
    if was_asked {
        selected.warnings.push(Warning::new(problem, CHOOSE));
        return Ok(());
    }
    let hint = format!(
        "{CHOOSE}; to add them up all the same, select `all`, and for a compiler add --mix-coarse"
    );
    Err(Error::refused(ErrorKind::Selection, problem, hint))
}

pub fn warn_of_unlike_sides(selections: &mut [Selected]) {
    let [old, new] = selections else { return };
    if ids(old, true).is_empty() != ids(new, true).is_empty() {
        new.warnings.push(Warning::new(
            "only one side has coarse runs, which count time and not executions",
            "add coarse=yes or coarse=no to both selectors",
        ));
        return;
    }
    let [old_events, new_events] = [&*old, &*new].map(|side| values(side, EVENT_LABEL));
    let warning = if old_events == new_events {
        unlike_rates(&values(old, RATE_LABEL) | &values(new, RATE_LABEL))
    } else {
        unlike_events(&old_events | &new_events)
    };
    new.warnings.extend(warning);
}

/// A sample counts once, so a higher rate passes for more work.
fn unlike_rates(rates: BTreeSet<Option<&str>>) -> Option<Warning> {
    let known = Vec::from_iter(rates.into_iter().flatten());
    (known.len() > 1).then(|| {
        Warning::new(
            format!(
                "the runs were sampled at {}, so equal work has unequal counts",
                known.join(" and ")
            ),
            format!("record at one rate, or add {RATE_LABEL}={} to both selectors", known[0]),
        )
    })
}
