//! A Parquet folder's views, in a stock DuckDB client.

use serde_json::json;

use crate::support::{Sandbox, counted, history, project_file, rows, shop};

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
    let archive = std::fs::File::open(project_file("tests/released/1.tar.zst")).unwrap();
    sandbox.write("archive.tar", zstd::decode_all(archive).unwrap());
    sandbox.sh("tar xf archive.tar folder; $MEMPROF export --parquet -o folder");
    let filled = "SELECT count(path_id) AS ids, count(line) AS lines FROM alloc_sites";
    assert_eq!(stock(&sandbox, filled), json!([[3 * 5 + 3 * 6, 3 * 5 + 3 * 6]]));
    let with_gaps = "SELECT count(*) FROM stacks WHERE len(string_split(path, ' > ')) <> depth";
    assert_eq!(stock(&sandbox, with_gaps), json!([[0]]));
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
