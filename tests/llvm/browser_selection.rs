//! The explorer shows the runs that were asked for, to a person who types and clicks while its
//! answers are slow.

use serde_json::{Value, json};

use crate::support::person::{ENTER, Person, TAB};
use crate::support::{Sandbox, project_file, tagged};

const AWKWARD_LABEL: &str = "note=this or that, x=1\\";
const HAS_CUT_TEXT: &str = "[...e.querySelectorAll('text')].some((text) =>
    text.getBoundingClientRect().left < text.closest('svg').getBoundingClientRect().left)";

/// Runs 1 to 4 are MemProf's runs of `library`, 5 is one by heaptrack, 6 has counters, and 7 is a CPU
/// profile of `server` with tags.
fn history() -> Sandbox {
    let sandbox = Sandbox::with_library();
    let commit = format!("commit={}", "0123456789".repeat(4));
    for (file, branch, label) in [
        ("monday", "branch=main", "note=none"),
        ("monday", "branch=main", AWKWARD_LABEL),
        ("tuesday", "branch=next", AWKWARD_LABEL),
        ("tuesday", "branch=next", &commit),
    ] {
        let labels = ["--label", branch, "--label", label];
        let ingest = ["ingest", file, "--again", "--binary", "library"];
        sandbox.run_args(&[&ingest[..], &labels].concat(), b"").ok();
    }
    let plain = project_file("tests/support/heaptrack");
    let (plain, counters) = (plain.display(), project_file("tests/cli/counted.proftext"));
    sandbox.sh(&format!(
        "$MEMPROF ingest '{plain}/wednesday.heaptrack' --binary '{plain}/plain.debug'
         $MEMPROF ingest '{}'",
        counters.display()
    ));
    let samples: [tagged::Sample<'_>; 2] = [
        ("main>parse", "tenant=x", &[100, 1000 * tagged::MS]),
        ("main>save", "tenant=y", &[50, 500 * tagged::MS]),
    ];
    sandbox.write("cpu", tagged::profile(1_000_000_000, tagged::CPU, &samples));
    sandbox.run("ingest cpu").ok();
    sandbox
}

impl Person {
    fn address(&self, key: &str) -> Value {
        self.sees("html", &format!("new URLSearchParams(location.hash.slice(1)).get('{key}')"))
    }

    fn ticks(&self) -> Value {
        self.sees("main", "[...e.querySelectorAll('input:checked')].map((box) => box.id)")
    }

    fn column(&self, table: &str, index: usize) -> Vec<String> {
        self.browser.settle();
        self.browser.cells(table).into_iter().map(|row| row[index].clone()).collect()
    }

    /// Top must have every amount that the command prints in its first column of amounts.
    #[track_caller]
    fn assert_top_is(&self, sandbox: &Sandbox, command: &str, column: usize) {
        let markdown = sandbox.run(&format!("{command} -n 0 --format markdown")).ok().stdout;
        let cell = |row: &str| row.split('|').nth(column + 1).unwrap().trim().to_owned();
        let mut printed = Vec::from_iter(markdown.lines().skip(2).map(cell));
        let mut shown = self.column("#table-top", column);
        shown.retain(|amount| amount != "0 B");
        printed.sort();
        shown.sort();
        assert!(!shown.is_empty());
        assert_eq!(shown, printed, "{command}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn typing_and_clicking_outlive_the_answers() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("view=top&runs=1");
    person.type_over("#runs", &format!("3..4{TAB}1..2{ENTER}"));
    assert_eq!(person.sees(":focus", "[e.id, e.value]"), json!(["baseline", "1..2"]));
    person.assert_top_is(&sandbox, "diff 1..2 3..4", 3);

    // The click ends the typing, and counts as well.
    person.type_over("#runs", "4");
    person.click("#view-history");
    assert_eq!(person.ticks(), json!(["runs-4", "baseline-2", "baseline-1"]));

    person.type_over("#baseline", &format!("x{ENTER}"));
    assert!(person.text("#subject").contains("`x` is not a selector"));

    // The editor is written in while a result arrives.
    person.open("view=sql&sql=SELECT run_id FROM runs&sort-result=-run_id");
    person.click("#run");
    person.browser.read("#editor", "(e.focus(), e.setSelectionRange(13, 13))");
    person.type_keys(",9e999");
    assert_eq!(person.column("#table-result", 0)[..2], ["1", "2"]);
    assert_eq!(person.sees(":focus", "e.selectionStart"), 19);
    person.browser.read("#editor", "e.value += '; SELECT 9007199254740993'");
    person.click("#run");
    assert_eq!(person.column("#table-result1", 1)[0], "inf");
    assert_eq!(person.column("#table-result", 0), ["9007199254740993"]);

    person.browser.click("#query option[value=diff]");
    assert!(person.text("#results").contains("the field “against”"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_selection_is_resolved_once_and_shown() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("");
    assert_eq!((person.address("runs"), person.ticks()), (json!("7"), json!(["runs-7"])));
    assert_eq!(person.sees("#programs", "e.querySelectorAll('svg').length"), 4);
    person.browser.click("#tag option[value='tenant=y']");
    assert_eq!(person.text("#facts dd"), "500.0 ms");
    person.browser.click("#tag option[value='']");
    person.click("#view-hints");
    assert!(person.text("main").contains("not from run 7 of server"));

    person.open("measure=cpu");
    person.click("#runs-1");
    person.click("#runs-3");
    assert_eq!(person.ticks(), json!(["runs-3", "runs-1"]));
    person.click("#view-hints");
    assert!(person.text("#cold").starts_with("Cold bytes"));

    person.open("");
    person.click(".program h2 a[href*='runs=6']");
    person.assert_top_is(&sandbox, "top --runs 6", 1);

    // A link keeps its run when a later one is stored, until "Latest" is pressed.
    person.open("view=top&runs=latest&filter=profiler%3Dmemprof");
    sandbox.run("ingest monday --again --binary library --label running=yes").ok();
    person.browser.navigate("refresh");
    person.assert_top_is(&sandbox, "top --runs 4", 1);
    person.click("#latest");
    person.assert_top_is(&sandbox, "top --runs 8", 1);
    assert!(person.text("#subject").contains("still running"));
    assert_eq!(person.browser.console(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn filters_narrow_each_other_and_the_views() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("");
    person.click("#table-runs a[title^='note=this']");
    assert_eq!(person.column("#table-runs", 2), ["3", "2"]);
    person.click("#view-sql");
    person.browser.settle();
    person.browser.click("#query option[value=trend]");
    assert_eq!(person.column("#table-result", 0).len(), 2);
    person.click("#view-history");
    person.browser.settle();
    person.click("#table-runs a[title='branch=main']");
    assert_eq!(person.ticks(), json!(["runs-2"]));
    person.click("#view-top");
    person.assert_top_is(&sandbox, "top --runs 2", 1);

    person.browser.post("/window/rect", json!({ "width": 390, "height": 800 }));
    person.open("");
    let heights = "new Set([...e.rows].map((row) => Math.round(row.offsetHeight / 10))).size";
    assert_eq!(person.sees("#table-runs tbody", heights), 1);
    assert_eq!(person.sees("#programs", HAS_CUT_TEXT), false);
}

#[test]
#[ignore = "needs Chromium"]
fn a_chart_has_whole_captions_and_a_missing_one_points_to_the_history() {
    let sandbox = Sandbox::with_library();
    for (day, digit) in [("monday", "a"), ("tuesday", "b")] {
        let labels = format!("--label commit={} --label day={day}", digit.repeat(40));
        sandbox.run(&format!("ingest {day} --binary library {labels}")).ok();
    }
    let person = Person::start(&sandbox);
    person.open("view=heap");
    person.click("main a");
    let captions = "[...e.querySelectorAll('text[transform]')].map((text) => text.textContent)";
    assert_eq!(person.sees("#programs", captions), json!(["aaaaaaaa", "bbbbbbbb"]));
}

#[test]
#[ignore = "needs Chromium"]
fn text_that_is_selected_when_an_answer_comes_is_still_typed_over() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("view=top&runs=1");
    person.type_over("#runs", &format!("latest{ENTER}"));
    person.browser.read("#runs", "e.select()");
    assert_eq!(person.sees("#runs", "e.value"), "7");
    person.type_keys(&format!("3{ENTER}"));
    person.assert_top_is(&sandbox, "top --runs 3", 1);
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_keeps_the_runs_that_its_filter_has_dropped_since() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("view=top&runs=4&baseline=3&filter=profiler%3Dmemprof,last:2");
    person.browser.settle();
    for _ in 0..2 {
        sandbox.run("ingest monday --again --binary library").ok();
    }
    person.browser.navigate("refresh");
    assert!(person.text("#subject").starts_with("Run 4 of library (heap) against run 3"));
    person.click("#view-history");
    assert_eq!(person.ticks(), json!(["runs-4", "baseline-3"]));

    person.type_over("#filter", &format!("program=library,last:2{ENTER}"));
    assert_eq!(person.column("#table-runs", 2), ["9", "8"]);
}

#[test]
#[ignore = "needs Chromium"]
fn columns_of_one_name_sort_apart_and_a_hint_names_the_list_of_views() {
    let sandbox = history();
    let person = Person::start(&sandbox);
    person.open("view=sql&sql=SELECT run_id AS n, -run_id AS n FROM runs WHERE run_id < 4");
    for (heading, ids) in [(0, ["3", "2", "1"]), (1, ["1", "2", "3"])] {
        person.click(&format!("#sort-result-{heading}"));
        assert_eq!(person.column("#table-result", 0), ids);
    }
    person.open("view=sql&sql=SELECT * FROM nowhere");
    assert!(person.text("#results").contains("“Views” lists the views"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_history_shows_large_counts_whole_and_without_scrolling() {
    let sandbox = history();
    sandbox.write("folded", "main;spin 1200000000000\n");
    sandbox.run(&format!("ingest folded --label a={0} --label b={0}", "z".repeat(30))).ok();
    let person = Person::start(&sandbox);
    person.browser.post("/window/rect", json!({ "width": 1280, "height": 800 }));
    person.open("");
    assert!(person.text("#programs").contains("1,200,000,000,000"));
    assert_eq!(person.sees("#programs", HAS_CUT_TEXT), false);
    let total = "[...e.querySelectorAll('th')].find((th) => th.textContent === 'total')";
    let is_in_sight = format!("{total}.getBoundingClientRect().right < innerWidth");
    assert_eq!(person.sees("#table-runs", &is_in_sight), true);
}
