//! The total, or one function's cost, through time.

mod levels;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::error::Result;
use crate::model::answers::Point;
use crate::model::measure::Measure;
use crate::model::runs::RecordingKey;
use crate::model::runs::comparable::mixed_profilers;
use crate::model::runs::retention::no_such_label;
use crate::model::runs::selection::{Selected, SelectedRun, Selection};
use crate::model::stacks::{Charge, clamped};
use crate::query::focus::Focus;
use crate::query::joined::{NameUse, Shown};
use crate::query::question::{Question, QuestionRuns};
use crate::query::rows::Table;
use crate::query::{Answered, Session};
use crate::render::answers;
use crate::warehouse::Warehouse;

/// What to follow through time. Start from `default()` and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trend {
    /// By default bytes, or live bytes if the runs lack those, or the default of sample runs.
    pub measure: Option<Measure>,
    /// The function to follow. By default the whole program.
    pub function: Option<String>,
    /// Which stacks count as the function's. By default all that hold it.
    pub by: Charge,
    /// Count only the stacks that match this, as for [`Top::focus`](crate::Top::focus).
    pub focus: Option<String>,
    /// Count no stacks that match this.
    pub ignore: Option<String>,
    /// Count only the samples with these tags, as for [`Top::tags`](crate::Top::tags).
    pub tags: Vec<(String, String)>,
    /// Give a point per value of the label with this key, instead of per recording or dump.
    pub label: Option<String>,
}

impl Default for Trend {
    fn default() -> Self {
        Self {
            measure: None,
            function: None,
            by: Charge::Inclusive,
            focus: None,
            ignore: None,
            tags: Vec::new(),
            label: None,
        }
    }
}

/// The answer to [`Trend`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Series {
    /// The runs, any warnings, and the measure.
    pub about: Answered,
    /// Program by program, each in order of time.
    pub points: Vec<Point>,
    /// How many of the runs are in no point, because they lack the label.
    pub unlabelled_runs: u64,
    /// The points, with all the columns that `memprof-db trend` can show. It is not serialized.
    #[serde(skip)]
    pub table: Table,
}

impl Series {
    /// The points as `memprof-db trend` shows them: to people, or else to programs.
    pub fn shown_table(&self, is_for_people: bool) -> Table {
        let has_labels = self.points.iter().any(|point| point.label.is_some());
        let measure = self.about.measure.unwrap_or(Measure::Bytes);
        answers::trend(&self.points, measure, has_labels, is_for_people)
    }
}

/// What the runs of one point on a program's line have in common.
#[derive(PartialEq, Eq, Hash)]
enum PointKey<'a> {
    Label(&'a str),
    /// The processes of a recording add up, dump by dump. This has the number of the dump.
    Dump(RecordingKey<'a>, usize),
}

impl Trend {
    /// Follows the selected runs, which must be of one kind. Fails if none of them has the label.
    pub fn run(&self, warehouse: &Warehouse, selection: &Selection) -> Result<Series> {
        self.ask(&Session::new(warehouse)?, selection)
    }

    /// As [`Self::run`], on either engine.
    pub fn ask(&self, session: &Session, selection: &Selection) -> Result<Series> {
        self.by.check_is_to_functions()?;
        let [function, label] =
            [&self.function, &self.label].map(|text| text.as_deref().filter(|it| !it.is_empty()));
        let name_use = NameUse {
            typed: Vec::from_iter(function),
            focus: Focus::new(&self.focus, &self.ignore, &self.tags),
            shown: function.map_or(Shown::Nothing, Shown::Only),
            sums_inclusive: self.by == Charge::Inclusive,
        };
        let scope = QuestionRuns::History { runs: selection, label };
        session.with_question(scope, self.measure, &name_use, |mut question| {
            let mixed = mixed_profilers(question.newest());
            question.about.warn(mixed);
            if question.keeps_nothing(question.newest())? {
                question.about.warn([name_use.focus.keeps_nothing("these runs")]);
            }
            let amounts = self.amounts(&question, function)?;
            let mut points = points(question.newest(), label, &amounts);
            points.chunk_by_mut(|a, b| a.program == b.program).for_each(mark_steps);
            if let Some(key) = &self.label
                && points.iter().all(|point| point.amount.is_none())
            {
                return Err(no_such_label(key));
            }
            let shown_runs: u64 = points.iter().map(|point| point.runs).sum();
            let unlabelled_runs = question.newest().runs.len() as u64 - shown_runs;
            let table = answers::trend(&points, question.measure, true, false);
            Ok(Series { about: question.about, points, unlabelled_runs, table })
        })
    }

    /// By run. A run that has the function but did not measure it is left out.
    fn amounts(
        &self,
        question: &Question<'_>,
        function: Option<&str>,
    ) -> Result<BTreeMap<i64, u64>> {
        let selected = question.newest();
        let Some(typed) = function else { return question.totals(selected) };
        let mut amounts = BTreeMap::from_iter(selected.runs.iter().map(|run| (run.id, 0)));
        let function = question.function(typed)?;
        question.for_each_cost(selected, self.by, Some(&function), |run_id, _, amount| {
            match amount {
                Some(amount) => amounts.insert(run_id, amount),
                None => amounts.remove(&run_id),
            };
        })?;
        Ok(amounts)
    }
}

/// The runs in order of time, each with its number among the dumps of its process. Those follow
/// each other in the process's own order, whenever they were ingested.
fn in_order(selected: &Selected) -> Vec<(&SelectedRun, usize)> {
    let mut processes = IndexMap::<_, Vec<&SelectedRun>>::new();
    for run in &selected.runs {
        processes.entry(run.run.process().ok_or(run.id)).or_default().push(run);
    }
    let mut processes = Vec::from_iter(processes.into_values());
    for dumps in &mut processes {
        dumps.sort_by_key(|it| (it.run.recording.dump.as_ref().map(|dump| dump.order), it.id));
    }
    processes.sort_by_cached_key(|dumps| {
        (dumps.iter().map(|it| it.run.time).min(), dumps.iter().map(|it| it.id).min())
    });
    processes.into_iter().flat_map(|dumps| dumps.into_iter().zip(0..)).collect()
}

/// Program by program, each in order of time. Their steps are not marked yet.
fn points(selected: &Selected, label: Option<&str>, amounts: &BTreeMap<i64, u64>) -> Vec<Point> {
    let mut groups = IndexMap::<_, Vec<&SelectedRun>>::new();
    for (run, dump) in in_order(selected) {
        let program = run.run.program.as_deref();
        let key = match label {
            None => Some(PointKey::Dump(run.recording_key(), dump)),
            Some("program") => program.map(PointKey::Label),
            Some(key) => run.run.labels.get(key).map(|value| PointKey::Label(value)),
        };
        if let Some(key) = key {
            groups.entry((program, key)).or_default().push(run);
        }
    }
    groups.sort_by_cached_key(|(program, _), _| (program.is_none(), *program));
    let points = groups.into_iter().map(|((program, key), runs)| {
        let measured = runs.iter().filter(|run| amounts.contains_key(&run.id));
        let recordings = BTreeSet::from_iter(measured.clone().map(|run| run.recording_key()));
        let sum = measured.map(|run| amounts[&run.id]).fold(0, u64::saturating_add);
        Point {
            program: program.map(str::to_owned),
            run_id: runs[0].id,
            time: runs.iter().map(|it| it.run.time).fold(runs[0].run.time, Ord::min).to_string(),
            label: if let PointKey::Label(value) = key { Some(value.to_owned()) } else { None },
            runs: runs.len() as u64,
            amount: clamped(sum).checked_div(recordings.len() as i64),
            change: None,
            is_largest_step: false,
            new_level: None,
        }
    });
    points.collect()
}

/// Fills in the changes, the largest step and the new levels of one program's points.
fn mark_steps(line: &mut [Point]) {
    let mut previous = None;
    for point in &mut *line {
        point.change = point.amount.zip(previous).map(|(amount, previous)| amount - previous);
        previous = point.amount;
    }
    let steps = line.iter_mut().filter(|point| point.change.is_some_and(|change| change != 0));
    if let Some(largest) = steps.min_by_key(|point| Reverse(point.change.map(i64::unsigned_abs))) {
        largest.is_largest_step = true;
    }
    let levels = levels::starts(&Vec::from_iter(line.iter().filter_map(|point| point.amount)));
    for (point, level) in line.iter_mut().filter(|point| point.amount.is_some()).zip(levels) {
        point.new_level = level;
    }
}
