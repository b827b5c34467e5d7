//! memprof-db beside `llvm-profdata-22`. `docs/performance.md` describes the corpus.
//!
//! `MEMPROF_CORPUS=DIR PROTOC_CORPUS=DIR cargo bench [-- NAME...]` runs all cases, or those named.

#[allow(dead_code)]
#[path = "../../tests/support/browser.rs"]
mod browser;
#[allow(dead_code)]
#[path = "../../tests/support/cookbook.rs"]
mod cookbook;
#[allow(dead_code)]
#[path = "../../tests/support/heap.rs"]
mod heap;
#[allow(dead_code)]
#[path = "../../tests/support/raw.rs"]
mod raw;
#[allow(dead_code)]
#[path = "../../tests/support/s3.rs"]
mod s3;
#[path = "../../tests/support/samples.rs"]
mod samples;

mod analysis;
mod bucket;
mod counters;
mod cppcheck;
mod edits;
mod explorer;
mod from_sql;
mod growth;
mod heaptrack;
mod hints;
mod history;
mod imports;
mod indexing;
mod measure;
mod perf_data;
mod pprof;
mod questions;
mod recorder;
mod sample_pgo;
mod sample_undrift;
mod sampling;
mod touched;
mod traces;
mod undrift;

use indexing::{CPPCHECK, PROTOC};

type Case = (&'static str, fn());

const CASES: &[Case] = &[
    ("one-run", || indexing::one_run(CPPCHECK)),
    ("all-runs", || indexing::all_runs(CPPCHECK)),
    ("one-more-run", || indexing::one_more_run(CPPCHECK)),
    ("protoc-one-run", || indexing::one_run(PROTOC)),
    ("protoc-all-runs", || indexing::all_runs(PROTOC)),
    ("protoc-one-more-run", || indexing::one_more_run(PROTOC)),
    ("shallow", indexing::shallow),
    ("from-sql", from_sql::run),
    ("recorder", recorder::run),
    ("heaptrack", heaptrack::run),
    ("heaptrack-compilers", heaptrack::compilers),
    ("hints-mixed", hints::mixed),
    ("hints-roads", hints::roads),
    ("hints-catalogue", hints::catalogue),
    ("hints-cppcheck", hints::cppcheck),
    ("hints-leveldb", hints::leveldb),
    ("counters", counters::run),
    ("imports", imports::run),
    ("samples", sampling::run),
    ("traces", traces::run),
    ("perf-data", perf_data::run),
    ("perf-dwarf", perf_data::dwarf),
    ("pprof", pprof::run),
    ("sample-pgo", sample_pgo::run),
    ("sample-undrift", sample_undrift::run),
    ("analysis", analysis::run),
    ("cookbook", questions::run),
    ("explorer", explorer::run),
    ("undrift", undrift::run),
    ("parquet", history::parquet),
    ("small-runs", history::small_runs),
    ("growth", growth::run),
    ("bucket", bucket::run),
    ("history", history::run),
    ("fleet", history::fleet),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names: Vec<&str> = CASES.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the cases are {names:?}");
    for (name, case) in CASES {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            case();
        }
    }
}
