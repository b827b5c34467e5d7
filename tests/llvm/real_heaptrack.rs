//! heaptrack itself, and the binaries of its profiles.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::toolchain::{self, workshop};

const TIDES: &str = "SELECT owner, sum(alloc_count), sum(total_size), sum(peak_bytes),
    sum(live_bytes), sum(temporary_count) FROM alloc_sites
    WHERE run_id = (SELECT max(run_id) FROM runs) AND owner LIKE '%()' GROUP BY 1 ORDER BY 1";

fn tides() -> Value {
    json!([
        ["churn()", 5, 5 * 64, 0, 0, 5],
        ["flood()", 3, 6 * 4096, 6 * 4096, 0, 0],
        ["leak()", 7, 7 * 1024, 7 * 1024, 7 * 1024, 0]
    ])
}

fn build_id_of_last_run(sandbox: &Sandbox) -> Value {
    sandbox.value("SELECT build_id FROM runs ORDER BY run_id DESC")
}

#[test]
#[ignore = "needs heaptrack"]
fn each_kind_of_build_is_found_and_gives_the_figures() {
    let sandbox = workshop();
    for build in ["g++ -O2 -g", "g++ -O2 -g -no-pie", "g++ -O2", "clang++-22 -O2 -g -fuse-ld=lld"] {
        sandbox.sh(&format!("{build} -Wl,--build-id tides.cpp -o app; heaptrack -o run ./app"));
        sandbox.run("ingest run.zst").ok().without_warning();
        assert_eq!(sandbox.sql(TIDES), tides(), "{build}");
        assert_eq!(build_id_of_last_run(&sandbox), toolchain::build_id(&sandbox, "app"));
    }
}

#[test]
#[ignore = "needs heaptrack"]
fn the_frames_are_those_of_memprof() {
    let sandbox = workshop();
    toolchain::record(&sandbox, 22, "tides.cpp");
    sandbox.sh(&format!(
        "clang++-22 {} tides.cpp -o plain; heaptrack -o run ./plain",
        toolchain::DEBUG
    ));
    sandbox.run("ingest app.raw --binary app").ok();
    sandbox.run("ingest run.zst").ok();
    let contexts = |run| {
        sandbox.sql(&format!(
            "SELECT DISTINCT owner, context_id FROM alloc_sites
             WHERE run_id = {run} AND owner LIKE '%()' ORDER BY 1"
        ))
    };
    assert_eq!(contexts(1).as_array().unwrap().len(), 3);
    assert_eq!(contexts(2), contexts(1));
}

#[test]
#[ignore = "needs heaptrack"]
fn a_binary_of_another_build_is_not_used() {
    let sandbox = workshop();
    sandbox
        .sh("g++ -O2 -g tides.cpp -o app; heaptrack -o run ./app; mkdir kept; mv app kept/moved");
    sandbox.run("ingest run.zst").ok().says(&["app was not found"]);
    assert_eq!(sandbox.sql(TIDES), tides());

    // The first has the very same code, on other lines.
    for rebuild in
        ["(echo; cat tides.cpp) | g++ -O2 -g -x c++ - -o app", "g++ -O1 tides.cpp -o app"]
    {
        sandbox.sh(rebuild);
        sandbox.run("ingest --again run.zst").ok().says(&["is not the build that was profiled"]);
        assert_eq!(build_id_of_last_run(&sandbox), Value::Null);
        sandbox.run("ingest --again run.zst --binary app").fails(&["app is not the build of"]);
    }
    sandbox.run("ingest --again run.zst --binary kept").ok().without_warning();
    assert_eq!(build_id_of_last_run(&sandbox), toolchain::build_id(&sandbox, "kept/moved"));
    // A function has one name, with its binary and without.
    assert_eq!(sandbox.sql(TIDES), tides());
    assert_eq!(sandbox.rows("diff 1 latest --measure live"), json!([]));
}

/// The total of heaptrack_print's folded stacks, and the amounts of their leaves by bare name.
fn by_heaptrack_print(sandbox: &Sandbox, cost: &str) -> (u64, BTreeMap<String, u64>) {
    sandbox.sh(&format!("heaptrack_print run.zst --flamegraph-cost-type {cost} -F folded"));
    let mut leaves = BTreeMap::new();
    for line in sandbox.text("folded").lines() {
        let (stack, amount) = line.rsplit_once(' ').unwrap();
        let leaf = stack.trim_end_matches(';').rsplit(';').next().unwrap();
        let name = leaf.split(' ').next().unwrap();
        *leaves.entry(name.to_owned()).or_default() += amount.parse::<u64>().unwrap();
    }
    (leaves.values().sum(), leaves)
}

#[test]
#[ignore = "needs heaptrack"]
fn python_has_the_figures_of_heaptrack_print() {
    let sandbox = Sandbox::new();
    sandbox.sh("PYTHONMALLOC=malloc heaptrack -o run /usr/bin/python3 -S -c 'import json\nwords = [str(i) for i in range(999)]'");
    sandbox.run("ingest run.zst").ok();
    let by_offset = "SELECT count(*) FROM functions WHERE function GLOB 'python3*+0x*'";
    assert_ne!(sandbox.value(by_offset), 0);
    for (measure, cost) in [("allocs", "allocations"), ("peak", "peak"), ("live", "leaked")] {
        let (total, leaves) = by_heaptrack_print(&sandbox, cost);
        assert_eq!(sandbox.value(&format!("SELECT {measure} FROM heap_totals")), total);
        // Python is stripped, and heaptrack_print has only addresses for its other functions.
        let exported = leaves.iter().filter(|(name, _)| name.contains("Py"));
        assert!(exported.clone().count() >= 5);
        for (name, amount) in exported {
            let ours =
                format!("SELECT self_{measure} FROM function_costs WHERE function = '{name}'");
            assert_eq!(sandbox.value(&ours), *amount, "{measure} of {name}");
        }
    }
}
