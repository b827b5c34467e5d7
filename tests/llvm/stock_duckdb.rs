//! A Parquet folder's views, in a stock DuckDB client.

use serde_json::json;

use crate::support::{Sandbox, counted, history, rows, shop};

fn stock(sandbox: &Sandbox, query: &str) -> serde_json::Value {
    sandbox.write("query.sql", query);
    let found =
        sandbox.sh("cd folder; duckdb -bail -json -c '.read views.sql' -c '.read ../query.sql'");
    rows(&found.stdout)
}

#[test]
#[ignore = "needs DuckDB"]
fn names_paths_and_places_are_those_of_the_warehouse() {
    for sandbox in [shop::history(), history::full()] {
        sandbox.run("export --parquet -o folder").ok();
        for query in [
            "SELECT run_id, stack_id, path_id, short_owner, file, line FROM alloc_sites ORDER BY 1, 2",
            "SELECT run_id, context_id, path_id, short_owner FROM sample_contexts ORDER BY 1, 2",
            "SELECT * FROM functions ORDER BY guid",
            "SELECT * FROM measured_frames ORDER BY 1, 2",
            "SELECT run_id, function, measure, short_name FROM measured_functions ORDER BY 1, 2, 3",
            "SELECT * FROM stacks ORDER BY 1",
            "SELECT * FROM site_frames ORDER BY 1, 2, 3",
        ] {
            assert_eq!(stock(&sandbox, query), sandbox.sql(query), "{query}");
        }
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn what_older_files_lack_is_null() {
    let sandbox = shop::history();
    sandbox.unpack_release(1, "folder");
    sandbox.run("export --parquet -o folder").ok();
    let filled = "SELECT count(path_id) AS ids, count(line) AS lines FROM alloc_sites";
    assert_eq!(stock(&sandbox, filled), json!([[3 * 5 + 3 * 6, 3 * 5 + 3 * 6]]));
    let with_gaps = "SELECT count(*) FROM stacks WHERE len(string_split(path, ' > ')) <> depth";
    assert_eq!(stock(&sandbox, with_gaps), json!([[0]]));
}

#[track_caller]
fn assert_same_history(sandbox: &Sandbox) {
    for query in [
        "SELECT run_id, kind, time, digest FROM runs ORDER BY 1",
        "SELECT run_id, key, value FROM run_labels ORDER BY 1, 2",
        "SELECT run_id, count(*) AS sites FROM alloc_sites GROUP BY 1 ORDER BY 1",
        "SELECT run_id, count(*) AS lines FROM sample_lines GROUP BY 1 ORDER BY 1",
    ] {
        let found = stock(sandbox, query);
        assert_eq!(found, sandbox.rows("sql --file query.sql --db folder"), "{query}");
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn runs_numbers_and_labels_are_those_of_the_log() {
    for release in [1, 2] {
        let sandbox = shop::history();
        sandbox.unpack_release(release, "folder");
        // The released runs are 1 to 10. Run 11 is written first, and 12 by itself.
        sandbox.sh("$MEMPROF export --parquet --runs 2 -o folder
            $MEMPROF export --parquet --runs 1 -o folder
            export MEMPROF_DB=folder
            $MEMPROF label remove host --runs 1..9
            $MEMPROF label add host=b --runs 3..4
            $MEMPROF label add host=a --runs 4
            $MEMPROF prune --runs 2 --runs 11");
        // A killed writer leaves a batch that the log does not name.
        sandbox.sh("set -- folder/batches/*; cp -r $1 folder/batches/batch=orphan");
        let hosts =
            "SELECT run_id, value FROM run_labels WHERE key = 'host' AND run_id < 10 ORDER BY 1";
        let numbers = "SELECT string_agg(run_id, ' ' ORDER BY run_id) FROM runs";
        // The replaced batches stay at first. Then they go, and so does the log below the index.
        for upkeep in ["runs", "compact", "compact --grace 0s", "label add late=yes --runs 12"] {
            sandbox.run(&format!("{upkeep} --db folder")).ok();
            assert_eq!(stock(&sandbox, hosts), json!([[3, "b"], [4, "a"]]));
            assert_eq!(stock(&sandbox, numbers), json!([["1 3 4 5 6 7 8 9 10 12"]]));
            assert_same_history(&sandbox);
        }
        assert!(!sandbox.path("folder/log/000000000001.parquet").exists());
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn an_empty_history_has_every_view() {
    let sandbox = counted::two_runs();
    sandbox.sh("$MEMPROF export --parquet -o folder; $MEMPROF prune --runs all --db folder");
    let views = history::views(&sandbox, "", &[]);
    let counts = views.iter().map(|(name, _)| format!("(SELECT count(*) FROM {name})"));
    let query = format!("SELECT {} AS total", Vec::from_iter(counts).join(" + "));
    assert_eq!(stock(&sandbox, &query), json!([[0]]));
}

#[test]
#[ignore = "needs DuckDB"]
fn a_gap_in_the_log_is_refused() {
    let sandbox = counted::two_runs();
    sandbox
        .sh("$MEMPROF export --parquet -o folder
        $MEMPROF label add a=b --runs 1 --db folder
        cd folder; rm log/000000000002.parquet
        if duckdb -bail -c '.read views.sql'; then exit 1; fi")
        .says(&["an entry of the log is missing"]);
}

#[test]
#[ignore = "needs DuckDB and sqlite3"]
fn stock_clients_read_counter_runs() {
    let sandbox = counted::two_runs();
    sandbox.sh("$MEMPROF export --parquet -o folder; $MEMPROF ingest folder --db copy.db");
    for query in counted::QUERIES {
        let expected = sandbox.sql(query);
        assert_ne!(expected, json!([]));
        assert_eq!(stock(&sandbox, query), expected, "{query}");
        assert_eq!(rows(&sandbox.sh("sqlite3 -json copy.db < query.sql").stdout), expected);
    }
    assert_eq!(stock(&sandbox, "SELECT count(*) FROM function_costs"), json!([[0]]));
}
