//! The CPU time that `record` adds to real programs, beside what heaptrack adds.
//!
//! Ours includes symbolizing and storing, and heaptrack's its interpreter and compressor.

use std::path::Path;

use crate::measure::{Bench, Cost, megabytes};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/corpus");
const COMPILER: &str = "$(g++ -print-prog-name=cc1plus) -quiet -O2 -o out.s";

pub fn run() {
    let bench = Bench::new();
    let corpus = std::env::var_os("MEMPROF_CORPUS").expect("MEMPROF_CORPUS must name the corpus");
    bench.link(&Path::new(&corpus).join("src"), "cppcheck");
    bench.link(Path::new(SOURCES), "work");
    bench.run("gcc -O2 -g -pthread work/threads.c -o threads");
    bench.run("g++ -E work/word_counts.cpp -o small.ii");
    bench.run("g++ -E -Icppcheck/externals/simplecpp cppcheck/lib/mathlib.cpp -o large.ii");

    measure(&bench, "sqlite3", "sqlite3 :memory: -init work/orders.sql .quit");
    measure(&bench, "cc1plus, a file of cppcheck", &format!("{COMPILER} large.ii"));
    measure(&bench, "cc1plus, a small file", &format!("{COMPILER} small.ii"));
    measure(&bench, "Python", "/usr/bin/python3 work/documents.py");
    measure(&bench, "cppcheck", "/usr/bin/cppcheck -q --enable=all cppcheck/lib/mathlib.cpp");
    measure(&bench, "four threads", "./threads");

    let record_true = |_| {
        bench.remove(&["memprof.db"]);
        bench.run("$OURS record -- true")
    };
    let seconds = Cost::median((0..11).map(record_true).collect()).seconds;
    println!("\n`record -- true` takes {seconds:.3} s, with a new warehouse");
}

fn measure(bench: &Bench, title: &str, command: &str) {
    let ways = [
        ("alone", ""),
        // On cc1plus it can take all the memory that there is. Its time is then a lower bound.
        ("heaptrack", "prlimit --as=8000000000 heaptrack -o recorded"),
        ("record --sample 512KiB", "$OURS record --sample 512KiB --"),
        ("record", "$OURS record --"),
    ];
    let mut costs = ways.map(|_| Vec::new());
    for _ in 0..3 {
        for ((name, prefix), costs) in ways.iter().zip(&mut costs) {
            bench.remove(&["memprof.db"]);
            let otherwise = if *name == "heaptrack" { "|| touch failed" } else { "" };
            let line = format!("env PYTHONMALLOC=malloc {prefix} {command} {otherwise}");
            costs.push(bench.run(&line));
        }
    }
    let costs = costs.map(Cost::least_cpu);
    let totals = &bench.sql("SELECT allocs, contexts FROM heap_totals")[0];
    println!("\n{title}: {} allocations, {} stacks", totals["allocs"], totals["contexts"]);
    for ((name, _), cost) in ways.iter().zip(costs) {
        println!(
            "  {name:<22} {:>8.2} s of CPU {:>12}",
            cost.cpu_seconds,
            megabytes(cost.peak_bytes)
        );
    }
    if bench.path("failed").exists() {
        println!("  heaptrack failed before the end, in at least one round");
        bench.remove(&["failed"]);
    }
    let [alone, heaptrack, sampled, exact] = costs.map(|cost| cost.cpu_seconds);
    println!(
        "  it adds {:.0}% of what heaptrack adds; sampling adds {:.0}% to the program",
        100.0 * (exact - alone) / (heaptrack - alone),
        100.0 * (sampled - alone) / alone
    );
}
