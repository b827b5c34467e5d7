//! The runs of another warehouse. They come through the tables that a Parquet folder would hold.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::profile::{CopiedRun, RunData};
use crate::error::{Error, Result};
use crate::format::parquet::{ParquetTable, RunTables};
use crate::model::runs::shared::SharedState;
use crate::parquet::tables;
use crate::parquet::warehouse_rows::WarehouseRows;
use crate::warehouse::source::SourceWarehouse;
use crate::warehouse::{damaged, runs, shared};

pub struct WarehouseRun {
    warehouse: Arc<SourceWarehouse>,
    id: i64,
    pub described: CopiedRun,
}

/// The runs of a warehouse in the order of their numbers, and its labels, removals and patterns.
pub fn list(path: &Path) -> Result<(Vec<WarehouseRun>, SharedState)> {
    let warehouse = Arc::new(SourceWarehouse::open(path)?);
    warehouse.read(|db| {
        let repeats = runs::repeats(db)?;
        let runs = runs::load_all(db)?.into_iter().map(|(id, run)| WarehouseRun {
            warehouse: Arc::clone(&warehouse),
            id,
            described: CopiedRun { run, repeat: repeats[&id] },
        });
        Ok((runs.collect(), shared::load(db)?))
    })
}

impl WarehouseRun {
    /// What names the run in messages.
    pub fn path(&self) -> PathBuf {
        format!("{}#{}", self.warehouse.path.display(), self.id).into()
    }

    pub fn data(&self) -> Result<RunData> {
        self.warehouse.read(|db| {
            let tables = TablesOfRun { rows: WarehouseRows::new(db)?, run: self };
            RunData::from_tables(self.described.run.kind, &tables)
        })
    }
}

struct TablesOfRun<'a> {
    rows: WarehouseRows<'a>,
    run: &'a WarehouseRun,
}

impl RunTables for TablesOfRun<'_> {
    fn read(&self, table: &str) -> Result<ParquetTable> {
        self.rows.read(tables::named(table), self.run.id)
    }

    fn error_in(&self, table: &str, problem: &dyn Display) -> Error {
        damaged(format!("{}, in its {table}: {problem}", self.run.path().display()))
    }
}
