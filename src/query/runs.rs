//! Chooses the runs and the measure of a question, from the public views that every engine has.
//!
//! It also warns of selections that give an answer, but probably not the one that the user meant.

use std::collections::{BTreeMap, BTreeSet};

use super::{Engine, Session};
use indexmap::IndexSet;

use super::named::Kinds;
use super::rows::NamedRow;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::counter::style::Style;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::runs::run_ids::{id_ranges, name_runs};
use crate::model::runs::selection::{Selected, Selection};
use crate::model::runs::sides::keep_counters_apart;
use crate::model::runs::{Run, comparable};
use crate::model::time::Time;
use crate::warehouse::Warehouse;
use crate::warehouse::runs::measured::{Coverage, Recorded, choose, keep_runs_with_measure};

/// Every run, by its id.
pub fn all(engine: &dyn Engine) -> Result<BTreeMap<i64, Run>> {
    if let Some(runs) = engine.cache().and_then(Warehouse::runs_of_folder) {
        return Ok(runs);
    }
    let listed = engine.table("SELECT * FROM runs")?;
    let mut runs: BTreeMap<i64, Run> =
        listed.named_rows().filter_map(|row| row.integer("run_id").zip(read_run(row))).collect();
    for row in engine.table("SELECT * FROM run_labels")?.named_rows() {
        if let Some(run) = row.integer("run_id").and_then(|id| runs.get_mut(&id)) {
            run.labels.extend(row.string("key").zip(row.string("value")));
        }
    }
    Ok(runs)
}

fn read_run(row: NamedRow<'_>) -> Option<Run> {
    Run::from_columns(
        row.string("time")?.parse::<Time>().ok()?,
        row.integer("recording_id").map(|id| id.to_string()),
        |column| row.string(column),
        |column| row.integer(column),
    )
}

pub fn resolve(selection: &Selection, kinds: Kinds, runs: &BTreeMap<i64, Run>) -> Result<Selected> {
    match kinds {
        Kinds::Only(kind) => selection.resolve_among(runs, Some(kind)),
        Kinds::Either if selection.is_implicit() => {
            selection.resolve_among(runs, runs.values().map(|run| run.kind).min())
        }
        Kinds::Both if selection.is_implicit() && runs.is_empty() => Ok(Selected::default()),
        Kinds::Either | Kinds::Both => selection.resolve_among(runs, None),
    }
}

/// What the last `record` or `ingest` stored, among the runs of the wanted kind. A folder keeps no
/// log of those, and gives its latest recording.
fn last_stored(engine: &dyn Engine, kinds: Kinds, runs: &BTreeMap<i64, Run>) -> Result<Selected> {
    let kind = if let Kinds::Only(kind) = kinds { Some(kind) } else { None };
    let is_wanted = |run: &Run| kind.is_none_or(|kind| run.kind == kind);
    let Some((last_id, last)) = runs.iter().rfind(|(_, run)| is_wanted(run)) else {
        return Selection::default().resolve_among(runs, kind);
    };
    let job = engine.run_ids(&format!(
        "SELECT run_id FROM ingest_log WHERE outcome = 'stored' AND job_id =
           (SELECT max(job_id) FROM ingest_log WHERE outcome = 'stored' AND run_id = {last_id})"
    ))?;
    if job.is_empty() {
        let mut latest = Selection::default();
        latest.add("latest".parse()?);
        return latest.resolve_among(runs, kind);
    }
    // `record` stores its processes in several jobs, if their binaries differ.
    let is_other_process = |id: i64, run: &Run| {
        run.recording_key(id) == last.recording_key(*last_id)
            && (run.process().is_none() || run.process() != last.process())
    };
    let all = runs.iter().map(|(id, run)| (*id, run));
    let mut stored =
        Vec::from_iter(all.filter(|(id, run)| {
            is_wanted(run) && (job.contains(id) || is_other_process(*id, run))
        }));
    let first_kind = stored.iter().map(|(_, run)| run.kind).min();
    stored.retain(|(_, run)| Some(run.kind) == first_kind);
    Ok(Selected::of_recordings(stored))
}

fn recorded(engine: &dyn Engine, sql: &str) -> Result<Vec<Recorded>> {
    let table = engine.table(sql)?;
    let rows = table.named_rows().filter_map(|row| {
        let (name, unit) = (row.string("measure")?, row.string("unit")?);
        Some(Recorded::new(row.integer("run_id")?, &name, &unit, row.integer("is_default")? != 0))
    });
    Ok(rows.collect())
}

/// As [`recorded`], for runs that a cache may not have fetched.
fn recorded_by_any(engine: &dyn Engine, sql: &str) -> Result<Vec<Recorded>> {
    engine.list_runs()?;
    recorded(engine, sql)
}

/// The kind of the runs that can have a measure. Fails if it is a name that no run at all has.
pub fn kind_of(engine: &dyn Engine, measure: Measure) -> Result<Kind> {
    if let Measure::Other(_) = measure {
        let sql = "SELECT min(run_id) AS run_id, measure, unit, 0 AS is_default FROM measured_runs
                   GROUP BY measure, unit";
        let known = recorded_by_any(engine, sql)?;
        if known.iter().all(|it| it.measure.name() != measure.name()) {
            return Err(measure.unknown(known.iter().map(|it| it.measure)));
        }
    }
    Ok(measure.kind())
}

/// The kinds of run that a question with this measure may be about.
pub fn kinds_for(engine: &dyn Engine, measure: Option<Measure>) -> Result<Kinds> {
    measure.map_or(Ok(Kinds::Either), |measure| kind_of(engine, measure).map(Kinds::Only))
}

/// The runs that `selections` pick from, of which the last is the newest. A history may hold CPU,
/// goroutine and mutex profiles side by side, and a question is about those with one measure.
pub fn candidates(
    engine: &dyn Engine,
    typed: Option<Measure>,
    kinds: Kinds,
    selections: &[&Selection],
) -> Result<BTreeMap<i64, Run>> {
    let mut runs = all(engine)?;
    // Runs that the user has listed are not dropped in silence, but left out with a warning.
    let are_listed =
        matches!(selections, [only] if !only.is_implicit() && !only.counts_recordings());
    if let Some(last) = selections.last().filter(|_| typed.is_some() || !are_listed) {
        // `previous` comes before `latest`, and so has its measure. A selector that matches nothing
        // is reported when the runs are picked.
        let newest = resolve(&last.latest_for_previous(), kinds, &runs).unwrap_or_default();
        keep_runs_with_measure(&mut runs, typed, &newest, selections, |sql| {
            recorded_by_any(engine, sql)
        })?;
        if typed.is_none() {
            keep_counters_apart(&mut runs, &newest, selections);
        }
    }
    Ok(runs)
}

/// As [`last_stored`], of the runs with one measure.
pub fn last_stored_with(engine: &dyn Engine, typed: Option<Measure>) -> Result<Selected> {
    let (kinds, mut runs) = (kinds_for(engine, typed)?, all(engine)?);
    let newest = last_stored(engine, kinds, &runs)?;
    if newest.runs.iter().all(|it| it.run.kind != Kind::Sample) {
        return Ok(newest);
    }
    let any = Selection::default();
    keep_runs_with_measure(&mut runs, typed, &newest, &[&any], |sql| recorded_by_any(engine, sql))?;
    last_stored(engine, Kinds::Only(Kind::Sample), &runs)
}

impl Session {
    /// As [`candidates`].
    pub(crate) fn runs_for(
        &self,
        measure: Option<Measure>,
        selections: &[&Selection],
    ) -> Result<BTreeMap<i64, Run>> {
        candidates(&*self.engine, measure, kinds_for(&*self.engine, measure)?, selections)
    }

    /// The measures that any of these runs has, and of those the usual one for sample runs.
    pub(crate) fn measures_of(
        &self,
        selected: &Selected,
    ) -> Result<(Vec<Measure>, Option<Measure>)> {
        let recorded = recorded_by_any(&*self.engine, &Recorded::sql(&[selected]))?;
        let usual = choose(None, Kind::Sample, &[selected], &recorded).ok();
        let measures = IndexSet::<Measure>::from_iter(recorded.iter().map(|it| it.measure));
        Ok((Vec::from_iter(measures), usual.filter(|_| recorded.iter().any(|it| it.is_default))))
    }
}

/// Chooses a measure unless one was typed, and leaves out the runs that lack it.
pub fn settle_measure(
    engine: &dyn Engine,
    typed: Option<Measure>,
    kind: Kind,
    selections: &mut [Selected],
) -> Result<Measure> {
    let run_ids = |sql: &str| engine.run_ids(sql);
    let sides = Vec::from_iter(&*selections);
    let measure = choose(typed, kind, &sides, &recorded(engine, &Recorded::sql(&sides))?)?;
    for selected in selections {
        Coverage::find(measure, selected, run_ids)?.leave_out_lacking(selected)?;
    }
    Ok(measure)
}

/// Does nothing unless there are two selections.
pub fn warn_of_sides(selections: &mut [Selected], measure: Option<Measure>) {
    warn_of_equal_sides(selections);
    warn_of_other_programs(selections);
    // A query that takes heap runs and CPU runs does not compare their figures.
    if let [old, new] = selections
        && Selected::common_kind([&*old, &*new]).is_ok()
    {
        new.warnings.extend(comparable::difference(old, new, measure));
    }
}

/// For runs that are added up. A program's owners hold nothing in the runs of other programs, so a
/// mean over them all makes every owner look smaller.
pub fn warn_of_programs(measure: Measure, selected: &mut Selected) {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    let in_each_recording = |program: &&str| {
        let runs = selected.runs.iter().filter(|it| it.run.program.as_deref() == Some(program));
        BTreeSet::from_iter(runs.map(|it| it.recording_key())).len() == selected.recordings()
    };
    if let [first, _, ..] = &programs[..]
        && measure.is_averaged()
        && !programs.iter().all(in_each_recording)
    {
        let warning = Warning::new(
            format!(
                "{measure} is a mean over the runs of several programs: {}",
                programs.join(", ")
            ),
            format!("choose one with a selector such as program={first}"),
        );
        selected.warnings.push(warning);
    }
}

fn warn_of_equal_sides(selections: &mut [Selected]) {
    if let [old, new] = selections
        && old.run_ids() == new.run_ids()
    {
        new.warnings.push(Warning::new(
            format!("both sides are the same runs, {}", id_ranges(old.run_ids())),
            "select the later side by a label of its own, or the earlier with `previous`",
        ));
    }
}

fn warn_of_other_programs(selections: &mut [Selected]) {
    let [old, new] = selections else { return };
    let [before, after] = [&*old, &*new].map(|side| side.distinct(|run| &run.program));
    if let (Some(first), Some(second)) = (before.first(), after.first())
        && before.is_disjoint(&after)
        && before.is_disjoint(&new.distinct(|run| &run.executable))
        && after.is_disjoint(&old.distinct(|run| &run.executable))
    {
        let warning = Warning::new(
            format!("this compares the program {first} with {second}"),
            "unless it was renamed, add program=NAME to both selectors",
        );
        new.warnings.push(warning);
    }
}

/// Fails if one side has a style of counters that the other lacks, since the same work would
/// then seem to have changed.
pub fn check_instrumented_alike(engine: &dyn Engine, old: &Selected, new: &Selected) -> Result<()> {
    let table = engine.table("SELECT run_id, style FROM _counter_totals")?;
    let styles = table.named_rows().filter_map(|row| {
        Some((row.integer("run_id")?, Style::from_bits(row.integer("style")?.cast_unsigned())))
    });
    let styles = BTreeMap::from_iter(styles);
    let [old, new] = [old, new].map(|side| {
        Vec::from_iter(side.runs.iter().filter_map(|run| Some((run.id, *styles.get(&run.id)?))))
    });
    for (side, others) in [(&old, &new), (&new, &old)] {
        for &(id, style) in side {
            let differences = others.iter().map(|(_, other)| style.difference_in_counts(*other));
            // It is `None` as soon as one of the others is alike.
            if let Some([kinds, ..]) = differences.collect::<Option<Vec<_>>>().as_deref() {
                let others = name_runs(others.iter().map(|(id, _)| *id));
                return Err(Error::refused(
                    ErrorKind::Selection,
                    format!(
                        "run {id} cannot be compared with {others}: {kinds} count different things"
                    ),
                    "build both sides with the same flags, and record them again",
                ));
            }
        }
    }
    Ok(())
}
