//! Recognizes a warehouse, and brings its schema up to date.

use std::path::Path;

use rusqlite::Connection;

use super::migrations::Migration;
use super::progress::{UpgradeProgress, UpgradeStage};
use crate::error::{Cause, Result};
use crate::warehouse::derived;
use crate::warehouse::file::connection::{SORT_IN_MEMORY, cannot_open};
use crate::warehouse::file::{disk_full, schema, write_lock};

/// "MPDB", in the file's header.
const APPLICATION_ID: i32 = 0x4D50_4442;

/// Upgrades the file in one transaction, so that a kill or a full disk leaves it as it was.
pub fn upgrade(
    db: &mut Connection,
    path: &Path,
    migrations: &[Migration],
    progress: &UpgradeProgress,
) -> Result<()> {
    let attempt = |db: &Connection| {
        let transaction = write_lock::acquire(db, &|| progress.enter(UpgradeStage::Waiting))?;
        apply_pending(db, path, migrations, progress)?;
        Ok(transaction.commit()?)
    };
    progress.during(db, |db| match attempt(db) {
        // SQLite does not say which disk is full. It may be only that of its temporary files.
        Err(error) if disk_full::is_cause_of(&error) => {
            db.execute_batch(SORT_IN_MEMORY)?;
            let upgraded = attempt(db);
            db.execute_batch("PRAGMA temp_store = DEFAULT")?;
            upgraded
        }
        upgraded => upgraded,
    })
}

/// Applies the migrations that the file has not had, and makes the views anew.
pub fn apply_pending(
    db: &Connection,
    path: &Path,
    migrations: &[Migration],
    progress: &UpgradeProgress,
) -> Result<()> {
    // Another process may have done the work while this one waited for the lock.
    if is_current(db, path, migrations)? {
        return Ok(());
    }
    let pending = &migrations[version(db, path, migrations)?..];
    // Our views are dropped by name, so that those which users made for themselves stay.
    for name in schema::view_names() {
        db.execute_batch(&format!("DROP VIEW IF EXISTS {name}"))?;
    }
    // Without this, SQLite would refuse to rename a table while users' views refer to dropped ones.
    db.pragma_update(None, "legacy_alter_table", true)?;
    let steps = pending.len() + 1;
    for (step, migration) in (1..).zip(pending) {
        progress.enter(UpgradeStage::Migrating { step, steps });
        db.execute_batch(migration.sql)?;
        if let Some(migrate_data) = migration.data {
            migrate_data(db)?;
        }
    }
    for script in schema::view_scripts() {
        db.execute_batch(script)?;
    }
    progress.enter(UpgradeStage::Migrating { step: steps, steps });
    derived::update_to_current_rules(db)?;
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    Ok(db.pragma_update(None, "user_version", migrations.len() as i64)?)
}

/// Whether the file has today's schema, and its names and costs follow today's rules.
pub fn is_current(db: &Connection, path: &Path, migrations: &[Migration]) -> Result<bool> {
    Ok(version(db, path, migrations)? == migrations.len() && derived::is_current(db)?)
}

/// The file's schema version, or 0 if it is empty. Fails if the file is no warehouse, or has had
/// more than these migrations.
pub fn version(db: &Connection, path: &Path, migrations: &[Migration]) -> Result<usize> {
    let path = path.to_owned();
    let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let found = db.prepare_cached(sql).and_then(|mut it| it.query_row([], |row| row.try_into()));
    let (application_id, version, has_objects): (i32, i32, bool) =
        found.map_err(|error| cannot_open(&path, error))?;
    let is_blank = application_id == 0 && version == 0 && !has_objects;
    // SQLite takes a file of one byte for an empty database, but that byte is someone else's.
    if is_blank && !path.metadata().is_ok_and(|file| file.len() == 1) {
        return Ok(0);
    }
    if application_id != APPLICATION_ID || version < 1 {
        return Err(Cause::NotAWarehouse(path).into());
    }
    let found = version as usize;
    let known = migrations.len();
    if found > known {
        return Err(Cause::NewerWarehouse { path, found, known }.into());
    }
    Ok(found)
}
