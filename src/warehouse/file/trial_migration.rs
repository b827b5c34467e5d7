//! Upgrades a released warehouse with a migration that no release has, to show that one can.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::schema::{MIGRATIONS, Mend, Migration};
use super::{connection, migrate};
use crate::base::guard::Guard;
use crate::error::{ErrorKind, Result};
use crate::warehouse::{Warehouse, collect_rows, damaged};

const PAGE_BYTES: usize = 16_384;

const ADD_COLUMNS: Migration = Migration {
    sql: "ALTER TABLE alloc_site ADD COLUMN trial_size INTEGER;
          ALTER TABLE run ADD COLUMN trial_weight INTEGER NOT NULL DEFAULT 7;",
    mend: None,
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

    fn plain_connection(&self) -> Connection {
        Connection::open(&self.path).unwrap()
    }

    /// Opens it as a release would that has had one more migration.
    fn open(&self, flags: OpenFlags, trial: Migration) -> Result<Warehouse> {
        let (connection, stamp) = connection::open(&self.path, flags)?;
        let warehouse = Warehouse::new(connection, &self.path, stamp, None);
        migrate::bring_up_to_date(&warehouse, &[MIGRATIONS, &[trial]].concat(), false)?;
        Ok(warehouse)
    }
}

fn number(db: &Connection, sql: &str) -> i64 {
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

fn assert_has_trial_columns(warehouse: &Warehouse, sites: i64) {
    let db = &warehouse.connection;
    assert_eq!(number(db, "SELECT count(*) FROM _export_sites WHERE trial_size IS NULL"), sites);
    assert_eq!(number(db, "SELECT count(*) FROM alloc_sites"), sites);
    assert_eq!(number(db, "SELECT count(*) FROM run WHERE trial_weight = 7"), 10);
}

fn site_count(released: &Released) -> i64 {
    number(&released.plain_connection(), "SELECT count(*) FROM alloc_site")
}

#[test]
fn a_writable_warehouse_gets_the_columns_and_stays_sound() {
    let released = Released::unpack();
    let sites = site_count(&released);
    let own_view = "CREATE VIEW my_sites AS SELECT run_id FROM alloc_sites";
    released.plain_connection().execute_batch(own_view).unwrap();
    let warehouse = released.open(OpenFlags::SQLITE_OPEN_READ_WRITE, ADD_COLUMNS).unwrap();
    assert_has_trial_columns(&warehouse, sites);
    assert_eq!(number(&warehouse.connection, "SELECT count(*) FROM my_sites"), sites);
    assert_eq!(warehouse.verify().unwrap(), [""; 0]);
}

#[test]
fn a_large_table_is_not_rewritten() {
    let released = Released::unpack();
    let db = released.plain_connection();
    let inflate = "PRAGMA foreign_keys = OFF;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO alloc_site (run_id, stack_key, total_size) SELECT 99, i, i FROM n";
    db.execute_batch(inflate).unwrap();
    let sql = "SELECT pageno FROM dbstat WHERE name = 'alloc_site'";
    let site_pages: BTreeSet<u32> = collect_rows(&db, sql, [], |row| row.get("pageno")).unwrap();
    assert!(site_pages.len() > 200);
    drop(db);

    let before = released.bytes();
    released.open(OpenFlags::SQLITE_OPEN_READ_WRITE, ADD_COLUMNS).unwrap();
    let after = released.bytes();
    let pages = (1..).zip(before.chunks(PAGE_BYTES).zip(after.chunks(PAGE_BYTES)));
    let changed: BTreeSet<u32> =
        pages.filter(|(_, (old, new))| old != new).map(|(number, _)| number).collect();
    assert!(changed.is_disjoint(&site_pages));
    assert!((1..20).contains(&changed.len()), "{changed:?}");
    assert!(after.len() - before.len() < 10 * PAGE_BYTES);
}

#[test]
fn a_read_only_warehouse_shows_the_columns_and_stays_as_it_is() {
    let released = Released::unpack();
    let sites = site_count(&released);
    let before = released.bytes();
    let warehouse = released.open(OpenFlags::SQLITE_OPEN_READ_ONLY, ADD_COLUMNS).unwrap();
    assert_has_trial_columns(&warehouse, sites);
    assert_eq!(warehouse.verify().unwrap(), [""; 0]);
    drop(warehouse);
    assert!(released.bytes() == before);
}

#[test]
fn a_migration_that_fails_leaves_the_file_as_it_was() {
    let bad_sql = "ALTER TABLE alloc_site ADD COLUMN trial_size INTEGER; SELECT no_such_column";
    let bad_mend = Mend { table: "run", run: |_| Err(damaged("the trial")) };
    let released = Released::unpack();
    let before = released.bytes();
    for trial in
        [Migration { sql: bad_sql, mend: None }, Migration { mend: Some(bad_mend), ..ADD_COLUMNS }]
    {
        assert!(released.open(OpenFlags::SQLITE_OPEN_READ_WRITE, trial).is_err());
        assert!(released.bytes() == before);
    }
}

#[test]
fn after_an_upgrade_beside_it_a_process_reads_on_but_writes_nothing() {
    let released = Released::unpack();
    let mut earlier = Warehouse::open(&released.path).unwrap();
    assert_eq!(earlier.verify().unwrap(), [""; 0]);
    released.open(OpenFlags::SQLITE_OPEN_READ_WRITE, ADD_COLUMNS).unwrap();
    assert_eq!(earlier.verify().unwrap(), [""; 0]);
    let refusal = earlier.add_wrappers(&["main".to_owned()]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Warehouse);
    assert!(refusal.to_string().contains("knows only versions up to"), "{refusal}");
}

#[test]
fn an_overlay_is_not_trusted_once_the_file_has_been_upgraded() {
    let released = Released::unpack();
    let overlaid = released.open(OpenFlags::SQLITE_OPEN_READ_ONLY, ADD_COLUMNS).unwrap();
    assert!(overlaid.stamp.is_none(), "this test is of a reader that takes locks");
    Warehouse::open(&released.path).unwrap();
    let refusal = overlaid.verify().unwrap_err();
    assert!(refusal.to_string().contains("another process changed it"), "{refusal}");
}
