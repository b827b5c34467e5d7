//! DuckDB's views over a Parquet folder.

use std::path::Path;

use rayon::prelude::*;

use super::literal;
use crate::error::{Error, ErrorKind, Result};
use crate::parquet;
use crate::parquet::listing::FolderListing;

/// DuckDB would pass over most damage in silence.
pub fn checked_listing(folder: &Path) -> Result<FolderListing> {
    parquet::check_is_no_cache(folder)?;
    let listing = FolderListing::complete(folder)?;
    if listing.runs.is_empty() {
        let problem = format!("{} has no runs", folder.display());
        let hint = "add some with `Warehouse::copy_to_parquet`";
        return Err(Error::refused(ErrorKind::Selection, problem, hint));
    }
    listing.batches.par_iter().try_for_each(|batch| batch.check())?;
    listing.described()?;
    Ok(listing)
}

/// The script that creates the views, and allows the session to read the folder.
pub fn views_sql(folder: &Path, listing: &FolderListing, scratch: &Path) -> Result<String> {
    // DuckDB takes a backslash in a path for a separator, so it gets a link.
    let real = folder.canonicalize().map_err(|error| Error::read(folder, error))?;
    if real.to_str().is_none() {
        let problem = format!("DuckDB takes only UTF-8 for a path, unlike {}", real.display());
        return Err(Error::argument(problem, "rename that folder, or copy it to another place"));
    }
    let link = scratch.join("folder");
    std::os::unix::fs::symlink(&real, &link).map_err(|error| Error::read(&link, error))?;

    let script = parquet::views::current();
    let (_, views) = script.split_once("-- @macros").unwrap_or_default();
    let batches = listing.batches.iter().map(|batch| literal(&link.join(&batch.name)));
    let batches = format!("[{}]", Vec::from_iter(batches).join(", "));
    // A variable would belong to one connection, and the session has two.
    let views = views.replace("getvariable('memprof_batches')", &batches);
    Ok(format!(
        "SET GLOBAL parquet_metadata_cache = true;
         {views}
         SET allowed_directories = [{real}, {scratch}];",
        real = literal(&real),
        scratch = literal(scratch),
    ))
}
