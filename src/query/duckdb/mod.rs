//! DuckDB as the engine. It reads a Parquet folder itself, and a warehouse through SQLite.

mod folder;
mod paths;
mod scan;
mod snapshot;
mod sources;
mod vectors;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use duckdb::arrow::array::Array;
use duckdb::arrow::datatypes::DataType;
use duckdb::arrow::util::display::array_value_to_string;
use duckdb::{Config, Connection};

use super::rows::{Rows, Value};
use super::{Bindings, ChangeFunctions, Engine, lookup, reference, statements};
use crate::error::{Error, ErrorKind, Result};
use crate::parquet;
use crate::parquet::folder::ParquetFolder;
use crate::warehouse::{Warehouse, WarehouseFile};
use paths::{StackMatches, StackPath, Stacks};
use scan::Scan;
use snapshot::Snapshot;

/// Statements that could write to the folder or fetch code. DuckDB cannot be given a folder only
/// to read, so it is we who refuse them, along with any statement that holds `COPY`.
const REFUSED_COMMANDS: [&str; 4] = ["EXPORT", "ATTACH", "INSTALL", "LOAD"];

/// Statements for which DuckDB returns a count or a status, where SQLite returns nothing.
const SILENT_COMMANDS: [&str; 9] =
    ["CREATE", "INSERT", "UPDATE", "DELETE", "DROP", "SET", "BEGIN", "COMMIT", "ROLLBACK"];

/// The result of a function that DuckDB calls.
type CallResult<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct DuckDb {
    connection: Connection,
    data: Data,
    /// Holds whatever does not fit in memory.
    _scratch: tempfile::TempDir,
}

/// What a session reads.
enum Data {
    Warehouse(Arc<Snapshot>),
    Folder { _for_stack_matches: Arc<Mutex<Connection>> },
}

fn literal(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', "''"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl DuckDb {
    pub fn open(file: &WarehouseFile) -> Result<Self> {
        let scratch = tempfile::tempdir().map_err(parquet::unwritable(&std::env::temp_dir()))?;
        let config = Config::default().enable_autoload_extension(false).map_err(refusal)?;
        let connection = Connection::open_in_memory_with_flags(config).map_err(refusal)?;
        let data = if file.path().is_dir() {
            add_folder(&connection, file.path(), scratch.path())?
        } else {
            add_warehouse(&connection, file)?
        };
        let confinement = format!(
            "SET temp_directory = {};
             SET enable_external_access = false;
             SET lock_configuration = true;",
            literal(&scratch.path().join("spill"))
        );
        connection.execute_batch(&confinement).map_err(refusal)?;
        Ok(Self { connection, data, _scratch: scratch })
    }

    fn run_script(&self, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool> {
        let statements = statements::split(sql);
        for (text, words) in &statements {
            let command = words[0].as_str();
            if REFUSED_COMMANDS.contains(&command) || words.iter().any(|word| word == "COPY") {
                return Err(statements::read_only());
            }
            let mut statement = self.connection.prepare(text).map_err(refusal)?;
            let values = duckdb::params_from_iter(parameter_values(&statement, bindings)?);
            let batches = statement.query_arrow(values).map_err(refusal)?;
            if !SILENT_COMMANDS.contains(&command) {
                send(batches, out).map_err(Error::output)?;
            }
        }
        Ok(!statements.is_empty())
    }
}

fn add_folder(connection: &Connection, path: &Path, scratch: &Path) -> Result<Data> {
    let folder = ParquetFolder::new(path)?;
    let state = folder.state()?;
    // The files have the owners that their writers knew. Only a warehouse derives them anew.
    if !state.shared.wrappers.is_empty() {
        return add_warehouse(connection, &folder.cached()?);
    }
    let second = Arc::new(Mutex::new(connection.try_clone().map_err(refusal)?));
    add_stack_matches(connection, Stacks::Folder(Arc::downgrade(&second)))?;
    folder::add_views([connection, &lock(&second)], &folder, &state, scratch)?;
    Ok(Data::Folder { _for_stack_matches: second })
}

fn add_warehouse(connection: &Connection, file: &WarehouseFile) -> Result<Data> {
    let snapshot = Arc::new(Snapshot::of(&Warehouse::open(file.clone())?)?);
    parquet::remove_cache(file.path());
    add_stack_matches(connection, Stacks::Warehouse(Arc::clone(&snapshot)))?;
    let run_ids = Vec::from_iter(snapshot.runs.iter().map(|(id, _)| *id));
    let add = || {
        connection.register_table_function_with_extra_info::<Scan, _>("_scan", &snapshot)?;
        connection.register_scalar_function_with_state::<StackPath>("_stack_path", &snapshot)?;
        connection.execute_batch(parquet::views::part(&parquet::views::current(), "macros"))?;
        connection.execute_batch(&sources::views_sql(&run_ids))
    };
    add().map_err(refusal)?;
    Ok(Data::Warehouse(snapshot))
}

fn add_stack_matches(connection: &Connection, stacks: Stacks) -> Result<()> {
    let state = StackMatches::new(stacks);
    connection
        .register_scalar_function_with_state::<StackMatches>("stack_matches", &state)
        .map_err(refusal)
}

/// DuckDB's message on one line, without its excerpt of the SQL.
fn refusal(error: duckdb::Error) -> Error {
    let text = error.to_string();
    let lines: Vec<&str> = text
        .lines()
        .take_while(|line| !line.starts_with("LINE "))
        .filter(|line| !line.is_empty())
        .collect();
    Error::refused(ErrorKind::Sql, lines.join(" "), reference::LISTING)
}

fn to_value(column: &dyn Array, row: usize) -> Value {
    if column.is_null(row) || *column.data_type() == DataType::Null {
        return Value::Null;
    }
    let Ok(text) = array_value_to_string(column, row) else { return Value::Null };
    let clamped = |wide: i128| wide.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let number = match column.data_type() {
        DataType::Boolean => Some(Value::Integer((text == "true").into())),
        kind if kind.is_integer() || matches!(kind, DataType::Decimal128(_, 0)) => {
            text.parse().ok().map(clamped).map(Value::Integer)
        }
        kind if kind.is_numeric() => text.parse().ok().map(Value::Real),
        _ => None,
    };
    number.unwrap_or(Value::Text(text))
}

/// The value of each of the statement's parameters, in their order.
fn parameter_values(
    statement: &duckdb::Statement<'_>,
    bindings: &Bindings,
) -> Result<Vec<duckdb::types::Value>> {
    let mut values = Vec::new();
    for index in 1..=statement.parameter_count() {
        let name = statement.parameter_name(index).map_err(refusal)?;
        values.push(match lookup(bindings, &name)?.clone() {
            Value::Null => duckdb::types::Value::Null,
            Value::Integer(number) => number.into(),
            Value::Real(number) => number.into(),
            Value::Text(text) => text.into(),
        });
    }
    Ok(values)
}

fn send(batches: duckdb::Arrow<'_>, out: &mut dyn Rows) -> io::Result<()> {
    let schema = batches.get_schema();
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    out.begin(&names)?;
    for batch in batches {
        for row in 0..batch.num_rows() {
            out.row(batch.columns().iter().map(|column| to_value(column, row)).collect())?;
        }
    }
    out.end()
}

impl Engine for DuckDb {
    fn execute(&self, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool> {
        let result = self.run_script(sql, bindings, out);
        match &self.data {
            Data::Warehouse(snapshot) => snapshot.check_is_current().and(result),
            Data::Folder { .. } => result,
        }
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let handle = self.connection.interrupt_handle();
        Box::new(move || handle.interrupt())
    }

    fn change_functions(&self, change: ChangeFunctions<'_>) -> Result<()> {
        if let Data::Warehouse(snapshot) = &self.data {
            return snapshot.change_functions(change);
        }
        // Views look a name up among the temporary tables first.
        self.table("CREATE TEMP TABLE _functions AS FROM _functions")?;
        change(self, "temp._functions")
    }

    fn roll_back(&self) -> Result<()> {
        let ended = self.table("ROLLBACK");
        if let Data::Warehouse(snapshot) = &self.data {
            snapshot.restore_functions()?;
        }
        ended.map(drop)
    }
}
