//! The pre-inliner, kernel profiles and `overlap`, against `llvm-profgen` and `llvm-profdata`.

use crate::support::Sandbox;
use crate::traces::{LINES, PROBES, record};

#[track_caller]
fn assert_same_files(sandbox: &Sandbox, context: &str) {
    sandbox.sh(&format!(
        "diff llvm.text our.text | cut -c-200 | sed 20q >&2 || {{ echo '{context}' >&2; false; }}"
    ));
}

#[test]
#[ignore = "needs LLVM"]
fn the_preinliner_equals_llvm() {
    for mode in [LINES, PROBES] {
        // The second file has copies of the first one's templates, which the linker discards.
        let sandbox = record(&format!(
            "busy.cpp -include vector -xc++ <(echo 'void add(std::vector<int> &to) {{ to.push_back(1); }}') {mode}"
        ));
        sandbox.run("ingest stacks --binary app --infer-missing-frames").ok();
        let mut outputs = std::collections::BTreeSet::new();
        let options = [
            "",
            "--gen-cs-nested-profile=false",
            "--generate-merged-base-profiles",
            "--sample-profile-hot-inline-threshold=1",
            "--sample-profile-hot-inline-threshold=1 --sample-profile-cold-inline-threshold=40",
            "--sample-profile-hot-inline-threshold=1 --csspgo-preinliner-multiplier-for-previous-inlining=1",
            "--sample-profile-inline-growth-limit=1 --sample-profile-inline-limit-min=10",
            "--sample-profile-inline-limit-max=200",
            "--csspgo-replay-preinline",
            "--use-context-cost-for-preinliner=false",
            "--profile-summary-cold-count=300",
        ];
        for option in options {
            sandbox.sh(&format!(
                "llvm-profgen-22 --binary=app --perfscript=stacks --format=text --output=llvm.text {option} 2>/dev/null
                $MEMPROF export --text --preinline app -o our.text {option}"
            ));
            assert_same_files(&sandbox, option);
            outputs.insert(sandbox.text("our.text"));
        }
        assert_eq!(outputs.len(), options.len(), "every option is to change something");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn runs_are_summed_before_they_are_preinlined() {
    let sandbox = record(&format!("busy.cpp {PROBES}"));
    sandbox.sh("./tracer stacks 7 ./app >more; cat stacks more >both
        llvm-profgen-22 --binary=app --perfscript=both --format=text --output=llvm.text --infer-missing-frames=0
        $MEMPROF ingest stacks more --binary app; $MEMPROF export --text --preinline app -o our.text");
    assert_same_files(&sandbox, "two runs");
    let remarks = sandbox.sh(&format!(
        "$MEMPROF export --extbinary --preinline app -o app.prof
        llvm-profdata-22 show --sample --show-sec-info-only app.prof | grep preInlined
        clang++-22 {PROBES} -c busy.cpp -fprofile-sample-use=app.prof -Rpass=sample-profile-inline"
    ));
    remarks.says(&["preinliner"]);
}

/// No kernel can be traced here, so a program's trace is moved to where a kernel is loaded.
#[test]
#[ignore = "needs LLVM"]
fn a_kernel_profile_equals_llvm() {
    const LINKED: u64 = 0xffff_ffff_8100_0000;
    let sandbox = crate::toolchain::workshop();
    let source = crate::support::project_file("tests/cli/stored_trace/app.c");
    sandbox.sh(&format!(
        "clang-22 -O1 tracer.c -o tracer
        clang-22 -O1 -g -fdebug-info-for-profiling -fno-pic -mcmodel=kernel -c '{}' -o app.o
        ld app.o -Ttext=0x401000 -o app; ld app.o -Ttext={LINKED:#x} -o vmlinux
        ./tracer branches 3 ./app | grep -v MMAP >low",
        source.display()
    ));
    for loaded in [LINKED, LINKED + 0x1200_0000] {
        let address = regex_lite::Regex::new(r"(\b|0x)401([0-9a-f]{3})\b").unwrap();
        let low = sandbox.text("low");
        let samples = address.replace_all(&low, format!("${{1}}{:x}$2", loaded >> 12));
        let map = format!("[{loaded:#x}(0x1000) @ {loaded:#x}]: x [kernel.kallsyms]_text");
        sandbox.write("trace", format!("PERF_RECORD_MMAP -1/0: {map}\n{samples}"));
        sandbox.sh("llvm-profgen-22 --kernel --binary=vmlinux --perfscript=trace --format=text --output=llvm.text");
        assert!(sandbox.text("llvm.text").contains(" leaf:"));
        for flag in ["--kernel", ""] {
            sandbox
                .run(&format!("merge trace --profiled-binary vmlinux {flag} --text -o our.text"))
                .ok();
            assert_same_files(&sandbox, flag);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn overlap_has_the_figures_of_llvm() {
    for (mode, form) in [(LINES, "branches"), (PROBES, "branches"), (PROBES, "stacks")] {
        let sandbox = record(&format!("busy.cpp {mode}"));
        let report = sandbox.sh(&format!(
            "./tracer {form} 211 ./app >sparse; $MEMPROF ingest {form} sparse --binary app
            for run in 1 2; do $MEMPROF export --text --runs $run -o $run.text; done
            llvm-profdata-22 overlap --sample 1.text 2.text"
        ));
        let figure = |title: &str| -> f64 {
            let (_, rest) = report.stdout.split_once(title).unwrap();
            rest.split_once('%').unwrap().0.trim().parse().unwrap()
        };
        let ours = &sandbox.rows("overlap 1 2")[0];
        assert_eq!(ours[3], figure("Whole program profile similarity:"));
        assert_eq!(ours[4], figure("Whole program sample overlap:"));
        assert!(figure("Whole program profile similarity:") < 99.0);
    }
}
