//! Warns of selections that give an answer, but probably not the one that the user meant.

use std::collections::BTreeSet;

use crate::error::Warning;
use crate::model::measure::Measure;
use crate::model::runs::comparable;
use crate::model::runs::run_ids::id_ranges;
use crate::model::runs::selection::Selected;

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

/// Each program's owners hold nothing in the others' runs, so a mean makes them all look smaller.
pub fn warn_of_programs(measure: Measure, selected: &mut Selected) {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    let in_each_recording = |program: &&str| {
        let runs = selected.runs.iter().filter(|it| it.run.program.as_deref() == Some(program));
        BTreeSet::from_iter(runs.map(|it| it.recording_key())).len() == selected.recordings()
    };
    if let [first, _, ..] = &programs[..]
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
