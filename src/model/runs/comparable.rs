//! Checks that runs were recorded alike, so that their figures can be compared or added up.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::recording::RATE_LABEL;
use super::run_ids::name_runs;
use super::selection::Selected;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::profilers::{BUILTIN, HEAPTRACK};
use crate::model::sample::event::{DELAY, EventIdentity, WAITS};

/// The event of a coarse run that does not say which clock it sampled, as pprof's files do not.
const UNKNOWN_CLOCK: &str = "time";

/// What a coarse run's samples count.
fn event(run: &Run) -> Option<&str> {
    match run.recording.event.as_deref() {
        _ if !run.recording.is_coarse => None,
        None | Some("cpu" | "samples") => Some(UNKNOWN_CLOCK),
        // Both are the kernel's timer.
        Some("task-clock") => Some("cpu-clock"),
        Some("task-clock:u") => Some("cpu-clock:u"),
        event => event,
    }
}

/// Whether two runs are of one kind, and their samples count the same thing.
#[cfg(feature = "cli")]
pub fn count_alike(first: &Run, second: &Run) -> bool {
    let is_clock =
        |run| event(run).is_some_and(|it| it == UNKNOWN_CLOCK || EventIdentity::of(it).is_clock());
    first.kind == second.kind
        && (event(first) == event(second) || is_clock(first) && is_clock(second))
}

/// The profiler of a heap run. heaptrack counts as our recorder does, so a history goes on from one
/// to the other. That is not so for Python, whose small objects only the recorder sees.
fn way_of_counting(run: &Run) -> Option<&str> {
    let is_python = run.executable.as_ref().is_some_and(|name| name.starts_with("python"));
    match run.profiler().filter(|_| run.kind == Kind::Heap)? {
        HEAPTRACK if !is_python => Some(BUILTIN),
        profiler => Some(profiler),
    }
}

/// The distinct values that an attribute has among the runs.
fn values<'a>(
    selected: &'a Selected,
    attribute: impl Fn(&'a Run) -> Option<&'a str>,
) -> BTreeSet<&'a str> {
    selected.runs.iter().filter_map(|it| attribute(&it.run)).collect()
}

/// Each side's values of an attribute, as text, if both sides have some and they differ.
fn differing_values<'a>(
    sides: [&'a Selected; 2],
    attribute: impl Fn(&'a Run) -> Option<&'a str>,
) -> Option<[String; 2]> {
    let [old, new] = sides.map(|side| values(side, &attribute));
    let differ = old != new && !old.is_empty() && !new.is_empty();
    differ.then(|| [old, new].map(|values| Vec::from_iter(values).join(" and ")))
}

/// A warning if the coarse runs among these count different things.
pub fn mixed_events(selections: &[&Selected]) -> Option<Warning> {
    let mut events = BTreeSet::from_iter(selections.iter().flat_map(|side| values(side, event)));
    if events.iter().any(|event| EventIdentity::of(event).is_clock()) {
        events.remove(UNKNOWN_CLOCK);
    }
    // An empty profile of waiting does not tell which it is.
    if events.iter().any(|event| WAITS.contains(event)) {
        events.remove(DELAY);
    }
    let other =
        events.iter().rfind(|event| **event != UNKNOWN_CLOCK).filter(|_| events.len() > 1)?;
    Some(Warning::new(
        format!(
            "the samples count different things: {}",
            Vec::from_iter(events.clone()).join(" and ")
        ),
        format!("select event={other}, or event!={other}"),
    ))
}

/// A warning if one program has heap runs of several profilers.
pub fn mixed_profilers(selected: &Selected) -> Option<Warning> {
    let mut of_programs = BTreeMap::<_, Vec<&Run>>::new();
    for run in selected.runs.iter().map(|it| &it.run).filter(|run| run.kind == Kind::Heap) {
        of_programs.entry(&run.program).or_default().push(run);
    }
    let mixed = of_programs.into_values().find(|runs| {
        BTreeSet::from_iter(runs.iter().filter_map(|run| way_of_counting(run))).len() > 1
    })?;
    let profilers = BTreeSet::from_iter(mixed.into_iter().filter_map(Run::profiler));
    let profilers = Vec::from_iter(profilers).join(" and ");
    Some(Warning::new(
        format!("a step may be only a change of profiler, as {profilers} do not count alike"),
        "select one with profiler=NAME",
    ))
}

/// A warning if new runs have a failing exit status that no old run has.
pub fn new_failures(old: &Selected, new: &Selected) -> Option<Warning> {
    let status = |run: &Run| run.recording.process.exit_status;
    let usual = BTreeSet::from_iter(old.runs.iter().filter_map(|it| status(&it.run)));
    let failed = new
        .runs
        .iter()
        .filter(|it| status(&it.run).is_some_and(|status| status != 0 && !usual.contains(&status)));
    let ids = BTreeSet::from_iter(failed.map(|it| it.id));
    (!ids.is_empty()).then(|| {
        Warning::new(
            format!("the command of {} failed, so it may have done less work", name_runs(ids)),
            "the view `runs` has its `exit_status`",
        )
    })
}

/// Fails if there are such runs although an old command succeeded.
pub fn check_no_new_failures(old: &Selected, new: &Selected) -> Result<()> {
    let has_succeeded = old.runs.iter().any(|it| it.run.recording.process.exit_status == Some(0));
    match new_failures(old, new).filter(|_| has_succeeded) {
        None => Ok(()),
        Some(failures) => Err(Error::refused(
            ErrorKind::Selection,
            failures.to_string(),
            "fix the command and record it again; to accept the failure, add `Check::allow_failed`",
        )),
    }
}

/// A warning about the first difference in how the sides were recorded that could look like a
/// change in `measure`, or hide one.
pub fn difference(old: &Selected, new: &Selected, measure: Option<Measure>) -> Option<Warning> {
    let sides = [old, new];
    // Profilers count differently. For example, jemalloc rounds sizes up. heaptrack's file tells
    // blocks apart only by size and stack, so it can have twice the recorder's temporary ones.
    if (measure == Some(Measure::Temporary) || differing_values(sides, way_of_counting).is_some())
        && let Some([old, new]) = differing_values(sides, Run::profiler)
    {
        return Some(Warning::new(
            format!("this compares {old} with {new}, which do not count alike"),
            "add profiler=NAME to both selectors",
        ));
    }
    if differing_values(sides, |run| run.attribute("coarse")).is_some() {
        return Some(Warning::new(
            "only one side has coarse runs, which count time and not executions",
            "add coarse=yes or coarse=no to both selectors",
        ));
    }
    if let Some(warning) = differing_values(sides, event).and_then(|_| mixed_events(&sides)) {
        return Some(warning);
    }
    // Each sample counts as 1, so a higher rate looks like more work.
    if measure == Some(Measure::Samples)
        && let Some([old, new]) = differing_values(sides, |run| run.attribute(RATE_LABEL))
    {
        return Some(Warning::new(
            format!("the runs were sampled at {old} and {new}, so equal work has unequal counts"),
            format!("record at one rate, or add {RATE_LABEL}={new} to both selectors"),
        ));
    }
    if let Some([old, new]) = differing_values(sides, |run| run.recording.unwinder.as_deref()) {
        return Some(Warning::new(
            format!(
                "the old stacks are from the unwinder {old} and the new from {new}, so their owners differ"
            ),
            format!("record both alike, or add unwinder={new} to both selectors"),
        ));
    }
    let suppressions = differing_values(sides, |run| run.recording.suppressions.as_deref());
    suppressions.filter(|_| measure == Some(Measure::Live)).map(|_| {
        Warning::new(
            "the sides were stored with different suppressions, so their leaks do not compare",
            "record both with the same ones; the column `suppressions` of the view `runs` has them",
        )
    })
}

const CHOOSE_COARSE: &str = "choose one sort with the selector coarse=yes or coarse=no";

/// The ids of the sample runs that are coarse, or of those that are not.
fn sample_run_ids(selected: &Selected, is_coarse: bool) -> Vec<i64> {
    let samples = selected.runs.iter().filter(|it| it.run.kind == Kind::Sample);
    samples.filter(|it| it.run.recording.is_coarse == is_coarse).map(|it| it.id).collect()
}

/// Fails if coarse runs are selected with other sample runs, since the first count time and the
/// others executions. If the user asked to mix them, it only warns.
pub fn check_coarse_apart(selected: &mut Selected, was_asked: bool) -> Result<()> {
    selected.warnings.extend(mixed_events(&[selected]));
    let (coarse, others) = (sample_run_ids(selected, true), sample_run_ids(selected, false));
    if coarse.is_empty() || others.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "the coarse {}, without branch records, and the sample {} count different things",
        name_runs(coarse),
        name_runs(others)
    );
    if was_asked {
        selected.warnings.push(Warning::new(problem, CHOOSE_COARSE));
        return Ok(());
    }
    let hint = format!(
        "{CHOOSE_COARSE}; to add them up all the same, select `all`, and for a compiler add \
         `SampleOptions::mix_coarse`"
    );
    Err(Error::refused(ErrorKind::Selection, problem, hint))
}
