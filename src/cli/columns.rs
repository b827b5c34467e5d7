//! Picks the columns of a table that are worth printing, by their names.

use crate::{Table, Value};

/// Removes those of the named columns that the table has.
pub fn remove(table: &mut Table, names: &[&str]) {
    for name in names {
        if let Some(index) = table.columns.iter().position(|column| column == name) {
            remove_at(table, index);
        }
    }
}

/// Removes the columns that are NULL in every row. A table without rows keeps them all.
pub fn remove_blank(table: &mut Table) {
    if table.rows.is_empty() {
        return;
    }
    for index in (0..table.columns.len()).rev() {
        if table.rows.iter().all(|row| row[index] == Value::Null) {
            remove_at(table, index);
        }
    }
}

/// Keeps the rows that have `value` in the named column.
pub fn keep_rows_with(table: &mut Table, name: &str, value: &Value) {
    let index = table.columns.iter().position(|column| column == name);
    table.rows.retain(|row| index.is_some_and(|index| row[index] == *value));
}

/// The cells of the named column.
pub fn cells<'a>(table: &'a Table, name: &str) -> impl Iterator<Item = &'a Value> {
    let index = table.columns.iter().position(|column| column == name);
    table.rows.iter().filter_map(move |row| row.get(index?))
}

fn remove_at(table: &mut Table, index: usize) {
    table.columns.remove(index);
    for row in &mut table.rows {
        row.remove(index);
    }
}
