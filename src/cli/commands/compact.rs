//! `memprof-db compact`

use std::path::Path;

use crate::ParquetFolder;
use crate::cli::messages::{Failure, say, warn};

pub fn run(db: &Path) -> Result<(), Failure> {
    let folder = ParquetFolder::at(db).ok_or_else(|| {
        Failure::new(
            format!("{} is no Parquet folder", db.display()),
            "name one with --db; a warehouse needs no compacting",
        )
    })?;
    let compacted = folder.compact()?;
    warn(&compacted.warnings);
    let [before, after] = [compacted.batches_before, compacted.batches_after];
    say(format_args!("Batches in {}: {before} before, {after} now", db.display()));
    Ok(())
}
