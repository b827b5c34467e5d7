//! Read-only SQL over the public views: users' own, the named queries of `queries/`, and what the
//! commands read.

mod arguments;
#[cfg(feature = "duckdb")]
mod duckdb;
pub mod focus;
mod functions;
pub mod joined;
#[cfg(feature = "cli")]
pub mod lookups;
pub mod named;
pub mod question;
mod reach;
pub mod recipe;
mod reference;
pub mod rows;
mod runs;
pub mod selected_runs;
#[cfg(feature = "cli")]
pub mod slowness;
mod sql_functions;
mod sqlite;
mod stack_matches;
pub mod statements;
pub mod tags;
mod thresholds;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::model::measure::Measure;
use crate::model::runs::Run;
use crate::model::runs::selection::Selected;
use crate::warehouse::{Reader, Warehouse, WarehouseFile, cache};
pub use arguments::Arguments;
use named::Query;
use rows::{Rows, Table, Value};

/// The values of a statement's `$parameters`, by their bare names.
type Bindings = BTreeMap<String, Value>;

/// Given an engine, and the name of its table of functions whose column `name` the views show.
type ChangeFunctions<'a> = &'a dyn Fn(&dyn Engine, &str) -> Result<()>;

/// Names the runs whose stacks are about to be read.
type NeededRuns<'a> = &'a dyn Fn(&rusqlite::Connection) -> Result<Vec<i64>>;

trait Engine {
    /// Runs the statements of `sql` in turn, and says whether there were any.
    fn execute(&self, sql: &str, bindings: &Bindings, out: &mut dyn Rows) -> Result<bool>;

    fn interrupter(&self) -> Box<dyn Fn() + Send>;

    /// Lets `change` rename functions, for this session and until its transaction is rolled back.
    fn change_functions(&self, change: ChangeFunctions<'_>) -> Result<()>;

    fn roll_back(&self) -> Result<()> {
        self.table("ROLLBACK").map(drop)
    }

    /// The warehouse, if the engine reads one directly.
    fn reader(&self) -> Option<&Reader> {
        None
    }

    /// Fails unless it does.
    fn warehouse(&self) -> Result<&Reader> {
        self.reader().ok_or_else(|| {
            Error::argument("only a warehouse can answer this", "ingest the Parquet folder first")
        })
    }

    /// The warehouse, if it is the cache of a folder.
    fn cache(&self) -> Option<&Warehouse> {
        self.reader()?.cache()
    }

    /// As [`Warehouse::list_runs`].
    fn list_runs(&self) -> Result<()> {
        self.cache().map_or(Ok(()), Warehouse::list_runs)
    }

    /// As [`Warehouse::fetch`]. It must come before the transaction that reads those runs.
    fn fetch(&self, needed: NeededRuns<'_>) -> Result<()> {
        let Some(cache) = self.cache() else { return Ok(()) };
        cache.fetch(|| self.warehouse()?.read(needed))
    }

    /// As [`cache::check_fetched`].
    fn check_fetched(&self, needed: NeededRuns<'_>) -> Result<()> {
        let Some(reader) = self.reader() else { return Ok(()) };
        reader.read(|db| cache::check_fetched(db, || needed(db)))
    }

    /// The result of the last statement of `sql`, which has no parameters.
    fn table(&self, sql: &str) -> Result<Table> {
        let mut table = Table::default();
        self.execute(sql, &Bindings::new(), &mut table)?;
        Ok(table)
    }

    /// The column `run_id` of that result.
    fn run_ids(&self, sql: &str) -> Result<BTreeSet<i64>> {
        Ok(self.table(sql)?.named_rows().filter_map(|row| row.integer("run_id")).collect())
    }

    /// Makes a temporary table of one column.
    fn fill(&self, table: &str, column: &str, sql_type: &str, values: Vec<Value>) -> Result<()> {
        const ROWS_PER_STATEMENT: usize = 200;
        self.table(&format!("CREATE TEMP TABLE {table} ({column} {sql_type} PRIMARY KEY)"))?;
        for values in values.chunks(ROWS_PER_STATEMENT) {
            let names = (0..).map(|index: usize| format!("v{index}"));
            let bindings: Bindings = names.zip(values.iter().cloned()).collect();
            let rows: Vec<String> = bindings.keys().map(|name| format!("(${name})")).collect();
            let sql = format!("INSERT INTO {table} ({column}) VALUES {}", rows.join(","));
            self.execute(&sql, &bindings, &mut Table::default())?;
        }
        Ok(())
    }
}

const DECLARING: &str = "write the value into the SQL; a query file or a recipe may instead have a line `-- @param NAME text`";

fn lookup<'a>(bindings: &'a Bindings, name: &str) -> Result<&'a Value> {
    bindings.get(name.trim_start_matches(['$', ':', '@'])).ok_or_else(|| {
        Error::refused(ErrorKind::Sql, format!("the parameter {name} has no value"), DECLARING)
    })
}

/// What an answer, or the result of a named query, is about.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Answered {
    /// The runs that each of its selections took.
    pub selections: Vec<Selected>,
    /// What its amounts are counted in, if it has a measure.
    pub measure: Option<Measure>,
}

/// A read-only connection for SQL. Temporary tables last for as long as it does.
pub struct Session {
    engine: Box<dyn Engine>,
    /// Whether the table `selected_runs` is ours, and not the user's.
    has_filled_runs: Cell<bool>,
}

impl Session {
    fn on(engine: impl Engine + 'static) -> Self {
        Self { engine: Box::new(engine), has_filled_runs: Cell::new(false) }
    }

    /// Connects to a warehouse that is kept in a file.
    pub fn new(warehouse: &Warehouse) -> Result<Self> {
        Ok(Self::on(sqlite::Sqlite::new(warehouse.reader()?)?))
    }

    /// Connects DuckDB to a Parquet folder, or to a warehouse, and sees it as it is now.
    /// Fails unless this crate was built with its feature `duckdb`.
    pub fn duckdb(file: impl Into<WarehouseFile>) -> Result<Self> {
        let file = file.into();
        #[cfg(feature = "duckdb")]
        return Ok(Self::on(duckdb::DuckDb::open(&file)?));
        #[cfg(not(feature = "duckdb"))]
        Err(Error::argument(
            format!("this build has no DuckDB with which to read {}", file.path().display()),
            "install with `--features duckdb` and DUCKDB_LIB_DIR set to a libduckdb 1.5, or with `--features duckdb-bundled` to compile one",
        ))
    }

    /// Runs the statements of `sql` in turn. They may create temporary tables and views,
    /// but cannot change the warehouse or touch another file. The table `selected_runs` has every
    /// run, unless [`Self::select_runs`] chose some.
    pub fn sql(&self, sql: &str, out: &mut dyn Rows) -> Result<()> {
        self.engine.list_runs()?;
        self.provide_selected_runs(sql)?;
        let selected =
            || self.engine.run_ids("SELECT run_id FROM selected_runs").map(Vec::from_iter);
        let needed: NeededRuns<'_> = &|db| reach::of_sql(db, sql, selected);
        self.engine.fetch(needed)?;
        let has_statement = self.on_one_state_of_cache(sql, || {
            self.engine.check_fetched(needed)?;
            self.engine.execute(sql, &Bindings::new(), out)
        })?;
        if !has_statement {
            return Err(Error::refused(
                ErrorKind::Sql,
                "there is no SQL statement to run",
                "pass a statement to `Session::sql`",
            ));
        }
        Ok(())
    }

    /// Hides from `work` the runs that other processes list in a cache meanwhile, unless the
    /// `script` that it runs begins a transaction of its own.
    fn on_one_state_of_cache<T>(
        &self,
        script: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let begins = || statements::split(script).iter().any(|(_, words)| words[0] == "BEGIN");
        if self.engine.cache().is_none() || begins() {
            return work();
        }
        self.engine.table("SAVEPOINT one_state")?;
        let result = work();
        // The script, or its failure, may have ended the transaction.
        let _ = self.engine.table("RELEASE one_state");
        result
    }

    /// Runs a named query on one snapshot, and says what it was about.
    pub fn query(
        &self,
        query: &Query,
        arguments: &Arguments,
        out: &mut dyn Rows,
    ) -> Result<Answered> {
        let engine = &*self.engine;
        engine.list_runs()?;
        engine.fetch(&|db| reach::of_query(db, query, arguments.run_ids(query, engine)?))?;
        self.in_transaction(|| {
            engine.check_fetched(&|db| {
                reach::of_query(db, query, arguments.run_ids(query, engine)?)
            })?;
            let (bindings, mut about) = arguments.prepare(query, engine)?;
            self.engine.execute(query.sql(), &bindings, out)?;
            if let Some(sql) = query.warning_sql() {
                let mut found = Table::default();
                self.engine.execute(&sql, &bindings, &mut found)?;
                about.warn(found.rows.iter().filter_map(|row| {
                    Some(Warning::new(row.first()?.as_str()?, row.get(1)?.as_str()?))
                }));
            }
            Ok(about)
        })
    }

    /// All that `work` reads comes from one state of the warehouse.
    fn in_transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.engine.table("BEGIN")?;
        let result = work();
        // This also drops the query's temporary tables. It can fail if the query did, since the engine
        // may have ended the transaction by itself, so the query's own error comes first.
        let ended = self.engine.roll_back();
        result.and_then(|answer| ended.map(|()| answer))
    }

    /// Makes SQL fail that builds a longer text or row.
    #[cfg(feature = "serve")]
    pub(crate) fn limit_values(&self, bytes: i32) -> Result<()> {
        if let Some(reader) = self.engine.reader() {
            reader.connection().set_limit(rusqlite::limits::Limit::SQLITE_LIMIT_LENGTH, bytes)?;
        }
        Ok(())
    }

    /// Every run, by its id.
    pub(crate) fn runs(&self) -> Result<BTreeMap<i64, Run>> {
        runs::all(&*self.engine)
    }

    /// The name in the views of the one function that a user means by `typed`.
    pub(crate) fn function(&self, typed: &str) -> Result<String> {
        functions::one(&*self.engine, typed)
    }

    /// A function that another thread can call to make the running statement fail.
    pub fn interrupter(&self) -> Box<dyn Fn() + Send> {
        self.engine.interrupter()
    }

    /// The documentation of the public views: `view`, `column`, `type` and `meaning`. A row without
    /// a column describes the view itself.
    pub fn reference() -> Table {
        reference::table()
    }
}
