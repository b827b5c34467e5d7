//! An upgraded, temporary copy of an old warehouse that cannot be written.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::migrate;
use super::migrations::MIGRATIONS;
use super::progress::{UpgradeProgress, UpgradeStage};
use crate::base::shutdown::RemoveOnExit;
use crate::error::Result;
use crate::warehouse::file::connection::{self, Fingerprint};
use crate::warehouse::file::disk_full;

/// The copy is gone when this is dropped.
pub struct UpgradedCopy {
    uri: String,
    /// The state of the original when it was copied.
    pub original: Fingerprint,
    /// A copy in memory exists only while a connection to it is open.
    _writer: Mutex<Connection>,
    /// `None` for a copy in memory.
    folder: Option<(TempDir, RemoveOnExit)>,
}

impl UpgradedCopy {
    /// Makes the copy in `$TMPDIR`. If the warehouse's disk is full, that one is often full too, and
    /// the copy is then made in memory, where SQLite allows it one GiB.
    pub fn of(path: &Path, is_disk_full: bool, progress: &UpgradeProgress) -> Result<Self> {
        if let Ok(folder) = tempfile::tempdir() {
            let uri = connection::uri(&folder.path().join("memprof.db"));
            let removal = RemoveOnExit::new(folder.path());
            match Self::make(path, is_disk_full, uri, Some((folder, removal)), progress) {
                Err(error) if disk_full::is_cause_of(&error) => {}
                made => return made,
            }
        }
        static COPIES: AtomicU64 = AtomicU64::new(0);
        let uri = format!("file:/copy-{}?vfs=memdb", COPIES.fetch_add(1, Ordering::Relaxed));
        Self::make(path, is_disk_full, uri, None, progress).map_err(disk_full::blame_tmpdir)
    }

    fn make(
        path: &Path,
        is_disk_full: bool,
        uri: String,
        folder: Option<(TempDir, RemoveOnExit)>,
        progress: &UpgradeProgress,
    ) -> Result<Self> {
        let mut writer = Connection::open(&uri)?;
        let original = Fingerprint::of(path, is_disk_full);
        copy(path, &uri, progress)?;
        connection::configure(&writer)?;
        // A copy whose upgrade fails is thrown away, so it needs no journal.
        writer.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        if folder.is_none() {
            writer.execute_batch(connection::SORT_IN_MEMORY)?;
        }
        progress.during(&mut writer, |db| {
            let transaction = db.unchecked_transaction()?;
            migrate::apply_pending(db, path, MIGRATIONS, progress)?;
            Ok(transaction.commit()?)
        })?;
        Ok(Self { uri, original, _writer: Mutex::new(writer), folder })
    }

    /// The connection cannot write, since whatever it stored would be lost.
    pub fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let db = Connection::open_with_flags(&self.uri, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection::configure(&db)?;
        if self.folder.is_none() {
            db.execute_batch(connection::SORT_IN_MEMORY)?;
        }
        Ok(db)
    }
}

fn copy(path: &Path, target_uri: &str, progress: &UpgradeProgress) -> Result<()> {
    let (mut db, fingerprint) = connection::open_unchanged(path)?;
    progress.enter(UpgradeStage::Copying);
    let copied = progress.during(&mut db, |db| Ok(db.execute("VACUUM INTO ?", [target_uri])?));
    fingerprint.as_ref().map_or(Ok(()), Fingerprint::check_is_current)?;
    copied.map(drop)
}
