//! Raw instrumentation profiles of each kind, against what `llvm-profdata` makes of them.

use serde_json::json;

use crate::support::Sandbox;
use crate::toolchain::{build_id, workshop};

const IR: &str = "-fprofile-generate";
const FRONT_END: &str = "-fprofile-instr-generate -fcoverage-mapping";

/// The first of the tested releases that has a kind, its flags, and a part of its text.
const KINDS: [(u32, &str, &str, &str); 12] = [
    (14, IR, "", "** External Symbol **"),
    (14, IR, "-mllvm -enable-name-compression=false", "is_wanted"),
    (14, IR, "-mllvm -pgo-instrument-entry", ":entry_first"),
    (14, IR, "-mllvm -pgo-function-entry-coverage", "main"),
    (14, "-fcs-profile-generate", "-O2", ":csir"),
    (14, FRONT_END, "", "main"),
    (19, IR, "-mllvm -pgo-block-coverage", ":single_byte_coverage"),
    (19, IR, "-mllvm -enable-vtable-value-profiling", "_ZTV5Strip:"),
    (19, IR, "-mllvm -pgo-temporal-instrumentation", ":temporal_prof_traces"),
    (19, IR, "-mllvm -pgo-temporal-instrumentation -mllvm -pgo-block-coverage", ":temporal"),
    (19, FRONT_END, "-fcoverage-mcdc", "Bitmap Byte Values"),
    (22, IR, "-mllvm -pgo-instrument-loop-entries", ":instrument_loop_entries"),
];

fn build(sandbox: &Sandbox, llvm: u32, flags: &str) {
    let clang = if llvm == 23 { "\"$LLVM23\"/bin/clang++-23" } else { &format!("clang++-{llvm}") };
    sandbox.sh(&format!("{clang} -Wl,--build-id counter_kinds.cpp {flags} -o app"));
}

/// Two runs, whose files are left in `runs/`.
fn run_twice(sandbox: &Sandbox, pattern: &str) {
    sandbox.sh(&format!("rm -rf runs; export LLVM_PROFILE_FILE=runs/{pattern}; ./app; ./app 2"));
}

fn their_text(sandbox: &Sandbox, llvm: u32, options: &str) -> String {
    let vtables = if llvm >= 19 { "--keep-vtable-symbols" } else { "" };
    sandbox.sh(&format!("llvm-profdata-{llvm} merge --text -j 1 {vtables} {options} runs/*")).stdout
}

fn our_text(sandbox: &Sandbox, options: &str) -> String {
    sandbox.run(&format!("merge --text runs -o ours {options}")).ok();
    sandbox.text("ours")
}

/// LLVM 23 comes without `llvm-profdata`, and instruments this program as 22 does.
fn check_kinds(llvm: u32) {
    let sandbox = workshop();
    let oracle = llvm.min(22);
    for (_, kind, flags, mark) in KINDS.into_iter().filter(|(since, ..)| *since <= llvm) {
        let record = |llvm| {
            build(&sandbox, llvm, &format!("{kind} {flags}"));
            run_twice(&sandbox, "%p");
        };
        record(oracle);
        let expected = their_text(&sandbox, oracle, "");
        assert!(expected.contains(mark), "{flags}: {expected}");
        if llvm != oracle {
            record(llvm);
        }
        let mut ours = our_text(&sandbox, "");
        if llvm < 19 {
            // Its text has no mark for this.
            ours = ours.replace("# Instrument block coverage\n:single_byte_coverage\n", "");
        }
        assert_eq!(ours, expected, "{kind} {flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn each_kind_of_clang_14() {
    check_kinds(14);
}

#[test]
#[ignore = "needs LLVM"]
fn each_kind_of_clang_16() {
    check_kinds(16);
}

#[test]
#[ignore = "needs LLVM"]
fn each_kind_of_clang_19() {
    check_kinds(19);
}

#[test]
#[ignore = "needs LLVM"]
fn each_kind_of_clang_22() {
    check_kinds(22);
}

#[test]
#[ignore = "needs LLVM"]
fn each_kind_of_clang_23() {
    check_kinds(23);
}

#[test]
#[ignore = "needs LLVM"]
fn files_that_were_merged_or_mapped_by_the_program() {
    let sandbox = workshop();
    for llvm in [14, 22] {
        build(&sandbox, llvm, IR);
        run_twice(&sandbox, "%m");
        assert_eq!(our_text(&sandbox, ""), their_text(&sandbox, llvm, ""));
        build(
            &sandbox,
            llvm,
            &format!("{IR} -mllvm -runtime-counter-relocation -mllvm -disable-vp"),
        );
        run_twice(&sandbox, "%c%m");
        assert_eq!(our_text(&sandbox, ""), their_text(&sandbox, llvm, ""));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn programs_of_32_bits() {
    let sandbox = workshop();
    sandbox.sh("clang-22 -m32 -c start32.c");
    let link = "-m32 -nostdlib start32.o /usr/lib32/{libc.so.6,libstdc++.so.6,libgcc_s.so.1}";
    for (llvm, kind, flags) in [
        (14, IR, ""),
        (22, IR, "-mllvm -enable-vtable-value-profiling"),
        (22, FRONT_END, "-fcoverage-mcdc"),
    ] {
        build(&sandbox, llvm, &format!("{kind} {flags} {link}"));
        run_twice(&sandbox, "%p");
        assert_eq!(our_text(&sandbox, ""), their_text(&sandbox, llvm, ""), "{llvm} {flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_program_and_its_library_in_one_file_are_one_run() {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "echo 'int abs(int n) {{ return n < 0 ? -n : n; }}' >abs.c
         clang-22 {IR} -Wl,--build-id -shared -fPIC abs.c -o libabs.so"
    ));
    build(&sandbox, 22, &format!("{IR} ./libabs.so"));
    run_twice(&sandbox, "%p");
    let expected = their_text(&sandbox, 22, "");
    assert!(expected.contains("\nabs\n"), "{expected}");
    assert_eq!(our_text(&sandbox, ""), expected);
    sandbox.run("ingest runs --binary libabs.so --binary app").ok();
    assert_eq!(
        sandbox.sql("SELECT program, build_id, count(*) FROM runs GROUP BY 1, 2"),
        json!([["app", build_id(&sandbox, "app"), 2]])
    );
}

#[test]
#[ignore = "needs LLVM"]
fn names_come_from_the_binary() {
    let sandbox = workshop();
    sandbox.sh("cp /bin/true other");
    for (llvm, kind, flags, option) in [
        (14, IR, "-g -mllvm -debug-info-correlate", "--debug-info"),
        (16, IR, "-gdwarf-4 -mllvm -debug-info-correlate", "--debug-info"),
        (19, FRONT_END, "-mllvm -profile-correlate=binary", "--binary-file"),
        (22, IR, "-mllvm -profile-correlate=binary", "--binary-file"),
        (22, IR, "-g -O2 -mllvm -profile-correlate=debug-info", "--debug-info"),
    ] {
        build(&sandbox, llvm, &format!("{kind} {flags} -mllvm -disable-vp"));
        run_twice(&sandbox, "%p");
        let expected = their_text(&sandbox, llvm, &format!("{option}=app"));
        assert_eq!(our_text(&sandbox, "--profiled-binary app"), expected, "{llvm} {flags}");
    }
    let id = build_id(&sandbox, "app");
    sandbox.run("ingest runs").fails(&[&id, "no binary was given", "--binary"]);
    sandbox.run("ingest runs --binary other").fails(&[&id, "other has build id"]);
    sandbox.sh("objcopy --only-keep-debug app app.debug; strip app");
    sandbox.run("ingest runs --binary app").fails(&["app has none", "debug file"]);
    sandbox.run("ingest runs --binary app --binary app.debug").ok();
    let calls = "SELECT sum(total_count) FROM counter_functions WHERE function LIKE 'Square::%'";
    assert_eq!(sandbox.value(calls), 4 + 7);

    let without_id = "-mllvm -profile-correlate=binary -Wl,--build-id=none";
    build(&sandbox, 22, &format!("{IR} {without_id} -mllvm -disable-vp"));
    run_twice(&sandbox, "%p");
    let expected = their_text(&sandbox, 22, "--binary-file=app");
    assert_eq!(our_text(&sandbox, "--profiled-binary app"), expected);
}

#[test]
#[ignore = "needs LLVM"]
fn rust_programs() {
    let sandbox = workshop();
    for flags in ["-O -Cprofile-generate", "-Cinstrument-coverage"] {
        sandbox.sh(&format!("rustc {flags} collections.rs -o app"));
        run_twice(&sandbox, "%p");
        assert_eq!(our_text(&sandbox, ""), their_text(&sandbox, 22, ""), "{flags}");
    }
}
