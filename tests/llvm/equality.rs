//! Our exports against `llvm-profdata merge`, and in clang.

use serde_json::json;

use crate::toolchain::*;

fn assert_equal_to_llvm(llvm: u32, flags: &str) {
    let sandbox = workshop();
    sandbox.sh(&format!("clang++-{llvm} {DEBUG} {PROFILE} -w -gdwarf-4 {flags} -c other.cpp"));
    record(&sandbox, llvm, &format!("shapes.cpp other.o -pthread {flags}"));
    sandbox.run("ingest app.raw --binary app").ok().without_warning();
    for options in [
        "--memprof-version=3",
        "--memprof-version=2",
        "--memprof-version=4",
        "--memprof-version=3 --memprof-full-schema",
    ] {
        let expected = indexed_by_llvm(&sandbox, "app.raw", options);
        assert!(expected.contexts.len() > 15);
        assert_eq!(indexed_by_us(&sandbox, options), expected, "{options}");
        // Version 4 holds callees, which LLVM does not derive.
        assert!(
            sandbox.read("our.out").len() <= sandbox.read("llvm.out").len()
                || options.ends_with('4')
        );
    }
    let unrolled = sandbox
        .sql("SELECT alloc_count, total_size FROM alloc_sites WHERE function = 'unrolled()'");
    assert_eq!(unrolled, json!([[3, 3 * 1001]]));
}

macro_rules! builds {
    ($($name:ident: $llvm:literal $flags:literal,)*) => {$(
        #[test]
        #[ignore = "needs LLVM"]
        fn $name() {
            assert_equal_to_llvm($llvm, $flags);
        }
    )*};
}

builds! {
    clang_22_with_mixed_dwarf: 22 "",
    clang_22_with_lld: 22 "-fuse-ld=lld",
    clang_22_without_pie: 22 "-fno-pie -no-pie",
    clang_22_with_full_debug_info: 22 "-g -gz=zlib",
    clang_22_with_zstd_sections: 22 "-fuse-ld=lld -Wl,--compress-debug-sections=zstd",
    clang_22_with_lto: 22 "-g -flto -fuse-ld=lld",
    clang_22_with_unique_names: 22 "-funique-internal-linkage-names -ffunction-sections -Wl,--gc-sections",
    clang_19_with_mixed_dwarf: 19 "",
    clang_19_with_dwarf_4_lld_and_no_pie: 19 "-gdwarf-4 --ld-path=ld.lld-22 -fno-pie -no-pie",
}

#[test]
#[ignore = "needs LLVM"]
fn runs_export_as_their_weighted_sum() {
    let sandbox = workshop();
    record(&sandbox, 22, "shapes.cpp other.cpp -pthread");
    sandbox.sh("MEMPROF_OPTIONS=log_path=stdout ./app with arguments >more.raw");
    sandbox.run("ingest app.raw more.raw --binary app").ok();
    let (mut expected, more) =
        (indexed_by_llvm(&sandbox, "app.raw", ""), indexed_by_llvm(&sandbox, "more.raw", ""));
    expected.add(&more, 1);
    assert_eq!(indexed_by_us(&sandbox, ""), expected);
    expected.add(&more, 4);
    assert_eq!(indexed_by_us(&sandbox, "--runs 1 --weighted-runs 5,2"), expected);
}

#[test]
#[ignore = "needs LLVM"]
fn clang_takes_a_cold_hint() {
    for (llvm, versions) in [(19, 2..=3), (22, 2..=4)] {
        let sandbox = workshop();
        record(&sandbox, llvm, "hints.cpp");
        sandbox.run("ingest app.raw --binary app").ok();
        for version in versions {
            sandbox.run(&format!("export --indexed -o our.out --memprof-version {version}")).ok();
            let compiled = sandbox.sh(&format!(
                "clang++-{llvm} {DEBUG} -fmemory-profile-use=our.out -mllvm -memprof-ave-lifetime-cold-threshold=0 \
                 -mllvm -memprof-min-ave-lifetime-access-density-hot-threshold=1000000000 -S -emit-llvm hints.cpp -o -"
            ));
            assert_eq!([4096, 64].map(|size| hint(&compiled.stdout, size)), ["cold", "notcold"]);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn context_ids_are_the_compilers() {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    sandbox.run("ingest app.raw --binary app").ok();
    sandbox.run("export --indexed -o our.out").ok();
    let id = sandbox.value("SELECT context_id FROM alloc_sites WHERE function = 'idle()'");
    let id = u64::from_str_radix(id.as_str().unwrap(), 16).unwrap();
    sandbox
        .sh(&format!("clang++-22 {DEBUG} -fmemory-profile-use=our.out -mllvm -memprof-print-match-info -c hints.cpp"))
        .says(&[&format!("context with id {id} has total profiled size 4096")]);
}
