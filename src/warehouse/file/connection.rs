//! Opens and closes the file, also where it cannot be written.
//!
//! While a warehouse is in use, its newest runs are in SQLite's write-ahead log (the WAL), which is
//! the `-wal` file beside it. Its locks are in the `-shm` file. A reader that cannot write the
//! warehouse must make neither file: they would be read-only too, and lock the owner out. So unless
//! both exist already, it reads without locks. Any reader does that on a full disk, which has no
//! room for the `-shm` file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};

use super::disk_full;
use crate::base::guard::{beside, resolve};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::warehouse::damaged;

/// How long to wait for another process to finish writing.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Tables are visited in order, so a small cache will do.
pub const DEFAULT_CACHE: &str = "PRAGMA cache_size = -16384";

pub const SORT_IN_MEMORY: &str = "PRAGMA temp_store = MEMORY";

/// A commit returns only once it is on the disk. A connection's first commit also syncs the folder,
/// so that a power failure cannot lose the names of a new warehouse and its WAL.
pub const SYNC_EACH_COMMIT: &str = "PRAGMA synchronous = FULL";

/// The inode, size and time of a warehouse and its WAL. They change when someone writes to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    path: PathBuf,
    file: Option<FileState>,
    wal: Option<FileState>,
    /// Whether the file cannot be written because its disk is full, and not because it is read-only.
    pub is_disk_full: bool,
}

impl Fingerprint {
    pub fn of(path: &Path, is_disk_full: bool) -> Self {
        let path = resolve(path);
        let file = FileState::of(&path);
        let wal = FileState::of(&beside(&path, "-wal"));
        Self { path, file, wal, is_disk_full }
    }

    pub fn is_current(&self) -> bool {
        *self == Self::of(&self.path, self.is_disk_full)
    }

    /// If the file changed during a read without locks, an answer may be wrong, and so may a report
    /// of damage.
    pub fn check_is_current(&self) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        let path = self.path.display();
        Err(Error::refused(
            ErrorKind::Warehouse,
            format!("{path} is read-only here, and another process changed it while it was read"),
            "run the command again",
        ))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct FileState {
    inode: u64,
    size: u64,
    modified: Option<SystemTime>,
}

impl FileState {
    /// An empty file counts as absent, because another reader may make an empty WAL.
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.len() > 0)?;
        Some(Self { inode: file.ino(), size: file.len(), modified: file.modified().ok() })
    }
}

/// Also returns a fingerprint if the file is read without locks.
pub fn open(path: &Path, flags: OpenFlags) -> Result<(Connection, Option<Fingerprint>)> {
    let is_disk_full = match open_with_locks(path, flags).map_err(|error| cannot_open(path, error))
    {
        Ok(Some(connection)) => return Ok((connection, None)),
        Ok(None) => false,
        Err(error) if disk_full::is_cause_of(&error) => true,
        Err(error) => return Err(error),
    };
    let fingerprint = Fingerprint::of(path, is_disk_full);
    Ok((open_without_locks(&fingerprint)?, Some(fingerprint)))
}

/// As [`open`], for a reader that must leave the file and its WAL as they are.
pub fn open_unchanged(path: &Path) -> Result<(Connection, Option<Fingerprint>)> {
    let found = Fingerprint::of(path, false);
    let has_wal = found.wal.is_some();
    if has_wal && !beside(&found.path, "-shm").exists() {
        return Ok((open_without_locks(&found)?, Some(found)));
    }
    // Only a connection that may write removes the empty WAL that it made.
    let (connection, fingerprint) = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    if has_wal {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    }
    Ok((connection, fingerprint))
}

/// Returns `None` if locking would need files that we cannot, or must not, make.
fn open_with_locks(path: &Path, flags: OpenFlags) -> rusqlite::Result<Option<Connection>> {
    let real = resolve(path);
    // No process has the file open unless both its `-wal` and its `-shm` file exist.
    let is_unused =
        || real.exists() && !(beside(&real, "-wal").exists() && beside(&real, "-shm").exists());
    // The leading `./` keeps SQLite from reading a name as `:memory:` or as a URI.
    let name = Path::new(".").join(path);
    let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(name, flags)?;
    let wanted_to_write = flags.contains(OpenFlags::SQLITE_OPEN_READ_WRITE);
    if wanted_to_write && connection.is_readonly(MAIN_DB)? && is_unused() {
        return Ok(None);
    }
    let is_denied = |error: &rusqlite::Error| {
        matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
    };
    match configure(&connection) {
        Ok(()) => Ok(Some(connection)),
        Err(error) if is_denied(&error) && is_unused() => Ok(None),
        Err(error) => Err(error),
    }
}

/// The URI by which SQLite finds a file, whatever bytes its path has.
pub fn uri(path: &Path) -> String {
    format!("file:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC))
}

pub fn open_without_locks(fingerprint: &Fingerprint) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // SQLite would not look at the WAL of an immutable file.
    let mode = if fingerprint.wal.is_some() { "vfs=unix-none" } else { "immutable=1" };
    let open = || {
        let connection =
            Connection::open_with_flags(format!("{}?{mode}", uri(&fingerprint.path)), flags)?;
        // In this mode, SQLite keeps the WAL's index in memory and needs no `-shm` file.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        if fingerprint.is_disk_full {
            // The folder in which SQLite sorts is likely to be on the same disk.
            connection.execute_batch(SORT_IN_MEMORY)?;
        }
        configure(&connection).map(|()| connection)
    };
    open().map_err(|error| cannot_open(&fingerprint.path, error))
}

/// Where a second connection would find the file. A temporary warehouse has none.
pub fn path_of(connection: &Connection) -> Option<&Path> {
    connection.path().filter(|path| !path.is_empty()).map(Path::new)
}

/// A second connection, for an optional thread. `None` if it would have to read without locks.
pub fn open_helper(path: &Path) -> Option<Connection> {
    // Asking for write access tells whether the file is read-only. If it is, no WAL may be made.
    open_with_locks(path, OpenFlags::SQLITE_OPEN_READ_WRITE).ok()?
}

pub fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(LOCK_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // This affects only a new file. It comes first because the cache below is counted in pages.
    connection.execute_batch("PRAGMA page_size = 16384")?;
    connection.execute_batch(SYNC_EACH_COMMIT)?;
    // References are right by construction, and checking them would slow every insert.
    connection.execute_batch("PRAGMA foreign_keys = OFF")?;
    connection.execute_batch(DEFAULT_CACHE)?;
    // A checkpoint makes the writer wait for the disk, so it is put off until the WAL is long.
    connection.execute_batch("PRAGMA wal_autocheckpoint = 8192")
}

/// Copies the WAL into the file itself, up to the oldest snapshot that a reader holds.
///
/// SQLite does that when the last connection closes, but of two that close at the same moment,
/// each may take the other for the last. A failure loses nothing, since the WAL then stays.
pub fn checkpoint_wal(connection: &Connection) {
    const TRIES: u32 = 20;
    for _ in 0..TRIES {
        let is_another_running =
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get("busy"));
        if is_another_running != Ok(true) {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// As [`checkpoint_wal`], but waits a moment for the readers that hold it back.
pub fn checkpoint_whole_wal(connection: &Connection) {
    const MAX_WAIT: Duration = Duration::from_millis(250);
    let checkpoint = || {
        connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| {
            let is_busy: bool = row.get("busy")?;
            Ok(!is_busy && row.get::<_, i64>("log")? == row.get::<_, i64>("checkpointed")?)
        })
    };
    let start = std::time::Instant::now();
    while checkpoint() == Ok(false) && start.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn cannot_open(path: &Path, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Cause::NotAWarehouse(path.to_owned()).into(),
        Some(ErrorCode::DatabaseCorrupt) => damaged(format!("{}: {error}", path.display())),
        _ => Cause::Open { path: path.to_owned(), error }.into(),
    }
}
