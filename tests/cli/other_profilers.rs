//! DHAT, jemalloc, gperftools, pprof and folded stacks, on files written for the tests.

mod compression;
mod dhat;
mod dumps;
mod folded;
mod gperftools_cpu;
mod pprof;

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// What a compressor leaves that is killed after it has flushed this content.
fn unfinished_gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.flush().unwrap();
    encoder.get_ref().clone()
}

/// The text before the first `mark`.
fn before<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).unwrap().0
}

fn ingest(sandbox: &Sandbox, content: impl AsRef<[u8]>) -> Ran {
    sandbox.write("in", content);
    sandbox.run("ingest in --again")
}

/// Each file must be refused with its words, and leave no run.
#[track_caller]
fn assert_refused<T: AsRef<[u8]>>(cases: impl IntoIterator<Item = (T, &'static [&'static str])>) {
    let sandbox = Sandbox::new();
    ingest(&sandbox, "f:1:1\n 1: 1\n").ok();
    for (content, words) in cases {
        ingest(&sandbox, content).fails(words);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), json!(1));
}

const LAST_RUN: &str = "run_id = (SELECT max(run_id) FROM runs)";

/// Blocks, bytes, peak bytes and live bytes of the last run.
fn totals(sandbox: &Sandbox) -> Value {
    sandbox.sql(&format!("SELECT allocs, bytes, peak, live FROM heap_totals WHERE {LAST_RUN}"))[0]
        .clone()
}

/// The profiler, program and sample period of the last run.
fn origin(sandbox: &Sandbox) -> Value {
    sandbox.sql(&format!("SELECT profiler, program, sample_period FROM runs WHERE {LAST_RUN}"))[0]
        .clone()
}

/// The last run's stacks, root first, each with its amount.
fn folded(sandbox: &Sandbox, measure: &str) -> Vec<String> {
    let text =
        sandbox.run(&format!("export --folded --runs latest --measure {measure} -o -")).ok().stdout;
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    lines.sort();
    lines
}
