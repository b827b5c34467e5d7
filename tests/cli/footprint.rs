//! The measures `peak`, `live` and `temporary`, in every command.

mod dumps;
pub mod inputs;
mod leaks;
mod sharing;
mod timeline;

use std::io::Read;

use serde_json::{Value, json};

use crate::support::page;
use crate::support::{Sandbox, heap_yaml};
use inputs::{THREE_RUNS, ingest, jemalloc, with_events};

/// The first so many columns of what a command prints.
#[track_caller]
fn leading(sandbox: &Sandbox, line: &str, columns: usize) -> Value {
    let rows = sandbox.rows(line);
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| Value::from(&row.as_array().unwrap()[..columns])).collect()
}

#[track_caller]
fn folded(sandbox: &Sandbox, options: &str) -> String {
    sandbox.run(&format!("export --folded {options}")).ok().stdout
}

fn add_memprof_run(sandbox: &Sandbox) {
    let statistics = "AllocCount: 1, TotalSize: 50, TotalAccessCount: 0, TotalLifetime: 300000, \
                      TotalLifetimeAccessDensity: 0";
    sandbox.write("memprof.yaml", heap_yaml(&[("main>m", statistics)]));
    sandbox.run("ingest memprof.yaml").ok();
}

#[test]
fn peak_and_live_are_means_in_which_an_absent_owner_holds_nothing() {
    let sandbox = with_events(&THREE_RUNS);
    // Of g, (600 + 0 + 301) / 3 is rounded down. The shares are of 6901 and 1501.
    let peak = json!([["f", 2000, 86.94], ["g", 300, 13.06]]);
    assert_eq!(leading(&sandbox, "top --runs all --measure peak", 3), peak);
    assert_eq!(leading(&sandbox, "top --runs all --measure peak --focus main", 3), peak);
    assert_eq!(
        leading(&sandbox, "top --runs all --measure live", 3),
        json!([["g", 300, 60.03], ["f", 200, 39.97]])
    );
    assert_eq!(leading(&sandbox, "top --runs all --measure temporary", 2), json!([["t", 3]]));
    assert_eq!(
        leading(&sandbox, "top --runs all --measure live --by inclusive -n 1", 2),
        json!([["main", 500]])
    );
    assert_eq!(
        leading(&sandbox, "top --runs all --measure live --by context -n 1", 2),
        json!([["main > g", 300]])
    );
    let callees = "query callees --param function=main --param measure=peak";
    assert_eq!(leading(&sandbox, callees, 2), json!([["f", 2000], ["g", 300]]));
    let table =
        sandbox.run("top --runs all --measure peak").ok().says(&["mean per recording"]).stdout;
    assert!(table.contains("2.0 KiB"), "{table}");
    sandbox.run("verify").ok();
}

#[test]
fn a_comparison_across_profilers_gets_a_warning() {
    let sandbox = with_events(&THREE_RUNS[..2]);
    sandbox.write("dump", inputs::jemalloc(1, 4096));
    sandbox.run("ingest dump").ok();
    sandbox.run("diff 1 3 --measure live").ok().says(&["compares heaptrack with jemalloc"]);
    sandbox.run("diff 1 2 --measure live").ok().without_warning();
}

#[test]
fn a_mean_over_several_programs_gets_a_warning() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    sandbox.write("child", inputs::heaptrack("sh", "+f:10"));
    sandbox.run("ingest child").ok();
    sandbox
        .run("top --runs all --measure peak")
        .ok()
        .says(&["several programs: app, sh", "program=app"]);
    sandbox.run("top --runs all").ok().without_warning();
}

#[test]
fn comparisons_divide_by_the_runs_only_once() {
    let sandbox = with_events(&THREE_RUNS);
    assert_eq!(leading(&sandbox, "diff 1..2 3 --measure live", 3), json!([["g", 300, 301]]));
    assert_eq!(
        leading(&sandbox, "diff 1 2..3 --measure peak", 3),
        json!([["f", 1000, 2500], ["g", 600, 150]])
    );
    sandbox.run("check 1..2 3 --measure live --max-growth 1%").ok();
    assert_eq!(sandbox.run("check 1 2..3 --measure live --max-growth 5%").status, Some(1));
    let amounts = sandbox.rows("trend g --measure live");
    assert_eq!([0, 1, 2].map(|point| amounts[point][2].clone()), [600, 0, 301]);

    assert_eq!(page::totals(&sandbox, "--runs all --measure peak"), [0, 2300]);
    assert_eq!(page::totals(&sandbox, "1..2 3 --measure live"), [500, 501]);
    assert_eq!(page::totals(&sandbox, "1..2 3 --measure allocs"), [4, 3]);
}

#[test]
fn exports_give_the_weighted_mean() {
    let sandbox = with_events(&THREE_RUNS);
    assert_eq!(folded(&sandbox, "--measure peak"), "main;f 2000\nmain;g 300\n");
    assert_eq!(folded(&sandbox, "--measure temporary --runs 2 --weighted-runs 3,1"), "main;t 7\n");
    // Of f, (3 * 100 + 300) / 4, and of g, 3 * 600 / 4.
    let weighted = "main;f 150\nmain;g 450\n";
    assert_eq!(folded(&sandbox, "--measure live --runs 2 --weighted-runs 3,1"), weighted);
    for weights in ["3 ELSE 1", "0.75 ELSE 0.25", "0.003 ELSE 0.001"] {
        let sql =
            format!("SELECT *, CASE run_id WHEN 1 THEN {weights} END AS weight FROM alloc_sites");
        sandbox.write("weights.sql", sql);
        assert_eq!(folded(&sandbox, "--measure live --runs 1..2 --sql-file weights.sql"), weighted);
    }
    sandbox.write(
        "doubled.sql",
        "SELECT run_id, stack_id, 2 * live_bytes AS live_bytes FROM alloc_sites",
    );
    assert_eq!(folded(&sandbox, "--measure live --runs 2 --sql-file doubled.sql"), "main;f 600\n");
    sandbox.run("export --yaml --measure live").fails(&["--folded"]);
}

/// Those of these sample types that the pprof file names, in its order.
fn sample_types(sandbox: &Sandbox, options: &str) -> Vec<&'static str> {
    sandbox.run(&format!("export --pprof -o out.pb.gz {options}")).ok();
    let mut message = Vec::new();
    flate2::read::GzDecoder::new(&sandbox.read("out.pb.gz")[..]).read_to_end(&mut message).unwrap();
    let text = String::from_utf8_lossy(&message);
    let mut names =
        vec!["alloc_space", "lifetime", "peak_space", "inuse_space", "temporary_objects"];
    names.retain(|name| text.contains(name));
    names.sort_by_key(|name| text.find(name));
    names
}

#[test]
fn pprof_has_just_the_measures_that_were_recorded() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    add_memprof_run(&sandbox);
    assert_eq!(sample_types(&sandbox, "--runs 2"), ["alloc_space", "lifetime"]);
    assert_eq!(
        sample_types(&sandbox, "--runs 1 --measure live"),
        ["inuse_space", "alloc_space", "peak_space", "temporary_objects"]
    );
    sandbox.run("export --pprof --runs 2 --measure peak").fails(&["did not record peak"]);
}

#[test]
fn a_memprof_run_has_none_of_them() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    add_memprof_run(&sandbox);
    sandbox.write("empty.yaml", "HeapProfileRecords: []\n");
    sandbox.run("ingest empty.yaml").ok();
    ingest(&sandbox, &["@1"]);
    assert_eq!(
        sandbox.sql("SELECT profiler, bytes, lifetime, peak, live, temporary FROM runs JOIN heap_totals USING (run_id)"),
        json!([
            ["heaptrack", 1616, null, 1600, 700, 2],
            ["memprof", 50, 300000, null, null, null],
            ["memprof", 0, 0, null, null, null],
            ["heaptrack", 0, null, 0, 0, 0]
        ])
    );
    sandbox
        .run("top --measure peak --runs 2")
        .fails(&["did not record peak", "heaptrack and dhat"]);
    sandbox.run("top --runs all --measure peak").ok().says(&["runs 2..3 did not record peak"]);
    assert_eq!(
        leading(&sandbox, "top --runs all --measure peak", 2),
        json!([["f", 500], ["g", 300]])
    );
    assert_eq!(folded(&sandbox, "--measure peak --runs all"), "main;f 500\nmain;g 300\n");
    assert!(
        sandbox
            .run("runs --runs profiler=heaptrack")
            .ok()
            .says(&["2 runs"])
            .stdout
            .contains("heaptrack")
    );
    sandbox.run("verify").ok();
}

#[test]
fn the_default_is_live_for_runs_without_bytes() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    for (name, live) in [("some", 4096), ("none", 0)] {
        sandbox.write(name, jemalloc(1, live));
        sandbox.run(&format!("ingest {name}")).ok();
    }
    sandbox.run("top --runs 1..2").ok().says(&["run 2 did not record bytes"]);
    sandbox.run("top --runs 2").ok().says(&["live is the bytes"]);
    assert!(folded(&sandbox, "--runs 2").ends_with(" 4096\n"));
    assert_eq!(leading(&sandbox, "diff 1 3", 3), json!([["g", 600, 0], ["f", 100, 0]]));
    let page = sandbox.run("report 2 1 -o -").ok().stdout;
    assert!(page.contains(r#""measure":"live""#));
    sandbox.run("export --folded --runs 2 --query cover").ok().says(&["100.00% of the live bytes"]);
}

#[test]
fn answers_from_sampled_runs_are_called_estimates() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    sandbox.write("sampled", jemalloc(524_288, 4096));
    sandbox.run("ingest sampled").ok();
    assert_eq!(sandbox.sql("SELECT sample_period FROM runs"), json!([[null], [524_288]]));
    for line in
        ["top --runs 2", "diff 1 2", "trend --runs 2", "query leaks", "export --folded --runs 2"]
    {
        sandbox.run(line).ok().says(&["estimates"]);
    }
    sandbox.write("later", jemalloc(524_288, 4095));
    sandbox.run("ingest later").ok();
    for line in ["check 2 3 --max-growth 1% --format markdown", "report --runs 2 -o -"] {
        assert!(sandbox.run(line).ok().stdout.contains("are estimates"), "{line}");
    }
    assert!(!sandbox.run("top --runs 1").ok().stderr.contains("estimates"));
}

#[test]
fn clang_gets_only_the_runs_of_memprof() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    let for_clang = [
        "export --indexed -o out",
        "export --yaml",
        "export --text",
        "export --yaml --query decay",
        "hints",
    ];
    for line in for_clang.into_iter().chain(["merge recorded -o out"]) {
        sandbox.run(line).fails(&[
            "lifetimes and access densities",
            "heaptrack",
            "-fmemory-profile",
        ]);
        assert!(!sandbox.path("out").exists());
    }
    add_memprof_run(&sandbox);
    for line in for_clang {
        let mixed = sandbox.run(line).ok().says(&["in run 1, so that is left out"]);
        assert_eq!(
            mixed.stdout,
            sandbox.run(&format!("{line} --runs profiler=memprof")).ok().stdout
        );
        sandbox.run(&format!("{line} --runs all")).fails(&["run 1", "profiler=memprof"]);
    }
    sandbox.write("all.sql", "SELECT * FROM alloc_sites");
    let yaml = sandbox.run("export --yaml --sql-file all.sql").ok().stdout;
    assert!(yaml.contains("TotalSize") && !yaml.contains("Peak") && !yaml.contains("Live"));
}

#[test]
fn other_profilers_have_no_classes_lifetimes_or_accesses() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    for query in
        ["classes", "churn", "rarely-touched", "never-accessed", "cross-cpu", "untouched-bytes"]
    {
        sandbox.run(&format!("query {query}")).fails(&["did not record", "memprof"]);
    }
    add_memprof_run(&sandbox);
    assert_eq!(sandbox.sql("SELECT run_id, class FROM context_classes"), json!([[2, "cold"]]));
    assert_eq!(sandbox.rows("query classes"), json!([["cold", 1, 50, 100.0]]));
}
