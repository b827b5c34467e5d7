//! The named queries on heap runs.

use serde_json::json;

use crate::analysis::history;
use crate::samples::with_runs;
use crate::support::raw::Raw;
use crate::support::{Sandbox, heap_yaml};

#[test]
fn each_kind_of_waste_has_its_query() {
    let site = |count, size, lifetime, accesses, rest| {
        format!(
            "AllocCount: {count}, TotalSize: {size}, TotalLifetime: {lifetime}, TotalAccessCount: {accesses}, TotalLifetimeAccessDensity: {accesses}, {rest}"
        )
    };
    let run = heap_yaml(&[
        ("brief", &site(100, 800, 100, 900, "AllocCpuId: 1, DeallocCpuId: 1")),
        ("idle", &site(2, 4000, 9000, 10, "MinSize: 1, MaxSize: 3999")),
        ("unused", &site(1, 70, 500, 0, "AllocCpuId: 1, DeallocCpuId: 0")),
        (
            "grow>_ZNSt6vectorIiE17_M_realloc_insertEv",
            &site(3, 28, 30, 50, "MinSize: 4, MaxSize: 16"),
        ),
    ]);
    let sandbox = with_runs(&[&run, &run]);
    for (query, expected) in [
        ("churn", json!([["brief", 200, 1600, 1]])),
        ("rarely-touched", json!([["idle", 4, 8000, 4500]])),
        ("never-accessed", json!([["unused", 2, 140]])),
        ("wants-reserve", json!([["grow", 6, 56, 4, 16]])),
        ("cross-cpu", json!([["unused", 2, 2, 140]])),
        ("duplicate-stacks", json!([[8, 4, 4]])),
    ] {
        assert_eq!(sandbox.rows(&format!("query {query}")), expected, "{query}");
    }
}

#[test]
fn callers_and_callees_count_recursion_once() {
    let sandbox = history();
    let rows = |query| sandbox.rows(&format!("query {query} --runs 1"));
    assert_eq!(rows("callers --param function=parse"), json!([["load", 750, 1], ["save", 200, 1]]));
    assert_eq!(
        rows("callees --param function=walk"),
        json!([["walk", 1000, 1], ["xmalloc", 1000, 1]])
    );
}

#[test]
fn histograms_and_unresolved_frames_have_queries() {
    let sandbox = Sandbox::with_library();
    let mut raw = Raw::parse(&sandbox.read("monday")).only(48 * 64);
    raw.contexts[0].histogram = vec![5, 0, 0, 1, 0, 9];
    raw.contexts[0].addresses.truncate(3);
    raw.contexts[0].addresses.push(16);
    sandbox.write("raw", raw.encode());
    sandbox.run("ingest raw --binary library").ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM access_histograms"), 0);
    sandbox.run("prune --runs 1").ok();
    sandbox.run("ingest raw --histograms --binary library").ok();
    assert_eq!(sandbox.rows("query untouched-bytes")[0].as_array().unwrap()[1..5], [64, 48, 24, 8]);
    assert_eq!(
        sandbox.rows("query unresolved-frames")[0].as_array().unwrap()[2..],
        [json!("outside every module"), json!(1), json!(48 * 64)]
    );
}

#[test]
fn every_query_is_listed_and_can_be_adapted() {
    let sandbox = history();
    let files = std::fs::read_dir(crate::support::project_file("queries")).unwrap();
    let files = files.filter(|entry| entry.as_ref().unwrap().path().is_file());
    assert_eq!(sandbox.rows("query").as_array().unwrap().len(), files.count());
    sandbox.write(
        "mine.sql",
        sandbox.run("query top --show").ok().stdout.replace("integer=20", "integer=1"),
    );
    assert_eq!(sandbox.rows("query --file mine.sql"), sandbox.rows("top --runs all -n 1"));
}

#[test]
fn classes_follow_the_thresholds_and_moved_lines() {
    let site = |ms: u64| {
        format!("AllocCount: 1, TotalSize: 64, TotalLifetime: {ms}, TotalLifetimeAccessDensity: 10")
    };
    let sandbox = with_runs(&[
        &heap_yaml(&[("main>stays", &site(4000)), ("main>moves:1", &site(10))]),
        &heap_yaml(&[("main>stays", &site(10)), ("main>moves:2", &site(3000))]),
    ]);
    let changes = "query class-changes --param old=1 --param new=2";
    sandbox.run(changes).ok().says(&["too short", "4.0 s", "cold_lifetime=2.0"]);
    let lenient = "--param cold_lifetime=2.5 --param cold_density=0.2";
    sandbox.run(&format!("{changes} {lenient}")).ok().without_warning();
    let rows = sandbox.rows(&format!("{changes} {lenient}"));
    let mut flips =
        Vec::from_iter(rows.as_array().unwrap().iter().map(|row| json!([row[1], row[3]])));
    flips.sort_by_key(ToString::to_string);
    assert_eq!(flips, [json!(["moves", "cold"]), json!(["stays", "notcold"])]);

    let classes = |options: &str| sandbox.rows(&format!("query classes --runs 1 {options}"));
    assert_eq!(classes(lenient), json!([["cold", 1, 64, 50.0], ["notcold", 1, 64, 50.0]]));
    assert_eq!(classes("--param cold_lifetime=2.5"), json!([["notcold", 2, 128, 100.0]]));
    let raised =
        sandbox.rows("query never-cold --runs 1 --param pattern=main --param cold_density=50");
    assert_eq!(raised[0][2], 1000 * 100);
}
