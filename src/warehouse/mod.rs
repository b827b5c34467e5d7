//! The SQLite file: opening it, selecting runs, and storing and loading the model.

mod attribution;
mod bulk;
pub(crate) mod call_lists;
pub(crate) mod declared;
mod dictionary;
pub(crate) mod heap_load;
pub(crate) mod heap_store;
pub(crate) mod jobs;
pub(crate) mod key_lists;
pub(crate) mod migrate;
pub(crate) mod naming;

pub(crate) mod paths;
pub(crate) mod prune;
pub(crate) mod runs;
mod sample_costs;
pub(crate) mod sample_load;
pub(crate) mod sample_store;
pub(crate) mod selection;
pub(crate) mod selector;
mod stacks;
pub(crate) mod upkeep;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use crate::error::{Cause, Error, Result};

/// How long to wait for another process to finish writing.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A profile warehouse: one SQLite file, which several processes may use at once.
#[derive(Debug)]
pub struct Warehouse {
    connection: Connection,
    /// Empty for a temporary warehouse.
    path: PathBuf,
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
        configure(&connection)?;
        let warehouse = Self { connection, path: PathBuf::new() };
        migrate::bring_up_to_date(&warehouse, true)?;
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
        let warehouse = Self { connection: open_connection(path, flags)?, path: path.to_owned() };
        migrate::bring_up_to_date(&warehouse, may_create)?;
        Ok(warehouse)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A second connection, which cannot write.
    pub(crate) fn reader(&self) -> Result<Connection> {
        if self.path.as_os_str().is_empty() {
            return Err(Error::argument(
                "a temporary warehouse cannot be queried",
                "create one in a file",
            ));
        }
        open_connection(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    /// Takes the write lock at once, so that what is read in the transaction stays true.
    pub(crate) fn write(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?)
    }

    /// Everything read through the result comes from one snapshot.
    pub(crate) fn read(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(&self.connection, TransactionBehavior::Deferred)?)
    }
}

fn open_connection(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let open = || {
        // The leading `./` keeps SQLite from reading a name as `:memory:` or as a URI.
        let connection = Connection::open_with_flags(
            Path::new(".").join(path),
            flags | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        configure(&connection).map(|()| connection)
    };
    open().map_err(|error| cannot_open(path, error))
}

fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(LOCK_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // In WAL mode NORMAL can lose the last commits in a power cut, but never damages the
    // file. References are right by construction, and checking them would slow every insert.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = OFF")?;
    // Tables are visited in order, so a small cache will do. Every run rewrites most of the stack
    // index, so folding the log back only every few runs saves copying those pages again and again.
    connection.execute_batch("PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8192")
}

fn cannot_open(path: &Path, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Cause::NotAWarehouse(path.to_owned()).into(),
        Some(ErrorCode::DatabaseCorrupt) => damaged(format!("{}: {error}", path.display())),
        _ => Cause::Open { path: path.to_owned(), error }.into(),
    }
}

fn damaged(problem: impl Into<String>) -> Error {
    Cause::DamagedWarehouse(problem.into()).into()
}

/// Runs a cached statement, and collects what `read` makes of each row.
fn collect_rows<T, C: FromIterator<T>>(
    db: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<C> {
    Ok(db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<C>>()?)
}

/// Reads an unsigned value that is stored by its bits.
fn bits(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}
