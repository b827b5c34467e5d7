//! Keeps a run that lacks a measure from passing for one that cost nothing.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;
use crate::model::measure::{Measure, Unit};
use crate::model::runs::Run;
use crate::model::runs::recording::CUT_SHORT_LABEL;
use crate::model::runs::run_ids::name_runs;
use crate::model::runs::selection::{Selected, Selection};
use crate::model::sample::event::WAITS;
use crate::warehouse::collect_rows;

const HINT: &str = "choose other runs, or another measure";
const IN_PART: &str = " for every stack, so the sums fall short";

/// A measure that a run has recorded.
pub struct Recorded {
    pub run_id: i64,
    pub measure: Measure,
    /// Whether it is the default of a sample run.
    pub is_default: bool,
}

impl Recorded {
    /// A query on either engine, whose columns are the arguments of [`Self::new`].
    pub fn sql(selections: &[&Selected]) -> String {
        format!(
            "SELECT run_id, measure, unit, is_default FROM measured_runs
             WHERE amount IS NOT NULL AND run_id IN ({}) ORDER BY run_id",
            id_list(selections)
        )
    }

    pub fn new(run_id: i64, name: &str, unit: &str, is_default: bool) -> Self {
        let known = Measure::all().find(|it| it.kind() != Kind::Sample && it.name() == name);
        let measure = known.unwrap_or_else(|| Measure::of_profile(name, Unit::named(unit)));
        Self { run_id, measure, is_default }
    }
}

/// The measure that was typed, with the unit that the runs have for it, or else the usual one.
pub fn choose(
    typed: Option<Measure>,
    kind: Kind,
    selections: &[&Selected],
    recorded: &[Recorded],
) -> Result<Measure> {
    let measure = typed.unwrap_or_else(|| usual(kind, selections, recorded));
    if !matches!(measure, Measure::Other(_)) {
        return Ok(measure);
    }
    let mut namesakes = recorded.iter().filter(|it| it.measure.name() == measure.name());
    let Some(first) = namesakes.next() else {
        return Err(measure.unknown(recorded.iter().map(|it| it.measure)));
    };
    let Some(other) = namesakes.find(|it| it.measure != first.measure) else {
        return Ok(first.measure);
    };
    let [first, other] =
        [first, other].map(|it| format!("{} in run {}", it.measure.unit().name(), it.run_id));
    Err(Error::refused(ErrorKind::Selection, format!("{measure} is {first}, but {other}"), HINT))
}

/// The first of the likely measures that each selection has a run with.
fn usual(kind: Kind, selections: &[&Selected], recorded: &[Recorded]) -> Measure {
    if kind == Kind::Counter {
        return Measure::Counts;
    }
    let mut likely = vec![Measure::Bytes, Measure::Live];
    if kind == Kind::Sample {
        likely = defaults(recorded);
        likely.push(Measure::Samples);
        // Rather than leave out the runs that have only counted their samples, count those of all.
        let mut runs = selections.iter().flat_map(|side| &side.runs);
        let counted = runs_with(Measure::Samples, recorded);
        if defaults(recorded).contains(&Measure::Samples) && runs.all(|it| counted.contains(&it.id))
        {
            return Measure::Samples;
        }
    } else if matches!(selections, [old, new] if are_dumps_of_same_processes(old, new)) {
        // From one dump of a process to the next, bytes can only grow.
        likely.reverse();
    }
    let is_in_each = |measure: &&Measure| {
        let having = runs_with(**measure, recorded);
        selections.iter().all(|side| side.runs.iter().any(|run| having.contains(&run.id)))
    };
    let fallback = if kind == Kind::Heap { Measure::Bytes } else { likely[0] };
    likely.iter().find(is_in_each).copied().unwrap_or(fallback)
}

/// The default measures of sample runs. The latest run's comes first, unless another's is CPU time.
fn defaults(recorded: &[Recorded]) -> Vec<Measure> {
    let defaults = recorded.iter().rev().filter(|it| it.is_default).map(|it| it.measure);
    let mut defaults = Vec::from_iter(IndexSet::<Measure>::from_iter(defaults));
    defaults.sort_by_key(|measure| *measure != Measure::Cpu);
    defaults
}

/// It goes by the name, since a typed measure has no unit yet.
fn runs_with(measure: Measure, recorded: &[Recorded]) -> BTreeSet<i64> {
    recorded.iter().filter(|it| it.measure.name() == measure.name()).map(|it| it.run_id).collect()
}

/// Takes the sample runs that lack a measure out of `all`, so that `latest` and `previous` pass over
/// them. Unless it was typed, the measure is the default of the `newest` runs.
///
/// If one of `selections` would lose all its runs, none is taken out, and a later step says what
/// they lack. `recorded` runs a query of [`Recorded::sql`].
pub fn keep_runs_with_measure(
    all: &mut BTreeMap<i64, Run>,
    typed: Option<Measure>,
    newest: &Selected,
    selections: &[&Selection],
    recorded: impl Fn(&str) -> Result<Vec<Recorded>>,
) -> Result<()> {
    const KIND: Option<Kind> = Some(Kind::Sample);
    if Selected::common_kind([newest]).ok() != KIND {
        return Ok(());
    }
    let of_newest = recorded(&Recorded::sql(&[newest]))?;
    let Some(measure) = typed.or(defaults(&of_newest).first().copied()) else { return Ok(()) };
    let of_all = recorded(&Recorded::sql(&[&Selection::default().matching(all, KIND)]))?;
    let mut kept = runs_with(measure, &of_all);
    // A run that has only counted its samples still compares with the newest by those.
    if typed.is_none() && !runs_with(Measure::Samples, &of_newest).is_empty() {
        let counted = of_all.iter().filter(|it| it.is_default && it.measure == Measure::Samples);
        kept.extend(counted.map(|it| it.run_id));
    }
    narrow(all, selections, |id, _| kept.contains(&id));

    // Mutex and block profiles have the same measures, so the newest decides between them.
    let wait = |run: &Run| WAITS.into_iter().find(|it| run.recording.event.as_deref() == Some(it));
    let matching = selections.last().map(|last| last.matching(all, KIND)).unwrap_or_default();
    if let Some(newest) = matching.runs.iter().rev().find_map(|it| wait(&it.run)) {
        narrow(all, selections, |_, run| wait(run).is_none_or(|it| it == newest));
    }
    Ok(())
}

/// Keeps the sample runs that pass a test, unless a selector would then match nothing.
fn narrow(
    all: &mut BTreeMap<i64, Run>,
    selections: &[&Selection],
    is_kept: impl Fn(i64, &Run) -> bool,
) {
    let mut narrowed = all.clone();
    narrowed.retain(|id, run| run.kind != Kind::Sample || is_kept(*id, run));
    let unmatched = |selection: &Selection, runs| {
        let selected = selection.resolve_among(runs, Some(Kind::Sample));
        selected.ok().map(|selected| selected.warnings.len())
    };
    if selections.iter().all(|it| unmatched(it, &narrowed) == unmatched(it, all)) {
        *all = narrowed;
    }
}

/// What a selection picks among the runs that have a measure.
pub fn resolve_for(
    db: &Connection,
    selection: &Selection,
    measure: Measure,
    mut all: BTreeMap<i64, Run>,
) -> Result<Selected> {
    let kind = Some(measure.kind());
    let picked = selection.resolve_among(&all, kind)?;
    keep_runs_with_measure(&mut all, Some(measure), &picked, &[selection], |sql| {
        recorded(db, sql)
    })?;
    selection.resolve_among(&all, kind)
}

fn are_dumps_of_same_processes(old: &Selected, new: &Selected) -> bool {
    let [old, new] =
        [old, new].map(|side| BTreeSet::from_iter(side.runs.iter().map(|it| it.run.process())));
    old == new && !old.contains(&None)
}

/// Queries name their runs, so that their cost does not grow with the history.
pub fn id_list(selections: &[&Selected]) -> String {
    let ids = selections.iter().flat_map(|side| &side.runs).map(|run| run.id.to_string());
    Vec::from_iter(ids.chain(["NULL".to_owned()])).join(", ")
}

pub fn choose_in_warehouse(
    db: &Connection,
    typed: Option<Measure>,
    kind: Kind,
    selected: &Selected,
) -> Result<Measure> {
    choose(typed, kind, &[selected], &recorded(db, &Recorded::sql(&[selected]))?)
}

fn recorded(db: &Connection, sql: &str) -> Result<Vec<Recorded>> {
    collect_rows(db, sql, [], |row| {
        let (run_id, name, unit, is_default): (_, String, String, _) = row.try_into()?;
        Ok(Recorded::new(run_id, &name, &unit, is_default))
    })
}

fn cut_runs(selected: &Selected) -> Vec<i64> {
    let cut = selected.runs.iter().filter(|it| it.run.labels.contains_key(CUT_SHORT_LABEL));
    cut.map(|run| run.id).collect()
}

/// Fails if a run's file ended early, since any growth may lie in what it lacks.
pub fn check_none_is_cut(selected: &Selected) -> Result<()> {
    let ids = cut_runs(selected);
    if ids.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        ErrorKind::Selection,
        format!("the profile of {} was cut short, so growth cannot be ruled out", name_runs(ids)),
        format!(
            "record it again, and let it end; \
             to accept the run as it is, `label remove {CUT_SHORT_LABEL}`"
        ),
    ))
}

fn warn_of_cut_runs(selected: &mut Selected) {
    let ids = cut_runs(selected);
    if !ids.is_empty() {
        selected.warnings.push(Warning::new(
            format!("the profile of {} was cut short, so amounts may be far off", name_runs(ids)),
            format!("record it again; `label remove {CUT_SHORT_LABEL}` ends this warning"),
        ));
    }
}

/// Which runs lack a measure.
#[derive(Debug)]
pub struct Coverage {
    measure: Measure,
    lacking: BTreeSet<i64>,
    /// Those that have it for only some of their stacks.
    partial: BTreeSet<i64>,
}

impl Coverage {
    /// `run_ids` runs a query over the public views, on either engine, and returns its one column.
    pub fn find(
        measure: Measure,
        selected: &Selected,
        run_ids: impl Fn(&str) -> Result<BTreeSet<i64>>,
    ) -> Result<Self> {
        let unmeasured = format!("measure = '{measure}' AND amount IS NULL");
        let having = run_ids(&format!(
            "SELECT run_id FROM measured_runs
             WHERE measure = '{measure}' AND amount IS NOT NULL AND run_id IN ({})",
            id_list(&[selected])
        ))?;
        // A query may join runs of both kinds, and then its measure is for one of them.
        let of_kind = selected.runs.iter().filter(|run| run.run.kind == measure.kind());
        let lacking = &BTreeSet::from_iter(of_kind.map(|run| run.id)) - &having;
        // The other formats have the same statistics for every stack, and so need no scan.
        let may_be_partial = |format: &str| ["yaml", "fleet merge"].contains(&format);
        let candidates: Vec<String> = selected
            .runs
            .iter()
            .filter(|run| may_be_partial(&run.run.format) && !lacking.contains(&run.id))
            .map(|run| run.id.to_string())
            .collect();
        let mut partial = BTreeSet::new();
        if !candidates.is_empty() {
            partial = run_ids(&format!(
                "SELECT DISTINCT run_id FROM measured_stacks
                 WHERE {unmeasured} AND run_id IN ({})",
                candidates.join(", ")
            ))?;
        }
        Ok(Self { measure, lacking, partial })
    }

    pub fn in_warehouse(db: &Connection, measure: Measure, selected: &Selected) -> Result<Self> {
        Self::find(measure, selected, |sql| collect_rows(db, sql, [], |row| row.get(0)))
    }

    /// Whether a run has the measure for only some of its stacks.
    pub fn is_partial(&self, run_id: i64) -> bool {
        self.partial.contains(&run_id)
    }

    /// Takes the runs without the measure out of the selection, and says so. Fails if none is left.
    pub fn leave_out_lacking(&self, selected: &mut Selected) -> Result<()> {
        self.check_any(selected)?;
        self.warn(selected, ", so that is left out");
        selected.runs.retain(|run| !self.lacking.contains(&run.id));
        warn_of_cut_runs(selected);
        Ok(())
    }

    /// Fails if no selected run has the measure.
    pub fn check_any(&self, selected: &Selected) -> Result<()> {
        let ids = selected.run_ids();
        if ids.is_empty() || ids.iter().any(|id| !self.lacking.contains(id)) {
            return Ok(());
        }
        let problem = format!("{} did not record {}", name_runs(ids), self.measure);
        let hint = match self.measure.definition().map_or(&[][..], |row| row.profilers) {
            [] => HINT.to_owned(),
            [only] => format!("{HINT}; only {only} records this one"),
            [first @ .., last] => {
                format!("{HINT}; {} and {last} record this one", first.join(", "))
            }
        };
        Err(Error::refused(ErrorKind::Selection, problem, hint))
    }

    /// Names the selected runs that lack the measure, wholly or in part. `outcome` ends the sentence
    /// about the former.
    pub fn warn(&self, selected: &mut Selected, outcome: &str) {
        for (runs, ending) in [(&self.lacking, outcome), (&self.partial, IN_PART)] {
            if let Some(problem) = self.describe(runs, selected, ending) {
                selected.warnings.push(Warning::new(problem, HINT));
            }
        }
    }

    /// Fails if a selected run has the measure for only some of its stacks.
    pub fn check_whole(&self, selected: &Selected) -> Result<()> {
        let ending = " for every stack, so growth there cannot be ruled out";
        match self.describe(&self.partial, selected, ending) {
            Some(problem) => Err(Error::refused(ErrorKind::Selection, problem, HINT)),
            None => Ok(()),
        }
    }

    /// `None` if none of `runs` is selected.
    fn describe(&self, runs: &BTreeSet<i64>, selected: &Selected, ending: &str) -> Option<String> {
        let mut ids = selected.run_ids();
        ids.retain(|id| runs.contains(id));
        (!ids.is_empty())
            .then(|| format!("{} did not record {}{ending}", name_runs(ids), self.measure))
    }
}
