//! `record` with the real profilers, on `programs/family.c`.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{PROGRAM, Ran, Sandbox, finish};
use crate::toolchain::workshop;

const LEAKED: u64 = 7 * 1024;
const GCC: &str = "gcc -g";

/// With `family`, and another build of it as `helpers/helper`.
fn build(compiler: &str) -> Sandbox {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "mkdir helpers tmp; {compiler} family.c -o family
         {compiler} -fstack-protector-all family.c -o helpers/helper"
    ));
    sandbox
}

/// Also checks that no file is left.
#[track_caller]
fn record(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let mut command = sandbox.command(PROGRAM);
    let ran = finish(command.env("TMPDIR", sandbox.path("tmp")).arg("record").args(arguments), b"");
    assert_eq!(std::fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0, "{}", ran.stderr);
    assert_eq!(ran.stdout, "");
    ran
}

/// Records `family`, which ends with status 3, into an empty warehouse.
#[track_caller]
fn record_family(sandbox: &Sandbox, flag: &str, mode: &str) -> Ran {
    sandbox.sh("rm -f memprof.db");
    let ran = record(sandbox, &[flag, "--", "./family", mode]);
    assert_eq!(ran.status, Some(3), "{}", ran.stderr);
    ran
}

/// The bytes, the peak and the live bytes of a function in the last run.
fn amounts(sandbox: &Sandbox, owner: &str) -> Value {
    sandbox.sql(&format!(
        "SELECT sum(total_size), sum(peak_bytes), sum(live_bytes) FROM alloc_sites \
         WHERE owner = '{owner}' AND run_id = (SELECT max(run_id) FROM runs)"
    ))[0]
        .clone()
}

/// For each run, its program and the bytes of `leak` and of `in_child`.
fn by_process(sandbox: &Sandbox) -> Value {
    sandbox.sql(
        "SELECT program, sum(total_size) FILTER (WHERE owner = 'leak'), \
           sum(total_size) FILTER (WHERE owner = 'in_child') \
         FROM runs JOIN alloc_sites USING (run_id) GROUP BY run_id ORDER BY run_id",
    )
}

fn check_children_and_depth(sandbox: &Sandbox, flag: &str) {
    record_family(sandbox, flag, "fork").says(&["before the fork"]);
    assert_eq!(by_process(sandbox), json!([["family", LEAKED, 256], ["family", LEAKED, null]]));
    let ran = record_family(sandbox, flag, "exec");
    assert!(!ran.stderr.contains("fork"), "{}", ran.stderr);
    assert_eq!(by_process(sandbox), json!([["helper", null, 256], ["family", LEAKED, null]]));
    assert!(ran.stderr.contains("\nhelper "), "the summary names it: {}", ran.stderr);
    assert_eq!(sandbox.sql("SELECT DISTINCT recording_id FROM runs"), json!([[1]]));
    sandbox.sh("cp family copy");
    record(sandbox, &[flag, "sh", "-c", "./family child; ./copy child; true"]).ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM runs WHERE program = 'copy'"), json!(1));
    record_family(sandbox, flag, "deep");
    let frames = "SELECT count(*) FROM stack_frames WHERE function = 'descend'";
    assert_eq!(sandbox.value(frames), json!(101));
}

#[test]
#[ignore = "needs every profiler"]
fn every_profiler_s_run_says_what_its_process_was() {
    let sandbox = workshop();
    sandbox.write(
        "busy.c",
        "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n void *volatile kept;
         int main(void) { kept = malloc(64 << 20); memset(kept, 1, 64 << 20); usleep(200000); return 3; }",
    );
    sandbox.sh("mkdir tmp; gcc -g busy.c -o busy-1.2; ln -s busy-1.2 busy
         clang-22 -g -fmemory-profile -Wl,--build-id busy.c -o instrumented-0123456789abcdef");
    for (profiler, path, program, unwinder) in [
        ("builtin", "./busy", "busy", "dwarf"),
        ("heaptrack", "./busy", "busy", "dwarf"),
        ("dhat", "./busy", "busy", "dwarf"),
        ("jemalloc", "./busy", "busy", "dwarf"),
        ("perf", "./busy", "busy", "fp"),
        ("memprof", "./instrumented-0123456789abcdef", "instrumented", "fp"),
    ] {
        assert_eq!(record(&sandbox, &["--with", profiler, path, "a b"]).status, Some(3));
        let facts = sandbox.sql(
            "SELECT program, command, exit_status, unwinder, is_cut_short, pid <> parent_pid,
                    duration_ms BETWEEN 200 AND 60000, max_rss BETWEEN 64 << 20 AND 1 << 30
             FROM runs ORDER BY run_id DESC LIMIT 1",
        );
        let expected = json!([[program, format!("{path} 'a b'"), 3, unwinder, 0, 1, 1, 1]]);
        assert_eq!(facts, expected, "{profiler}");
    }
    sandbox.sh("MEMPROF_OPTIONS=fast_unwind_on_malloc=0 $MEMPROF record ./instrumented-* || true");
    sandbox.run("check previous latest --max-growth 5%").fails(&["unwinder fp", "from dwarf"]);
}

#[test]
#[ignore = "needs heaptrack"]
fn the_recorder_is_the_default_and_heaptrack_gives_the_same() {
    let sandbox = build(GCC);
    for (flag, profiler) in [("--label=a=b", "builtin"), ("--with=heaptrack", "heaptrack")] {
        // What follows a line break in an argument must not be taken for an event.
        record_family(&sandbox, flag, "\n+ 1 1 1\nv 1\nfor x").without_warning();
        assert_eq!(
            sandbox.sql("SELECT profiler, program FROM runs"),
            json!([[profiler, "family"]])
        );
        assert_eq!(amounts(&sandbox, "leak"), json!([LEAKED, LEAKED, LEAKED]));
        assert_eq!(amounts(&sandbox, "hold"), json!([8192, 8192, 0]));
        assert_eq!(amounts(&sandbox, "churn"), json!([5 * 64, 0, 0]));

        let killed = record(&sandbox, &[flag, "./family", "killed"]).says(&["Ingested 1 run"]);
        assert_eq!(killed.status, None);
        assert_eq!(amounts(&sandbox, "leak"), json!([LEAKED, LEAKED, LEAKED]));
    }
}

#[test]
#[ignore = "needs heaptrack"]
fn heaptrack_says_which_processes_it_missed() {
    let sandbox = build(GCC);
    record_family(&sandbox, "--with=heaptrack", "exec").says(&["did not follow", "--with builtin"]);
    record(&sandbox, &["--with=heaptrack", "env", "helpers/helper", "child"])
        .says(&["`exec`", "--with builtin"]);

    sandbox.sh("rm memprof.db");
    record(
        &sandbox,
        &["--with=heaptrack", "bash", "-c", "cd helpers; ./helper child; exec ../family"],
    )
    .says(&["program=family,latest", "are added up"]);
    assert_eq!(sandbox.sql("SELECT DISTINCT recording_id FROM runs"), json!([[1]]));
    assert_eq!(by_process(&sandbox), json!([["helper", null, 256], ["family", LEAKED, null]]));

    let mut command = sandbox.command(PROGRAM);
    command
        .args(["record", "--with=heaptrack", "./family", "daemon"])
        .stdin(Stdio::piped())
        .stderr(Stdio::null());
    let mut recorder = command.spawn().unwrap();
    let _keeps_daemon_alive = recorder.stdin.take();
    assert_eq!(recorder.wait().unwrap().code(), Some(3));
}

#[test]
#[ignore = "needs valgrind"]
fn dhat_follows_children() {
    let sandbox = build(GCC);
    check_children_and_depth(&sandbox, "--with=dhat");
    assert_eq!(amounts(&sandbox, "leak"), json!([LEAKED, LEAKED, LEAKED]));
    assert_eq!(amounts(&sandbox, "hold"), json!([8192, 8192, 0]));
    let killed = record(&sandbox, &["--with=dhat", "./family", "killed"]);
    assert_eq!(killed.status, None);
    assert_eq!(amounts(&sandbox, "churn"), json!([5005 * 64, 0, 0]));
}

#[test]
#[ignore = "needs jemalloc"]
fn jemalloc_follows_children_and_gives_totals() {
    let sandbox = build(GCC);
    check_children_and_depth(&sandbox, "--with=jemalloc");
    assert_eq!(amounts(&sandbox, "leak"), json!([LEAKED, null, LEAKED]));
    assert_eq!(amounts(&sandbox, "churn"), json!([5 * 64, null, 0]));
    let shown = sandbox.sh("MALLOC_CONF=lg_prof_sample:19 LD_PRELOAD=libm.so.6 \
         $MEMPROF record --with jemalloc printenv MALLOC_CONF LD_PRELOAD");
    assert!(shown.stdout.contains("lg_prof_sample:0,lg_prof_sample:19,"), "{}", shown.stdout);
    assert!(shown.stdout.ends_with("libjemalloc.so.2:libm.so.6\n"), "{}", shown.stdout);
}

#[test]
#[ignore = "needs LLVM"]
fn memprof_s_profiles_of_what_a_script_starts_are_kept() {
    let sandbox = build(GCC);
    sandbox.write("app.c", "#include <stdlib.h>\nint main() { free(malloc(77)); }");
    sandbox.sh("clang-22 -g -fmemory-profile -Wl,--build-id app.c -o app");
    record(&sandbox, &["--", "sh", "-c", "./app; ./app; true"]).ok();
    let runs = "SELECT program, count(*) FROM runs WHERE profiler = 'memprof' GROUP BY 1";
    assert_eq!(sandbox.sql(runs), json!([["app", 2]]));
    sandbox.sh("test -z \"$(find . -name 'memprof.profraw*')\"");
    sandbox.run("export --indexed -o out").ok().says(&["2 runs"]);
}

#[test]
#[ignore = "needs LLVM"]
fn memprof_is_the_default_for_its_programs() {
    let sandbox = build("clang-22 -g -fmemory-profile -Wl,--build-id");
    record_family(&sandbox, "--label=a=b", "deep");
    assert_eq!(sandbox.value("SELECT profiler FROM runs"), json!("memprof"));
    check_children_and_depth(&sandbox, "--with=memprof");
    assert_eq!(amounts(&sandbox, "churn"), json!([5 * 64, null, null]));
}

#[test]
#[ignore = "needs heaptrack, valgrind and jemalloc"]
fn a_program_that_cannot_be_seen_gets_a_message() {
    let sandbox = build("gcc -static");
    for flag in ["--with=heaptrack", "--with=dhat", "--with=jemalloc"] {
        record(&sandbox, &[flag, "./family", "child"]).fails(&["linked statically", "no profile"]);
    }
    sandbox.write(
        "own.c",
        "static char pool[1 << 20], *next = pool;
         void *malloc(unsigned long size) { next += (size + 15) & ~15; return next - ((size + 15) & ~15); }
         void free(void *block) {}",
    );
    sandbox.sh("gcc family.c own.c -o own");
    record(&sandbox, &["./own", "child"]).fails(&["an allocator of its own"]);
    record(&sandbox, &["--with=heaptrack", "./own", "child"]).says(&["an allocator of its own"]);
}
