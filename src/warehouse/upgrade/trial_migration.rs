//! Upgrades a released warehouse with a migration that no release has, to show that one can.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::migrate;
use super::migrations::{MIGRATIONS, Migration};
use super::progress::{Listener, UpgradeProgress, UpgradeStage};
use crate::base::guard::Guard;
use crate::error::{ErrorKind, Result};
use crate::warehouse::file::{connection, disk_full};
use crate::warehouse::{Warehouse, damaged};

const REWRITE_A_TABLE: Migration = Migration {
    sql: "CREATE TABLE new_total AS SELECT *, zeroblob(1e6) AS trial FROM heap_total;
          DROP TABLE heap_total;
          ALTER TABLE new_total RENAME TO heap_total;",
    data: None,
};

/// A warehouse of schema 2.
struct Released {
    path: PathBuf,
    _folder: TempDir,
}

impl Released {
    fn unpack() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let archive = &include_bytes!("../../../tests/released/1.tar.zst")[..];
        std::fs::write(folder.path().join("archive.tar"), zstd::decode_all(archive).unwrap())
            .unwrap();
        let tar = Command::new("tar").args(["xf", "archive.tar"]).current_dir(&folder).status();
        assert!(tar.unwrap().success());
        Self { path: folder.path().join("memprof.db"), _folder: folder }
    }

    fn bytes(&self) -> Vec<u8> {
        Guard::read(&self.path).unwrap()
    }

    fn connect(&self) -> Connection {
        connection::open(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap().0
    }

    /// Upgrades it as a release would that has one more migration. Returns the reported stages.
    fn upgrade(&self, db: &mut Connection, trial: Migration) -> Result<Vec<UpgradeStage>> {
        let stages = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&stages);
        let listener: Listener = Arc::new(move |stage| heard.lock().unwrap().push(stage));
        let migrations = [MIGRATIONS, &[trial]].concat();
        migrate::upgrade(db, &self.path, &migrations, &UpgradeProgress::start(&listener))?;
        Ok(stages.lock().unwrap().clone())
    }
}

fn number(db: &Connection, sql: &str) -> i64 {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_table_is_rewritten_and_the_users_own_views_go_on_working() {
    let released = Released::unpack();
    let mut db = released.connect();
    let rows = number(&db, "SELECT count(*) FROM heap_total");
    db.execute_batch("CREATE VIEW my_totals AS SELECT run_id FROM heap_totals").unwrap();
    // The real upgrade comes first, since it sums the runs again and so replaces their totals.
    Warehouse::open(&released.path).unwrap();
    released.upgrade(&mut db, REWRITE_A_TABLE).unwrap();
    assert!(rows > 0);
    assert_eq!(number(&db, "SELECT count(trial) FROM heap_total"), rows);
    assert_eq!(number(&db, "SELECT count(*) FROM my_totals"), rows);
}

#[test]
fn a_migration_that_fails_leaves_the_file_as_it_was() {
    let released = Released::unpack();
    let before = released.bytes();
    for trial in [
        Migration { sql: "DROP TABLE heap_total; SELECT no_such_column", data: None },
        Migration { data: Some(|_| Err(damaged("the trial"))), ..REWRITE_A_TABLE },
    ] {
        assert!(released.upgrade(&mut released.connect(), trial).is_err());
        assert!(released.bytes() == before);
    }
}

#[test]
fn a_rewrite_that_runs_out_of_room_leaves_the_file_as_it_was() {
    let released = Released::unpack();
    let before = released.bytes();
    let mut db = released.connect();
    db.pragma_update(None, "max_page_count", number(&db, "PRAGMA page_count") + 100).unwrap();
    assert!(disk_full::is_cause_of(&released.upgrade(&mut db, REWRITE_A_TABLE).unwrap_err()));
    drop(db);
    assert!(released.bytes() == before);
}

#[test]
fn a_long_migration_is_reported_while_it_runs() {
    fn count_for_a_while(db: &Connection) -> Result<()> {
        let start = Instant::now();
        while start.elapsed().as_millis() < 2500 {
            number(db, "SELECT count(*) FROM function a, function b, run c WHERE a.name < b.name");
        }
        Ok(())
    }
    let released = Released::unpack();
    Warehouse::open(&released.path).unwrap();
    let slow = Migration { sql: "", data: Some(count_for_a_while) };
    let stages = released.upgrade(&mut released.connect(), slow).unwrap();
    assert!(stages.contains(&UpgradeStage::Migrating { step: 1, steps: 2 }), "{stages:?}");
}

#[test]
fn after_a_later_release_has_upgraded_the_file_a_process_neither_reads_nor_writes_it() {
    let released = Released::unpack();
    let mut earlier = Warehouse::open(&released.path).unwrap();
    assert_eq!(earlier.verify().unwrap(), [""; 0]);
    released.upgrade(&mut released.connect(), REWRITE_A_TABLE).unwrap();
    let refusals =
        [earlier.verify().unwrap_err(), earlier.add_wrappers(&["main".to_owned()]).unwrap_err()];
    for refusal in refusals {
        assert_eq!(refusal.kind(), ErrorKind::Warehouse);
        assert!(refusal.to_string().contains("knows only versions up to"), "{refusal}");
    }
}
