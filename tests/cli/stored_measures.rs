//! A run's measures and tags are the same in a warehouse, in a folder, and on either engine.

use serde_json::json;

use crate::parquet::unpack_release;
use crate::support::Sandbox;
use crate::support::history::views;
use crate::support::measured::{ODD_TEXT, warehouse};
use crate::verify::assert_found;

const LOCAL_VIEWS: [&str; 2] = ["ingest_log", "wrapper_patterns"];

/// `options` name a store that has the runs of [`warehouse`], and an engine.
#[track_caller]
fn assert_has_the_amounts(sandbox: &Sandbox, options: &str) {
    let of = |columns: &str, view: &str, rest: &str| {
        let files = "SELECT run_id, value AS file FROM run_labels WHERE key = 'file'";
        let sql = format!("SELECT {columns} FROM {view} JOIN ({files}) USING (run_id) {rest}");
        sandbox.write("query.sql", sql);
        sandbox.rows(&format!("sql --file query.sql {options}"))
    };
    assert_eq!(
        of("file, measure, amount, unit, is_default", "measured_runs", "ORDER BY 1, 2"),
        json!([
            ["counts", "samples", 5, "count", 1],
            ["cpu", "cpu", 43_710, "nanoseconds", 1],
            ["cpu", "samples", 100, "count", 0],
            ["locks", "contentions", 8, "count", 0],
            ["locks", "delay", 900, "nanoseconds", 1],
        ])
    );
    assert_eq!(
        of("key, value, measure, amount", "measured_tags", "ORDER BY 1, 2, 3, 4"),
        json!([
            [ODD_TEXT, ODD_TEXT, "cpu", 10],
            [ODD_TEXT, ODD_TEXT, "samples", 1],
            ["user", "ann", "contentions", 7],
            ["user", "ann", "cpu", 10 + 3000],
            ["user", "ann", "delay", 0],
            ["user", "ann", "samples", 1 + 3],
            ["user", "bob", "cpu", 200],
            ["user", "bob", "cpu", 500],
            ["user", "bob", "samples", 2],
            ["user", "bob", "samples", 90],
        ])
    );
    assert_eq!(
        of("function, self, inclusive", "measured_functions", "WHERE measure = 'cpu' ORDER BY 1"),
        json!([
            ["copy", 500, 500],
            ["load", 43_210, 43_210],
            ["main", 0, 43_710],
            ["save", 0, 500]
        ])
    );
    assert_eq!(
        of("function, measure, amount", "measured_stacks", "WHERE file = 'locks' ORDER BY 1, 2"),
        json!([
            ["copy", "contentions", 1],
            ["copy", "delay", 900],
            ["copy", "samples", null],
            ["load", "contentions", 7],
            ["load", "delay", 0],
            ["load", "samples", null],
        ])
    );
    assert_eq!(of("samples", "sample_runs", "ORDER BY file"), json!([[5], [100], [null]]));
}

#[test]
fn they_come_back_from_a_folder() {
    let sandbox = warehouse();
    assert_has_the_amounts(&sandbox, "");
    sandbox.sh("$MEMPROF export --parquet -o folder; $MEMPROF ingest folder --db copy.db");
    assert_eq!(views(&sandbox, "--db copy.db", &LOCAL_VIEWS), views(&sandbox, "", &LOCAL_VIEWS));
    sandbox.sh("$MEMPROF verify --db copy.db
        for run in 1 2; do for db in memprof.db copy.db folder; do
            $MEMPROF export --pprof --runs $run --db $db -o $db.pb
            cmp memprof.db.pb $db.pb
        done; done");
}

#[test]
fn a_folder_answers_as_its_warehouse() {
    let sandbox = warehouse();
    sandbox.run("export --parquet -o folder").ok();
    // The first three read only the totals.
    for line in [
        "runs",
        "trend --runs 1",
        "trend --runs 2 --measure contentions",
        "top --runs 1",
        "top --runs 2 --by inclusive",
    ] {
        let expected = sandbox.rows(line);
        assert_ne!(expected, json!([]));
        let names_and_amounts = |rows: serde_json::Value| {
            let rows = rows.as_array().unwrap().iter();
            let width = if line.starts_with("top") { 2 } else { usize::MAX };
            Vec::from_iter(
                rows.map(|row| Vec::from_iter(row.as_array().unwrap().iter().take(width).cloned())),
            )
        };
        let found = sandbox.rows(&format!("{line} --db folder"));
        assert_eq!(names_and_amounts(found), names_and_amounts(expected), "{line}");
    }
}

#[test]
fn a_released_folder_takes_them_and_keeps_them_through_upkeep() {
    let sandbox = warehouse();
    unpack_release(&sandbox);
    sandbox.run("export --parquet -o released/folder").ok();
    let changes = ["runs", "label add a=b --runs all", "compact", "prune --runs kind=heap"];
    for (number, change) in changes.iter().enumerate() {
        sandbox.run(&format!("{change} --db released/folder")).ok();
        sandbox.run(&format!("ingest released/folder --db {number}.db")).ok();
        assert_has_the_amounts(&sandbox, &format!("--db {number}.db"));
        if cfg!(feature = "duckdb") {
            assert_has_the_amounts(&sandbox, "--engine duckdb --db released/folder");
        }
    }
}

#[test]
fn a_folder_whose_amounts_do_not_fit_is_refused() {
    for (amounts, words) in [("[1]", "do not fit each other"), ("[1,1]", "do not add up")] {
        let sandbox = warehouse();
        let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
        db.execute("UPDATE sample_amount SET amounts = ?", [amounts]).unwrap();
        sandbox.run("export --parquet --runs 1 -o folder").ok();
        sandbox.run("ingest folder --db copy.db").fails(&["sample_records.parquet", words]);
    }
}

#[cfg(feature = "duckdb")]
#[test]
fn duckdb_has_the_same_views() {
    let sandbox = warehouse();
    sandbox.run("export --parquet -o folder").ok();
    let expected = views(&sandbox, "", &LOCAL_VIEWS);
    for options in ["--engine duckdb", "--engine duckdb --db folder"] {
        assert_has_the_amounts(&sandbox, options);
        for (found, expected) in views(&sandbox, options, &LOCAL_VIEWS).iter().zip(&expected) {
            assert_eq!(found, expected, "{options}");
        }
    }
    let sql = "SELECT * FROM measured_tags ORDER BY 1, 2, 3, 4, 5";
    let stock = sandbox.sh(&format!("cd folder; duckdb -json -c '.read views.sql' -c '{sql}'"));
    assert_eq!(crate::support::rows(&stock.stdout), sandbox.sql(sql));
}

#[test]
fn verify_finds_damage_to_them() {
    let sandbox = warehouse();
    sandbox.run("verify").ok();
    let changed = "statistics of run 1";
    let damages = [
        ("UPDATE sample_measure SET total = total + 1", changed),
        ("UPDATE sample_measure SET unit = 'bytes' WHERE name = 'delay'", "statistics of run 2"),
        ("UPDATE sample_measure SET name = 'wait' WHERE name = 'delay'", "statistics of run 2"),
        ("DELETE FROM sample_measure WHERE name = 'cpu'", "run 1 cannot be read"),
        ("UPDATE sample_amount SET amounts = '[1,1]'", changed),
        ("UPDATE sample_amount SET amounts = '[1'", "run 1 cannot be read"),
        ("UPDATE sample_amount SET line_offset = line_offset + 50", changed),
        ("DELETE FROM sample_amount WHERE line_offset = 3", changed),
        ("UPDATE tag_set SET tags = replace(tags, 'bob', 'bea')", changed),
        ("DELETE FROM tag_set", "sample_amount that name a missing tag_set"),
        ("UPDATE measure_cost SET owned = 1", "measure_cost that are not the sums of run 1"),
        (
            "DELETE FROM measure_cost WHERE run_id = 2",
            "measure_cost that are not the sums of run 2",
        ),
        ("UPDATE sample_run SET has_samples = 1", "sample_run that are not the sums of run 2"),
    ];
    assert_found(&sandbox, &damages);
}

#[test]
fn a_prune_leaves_only_those_of_other_runs() {
    let sandbox = warehouse();
    let others = "SELECT * FROM measured_tags WHERE run_id = 2 ORDER BY measure";
    let before = sandbox.sql(others);
    sandbox.sh("$MEMPROF prune --runs 1; $MEMPROF verify");
    assert_eq!(sandbox.sql(others), before);
    sandbox.run("prune --runs 2").ok();
    for table in ["sample_measure", "sample_amount", "tag_set", "measure_cost"] {
        assert_eq!(sandbox.value(&format!("SELECT count(*) FROM {table}")), 0, "{table}");
    }
}

#[test]
fn their_owners_follow_the_wrappers() {
    let sandbox = warehouse();
    sandbox.sh("$MEMPROF wrappers add copy; $MEMPROF verify");
    for (view, function, amount) in
        [("measured_functions", "function", "owned"), ("measured_stacks", "owner", "amount")]
    {
        let sql = format!(
            "SELECT measure, {amount} FROM {view}
             WHERE {function} = 'save' AND measure <> 'samples' ORDER BY 1"
        );
        assert_eq!(sandbox.sql(&sql), json!([["contentions", 1], ["cpu", 500], ["delay", 900]]));
    }
}

#[test]
fn a_recipe_chooses_and_weighs_them() {
    let sandbox = warehouse();
    let export = |options: &str, sql: &str| {
        let mut args = vec!["export", "--folded", "-o", "-", "--sql", sql];
        args.extend(options.split(' '));
        sandbox.run_args(&args, b"")
    };
    let all = export("--runs 2", "SELECT * FROM sample_contexts").ok();
    assert_eq!(all.stdout, "main;save;copy 900\n");
    let counted = "SELECT run_id, context_id, 1 AS head_samples FROM sample_contexts";
    export("--runs 2", counted).fails(&["did not count samples"]);

    // 43,210 of 43,710 ns, but only a tenth of the samples.
    let of_load =
        "SELECT run_id, context_id, 0.1 AS weight FROM sample_contexts WHERE function = 'load'";
    assert_eq!(
        export("--runs 1", of_load).ok().says(&["98.86% of the cpu"]).stdout,
        "main;load 4321\n"
    );
    // Each of its four parts would round to 0.
    assert_eq!(export("--runs 1 --measure samples", of_load).ok().stdout, "main;load 1\n");

    for (run, expected) in [(1, "main;load 43210\n"), (2, "main;save;copy 900\n")] {
        let line = format!("export --folded -o - --runs {run} --query cover --param share=80%");
        assert_eq!(sandbox.run(&line).ok().stdout, expected);
    }
    sandbox.run("export --text -o - --runs 2 --query decay").fails(&["clang needs", "run 2"]);
}
