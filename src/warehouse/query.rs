//! Users' SQL, on a connection that cannot change the warehouse.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode, OpenFlags, Statement};

use super::selection::{Selected, Selection};
use super::{Warehouse, open_connection};
use crate::error::{Error, ErrorKind, Result};

/// One cell of a result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// SQL's NULL.
    Null,
    /// A whole number.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// Text. A blob arrives as its hex digits.
    Text(String),
}

/// Receives the results of SQL, a row at a time.
pub trait Rows {
    /// A result with these columns begins.
    fn begin(&mut self, columns: &[String]) -> std::io::Result<()>;
    /// The next row, with a value for each column.
    fn row(&mut self, values: Vec<Value>) -> std::io::Result<()>;
    /// The result has ended.
    fn end(&mut self) -> std::io::Result<()>;
}

impl Warehouse {
    /// Runs the statements of `sql` in turn. They may create temporary tables and views,
    /// but cannot change a warehouse file or touch another file.
    pub fn sql(&self, sql: &str, out: &mut dyn Rows) -> Result<()> {
        let reader = self.read_only()?;
        let mut statements = Batch::new(reader.as_ref().unwrap_or(&self.connection), sql);
        let mut is_empty = true;
        while let Some(mut statement) = statements.next().map_err(|error| refusal(sql, error))? {
            if let Some(name) = (statement.parameter_count() > 0)
                .then(|| statement.parameter_name(1).unwrap_or("?"))
            {
                return Err(Error::refused(
                    ErrorKind::Sql,
                    format!("the parameter {name} has no value"),
                    "write the value into the query",
                ));
            }
            send_rows(&mut statement, out, |error| refusal(sql, error))?;
            is_empty = false;
        }
        match is_empty {
            true => Err(Error::refused(
                ErrorKind::Sql,
                "there is no SQL statement to run",
                "give one as an argument, with --file, or on standard input",
            )),
            false => Ok(()),
        }
    }

    /// Lists runs, with their labels and totals. An empty warehouse is no error here.
    pub fn list_runs(&self, selection: &Selection, out: &mut dyn Rows) -> Result<Selected> {
        let snapshot = self.read()?;
        let selected = match selection.resolve(&snapshot, None) {
            Err(error) if selection.is_implicit() && error.kind() == ErrorKind::Selection => {
                Selected { runs: Vec::new(), warnings: Vec::new() }
            }
            selected => selected?,
        };
        let mut statement = snapshot.prepare(include_str!("../../queries/runs.sql"))?;
        statement
            .raw_bind_parameter(":runs", serde_json::Value::from(selected.run_ids()).to_string())?;
        send_rows(&mut statement, out, Error::from)?;
        Ok(selected)
    }

    /// `None` for a temporary warehouse, which no second connection can reach.
    fn read_only(&self) -> Result<Option<Connection>> {
        let open = || open_connection(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let reader = (!self.path.as_os_str().is_empty()).then(open).transpose()?;
        // ATTACH and VACUUM INTO can write other files even from a read-only connection.
        reader.as_ref().unwrap_or(&self.connection).set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        Ok(reader)
    }
}

fn send_rows(
    statement: &mut Statement<'_>,
    out: &mut dyn Rows,
    explain: impl Fn(rusqlite::Error) -> Error,
) -> Result<()> {
    let columns: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let mut rows = statement.raw_query();
    // Most failures come with the first step, and should leave no header behind.
    let mut next = rows.next().map_err(&explain)?;
    if columns.is_empty() {
        return Ok(());
    }
    out.begin(&columns).map_err(Error::output)?;
    while let Some(row) = next {
        let values = (0..columns.len()).map(|column| row.get_ref(column).map(to_value));
        out.row(values.collect::<rusqlite::Result<_>>()?).map_err(Error::output)?;
        next = rows.next().map_err(&explain)?;
    }
    out.end().map_err(Error::output)
}

fn to_value(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Text(hex::encode(bytes)),
    }
}

/// Words SQLite's complaint about `script`, with the line if SQLite knows the place.
fn refusal(script: &str, error: rusqlite::Error) -> Error {
    let (message, line) = match &error {
        rusqlite::Error::SqlInputError { msg, sql: rest, offset, .. } => {
            let place =
                script.len().saturating_sub(rest.len()) + usize::try_from(*offset).unwrap_or(0);
            (
                msg.clone(),
                Some(1 + script.bytes().take(place).filter(|byte| *byte == b'\n').count()),
            )
        }
        other => (other.to_string(), None),
    };
    let is_write = error.sqlite_error_code() == Some(ErrorCode::ReadOnly)
        || message.starts_with("too many attached")
        || message.starts_with("cannot modify");
    let (problem, hint) = if is_write {
        (
            "SQL is read-only here, and this statement would write".to_owned(),
            "for scratch data, use CREATE TEMP TABLE",
        )
    } else if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) {
        return error.into();
    } else if message.contains('\u{A0}') {
        (message, "that text has a no-break space; type a plain one")
    } else if message == "integer overflow" {
        (message, "sum() is limited to 2^63-1; total() is not")
    } else {
        (message, "SELECT name FROM sqlite_schema WHERE type = 'view' lists the views")
    };
    let place = line.map(|line| format!("line {line}: ")).unwrap_or_default();
    Error::refused(ErrorKind::Sql, format!("{place}{problem}"), hint)
}
