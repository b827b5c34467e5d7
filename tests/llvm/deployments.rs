//! Programs as they are shipped: in pieces, stripped, and several at once.

use serde_json::json;

use crate::support::Sandbox;
use crate::toolchain::*;

/// Ingests `app.raw` into a new warehouse, and expects the bytes of `hints.cpp`.
#[track_caller]
fn assert_resolves(sandbox: &Sandbox, options: &str) {
    sandbox.sh("rm -f memprof.db*");
    sandbox.run(&format!("ingest app.raw {options}")).ok().without_warning();
    assert_eq!(sandbox.owned_bytes("idle()"), 4096);
    assert_eq!(indexed_by_us(sandbox, "").total("TotalSize"), 4096 + 64);
}

#[test]
#[ignore = "needs LLVM"]
fn a_library_owns_its_allocations() {
    for (link, argument) in [
        ("-Wl,--no-as-needed -Llib -lplugin -Wl,-rpath,'$ORIGIN/lib'", ""),
        ("", "lib/libplugin.so"),
    ] {
        let sandbox = workshop();
        sandbox.sh(&format!(
            "mkdir lib; clang++-22 {DEBUG} {PROFILE} -shared -fPIC plugin.cpp -o lib/libplugin.so
            clang++-22 {DEBUG} {PROFILE} host.cpp {link} -o app
            MEMPROF_OPTIONS=log_path=stdout ./app {argument} >app.raw"
        ));
        for binaries in ["--binary app --binary lib/libplugin.so", "--binary ."] {
            sandbox.run(&format!("ingest app.raw --again {binaries}")).ok().without_warning();
            assert_eq!(sandbox.owned_bytes("from_library"), 777);
            let sites = indexed_by_us(&sandbox, "--runs latest").alloc_sites;
            let guid =
                sandbox.value("SELECT guid FROM function_costs WHERE function = 'from_library'");
            assert!(sites.iter().any(|(function, _)| guid == format!("{function:016x}")));
        }
        sandbox
            .run("ingest app.raw --again --binary app --debug-dir lib")
            .ok()
            .says(&["libplugin.so", "credit its callers"]);
        sandbox.sh(&format!(
            "clang++-22 {DEBUG} -Wl,--build-id -shared -fPIC plugin.cpp -o lib/libplugin.so"
        ));
        let ran = sandbox.run("ingest app.raw --again --binary app --binary lib").ok();
        ran.says(&["library that was not found", &build_id(&sandbox, "lib/libplugin.so")]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_stripped_binary_finds_its_debug_file() {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    let id = build_id(&sandbox, "app");
    sandbox.sh(&format!(
        "mkdir -p flat tree/.build-id/{0} linked/.debug other
        objcopy --only-keep-debug app flat/any.name && strip app
        cp flat/any.name tree/.build-id/{0}/{1}.debug
        cp flat/any.name linked/.debug/app.debug
        objcopy --add-gnu-debuglink=linked/.debug/app.debug app linked/app
        cp linked/app other && clang++-22 {DEBUG} {PROFILE} deep.cpp -o other/app.debug",
        &id[..2],
        &id[2..]
    ));
    for options in [
        "--binary app --debug-dir flat",
        "--debug-dir tree",
        "--binary linked/app",
        "--binary app --binary flat",
    ] {
        assert_resolves(&sandbox, options);
    }
    sandbox.run("ingest app.raw --again --binary other/app").fails(&["another build", &id]);
}

#[test]
#[ignore = "needs LLVM"]
fn split_and_shared_debug_info_is_followed() {
    for version in [4, 5] {
        let sandbox = workshop();
        sandbox.sh(&format!(
            "clang++-22 {DEBUG} {PROFILE} -w -g -gdwarf-{version} -gsplit-dwarf -c hints.cpp"
        ));
        record(&sandbox, 22, "hints.o");
        assert_resolves(&sandbox, "--binary app");
        sandbox.sh("llvm-dwp-22 hints.dwo -o app.dwp && mkdir moved && mv hints.dwo moved");
        assert_resolves(&sandbox, "--binary app");
        sandbox.sh("rm app.dwp");
        assert_resolves(&sandbox, "--binary app --debug-dir moved");
    }
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp -g -gdwarf-4");
    sandbox
        .sh("cp app twin && dwz -m shared.debug -M shared.debug app twin && test -e shared.debug");
    assert_resolves(&sandbox, "--binary app");
}

#[test]
#[ignore = "needs LLVM"]
fn fifty_missing_split_files_are_one_warning() {
    let sandbox = workshop();
    for n in 0..50 {
        let next = if n == 49 { "new char[5]".to_owned() } else { format!("f{}()", n + 1) };
        sandbox.write(
            &format!("part{n}.cpp"),
            format!("char *f{}(); char *f{n}() {{ return {next}; }}", n + 1),
        );
    }
    sandbox.write("start.cpp", "char *f0(); int main() { return !f0(); }");
    sandbox.sh(&format!(
        "clang++-22 {DEBUG} {PROFILE} -w -g -gsplit-dwarf -c part*.cpp && rm *.dwo
        clang++-22 {DEBUG} {PROFILE} start.cpp part*.o -o app
        MEMPROF_OPTIONS=log_path=stdout:malloc_context_size=255 ./app >app.raw"
    ));
    let said =
        sandbox.run("ingest app.raw --binary app").ok().says(&["50 split debug files"]).stderr;
    assert_eq!(said.matches("warning").count(), 1, "{said}");
    assert_eq!(sandbox.owned_bytes("f49()"), 5);
}

#[test]
#[ignore = "needs LLVM"]
fn a_binary_without_a_build_id_is_matched_with_a_warning() {
    let sandbox = workshop();
    sandbox.sh(&format!("clang++-22 {DEBUG} {PROFILE} -Wl,--build-id=none deep.cpp -o other"));
    record(&sandbox, 22, "hints.cpp -Wl,--build-id=none");
    sandbox.run("ingest app.raw --binary other").fails(&["no build id"]);
    sandbox.run("ingest app.raw --binary other --binary app").ok().says(&["by its segments"]);
    assert_eq!(sandbox.owned_bytes("idle()"), 4096);
}

#[test]
#[ignore = "needs LLVM"]
fn each_dump_has_its_own_segments() {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "mkdir bin runs; export MEMPROF_OPTIONS=log_path=runs/raw
        for name in hints forks; do clang++-22 {DEBUG} {PROFILE} $name.cpp -o bin/$name; done
        bin/hints; bin/hints; bin/forks
        cat runs/* >joined"
    ));
    sandbox.run("ingest runs --binary bin").ok().without_warning();
    assert_eq!(
        sandbox.sql("SELECT program, count(*) FROM runs GROUP BY 1"),
        json!([["forks", 2], ["hints", 2]])
    );
    sandbox.run("ingest joined --binary bin").ok();
    assert_eq!(
        ["idle()", "child()", "parent()"].map(|name| sandbox.owned_bytes(name)),
        [2 * 4096, 111, 222]
    );
}

#[test]
#[ignore = "needs LLVM"]
fn rust_joins_across_manglings_and_has_no_access_counts() {
    let sandbox = workshop();
    for (mangling, flag) in [("default", ""), ("v0", "-Csymbol-mangling-version=v0")] {
        sandbox.sh(&format!(
            "rustc -O -g -Cforce-frame-pointers=yes -Clinker=clang-22 -Clink-arg=-fmemory-profile \
                -Cdefault-linker-libraries=yes {flag} buffers.rs -o {mangling}
            MEMPROF_OPTIONS=log_path=stdout ./{mangling} >app.raw"
        ));
        sandbox
            .run(&format!("ingest app.raw --binary {mangling}"))
            .ok()
            .says(&["not instrumented"]);
        assert_eq!(sandbox.owned_bytes("buffers::load"), 12_345);
    }
    assert_eq!(sandbox.value("SELECT count(total_access_count) + count(total_lifetime_access_density) FROM alloc_sites"), 0);
    sandbox.run("export --indexed --runs 1").ok().says(&["not cold"]);
}
