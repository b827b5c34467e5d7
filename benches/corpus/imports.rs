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
    let work = format!("Its YAML, {}, to an indexed profile", megabytes(bench.size("llvm.yaml")));
    let read = ingest("llvm.yaml").then(bench.run("$OURS export --indexed -o our.out"));
    let peer = bench.run("llvm-profdata-22 merge llvm.yaml -o again.out");
    compare(&work, read, "llvm-profdata", peer);
    bench.remove(&["llvm.yaml"]);
    let written = bench.run("$OURS export --yaml -o our.yaml");
    println!("  writing it takes {:.2} s and {}", written.seconds, megabytes(written.peak_bytes));
    assert!(
        Heap::from_v3(&bench.read("our.out"), Writer::Us)
            == Heap::from_v3(&bench.read("llvm.out"), Writer::Llvm)
    );
}
