//! Other profilers' runs in a Parquet folder, beside those of a release that did not know them.

use serde_json::json;

use super::inputs::{THREE_RUNS, ingest, jemalloc, mark_as_dumps};
use crate::parquet::unpack_release;
use crate::support::Sandbox;
use crate::support::history::views;

/// The released warehouse and folder, both with runs 11 to 14 added.
fn released_and_added_to() -> Sandbox {
    let sandbox = Sandbox::new();
    unpack_release(&sandbox);
    sandbox.sh("mv released/memprof.db released/folder .");
    ingest(&sandbox, &THREE_RUNS);
    mark_as_dumps(&sandbox, "00000000000000aa", &[12, 11]);
    sandbox.write("sampled", jemalloc(524_288, 4096));
    sandbox.run("ingest sampled").ok();
    sandbox.run("export --parquet -o folder").ok().says(&["4 of them new"]);
    sandbox
}

#[test]
fn a_released_folder_takes_new_runs_and_gives_all_back() {
    let sandbox = released_and_added_to();
    sandbox.run("ingest folder --db back.db").ok().without_warning();
    let expected = views(&sandbox, "", &["ingest_log"]);
    // No run has tags or counters.
    let may_be_empty = |name: &str| name == "measured_tags" || name.starts_with("counter_");
    assert!(expected.iter().all(|(name, lines)| lines.len() > 1 || may_be_empty(name)));
    assert_eq!(views(&sandbox, "--db back.db", &["ingest_log"]), expected);
    assert_eq!(
        sandbox
            .sql("SELECT profiler, count(*), sum(is_superseded) FROM runs GROUP BY 1 ORDER BY 1"),
        json!([[null, 4, 0], ["heaptrack", 3, 1], ["jemalloc", 1, 0], ["memprof", 6, 0]])
    );
    sandbox.run("verify").ok();
    sandbox.run("verify --db back.db").ok();
}

#[cfg(feature = "duckdb")]
#[test]
fn duckdb_reads_old_and_new_runs_together() {
    let sandbox = released_and_added_to();
    assert_eq!(views(&sandbox, "--engine duckdb", &[]), views(&sandbox, "", &[]));
    for sql in [
        "SELECT * FROM runs ORDER BY 1",
        "SELECT * FROM heap_totals ORDER BY 1",
        "SELECT * FROM heap_timeline ORDER BY run_id, moment, owner",
        "SELECT run_id, sum(peak_bytes), sum(live_count) FROM alloc_sites GROUP BY 1 ORDER BY 1",
        "SELECT run_id, sum(owned_live) FROM function_costs GROUP BY 1 ORDER BY 1",
    ] {
        sandbox.write("query.sql", sql);
        let expected = sandbox.rows("sql --file query.sql");
        assert_eq!(sandbox.rows("sql --file query.sql --engine duckdb --db folder"), expected);
    }
    // Runs 11 and 13 have peaks of 1000 + 600 and 2000 + 301, and run 12 is an earlier dump.
    let sql = "SELECT sum(peak) FROM heap_totals JOIN runs USING (run_id) WHERE NOT is_superseded";
    let stock =
        sandbox.sh(&format!("cd folder; duckdb -csv -noheader -c '.read views.sql' -c '{sql}'"));
    assert_eq!(stock.stdout, "3901\n");
    let top = "query top --param measure=peak --engine duckdb --db folder";
    assert_eq!(super::leading(&sandbox, top, 2), json!([["f", 1500], ["g", 450]]));
}

#[cfg(feature = "duckdb")]
#[test]
fn duckdb_finds_the_same_leaks() {
    let sandbox = super::leaks::five_runs();
    for dumps in [&[][..], &[1, 2, 3]] {
        mark_as_dumps(&sandbox, "00000000000000aa", dumps);
        for line in ["query leaks", "query trend --param measure=live"] {
            let expected = sandbox.rows(line);
            assert_ne!(expected, json!([]));
            assert_eq!(sandbox.rows(&format!("{line} --engine duckdb")), expected);
        }
    }
}

#[cfg(feature = "duckdb")]
#[test]
fn duckdb_finds_the_same_trends() {
    let sandbox = super::leaks::noisy_runs();
    assert_eq!(sandbox.rows("query leaks --engine duckdb"), sandbox.rows("query leaks"));
}
