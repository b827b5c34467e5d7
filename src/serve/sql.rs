//! Runs the SQL from the page's editor, with limits on time and on the size of the result.

use std::io;
use std::time::Duration;

use serde_json::json;

use super::request::ApiRequest;
use crate::error::{Error, ErrorKind, Result};
use crate::query::named::Query;
use crate::query::rows::{Rows, Table, Value};
use crate::query::selected_runs::TableUse;
use crate::query::{Arguments, Session};
use crate::render::table::{TableFormat, TableWriter};

pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_SHOWN_ROWS: usize = 10_000;
const MAX_CSV_ROWS: usize = 1_000_000;
const MAX_BYTES: usize = 64 << 20;
const MAX_VALUE_BYTES: i32 = 4 << 20;

/// Keeps the rows of the last statement, and stops the query when they exceed a limit.
struct LimitedRows {
    table: Table,
    max_rows: usize,
    bytes: usize,
    is_truncated: bool,
}

impl Rows for LimitedRows {
    fn begin(&mut self, columns: &[String]) -> io::Result<()> {
        self.bytes = 0;
        self.table.begin(columns)
    }

    fn row(&mut self, values: Vec<Value>) -> io::Result<()> {
        let size = |value: &Value| size_of::<Value>() + value.as_str().map_or(0, str::len);
        self.bytes += values.iter().map(size).sum::<usize>();
        self.is_truncated = self.table.rows.len() == self.max_rows || self.bytes > MAX_BYTES;
        if self.is_truncated {
            Err(io::ErrorKind::QuotaExceeded.into())
        } else {
            self.table.row(values)
        }
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The SQL may declare parameters, as named queries do. `runs`, `old` and `new` default to the runs
/// that are selected on the page, and so does the table `selected_runs`.
pub fn run(session: &Session, request: &ApiRequest) -> Result<serde_json::Value> {
    session.limit_values(MAX_VALUE_BYTES)?;
    let max_rows = if request.wants_csv { MAX_CSV_ROWS } else { MAX_SHOWN_ROWS };
    let mut result =
        LimitedRows { table: Table::default(), max_rows, bytes: 0, is_truncated: false };
    let query = Query::new("in the editor", &request.sql)?;
    let mut arguments = Arguments::default();
    for (name, _) in query.parameters() {
        if let Some(value) = request.parameters.get(name) {
            arguments.set(name, value);
        } else if name == "runs" || name == "new" {
            arguments.select(name, request.runs()?);
        } else if name == "old" {
            arguments.select(name, request.baseline()?);
        }
    }
    let declares_runs = query.parameters().any(|(name, _)| name == "runs");
    if !declares_runs && TableUse::of(&request.sql) == TableUse::Reads {
        session.select_runs(&request.runs()?)?;
    }
    let about = if query.parameters().count() == 0 {
        session.sql(&request.sql, &mut result).map(|()| None)
    } else {
        session.query(&query, &arguments, &mut result).map(Some)
    };
    let about = if result.is_truncated { None } else { about? };
    if !request.wants_csv {
        return Ok(json!({ "table": result.table, "isCut": result.is_truncated, "about": about }));
    }
    if result.is_truncated {
        let problem =
            format!("the result has more than {MAX_CSV_ROWS} rows or {} MiB", MAX_BYTES >> 20);
        return Err(Error::refused(ErrorKind::Sql, problem, "`TableFormat::Csv` has no limit"));
    }
    let mut csv = Vec::new();
    result.table.send(&mut TableWriter::new(&mut csv, TableFormat::Csv)).map_err(Error::output)?;
    Ok(json!(String::from_utf8_lossy(&csv)))
}
