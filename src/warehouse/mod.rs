//! The SQLite file: opening it, selecting runs, and storing and loading the model.
//!
//! Every read goes through [`Warehouse::with_snapshot`] or a [`Reader`], and every change through
//! [`Warehouse::write`].

pub mod batch;
pub mod cache;
pub mod checksum;
pub mod counter;
pub mod derived;
pub mod dictionary;
pub mod file;
pub mod heap;
pub mod lookup;
pub mod removal;
pub mod runs;
pub mod sample;
pub mod shared;
pub mod site_layout;
pub mod source;
pub mod template;
pub mod upgrade;
pub mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::{Connection, MAIN_DB, OpenFlags, RowIndex, Transaction, TransactionBehavior};
use tempfile::TempDir;

use crate::base::guard::Guard;
use crate::base::shutdown::{ExitHook, RemoveOnExit};
use crate::error::{Cause, Error, ErrorKind, Result};
use cache::{Origin, Update};
use file::connection::{self, Fingerprint};
use file::{disk_full, write_lock};
use upgrade::migrate;
use upgrade::migrations::MIGRATIONS;
use upgrade::progress::{Listener, UpgradeProgress, UpgradeStage};
use upgrade::upgraded_copy::UpgradedCopy;

/// Where a warehouse is, and whom to tell about a long upgrade of it. Any path converts into this.
///
/// A file of an earlier release that cannot be written is read through an upgraded temporary copy.
/// The clones of this value share that copy for as long as the file does not change.
#[derive(Clone)]
pub struct WarehouseFile {
    path: PathBuf,
    on_upgrade: Listener,
    latest_copy: Arc<Mutex<Option<Arc<UpgradedCopy>>>>,
    /// Set for the cache of a Parquet folder.
    update: Option<Update>,
}

impl<P: AsRef<Path>> From<P> for WarehouseFile {
    fn from(path: P) -> Self {
        let path = path.as_ref().to_owned();
        Self { path, on_upgrade: Arc::new(|_| {}), latest_copy: Arc::default(), update: None }
    }
}

impl std::fmt::Debug for WarehouseFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("WarehouseFile").field(&self.path).finish()
    }
}

impl WarehouseFile {
    /// Calls `report` every two seconds while the file is being upgraded.
    pub fn on_upgrade(mut self, report: impl Fn(UpgradeStage) + Send + Sync + 'static) -> Self {
        self.on_upgrade = Arc::new(report);
        self
    }

    pub(crate) fn of_cache(path: &Path, update: Update) -> Self {
        Self { update: Some(update), ..Self::from(path) }
    }

    /// The path that this was made from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn upgraded_copy(
        &self,
        is_disk_full: bool,
        progress: &UpgradeProgress,
    ) -> Result<Arc<UpgradedCopy>> {
        let mut latest = self.latest_copy.lock().unwrap_or_else(PoisonError::into_inner);
        let copy = match latest.take().filter(|copy| copy.original.is_current()) {
            Some(copy) => copy,
            None => Arc::new(UpgradedCopy::of(&self.path, is_disk_full, progress)?),
        };
        Ok(Arc::clone(latest.insert(copy)))
    }
}

/// A profile warehouse: one SQLite file, which several processes may use at once.
pub struct Warehouse {
    connection: Connection,
    /// Empty for a temporary warehouse.
    path: PathBuf,
    /// Set for a file that is read without locks, to notice when another process changes it.
    fingerprint: Option<Fingerprint>,
    /// Set for an old file that cannot be written. The connection is then one to this copy.
    copy: Option<Arc<UpgradedCopy>>,
    on_wait: Box<dyn Fn() + Send>,
    _checkpoint_on_exit: Option<ExitHook>,
    /// Declared after the connection, so that the file is guarded until it is closed.
    _guard: Option<Guard>,
    /// For a warehouse in a scratch file, the folder that is removed when it is dropped.
    scratch: Option<(TempDir, RemoveOnExit)>,
    /// Set for the cache of a Parquet folder. It keeps the file from being deleted.
    origin: Option<Arc<dyn Origin>>,
}

impl std::fmt::Debug for Warehouse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Warehouse").field(&self.path).finish()
    }
}

impl Warehouse {
    /// As [`Self::open`], but makes an empty warehouse if there is no such file.
    pub fn create(file: impl Into<WarehouseFile>) -> Result<Self> {
        Self::connect(&file.into(), true)
    }

    /// Opens an existing warehouse, and upgrades it if an older release wrote it.
    pub fn open(file: impl Into<WarehouseFile>) -> Result<Self> {
        Self::connect(&file.into(), false)
    }

    /// An empty warehouse that is gone when it is dropped, or when the process dies.
    ///
    /// It lives in memory, and spills into a nameless file in `$TMPDIR` as it grows.
    pub fn temporary() -> Result<Self> {
        let mut connection = Connection::open("")?;
        connection::configure(&connection)?;
        let nameless = WarehouseFile::from("");
        let progress = UpgradeProgress::start(&nameless.on_upgrade);
        migrate::upgrade(&mut connection, &nameless.path, MIGRATIONS, &progress)?;
        Ok(Self::new(connection, &nameless.path, None, None))
    }

    /// As [`Self::temporary`], but in a file, so that it can be queried.
    pub(crate) fn in_scratch_file() -> Result<Self> {
        let folder = tempfile::tempdir()
            .map_err(|error| Cause::Write { path: std::env::temp_dir(), error })?;
        let removal = RemoveOnExit::new(folder.path());
        let mut warehouse = Self::create(folder.path().join("memprof.db"))?;
        warehouse.connection.pragma_update(None, "synchronous", "OFF")?;
        warehouse.scratch = Some((folder, removal));
        Ok(warehouse)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn connect(file: &WarehouseFile, may_create: bool) -> Result<Self> {
        let origin = file.update.as_ref().map(|update| update()).transpose()?;
        let mut warehouse = Self::connect_to_file(file, may_create)?;
        warehouse.origin = origin;
        Ok(warehouse)
    }

    fn connect_to_file(file: &WarehouseFile, may_create: bool) -> Result<Self> {
        let path = file.path();
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
        if path.is_dir() {
            return Err(Cause::NotAWarehouse(path.to_owned()).into());
        }
        if !may_create && !path.try_exists().map_err(|error| Error::read(path, error))? {
            return Err(Cause::NoWarehouse(path.to_owned()).into());
        }
        // This one also covers the time between closing the file and opening a copy of it.
        let _guard = Guard::new(path);
        let (connection, fingerprint) = connection::open(path, flags)?;
        let mut warehouse = Self::new(connection, path, fingerprint, Some(Guard::new(path)));
        if migrate::is_current(&warehouse.connection, path, MIGRATIONS)? {
            return Ok(warehouse);
        }
        let is_empty = warehouse.schema_version()? == 0;
        if is_empty && !may_create {
            return Err(Cause::NoWarehouse(path.to_owned()).into());
        }
        if is_empty {
            warehouse.check_is_writable()?;
        }
        let progress = UpgradeProgress::start(&file.on_upgrade);
        let is_disk_full = if warehouse.connection.is_readonly(MAIN_DB)? {
            warehouse.is_disk_full()
        } else {
            match migrate::upgrade(&mut warehouse.connection, path, MIGRATIONS, &progress) {
                Err(error) if !may_create && disk_full::is_cause_of(&error) => true,
                upgraded => return upgraded.map(|()| warehouse),
            }
        };
        // Closing the file gives back the room that a failed upgrade took.
        drop(warehouse);
        Self::through_copy(file.upgraded_copy(is_disk_full, &progress)?, path)
    }

    fn through_copy(copy: Arc<UpgradedCopy>, path: &Path) -> Result<Self> {
        Ok(Self {
            connection: copy.connect()?,
            path: path.to_owned(),
            fingerprint: None,
            copy: Some(copy),
            on_wait: Box::new(|| {}),
            _checkpoint_on_exit: None,
            _guard: Some(Guard::new(path)),
            scratch: None,
            origin: None,
        })
    }

    fn new(
        connection: Connection,
        path: &Path,
        fingerprint: Option<Fingerprint>,
        guard: Option<Guard>,
    ) -> Self {
        let is_locked_file = !path.as_os_str().is_empty() && fingerprint.is_none();
        Self {
            _checkpoint_on_exit: is_locked_file.then(|| checkpoint_on_exit(&connection, path)),
            connection,
            path: path.to_owned(),
            fingerprint,
            copy: None,
            on_wait: Box::new(|| {}),
            _guard: guard,
            scratch: None,
            origin: None,
        }
    }

    /// Calls `announce` whenever a change has waited two seconds for another process's to end.
    pub fn on_wait(mut self, announce: impl Fn() + Send + 'static) -> Self {
        self.on_wait = Box::new(announce);
        self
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
        if let Some(copy) = &self.copy {
            let read_only = Self::through_copy(Arc::clone(copy), &self.path)?;
            return Ok(Reader { read_only, _writable: None });
        }
        let mut writable = Self::open(&self.path)?;
        writable.origin.clone_from(&self.origin);
        let (connection, fingerprint) = match &writable.fingerprint {
            Some(fingerprint) => {
                (connection::open_without_locks(fingerprint)?, Some(fingerprint.clone()))
            }
            None => connection::open(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
        };
        let mut read_only = Self::new(connection, &self.path, fingerprint, None);
        read_only.origin.clone_from(&self.origin);
        Ok(Reader { read_only, _writable: Some(writable) })
    }

    /// Everything that `read` sees comes from one snapshot, and what it changes is undone.
    pub(crate) fn with_snapshot<T>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.list_runs()?;
        let snapshot = Transaction::new_unchecked(&self.connection, TransactionBehavior::Deferred)?;
        let result = self.schema_version().and_then(|_| read(&snapshot));
        self.unless_changed(result.map_err(disk_full::blame_tmpdir))
    }

    /// Passes on the result of a read, unless another process has changed a file that we read
    /// without locks. A cache that the read found damaged is discarded.
    pub(crate) fn unless_changed<T>(&self, result: Result<T>) -> Result<T> {
        if let (Some(origin), Err(error)) = (&self.origin, &result)
            && error.kind() == ErrorKind::Damage
        {
            origin.discard();
            let hint = "that is only the folder's cache, which the next command makes anew";
            return Err(Error::refused(ErrorKind::Warehouse, error.to_string(), hint));
        }
        self.fingerprint.as_ref().map_or(Ok(()), Fingerprint::check_is_current).and(result)
    }

    /// Takes the write lock at once, so that what is read in the transaction stays true.
    pub(crate) fn write(&self) -> Result<Transaction<'_>> {
        self.check_is_writable()?;
        let transaction = write_lock::acquire(&self.connection, &self.on_wait)?;
        self.schema_version()?;
        Ok(transaction)
    }

    /// Fails if a later release has upgraded the file, which can happen while we have it open.
    fn schema_version(&self) -> Result<usize> {
        migrate::version(&self.connection, &self.path, MIGRATIONS)
    }

    fn is_disk_full(&self) -> bool {
        let fingerprint =
            self.copy.as_ref().map(|copy| &copy.original).or(self.fingerprint.as_ref());
        fingerprint.is_some_and(|fingerprint| fingerprint.is_disk_full)
    }

    fn check_is_writable(&self) -> Result<()> {
        if self.origin.is_some() {
            let hint = "change the folder itself, through `ParquetFolder`";
            return Err(Error::argument("the cache of a folder cannot be changed", hint));
        }
        let path = self.path.display();
        if self.is_disk_full() {
            let problem = format!("{path} cannot be changed, since its disk is full");
            let hint = "make room there, or work on a copy; it can still be read";
            return Err(Error::refused(ErrorKind::Warehouse, problem, hint));
        }
        if self.connection.is_readonly(MAIN_DB)? {
            let problem = format!("{path} or its folder is read-only");
            let hint = "check their permissions and that the disk has room, or work on a copy";
            return Err(Error::refused(ErrorKind::Warehouse, problem, hint));
        }
        Ok(())
    }
}

/// Ctrl-C ends the process without running destructors. Without this checkpoint, the newest runs
/// would stay in the WAL, and a copy of the file alone would lack them. That includes the runs that
/// another process stored while this one was reading.
fn checkpoint_on_exit(connection: &Connection, path: &Path) -> ExitHook {
    let statements = connection.get_interrupt_handle();
    let path = crate::base::guard::resolve(path);
    ExitHook::new(move || {
        // A running statement holds a snapshot, and a checkpoint stops at the oldest snapshot.
        statements.interrupt();
        if let Ok((connection, None)) = connection::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE) {
            connection::checkpoint_whole_wal(&connection);
        }
    })
}

impl Drop for Warehouse {
    fn drop(&mut self) {
        if self.connection.is_readonly(MAIN_DB) == Ok(false) {
            connection::checkpoint_wal(&self.connection);
        }
    }
}

/// What became of a run that was added to others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Added {
    pub run_id: i64,
    /// Its distinct stacks, or its records.
    pub contexts: usize,
    /// How many of those no earlier run has.
    pub new_contexts: usize,
}

/// A connection that cannot write.
pub(crate) struct Reader {
    read_only: Warehouse,
    /// A writable connection that closes last, because a read-only one cannot checkpoint the WAL.
    _writable: Option<Warehouse>,
}

impl Reader {
    /// Only for configuring the connection. Rows are read through [`Self::read`].
    pub fn connection(&self) -> &Connection {
        &self.read_only.connection
    }

    /// The warehouse, if it is the cache of a folder.
    pub fn cache(&self) -> Option<&Warehouse> {
        self.read_only.origin.is_some().then_some(&self.read_only)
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

/// Reads an unsigned value that is stored as the signed one with the same bits.
pub fn bits(row: &rusqlite::Row<'_>, column: impl RowIndex) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}
