//! DHAT, jemalloc, gperftools and Go on `ledger`, whose figures follow by arithmetic.

mod recorder;

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::toolchain::workshop;

const MIB: u64 = 1 << 20;
const JEMALLOC: &str = "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_final:true,prof_accum:true,prof_prefix:je";

fn ledger() -> Sandbox {
    let sandbox = workshop();
    sandbox.sh("g++ -O1 -g ledger.cpp -o app");
    sandbox
}

/// Blocks, bytes, peak bytes and live bytes of the owners whose names match a `GLOB` pattern.
fn amounts(sandbox: &Sandbox, run: u32, owner: &str) -> Value {
    let query = format!(
        "SELECT sum(alloc_count), sum(total_size), sum(peak_bytes), sum(live_bytes)
         FROM alloc_sites WHERE run_id = {run} AND owner GLOB '{owner}'"
    );
    sandbox.sql(&query)[0].clone()
}

/// The amount of each function that allocates by itself, sorted by name.
fn by_function(sandbox: &Sandbox, options: &str) -> Vec<(String, u64)> {
    let folded = sandbox.run(&format!("export --folded -o - {options}")).ok().stdout;
    let mut sums = std::collections::BTreeMap::new();
    for line in folded.lines() {
        let (stack, amount) = line.rsplit_once(' ').unwrap();
        let leaf = stack.rsplit(';').next().unwrap();
        *sums.entry(leaf.to_owned()).or_default() += amount.parse::<u64>().unwrap();
    }
    sums.into_iter().collect()
}

fn total(sandbox: &Sandbox, options: &str) -> u64 {
    by_function(sandbox, options).iter().map(|(_, amount)| amount).sum()
}

#[test]
#[ignore = "needs g++, valgrind, jemalloc and gperftools"]
fn each_profiler_gives_the_figures_to_the_byte() {
    let sandbox = ledger();
    sandbox
        .sh(&format!(
            "valgrind -q --tool=dhat --dhat-out-file=dhat.json ./app
         {JEMALLOC},lg_prof_sample:0 ./app
         LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=gp ./app
         $MEMPROF ingest dhat.json je.*.heap gp.0001.heap"
        ))
        .without_warning();
    for (run, has_peak) in [(1, true), (2, false), (3, false)] {
        let peak = |bytes: u64| has_peak.then_some(bytes);
        assert_eq!(amounts(&sandbox, run, "ledger::grab*"), json!([7, 7168, peak(7168), 7168]));
        assert_eq!(amounts(&sandbox, run, "ledger::churn*"), json!([5000, 320_000, peak(0), 0]));
        assert_eq!(
            amounts(&sandbox, run, "*ledger::swell*"),
            json!([3, 3 * MIB, peak(3 * MIB), 0])
        );
    }
    // A function is one row, with the bytes of all three profilers.
    let mut ours = by_function(&sandbox, "--runs all");
    ours.retain(|(function, _)| function.contains("ledger"));
    let bytes = Vec::from_iter(ours.iter().map(|(_, bytes)| *bytes));
    assert_eq!(bytes, [3 * 320_000, 3 * 7168, 3 * 3 * MIB], "{ours:?}");

    // heaptrack knows libstdc++ by a link, and DHAT by its file.
    sandbox.sh("heaptrack -o run ./app; $MEMPROF ingest --db both.db run.zst dhat.json");
    let top = sandbox.run("top --db both.db --by function").ok().stdout;
    assert_eq!(top.matches("[libstdc++").count(), 1, "{top}");

    // Without the program, DHAT's own names tell the same.
    sandbox.sh("rm app; $MEMPROF ingest --again dhat.json");
    assert_eq!(amounts(&sandbox, 4, "ledger::churn*"), json!([5000, 320_000, 0, 0]));
    assert_eq!(amounts(&sandbox, 4, "*ledger::swell*"), json!([3, 3 * MIB, 3 * MIB, 0]));
}

#[test]
#[ignore = "needs g++ and jemalloc"]
fn sampled_jemalloc_has_the_totals_of_jeprof() {
    let sandbox = ledger();
    sandbox
        .sh(&format!("{JEMALLOC},lg_prof_sample:10 ./app; $MEMPROF ingest je.*.heap"))
        .says(&["estimates"]);
    for (measure, option) in
        [("bytes", "alloc_space"), ("allocs", "alloc_objects"), ("live", "inuse_space")]
    {
        // Without the map, jeprof does not spend seconds on the names in the libraries.
        let report = sandbox
            .sh(&format!(
                "sed '/^MAPPED/q' je.*.heap >bare; jeprof --text --show_bytes --{option} app bare"
            ))
            .stdout;
        let theirs: u64 = report.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert_eq!(total(&sandbox, &format!("--measure {measure}")), theirs, "{report}");
    }
}

#[test]
#[ignore = "needs g++, jemalloc and gperftools"]
fn the_dumps_of_a_process_are_not_added_up() {
    let sandbox = ledger();
    sandbox.sh(&format!(
        "{JEMALLOC},lg_prof_sample:0,lg_prof_interval:20 ./app
         for process in a b; do
           LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=gp-$process HEAP_PROFILE_ALLOCATION_INTERVAL={MIB} ./app
         done
         $MEMPROF ingest --label with=jemalloc je.*.heap
         $MEMPROF ingest --label with=gperftools gp-*.heap"
    ));
    assert!(sandbox.value("SELECT count(*) FROM runs").as_u64().unwrap() >= 8);
    for (profiler, processes) in [("jemalloc", 1), ("gperftools", 2)] {
        let functions = by_function(&sandbox, &format!("--runs with={profiler}"));
        let (_, churned) = functions.iter().find(|(name, _)| name.contains("churn")).unwrap();
        assert_eq!(*churned, processes * 320_000, "{profiler}");
    }
}

/// The amount of each function that has one, by `go tool pprof`.
fn by_pprof(sandbox: &Sandbox, sample_type: &str, file: &str) -> Vec<(String, u64)> {
    let command =
        format!("go tool pprof -top -nodefraction=0 -unit=B -sample_index={sample_type} {file}");
    let report = sandbox.sh(&command).stdout;
    let mut functions = Vec::new();
    for line in report.lines().skip_while(|line| !line.contains("flat%")).skip(1) {
        let words = Vec::from_iter(line.trim_end_matches(" (inline)").split_whitespace());
        let amount: u64 = words[0].trim_end_matches('B').parse().unwrap();
        if amount > 0 {
            functions.push((words[5..].join(" "), amount));
        }
    }
    functions.sort();
    functions
}

#[test]
#[ignore = "needs Go"]
fn go_has_the_figures_of_arithmetic_and_of_pprof() {
    let sandbox = workshop();
    sandbox.sh("go build -o app ledger.go; ./app 1");
    sandbox.run("ingest heap1.pb.gz heap0.pb.gz").ok().without_warning();
    assert_eq!(amounts(&sandbox, 2, "main.leak"), json!([7, 7168, null, 7168]));
    assert_eq!(amounts(&sandbox, 1, "main.leak"), json!([14, 14_336, null, 14_336]));
    assert_eq!(amounts(&sandbox, 1, "main.churn"), json!([10_000, 640_000, null, 0]));
    assert_eq!(
        by_function(&sandbox, "--runs all"),
        by_pprof(&sandbox, "alloc_space", "heap1.pb.gz")
    );
    sandbox.run("ingest heap.txt").ok().without_warning();
    assert_eq!(amounts(&sandbox, 3, "main.leak"), json!([14, 14_336, null, 14_336]));

    sandbox.sh("./app 4096");
    sandbox.run("ingest heap1.pb.gz").ok().says(&["estimates", "4096"]);
    for (measure, sample_type) in [("bytes", "alloc_space"), ("live", "inuse_space")] {
        let ours = by_function(&sandbox, &format!("--runs latest --measure {measure}"));
        assert_eq!(ours, by_pprof(&sandbox, sample_type, "heap1.pb.gz"));
    }
}
