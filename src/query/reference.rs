//! What the comments in `schema/views` say, for the shell and for hints.

use super::rows::{Table, Value};
use crate::base::suggest::suggest;
use crate::warehouse::file::schema::PUBLIC_VIEWS;

/// Each column's name, type and meaning.
fn columns(source: &str) -> impl Iterator<Item = [&str; 3]> {
    source.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("-- @column ")?.split_once(' ')?;
        let (kind, meaning) = rest.trim_start().split_once(' ')?;
        Some([name, kind, meaning.trim_start()])
    })
}

pub fn table() -> Table {
    let text = |text: &str| Value::Text(text.to_owned());
    let mut rows = Vec::new();
    for (view, source) in PUBLIC_VIEWS {
        let prose = source
            .lines()
            .map_while(|line| line.strip_prefix("--"))
            .take_while(|line| !line.contains("@column"));
        rows.push(vec![
            text(view),
            Value::Null,
            Value::Null,
            text(&prose.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")),
        ]);
        rows.extend(
            columns(source)
                .map(|[name, kind, meaning]| [*view, name, kind, meaning].map(text).into()),
        );
    }
    Table::new(&["view", "column", "type", "meaning"], rows)
}

pub const LISTING: &str =
    "`memprof-db sql .schema` lists the views, and `.schema VIEW` its columns";

pub fn suggest_view(typed: &str) -> String {
    suggest(typed, PUBLIC_VIEWS.iter().map(|(view, _)| *view), LISTING)
}

/// Among the views that `sql` mentions.
pub fn suggest_column(typed: &str, sql: &str) -> String {
    let (bare, sql) = (typed.rsplit('.').next().unwrap_or(typed), sql.to_lowercase());
    let mentioned = PUBLIC_VIEWS.iter().filter(|(view, _)| sql.contains(view));
    let known = mentioned.flat_map(|(_, source)| columns(source)).map(|[name, ..]| name);
    suggest(bare, known.filter(|name| *name != bare), LISTING)
}
