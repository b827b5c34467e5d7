//! Runs the SQL from the page's editor, with limits on time and on the size of the result.

use std::io;
use std::time::Duration;

use serde_json::json;

use super::request::ApiRequest;
use super::selection::filtered_runs;
use crate::error::{Error, ErrorKind, Result};
use crate::model::runs::selection::Selection;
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

/// Keeps the result of each statement, and stops the query when they exceed a limit.
#[derive(Default)]
struct LimitedRows {
    earlier: Vec<Table>,
    table: Table,
    max_rows: usize,
    bytes: usize,
    is_truncated: bool,
}

impl Rows for LimitedRows {
    fn begin(&mut self, columns: &[String]) -> io::Result<()> {
        if !self.table.columns.is_empty() {
            self.earlier.push(std::mem::take(&mut self.table));
        }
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
    let mut result = LimitedRows { max_rows, ..LimitedRows::default() };
    let named = Query::library().into_iter().find(|query| query.sql() == request.sql);
    let query = named.map_or_else(|| Query::new("in the editor", &request.sql), Ok)?;
    let mut arguments = Arguments::default();
    for (name, _) in query.parameters() {
        if let Some(value) = request.parameters.get(name) {
            arguments.set(name, value);
        } else if name == "runs" || name == "new" {
            arguments.select(name, runs_or_history(session, request)?);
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
        return Ok(json!({
            "earlier": Vec::from_iter(result.earlier.into_iter().map(for_script)),
            "table": for_script(result.table),
            "isCut": result.is_truncated,
            "about": about,
        }));
    }
    if result.is_truncated {
        let problem =
            format!("the result has more than {MAX_CSV_ROWS} rows or {} MiB", MAX_BYTES >> 20);
        return Err(Error::refused(ErrorKind::Sql, problem, "`TableFormat::Csv` has no limit"));
    }
    let mut csv = Vec::new();
    let mut writer = TableWriter::new(&mut csv, TableFormat::Csv);
    for table in result.earlier.into_iter().chain([result.table]) {
        table.send(&mut writer).map_err(Error::output)?;
    }
    drop(writer);
    Ok(json!(String::from_utf8_lossy(&csv)))
}

fn runs_or_history(session: &Session, request: &ApiRequest) -> Result<Selection> {
    if request.history_kinds.is_empty() {
        return request.runs();
    }
    let mut runs = filtered_runs(session, request)?;
    runs.retain(|_, run| request.history_kinds.contains(&run.kind));
    if runs.is_empty() {
        let problem = "the history has no run of the kind that this query needs";
        return Err(Error::refused(
            ErrorKind::Selection,
            problem,
            "remove a filter, or record one",
        ));
    }
    Ok(Selection::of_ids(runs.into_keys()))
}

/// JSON has no infinity, and JavaScript rounds large integers. Both are sent as text.
fn for_script(mut table: Table) -> Table {
    for value in table.rows.iter_mut().flatten() {
        match *value {
            Value::Real(number) if !number.is_finite() => *value = Value::Text(number.to_string()),
            Value::Integer(number) if number.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => {
                *value = Value::Text(number.to_string());
            }
            _ => {}
        }
    }
    table
}
