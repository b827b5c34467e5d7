//! The table of runs, and their labels.

pub mod jobs;
pub mod measured;
pub mod selection;
pub mod selector;

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, params};

use super::collect_rows;
use crate::error::Result;
use crate::model::kind::Kind;
use crate::model::time::Time;

/// What describes a run, whatever its kind.
#[derive(Clone, Debug)]
pub struct Run {
    pub kind: Kind,
    pub format: String,
    pub source: String,
    pub digest: String,
    pub time: Time,
    pub program: Option<String>,
    pub build_id: Option<String>,
    pub labels: BTreeMap<String, String>,
}

impl Run {
    /// Returns the new run's id. By default it is the next repeat of its digest.
    pub fn insert(&self, db: &Connection, repeat: Option<i64>) -> Result<i64> {
        let Self { kind, format, source, digest, time, program, build_id, labels } = self;
        let values =
            params![kind.name(), format, source, digest, time.0, program, build_id, repeat];
        let sql = "INSERT INTO run SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, coalesce(?8, max(repeat) + 1, 0), 0 FROM run WHERE digest = ?4";
        db.execute(sql, values)?;
        let run_id = db.last_insert_rowid();
        for (key, value) in labels {
            db.execute("INSERT INTO label VALUES (?, ?, ?)", params![run_id, key, value])?;
        }
        Ok(run_id)
    }
}

/// Every run, by its id.
pub fn load_all(db: &Connection) -> Result<BTreeMap<i64, Run>> {
    let sql = "SELECT run_id, kind, format, source, digest, time, program, build_id FROM run";
    let mut runs: BTreeMap<i64, Run> = collect_rows(db, sql, [], |row| {
        let (run_id, kind, format, source, digest, time, program, build_id) = row.try_into()?;
        let kind =
            Kind::named(String::as_str(&kind)).ok_or(rusqlite::types::FromSqlError::InvalidType)?;
        let (time, labels) = (Time(time), BTreeMap::new());
        Ok((run_id, Run { kind, format, source, digest, time, program, build_id, labels }))
    })?;
    let labels: Vec<(i64, String, String)> =
        collect_rows(db, "SELECT run_id, key, value FROM label", [], |row| row.try_into())?;
    for (run_id, key, value) in labels {
        runs.get_mut(&run_id).and_then(|run| run.labels.insert(key, value));
    }
    Ok(runs)
}

/// The run of each digest and repeat.
pub type Identities = BTreeMap<(String, i64), i64>;

pub fn identities(db: &Connection) -> Result<Identities> {
    collect_rows(db, "SELECT digest, repeat, run_id FROM run", [], |row| {
        Ok(((row.get(0)?, row.get(1)?), row.get(2)?))
    })
}

/// With no `repeat`, the first run of the digest.
pub fn find(db: &Connection, digest: &str, repeat: Option<i64>) -> Result<Option<i64>> {
    let sql = "SELECT run_id FROM run WHERE digest = ?1 AND coalesce(?2, repeat) = repeat ORDER BY run_id LIMIT 1";
    Ok(db.query_row(sql, (digest, repeat), |row| row.get(0)).optional()?)
}

pub fn revise(db: &Connection, run_id: i64) -> Result<()> {
    db.execute("UPDATE run SET revision = revision + 1 WHERE run_id = ?", [run_id])?;
    Ok(())
}
