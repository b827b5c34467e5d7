//! A generated context-sensitive profile, from text to extensible binary.

use crate::measure::{Bench, Cost, compare, megabytes};
use crate::samples::{Shape, generate};

fn ours(bench: &Bench, records: usize) -> Cost {
    let shape = Shape {
        has_contexts: true,
        has_probes: true,
        is_erratic: false,
        records,
        functions: 20_000,
        depth: 16,
    };
    std::fs::write(bench.path("text"), generate(1, shape)).unwrap();
    bench.remove(&["memprof.db"]);
    bench.run("$OURS ingest text").then(bench.run("$OURS export --extbinary -o our.out"))
}

pub fn run() {
    let bench = Bench::new();
    let (small, large) = (ours(&bench, 100_000), ours(&bench, 1_000_000));
    let peer = bench.run("llvm-profdata-22 merge --sample text -o llvm.out");
    compare(
        &format!("A million sample contexts, {} of text", megabytes(bench.size("text"))),
        large,
        "llvm-profdata",
        peer,
    );
    println!("  {:.1} times the time of 100,000 contexts", large.seconds / small.seconds);
    // The last section holds the same records in another order.
    let (ours, llvm) = (bench.read("our.out"), bench.read("llvm.out"));
    let metadata = crate::raw::word(&llvm, 18 + 6 * 32 + 16) as usize;
    assert!(
        ours.len() == llvm.len() && ours[..metadata] == llvm[..metadata],
        "the export differs from LLVM's"
    );
}
