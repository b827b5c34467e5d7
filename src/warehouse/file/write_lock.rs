//! Waits for the lock that lets one process at a time write.

use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::connection::LOCK_TIMEOUT;
use crate::error::Result;

/// A wait is announced once it has lasted this long.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(2);
/// How long SQLite itself waits in one attempt.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(100);
const PAUSE_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(10);

/// Begins a transaction that holds the lock from its start. A long wait calls `announce` once.
pub fn acquire<'a>(db: &'a Connection, announce: &dyn Fn()) -> Result<Transaction<'a>> {
    db.busy_timeout(ATTEMPT_TIMEOUT)?;
    let begun = begin_when_free(db, announce);
    db.busy_timeout(LOCK_TIMEOUT)?;
    Ok(begun?)
}

fn begin_when_free<'a>(
    db: &'a Connection,
    announce: &dyn Fn(),
) -> rusqlite::Result<Transaction<'a>> {
    let start = Instant::now();
    let mut is_announced = false;
    loop {
        let begun = begin(db);
        let error_code = begun.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
        if error_code != Some(ErrorCode::DatabaseBusy) || start.elapsed() >= LOCK_TIMEOUT {
            return begun;
        }
        if start.elapsed() > ANNOUNCE_AFTER && !is_announced {
            is_announced = true;
            announce();
        }
        // SQLite does not always wait by itself, as when it changes the journal mode.
        std::thread::sleep(PAUSE_BETWEEN_ATTEMPTS);
    }
}

/// Switches to WAL mode first, in which readers and one writer do not block each other. A new
/// file or a backup is not in that mode yet.
fn begin(db: &Connection) -> rusqlite::Result<Transaction<'_>> {
    db.execute_batch("PRAGMA journal_mode = WAL")?;
    Transaction::new_unchecked(db, TransactionBehavior::Immediate)
}
