//! SQLite as the engine, on a connection that cannot change the warehouse.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode, Statement};

use super::rows::{Rows, Value};
use super::{Bindings, ChangeFunctions, Engine, lookup, reference, sql_functions, stack_matches};
use crate::error::{Error, ErrorKind, Result};
use crate::warehouse::Reader;
use crate::warehouse::file::schema;

pub struct Sqlite(Reader);

impl Sqlite {
    pub fn new(reader: Reader) -> Result<Self> {
        let connection = reader.connection();
        // ATTACH and VACUUM INTO can write other files even from a read-only connection.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        sql_functions::add(connection)?;
        stack_matches::add(connection)?;
        Ok(Self(reader))
    }

    pub fn reader(&self) -> &Reader {
        &self.0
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

    fn change_functions(&self, change: ChangeFunctions<'_>) -> Result<()> {
        self.0.read(shadow_functions)?;
        change(self, "temp.function")
    }

    fn reader(&self) -> Option<&Reader> {
        Some(&self.0)
    }
}

/// Hides the table of functions behind a temporary copy, which this connection can change.
///
/// The file's own views would not see the copy, so they get temporary doubles too.
fn shadow_functions(db: &Connection) -> Result<()> {
    if !db.table_exists(Some("temp"), "function")? {
        let definitions = "SELECT group_concat(sql, ';' ORDER BY type DESC) FROM main.sqlite_schema
                           WHERE tbl_name = 'function' AND type IN ('table', 'index')";
        let definitions: String = db.query_row(definitions, [], |row| row.get(0))?;
        db.execute_batch(&definitions.replacen("CREATE TABLE", "CREATE TEMP TABLE", 1))?;
        let columns = "SELECT group_concat(name) FROM pragma_table_info('function', 'main')";
        let columns: String = db.query_row(columns, [], |row| row.get(0))?;
        db.execute_batch(&format!(
            "INSERT INTO temp.function ({columns}) SELECT {columns} FROM main.function"
        ))?;
    }
    for script in schema::view_scripts() {
        db.execute_batch(&script.replace("CREATE VIEW", "CREATE TEMP VIEW IF NOT EXISTS"))?;
    }
    Ok(())
}

fn run_script(db: &Connection, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool> {
    let mut statements = Batch::new(db, sql);
    let mut has_statement = false;
    while let Some(mut statement) = statements.next().map_err(|error| refusal(sql, error))? {
        bind(&mut statement, bindings)?;
        send_rows(&mut statement, out, |error| refusal(sql, error))?;
        has_statement = true;
    }
    Ok(has_statement)
}

pub(super) fn bind(statement: &mut Statement<'_>, bindings: &Bindings) -> Result<()> {
    for index in 1..=statement.parameter_count() {
        let value = match lookup(bindings, statement.parameter_name(index).unwrap_or("?"))? {
            Value::Null => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(*number),
            Value::Real(number) => ValueRef::Real(*number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        statement.raw_bind_parameter(index, value)?;
    }
    Ok(())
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
pub(super) fn refusal(script: &str, error: rusqlite::Error) -> Error {
    if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) {
        return error.into();
    }
    let mut message = error.to_string();
    let mut offset = (message == "incomplete input").then(|| script.trim_end().len());
    if let rusqlite::Error::SqlInputError { msg, sql: rest, offset: in_rest, .. } = &error {
        let start = script.len().saturating_sub(rest.len());
        offset = Some(start + usize::try_from(*in_rest).unwrap_or(0));
        message.clone_from(msg);
    }
    let place = offset.map_or(String::new(), |offset| {
        let before = script.bytes().take(offset);
        format!("line {}: ", 1 + before.filter(|byte| *byte == b'\n').count())
    });
    let is_write = error.sqlite_error_code() == Some(ErrorCode::ReadOnly)
        || message.starts_with("too many attached")
        || message.starts_with("cannot modify");
    let refused = if is_write {
        let problem = format!("{place}SQL is read-only here, and this statement would write");
        Error::refused(ErrorKind::Sql, problem, "for scratch data, use CREATE TEMP TABLE")
    } else {
        Error::refused(ErrorKind::Sql, format!("{place}{message}"), hint(&error, &message, script))
    };
    match offset.or_else(|| offset_of_table(script, &message)) {
        Some(offset) => refused.marking(script, offset).caused_by(error),
        None => refused.caused_by(error),
    }
}

/// SQLite does not say where a missing table is named, so this looks for its name as a whole word.
fn offset_of_table(script: &str, message: &str) -> Option<usize> {
    let name = message.strip_prefix("no such table: ")?;
    let is_word_part = |character: char| character.is_alphanumeric() || character == '_';
    script.match_indices(name).map(|(offset, _)| offset).find(|&offset| {
        !script[..offset].ends_with(is_word_part)
            && !script[offset + name.len()..].starts_with(is_word_part)
    })
}

fn hint(error: &rusqlite::Error, message: &str, script: &str) -> String {
    if message.contains('\u{A0}') {
        return "that text has a no-break space; type a plain one".to_owned();
    }
    if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
        return "a filter on run_id makes most queries quicker".to_owned();
    }
    if message == "integer overflow" {
        return "sum() fails past 2^63-1, where clamped_sum() stops".to_owned();
    }
    match message.split_once(": ") {
        Some(("no such table", name)) => reference::suggest_view(name),
        Some(("no such column", name)) => reference::suggest_column(name, script),
        _ => reference::LISTING.to_owned(),
    }
}
