//! What the comments in `schema/views` say, for the shell and for hints.

use super::rows::{Table, Value};
use crate::base::suggest::suggest;
use crate::warehouse::file::schema::{PUBLIC_VIEWS, View};

pub const LISTING: &str =
    "`memprof-db sql .schema` lists the views, and `.schema VIEW` its columns";

/// What a line `-- @column NAME TYPE Meaning.` says.
pub struct ColumnDoc<'a> {
    pub name: &'a str,
    pub sql_type: &'a str,
    meaning: &'a str,
}

pub fn columns(view: &View) -> impl Iterator<Item = ColumnDoc<'_>> {
    view.sql.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("-- @column ")?.split_once(' ')?;
        let (sql_type, meaning) = rest.trim_start().split_once(' ')?;
        Some(ColumnDoc { name, sql_type, meaning: meaning.trim_start() })
    })
}

/// The view's comment up to its first column, on one line.
fn description(view: &View) -> String {
    let comment = view.sql.lines().map_while(|line| line.strip_prefix("--"));
    let prose = comment.take_while(|line| !line.contains("@column"));
    prose.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// One row for each public view, followed by one for each of its columns.
pub fn table() -> Table {
    let text = |text: &str| Value::Text(text.to_owned());
    let mut rows = Vec::new();
    for view in PUBLIC_VIEWS.iter() {
        rows.push(vec![text(view.name), Value::Null, Value::Null, text(&description(view))]);
        for ColumnDoc { name, sql_type, meaning } in columns(view) {
            rows.push(vec![text(view.name), text(name), text(sql_type), text(meaning)]);
        }
    }
    Table::new(&["view", "column", "type", "meaning"], rows)
}

pub fn suggest_view(typed: &str) -> String {
    suggest(typed, PUBLIC_VIEWS.iter().map(|view| view.name), LISTING)
}

/// Suggests a column of the views that `sql` mentions.
pub fn suggest_column(typed: &str, sql: &str) -> String {
    let unqualified = typed.rsplit('.').next().unwrap_or(typed);
    let sql = sql.to_lowercase();
    let mentioned = PUBLIC_VIEWS.iter().filter(|view| sql.contains(view.name));
    let known = mentioned.flat_map(columns).map(|column| column.name);
    suggest(unqualified, known.filter(|name| *name != unqualified), LISTING)
}
