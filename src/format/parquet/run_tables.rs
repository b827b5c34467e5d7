//! The tables of one run, wherever they lie, from which the run is read.

use std::fmt::Display;

use super::ParquetTable;
use crate::error::{Error, Result};

pub trait RunTables {
    /// The run's rows of one of the tables in `parquet_tables.sql`.
    fn read(&self, table: &str) -> Result<ParquetTable>;

    /// The error for rows that cannot be right. It says where they lie.
    fn error_in(&self, table: &str, problem: &dyn Display) -> Error;
}

impl dyn RunTables + '_ {
    pub fn damaged(&self, table: &str, problem: impl Display) -> Error {
        self.error_in(table, &problem)
    }
}
