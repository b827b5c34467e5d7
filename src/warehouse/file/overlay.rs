//! Shows an old warehouse that cannot be written as if it had been upgraded.
//!
//! SQLite looks a name up among a connection's temporary objects first. So these can supply the
//! tables that the file lacks, and hide its outdated tables and views. No large table is copied.

use rusqlite::Connection;

use super::schema::{self, Migration};
use crate::error::Result;
use crate::warehouse::collect_rows;

/// `found` is the number of migrations that the file has had.
pub fn install(db: &Connection, migrations: &[Migration], found: usize) -> Result<()> {
    let current = Connection::open_in_memory()?;
    for migration in migrations {
        current.execute_batch(migration.sql)?;
    }
    let mends: Vec<_> = migrations[found..].iter().filter_map(|step| step.mend).collect();
    for table in tables(&current)? {
        let stored = columns(db, &table.name)?;
        let wanted = columns(&current, &table.name)?;
        if stored.is_empty() {
            table.create_empty(db)?;
        } else if mends.iter().any(|mend| mend.table == table.name) {
            table.create_copy(db, &stored)?;
        } else if stored.len() < wanted.len() {
            table.create_widening_view(db, &stored, &wanted[stored.len()..])?;
        }
    }
    for mend in mends {
        (mend.run)(db)?;
    }
    create_views(db)
}

/// Lets this connection alone change the rows of a small table, for its views too.
pub fn make_changeable(db: &Connection, name: &str) -> Result<()> {
    if !db.table_exists(Some("temp"), name)? {
        for table in tables(db)?.iter().filter(|table| table.name == name) {
            table.create_copy(db, &columns(db, name)?)?;
        }
    }
    create_views(db)
}

/// The file's own views would not see temporary tables.
fn create_views(db: &Connection) -> Result<()> {
    for script in schema::view_scripts() {
        db.execute_batch(&script.replace("CREATE VIEW", "CREATE TEMP VIEW IF NOT EXISTS"))?;
    }
    Ok(())
}

/// A table of the current schema. Its methods make temporary objects of the same name.
struct Table {
    name: String,
    /// Its `CREATE TABLE` statement.
    definition: String,
    /// Its `CREATE INDEX` statements.
    indexes: Option<String>,
}

impl Table {
    fn create_empty(&self, db: &Connection) -> Result<()> {
        Ok(db.execute_batch(&self.definition.replacen("CREATE TABLE", "CREATE TEMP TABLE", 1))?)
    }

    /// Unlike the stored table, the copy can be changed.
    fn create_copy(&self, db: &Connection, stored: &[Column]) -> Result<()> {
        self.create_empty(db)?;
        let table = &self.name;
        let names = names(stored);
        let sql = format!("INSERT INTO temp.{table} ({names}) SELECT {names} FROM main.{table}");
        db.execute_batch(&sql)?;
        Ok(db.execute_batch(self.indexes.as_deref().unwrap_or_default())?)
    }

    /// The view gives each added column its default, as `ALTER TABLE` would.
    fn create_widening_view(
        &self,
        db: &Connection,
        stored: &[Column],
        added: &[Column],
    ) -> Result<()> {
        let table = &self.name;
        let stored = names(stored);
        let added = Vec::from_iter(added.iter().map(Column::with_default)).join(", ");
        let sql = format!("CREATE TEMP VIEW {table} AS SELECT {stored}, {added} FROM main.{table}");
        Ok(db.execute_batch(&sql)?)
    }
}

struct Column {
    name: String,
    /// An SQL expression.
    default: Option<String>,
}

impl Column {
    fn with_default(&self) -> String {
        format!("{} AS {}", self.default.as_deref().unwrap_or("NULL"), self.name)
    }
}

fn names(columns: &[Column]) -> String {
    Vec::from_iter(columns.iter().map(|column| column.name.as_str())).join(", ")
}

fn tables(db: &Connection) -> Result<Vec<Table>> {
    let sql = "SELECT name, sql,
                      (SELECT group_concat(sql, ';') FROM sqlite_schema
                       WHERE type = 'index' AND tbl_name = t.name) AS indexes
               FROM sqlite_schema t
               WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";
    collect_rows(db, sql, [], |row| {
        Ok(Table {
            name: row.get("name")?,
            definition: row.get("sql")?,
            indexes: row.get("indexes")?,
        })
    })
}

/// Empty if the file has no such table.
fn columns(db: &Connection, table: &str) -> Result<Vec<Column>> {
    let sql = "SELECT name, dflt_value FROM pragma_table_info(?, 'main') ORDER BY cid";
    collect_rows(db, sql, [table], |row| {
        Ok(Column { name: row.get("name")?, default: row.get("dflt_value")? })
    })
}
