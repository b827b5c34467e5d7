//! DuckDB reads a warehouse where it is. These tests need the feature `duckdb`.

use memprof_db::{Session, Table};
use serde_json::{Value, json};

use crate::parquet::one_run;
use crate::support::{Sandbox, heap_yaml, history};

fn rows(sandbox: &Sandbox, sql: &str) -> Value {
    sandbox.write("query.sql", sql);
    sandbox.rows("sql --engine duckdb --file query.sql")
}

/// Run `n` has one site, of `n` bytes.
fn numbered_runs(count: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    let names = Vec::from_iter((1..=count).map(|number| format!("{number:03}")));
    for (number, name) in (1..).zip(&names) {
        sandbox.write(name, heap_yaml(&[("main>f", &format!("TotalSize: {number}"))]));
    }
    sandbox.run(&format!("ingest {}", names.join(" "))).ok();
    sandbox
}

#[test]
fn only_the_runs_that_are_asked_for_are_read() {
    let sandbox = numbered_runs(100);
    sandbox.run("prune --runs 9..11").ok();
    let sql = "SELECT count(*), sum(total_size) FROM alloc_sites WHERE run_id = total_size";
    assert_eq!(rows(&sandbox, sql), json!([[97, 5050 - 30]]));
    for run in [1, 8, 12, 32, 64, 100] {
        let select = format!("CREATE TEMP TABLE chosen AS SELECT {run}::BIGINT AS run_id;");
        for filter in [format!("= {run}"), "IN (FROM chosen)".to_owned()] {
            let sql = format!("SELECT sum(total_size) FROM alloc_sites WHERE run_id {filter}");
            assert_eq!(rows(&sandbox, &format!("{select} {sql}")), json!([[run]]));
            let plan = rows(&sandbox, &format!("{select} EXPLAIN (FORMAT json) {sql}"));
            let scans = plan[0][1].as_str().unwrap().matches(r#""Function": "_SCAN""#).count();
            assert_eq!(scans, 1, "run {run} {filter}");
        }
    }
}

#[test]
fn a_run_of_several_pages_is_read_whole() {
    const SITES: u64 = (1 << 14) + 100;
    let sandbox = Sandbox::new();
    let sites = (1..=SITES).map(|n| (format!("main>f{}:{n}", n % 2), format!("TotalSize: {n}")));
    let sites = Vec::from_iter(sites);
    sandbox.write("in", heap_yaml(&Vec::from_iter(sites.iter().map(|(a, b)| (&**a, &**b)))));
    sandbox.run("ingest in").ok();
    let half = SITES / 2;
    assert_eq!(
        rows(&sandbox, "SELECT owner, sum(total_size) FROM alloc_sites GROUP BY 1 ORDER BY 1"),
        json!([["f0", half * (half + 1)], ["f1", half * half]])
    );
    assert_eq!(
        rows(&sandbox, "SELECT path, count(DISTINCT stack_id) FROM stacks GROUP BY 1 ORDER BY 1"),
        json!([["main > f0", half], ["main > f1", half]])
    );
}

#[test]
fn a_session_keeps_its_snapshot_beside_an_ingest_and_a_prune() {
    let sandbox = numbered_runs(3);
    let session = Session::duckdb(sandbox.path("memprof.db")).unwrap();
    sandbox.write("new", heap_yaml(&[("main>g", "TotalSize: 100")]));
    sandbox.sh("$MEMPROF ingest new; $MEMPROF wrappers add f; $MEMPROF prune --runs 1..2");
    let sql = "SELECT owner, sum(total_size) FROM alloc_sites GROUP BY 1 ORDER BY 1";
    let mut table = Table::default();
    session.sql(sql, &mut table).unwrap();
    assert_eq!(table.rows, [[memprof_db::Value::Text("f".into()), memprof_db::Value::Integer(6)]]);
    assert_eq!(rows(&sandbox, sql), json!([["g", 100], ["main", 3]]));
}

#[test]
fn nothing_is_written_and_an_earlier_releases_cache_is_removed() {
    let sandbox = one_run();
    let listing = || sandbox.sh("ls -d memprof.db*").stdout;
    let sql = "SELECT total_size FROM alloc_sites";
    sandbox.sh("$MEMPROF export --parquet -o copy; mv copy memprof.db.duckdb-cache");
    sandbox.run("ingest memprof.db.duckdb-cache").fails(&["DuckDB's partial copy"]);
    assert_eq!(rows(&sandbox, sql), json!([[48]]));
    assert_eq!(listing(), "memprof.db\n");

    sandbox.sh("mkdir memprof.db.duckdb-cache; echo mine >memprof.db.duckdb-cache/notes");
    assert_eq!(rows(&sandbox, sql), json!([[48]]));
    assert_eq!(sandbox.text("memprof.db.duckdb-cache/notes"), "mine\n");
}

#[test]
fn a_read_only_warehouse_is_read() {
    let sandbox = one_run();
    sandbox.sh("mkdir place; mv memprof.db place; chmod -R a-w place");
    let sql = "SELECT total_size FROM alloc_sites";
    let args = ["sql", "--engine=duckdb", "--db=place/memprof.db", "--format=csv", sql];
    assert_eq!(sandbox.run_unprivileged(&args).ok().stdout, "total_size\n48\n");
    assert_eq!(sandbox.sh("ls place; chmod -R u+w place").stdout, "memprof.db\n");
}

#[test]
fn stack_matches_is_as_in_sqlite_also_in_a_folder() {
    let sandbox = history::full();
    sandbox.run("export --parquet -o folder").ok();
    sandbox.write(
        "matches.sql",
        "WITH patterns(pattern) AS (VALUES ('main'), ('main > f'), ('f > main'), ('absent'), (NULL))
         SELECT coalesce(pattern, ''), stack_id, stack_matches(stack_id, pattern)
         FROM patterns, stacks ORDER BY 1, 2",
    );
    let expected = sandbox.rows("sql --file matches.sql");
    for verdict in [json!(0), json!(1), json!(null)] {
        assert!(expected.as_array().unwrap().iter().any(|row| row[2] == verdict));
    }
    for db in ["memprof.db", "folder"] {
        let line = format!("sql --engine duckdb --db {db}");
        assert_eq!(sandbox.rows(&format!("{line} --file matches.sql")), expected, "{db}");
        sandbox.write("bad.sql", "SELECT stack_matches(stack_id, '((') FROM stack_frames");
        sandbox.run(&format!("{line} --file bad.sql")).fails(&["no regular expression"]);
    }
}
