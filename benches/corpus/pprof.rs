//! `top` on generated CPU profiles of a Go service, beside `go tool pprof -top`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use flate2::write::GzEncoder;
use prost::encoding::{bytes, uint64};

use crate::measure::{Bench, Cost, compare, megabytes};

const FUNCTIONS: u64 = 5000;
const CALLS_PER_FUNCTION: u64 = 4;
const LARGE_SAMPLES: usize = 300_000;
/// What ten seconds of a busy core give.
const SMALL_SAMPLES: usize = 1000;
const SMALL_FILES: u64 = 1000;

fn numbers(fields: &[(u32, u64)]) -> Vec<u8> {
    let mut message = Vec::new();
    fields.iter().for_each(|(tag, number)| uint64::encode(*tag, number, &mut message));
    message
}

/// A walk down one fixed call graph, leaf first, on which each function mostly makes its first call.
/// A location is a function and one of its calls.
fn stack(random: &mut fastrand::Rng) -> Vec<u64> {
    let mut function = 0;
    let mut stack = Vec::from_iter((0..random.usize(8..32)).map(|_| {
        let call = if random.u8(..8) > 0 { 0 } else { random.u64(..CALLS_PER_FUNCTION) };
        let location = 1 + function * CALLS_PER_FUNCTION + call;
        function = fastrand::Rng::with_seed(location).u64(1..FUNCTIONS);
        location
    }));
    stack.reverse();
    stack
}

fn profile(seed: u64, samples: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut counts = BTreeMap::<Vec<u64>, u64>::new();
    (0..samples).for_each(|_| *counts.entry(stack(&mut random)).or_default() += 1);

    let mut file = numbers(&[(9, (1_700_000_000 + 60 * seed) * 1_000_000_000), (12, 10_000_000)]);
    let mut add = |tag: u32, message: Vec<u8>| bytes::encode(tag, &message, &mut file);
    let mut strings = ["", "samples", "count", "cpu", "nanoseconds"].map(String::from).to_vec();
    for (tag, name) in [(1, 1), (1, 3), (11, 3)] {
        add(tag, numbers(&[(1, name), (2, name + 1)]));
    }
    add(3, numbers(&[(1, 1), (7, 1)]));
    for (stack, count) in &counts {
        let mut sample = Vec::new();
        uint64::encode_packed(1, stack, &mut sample);
        uint64::encode_packed(2, &[*count, count * 10_000_000], &mut sample);
        add(2, sample);
    }
    let mut functions = BTreeSet::new();
    for &id in BTreeSet::from_iter(counts.keys().flatten()) {
        let (function, call) = ((id - 1) / CALLS_PER_FUNCTION, (id - 1) % CALLS_PER_FUNCTION);
        let start = 10 + function % 50 * 20;
        let mut location = numbers(&[(1, id), (2, 1), (3, 0x40_0000 + 16 * id)]);
        bytes::encode(4, &numbers(&[(1, function + 1), (2, start + 1 + call)]), &mut location);
        add(4, location);
        if functions.insert(function) {
            let (name, package) = (strings.len() as u64, function / 50);
            strings.push(format!("example.com/shop/p{package}.(*Server).Step{function}"));
            strings.push(format!("/src/shop/p{package}/server.go"));
            add(5, numbers(&[(1, function + 1), (2, name), (3, name), (4, name + 1), (5, start)]));
        }
    }
    strings.into_iter().for_each(|text| add(6, text.into_bytes()));
    let mut compressed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    compressed.write_all(&file).unwrap();
    compressed.finish().unwrap()
}

/// Both tools must name the same heaviest function.
fn measure(bench: &Bench, work: &str, ours: &str, files: &str) {
    let round = |_| {
        (
            bench.run(&format!("$OURS top --by function --format csv {ours} >ours")),
            bench.run(&format!("go tool pprof -top {files} >theirs")),
        )
    };
    let (ours, peer) = (0..3).map(round).unzip();
    compare(work, Cost::median(ours), "go tool pprof", Cost::median(peer));
    let heaviest = |report: &str| {
        let text = String::from_utf8(bench.read(report)).unwrap();
        let (_, name) = text.split_once(".Step").unwrap();
        String::from_iter(name.chars().take_while(char::is_ascii_digit))
    };
    assert_eq!(heaviest("ours"), heaviest("theirs"));
}

pub fn run() {
    let bench = Bench::new();
    std::fs::write(bench.path("large.pb.gz"), profile(0, LARGE_SAMPLES)).unwrap();
    let work = format!("`top` on a pprof file of {}", megabytes(bench.size("large.pb.gz")));
    measure(&bench, &work, "large.pb.gz", "large.pb.gz");

    std::fs::create_dir(bench.path("small")).unwrap();
    for seed in 1..=SMALL_FILES {
        let path = bench.path(&format!("small/{seed}.pb.gz"));
        std::fs::write(path, profile(seed, SMALL_SAMPLES)).unwrap();
    }
    let ingest = bench.run("$OURS ingest small");
    measure(&bench, &format!("`top` on {SMALL_FILES} stored profiles"), "--runs all", "small/*");
    let size = megabytes(bench.size("memprof.db"));
    println!("  their ingest took {:.1} s, and they take {size}", ingest.seconds);
}
