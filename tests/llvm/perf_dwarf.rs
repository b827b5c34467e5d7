//! DWARF stacks against perf's own unwinder, and how `record --with perf` finds callers.

use crate::support::{Sandbox, project_file};
use crate::toolchain::workshop;

const CALLS: &str = "
volatile long sink;
__attribute__((noinline)) void leaf(void) { for (long i = 0; i < 100000000; ++i) sink += i; }
__attribute__((noinline)) void query(void) { leaf(); ++sink; }
int main(void) { query(); ++sink; }";

const RUST_CALLS: &str = "
use std::hint::black_box;
#[inline(never)] fn leaf() { for i in 0..200_000_000 { black_box(i); } }
#[inline(never)] #[no_mangle] fn query() { leaf(); black_box(0); }
fn main() { query(); black_box(0); }";

const SERVER: &str = "
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
volatile long sink;
__attribute__((noinline)) void spin(void) { for (;;) ++sink; }
void *first(void *unused) { spin(); return unused; }
void *second(void *unused) { ++sink; spin(); return unused; }
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, first, 0);
  pthread_create(&thread, 0, second, 0);
  fclose(fopen(\"ready\", \"w\"));
  sleep(60);
}";

/// The share of the latest run's samples that have the function in their stack.
fn percent(sandbox: &Sandbox, function: &str) -> f64 {
    let share = sandbox.value(&format!(
        "SELECT 100.0 * sum(inclusive_samples) / samples FROM sample_costs JOIN sample_runs USING (run_id)
        WHERE function = '{function}' AND run_id = (SELECT max(run_id) FROM runs)"
    ));
    share.as_f64().unwrap_or_else(|| panic!("{function} has no samples"))
}

/// The inclusive shares of sqlite's busiest functions, as perf unwinds them.
fn shares_of_perf(sandbox: &Sandbox) -> Vec<(String, f64)> {
    let report = sandbox
        .sh("perf report -i data --stdio -q --children --no-inline -g none -t '|' --sort sym");
    let rows = report.stdout.lines().filter_map(|line| {
        let [share, _, name] = Vec::from_iter(line.split('|').map(str::trim))[..] else {
            return None;
        };
        Some((name.strip_prefix("[.] ")?.to_owned(), share.trim_end_matches('%').parse().ok()?))
    });
    let is_wanted = |(name, share): &(String, f64)| {
        name.starts_with("sqlite3") && !name.ends_with("@plt") && *share >= 1.0
    };
    let shares = Vec::from_iter(rows.filter(is_wanted));
    assert!(shares.len() > 10, "{}", report.stdout);
    shares
}

#[test]
#[ignore = "needs perf and sqlite3"]
fn sqlite_has_the_inclusive_shares_of_perf_report() {
    let sandbox = Sandbox::new();
    let orders = project_file("benches/corpus/orders.sql");
    let sqlite = format!("sqlite3 :memory: <'{}'", orders.display());
    sandbox.sh(&format!(
        "perf record -q -N --no-bpf-event -e cpu-clock -F 999 -m 2M --call-graph dwarf -o data {sqlite}
        $MEMPROF ingest data"
    ));
    let shares = shares_of_perf(&sandbox);
    for (function, share) in &shares {
        let ours = percent(&sandbox, function);
        assert!((ours - share).abs() < 0.2, "{function}: {ours} against {share}");
    }

    // Another recording has other samples.
    sandbox.sh(&format!("$MEMPROF record --with perf -- {sqlite}"));
    for (function, share) in &shares {
        let ours = percent(&sandbox, function);
        assert!((ours - share).abs() < 10.0, "{function}: {ours} against {share}");
    }
}

#[test]
#[ignore = "needs perf and LLVM"]
fn frame_pointers_are_used_only_where_they_give_the_callers() {
    let sandbox = workshop();
    sandbox.write("calls.c", CALLS);
    sandbox.write("calls.rs", RUST_CALLS);
    sandbox.write("main.c", "void query(void);\nint main(void) { query(); return 0; }");
    sandbox.write("script", "#!/bin/sh\n./kept\n");
    sandbox.sh("flags=$($MEMPROF flags record --with perf --for-llvm 22)
        chmod +x script
        clang-22 -O2 $flags calls.c -o kept
        clang-22 -O2 -g calls.c -o omitted
        gcc -O2 -g -fno-omit-frame-pointer calls.c -o frameless
        rustc -O -Cforce-frame-pointers=yes calls.rs -o rust-kept
        rustc -O calls.rs -o rust-omitted
        gcc -O2 -g -static calls.c -o static
        clang-22 -O2 -g -shared -fPIC calls.c -o libcalls.so
        clang-22 -O2 $flags main.c -L. -lcalls -Wl,-rpath,$PWD -o linked");
    for (command, unwinder) in [
        ("./kept", "fp"),
        ("./omitted", "dwarf"),
        ("./frameless", "dwarf"),
        ("./rust-kept", "fp"),
        ("./rust-omitted", "dwarf"),
        ("./static", "dwarf"),
        ("./linked", "dwarf"),
        ("./script", "dwarf"),
        ("env ./kept", "dwarf"),
        ("--call-graph dwarf,4096 ./kept", "dwarf"),
    ] {
        sandbox.run(&format!("record --with perf {command}")).ok();
        let latest = sandbox.value("SELECT unwinder FROM runs ORDER BY run_id DESC LIMIT 1");
        assert_eq!(latest, unwinder, "{command}");
        assert!(percent(&sandbox, "query") > 80.0, "{command}");
    }
}

#[test]
#[ignore = "needs perf and LLVM"]
fn a_running_process_is_sampled_with_all_its_threads() {
    let sandbox = workshop();
    sandbox.write("server.c", SERVER);
    sandbox.sh("clang-22 -O1 -g -pthread -Wl,--build-id server.c -o built");
    for recording in [
        "$record --for 500ms; kill -0 $server",
        // The program is gone from its path, as after an upgrade.
        "rm server; $record --for 500ms; kill -0 $server",
        "$record --for 1h 2>log & attached; kill -INT $!; wait $!; kill -0 $server",
        "$record 2>log & attached; kill $server; wait $!",
    ] {
        sandbox.sh(&format!(
            "rm -f ready log; cp built server; ./server >/dev/null 2>&1 & server=$!
            trap 'kill $server || true; wait' EXIT
            until [[ -e ready ]]; do sleep 0.01; done
            attached() {{ until grep -qs . log; do sleep 0.01; done; sleep 0.5; }}
            record=\"$MEMPROF record --with perf --pid $server\"
            {recording}"
        ));
        let [first, second] = ["first", "second"].map(|thread| percent(&sandbox, thread));
        assert!(first > 10.0 && second > 10.0 && first + second > 99.0, "{recording}");
    }
    assert_eq!(
        sandbox.sql("SELECT DISTINCT program, command FROM runs"),
        serde_json::json!([["server", "./server"]])
    );

    // As under `record COMMAND`, a link such as python3 names the program, so the history is one.
    sandbox.sh("rm ready; ln -s built link; ./link >/dev/null 2>&1 & server=$!
        trap 'kill $server || true; wait' EXIT
        until [[ -e ready ]]; do sleep 0.01; done
        $MEMPROF record --with perf --pid $server --for 300ms");
    assert_eq!(sandbox.value("SELECT program FROM runs ORDER BY run_id DESC LIMIT 1"), "link");

    sandbox.run("record --with perf --pid 4194304").fails(&["no program runs as process"]);
    sandbox.run("record --with heaptrack --pid 4194304").fails(&["add --with perf"]);
    sandbox.run("record --with perf --for 1s -- true").fails(&["--pid PID"]);
}
