//! Shortens the names and paths in a table for people. A column's name says what it holds.

use std::collections::BTreeMap;

use crate::model::debug_info::normalized_path;
use crate::names::short_name;
use crate::query::rows::Value;

/// The last words of the columns that hold a function, or several with a separator between.
const OF_FUNCTIONS: [&str; 7] =
    ["function", "owner", "caller", "callee", "target", "path", "callers"];
const SEPARATORS: [&str; 3] = [" > ", " < ", " … "];

/// A list of callers is cut after so many.
const MOST_CALLERS: usize = 3;

fn last_word(column: &str) -> &str {
    column.rsplit('_').next().unwrap_or(column)
}

/// Each function of a cell, with the text that follows it: its place, and a separator.
fn pieces(mut cell: &str) -> Vec<(&str, &str)> {
    let mut pieces = Vec::new();
    while !cell.is_empty() {
        let separators = SEPARATORS.iter().filter_map(|it| Some((cell.find(it)?, it.len())));
        let (end, length) = separators.min().unwrap_or((cell.len(), 0));
        let mut name = &cell[..end];
        while let Some((before, number)) = name.rsplit_once(':')
            && number.parse::<u32>().is_ok()
        {
            name = before;
        }
        pieces.push((name, &cell[name.len()..end + length]));
        cell = &cell[end + length..];
    }
    pieces
}

pub fn shorten(columns: &[String], rows: &mut [Vec<Value>]) {
    if let Some(column) = columns.iter().position(|name| name == "callers") {
        for cell in rows.iter_mut().map(|row| &mut row[column]) {
            if let Value::Text(callers) = cell
                && let Some((end, _)) = callers.match_indices(" < ").nth(MOST_CALLERS - 1)
            {
                callers.replace_range(end.., " < …");
            }
        }
    }
    let holds_functions = |column: &String| OF_FUNCTIONS.contains(&last_word(column));
    let cells = rows.iter().flat_map(|row| columns.iter().zip(row));
    let texts = cells.filter(|(column, _)| holds_functions(column)).filter_map(|it| it.1.as_str());
    let short = short_name::distinct(texts.flat_map(pieces).map(|(name, _)| name));
    let short = BTreeMap::from_iter(short.into_iter().map(|(name, form)| (name.to_owned(), form)));
    for (column, cell) in rows.iter_mut().flat_map(|row| columns.iter().zip(row)) {
        let Value::Text(text) = cell else { continue };
        if holds_functions(column) {
            *text =
                pieces(text).into_iter().flat_map(|(name, rest)| [&short[name], rest]).collect();
        } else if last_word(column) == "file" {
            *text = normalized_path(text);
        }
    }
}
