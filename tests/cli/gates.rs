//! What makes `diff` and `check` fit for CI: pairs of runs, and noise.

use serde_json::json;

use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml};

fn run(parse: u64, save: u64) -> String {
    heap_yaml(&[
        ("main>parse", &format!("TotalSize: {parse}")),
        ("main>save", &format!("TotalSize: {save}")),
    ])
}

fn labelled(runs: &[(&str, &str, u64)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (commit, job, bytes) in runs {
        sandbox.write("run", run(*bytes, 10));
        sandbox.run(&format!("ingest run --again --label commit={commit} --label job={job}")).ok();
    }
    sandbox
}

#[test]
fn a_missing_workload_is_named_and_is_no_change() {
    let sandbox = labelled(&[("a", "small", 100), ("a", "large", 9000), ("b", "large", 9000)]);
    assert_eq!(sandbox.run("check commit=a commit=b --max-growth 5%").status, Some(1));
    for sides in ["commit=a commit=b", "commit=a,latest latest"] {
        let check = format!("check {sides} --max-growth 5% --pair-by job --format markdown");
        sandbox.run(&check).fails(&["job=small is missing from the new runs"]);
        let passed = sandbox.run(&format!("{check} --allow-missing")).ok();
        assert!(
            passed.stdout.contains("job=small is missing from the new runs"),
            "{}",
            passed.stdout
        );
    }
    assert_eq!(sandbox.rows("diff commit=a commit=b --pair-by job"), json!([]));
    sandbox
        .run("diff commit=b commit=a --pair-by job")
        .ok()
        .says(&["job=small is missing from the old"]);
    sandbox.run("diff 1 3 --pair-by job").fails(&["on both sides"]);
    sandbox.run("diff 1 3 --pair-by jbo").fails(&["label `jbo`"]);
}

#[test]
fn a_small_workload_cannot_hide_behind_a_large_one() {
    let sandbox = labelled(&[
        ("a", "small", 100),
        ("a", "large", 9000),
        ("b", "small", 200),
        ("b", "large", 8990),
    ]);
    sandbox.run("check commit=a commit=b --max-growth 5%").ok();
    assert_eq!(
        sandbox
            .run("check previous latest --max-growth 5% --pair-by job")
            .says(&["the total and 1 owner"])
            .status,
        Some(1)
    );
    assert_eq!(
        sandbox.rows("diff commit=a commit=b --pair-by job"),
        json!([
            ["job=small", "parse", 100, 200, 100, 100.0, null],
            ["job=large", "parse", 9000, 8990, -10, -0.11, null]
        ])
    );
}

#[test]
fn growth_within_the_spread_passes() {
    let sizes = [100_000, 101_000, 99_000, 100_000, 101_000, 99_000, 102_000, 110_000];
    let mut runs = Vec::from(sizes.map(|parse| run(parse, 50)));
    runs.push(run(100_000, 55));
    let sandbox = with_runs(&Vec::from_iter(runs.iter().map(String::as_str)));
    assert_eq!(sandbox.run("check 1..6 7 --max-growth 1%").status, Some(1));
    // The deviation is 894.4. Student's t for 0.2% and 5 degrees is 5.0302, and sqrt(1 + 1/6) is 1.0801.
    assert_eq!(
        sandbox.rows("check 1..6 7 --beyond-spread"),
        json!([["[total]", 100_050, 102_050, 2000, 2.0, "pass", 4860]])
    );
    assert_eq!(
        sandbox.run("check 1..6 8 --beyond-spread").says(&["beyond the spread"]).status,
        Some(1)
    );
    assert_eq!(
        sandbox.run("check 1..8 8 --beyond-spread").says(&["7 runs against"]).status,
        Some(1)
    );
    sandbox.run("check 1..6 8 --beyond-spread --max-growth 15%").ok();
    // A steady owner is not excused by the noise of another.
    let steady = sandbox.run("check 1..6 9 --beyond-spread");
    assert!(steady.status == Some(1) && steady.stdout.contains("save"), "{}", steady.stdout);
    sandbox.run("check 1 3 --beyond-spread").ok().says(&["one old run has no spread"]);
}
