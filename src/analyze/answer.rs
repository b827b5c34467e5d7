//! Runs a named query, and reads its result by the names of the columns.

use crate::base::progress::Progress;
use crate::error::{Error, ErrorKind, Result};
use crate::model::measure::Measure;
use crate::query::named::Query;
use crate::query::question::Question;
use crate::query::rows::{Table, Value};
use crate::query::{Answered, Arguments, Session};
use crate::sum::call_stacks::CallStacks;

/// The whole result of a named query.
pub struct Answer {
    pub table: Table,
    pub about: Answered,
}

impl Answer {
    pub fn ask(session: &Session, query: &str, arguments: &Arguments) -> Result<Self> {
        Self::to(session, &Query::named(query)?, arguments)
    }

    pub fn to(session: &Session, query: &Query, arguments: &Arguments) -> Result<Self> {
        session.with_question(query, arguments, |question| Self::in_sql(&question))
    }

    pub fn in_sql(question: &Question<'_>) -> Result<Self> {
        let mut table = Table::default();
        question.answer(&mut table)?;
        Ok(Self { table, about: question.about.clone() })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.table.rows.iter().map(|cells| Row { columns: &self.table.columns, cells })
    }

    /// The table, with the measure in place of `amount` in its columns, as in `old_bytes`.
    pub fn table_by_measure(&self) -> Table {
        let mut table = self.table.clone();
        if let Some(measure) = self.about.measure {
            for column in &mut table.columns {
                *column = column.replace("amount", &measure.to_string());
            }
        }
        table
    }
}

/// Arguments that name a measure. Without one, the query takes the usual measure of its runs.
pub fn measuring(measure: Option<Measure>) -> Arguments {
    let mut arguments = Arguments::default();
    if let Some(measure) = measure {
        arguments.set("measure", measure);
    }
    arguments
}

/// The stacks of a question's runs, in its measure.
pub fn load_stacks(question: &Question<'_>) -> Result<CallStacks> {
    let sides = &question.about.selections;
    question.read(|db| CallStacks::load(db, sides, question.measure(), &Progress::default()))
}

/// To two decimals, as the queries give it. NULL if the whole is 0.
pub fn percentage(part: i64, whole: i64) -> Value {
    if whole == 0 {
        return Value::Null;
    }
    Value::Real((part as f64 * 100.0 / whole as f64 * 100.0).round() / 100.0)
}

/// The value for a query's `limit` parameter, which always needs a number.
pub fn sql_limit(limit: Option<usize>) -> i64 {
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(i64::MAX)
}

/// One row of an answer.
pub struct Row<'a> {
    columns: &'a [String],
    cells: &'a [Value],
}

impl Row<'_> {
    /// The cell of a column that the query must have. Ask for an `Option` if it may be NULL.
    pub fn get<T: Cell>(&self, column: &str) -> Result<T> {
        let found = self.columns.iter().zip(self.cells).find(|(name, _)| *name == column);
        found.and_then(|(_, value)| T::read(value)).ok_or_else(|| {
            Error::refused(
                ErrorKind::Damage,
                format!("the warehouse gave no usable value for `{column}`"),
                "`memprof-db verify` shows whether it is damaged",
            )
        })
    }
}

/// A type that a cell can be read as.
pub trait Cell: Sized {
    /// `None` if the value is of another type.
    fn read(value: &Value) -> Option<Self>;
}

impl Cell for i64 {
    fn read(value: &Value) -> Option<Self> {
        value.as_i64()
    }
}

impl Cell for u64 {
    fn read(value: &Value) -> Option<Self> {
        value.as_i64()?.try_into().ok()
    }
}

impl Cell for bool {
    fn read(value: &Value) -> Option<Self> {
        Some(value.as_i64()? != 0)
    }
}

impl Cell for f64 {
    fn read(value: &Value) -> Option<Self> {
        if let Value::Real(number) = value { Some(*number) } else { None }
    }
}

impl Cell for String {
    fn read(value: &Value) -> Option<Self> {
        value.as_str().map(str::to_owned)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn read(value: &Value) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::read(value).map(Some) }
    }
}
