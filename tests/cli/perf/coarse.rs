//! What a run without branch records is good for.

use serde_json::json;

use super::*;

/// With one run by lines.
fn stored() -> Sandbox {
    let sandbox = workplace();
    ingest(&sandbox, recorded().finished(), "--binary app --use-dwarf-correlation").ok();
    sandbox
}

#[test]
fn the_kernels_time_goes_to_the_function_that_caused_it() {
    let sandbox = stored();
    assert_eq!(
        sandbox.rows("top"),
        json!([["leaf", 6, 60.0, "./app.c", 5], ["descend", 4, 40.0, "./app.c", 14]])
    );
    assert_eq!(sandbox.rows("top --by function")[2], json!(["clear", 1, 10.0, null, null]));
    let modules = sandbox.sql("SELECT module, is_own FROM run_modules ORDER BY 1");
    assert_eq!(modules, json!([["[kernel.kallsyms]", 0], ["app", 1]]));
}

/// A block counts 1000 for each sample per instruction, and at least 1 if a stack has its call.
/// `descend` begins on line 13, and has an instruction on line 0.
#[test]
fn the_compiler_gets_samples_per_instruction() {
    let sandbox = stored();
    sandbox.sh("$MEMPROF export --text | $MEMPROF --db estimate ingest -");
    let rows = |query: &str| {
        let ran = sandbox.run_args(&["--db", "estimate", "sql", "--format", "json", query], b"");
        crate::support::rows(&ran.ok().stdout)
    };
    assert_eq!(
        rows(
            "SELECT function, line_offset, max(samples) FROM sample_lines WHERE samples > 0 GROUP BY 1, 2 ORDER BY 1, 2"
        ),
        json!([
            ["descend", 0, 1000],
            ["descend", 1, 1000],
            ["descend", 3, 1],
            ["descend", 65_536 - 13, 1],
            ["folded(int)", 1, 1],
            ["folded(int)", 2, 1],
            ["leaf", 1, 1500]
        ])
    );
    let entries =
        "SELECT function, head_samples FROM sample_contexts WHERE head_samples > 0 ORDER BY 1";
    assert_eq!(rows(entries), json!([["descend", 1000], ["leaf", 1]]));
    assert!(sandbox.run("export --text").ok().stdout.contains(": 1 leaf:1\n"));
}

#[test]
fn weights_and_recipes_scale_the_estimate() {
    let sandbox = stored();
    let export = |flags: &[&str]| {
        sandbox.run_args(&[&["export", "--text"], flags].concat(), b"").ok().stdout
    };
    assert!(export(&[]).contains(": 1500\n"));
    assert!(export(&["--weighted-runs", "3,1"]).contains(": 4500\n"));
    assert_eq!(export(&["--sql", "SELECT * FROM sample_contexts"]), export(&[]));
    let halved = export(&[
        "--sql",
        "SELECT run_id, context_id, iif(function = 'leaf', 0.5, 1) AS weight FROM sample_contexts",
    ]);
    assert!(halved.contains(": 750\n") && halved.contains(" 0: 1000\n"), "{halved}");
}

#[test]
fn it_is_not_added_to_a_run_with_branch_records_unasked() {
    let sandbox = stored();
    sandbox.write("trace", include_str!("../stored_trace/trace"));
    sandbox.run("ingest trace --binary app --use-dwarf-correlation --ignore-stack-samples").ok();
    for command in ["export --folded", "export --text", "export --text --runs all"] {
        sandbox.run(command).fails(&["the coarse run 1", "coarse=yes", "--mix-coarse"]);
    }
    for command in ["top --runs all --measure samples", "export --text --mix-coarse"] {
        sandbox.run(command).ok().says(&["count different things", "2 runs"]);
    }
    sandbox.run("diff 1 2").ok().says(&["only one side has coarse runs"]);
    assert_eq!(sandbox.rows("runs --runs coarse=yes,profiler=perf")[0][0], 1);
    assert_eq!(sandbox.rows("runs --runs coarse=no")[0][0], 2);
    assert_eq!(sandbox.rows("runs").as_array().unwrap().len(), 2);
}

#[test]
fn another_rate_or_event_does_not_pass_for_other_work() {
    let sandbox = stored();
    for (event, hertz) in
        [("cpu-clock", 400), ("page-faults", 4000), ("task-clock", 4000), ("cpu-clock:u", 4000)]
    {
        let mut recording = Recording { hertz, ..started(&[event]) };
        add_samples(&mut recording, 0);
        ingest(&sandbox, recording.finished(), "--binary app --use-dwarf-correlation").ok();
    }
    sandbox
        .run("check 1 2 --max-growth 1% --measure samples")
        .fails(&["sampled at 4000Hz and 400Hz"]);
    for command in ["diff 1 3", "top --runs 1..3 --measure samples", "export --text --runs 1..3"] {
        sandbox.run(command).ok().says(&["count different things: cpu-clock and page-faults"]);
    }
    sandbox.run("top --runs 1..3").ok().says(&["run 3 did not record cpu", "2 runs"]);
    sandbox.run("diff 1 4").ok().without_warning();
    sandbox.run("check 1 5 --max-growth 1%").fails(&["cpu-clock and cpu-clock:u"]);
    sandbox.run("top --runs 1..4,perf_event!=page-faults").ok().without_warning().says(&["3 runs"]);
}

#[test]
fn it_survives_parquet_and_leaves_nothing_when_pruned() {
    let sandbox = stored();
    sandbox.sh("$MEMPROF export --parquet -o folder; $MEMPROF --db copy ingest folder");
    for command in ["export --text", "export --folded", "top", "runs"] {
        let copied = sandbox.run(&format!("--db copy {command}")).ok().stdout;
        assert_eq!(copied, sandbox.run(command).ok().stdout, "{command}");
    }
    sandbox.sh("$MEMPROF verify; $MEMPROF prune --runs 1; $MEMPROF verify");
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    assert!(!db.prepare("SELECT 1 FROM sample_estimate").unwrap().exists([]).unwrap());
}
