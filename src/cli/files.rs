//! Files in place of selectors. They are stored in a temporary warehouse, on which the command runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::batch;
use super::messages::{Failure, say};
use super::source::{self, FolderNeeds};
use crate::base::credentials::url_without_credentials;
use crate::{Ingest, IngestOptions, Outcome, Selection, Selector, Warehouse};

/// If any selector is a file, makes a warehouse of all that they name, and binds them to its runs.
/// `db` is opened only for the selectors that are no files.
pub fn warehouse(selectors: Vec<&mut Selector>, db: &Path) -> Result<Option<Warehouse>, Failure> {
    let (files, others): (Vec<_>, Vec<_>) =
        selectors.into_iter().partition(|selector| selector.file().is_some());
    if files.is_empty() {
        return Ok(None);
    }
    let mut scratch = Warehouse::in_scratch_file()?;
    for (index, selector) in others.into_iter().enumerate() {
        // Beside the warehouse, it is removed with it.
        let folder = scratch.path().with_file_name(format!("runs-{index}"));
        let run_ids = copy_runs(selector, db, folder, &mut scratch)?;
        selector.bind(selector.to_string(), run_ids);
    }

    let paths = IndexSet::<PathBuf>::from_iter(files.iter().map(|file| file.to_string().into()));
    let mut run_ids = BTreeMap::<usize, Vec<i64>>::new();
    // Two files with the same content are two sides, or count twice, as in pprof.
    let options = IngestOptions { again: true, ..IngestOptions::default() };
    store(&Vec::from_iter(paths.iter().cloned()), &options, &mut scratch, |source, outcome| {
        if let Outcome::Stored(run) = outcome {
            batch::hold_notices(source, &run);
            run_ids.entry(run.argument).or_default().push(run.run_id);
        }
    })?;
    for file in files {
        let path = file.to_string();
        let run_ids = paths.get_index_of(Path::new(&path)).and_then(|index| run_ids.get(&index));
        let name = url_without_credentials(&path);
        let Some(run_ids) = run_ids else {
            let hint = "name a folder that holds profiles";
            return Err(Failure::new(format!("no file in {name} is a profile"), hint));
        };
        file.bind(name, run_ids.clone());
    }
    Ok(Some(scratch))
}

/// Copies the runs that `selector` picks in `db`, by way of a Parquet `folder`, and returns their
/// numbers in `scratch`.
fn copy_runs(
    selector: &Selector,
    db: &Path,
    folder: PathBuf,
    scratch: &mut Warehouse,
) -> Result<Vec<i64>, Failure> {
    let mut selection = Selection::default();
    selection.add(selector.clone());
    let needs = FolderNeeds { runs: std::slice::from_ref(&selection), ..FolderNeeds::default() };
    let kept = source::warehouse(db, &needs)?;
    scratch.add_wrappers(&kept.added_wrappers()?)?;
    kept.copy_to_parquet(&selection, &folder)?;
    let mut run_ids = Vec::new();
    store(&[folder], &IngestOptions::default(), scratch, |_, outcome| match outcome {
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
