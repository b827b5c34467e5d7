//! Our indexed and text counter profiles, against those of each `llvm-profdata`.

use crate::support::Sandbox;
use crate::toolchain::*;

const RELEASES: [u32; 4] = [14, 16, 19, 22];

/// Leaves `1.profraw` and `2.profraw`.
fn count(sandbox: &Sandbox, compile: &str) {
    sandbox.sh(&format!(
        "{compile} -o app; rm -f ?.profraw
         LLVM_PROFILE_FILE=1.profraw ./app; LLVM_PROFILE_FILE=2.profraw ./app again"
    ));
}

/// Leaves `ours` and `theirs`. Each tool must read the other's file, in both forms.
fn merge_alike(sandbox: &Sandbox, llvm: u32, inputs: &str) {
    let keep = if llvm >= 19 { "--keep-vtable-symbols" } else { "" };
    sandbox.sh(&format!(
        r#"set -e; tool=llvm-profdata-{llvm}
        $tool merge {keep} {inputs} -o theirs
        $tool merge {keep} --text theirs -o theirs.txt
        "$MEMPROF" merge {inputs} -o ours
        "$MEMPROF" merge theirs -o again
        for file in ours again; do
            $tool merge {keep} --text $file | diff - theirs.txt >&2
            diff <($tool show --detailed-summary $file) <($tool show --detailed-summary theirs) >&2
        done
        for file in theirs theirs.txt; do "$MEMPROF" merge --text $file | diff - theirs.txt >&2; done"#
    ));
}

/// `compile` names the profile `used`. The IR has the summary that the compiler found in it.
fn compile_alike(sandbox: &Sandbox, compile: &str) {
    sandbox.sh(&format!(
        "set -e; for file in ours theirs; do cp $file used; {compile} -o out; mv out $file.o; done
         cmp ours.o theirs.o >&2"
    ));
}

#[test]
#[ignore = "needs LLVM"]
fn each_clang_builds_the_same_from_either_file() {
    let sandbox = workshop();
    for llvm in RELEASES {
        let clang = format!("clang++-{llvm} -O2 -Werror dispatch.cpp");
        let vtables = if llvm >= 19 { "-mllvm -enable-vtable-value-profiling" } else { "" };
        count(&sandbox, &format!("{clang} -fprofile-generate {vtables}"));
        for inputs in ["1.profraw", "1.profraw 2.profraw"] {
            merge_alike(&sandbox, llvm, inputs);
            compile_alike(&sandbox, &format!("{clang} -fprofile-use=used -c"));
        }
        compile_alike(&sandbox, &format!("{clang} -fprofile-use=used -S -emit-llvm"));
        sandbox.run(&format!("ingest --db {llvm}.db 1.profraw 2.profraw")).ok();
        sandbox.run(&format!("export --db {llvm}.db --indexed -o exported")).ok();
        assert_eq!(sandbox.read("exported"), sandbox.read("ours"), "{llvm}");
    }
    for llvm in RELEASES {
        sandbox.run(&format!("merge theirs --for-llvm {llvm} -o older")).ok();
        let text = sandbox.sh(&format!("llvm-profdata-{llvm} merge --text older")).stdout;
        assert_eq!(text.contains("VTableTarget"), llvm >= 19);
        assert!(text.contains("\n3:9000\n8:9000\n"), "{text}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn context_sensitive_counters_have_their_own_summary() {
    let sandbox = workshop();
    for llvm in [14, 22] {
        let clang = format!("clang++-{llvm} -O2 dispatch.cpp");
        count(&sandbox, &format!("{clang} -fprofile-generate"));
        sandbox.run("merge 1.profraw -o first").ok();
        count(&sandbox, &format!("{clang} -fprofile-use=first -fcs-profile-generate"));
        merge_alike(&sandbox, llvm, "first 1.profraw 2.profraw");
        compile_alike(&sandbox, &format!("{clang} -fprofile-use=used -S -emit-llvm"));
        assert!(sandbox.text("ours.o").contains("CSProfileSummary"));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn coverage_and_front_end_counters_come_out_the_same() {
    let sandbox = workshop();
    for llvm in RELEASES {
        let clang = format!("clang++-{llvm} -Werror dispatch.cpp");
        let (mcdc, show) =
            if llvm >= 19 { ("-fcoverage-mcdc", "--show-mcdc-summary") } else { ("", "") };
        count(&sandbox, &format!("{clang} -fprofile-instr-generate -fcoverage-mapping {mcdc}"));
        merge_alike(&sandbox, llvm, "1.profraw 2.profraw");
        let report =
            |file| sandbox.sh(&format!("llvm-cov-{llvm} report app {show} -instr-profile {file}"));
        assert_eq!(report("ours").stdout, report("theirs").stdout);
        compile_alike(&sandbox, &format!("{clang} -O2 -fprofile-instr-use=used -S -emit-llvm"));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn temporal_traces_and_binary_ids_are_kept() {
    let sandbox = workshop();
    let flags = "-fprofile-generate -mllvm -pgo-temporal-instrumentation -Wl,--build-id";
    count(&sandbox, &format!("clang++-22 -O2 dispatch.cpp {flags}"));
    merge_alike(&sandbox, 22, "1.profraw 2.profraw");
    let shown = sandbox.sh("llvm-profdata-22 show --binary-ids --temporal-profile-traces ours");
    assert!(shown.stdout.contains(&build_id(&sandbox, "app")));
    assert!(shown.stdout.contains("samples=2 seen=2"));
}

#[test]
#[ignore = "needs LLVM"]
fn rustc_builds_the_same_from_either_file() {
    let sandbox = workshop();
    count(&sandbox, "rustc -O -Cprofile-generate=. collections.rs");
    merge_alike(&sandbox, 22, "1.profraw 2.profraw");
    compile_alike(
        &sandbox,
        "rustc -O -Ccodegen-units=1 -Cprofile-use=used --emit obj collections.rs",
    );
}
