//! The dumps of one process are never added up.

use serde_json::{Value, json};

use super::inputs::{jemalloc, mark_as_dumps, with_events};
use super::{folded, leading};
use crate::support::Sandbox;

/// A process that held 100, 200 and 300 bytes, as runs 2, 3 and 1; and run 4, which held 1000.
fn out_of_order() -> Sandbox {
    let sandbox = with_events(&["+f:300", "+f:100", "+f:200", "+f:1000"]);
    mark_as_dumps(&sandbox, "00000000000000aa", &[2, 3, 1]);
    sandbox
}

fn column(rows: &Value, index: usize) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[index].clone()).collect()
}

#[test]
fn whatever_combines_runs_takes_the_last_selected_dump() {
    let sandbox = out_of_order();
    assert_eq!(leading(&sandbox, "top --runs all", 2), json!([["f", 1300]]));
    assert_eq!(leading(&sandbox, "top --runs all --measure live", 2), json!([["f", 650]]));
    assert_eq!(leading(&sandbox, "top --runs 2..3", 2), json!([["f", 200]]));
    assert_eq!(leading(&sandbox, "top --runs 1..3,latest", 2), json!([["f", 300]]));
    assert_eq!(leading(&sandbox, "diff 2..3 1", 3), json!([["f", 200, 300]]));
    assert_eq!(folded(&sandbox, ""), "main;f 1300\n");
    sandbox.write("all.sql", "SELECT * FROM alloc_sites");
    assert_eq!(folded(&sandbox, "--sql-file all.sql"), "main;f 1300\n");
    for line in [
        "top --runs all",
        "check 4 1..3 --max-growth 0",
        "report --runs all",
        "export --pprof",
        "query duplicate-stacks",
    ] {
        sandbox.run(line).ok().says(&["only the last is taken, and not runs 2..3"]);
    }
    sandbox.run("top --runs 2 --runs 4").ok().without_warning();
}

#[test]
fn what_is_per_run_sees_every_dump() {
    let sandbox = out_of_order();
    assert_eq!(column(&sandbox.rows("trend"), 2), json!([100, 200, 300, 1000]));
    assert_eq!(column(&sandbox.rows("runs"), 0), json!([1, 2, 3, 4]));
    assert_eq!(sandbox.sql("SELECT run_id FROM runs WHERE is_superseded"), json!([[2], [3]]));
    sandbox.run("export --parquet -o folder").ok().says(&["4 of them new"]);
    sandbox.run("prune --runs 1").ok();
    assert_eq!(sandbox.sql("SELECT run_id FROM runs WHERE is_superseded"), json!([[2]]));
}

#[test]
fn a_mean_per_label_takes_one_dump_for_each_value() {
    let sandbox = out_of_order();
    sandbox.run("label add day=monday --runs 2..4").ok();
    sandbox.run("label add day=tuesday --runs 1").ok();
    let points = sandbox.rows("trend --by-label day");
    assert_eq!(column(&points, 2), json!(["monday", "tuesday"]));
    assert_eq!(column(&points, 4), json!([(200 + 1000) / 2, 300]));
}

#[test]
fn a_folder_of_dumps_is_one_process() {
    let sandbox = Sandbox::new();
    // By name, dump 10 comes before dump 2.
    for (number, live) in [(1, 1024), (2, 2048), (10, 4096)] {
        sandbox.write(&format!("dumps/jeprof.77.{number}.i{number}.heap"), jemalloc(1, live));
    }
    sandbox.run("ingest dumps").ok();
    assert_eq!(column(&sandbox.rows("top"), 1), json!([4096]));
    assert_eq!(column(&sandbox.rows("top --runs latest"), 1), json!([4096]));
    assert_eq!(column(&sandbox.rows("trend"), 2), json!([1024, 2048, 4096]));
    assert_eq!(column(&sandbox.rows("query leaks"), 3), json!([3072]));
}
