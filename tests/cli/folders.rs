//! A Parquet folder in place of a warehouse: its questions, its exports and its upkeep.

use serde_json::json;

use crate::parquet::{assert_same_exports, files, unpack_release};
use crate::support::{Sandbox, heap_yaml, history};

fn with_folder() -> Sandbox {
    let sandbox = history::full();
    sandbox.run("export --parquet -o folder").ok();
    sandbox
}

/// Leaves out the numbers, which in a folder have no gaps.
fn runs(sandbox: &Sandbox, db: &str) -> Vec<Vec<serde_json::Value>> {
    let rows = sandbox.rows(&format!("runs --db {db}"));
    rows.as_array().unwrap().iter().map(|row| row.as_array().unwrap()[1..].to_vec()).collect()
}

#[test]
fn questions_and_exports_get_the_answers_of_the_warehouse() {
    let sandbox = with_folder();
    for question in [
        "runs",
        "top --runs 2..3 --by file",
        "top --runs latest,kind=heap --by context",
        "diff 1 2..3",
        "diff 1 2..3 --function main",
        "diff 8 9 --by inclusive",
        "trend --runs kind=sample",
        "trend main --runs 1..3",
    ] {
        let expected = sandbox.rows(question);
        assert_ne!(expected, json!([]), "{question}");
        assert_eq!(sandbox.rows(&format!("{question} --db folder")), expected, "{question}");
    }
    // DuckDB knows no heaviest line, which is the last column.
    let top = |db| sandbox.run(&format!("top --runs 1..3 --format csv --db {db}")).ok().stdout;
    let without_lines = |db| {
        Vec::from_iter(top(db).lines().map(|line| line.rsplit_once(',').unwrap().0.to_owned()))
    };
    assert_eq!(without_lines("folder"), without_lines("memprof.db"));

    assert_same_exports(&sandbox, "folder");
    sandbox.write(
        "larger.sql",
        "SELECT run_id, stack_id FROM alloc_sites
        WHERE total_size > (SELECT min(total_size) FROM alloc_sites WHERE run_id = 1)",
    );
    let export = "export --yaml --runs 2 --sql-file larger.sql";
    let expected = sandbox.run(export).ok().stdout;
    assert!(expected.contains("AllocSites"));
    assert_eq!(sandbox.run(&format!("{export} --db folder")).ok().stdout, expected);
    sandbox.run("top --runs 99 --db folder").fails(&["matches `99`"]);
}

#[test]
fn many_runs_take_a_file_for_each_table() {
    let sandbox = Sandbox::new();
    for number in 1..=60 {
        let statistics = format!("AllocCount: 1, TotalSize: {number}");
        sandbox.write(&format!("in{number}"), heap_yaml(&[("main>f", &statistics)]));
    }
    sandbox.sh("$MEMPROF ingest in*; $MEMPROF export --parquet -o folder");
    assert_eq!(files(&sandbox, "folder/*/*/*").len(), 18);
    sandbox.run("ingest folder --db back.db").ok();
    assert_eq!(sandbox.rows("top --db back.db")[0][1], json!(60 * 61 / 2));
}

#[test]
fn prune_and_labels_do_what_they_do_to_a_warehouse() {
    let sandbox = with_folder();
    for change in [
        "label add tier=gold note=a=b --runs 2..5",
        "label remove tier --runs 3",
        "label remove note=a=b --runs 1..4",
        "prune --runs 10 --runs 7 --dry-run",
        "prune --runs 10 --runs 7",
        "prune --keep-last 1 --per tier",
        "prune --keep-last 100",
    ] {
        let expected = sandbox.run(change).ok().stdout;
        assert_eq!(sandbox.run(&format!("{change} --db folder")).ok().stdout, expected);
        assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"), "{change}");
    }
    assert_eq!(runs(&sandbox, "folder").len(), 10 - 2 - 2);
    assert_eq!(files(&sandbox, "folder/*/*/*").len(), 18);
    assert_same_exports(&sandbox, "folder");
    sandbox.run("label remove tiers --runs all --db folder").fails(&["`tiers`", "`tier`"]);

    sandbox.run("prune --runs all --db folder").ok();
    sandbox.run("export --parquet -o folder").ok().says(&["6 of them new"]);
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
}

#[test]
fn no_file_is_deleted_beside_a_reader() {
    let sandbox = with_folder();
    let before = files(&sandbox, "folder/batches/*/*");
    let reader = std::fs::File::open(sandbox.path("folder")).unwrap();
    reader.lock_shared().unwrap();
    for left in [9, 8] {
        sandbox.run("prune --runs 1 --db folder").ok().says(&["being read"]);
        assert_eq!(runs(&sandbox, "folder").len(), left);
    }
    assert!(before.iter().all(|file| sandbox.path(file).exists()));
    // A pruned run may come back while its old files are still there.
    sandbox.run("export --parquet -o folder").ok().says(&["2 of them new"]);

    reader.unlock().unwrap();
    sandbox.run("compact --db folder").ok().without_warning().says(&["2 before, 1 now"]);
    assert_eq!(files(&sandbox, "folder/*/*/*").len(), 18);
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
}

#[test]
fn a_released_folder_is_compacted_whole() {
    let sandbox = Sandbox::new();
    unpack_release(&sandbox);
    sandbox.run("compact --db released/folder").ok().says(&["10 before, 1 now"]);
    assert_eq!(files(&sandbox, "released/folder/*/*/*").len(), 18);
    sandbox.run("ingest released/folder").ok();
    assert_eq!(
        history::views(&sandbox, "", &["ingest_log"]),
        history::views(&sandbox, "--db released/memprof.db", &["ingest_log"])
    );
    sandbox.run("compact").fails(&["no Parquet folder"]);
}

#[test]
fn an_export_spares_views_that_are_not_its_own() {
    let sandbox = history::full();
    sandbox.write("views.sql", "CREATE VIEW mine AS SELECT 1;");
    sandbox.run("export --parquet -o .").fails(&["views.sql", "overwritten"]);
    assert_eq!(sandbox.text("views.sql"), "CREATE VIEW mine AS SELECT 1;");
}

#[test]
fn a_damaged_batch_is_not_rewritten() {
    let sandbox = with_folder();
    let before = files(&sandbox, "folder/batches/*/calls.parquet");
    crate::parquet::flip(&sandbox, &before[0], 30);
    sandbox.run("prune --runs 1 --db folder").fails(&[&before[0], "checksum"]);
    assert_eq!(files(&sandbox, "folder/batches/*/calls.parquet"), before);
}

#[test]
fn writers_compactions_and_readers_run_at_once() {
    let sandbox = history::full();
    sandbox.sh("$MEMPROF export --parquet --runs 1 -o folder
        for run in 2 3 4 5 6 7 8 9 10; do
            $MEMPROF export --parquet --runs 1..$run -o folder & jobs=\"${jobs:-} $!\"
            $MEMPROF compact --db folder & jobs=\"$jobs $!\"
            $MEMPROF ingest folder --db $run.db & jobs=\"$jobs $!\"
        done
        for job in $jobs; do wait $job; done");
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
    assert_same_exports(&sandbox, "folder");
}

#[test]
fn a_killed_prune_loses_no_other_run() {
    let sandbox = history::full();
    let all = runs(&sandbox, "memprof.db");
    sandbox.sh(
        "for runs in 1..3 4..6 7..10; do $MEMPROF export --parquet --runs $runs -o whole; done",
    );
    sandbox.sh("cp -r whole folder");
    let start = std::time::Instant::now();
    sandbox.run("prune --runs 3..4 --db folder").ok();
    let seconds = start.elapsed().as_secs_f64();
    let pruned = [&all[..2], &all[4..]].concat();
    for step in 1..=12 {
        let delay = seconds * f64::from(step) / 12.0;
        sandbox.sh(&format!(
            "rm -r folder; cp -r whole folder
             timeout -s KILL {delay} $MEMPROF prune --runs 3..4 --db folder || true"
        ));
        let found = runs(&sandbox, "folder");
        assert!(found == all || found == pruned, "after {delay} s");
        sandbox.run("compact --db folder").ok();
        assert_eq!(runs(&sandbox, "folder"), found);
    }
}
