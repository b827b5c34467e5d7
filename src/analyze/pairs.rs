//! Compares two selections as wholes, or once for each value of a label.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::{Answer, measuring};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::label::Label;
use crate::model::measure::Measure;
use crate::model::run_ids::name_runs;
use crate::model::time::Time;
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::Value;
use crate::query::{Arguments, Session};
use crate::warehouse::runs::retention::no_such_label;
use crate::warehouse::runs::selection::{Selected, Selection};
use crate::warehouse::runs::{Run, labels_with_key};

/// The first column of a paired answer.
pub const COLUMN: &str = "pair";

pub struct Sides<'a> {
    pub old: &'a Selection,
    pub new: &'a Selection,
    pub measure: Option<Measure>,
    /// The key of the label to pair runs by.
    pub key: Option<&'a str>,
}

/// Arguments for a query that has the parameters `measure`, `old` and `new`.
pub fn comparing(measure: Option<Measure>, old: &Selection, new: &Selection) -> Arguments {
    let mut arguments = measuring(measure);
    // Both sides need a value. The empty one lets a selection without selectors mean all runs.
    arguments.set("old", "").select("old", old.clone());
    arguments.set("new", "").select("new", new.clone());
    arguments
}

/// Resolves some runs, after their baseline if they have one, and the measure.
pub fn with_sides<T>(
    session: &Session,
    measure: Option<Measure>,
    baseline: Option<&Selection>,
    runs: &Selection,
    work: impl FnOnce(Question<'_>) -> Result<T>,
) -> Result<T> {
    match baseline {
        Some(baseline) => {
            session.with_question(&Query::named("diff")?, &comparing(measure, baseline, runs), work)
        }
        None => session.with_question(
            &Query::named("top")?,
            measuring(measure).select("runs", runs.clone()),
            work,
        ),
    }
}

pub fn latest_time(sides: &[Selected]) -> Time {
    sides.iter().flat_map(|side| &side.runs).map(|run| run.run.time).max().unwrap_or(Time(0))
}

impl Sides<'_> {
    /// Calls `ask` with the arguments of each pair, and joins the answers.
    pub fn compare(
        &self,
        session: &Session,
        ask: impl Fn(Arguments) -> Result<Answer>,
    ) -> Result<Answer> {
        let Some(key) = self.key else { return ask(comparing(self.measure, self.old, self.new)) };
        let (labels, warnings) = self.pairs(&session.runs()?, key)?;
        let mut joined: Option<Answer> = None;
        for label in labels {
            // The first pair settles the measure.
            let measure = joined.as_ref().map_or(self.measure, |first| first.about.measure);
            let mut answer =
                ask(comparing(measure, &self.old.within(&label), &self.new.within(&label)))?;
            answer.table.columns.insert(0, COLUMN.to_owned());
            for row in &mut answer.table.rows {
                row.insert(0, Value::Text(format!("{key}={}", label.value)));
            }
            match &mut joined {
                Some(joined) => append(joined, answer),
                None => joined = Some(answer),
            }
        }
        let mut joined = joined.ok_or_else(|| {
            let problem =
                format!("no value of the label `{key}` has runs of its own on both sides");
            Error::refused(ErrorKind::Selection, problem, "`memprof-db runs` shows the labels")
        })?;
        if let Some(new) = joined.about.selections.last_mut() {
            new.warnings.extend(warnings);
        }
        Ok(joined)
    }

    /// The labels that both sides have, and a warning for whatever is left out.
    fn pairs(&self, runs: &BTreeMap<i64, Run>, key: &str) -> Result<(Vec<Label>, Vec<Warning>)> {
        let kind = self.measure.map(Measure::kind);
        let mut warnings = Vec::new();
        let mut unlabelled = BTreeSet::new();
        for side in [self.old, self.new] {
            let selected = side.resolve_among(runs, kind)?.runs.into_iter();
            unlabelled
                .extend(selected.filter(|it| !it.run.labels.contains_key(key)).map(|it| it.id));
        }
        let candidates = labels_with_key(runs, key);
        if candidates.is_empty() {
            return Err(no_such_label(key));
        }
        if !unlabelled.is_empty() {
            let problem = format!("left out {}, without a label `{key}`", name_runs(unlabelled));
            warnings.push(Warning::new(problem, "`memprof-db label add` adds one"));
        }
        let mut labels = Vec::new();
        for label in candidates {
            let ids = |side: &Selection| {
                Some(side.within(&label).resolve_among(runs, kind).ok()?.run_ids())
            };
            let lacking = match (ids(self.old), ids(self.new)) {
                (None, None) => continue,
                (None, Some(_)) => "old",
                (Some(_), None) => "new",
                // As when `latest` reaches back to the baseline, for want of a newer run.
                (Some(old), Some(new)) if old == new => "new",
                (Some(_), Some(_)) => {
                    labels.push(label);
                    continue;
                }
            };
            let value = &label.value;
            let problem =
                format!("{key}={value} is missing from the {lacking} runs, and was not compared");
            warnings.push(Warning::new(problem, "record it on both sides"));
        }
        Ok((labels, warnings))
    }
}

fn append(joined: &mut Answer, next: Answer) {
    joined.table.rows.extend(next.table.rows);
    for (side, more) in joined.about.selections.iter_mut().zip(next.about.selections) {
        side.runs.extend(more.runs);
        side.runs.sort_by_key(|run| run.id);
        for warning in more.warnings {
            if !side.warnings.contains(&warning) {
                side.warnings.push(warning);
            }
        }
    }
}
