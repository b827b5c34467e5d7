//! One program, built and profiled in many ways, has the same functions and paths.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Each file has a static `fill`. That of `a.c` allocates 3 MB, and that of `b.c` 1 MB.
fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    let part = |name: &str, megabytes: u32| {
        format!(
            "#include <stdlib.h>
             extern void *volatile sink;
             __attribute__((noinline)) static void fill(void) {{
               sink = malloc({megabytes}000000);
               for (volatile int i = 0; i < {megabytes}0000000; i++) {{}}
             }}
             __attribute__((noinline)) void {name}(void) {{ fill(); free(sink); sink = 0; }}"
        )
    };
    for folder in ["here", "there"] {
        sandbox.write(&format!("{folder}/a.c"), part("a", 3));
        sandbox.write(&format!("{folder}/b.c"), part("b", 1));
        let main = "void *volatile sink; void a(void), b(void); int main(void) { a(); b(); }";
        sandbox.write(&format!("{folder}/main.c"), main);
    }
    sandbox
}

fn record(sandbox: &Sandbox, folder: &str, compiler: &str, profiler: &str) {
    sandbox.sh(&format!(
        "{compiler} -O1 -fno-omit-frame-pointer -Wl,--build-id $PWD/{folder}/*.c -o {folder}/app
         $MEMPROF record --with {profiler} -- {folder}/app"
    ));
}

fn amounts_of_fill(rows: Value) -> Value {
    let rows = rows.as_array().unwrap().iter();
    let of_fill = rows.filter(|row| row[0].as_str().unwrap().starts_with("fill"));
    of_fill.map(|row| row[1].clone()).collect()
}

#[test]
#[ignore = "needs LLVM"]
fn builds_and_heap_profilers_agree() {
    const UNIQUE: &str = "clang-22 -g -funique-internal-linkage-names";
    let sandbox = with_sources();
    record(&sandbox, "here", UNIQUE, "heaptrack");
    let builds = [
        ("there", UNIQUE, "heaptrack"),
        ("here", "clang-22 -g", "heaptrack"),
        ("here", "clang-22 -g -flto=thin -fuse-ld=lld-22", "heaptrack"),
        ("here", "gcc -g", "heaptrack"),
        ("here", "gcc", "heaptrack"),
        ("there", &format!("{UNIQUE} -fmemory-profile"), "memprof"),
    ];
    for (run, (folder, compiler, profiler)) in (2..).zip(builds) {
        record(&sandbox, folder, compiler, profiler);
        let overlap = sandbox.rows(&format!("overlap 1 {run}"));
        assert!(overlap[0][3].as_f64().unwrap() > 95.0, "{compiler}: {overlap}");
        assert_eq!(
            amounts_of_fill(sandbox.rows(&format!("diff 1 {run}"))),
            json!([]),
            "{compiler}"
        );
    }
    assert_eq!(amounts_of_fill(sandbox.rows("top --runs 1")), json!([3_000_000, 1_000_000]));
    // Twins of two folders are matched by their files. Without unique names, they are one.
    let both = |run: u32| amounts_of_fill(sandbox.rows(&format!("top --runs 1 --runs {run}")));
    assert_eq!(both(2), json!([6_000_000, 2_000_000]));
    assert_eq!(both(3), json!([8_000_000]));
    let heaviest = &sandbox.rows("top --by context --runs 1 --runs 2")[0];
    assert_eq!(heaviest[1], 6_000_000, "{heaviest}");
    let guids = "SELECT count(DISTINCT canonical_guid) FROM functions WHERE function LIKE 'fill%'";
    assert_eq!(sandbox.value(guids), 1);
    sandbox.run("verify").ok();
}

#[test]
#[ignore = "needs LLVM"]
fn a_static_function_is_hot_in_both() {
    let sandbox = with_sources();
    record(&sandbox, "here", "gcc -g", "heaptrack");
    record(&sandbox, "there", "clang-22 -g -funique-internal-linkage-names", "perf");
    let line = "query hot-in-both --param heap=1 --param cpu=2";
    sandbox.run(line).ok().without_warning();
    let hot = &sandbox.rows(line)[0];
    assert_eq!([&hot[0], &hot[3]], [&json!("fill"), &json!(4_000_000)]);
    assert!(hot[2].as_f64().unwrap() > 80.0, "{hot}");
}

#[test]
#[ignore = "needs LLVM"]
fn a_stripped_program_overlaps_with_its_rebuild() {
    let sandbox = with_sources();
    record(&sandbox, "here", "gcc -s", "heaptrack");
    record(&sandbox, "here", "gcc -s -falign-functions=256", "heaptrack");
    sandbox.run("overlap 1 2 --min 100%").ok();
}
