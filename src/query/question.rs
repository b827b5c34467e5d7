//! A named query whose arguments are resolved, so that SQL or Rust can answer it.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::named::Query;
use super::rows::{Rows, Table};
use super::{Answered, Arguments, Bindings, Engine};
use crate::error::{Error, Result};
use crate::model::measure::Measure;

pub struct Question<'a> {
    engine: &'a dyn Engine,
    query: &'a Query,
    bindings: Bindings,
    pub about: Answered,
}

impl<'a> Question<'a> {
    pub(super) fn new(
        engine: &'a dyn Engine,
        query: &'a Query,
        arguments: &Arguments,
    ) -> Result<Self> {
        let (bindings, about) = arguments.prepare(query, engine)?;
        Ok(Self { engine, query, bindings, about })
    }

    /// Runs the query's own SQL.
    pub fn answer(&self, out: &mut dyn Rows) -> Result<()> {
        self.engine.execute(self.query.sql(), &self.bindings, out).map(drop)
    }

    /// Runs other SQL, which sees the same parameters and temporary tables.
    pub fn table(&self, sql: &str) -> Result<Table> {
        let mut table = Table::default();
        self.engine.execute(sql, &self.bindings, &mut table)?;
        Ok(table)
    }

    pub fn measure(&self) -> Measure {
        self.about.measure.unwrap_or(Measure::Bytes)
    }

    /// The value of a parameter, such as the name in the views of a function.
    pub fn text(&self, parameter: &str) -> Option<&str> {
        self.bindings.get(parameter)?.as_str()
    }

    /// The names that the pattern in a parameter matches.
    pub fn functions(&self, parameter: &str) -> Result<BTreeSet<String>> {
        let table = self.table(&format!("SELECT function FROM {parameter}_functions"))?;
        Ok(table.named_rows().filter_map(|row| row.string("function")).collect())
    }

    /// Whether [`Self::read`] works.
    pub fn has_warehouse(&self) -> bool {
        self.engine.reader().is_some()
    }

    /// Reads the warehouse's own tables.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let reader = self.engine.reader().ok_or_else(|| {
            Error::argument("only a warehouse can answer this", "ingest the Parquet folder first")
        })?;
        reader.read(read)
    }
}
