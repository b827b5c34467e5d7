//! `merge` and `show` beside those of `llvm-profdata`.

use std::collections::BTreeSet;

use crate::support::Sandbox;
use crate::toolchain::workshop;

const IR: &str = "-fprofile-generate -mllvm -enable-vtable-value-profiling";
const SAMPLES: &str = "main:100:3\n 1: 10\n 2.1: 20 foo:5 bar:7\n 2.1: vtables _ZTV1A:4\n \
                       3: foo:70\n  1: 70\nfoo:9:1\n 1: 9\nbar:0:0\n";
const CONTEXTS: &str = "[main:1 @ foo]:9:1\n 1: 9\n !CFGChecksum: 5\n\
                        [main]:30:2\n 1: 30 foo:1\n !CFGChecksum: 6\n";

/// With `runs/1` to `runs/3`.
fn recorded(flags: &str) -> Sandbox {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "clang++-22 -O1 -Wl,--build-id {flags} counted.cpp -o app
         for run in 1 2 3; do LLVM_PROFILE_FILE=runs/$run ./app $(seq 2 $run); done"
    ));
    sandbox
}

/// What each tool prints, ours first.
fn printed(sandbox: &Sandbox, arguments: &str) -> [String; 2] {
    ["$MEMPROF", "llvm-profdata-22"].map(|tool| sandbox.sh(&format!("{tool} {arguments}")).stdout)
}

#[test]
#[ignore = "needs LLVM"]
fn merge_takes_the_flags_of_scripts() {
    let sandbox = recorded(IR);
    sandbox.write("renames", "_ZN7Derived3getEv _ZN4Base3getEv\nmain start\nfoo bar\n");
    sandbox.write("list", "3,runs/1\nruns/2\n");
    sandbox.sh(": >killed; llvm-profdata-22 merge runs/3 -o indexed");
    for flags in [
        "runs -j 1",
        "-instr -binary runs -sparse",
        "-f list indexed killed runs/3 -num-threads=5",
        "runs -function='get|call' -no-function=Derived",
        "runs -remapping-file=renames",
    ] {
        let [ours, theirs] = ["$MEMPROF", "llvm-profdata-22"].map(|tool| {
            let show =
                "llvm-profdata-22 show out -detailed-summary; llvm-profdata-22 merge -text out";
            sandbox.sh(&format!("{tool} merge {flags} -o out; {show}")).stdout
        });
        assert_eq!(ours, theirs, "{flags}");
    }
    sandbox.write("samples", SAMPLES.replace(" 2.1: vtables _ZTV1A:4\n", ""));
    sandbox.write("contexts", CONTEXTS);
    for flags in ["samples -r renames", "samples -no-function=^ma", "contexts -function=main:1"] {
        let [ours, theirs] = printed(&sandbox, &format!("merge -sample -text {flags}"));
        assert_eq!(ours, theirs, "{flags}");
    }
    sandbox.sh("head -c 300 runs/1 >runs/15");
    sandbox.run("merge runs -o out").fails(&["cannot merge runs/15", "1 bad input"]);
}

#[test]
#[ignore = "needs LLVM"]
fn show_prints_the_same_for_counters() {
    let temporal = format!("{IR} -mllvm -pgo-temporal-instrumentation");
    for build in [&temporal, "-fprofile-instr-generate"] {
        let sandbox = recorded(build);
        sandbox.sh("llvm-profdata-22 merge runs -keep-vtable-symbols -o indexed
                    llvm-profdata-22 merge runs -text -o text");
        for flags in [
            "-all-functions -counts -detailed-summary -binary-ids -profile-version",
            "-function=get -topn=1 -detailed-summary -detailed-summary-cutoffs=900000,12345",
            "-value-cutoff=15 -all-functions -temporal-profile-traces",
            "-value-cutoff=15 -list-below-cutoff",
            "-all-functions -ic-targets -memop-sizes",
            "-covered",
            "-showcs",
        ] {
            for file in ["runs/1", "indexed", "text"] {
                let [ours, theirs] = printed(&sandbox, &format!("show {file} {flags}"));
                assert_eq!(ours, theirs, "{build}: {file} {flags}");
            }
        }
        for flags in
            ["-all-functions -ic-targets -memop-sizes -show-vtables", "-function=call -text"]
        {
            let [ours, theirs] = printed(&sandbox, &format!("show indexed {flags}"));
            assert_eq!(ours, theirs, "{build}: {flags}");
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn show_prints_the_same_for_samples() {
    let sandbox = Sandbox::new();
    for profile in [SAMPLES, CONTEXTS] {
        sandbox.write("text", profile);
        for flags in ["", "-detailed-summary", "-topn=1", "-hot-func-list"] {
            let [ours, theirs] = printed(&sandbox, &format!("show -sample text {flags}"));
            assert_eq!(ours, theirs, "{flags}");
        }
    }
    sandbox.write("text", SAMPLES);
    sandbox.write("symbols", "main\nidle\n");
    sandbox.sh("llvm-profdata-22 merge -sample text -prof-sym-list=symbols -o binary");
    let [ours, theirs] = printed(&sandbox, "show -sample binary -function=foo -show-prof-sym-list");
    assert_eq!(ours, theirs);
}

fn flags_in(help: &str) -> BTreeSet<String> {
    let words = help.lines().filter_map(|line| line.trim_start().strip_prefix("--"));
    words.filter_map(|line| line.split(['=', ' ']).next()).map(str::to_owned).collect()
}

#[test]
#[ignore = "needs LLVM"]
fn every_flag_is_taken_or_refused_by_name() {
    let sandbox = Sandbox::new();
    for command in ["merge", "show"] {
        let mut flags = BTreeSet::new();
        for llvm in [14, 16, 19, 22] {
            let help = |of| {
                flags_in(&sandbox.sh(&format!("llvm-profdata-{llvm} {of} --help-hidden")).stdout)
            };
            // Older releases list all options of LLVM's library under each subcommand.
            let of_library = if llvm < 19 { help("overlap") } else { BTreeSet::new() };
            flags.extend(&help(command) - &of_library);
        }
        assert!(flags.len() > 30, "{flags:?}");
        for flag in flags {
            let message = sandbox.run(&format!("{command} -{flag}")).stderr;
            assert!(!message.contains("unexpected argument"), "{command} -{flag}: {message}");
            assert!(!message.contains("lacks") || message.contains(&format!("--{flag}\n")));
        }
    }
}
