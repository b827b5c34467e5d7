//! A true trace with call stacks, repeated until it is large, beside `llvm-profgen-22`.

use crate::measure::{Bench, Cost, compare, megabytes};

const SIZE: usize = 520_000_000;

pub fn run() {
    let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llvm/programs");
    for (mode, flag) in
        [("lines", "-fdebug-info-for-profiling"), ("probes", "-fpseudo-probe-for-profiling")]
    {
        let bench = Bench::new();
        bench.run(&format!("clang-22 -O1 '{programs}/tracer.c' -o tracer"));
        bench.run(&format!("clang++-22 -O2 -g {flag} '{programs}/busy.cpp' -o app"));
        bench.run("./tracer stacks 1 ./app >once");
        let once = bench.read("once");
        let (events, samples) = once.split_at(once.iter().position(|byte| *byte == b'\t').unwrap());
        let ours = |size: usize| {
            let trace = [events, &samples.repeat(size.div_ceil(samples.len()))].concat();
            std::fs::write(bench.path("trace"), trace).unwrap();
            let round = |_| {
                bench.remove(&["memprof.db"]);
                bench
                    .run("$OURS ingest trace --binary app")
                    .then(bench.run("$OURS export --text -o our.out"))
            };
            Cost::median((0..3).map(round).collect())
        };
        let (small, large) = (ours(SIZE / 10), ours(SIZE));
        let peer = "llvm-profgen-22 --binary=app --perfscript=trace --output=llvm.out --format=text \
            --csspgo-preinliner=0 --gen-cs-nested-profile=0 --csprof-merge-cold-context=0 --infer-missing-frames=0";
        let peer = Cost::median((0..3).map(|_| bench.run(peer)).collect());
        compare(
            &format!("A trace of {}, by {mode}", megabytes(bench.size("trace"))),
            large,
            "llvm-profgen",
            peer,
        );
        println!("  a tenth of it takes {}", megabytes(small.peak_bytes));
        assert!(bench.read("our.out") == bench.read("llvm.out"), "the profile differs from LLVM's");
    }
}
