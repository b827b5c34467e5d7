//! Keeps coarse runs, which have no branch records, from being added to other sample runs. Coarse
//! runs count time, and the others count executions.

use super::comparable::mixed_events;
use super::run_ids::name_runs;
use super::selection::Selected;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::kind::Kind;

const CHOOSE: &str = "choose one sort with the selector coarse=yes or coarse=no";

/// The ids of the sample runs that are coarse, or of those that are not.
fn ids(selected: &Selected, is_coarse: bool) -> Vec<i64> {
    let samples = selected.runs.iter().filter(|it| it.run.kind == Kind::Sample);
    samples.filter(|it| it.run.recording.is_coarse == is_coarse).map(|it| it.id).collect()
}

/// Fails if both sorts of run are selected. If the user asked to mix them, it only warns.
pub fn check_apart(selected: &mut Selected, was_asked: bool) -> Result<()> {
    selected.warnings.extend(mixed_events(&[selected]));
    let (coarse, others) = (ids(selected, true), ids(selected, false));
    if coarse.is_empty() || others.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "the coarse {}, without branch records, and the sample {} count different things",
        name_runs(coarse),
        name_runs(others)
    );
    if was_asked {
        selected.warnings.push(Warning::new(problem, CHOOSE));
        return Ok(());
    }
    let hint = format!(
        "{CHOOSE}; to add them up all the same, select `all`, and for a compiler add \
         `SampleOptions::mix_coarse`"
    );
    Err(Error::refused(ErrorKind::Selection, problem, hint))
}
