//! The selectors of `--runs`.

use serde_json::Value;

use crate::support::{Sandbox, rows};

#[test]
fn selectors_pick_runs() {
    let sandbox = Sandbox::with_library();
    for (time, labels) in [
        ("2026-01-03T12:00:00Z", "--label branch=main"),
        ("2026-01-01", "--label branch=main --label note=a,b"),
        ("2026-01-05", "--label branch=it's"),
        ("2026-01-05", ""),
    ] {
        sandbox.run(&format!("ingest monday --again --binary library --time {time} {labels}")).ok();
    }
    let build = sandbox.value("SELECT upper(substr(build_id, 1, 6)) FROM runs");
    let by_build = format!("build={}", build.as_str().unwrap());
    for (selector, expected) in [
        ("all", &[1, 2, 3, 4][..]),
        ("latest", &[4]),
        ("previous", &[3]),
        ("last:3", &[1, 3, 4]),
        ("last:9,branch=main", &[1, 2]),
        ("branch=main,previous", &[2]),
        ("branch!=main", &[3, 4]),
        ("branch!=main,note!=x,previous", &[3]),
        ("2", &[2]),
        ("2..3", &[2, 3]),
        ("3..", &[3, 4]),
        ("branch=main", &[1, 2]),
        ("latest,branch=main", &[1]),
        ("branch=it's", &[3]),
        ("note=a\\,b", &[2]),
        ("1 --runs branch=it's", &[1, 3]),
        ("since=2026-01-03", &[1, 3, 4]),
        ("until=2026-01-03", &[1, 2]),
        ("program=library,2..9", &[2, 3, 4]),
        (&by_build, &[1, 2, 3, 4]),
    ] {
        let listed =
            rows(&sandbox.run(&format!("runs --format json --runs {selector}")).ok().stdout);
        let ids: Value = listed.as_array().unwrap().iter().map(|row| row[0].clone()).collect();
        assert_eq!(ids, Value::from(expected), "{selector}");
    }
    sandbox.run("runs --runs 1 --runs 9").ok().says(&["no run matches `9`", "1 run of 1 build"]);
    sandbox.run("export --indexed --runs branch=gone").fails(&["branch=gone", "heap runs 1..4"]);
    for bad in ["newest", "1,,2", "build=xyz", "since=soon", "=x", "-1", "last:0"] {
        sandbox.run(&format!("runs --runs={bad}")).fails(&["is not a"]);
    }
}

#[test]
fn prune_keeps_the_last_runs_of_each_value() {
    let sandbox = Sandbox::with_library();
    for label in ["job=a", "job=b", "job=a", "other=x", "job=a", "job=b", "job=c"] {
        sandbox.run(&format!("ingest monday --again --binary library --label {label}")).ok();
    }
    let left = || sandbox.value("SELECT group_concat(run_id) FROM runs");
    sandbox.run("prune --keep-last 1 --per jbo").fails(&["label `jbo`"]);
    sandbox.run("prune --keep-last 2 --per job").ok();
    assert_eq!(left(), "2,3,4,5,6,7");
    sandbox.run("prune --keep-last 1 --per job --runs job!=a").ok();
    assert_eq!(left(), "3,4,5,6,7");
    sandbox.run("prune --keep-last 9").ok().says(&["Nothing to remove"]);
    sandbox.run("prune --keep-last 2").ok();
    assert_eq!(left(), "6,7");
}

#[test]
fn a_mistyped_exclusion_prunes_nothing() {
    let sandbox = Sandbox::with_library();
    for branch in ["main", "topic", "topic"] {
        sandbox
            .run(&format!("ingest monday --again --binary library --label branch={branch}"))
            .ok();
    }
    sandbox.run("export --parquet -o folder").ok();
    for db in ["memprof.db", "folder"] {
        for term in ["brnch!=main", "branch!=mian", "program!=libary"] {
            for flags in ["", "--keep-last 1"] {
                sandbox.run(&format!("prune --runs {term} {flags} --db {db}")).fails(&[term]);
            }
        }
        sandbox.run(&format!("prune --runs branch!=main --db {db}")).ok().says(&["Removed 2 runs"]);
    }
}
