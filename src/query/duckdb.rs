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
use crate::parquet::{self, RunFolder, TABLES};
use crate::warehouse::Warehouse;

pub struct DuckDb {
    connection: Connection,
    /// Holds the warehouse's catalog, and whatever does not fit in memory.
    _scratch: tempfile::TempDir,
}

fn literal(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', "''"))
}

impl DuckDb {
    pub fn open(path: &Path) -> Result<Self> {
        let scratch =
            tempfile::tempdir().map_err(|error| Error::read(std::env::temp_dir(), error))?;
        let (folder, catalog) = match path.is_dir() {
            true => (checked(path)?, String::new()),
            false => {
                let warehouse = Warehouse::open(path)?;
                warehouse.with_snapshot(|db| refresh_copy(&warehouse, db, scratch.path()))?
            }
        };
        // DuckDB takes only UTF-8 for a path, and a backslash in it for a separator.
        let (real, link) = (
            folder.canonicalize().map_err(|error| Error::read(&folder, error))?,
            scratch.path().join("folder"),
        );
        std::os::unix::fs::symlink(&real, &link).map_err(|error| Error::read(&link, error))?;

        let views = parquet::views::current();
        let (sources, views) = views.split_once("-- @views").unwrap_or_default();
        let [real, link, home, spill] =
            [&real, &link, scratch.path(), &scratch.path().join("spill")].map(literal);
        let setup = format!(
            "SET VARIABLE memprof_folder = {link}; SET temp_directory = {spill}; SET parquet_metadata_cache = true;
             {sources} {catalog} {views}
             SET allowed_directories = [{real}, {home}]; SET enable_external_access = false; SET lock_configuration = true;"
        );
        let connect = || {
            let connection = Connection::open_in_memory_with_flags(
                Config::default().enable_autoload_extension(false)?,
            )?;
            connection.execute_batch(&setup).map(|()| connection)
        };
        Ok(Self { connection: connect().map_err(refusal)?, _scratch: scratch })
    }
}

/// DuckDB would pass over a missing file, and most damage, in silence.
fn checked(folder: &Path) -> Result<PathBuf> {
    let runs = parquet::list(folder)?;
    runs.par_iter().try_for_each(|run| run.describe().map(drop))?;
    match runs.is_empty() {
        true => Err(Error::refused(
            ErrorKind::Selection,
            format!("{} has no runs", folder.display()),
            "add some with `export --parquet`",
        )),
        false => Ok(folder.to_owned()),
    }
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

/// Returns the folder, and the SQL that puts the warehouse's catalog in place of the folder's own.
fn refresh_copy(
    warehouse: &Warehouse,
    snapshot: &rusqlite::Connection,
    scratch: &Path,
) -> Result<(PathBuf, String)> {
    let catalog = parquet::definitions(include_str!("../../queries/internal/parquet_catalog.sql"));
    let mut names = snapshot.prepare(&catalog[0].sql)?;
    let mut runs: Vec<(String, i64)> =
        names.query_map([None::<i64>], |row| row.try_into())?.collect::<rusqlite::Result<_>>()?;
    // Empty tables, so that the patterns match something in an empty warehouse too.
    runs.push(("none".to_owned(), 0));
    let wanted: BTreeMap<PathBuf, i64> =
        runs.into_iter().map(|(name, run_id)| (format!("run={name}").into(), run_id)).collect();

    let cache = warehouse.path().with_added_extension("duckdb-cache");
    // Beside a read-only warehouse, no copy can be made or mended that lasts.
    let folder = if clean_cache(&cache, &wanted).is_ok() { cache } else { scratch.join("copy") };
    let copier = Copier::new(warehouse, snapshot, &folder)?;
    for (name, run_id) in wanted {
        copier.copy(run_id, &RunFolder(folder.join("runs").join(name)))?;
    }

    let mut sql = String::new();
    for table in catalog.iter().chain(
        TABLES
            .iter()
            .filter(|table| ["functions", "callsites", "source_lines"].contains(&table.name)),
    ) {
        let path = RunFolder(scratch.to_owned()).file(table.name);
        copier.write_table(table, None, &path)?;
        sql += &format!(
            "DROP VIEW _{0}; CREATE TABLE _{0} AS FROM read_parquet({1});",
            table.name,
            literal(&path)
        );
    }
    Ok((folder, sql))
}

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
    let Some(text) = array_value_to_string(column, row)
        .ok()
        .filter(|_| column.is_valid(row) && *column.data_type() != DataType::Null)
    else {
        return Value::Null;
    };
    let number = match column.data_type() {
        DataType::Boolean => Some(Value::Integer((text == "true").into())),
        kind if kind.is_integer() || matches!(kind, DataType::Decimal128(_, 0)) => text
            .parse::<i128>()
            .ok()
            .map(|number| Value::Integer(number.clamp(i64::MIN.into(), i64::MAX.into()) as i64)),
        kind if kind.is_numeric() => text.parse().ok().map(Value::Real),
        _ => None,
    };
    number.unwrap_or(Value::Text(text))
}

impl Engine for DuckDb {
    fn execute(&self, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool> {
        let statements = statements::split(sql);
        for (text, words) in &statements {
            // The folder must be open to DuckDB, which knows no access for reading alone.
            if ["EXPORT", "ATTACH", "INSTALL", "LOAD"].contains(&&words[0][..])
                || words.iter().any(|word| word == "COPY")
            {
                return Err(statements::read_only());
            }
            let mut statement = self.connection.prepare(text).map_err(refusal)?;
            let mut values = Vec::new();
            for index in 1..=statement.parameter_count() {
                values.push(
                    match lookup(bindings, &statement.parameter_name(index).map_err(refusal)?)?
                        .clone()
                    {
                        Value::Null => duckdb::types::Value::Null,
                        Value::Integer(number) => number.into(),
                        Value::Real(number) => number.into(),
                        Value::Text(text) => text.into(),
                    },
                );
            }
            let batches =
                statement.query_arrow(duckdb::params_from_iter(values)).map_err(refusal)?;
            if [
                "CREATE", "INSERT", "UPDATE", "DELETE", "DROP", "SET", "BEGIN", "COMMIT",
                "ROLLBACK",
            ]
            .contains(&&words[0][..])
            {
                continue;
            }
            out.begin(&Vec::from_iter(
                batches.get_schema().fields().iter().map(|field| field.name().clone()),
            ))
            .map_err(Error::output)?;
            for batch in batches {
                for row in 0..batch.num_rows() {
                    out.row(batch.columns().iter().map(|column| to_value(column, row)).collect())
                        .map_err(Error::output)?;
                }
            }
            out.end().map_err(Error::output)?;
        }
        Ok(!statements.is_empty())
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let handle = self.connection.interrupt_handle();
        Box::new(move || handle.interrupt())
    }
}
