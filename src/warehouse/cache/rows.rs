//! Changes the rows of a cache.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::Connection;

use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::runs::Run;
use crate::model::runs::shared::SharedState;
use crate::warehouse::runs::{self, Repeat};
use crate::warehouse::upgrade::migrations::MIGRATIONS;
use crate::warehouse::{Warehouse, collect_rows, removal, shared};

const TABLES: &str = "
    CREATE TABLE cached_run (
      run_id INTEGER PRIMARY KEY,
      batch TEXT NOT NULL,
      version TEXT NOT NULL,
      is_fetched INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE followed_entry AS SELECT '' AS digest;
    CREATE TABLE builtin_pattern AS SELECT * FROM wrapper_pattern;";

/// A run that a cache has listed or fetched.
pub struct CachedRun {
    pub name: String,
    pub source: Source,
    pub labels: BTreeMap<String, String>,
}

/// What a cache remembers of where it got a run.
pub struct Source {
    /// Changes when the folder is made anew, or when a compaction moves the run.
    pub batch: String,
    /// Changes when the run is removed and added again, perhaps with other rows.
    pub version: String,
}

/// Differs between releases that cannot share a cache.
pub fn format() -> String {
    let mut schema = blake3::Hasher::new();
    for sql in MIGRATIONS.iter().map(|migration| migration.sql).chain([TABLES]) {
        schema.update(sql.as_bytes());
    }
    format!("{} {}", env!("CARGO_PKG_VERSION"), schema.finalize())
}

/// Opens a cache to change it, and makes it if there is none.
pub fn open(path: &Path) -> Result<Warehouse> {
    let cache = Warehouse::create(path)?;
    // A power failure may then lose the last commits, but leaves the file sound.
    cache.connection.pragma_update(None, "synchronous", "NORMAL")?;
    if !super::is_cache(&cache.connection)? {
        let transaction = cache.write()?;
        transaction.execute_batch(TABLES)?;
        transaction.commit()?;
    }
    Ok(cache)
}

/// The digest of the folder's entry whose labels and removals the cache has.
pub fn followed(db: &Connection) -> Result<String> {
    Ok(db.prepare_cached("SELECT digest FROM followed_entry")?.query_row([], |row| row.get(0))?)
}

pub fn set_followed(db: &Connection, digest: &str) -> Result<()> {
    db.execute("UPDATE followed_entry SET digest = ?1 WHERE digest <> ?1", [digest])?;
    Ok(())
}

pub fn cached_runs(db: &Connection) -> Result<BTreeMap<i64, CachedRun>> {
    let sql = "SELECT run_id, run_name, batch, version FROM cached_run JOIN run USING (run_id)";
    let mut labels = runs::labels(db)?;
    collect_rows(db, sql, [], |row| {
        let (run_id, name, batch, version) = row.try_into()?;
        let labels = labels.remove(&run_id).unwrap_or_default();
        Ok((run_id, CachedRun { name, source: Source { batch, version }, labels }))
    })
}

/// Lists a run. The caller adds its totals.
pub fn list(db: &Connection, run_id: i64, run: &Run, repeat: i64, source: &Source) -> Result<()> {
    run.insert_as(db, Some(run_id), Repeat::Kept(repeat))?;
    let sql = "INSERT INTO cached_run (run_id, batch, version, is_fetched) VALUES (?, ?, ?, 0)";
    db.prepare_cached(sql)?.execute((run_id, &source.batch, &source.version))?;
    if run.kind == Kind::Counter {
        // The views show only the totals of counter runs that have a layout.
        let sql = "INSERT OR IGNORE INTO counter_layout (layout_key, digest, style, binary_ids)
                   VALUES (0, x'', 0, '[]')";
        db.prepare_cached(sql)?.execute([])?;
    }
    Ok(())
}

/// Lists a run afresh and marks it as fetched. The caller stores it, which gives it its totals.
pub fn begin_fetched(
    db: &Connection,
    run_id: i64,
    run: &Run,
    repeat: i64,
    source: &Source,
) -> Result<()> {
    let listed = ["heap_total", "sample_run", "sample_measure", "counter_run", "label", "run"];
    for table in listed {
        db.prepare_cached(&format!("DELETE FROM {table} WHERE run_id = ?"))?.execute([run_id])?;
    }
    run.insert_as(db, Some(run_id), Repeat::Kept(repeat))?;
    let sql = "REPLACE INTO cached_run (run_id, batch, version, is_fetched) VALUES (?, ?, ?, 1)";
    db.prepare_cached(sql)?.execute((run_id, &source.batch, &source.version))?;
    let sql = "DELETE FROM counter_layout
               WHERE layout_key = 0 AND NOT EXISTS (SELECT 1 FROM counter_run WHERE layout_key = 0)";
    db.prepare_cached(sql)?.execute([])?;
    Ok(())
}

pub fn remove(db: &Connection, run_ids: &[i64]) -> Result<()> {
    removal::delete_runs(db, run_ids)?;
    db.execute("DELETE FROM cached_run WHERE run_id NOT IN (SELECT run_id FROM run)", [])?;
    Ok(())
}

pub fn set_labels<'a>(
    db: &Connection,
    run_id: i64,
    labels: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<()> {
    db.prepare_cached("DELETE FROM label WHERE run_id = ?")?.execute([run_id])?;
    for (key, value) in labels {
        let sql = "INSERT INTO label (run_id, key, value) VALUES (?, ?, ?)";
        db.prepare_cached(sql)?.execute((run_id, key, value))?;
    }
    Ok(())
}

/// Makes the wrapper patterns the built-in ones, with the changes of a folder.
pub fn set_wrappers(db: &Connection, folder: &SharedState) -> Result<()> {
    let sql = "SELECT scoped_pattern, is_on FROM wrapper_change ORDER BY 1";
    let known: Vec<(String, bool)> = collect_rows(db, sql, [], |row| row.try_into())?;
    let wanted = folder.wrappers.iter().map(|(pattern, change)| (pattern, change.value));
    if wanted.clone().eq(known.iter().map(|(pattern, is_on)| (pattern, *is_on))) {
        return Ok(());
    }
    db.execute_batch(
        "DELETE FROM wrapper_change;
         DELETE FROM wrapper_pattern;
         INSERT INTO wrapper_pattern (scope, pattern, is_builtin) SELECT * FROM builtin_pattern;",
    )?;
    for (scoped_pattern, is_on) in wanted {
        if let Some((scope, pattern)) = scoped_pattern.split_once(':') {
            shared::set_wrapper(db, scope, pattern, is_on)?;
        }
    }
    shared::follow_wrappers(db).map(drop)
}
