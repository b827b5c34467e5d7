//! Which runs' stacks some SQL may read, so that the cache of a folder fetches no others.
//!
//! It errs on the side of more runs.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::named::Query;
use super::statements;
use crate::error::Result;
use crate::warehouse::{cache, collect_rows};

/// What a cache has of every run.
const VIEWS_OF_TOTALS: [&str; 7] = [
    "runs",
    "run_labels",
    "heap_totals",
    "sample_runs",
    "measured_runs",
    "wrapper_patterns",
    "ingest_log",
];

/// `selected` gives the runs of the table `selected_runs`.
pub fn of_sql(
    db: &Connection,
    sql: &str,
    selected: impl FnOnce() -> Result<Vec<i64>>,
) -> Result<Vec<i64>> {
    if reads_only_totals(db, sql)? {
        Ok(Vec::new())
    } else if is_confined(sql) {
        selected()
    } else {
        cache::all_run_ids(db)
    }
}

/// `selected` are the runs that the query is given. Those of the library read no others.
pub fn of_query(db: &Connection, query: &Query, selected: Vec<i64>) -> Result<Vec<i64>> {
    if selected.is_empty() || !query.is_in_library() {
        let is_given_runs = !selected.is_empty();
        return of_sql(db, query.sql(), || match is_given_runs {
            true => Ok(selected),
            false => cache::all_run_ids(db),
        });
    }
    Ok(if reads_only_totals(db, query.sql())? { Vec::new() } else { selected })
}

fn reads_only_totals(db: &Connection, sql: &str) -> Result<bool> {
    let list = "SELECT name FROM main.sqlite_schema
                UNION SELECT lower(name) FROM temp.sqlite_schema WHERE type = 'view'
                UNION SELECT 'stack_matches'";
    let names: BTreeSet<String> = collect_rows(db, list, [], |row| row.get(0))?;
    // Quoted words count too, since they may be names.
    let sql = sql.to_lowercase();
    let lines = sql.lines().filter(|line| !line.starts_with("--"));
    let mut words = lines.flat_map(|line| line.split(|it| !statements::is_word_part(it)));
    Ok(words.all(|word| VIEWS_OF_TOTALS.contains(&word) || !names.contains(word)))
}

/// Whether it is one plain `SELECT` whose `WHERE` starts with the filter on `selected_runs`.
/// That `run_id` is then the one of every view in it, or SQLite would call it ambiguous.
fn is_confined(sql: &str) -> bool {
    let [(text, words)] = &statements::split(sql)[..] else { return false };
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let count = |wanted: &str| words.iter().filter(|word| **word == wanted).count();
    let Some(at) = words.iter().position(|word| *word == "WHERE") else { return false };
    let ["WHERE", "RUN_ID", "IN", "SELECT", "RUN_ID", "FROM", "SELECTED_RUNS", rest @ ..] =
        &words[at..]
    else {
        return false;
    };
    let unspaced = text.to_uppercase().replace(char::is_whitespace, "");
    words[0] == "SELECT"
        && unspaced.contains("WHERERUN_IDIN(SELECTRUN_IDFROMSELECTED_RUNS)")
        && count("SELECT") == 2
        && count("OR") + count("FILTER") == 0
        && matches!(rest, [] | ["AND" | "GROUP" | "ORDER" | "LIMIT", ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_filter_on_the_whole_statement_confines_it() {
        let with = |sql: &str| sql.replace('?', "run_id IN (SELECT run_id FROM selected_runs)");
        for sql in ["SELECT * FROM a WHERE ?;", "select x from a join b where ? and x group by x"] {
            assert!(is_confined(&with(sql)), "{sql}");
        }
        for sql in [
            "SELECT * FROM a",
            "SELECT * FROM a WHERE ? AND x OR y",
            "SELECT * FROM a WHERE NOT ?",
            "SELECT * FROM a WHERE ? = 0",
            "SELECT * FROM a, b WHERE a.?",
            "SELECT sum(x) FILTER (WHERE ? AND y) FROM a",
            "SELECT * FROM a WHERE ? AND x > (SELECT min(x) FROM a)",
            "SELECT * FROM a WHERE ?; SELECT * FROM a",
            "CREATE TEMP VIEW v AS SELECT * FROM a WHERE ?",
        ] {
            assert!(!is_confined(&with(sql)), "{sql}");
        }
    }
}
