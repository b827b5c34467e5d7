//! Recognizes a warehouse, and brings its schema up to date.
//!
//! A released migration never changes. Views hold no data, so they are not migrated but
//! made anew after the last migration; a change to a view needs a new, possibly empty, one.

use super::{Warehouse, cannot_open};
use crate::error::{Cause, Result};

/// "MPDB", in the file's header.
const APPLICATION_ID: i32 = 0x4D50_4442;

macro_rules! sql_files {
    ($folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../schema/", $folder, $name, ".sql")))),*]
    };
}

/// The schema version of a file is the number of these that it has had.
const MIGRATIONS: &[(&str, &str)] = sql_files!("": "001_heap", "002_sample");

pub const PUBLIC_VIEWS: &[(&str, &str)] = sql_files!("views/":
    "runs", "run_labels", "run_modules", "ingest_log", "alloc_sites", "stack_frames",
    "function_costs", "context_classes", "heap_totals", "callsites", "callsite_frames", "callsite_callees", "access_histograms", "data_accesses",

    "source_lines", "unresolved_addresses", "functions", "sample_runs", "sample_contexts",
    "sample_frames", "sample_lines", "sample_targets", "sample_vtables", "sample_costs", "sample_symbols",
    "measured_runs", "measured_functions", "measured_stacks", "measured_frames", "wrapper_patterns",
);
const INTERNAL_VIEWS: &str = include_str!("../../schema/internal_views.sql");

pub fn bring_up_to_date(warehouse: &Warehouse, may_create: bool) -> Result<()> {
    match version(warehouse)? {
        version if version == MIGRATIONS.len() => return Ok(()),
        0 if !may_create => return Err(Cause::NoWarehouse(warehouse.path.clone()).into()),

        _ => {}
    }
    let transaction = warehouse.write()?;
    // Another process may have done the work while this one waited for the lock.
    let pending = &MIGRATIONS[version(warehouse)?..];
    if pending.is_empty() {
        return Ok(());
    }
    // By name, so that views which users made for themselves stay.
    let internal = INTERNAL_VIEWS
        .lines()
        .filter_map(|line| line.strip_prefix("CREATE VIEW ")?.strip_suffix(" AS"));
    for name in internal.chain(PUBLIC_VIEWS.iter().map(|(name, _)| *name)) {
        transaction.execute_batch(&format!("DROP VIEW IF EXISTS {name}"))?;
    }
    for (_, sql) in pending.iter().chain(PUBLIC_VIEWS) {
        transaction.execute_batch(sql)?;
    }
    transaction.execute_batch(INTERNAL_VIEWS)?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
    Ok(transaction.commit()?)
}

/// 0 for a file with nothing in it. Fails for one that is not ours, or is newer than we are.
fn version(warehouse: &Warehouse) -> Result<usize> {
    let path = warehouse.path.clone();
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let header = warehouse.connection.query_row(sql, [], |row| <(i32, i32, i64)>::try_from(row));
    let known = MIGRATIONS.len();
    match header.map_err(|error| cannot_open(&path, error))? {
        // SQLite takes a file of one byte for an empty database; that byte is still not ours.
        (0, 0, 0) if !path.metadata().is_ok_and(|file| file.len() == 1) => Ok(0),
        (APPLICATION_ID, found @ 1.., _) if found as usize <= known => Ok(found as usize),
        (APPLICATION_ID, found @ 1.., _) => {
            Err(Cause::NewerWarehouse { path, found: found as usize, known }.into())
        }
        _ => Err(Cause::NotAWarehouse(path).into()),
    }
}
