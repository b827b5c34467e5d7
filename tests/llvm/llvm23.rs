//! Against LLVM 23, whose prefix folder `LLVM23` names.
//!
//! It needs only clang and libLLVM. `programs/llvm23_tool.cpp` calls the library's readers, writers
//! and passes, in place of `llvm-profdata` and `opt`.

use serde_json::json;

use crate::support::heap::Writer;
use crate::support::{Sandbox, heap_yaml};
use crate::toolchain::*;

const CLANG: &str = "\"$LLVM23\"/bin/clang++-23";
const LENIENT: &str = "-mllvm -memprof-ave-lifetime-cold-threshold=0";

fn workshop_23() -> Sandbox {
    assert!(std::env::var_os("LLVM23").is_some(), "LLVM23 must name the prefix of LLVM 23");
    workshop()
}

/// With the program `tool` in it.
fn workshop_with_tool() -> Sandbox {
    let sandbox = workshop_23();
    sandbox.sh(&format!(
        r#"{CLANG} llvm23_tool.cpp "$LLVM23"/lib/libLLVM.so.23.1 -o tool \
            -Wl,-rpath,"$LLVM23"/lib -Wl,--allow-shlib-undefined"#
    ));
    sandbox
}

/// Builds `hints.cpp` as `app`, and records `app.raw`.
fn record_23(sandbox: &Sandbox) {
    sandbox.sh(&format!(
        "{CLANG} {DEBUG} {PROFILE} hints.cpp -o app
         MEMPROF_OPTIONS=log_path=stdout ./app >app.raw"
    ));
}

fn compile(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.sh(&format!("{CLANG} {DEBUG} {flags} -S -emit-llvm hints.cpp -o -")).stdout
}

#[test]
#[ignore = "needs LLVM"]
fn clang_takes_hints_from_what_its_runtime_recorded() {
    let sandbox = workshop_23();
    record_23(&sandbox);
    sandbox.run("ingest app.raw --binary app").ok();
    assert_eq!(sandbox.value("SELECT format FROM runs"), "raw v5");
    assert_eq!(sandbox.owned_bytes("idle()"), 4096);
    for options in ["", "--for-llvm 23", "--for-llvm 23 --memprof-version 2"] {
        sandbox.run(&format!("export --indexed -o our.out {options}")).ok();
        let ir = compile(&sandbox, &format!("-fmemory-profile-use=our.out {LENIENT}"));
        assert_eq!([hint(&ir, 4096), hint(&ir, 64)], ["cold", "notcold"], "{options}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn its_indexed_files_come_back_equal() {
    let sandbox = workshop_with_tool();
    record(&sandbox, 22, "shapes.cpp other.cpp -pthread");
    let expected = indexed_by_llvm(&sandbox, "app.raw", "");
    sandbox.run("merge app.raw --binary app --text --for-llvm 23 -o ours.yaml").ok();
    for version in 2..=4 {
        sandbox.sh(&format!("./tool heap ours.yaml theirs {version}"));
        sandbox.run("ingest theirs").ok().without_warning();
        let format = sandbox.value("SELECT format FROM runs ORDER BY run_id DESC");
        assert_eq!(format, format!("indexed v{version} in container 14"));
        sandbox.run("export --indexed -o back --runs latest").ok();
        assert_eq!(show(&sandbox, "back", Writer::Us), expected, "{version}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn one_file_serves_its_counters_and_hints() {
    let sandbox = workshop_with_tool();
    record_23(&sandbox);
    sandbox.sh(&format!(
        "{CLANG} {DEBUG} -fprofile-generate hints.cpp -o counted
        LLVM_PROFILE_FILE=counts.profraw ./counted
        ./tool counters counts.profraw counters ir"
    ));
    let merge = "merge app.raw --binary app --with-instr counters -o both";
    sandbox.run(&format!("{merge} --for-llvm 22")).ok();
    assert!(sandbox.sh("llvm-profdata-22 show both").stdout.contains("Total functions: 3"));
    sandbox.run(&format!("{merge} --for-llvm 23")).ok();
    let ir = compile(&sandbox, &format!("-fprofile-use=both -fmemory-profile-use=both {LENIENT}"));
    assert!(ir.contains("!\"function_entry_count\", i64 1}"));
    assert_eq!(hint(&ir, 4096), "cold");
    sandbox.run("ingest both --binary app").ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 2);
    assert_eq!(sandbox.owned_bytes("idle()"), 4096);
}

#[test]
#[ignore = "needs LLVM"]
fn its_counters_are_read_and_build_the_same() {
    let sandbox = workshop_with_tool();
    let vtables = "-fprofile-generate -mllvm -enable-vtable-value-profiling";
    let coverage = "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc";
    for (level, flags) in [("ir", vtables), ("front-end", coverage)] {
        sandbox.sh(&format!(
            r#"set -e; {CLANG} -O2 {flags} dispatch.cpp -o app
            LLVM_PROFILE_FILE=app.profraw ./app
            ./tool counters app.profraw theirs {level}
            "$MEMPROF" merge app.profraw -o ours
            for file in ours theirs; do
                "$MEMPROF" merge --text $file | grep -v '^_ZTV\|External' >$file.txt
                cp $file used
                {CLANG} -O2 -Werror -fprofile-use=used -S -emit-llvm dispatch.cpp -o $file.ll
            done
            diff ours.txt theirs.txt >&2; diff ours.ll theirs.ll >&2"#
        ));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn sample_profiles_go_both_ways() {
    let sandbox = workshop_with_tool();
    let nested = "main:100:3\n 1: 10 foo:5\n 2.1: bar:20\n  1: 20\nfoo:5:5\n 0: 5\n";
    let contexts = "[main]:10:1\n 1: 10\n !CFGChecksum: 4\n !Attributes: 1\n\
                    [main:1 @ f]:5:1\n 1: 5\n !CFGChecksum: 5\n";
    let vtables = "main:100:3\n 1: 10 foo:5\n 1: vtables _ZTV1A:5 \n";
    for (text, form) in [
        (nested, "binary"),
        (nested, "extbinary"),
        (nested, "compressed"),
        (contexts, "extbinary"),
        (vtables, "extbinary"),
    ] {
        sandbox.write("in", text);
        let expected = sandbox.sh("llvm-profdata-22 merge --sample --text in").stdout;
        for version in [103, 104] {
            sandbox.sh(&format!(
                "./tool sample in theirs {form} -sample-profile-format-version={version} \
                    -extbinary-write-vtable-type-prof={}",
                text == vtables
            ));
            // The raw form has only the one version.
            assert_eq!(sandbox.read("theirs")[9], if form == "binary" { 103 } else { version });
            assert_eq!(
                sandbox.run("merge theirs --text").ok().stdout,
                expected,
                "{form} {version}"
            );
        }
        let flag = form.replace("compressed", "compress-all-sections");
        sandbox.run(&format!("merge --sample in --{flag} --for-llvm 23 -o ours")).ok();
        assert_eq!(sandbox.sh("./tool sample ours - text").stdout, expected, "{form}");
    }
    sandbox.write("in", "main:5000:41\n 1: 41\n");
    sandbox.run("merge in --for-llvm 23 -o ours").ok();
    let ir = compile(&sandbox, "-fprofile-sample-use=ours");
    assert!(ir.contains("!\"function_entry_count\", i64 41}"), "{ir}");
}

/// Each allocation's attribute and contexts, with the numbers of metadata nodes spelt out.
fn marks(ir: &str) -> Vec<String> {
    fn spell(ir: &str, text: &str) -> String {
        let node = ir.lines().find_map(|line| line.strip_prefix(&format!("{text} = !{{")));
        let Some(node) = node else { return text.to_owned() };
        let items = node.trim_end_matches('}').split(", ").map(|item| spell(ir, item));
        format!("({})", items.collect::<Vec<_>>().join(" "))
    }
    let mark = |size: u32| {
        let is_call = |line: &&str| line.contains("@_Znam(") && line.contains(&format!(" {size})"));
        let node = ir.lines().find(is_call).unwrap().split("!memprof ").nth(1).unwrap_or_default();
        format!("{} {}", hint(ir, size), spell(ir, node.split(',').next().unwrap()))
    };
    vec![mark(4096), mark(64)]
}

/// `hints.rs` holds the rules of LLVM 22 against `opt`, so it is enough that 23 does as 22 does.
#[test]
#[ignore = "needs LLVM"]
fn its_hints_are_those_of_llvm_22() {
    let sandbox = workshop_with_tool();
    emit_ir(&sandbox, 22, "hints");
    let mut random = fastrand::Rng::with_seed(23);
    let mut with_contexts = 0;
    for options in [
        "",
        "--memprof-use-hot-hints",
        "--memprof-keep-all-not-cold-contexts",
        "--memprof-matching-cold-threshold=40",
    ] {
        for _ in 0..6 {
            sandbox.write("random.yaml", random_profile(&mut random));
            sandbox.run("ingest random.yaml").ok();
            sandbox.run("export --indexed -o our.out --runs latest --for-llvm 23").ok();
            let by_23 =
                marks(&sandbox.sh(&format!("./tool hints hints.ll - our.out {options}")).stdout);
            assert_eq!(by_23, marks(&apply_hints(&sandbox, 22, "hints", options)), "{options}");
            with_contexts += by_23.iter().filter(|mark| mark.contains("i64")).count();

            let predict =
                |llvm| sandbox.rows(&format!("hints --runs latest --for-llvm {llvm} {options}"));
            assert_eq!(predict(23), predict(22));
            assert_ne!(predict(23), json!([]));
        }
    }
    assert!(with_contexts > 10, "{with_contexts}");
}

/// Contexts of the two allocations in `hints.cpp`, with densities on each side of each threshold.
fn random_profile(random: &mut fastrand::Rng) -> String {
    let mut sites = Vec::new();
    for _ in 0..random.usize(1..30) {
        let callers: String =
            (0..random.usize(..5)).map(|_| format!("caller:{}>", random.u8(1..4))).collect();
        let leaf = ["_Z4idlev", "_Z4busyv"][random.usize(..2)];
        let statistics = format!(
            "AllocCount: 1, TotalSize: {}, TotalLifetime: {}, TotalLifetimeAccessDensity: {}",
            random.u32(1..999),
            [199_999, 200_000, 200_000][random.usize(..3)],
            [0, 4, 5, 100_000, 100_001][random.usize(..5)],
        );
        sites.push((format!("{callers}{leaf}:0"), statistics));
    }
    let sites: Vec<(&str, &str)> = sites.iter().map(|(path, mib)| (&**path, &**mib)).collect();
    heap_yaml(&sites).replace("Column: 1,", "Column: 49,")
}
