//! The Parquet folder, which DuckDB and Spark read and many warehouses can write at once.
//!
//! It holds batches: folders with a file for each table, and the rows of one run or of many. A batch
//! is written elsewhere and then renamed, so nobody sees half of one. After that, only its labels
//! change. To take runs out, a new batch names those that it replaces.

mod batch;
mod checksum;
pub mod copy;
pub mod draft;
pub mod edit;
pub mod heap_read;
pub mod listing;
mod run;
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
pub use run::FolderRun;

const MARKER: &str = "memprof-db-layout.json";
/// DuckDB's copy of a warehouse has this after the warehouse's name.
pub const CACHE_EXTENSION: &str = "duckdb-cache";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each batch is one run, and is named after it.
    RunFolders = 1,
    /// Batches may also hold many runs, and replace others.
    Batches = 2,
}

pub fn has_marker(path: &Path) -> bool {
    path.join(MARKER).exists()
}

/// A cache has a folder's layout, but its runs are not whole, and it may drop any of them.
pub fn is_cache(path: &Path) -> bool {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    real.extension().is_some_and(|extension| extension == CACHE_EXTENSION)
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

impl Layout {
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
pub fn prepare(folder: &Path) -> Result<Layout> {
    Guard::check(folder).map_err(unwritable(folder))?;
    let found = has_marker(folder).then(|| Layout::of(folder)).transpose()?;
    if found.is_none() {
        views::check_is_ours(folder)?;
    }
    make_parts(folder).map_err(unwritable(folder))?;
    views::update(folder)?;
    if found.is_none() {
        durable::sync_path_to(folder).map_err(unwritable(folder))?;
        Layout::Batches.write(folder)?;
    }
    Ok(found.unwrap_or(Layout::Batches))
}

/// Also syncs those that exist. A writer that was killed may have left a batch whose name is not on
/// the disk yet, and we are about to rely on its runs.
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
