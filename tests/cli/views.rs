//! The public views: their documentation, their answers and their query plans.

mod cookbook;
mod paths;
mod stack_matches;

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::plans::{FILTERED, assert_no_scan};
use crate::support::{Sandbox, project_file};

fn warehouse() -> Sandbox {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday tuesday --binary library").ok();
    sandbox
}

fn texts(rows: Value) -> Vec<String> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row.as_array().unwrap().last().unwrap().as_str().unwrap().to_owned())
        .collect()
}

/// The comment at the top of a view's file, up to its columns.
fn description(view: &str) -> String {
    let file = std::fs::read_to_string(project_file(&format!("schema/views/{view}.sql"))).unwrap();
    let comment = file.lines().filter_map(|line| line.strip_prefix("--")).map(str::trim);
    comment.take_while(|line| !line.starts_with("@column")).collect::<Vec<_>>().join("\n")
}

/// A view's part of the reference. Fails unless the view has the columns that it documents.
fn section(sandbox: &Sandbox, view: &str) -> String {
    let mut section = format!("\n### {view}\n\n{}\n", description(view));
    section += "| Column | Type | Meaning |\n|---|---|---|\n";
    let mut documented = Vec::new();
    for row in sandbox.sql(&format!(".schema {view}")).as_array().unwrap() {
        let (name, sql_type, meaning): (Option<String>, Option<String>, String) =
            serde_json::from_value(row.clone()).unwrap();
        let Some((name, sql_type)) = name.zip(sql_type) else { continue };
        writeln!(section, "| `{name}` | {sql_type} | {meaning} |").unwrap();
        let is_misfit = format!("typeof({name}) NOT IN ('null', lower('{sql_type}'))");
        let misfits = sandbox.value(&format!("SELECT count(*) FROM {view} WHERE {is_misfit}"));
        assert_eq!(misfits, 0, "{view}.{name}");
        documented.push(name);
    }
    let real = texts(sandbox.sql(&format!("SELECT name FROM pragma_table_info('{view}')")));
    assert_eq!(real, documented);
    section
}

/// Run with `UPDATE_DOCS=1` to write the reference anew.
#[test]
fn the_reference_is_made_from_comments_that_match_the_real_columns() {
    let sandbox = warehouse();
    sandbox.write("samples", crate::samples::NESTED);
    sandbox.write("import", crate::imports::TYPED);
    sandbox.run("ingest samples import").ok();
    let page = std::fs::read_to_string(project_file("docs/sql.md")).unwrap();
    let marker = "<!-- Generated from schema/views by `UPDATE_DOCS=1 cargo test`. -->\n";
    let mut expected = format!("{}{marker}", page.split_once(marker).unwrap().0);
    let public_views =
        "SELECT name FROM sqlite_schema WHERE type = 'view' AND name NOT GLOB '_*' ORDER BY rowid";
    for view in texts(sandbox.sql(public_views)) {
        expected += &section(&sandbox, &view);
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(project_file("docs/sql.md"), expected).unwrap();
    } else {
        assert!(page == expected, "docs/sql.md is out of date; run UPDATE_DOCS=1 cargo test");
    }
}

#[test]
fn frames_run_from_leaf_to_root() {
    let frames = warehouse().sql(
        "SELECT depth, f.function, line_offset, column_number, is_inline FROM alloc_sites a JOIN stack_frames f USING (stack_id)
         WHERE run_id = 1 AND total_size = 48 * 64 AND depth < 3 ORDER BY depth",
    );
    assert_eq!(
        frames,
        json!([
            [0, "copy_title(char const*)", 1, 17, 1],
            [1, "load_catalog(int)", 3, 24, 0],
            [2, "main", 3, 3, 0]
        ])
    );
}

#[test]
fn stored_costs_equal_the_sums_over_frames() {
    let sandbox = warehouse();
    let summed = "SELECT run_id, function, sum(total_size) FROM
                  (SELECT DISTINCT run_id, stack_id, f.function, total_size FROM alloc_sites JOIN stack_frames f USING (stack_id))
                  GROUP BY 1, 2 ORDER BY 1, 2";
    assert_eq!(
        sandbox.sql("SELECT run_id, function, inclusive_bytes FROM function_costs ORDER BY 1, 2"),
        sandbox.sql(summed)
    );
    let callers = "SELECT function, count(*) FROM callsites WHERE run_id = 1 AND function IN ('main', 'copy_title(char const*)') GROUP BY 1";
    assert_eq!(sandbox.sql(callers), json!([["main", 3]]));
}

#[test]
fn filters_reach_an_index() {
    let sandbox = warehouse();
    for query in FILTERED {
        assert_no_scan(
            query,
            &texts(sandbox.sql(&format!("EXPLAIN QUERY PLAN SELECT * FROM {query}"))).join("\n"),
        );
    }
}
