//! Runs the query that decides which rows go into a profile.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rusqlite::{Connection, InterruptHandle, Row, Statement};

use super::arguments::{self, Arguments};
use super::named::{Kinds, ParameterType, Query};
use super::sqlite::{self, Sqlite};
use super::{Bindings, reach, statements};
use crate::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;
use crate::model::runs::selection::{Selected, Selection};
use crate::warehouse::Warehouse;

/// The parameter through which a query learns of the selected runs.
const RUNS: &str = "runs";

/// The first words of statements that a recipe may not be. SQLite would run some of them, and its
/// errors for the others would not help.
const NO_SELECT: [&str; 6] = ["PRAGMA", "EXPLAIN", "DELETE", "INSERT", "REPLACE", "UPDATE"];

/// The operations that use a recipe. A handle is gone once its operation has ended.
#[derive(Clone, Default)]
struct Running(Arc<Mutex<Vec<Weak<InterruptHandle>>>>);

impl Running {
    /// The connection can be interrupted for as long as the result is kept.
    fn add(&self, db: &Connection) -> Arc<InterruptHandle> {
        let handle = Arc::new(db.get_interrupt_handle());
        let mut handles = self.handles();
        handles.retain(|other| other.strong_count() > 0);
        handles.push(Arc::downgrade(&handle));
        handle
    }

    fn interrupt(&self) {
        for handle in self.handles().iter().filter_map(Weak::upgrade) {
            handle.interrupt();
        }
    }

    fn handles(&self) -> MutexGuard<'_, Vec<Weak<InterruptHandle>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A query that decides what an export holds: which rows, with what weights and what values.
///
/// It is one read-only statement over the public views. For heap runs it returns `run_id` and
/// `stack_id`, and may return `weight` and any statistic of `alloc_sites`. For sample runs it
/// returns `run_id` and `context_id`, and may return `weight`, `was_inlined`, `should_be_inlined`,
/// `attributes`, `checksum` and `head_samples`. For counter runs it returns `run_id`, `guid` and
/// `hash`, and may return `weight`. The table `selected_runs` has the selected runs.
#[derive(Clone)]
pub struct Recipe {
    query: Query,
    arguments: Arguments,
    running: Running,
}

impl fmt::Debug for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Recipe").field(&self.query).field(&self.arguments).finish()
    }
}

impl Recipe {
    /// `arguments` are for the parameters that the query declares.
    pub fn new(query: Query, arguments: Arguments) -> Self {
        Self { query, arguments, running: Running::default() }
    }

    /// A function that another thread can call to make the query fail while it runs.
    pub fn interrupter(&self) -> Box<dyn Fn() + Send> {
        let running = self.running.clone();
        Box::new(move || running.interrupt())
    }

    /// Whatever `read` sees, and the query too, comes from one snapshot. The connection cannot write.
    pub(crate) fn with_snapshot<T>(
        &self,
        warehouse: &Warehouse,
        read: impl FnOnce(&OpenRecipe<'_>) -> Result<T>,
    ) -> Result<T> {
        warehouse.list_runs()?;
        let engine = Sqlite::new(warehouse.reader()?)?;
        engine.reader().read(|db| {
            let _interruptible = self.running.add(db);
            let _snapshot = db.unchecked_transaction()?;
            read(&OpenRecipe { recipe: self, engine: &engine, db })
        })
    }

    pub(crate) fn query(&self) -> &Query {
        &self.query
    }

    pub(crate) fn parameter_values(&self) -> BTreeMap<String, String> {
        self.arguments.values(&self.query)
    }

    pub(crate) fn is_in_library(&self) -> bool {
        self.query.is_in_library()
    }

    /// The kind of run that the query declares it is for.
    pub(crate) fn kind(&self) -> Option<Kind> {
        match self.runs_parameter()? {
            ParameterType::Runs(Kinds::Only(kind)) => Some(*kind),
            _ => None,
        }
    }

    /// `selection`, and what an argument for the parameter `runs` adds to it.
    pub(crate) fn with_own_runs(&self, selection: &Selection) -> Result<Selection> {
        self.arguments.added_to(RUNS, selection)
    }

    fn runs_parameter(&self) -> Option<&ParameterType> {
        let mut parameters = self.query.parameters.iter();
        parameters.find(|parameter| parameter.name == RUNS).map(|parameter| &parameter.takes)
    }
}

/// A recipe on its snapshot.
pub struct OpenRecipe<'a> {
    recipe: &'a Recipe,
    engine: &'a Sqlite,
    pub db: &'a Connection,
}

impl OpenRecipe<'_> {
    /// The names of the query's columns, if they can be told before its runs are known.
    pub fn foresee_columns(&self) -> Result<Option<Vec<String>>> {
        self.db.execute_batch("CREATE TEMP TABLE selected_runs (run_id)")?;
        let columns = self.statement().ok().map(|statement| column_names(&statement));
        self.db.execute_batch("DROP TABLE temp.selected_runs")?;
        Ok(columns)
    }

    /// The selected runs, and any others whose stacks the query may read.
    pub fn runs_read(&self, selected: &Selected) -> Result<Vec<i64>> {
        let mut run_ids = reach::of_query(self.db, &self.recipe.query, selected.run_ids())?;
        run_ids.extend(selected.run_ids());
        Ok(run_ids)
    }

    /// Fills the query's temporary tables, and checks it.
    pub fn prepare(&self, selected: &mut Selected) -> Result<PreparedRecipe<'_>> {
        let Recipe { query, arguments, .. } = self.recipe;
        let mut arguments = arguments.clone();
        if self.recipe.runs_parameter().is_some() {
            arguments.replace(RUNS, Selection::from(&*selected));
        } else {
            arguments::fill_runs(self.engine, RUNS, selected)?;
        }
        let (bindings, answered) = arguments.prepare(query, self.engine)?;
        selected.warnings.extend(answered.selections.into_iter().flat_map(|runs| runs.warnings));
        let columns = column_names(&self.statement()?);
        Ok(PreparedRecipe { db: self.db, sql: query.sql(), bindings, columns })
    }

    fn statement(&self) -> Result<Statement<'_>> {
        let sql = self.recipe.query.sql();
        let refuse = |problem: &str| {
            let hint = "give one SELECT; it may begin with WITH for steps of its own";
            Err(Error::refused(ErrorKind::Sql, problem, hint))
        };
        let [(_, words)] = &statements::split(sql)[..] else {
            return refuse("the query must be exactly one statement");
        };
        // This must come before the statement is prepared, since preparing runs some pragmas.
        if NO_SELECT.contains(&words[0].as_str()) {
            return refuse("the query is read-only, and this statement is no SELECT");
        }
        let statement = self.db.prepare(sql).map_err(|error| sqlite::refusal(sql, error))?;
        if !statement.readonly() || statement.column_count() == 0 {
            return refuse("the query is read-only, and this statement is no SELECT");
        }
        Ok(statement)
    }
}

fn column_names(statement: &Statement<'_>) -> Vec<String> {
    statement.column_names().map(str::to_lowercase).collect()
}

/// A recipe that is ready to run.
pub struct PreparedRecipe<'a> {
    db: &'a Connection,
    sql: &'a str,
    bindings: Bindings,
    /// In lower case.
    pub columns: Vec<String>,
}

impl PreparedRecipe<'_> {
    /// Whether the SQL itself has this word, in a name or anywhere else.
    pub fn mentions(&self, word: &str) -> bool {
        self.sql.to_lowercase().contains(word)
    }

    /// Visits each row with just these columns, in this order; SQLite then computes no others.
    /// With `is_narrowed`, rows of runs that are not selected are left out.
    pub fn for_each_row(
        &self,
        columns: &[&str],
        is_narrowed: bool,
        mut visit: impl FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let statements = statements::split(self.sql);
        let inner = statements.first().map_or("", |(text, _)| text.trim_end_matches(';'));
        // The line break ends a comment at the end of the query.
        let mut sql = format!("SELECT {} FROM ({inner}\n)", columns.join(", "));
        if is_narrowed {
            sql += " WHERE run_id IN (SELECT run_id FROM temp.selected_runs)";
        }
        let refusal = |error| sqlite::refusal(&sql, error);
        let mut statement = self.db.prepare(&sql).map_err(refusal)?;
        sqlite::bind(&mut statement, &self.bindings)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(refusal)? {
            if visit(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
