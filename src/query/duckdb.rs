//! DuckDB as the engine, over a Parquet folder or over the copy that it keeps of a warehouse.

use std::collections::BTreeMap;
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
use crate::parquet::write::Copier;
use crate::parquet::{self, RunFolder, tables};
use crate::warehouse::Warehouse;

/// Statements that could write to the folder or fetch code. DuckDB cannot be given a folder only
/// to read, so it is we who refuse them, along with any statement that holds `COPY`.
const REFUSED_COMMANDS: [&str; 4] = ["EXPORT", "ATTACH", "INSTALL", "LOAD"];

/// Statements for which DuckDB returns a count or a status, where SQLite returns nothing.
const SILENT_COMMANDS: [&str; 9] =
    ["CREATE", "INSERT", "UPDATE", "DELETE", "DROP", "SET", "BEGIN", "COMMIT", "ROLLBACK"];

/// The tables of which each run has a copy, and a warehouse knows the current state.
const SHARED_TABLES: [&str; 3] = ["functions", "callsites", "source_lines"];

pub struct DuckDb {
    connection: Connection,
    /// Holds the warehouse's catalog, and whatever does not fit in memory.
    _scratch: tempfile::TempDir,
}

fn literal(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', "''"))
}

/// What a session reads.
struct Source {
    folder: PathBuf,
    /// For a warehouse, the SQL that puts its catalog in place of the folder's own.
    catalog_sql: String,
}

impl DuckDb {
    pub fn open(path: &Path) -> Result<Self> {
        let scratch =
            tempfile::tempdir().map_err(|error| Error::read(std::env::temp_dir(), error))?;
        let source = if path.is_dir() {
            check_folder(path)?;
            Source { folder: path.to_owned(), catalog_sql: String::new() }
        } else {
            let warehouse = Warehouse::open(path)?;
            warehouse.with_snapshot(|db| refresh_copy(&warehouse, db, scratch.path()))?
        };
        let connection = connect(&setup_sql(&source, scratch.path())?).map_err(refusal)?;
        Ok(Self { connection, _scratch: scratch })
    }
}

/// The script that creates the views, and then confines the session to the folder and `scratch`.
fn setup_sql(Source { folder, catalog_sql }: &Source, scratch: &Path) -> Result<String> {
    // DuckDB takes only UTF-8 for a path, and a backslash in it for a separator. So it gets a link.
    let real = folder.canonicalize().map_err(|error| Error::read(folder, error))?;
    let link = scratch.join("folder");
    std::os::unix::fs::symlink(&real, &link).map_err(|error| Error::read(&link, error))?;

    let script = parquet::views::current();
    let (sources, views) = script.split_once("-- @views").unwrap_or_default();
    Ok(format!(
        "SET VARIABLE memprof_folder = {link};
         SET temp_directory = {spill};
         SET parquet_metadata_cache = true;
         {sources} {catalog_sql} {views}
         SET allowed_directories = [{real}, {scratch}];
         SET enable_external_access = false;
         SET lock_configuration = true;",
        link = literal(&link),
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

/// DuckDB would pass over a missing file, and most damage, in silence.
fn check_folder(folder: &Path) -> Result<()> {
    let runs = parquet::list(folder)?;
    if runs.is_empty() {
        let problem = format!("{} has no runs", folder.display());
        let hint = "add some with `export --parquet`";
        return Err(Error::refused(ErrorKind::Selection, problem, hint));
    }
    runs.par_iter().try_for_each(|run| run.describe().map(drop))
}

/// Makes the cache if need be, and removes from it whatever is unwanted, damaged or unchecked.
fn clean_cache(cache: &Path, wanted: &BTreeMap<PathBuf, i64>) -> io::Result<()> {
    if parquet::is_folder(cache) && parquet::check_layout(cache).is_err() {
        std::fs::remove_dir_all(cache)?;
    }
    std::fs::create_dir_all(cache.join("runs"))?;
    let entries = cache.join("runs").read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.par_iter().try_for_each(|entry| {
        let run = RunFolder(entry.path());
        let is_wanted = wanted.contains_key(Path::new(&entry.file_name()));
        if is_wanted && run.check_files().is_ok_and(|has_checksums| has_checksums) {
            return Ok(());
        }
        match std::fs::remove_dir_all(&run.0) {
            // Another session was quicker.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    })
}

/// The id of each run, by the name of its folder in the cache. A changed run gets a new name.
fn wanted_runs(snapshot: &rusqlite::Connection, sql: &str) -> Result<BTreeMap<PathBuf, i64>> {
    // Run 0 does not exist. Its empty tables give the patterns a match in an empty warehouse too.
    let mut wanted = BTreeMap::from([("run=none".into(), 0)]);
    let mut select = snapshot.prepare(sql)?;
    let mut rows = select.query([None::<i64>])?;
    while let Some(row) = rows.next()? {
        let name: String = row.get("run")?;
        wanted.insert(format!("run={name}").into(), row.get("run_id")?);
    }
    Ok(wanted)
}

/// Brings the warehouse's Parquet copy up to date, and writes its catalog into `scratch`.
fn refresh_copy(
    warehouse: &Warehouse,
    snapshot: &rusqlite::Connection,
    scratch: &Path,
) -> Result<Source> {
    let catalog = tables::definitions(include_str!("../../queries/internal/parquet_catalog.sql"));
    let run_ids = catalog.iter().find(|table| table.name == "run_ids");
    let wanted = wanted_runs(snapshot, &run_ids.expect("the catalog lists the runs").sql)?;

    let cache = warehouse.path().with_added_extension("duckdb-cache");
    // If the cache cannot be written, the copy lasts only for this session.
    let folder = if clean_cache(&cache, &wanted).is_ok() { cache } else { scratch.join("copy") };
    let copier = Copier::new(warehouse, snapshot, &folder)?;
    for (name, run_id) in wanted {
        copier.copy(run_id, &RunFolder(folder.join("runs").join(name)))?;
    }

    let mut catalog_sql = String::new();
    for table in catalog.iter().chain(SHARED_TABLES.map(tables::named)) {
        let name = table.name;
        let path = RunFolder(scratch.to_owned()).file(name);
        copier.write_table(table, None, &path)?;
        let path = literal(&path);
        catalog_sql +=
            &format!("DROP VIEW _{name}; CREATE TABLE _{name} AS FROM read_parquet({path});");
    }
    Ok(Source { folder, catalog_sql })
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
}
