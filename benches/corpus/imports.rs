//! LLVM's own output as input: the indexed file of the first run, and its YAML.

use crate::heap::{Heap, Writer};
use crate::indexing::{REPEATS, corpus, llvm};
use crate::measure::{Cost, compare, megabytes};

pub fn run() {
    let (bench, runs) = corpus();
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

    let yaml_to_indexed = || {
        bench.run("llvm-profdata-22 show --memory llvm.out -o llvm.yaml");
        let cost = ingest("llvm.yaml").then(bench.run("$OURS export --indexed -o our.out"));
        (format!("{} of YAML to an indexed profile", megabytes(bench.size("llvm.yaml"))), cost)
    };
    // LLVM would need more than 20 GB for the first run's YAML.
    let smallest = runs.iter().min_by_key(|run| run.metadata().unwrap().len()).unwrap();
    llvm(&bench, &format!("'{}'", smallest.display()));
    let (work, ours) = yaml_to_indexed();
    compare(&work, ours, "llvm-profdata", bench.run("llvm-profdata-22 merge llvm.yaml -o again"));

    llvm(&bench, "first");
    let (work, ours) = yaml_to_indexed();
    println!("\n{work} takes {:.2} s and {}", ours.seconds, megabytes(ours.peak_bytes));
    bench.remove(&["llvm.yaml"]);
    let written = bench.run("$OURS export --yaml -o our.yaml");
    println!("  writing it takes {:.2} s and {}", written.seconds, megabytes(written.peak_bytes));
    assert!(
        Heap::from_indexed(&bench.read("our.out"), Writer::Us)
            == Heap::from_indexed(&bench.read("llvm.out"), Writer::Llvm)
    );
}
