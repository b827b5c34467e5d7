//! Leaves runs out of a profile for clang if they lack what it needs, since it would read a
//! missing statistic as 0.

use std::collections::BTreeSet;

use super::store::Store;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::heap::mib::Field;
use crate::model::kind::Kind;
use crate::model::profilers::PERF;
use crate::model::runs::run_ids::name_runs;
use crate::model::runs::selection::{Selected, Selection};

/// Fails if the user chose such a run, or if no other is left.
pub fn leave_out_unfit(
    store: &dyn Store,
    selection: &Selection,
    selected: &mut Selected,
) -> Result<()> {
    let mut unmeasured = Vec::new();
    let mut unplaced = Vec::new();
    let mut without_lines = Vec::new();
    let mut without_code = Vec::new();
    for it in std::mem::take(&mut selected.runs) {
        let is_of_llvm = it.run.kind == Kind::Sample || it.run.recording.profiler.is_none();
        if it.run.recording.is_coarse && it.run.profiler() != Some(PERF) {
            without_code.push(it.id);
        } else if it.run.recording.is_coarse && !store.has_estimate(it.id)? {
            without_lines.push(it.id);
        } else if is_of_llvm || store.has_field(it.id, Field::TotalLifetimeAccessDensity)? {
            selected.runs.push(it);
        } else if it.run.recording.may_suit_compiler()
            && store.has_field(it.id, Field::TotalAccessCount)?
        {
            unplaced.push(it.id);
        } else {
            unmeasured.push(it);
        }
    }

    if !without_code.is_empty() {
        let problem = format!(
            "clang needs to know how often each line ran, which perf's samples tell, but not the \
             call stacks of {}",
            name_runs(without_code)
        );
        let hint = "record with perf for clang and rustc; `go build -pgo` takes an export with \
                    `ExportFormat::Pprof`";
        refuse_or_warn(problem, hint, selection, selected)?;
    }
    if !without_lines.is_empty() {
        let problem = format!(
            "clang needs samples by line, but no sample of {} is in x86-64 code of the program \
             that has debug info",
            name_runs(without_lines)
        );
        let hint = "build with clang's flags for sampling; \
                    if the work is in a library, or the binary has moved, name it with \
                    `IngestOptions::binaries` \
                    to `record`, or to `ingest` with `IngestOptions::again`";
        refuse_or_warn(problem, hint, selection, selected)?;
    }
    if !unplaced.is_empty() {
        let problem = format!(
            "clang matches a profile by its own debug info, but the binary of {} was missing, has \
             none, or is another compiler's",
            name_runs(unplaced)
        );
        let hint = "build with clang's flags for DHAT; \
                    if the binary has moved, ingest the profile with `IngestOptions::again` and \
                    `IngestOptions::binaries`";
        refuse_or_warn(problem, hint, selection, selected)?;
    }
    if !unmeasured.is_empty() {
        let profilers =
            BTreeSet::from_iter(unmeasured.iter().map(|it| it.run.recording.heap_profiler()));
        let problem = format!(
            "clang needs lifetimes and access densities, which {} did not record in {}",
            Vec::from_iter(profilers).join(" and "),
            name_runs(unmeasured.iter().map(|run| run.id))
        );
        let hint = if selected.runs.is_empty() {
            "record a program built by clang, with -fmemory-profile or else under valgrind's DHAT; \
             exports with `ExportFormat::Pprof` and `ExportFormat::Folded` take the runs of any \
             profiler"
        } else {
            "take only the runs that profiler=memprof or profiler=dhat selects"
        };
        refuse_or_warn(problem, hint, selection, selected)?;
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
