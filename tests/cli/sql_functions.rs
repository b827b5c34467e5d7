//! The functions that SQL has beyond the bundled SQLite's.

use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, LN_2, PI};

use serde_json::json;

use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml};

fn warehouse() -> Sandbox {
    let site = |size| format!("AllocCount: 1, TotalSize: {size}");
    with_runs(&[&heap_yaml(&[("main>load", &site(8)), ("main>save", &site(64))])])
}

/// Each expression has its value on every engine of this build.
#[track_caller]
fn assert_values(from: &str, cases: &[(&str, Option<f64>)]) {
    let sandbox = warehouse();
    let columns = Vec::from_iter(cases.iter().map(|(sql, _)| *sql));
    let sql = format!("SELECT {} {from}", columns.join(", "));
    for engine in ["sqlite"].into_iter().chain(cfg!(feature = "duckdb").then_some("duckdb")) {
        let ran = sandbox.run_args(&["sql", "--format=json", "--engine", engine, &sql], b"").ok();
        let rows = crate::support::rows(&ran.stdout);
        for (column, (sql, expected)) in cases.iter().enumerate() {
            let found = &rows[0][column];
            let is_right = expected.map_or(found.is_null(), |expected| {
                found.as_f64().is_some_and(|found| (found - expected).abs() < 1e-9)
            });
            assert!(is_right, "{sql} is {found} on {engine}, not {expected:?}");
        }
    }
}

#[test]
fn mathematics_has_sqlites_meanings() {
    let known = [
        ("ln(2)", LN_2),
        ("log(1000)", 3.0),
        ("log(2, 64)", 6.0),
        ("log2(1024)", 10.0),
        ("log10(0.01)", -2.0),
        ("exp(1)", E),
        ("pow(2, 10)", 1024.0),
        ("power(4, -0.5)", 0.5),
        ("sqrt(49)", 7.0),
        ("ceil(-1.5)", -1.0),
        ("ceiling(1.5)", 2.0),
        ("floor(-1.5)", -2.0),
        ("trunc(-1.5)", -1.0),
        ("mod(-7.5, 2)", -1.5),
        ("pi()", PI),
        ("degrees(pi())", 180.0),
        ("radians(90)", FRAC_PI_2),
        ("sin(pi() / 6)", 0.5),
        ("cos(pi() / 3)", 0.5),
        ("tan(pi() / 4)", 1.0),
        ("asin(1)", FRAC_PI_2),
        ("acos(-1)", PI),
        ("atan(1)", FRAC_PI_4),
        ("atan2(1, 0)", FRAC_PI_2),
        ("sinh(ln(2))", 0.75),
        ("cosh(ln(2))", 1.25),
        ("tanh(ln(2))", 0.6),
        ("asinh(0.75)", LN_2),
        ("acosh(1.25)", LN_2),
        ("atanh(0.6)", LN_2),
    ];
    assert_values("", &known.map(|(sql, value)| (sql, Some(value))));
    let undefined = [
        "ln(0)",
        "log(-1)",
        "log(1, 8)",
        "log2(0)",
        "log10(0)",
        "sqrt(-1)",
        "acos(2)",
        "asin(2)",
        "acosh(0)",
        "atanh(2)",
        "pow(-1, 0.5)",
        "mod(7, 0)",
        "exp(NULL)",
    ];
    assert_values("", &undefined.map(|sql| (sql, None)));
    assert_eq!(
        warehouse().sql("SELECT floor(9007199254740993), sqrt('16'), sqrt('many')"),
        json!([[9_007_199_254_740_993_u64, 4.0, null]])
    );
}

#[test]
fn statistics_interpolate_and_pass_over_null() {
    assert_values(
        "FROM (SELECT 40 AS x UNION ALL SELECT 10 UNION ALL SELECT NULL UNION ALL SELECT 90 UNION ALL SELECT 20)",
        &[
            ("median(x)", Some(30.0)),
            ("percentile(x, 0)", Some(10.0)),
            ("percentile(x, 90)", Some(75.0)),
            ("percentile(x, 100)", Some(90.0)),
            ("stddev(x)", Some(f64::sqrt(3800.0 / 3.0))),
            ("round(stddev(x + 1000000000000), 2)", Some(35.59)),
            ("stddev(x) FILTER (WHERE x = 10)", None),
            ("median(x) FILTER (WHERE x IS NULL)", None),
        ],
    );
}

#[test]
fn is_cold_rounds_as_clang_does() {
    assert_values(
        "",
        &[
            ("is_cold(1, 200000, 4, 200, 0.05)", Some(1.0)),
            ("is_cold(1, 200000, 5, 200, 0.05)", Some(0.0)),
            ("is_cold(1, 199999, 4, 200, 0.05)", Some(0.0)),
            // 32-bit floats are 16 apart there.
            ("is_cold(1000, 199999992, 0, 200, 0.05)", Some(1.0)),
            ("is_cold(1000, 199999991, 0, 200, 0.05)", Some(0.0)),
            ("is_cold(2, 1000, 398, 0.5, 2)", Some(1.0)),
            ("is_cold(2, 1000, 400, 0.5, 2)", Some(0.0)),
            ("is_cold(0, 200000, 0, 200, 0.05)", Some(0.0)),
            ("is_cold(1, 0, NULL, 200, 0.05)", None),
        ],
    );
}

#[test]
fn regular_expressions_search_and_reach_exports() {
    assert_values(
        "",
        &[
            ("regexp('o+l:', 'Pool::grow')", Some(1.0)),
            ("regexp_matches('Pool::grow', '^grow')", Some(0.0)),
            ("regexp('a', NULL)", None),
        ],
    );
    let sandbox = warehouse();
    let sql = "SELECT run_id, stack_id, log2(total_size) AS weight FROM alloc_sites WHERE owner REGEXP '^lo'";
    sandbox.run_args(&["export", "--yaml", "-o", "out", "--sql", sql], b"").ok();
    sandbox.run("ingest out").ok();
    let exported = sandbox.sql("SELECT owner, total_size FROM alloc_sites WHERE run_id = 2");
    assert_eq!(exported, json!([["load", 24]]));
}

#[test]
fn wrong_arguments_are_named() {
    let sandbox = warehouse();
    for (call, problem) in [
        ("owner REGEXP '('", "`(` is no regular expression"),
        ("percentile(total_size, 101)", "from 0 to 100"),
        ("percentile(1, total_size)", "the same in all rows"),
        ("median(owner)", "median() takes only numbers"),
        ("is_cold(1, 1, 1, -1, 1)", "below 0"),
    ] {
        sandbox
            .run_args(&["sql", &format!("SELECT {call} FROM alloc_sites")], b"")
            .fails(&[problem]);
    }
}
