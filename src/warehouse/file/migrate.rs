//! Recognizes a warehouse, and brings its schema up to date.

use rusqlite::{Connection, MAIN_DB};

use super::overlay;
use super::schema::{self, Migration};
use crate::error::{Cause, Result};
use crate::warehouse::dictionary::naming;
use crate::warehouse::{Warehouse, cannot_open};

/// "MPDB", in the file's header.
const APPLICATION_ID: i32 = 0x4D50_4442;

/// Upgrades the file. If it cannot be written, this connection merely sees it as if upgraded.
pub fn bring_up_to_date(
    warehouse: &Warehouse,
    migrations: &[Migration],
    may_create: bool,
) -> Result<()> {
    let found = version(warehouse, migrations)?;
    if found == migrations.len() {
        return Ok(());
    }
    if found == 0 && !may_create {
        return Err(Cause::NoWarehouse(warehouse.path.clone()).into());
    }
    if found > 0 && warehouse.connection.is_readonly(MAIN_DB)? {
        return overlay::install(&warehouse.connection, migrations, found);
    }
    let transaction = warehouse.write()?;
    // Another process may have done the work while this one waited for the lock.
    let found = version(warehouse, migrations)?;
    if found < migrations.len() {
        upgrade(&transaction, migrations, found)?;
    }
    Ok(transaction.commit()?)
}

fn upgrade(db: &Connection, migrations: &[Migration], found: usize) -> Result<()> {
    // By name, so that views which users made for themselves stay.
    for name in schema::view_names() {
        db.execute_batch(&format!("DROP VIEW IF EXISTS {name}"))?;
    }
    for migration in &migrations[found..] {
        db.execute_batch(migration.sql)?;
        if let Some(mend) = migration.mend {
            (mend.run)(db)?;
        }
    }
    for script in schema::view_scripts() {
        db.execute_batch(script)?;
    }
    naming::derive_anew_if_quick(db)?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", migrations.len() as i64)?)
}

/// 0 for a file with nothing in it. Fails for one that is not ours, or is newer than we are.
fn version(warehouse: &Warehouse, migrations: &[Migration]) -> Result<usize> {
    let path = warehouse.path.clone();
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let header = warehouse.connection.query_row(sql, [], |row| <(i32, i32, i64)>::try_from(row));
    let known = migrations.len();
    match header.map_err(|error| cannot_open(&path, error))? {
        // SQLite takes a file of one byte for an empty database; that byte is still not ours.
        (0, 0, 0) if !path.metadata().is_ok_and(|file| file.len() == 1) => Ok(0),
        (APPLICATION_ID, found @ 1.., _) if found as usize <= known => Ok(found as usize),
        (APPLICATION_ID, found @ 1.., _) => {
            Err(Cause::NewerWarehouse { path, found: found as usize, known }.into())
        }
        _ => Err(Cause::NotAWarehouse(path).into()),
    }
}
