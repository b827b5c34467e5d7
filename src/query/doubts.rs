//! Warns of selections that give an answer, but probably not the one that the user meant.

use std::collections::BTreeSet;

use crate::error::Warning;
use crate::model::kind::Kind;
use crate::model::measure::Measure;
use crate::model::run_ids::id_ranges;
use crate::warehouse::runs::coarse;
use crate::warehouse::runs::selection::Selected;

/// Does nothing unless there are two selections.
pub fn warn_of_sides(selections: &mut [Selected]) {
    warn_of_equal_sides(selections);
    warn_of_other_profilers(selections);
    warn_of_other_programs(selections);
    coarse::warn_of_unlike_sides(selections);
}

/// Each program's owners hold nothing in the others' runs, so a mean makes them all look smaller.
pub fn warn_of_programs(measure: Measure, selected: &mut Selected) {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    if let [first, _, ..] = &programs[..] {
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
    {
        let warning = Warning::new(
            format!("this compares the program {first} with {second}"),
            "unless it was renamed, add program=NAME to both selectors",
        );
        new.warnings.push(warning);
    }
}

/// jemalloc rounds sizes up, for one, which would pass for growth.
fn warn_of_other_profilers(selections: &mut [Selected]) {
    let profilers = |side: &Selected| {
        let heap_runs = side.runs.iter().filter(|it| it.run.kind == Kind::Heap);
        let names = BTreeSet::from_iter(heap_runs.map(|it| it.run.recording.heap_profiler()));
        Vec::from_iter(names).join(" and ")
    };
    let [old, new] = selections else { return };
    let old_profilers = profilers(old);
    let new_profilers = profilers(new);
    if old_profilers != new_profilers && !old_profilers.is_empty() && !new_profilers.is_empty() {
        new.warnings.push(Warning::new(
            format!("this compares {old_profilers} with {new_profilers}, which do not count alike"),
            "add profiler=NAME to both selectors",
        ));
    }
}
