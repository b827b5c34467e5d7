//! Inserts many rows per statement, which halves SQLite's cost per row.

use rusqlite::{Connection, Statement, ToSql};

use crate::error::Result;

const ROWS_PER_STATEMENT: usize = 256;

/// Receives the values of one row, from left to right.
pub struct Values<'s, 'db> {
    statement: &'s mut Statement<'db>,
    /// How many parameters have their value so far.
    bound: usize,
    /// The integer that each parameter still has from the last execution.
    kept: &'s mut [Option<i64>],
}

impl Values<'_, '_> {
    #[inline]
    pub fn push(&mut self, value: impl ToSql) -> rusqlite::Result<()> {
        self.kept[self.bound] = None;
        self.bound += 1;
        self.statement.raw_bind_parameter(self.bound, value)
    }

    #[inline]
    pub fn push_all(&mut self, values: impl IntoIterator<Item = i64>) -> rusqlite::Result<()> {
        values.into_iter().try_for_each(|value| self.push_integer(value))
    }

    /// Most statistics equal those of another row, and comparing is far cheaper than binding.
    #[inline]
    fn push_integer(&mut self, value: i64) -> rusqlite::Result<()> {
        self.bound += 1;
        let previous = self.kept[self.bound - 1].replace(value);
        if previous == Some(value) {
            return Ok(());
        }
        self.statement.raw_bind_parameter(self.bound, value)
    }

    /// Stores an unsigned value as the signed one with the same bits.
    #[inline]
    pub fn push_bits(&mut self, value: Option<u64>) -> rusqlite::Result<()> {
        match value {
            Some(value) => self.push_integer(value as i64),
            None => self.push(None::<i64>),
        }
    }
}

/// Inserts a row for each item. `bind` gives its values in the order of `columns`.
pub fn insert<T>(
    db: &Connection,
    table: &str,
    columns: &[impl AsRef<str>],
    items: impl IntoIterator<Item = T>,
    mut bind: impl FnMut(&mut Values<'_, '_>, T) -> rusqlite::Result<()>,
) -> Result<()> {
    let mut execute = |statement: &mut Statement<'_>,
                       kept: &mut [Option<i64>],
                       items: &mut dyn Iterator<Item = T>| {
        let mut values = Values { statement, bound: 0, kept };
        for item in items {
            bind(&mut values, item)?;
        }
        statement.raw_execute()
    };
    let mut items = items.into_iter();
    let mut batch = Vec::from_iter(items.by_ref().take(ROWS_PER_STATEMENT));
    let mut kept = vec![None; columns.len() * ROWS_PER_STATEMENT];
    if batch.len() == ROWS_PER_STATEMENT {
        let mut for_many = db.prepare_cached(&insert_sql(table, columns, ROWS_PER_STATEMENT))?;
        while batch.len() == ROWS_PER_STATEMENT {
            execute(&mut for_many, &mut kept, &mut batch.drain(..))?;
            batch.extend(items.by_ref().take(ROWS_PER_STATEMENT));
        }
    }
    let mut for_one = db.prepare_cached(&insert_sql(table, columns, 1))?;
    kept.fill(None);
    for item in batch {
        execute(&mut for_one, &mut kept, &mut std::iter::once(item))?;
    }
    Ok(())
}

/// Inserts rows whose values are in the order of `columns`.
pub fn insert_integers<const COLUMNS: usize>(
    db: &Connection,
    table: &str,
    columns: &[&str; COLUMNS],
    rows: impl IntoIterator<Item = [i64; COLUMNS]>,
) -> Result<()> {
    insert(db, table, columns, rows, |values, row| values.push_all(row))
}

fn insert_sql(table: &str, columns: &[impl AsRef<str>], row_count: usize) -> String {
    let names = Vec::from_iter(columns.iter().map(AsRef::as_ref)).join(", ");
    let row = format!("({})", vec!["?"; columns.len()].join(","));
    let rows = vec![row.as_str(); row_count].join(",");
    // An error ends the whole transaction, so `OR FAIL` spares SQLite a copy of each changed page,
    // with which it could undo just this statement.
    format!("INSERT OR FAIL INTO {table} ({names}) VALUES {rows}")
}
