//! `top`, `diff`, `trend` and `check`.

use serde_json::json;

use crate::samples::{NESTED, with_runs};
use crate::support::{Sandbox, heap_yaml};

/// `walk` recurses, `xmalloc` is a wrapper, and lines move from run to run.
pub fn history() -> Sandbox {
    let run = |line: u32, parsed: u64, last: &str| {
        heap_yaml(&[
            (&format!("main>walk>walk:{line}>xmalloc"), "AllocCount: 10, TotalSize: 1000"),
            (&format!("main>load>parse:{line}"), &format!("AllocCount: 1, TotalSize: {parsed}")),
            ("main>save>parse", "AllocCount: 2, TotalSize: 200"),
            (&format!("main>{last}"), "AllocCount: 7, TotalSize: 50"),
        ])
    };
    with_runs(&[&run(1, 750, "old"), &run(2, 850, "old"), &run(3, 3750, "fresh")])
}

#[test]
fn top_charges_owners_leaves_or_whole_stacks() {
    let sandbox = history();
    let top = |options: &str| {
        let rows = sandbox.rows(&format!("top --runs 1 {options}"));
        json!(
            rows.as_array()
                .unwrap()
                .iter()
                .map(|row| &row.as_array().unwrap()[..3])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(top(""), json!([["walk", 1000, 50.0], ["parse", 950, 47.5], ["old", 50, 2.5]]));
    assert_eq!(top("--by function -n 1"), json!([["xmalloc", 1000, 50.0]]));
    assert_eq!(top("--by inclusive -n 2"), json!([["main", 2000, 100.0], ["walk", 1000, 50.0]]));
    assert_eq!(
        top("--by inclusive -n 2 --focus ^wa"),
        json!([["main", 1000, 50.0], ["walk", 1000, 50.0]])
    );
    assert_eq!(top("--focus parse --ignore load"), json!([["parse", 200, 10.0]]));
    assert_eq!(
        top("--by context -n 2"),
        json!([["main > walk > walk", 1000, 50.0], ["main > load > parse", 750, 37.5]])
    );
    assert_eq!(top("--measure allocs -n 2"), json!([["walk", 10, 50.0], ["old", 7, 35.0]]));
    let shown = sandbox.run("top --runs all").ok().says(&["3 runs", "not the peak"]).stdout;
    assert!(
        shown.contains("parse") && shown.contains("5.8 KiB") && shown.contains("65.4%"),
        "{shown}"
    );
    sandbox.run("top --runs all --measure accesses").fails(&["runs 1..3 did not record accesses"]);
    sandbox.run("top --runs all --focus prase").fails(&["did you mean `parse`"]);
}

#[test]
fn top_knows_files_and_lines() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    for by in ["owner", "context"] {
        let first = &sandbox.rows(&format!("top --by {by}"))[0];
        assert_eq!(
            (&first[1], &first[3], &first[4]),
            (&json!(64 * 4096), &json!("./library.cpp"), &json!(23))
        );
    }
}

#[test]
fn diff_compares_means_and_leads_to_paths() {
    let sandbox = history();
    assert_eq!(
        sandbox.rows("diff 1..2 3"),
        json!([
            ["parse", 1000, 3950, 2950, 295.0, null],
            ["fresh", 0, 50, 50, null, "new"],
            ["old", 50, 0, -50, -100.0, "vanished"]
        ])
    );
    sandbox.run("diff 1 2").ok().says(&["--by owner --function parse"]);
    for options in ["parse --by owner", "load", "main"] {
        assert_eq!(
            sandbox.rows(&format!("diff 1 2 --function {options}")),
            json!([["main > load > parse", 750, 850, 100, 13.33, null]])
        );
    }
    assert_eq!(sandbox.rows("diff 1 2 --function main --depth 1")[0][0], "main > load … parse");
    sandbox.run("diff 1 2 --function laod").fails(&["did you mean `load`"]);
    sandbox.run("diff 1 9").fails(&["heap runs 1..3"]);
    sandbox.write("samples", NESTED);
    sandbox.run("ingest samples").ok();
    sandbox.run("diff 1 4").fails(&["heap run 1 and sample run 4"]);
}

#[test]
fn trend_finds_the_largest_step() {
    let sandbox = history();
    let amounts = |options: &str, from: usize| {
        let rows = sandbox.rows(&format!("trend {options}"));
        json!(
            rows.as_array()
                .unwrap()
                .iter()
                .filter_map(|row| Some(row.as_array()?[from..].split_last()?.1))
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        amounts("", 2),
        json!([[2000, null, 0, null], [2100, 100, 0, null], [5000, 2900, 1, 5000]])
    );
    assert_eq!(amounts("old", 2), json!([[50, null, 0, null], [50, 0, 0, null], [0, -50, 1, 0]]));
    assert!(
        sandbox
            .run("trend load")
            .ok()
            .stdout
            .starts_with("▁▁█  the largest step, up, came at run 3\n")
    );
    sandbox.sh("$MEMPROF label add v=z --runs 1..2; $MEMPROF label add v=a --runs 3");
    assert_eq!(
        amounts("--by-label v", 2),
        json!([["z", 2, 2050, null, 0, null], ["a", 1, 5000, 2950, 1, null]])
    );
    sandbox.run("trend --by-label w").fails(&["label `w`"]);
}

#[test]
fn check_fails_on_the_total_or_an_owner() {
    let sandbox = history();
    for (line, status) in [
        ("1 2 --max-growth 11%", 0),
        ("1 2 --max-growth 10%", 1),
        ("1 2 --max-growth 0 --min-bytes 101", 0),
        ("3 1 --max-growth 10% --min-bytes 1KiB", 0),
    ] {
        assert_eq!(sandbox.run(&format!("check {line}")).status, Some(status), "{line}");
    }
    let failed = sandbox.run("check 1 3 --max-growth 150% --format markdown");
    assert!(
        failed.stdout.starts_with("**Profile check failed:** 2 owners grew"),
        "{}",
        failed.stdout
    );
    assert!(
        failed.stdout.contains(
            "| parse | 950 B | 3.9 KiB | +2.9 KiB | +315.8% | fail | main \\> load \\> parse |"
        ),
        "{}",
        failed.stdout
    );
    sandbox.run("check 3 latest --max-growth 1%").fails(&["no old run is left"]);
    sandbox
        .run("check 1 3 --max-growth 1% --min-bytes 1MB")
        .ok()
        .says(&["and by at least 1,000,000"]);
    sandbox.run("query never-accessed").fails(&["did not record accesses"]);
    sandbox.run("check 1 2 --max-growth 0.1").fails(&["10%"]);
}

#[test]
fn sample_runs_answer_the_same_questions() {
    let sandbox = with_runs(&[
        "[main]:10:1\n[main:1 @ f:2 @ f:3 @ _ZSt4sortv]:30:1\n",
        "[main]:10:1\n[main:9 @ f]:90:1\n",
    ]);
    assert_eq!(
        sandbox.rows("top --runs 1"),
        json!([["f", 30, 75.0, null, null], ["main", 10, 25.0, null, null]])
    );
    assert_eq!(sandbox.rows("top --runs 1 --focus sort"), json!([["f", 30, 75.0, null, null]]));
    assert_eq!(
        sandbox.rows("top --runs all --by inclusive")[1],
        json!(["f", 120, 85.71, null, null])
    );
    assert_eq!(sandbox.rows("diff 1 2"), json!([["f", 30, 90, 60, 200.0, null]]));
    assert_eq!(
        sandbox.rows("diff 1 2 --function f")[0],
        json!(["main > f", 0, 90, 90, null, "new"])
    );
    assert_eq!(sandbox.run("check 1 2 --max-growth 10%").status, Some(1));
}

#[test]
fn sums_stop_where_the_views_do() {
    let huge = heap_yaml(&[("f", "TotalSize: 18446744073709551615")]);
    let sandbox = with_runs(&[&huge, &huge]);
    assert_eq!(sandbox.rows("top --runs all")[0][1], i64::MAX);
    sandbox.run("check 1 2 --max-growth 1%").ok();
}
