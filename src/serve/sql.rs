//! The SQL of the page's editor, within limits of time and size.

use std::io;
use std::time::Duration;

use serde_json::json;

use super::answers::Asked;
use crate::error::{Error, ErrorKind, Result};
use crate::query::named::Query;
use crate::query::rows::{Rows, Table, Value};
use crate::query::{Arguments, Session};
use crate::render::table::{TableFormat, TableWriter};

pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_SHOWN_ROWS: usize = 10_000;
const MOST_CSV_ROWS: usize = 1_000_000;
const MOST_BYTES: usize = 64 << 20;
const MOST_VALUE_BYTES: i32 = 4 << 20;

/// Keeps the last result, and stops the query at a limit.
struct Bounded {
    table: Table,
    most_rows: usize,
    bytes: usize,
    is_cut: bool,
}

impl Rows for Bounded {
    fn begin(&mut self, columns: &[String]) -> io::Result<()> {
        self.bytes = 0;
        self.table.begin(columns)
    }

    fn row(&mut self, values: Vec<Value>) -> io::Result<()> {
        let size = |value: &Value| size_of::<Value>() + value.as_str().map_or(0, str::len);
        self.bytes += values.iter().map(size).sum::<usize>();
        self.is_cut = self.table.rows.len() == self.most_rows || self.bytes > MOST_BYTES;
        if self.is_cut { Err(io::ErrorKind::QuotaExceeded.into()) } else { self.table.row(values) }
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The SQL may declare parameters, as the named queries do. `runs`, `old` and `new` get the page's.
pub fn run(session: &Session, asked: &Asked) -> Result<serde_json::Value> {
    session.limit_values(MOST_VALUE_BYTES)?;
    let most_rows = if asked.wants_csv { MOST_CSV_ROWS } else { MOST_SHOWN_ROWS };
    let mut result = Bounded { table: Table::default(), most_rows, bytes: 0, is_cut: false };
    let query = Query::new("in the editor", &asked.sql)?;
    let mut arguments = Arguments::default();
    for (name, _) in query.parameters() {
        match asked.parameters.get(name) {
            Some(value) => drop(arguments.set(name, value)),
            None if ["runs", "new"].contains(&name) => drop(arguments.select(name, asked.runs()?)),
            None if name == "old" => drop(arguments.select(name, asked.baseline()?)),
            None => {}
        }
    }
    let about = if query.parameters().count() == 0 {
        session.sql(&asked.sql, &mut result).map(|()| None)
    } else {
        session.query(&query, &arguments, &mut result).map(Some)
    };
    let about = if result.is_cut { None } else { about? };
    if !asked.wants_csv {
        return Ok(json!({ "table": result.table, "isCut": result.is_cut, "about": about }));
    }
    if result.is_cut {
        let problem =
            format!("the result has more than {MOST_CSV_ROWS} rows or {} MiB", MOST_BYTES >> 20);
        return Err(Error::refused(
            ErrorKind::Sql,
            problem,
            "`memprof-db sql --format csv` has no limit",
        ));
    }
    let mut csv = Vec::new();
    result.table.send(&mut TableWriter::new(&mut csv, TableFormat::Csv)).map_err(Error::output)?;
    Ok(json!(String::from_utf8_lossy(&csv)))
}
