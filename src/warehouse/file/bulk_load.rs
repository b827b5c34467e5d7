//! Sets a warehouse up for many large transactions in a row.

use std::path::PathBuf;
use std::thread::JoinHandle;

use rusqlite::{Connection, Transaction};

use super::connection::{self, DEFAULT_CACHE, SYNC_EACH_COMMIT};
use crate::base::guard::{Guard, beside, resolve};
use crate::base::shutdown::{self, CriticalSection};
use crate::error::{Cause, Result};
use crate::warehouse::Warehouse;

/// An insert of many rows saves each page that it changes in a *statement journal*. On disk those
/// would come to many times the size of the warehouse, so `temp_store` keeps them in memory.
///
/// The cache should hold every page that a run changes. If one is evicted before the commit, SQLite
/// has to read the WAL back and checksum it again.
const SETTINGS: &str = "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -98304";
/// Checkpoints after fewer changed rows would make small runs wait for the disk.
const ROWS_PER_CHECKPOINT: u64 = 50_000;

/// The `-wal` file of a warehouse. Syncing it puts every commit so far on the disk, since SQLite
/// itself syncs whatever it moves from there into the warehouse.
pub struct Wal(PathBuf);

impl Wal {
    /// `None` for a warehouse that is to be thrown away.
    pub fn of(warehouse: &Warehouse) -> Option<Self> {
        let is_kept = !warehouse.path.as_os_str().is_empty() && warehouse.scratch.is_none();
        is_kept.then(|| Self(beside(&resolve(&warehouse.path), "-wal")))
    }

    pub fn sync(&self) -> Result<()> {
        let synced = Guard::sync_wal(&self.0);
        synced.map_err(|error| Cause::Write { path: self.0.clone(), error }.into())
    }
}

/// While this lives, a commit does not wait for the disk. [`Wal::sync`] then syncs many at once.
///
/// Checkpoints run on another thread, for the same reason. If that thread cannot start or falls
/// behind, SQLite's automatic checkpoints do the work.
pub struct BulkLoad<'a> {
    writer: &'a Connection,
    /// The connection for checkpoints. During one, the thread has it, and returns it at the end.
    helper: Option<Connection>,
    checkpoint: Option<JoinHandle<Connection>>,
    /// How many rows the writer had changed when the last checkpoint began.
    checkpointed_rows: u64,
    /// Whether the writer synced each commit before, and must do so again afterwards.
    was_syncing: bool,
}

impl<'a> BulkLoad<'a> {
    pub fn start(warehouse: &'a Warehouse) -> Result<Self> {
        let writer = &warehouse.connection;
        writer.execute_batch(SETTINGS)?;
        let was_syncing = Wal::of(warehouse).is_some();
        if was_syncing {
            writer.execute_batch("PRAGMA synchronous = NORMAL")?;
        }
        // A warehouse that is to be thrown away gains nothing from early checkpoints.
        let path = connection::path_of(writer).filter(|_| was_syncing);
        let helper = path.and_then(connection::open_helper);
        Ok(Self {
            writer,
            helper,
            checkpoint: None,
            checkpointed_rows: writer.total_changes(),
            was_syncing,
        })
    }

    /// Keep the result until the commit has been reported, so that Ctrl-C waits for that.
    pub fn commit(&mut self, transaction: Transaction<'_>) -> Result<CriticalSection> {
        // During a checkpoint, SQLite cannot restart the WAL, which would then keep growing.
        self.wait_for_checkpoint();
        let critical = shutdown::critical_section();
        transaction.commit()?;
        if self.writer.total_changes() - self.checkpointed_rows >= ROWS_PER_CHECKPOINT
            && let Some(helper) = self.helper.take()
        {
            self.checkpointed_rows = self.writer.total_changes();
            self.checkpoint = std::thread::Builder::new().spawn(|| checkpoint(helper)).ok();
        }
        Ok(critical)
    }

    fn wait_for_checkpoint(&mut self) {
        if let Some(checkpoint) = self.checkpoint.take() {
            self.helper = checkpoint.join().ok();
        }
    }
}

fn checkpoint(helper: Connection) -> Connection {
    // Ctrl-C makes a checkpoint of its own, and has to wait for this one first.
    let _critical = shutdown::critical_section();
    connection::checkpoint_wal(&helper);
    helper
}

impl Drop for BulkLoad<'_> {
    fn drop(&mut self) {
        self.wait_for_checkpoint();
        if self.was_syncing {
            // This fails only within a transaction, and none outlives us.
            let _ = self.writer.execute_batch(SYNC_EACH_COMMIT);
        } else {
            // Any other connection would wait for the disk when it does this.
            connection::checkpoint_wal(self.writer);
        }
        // If this fails, later work only takes more memory.
        let _ = self.writer.execute_batch(&format!("PRAGMA temp_store = DEFAULT; {DEFAULT_CACHE}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_commit_is_checkpointed_and_the_settings_go_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("w.db");
        let warehouse = Warehouse::create(&path).unwrap();
        let setting = |name| -> i64 {
            warehouse.connection.pragma_query_value(None, name, |row| row.get(0)).unwrap()
        };
        let usual = ["temp_store", "cache_size", "synchronous"].map(setting);
        connection::checkpoint_wal(&warehouse.connection);
        for (rows, rows_outside_the_wal) in
            [(10, 0), (ROWS_PER_CHECKPOINT, ROWS_PER_CHECKPOINT + 10)]
        {
            let mut bulk_load = BulkLoad::start(&warehouse).unwrap();
            let transaction = warehouse.write().unwrap();
            let sql = "INSERT INTO ingest_job (started) SELECT value FROM json_each(?)";
            let values = serde_json::Value::from_iter(0..rows).to_string();
            transaction.execute(sql, [values]).unwrap();
            bulk_load.commit(transaction).unwrap();
            drop(bulk_load);

            let without_wal = format!("file:{}?immutable=1", path.display());
            let count = Connection::open(without_wal).unwrap().query_row(
                "SELECT count(*) FROM ingest_job",
                [],
                |row| row.get::<_, i64>(0),
            );
            assert_eq!(count, Ok(rows_outside_the_wal as i64));
            assert_eq!(["temp_store", "cache_size", "synchronous"].map(setting), usual);
        }
    }
}
