//! The SQLite file: opening it, selecting runs, and storing and loading the model.

pub mod checksum;
pub mod dictionary;
pub mod file;
pub mod heap;
pub mod runs;
pub mod sample;
pub mod template;
pub mod upkeep;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, RowIndex, Transaction, TransactionBehavior};
use tempfile::TempDir;

use crate::base::guard::Guard;
use crate::base::halt::{Draft, LastAct};
use crate::error::{Cause, Error, ErrorKind, Result};
use file::connection::{self, LOCK_TIMEOUT, Stamp, cannot_open};
use file::{disk_full, migrate, schema};

/// A wait for the write lock is announced once it has lasted this long.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long SQLite itself waits in one attempt to take the write lock.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(100);
const PAUSE_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(10);

/// A profile warehouse: one SQLite file, which several processes may use at once.
pub struct Warehouse {
    connection: Connection,
    /// Empty for a temporary warehouse.
    path: PathBuf,
    /// Set for a read-only file that is read without locks.
    stamp: Option<Stamp>,
    /// The schema version of an old file that cannot be written, and is seen through [`file::overlay`].
    overlaid_version: OnceCell<usize>,
    on_wait: Box<dyn Fn() + Send>,
    _fold_on_halt: Option<LastAct>,
    /// Declared after the connection, so that the file is guarded until it is closed.
    _guard: Option<Guard>,
    /// The folder of a file that is to go with the warehouse.
    scratch: Option<(TempDir, Draft)>,
}

impl std::fmt::Debug for Warehouse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Warehouse").field(&self.path).finish()
    }
}

impl Warehouse {
    /// Opens the warehouse at `path`, and makes one if there is no such file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::connect(path.as_ref(), true)
    }

    /// Opens an existing warehouse, and upgrades it if an older release wrote it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::connect(path.as_ref(), false)
    }

    /// An empty warehouse that is gone when it is dropped, or when the process dies.
    ///
    /// It lives in memory, and spills into a nameless file in `$TMPDIR` as it grows.
    pub fn temporary() -> Result<Self> {
        let connection = Connection::open("")?;
        connection::configure(&connection)?;
        let warehouse = Self::new(connection, Path::new(""), None, None);
        migrate::bring_up_to_date(&warehouse, schema::MIGRATIONS, true)?;
        Ok(warehouse)
    }

    /// As [`Self::temporary`], but in a file, so that it can be queried.
    pub(crate) fn in_scratch_file() -> Result<Self> {
        let folder = tempfile::tempdir()
            .map_err(|error| Cause::Write { path: std::env::temp_dir(), error })?;
        let removal = Draft::at(folder.path());
        let mut warehouse = Self::create(folder.path().join("memprof.db"))?;
        warehouse.connection.pragma_update(None, "synchronous", "OFF")?;
        warehouse.scratch = Some((folder, removal));
        Ok(warehouse)
    }

    fn connect(path: &Path, may_create: bool) -> Result<Self> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
        if path.is_dir() {
            return Err(Cause::NotAWarehouse(path.to_owned()).into());
        }
        if !may_create && !path.try_exists().map_err(|error| Error::read(path, error))? {
            return Err(Cause::NoWarehouse(path.to_owned()).into());
        }
        let guard = Guard::new(path);
        let (connection, stamp) = connection::open(path, flags)?;
        let warehouse = Self::new(connection, path, stamp, Some(guard));
        migrate::bring_up_to_date(&warehouse, schema::MIGRATIONS, may_create)?;
        Ok(warehouse)
    }

    fn new(
        connection: Connection,
        path: &Path,
        stamp: Option<Stamp>,
        guard: Option<Guard>,
    ) -> Self {
        let is_locked_file = !path.as_os_str().is_empty() && stamp.is_none();
        Self {
            _fold_on_halt: is_locked_file.then(|| fold_on_halt(&connection, path)),
            connection,
            path: path.to_owned(),
            stamp,
            overlaid_version: OnceCell::new(),
            on_wait: Box::new(|| {}),
            _guard: guard,
            scratch: None,
        }
    }

    /// Calls `announce` whenever a change has waited two seconds for another process's to end.
    pub fn on_wait(mut self, announce: impl Fn() + Send + 'static) -> Self {
        self.on_wait = Box::new(announce);
        self
    }

    #[cfg(feature = "duckdb")]
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A function that another thread can call to make the running statement fail.
    #[cfg(feature = "serve")]
    pub(crate) fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let handle = self.connection.get_interrupt_handle();
        Box::new(move || handle.interrupt())
    }

    /// Opens the same file again, for users' SQL.
    pub(crate) fn reader(&self) -> Result<Reader> {
        if self.path.as_os_str().is_empty() {
            return Err(Error::argument(
                "a temporary warehouse cannot be queried",
                "create one in a file",
            ));
        }
        let keeper = Self::open(&self.path)?;
        let (connection, stamp) = match &keeper.stamp {
            Some(stamp) => (connection::open_without_locks(stamp)?, Some(stamp.clone())),
            None => connection::open(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
        };
        let read_only = Self::new(connection, &self.path, stamp, None);
        migrate::bring_up_to_date(&read_only, schema::MIGRATIONS, false)?;
        Ok(Reader { read_only, _keeper: keeper })
    }

    /// Everything that `read` sees comes from one snapshot, and what it changes is undone.
    pub(crate) fn with_snapshot<T>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let snapshot = Transaction::new_unchecked(&self.connection, TransactionBehavior::Deferred)?;
        self.unless_changed(read(&snapshot).map_err(disk_full::blame_tmpdir))
    }

    /// Passes on the result of a read, unless another process has changed a read-only file in a way
    /// that we cannot follow. Then neither an answer nor a complaint of damage can be trusted.
    pub(crate) fn unless_changed<T>(&self, result: Result<T>) -> Result<T> {
        if self.stamp.as_ref().is_none_or(Stamp::is_current) && !self.is_overlay_outdated()? {
            return result;
        }
        let path = self.path.display();
        Err(Error::refused(
            ErrorKind::Warehouse,
            format!("{path} is read-only here, and another process changed it while it was read"),
            "run the command again",
        ))
    }

    /// After the file's owner has upgraded it, the overlay would hide the rows of the new tables.
    fn is_overlay_outdated(&self) -> Result<bool> {
        match self.overlaid_version.get() {
            Some(&overlaid) => Ok(migrate::version(self, schema::MIGRATIONS)? != overlaid),
            None => Ok(false),
        }
    }

    /// Takes the write lock at once, so that what is read in the transaction stays true.
    pub(crate) fn write(&self) -> Result<Transaction<'_>> {
        let transaction = self.lock()?;
        // A later release may have upgraded the file since we opened it. We do not know what it
        // expects of new rows, so this fails as opening the file would.
        migrate::version(self, schema::MIGRATIONS)?;
        Ok(transaction)
    }

    /// Waits for the write lock, whichever schema the file has.
    fn lock(&self) -> Result<Transaction<'_>> {
        self.check_is_writable()?;
        self.connection.busy_timeout(ATTEMPT_TIMEOUT)?;
        let begun = self.begin_when_free();
        self.connection.busy_timeout(LOCK_TIMEOUT)?;
        Ok(begun?)
    }

    fn check_is_writable(&self) -> Result<()> {
        let is_read_only = self.connection.is_readonly(rusqlite::MAIN_DB)?;
        // A writable file gets an overlay only if its upgrade found no room.
        let is_disk_full = self.stamp.as_ref().is_some_and(|stamp| stamp.is_disk_full)
            || (!is_read_only && self.overlaid_version.get().is_some());
        let path = self.path.display();
        if is_disk_full {
            let problem = format!("{path} cannot be changed, since its disk is full");
            let hint = "make room there, or work on a copy; it can still be read";
            return Err(Error::refused(ErrorKind::Warehouse, problem, hint));
        }
        if is_read_only {
            let problem = format!("{path} or its folder is read-only");
            let hint = "check their permissions and that the disk has room, or work on a copy";
            return Err(Error::refused(ErrorKind::Warehouse, problem, hint));
        }
        Ok(())
    }

    fn begin_when_free(&self) -> rusqlite::Result<Transaction<'_>> {
        let start = Instant::now();
        let mut is_announced = false;
        loop {
            let begun = self.begin();
            let error_code = begun.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
            if error_code != Some(ErrorCode::DatabaseBusy) || start.elapsed() >= LOCK_TIMEOUT {
                return begun;
            }
            if start.elapsed() > PATIENCE && !is_announced {
                is_announced = true;
                (self.on_wait)();
            }
            // SQLite does not always wait by itself, as when it changes the journal mode.
            std::thread::sleep(PAUSE_BETWEEN_ATTEMPTS);
        }
    }

    /// Switches to WAL mode first, in which readers and one writer do not block each other. A new
    /// file or a backup is not in that mode yet.
    fn begin(&self) -> rusqlite::Result<Transaction<'_>> {
        self.connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
    }
}

/// No destructor runs after a halt. Without this, the newest runs would be only in the log, also
/// those that another process stored while this one was reading.
fn fold_on_halt(connection: &Connection, path: &Path) -> LastAct {
    let statements = connection.get_interrupt_handle();
    let path = crate::base::guard::resolve(path);
    LastAct::new(move || {
        // A running statement holds a snapshot, past which the log cannot be folded.
        statements.interrupt();
        if let Ok((connection, None)) = connection::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE) {
            connection::fold_whole_log(&connection);
        }
    })
}

impl Drop for Warehouse {
    fn drop(&mut self) {
        if self.connection.is_readonly(rusqlite::MAIN_DB) == Ok(false) {
            connection::fold_log(&self.connection);
        }
    }
}

/// A connection that cannot write.
pub(crate) struct Reader {
    read_only: Warehouse,
    /// Closes last, because a read-only connection cannot fold the log into the file.
    _keeper: Warehouse,
}

impl Reader {
    /// Only for configuring the connection. Rows are read through [`Self::read`].
    pub fn connection(&self) -> &Connection {
        &self.read_only.connection
    }

    /// Unlike [`Warehouse::with_snapshot`], this leaves transactions to the caller's SQL.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.read_only.unless_changed(read(self.connection()).map_err(disk_full::blame_tmpdir))
    }
}

pub fn damaged(problem: impl Into<String>) -> Error {
    Cause::DamagedWarehouse(problem.into()).into()
}

/// Runs a cached statement, and collects what `read` makes of each row.
pub fn collect_rows<T, C: FromIterator<T>>(
    db: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<C> {
    Ok(db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<C>>()?)
}

/// Reads an unsigned value that is stored by its bits.
pub fn bits(row: &rusqlite::Row<'_>, column: impl RowIndex) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}
