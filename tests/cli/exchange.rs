//! `ingest other.db`, and the labels, removals and wrapper patterns that come with the runs.

use serde_json::{Value, json};

use crate::support::{Sandbox, counted, heap_yaml, history, measured, tagged};

/// With the profiles `1` to `4`, in which `pool` allocates that many bytes for `main`.
fn profiles() -> Sandbox {
    let sandbox = Sandbox::new();
    for size in 1..=4 {
        let yaml = heap_yaml(&[("main>pool", &format!("AllocCount: 1, TotalSize: {size}"))]);
        sandbox.write(&size.to_string(), yaml);
    }
    sandbox
}

fn ask(sandbox: &Sandbox, db: &str, sql: &str) -> Value {
    let ran = sandbox.run_args(&["sql", "--db", db, "--format", "json", sql], b"");
    crate::support::rows(&ran.ok().stdout)
}

/// The size, the owner and the labels of each run, by size.
fn runs(sandbox: &Sandbox, db: &str) -> Value {
    let sql = "SELECT total_size, owner,
                 (SELECT group_concat(key || '=' || value, ' ' ORDER BY key) FROM run_labels l
                  WHERE l.run_id = a.run_id) AS labels
               FROM alloc_sites a ORDER BY 1, 3";
    ask(sandbox, db, sql)
}

#[track_caller]
fn assert_is_copied_whole(sandbox: &Sandbox, db: &str) {
    let before = sandbox.read(db);
    let copy = format!("copy-of-{db}");
    sandbox.run(&format!("ingest {db} --db {copy}")).ok();
    sandbox.run(&format!("ingest {db} --db {copy}")).ok().says(&["Ingested 0 runs"]);
    assert!(sandbox.read(db) == before, "{db} was changed");
    assert!(!sandbox.path(&format!("{db}-wal")).exists());
    sandbox.run(&format!("verify --db {copy}")).ok();
    assert_eq!(
        history::views(sandbox, &format!("--db {copy}"), &["ingest_log"]),
        history::views(sandbox, &format!("--db {db}"), &["ingest_log"]),
        "{db}"
    );
}

#[test]
fn runs_of_every_kind_come_whole() {
    for sandbox in [history::full(), counted::two_runs(), measured::warehouse(), tagged::history()]
    {
        assert_is_copied_whole(&sandbox, "memprof.db");
    }
}

#[test]
fn released_warehouses_come_whole_and_are_not_upgraded() {
    for (archive, warehouses) in
        [(1, &["memprof.db", "calls.db"][..]), (2, &["memprof.db", "calls.db", "more.db"])]
    {
        let sandbox = Sandbox::new();
        sandbox.unpack_release(archive, "");
        for db in warehouses {
            assert_is_copied_whole(&sandbox, db);
        }
    }
}

#[test]
fn a_warehouse_is_read_while_it_is_written_or_read_only() {
    let sandbox = profiles();
    sandbox.run("ingest 1 --db a.db").ok();
    let writer = rusqlite::Connection::open(sandbox.path("a.db")).unwrap();
    writer.execute_batch("INSERT INTO label VALUES (1, 'in', 'wal')").unwrap();
    writer.execute_batch("BEGIN; INSERT INTO label VALUES (1, 'not', 'committed')").unwrap();
    sandbox
        .sh("mkdir killed locked out; cp a.db* killed; cp a.db a.db-wal locked; cp -r locked bare
                chmod a-w locked locked/*; chmod a+w out");
    let sums = "md5sum a.db a.db-wal {killed,locked,bare}/a.db{,-wal}; ls killed locked bare";
    let before = sandbox.sh(sums).stdout;
    let expected = json!([[1, "pool", "in=wal"]]);
    for (index, db) in ["a.db", "killed/a.db", "bare/a.db"].iter().enumerate() {
        sandbox.run(&format!("ingest {db} --db {index}.db")).ok();
        assert_eq!(runs(&sandbox, &format!("{index}.db")), expected, "{db}");
    }
    sandbox.run_unprivileged(&["ingest", "locked/a.db", "--db", "out/b.db"]).ok();
    assert_eq!(runs(&sandbox, "out/b.db"), expected);
    assert_eq!(sandbox.sh(sums).stdout, before);
    sandbox.sh("chmod u+w locked");
}

#[test]
fn only_another_warehouse_that_is_named_is_taken() {
    let sandbox = profiles();
    sandbox.sh("mkdir night; $MEMPROF ingest 1 --db night/a.db; cp 2 night; ln night/a.db link.db");
    sandbox.run("ingest link.db --db night/a.db").fails(&["the warehouse itself"]);
    sandbox.run("ingest night").ok().says(&["night/a.db, which is a database"]);
    assert_eq!(runs(&sandbox, "memprof.db"), json!([[2, "pool", null]]));

    let foreign = rusqlite::Connection::open(sandbox.path("notes.db")).unwrap();
    foreign.execute_batch("CREATE TABLE note (text)").unwrap();
    sandbox.run("ingest notes.db night/a.db night/a.db").fails(&["notes.db", "1 bad file"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 2);
}

#[test]
fn later_changes_arrive_and_ingesting_the_file_elsewhere_does_not_undo_them() {
    let sandbox = profiles();
    sandbox.sh("$MEMPROF ingest 1 2 --label os=linux --label try=1 --db a.db
                $MEMPROF ingest a.db --db b.db
                $MEMPROF label remove try --runs 1 --db a.db
                $MEMPROF label add os=bsd --runs 1 --db a.db
                $MEMPROF prune --runs 2 --db a.db
                $MEMPROF wrappers add pool --db a.db
                $MEMPROF ingest 1 --label os=linux --label try=1 --db late.db");
    sandbox.run("ingest a.db --db b.db").ok().says(&["2 labels", "1 run", "1 wrapper pattern"]);
    sandbox.run("ingest late.db --db b.db").ok();
    sandbox.run("ingest b.db --db late.db").ok();
    for db in ["b.db", "late.db"] {
        assert_eq!(runs(&sandbox, db), json!([[1, "main", "os=bsd"]]));
        sandbox.run(&format!("verify --db {db}")).ok();
    }
}

#[test]
fn a_removed_run_stays_removed_until_it_is_asked_for() {
    let sandbox = profiles();
    let sizes = |db| ask(&sandbox, db, "SELECT total_size FROM alloc_sites ORDER BY 1");
    sandbox.sh("$MEMPROF ingest 1 2 3 --db a.db; $MEMPROF ingest a.db --db b.db; cp a.db full.db
                $MEMPROF prune --runs 1 --db b.db; $MEMPROF prune --runs 2 --local --db b.db");
    sandbox.run("ingest a.db --db b.db").ok().says(&["skipped 2 removed runs"]);
    sandbox.run("ingest b.db --db a.db").ok();
    assert_eq!([sizes("a.db"), sizes("b.db")], [json!([[2], [3]]), json!([[3]])]);

    sandbox.run("ingest full.db --again --db b.db").ok();
    sandbox.run("ingest b.db --db a.db").ok();
    assert_eq!([sizes("a.db"), sizes("b.db")], [0, 1].map(|_| json!([[1], [2], [3]])));

    // The file of a pruned run is that run again, and not a second one.
    sandbox.sh("$MEMPROF prune --runs 3 --db a.db; $MEMPROF ingest a.db --db b.db
                $MEMPROF ingest 3 --db a.db; $MEMPROF ingest a.db --db full.db");
    assert_eq!([sizes("b.db"), sizes("full.db")], [json!([[1], [2]]), json!([[1], [2], [3]])]);
}

#[test]
fn equal_files_are_one_run_unless_they_were_stored_again() {
    let sandbox = profiles();
    for job in ["a", "b"] {
        sandbox.run(&format!("ingest 1 --db {job}.db")).ok();
        sandbox.run(&format!("ingest 2 --again --label commit={job} --db {job}.db")).ok();
    }
    sandbox.run("ingest a.db b.db").ok();
    let expected = json!([[1, "pool", null], [2, "pool", "commit=a"], [2, "pool", "commit=b"]]);
    assert_eq!(runs(&sandbox, "memprof.db"), expected);
}

#[test]
fn a_change_wins_over_one_from_a_clock_that_is_ahead() {
    let sandbox = profiles();
    sandbox.sh("$MEMPROF ingest 1 --db a.db; $MEMPROF label add state=old --runs 1 --db a.db");
    let ahead = rusqlite::Connection::open(sandbox.path("a.db")).unwrap();
    ahead.execute_batch("UPDATE label_change SET changed_at = 2 * changed_at").unwrap();
    drop(ahead);
    sandbox.sh("$MEMPROF ingest a.db --db b.db; $MEMPROF label add state=new --runs 1 --db b.db
                $MEMPROF ingest b.db --db a.db");
    assert_eq!(runs(&sandbox, "a.db"), json!([[1, "pool", "state=new"]]));
}

#[test]
fn any_order_of_exchanges_ends_in_one_state() {
    let mut runs_left = 0;
    for seed in 1..=3_u64 {
        let mut state = seed;
        let mut below = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        let sandbox = profiles();
        for db in 0..3 {
            sandbox.run(&format!("ingest {} 4 --label host={db} --db {db}.db", db + 1)).ok();
        }
        for _ in 0..30 {
            let (db, run) = (below(3), 1 + below(4));
            let command = match below(9) {
                0 | 1 => format!("label add state={} --runs {run}", below(3)),
                2 => format!("label remove {} --runs {run}", ["host", "state"][below(2) as usize]),
                3 => format!("prune --runs {run}"),
                4 => format!("wrappers {} pool", ["add", "remove"][below(2) as usize]),
                5 => format!("ingest {}.db --again", (db + 1) % 3),
                _ => format!("ingest {}.db", (db + 1 + below(2)) % 3),
            };
            // A change is refused if its run, label or pattern is not there.
            let ran = sandbox.run(&format!("{command} --db {db}.db"));
            assert!(ran.status == Some(0) || !command.starts_with("ingest"), "{}", ran.stderr);
        }
        let mut ends = Vec::new();
        for order in [[0, 1, 2], [2, 1, 0]] {
            let db = |index: usize| format!("{}-{}.db", order[0], order[index % 3]);
            for (index, original) in order.iter().enumerate() {
                sandbox.write(&db(index), sandbox.read(&format!("{original}.db")));
            }
            // A run that was asked for again may need a second way round, after the request.
            for step in 0..8 {
                sandbox.run(&format!("ingest {} --db {}", db(step), db(step + 1))).ok();
            }
            ends.extend((0..3).map(|index| runs(&sandbox, &db(index))));
        }
        assert!(ends.iter().all(|end| *end == ends[0]), "seed {seed}: {ends:?}");
        runs_left += ends[0].as_array().unwrap().len();
    }
    assert!(runs_left > 0);
}
