//! The Parquet copy of a warehouse that DuckDB reads. Each batch stays once it is written, so an
//! interrupted copy goes on where it was.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;
use rusqlite::Connection;

use super::parts::Parts;
use super::{ReadFolder, literal};
use crate::error::Result;
use crate::parquet::copy::Copier;
use crate::parquet::listing::{self, FolderListing, WriteLock};
use crate::parquet::tables::{self, TableDefinition};
use crate::parquet::warehouse_rows::WarehouseRows;
use crate::parquet::{self, FolderLayout, draft, edit};
use crate::warehouse::Warehouse;

/// Brings the copy up to date, and writes the warehouse's catalog into `scratch`.
pub fn refresh(
    warehouse: &Warehouse,
    snapshot: &Connection,
    scratch: &Path,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<ReadFolder> {
    let catalog =
        tables::definitions(include_str!("../../../queries/internal/parquet_catalog.sql"));
    let rows = WarehouseRows::new(snapshot)?;
    let parts = Parts::of(snapshot, &catalog)?;

    let cache = warehouse.path().with_added_extension(parquet::CACHE_EXTENSION);
    // If the cache cannot be written, or DuckDB cannot name it, the copy is only for this session.
    let is_usable = std::path::absolute(&cache).is_ok_and(|path| path.to_str().is_some())
        && clean(&cache, &parts.names).is_ok();
    let folder = if is_usable { cache } else { scratch.join("copy") };
    let read = |name: &str, table: &TableDefinition| parts.read(&rows, name, table);
    let copier = Copier::new(warehouse, &folder, &read)?;
    let listing = loop {
        copier.copy(&parts.names, progress)?;
        let listing = FolderListing::complete(&folder)?;
        let held = BTreeSet::from_iter(listing.runs.iter().map(|run| &run.name));
        // A session with a later snapshot may have removed a run meanwhile.
        if listing.batches.is_empty() {
            copier.add_empty_batch()?;
        } else if parts.names.iter().all(|name| held.contains(name)) {
            break listing;
        }
    };

    let mut catalog_sql = String::new();
    for table in catalog.iter().chain(&tables::of_whole_warehouse()) {
        let name = table.name;
        let path = tables::file(scratch, name);
        let bytes = draft::encode(&table.columns, [(None, rows.read(table, None)?)]);
        bytes.and_then(|bytes| std::fs::write(&path, bytes)).map_err(parquet::unwritable(&path))?;
        let path = literal(&path);
        catalog_sql +=
            &format!("DROP VIEW _{name}; CREATE TABLE _{name} AS FROM read_parquet({path});");
    }
    // Here a stack has its frames only in the parts that hold no run.
    catalog_sql += &format!(
        "CREATE OR REPLACE VIEW _stack_lists AS
         SELECT stack_id, callsites FROM _files('alloc_sites') WHERE run IN ({});",
        parts.stack_names().map(|name| format!("'{name}', ")).collect::<String>() + "NULL"
    );
    Ok(ReadFolder { folder, listing, catalog_sql })
}

/// Makes the cache if need be, and removes from it whatever is damaged or not `wanted`.
fn clean(cache: &Path, wanted: &[String]) -> Result<()> {
    let remove = |path: &Path| std::fs::remove_dir_all(path).map_err(parquet::unwritable(path));
    if parquet::has_marker(cache) && FolderLayout::of(cache).ok() != Some(FolderLayout::Batches) {
        remove(cache)?;
    }
    parquet::prepare(cache)?;
    // This fails in a cache that exists, but that we may not write to, or whose disk is full.
    let trial = tempfile::tempfile_in(cache.join("unfinished"));
    trial.and_then(|mut file| file.write_all(&[0])).map_err(parquet::unwritable(cache))?;
    let lock = WriteLock::acquire(cache)?;
    let batches = FolderListing::of(cache)?.batches;
    batches
        .par_iter()
        .filter(|batch| batch.check().is_err())
        .try_for_each(|batch| remove(&batch.path))?;

    let listing = FolderListing::complete(cache)?;
    let mut unwanted = BTreeSet::from_iter(listing.runs.iter().map(|run| run.name.clone()));
    for name in wanted {
        unwanted.remove(name);
    }
    if !unwanted.is_empty() {
        edit::remove_runs(cache, &listing, &lock, &unwanted)?;
    }
    drop(listing);
    listing::delete_replaced(cache, &lock).map(drop)
}
