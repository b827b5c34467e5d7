//! Many processes on one warehouse, and disks that refuse.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{PROGRAM, Sandbox, finish, heap_yaml, history};

#[test]
fn eight_ingests_beside_readers_store_each_run_once() {
    for is_new in [true, false] {
        let sandbox = history::files();
        if !is_new {
            history::ingest(&sandbox, "memprof.db", [1, 7]);
        }
        let is_done = AtomicBool::new(false);
        sandbox.write("count.sql", "SELECT count(*) FROM alloc_sites");
        let read_until_done = |line: &str| {
            while !is_done.load(Ordering::Relaxed) {
                let ran = sandbox.run(line);
                let is_too_early = is_new && ran.stderr.contains("no warehouse");
                assert!(ran.status == Some(0) || is_too_early, "{ran:?}");
            }
        };
        let ingest_six = |first: usize| {
            let files = Vec::from_iter((first..first + 6).map(|at| history::FILES[at % 10]));
            sandbox.run(&format!("ingest {} --binary library", files.join(" ")))
        };
        std::thread::scope(|scope| {
            scope.spawn(|| read_until_done("verify"));
            scope.spawn(|| read_until_done("sql --file count.sql"));
            let ingests =
                Vec::from_iter((0..8).map(|first| scope.spawn(move || ingest_six(first))));
            let ended = Vec::from_iter(ingests.into_iter().map(|ingest| ingest.join()));
            is_done.store(true, Ordering::Relaxed);
            for ran in ended {
                ran.unwrap().ok();
            }
        });
        assert_eq!(
            sandbox.sql("SELECT count(*), count(DISTINCT digest) FROM runs"),
            serde_json::json!([[10, 10]])
        );
        sandbox.run("verify").ok();
    }
}

#[test]
fn an_export_sees_one_snapshot() {
    let sandbox = Sandbox::new();
    let paths = Vec::from_iter((0..300).map(|line| format!("main:{line}>f")));
    let profile = |size| {
        let statistics = format!("AllocCount: 1, TotalSize: {size}");
        heap_yaml(&Vec::from_iter(paths.iter().map(|path| (&**path, &*statistics))))
    };
    sandbox.write("one", profile(1));
    sandbox.write("two", profile(2));
    sandbox.run("ingest one").ok();
    std::thread::scope(|scope| {
        let churn = scope.spawn(|| {
            sandbox.sh(
                "for i in 1 2 3 4 5; do $MEMPROF ingest two; $MEMPROF prune --runs latest; done",
            )
        });
        while !churn.is_finished() {
            let ran = sandbox.run("export --folded").ok();
            let bytes = if ran.stderr.contains("2 runs") { 900 } else { 300 };
            assert_eq!(ran.stdout, format!("main;f {bytes}\n"));
        }
    });
}

#[test]
fn a_long_wait_for_the_lock_is_announced() {
    let sandbox = history::files();
    history::ingest(&sandbox, "memprof.db", [1]);
    let other = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut child =
        sandbox.command(PROGRAM).args(["ingest", "typed"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(messages.next().unwrap().unwrap().contains("waiting for another process"));
    sandbox.run("export --indexed").ok();
    drop(other);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_disk_without_room_loses_nothing() {
    let sandbox = history::files();
    history::ingest(&sandbox, "memprof.db", [1, 2]);
    sandbox.write("out", "earlier");
    let views = history::views(&sandbox, "", &["ingest_log"]);
    for (kilobytes, job) in [
        (100, "ingest first second"),
        (40, "prune --runs 1"),
        (32, "export --yaml -o /dev/full"),
        (1, "merge monday --binary library --text -o out"),
    ] {
        let line = format!("ulimit -f {kilobytes}; exec '{PROGRAM}' {job}");
        finish(sandbox.command("bash").args(["-c", &line]), b"").fails(&["has room"]);
    }
    assert_eq!(history::views(&sandbox, "", &["ingest_log"]), views);
    assert_eq!(sandbox.sh("cat out; ls -A | grep -c memprof-db- || true").stdout, "earlier0\n");
    sandbox.sh("$MEMPROF verify; $MEMPROF ingest first second");
}

#[test]
fn a_read_only_warehouse_is_queried_and_exported() {
    let sandbox = history::files();
    history::ingest(&sandbox, "memprof.db", [1, 2]);
    let expected = sandbox.run("export --yaml").ok().stdout;
    let run = |line: &str| sandbox.run_unprivileged(&Vec::from_iter(line.split(' ')));
    run("runs").ok();
    for (file, folder) in [(444, 555), (666, 555), (444, 777)] {
        sandbox.sh(&format!("chmod 755 .; chmod {file} memprof.db; chmod {folder} ."));
        assert_eq!(run("export --yaml").ok().stdout, expected);
        for reader in ["top", "runs", "verify", "hints"] {
            run(reader).ok();
        }
        for writer in ["ingest typed", "prune --runs 1", "label add a=b --runs 1"] {
            run(writer).fails(&["read-only"]);
        }
        if folder == 555 {
            run("ingest typed --db new.db").fails(&["new.db", "writable"]);
            run("export --indexed").fails(&["cannot write", "writable"]);
        }
        assert!(!sandbox.path("memprof.db-shm").exists());
    }
}

#[test]
fn a_backup_taken_in_use_is_a_whole_warehouse() {
    let sandbox = history::full();
    let in_use = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    in_use.execute("VACUUM INTO ?", [sandbox.path("backup.db").to_str()]).unwrap();
    assert_eq!(history::views(&sandbox, "--db backup.db", &[]), history::views(&sandbox, "", &[]));
    sandbox.run("ingest typed --again --db backup.db").ok();
    let backup = rusqlite::Connection::open(sandbox.path("backup.db")).unwrap();
    assert_eq!(backup.query_row("PRAGMA journal_mode", [], |row| row.get(0)), Ok("wal".to_owned()));
}

fn one_site(size: u64) -> String {
    heap_yaml(&[("main", &format!("TotalSize: {size}"))])
}

fn runs_in_a_plain_copy(sandbox: &Sandbox) -> usize {
    sandbox.sh("cp memprof.db copy.db");
    sandbox.rows("runs --db copy.db").as_array().unwrap().len()
}

#[test]
fn a_query_that_closes_last_leaves_every_run_in_the_file() {
    let sandbox = Sandbox::new();
    sandbox.run_args(&["ingest", "-"], one_site(1).as_bytes()).ok();
    // More than a pipe holds, so the query stays open until all of it is read.
    let long = "WITH RECURSIVE n(i) AS (SELECT count(*) FROM runs
                                        UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
                SELECT i FROM n";
    let mut query = sandbox.command(PROGRAM);
    let mut query =
        query.args(["sql", "--format=csv", long]).stdout(Stdio::piped()).spawn().unwrap();
    query.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    sandbox.run_args(&["ingest", "-"], one_site(2).as_bytes()).ok();
    assert!(query.wait_with_output().unwrap().status.success());
    assert_eq!(runs_in_a_plain_copy(&sandbox), 2);
}

/// Stores one run, and is then ended by a signal while it waits for another.
fn ingest_until(sandbox: &Sandbox, signal: &str) {
    sandbox.write("one", one_site(1));
    let mut ingest = sandbox.interruptible();
    ingest.args(["ingest", "one", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut ingest = ingest.spawn().unwrap();
    ingest.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let _input = ingest.stdin.take();
    sandbox.sh(&format!("kill -{signal} {}", ingest.id()));
    ingest.wait().unwrap();
}

#[test]
fn a_log_without_its_index_is_read_in_a_read_only_folder() {
    let sandbox = Sandbox::new();
    ingest_until(&sandbox, "KILL");
    sandbox.unprivileged();
    sandbox.sh("rm memprof.db-shm");
    let stored = [sandbox.read("memprof.db"), sandbox.read("memprof.db-wal")];
    for (file, folder) in [(444, 555), (666, 555), (444, 777)] {
        sandbox.sh(&format!("chmod {file} memprof.db*; chmod {folder} ."));
        assert_eq!(sandbox.run_unprivileged(&["export", "--folded"]).ok().stdout, "main 1\n");
        assert!(sandbox.run_unprivileged(&["top"]).ok().stdout.contains("main"));
        assert!(!sandbox.path("memprof.db-shm").exists());
        assert_eq!([sandbox.read("memprof.db"), sandbox.read("memprof.db-wal")], stored);
    }
}

#[test]
fn a_change_to_a_read_only_warehouse_during_a_read_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.run_args(&["ingest", "-"], one_site(1).as_bytes()).ok();
    sandbox.sh("mkfifo script; chmod 444 memprof.db");
    let mut query = sandbox.unprivileged();
    let query =
        query.args(["sql", "--file", "script"]).stdout(Stdio::null()).stderr(Stdio::piped());
    let query = query.spawn().unwrap();
    // The script is opened after the warehouse.
    let mut script = std::fs::File::create(sandbox.path("script")).unwrap();
    sandbox.sh("chmod 644 memprof.db; $MEMPROF label add a=b --runs 1");
    script.write_all(b"SELECT * FROM runs").unwrap();
    drop(script);
    let ended = query.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("changed it while it was read"));
}

#[test]
fn ctrl_c_leaves_the_kept_runs_in_the_file() {
    let sandbox = Sandbox::new();
    ingest_until(&sandbox, "INT");
    assert_eq!(runs_in_a_plain_copy(&sandbox), 1);
}

#[test]
fn every_worker_of_a_pool_can_ingest_at_once() {
    use memprof_db::{Ingest, IngestOptions, Outcome, Warehouse};
    use rayon::prelude::*;

    let sandbox = Sandbox::new();
    let count = 3 * rayon::current_num_threads();
    let (done, is_done) = std::sync::mpsc::channel();
    let folder = sandbox.path("");
    std::thread::spawn(move || {
        let ingest = |number: usize| {
            let input = folder.join(number.to_string());
            std::fs::write(&input, one_site(number as u64)).unwrap();
            let mut warehouse = Warehouse::create(folder.join("memprof.db")).unwrap();
            let mut stored = 0;
            let report =
                |_: &str, outcome| stored += usize::from(matches!(outcome, Outcome::Stored(_)));
            Ingest::new(&[input], &IngestOptions::default())
                .unwrap()
                .run(&mut warehouse, report)
                .unwrap();
            stored
        };
        done.send((0..count).into_par_iter().map(ingest).sum::<usize>())
    });
    assert_eq!(is_done.recv_timeout(std::time::Duration::from_secs(120)), Ok(count));
}

#[test]
fn ctrl_c_on_a_query_leaves_the_runs_that_came_meanwhile_in_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("one", one_site(1));
    sandbox.run("ingest one").ok();
    let endless = "WITH RECURSIVE n(i) AS (SELECT count(*) FROM runs UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    let mut query =
        sandbox.interruptible().args(["sql", endless]).stderr(Stdio::null()).spawn().unwrap();
    sandbox.wait_until_busy(query.id());
    sandbox.sh(&format!("$MEMPROF ingest one --again; kill -INT {}", query.id()));
    assert_eq!(query.wait().unwrap().code(), None, "it ends by the signal");
    assert_eq!(runs_in_a_plain_copy(&sandbox), 2);
}
