//! What a released version stored opens whole. The archives in `tests/released/` never change.
//!
//! Each has `inputs/`, the warehouse and Parquet folder that were made of them, and another pair
//! from a real program, with the IR of that program after an edit.

use serde_json::json;

use crate::support::{Sandbox, history, project_file};

/// `verify` derives them again, and compares.
#[track_caller]
fn assert_derived_columns_are_filled(sandbox: &Sandbox, db: &str) {
    sandbox.run(&format!("verify --db {db}")).ok();
    sandbox.write(
        "gaps.sql",
        "SELECT count(*) FROM functions WHERE short_name IS NULL
         UNION ALL SELECT count(*) FROM stacks WHERE depth > 0 AND (path IS NULL OR path_id = '0000000000000000')
         UNION ALL SELECT count(*) FROM alloc_sites a JOIN site_frames f USING (run_id, stack_id)
           WHERE f.function = owner AND f.line NOT NULL AND a.line IS NULL",
    );
    let gaps = sandbox.rows(&format!("sql --file gaps.sql --db {db}"));
    assert_eq!(gaps, json!([[0], [0], [0]]), "{db}");
}

fn unpacked(release: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.unpack_release(release, "");
    sandbox.sh("mv inputs/* .");
    sandbox
}

#[test]
fn every_released_format_opens_whole() {
    let releases = project_file("tests/released").read_dir().unwrap().count();
    assert!(releases >= 3);
    for release in 1..=releases {
        let sandbox = unpacked(release);
        history::ingest(&sandbox, "today.db", 1..=10);
        sandbox.run("ingest folder --db copied.db").ok();
        sandbox.run("ingest calls-folder --db calls-copied.db").ok();

        if release < 3 {
            // Those did not store whether a run's time was given.
            let today = rusqlite::Connection::open(sandbox.path("today.db")).unwrap();
            today.execute("UPDATE run SET has_own_time = 0", []).unwrap();
        }
        let expected = history::views(&sandbox, "--db today.db", &["ingest_log"]);
        for db in ["memprof.db", "copied.db"] {
            assert_eq!(history::views(&sandbox, &format!("--db {db}"), &["ingest_log"]), expected);
            for export in [
                "--yaml",
                "--extbinary --runs 7",
                "--extbinary --runs 8..9",
                "--extbinary --runs 10",
            ] {
                sandbox.run(&format!("export {export} --db {db} -o old")).ok();
                sandbox.run(&format!("export {export} --db today.db -o new")).ok();
                assert!(sandbox.read("old") == sandbox.read("new"), "{export} of {db}");
            }
            sandbox.run(&format!("ingest monday --again --binary library --db {db}")).ok();
            sandbox.run(&format!("verify --db {db}")).ok();
        }
        for db in ["calls.db", "calls-copied.db"] {
            assert_derived_columns_are_filled(&sandbox, db);
            let moved = sandbox.run(&format!("undrift --db {db} --to edited --min-matched 100"));
            assert!(moved.ok().without_warning().stdout.contains("paired"));
        }
    }
}

/// That archive also has shared trunks, a heaptrack run with its timeline, and a timer's samples.
#[test]
fn what_only_the_second_release_stores_opens_whole() {
    let sandbox = unpacked(2);
    sandbox.run("ingest more-folder --db copied.db").ok();
    assert_eq!(
        history::views(&sandbox, "--db copied.db", &["ingest_log"]),
        history::views(&sandbox, "--db more.db", &["ingest_log"])
    );
    for db in ["more.db", "copied.db"] {
        assert_derived_columns_are_filled(&sandbox, db);
        // Ten leaves allocate 1 to 10 bytes, below the same 30 calls.
        let top = sandbox.rows(&format!("top --runs 1 --by inclusive --limit 100 --db {db}"));
        let amounts = top.as_array().unwrap().iter().map(|row| row[1].as_u64().unwrap());
        assert_eq!(Vec::from_iter(amounts), [vec![55; 30], (1..=10).rev().collect()].concat());
        assert!(
            sandbox.run(&format!("export --text --runs 3 --db {db}")).ok().stdout.contains("spin")
        );
    }
}

/// That archive also has two counter runs, a run of the recorder, and a timer's samples with their
/// tags. A fifth run was pruned, labels and wrapper patterns were changed, and the folder compacted.
#[test]
fn what_only_the_third_release_stores_opens_whole() {
    let sandbox = unpacked(3);
    sandbox.run("ingest more-folder --db copied.db").ok();
    // A warehouse keeps the names of a pruned run's functions.
    let without = ["ingest_log", "functions"];
    assert_eq!(
        history::views(&sandbox, "--db copied.db", &without),
        history::views(&sandbox, "--db more.db", &without)
    );
    for db in ["more.db", "copied.db", "more-folder"] {
        sandbox.run(&format!("verify --db {db}")).ok();
        let sql = |query: &str| {
            sandbox.write("query.sql", query);
            sandbox.rows(&format!("sql --file query.sql --db {db}"))
        };
        let kinds = json!([[1, "counter"], [2, "counter"], [3, "heap"], [4, "sample"]]);
        assert_eq!(sql("SELECT run_id, kind FROM runs ORDER BY 1"), kinds, "{db}");
        let labels = json!([[2, "bad", "yes"], [2, "release", "0.2"], [4, "perf_rate", "4000Hz"]]);
        assert_eq!(sql("SELECT run_id, key, value FROM run_labels ORDER BY 1, 2"), labels, "{db}");
        // `keep` takes seven blocks of 1,000 bytes through the wrapper `pool_take`.
        let kept = sql("SELECT sum(live_bytes) FROM alloc_sites WHERE owner = 'keep'");
        assert_eq!(kept, json!([[7000]]), "{db}");
        let threads = sql("SELECT DISTINCT value FROM measured_tags WHERE key = 'thread'");
        assert_eq!(threads, json!([["keeps"]]), "{db}");
        // llvm-profdata wrote this sum.
        let counters = sandbox.run(&format!("export --text --runs 1..2 -o - --db {db}")).ok();
        assert_eq!(counters.stdout, sandbox.text("sum.proftext"), "{db}");
    }
}

/// Their alloc sites had a column for each statistic, and a context id in each run.
#[test]
fn unusual_sites_keep_their_values_through_the_upgrade() {
    let sandbox = crate::upgrades::released();
    let old = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    old.execute_batch(
        "UPDATE alloc_site SET
           context_id = CASE (run_id + stack_key) % 3 WHEN 0 THEN NULL WHEN 1 THEN run_id ELSE -1 END,
           alloc_count = CASE stack_key % 3 WHEN 0 THEN NULL WHEN 1 THEN -1 ELSE 5 END,
           num_same_alloc_cpu = CASE stack_key % 4 WHEN 0 THEN NULL WHEN 1 THEN 1 << 63 WHEN 2 THEN 9 END,
           total_access_density = CASE stack_key % 2 WHEN 0 THEN -1 ELSE total_access_density END,
           num_same_dealloc_cpu = 9223372036854775807,
           alloc_timestamp = coalesce(dealloc_timestamp, 0) + stack_key % 3 - 1",
    )
    .unwrap();
    let sites = |db: &rusqlite::Connection| {
        let sql =
            "SELECT json_array(run_id, stack_id, context_id, allocator, alloc_count, min_size,
                     num_same_alloc_cpu, num_same_dealloc_cpu, alloc_timestamp, dealloc_timestamp,
                     total_lifetime_access_density)
                   FROM alloc_sites ORDER BY run_id, stack_id";
        let mut select = db.prepare(sql).unwrap();
        let rows = select.query_map([], |row| row.get::<_, String>(0)).unwrap();
        rows.map(Result::unwrap).collect::<Vec<_>>()
    };
    let before = sites(&old);
    drop(old);
    assert!(before.len() > 12);
    sandbox.run("runs").ok();
    assert_eq!(sites(&rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap()), before);
}
