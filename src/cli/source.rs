//! What `--db` names, for the commands that read a warehouse or a Parquet folder.

use std::path::Path;

use super::messages::{announce_wait, say};
use crate::{ParquetFolder, Result, Selection, Session, UpgradeStage, Warehouse, WarehouseFile};

/// What a command needs of a Parquet folder.
#[derive(Default)]
pub struct FolderNeeds<'a> {
    /// The runs to load in full. Of the others, only the totals are loaded.
    pub runs: &'a [Selection],
    pub pair_by: Option<&'a str>,
    /// Whether it reads a warehouse's own tables, which DuckDB lacks.
    pub reads_tables: bool,
}

/// The warehouse's file, set up so that the user sees how a long upgrade of it is going.
pub fn warehouse_file(db: &Path) -> WarehouseFile {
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

pub fn open(db: &Path) -> Result<Warehouse> {
    Ok(Warehouse::open(warehouse_file(db))?.on_wait(announce_wait))
}

pub fn create(db: &Path) -> Result<Warehouse> {
    Ok(Warehouse::create(warehouse_file(db))?.on_wait(announce_wait))
}

pub fn warehouse(db: &Path, needs: &FolderNeeds<'_>) -> Result<Warehouse> {
    match ParquetFolder::at(db) {
        Some(folder) => folder.load(needs.runs, needs.pair_by),
        None => open(db),
    }
}

pub fn with_session<T>(
    db: &Path,
    needs: &FolderNeeds<'_>,
    ask: impl FnOnce(&Session) -> Result<T>,
) -> Result<T> {
    let suits_duckdb = !needs.reads_tables && !needs.runs.is_empty();
    if cfg!(feature = "duckdb") && suits_duckdb && ParquetFolder::at(db).is_some() {
        return ask(&duckdb(db)?);
    }
    let warehouse = warehouse(db, needs)?;
    ask(&Session::new(&warehouse)?)
}

pub fn duckdb(db: &Path) -> Result<Session> {
    Session::duckdb(warehouse_file(db))
}
