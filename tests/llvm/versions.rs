//! Files that each release of LLVM writes, and files that each must read.

use serde_json::json;

use crate::support::heap::Writer;
use crate::support::project_file;
use crate::toolchain::*;

const SHAPES: &str = "shapes.cpp other.cpp -pthread";

#[test]
#[ignore = "needs LLVM"]
fn raw_1_and_2_are_matched_by_their_segments() {
    for (llvm, flags, format) in
        [(14, "", "raw v1"), (16, "", "raw v2"), (16, "-fno-pie -no-pie", "raw v2")]
    {
        let sandbox = workshop();
        record(&sandbox, llvm, &format!("hints.cpp {flags}"));
        sandbox.run("ingest app.raw --binary app").ok().says(&["by its segments"]);
        assert_eq!(sandbox.value("SELECT format FROM runs"), format);
        assert_eq!(sandbox.owned_bytes("idle()"), 4096);
        let has_density =
            "SELECT DISTINCT total_lifetime_access_density IS NOT NULL FROM alloc_sites";
        assert_eq!(sandbox.sql(has_density), json!([[u8::from(llvm == 16)]]));
        assert_eq!(indexed_by_us(&sandbox, "").total("TotalSize"), 4096 + 64);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn indexed_files_of_each_release_come_back_equal() {
    for (llvm, versions) in [(16, 0..=0), (19, 0..=3), (22, 2..=4)] {
        let sandbox = workshop();
        record(&sandbox, llvm, &format!("{SHAPES} -fno-pie -no-pie"));
        sandbox.run("ingest app.raw --binary app").ok();
        // LLVM 22 cannot read what 16 records, so there its reading of our export stands in.
        let expected = if llvm == 16 {
            indexed_by_us(&sandbox, "")
        } else {
            indexed_by_llvm(&sandbox, "app.raw", "")
        };
        for version in versions {
            let flag =
                if llvm == 16 { String::new() } else { format!("--memprof-version={version}") };
            sandbox.sh(&format!(
                "llvm-profdata-{llvm} merge app.raw --profiled-binary app {flag} -o theirs"
            ));
            sandbox.run("ingest theirs --again").ok().without_warning();
            assert_eq!(indexed_by_us(&sandbox, "--runs latest"), expected, "{llvm} {flag}");
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn yaml_goes_both_ways() {
    let sandbox = workshop();
    record(&sandbox, 22, SHAPES);
    let expected = indexed_by_llvm(&sandbox, "app.raw", "--memprof-full-schema");
    sandbox.sh("llvm-profdata-22 show --memory llvm.out | $MEMPROF ingest -
        $MEMPROF export --yaml >ours.yaml
        llvm-profdata-22 merge ours.yaml --memprof-full-schema -o back");
    assert_eq!(show(&sandbox, "back", Writer::Us), expected);
}

#[test]
#[ignore = "needs LLVM"]
fn version_4_keeps_callees_data_and_its_summary() {
    let sandbox = workshop();
    sandbox.write("typed.yaml", std::fs::read(project_file("tests/cli/typed.yaml")).unwrap());
    let shown = |file: &str| {
        let text = sandbox.sh(&format!("llvm-profdata-22 show --memory {file}")).stdout;
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    sandbox.sh("$MEMPROF merge typed.yaml --text -o ours.yaml
        llvm-profdata-22 merge ours.yaml --memprof-version=4 -o theirs
        $MEMPROF merge typed.yaml --for-llvm 22 -o ours
        $MEMPROF merge theirs --for-llvm 22 -o back");
    assert!(
        shown("theirs").iter().any(|line| line.contains("CalleeGuids:") && line.contains("0x10"))
    );
    assert!(shown("theirs").iter().any(|line| line.contains("a: #b")));
    assert_eq!(shown("ours"), shown("theirs"));
    assert_eq!(shown("back"), shown("theirs"));
}

#[test]
#[ignore = "needs LLVM"]
fn each_clang_takes_a_hint_from_its_export() {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    sandbox.run("ingest app.raw --binary app").ok();
    let lenient = "-fmemory-profile-use=our.out -mllvm -memprof-ave-lifetime-cold-threshold=0";
    for (llvm, flags) in [
        (16, "-fprofile-use=our.out -mllvm -memprof-min-lifetime-cold-threshold=0"),
        (19, lenient),
        (22, lenient),
    ] {
        // LLVM 16 applies a heap profile only while it applies counters.
        let host = if llvm == 16 {
            sandbox.sh(&count_with(16));
            "--with-instr counters"
        } else {
            ""
        };
        sandbox.run(&format!("export --indexed -o our.out --for-llvm {llvm} {host}")).ok();
        let compiled =
            sandbox.sh(&format!("clang++-{llvm} {DEBUG} {flags} -S -emit-llvm hints.cpp -o -"));
        assert_eq!(hint(&compiled.stdout, 4096), "cold", "{llvm}");
        assert_ne!(hint(&compiled.stdout, 64), "cold", "{llvm}");
    }
}

/// Leaves an indexed instrumentation profile of `hints.cpp` in `counters`.
fn count_with(llvm: u32) -> String {
    format!(
        "clang++-{llvm} {DEBUG} -fprofile-generate hints.cpp -o counted
        LLVM_PROFILE_FILE=counts.profraw ./counted
        llvm-profdata-{llvm} merge counts.profraw -o counters"
    )
}

#[test]
#[ignore = "needs LLVM"]
fn one_file_serves_counters_and_hints() {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    sandbox.sh(&count_with(22));
    sandbox.run("merge app.raw --binary app --with-instr counters -o both").ok().without_warning();
    let counts = |file| sandbox.sh(&format!("llvm-profdata-22 merge --text {file}")).stdout;
    assert_eq!(counts("both"), counts("counters"));
    let flags = "-fprofile-use=both -fmemory-profile-use=both -mllvm -memprof-ave-lifetime-cold-threshold=0";
    let ir = sandbox.sh(&format!("clang++-22 {DEBUG} {flags} -S -emit-llvm hints.cpp -o -")).stdout;
    assert!(ir.contains("!\"function_entry_count\", i64 1}"));
    assert_eq!(hint(&ir, 4096), "cold");

    sandbox.sh("llvm-profdata-22 merge counters app.raw --profiled-binary app -o theirs");
    sandbox.run("ingest theirs --binary app").ok();
    assert_eq!(sandbox.owned_bytes("idle()"), 4096);
    sandbox.run("export --indexed -o back").ok().says(&["counters of 3 functions"]);
    assert_eq!(counts("back"), counts("counters"));
}
