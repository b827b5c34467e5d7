//! What a query does to an export, as clang shows it.

use crate::support::Sandbox;
use crate::toolchain::*;

fn export(sandbox: &Sandbox, options: &[&str]) {
    sandbox.run_args(&[&["export", "-o", "our.out"], options].concat(), b"").ok();
}

#[test]
#[ignore = "needs LLVM"]
fn a_hint_appears_and_a_hint_goes() {
    let sandbox = workshop();
    record(&sandbox, 22, "hints.cpp");
    sandbox.run("ingest app.raw --binary app").ok();
    // The hints on the calls in `idle` and in `busy`.
    let hints = |options: &[&str], threshold: u32| {
        export(&sandbox, &[&["--indexed"], options].concat());
        let compile = format!(
            "clang++-22 {DEBUG} -fmemory-profile-use=our.out -mllvm -memprof-ave-lifetime-cold-threshold={threshold} \
             -S -emit-llvm hints.cpp -o -"
        );
        let ir = sandbox.sh(&compile).stdout;
        [4096, 64].map(|size| hint(&ir, size).to_owned())
    };
    assert_eq!(hints(&[], 200), ["notcold", "notcold"]);
    let long_lived =
        "SELECT run_id, stack_id, alloc_count * 900000 AS total_lifetime FROM alloc_sites";
    assert_eq!(hints(&["--sql", long_lived], 200), ["cold", "notcold"]);
    // Without the threshold, the recipe would fit one to the run whenever that took a millisecond.
    let force_cold = ["--query=force-cold", "--param=pattern=busy", "--param=cold_lifetime=200"];
    assert_eq!(hints(&force_cold, 200), ["notcold", "cold"]);

    assert_eq!(hints(&[], 0), ["cold", "notcold"]);
    let without_idle = "SELECT * FROM alloc_sites WHERE owner <> 'idle()'";
    assert_eq!(hints(&["--sql", without_idle], 0), ["none", "notcold"]);
    assert_eq!(
        hints(&["--query", "never-cold", "--param", "pattern=idle"], 0),
        ["notcold", "notcold"]
    );
}

#[test]
#[ignore = "needs LLVM"]
fn a_call_is_inlined_that_was_not() {
    let sandbox = Sandbox::new();
    // Too large for the compiler to inline by itself.
    let body = "sink = sink * 3 + n; ".repeat(1500);
    let source = format!(
        "volatile int sink;\nvoid large(int n) {{ {body} }}\nint main(int n, char **) {{\n  large(n);\n}}\n"
    );
    sandbox.write("app.cpp", source);
    sandbox.write(
        "profile",
        "[main]:100:10\n 1: 10 _Z5largei:10\n[main:1 @ _Z5largei]:9000:10\n 0: 9000\n",
    );
    sandbox.run("ingest profile").ok();
    let is_inlined = |options: &[&str]| {
        export(&sandbox, &[&["--extbinary"], options].concat());
        let compile =
            format!("clang++-22 {DEBUG} -fprofile-sample-use=our.out -Rpass=inline -c app.cpp");
        sandbox.sh(&compile).stderr.contains("'_Z5largei' inlined into 'main'")
    };
    assert!(!is_inlined(&[]));
    let marked =
        "SELECT run_id, context_id, total_samples > 5000 AS should_be_inlined FROM sample_contexts";
    assert!(is_inlined(&["--sql", marked]));
    assert!(is_inlined(&["--query", "inline-hot", "--param", "min_samples=9000"]));
    assert!(!is_inlined(&["--query", "inline-hot", "--param", "min_samples=9001"]));
}
