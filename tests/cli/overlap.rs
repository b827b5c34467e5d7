//! `overlap`, against figures that are worked out here.

use serde_json::json;

use crate::support::{Sandbox, heap_yaml};

fn with_runs(profiles: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for profile in profiles {
        sandbox.run_args(&["ingest", "-"], profile.as_bytes()).ok();
    }
    sandbox
}

const OLD: &str = "f:80:0\n 1: 60\n 2: 20\ng:20:0\n 1: 20\n";
const NEW: &str = "f:60:0\n 1: 30\n 2: 30\nh:40:0\n 1: 40\n";

/// Three quarters of `f` are spread alike, and its share differs by a fifth: 0.75 × 0.8. It has
/// 70% of the samples on average. Of its lines' greater counts, 90, both sides have 50.
#[test]
fn the_similarity_is_that_of_each_function_by_its_share() {
    assert_eq!(
        with_runs(&[OLD, NEW]).rows("overlap 1 2"),
        json!([
            ["[total]", 100.0, 100.0, 42.0, 33.333],
            ["f", 80.0, 60.0, 60.0, 55.556],
            ["h", 0.0, 40.0, 0.0, 0.0],
            ["g", 20.0, 0.0, 0.0, 0.0]
        ])
    );
}

#[test]
fn min_gates_a_build() {
    let sandbox = with_runs(&[OLD, NEW, &OLD.replace('0', "00")]);
    sandbox.run("overlap 1 2 --min 42%").ok().says(&["similarity is 42.000%"]);
    assert_eq!(sandbox.run("overlap 1 2 --min 43").says(&["below 43%"]).status, Some(1));
    // A longer run of the same work has not gone stale.
    sandbox.run("overlap 1 3 --min 100%").ok();
    sandbox.run("overlap 1 2 --min 0.8").fails(&["such as 10%"]);
    sandbox.run("overlap 1 2 --min 101").fails(&["above 100%"]);
}

#[test]
fn heap_runs_are_compared_by_owners_and_stacks() {
    let old = heap_yaml(&[("f", "TotalSize: 80"), ("g", "TotalSize: 20")]);
    let new = heap_yaml(&[("f", "TotalSize: 120"), ("h", "TotalSize: 80")]);
    // `f` has one stack, so only its share differs: 0.8 × 70%.
    assert_eq!(
        with_runs(&[&old, &new]).rows("overlap 1 2")[0],
        json!(["[total]", 100.0, 100.0, 56.0, 36.364])
    );
}

#[test]
fn unlike_runs_are_refused() {
    let heap = heap_yaml(&[("f", "TotalSize: 80")]);
    let sandbox = with_runs(&[OLD, &heap, "[main:1 @ f]:9:0\n 1: 9\n", "f:0:0\n 1: 0\n"]);
    sandbox.run("overlap 1 2").fails(&["do not go together"]);
    sandbox.run("overlap 1 3").fails(&["only one side has calling contexts"]);
    sandbox.run("overlap 1 4").fails(&["nothing but zeros"]);
}
