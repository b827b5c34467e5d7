//! Exports whose rows, weights and values a query decides.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::samples::with_runs;
use crate::support::{Ran, Sandbox, heap_yaml, history};

/// `options` are split at spaces, and the query is not.
fn export(sandbox: &Sandbox, options: &str, query: &str) -> Ran {
    let args = ["export", "--sql", query].into_iter().chain(options.split_whitespace());
    sandbox.run_args(&Vec::from_iter(args), b"")
}

pub fn site(count: u64, size: u64, lifetime: u64, density: u64) -> String {
    format!(
        "AllocCount: {count}, TotalSize: {size}, TotalLifetime: {lifetime}, TotalLifetimeAccessDensity: {density}"
    )
}

/// The function, count, size, lifetime and density of each context in an exported heap profile.
pub fn contexts(sandbox: &Sandbox, file: &str) -> Value {
    sandbox.sh(&format!("rm -f back.db; $MEMPROF ingest {file} 1 --db back.db"));
    let sql =
        "SELECT function, alloc_count, total_size, total_lifetime, total_lifetime_access_density
               FROM alloc_sites WHERE run_id = 1 ORDER BY 1, 3";
    let ran = sandbox.run_args(&["sql", "--db=back.db", "--format=json", sql], b"");
    crate::support::rows(&ran.ok().stdout)
}

fn two_sites() -> Sandbox {
    with_runs(&[&heap_yaml(&[
        ("main>f", &site(3, 300, 600_000, 12)),
        ("main>g", &site(1, 100, 7, 9)),
    ])])
}

#[test]
fn every_row_gives_the_bytes_of_no_query_and_a_whole_weight_those_of_weighted_runs() {
    let sandbox = history::full();
    let heap = ("alloc_sites", "stack_id");
    let sample = ("sample_contexts", "context_id");
    // Runs 5 and 7 have counts above 2^63, and run 4 has data accesses and call sites.
    for (format, runs, (view, key)) in [
        ("--indexed", "1..6", heap),
        ("--indexed --memprof-version 4 --memprof-full-schema", "1..6", heap),
        ("--text", "1..6", heap),
        ("--pprof", "1..6", heap),
        ("--folded", "1..6", heap),
        ("--text", "7", sample),
        ("--extbinary", "8..9", sample),
        ("--extbinary", "10", sample),
        ("--pprof", "7..10", sample),
        ("--folded", "7..9", sample),
    ] {
        let options = format!("{format} --runs {runs} -o ours");
        sandbox.run(&format!("export {format} --runs {runs} -o plain")).ok();
        let ran = export(&sandbox, &options, &format!("SELECT * FROM {view}; -- all of it"));
        ran.ok().says(&["100.00% of the", "replaced 0 values"]);
        assert!(sandbox.read("ours") == sandbox.read("plain"), "{options}");

        sandbox.run(&format!("export {format} --weighted-runs 6,{runs} -o plain")).ok();
        let options = format!("{format} --weighted-runs 2,{runs} -o ours");
        export(&sandbox, &options, &format!("SELECT run_id, {key}, 3.0 AS weight FROM {view}"))
            .ok();
        assert!(sandbox.read("ours") == sandbox.read("plain"), "{options}");
    }
}

#[test]
fn a_query_that_chooses_runs_equals_selecting_them() {
    let sandbox = history::full();
    for (view, run) in [("alloc_sites", 4), ("sample_contexts", 7)] {
        let chosen =
            export(&sandbox, "--text", &format!("SELECT * FROM {view} WHERE run_id = {run}"));
        let plain = sandbox.run(&format!("export --text --runs {run}"));
        assert_eq!(chosen.ok().says(&["from 1 run"]).stdout, plain.ok().stdout);
    }
}

#[test]
fn rows_are_dropped_and_values_replaced() {
    let sandbox = two_sites();
    let query =
        "SELECT run_id, stack_id, alloc_count, alloc_count * 900000 AS TOTAL_LIFETIME, owner
                 FROM alloc_sites WHERE owner = 'g'";
    let ran = export(&sandbox, "--indexed -o out", query).ok();
    ran.says(&["kept 1 of 2 rows and 25.00% of the bytes, and replaced 1 value\n"]);
    assert_eq!(contexts(&sandbox, "out"), json!([["g", 1, 100, 900_000, 9]]));

    let query = "SELECT run_id, stack_id, total_size / 2 AS total_size, owner = 'f' AS weight FROM alloc_sites";
    assert_eq!(export(&sandbox, "--folded", query).ok().stdout, "main;f 150\n");
}

#[test]
fn the_call_sites_of_an_import_go_with_their_stacks() {
    let sandbox =
        with_runs(&[&heap_yaml(&[("a>f", &site(1, 1, 1, 1)), ("b>g", &site(1, 2, 1, 1))])]);
    sandbox.sh("$MEMPROF export --indexed -o indexed; $MEMPROF ingest indexed");
    let query = "SELECT * FROM alloc_sites WHERE total_size = 1";
    let [from_yaml, from_indexed] =
        [1, 2].map(|run| export(&sandbox, &format!("--yaml --runs {run}"), query).ok().stdout);
    assert_eq!(from_indexed, from_yaml);
    assert_eq!(from_indexed.matches("- GUID:").count(), 2, "a and f");
}

#[test]
fn fractions_are_rounded_after_summing_and_keep_averages() {
    let run = heap_yaml(&[("main>f", &site(3, 301, 600_000, 14))]);
    let sandbox = with_runs(&[&run, &run, &run]);
    for (runs, weight, expected) in [
        // 0.9 allocations a run, and 2.7 in all. The mean density stays below the threshold of 5.
        ("1..3", "0.3", json!([["f", 3, 271, 600_000, 14]])),
        ("1", "0.5", json!([["f", 2, 151, 400_000, 9]])),
        ("1", "1e-9", json!([["f", 1, 1, 200_000, 4]])),
        ("1..2", "iif(run_id = 1, 2, 1.0 / 3)", json!([["f", 7, 702, 1_400_000, 33]])),
    ] {
        let query = format!("SELECT run_id, stack_id, {weight} AS weight FROM alloc_sites");
        export(&sandbox, &format!("--indexed -o out --runs {runs}"), &query).ok();
        assert_eq!(contexts(&sandbox, "out"), expected, "{weight}");
    }
    let query = "SELECT run_id, stack_id, 0.3 AS weight FROM alloc_sites";
    assert_eq!(export(&sandbox, "--folded", query).ok().stdout, "main;f 271\n");

    let run = "main:4:1\n 1: 4 f:1\n";
    let sandbox = with_runs(&[run, run, run]);
    let query = "SELECT run_id, context_id, 0.3 AS weight FROM sample_contexts";
    assert_eq!(export(&sandbox, "--text", query).ok().stdout, "main:4:1\n 1: 4 f:1\n");
    assert_eq!(export(&sandbox, "--folded", query).ok().stdout, "main 4\n");
}

const INLINED: &str =
    "main:1000:1\n 1: 100\n 2: a:600\n  1: 200\n  2: b:400\n   1: 400\n 3: c:300\n  1: 300\n";

#[test]
fn a_dropped_record_takes_its_inlinees_along_and_its_callers_shrink() {
    let sandbox = with_runs(&[INLINED]);
    let ran = export(&sandbox, "--text", "SELECT * FROM sample_contexts WHERE function <> 'a'");
    let ran = ran.ok().says(&["kept 2 of 4 rows and 40.00% of the samples"]);
    assert_eq!(ran.stdout, "main:400:1\n 1: 100\n 3: c:300\n  1: 300\n");

    let query =
        "SELECT run_id, context_id, iif(function = 'b', 0.25, 1) AS weight FROM sample_contexts";
    let expected =
        "main:700:1\n 1: 100\n 2: a:300\n  1: 200\n  2: b:100\n   1: 100\n 3: c:300\n  1: 300\n";
    assert_eq!(export(&sandbox, "--text", query).ok().stdout, expected);
    let query = "SELECT * FROM sample_contexts WHERE function <> 'main'";
    export(&sandbox, "--text", query).fails(&["keeps no row"]);
}

#[test]
fn the_values_of_a_sample_record_are_replaced() {
    let sandbox = with_runs(&["[main:1 @ f]:10:3\n 1: 10\n !CFGChecksum: 5\n !Attributes: 1\n"]);
    for (columns, head, checksum, attributes, replaced) in [
        ("1 AS should_be_inlined", 3, "5", 3, 1),
        ("2 AS attributes, was_inlined, should_be_inlined", 3, "5", 2, 1),
        ("attributes, 0 AS was_inlined, 1 AS should_be_inlined", 3, "5", 2, 2),
        ("7 AS head_samples, -1 AS checksum", 7, "18446744073709551615", 1, 2),
    ] {
        let query = format!("SELECT run_id, context_id, {columns} FROM sample_contexts");
        let ran =
            export(&sandbox, "--text", &query).ok().says(&[&format!("replaced {replaced} value")]);
        let expected = format!(
            "[main:1 @ f]:10:{head}\n 1: 10\n !CFGChecksum: {checksum}\n !Attributes: {attributes}\n"
        );
        assert_eq!(ran.stdout, expected);
    }
}

#[test]
fn hints_and_undrift_show_the_effect() {
    let sandbox = two_sites();
    sandbox.write(
        "q.sql",
        "SELECT run_id, stack_id, 0 AS total_lifetime FROM alloc_sites WHERE owner = 'f'",
    );
    assert_eq!(sandbox.rows("hints --contexts")[0][1], "cold");
    let changed = sandbox.rows("hints --contexts --sql-file q.sql");
    assert_eq!((changed.as_array().unwrap().len(), &changed[0][1]), (1, &json!("notcold")));
    sandbox.run("hints --sql-file q.sql").ok().says(&["kept 1 of 2 rows"]);

    let released = crate::upgrades::released();
    released.write("q.sql", "SELECT run_id, stack_id, 1000 AS total_size FROM alloc_sites WHERE context_id NOT NULL LIMIT 2");
    let shares = released.rows("undrift --db calls.db --to edited --sql-file q.sql");
    let bytes = shares.as_array().unwrap()[..4].iter().map(|row| row[4].as_u64().unwrap());
    assert_eq!(bytes.sum::<u64>(), 2000);
}

#[test]
fn a_file_declares_parameters_even_with_no_break_spaces() {
    let sandbox = two_sites();
    let select = "SELECT * FROM alloc_sites WHERE owner = $who";
    sandbox.write("q.sql", format!("--\u{A0}@param\u{A0}who\u{A0}text\r\n{select}"));
    sandbox.run("hints --sql-file q.sql --param who=f").ok().says(&["kept 1 of 2 rows"]);
}

#[test]
fn a_bad_query_is_refused_and_changes_nothing() {
    let sandbox = with_runs(&[
        &heap_yaml(&[("f", "TotalSize: 1")]),
        &heap_yaml(&[("g", "TotalSize: 1")]),
        INLINED,
    ]);
    sandbox.write("out", "earlier");
    let stored = sandbox.read("memprof.db");
    let of_heap = |columns: &str| {
        ("--indexed", format!("SELECT run_id, stack_id, {columns} FROM alloc_sites"))
    };
    let of_samples = |columns: &str| {
        ("--extbinary", format!("SELECT run_id, context_id, {columns} FROM sample_contexts"))
    };
    let whole = |query: &str| ("--indexed", query.to_owned());
    for ((format, query), words) in [
        (
            whole("SELECT run_id,\n  stak_id FROM alloc_sites"),
            "line 2: no such column: stak_id\n      stak_id FROM alloc_sites\n      ^\n",
        ),
        (
            whole("SELECT * FROM alloc_site s, nowhere"),
            "nowhere\n                                ^\n",
        ),
        (whole("SELECT * FROM alloc_sites WHERE 0"), "keeps no row"),
        (whole("SELECT run_id FROM alloc_sites"), "does not return `stack_id`"),
        (whole("SELECT * FROM alloc_sites, (SELECT 1 AS weight UNION SELECT 2)"), "more than once"),
        (
            whole(
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT run_id, stack_id FROM n CROSS JOIN alloc_sites",
            ),
            "more than once",
        ),
        (whole("SELECT 9 AS run_id, stack_id FROM alloc_sites"), "run_id 9 with stack_id"),
        (
            whole("SELECT 3 - run_id AS run_id, stack_id FROM alloc_sites"),
            "no heap run has that row",
        ),
        (whole("SELECT 1 AS run_id, '0123456789abcdef' AS stack_id"), "no heap run has that row"),
        (whole("SELECT 1 AS run_id, 7 AS stack_id"), "16 hex digits"),
        (whole("SELECT NULL AS run_id, stack_id FROM alloc_sites"), "NULL as a `run_id`"),
        (whole("SELECT * FROM alloc_sites; DELETE FROM run"), "exactly one statement"),
        (whole("DELETE FROM run RETURNING run_id"), "read-only"),
        (whole("WITH one AS (SELECT 1) DELETE FROM run RETURNING run_id"), "read-only"),
        (whole("DELETE FROM runs"), "give one SELECT"),
        (whole("SELECT 1 WHERE "), "incomplete input\n    SELECT 1 WHERE \n                  ^\n"),
        (whole("SELECT * FROM sample_contexts"), "that is a column of sample_contexts"),
        (of_heap("alloc_count*2"), "AS names a computed value"),
        (of_heap("'2' AS weight"), "that is text"),
        (of_samples("5 AS checksum"), "line-based"),
        (whole("PRAGMA user_version = 9"), "no SELECT"),
        (whole("VACUUM INTO 'copy'"), "no SELECT"),
        (whole("ATTACH 'copy' AS other"), "no SELECT"),
        (whole(""), "exactly one statement"),
        (of_heap("1 AS total_lifetme"), "did you mean `total_lifetime`"),
        (of_heap("total_size, 1 AS total_size"), "twice"),
        (of_heap("-1 AS min_size"), "`min_size` is -1"),
        (of_heap("1e20 AS total_size"), "out of range"),
        (of_heap("'many' AS alloc_count"), "'many'"),
        (of_heap("-0.5 AS weight"), "`weight` is -0.5"),
        (of_heap("NULL AS weight"), "`weight` is NULL"),
        (of_heap("1e999 AS weight"), "out of range"),
        (of_heap("0 AS weight"), "keeps no row"),
        (of_heap("$limit AS weight"), "$limit has no value"),
        (of_samples("2 AS should_be_inlined"), "from 0 to 1"),
        (of_samples("1 AS head_samples"), "inlinee"),
        (of_samples("0 AS total_samples"), "cannot be replaced"),
        (of_samples("1 AS alloc_count"), "nothing for sample runs"),
    ] {
        export(&sandbox, &format!("{format} -o out"), &query).fails(&[words]);
    }
    sandbox.run("export --parquet --query decay").fails(&["--parquet"]);
    sandbox.run("export --indexed --query inline-hot").fails(&["for sample runs"]);
    sandbox.run("export --indexed --query decay --param half_lif=1").fails(&["half_life"]);
    export(&sandbox, "--indexed --param o=f", "SELECT * FROM alloc_sites").fails(&["@param o"]);
    assert_eq!(sandbox.text("out"), "earlier");
    assert!(sandbox.read("memprof.db") == stored && !sandbox.path("copy").exists());
}

#[test]
fn ctrl_c_stops_a_query() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
                   SELECT max(i) AS run_id, '' AS stack_id FROM n";
    let sandbox = two_sites();
    sandbox.write("out", "earlier");
    let mut query = sandbox.interruptible();
    query.args(["export", "--indexed", "-o", "out", "--sql", endless]).stderr(Stdio::null());
    let mut query = query.spawn().unwrap();
    sandbox.wait_until_busy(query.id());
    sandbox.sh(&format!("kill -INT {}", query.id()));
    assert_eq!(query.wait().unwrap().signal(), Some(2));
    assert_eq!(sandbox.text("out"), "earlier");
}
