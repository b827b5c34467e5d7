//! Full disks, which are small tmpfs mounts in a namespace of their own, and limits on processes.

use std::os::unix::fs::MetadataExt;

use crate::support::{PROGRAM, Ran, Sandbox, finish, history, project_file};

const READING: [&str; 13] = [
    "runs",
    "top --runs 1",
    "diff 1 2",
    "trend --runs 1..2",
    "check 2 1 --max-growth 5 --min-bytes 1GB",
    "hints --runs 1",
    "verify",
    "wrappers",
    "query churn",
    "sql 'SELECT count(*) FROM alloc_sites'",
    "prune --runs 1 --dry-run",
    "export --yaml --runs 1..2 -o -",
    "export --text --runs 7 -o -",
];

/// Runs a script while `disk/` holds copies of `files`, and has only `free` KiB left.
fn on_full_disk(sandbox: &Sandbox, files: &str, free: u32, script: &str) -> Ran {
    let script = format!(
        "mkdir -p disk && mount -t tmpfs -o size=8m none disk || exit 99
         for file in {files}; do cp -r $file disk/; done
         head -c {free}K /dev/zero >disk/room; cat /dev/zero >disk/filler 2>/dev/null; rm disk/room
         {script}"
    );
    let mut command = sandbox.command("unshare");
    finish(command.args(["-rm", "bash", "-c", &script]).env("MEMPROF", PROGRAM), b"")
}

#[test]
#[ignore = "needs unshare"]
fn a_warehouse_on_a_full_disk_is_read_but_not_changed() {
    let sandbox = history::full();
    let on_disk = |command: &str| {
        let script = format!("TMPDIR=disk MEMPROF_DB=disk/memprof.db $MEMPROF {command}");
        on_full_disk(&sandbox, "memprof.db", 0, &script)
    };
    for command in READING {
        let expected = sandbox.sh(&format!("$MEMPROF {command}")).stdout;
        assert_eq!(on_disk(command).ok().stdout, expected, "{command}");
    }
    on_disk("report --runs 1 -o page.html").ok();
    on_disk("export --parquet -o rescued").ok();
    sandbox.run("ingest rescued --db copy.db").ok().says(&["Ingested 10 runs"]);
    // This sorts far more than SQLite's cache holds.
    let large_sort =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        SELECT count(DISTINCT i || hex(zeroblob(5000))) AS n FROM n";
    assert_eq!(on_disk(&format!("sql --format csv '{large_sort}'")).ok().stdout, "n\n5000\n");
    let elsewhere = format!("TMPDIR=disk $MEMPROF sql '{large_sort}'");
    on_full_disk(&sandbox, "", 0, &elsewhere).fails(&["temporary files in disk is full"]);

    for command in ["ingest typed --again", "label add k=v --runs 1", "prune --runs 1"] {
        on_disk(command).fails(&["its disk is full"]);
    }
}

#[test]
#[ignore = "needs unshare"]
fn runs_that_are_only_in_the_log_are_read_on_a_full_disk() {
    let sandbox = history::files();
    sandbox.run("ingest typed").ok();
    let mut open = memprof_db::Warehouse::open(sandbox.path("memprof.db")).unwrap();
    let ingest = memprof_db::Ingest::new(&[sandbox.path("cold")], &Default::default()).unwrap();
    ingest.run(&mut open, |_, _| {}).unwrap();
    let count = "$MEMPROF sql --format csv 'SELECT count(*) AS n FROM runs' --db disk/memprof.db";
    assert_eq!(on_full_disk(&sandbox, "memprof.db", 0, count).ok().stdout, "n\n1\n");
    assert_eq!(on_full_disk(&sandbox, "memprof.db memprof.db-wal", 0, count).ok().stdout, "n\n2\n");
}

#[test]
#[ignore = "needs unshare"]
fn an_old_warehouse_is_read_where_its_upgrade_has_no_room() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("tar xf '{}'", project_file("tests/released/1.tar.zst").display()));
    let expected = sandbox.sh("cp memprof.db new.db; $MEMPROF runs --db new.db").stdout;
    for free in [0, 32, 64] {
        let on_disk = |command| {
            on_full_disk(
                &sandbox,
                "memprof.db",
                free,
                &format!("$MEMPROF {command} --db disk/memprof.db"),
            )
        };
        assert_eq!(on_disk("runs").ok().stdout, expected);
        on_disk("label add k=v --runs all").fails(&["its disk is full"]);
    }
}

/// The disk fills up at several points of the upgrade, and the copy has no room there either.
#[test]
#[ignore = "needs unshare"]
fn an_upgrade_that_fills_the_disk_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("tar xf '{}'", project_file("tests/released/1.tar.zst").display()));
    let expected = sandbox.sh("cp memprof.db new.db; $MEMPROF export --yaml --db new.db").stdout;
    for free in (0..=1500).step_by(100) {
        let script = "TMPDIR=disk $MEMPROF export --yaml --db disk/memprof.db || exit
                      rm -rf after; mkdir after; cp disk/memprof.db* after";
        assert_eq!(on_full_disk(&sandbox, "memprof.db", free, script).ok().stdout, expected);
        sandbox.run("verify --db after/memprof.db").ok();
        assert_eq!(sandbox.run("export --yaml --db after/memprof.db").ok().stdout, expected);
    }
}

#[test]
#[ignore = "needs unshare"]
fn a_full_tmpdir_is_named() {
    let sandbox = history::full();
    sandbox.run("export --parquet -o folder").ok();
    // Its sum is larger than SQLite's cache.
    let name = "x".repeat(2000);
    let functions = (0..5000).map(|number| format!("{name}{number}:9:1\n 1: 9\n"));
    sandbox.write("large", String::from_iter(functions));
    let full = |script| on_full_disk(&sandbox, "", 0, script);
    full("TMPDIR=disk $MEMPROF merge large -o out").fails(&["temporary files in disk is full"]);
    // A folder's cache goes to TMPDIR only if its usual place has no room.
    full("XDG_CACHE_HOME=$PWD/disk $MEMPROF runs --db folder").ok();
    full("XDG_CACHE_HOME=$PWD/disk TMPDIR=disk $MEMPROF runs --db folder").fails(&[
        "cannot write",
        "/disk/",
        "No space left",
    ]);
}

/// perf is left out, since it may not attach to a process as another user or in a user namespace.
const PROFILERS: [&str; 5] = ["builtin", "memprof", "heaptrack", "dhat", "jemalloc"];

/// With a program `for-PROFILER` for each. Given a file's name, it fills that file's disk.
fn with_programs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "fill.c",
        r#"#include <stdio.h>
        #include <stdlib.h>
        void *volatile kept;
        int main(int count, char **words) {
          FILE *file = count > 1 ? fopen(words[1], "w") : NULL;
          while (file && fputs("filler", file) >= 0) {}
          kept = malloc(100);
        }"#,
    );
    sandbox.sh("clang-22 -g -fmemory-profile fill.c -o for-memprof
        for profiler in builtin heaptrack dhat jemalloc; do gcc -g fill.c -o for-$profiler; done");
    sandbox
}

#[test]
#[ignore = "needs unshare and the profilers"]
fn record_names_a_tmpdir_that_is_full_or_fills_up() {
    let sandbox = with_programs();
    for profiler in PROFILERS {
        let record =
            format!("TMPDIR=$PWD/disk $MEMPROF record --with {profiler} -- ./for-{profiler}");
        on_full_disk(&sandbox, "", 0, &record).fails(&["/disk is full", "TMPDIR"]);
        on_full_disk(&sandbox, "", 128, &format!("{record} disk/more"))
            .says(&["/disk is full", "TMPDIR"]);
    }
}

/// Runs the program where it may have only `limit` threads and processes, itself included.
fn with_thread_limit(sandbox: &Sandbox, limit: usize, arguments: &str) -> Ran {
    // The limit counts all processes of a user, and does not bind root.
    let metadata = sandbox.path(".").metadata().unwrap();
    let alone = match metadata.uid() {
        0 => format!(
            "setpriv --reuid {0} --regid {0} --clear-groups",
            50_000 + metadata.ino() % 10_000
        ),
        _ => "unshare --user".to_owned(),
    };
    let script = format!(
        "[ -f ours ] || cp '{PROGRAM}' ours; chmod -R a+rwX .
         RAYON_NUM_THREADS=16 exec timeout 60 {alone} prlimit --nproc={limit} ./ours {arguments}"
    );
    finish(sandbox.command("bash").args(["-c", &script]), b"")
}

/// The command fails for lack of threads until it has enough, and `enough` is.
#[track_caller]
fn works_or_names_the_limit(sandbox: &Sandbox, enough: usize, arguments: &str) {
    for limit in 1..enough {
        let ran = with_thread_limit(sandbox, limit, arguments);
        assert!(!ran.stderr.contains("panicked"), "{arguments}, {limit}: {}", ran.stderr);
        if ran.status != Some(0) {
            ran.fails(&["cannot start a thread", "limit on processes"]);
        }
    }
    with_thread_limit(sandbox, enough, arguments).ok();
}

#[test]
#[ignore = "needs unshare"]
fn a_new_warehouse_needs_no_room_in_tmpdir() {
    let sandbox = Sandbox::with_library();
    on_full_disk(&sandbox, "", 0, "TMPDIR=$PWD/disk $MEMPROF ingest monday --binary library").ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 1);
}

#[test]
#[ignore = "needs prlimit"]
fn reading_needs_no_thread() {
    let sandbox = history::full();
    for command in
        READING.into_iter().chain(["export --indexed --runs 1..2 -o out", "report --runs 1 -o out"])
    {
        let expected = sandbox.sh(&format!("$MEMPROF {command}")).stdout;
        for limit in 1..=4 {
            assert_eq!(with_thread_limit(&sandbox, limit, command).ok().stdout, expected);
        }
    }
    works_or_names_the_limit(&sandbox, 4, "export --parquet -o folder");
    with_thread_limit(&sandbox, 2, "serve").fails(&["cannot start a thread"]);
    with_thread_limit(&sandbox, 1, "flags record").fails(&["cannot start a thread"]);
}

#[test]
#[ignore = "needs prlimit"]
fn storing_works_with_fewer_threads_than_cores_or_names_the_limit() {
    let sandbox = history::full();
    sandbox.write(
        "events",
        std::fs::read(project_file("tests/support/heaptrack/wednesday.heaptrack")).unwrap(),
    );
    sandbox.run("export --parquet -o folder").ok();
    for command in [
        "ingest monday events nested --binary library --again",
        "merge monday tuesday --binary library -o out",
        "merge first second -o out",
        "export --yaml --runs 1 --db folder -o out",
    ] {
        works_or_names_the_limit(&sandbox, 8, command);
    }
    sandbox.run("verify").ok();
}

#[test]
#[ignore = "needs prlimit and the profilers"]
fn record_works_or_names_the_limit() {
    let sandbox = with_programs();
    for profiler in PROFILERS {
        works_or_names_the_limit(
            &sandbox,
            9,
            &format!("record --with {profiler} -- ./for-{profiler}"),
        );
    }
}
