//! Opens the file, also where it cannot be written.

use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};

use super::damaged;
use crate::error::{Cause, Error, Result};

/// How long to wait for another process to finish writing.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The size and time of a file that is read without locks.
pub type Stamp = (u64, SystemTime);

pub fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

/// Gives a stamp if the file is read without locks.
///
/// Locks live in two files beside the warehouse, which exist only while it is in use. A reader
/// may be unable to make them, and if it did, they would be read-only and lock the owner out.
pub fn open(path: &Path, flags: OpenFlags) -> Result<(Connection, Option<Stamp>)> {
    let is_at_rest = || {
        let mut log = path.canonicalize().unwrap_or_default().into_os_string();
        log.push("-wal");
        path.exists() && !Path::new(&log).exists()
    };
    let open = || {
        // The leading `./` keeps SQLite from reading a name as `:memory:` or as a URI.
        let connection = Connection::open_with_flags(
            Path::new(".").join(path),
            flags | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        if flags.contains(OpenFlags::SQLITE_OPEN_READ_WRITE)
            && connection.is_readonly(MAIN_DB)?
            && is_at_rest()
        {
            return Ok(None);
        }
        match configure(&connection) {
            Err(error)
                if matches!(
                    error.sqlite_error_code(),
                    Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen)
                ) && is_at_rest() =>
            {
                Ok(None)
            }
            configured => configured.map(|()| Some(connection)),
        }
    };
    match open().map_err(|error| cannot_open(path, error))? {
        Some(connection) => Ok((connection, None)),
        None => {
            let before = stamp(path);
            Ok((open_without_locks(path)?, before))
        }
    }
}

pub fn open_without_locks(path: &Path) -> Result<Connection> {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)
        .and_then(|connection| configure(&connection).map(|()| connection))
        .map_err(|error| cannot_open(path, error))
}

pub fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(LOCK_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // This affects only a new file. It comes first because the cache below is counted in pages.
    connection.execute_batch("PRAGMA page_size = 16384")?;
    // In WAL mode NORMAL can lose the last commits in a power cut, but never damages the
    // file. References are right by construction, and checking them would slow every insert.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = OFF")?;
    // Tables are visited in order, so a small cache will do. Every run rewrites most of the stack
    // index, so folding the log back only every few runs saves copying those pages again and again.
    connection.execute_batch("PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8192")
}

pub fn cannot_open(path: &Path, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Cause::NotAWarehouse(path.to_owned()).into(),
        Some(ErrorCode::DatabaseCorrupt) => damaged(format!("{}: {error}", path.display())),
        _ => Cause::Open { path: path.to_owned(), error }.into(),
    }
}
