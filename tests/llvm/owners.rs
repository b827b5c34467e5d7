//! Names and owners in programs from gcc, rustc and Go.

use serde_json::json;

use crate::support::Sandbox;
use crate::toolchain::workshop;

/// Builds `app`, runs it under heaptrack, and checks the owners with the binary.
fn assert_owners(build: &str, expected: &[(&str, u64)]) -> Sandbox {
    let sandbox = workshop();
    sandbox.sh(&format!("{build} -o app; heaptrack -o trace ./app; mv trace.* trace"));
    sandbox.run("ingest trace").ok();
    assert_owned(&sandbox, expected);
    sandbox
}

/// Ingests the recording again, into the same warehouse, with the profiler's names.
fn assert_owners_without_binary(sandbox: &Sandbox, expected: &[(&str, u64)]) {
    sandbox.sh("rm app");
    sandbox.run("ingest --again trace").ok();
    assert_owned(sandbox, expected);
    sandbox.run("verify").ok();
}

#[track_caller]
fn assert_owned(sandbox: &Sandbox, expected: &[(&str, u64)]) {
    for (owner, bytes) in expected {
        let found = sandbox.owned_bytes(&owner.replace('\'', "''"));
        assert_eq!(found, *bytes, "{owner} in\n{}", sandbox.run("top").stdout);
    }
}

#[test]
#[ignore = "needs gcc, heaptrack and jemalloc"]
fn the_calls_of_a_stripped_program_own_what_the_c_library_allocates() {
    let sandbox = workshop();
    sandbox.write(
        "copies.c",
        "#include <string.h>\nchar *a, *b;\nint main() { a = strdup(\"123456\"); b = strdup(\"1234567890\"); }",
    );
    sandbox.sh("gcc -s -fno-builtin copies.c -o app");
    let owned = "SELECT sum(total_size) FROM alloc_sites
                 WHERE owner GLOB '*app*' AND run_id = (SELECT max(run_id) FROM runs)
                 GROUP BY owner ORDER BY 1";
    // Only jemalloc says where so small a program was loaded, and it rounds sizes up.
    for (profiler, bytes) in [("heaptrack", json!([[7 + 11]])), ("jemalloc", json!([[8], [16]]))] {
        sandbox.run(&format!("record --with {profiler} -- ./app")).ok().says(&["has no symbols"]);
        assert_eq!(sandbox.sql(owned), bytes, "{profiler}");
    }
    sandbox.run("verify").ok();
}

#[test]
#[ignore = "needs g++ and heaptrack"]
fn functions_without_a_linkage_name_are_one_row_each() {
    let expected = [
        (
            "app::(anonymous namespace)::Local::fill(std::vector<char const*, std::allocator<char const*>> const&) const",
            1000,
        ),
        ("app::work()::'lambda'(int)::operator()(int) const", 2000),
        ("app::work()::'lambda0'(int)::operator()(int) const", 3000),
        ("app::both(int)", 1500 + 2500),
        ("app::cloned(unsigned long, char const*)", 5000),
        ("app::work()", 60 * 100),
    ];
    for flags in ["-O2", "-O2 -flto", "-O2 -gsplit-dwarf", "-O0 -gdwarf-4"] {
        assert_owners(&format!("g++ -g {flags} internal_linkage.cpp"), &expected);
    }
}

#[test]
#[ignore = "needs g++ and heaptrack"]
fn symbols_and_printed_names_give_the_same_owners() {
    let expected = [
        ("app::work()::'lambda0'(int)::operator()(int) const", 3000),
        ("app::cloned(unsigned long, char const*)", 5000),
        // With all that is inlined into it.
        ("app::work()", 60 * 100 + 1000 + 2000 + 1500),
    ];
    let sandbox = assert_owners("g++ -O2 internal_linkage.cpp", &expected);
    assert_owners_without_binary(&sandbox, &expected);
}

#[test]
#[ignore = "needs gcc, GLib and heaptrack"]
fn glib_and_glibc_own_nothing() {
    let expected = [("by_glib", 1000 + 3000), ("by_glibc", 3000)];
    for library in ["-lglib-2.0", "-l:libglib-2.0.a"] {
        let build = format!("gcc -O2 -g $(pkg-config --cflags glib-2.0) with_glib.c {library}");
        assert_owners_without_binary(&assert_owners(&build, &expected), &expected);
    }
}

#[test]
#[ignore = "needs rustc and heaptrack"]
fn the_library_of_rust_owns_nothing() {
    let expected = [("collections::numbers", 1000 * 8), ("collections::text", 3000)];
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        let sandbox = assert_owners(&format!("rustc -O -g {mangling} collections.rs"), &expected);
        assert_owners_without_binary(&sandbox, &expected);
    }
}

#[test]
#[ignore = "needs Go"]
fn the_library_of_go_owns_nothing() {
    let sandbox = workshop();
    sandbox.sh("GOCACHE=$PWD/cache go build -o app builder.go; ./app >heap.pb.gz");
    sandbox.run("ingest heap.pb.gz").ok();
    assert_owned(&sandbox, &[("main.part.Fill", 1 << 20)]);
}
