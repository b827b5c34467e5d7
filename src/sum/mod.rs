//! From selected runs to one summed profile.

pub mod heap;
pub mod path_names;
pub mod paths;
pub mod sample;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::warehouse::runs::selection::{Selected, Selection};

/// A profile serves one build of one program; anything else should be on purpose.
pub fn check_one_program(selection: &Selection, selected: &Selected) -> Result<()> {
    let programs = Vec::from_iter(selected.distinct(|run| &run.program));
    if let [first, _, ..] = &programs[..]
        && selection.is_implicit()
    {
        return Err(Error::refused(
            ErrorKind::Selection,
            format!("the warehouse has runs of several programs: {}", programs.join(", ")),
            format!("choose with --runs program={first}, or mix them with --runs all"),
        ));
    }
    Ok(())
}

fn warn_of_builds(selected: &mut Selected) {
    let builds = selected.distinct(|run| &run.build_id).len();
    if builds > 1 {
        let problem = format!(
            "the runs come from {builds} builds; a stack whose lines have moved since gives no hint until it is undrifted"
        );
        let hint = "add --undrift-to NEW_BINARY, or choose one build with --runs build=HEXPREFIX";
        selected.warnings.push(Warning::new(problem, hint));
    }
}
