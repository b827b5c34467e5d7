//! The Parquet folder, which DuckDB and Spark read and many warehouses can write at once.
//!
//! It lies on a disk or in a bucket, and holds batches of runs and a log. A batch has a file for
//! each table with rows, and counts once an entry of the log names it. The log also has the runs'
//! numbers, their labels, their removals and the wrapper patterns. No batch or entry is ever
//! changed, so nobody needs a lock.

mod batch;
mod cache;
pub mod checksum;
pub mod compact;
pub mod copy;
pub mod counter_rows;
mod earlier;
pub mod edit;
mod file;
pub mod folder;
pub mod heap_read;
pub mod log;
mod log_files;
mod new_batch;
mod run;
pub mod sample_read;
pub mod summary;
pub mod tables;
#[cfg(test)]
mod tests;
mod verify;
pub mod views;
pub mod warehouse_rows;

use std::io;
use std::path::Path;

use crate::error::{Cause, Error, ErrorKind, Result};
pub use run::FolderRun;

const MARKER: &str = "memprof-db-layout.json";
/// Earlier releases kept a cache for DuckDB beside a warehouse, under its name with this extension.
const CACHE_EXTENSION: &str = "duckdb-cache";

pub const DAMAGE_HINT: &str = "restore that file; a batch is also mended by `Warehouse::copy_to_parquet_again` \
    from the warehouses that have its runs";

pub fn has_marker(path: &Path) -> bool {
    path.join(MARKER).exists()
}

/// Whether `path` is an earlier release's cache. It looks like a Parquet folder, but its runs are incomplete.
pub fn is_cache(path: &Path) -> bool {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    real.extension().is_some_and(|extension| extension == CACHE_EXTENSION)
}

/// Removes a warehouse's cache, if it has one and we may.
#[cfg(feature = "duckdb")]
pub fn remove_cache(warehouse: &Path) {
    let cache = warehouse.with_added_extension(CACHE_EXTENSION);
    if has_marker(&cache) {
        let _ = std::fs::remove_dir_all(cache);
    }
}

pub fn check_is_no_cache(path: &Path) -> Result<()> {
    if !is_cache(path) {
        return Ok(());
    }
    Err(Error::argument(
        format!("{} is the place of DuckDB's partial copy of a warehouse", path.display()),
        "name the warehouse itself, or a Parquet folder with another name",
    ))
}

fn damaged(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::refused(
        ErrorKind::Profile,
        format!("cannot read {}: {problem}", path.display()),
        DAMAGE_HINT,
    )
}

fn missing(path: &Path) -> Error {
    damaged(path, "it is missing")
}

fn has_later_columns(path: &Path) -> Error {
    let problem = format!("{} has columns that this program lacks", path.display());
    Error::argument(problem, "upgrade memprof-db; nothing was lost")
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Cause::Write { path: path.to_owned(), error }.into()
}
