//! DuckDB gives SQLite's answers. These tests need the feature `duckdb`.

use serde_json::{Value, json};

use crate::namesakes::identity;
use crate::parquet::{files, flip, one_run, unpack_release};
use crate::support::history::{self, views};
use crate::support::raw::Raw;
use crate::support::{Sandbox, counted, heap_yaml};

#[track_caller]
fn assert_all_have_rows(views: &[(String, Vec<String>)]) {
    assert!(views.len() >= 28);
    // The history has none of these. Other tests compare them.
    let empty = [
        "heap_timeline",
        "measured_tags",
        "counter_functions",
        "counter_values",
        "counter_targets",
    ];
    for (name, lines) in views.iter().filter(|(name, _)| !empty.contains(&name.as_str())) {
        assert!(lines.len() > 1, "{name} has no rows");
    }
}

fn rows_of_folder(sandbox: &Sandbox, sql: &str) -> Value {
    sandbox.write("query.sql", sql);
    sandbox.rows("sql --engine duckdb --db folder --file query.sql")
}

#[test]
fn every_view_is_equal_and_stays_current() {
    let sandbox = history::full();
    let count = views(&sandbox, "", &[]).len();
    for change in [
        "runs",
        "label add a=b --runs 2",
        "prune --runs 2 --runs 8",
        "wrappers add f load_*",
        "ingest plain tuesday --binary library",
        "prune --runs all",
    ] {
        sandbox.run(change).ok();
        let duckdb = views(&sandbox, "--engine duckdb", &[]);
        assert_eq!(duckdb.len(), count);
        if change == "runs" {
            assert_all_have_rows(&duckdb);
        }
        for (duckdb, sqlite) in duckdb.into_iter().zip(views(&sandbox, "", &[])) {
            assert_eq!(duckdb, sqlite, "after {change}");
        }
    }
}

#[test]
fn counter_runs_are_equal_in_a_warehouse_and_in_a_folder() {
    let sandbox = counted::two_runs();
    sandbox.run("export --parquet -o folder").ok();
    for query in counted::QUERIES {
        let expected = sandbox.sql(query);
        assert_eq!(rows_of_folder(&sandbox, query), expected, "{query}");
        assert_eq!(sandbox.rows("sql --engine duckdb --file query.sql"), expected, "{query}");
    }
    let unreached = sandbox.rows("query unreached");
    assert_ne!(unreached, json!([]));
    for db in ["memprof.db", "folder"] {
        assert_eq!(sandbox.rows(&format!("query unreached --engine duckdb --db {db}")), unreached);
    }
}

#[test]
fn a_stock_client_takes_no_column_or_pattern_from_the_path() {
    let sandbox = history::full();
    let expected = views(&sandbox, "", &["ingest_log", "wrapper_patterns"]);
    assert_all_have_rows(&expected);
    let dump = |folder: &str| {
        sandbox.run(&format!("export --parquet -o {folder}")).ok();
        let mut script =
            format!("SET VARIABLE memprof_folder = '{folder}';\n.read {folder}/views.sql\n");
        for (name, _) in &expected {
            script +=
                &format!("SELECT '{name}', count(*) FROM {name}; FROM {name} ORDER BY ALL;\n");
        }
        sandbox.write("script.sql", script);
        sandbox.sh("duckdb -bail -csv <script.sql").stdout
    };
    let plain = dump("ordinary");
    for (name, lines) in &expected {
        assert!(plain.contains(&format!("\n{name},{}\n", lines.len() - 1)), "{name}");
    }
    assert_eq!(dump("run=7/kind=sample/name=x/day=[1]*/"), plain);
}

#[test]
fn damage_is_refused_in_a_folder() {
    let sandbox = one_run();
    sandbox.write("folder/views.sql", "stale");
    sandbox.write("size.sql", "SELECT total_size FROM alloc_sites");
    let query = "sql --engine duckdb --file size.sql";
    assert_eq!(sandbox.rows(query), json!([[48]]));
    assert_eq!(sandbox.rows(&format!("{query} --db folder")), json!([[48]]));

    let file = &files(&sandbox, "folder/batches/*/function_costs.parquet")[0];
    flip(&sandbox, file, 30);
    sandbox.run(&format!("{query} --db folder")).fails(&[file, "checksum"]);
}

#[test]
fn removed_runs_and_replaced_batches_count_in_neither_client() {
    let sandbox = history::full();
    sandbox.sh("$MEMPROF export --parquet --runs 1..6 -o folder
        $MEMPROF export --parquet --runs 4..10 -o folder
        $MEMPROF compact --db folder
        $MEMPROF prune --runs 10; $MEMPROF prune --runs 10 --db folder");
    assert_eq!(files(&sandbox, "folder/batches/*").len(), 3);
    for view in ["runs", "alloc_sites", "sample_lines", "run_labels"] {
        let sql = format!("SELECT count(*) FROM {view}");
        let expected = sandbox.value(&sql);
        assert_eq!(rows_of_folder(&sandbox, &sql), json!([[expected]]));
        let stock = format!("cd folder; duckdb -csv -noheader -c '.read views.sql' -c '{sql}'");
        assert_eq!(sandbox.sh(&stock).stdout.trim(), expected.to_string());
    }
}

#[test]
fn owners_follow_a_folders_wrapper_patterns() {
    let sandbox = Sandbox::new();
    sandbox.write("in", heap_yaml(&[("main>load>grab", "AllocCount: 1, TotalSize: 5")]));
    sandbox.sh("$MEMPROF ingest in; $MEMPROF export --parquet -o folder");
    let sql = "SELECT owner FROM alloc_sites";
    assert_eq!(rows_of_folder(&sandbox, sql), json!([["grab"]]));
    sandbox.run("wrappers add grab --db folder").ok();
    assert_eq!(rows_of_folder(&sandbox, sql), json!([["load"]]));
}

#[test]
fn a_released_folder_that_cannot_be_written_has_the_current_views() {
    let sandbox = one_run();
    unpack_release(&sandbox);
    let expected = views(&sandbox, "--db released/memprof.db", &["ingest_log", "wrapper_patterns"]);
    assert_all_have_rows(&expected);
    sandbox.write("released/folder/views.sql", "stale");
    sandbox.sh("chmod -R a-w released/folder");
    for (name, lines) in expected {
        let is_later = |column: &str| {
            ["short_name", "short_owner", "path_id", "path"].contains(&column)
                || name == "alloc_sites" && ["file", "line"].contains(&column)
        };
        let columns = lines[0].split(',').filter(|column| !is_later(column));
        let columns = Vec::from_iter(columns.map(|column| format!("\"{column}\"")));
        let sql = format!("SELECT {} FROM {name}", columns.join(", "));
        let args = ["sql", "--db=released/memprof.db", "--format=csv", &sql];
        let wanted = sandbox.run_args(&args, b"").ok().stdout;
        let args = ["sql", "--engine=duckdb", "--db=released/folder", "--format=csv", &sql];
        let found = sandbox.run_unprivileged(&args).ok().stdout;
        // The folder keeps the names that its release gave, which have `> >` for `>>`.
        let comparable = |lines: Vec<&str>| {
            let mut lines = Vec::from_iter(lines.iter().map(|line| line.replace(' ', "")));
            lines.sort();
            lines
        };
        assert_eq!(
            comparable(found.lines().collect()),
            comparable(wanted.lines().collect()),
            "{name}"
        );
    }
    sandbox.sh("chmod -R u+w released/folder");
}

#[test]
fn what_no_site_of_a_context_has_is_null() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", heap_yaml(&[("f", "AllocCount: 2"), ("g", "TotalSize: 5, TotalLifetime: 0")]));
    sandbox.sh("$MEMPROF ingest in; $MEMPROF export --parquet -o folder");
    let sql =
        "SELECT owner, total_size, alloc_count, total_lifetime FROM context_classes ORDER BY 1";
    assert_eq!(rows_of_folder(&sandbox, sql), json!([["f", null, 2, null], ["g", 5, null, 0]]));
}

#[test]
fn namesakes_from_two_warehouses_stay_apart() {
    let sandbox = Sandbox::new();
    // Two constructors of one class, and two instances of one Rust function.
    for (db, cpp, rust, size) in [
        ("a", "_ZN1AC1Ev", "_ZN1m1f17h0123456789abcdefE", 10),
        ("b", "_ZN1AC2Ev", "_ZN1m1f17hfedcba9876543210E", 200),
    ] {
        let statistics = format!("AllocCount: 1, TotalSize: {size}");
        sandbox.write("in", heap_yaml(&[(cpp, &statistics), (rust, &statistics)]));
        sandbox.sh(&format!(
            "$MEMPROF ingest in --db {db}; $MEMPROF export --parquet -o folder --db {db}"
        ));
    }
    let sql = "SELECT function, sum(self_bytes) FROM function_costs GROUP BY 1 ORDER BY 2";
    // A GUID is the start of the symbol's MD5, read as a little-endian number.
    assert_eq!(
        rows_of_folder(&sandbox, sql),
        json!([["A::A() #ce96d8d9", 10], ["A::A() #030d129f", 200], ["m::f", 210]])
    );
}

#[test]
fn static_functions_are_joined_as_in_sqlite_also_in_an_earlier_releases_folder() {
    let sandbox = identity::with_statics();
    sandbox.run("export --parquet -o folder").ok();
    sandbox.sh("cp memprof.db old.db");
    identity::name_as_released(&sandbox, "old.db");
    sandbox.run("export --parquet -o old-folder --db old.db").ok();
    for line in [
        "sql --file names.sql",
        "query diff --param old=1 --param new=2",
        "query top --param runs=1",
        "query top-filtered --param runs=1..2 --param focus=twin",
        "query hot-in-both --param cpu=1 --param heap=3",
    ] {
        for db in ["memprof.db", "folder", "old-folder"] {
            let found = sandbox.rows(&format!("{line} --engine duckdb --db {db}"));
            assert_eq!(found, sandbox.rows(line), "{line} in {db}");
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
    sandbox.sh("set -- a=*/batches/*; rm \"$1\"/alloc_sites.parquet");
    sandbox.run("query top --engine duckdb --db a=[folder]").fails(&["alloc_sites.parquet"]);
}

/// Adds what `history::full` lacks for every query to find something: heap runs 11 and 12, and
/// sample runs 13 and 14.
fn add_findings(sandbox: &Sandbox) {
    let mut raw = Raw::parse(&sandbox.read("monday")).only(48 * 64);
    raw.contexts[0].addresses.truncate(3);
    raw.contexts[0].addresses.push(16);
    sandbox.write("unresolved", raw.encode());
    let statistics = "AllocCount: 3, TotalSize: 28, TotalAccessCount: 9, TotalLifetime: 2, \
        MinSize: 4, MaxSize: 16, AllocCpuId: 1, DeallocCpuId: 0";
    sandbox
        .write("grown", heap_yaml(&[("main>g>_ZNSt6vectorIiE17_M_realloc_insertEv", statistics)]));
    for (name, samples, checksum, attributes) in [("before", 70, 2, 1), ("after", 90, 9, 0)] {
        sandbox.write(name, format!(
            "[main]:10:1\n !CFGChecksum: 1\n[main:1 @ f]:{samples}:2\n !CFGChecksum: {checksum}\n !Attributes: {attributes}\n\
             [main:2 @ g]:20:3\n !CFGChecksum: 3\n[main:2 @ g:1 @ f]:{samples}:3\n !CFGChecksum: {checksum}\n"
        ));
    }
    for file in ["unresolved", "grown", "before", "after"] {
        sandbox.run(&format!("ingest {file} --binary library")).ok();
    }
}

#[test]
fn every_query_is_equal() {
    let sandbox = history::full();
    add_findings(&sandbox);
    sandbox.run("export --parquet -o folder").ok();
    let heap =
        [("1", "2..3", "1..3", "main"), ("5", "6", "5..6", "g"), ("11", "12", "11..12", "g")];
    let sample = [("8", "7..9", "8..9", "main"), ("13", "14", "13..14", "g")];
    let queries = sandbox.rows("query");
    let mut without_rows = Vec::new();
    assert!(queries.as_array().unwrap().len() >= 26);
    for query in queries.as_array().unwrap() {
        let name = query[0].as_str().unwrap();
        // These need live bytes or counters, so other tests compare them.
        if name == "leaks" || name == "unreached" {
            continue;
        }
        let parameters: Vec<&str> =
            query[1].as_str().unwrap().split([' ', '[', ']', '=']).collect();
        let source = sandbox.run(&format!("query {name} --show")).ok().stdout;
        let mut selections = Vec::new();
        if !source.contains("old sample-runs") && !source.contains("runs sample-runs") {
            selections.extend(heap);
        }
        if !source.contains("heap-runs") {
            selections.extend(sample);
        }
        let mut has_rows = false;
        for (old, new, runs, function) in selections {
            let values = [
                ("old", old),
                ("new", new),
                ("runs", runs),
                ("heap", runs),
                ("cpu", "13..14"),
                ("function", function),
                ("max_growth", "5"),
                ("ignore", "search"),
                ("by", "inclusive"),
                ("pattern", function),
                ("min_samples", "100"),
                ("share", "70%"),
                ("label", "host"),
            ];
            let options: String = values
                .iter()
                .filter(|(name, _)| parameters.contains(name))
                .map(|(name, value)| format!(" --param {name}={value}"))
                .collect();
            let line = format!("query {name}{options}");
            let [expected, found, in_folder] =
                ["sqlite", "duckdb", "duckdb --db folder"].map(|engine| {
                    let mut rows = sandbox.rows(&format!("{line} --engine {engine}"));
                    // An export takes its rows in any order.
                    if source.starts_with("-- For an export") {
                        rows.as_array_mut().unwrap().sort_by_key(ToString::to_string);
                    }
                    rows
                });
            assert_eq!(found, expected, "{line}");
            assert_eq!(in_folder, expected, "{line}, of a folder");
            has_rows |= expected != json!([]);
        }
        if !has_rows {
            without_rows.push(name);
        }
    }
    assert!(without_rows.is_empty(), "nothing was compared for {without_rows:?}");
}
