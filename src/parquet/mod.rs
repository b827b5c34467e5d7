//! The Parquet folder, which DuckDB and Spark read and many warehouses can write at once.
//!
//! It holds batches. A batch is a folder with one file for each table, and has the rows of one run
//! or of many. It is written elsewhere and then renamed, so readers never see half of one. After
//! that, only its labels change. To remove runs, a new batch is written without them, and lists the
//! batches that it replaces.

mod batch;
mod checksum;
pub mod copy;
pub mod counter_rows;
pub mod draft;
pub mod edit;
pub mod heap_read;
pub mod listing;
pub mod sample_read;
pub mod tables;
pub mod views;
pub mod warehouse_rows;

use std::io::{self, Write};
use std::path::Path;

use crate::base::durable;
use crate::base::guard::Guard;
use crate::base::output::Output;
use crate::error::{Cause, Error, ErrorKind, Result};
pub use batch::FolderRun;

const MARKER: &str = "memprof-db-layout.json";
/// Earlier releases kept a cache for DuckDB beside a warehouse, under its name with this extension.
const CACHE_EXTENSION: &str = "duckdb-cache";

/// The version of the folder's layout, which its marker file states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderLayout {
    /// Each batch is one run, and is named after it.
    RunFolders = 1,
    /// Batches may also hold many runs, and replace others.
    Batches = 2,
}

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

impl FolderLayout {
    pub fn of(folder: &Path) -> Result<Self> {
        let path = folder.join(MARKER);
        let text = Guard::read(&path).map_err(|error| Error::read(&path, error))?;
        let marker: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        match marker["layout"].as_u64() {
            Some(1) => Ok(Self::RunFolders),
            Some(2) => Ok(Self::Batches),
            Some(found @ 3..) => {
                let problem = format!(
                    "{} says layout {found}, but this program knows only layouts up to 2",
                    path.display()
                );
                let hint = "upgrade memprof-db; the folder was left as it is";
                Err(Error::refused(ErrorKind::Profile, problem, hint))
            }
            _ => Err(damaged(&path, "it names no layout")),
        }
    }

    fn write(self, folder: &Path) -> Result<()> {
        let number = self as u8;
        Output::File(&folder.join(MARKER)).write(|out| writeln!(out, "{{\"layout\": {number}}}"))
    }
}

/// Makes the folder, or brings the views of an existing one up to date.
pub fn prepare(folder: &Path) -> Result<FolderLayout> {
    Guard::check(folder).map_err(unwritable(folder))?;
    let found = has_marker(folder).then(|| FolderLayout::of(folder)).transpose()?;
    if found.is_none() {
        views::check_is_ours(folder)?;
    }
    make_parts(folder).map_err(unwritable(folder))?;
    views::update(folder)?;
    if found.is_none() {
        durable::sync_path_to(folder).map_err(unwritable(folder))?;
        FolderLayout::Batches.write(folder)?;
    }
    Ok(found.unwrap_or(FolderLayout::Batches))
}

/// Creates the subfolders, and syncs them even if they exist. A writer that was killed may have
/// published a batch without syncing its name, and we are about to rely on its runs.
fn make_parts(folder: &Path) -> io::Result<()> {
    for part in ["runs", "batches", "unfinished"].map(|part| folder.join(part)) {
        std::fs::create_dir_all(&part)?;
        durable::sync_folder(&part)?;
    }
    durable::sync_folder(folder)
}

fn damaged(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::refused(
        ErrorKind::Profile,
        format!("cannot read {}: {problem}", path.display()),
        "restore that file; or delete the folder that it lies in, which may hold many runs, and export them again from their warehouses",
    )
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Cause::Write { path: path.to_owned(), error }.into()
}
