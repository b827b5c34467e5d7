//! A Parquet folder in place of a warehouse: its questions, its exports and its upkeep.

use serde_json::json;

use crate::parquet::{assert_same_exports, files, unpack_release};
use crate::support::{Sandbox, heap_yaml, history};

fn with_folder() -> Sandbox {
    let sandbox = history::full();
    sandbox.run("export --parquet -o folder").ok();
    sandbox
}

fn runs(sandbox: &Sandbox, db: &str) -> Vec<serde_json::Value> {
    sandbox.rows(&format!("runs --db {db}")).as_array().unwrap().clone()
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
fn a_batch_has_64_runs_and_only_the_tables_with_rows() {
    let sandbox = Sandbox::new();
    for number in 1..=70 {
        let statistics = format!("AllocCount: 1, TotalSize: {number}");
        sandbox.write(&format!("in{number}"), heap_yaml(&[("main>f", &statistics)]));
    }
    sandbox.sh("$MEMPROF ingest in*; $MEMPROF export --parquet -o folder");
    assert_eq!(files(&sandbox, "folder/batches/*/run.parquet").len(), 2);
    assert!(files(&sandbox, "folder/*/*/*").iter().all(|file| !file.contains("sample")));
    sandbox.run("compact --db folder").ok().says(&["2 before, 2 now"]);
    sandbox.run("ingest folder --db back.db").ok();
    assert_eq!(sandbox.rows("top --db back.db")[0][1], json!(70 * 71 / 2));
}

#[test]
fn an_export_only_adds_files_and_none_if_nothing_has_changed() {
    let sandbox = history::full();
    let listing = || sandbox.sh("find folder -type f -printf '%p %i %T@\\n' | sort").stdout;
    sandbox.run("export --parquet -o folder --runs 1..3").ok();
    let first = listing();
    sandbox.sh("$MEMPROF label add a=b --runs 1; $MEMPROF prune --runs 2; $MEMPROF wrappers add f");
    let said = ["7 of them new", "Removed 1 run", "Changed 1 label", "Changed 1 wrapper pattern"];
    sandbox.run("export --parquet -o folder").ok().says(&said);
    let second = listing();
    assert!(first.lines().all(|file| second.contains(file)));
    sandbox.run("export --parquet -o folder").ok().says(&[" 0 of them new"]);
    assert_eq!(listing(), second);
}

#[test]
fn changes_travel_both_ways_and_the_later_one_wins() {
    let sandbox = with_folder();
    sandbox.run("ingest folder --db central.db").ok();
    sandbox.sh("$MEMPROF label add verdict=worse --runs 1
        $MEMPROF label add verdict=bad --runs 1 --db central.db
        $MEMPROF prune --runs 2 --db central.db
        $MEMPROF label add seen=yes --runs 3 --db folder
        $MEMPROF wrappers add 'pool_*' --db folder
        $MEMPROF export --parquet -o folder --db central.db");
    sandbox.run("export --parquet -o folder").ok().says(&["left out 1 run", "--again"]);
    let said = ["Removed 1 run", "Changed 2 labels", "Changed 1 wrapper pattern"];
    sandbox.run("ingest folder").ok().says(&said);
    sandbox.run("ingest folder --db central.db").ok();
    for db in ["memprof.db", "central.db", "folder"] {
        assert_eq!(runs(&sandbox, db), runs(&sandbox, "folder"));
        assert_eq!(sandbox.rows(&format!("runs --runs verdict=bad --db {db}"))[0][0], 1);
        assert!(sandbox.run(&format!("wrappers --db {db}")).ok().stdout.contains("pool_*"));
    }
    assert_eq!(runs(&sandbox, "folder").len(), 9);

    sandbox.run("wrappers remove pool_* --db folder").ok();
    sandbox.run("wrappers remove pool_* --db folder").fails(&["no pattern"]);
    // The last removal travels too, both from an empty warehouse and from an empty folder.
    sandbox.sh("$MEMPROF prune --runs all; $MEMPROF export --parquet -o folder");
    sandbox.run("ingest folder --db central.db").ok().says(&["Removed 9 runs"]);
    assert!(!sandbox.run("wrappers --db central.db").ok().stdout.contains("pool_*"));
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
    sandbox.run("compact --grace 0 --db folder").ok().says(&["Freed"]);
    assert_eq!(files(&sandbox, "folder/batches/*").len(), 1);
    assert_same_exports(&sandbox, "folder");
    sandbox.run("label remove tiers --runs all --db folder").fails(&["`tiers`", "`tier`"]);

    sandbox.run("prune --runs all --db folder").ok();
    sandbox.run("export --parquet -o folder").ok().says(&[" 0 of them new", "left out 6 runs"]);
    sandbox.run("export --parquet -o folder --again").ok().says(&["6 of them new"]);
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
}

#[test]
fn replaced_files_stay_for_the_time_of_grace() {
    let sandbox = with_folder();
    let before = files(&sandbox, "folder/{batches/*,log}/*");
    sandbox.write("folder/batches/batch=000000000002-0123456789abcdef/run.parquet", "killed");
    sandbox.write("folder/batches/batch=copied/run.parquet", "another's");
    sandbox.sh("$MEMPROF prune --runs 1; $MEMPROF export --parquet -o folder");
    sandbox.run("compact --db folder").ok().says(&["1 before, 1 now", "--grace"]);
    assert!(before.iter().all(|file| sandbox.path(file).exists()));
    assert_eq!(files(&sandbox, "folder/batches/*").len(), 4);

    sandbox.run("compact --grace 0s --db folder").ok().says(&["Freed", "warning", "batch=copied"]);
    assert!(before.iter().all(|file| !sandbox.path(file).exists()));
    assert_eq!(files(&sandbox, "folder/batches/*").len(), 2);
    assert_eq!(files(&sandbox, "folder/{log,index}/*").len(), 2);
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
    sandbox.run("verify --db folder").ok();
    sandbox.run("compact --grace soon --db folder").fails(&["7d"]);
}

#[test]
fn a_released_folder_is_compacted_whole() {
    let sandbox = Sandbox::new();
    unpack_release(&sandbox);
    sandbox.run("compact --grace 0 --db released/folder").ok().says(&["10 before, 1 now"]);
    assert_eq!(files(&sandbox, "released/folder/*/*=*").len(), 1);
    sandbox.run("ingest released/folder").ok();
    assert_eq!(
        history::views(&sandbox, "", &["ingest_log"]),
        history::views(&sandbox, "--db released/memprof.db", &["ingest_log"])
    );
    sandbox.run("compact").fails(&["no Parquet folder"]);
}

#[test]
fn a_writer_does_not_wait_for_an_entry_that_is_no_file() {
    let sandbox = with_folder();
    sandbox.sh("mkdir folder/log/000000000003.parquet");
    sandbox.run("label add a=b --runs 1 --db folder").fails(&["000000000003.parquet", "no file"]);
}

#[test]
fn an_export_spares_views_that_are_not_its_own() {
    let sandbox = history::full();
    sandbox.write("views.sql", "CREATE VIEW mine AS SELECT 1;");
    sandbox.run("export --parquet -o .").fails(&["views.sql", "overwritten"]);
    assert_eq!(sandbox.text("views.sql"), "CREATE VIEW mine AS SELECT 1;");
}

#[test]
fn a_damaged_batch_is_not_rewritten_but_can_be_replaced() {
    let sandbox = with_folder();
    let before = files(&sandbox, "folder/batches/*/calls.parquet");
    crate::parquet::flip(&sandbox, &before[0], 30);
    sandbox.run("prune --runs 1 --db folder").ok();
    sandbox.run("compact --grace 0 --db folder").fails(&[&before[0], "checksum"]);
    assert_eq!(files(&sandbox, "folder/batches/*/calls.parquet"), before);

    assert!(sandbox.run("verify --db folder").stdout.starts_with("runs 2..10: "));
    sandbox.run("export --parquet --again -o folder").ok().says(&["10 of them new"]);
    sandbox.sh("$MEMPROF compact --grace 0 --db folder; $MEMPROF verify --db folder");
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
}

#[test]
fn writers_compactions_and_readers_run_at_once() {
    let sandbox = history::full();
    sandbox.sh("$MEMPROF export --parquet --runs 1 -o folder
        for run in 2 3 4 5 6 7 8 9 10; do
            $MEMPROF export --parquet --runs 1..$run -o folder & jobs=\"${jobs:-} $!\"
            $MEMPROF compact --grace 0 --db folder & jobs=\"$jobs $!\"
            $MEMPROF ingest folder --db $run.db & jobs=\"$jobs $!\"
        done
        for job in $jobs; do wait $job; done");
    assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"));
    assert_same_exports(&sandbox, "folder");
}

#[test]
fn a_killed_compaction_loses_no_run() {
    let sandbox = history::full();
    sandbox.sh(
        "for runs in 1..3 4..6 7..10; do $MEMPROF export --parquet --runs $runs -o whole; done
        for db in memprof.db whole; do $MEMPROF prune --runs 3..4 --db $db; done
        cp -r whole folder",
    );
    let start = std::time::Instant::now();
    sandbox.run("compact --grace 0 --db folder").ok();
    let seconds = start.elapsed().as_secs_f64();
    for step in 1..=12 {
        let delay = seconds * f64::from(step) / 12.0;
        sandbox.sh(&format!(
            "rm -r folder; cp -r whole folder
             timeout -s KILL {delay} $MEMPROF compact --grace 0 --db folder || true
             $MEMPROF verify --db folder"
        ));
        sandbox.run("compact --grace 0 --db folder").ok().without_warning().says(&["1 now"]);
        assert_eq!(runs(&sandbox, "folder"), runs(&sandbox, "memprof.db"), "after {delay} s");
    }
}
