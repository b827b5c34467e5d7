//! A warehouse that runs are taken from. Its file is never changed, not even by an upgrade.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;

use super::file::connection::{self, Fingerprint};
use super::upgrade::migrate;
use super::upgrade::migrations::MIGRATIONS;
use super::upgrade::progress::{Listener, UpgradeProgress};
use super::upgrade::upgraded_copy::UpgradedCopy;
use crate::base::guard::Guard;
use crate::error::{Cause, Result};

const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// It shows the warehouse as it was when it was opened, whatever others write meanwhile.
pub struct SourceWarehouse {
    pub path: PathBuf,
    snapshot: Mutex<Connection>,
    /// Set for a file that is read without locks.
    fingerprint: Option<Fingerprint>,
    /// Set for a file of an earlier release. The snapshot is then one of this copy.
    _copy: Option<UpgradedCopy>,
    _guard: Guard,
}

/// Whether `path` is an SQLite file that this process does not have open.
pub fn is_database(path: &Path) -> bool {
    let mut magic = [0; SQLITE_MAGIC.len()];
    // A pipe could not be read again.
    path.is_file()
        && Guard::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *SQLITE_MAGIC
}

impl SourceWarehouse {
    pub fn open(path: &Path) -> Result<Self> {
        let _guard = Guard::new(path);
        let (mut db, mut fingerprint) = connection::open_unchanged(path)?;
        db.execute_batch("BEGIN")?;
        if migrate::version(&db, path, MIGRATIONS)? == 0 {
            return Err(Cause::NotAWarehouse(path.to_owned()).into());
        }
        let mut _copy = None;
        if !migrate::is_current(&db, path, MIGRATIONS)? {
            drop(db);
            let silent: Listener = Arc::new(|_| {});
            let copy = UpgradedCopy::of(path, false, &UpgradeProgress::start(&silent))?;
            (db, fingerprint) = (copy.connect()?, None);
            _copy = Some(copy);
        }
        Ok(Self { path: path.to_owned(), snapshot: Mutex::new(db), fingerprint, _copy, _guard })
    }

    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let result = read(&self.snapshot.lock().unwrap_or_else(PoisonError::into_inner));
        self.fingerprint.as_ref().map_or(Ok(()), Fingerprint::check_is_current).and(result)
    }
}
