//! `check` never passes without having compared.

use super::*;

const GATE: &str = "check branch=main,latest latest --measure live --max-growth 5%";

/// Records each program by itself, as a test runner does.
fn job(sandbox: &Sandbox, labels: &str, programs: &[(&str, u64)]) {
    for program in programs {
        record(sandbox, labels, &[*program]);
    }
}

#[test]
fn on_main_the_gate_compares_with_the_commit_before() {
    let sandbox = Sandbox::new();
    job(&sandbox, "branch=main commit=a", &[("unit", 1000), ("other", 10)]);
    sandbox.run(GATE).fails(&["no old run is left", "runs 1..2"]);
    job(&sandbox, "branch=main commit=b", &[("unit", 3000), ("other", 10)]);
    for sides in ["branch=main,latest latest", "previous latest", "all latest", "all commit=b"] {
        let failed = sandbox.run(&format!("check {sides} --max-growth 5% --format csv"));
        assert_eq!(failed.status, Some(1), "{sides}: {}", failed.stderr);
        assert!(failed.stdout.contains("program=unit,f,1000,3000,"), "{}", failed.stdout);
        assert!(failed.stdout.contains("program=other,[total],10,10,"), "{}", failed.stdout);
    }
    let change = json!([["program=unit", "f", 1000, 3000, 2000, 200.0, null]]);
    assert_eq!(sandbox.rows("diff previous latest"), change);
    assert_eq!(sandbox.rows("diff previous latest --pair-by program"), change);
}

#[test]
fn a_program_that_is_gone_fails_and_a_new_one_does_not() {
    let sandbox = Sandbox::new();
    job(&sandbox, "branch=main commit=a", &[("unit", 1000), ("other", 10)]);
    job(&sandbox, "branch=pr commit=b", &[("other", 10), ("added", 99)]);
    sandbox.run(GATE).fails(&["program=unit is missing from the new runs", "--allow-missing"]);
    sandbox
        .run(&format!("{GATE} --allow-missing"))
        .ok()
        .says(&["program=unit is missing from the new", "program=added is missing from the old"]);
    sandbox.run("check 1 4 --max-growth 5% --allow-missing").fails(&["on both sides"]);
    sandbox.run("check 1 4 --max-growth 5% --as-one-program").ok();
    assert_eq!(column(&sandbox, "diff 1 4", 3), json!([99 - 1000]));
}

#[test]
fn latest_does_not_reach_back_for_a_workload_that_was_not_run() {
    for new in ["branch=pr", "branch=main commit=c"] {
        let sandbox = Sandbox::new();
        for commit in ["a", "b"] {
            for workload in ["small", "large"] {
                let labels = format!("branch=main commit={commit} job={workload}");
                record(&sandbox, &labels, &[("app", 10)]);
            }
        }
        record(&sandbox, &format!("{new} job=large"), &[("app", 10)]);
        sandbox.run(&format!("{GATE} --pair-by job")).fails(&["job=small is missing from the new"]);
    }
}

#[test]
fn a_wrapper_cannot_hide_its_child() {
    let sandbox = Sandbox::new();
    record(&sandbox, "branch=main", &[("app", 100), ("sh", 90_000)]);
    record(&sandbox, "branch=pr", &[("app", 100), ("app", 100), ("sh", 90_000)]);
    let failed = sandbox.run(&format!("{GATE} --format csv"));
    assert_eq!(failed.status, Some(1));
    assert!(failed.stdout.contains("program=app,[total],100,200,"), "{}", failed.stdout);
}

#[test]
fn sides_that_were_recorded_differently_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("run", heaptrack("app", "+f:100"));
    sandbox.write("memprof", heap_yaml(&[("main>f", "TotalSize: 100")]));
    sandbox.write("known", "leak:f\n");
    sandbox.run("ingest run memprof").ok();
    sandbox.run("ingest run --again --suppressions known").ok();
    sandbox.run("ingest run --again --no-default-suppressions").ok();
    let stored = sandbox.sql("SELECT suppressions FROM runs");
    assert_eq!(stored, json!([[""], [null], ["leak:f"], ["no-defaults"]]));
    sandbox.run("check 1 2 --max-growth 5%").fails(&["heaptrack with memprof"]);
    for new in [3, 4] {
        sandbox
            .run(&format!("check 1 {new} --max-growth 5% --measure live"))
            .fails(&["suppressions"]);
        sandbox.run(&format!("diff 1 {new} --measure live")).ok().says(&["suppressions"]);
        sandbox.run(&format!("check 1 {new} --max-growth 5% --measure peak")).ok();
    }
}

#[test]
fn the_spread_is_that_of_whole_recordings() {
    let sandbox = Sandbox::new();
    // The workers share the same work differently each time.
    for share in [100, 900, 500, 300, 700] {
        record(&sandbox, "branch=main", &[("app", share), ("app", 1000 - share)]);
    }
    record(&sandbox, "branch=pr", &[("app", 550), ("app", 550)]);
    assert_eq!(sandbox.run("check branch=main latest --beyond-spread").status, Some(1));
}
