//! Raw profiles to an indexed one.

use std::path::PathBuf;

use crate::heap::{Heap, Writer};
use crate::measure::{Bench, Cost, compare, megabytes};
use crate::raw::Raw;

pub const REPEATS: usize = 5;

/// A program with its raw profiles.
#[derive(Clone, Copy)]
pub struct Corpus {
    program: &'static str,
    /// The environment variable that names its folder.
    variable: &'static str,
}

/// Large runs, in which three of five stacks are new.
pub const CPPCHECK: Corpus = Corpus { program: "cppcheck", variable: "MEMPROF_CORPUS" };
/// Small runs with thousands of calls, in which few stacks are new. `protoc.sh` makes it.
pub const PROTOC: Corpus = Corpus { program: "protoc", variable: "PROTOC_CORPUS" };

impl Corpus {
    /// A scratch folder with links to the program, to `runs`, and to the `first` run.
    fn open(self) -> (Bench, Vec<PathBuf>) {
        let Self { program, variable } = self;
        let folder = std::env::var_os(variable).map(PathBuf::from);
        let folder = folder.unwrap_or_else(|| panic!("{variable} must name {program}'s corpus"));
        let mut runs: Vec<PathBuf> =
            folder.join("runs").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        runs.sort();
        let bench = Bench::new();
        bench.link(&folder.join(program), program);
        bench.link(&folder.join("runs"), "runs");
        bench.link(&runs[0], "first");
        (bench, runs)
    }

    /// The cost of the ingest, and that of the export.
    fn ours(self, bench: &Bench, inputs: &str) -> (Cost, Cost) {
        bench.remove(&["memprof.db", "our.out"]);
        (
            bench.run(&format!("$OURS ingest {inputs} --binary {}", self.program)),
            bench.run("$OURS export --indexed -o our.out"),
        )
    }

    fn llvm(self, bench: &Bench, inputs: &str) -> Cost {
        bench.remove(&["llvm.out"]);
        let program = self.program;
        bench.run(&format!(
            "llvm-profdata-22 merge {inputs} --profiled-binary {program} -o llvm.out"
        ))
    }
}

/// The corpus that most cases use.
pub fn corpus() -> (Bench, Vec<PathBuf>) {
    CPPCHECK.open()
}

pub fn llvm(bench: &Bench, inputs: &str) -> Cost {
    CPPCHECK.llvm(bench, inputs)
}

/// Its output must equal `our.out`.
fn merge(bench: &Bench, inputs: &str, binary: &str) -> Cost {
    bench.remove(&["merged.out"]);
    let cost = bench.run(&format!("$OURS merge {inputs} --profiled-binary {binary} -o merged.out"));
    bench.run("cmp merged.out our.out");
    cost
}

fn median_merge(bench: &Bench, inputs: &str, binary: &str) -> Cost {
    Cost::median((0..3).map(|_| merge(bench, inputs, binary)).collect())
}

fn print_sizes(bench: &Bench, raw_bytes: f64) {
    let [warehouse, ours, llvm] =
        ["memprof.db", "our.out", "llvm.out"].map(|name| bench.size(name));
    println!(
        "  warehouse {}, {:.0}% of the raw bytes",
        megabytes(warehouse),
        100.0 * warehouse / raw_bytes
    );
    println!("  output {}, LLVM's {}", megabytes(ours), megabytes(llvm));
    // LLVM's default version has no room for callees, which ours lists.
    bench.run("$OURS export --indexed --memprof-version 3 -o alike.out");
    assert!(bench.size("alike.out") <= llvm);
}

/// LLVM makes a frame of any stray word that happens to be a link-time address of the program, and
/// we do not. Nothing is loaded that low, so such words move to where they mean nothing to either.
fn without_stray_frames(profile: &[u8]) -> Vec<u8> {
    const LOWEST_LOADED: u64 = 1 << 32;
    const NOWHERE: u64 = 1 << 62;
    let mut raw = Raw::parse(profile);
    let addresses = raw.contexts.iter_mut().flat_map(|context| &mut context.addresses);
    addresses.filter(|address| **address < LOWEST_LOADED).for_each(|address| *address |= NOWHERE);
    raw.encode()
}

pub fn one_run(corpus: Corpus) {
    let (bench, _) = corpus.open();
    let program = corpus.program;
    let round = |_| {
        let (ingest, export) = corpus.ours(&bench, "first");
        (ingest.then(export), corpus.llvm(&bench, "first"))
    };
    let (our_costs, llvm_costs) = (0..REPEATS).map(round).unzip();
    let peer = Cost::median(llvm_costs);
    let merged = median_merge(&bench, "first", program);
    compare(&format!("The first run of {program}, merge"), merged, "llvm-profdata", peer);
    compare(
        &format!("The first run of {program}, ingest plus export"),
        Cost::median(our_costs),
        "llvm-profdata",
        peer,
    );
    print_sizes(&bench, bench.size("first"));

    std::fs::write(bench.path("clean"), without_stray_frames(&bench.read("first"))).unwrap();
    corpus.ours(&bench, "clean");
    corpus.llvm(&bench, "clean");
    let expected = Heap::from_indexed(&bench.read("llvm.out"), Writer::Llvm);
    assert!(
        Heap::from_indexed(&bench.read("our.out"), Writer::Us) == expected,
        "the export differs from LLVM's"
    );
    println!("  equal to LLVM in all {} contexts", expected.contexts.len());
}

pub fn all_runs(corpus: Corpus) {
    let (bench, runs) = corpus.open();
    let program = corpus.program;
    std::fs::remove_file(bench.path("runs")).unwrap();
    std::fs::create_dir(bench.path("runs")).unwrap();
    for run in &runs {
        let copy = bench.path("runs").join(run.file_name().unwrap());
        std::fs::write(copy, without_stray_frames(&std::fs::read(run).unwrap())).unwrap();
    }
    bench.run("sync");
    let raw_bytes: u64 = runs.iter().map(|run| run.metadata().unwrap().len()).sum();
    let floor =
        bench.run("cat runs/* >/dev/null").seconds.min(bench.run("cat runs/* >/dev/null").seconds);
    let mut rounds = Vec::from_iter((0..3).map(|_| corpus.ours(&bench, "runs")));
    rounds.sort_by(|a, b| a.0.then(a.1).seconds.total_cmp(&b.0.then(b.1).seconds));
    let (ingest, export) = rounds[1];
    // With fewer threads than inputs, LLVM drops inputs.
    let peer = corpus.llvm(&bench, &format!("runs/* -j {}", runs.len()));
    let merged = median_merge(&bench, "runs/*", program);
    compare(&format!("All {} runs of {program}, merge", runs.len()), merged, "llvm-profdata", peer);
    compare(
        &format!("All {} runs of {program}, ingest plus export", runs.len()),
        ingest.then(export),
        "llvm-profdata",
        peer,
    );
    println!(
        "  ingest {:.2} s, export {:.2} s; merely reading the input {floor:.2} s",
        ingest.seconds, export.seconds
    );
    print_sizes(&bench, raw_bytes as f64);
    let total = |file, writer| Heap::from_indexed(&bench.read(file), writer).total("TotalSize");
    let ours = total("our.out", Writer::Us);
    assert_eq!(ours, total("llvm.out", Writer::Llvm));
    println!("  both outputs account for {ours} allocated bytes");
}

pub fn one_more_run(corpus: Corpus) {
    let (bench, runs) = corpus.open();
    let program = corpus.program;
    let (last, others) = runs.split_last().unwrap();
    let others = Vec::from_iter(others.iter().map(|run| format!("'{}'", run.display())));
    bench.run(&format!("$OURS --db others.db ingest {} --binary {program}", others.join(" ")));
    let round = |_| {
        bench.remove(&["memprof.db", "our.out"]);
        bench.run("cp others.db memprof.db");
        let ingest = bench.run(&format!("$OURS ingest '{}' --binary {program}", last.display()));
        ingest.then(bench.run("$OURS export --indexed -o our.out"))
    };
    let ours = Cost::median((0..REPEATS).map(round).collect());
    compare(
        &format!("The last run of {program} added to the others, plus export"),
        ours,
        "llvm-profdata",
        corpus.llvm(&bench, &format!("runs/* -j {}", runs.len())),
    );
}

pub fn shallow() {
    let bench = Bench::new();
    bench.run(concat!(
        "clang++-22 -O2 -gmlt -fdebug-info-for-profiling -fmemory-profile -fno-omit-frame-pointer \
        -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls -Wl,--build-id -o app '",
        env!("CARGO_MANIFEST_DIR"),
        "/benches/corpus/shallow.cpp'"
    ));
    std::fs::create_dir(bench.path("runs")).unwrap();
    let (mut runs, mut bytes) = (0, 0.0);
    while bytes < 200e6 {
        runs += 1;
        bench.run(&format!("env MEMPROF_OPTIONS=log_path=stdout ./app >runs/{runs}"));
        bytes += bench.size(&format!("runs/{runs}"));
    }
    let round = |_| {
        bench.remove(&["memprof.db"]);
        let ours = bench
            .run("$OURS ingest runs --binary app")
            .then(bench.run("$OURS export --indexed -o our.out"));
        (
            ours,
            bench.run(&format!(
                "llvm-profdata-22 merge runs/* -j {runs} --profiled-binary app -o llvm.out"
            )),
        )
    };
    let (ours, peer) = (0..3).map(round).unzip();
    let peer = Cost::median(peer);
    let work = format!("{runs} runs with shallow stacks, {}", megabytes(bytes));
    compare(
        &format!("{work}, merge"),
        median_merge(&bench, "runs/*", "app"),
        "llvm-profdata",
        peer,
    );
    compare(&format!("{work}, ingest plus export"), Cost::median(ours), "llvm-profdata", peer);
    let total = |file, writer| Heap::from_indexed(&bench.read(file), writer).total("TotalSize");
    assert_eq!(total("our.out", Writer::Us), total("llvm.out", Writer::Llvm));
}
