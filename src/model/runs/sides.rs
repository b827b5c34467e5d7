//! The old and the new side of a comparison: which runs each takes, and which are compared with which.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::retention::no_such_label;
use super::run_ids::name_runs;
use super::selection::{Selected, Selection, of_kind};
use super::selector::{COMMIT, RunWithId, Selector, latest_first, latest_of_each_program};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::printed_name::UNKNOWN;

const PROGRAM: &str = "program";

/// Two selections to compare.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub old: &'a Selection,
    pub new: &'a Selection,
    /// The key of a label. If it is given, there is one pair for each value of the label.
    pub pair_by: Option<&'a str>,
    pub programs: Programs,
    /// Whether `previous` compares each value's last two recordings even if both are old.
    pub allows_old_pairs: bool,
}

/// How the programs of the sides are matched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Programs {
    /// All programs of a side are added up.
    Together,
    /// Each program is compared separately. But if each side has just one program, those two are
    /// compared even if their names differ.
    ApartIfSeveral,
    /// Each program is compared separately.
    Apart,
}

/// Runs that are compared with each other. Either side may be empty.
pub struct Pair {
    /// Such as `workload=large,program=app`. Empty if it is the only pair and needs no name.
    pub name: String,
    pub old: Selected,
    pub new: Selected,
}

impl Pair {
    pub fn empty_side(&self) -> Option<&'static str> {
        let sides = [("old", &self.old), ("new", &self.new)];
        sides.into_iter().find(|(_, side)| side.runs.is_empty()).map(|(name, _)| name)
    }

    /// Whether the new side lacks the program, or one of several that Cargo gave its name.
    pub fn is_missing_from_new(&self) -> bool {
        self.new.runs.is_empty() || cargo_builds(&self.new) < cargo_builds(&self.old)
    }
}

/// The most files with different Cargo hashes that were recorded under one name at one commit, as
/// the tests of a package's library and of its binary are. It is at least 1.
fn cargo_builds(side: &Selected) -> usize {
    let mut files = BTreeMap::<_, BTreeSet<&str>>::new();
    for run in side.runs.iter().map(|it| &it.run).filter(|run| run.labels.contains_key(COMMIT)) {
        let hashed = run.executable.as_deref().filter(|_| run.has_cargo_hash());
        files.entry((&run.program, &run.labels)).or_default().extend(hashed);
    }
    files.values().map(BTreeSet::len).fold(1, usize::max)
}

/// Lets `latest` and `previous` count only counter runs if the `newest` are those, and else only
/// the other runs. If a selection would then match nothing, all runs stay.
pub fn keep_counters_apart(
    runs: &mut BTreeMap<i64, Run>,
    newest: &Selected,
    selections: &[&Selection],
) {
    let wants_counters = newest.runs.iter().all(|it| it.run.kind == Kind::Counter);
    let is_kept = |run: &Run| (run.kind == Kind::Counter) == wants_counters;
    if runs.values().all(is_kept) {
        return;
    }
    let mut kept = runs.clone();
    kept.retain(|_, run| is_kept(run));
    let can_do_with_kept = |selection: &&Selection| {
        selection.counts_recordings() && selection.resolve_among(&kept, None).is_ok()
    };
    if selections.iter().all(can_do_with_kept) {
        *runs = kept;
    }
}

pub struct Pairs {
    pub pairs: Vec<Pair>,
    pub warnings: Vec<Warning>,
}

impl<'a> Sides<'a> {
    pub fn as_wholes(old: &'a Selection, new: &'a Selection) -> Self {
        Self { old, new, pair_by: None, programs: Programs::Together, allows_old_pairs: true }
    }

    /// Splits the sides into pairs. Fails if a side matches no run, or if all runs of the old side
    /// are on the new side too.
    pub fn pair(&self, all: &BTreeMap<i64, Run>, kind: Option<Kind>) -> Result<Pairs> {
        let all_old = self.old.resolve_among(all, kind);
        let mut warnings = all_old.map_err(|error| self.blame_new_history(all, error))?.warnings;
        let all_new = self.new.resolve_among(all, kind)?;
        warnings.extend(all_new.warnings.iter().cloned());
        // `latest` on the old side must not stop at a run of the other kind.
        let mut runs = of_kind(all, kind.or(Selected::common_kind([&all_new]).ok()));
        if !self.matches_old(&runs) {
            runs = of_kind(all, kind);
        }

        let (old, new) = self.pick(&runs);
        let mut pairs = Vec::new();
        let Some(key) = self.pair_by else {
            if old.is_empty() {
                return Err(no_old_run_is_left(&new));
            }
            self.add_pairs(&mut pairs, None, old, new);
            return Ok(Pairs { pairs, warnings });
        };

        let unlabelled = old.iter().chain(&new).filter(|(_, run)| run.attribute(key).is_none());
        let unlabelled = BTreeSet::from_iter(unlabelled.map(|(id, _)| *id));
        if !unlabelled.is_empty() {
            let problem = format!("left out {}, without a label `{key}`", name_runs(unlabelled));
            warnings.push(Warning::new(problem, "`memprof-db label add` adds one"));
        }
        let groups = by_attribute(&runs, key);
        if groups.is_empty() {
            return Err(no_such_label(key));
        }
        for (value, runs) in groups {
            let mut new_of_value = self.pick_new(&runs);
            if self.found_only_old_runs(&new, &new_of_value) {
                new_of_value.clear();
            }
            let old_of_value = self.pick_old(&runs, &new_of_value);
            self.add_pairs(&mut pairs, Some(format!("{key}={value}")), old_of_value, new_of_value);
        }
        Ok(Pairs { pairs, warnings })
    }

    /// Adds to the `error` of the old side, if the new side is all that there is.
    fn blame_new_history(&self, all: &BTreeMap<i64, Run>, error: Error) -> Error {
        if !self.new.resolve_among(all, None).is_ok_and(|new| new.runs.len() == all.len()) {
            return error;
        }
        let problem = format!("{error}; the history has only the new side, and no baseline yet");
        Error::refused(ErrorKind::Selection, problem, error.hint())
    }

    /// Whether the old side matches any of `runs`, before its recordings are counted.
    fn matches_old(&self, runs: &[RunWithId<'_>]) -> bool {
        self.old.selectors().iter().any(|selector| !selector.matching(runs).is_empty())
    }

    fn pick<'r>(&self, runs: &[RunWithId<'r>]) -> (Vec<RunWithId<'r>>, Vec<RunWithId<'r>>) {
        let new = self.pick_new(runs);
        (self.pick_old(runs, &new), new)
    }

    fn pick_new<'r>(&self, runs: &[RunWithId<'r>]) -> Vec<RunWithId<'r>> {
        let pick = |selector: &Selector| {
            if selector.is_latest() {
                latest_of_each_program(&selector.matching(runs))
            } else {
                selector.pick(runs)
            }
        };
        self.new.selectors().iter().flat_map(pick).collect()
    }

    /// The new side's runs are taken out before recordings are counted.
    fn pick_old<'r>(&self, runs: &[RunWithId<'r>], new: &[RunWithId<'r>]) -> Vec<RunWithId<'r>> {
        let new = BTreeSet::from_iter(new.iter().map(|(id, _)| *id));
        let is_new = |(id, _): &RunWithId<'_>| new.contains(id);
        let pick = |selector: &Selector| {
            let mut matching = selector.matching(runs);
            // `previous` skips the latest recording. If that is on the new side, it is removed
            // below, so `previous` is the latest of the rest. An empty new side has none to skip.
            let is_latest_left = selector.is_latest()
                || selector.is_previous()
                    && (new.is_empty()
                        || latest_first(&matching)
                            .first()
                            .is_some_and(|runs| runs.iter().all(is_new)));
            matching.retain(|run| !is_new(run));
            if is_latest_left {
                latest_of_each_program(&matching)
            } else {
                selector.pick(&matching)
            }
        };
        self.old.selectors().iter().flat_map(pick).collect()
    }

    /// Whether `latest` has fallen back to old runs because no new run has this value of the label.
    /// `of_value` is what the new side picks among the runs with the value, and `overall` what it
    /// picks among all runs.
    fn found_only_old_runs(&self, overall: &[RunWithId<'_>], of_value: &[RunWithId<'_>]) -> bool {
        let has_previous = self.old.selectors().iter().any(Selector::is_previous);
        if !self.new.counts_recordings() || has_previous && self.allows_old_pairs {
            return false;
        }
        let [newest, found] = [overall, of_value].map(|runs| {
            BTreeSet::from_iter(runs.iter().filter_map(|(_, run)| run.labels.get(COMMIT)))
        });
        let is_of_other_commit = self.new.selectors().iter().all(Selector::is_latest)
            && !newest.is_empty()
            && newest.is_disjoint(&found);
        is_of_other_commit || self.matches_old(of_value) && !self.matches_old(overall)
    }

    fn add_pairs(
        &self,
        pairs: &mut Vec<Pair>,
        label: Option<String>,
        old: Vec<RunWithId<'_>>,
        new: Vec<RunWithId<'_>>,
    ) {
        if old.is_empty() && new.is_empty() {
            return;
        }
        let selected = |runs, selection: &Selection| Selected {
            counts_recordings: selection.counts_recordings(),
            ..Selected::of_recordings(runs)
        };
        let mut add = |name, old, new| {
            pairs.push(Pair { name, old: selected(old, self.old), new: selected(new, self.new) });
        };
        let programs = by_program(&old, &new);
        let counts = [&old, &new].map(|runs| {
            let programs = runs.iter().map(|(_, run)| Program::of(run));
            BTreeSet::from_iter(programs.filter(|it| it.name.is_some())).len()
        });
        let is_one_whole = match self.programs {
            Programs::Together => true,
            Programs::ApartIfSeveral if counts == [1, 1] => true,
            // Imported profiles name no program, so a side of only those could be of any.
            _ => programs.len() == 1 || counts.contains(&0),
        };
        if is_one_whole {
            return add(label.unwrap_or_default(), old, new);
        }
        let binaries = BTreeSet::from_iter(programs.keys().copied().filter(|it| !it.is_cargo_test));
        for (program, [old, new]) in programs {
            let shares_name = binaries.contains(&Program { is_cargo_test: false, ..program });
            let hash = if program.is_cargo_test && shares_name { "-*" } else { "" };
            let program = format!("{PROGRAM}={}{hash}", program.name.unwrap_or(UNKNOWN));
            let terms = Vec::from_iter(label.iter().cloned().chain([program]));
            add(terms.join(","), old, new);
        }
    }
}

fn by_attribute<'r>(runs: &[RunWithId<'r>], key: &str) -> BTreeMap<&'r str, Vec<RunWithId<'r>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &(id, run) in runs {
        if let Some(value) = run.attribute(key) {
            groups.entry(value).or_default().push((id, run));
        }
    }
    groups
}

/// Cargo names a package's tests after its binary, but they are other programs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Program<'r> {
    name: Option<&'r str>,
    is_cargo_test: bool,
}

impl<'r> Program<'r> {
    fn of(run: &'r Run) -> Self {
        Self { name: run.program.as_deref(), is_cargo_test: run.has_cargo_hash() }
    }
}

/// The old and the new runs of each program.
fn by_program<'r>(
    old: &[RunWithId<'r>],
    new: &[RunWithId<'r>],
) -> BTreeMap<Program<'r>, [Vec<RunWithId<'r>>; 2]> {
    let mut programs = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, (runs, others)) in [(old, new), (new, old)].into_iter().enumerate() {
        let other_names = BTreeSet::from_iter(others.iter().map(|(_, run)| &run.program));
        let by_file = BTreeMap::from_iter(others.iter().map(|(_, run)| (&run.executable, run)));
        for &(id, run) in runs {
            // Some profiles know only the file, such as `python3.11` for `python3`.
            let namesake =
                by_file.get(&run.program).filter(|_| !other_names.contains(&run.program));
            let named = namesake.filter(|_| run.program.is_some()).map_or(run, |other| *other);
            programs.entry(Program::of(named)).or_default()[side].push((id, run));
        }
    }
    programs
}

fn no_old_run_is_left(new: &[RunWithId<'_>]) -> Error {
    let ids = BTreeSet::from_iter(new.iter().map(|(id, _)| *id));
    Error::refused(
        ErrorKind::Selection,
        format!("no old run is left once the new side, {}, is taken out", name_runs(ids)),
        "a run is never compared with itself; record a baseline first, or select another",
    )
}
