//! The views for DuckDB, and the copy of them in each folder.

use minijinja::context;
use minijinja::value::Serde;

use super::tables::TABLES;
use crate::base::storage::Storage;
use crate::error::{Error, Result};
use crate::format::parquet::ColumnType;
use crate::warehouse::file::schema::{PUBLIC_VIEWS, View};
use crate::warehouse::template::render_with;

const FILE: &str = "views.sql";

/// This program's views, as a script that a stock DuckDB client can run.
pub fn current() -> String {
    over_tables() + &shared()
}

/// Whether both engines share a view's text. It then reads only views that both have.
pub fn is_shared(view: &View) -> bool {
    view.name.starts_with("measured_") && view.name != "measured_tags"
}

pub fn shared() -> String {
    let views = PUBLIC_VIEWS.iter().filter(|view| is_shared(view));
    views.flat_map(|view| ["\n", &view.sql]).collect()
}

/// The lines of a script from `-- @part NAME` up to the next part.
#[cfg(feature = "duckdb")]
pub fn part<'a>(script: &'a str, name: &str) -> &'a str {
    let mut parts = script.split("-- @part ").filter_map(|part| part.split_once('\n'));
    parts.find(|(found, _)| *found == name).expect("the views have no such part").1
}

fn over_tables() -> String {
    let sql_type = |kind| match kind {
        ColumnType::Integer => "BIGINT",
        ColumnType::Text => "VARCHAR",
        ColumnType::List => "BIGINT[]",
        ColumnType::TextList => "VARCHAR[]",
    };
    let tables = TABLES.iter().map(|table| {
        let columns = table.columns.iter().map(|column| (column.name, sql_type(column.kind)));
        (table.name, Vec::from_iter(columns))
    });
    let template = include_str!("../../schema/duckdb_views.sql");
    render_with(template, context! { tables => Serde(Vec::from_iter(tables)) })
}

/// `None` for the first release's views, which name no revision.
fn revision(views: &str) -> Option<u64> {
    views.lines().find_map(|line| line.strip_prefix("-- @revision "))?.trim().parse().ok()
}

/// Fails if the folder has a `views.sql` that memprof-db did not write. A folder without a marker
/// may have one of ours, if another export is just creating it.
pub fn check_is_ours(folder: &Storage) -> Result<()> {
    match folder.read(FILE)? {
        Some(found) if !found.starts_with(b"-- The public views of memprof-db") => {
            let problem = format!("{} would be overwritten", folder.place().join(FILE).display());
            Err(Error::argument(problem, "name a new folder, or one that an export made"))
        }
        _ => Ok(()),
    }
}

/// Writes `views.sql`, unless the folder has these views or later ones.
pub fn update(folder: &Storage) -> Result<()> {
    let current = current();
    let Ok(found) = folder.read(FILE) else { return Ok(()) };
    let Some(found) = found else { return folder.create(FILE, current.into()).map(drop) };
    let found = String::from_utf8_lossy(&found);
    if found != current && revision(&found) <= revision(&current) {
        // A user who may add runs need not have the right to replace this file.
        let _ = folder.write_all(vec![(FILE.to_owned(), current.into())]);
    }
    Ok(())
}
