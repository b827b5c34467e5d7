//! DuckDB as the engine, over a Parquet folder or over the copy that it keeps of a warehouse.

mod cache;
mod parts;

use std::io;
use std::path::{Path, PathBuf};

use duckdb::arrow::array::Array;
use duckdb::arrow::datatypes::DataType;
use duckdb::arrow::util::display::array_value_to_string;
use duckdb::{Config, Connection};
use rayon::prelude::*;

use super::rows::{Rows, Value};
use super::{Bindings, Engine, lookup, reference, statements};
use crate::error::{Error, ErrorKind, Result};
use crate::parquet;
use crate::parquet::listing::FolderListing;
use crate::warehouse::{Warehouse, WarehouseFile};

/// Statements that could write to the folder or fetch code. DuckDB cannot be given a folder only
/// to read, so it is we who refuse them, along with any statement that holds `COPY`.
const REFUSED_COMMANDS: [&str; 4] = ["EXPORT", "ATTACH", "INSTALL", "LOAD"];

/// Statements for which DuckDB returns a count or a status, where SQLite returns nothing.
const SILENT_COMMANDS: [&str; 9] =
    ["CREATE", "INSERT", "UPDATE", "DELETE", "DROP", "SET", "BEGIN", "COMMIT", "ROLLBACK"];

pub struct DuckDb {
    connection: Connection,
    /// Holds the warehouse's catalog, and whatever does not fit in memory.
    _scratch: tempfile::TempDir,
    /// Keeps the batches from being deleted.
    _listing: FolderListing,
}

fn literal(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', "''"))
}

/// What a session reads.
struct ReadFolder {
    folder: PathBuf,
    listing: FolderListing,
    /// For a warehouse, the SQL that puts its catalog in place of the folder's own.
    catalog_sql: String,
}

impl DuckDb {
    pub fn open(file: &WarehouseFile, progress: &mut dyn FnMut(usize, usize)) -> Result<Self> {
        let path = file.path();
        let scratch = tempfile::tempdir().map_err(parquet::unwritable(&std::env::temp_dir()))?;
        let source = if path.is_dir() {
            checked_folder(path)?
        } else {
            let warehouse = Warehouse::open(file.clone())?;
            warehouse
                .with_snapshot(|db| cache::refresh(&warehouse, db, scratch.path(), progress))?
        };
        let connection = connect(&setup_sql(&source, scratch.path())?).map_err(refusal)?;
        Ok(Self { connection, _scratch: scratch, _listing: source.listing })
    }
}

/// The script that creates the views, and then confines the session to the folder and `scratch`.
fn setup_sql(
    ReadFolder { folder, listing, catalog_sql }: &ReadFolder,
    scratch: &Path,
) -> Result<String> {
    // DuckDB takes a backslash in a path for a separator, so it gets a link.
    let real = folder.canonicalize().map_err(|error| Error::read(folder, error))?;
    if real.to_str().is_none() {
        let problem = format!("DuckDB takes only UTF-8 for a path, unlike {}", real.display());
        return Err(Error::argument(problem, "rename that folder, or copy it to another place"));
    }
    let link = scratch.join("folder");
    std::os::unix::fs::symlink(&real, &link).map_err(|error| Error::read(&link, error))?;

    let script = parquet::views::current();
    let (_, script) = script.split_once("-- @sources").unwrap_or_default();
    let (sources, views) = script.split_once("-- @views").unwrap_or_default();
    let batches = listing.batches.iter().map(|batch| literal(&link.join(&batch.name)));
    Ok(format!(
        "SET VARIABLE memprof_batches = [{batches}];
         SET temp_directory = {spill};
         SET parquet_metadata_cache = true;
         {sources} {catalog_sql} {views}
         SET allowed_directories = [{real}, {scratch}];
         SET enable_external_access = false;
         SET lock_configuration = true;",
        batches = Vec::from_iter(batches).join(", "),
        spill = literal(&scratch.join("spill")),
        real = literal(&real),
        scratch = literal(scratch),
    ))
}

fn connect(setup_sql: &str) -> duckdb::Result<Connection> {
    let config = Config::default().enable_autoload_extension(false)?;
    let connection = Connection::open_in_memory_with_flags(config)?;
    connection.execute_batch(setup_sql)?;
    Ok(connection)
}

/// DuckDB would pass over most damage in silence.
fn checked_folder(folder: &Path) -> Result<ReadFolder> {
    parquet::check_is_no_cache(folder)?;
    let listing = FolderListing::complete(folder)?;
    if listing.runs.is_empty() {
        let problem = format!("{} has no runs", folder.display());
        let hint = "add some with `Warehouse::copy_to_parquet`";
        return Err(Error::refused(ErrorKind::Selection, problem, hint));
    }
    listing.batches.par_iter().try_for_each(|batch| batch.check())?;
    listing.described()?;
    Ok(ReadFolder { folder: folder.to_owned(), listing, catalog_sql: String::new() })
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

    fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let handle = self.connection.interrupt_handle();
        Box::new(move || handle.interrupt())
    }

    fn changeable_functions(&self) -> Result<&'static str> {
        // Views look a name up among the temporary tables first.
        self.table("CREATE TEMP TABLE _functions AS FROM _functions")?;
        Ok("temp._functions")
    }
}
