//! Many processes on one warehouse, and disks that refuse.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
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
        std::thread::scope(|scope| {
            for reader in ["verify", "sql --file count.sql"] {
                let (sandbox, is_done) = (&sandbox, &is_done);
                sandbox.write("count.sql", "SELECT count(*) FROM alloc_sites");
                scope.spawn(move || {
                    while !is_done.load(Ordering::Relaxed) {
                        let ran = sandbox.run(reader);
                        assert!(
                            ran.status == Some(0) || is_new && ran.stderr.contains("no warehouse"),
                            "{ran:?}"
                        );
                    }
                });
            }
            let ingest = |first: usize| {
                let (sandbox, files) = (
                    &sandbox,
                    Vec::from_iter((first..first + 6).map(|at| history::FILES[at % 10])),
                );
                scope.spawn(move || {
                    sandbox.run(&format!("ingest {} --binary library", files.join(" ")))
                })
            };
            let ended = Vec::from_iter(
                Vec::from_iter((0..8).map(ingest)).into_iter().map(|ingest| ingest.join()),
            );
            is_done.store(true, Ordering::Relaxed);
            ended.into_iter().for_each(|ran| drop(ran.unwrap().ok()));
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
    sandbox.sh("cp $MEMPROF ours; chmod -R a+rX .");
    let run = |line: &str| {
        let mut command = sandbox.command("./ours");
        // Permissions do not bind root.
        if sandbox.path("ours").metadata().unwrap().uid() == 0 {
            command.uid(65_534);
        }
        finish(command.args(line.split(' ')), b"")
    };
    for (file, folder) in [(444, 555), (666, 555), (444, 777)] {
        sandbox.sh(&format!("chmod 755 .; chmod {file} memprof.db; chmod {folder} ."));
        assert_eq!(run("export --yaml").ok().stdout, expected);
        ["top", "runs", "verify", "hints"].into_iter().for_each(|reader| drop(run(reader).ok()));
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
