//! LLVM's own output as input: the indexed file of the first run, and its YAML.

use crate::heap::{Heap, Writer};
use crate::indexing::{REPEATS, corpus, llvm};
use crate::measure::{Cost, compare, megabytes};

pub fn run() {
    let (bench, _) = corpus();
    llvm(&bench, "first");
    let ingest = |input: &str| {
        bench.remove(&["memprof.db"]);
        bench.run(&format!("$OURS ingest {input}"))
    };
    let round = |_| (ingest("llvm.out"), ingest("first --binary cppcheck"));
    let (indexed, raw) = (0..REPEATS).map(round).unzip();
    compare(
        "Ingest of LLVM's indexed file",
        Cost::median(indexed),
        "the raw file",
        Cost::median(raw),
    );

    bench.run("llvm-profdata-22 show --memory llvm.out -o llvm.yaml");
    println!("\nIts YAML, {}", megabytes(bench.size("llvm.yaml")));
    let read = ingest("llvm.yaml");
    bench.remove(&["llvm.yaml"]);
    for (work, cost) in [("ingest", read), ("export", bench.run("$OURS export --yaml -o our.yaml"))]
    {
        println!("  {work:<22} {:>8.2} s {:>12}", cost.seconds, megabytes(cost.peak_bytes));
    }
    bench.run("$OURS export --indexed -o our.out");
    assert!(
        Heap::from_v3(&bench.read("our.out"), Writer::Us)
            == Heap::from_v3(&bench.read("llvm.out"), Writer::Llvm)
    );
}
