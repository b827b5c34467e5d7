//! Real perf.data files without branch records, beside `perf report` and `perf script`.

use std::path::Path;

use crate::cppcheck;
use crate::measure::{Bench, Cost, compare, megabytes};

const SIZE: &str = "500M";

/// Trains over and over, until perf has written enough. That takes a minute, so it is kept.
fn record(bench: &Bench, size: &str) {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("perf-{size}.data"));
    if !kept.exists() {
        let train =
            format!("while :; do bash train '{}'; done", cppcheck::for_perf(bench).display());
        std::fs::write(bench.path("endless"), train).unwrap();
        // perf ends the script at that size, and then ends by the same signal.
        bench.run(&format!(
            "perf record -q -N -e cpu-clock -g -F 25000 -m 16M --max-size {size} -o data bash endless \
             || test -s data"
        ));
        std::fs::rename(bench.path("data"), &kept).unwrap();
    }
    bench.remove(&["perf.data"]);
    bench.link(&kept, "perf.data");
}

pub fn run() {
    let bench = cppcheck::workplace();
    let ours = |size| {
        record(&bench, size);
        let round = |_| {
            bench.remove(&["memprof.db"]);
            bench
                .run("$OURS ingest perf.data")
                .then(bench.run("$OURS export --extbinary -o our.out"))
        };
        let cost = Cost::median((0..3).map(round).collect());
        let run = bench.sql("SELECT samples, contexts FROM sample_runs").remove(0);
        (cost, format!("{} samples in {} distinct stacks", run["samples"], run["contexts"]))
    };
    let (small, small_samples) = ours("50M");
    let (large, samples) = ours(SIZE);
    let work = format!("A perf.data of {}, with {samples}", megabytes(bench.size("perf.data")));
    // Like us, perf resolves inlined frames by default. The second form is its quickest with stacks.
    for (name, options) in [("perf report", ""), ("  --no-inline", "--no-inline --no-children")] {
        compare(&work, large, name, bench.run(&format!("perf report --stdio {options} >report")));
    }
    println!("  a tenth of it, with {small_samples}, takes {}", megabytes(small.peak_bytes));
}

/// cppcheck has deep stacks and debug info. Debian's sqlite3 has neither, which suits perf best.
pub fn dwarf() {
    let bench = cppcheck::workplace();
    bench.link(&Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/corpus/orders.sql"), "orders");
    let cppcheck = format!("bash train '{}'", cppcheck::for_perf(&bench).display());
    for (program, command) in [("cppcheck", &*cppcheck), ("sqlite3", "sqlite3 :memory: <orders")] {
        std::fs::write(bench.path("endless"), format!("while :; do {command}; done")).unwrap();
        bench.remove(&["perf.data"]);
        bench.run(
            "perf record -q -N -e cpu-clock --call-graph dwarf -m 8M --max-size 1G -o perf.data \
             bash endless || test -s perf.data",
        );
        let round = |_| {
            bench.remove(&["memprof.db"]);
            bench.run("$OURS ingest perf.data")
        };
        let ours = Cost::median((0..3).map(round).collect());
        let samples = &bench.sql("SELECT samples FROM sample_runs")[0]["samples"];
        let size = megabytes(bench.size("perf.data"));
        let work = format!("A perf.data of {size}, with {samples} DWARF stacks of {program}");
        for (name, options) in [("perf script", ""), ("  --no-inline", "--no-inline")] {
            compare(&work, ours, name, bench.run(&format!("perf script {options} >/dev/null")));
        }
    }
}
