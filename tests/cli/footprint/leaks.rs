//! The query `leaks`.

use serde_json::json;

use super::inputs::{heaptrack, mark_as_dumps, with_events};
use super::leading;
use crate::support::Sandbox;

/// The live bytes of each owner in five runs. With 0, it is absent.
const OWNERS: [(&str, [u64; 5]); 8] = [
    ("steady", [100, 200, 300, 400, 500]),
    ("late", [0, 0, 0, 70, 90]),
    ("slow", [10, 20, 20, 20, 30]),
    ("level", [50, 50, 50, 50, 50]),
    ("filled", [10, 500, 900, 900, 900]),
    ("once", [10, 10, 10, 10, 800]),
    ("gap", [10, 20, 0, 30, 40]),
    ("freed", [10, 20, 30, 40, 0]),
];

pub fn five_runs() -> Sandbox {
    let events = [0, 1, 2, 3, 4].map(|run| {
        let present = OWNERS.iter().filter(|(_, live)| live[run] > 0);
        present.map(|(owner, live)| format!("+{owner}:{} ", live[run])).collect::<String>()
    });
    with_events(&events.each_ref().map(String::as_str))
}

#[test]
fn only_owners_that_keep_growing_are_listed() {
    let sandbox = five_runs();
    let growing = json!([
        ["steady", 100, 500, 400, 400.0, 5],
        ["late", 0, 90, 90, null, 5],
        ["slow", 10, 30, 20, 200.0, 5]
    ]);
    sandbox.run("query leaks").ok().without_warning();
    assert_eq!(leading(&sandbox, "query leaks", 6), growing);
    assert_eq!(leading(&sandbox, "query leaks --param min_bytes=91", 1), json!([["steady"]]));
    assert_eq!(
        leading(&sandbox, "query leaks --param share=75%", 1),
        json!([["steady"], ["late"], ["gap"], ["slow"]])
    );

    mark_as_dumps(&sandbox, "00000000000000aa", &[1, 2, 3, 4, 5]);
    assert_eq!(leading(&sandbox, "query leaks", 6), growing);
    mark_as_dumps(&sandbox, "00000000000000aa", &[5, 4, 3, 2, 1]);
    assert_eq!(sandbox.rows("query leaks"), json!([]));
}

#[test]
fn programs_and_processes_are_followed_apart() {
    let sandbox = Sandbox::new();
    for (program, live) in [("a", 10), ("b", 20), ("c", 30)] {
        sandbox.write(program, heaptrack(program, &format!("+f:{live}")));
    }
    sandbox.run("ingest a b c").ok();
    assert_eq!(sandbox.rows("query leaks"), json!([]));
    sandbox.run("query leaks").ok().says(&["no program has two runs", "top --measure live"]);

    let sandbox = with_events(&["+f:10", "+f:900", "+f:20", "+f:800", "+f:30", "+f:25"]);
    mark_as_dumps(&sandbox, "00000000000000aa", &[1, 3, 5]);
    mark_as_dumps(&sandbox, "00000000000000bb", &[2, 4, 6]);
    let rows = sandbox.rows("query leaks");
    assert_eq!(rows, json!([["f", 10, 30, 20, 200.0, 3, "app", "heaptrack", "00000000000000aa"]]));
}

#[test]
fn two_runs_give_what_grew_and_a_warning() {
    let sandbox = with_events(&["+f:10 +g:10", "+f:15 +g:10"]);
    assert_eq!(leading(&sandbox, "query leaks", 4), json!([["f", 10, 15, 5]]));
    sandbox.run("query leaks").ok().says(&["two runs or dumps show a change", "at least three"]);
}
