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
fn previous_does_not_hide_a_workload_that_was_not_run() {
    for earlier_commits in [&["a"][..], &["a", "b"]] {
        let sandbox = Sandbox::new();
        for commit in earlier_commits {
            for workload in ["small", "large"] {
                record(&sandbox, &format!("commit={commit} job={workload}"), &[("app", 10)]);
            }
        }
        record(&sandbox, "commit=c job=large", &[("app", 10)]);
        for new in ["latest", "commit=c"] {
            let check = format!("check previous {new} --max-growth 5% --pair-by job");
            sandbox.run(&check).fails(&["job=small is missing from the new"]);
        }
        record(&sandbox, "commit=c job=small", &[("app", 10)]);
        sandbox.run("check previous latest --max-growth 5% --pair-by job").ok().without_warning();
    }
}

#[test]
fn diff_compares_the_last_two_recordings_of_each_value_at_any_commit() {
    let sandbox = Sandbox::new();
    for (commit, branch, bytes) in [("a", "x", 10), ("b", "x", 40), ("c", "y", 10), ("d", "y", 20)]
    {
        record(&sandbox, &format!("commit={commit} branch={branch}"), &[("app", bytes)]);
    }
    assert_eq!(column(&sandbox, "diff previous latest --pair-by branch", 4), json!([30, 10]));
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

#[test]
fn cargos_two_test_programs_of_one_name_are_both_compared() {
    let sandbox = Sandbox::new();
    for (commit, library_bytes) in [("a", 100), ("b", 9000), ("b", 5000)] {
        let labels = format!("branch=main commit={commit}");
        record(&sandbox, &labels, &[("app-0123456789abcdef", library_bytes)]);
        record(&sandbox, &labels, &[("app-fedcba9876543210", 10)]);
        if commit == "b" {
            let check = sandbox.run("check commit=a,latest latest --max-growth 5%");
            assert_eq!(check.says(&["against 2 runs"]).status, Some(1));
        }
    }
    record(&sandbox, "branch=main commit=c", &[("app-fedcba9876543210", 10)]);
    sandbox.run(GATE).fails(&["that Cargo calls app is missing"]);
    sandbox.run(&format!("{GATE} --allow-missing")).ok();
}

#[test]
fn a_binary_is_compared_apart_from_the_tests_that_cargo_names_after_it() {
    let sandbox = Sandbox::new();
    job(&sandbox, "branch=main commit=a", &[("app", 100), ("app-0123456789abcdef", 9000)]);
    job(&sandbox, "branch=pr commit=b", &[("app", 200), ("app-0123456789abcdef", 9000)]);
    let failed = sandbox.run(&format!("{GATE} --format csv"));
    assert_eq!(failed.status, Some(1), "{}", failed.stderr);
    assert!(failed.stdout.contains("program=app,f,100,200,"), "{}", failed.stdout);
    assert!(failed.stdout.contains("program=app-*,[total],9000,9000,"), "{}", failed.stdout);
}

#[test]
fn keep_last_spares_the_baseline_of_every_program() {
    let sandbox = Sandbox::new();
    for commit in ["commit=a", "commit=b"] {
        record(&sandbox, commit, &[("server", 100)]);
        record(&sandbox, commit, &[("client", 10)]);
    }
    sandbox.run("prune --keep-last 1").ok();
    assert_eq!(sandbox.sql("SELECT run_id FROM runs ORDER BY 1"), json!([[3], [4]]));
    record(&sandbox, "commit=c", &[("server", 9000)]);
    record(&sandbox, "commit=c", &[("client", 10)]);
    assert_eq!(sandbox.run("check previous latest --max-growth 5%").status, Some(1));
}

#[test]
fn a_command_that_has_begun_to_fail_cannot_pass() {
    let sandbox = Sandbox::new();
    record(&sandbox, "", &[("app", 100)]);
    record(&sandbox, "", &[("app", 10)]);
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    let check = "check previous latest --max-growth 5%";
    db.execute("UPDATE run SET exit_status = run_id - 1", []).unwrap();
    let failure = "the command of run 2 failed";
    sandbox.run(check).fails(&[failure, "--allow-failed"]);
    sandbox.run(&format!("{check} --allow-failed")).ok().says(&[failure]);
    for old_status in [None, Some(3)] {
        db.execute("UPDATE run SET exit_status = ? WHERE run_id = 1", [old_status]).unwrap();
        sandbox.run(check).ok().says(&[failure]);
    }
    db.execute("UPDATE run SET exit_status = 1", []).unwrap();
    sandbox.run(check).ok().without_warning();
}
