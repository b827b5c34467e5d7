//! Reads the cells of a recipe's row, and refuses what an export cannot hold.

use std::fmt;

use rusqlite::types::ValueRef;

use super::columns::key_of;
use crate::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;
use crate::model::weight::{PAST_U64, Weight};

const ID_DIGITS: usize = 16;

/// Names a row of `alloc_sites`, `sample_contexts` or `counter_functions`.
#[derive(Clone, Copy, Debug)]
pub struct RowKey {
    pub kind: Kind,
    pub run_id: i64,
    /// The stack id, the context id, or the GUID.
    pub id: u64,
}

impl fmt::Display for RowKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run_id {} with {} {:016x}", self.run_id, key_of(self.kind), self.id)
    }
}

impl RowKey {
    pub fn unknown(self) -> Error {
        Error::refused(
            ErrorKind::Sql,
            format!("the query returns {self}, but no {} run has that row", self.kind),
            "take its key from the same row of the view; a query cannot add rows",
        )
    }

    pub fn repeated(self) -> Error {
        Error::refused(
            ErrorKind::Sql,
            format!("the query returns {self} more than once"),
            "a join may repeat rows; use DISTINCT or EXISTS, and `weight` to count a row several times",
        )
    }

    pub fn out_of_range(self, column: &str, value: impl fmt::Display, hint: &str) -> Error {
        let problem =
            format!("for {self}, the query's `{column}` is {value}, which is out of range");
        Error::refused(ErrorKind::Sql, problem, hint)
    }
}

pub struct RecipeCells<'a> {
    pub key: RowKey,
    row: &'a [ValueRef<'a>],
    names: &'a [&'static str],
}

impl<'a> RecipeCells<'a> {
    /// The row has the columns `names`, of which the two from `first_of_key` on are its key.
    pub fn new(
        kind: Kind,
        row: &'a [ValueRef<'a>],
        names: &'a [&'static str],
        first_of_key: usize,
    ) -> Result<Self> {
        let no_key = |column: usize, value: ValueRef<'_>, hint: &str| {
            let problem = format!("the query returns {} as a `{}`", shown(value), names[column]);
            Error::refused(ErrorKind::Sql, problem, hint)
        };
        let run_id = row[first_of_key];
        let ValueRef::Integer(run_id) = run_id else {
            return Err(no_key(first_of_key, run_id, "that must be the number of a run"));
        };
        let id = row[first_of_key + 1];
        let Some(id) = id.as_str().ok().and_then(parse_id) else {
            return Err(no_key(first_of_key + 1, id, "that must be 16 hex digits, as in the view"));
        };
        Ok(Self { key: RowKey { kind, run_id, id }, row, names })
    }

    fn out_of_range(&self, column: usize, value: ValueRef<'_>, hint: &str) -> Error {
        let hint = match value {
            ValueRef::Text(_) => "that is text; CAST makes a number of it",
            _ => hint,
        };
        self.key.out_of_range(self.names[column], shown(value), hint)
    }

    pub fn weight(&self, column: usize) -> Result<Weight> {
        let value = self.row[column];
        let weight = match value {
            ValueRef::Integer(times) => u64::try_from(times).ok().map(Weight::Whole),
            ValueRef::Real(number) => Weight::new(number),
            _ => None,
        };
        let hint = "a weight is a number from 0 up to 2^64; coalesce() gives one in place of NULL";
        weight.ok_or_else(|| self.out_of_range(column, value, hint))
    }

    /// `None` for NULL. A real number is rounded.
    #[inline]
    pub fn count(&self, column: usize) -> Result<Option<u64>> {
        match self.row[column] {
            ValueRef::Integer(count) if count >= 0 => Ok(Some(count as u64)),
            ValueRef::Real(count) if (0.0..PAST_U64).contains(&count) => {
                Ok(Some(count.round() as u64))
            }
            ValueRef::Null => Ok(None),
            value => Err(self.out_of_range(column, value, "give a number from 0 up to 2^64")),
        }
    }

    /// A whole number from 0 to `most`.
    pub fn bounded(&self, column: usize, most: u32) -> Result<u32> {
        let value = self.row[column];
        let number = value.as_i64().ok().and_then(|number| u32::try_from(number).ok());
        number.filter(|number| *number <= most).ok_or_else(|| {
            self.out_of_range(column, value, &format!("give a whole number from 0 to {most}"))
        })
    }

    /// The `hash` of `counter_functions`.
    pub fn function_hash(&self, column: usize) -> Result<u64> {
        let value = self.row[column];
        let hash = value.as_str().ok().and_then(parse_id);
        hash.ok_or_else(|| {
            let hint = "that must be 16 hex digits, as in the view";
            self.key.out_of_range(self.names[column], shown(value), hint)
        })
    }

    /// A hash by its bits, and 0 for NULL.
    pub fn hash(&self, column: usize) -> Result<u64> {
        match self.row[column] {
            ValueRef::Integer(bits) => Ok(bits as u64),
            ValueRef::Null => Ok(0),
            value => Err(self.out_of_range(column, value, "give a whole number, or NULL for none")),
        }
    }
}

pub fn parse_id(text: &str) -> Option<u64> {
    // A sign would pass the parser.
    if text.len() != ID_DIGITS || text.starts_with('+') {
        return None;
    }
    u64::from_str_radix(text, 16).ok()
}

/// As SQL would write it.
fn shown(value: ValueRef<'_>) -> String {
    const LONGEST: usize = 60;
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(text) => format!("'{:.LONGEST$}'", String::from_utf8_lossy(text)),
        ValueRef::Blob(_) => "a blob".to_owned(),
    }
}
