//! DuckDB gives SQLite's answers. These tests need the feature `duckdb`.

use crate::support::history::{self, views};

#[test]
fn every_view_is_equal_and_stays_current() {
    let sandbox = history::full();
    for change in [
        "runs",
        "label add a=b --runs 2",
        "prune --runs 2 --runs 8",
        "wrappers add f load_*",
        "ingest plain tuesday --binary library",
        "prune --runs all",
    ] {
        sandbox.run(change).ok();
        for (duckdb, sqlite) in
            views(&sandbox, "--engine duckdb", &[]).into_iter().zip(views(&sandbox, "", &[]))
        {
            assert_eq!(duckdb, sqlite, "after {change}");
        }
    }
}

#[test]
fn a_folder_answers_as_its_warehouse_also_in_a_stock_client() {
    let sandbox = history::full();
    sandbox.run("export --parquet -o a=[folder]").ok();
    let local = ["ingest_log", "wrapper_patterns"];
    assert_eq!(
        views(&sandbox, "--engine duckdb --db a=[folder]", &local),
        views(&sandbox, "", &local)
    );
    let stock = sandbox.sh("cd a=*; duckdb -csv -noheader -c '.read views.sql' -c 'SELECT count(*) FROM stack_frames'").stdout;
    assert_eq!(stock.trim(), sandbox.value("SELECT count(*) FROM stack_frames").to_string());

    for (sql, cause) in [
        ("COPY runs TO 'a=[folder]/x.csv'", "read-only"),
        ("INSTALL httpfs", "read-only"),
        ("FROM read_text('symbols')", "Permission"),
    ] {
        sandbox.run_args(&["sql", "--engine=duckdb", "--db=a=[folder]", sql], b"").fails(&[cause]);
    }
    sandbox.sh("set -- a=*/runs/*; rm \"$1\"/alloc_sites.parquet");
    sandbox.run("query top --engine duckdb --db a=[folder]").fails(&["alloc_sites.parquet"]);
}

#[test]
fn every_query_is_equal() {
    let sandbox = history::full();
    for query in sandbox.rows("query").as_array().unwrap() {
        let (name, parameters) = (query[0].as_str().unwrap(), query[1].as_str().unwrap());
        let source = sandbox.run(&format!("query {name} --show")).stdout;
        let heap = [("1", "2..3"), ("5", "6")].into_iter().filter(|_| {
            !source.contains("old sample-runs") && !source.contains("runs sample-runs")
        });
        for (old, new) in
            heap.chain([("8", "7..9")].into_iter().filter(|_| !source.contains("heap-runs")))
        {
            let last = new.rsplit('.').next().unwrap();
            let values = [
                ("old", old),
                ("new", new),
                ("runs", &format!("{old}..{last}")),
                ("function", "main"),
                ("max_growth", "5"),
                ("ignore", "search"),
                ("by", "inclusive"),
            ];
            let takes =
                |name: &str| parameters.split([' ', '[', ']', '=']).any(|word| word == name);
            let options: String = values
                .iter()
                .filter(|(name, _)| takes(name))
                .map(|(name, value)| format!(" --param {name}={value}"))
                .collect();
            let line = format!("query {name}{options}");
            assert_eq!(
                sandbox.rows(&format!("{line} --engine duckdb")),
                sandbox.rows(&line),
                "{line}"
            );
        }
    }
}
