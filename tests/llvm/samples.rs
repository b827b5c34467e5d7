//! Sample profiles against `llvm-profdata merge --sample`, and in clang.

use crate::support::Sandbox;
use crate::support::samples::{Shape, generate};
use crate::toolchain::*;

const LLVM: &str = "llvm-profdata-22 merge --sample";

#[track_caller]
fn assert_same_text(sandbox: &Sandbox, arguments: &str) {
    let expected = sandbox.sh(&format!("{LLVM} --text {arguments}")).stdout;
    assert_eq!(
        sandbox.run(&format!("merge --sample --text {arguments}")).ok().stdout,
        expected,
        "{arguments}"
    );
}

/// Of the file `a`: alone, weighted, and through each side's binary forms.
fn assert_same_alone(sandbox: &Sandbox) {
    for arguments in
        ["a", "a a", "--weighted-input=3,a", "a --weighted-input=18446744073709551615,a"]
    {
        assert_same_text(sandbox, arguments);
    }
    let expected = sandbox.sh(&format!("{LLVM} --text a")).stdout;
    let split = if expected.starts_with('[') { "" } else { "--split-layout" };
    for flags in ["", "--compress-all-sections", split] {
        let ours =
            sandbox.sh(&format!("$MEMPROF merge --sample a {flags} -o ours; {LLVM} --text ours"));
        assert_eq!(ours.stdout, expected, "{flags}");
        sandbox.sh(&format!("{LLVM} a {flags} --extbinary-write-vtable-type-prof -o theirs"));
        assert_same_text(sandbox, "theirs");
    }
    sandbox.sh(&format!("{LLVM} a --use-md5 --extbinary-write-vtable-type-prof -o theirs; $MEMPROF merge a --use-md5 -o ours"));
    assert_same_text(sandbox, "theirs");
    assert_same_text(sandbox, "ours");
}

fn shapes(is_erratic: bool) -> impl Iterator<Item = (u64, Shape)> {
    (0..8).map(move |seed| {
        let (has_contexts, has_probes) = (seed & 1 == 1, seed & 2 == 2);
        let (records, functions) = if has_contexts { (80, 3) } else { (6, 8) };
        (seed, Shape { has_contexts, has_probes, is_erratic, records, functions, depth: 4 })
    })
}

#[test]
#[ignore = "needs LLVM"]
fn random_profiles_merge_as_in_llvm() {
    let sandbox = Sandbox::new();
    for (seed, shape) in shapes(true) {
        sandbox.write("a", generate(seed, shape));
        sandbox.write("b", generate(seed + 100, shape));
        assert_same_alone(&sandbox);
        assert_same_text(&sandbox, "b a --weighted-input=7,b");
        assert_same_text(&sandbox, "a --convert-sample-profile-layout=nest");
    }
}

/// Where instances of a function disagree, LLVM's result follows the order of a hash table.
#[test]
#[ignore = "needs LLVM"]
fn conversions_are_llvms() {
    let sandbox = Sandbox::new();
    for (seed, shape) in shapes(false) {
        sandbox.write("a", generate(seed, shape));
        for flags in [
            "--convert-sample-profile-layout=flat",
            "--convert-sample-profile-layout=nest --generate-merged-base-profiles",
            "--sample-trim-cold-context",
            "--sample-merge-cold-context",
            "--sample-merge-cold-context --sample-trim-cold-context --sample-frame-depth-for-cold-context=2 --profile-summary-cold-count=300",
        ] {
            // LLVM crashes on that, where there are no contexts.
            if shape.has_contexts || !flags.contains("merge-cold") {
                assert_same_text(&sandbox, &format!("a {flags}"));
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn binary_files_without_metadata_are_llvms_byte_for_byte() {
    let sandbox = Sandbox::new();
    sandbox.write("symbols", "zeta\nalpha\n");
    for (seed, shape) in shapes(false).step_by(4) {
        let text = generate(seed, shape);
        sandbox.write(
            "a",
            text.split_inclusive('\n').filter(|line| !line.contains('!')).collect::<String>(),
        );
        for flags in [
            "--binary",
            "--extbinary",
            "--use-md5",
            "--split-layout",
            "--gen-partial-profile --profile-isfs --prof-sym-list=symbols",
        ] {
            sandbox.sh(&format!("{LLVM} a {flags} -o theirs; $MEMPROF merge --sample a {flags} -o ours; cmp ours theirs"));
        }
        sandbox.sh(&format!(
            "$MEMPROF merge theirs -o ours; cmp ours theirs; {LLVM} a --binary -o theirs"
        ));
        assert_same_text(&sandbox, "theirs");
    }
}

/// `LLVM_SAMPLE_PROFILES` names a folder of text profiles, such as those of LLVM's own tests.
#[test]
#[ignore = "needs LLVM, and a folder of profiles"]
fn outside_profiles_merge_as_in_llvm() {
    let folder =
        std::env::var_os("LLVM_SAMPLE_PROFILES").expect("LLVM_SAMPLE_PROFILES must name a folder");
    let (sandbox, mut files) = (Sandbox::new(), 0);
    for entry in std::fs::read_dir(folder).unwrap() {
        sandbox.write("a", std::fs::read(entry.unwrap().path()).unwrap());
        assert_same_alone(&sandbox);
        assert_same_text(&sandbox, "a --convert-sample-profile-layout=flat");
        assert_same_text(&sandbox, "a --convert-sample-profile-layout=nest");
        files += 1;
    }
    assert!(files > 0);
}

#[test]
#[ignore = "needs LLVM"]
fn clang_compiles_alike_from_both_files() {
    let sandbox = workshop();
    sandbox.write(
        "a",
        "[main]:9000:1\n 3: 3000\n 6: 3000 _Z6helperi:3000\n\
         [main:6 @ _Z6helperi]:6000:3000\n 1: 3000 _Z4eveni:2900 _Z3oddi:100\n 2: 3000\n !Attributes: 3\n\
         [main:6 @ _Z6helperi:1 @ _Z4eveni]:2900:2900\n 0: 2900\n !Attributes: 1\n",
    );
    for flags in ["", "--use-md5 --compress-all-sections", "--convert-sample-profile-layout=nest"] {
        let compile = |merge: &str| {
            let line = format!(
                "{merge} a {flags} -o profile; clang++-22 {DEBUG} -fprofile-sample-use=profile -S -emit-llvm calls.cpp -o -"
            );
            sandbox.sh(&line).stdout
        };
        let expected = compile(LLVM);
        assert!(expected.contains("branch_weights") && expected.contains("function_entry_count"));
        assert_eq!(compile("$MEMPROF merge --sample"), expected, "{flags}");
    }
}
