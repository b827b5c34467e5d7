//! The cookbook's questions in Python.

use crate::support::cookbook::questions;
use crate::support::shop::{self, CATALOG, RUNS, per_request};

#[test]
#[ignore = "needs pandas"]
fn the_scripts_print_what_the_cookbook_shows_and_that_is_right() {
    let sandbox = shop::history();
    shop::add_strangers(&sandbox);
    let questions = questions("python");
    for question in &questions {
        sandbox.write("question.py", question.code);
        let printed = sandbox.sh("python3 question.py").stdout;
        // pandas pads its lines with spaces.
        let printed = Vec::from_iter(printed.lines().map(str::trim_end));
        assert_eq!(printed, Vec::from_iter(question.output.lines()), "{}", question.title);
    }

    let rows = |index: usize, headings| {
        let lines = questions[index].output.lines().skip(headings);
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")))
    };
    let owners = (1..).zip(RUNS).map(|(run, (commit, requests))| {
        let [pool, search] = per_request(commit).map(|bytes| requests * bytes);
        format!("{run} {} {search}", CATALOG + pool)
    });
    assert_eq!(rows(0, 2), Vec::from_iter(owners));
    let [pool, search] = per_request("b2").map(|bytes| 100 * bytes);
    let lines =
        [("pool.h 5", CATALOG + pool), ("shop.cpp 33", 200 * 256), ("shop.cpp 34", 100 * 16)];
    let shares = lines.map(|(line, bytes)| {
        format!(
            "/src/{line} {bytes} {:.1}",
            100.0 * bytes as f64 / (CATALOG + pool + search) as f64
        )
    });
    assert_eq!(rows(1, 1), shares);
}
