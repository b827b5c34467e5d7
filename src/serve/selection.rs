//! Turns the page's filters and selectors into run numbers, which all its views then use.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::request::ApiRequest;
use crate::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::Run;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::sides::{Sides, keep_counters_apart};
use crate::query::Session;

type Runs = BTreeMap<i64, Run>;

/// The runs that pass all of the page's filters, or did when they were selected.
pub fn filtered_runs(session: &Session, request: &ApiRequest) -> Result<Runs> {
    let mut runs = session.runs()?;
    if runs.is_empty() {
        return Ok(runs);
    }
    runs.retain(|_, run| {
        request.only.iter().all(|(key, value)| run.attribute(key) == value.as_deref())
    });
    if runs.is_empty() {
        return Err(Error::refused(
            ErrorKind::Selection,
            "no run passes the filters",
            "remove one",
        ));
    }
    let mut passing = request.filter()?.resolve_among(&runs, None)?;
    let passed = request.passed()?;
    if !passed.is_implicit() {
        // They may have been pruned since, which resolving the sides then reports.
        passing.runs.extend(passed.resolve_among(&runs, None).unwrap_or_default().runs);
    }
    Ok(passing.runs.into_iter().map(|it| (it.id, it.run)).collect())
}

/// Resolves both sides among the filtered runs. Without a selector, the latest recording is shown.
pub fn resolve(session: &Session, request: &ApiRequest) -> Result<Value> {
    let filtered = filtered_runs(session, request)?;
    let [mut runs, mut baseline] = [request.runs()?, request.baseline()?];
    if request.has_new_filters {
        for side in [&mut runs, &mut baseline].into_iter().filter(|side| !side.is_implicit()) {
            *side = Selection::from(&side.resolve_among(&filtered, None).unwrap_or_default());
        }
    }
    let is_default = runs.is_implicit();
    if is_default {
        runs.add("latest".parse()?);
    }
    let measure = request.measure()?;
    let shown = new_side(session, &filtered, &runs, measure)?;
    let against = old_side(session, &filtered, &baseline, &shown, measure)?;

    // A program's CPU, goroutine and mutex profiles are runs of their own, with other measures.
    let programs = shown.distinct(|run| &run.program);
    let siblings = filtered.iter().map(|(id, run)| (*id, run)).filter(|(_, run)| {
        run.kind == Kind::Sample && run.program.as_deref().is_some_and(|it| programs.contains(it))
    });
    let (measures, sample_measure) = session.measures_of(&shown)?;
    let (sibling_measures, _) = session.measures_of(&Selected::of_recordings(siblings))?;
    Ok(json!({
        "runs": describe(&shown),
        "baseline": describe(&against),
        "isDefault": is_default,
        "measures": measures,
        "sampleMeasure": sample_measure,
        "siblingMeasures": sibling_measures,
    }))
}

/// `latest` and its like count the recordings that have the measure, or all if none has it.
fn new_side(
    session: &Session,
    filtered: &Runs,
    runs: &Selection,
    measure: Option<Measure>,
) -> Result<Selected> {
    if !runs.counts_recordings() {
        return runs.resolve_among(filtered, None);
    }
    let newest = runs.latest_for_previous().resolve_among(filtered, None).unwrap_or_default();
    let mut candidates = comparable_runs(session, filtered, runs, &newest, measure);
    if measure.is_none() {
        keep_counters_apart(&mut candidates, &newest, &[runs]);
    }
    let mut shown = runs
        .resolve_among(&candidates, measure.map(Measure::kind))
        .or_else(|_| runs.resolve_among(filtered, None))?;
    shown.keep_last_dumps(None);
    Ok(shown)
}

/// `latest` and its like count back from the shown runs, as in `diff`.
fn old_side(
    session: &Session,
    filtered: &Runs,
    baseline: &Selection,
    shown: &Selected,
    measure: Option<Measure>,
) -> Result<Selected> {
    if baseline.is_implicit() {
        return Ok(Selected::default());
    }
    if !baseline.counts_recordings() {
        return baseline.resolve_among(filtered, None);
    }
    // An earlier dump of a shown process is no recording before it.
    let recordings = Vec::from_iter(shown.runs.iter().map(|it| it.recording_key()));
    let is_shown = |(id, run): &(&i64, &Run)| recordings.contains(&run.recording_key(**id));
    let new = Selection::of_ids(filtered.iter().filter(is_shown).map(|(id, _)| *id));
    let candidates = comparable_runs(session, filtered, baseline, shown, measure);
    let pair = Sides::as_wholes(baseline, &new).pair(&candidates, None)?.pairs.pop();
    let mut old = pair.map(|pair| pair.old).unwrap_or_default();
    old.keep_last_dumps(None);
    Ok(old)
}

/// The filtered runs that have the measure, which by default is that of the `newest`.
fn comparable_runs(
    session: &Session,
    filtered: &Runs,
    selection: &Selection,
    newest: &Selected,
    measure: Option<Measure>,
) -> Runs {
    let newest = Selection::from(newest);
    let selections = if measure.is_some() { vec![selection] } else { vec![selection, &newest] };
    // A measure that no run has is reported by the views that use it.
    let Ok(mut runs) = session.runs_for(measure, &selections) else {
        return filtered.clone();
    };
    runs.retain(|id, _| filtered.contains_key(id));
    runs
}

fn describe(side: &Selected) -> Value {
    let mut kinds = Vec::from_iter(side.runs.iter().map(|it| it.run.kind));
    kinds.sort();
    kinds.dedup();
    json!({
        "ids": side.run_ids(),
        "programs": side.distinct(|run| &run.program),
        "kinds": kinds,
        "isRunning": side.has_running_processes(),
        "warnings": side.warnings(),
    })
}
