//! What a run did not measure is never taken for 0.

use serde_json::json;

use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml};

/// Runs 1 and 2 have 1000 and 2000 accesses; run 3 has none recorded.
fn doubling() -> Sandbox {
    let run = |statistics: &str| heap_yaml(&[("main>f", &format!("TotalSize: 64{statistics}"))]);
    with_runs(&[&run(", TotalAccessCount: 1000"), &run(", TotalAccessCount: 2000"), &run("")])
}

#[test]
fn a_run_without_the_measure_is_left_out_of_a_mean() {
    let sandbox = doubling();
    let checked = sandbox.run("check 1 2..3 --measure accesses --max-growth 10% --format csv");
    assert_eq!(checked.status, Some(1));
    assert!(checked.stdout.contains("[total],1000,2000,1000,100.0,fail"), "{}", checked.stdout);
    checked.says(&["run 3 did not record accesses, so that is left out"]);
    for (options, name) in [("", "f"), ("--function f", "main > f")] {
        let rows = sandbox.rows(&format!("diff 1 2..3 --measure accesses {options}"));
        assert_eq!(rows, json!([[name, 1000, 2000, 1000, 100.0, null]]));
    }
    let page = sandbox.run("report 1 2..3 --measure accesses -o -").ok().stdout;
    assert_eq!(crate::support::page::totals(&sandbox, "1 2..3 --measure accesses"), [1000, 2000]);
    assert!(page.contains("not measured"), "the cold bytes are unknown");
    sandbox.run("check 1 3 --measure accesses --max-growth 10%").fails(&["run 3", "accesses"]);
}

#[test]
fn a_function_without_the_measure_is_null() {
    let run = |of_f: &str| {
        let of_f = format!("TotalSize: 1{of_f}");
        heap_yaml(&[("main>f", &of_f), ("main>g", "TotalSize: 1, TotalAccessCount: 5")])
    };
    let sandbox =
        with_runs(&[&run(", TotalAccessCount: 10"), &run(", TotalAccessCount: 20"), &run("")]);
    assert_eq!(
        sandbox.sql("SELECT function, self_accesses, inclusive_accesses FROM function_costs WHERE run_id = 3 ORDER BY 1"),
        json!([["f", null, null], ["g", 5, 5], ["main", 0, 5]])
    );
    for (options, name) in [("", "f"), ("--function f", "main > f")] {
        let rows = sandbox.rows(&format!("diff 1 2..3 --measure accesses {options}"));
        assert_eq!(rows, json!([[name, 10, 20, 10, 100.0, null]]));
    }
    let checked = sandbox.run("check 1 2..3 --measure accesses --max-growth 50% --format csv");
    assert!(checked.stdout.contains("f,10,20,10,100.0,fail"), "{}", checked.stdout);
    checked.says(&["run 3 did not record accesses for every stack"]);
    assert_eq!(sandbox.rows("diff 1 3 --measure accesses"), json!([]), "f has not vanished");
    let trend = sandbox.rows("trend f --measure accesses");
    let amounts = Vec::from_iter(trend.as_array().unwrap().iter().map(|row| row[2].clone()));
    assert_eq!(amounts, [json!(10), json!(20), json!(null)]);
    sandbox.run("verify").ok();
}

#[test]
fn a_run_that_measured_none_of_a_file_or_module_is_left_out_of_its_mean() {
    let run = |of_f: &str| {
        let of_f = format!("TotalSize: 1{of_f}");
        heap_yaml(&[("main>f", &of_f), ("main>g", "TotalSize: 1, TotalAccessCount: 0")])
    };
    let sandbox =
        with_runs(&[&run(", TotalAccessCount: 10"), &run(", TotalAccessCount: 20"), &run("")]);
    for by in ["file", "module"] {
        let rows = sandbox.rows(&format!("diff 1 2..3 --measure accesses --by {by}"));
        assert_eq!(rows, json!([["[unknown]", 10, 20, 10, 100.0, null]]), "{by}");
    }
}

#[test]
fn a_run_without_bytes_has_none_anywhere() {
    let statistics = "AllocCount: 1, TotalLifetime: 300000, TotalLifetimeAccessDensity: 0";
    let sandbox = with_runs(&[&heap_yaml(&[("main>f", statistics)])]);
    assert_eq!(
        sandbox.sql("SELECT class, total_size FROM context_classes"),
        json!([["cold", null]])
    );
    assert_eq!(sandbox.rows("query classes"), json!([["cold", 1, null, null]]));
    let hint = &sandbox.rows("hints")[0];
    assert_eq!(hint.as_array().unwrap()[4..8], [json!("cold"), json!(1), json!(null), json!(null)]);
    assert_eq!(sandbox.rows("hints --contexts")[0][2], json!(null));
    sandbox.run("hints").ok().says(&["run 1 did not record bytes"]);
    sandbox.run("export --folded").fails(&["run 1 did not record bytes"]);
    sandbox.run("export --indexed").ok().says(&["missing count, size or lifetime"]);
}

#[test]
fn pprof_has_no_null_and_the_export_says_so() {
    doubling()
        .run("export --pprof")
        .ok()
        .says(&["run 3 did not record accesses", "only show as 0"]);
}

#[test]
fn a_check_does_not_pass_on_stacks_that_were_not_measured() {
    let old = heap_yaml(&[("f:1", "TotalSize: 1000"), ("f:2", "TotalSize: 1000")]);
    let new = heap_yaml(&[("f:1", "TotalSize: 2000"), ("f:2", "AllocCount: 1")]);
    let sandbox = with_runs(&[&old, &new]);
    sandbox
        .run("check 1 2 --max-growth 10%")
        .fails(&["run 2 did not record bytes for every stack"]);
    sandbox.run("diff 1 2").ok().says(&["the sums fall short"]);
    sandbox
        .run("export --indexed")
        .ok()
        .says(&["no access density", "missing count, size or lifetime"]);
}

#[test]
fn a_run_without_lifetimes_does_not_shorten_those_of_others() {
    let run = |lifetime: &str| {
        let statistics =
            format!("AllocCount: 1, TotalSize: 64, TotalLifetimeAccessDensity: 1{lifetime}");
        heap_yaml(&[("f", &statistics)])
    };
    let sandbox = with_runs(&[&run(", TotalLifetime: 300000"), &run("")]);
    assert_eq!(sandbox.rows("query classes"), json!([["cold", 1, 64, 100.0]]));
    sandbox
        .run("query class-changes --param old=1 --param new=2")
        .fails(&["run 2 did not record lifetime"]);
}
