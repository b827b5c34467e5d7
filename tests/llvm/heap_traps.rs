//! Programs whose heap profiles are easily misread.

use serde_json::json;

use crate::support::Sandbox;
use crate::toolchain::*;

const WHOLE_STACKS: &str = "MEMPROF_OPTIONS=log_path=stdout:fast_unwind_on_malloc=0";

/// The sizes of the contexts that clang finds to be cold in `our.out`, however short their lives.
fn cold_sizes(sandbox: &Sandbox, source_and_flags: &str) -> Vec<u64> {
    sandbox.run("export --indexed -o our.out").ok();
    let compiled = sandbox.sh(&format!(
        "clang++-22 {DEBUG} -fmemory-profile-use=our.out -mllvm -memprof-ave-lifetime-cold-threshold=0 \
            -mllvm -memprof-print-match-info -c -o hinted.o {source_and_flags}"
    ));
    let matches = compiled.stderr.lines().filter(|line| line.starts_with("MemProf cold"));
    let size = |line: &str| line.split(" size ").nth(1)?.split(' ').next()?.parse().ok();
    let mut sizes: Vec<u64> = matches.map(|line| size(line).unwrap()).collect();
    sizes.sort();
    sizes
}

#[test]
#[ignore = "needs LLVM"]
fn access_counts_need_no_local_symbols() {
    let accesses = "SELECT total_access_count FROM alloc_sites WHERE function = 'main'";
    for (llvm, flags) in [
        (22, "-Wl,-x"),
        (19, "-Wl,-x"),
        (22, "-fuse-ld=lld -Wl,-x,--gc-sections,--version-script=hidden"),
    ] {
        let sandbox = workshop();
        sandbox.write("hidden", "{ local: *; };");
        record(&sandbox, llvm, &format!("touch.cpp {flags}"));
        sandbox.run("ingest app.raw --binary app").ok().without_warning();
        assert_eq!(sandbox.sql(accesses), json!([[3 + 5]]), "{llvm} {flags}");

        sandbox.sh(&format!("clang++-{llvm} {DEBUG} -fno-omit-frame-pointer -c touch.cpp"));
        record(&sandbox, llvm, &format!("touch.o {flags}"));
        sandbox.run("ingest app.raw --binary app").ok().says(&["not instrumented"]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn what_a_fork_repeats_is_named() {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "clang++-22 {DEBUG} {PROFILE} inherits.cpp -o app; mkdir once often
        MEMPROF_OPTIONS=log_path=once/app ./app
        MEMPROF_OPTIONS=log_path=often/app ./app often
        MEMPROF_OPTIONS=log_path=stdout ./app >joined"
    ));
    sandbox.run("ingest once --binary app").ok().says(&["fork", "3 runs", " 100000 bytes seem"]);
    sandbox.run("ingest joined --binary app").ok().says(&["300000 bytes seem"]);
    // The second child has the one block of `between` that the first has, and one more.
    sandbox.run("ingest often --binary app").ok().says(&["100000 bytes, and up to 7000 more"]);
}

#[test]
#[ignore = "needs LLVM"]
fn an_unloaded_library_keeps_its_bytes_from_its_successor() {
    let sandbox = workshop();
    sandbox.write("idle.cpp", r#"void idle() { asm volatile(".fill 128, 1, 0x90"); }"#);
    sandbox.write("twin.cpp", r#"extern "C" char *from_library() { return new char[111]; }"#);
    sandbox.sh(&format!(
        "for name in plugin idle twin; do
            clang++-22 {DEBUG} {PROFILE} -shared -fPIC $name.cpp -o $name.so
        done
        clang++-22 {DEBUG} {PROFILE} unloads.cpp -o app
        export MEMPROF_OPTIONS=log_path=stdout
        ./app ./plugin.so ./idle.so >replaced.raw
        ./app ./plugin.so libm.so.6 >gone.raw
        ./app ./plugin.so ./twin.so >alike.raw"
    ));
    for raw in ["replaced.raw", "gone.raw"] {
        sandbox.run(&format!("ingest {raw} --binary .")).ok().says(&[" 777 bytes", "unloaded"]);
    }
    let leaves = "SELECT unresolved FROM alloc_sites JOIN stack_frames USING (stack_id) WHERE total_size = 777 AND depth = 0";
    assert_eq!(sandbox.sql(leaves), json!([["outside every module"], ["outside every module"]]));
    // Both have their call at one address, so the runtime itself has added 777 and 111.
    sandbox.run("ingest alike.raw --binary .").ok().says(&[" 888 bytes", "dlclose"]);
}

#[test]
#[ignore = "needs LLVM"]
fn an_unloading_through_a_pointer_or_a_library_is_warned_of() {
    let sandbox = workshop();
    sandbox.write("twin.cpp", r#"extern "C" char *from_library() { return new char[111]; }"#);
    sandbox.write(
        "helper.c",
        "#include <dlfcn.h>\nint unload(void *library) { return dlclose(library); }",
    );
    sandbox.sh(&format!(
        "for name in plugin twin; do clang++-22 {DEBUG} {PROFILE} -shared -fPIC $name.cpp -o $name.so; done
         mkdir system; clang-22 -shared -fPIC -Wl,--build-id helper.c -o system/libhelper.so"
    ));
    for (declaration, flags) in [
        ("int (*volatile unload)(void *) = dlclose;", ""),
        ("int (*volatile unload)(void *) = dlclose;", "-no-pie -fno-pic"),
        (
            "int unload(void *library) { auto *volatile close = dlclose; return close(library); }",
            "",
        ),
        ("extern \"C\" int unload(void *);", "-Lsystem -lhelper -Wl,-rpath,$PWD/system"),
    ] {
        let program = sandbox.text("unloads.cpp").replace("dlclose(", "unload(");
        sandbox.write("indirect.cpp", format!("#include <dlfcn.h>\n{declaration}\n{program}"));
        sandbox.sh(&format!(
            "clang++-22 {DEBUG} {PROFILE} indirect.cpp {flags} -o app
             MEMPROF_OPTIONS=log_path=stdout ./app ./plugin.so ./twin.so >app.raw"
        ));
        sandbox
            .run("ingest app.raw --binary app --binary twin.so")
            .ok()
            .says(&[" 888 bytes", "dlclose"]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn stacks_that_end_in_a_library_name_their_cure() {
    for llvm in [19, 22] {
        let sandbox = workshop();
        record(&sandbox, llvm, "strings.cpp");
        sandbox.sh(&format!("{WHOLE_STACKS} ./app >whole.raw"));
        sandbox.run("ingest whole.raw --binary app").ok().without_warning();
        // The string itself, and its characters with their terminator.
        assert_eq!(sandbox.owned_bytes("grow()"), 32 + 100_000);
        sandbox.run("ingest app.raw --binary app").ok().says(&["fast_unwind_on_malloc=0"]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn whole_stacks_give_the_same_hints() {
    let sizes = ["MEMPROF_OPTIONS=log_path=stdout", WHOLE_STACKS].map(|options| {
        let sandbox = workshop();
        sandbox.sh(&format!(
            "clang++-22 {DEBUG} {PROFILE} hints.cpp -o app; {options} ./app >app.raw"
        ));
        sandbox.run("ingest app.raw --binary app").ok().without_warning();
        cold_sizes(&sandbox, "hints.cpp")
    });
    assert_eq!(sizes, [[4096], [4096]]);
}

#[test]
#[ignore = "needs LLVM"]
fn a_folded_function_has_its_own_lines() {
    for flags in ["-fuse-ld=lld", "-fuse-ld=lld -gsplit-dwarf -g", "-fuse-ld=gold"] {
        let sandbox = workshop();
        record(&sandbox, 22, &format!("folded.cpp -ffunction-sections -Wl,--icf=all {flags}"));
        sandbox.run("ingest app.raw --binary app").ok();
        let functions = "SELECT count(DISTINCT function) FROM alloc_sites WHERE total_size = 4096";
        assert_eq!(sandbox.value(functions), 1, "{flags}");
        assert_eq!(cold_sizes(&sandbox, "folded.cpp"), [4096; 3], "{flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn copies_and_parts_of_a_function_get_its_hints() {
    let outline = "-mllvm -hot-cold-split -mllvm -hotcoldsplit-threshold=-1";
    for (llvm, front_end, optimizer, symbol) in [
        (22, "", "", ".destroy"),
        (19, "", "", ".resume"),
        (22, "-funique-internal-linkage-names", "", ".__uniq."),
        (22, "", outline, "_Z5spliti.cold.1"),
        (19, "", outline, "_Z5spliti.cold.1"),
        (22, "", "-mllvm -force-specialization", ".specialized."),
        (22, "", "-fbasic-block-sections=all", ".__part."),
    ] {
        let sandbox = workshop();
        let source = format!("-std=c++20 suffixes.cpp {front_end}");
        record(&sandbox, llvm, &format!("{source} {optimizer}"));
        assert!(sandbox.sh("nm app").stdout.contains(symbol), "{symbol}");
        sandbox.run("ingest app.raw --binary app").ok();
        let sizes = cold_sizes(&sandbox, &source);
        for size in [100, 200, 300, 400, 500, 600, 1200] {
            assert!(sizes.contains(&size), "{llvm} {symbol}: {size} is not in {sizes:?}");
        }
        sandbox.run("verify").ok();
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_text_of_a_string_is_hinted_only_from_cpp20_on() {
    for (standard, is_hinted) in [(17, false), (20, true)] {
        let sandbox = workshop();
        sandbox.write(
            "text.cpp",
            "#include <string>
             char text[5000];
             int main(int count, char **) { std::string idle(text, text + 3000 + count); return idle[9]; }",
        );
        sandbox.sh(&format!(
            "clang++-22 -O1 -fno-inline -std=c++{standard} $($MEMPROF flags record --for-llvm 22) text.cpp -o app
             $MEMPROF record -- ./app"
        ));
        let hints = sandbox.run("hints --memprof-ave-lifetime-cold-threshold 0 --memprof-lifetime-access-density-cold-threshold 1e9").ok();
        hints.says(&[if is_hinted { "bytes: 2.9 KiB hinted" } else { "bytes: 0 B hinted" }]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_large_block_is_recorded_only_if_it_is_freed_or_aligned() {
    for llvm in [19, 22] {
        let sandbox = workshop();
        record(&sandbox, llvm, "large.cpp");
        sandbox.run("ingest app.raw --binary app").ok();
        let owners =
            "SELECT owner, total_size FROM alloc_sites WHERE total_size > 100000 ORDER BY 1";
        assert_eq!(
            sandbox.sql(owners),
            json!([
                ["aligned()", 128 << 10],
                ["destructed()", 128 << 10],
                ["freed()", 128 << 10],
                ["small()", 127 << 10]
            ])
        );
        sandbox.run("hints").ok().says(&["128 KiB", "free them"]);
    }
}
