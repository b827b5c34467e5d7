//! Files in place of selectors. They are stored in a temporary warehouse, on which the command runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::batch;
use super::messages::{Failure, say};
use super::source;
use crate::base::credentials::url_without_credentials;
use crate::model::runs::Run;
use crate::model::runs::comparable::count_alike;
use crate::model::runs::selection::Selected;
use crate::{Ingest, IngestOptions, Outcome, Selection, Selector, Session, Warehouse};

/// If any selector is a file, makes a warehouse of all that they name, and binds them to its runs.
/// `db` is opened only for the selectors that are no files.
pub fn warehouse(selectors: Vec<&mut Selector>, db: &Path) -> Result<Option<Warehouse>, Failure> {
    let (files, others): (Vec<_>, Vec<_>) =
        selectors.into_iter().partition(|selector| selector.file().is_some());
    if files.is_empty() {
        return Ok(None);
    }
    let mut scratch = Warehouse::in_scratch_file()?;
    let paths = Vec::from_iter(files.iter().map(|file| PathBuf::from(file.to_string())));
    let mut run_ids = BTreeMap::<usize, Vec<i64>>::new();
    // Two files with the same content are two sides, or count twice, as in pprof.
    let options = IngestOptions { again: true, ..IngestOptions::default() };
    store(&paths, &options, &mut scratch, |source, outcome| {
        if let Outcome::Stored(run) = outcome {
            batch::hold_notices(source, &run);
            run_ids.entry(run.argument).or_default().push(run.run_id);
        }
    })?;
    for (index, file) in files.into_iter().enumerate() {
        let name = url_without_credentials(&file.to_string());
        let Some(run_ids) = run_ids.remove(&index) else {
            let hint = "name a folder that holds profiles";
            return Err(Failure::new(format!("no file in {name} is a profile"), hint));
        };
        file.bind(name, run_ids);
    }

    if !others.is_empty() {
        let of_files = Vec::from_iter(all_runs(&scratch)?.into_values());
        let kept = source::open(db)?;
        let stored = all_runs(&kept)?;
        for (index, selector) in others.into_iter().enumerate() {
            let picked = pick(selector, &stored, &of_files)?;
            // Beside the warehouse, it is removed with it.
            let folder = scratch.path().with_file_name(format!("runs-{index}"));
            let run_ids = copy_runs(&picked, &of_files, &kept, folder, &mut scratch)?;
            selector.bind(selector.to_string(), run_ids);
        }
    }
    Ok(Some(scratch))
}

fn all_runs(warehouse: &Warehouse) -> Result<BTreeMap<i64, Run>, Failure> {
    Ok(Session::new(warehouse)?.runs_for(None, &[])?)
}

/// `latest` and its like count the runs that compare with the files, if there are any.
fn pick(
    selector: &Selector,
    stored: &BTreeMap<i64, Run>,
    of_files: &[Run],
) -> Result<Selected, Failure> {
    let mut selection = Selection::default();
    selection.add(selector.clone());
    let mut alike = stored.clone();
    alike.retain(|_, run| of_files.iter().any(|file| count_alike(file, run)));
    let has_alike = !selection.matching(&alike, None).runs.is_empty();
    let among = if selection.counts_recordings() && has_alike { &alike } else { stored };
    Ok(selection.resolve_among(among, None)?)
}

/// Copies runs of `kept`, by way of a Parquet `folder`, and returns their numbers in `scratch`.
fn copy_runs(
    picked: &Selected,
    of_files: &[Run],
    kept: &Warehouse,
    folder: PathBuf,
    scratch: &mut Warehouse,
) -> Result<Vec<i64>, Failure> {
    let selection = Selection::from(picked);
    scratch.add_wrappers(&kept.added_wrappers()?)?;
    kept.copy_to_parquet(&selection, &folder)?;
    // A run is still a side of its own if a file has the same content.
    let duplicates_runs =
        picked.runs.iter().any(|it| of_files.iter().any(|file| file.digest == it.run.digest));
    let options =
        IngestOptions { again: duplicates_runs, duplicates_runs, ..IngestOptions::default() };
    let mut run_ids = Vec::new();
    store(&[folder], &options, scratch, |_, outcome| match outcome {
        Outcome::Stored(run) => run_ids.push(run.run_id),
        Outcome::Known(run_id) => run_ids.push(run_id),
        _ => {}
    })?;
    Ok(run_ids)
}

/// Prints each failure, and gives the other outcomes to `keep`. An answer from only some of the
/// files would mislead, so any failure fails it.
fn store(
    paths: &[PathBuf],
    options: &IngestOptions,
    scratch: &mut Warehouse,
    mut keep: impl FnMut(&str, Outcome),
) -> Result<(), Failure> {
    let ingest = Ingest::new(paths, options)?;
    let mut has_failed = false;
    let mut needs_flags = false;
    let report = |source: &str, outcome| match outcome {
        Outcome::Failed(error) => {
            has_failed = true;
            needs_flags |= error.hint().contains("--");
            Failure::from(error).during(format_args!("cannot read {source}")).print();
        }
        outcome => keep(source, outcome),
    };
    batch::with_progress(ingest.input_count(), report, |report| ingest.run(scratch, report))?;
    batch::print_held_notices();
    if needs_flags {
        say("note: flags about a file go to `memprof-db ingest`; then select its run");
    }
    if has_failed { Err(Failure::Reported) } else { Ok(()) }
}
