//! The weighted sum of counter runs.

use rayon::prelude::*;
use rusqlite::Connection;

use super::input::Input;
use super::rows::RowSource;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::counter::profile::CounterProfile;
use crate::model::counter::sum::CounterSum;
use crate::model::runs::run_ids::name_runs;
use crate::model::runs::selection::SelectedRun;
use crate::model::weight::Weight;
use crate::pgo::undrift::Undrift;
use crate::pgo::undrift::counters::{CounterMover, CountsTally};
use crate::warehouse::counter::load::Loader;

const RUNS_PER_CORE: usize = 2;

/// Fails if the runs were instrumented in ways that cannot be summed.
pub fn load(input: &mut Input<'_>) -> Result<CounterProfile> {
    sum(input.db, &input.selected.runs, &input.rows, None, &mut input.selected.warnings)
}

/// As [`load`], under the names that the functions have in a new build.
pub fn load_undrifted(
    input: &mut Input<'_>,
    undrift: &Undrift,
) -> Result<(CounterProfile, CountsTally)> {
    let mut mover = undrift.counter_mover()?;
    let (runs, warnings) = (&input.selected.runs, &mut input.selected.warnings);
    let profile = sum(input.db, runs, &input.rows, Some(&mut mover), warnings)?;
    undrift.check_counts(&mover.tally)?;
    Ok((profile, mover.tally))
}

pub(super) fn sum(
    db: &Connection,
    runs: &[SelectedRun],
    rows: &RowSource,
    mut mover: Option<&mut CounterMover>,
    warnings: &mut Vec<Warning>,
) -> Result<CounterProfile> {
    let mut loader = Loader::default();
    let mut sum = CounterSum::default();
    // Traces are listed in the order of their runs, which must not depend on that of ingest.
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|it| (it.run.time, &it.run.digest));
    // Decoding takes most of the time, so each core gets a few runs of a group.
    let profiles = runs.chunks(RUNS_PER_CORE * rayon::current_num_threads()).flat_map(|group| {
        let stored = Vec::from_iter(group.iter().map(|run| loader.read(db, run.id)));
        Vec::from_par_iter(stored.into_par_iter().map(|stored| stored?.decode()))
    });
    for ((position, run), profile) in runs.iter().enumerate().zip(profiles) {
        let mut profile = profile?;
        let kept = rows.of_counter_run(run.id);
        let weight_of = |function| match kept {
            Some(kept) => kept.weight_of(function),
            None => Some(Weight::Whole(run.weight)),
        };
        if let Some(mover) = &mut mover {
            mover.carry_over(&mut profile, weight_of);
        }
        let added = match kept {
            Some(_) => sum.add_functions(&profile, weight_of),
            None => sum.add(&profile, Weight::Whole(run.weight)),
        };
        added.map_err(|unlike| {
            let earlier = name_runs(runs[..position].iter().map(|it| it.id));
            let problem = format!("run {} does not go with {earlier}: {unlike}", run.id);
            Error::refused(ErrorKind::Selection, problem, unlike.hint())
        })?;
    }
    Ok(sum.finish(warnings))
}
