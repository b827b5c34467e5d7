//! The record of each invocation of `ingest`.

use rusqlite::{Connection, params};

use crate::error::Result;
use crate::model::time::Time;

#[derive(Clone, Copy, Debug)]
pub struct Job(i64);

/// How one input of a job ended.
#[derive(Debug)]
pub struct LogEntry<'a> {
    pub position: usize,
    pub source: &'a str,
    pub outcome: &'static str,
    pub run_id: Option<i64>,
    pub message: Option<String>,
}

impl Job {
    pub fn start(db: &Connection) -> Result<Self> {
        db.execute("INSERT INTO ingest_job (started) VALUES (?)", [Time::now().0])?;
        Ok(Self(db.last_insert_rowid()))
    }

    pub fn log(self, db: &Connection, entry: LogEntry<'_>) -> Result<()> {
        let LogEntry { position, source, outcome, run_id, message } = entry;
        let values = params![self.0, position as i64, source, outcome, run_id, message];
        db.execute("INSERT INTO ingest_input VALUES (?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    pub fn finish(self, db: &Connection) -> Result<()> {
        db.execute("UPDATE ingest_job SET finished = ? WHERE job_id = ?", [Time::now().0, self.0])?;
        Ok(())
    }
}
