//! Commands that read a Parquet folder through its cache.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::support::server::Server;
use crate::support::{Sandbox, counted, heap_yaml, history, page, shop, tagged};

fn export(sandbox: Sandbox) -> Sandbox {
    sandbox.run("export --parquet -o folder").ok();
    sandbox
}

/// Each question is asked with an empty cache, and with one that has what the earlier ones fetched.
fn assert_same_answers(sandbox: &Sandbox, questions: &[&str]) {
    for question in questions {
        let ask = |settings: &str| {
            let script = format!(
                "{settings} $MEMPROF {question} >answer; cksum <answer; head -c 2000 answer | tr -cd '[:print:]'"
            );
            sandbox.sh(&script).stdout
        };
        let expected = ask("");
        assert!(!sandbox.read("answer").is_empty(), "{question}");
        assert_eq!(
            ask("rm -rf cold; MEMPROF_CACHE=cold MEMPROF_DB=folder"),
            expected,
            "{question}"
        );
        assert_eq!(ask("MEMPROF_DB=folder"), expected, "{question}");
    }
}

/// Stores and exports a run in which `function` allocates `size` bytes. It gets a batch of its own.
fn add_run(sandbox: &Sandbox, function: &str, size: u64, labels: &str) {
    let site = format!("AllocCount: 1, TotalSize: {size}");
    sandbox.write("profile", heap_yaml(&[(&format!("main>{function}"), &site)]));
    sandbox.sh(&format!("$MEMPROF ingest profile {labels}; $MEMPROF export --parquet -o folder"));
}

/// Runs 1 to 3 have 100, 200 and 300 bytes.
fn three_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    add_run(&sandbox, "old", 100, "--label branch=main");
    add_run(&sandbox, "f", 200, "--label branch=main");
    add_run(&sandbox, "f", 300, "--label branch=topic");
    sandbox
}

fn cached_warehouse(sandbox: &Sandbox) -> PathBuf {
    let mut caches = sandbox.path(".cache/memprof-db").read_dir().unwrap();
    caches.next().unwrap().unwrap().path().join("data/warehouse.db")
}

/// The runs that a command fetches into an empty cache.
fn fetched_by(sandbox: &Sandbox, command: &str) -> Vec<i64> {
    sandbox.sh(&format!("rm -rf .cache; $MEMPROF {command} --db folder"));
    let db = rusqlite::Connection::open(cached_warehouse(sandbox)).unwrap();
    let mut select = db.prepare("SELECT DISTINCT run_id FROM alloc_site ORDER BY 1").unwrap();
    select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn total(sandbox: &Sandbox) -> serde_json::Value {
    let sql = "SELECT sum(total_size) FROM alloc_sites";
    let ran = sandbox.run_args(&["sql", sql, "--db", "folder", "--format", "json"], b"").ok();
    crate::support::rows(&ran.stdout)[0][0].clone()
}

#[test]
fn every_command_answers_as_the_warehouse_does() {
    let sandbox = export(shop::history());
    assert_same_answers(
        &sandbox,
        &[
            "runs",
            "top --runs 6 --by file",
            "top --runs commit=a1 --by context",
            "top --runs kind=sample",
            "diff commit=a1 commit=b2,kind=heap",
            "diff 1 4 --function main",
            "check 1 4 --max-growth 9000% --min-change 1GiB --format markdown",
            "trend --runs kind=heap",
            "trend main --runs 2..5",
            "annotate main --runs 5",
            "hints --runs 4 --contexts --format json",
            "hints --runs 4 --explain main",
            "overlap 1 4",
            "query churn --runs 3",
            "query diff --param old=2 --param new=5",
            "sql 'SELECT run_id, count(*) FROM stack_frames JOIN alloc_sites USING (stack_id) GROUP BY 1'",
            "export --yaml --runs 4..6",
            "export --yaml --runs 1..3 --query decay",
            "export --text --runs 7",
            "wrappers",
        ],
    );
    sandbox.sh("$MEMPROF export --indexed --runs 4..5 -o first --manifest made.json
        rm -r .cache; $MEMPROF export --from-manifest made.json -o second --db folder
        cmp first second
        rm -r .cache; $MEMPROF export --parquet --runs 2 -o other --db folder");
    assert_eq!(sandbox.rows("top --db other"), sandbox.rows("top --runs 2"));
    // The page lists its frames in the order in which they were stored.
    sandbox.sh("rm -r .cache");
    assert_eq!(page::totals(&sandbox, "2 5 --db folder"), page::totals(&sandbox, "2 5"));
    sandbox.run("verify --db folder").ok().says(&["sound"]);
}

#[test]
fn counters_measures_and_tags_answer_as_in_the_warehouse() {
    let questions = ["runs", "trend", "top --runs 2", "diff 1 2", "overlap 1 2"];
    let counters = export(counted::two_runs());
    assert_same_answers(&counters, &questions);
    assert_same_answers(&counters, &["undrift --runs 1 --to second"]);
    assert_same_answers(
        &export(tagged::history()),
        &["runs", "trend --measure cpu", "diff previous latest", "top --runs 1 --tag tenant=y"],
    );
}

#[test]
fn runs_that_are_fetched_out_of_order_give_the_views_of_the_warehouse() {
    let sandbox = export(history::full());
    for run in [10, 6, 9, 3, 1] {
        sandbox.run(&format!("top --runs {run} --db folder")).ok();
    }
    assert_eq!(
        history::views(&sandbox, "--db folder", &["ingest_log"]),
        history::views(&sandbox, "", &["ingest_log"])
    );
}

#[test]
fn named_queries_read_only_the_runs_that_they_are_given() {
    let sandbox = export(shop::history());
    let mut compared = 0;
    for row in sandbox.rows("query").as_array().unwrap() {
        let [name, parameters] = [0, 1].map(|column| row[column].as_str().unwrap());
        let runs =
            if parameters.contains("old") { "--param old=2 --param new=5" } else { "--runs 5" };
        let expected = sandbox.run(&format!("query {name} {runs}")).stdout;
        sandbox.sh("rm -rf .cache");
        assert_eq!(
            sandbox.run(&format!("query {name} {runs} --db folder")).stdout,
            expected,
            "{name}"
        );
        compared += usize::from(!expected.is_empty());
    }
    assert!(compared > 15, "{compared}");
}

#[test]
fn a_command_fetches_only_the_runs_that_it_needs() {
    let sandbox = three_runs();
    let sum = "SELECT sum(total_size) FROM alloc_sites WHERE run_id IN (SELECT run_id FROM selected_runs)";
    for (command, runs) in [
        ("runs", &[][..]),
        ("trend", &[]),
        ("wrappers", &[]),
        ("sql 'SELECT * FROM heap_totals'", &[]),
        ("top", &[3]),
        ("check branch=main,latest branch=topic --max-growth 60%", &[2, 3]),
        ("trend main --runs 1..2", &[1, 2]),
        ("export --yaml --runs 2 --query decay", &[2]),
        ("query top --runs 1", &[1]),
        (&format!("sql --runs 2 '{sum}'"), &[2]),
        (&format!("sql --runs 2 '{sum} OR run_id = 1'"), &[1, 2, 3]),
        // Only run 1 has that function.
        ("diff 2 3 --ignore old", &[1, 2, 3]),
    ] {
        assert_eq!(fetched_by(&sandbox, command), runs, "{command}");
    }

    assert_eq!(fetched_by(&sandbox, "diff 2 3"), [2, 3]);
    sandbox.sh("rm -r folder/batches");
    for command in ["runs", "trend", "diff 2 3"] {
        assert_eq!(sandbox.rows(&format!("{command} --db folder")), sandbox.rows(command));
    }
    sandbox.run("diff 1 3 --db folder").fails(&["batches"]);
}

#[test]
fn the_cache_follows_labels_removals_and_wrappers() {
    let sandbox = three_runs();
    assert_eq!(total(&sandbox), 600);
    for change in
        ["label add branch=other --runs 2", "wrappers add f", "prune --runs 1", "wrappers remove f"]
    {
        sandbox.run(change).ok();
        sandbox.run(&format!("{change} --db folder")).ok();
        for question in ["runs", "top --runs all", "wrappers"] {
            assert_eq!(
                sandbox.rows(&format!("{question} --db folder")),
                sandbox.rows(question),
                "{change}"
            );
        }
    }
    sandbox.run("compact --db folder").ok();
    assert_eq!(total(&sandbox), 500);
}

#[test]
fn a_new_folder_another_release_or_damage_start_the_cache_afresh() {
    let sandbox = three_runs();
    assert_eq!(total(&sandbox), 600);
    let file = cached_warehouse(&sandbox);
    let mode = file.ancestors().nth(2).unwrap().metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);

    let db = rusqlite::Connection::open(&file).unwrap();
    db.execute("UPDATE alloc_site SET total_size = 1", []).unwrap();
    drop(db);
    assert_eq!(total(&sandbox), 600);
    for name in ["data/warehouse.db", "data/format", "state.parquet"] {
        sandbox.sh(&format!("for file in .cache/memprof-db/*/{name}; do echo other >$file; done"));
        assert_eq!(total(&sandbox), 600, "{name}");
    }
    sandbox
        .run_args(&["sql", "DELETE FROM alloc_site", "--db", "folder"], b"")
        .fails(&["read-only"]);

    sandbox.sh("rm -r folder memprof.db");
    for size in 1..=4 {
        add_run(&sandbox, "g", size, "");
    }
    assert_eq!(total(&sandbox), 10);
    assert_same_answers(&sandbox, &["sql 'SELECT function FROM functions ORDER BY 1'"]);
    // A file stands where the cache would be.
    sandbox.sh("rm -r .cache; touch .cache");
    assert_eq!(total(&sandbox), 10);
}

#[test]
fn processes_share_a_cache_and_a_kill_leaves_it_sound() {
    let sandbox = export(shop::history());
    sandbox.sh("for run in 1 2 3 4 5 6; do
            timeout -s KILL 0.$run $MEMPROF export --yaml --runs 1..$run --db folder >/dev/null &
            $MEMPROF top --runs $run --db folder >top$run & jobs=\"${jobs:-} $!\"
        done
        for job in $jobs; do wait $job; done; wait
        for run in 1 2 3 4 5 6; do $MEMPROF top --runs $run | cmp - top$run; done");
    assert_same_answers(&sandbox, &["export --yaml --runs 1..6"]);
}

#[test]
fn the_explorer_shows_runs_that_arrive_later() {
    let sandbox = three_runs();
    let server = Server::start(&sandbox, "--db folder");
    let total = || {
        let sql = json!({ "sql": "SELECT sum(total_size) FROM alloc_sites" });
        server.ask("sql", sql)["table"]["rows"][0][0].clone()
    };
    assert_eq!(total(), 600);
    add_run(&sandbox, "f", 400, "");
    assert_eq!(total(), 1000);
}

#[test]
fn a_gate_without_selectors_compares_its_own_commit_with_main() {
    let sandbox = Sandbox::new();
    let commit = || {
        let script =
            "git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a
                      git rev-parse HEAD";
        format!("--label commit={}", sandbox.sh(script).stdout.trim())
    };
    let gate = || sandbox.run("check --max-growth 10% --db folder");
    add_run(&sandbox, "f", 100, &format!("{} --label branch=topic", commit()));
    gate().fails(&["no baseline yet"]);
    add_run(&sandbox, "f", 200, &format!("{} --label branch=main", commit()));
    gate().fails(&["record a baseline first"]);
    add_run(&sandbox, "f", 201, &commit());
    add_run(&sandbox, "f", 900, "--label commit=another --label branch=topic");
    gate().ok().says(&["Check passed"]);
    sandbox.run("check 2 --max-growth 10% --db folder").fails(&["NEW"]);
}

#[test]
fn runs_are_not_stored_straight_into_a_folder() {
    let sandbox = three_runs();
    for command in ["ingest --db folder profile", "record --db folder -- true"] {
        sandbox.run(command).fails(&["export --parquet --db memprof.db -o folder"]);
    }
}
