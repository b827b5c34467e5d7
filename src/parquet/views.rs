//! The views for DuckDB, and the copy of them in each folder.

use std::collections::BTreeMap;

use minijinja::context;
use minijinja::value::Serde;

use super::tables::{TABLES, TableDefinition};
use crate::base::storage::Storage;
use crate::error::{Error, Result};
use crate::format::parquet::ColumnType;
use crate::warehouse::file::schema::{PUBLIC_VIEWS, View};
use crate::warehouse::template::render_with;

const FILE: &str = "views.sql";

/// This program's views, as a script that a stock DuckDB client can run.
pub fn current() -> String {
    over_tables(&TABLES) + &shared()
}

/// Whether both engines share a view's text. It then reads only views that both have.
pub fn is_shared(view: &View) -> bool {
    view.name.starts_with("measured_") && view.name != "measured_tags"
}

pub fn shared() -> String {
    let views = PUBLIC_VIEWS.iter().filter(|view| is_shared(view));
    views.flat_map(|view| ["\n", &view.sql]).collect()
}

/// The part of the script that defines our functions, and reads no files.
#[cfg(feature = "duckdb")]
pub fn macros() -> String {
    let script = over_tables(&TABLES);
    let (_, script) = script.split_once("-- @macros").unwrap_or_default();
    script.split_once("-- @files").unwrap_or_default().0.to_owned()
}

fn over_tables(tables: &[TableDefinition]) -> String {
    let mut later_columns = BTreeMap::<&str, BTreeMap<&str, &str>>::new();
    for table in tables {
        for column in table.columns.iter().filter(|column| column.may_be_absent) {
            let sql_type = match column.kind {
                ColumnType::Integer => "BIGINT",
                ColumnType::Text => "VARCHAR",
                ColumnType::List => "BIGINT[]",
                ColumnType::TextList => "VARCHAR[]",
            };
            later_columns.entry(table.name).or_default().insert(column.name, sql_type);
        }
    }
    let template = include_str!("../../schema/duckdb_views.sql");
    render_with(template, context! { later_columns => Serde(later_columns) })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parquet::tables::definitions;

    #[test]
    fn a_later_column_is_supplied_for_older_files() {
        let views = over_tables(&definitions("-- @table run kind:text @later peak\nSELECT"));
        let supplied = "(FROM _of_runs('run') UNION ALL BY NAME SELECT NULL::BIGINT AS peak WHERE";
        assert!(views.contains(supplied));
    }
}
