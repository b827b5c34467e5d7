//! The builtin recorder with C++, other allocators and Go, and against heaptrack.

use serde_json::json;

use crate::support::Sandbox;
use crate::toolchain::workshop;

const CXX: &str = "g++ -std=c++17 -g -O1 -w -fno-builtin -fno-optimize-sibling-calls";
const ALLOCATORS: [&str; 4] = ["", "-ljemalloc", "-l:libtcmalloc_minimal.so.4", "-lmimalloc"];
/// The status of `operators` when its handler ran twice, and then `bad_alloc` was caught.
const HANDLED_AND_CAUGHT: i32 = 21;

/// Each of the twelve pairs has made three blocks of 512 bytes, and left one.
#[track_caller]
fn assert_all_forms(sandbox: &Sandbox, case: &str) {
    let forms = sandbox.sql(
        "SELECT count(*), blocks, bytes, live FROM (
           SELECT sum(alloc_count) AS blocks, sum(total_size) AS bytes, sum(live_bytes) AS live
           FROM alloc_sites WHERE owner LIKE 'form%' GROUP BY owner
         ) GROUP BY blocks, bytes, live",
    );
    assert_eq!(forms, json!([[12, 3, 3 * 512, 512]]), "{case}");
}

/// Builds `app`, records it into an empty warehouse, and gives its status, which is the same alone.
#[track_caller]
fn record(sandbox: &Sandbox, build: &str, arguments: &str) -> Option<i32> {
    sandbox.sh(&format!("rm -f memprof.db*; {build} -o app"));
    let alone = sandbox.command("./app").args(arguments.split_whitespace()).output().unwrap();
    let ran = sandbox.run(&format!("record ./app {arguments}"));
    assert_eq!(ran.status, alone.status.code(), "{build}: {}", ran.stderr);
    ran.status
}

#[test]
#[ignore = "needs g++, jemalloc, gperftools and mimalloc"]
fn every_operator_counts_once_over_every_allocator() {
    let sandbox = workshop();
    for allocator in ALLOCATORS {
        let build = format!("{CXX} operators.cpp -Wl,--no-as-needed {allocator}");
        assert_eq!(record(&sandbox, &build, ""), Some(0));
        assert_all_forms(&sandbox, allocator);
        let operators = "SELECT count(DISTINCT allocator) FROM alloc_sites
                         WHERE owner LIKE 'form%' AND allocator LIKE 'operator new%'";
        assert_eq!(sandbox.value(operators), 8, "{allocator}");
        assert_eq!(sandbox.value("SELECT live FROM heap_totals"), 12 * 512, "{allocator}");

        let status = record(&sandbox, &build, "exhaust");
        // Built as C, mimalloc cannot throw, and aborts instead.
        if allocator != "-lmimalloc" || status.is_some() {
            assert_eq!(status, Some(HANDLED_AND_CAUGHT), "{allocator}");
            assert_eq!(sandbox.owned_bytes("handler"), 2 * 33, "{allocator}");
            assert_eq!(sandbox.owned_bytes("after_failure"), 44, "{allocator}");
        }
    }
}

#[test]
#[ignore = "needs g++, jemalloc, gperftools and mimalloc"]
fn a_program_may_replace_some_operators() {
    let sandbox = workshop();
    for allocator in ALLOCATORS {
        // The status is the number of calls that reached the program's own operators.
        let build = format!("{CXX} -DREPLACES operators.cpp -Wl,--no-as-needed {allocator}");
        assert!(record(&sandbox, &build, "") > Some(0), "{allocator}");
        assert_all_forms(&sandbox, allocator);
    }
}

#[test]
#[ignore = "needs g++"]
fn a_c_program_may_load_a_cpp_plugin() {
    let sandbox = workshop();
    sandbox.write(
        "loads.c",
        r#"#include <dlfcn.h>
           int main(void) { return ((int (*)(int))dlsym(dlopen("./plugin.so", RTLD_NOW), "enter"))(1); }"#,
    );
    let build = format!("{CXX} -shared -fPIC operators.cpp -o plugin.so; gcc -g loads.c");
    assert_eq!(record(&sandbox, &build, ""), Some(HANDLED_AND_CAUGHT));
    assert_all_forms(&sandbox, "plugin");
    assert_eq!(sandbox.value("SELECT live FROM heap_totals"), 12 * 512 + 2 * 33 + 44);
}

#[test]
#[ignore = "needs g++"]
fn the_pool_of_a_static_cpp_runtime_is_no_leak() {
    let sandbox = workshop();
    let build = format!("{CXX} -static-libstdc++ operators.cpp");
    assert_eq!(record(&sandbox, &build, ""), Some(0));
    assert_all_forms(&sandbox, "static");
    assert_eq!(sandbox.value("SELECT live FROM heap_totals"), 12 * 512);
}

#[test]
#[ignore = "needs Go"]
fn a_go_program_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("app.go", "package main\nfunc main() { println(\"it ran\") }\n");
    sandbox.sh("go build -o app app.go");
    let ran = sandbox.run("record ./app").fails(&["is a Go program", "runtime/pprof"]);
    assert!(!ran.stderr.contains("it ran"));
}

#[test]
#[ignore = "needs g++ and heaptrack"]
fn a_history_that_began_under_heaptrack_goes_on() {
    let sandbox = workshop();
    for build in ["gcc -g family.c".to_owned(), format!("{CXX} operators.cpp")] {
        sandbox.sh(&format!("rm -f memprof.db*; {build} -o app"));
        sandbox.run("record --with heaptrack ./app").says(&["Ingested 1 run"]);
        sandbox.run("record ./app").says(&["Ingested 1 run"]);
        for measure in ["bytes", "allocs", "peak", "live"] {
            let ran = sandbox.run(&format!("check 1 2 --max-growth 0% --measure {measure}"));
            assert_eq!(ran.status, Some(0), "{build}: {}{}", ran.stdout, ran.stderr);
        }
    }
}
