//! Keeps heap runs that lack what clang needs out of its profiles. It would read the gaps as 0.

use std::collections::BTreeSet;

use rusqlite::Connection;

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::run_ids::name_runs;
use crate::warehouse::collect_rows;
use crate::warehouse::runs::selection::{Selected, SelectedRun, Selection};

/// Fails if the user chose such a run, or if no other is left.
pub fn leave_out_unfit(
    db: &Connection,
    selection: &Selection,
    selected: &mut Selected,
) -> Result<()> {
    let is_foreign = |it: &SelectedRun| it.run.recording.profiler.is_some();
    if !selected.runs.iter().any(is_foreign) {
        return Ok(());
    }
    let sql = "SELECT run_id FROM heap_totals WHERE accesses NOT NULL AND lifetime NOT NULL";
    let with_usage: BTreeSet<i64> = collect_rows(db, sql, [], |row| row.get(0))?;
    let lacks_usage = |it: &SelectedRun| {
        is_foreign(it) && !(it.run.recording.may_suit_compiler() && with_usage.contains(&it.id))
    };

    let unmeasured = Vec::from_iter(selected.runs.extract_if(.., |it| lacks_usage(it)));
    if !unmeasured.is_empty() {
        let profilers =
            BTreeSet::from_iter(unmeasured.iter().map(|it| it.run.recording.heap_profiler()));
        let problem = format!(
            "clang needs lifetimes and access densities, which {} did not record in {}",
            Vec::from_iter(profilers).join(" and "),
            name_runs(unmeasured.iter().map(|run| run.id))
        );
        let hint = if selected.runs.is_empty() {
            "record a program built with clang's -fmemory-profile, or any other --with dhat; \
             `export --pprof` and `export --folded` take the runs of any profiler"
        } else {
            "take only the runs that profiler=memprof or profiler=dhat selects"
        };
        refuse_or_warn(problem, hint, selection, selected)?;
    }

    let lacks_binary = |it: &mut SelectedRun| is_foreign(it) && it.run.build_id.is_none();
    let unplaced = Vec::from_iter(selected.runs.extract_if(.., lacks_binary).map(|run| run.id));
    if !unplaced.is_empty() {
        let problem = format!(
            "clang needs symbols and columns, which only the binary has, and that was missing for {}",
            name_runs(unplaced)
        );
        refuse_or_warn(problem, "ingest the profile --again, with --binary", selection, selected)?;
    }
    Ok(())
}

fn refuse_or_warn(
    problem: String,
    hint: &str,
    selection: &Selection,
    selected: &mut Selected,
) -> Result<()> {
    if selected.runs.is_empty() || !selection.is_implicit() {
        return Err(Error::refused(ErrorKind::Selection, problem, hint));
    }
    selected.warnings.push(Warning::new(format!("{problem}, so that is left out"), hint));
    Ok(())
}
