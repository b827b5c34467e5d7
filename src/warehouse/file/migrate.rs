//! Recognizes a warehouse, and brings its schema up to date.

use rusqlite::{Connection, MAIN_DB};

use super::schema::{self, Migration};
use super::{disk_full, overlay};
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
    let install_overlay = || {
        warehouse.overlaid_version.get_or_init(|| found);
        overlay::install(&warehouse.connection, migrations, found)
    };
    if found > 0 && warehouse.connection.is_readonly(MAIN_DB)? {
        return install_overlay();
    }
    match upgrade_in_turn(warehouse, migrations) {
        Err(error) if !may_create && disk_full::is_cause_of(&error) => install_overlay(),
        upgraded => upgraded,
    }
}

fn upgrade_in_turn(warehouse: &Warehouse, migrations: &[Migration]) -> Result<()> {
    let transaction = warehouse.lock()?;
    // Another process may have done the work while this one waited for the lock.
    let found = version(warehouse, migrations)?;
    if found < migrations.len() {
        upgrade(&transaction, migrations, found)?;
    }
    Ok(transaction.commit()?)
}

fn upgrade(db: &Connection, migrations: &[Migration], found: usize) -> Result<()> {
    // Our views are dropped by name, so that those which users made for themselves stay.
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

/// The file's schema version, or 0 if it is empty. Fails if the file is no warehouse, or has had
/// more than these migrations.
pub fn version(warehouse: &Warehouse, migrations: &[Migration]) -> Result<usize> {
    let path = warehouse.path.clone();
    let header = Header::read(&warehouse.connection).map_err(|error| cannot_open(&path, error))?;
    // SQLite takes a file of one byte for an empty database, but that byte is someone else's.
    if header.is_blank() && !path.metadata().is_ok_and(|file| file.len() == 1) {
        return Ok(0);
    }
    if header.application_id != APPLICATION_ID || header.version < 1 {
        return Err(Cause::NotAWarehouse(path).into());
    }
    let found = header.version as usize;
    let known = migrations.len();
    if found > known {
        return Err(Cause::NewerWarehouse { path, found, known }.into());
    }
    Ok(found)
}

/// What any SQLite file says about itself.
struct Header {
    application_id: i32,
    version: i32,
    has_objects: bool,
}

impl Header {
    fn read(db: &Connection) -> rusqlite::Result<Self> {
        let sql = "SELECT application_id, user_version,
                          EXISTS (SELECT 1 FROM sqlite_schema) AS has_objects
                   FROM pragma_application_id, pragma_user_version";
        db.query_row(sql, [], |row| {
            Ok(Self {
                application_id: row.get("application_id")?,
                version: row.get("user_version")?,
                has_objects: row.get("has_objects")?,
            })
        })
    }

    fn is_blank(&self) -> bool {
        self.application_id == 0 && self.version == 0 && !self.has_objects
    }
}
