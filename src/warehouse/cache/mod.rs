//! A warehouse that is the cache of a Parquet folder, and gets its runs as they are needed.
//!
//! A run is absent from it, or *listed* with its labels and totals, or *fetched* with its stacks.
//! Whoever reads stacks first calls [`Warehouse::fetch`], and then [`check_fetched`] on the snapshot
//! that it reads, since other processes use the same file. For any other warehouse both do nothing.

pub mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::Connection;

use super::{Warehouse, collect_rows, shared};
use crate::error::{Error, ErrorKind, Result};
use crate::model::runs::Run;
use crate::model::runs::run_ids::name_runs;
use crate::model::runs::shared::SharedState;

/// The folder that a cache is of, as it was at one moment.
pub trait Origin: Send + Sync {
    /// Every run, by its number.
    fn runs(&self) -> BTreeMap<i64, Run>;

    fn shared(&self) -> SharedState;

    /// Lists every run in the cache.
    fn list(&self) -> Result<()>;

    /// Fetches these runs into the cache.
    fn fetch(&self, run_ids: &[i64]) -> Result<()>;

    /// Has the cache made anew by the next process that uses it alone.
    fn discard(&self);
}

/// Brings a cache up to date with its folder.
pub type Update = Arc<dyn Fn() -> Result<Arc<dyn Origin>> + Send + Sync>;

impl Warehouse {
    /// The runs of a cache's folder. Asking for them is far quicker than listing them.
    pub(crate) fn runs_of_folder(&self) -> Option<BTreeMap<i64, Run>> {
        self.origin.as_ref().map(|origin| origin.runs())
    }

    /// The changes to pass on to others. A cache does not store their times, but its folder does.
    pub(crate) fn shared_state(&self, db: &Connection) -> Result<SharedState> {
        self.origin.as_ref().map_or_else(|| shared::load(db), |origin| Ok(origin.shared()))
    }

    /// Must come before a snapshot that reads the labels or totals of runs that it has not fetched.
    pub(crate) fn list_runs(&self) -> Result<()> {
        self.origin.as_ref().map_or(Ok(()), |origin| self.unless_changed(origin.list()))
    }

    /// Fetches the runs that `needed` names. It is asked again afterwards, since another process
    /// may have listed later runs meanwhile.
    pub(crate) fn fetch(&self, needed: impl Fn() -> Result<Vec<i64>>) -> Result<()> {
        let Some(origin) = &self.origin else { return Ok(()) };
        loop {
            let missing = unfetched(&self.connection, &needed()?)?;
            if missing.is_empty() {
                return Ok(());
            }
            self.unless_changed(origin.fetch(&missing))?;
        }
    }

    pub(crate) fn fetch_all(&self) -> Result<()> {
        self.fetch(|| self.with_snapshot(all_run_ids))
    }
}

pub fn all_run_ids(db: &Connection) -> Result<Vec<i64>> {
    collect_rows(db, "SELECT run_id FROM main.run", [], |row| row.get(0))
}

pub fn is_cache(db: &Connection) -> Result<bool> {
    Ok(db.table_exists(Some("main"), "cached_run")?)
}

pub fn unfetched(db: &Connection, run_ids: &[i64]) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT value FROM json_each(?)
               WHERE NOT EXISTS (SELECT 1 FROM main.cached_run WHERE run_id = value AND is_fetched)
               ORDER BY value";
    collect_rows(db, sql, [serde_json::Value::from(run_ids).to_string()], |row| row.get(0))
}

/// Fails if `db` is a cache that lacks the stacks of a run that `needed` names.
pub fn check_fetched(db: &Connection, needed: impl FnOnce() -> Result<Vec<i64>>) -> Result<()> {
    if !is_cache(db)? {
        return Ok(());
    }
    let missing = unfetched(db, &needed()?)?;
    if missing.is_empty() { Ok(()) } else { Err(not_fetched(missing)) }
}

pub fn not_fetched(run_ids: Vec<i64>) -> Error {
    Error::refused(
        ErrorKind::Warehouse,
        format!("the folder's cache lacks the stacks of {}", name_runs(run_ids)),
        "the folder may have changed just now; ask it again, outside any transaction of your own",
    )
}
