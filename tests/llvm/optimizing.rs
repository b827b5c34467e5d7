//! The whole way from a recording to a program whose allocator gets hints.

use serde_json::json;

use crate::support::{PROGRAM, Ran, Sandbox, project_file};
use crate::toolchain::{recipe, workshop};
use crate::touched::touched_bytes;

/// `app.cpp` makes 100 records of 256 bytes for each of its three lists.
const LIST_BYTES: u64 = 100 * 256;

/// With the CMake example, `memprof-db` on the path, and `clang++` standing for this release.
fn project(llvm: u32) -> Sandbox {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "cp '{}'/* .; mkdir bin; ln -s '{PROGRAM}' bin/memprof-db; ln -s \"$(which clang++-{llvm})\" bin/clang++",
        project_file("examples/cmake").display()
    ));
    sandbox
}

#[track_caller]
fn run(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.sh(&format!("unset CXX; PATH=$PWD/bin:$PATH\n{script}"))
}

/// Records the program, and exports its profile.
fn train(sandbox: &Sandbox, with: &str) {
    run(
        sandbox,
        &format!(
            "clang++ -O2 -Werror $(memprof-db flags record --with {with}) app.cpp -o app
             memprof-db record --with {with} -- ./app
             memprof-db export --indexed -o app.memprofdata"
        ),
    );
}

/// The bytes in one line of the shim's report.
fn reported(sandbox: &Sandbox, command: &str, line: &str) -> u64 {
    let report = sandbox.sh(&format!("MEMPROF_SHIM_REPORT=1 {command}")).stderr;
    let (_, rest) = report.split_once(&format!("memprof shim: {line} ")).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

/// The cold bytes by `hints`: without cloning, and with it.
fn predicted(sandbox: &Sandbox) -> [u64; 2] {
    let json = sandbox.run("hints --format json").ok().stdout;
    let rows: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
    ["attribute", "hint"].map(|column| {
        let cold = rows.iter().filter(|row| row[column] == "cold");
        cold.map(|row| row["cold_bytes"].as_u64().unwrap()).sum()
    })
}

#[test]
#[ignore = "needs LLVM and jemalloc"]
fn the_heap_recipe_of_the_readme_cuts_the_touched_memory_by_a_quarter() {
    let sandbox = project(22);
    sandbox.sh("cp sessions.cpp app.cpp; clang++-22 -O2 app.cpp -ljemalloc -o plain");
    run(&sandbox, &recipe("memprof-db shim")).says(&["fitted"]);
    sandbox.run("hints").ok().says(&["std::string is allocated inside libstdc++", "-std=c++20"]);
    let [plain, hinted] = ["./plain", "./app"]
        .map(|program| touched_bytes(sandbox.command("env").args([program, "paced"])));
    println!("touched bytes: {plain} without hints, {hinted} with them");
    assert!(hinted <= 0.75 * plain, "{hinted} of {plain}");
}

#[test]
#[ignore = "needs LLVM and perf"]
fn the_samples_recipe_of_the_readme_gives_clang_its_counts() {
    let sandbox = project(22);
    sandbox.write("app.cpp", "volatile long n; int main() { while (n < 300000000) n = n + 1; }");
    run(&sandbox, &recipe("--with perf) app.cpp"));
    let compile =
        "clang++ -O2 $(memprof-db flags use --profile app.prof) -S -emit-llvm app.cpp -o -";
    assert!(run(&sandbox, compile).stdout.contains("branch_weights"));
}

#[test]
#[ignore = "needs LLVM"]
fn a_block_whose_counters_saturate_is_never_cold() {
    for llvm in [19, 22] {
        let sandbox = project(llvm);
        run(
            &sandbox,
            "clang++ -O2 -std=c++20 $(memprof-db flags record) saturates.cpp -o app
             memprof-db record -- ./app",
        );
        // The busy block's 255 accesses to 64 KiB are a density that is cold even for clang.
        for options in ["", "--memprof-lifetime-access-density-cold-threshold 0.05"] {
            let rows = sandbox.rows(&format!("hints --contexts {options}"));
            let class = |bytes: u64| {
                rows.as_array().unwrap().iter().find(|row| row[2] == bytes).unwrap()[1].clone()
            };
            assert_eq!([65536, 32768].map(class), ["notcold", "cold"], "{llvm} {options}");
        }
        // In C++20, the string's 10,001 bytes are the program's own.
        let said = sandbox.run("hints").ok().says(&["41.8 KiB hinted"]).stderr;
        assert!(!said.contains("libstdc++"), "{said}");
    }
}

#[test]
#[ignore = "needs LLVM, jemalloc and mimalloc"]
fn the_shim_gets_the_bytes_that_hints_predicts() {
    let sandbox = project(22);
    train(&sandbox, "memprof");
    let expected = predicted(&sandbox);
    assert_eq!(expected, [LIST_BYTES, 2 * LIST_BYTES]);
    for (lto, bytes) in ["", "--lto"].into_iter().zip(expected) {
        for allocator in ["jemalloc", "mimalloc"] {
            run(
                &sandbox,
                &format!(
                    "memprof-db shim --allocator {allocator} -o shim.cpp
                     clang++ -O2 -Werror $(memprof-db flags use --profile app.memprofdata {lto}) -c app.cpp
                     clang++ -O2 -Wall -Wextra -Werror $(memprof-db flags link {lto}) app.o shim.cpp -l{allocator} -o app"
                ),
            );
            for line in ["cold", "kept apart"] {
                assert_eq!(reported(&sandbox, "./app", line), bytes, "{allocator} {lto}");
            }
            assert_eq!(reported(&sandbox, "MEMPROF_SHIM_OFF=1 ./app", "kept apart"), 0);
            assert_eq!(sandbox.sh("./app").stderr, "");
        }
    }
}

#[test]
#[ignore = "needs LLVM and jemalloc"]
fn hints_pass_cleanups_and_indirect_calls() {
    let sandbox = project(22);
    let thresholds = "--memprof-ave-lifetime-cold-threshold=0 \
                      --memprof-lifetime-access-density-cold-threshold=0.05";
    run(
        &sandbox,
        &format!(
            "clang++ -O2 $(memprof-db flags record) callers.cpp -o app
             memprof-db record -- ./app
             memprof-db export --indexed -o profile
             memprof-db shim --allocator jemalloc -o shim.cpp
             clang++ -O2 $(memprof-db flags use --lto --profile profile {thresholds}) callers.cpp shim.cpp -ljemalloc -o app"
        ),
    );
    let idle_kibibytes = 1 + 2 + 4 + 8 + 16;
    let hints = sandbox.run(&format!("hints {thresholds}")).ok();
    hints.says(&[&format!("Cold bytes: {idle_kibibytes}.0 KiB hinted")]);
    assert_eq!(reported(&sandbox, "./app", "cold"), idle_kibibytes * 1024);
    // What the compiler left, the linker has inlined.
    assert!(!sandbox.sh("nm -C app").stdout.contains("Guard"));
}

#[test]
#[ignore = "needs LLVM, valgrind and jemalloc"]
fn dhat_gives_the_same_hints_and_sees_large_blocks() {
    let sandbox = project(19);
    train(&sandbox, "dhat");
    assert_eq!(predicted(&sandbox), [LIST_BYTES, 2 * LIST_BYTES]);
    run(
        &sandbox,
        "memprof-db shim --allocator jemalloc -o shim.cpp
             clang++ -O2 $(memprof-db flags use --lto --profile app.memprofdata) app.cpp shim.cpp -ljemalloc -o app",
    );
    assert_eq!(reported(&sandbox, "./app", "cold"), 2 * LIST_BYTES);

    run(
        &sandbox,
        "clang++ -O2 -gdwarf-4 large.cpp -o large; memprof-db record --with dhat -- ./large",
    );
    let kept =
        sandbox.rows("hints --runs latest --explain kept --memprof-ave-lifetime-cold-threshold 0");
    assert_eq!(kept[0].as_array().unwrap()[1..4], [json!("cold"), json!("cold"), json!(128 << 10)]);
}

#[test]
#[ignore = "needs LLVM and valgrind"]
fn dhat_and_memprof_agree_on_an_ordinary_build() {
    let sandbox = project(22);
    run(
        &sandbox,
        "clang++ -O2 $(memprof-db flags record) hints.cpp -o app; memprof-db record -- ./app
         clang++ -O2 -gdwarf-4 -fno-optimize-sibling-calls hints.cpp -o app; memprof-db record --with dhat -- ./app",
    );
    let classes = |run: u32| {
        let rows = sandbox.rows(&format!(
            "hints --contexts --runs {run} --memprof-ave-lifetime-cold-threshold 0"
        ));
        let own =
            rows.as_array().unwrap().iter().filter(|row| row[4].as_str().unwrap().ends_with("()"));
        Vec::from_iter(own.map(|row| (row[0].clone(), row[1].as_str().unwrap().to_owned())))
    };
    assert_eq!(Vec::from_iter(classes(1).into_iter().map(|(_, class)| class)), ["cold", "notcold"]);
    assert_eq!(classes(2), classes(1));
    let in_view = "SELECT count(*) FROM context_classes WHERE run_id = 2 AND owner LIKE '%()'";
    assert_eq!(sandbox.value(in_view), 2);

    for build in ["g++ -O2 -g", "clang++ -O2"] {
        run(&sandbox, &format!("{build} hints.cpp -o app; memprof-db record --with dhat -- ./app"));
        sandbox
            .run("export --indexed --runs latest")
            .fails(&["has none, or is another compiler's"]);
    }
}

#[test]
#[ignore = "needs LLVM, CMake and jemalloc"]
fn the_cmake_example_builds() {
    let sandbox = project(22);
    run(
        &sandbox,
        "CXX=clang++ cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -DMEMPROF=record; cmake --build build
         memprof-db record -- build/app
         memprof-db export --indexed -o app.memprofdata
         cmake -B build -DMEMPROF=use; cmake --build build",
    );
    assert_eq!(reported(&sandbox, "build/app", "cold"), 2 * LIST_BYTES);
    // The source is unchanged, so hints and clones must not keep a call from matching.
    sandbox.run("export --indexed --undrift-to build/app --min-matched 100 -o moved").ok();
    sandbox.sh("readelf --debug-dump=info build/app >dwarf; grep -q DW_TAG_variable dwarf");
    sandbox.run("record -- build/app").says(&["without the shim"]);
    let listing = std::fs::read_to_string(project_file("examples/cmake/CMakeLists.txt")).unwrap();
    let page = std::fs::read_to_string(project_file("docs/optimizing.md")).unwrap();
    assert!(page.contains(&listing), "docs/optimizing.md shows another CMakeLists.txt");
}

#[test]
#[ignore = "needs LLVM, jemalloc, and mimalloc 2 and 3"]
fn the_operators_behave_as_the_standard_ones() {
    let sandbox = project(22);
    let newer = std::env::var("MIMALLOC3").expect("MIMALLOC3 must name the prefix of mimalloc 3");
    sandbox.sh("clang++-22 -c shim_check.cpp");
    let newer = format!("-I'{newer}/include' -L'{newer}/lib' -Wl,-rpath,'{newer}/lib'");
    for (allocator, flags) in [("jemalloc", ""), ("mimalloc", ""), ("mimalloc", &newer)] {
        sandbox.sh(&format!(
            "$MEMPROF shim --allocator {allocator} >shim.cpp
             clang++-22 -O1 shim_check.o shim.cpp {flags} -l{allocator} -o check; timeout 60 ./check"
        ));
    }
    let mixed = sandbox.sh("MEMPROF_SHIM_OFF=1 ./check || echo failed");
    assert!(mixed.says(&["cold_pages"]).stdout.contains("failed"));
}

#[test]
#[ignore = "needs LLVM"]
fn flags_suit_the_compiler_or_say_why_not() {
    let sandbox = project(22);
    sandbox.write("heap.yaml", crate::support::heap_yaml(&[("f", "AllocCount: 1, TotalSize: 8")]));
    sandbox.write("samples", "main:9:1\n 1: 9\n");
    sandbox.run("merge heap.yaml --memprof-version 4 -o heap").ok();
    let all = "--memprof-use-hot-hints --memprof-matching-cold-threshold 50 --memprof-keep-all-not-cold-contexts
               --memprof-min-ave-lifetime-access-density-hot-threshold 7";
    sandbox.run(&format!("flags use --profile heap --clang clang++-22 {all}")).ok();
    sandbox.run("flags use --profile heap --clang clang++-19").fails(&["--for-llvm 19"]);
    sandbox
        .run("flags use --profile heap --clang clang++-16")
        .fails(&["clang 16 cannot pass hints"]);
    sandbox.sh("! CXX='env clang++-16 -m64' $MEMPROF flags link").says(&["clang 16"]);
    sandbox.run("flags record --clang true").fails(&["is not clang"]);
    for llvm in [14, 22] {
        for arguments in ["record", "record --kind sample", "use --profile samples"] {
            sandbox.run(&format!("flags {arguments} --clang clang++-{llvm}")).ok();
        }
    }
    sandbox.run("flags use --profile samples --lto --clang clang++-22").ok();

    run(
        &sandbox,
        "rustc -O $(memprof-db flags record --rust) buffers.rs -o app; memprof-db record -- ./app
         RUSTC_BOOTSTRAP=1 rustc -O $(memprof-db flags use --rust --profile samples) --emit=obj buffers.rs",
    );
    assert_eq!(sandbox.value("SELECT profiler FROM runs"), "memprof");
}
