//! SQLite as the engine, on a connection that cannot change the warehouse.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode, Statement};

use super::rows::{Rows, Value};
use super::{Bindings, Engine, lookup, reference};
use crate::error::{Error, ErrorKind, Result};
use crate::model::heap::mib::{Field, Mib};
use crate::pgo::hints::classes::HintRules;
use crate::warehouse::Reader;

pub struct Sqlite(Reader);

impl Sqlite {
    pub fn new(reader: Reader) -> Result<Self> {
        let connection = reader.connection();
        // ATTACH and VACUUM INTO can write other files even from a read-only connection.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let flags = FunctionFlags::SQLITE_DETERMINISTIC;
        connection.create_aggregate_function("clamped_sum", 1, flags, ClampedSum)?;
        connection.create_scalar_function("quotient", 2, flags, |call| {
            let (dividend, divisor) = (call.get::<Option<i64>>(0)?, call.get::<Option<i64>>(1)?);
            Ok(dividend.zip(divisor).and_then(|(dividend, divisor)| dividend.checked_div(divisor)))
        })?;
        connection.create_scalar_function("context_class", 3, flags, |call| {
            let mut mib = Mib::default();
            for (index, field) in
                [Field::AllocCount, Field::TotalLifetime, Field::TotalLifetimeAccessDensity]
                    .into_iter()
                    .enumerate()
            {
                call.get::<Option<i64>>(index)?
                    .into_iter()
                    .for_each(|value| mib.set(field, value as u64));
            }
            mib.assume_not_cold();
            Ok(HintRules::default().class(&mib).to_string())
        })?;
        Ok(Self(reader))
    }
}

/// A sum that stops at 2^63-1, as the views do, where SQLite's would fail.
struct ClampedSum;

impl Aggregate<Option<i128>, Option<i64>> for ClampedSum {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Option<i128>> {
        Ok(None)
    }

    fn step(&self, call: &mut Context<'_>, sum: &mut Option<i128>) -> rusqlite::Result<()> {
        if let Some(value) = call.get::<Option<i64>>(0)? {
            *sum.get_or_insert(0) += i128::from(value);
        }
        Ok(())
    }

    fn finalize(
        &self,
        _: &mut Context<'_>,
        sum: Option<Option<i128>>,
    ) -> rusqlite::Result<Option<i64>> {
        Ok(sum.flatten().map(|sum| sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
    }
}

impl Engine for Sqlite {
    fn execute(&self, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool> {
        self.0.read(|db| run_script(db, sql, bindings, out))
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let handle = self.0.connection().get_interrupt_handle();
        Box::new(move || handle.interrupt())
    }
}

fn run_script(db: &Connection, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool> {
    let mut statements = Batch::new(db, sql);
    let mut has_statement = false;
    while let Some(mut statement) = statements.next().map_err(|error| refusal(sql, error))? {
        for index in 1..=statement.parameter_count() {
            let value = match lookup(bindings, statement.parameter_name(index).unwrap_or("?"))? {
                Value::Null => ValueRef::Null,
                Value::Integer(number) => ValueRef::Integer(*number),
                Value::Real(number) => ValueRef::Real(*number),
                Value::Text(text) => ValueRef::Text(text.as_bytes()),
            };
            statement.raw_bind_parameter(index, value)?;
        }
        send_rows(&mut statement, out, |error| refusal(sql, error))?;
        has_statement = true;
    }
    Ok(has_statement)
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
    let suggestion;
    let (problem, hint) = if is_write {
        (
            "SQL is read-only here, and this statement would write".to_owned(),
            "for scratch data, use CREATE TEMP TABLE",
        )
    } else if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) {
        return error.into();
    } else if message.contains('\u{A0}') {
        (message, "that text has a no-break space; type a plain one")
    } else if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
        (message, "a filter on run_id makes most queries quicker")
    } else if message == "integer overflow" {
        (message, "sum() fails past 2^63-1, where clamped_sum() stops")
    } else {
        suggestion = match message.split_once(": ") {
            Some(("no such table", name)) => reference::suggest_view(name),
            Some(("no such column", name)) => reference::suggest_column(name, script),
            _ => reference::LISTING.to_owned(),
        };
        (message, &suggestion[..])
    };
    let place = line.map(|line| format!("line {line}: ")).unwrap_or_default();
    Error::refused(ErrorKind::Sql, format!("{place}{problem}"), hint).caused_by(error)
}
