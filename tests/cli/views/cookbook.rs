//! The cookbook's queries print what `docs/sql.md` shows, and that is right.

use serde_json::{Value, json};

use crate::support::cookbook::questions;
use crate::support::shop::{self, CATALOG, RUNS, per_request};
use crate::support::{Sandbox, rows};

fn ask(sandbox: &Sandbox, query: &str, options: &[&str]) -> String {
    sandbox.run_args(&[&["sql", query], options].concat(), b"").ok().stdout
}

fn assert_outputs(sandbox: &Sandbox, options: &[&str]) {
    for question in questions("sql") {
        assert_eq!(ask(sandbox, question.code, options), question.output, "{}", question.title);
    }
}

#[test]
fn the_outputs_are_real_and_other_runs_do_not_change_them() {
    let sandbox = shop::history();
    assert_outputs(&sandbox, &[]);
    shop::add_strangers(&sandbox);
    assert_outputs(&sandbox, &[]);
}

#[cfg(feature = "duckdb")]
#[test]
fn duckdb_prints_the_same() {
    let sandbox = shop::history();
    shop::add_strangers(&sandbox);
    assert_outputs(&sandbox, &["--engine", "duckdb"]);
}

/// A row for each heap run, from its number, its commit and its requests.
fn of_each_run(row: impl Fn(u64, &str, u64) -> Value) -> Value {
    (1..).zip(RUNS).map(|(run, (commit, requests))| row(run, commit, requests)).collect()
}

/// The answers, worked out from `shop.cpp`. Run 5 serves 100 requests, and a commit's mean run 110.
fn arithmetic() -> [Value; 18] {
    let total =
        |commit: &str, requests: u64| CATALOG + requests * per_request(commit).iter().sum::<u64>();
    let [pool, search] = per_request("b2").map(|bytes| 100 * bytes);
    let [old, new] = ["a1", "b2"].map(|commit| per_request(commit).map(|bytes| 110 * bytes));
    let (allocate, searching) = ("Pool::allocate(unsigned long)", "search(char const*)");
    let (header, source) = ("/src/pool.h", "/src/shop.cpp");
    let loading = "main > load_catalog > Pool::allocate";
    let suggesting = "main > serve > suggest > Pool::allocate";
    let spread = |commit| {
        let of_requests = f64::from((30 * 30 + 10 * 10 + 40 * 40) / 2).sqrt();
        let stddev = of_requests * (total(commit, 1) - CATALOG) as f64;
        json!([commit, 3, total(commit, 100) as f64, stddev.round()])
    };
    [
        of_each_run(|run, commit, requests| {
            let allocs = 100 + requests * if commit == "a1" { 4 } else { 6 };
            json!([run, commit, total(commit, requests), allocs])
        }),
        json!([[allocate, CATALOG + pool, 400], [searching, search, 300]]),
        of_each_run(|run, commit, requests| {
            json!([run, CATALOG + requests * per_request(commit)[0]])
        }),
        json!([[header, CATALOG + pool], [source, search]]),
        json!([[source, 33, 200 * 256, 200], [source, 34, 100 * 16, 100]]),
        json!([[CATALOG, loading], [100 * 1000, suggesting], [search, "main > serve > search"]]),
        json!([
            [0, "Pool::allocate", "shop", header, 5],
            [1, "load_catalog", "shop", source, 17],
            [2, "main", "shop", source, 46]
        ]),
        json!([["Pool::allocate", pool], ["search", search]]),
        of_each_run(|run, commit, requests| {
            json!([run, format!("2026-01-0{run}T00:00:00Z"), requests * per_request(commit)[0]])
        }),
        json!([[(80 + 100 + 150) * 1000, suggesting]]),
        json!([
            [allocate, CATALOG + old[0], CATALOG + new[0], new[0] - old[0]],
            [searching, old[1], new[1], new[1] - old[1]]
        ]),
        // Only the second commit sleeps before it drops the catalog.
        json!([[CATALOG, "cold", loading]]),
        json!([spread("a1"), spread("b2")]),
        json!([[16, 100], [64, 200], [256, 200], [1024, 100], [4096, 100]]),
        json!([["load_catalog()", CATALOG], ["parse(int)", 200 * 64]]),
        json!([["Pool::allocate", 300], ["search", 300]]),
        json!([
            [500, "main > serve > search"],
            [300, "main > serve > parse"],
            [100, "main > serve > parse > parse"]
        ]),
        json!([[searching, 500, 300], ["parse(int)", 300 + 100, 200], ["load_catalog()", 50, 100]]),
    ]
}

#[test]
fn the_answers_are_those_of_arithmetic_and_of_the_commands() {
    let sandbox = shop::history();
    let answer = |query| rows(&ask(&sandbox, query, &["--format", "json"]));
    let (questions, expected) = (questions("sql"), arithmetic());
    assert_eq!(questions.len(), expected.len());
    for (question, expected) in questions.iter().zip(&expected) {
        assert_eq!(answer(question.code), *expected, "{}", question.title);
    }
    let amounts =
        |rows: &Value| Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row[1].clone()));
    for (number, command) in [
        (2, "top --runs 5"),
        (4, "top --runs 5 --by file"),
        (8, "top --runs 5 --focus serve"),
        (11, "diff commit=a1 commit=b2,kind=heap"),
        (18, "top --runs 7 --by function"),
    ] {
        assert_eq!(amounts(&sandbox.rows(command)), amounts(&expected[number - 1]), "{command}");
    }
}
