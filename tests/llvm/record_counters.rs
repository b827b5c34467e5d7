//! `flags` and `record` on programs with counters.

use serde_json::json;

use crate::support::{PROGRAM, Sandbox};
use crate::toolchain::{recipe, workshop};

const COUNTS: &str = "SELECT function, sum(total_count) FROM counter_functions
                      WHERE function LIKE 'in\\_%' ESCAPE '\\' GROUP BY 1 ORDER BY 1";

fn family(llvm: u32) -> Sandbox {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "flags=$($MEMPROF flags record --with counters --clang clang++-{llvm})
         echo 'void in_library(void) {{}}' >library.c
         clang-{llvm} -O2 $flags -shared -fPIC library.c -o library.so
         mkdir build; clang-{llvm} -O2 $flags -pthread counted_family.c $PWD/library.so -o build/app"
    ));
    sandbox
}

fn raw_files(sandbox: &Sandbox) -> String {
    sandbox.sh("find . -name '*.profraw'").stdout
}

#[test]
#[ignore = "needs LLVM"]
fn threads_children_and_libraries_are_counted_exactly() {
    for llvm in [14, 22] {
        let sandbox = family(llvm);
        sandbox.run("record -- build/app").ok().without_warning().says(&["in_thread"]);
        let counts = json!([["in_child", 8], ["in_library", 3], ["in_thread", 2_000_000]]);
        assert_eq!(sandbox.sql(COUNTS), counts);
        let runs = sandbox.sql("SELECT kind, program, exit_status FROM runs");
        assert_eq!(runs, json!([["counter", "app", 0]]));
        assert_eq!(raw_files(&sandbox), "");

        let killed = sandbox.sh("$MEMPROF record -- build/app killed || true");
        killed.says(&["was killed by signal 9, and left no counters"]);
    }
}

/// Whether a run loses counts is a matter of luck, so this looks at the instructions.
#[test]
#[ignore = "needs LLVM"]
fn each_clang_counts_atomically() {
    let sandbox = workshop();
    for llvm in [14, 16, 19, 22] {
        let ir = sandbox.sh(&format!(
            "clang-{llvm} -O2 $($MEMPROF flags record --with counters --clang clang++-{llvm}) \
               -S -emit-llvm counted_family.c -o -"
        ));
        assert!(ir.stdout.contains("atomicrmw add"), "{llvm}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_counters_of_what_a_script_starts_are_kept_unless_they_have_a_place() {
    let sandbox = family(22);
    sandbox.write("twice.sh", "build/app; build/app; true");
    for with in ["", "--with counters"] {
        sandbox.run(&format!("record {with} -- sh twice.sh")).ok();
    }
    let runs = "SELECT program, count(*), count(DISTINCT recording_id) FROM runs
                WHERE kind = 'counter' GROUP BY 1";
    assert_eq!(sandbox.sql(runs), json!([["app", 4, 2]]));
    assert_eq!(sandbox.sql(COUNTS)[0], json!(["in_child", 4 * 8]));
    assert_eq!(raw_files(&sandbox), "");

    sandbox.sh("LLVM_PROFILE_FILE=mine%m.profraw $MEMPROF record -- sh twice.sh");
    assert_eq!(raw_files(&sandbox).lines().count(), 2);
    sandbox.run("record --with counters -- true").fails(&["true has no counters"]);
}

#[test]
#[ignore = "needs LLVM"]
fn the_recipe_of_the_readme_gives_each_clang_its_counts() {
    for llvm in [14, 16, 19, 22] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "app.cpp",
            "volatile int n; __attribute__((noinline)) static void f() { n = n + 1; }
             int main() { while (n < 1234) f(); }",
        );
        let ir = sandbox.sh(&format!(
            "mkdir bin; ln -s '{PROGRAM}' bin/memprof-db; ln -s $(which clang++-{llvm}) bin/clang++
             unset CXX; PATH=$PWD/bin:$PATH
             {}
             clang++ -O2 -Werror $(memprof-db flags use --profile app.profdata) -S -emit-llvm app.cpp -o -",
            recipe("--with counters) app.cpp")
        ));
        assert!(ir.stdout.contains("\"function_entry_count\", i64 1234"), "{llvm}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn stable_rustc_gets_its_counts_through_cargo() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[[bin]]\nname = 'app'\npath = 'app.rs'\n[workspace]");
    sandbox.write(
        "app.rs",
        "#[inline(never)] fn work(n: u64) { std::hint::black_box(n); }
         fn main() { (0..1234).for_each(work); }",
    );
    let ir = sandbox.sh(
        "export CARGO_TARGET_DIR=target
         RUSTFLAGS=$($MEMPROF flags record --with counters --rust) cargo build -q --release
         $MEMPROF record -- target/release/app
         $MEMPROF export --indexed -o app.profdata
         RUSTFLAGS=$($MEMPROF flags use --rust --profile app.profdata) cargo rustc -q --release -- --emit=llvm-ir
         cat target/release/deps/*.ll",
    );
    assert!(ir.stdout.contains("\"function_entry_count\", i64 1234"));
    assert_eq!(raw_files(&sandbox), "");
}
