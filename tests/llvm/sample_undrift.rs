//! Old sample profiles on edited code. A profile of the new build is the truth.

use std::collections::BTreeSet;

use crate::support::Sandbox;
use crate::traces::{LINES, PROBES, ours, record};

const THIN_LTO: &str = "-flto=thin -fuse-ld=lld -Wl,-z,separate-code";

/// Stores a trace of the first build in `old.db`, and then builds and traces the edited source.
fn edited(flags: &str, form: &str, insertion: &str) -> Sandbox {
    let sandbox = record(&format!("drifts.cpp {flags}"));
    sandbox.sh(&format!("$MEMPROF --db old.db ingest {form} --binary app"));
    let source = sandbox.text("drifts.cpp").replace("// EDIT", insertion);
    sandbox.write("drifts.cpp", source.replace("scale", "multiply"));
    sandbox.sh(&format!(
        "clang++-22 drifts.cpp {flags} -Wl,-z,now,--build-id -o app; ./tracer {form} 5 ./app >new"
    ));
    sandbox
}

/// Where each call is that ran, and each function's checksum.
fn calls(sandbox: &Sandbox, profile: &str) -> BTreeSet<String> {
    sandbox.write("profile", profile);
    sandbox.sh("rm -f memprof.db*; $MEMPROF ingest profile");
    let query = "SELECT t.context, line_offset, target, checksum FROM sample_targets t JOIN sample_contexts USING (run_id, context_id)";
    sandbox.sql(query).as_array().unwrap().iter().map(ToString::to_string).collect()
}

#[test]
#[ignore = "needs LLVM"]
fn lines_calls_and_contexts_move_to_where_a_new_profile_has_them() {
    // A comment moves lines. Only a change of control flow moves probes.
    for (mode, insertion) in [(LINES, "// One.\n// Two.\n"), (PROBES, "if (sink == -77) sink = 1;")]
    {
        for (form, lto) in [("branches", ""), ("stacks", ""), ("stacks", THIN_LTO)] {
            let sandbox = edited(&format!("{mode} {lto}"), form, insertion);
            let fresh = calls(&sandbox, &ours(&sandbox, "new --binary app"));
            let stale = sandbox.run("--db old.db export --text").ok().stdout;
            assert!(calls(&sandbox, &stale).is_disjoint(&fresh));
            let moved = sandbox
                .run("--db old.db export --text --undrift-to app")
                .ok()
                .says(&["of the samples"]);
            assert_eq!(calls(&sandbox, &moved.stdout), fresh, "{mode} {form} {lto}");
            sandbox
                .run("--db old.db undrift --to app")
                .ok()
                .says(&["scale(int) is taken to have become multiply(int)"]);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn clang_takes_moved_probes_where_it_drops_the_stale_ones() {
    let sandbox = edited(&format!("{PROBES} {THIN_LTO}"), "stacks", "if (sink == -77) sink = 1;");
    let applied = |options: &str| {
        let remarks = sandbox.sh(&format!(
            "$MEMPROF --db old.db export --extbinary -o app.prof {options} 2>/dev/null
            clang++-22 {PROBES} {THIN_LTO} drifts.cpp -o optimized -fprofile-sample-use=app.prof \
                -mllvm -salvage-stale-profile=0 -Rpass-analysis=sample-profile"
        ));
        remarks.stderr.lines().filter(|line| line.starts_with("drifts.cpp:18:")).count()
    };
    assert_eq!(applied(""), 0);
    assert!(applied("--undrift-to app") > 0);
    assert!(applied("--undrift-to app --preinline app") > 0);
}

#[test]
#[ignore = "needs LLVM"]
fn a_target_that_does_not_suit_is_refused() {
    let sandbox = edited(PROBES, "branches", "sink = 5;\nrare(3);");
    sandbox.sh(&format!(
        "clang++-22 {LINES} drifts.cpp -o lines; clang++-22 {LINES} drifts.cpp -S -emit-llvm; clang++-22 {PROBES} spins.cpp -o other"
    ));
    for (target, words) in
        [("lines", "has none"), ("drifts.ll", "only to a binary"), ("other", "has only 0 of")]
    {
        sandbox.run(&format!("--db old.db undrift --to {target}")).fails(&[words]);
    }
}
