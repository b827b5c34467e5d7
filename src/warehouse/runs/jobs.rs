//! The record of each invocation of `ingest`.

use rusqlite::{Connection, params};

use crate::base::credentials::without_credentials;
use crate::error::Result;
use crate::model::time::Time;
use crate::warehouse::collect_rows;

#[derive(Clone, Copy, Debug)]
pub struct IngestJob(i64);

/// How one input of a job ended.
#[derive(Debug)]
pub struct LogEntry<'a> {
    pub position: usize,
    pub source: &'a str,
    pub outcome: &'static str,
    pub run_id: Option<i64>,
    pub message: Option<String>,
}

impl IngestJob {
    pub fn start(db: &Connection) -> Result<Self> {
        db.execute("INSERT INTO ingest_job (started) VALUES (?)", [Time::now().0])?;
        Ok(Self(db.last_insert_rowid()))
    }

    pub fn log(self, db: &Connection, entry: LogEntry<'_>) -> Result<()> {
        let LogEntry { position, source, outcome, run_id, message } = entry;
        let values = params![self.0, position as i64, source, outcome, run_id, message];
        let sql = "INSERT INTO ingest_input (job_id, position, source, outcome, run_id, message)
                   VALUES (?, ?, ?, ?, ?, ?)";
        db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    pub fn finish(self, db: &Connection) -> Result<()> {
        db.execute("UPDATE ingest_job SET finished = ? WHERE job_id = ?", [Time::now().0, self.0])?;
        Ok(())
    }
}

/// Takes users, passwords and queries out of the URLs in stored messages. Schema 2 kept those of
/// debuginfod servers.
pub fn remove_credentials(db: &Connection) -> Result<()> {
    let sql = "SELECT DISTINCT message FROM ingest_input WHERE message GLOB '*://*'";
    let messages: Vec<String> = collect_rows(db, sql, [], |row| row.get(0))?;
    // Without this, the old text would stay in the file's free space.
    db.pragma_update(None, "secure_delete", true)?;
    for message in messages {
        let sql = "UPDATE ingest_input SET message = ? WHERE message = ?";
        db.execute(sql, [&without_credentials(&message), &message])?;
    }
    Ok(db.pragma_update(None, "secure_delete", false)?)
}
