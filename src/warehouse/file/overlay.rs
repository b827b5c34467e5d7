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
    let sql =
        "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";
    let tables: Vec<(String, String)> = collect_rows(&current, sql, [], |row| row.try_into())?;

    for (table, definition) in tables {
        let stored = columns(db, &table)?;
        let wanted = columns(&current, &table)?;
        let create = definition.replacen("CREATE TABLE", "CREATE TEMP TABLE", 1);
        if stored.is_empty() {
            db.execute_batch(&create)?;
        } else if mends.iter().any(|mend| mend.table == table) {
            let names = Vec::from_iter(stored.iter().map(|column| column.name.as_str())).join(", ");
            db.execute_batch(&format!(
                "{create}; INSERT INTO temp.{table} ({names}) SELECT {names} FROM main.{table}"
            ))?;
        } else if stored.len() < wanted.len() {
            let added = wanted[stored.len()..].iter().map(Column::with_default);
            let added = Vec::from_iter(added).join(", ");
            db.execute_batch(&format!(
                "CREATE TEMP VIEW {table} AS SELECT *, {added} FROM main.{table}"
            ))?;
        }
    }
    for mend in mends {
        (mend.run)(db)?;
    }
    for script in schema::view_scripts() {
        db.execute_batch(&script.replace("CREATE VIEW", "CREATE TEMP VIEW"))?;
    }
    Ok(())
}

struct Column {
    name: String,
    /// As SQL.
    default: Option<String>,
}

impl Column {
    fn with_default(&self) -> String {
        format!("{} AS {}", self.default.as_deref().unwrap_or("NULL"), self.name)
    }
}

/// Empty if the file has no such table.
fn columns(db: &Connection, table: &str) -> Result<Vec<Column>> {
    let sql = "SELECT name, dflt_value FROM pragma_table_info(?, 'main') ORDER BY cid";
    collect_rows(db, sql, [table], |row| {
        Ok(Column { name: row.get("name")?, default: row.get("dflt_value")? })
    })
}
