//! What `--db` names: a warehouse, or a Parquet folder, which is read through its cache.

use std::path::Path;

use super::messages::{announce_wait, say};
use crate::base::shell::quote;
use crate::{Error, ParquetFolder, Result, Session, UpgradeStage, Warehouse, WarehouseFile};

/// The warehouse's file, set up so that the user sees how a long upgrade of it is going.
fn warehouse_file(db: &Path) -> WarehouseFile {
    WarehouseFile::from(db).on_upgrade(|stage| match stage {
        UpgradeStage::Waiting => announce_wait(),
        UpgradeStage::Copying => {
            say("Copying the warehouse, which is old and cannot be written, to upgrade the copy")
        }
        UpgradeStage::Migrating { step, steps } => {
            say(format_args!("Upgrading the warehouse: step {step} of {steps}"));
        }
    })
}

pub fn file(db: &Path) -> Result<WarehouseFile> {
    match ParquetFolder::open(db)? {
        Some(folder) => folder.cached(),
        None => Ok(warehouse_file(db)),
    }
}

pub fn open(db: &Path) -> Result<Warehouse> {
    Ok(Warehouse::open(file(db)?)?.on_wait(announce_wait))
}

/// A warehouse to add runs to.
pub fn create(db: &Path) -> Result<Warehouse> {
    if ParquetFolder::open(db)?.is_some() {
        return Err(Error::argument(
            format!("{} is a Parquet folder, which takes runs only from a warehouse", db.display()),
            format!(
                "store them with --db memprof.db, and send them with \
                 `memprof-db export --parquet --db memprof.db -o {}`",
                quote(&db.to_string_lossy())
            ),
        ));
    }
    Ok(Warehouse::create(warehouse_file(db))?.on_wait(announce_wait))
}

/// DuckDB reads a folder on a disk in place.
pub fn duckdb(db: &Path) -> Result<Session> {
    Session::duckdb(if db.is_dir() { WarehouseFile::from(db) } else { file(db)? })
}
