//! From selected runs to their sum: a profile for the compiler, or a stack table.

pub mod counter;
mod for_compiler;
pub mod heap;
pub mod held;
pub mod input;
pub mod rows;
pub mod sample;
pub mod stacks;
pub mod store;

use crate::error::Warning;
use crate::model::runs::selection::Selected;

fn warn_of_builds(selected: &mut Selected) {
    let builds = selected.distinct(|run| &run.build_id).len();
    if builds > 1 {
        let problem = format!(
            "the runs come from {builds} builds; a stack whose lines have moved since gives no hint until it is undrifted"
        );
        let hint = "name the new binary with `Undrift::targets`, or choose one build with \
            `Selection::add` build=HEXPREFIX";
        selected.warnings.push(Warning::new(problem, hint));
    }
}
