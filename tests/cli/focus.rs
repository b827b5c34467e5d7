//! `--focus` and `--ignore` for `diff`, `trend` and `check`.

use serde_json::{Value, json};

use crate::analysis::history;
use crate::samples::with_runs;
use crate::support::{Ran, Sandbox, heap_yaml, rows};

/// Arguments are split at spaces, and `~` stands for ` > `.
fn run(sandbox: &Sandbox, line: &str) -> Ran {
    let words = Vec::from_iter(line.split(' ').map(|word| word.replace('~', " > ")));
    sandbox
        .run_args(&Vec::from_iter(words.iter().map(String::as_str).chain(["--format=json"])), b"")
}

fn leading(ran: &Ran, columns: usize) -> Value {
    let rows = rows(&ran.stdout);
    rows.as_array().unwrap().iter().map(|row| json!(row.as_array().unwrap()[..columns])).collect()
}

#[track_caller]
fn trend(sandbox: &Sandbox, options: &str, measure: &str) -> Value {
    let points: Vec<Value> =
        serde_json::from_str(&run(sandbox, &format!("trend {options}")).ok().stdout).unwrap();
    points.iter().map(|point| point[measure].clone()).collect()
}

#[test]
fn top_says_why_it_lists_nothing() {
    let sandbox = history();
    run(&sandbox, "top --runs 1 --focus parse~load").ok().says(&["no stack of these runs matches"]);
    run(&sandbox, "top --runs 1 --focus load~parse").ok().without_warning();
}

#[test]
fn trend_follows_a_path() {
    let sandbox = history();
    for (options, expected) in [
        ("--focus load~parse", [750, 850, 3750]),
        ("--focus main~parse --ignore load", [200; 3]),
        ("--ignore walk~walk", [1000, 1100, 4000]),
        ("--focus fresh", [0, 0, 50]),
        ("parse --ignore save", [750, 850, 3750]),
        ("load --focus parse", [750, 850, 3750]),
        ("load --focus parse --by owner", [0; 3]),
        ("walk --focus xmalloc --by owner", [1000; 3]),
        ("xmalloc --focus walk --by function", [1000; 3]),
    ] {
        assert_eq!(trend(&sandbox, options, "bytes"), json!(expected), "{options}");
    }
    run(&sandbox, "trend --focus parse~load").ok().says(&["no stack of these runs matches"]);
    run(&sandbox, "trend --focus load~prase").fails(&["did you mean `parse`"]);
}

#[test]
fn diff_and_the_named_query_count_only_stacks_in_focus() {
    let sandbox = history();
    let answer = |line: &str, columns| leading(&run(&sandbox, line).ok(), columns);
    assert_eq!(answer("diff 1 3 --focus load~parse", 3), json!([["parse", 750, 3750]]));
    assert_eq!(answer("diff 1 3 --ignore load", 3), json!([["fresh", 0, 50], ["old", 50, 0]]));
    assert_eq!(
        answer("diff 1 3 --focus load --by inclusive", 3),
        json!([["load", 750, 3750], ["main", 750, 3750], ["parse", 750, 3750]])
    );
    assert_eq!(answer("diff 1 3 --function parse --ignore load", 3), json!([]));
    run(&sandbox, "diff 1 3 --focus parse~load").ok().says(&["no stack of either side"]);
    let named = "query top-filtered --runs 1 --param focus=main~parse --param ignore=load";
    assert_eq!(answer(named, 3), json!([["parse", 200, 10.0]]));
}

#[test]
fn check_judges_the_stacks_in_focus_and_needs_some() {
    let sandbox = history();
    let check = |options: &str| run(&sandbox, &format!("check {options} --max-growth 10%"));
    check("1 3 --focus save~parse").ok().without_warning().says(&["in focus"]);
    check("1 3 --ignore load|fresh").ok();
    // The whole run grew by 5%.
    let grown = check("1 2 --focus load~parse");
    assert_eq!(grown.status, Some(1));
    assert_eq!(leading(&grown, 3), json!([["[total]", 750, 850], ["parse", 750, 850]]));
    assert_eq!(check("1..2 3 --focus load --beyond-spread --min-bytes 3000").status, Some(0));
    assert_eq!(check("1 3 --focus fresh").status, Some(1));
    check("1 3 --focus old").ok().says(&["no stack of the new runs matches `old`"]);
    check("1 2 --focus fresh").fails(&["no stack of either side matches `fresh`"]);
    check("1 3 --focus parse~load").fails(&["caller first"]);
    check("1 3 --ignore main").fails(&["ignoring `main`"]);

    let freed = heap_yaml(&[("main>freed", "TotalSize: 0"), ("main>other", "TotalSize: 1")]);
    run(&with_runs(&[&freed, &freed]), "check 1 2 --max-growth 0 --focus freed").ok();
}

#[test]
fn cpu_runs_take_a_focus_too() {
    let profile = |sorted: u64| {
        format!(
            "[main:1 @ load:2 @ sort]:{sorted}:0\n 1: {sorted}\n[main:2 @ save:2 @ sort]:900:0\n 1: 900\n"
        )
    };
    let sandbox = with_runs(&[&profile(100), &profile(160)]);
    assert_eq!(trend(&sandbox, "--focus load~sort", "samples"), json!([100, 160]));
    assert_eq!(trend(&sandbox, "main --ignore load", "samples"), json!([900, 900]));
    for line in ["diff 1 2 --focus load~sort", "check 1 2 --max-growth 10 --ignore save"] {
        let changes = leading(&run(&sandbox, line), 3);
        assert_eq!(changes.as_array().unwrap().last(), Some(&json!(["sort", 100, 160])), "{line}");
    }
}
