//! Results, on their way from an engine to whoever asked.

use std::io;

/// One cell of a result.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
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

impl Value {
    /// Clamped, as the views do.
    pub(crate) fn count(count: u64) -> Self {
        Self::Integer(count.min(i64::MAX as u64) as i64)
    }

    pub(crate) fn as_count(&self) -> Option<u64> {
        self.as_i64()?.try_into().ok()
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Integer(number) => (*number).into(),
            Self::Real(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }

    /// The text, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The whole number, if it is one.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }
}

/// Receives the results of SQL, a row at a time.
pub trait Rows {
    /// A result with these columns begins.
    fn begin(&mut self, columns: &[String]) -> io::Result<()>;
    /// The next row, with a value for each column.
    fn row(&mut self, values: Vec<Value>) -> io::Result<()>;
    /// The result has ended.
    fn end(&mut self) -> io::Result<()>;
}

/// Keeps the last result in memory.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Table {
    /// The names of the columns.
    pub columns: Vec<String>,
    /// Each has a value for every column.
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    pub(crate) fn new(columns: &[&str], rows: Vec<Vec<Value>>) -> Self {
        Self { columns: columns.iter().map(|name| (*name).to_owned()).collect(), rows }
    }

    pub(crate) fn named_rows(&self) -> impl Iterator<Item = NamedRow<'_>> {
        self.rows.iter().map(|values| NamedRow { columns: &self.columns, values })
    }

    /// Passes the result on.
    pub fn send(self, out: &mut dyn Rows) -> io::Result<()> {
        out.begin(&self.columns)?;
        for row in self.rows {
            out.row(row)?;
        }
        out.end()
    }
}

/// A row whose cells are reached by the names of their columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NamedRow<'a> {
    columns: &'a [String],
    values: &'a [Value],
}

impl<'a> NamedRow<'a> {
    pub fn get(self, column: &str) -> Option<&'a Value> {
        self.values.get(self.columns.iter().position(|name| name == column)?)
    }

    pub fn integer(self, column: &str) -> Option<i64> {
        self.get(column)?.as_i64()
    }

    pub fn count(self, column: &str) -> Option<u64> {
        self.get(column)?.as_count()
    }

    pub fn string(self, column: &str) -> Option<String> {
        self.get(column)?.as_str().map(str::to_owned)
    }
}

impl Rows for Table {
    fn begin(&mut self, columns: &[String]) -> io::Result<()> {
        *self = Self { columns: columns.to_vec(), rows: Vec::new() };
        Ok(())
    }

    fn row(&mut self, values: Vec<Value>) -> io::Result<()> {
        self.rows.push(values);
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}
