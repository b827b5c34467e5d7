//! The tables of a batch, as `parquet_tables.sql` defines them.

use std::sync::LazyLock;

use crate::format::parquet::{ColumnType, ParquetColumn};
use crate::warehouse::template::render;

#[derive(Debug)]
pub struct TableDefinition {
    pub name: &'static str,
    /// In the order in which a file has them.
    pub columns: Vec<ParquetColumn<'static>>,
    /// The query that reads the table from a warehouse. Its columns are matched by name.
    pub sql: String,
}

/// The last column of each file in a batch of many runs: the name of the row's run.
pub const RUN: ParquetColumn<'static> =
    ParquetColumn { name: "run", kind: ColumnType::Text, may_be_absent: false };

impl TableDefinition {
    pub fn columns_of_file(&self, holds_many: bool) -> Vec<ParquetColumn<'static>> {
        self.columns.iter().copied().chain(holds_many.then_some(RUN)).collect()
    }
}

/// The path of a batch's file below the folder.
pub fn file(batch: &str, table: &str) -> String {
    format!("{batch}/{table}.parquet")
}

static SOURCE: LazyLock<String> =
    LazyLock::new(|| render(include_str!("../../queries/internal/parquet_tables.sql")));

pub static TABLES: LazyLock<Vec<TableDefinition>> = LazyLock::new(|| definitions(&SOURCE));

/// Panics unless `name` is one of [`TABLES`].
pub fn named(name: &str) -> &'static TableDefinition {
    TABLES.iter().find(|table| table.name == name).expect("the layout has no such table")
}

/// Reads sections of the form `-- @table NAME COLUMN[:TYPE]… [@later COLUMN[:TYPE]…]`, each of
/// which is followed by its query.
pub fn definitions(source: &'static str) -> Vec<TableDefinition> {
    source.split("-- @table ").skip(1).filter_map(definition).collect()
}

fn definition(section: &'static str) -> Option<TableDefinition> {
    let (header, query) = section.split_once("\nSELECT")?;
    let mut words = header.split_whitespace().filter(|word| *word != "--");
    let table = words.next()?;
    let mut columns = Vec::new();
    let mut may_be_absent = false;
    for word in words {
        if word == "@later" {
            may_be_absent = true;
            continue;
        }
        let (name, kind) = match word.split_once(':') {
            Some((name, "text")) => (name, ColumnType::Text),
            Some((name, "texts")) => (name, ColumnType::TextList),
            Some((name, _)) => (name, ColumnType::List),
            None => (word, ColumnType::Integer),
        };
        columns.push(ParquetColumn { name, kind, may_be_absent });
    }
    Some(TableDefinition { name: table, columns, sql: format!("SELECT{query}") })
}
