//! Resolves selectors to weighted runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZeroU64;

use serde::ser::SerializeStruct;

use super::recording::RUNNING_LABEL;
use super::run_ids::name_runs;
use super::selector::{RunWithId, Selector};
use super::{RecordingKey, Run};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::profilers::PERF;

/// Which runs an operation takes: those that any of its selectors picks.
///
/// With no selector, it takes every run of the kind that the operation needs. But `Top`, `Annotate`
/// and `Report` then take what was stored last.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Each with its weight, if one was given.
    selectors: Vec<(Selector, Option<NonZeroU64>)>,
}

impl Selection {
    /// Also takes the runs that `selector` picks.
    pub fn add(&mut self, selector: Selector) {
        self.selectors.push((selector, None));
    }

    /// Also takes the runs that `selector` picks, and counts each `weight` times.
    pub fn add_weighted(&mut self, weight: NonZeroU64, selector: Selector) {
        self.selectors.push((selector, Some(weight)));
    }

    pub(crate) fn of_ids(ids: impl IntoIterator<Item = i64>) -> Self {
        let ids = Vec::from_iter(BTreeSet::from_iter(ids));
        let ranges = ids
            .chunk_by(|a, b| a + 1 == *b)
            .map(|range| Selector::of_ids(range[0]..=range[range.len() - 1]));
        Self { selectors: ranges.map(|selector| (selector, None)).collect() }
    }

    /// Also takes the runs that the selectors of `other` pick.
    pub(crate) fn extend(&mut self, other: &Self) {
        self.selectors.extend_from_slice(&other.selectors);
    }

    /// The runs that either selection takes, without their weights.
    pub(crate) fn or(&self, other: &Self) -> Self {
        if self.is_implicit() || other.is_implicit() {
            return Self::default();
        }
        let both = self.selectors.iter().chain(&other.selectors);
        Self { selectors: both.map(|(selector, _)| (selector.clone(), None)).collect() }
    }

    /// The same, with `latest` in place of `previous`, and without weights.
    pub(crate) fn latest_for_previous(&self) -> Self {
        let selectors = self.selectors.iter().map(|(it, _)| (it.latest_for_previous(), None));
        Self { selectors: selectors.collect() }
    }

    /// For runs of `kind` that go into one file with those of `other`. It lacks the selectors that
    /// are meant for the other kind alone.
    pub(crate) fn beside(&self, all: &BTreeMap<i64, Run>, kind: Kind, other: Kind) -> Self {
        let [own, others] = [kind, other].map(|kind| of_kind(all, Some(kind)));
        let mut rest = self.clone();
        rest.selectors.retain(|(it, _)| !it.pick(&own).is_empty() || it.pick(&others).is_empty());
        if rest.is_implicit() { self.clone() } else { rest }
    }

    /// The selectors, or `all` if there are none.
    pub(super) fn selectors(&self) -> Vec<Selector> {
        if self.is_implicit() {
            return vec![Selector::all()];
        }
        self.selectors.iter().map(|(selector, _)| selector.clone()).collect()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn selectors_mut(&mut self) -> impl Iterator<Item = &mut Selector> {
        self.selectors.iter_mut().map(|(selector, _)| selector)
    }

    /// Whether the user gave no selector.
    pub(crate) fn is_implicit(&self) -> bool {
        self.selectors.is_empty()
    }

    /// As [`Self::resolve_among`], but fails if a `KEY!=VALUE` excludes no run. That is probably a
    /// typo, and would remove every run. It takes no run if none is old enough yet, since a
    /// scheduled job must not fail for that.
    pub(crate) fn resolve_to_remove(&self, all: &BTreeMap<i64, Run>) -> Result<Selected> {
        let runs = of_kind(all, None);
        let is_early =
            |it: &Selector| it.pick(&runs).is_empty() && !it.until_now().pick(&runs).is_empty();
        if self.selectors().iter().all(is_early) {
            return Ok(Selected::default());
        }
        let selected = self.resolve_among(all, None)?;
        match self
            .selectors
            .iter()
            .find_map(|(selector, _)| selector.exclusion_without_effect(&runs))
        {
            None => Ok(selected),
            Some(term) => Err(Error::refused(
                ErrorKind::Selection,
                format!("`{term}` spares no run, so nothing was removed"),
                "check its spelling against `memprof-db runs`; if it is right, leave that term out",
            )),
        }
    }

    /// Picks runs from `all`, or only from those of `kind` if it is given. Fails if no run matches.
    pub(crate) fn resolve_among(
        &self,
        all: &BTreeMap<i64, Run>,
        kind: Option<Kind>,
    ) -> Result<Selected> {
        let candidates = of_kind(all, kind);
        let mut weights = BTreeMap::new();
        let mut unmatched = Vec::new();
        if self.is_implicit() {
            weights.extend(candidates.iter().map(|(id, _)| (*id, None)));
        }
        for (selector, weight) in &self.selectors {
            let picked = selector.pick(&candidates);
            if picked.is_empty() {
                unmatched.push(selector);
            }
            for (id, _) in picked {
                let known = weights.entry(id).or_default();
                *known = agreed_weight(id, *known, *weight)?;
            }
        }

        let a_run = kind.map_or("run".to_owned(), |kind| format!("{kind} run"));
        if weights.is_empty() {
            let problem = if self.is_implicit() {
                format!("there is no {a_run}")
            } else {
                no_match(&a_run, &unmatched)
            };
            return Err(Error::refused(ErrorKind::Selection, problem, list_runs_hint(all)));
        }
        let mut warnings = Vec::new();
        if !unmatched.is_empty() {
            warnings.push(Warning::new(no_match(&a_run, &unmatched), list_runs_hint(all)));
        }
        let runs = weights.into_iter().map(|(id, weight)| SelectedRun {
            id,
            run: all[&id].clone(),
            weight: weight.map_or(1, NonZeroU64::get),
        });
        Ok(Selected { runs: runs.collect(), warnings, counts_recordings: self.counts_recordings() })
    }

    /// The runs that its selectors match, before `latest` and its like count recordings.
    pub(crate) fn matching(&self, all: &BTreeMap<i64, Run>, kind: Option<Kind>) -> Selected {
        let runs = of_kind(all, kind);
        Selected::of_recordings(self.selectors().iter().flat_map(|it| it.matching(&runs)))
    }

    pub(crate) fn counts_recordings(&self) -> bool {
        self.selectors().iter().all(Selector::counts_recordings)
    }
}

/// The runs of `kind`, or every run if it is `None`.
pub(super) fn of_kind(all: &BTreeMap<i64, Run>, kind: Option<Kind>) -> Vec<RunWithId<'_>> {
    let runs = all.iter().map(|(id, run)| (*id, run));
    runs.filter(|(_, run)| kind.is_none_or(|kind| run.kind == kind)).collect()
}

/// Selects exactly the runs that were taken, without their weights.
impl From<&Selected> for Selection {
    fn from(taken: &Selected) -> Self {
        Self::of_ids(taken.run_ids())
    }
}

/// The weight of a run that two selectors pick. Fails if they give different ones.
fn agreed_weight(
    run_id: i64,
    first: Option<NonZeroU64>,
    second: Option<NonZeroU64>,
) -> Result<Option<NonZeroU64>> {
    match (first, second) {
        (Some(first), Some(second)) if first != second => Err(Error::refused(
            ErrorKind::Selection,
            format!("run {run_id} is given both the weight {first} and the weight {second}"),
            "let each run match one `Selection::add_weighted`",
        )),
        _ => Ok(first.or(second)),
    }
}

fn no_match(a_run: &str, selectors: &[&Selector]) -> String {
    let quoted = Vec::from_iter(selectors.iter().map(|selector| format!("`{selector}`")));
    let mut problem = format!("no {a_run} matches {}", quoted.join(" or "));
    if quoted.iter().any(|text| text.contains(',')) {
        problem.push_str(", in which a comma means \"and\"");
    }
    if selectors.iter().any(|selector| selector.is_previous()) {
        problem.push_str("; `previous` counts recordings, and the dumps of a process are one");
    }
    problem
}

/// Says which runs exist.
fn list_runs_hint(runs: &BTreeMap<i64, Run>) -> String {
    if runs.is_empty() {
        return "add runs with `memprof-db ingest`".to_owned();
    }
    let list = by_kind(runs.iter().map(|(id, run)| (*id, run.kind)));
    format!("`memprof-db runs` lists {list}")
}

/// Names runs as in `heap runs 1..3 and sample runs 4`
fn by_kind(runs: impl Iterator<Item = (i64, Kind)>) -> String {
    let mut ids = BTreeMap::<Kind, Vec<i64>>::new();
    for (id, kind) in runs {
        ids.entry(kind).or_default().push(id);
    }
    let lists: Vec<String> =
        ids.into_iter().map(|(kind, ids)| format!("{kind} {}", name_runs(ids))).collect();
    lists.join(" and ")
}

#[derive(Clone, Debug)]
pub(crate) struct SelectedRun {
    pub id: i64,
    pub run: Run,
    pub weight: u64,
}

impl SelectedRun {
    pub fn recording_key(&self) -> RecordingKey<'_> {
        self.run.recording_key(self.id)
    }
}

/// The runs that an operation took. It displays as "3 runs of 1 build".
#[derive(Clone, Debug, Default)]
pub struct Selected {
    /// In ascending order of id.
    pub(crate) runs: Vec<SelectedRun>,
    pub(crate) warnings: Vec<Warning>,
    /// Whether the user asked for recordings, as by `latest`, and not for each of their runs.
    pub(crate) counts_recordings: bool,
}

impl Selected {
    pub(crate) fn of_recordings<'a>(runs: impl IntoIterator<Item = RunWithId<'a>>) -> Self {
        let runs = BTreeMap::from_iter(runs).into_iter();
        let runs = runs.map(|(id, run)| SelectedRun { id, run: run.clone(), weight: 1 });
        Self { runs: runs.collect(), warnings: Vec::new(), counts_recordings: true }
    }

    /// How many recordings the runs are of. A mean divides by this, so a recording's processes add up.
    pub fn recordings(&self) -> usize {
        BTreeSet::from_iter(self.runs.iter().map(SelectedRun::recording_key)).len()
    }

    /// Whether any recording has runs of several processes.
    pub fn has_several_processes(&self) -> bool {
        let processes =
            self.runs.iter().map(|it| (it.recording_key(), it.run.process().ok_or(it.id)));
        BTreeSet::from_iter(processes).len() > self.recordings()
    }

    /// The ids of the runs, in ascending order.
    pub fn run_ids(&self) -> Vec<i64> {
        self.runs.iter().map(|selected| selected.id).collect()
    }

    pub(crate) fn all_run_ids<'a>(selections: impl IntoIterator<Item = &'a Self>) -> Vec<i64> {
        selections.into_iter().flat_map(Self::run_ids).collect()
    }

    /// What the user should know about the operation.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Whether a profiler sampled any of the runs' allocations, so that amounts are estimates.
    pub fn has_estimates(&self) -> bool {
        self.runs.iter().any(|selected| selected.run.recording.sample_period.is_some())
    }

    /// Whether any of the runs is a dump of a process that had not ended.
    pub fn has_running_processes(&self) -> bool {
        self.runs.iter().any(|selected| selected.run.labels.contains_key(RUNNING_LABEL))
    }

    /// Whether perf recorded any of the runs without branch records. Other profilers never have those.
    pub fn has_coarse_runs(&self) -> bool {
        self.runs.iter().any(|it| it.run.recording.is_coarse && it.run.profiler() == Some(PERF))
    }

    /// The one kind that all the runs of these selections have.
    pub(crate) fn common_kind<'a>(selections: impl IntoIterator<Item = &'a Self>) -> Result<Kind> {
        let runs = selections.into_iter().flat_map(|selected| &selected.runs);
        let kinds: BTreeMap<i64, Kind> =
            runs.map(|selected| (selected.id, selected.run.kind)).collect();
        match Vec::from_iter(BTreeSet::from_iter(kinds.values()))[..] {
            [kind] => Ok(*kind),
            _ => Err(Error::refused(
                ErrorKind::Selection,
                format!("{} do not go together", by_kind(kinds.into_iter())),
                "select one kind, for example with kind=heap, kind=sample or kind=counter",
            )),
        }
    }

    /// The distinct values of an attribute, where it is known.
    pub(crate) fn distinct(&self, attribute: impl Fn(&Run) -> &Option<String>) -> BTreeSet<&str> {
        self.runs.iter().filter_map(|selected| attribute(&selected.run).as_deref()).collect()
    }
}

/// It serializes as its `run_ids` and its `warnings`.
impl serde::Serialize for Selected {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Selected", 2)?;
        fields.serialize_field("run_ids", &self.run_ids())?;
        fields.serialize_field("warnings", &self.warnings)?;
        fields.end()
    }
}

impl fmt::Display for Selected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        write!(f, "{} run{}", self.runs.len(), plural(self.runs.len()))?;
        match self.distinct(|run| &run.build_id).len() {
            0 => Ok(()),
            builds => write!(f, " of {builds} build{}", plural(builds)),
        }
    }
}
