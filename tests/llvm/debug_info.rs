//! The less common forms of debug info and symbols.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::toolchain::*;

const INLINING: &str = "char *volatile sink;
    inline char *inner_function(int size) { return new char[size]; }
    __attribute__((noinline)) char *outer_function(int size) { return inner_function(size); }
    int main(int count, char **) { sink = outer_function(1000 * count); }";

/// The program's frames in the last run's allocation of 1000 bytes.
fn frames(sandbox: &Sandbox) -> Value {
    sandbox.sql(
        "SELECT f.function, f.line_offset FROM alloc_sites JOIN stack_frames f USING (stack_id)
         WHERE run_id = (SELECT max(run_id) FROM runs) AND total_size = 1000 AND depth < 3
         ORDER BY depth",
    )
}

fn whole_frames() -> Value {
    json!([["inner_function(int)", 0], ["outer_function(int)", 0], ["main", 0]])
}

fn recorded(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app.cpp", INLINING);
    sandbox.sh(&format!("clang++-22 {DEBUG} {PROFILE} -w {flags} -c app.cpp"));
    record(&sandbox, 22, "app.o");
    sandbox
}

#[test]
#[ignore = "needs LLVM"]
fn the_supplement_of_dwarf_5_is_followed() {
    // dwz cannot read clang's DWARF 5, but writes that version's `.debug_sup`.
    let sandbox = recorded("-g -gdwarf-4");
    sandbox.sh("cp app twin && dwz -5 -m shared.debug app twin && readelf -S app | grep debug_sup");
    sandbox.run("ingest app.raw --binary app").ok().without_warning();
    assert_eq!(frames(&sandbox), whole_frames());

    sandbox.sh("mkdir moved && mv shared.debug moved");
    sandbox.run("ingest app.raw --again --binary app --debug-dir moved").ok().without_warning();
    assert_eq!(frames(&sandbox), whole_frames());

    sandbox.sh("clang++-22 -gdwarf-4 app.cpp -o a && cp a b && dwz -5 -m shared.debug a b");
    sandbox.run("ingest app.raw --again --binary app").says(&["of another build", "is missing"]);
}

#[test]
#[ignore = "needs LLVM"]
fn a_skeleton_with_inlining_stands_in_for_its_split_file() {
    for version in [4, 5] {
        let sandbox =
            recorded(&format!("-g -gdwarf-{version} -gsplit-dwarf -fsplit-dwarf-inlining"));
        sandbox.sh("rm app.dwo");
        // `main` inlines nothing, so only the split file describes it.
        sandbox.run("ingest app.raw --binary app").ok().says(&["app.dwo"]);
        assert_eq!(frames(&sandbox), whole_frames());
        assert_eq!(indexed_by_us(&sandbox, ""), indexed_by_llvm(&sandbox, "app.raw", ""));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn compressed_symbol_tables_are_read() {
    let sandbox = recorded("");
    let sites = "SELECT allocator, total_access_count FROM alloc_sites
                 WHERE run_id = (SELECT max(run_id) FROM runs) AND total_size = 1000";
    for (format, tables) in [("zlib", ".symtab"), ("zstd", ".symtab"), ("zlib", ".strtab")] {
        let flags = format!("app.o -fuse-ld=lld -Wl,--compress-sections={tables}={format}");
        record(&sandbox, 22, &flags);
        sandbox.sh(&format!("llvm-readelf-22 -S app | grep -E ' {tables} .* C '"));
        sandbox.run("ingest app.raw --binary app").ok().without_warning();
        assert_eq!(frames(&sandbox), whole_frames());
        assert_eq!(sandbox.sql(sites), json!([["operator new[](unsigned long)", 0]]));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn mini_debug_info_names_the_functions_of_a_library() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "part.cpp",
        "static char *hidden() { return new char[1000]; } char *shown() { return hidden(); }",
    );
    sandbox.write("app.cpp", "char *shown(); int main() { return !shown(); }");
    sandbox.sh("clang++-22 -shared -fPIC -Wl,--build-id part.cpp -o libpart.so
         objcopy --only-keep-debug libpart.so mini && strip libpart.so && xz mini
         objcopy --add-section .gnu_debugdata=mini.xz libpart.so");
    record(&sandbox, 22, "app.cpp -L. -lpart -Wl,-rpath,$PWD");
    sandbox.run("ingest app.raw --binary app").ok();
    assert_eq!(frames(&sandbox)[0][0], "hidden()");

    for (content, problem) in [
        ("head -c 100 mini.xz", "section .gnu_debugdata"),
        (
            "head -c 1M /dev/zero | xz >1m; for _ in {0..256}; do cat 1m; done",
            "more than 268435456",
        ),
    ] {
        sandbox.sh(&format!(
            "({content}) >bad; objcopy --update-section .gnu_debugdata=bad libpart.so"
        ));
        sandbox.run("ingest app.raw --again --binary app").ok().says(&["libpart.so", problem]);
    }
}
