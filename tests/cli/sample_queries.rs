//! The named queries on sample runs.

use serde_json::json;

use crate::samples::with_runs;
use crate::support::Sandbox;

fn two_builds() -> Sandbox {
    with_runs(&[
        "[main]:10:1\n !CFGChecksum: 1\n[main:1 @ f]:70:2\n !CFGChecksum: 2\n !Attributes: 1\n[main:2 @ g]:20:3\n !CFGChecksum: 3\n",
        "[main]:10:1\n !CFGChecksum: 1\n[main:1 @ f]:50:2\n !CFGChecksum: 9\n[main:2 @ g]:40:3\n !CFGChecksum: 3\n",
    ])
}

#[test]
fn the_hottest_come_first() {
    let sandbox = two_builds();
    assert_eq!(
        sandbox.rows("query hot-functions"),
        json!([["f", 120, 120, 120, 120], ["g", 60, 60, 60, 60], ["main", 20, 200, 20, 200]])
    );
    assert_eq!(
        sandbox.rows("query hot-contexts --param limit=1"),
        json!([["main:1 @ f", "f", 120, 4, 0]])
    );
    assert_eq!(
        sandbox.rows("query hot-not-inlined --runs 1"),
        json!([["main:2 @ g", "g", 20, 3, 0]])
    );
}

#[test]
fn changes_between_builds_are_found() {
    let (sandbox, sides) = (two_builds(), "--param old=1 --param new=2");
    assert_eq!(
        sandbox.rows(&format!("query inlining-changes {sides}")),
        json!([["main:1 @ f", "f", 1, 0, 0, 0, 70]])
    );
    assert_eq!(
        sandbox.rows(&format!("query checksum-changes {sides}")),
        json!([["f", 2, 9, 70, 50]])
    );
    let nested =
        with_runs(&["main:9:1\n 1: f:5\ngone:3:1\n 1: f:2\n", "main:4:1\n 1: 4 f:4\nf:5:4\n"]);
    assert_eq!(
        nested.rows(&format!("query inlining-changes {sides}")),
        json!([["main:1 @ f", "f", 1, 0, 0, null, 5]])
    );
}

#[test]
fn heap_and_sample_runs_join_by_function() {
    let sandbox = with_runs(&["_Z4leafv.llvm.7:30:1\nidle:90:1\n", crate::imports::TYPED]);
    assert_eq!(sandbox.rows("query hot-in-both"), json!([["leaf()", 30, 25.0, 430, 100.0]]));
    assert_eq!(sandbox.sql("SELECT count(*), count(DISTINCT canonical_guid) FROM functions WHERE function = 'leaf()'"), json!([[2, 1]]));
}

#[test]
fn a_misspelt_query_or_parameter_gets_the_nearest() {
    let sandbox = two_builds();
    sandbox.run("query hot-function").fails(&["did you mean `hot-functions`"]);
    sandbox.run("query hot-functions --param limt=3").fails(&["did you mean `limit`"]);
    sandbox.run("query hot-functions --param limit=x").fails(&["whole number"]);
    sandbox.run("query checksum-changes").fails(&["--param old="]);
    sandbox.run("query hot-in-both").fails(&["no heap run", "sample runs 1..2"]);
}
