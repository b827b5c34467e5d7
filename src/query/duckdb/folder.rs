//! DuckDB's views over a Parquet folder on a disk.

use std::collections::BTreeMap;
use std::path::Path;

use duckdb::{Connection, params};
use rayon::prelude::*;

use super::{literal, refusal};
use crate::error::{Error, Result};
use crate::parquet::folder::ParquetFolder;
use crate::parquet::log::FolderState;
use crate::parquet::views;

/// Creates the views in the database of both connections, and allows them to read the folder.
pub fn add_views(
    [first, second]: [&Connection; 2],
    folder: &ParquetFolder,
    state: &FolderState,
    scratch: &Path,
) -> Result<()> {
    check_batches(folder, state)?;
    let folder = folder.storage.place();
    let real = folder.canonicalize().map_err(|error| Error::read(folder, error))?;
    if real.to_str().is_none() {
        let problem = format!("DuckDB takes only UTF-8 for a path, unlike {}", real.display());
        return Err(Error::argument(problem, "rename that folder, or copy it to another place"));
    }
    // DuckDB takes a backslash in a path for a separator, so it gets a link.
    let link = scratch.join("folder");
    std::os::unix::fs::symlink(&real, &link).map_err(|error| Error::read(&link, error))?;

    let script = views::current();
    let add = || {
        first.execute_batch("SET GLOBAL parquet_metadata_cache = true")?;
        add_state(first, state, &link)?;
        first.execute_batch(views::part(&script, "paths"))?;
        // A variable belongs to one connection.
        first.execute_batch(views::part(&script, "variables"))?;
        second.execute_batch(views::part(&script, "variables"))?;
        first.execute_batch(views::part(&script, "macros"))?;
        first.execute_batch(views::part(&script, "views"))?;
        let allowed = format!("[{}, {}]", literal(&real), literal(scratch));
        first.execute_batch(&format!("SET allowed_directories = {allowed}"))
    };
    add().map_err(refusal)
}

/// DuckDB would pass over most damage in silence.
fn check_batches(folder: &ParquetFolder, state: &FolderState) -> Result<()> {
    let runs = state.present().into_iter();
    let one_of_each_batch = BTreeMap::from_iter(runs.map(|(name, run)| (&run.batch, name)));
    one_of_each_batch.par_iter().try_for_each(|(_, name)| {
        folder.runs(state, [*name]).iter().try_for_each(|run| run.fetch().map(drop))
    })
}

/// Makes the tables that a stock client makes from the log. So they describe the very state that
/// was checked, also in a folder of an earlier layout, which has no log.
fn add_state(connection: &Connection, state: &FolderState, root: &Path) -> duckdb::Result<()> {
    connection.execute_batch(
        "CREATE TABLE _logged_runs (run VARCHAR, run_id BIGINT, batch VARCHAR, run_build_id VARCHAR);
         CREATE TABLE _logged_labels (run VARCHAR, key VARCHAR, value VARCHAR);
         CREATE TABLE _logged_tables (batch VARCHAR, name VARCHAR);",
    )?;
    let path_of = |batch: &str| root.join(batch).to_string_lossy().into_owned();
    let mut runs = connection.appender("_logged_runs")?;
    let mut labels = connection.appender("_logged_labels")?;
    let mut tables = connection.appender("_logged_tables")?;
    for (name, run) in state.present() {
        let build_id = run.summary.text("build_id");
        runs.append_row(params![name, run.number, path_of(&run.batch), build_id])?;
        labels.append_rows(state.shared.labels_of(name).map(|(key, value)| [name, key, value]))?;
    }
    for (name, batch) in &state.batches {
        tables.append_rows(batch.tables.iter().map(|table| [path_of(name), table.clone()]))?;
    }
    [runs, labels, tables].iter_mut().try_for_each(duckdb::Appender::flush)
}
