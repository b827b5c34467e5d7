//! One state of a warehouse, which DuckDB's threads read through several connections.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rusqlite::Connection;

use super::lock;
use crate::error::Result;
use crate::query::sqlite::Sqlite;
use crate::query::{ChangeFunctions, Engine};
use crate::warehouse::dictionary::key_lists;
use crate::warehouse::{Warehouse, cache, collect_rows};

const MOST_CONNECTIONS: usize = 16;
/// Stacks' functions are read in blocks of so many keys, when one of them is first needed.
const BLOCK: usize = 64;

/// The keys of a stack's leaf and owner. No function has the key 0.
pub type StackFunctions = [u32; 2];

/// Texts by the keys of their rows.
pub type Texts = Vec<Option<String>>;

pub struct Snapshot {
    /// Each stays in one transaction.
    connections: Vec<Mutex<Sqlite>>,
    /// The id of each run, in order, and how many sites it has.
    pub runs: Vec<(i64, u64)>,
    pub last_stack_key: i64,
    stack_functions: Vec<OnceLock<Box<[StackFunctions; BLOCK]>>>,
    /// Forgotten when functions are renamed.
    texts: Mutex<Vec<(&'static str, Arc<Texts>)>>,
    is_renamed: Mutex<bool>,
}

impl Snapshot {
    pub fn of(warehouse: &Warehouse) -> Result<Self> {
        warehouse.fetch_all()?;
        let connections = connect(warehouse)?;
        let (runs, last_stack_key) = connections[0].reader().read(|db| {
            cache::check_fetched(db, || cache::all_run_ids(db))?;
            let sql =
                "SELECT run_id, coalesce(contexts, 0) FROM run LEFT JOIN heap_total USING (run_id)
                       ORDER BY run_id";
            let runs =
                collect_rows(db, sql, [], |row| Ok((row.get(0)?, row.get::<_, u32>(1)?.into())))?;
            Ok((runs, key_lists::last_key(db, "call_stack")?))
        })?;
        Ok(Self {
            connections: connections.into_iter().map(Mutex::new).collect(),
            runs,
            last_stack_key,
            stack_functions: vec![OnceLock::new(); last_stack_key as usize / BLOCK + 1],
            texts: Mutex::default(),
            is_renamed: Mutex::default(),
        })
    }

    pub fn threads(&self) -> usize {
        self.connections.len()
    }

    /// `read` must not call this again.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.free_connection().reader().read(read)
    }

    fn free_connection(&self) -> MutexGuard<'_, Sqlite> {
        let free = self.connections.iter().find_map(|connection| connection.try_lock().ok());
        free.unwrap_or_else(|| lock(&self.connections[0]))
    }

    /// Fails if the file is read without locks, and has changed.
    pub fn check_is_current(&self) -> Result<()> {
        lock(&self.connections[0]).reader().read(|_| Ok(()))
    }

    pub fn stack_functions(&self, db: &Connection, stack_key: i64) -> Result<StackFunctions> {
        let (number, place) = (stack_key as usize / BLOCK, stack_key as usize % BLOCK);
        let Some(known) = self.stack_functions.get(number) else { return Ok([0, 0]) };
        if let Some(block) = known.get() {
            return Ok(block[place]);
        }
        let sql = "SELECT stack_key - ?1, coalesce(leaf_key, 0), coalesce(owner_key, 0)
                   FROM call_stack WHERE stack_key >= ?1 AND stack_key < ?1 + ?2";
        let mut block = Box::new([[0, 0]; BLOCK]);
        let mut select = db.prepare_cached(sql)?;
        let mut rows = select.query([(number * BLOCK) as i64, BLOCK as i64])?;
        while let Some(row) = rows.next()? {
            block[usize::from(row.get::<_, u8>(0)?)] = [row.get(1)?, row.get(2)?];
        }
        Ok(known.get_or_init(|| block)[place])
    }

    /// The result of a query for keys and texts, which is remembered.
    pub fn texts(&self, db: &Connection, sql: &'static str) -> Result<Arc<Texts>> {
        let mut known = lock(&self.texts);
        if let Some((_, texts)) = known.iter().find(|(known_sql, _)| *known_sql == sql) {
            return Ok(Arc::clone(texts));
        }
        let rows: Vec<(u32, Option<String>)> = collect_rows(db, sql, [], |row| row.try_into())?;
        let mut texts =
            vec![None; rows.iter().map(|(key, _)| *key as usize + 1).max().unwrap_or(0)];
        for (key, text) in rows {
            texts[key as usize] = text;
        }
        let texts = Arc::new(texts);
        known.push((sql, Arc::clone(&texts)));
        Ok(texts)
    }

    /// The change lasts until [`Self::restore_functions`].
    pub fn change_functions(&self, change: ChangeFunctions<'_>) -> Result<()> {
        self.restore_functions()?;
        lock(&self.texts).clear();
        for connection in &self.connections {
            lock(connection).table("SAVEPOINT renamed")?;
        }
        *lock(&self.is_renamed) = true;
        self.connections.iter().try_for_each(|connection| lock(connection).change_functions(change))
    }

    pub fn restore_functions(&self) -> Result<()> {
        if std::mem::take(&mut *lock(&self.is_renamed)) {
            lock(&self.texts).clear();
            for connection in &self.connections {
                lock(connection).table("ROLLBACK TO renamed; RELEASE renamed")?;
            }
        }
        Ok(())
    }
}

/// Connections that all see the same state. If other processes commit too often for that, there is one.
fn connect(warehouse: &Warehouse) -> Result<Vec<Sqlite>> {
    const TRIES: usize = 10;
    let count = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_CONNECTIONS);
    let connections = (0..count).map(|_| Sqlite::new(warehouse.reader()?));
    let mut connections = connections.collect::<Result<Vec<_>>>()?;
    let version = || -> Result<i64> {
        warehouse.with_snapshot(|db| Ok(db.query_row("PRAGMA data_version", [], |row| row.get(0))?))
    };
    // A transaction takes its snapshot with its first read.
    let begin =
        |connection: &Sqlite| connection.table("BEGIN; SELECT 1 FROM run LIMIT 1").map(drop);
    for _ in 0..TRIES {
        let before = version()?;
        connections.iter().try_for_each(begin)?;
        if version()? == before {
            return Ok(connections);
        }
        connections.iter().try_for_each(|connection| connection.table("ROLLBACK").map(drop))?;
    }
    connections.truncate(1);
    begin(&connections[0])?;
    Ok(connections)
}
