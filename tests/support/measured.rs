//! Runs with measures and tags, from small pprof files.

use indexmap::IndexSet;

use super::Sandbox;

/// A path such as `main>load:3`, its labels, and a value for each sample type.
type Sample<'a> = (&'a str, &'a [(&'a str, &'a str)], &'a [u64]);

/// It is awkward in JSON, SQL and CSV.
pub const ODD_TEXT: &str = "[\"é\", 'b\\']";

pub fn varint(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    leb128::write::unsigned(&mut bytes, number).unwrap();
    bytes
}

pub fn numbers(fields: &[(u64, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|(tag, number)| [varint(tag << 3), varint(*number)].concat()).collect()
}

pub fn message(tag: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(tag << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

/// Each function starts on line 1.
fn pprof<'a>(types: &[(&'a str, &'a str)], samples: &[Sample<'a>]) -> Vec<u8> {
    let mut strings = IndexSet::from([""]);
    let mut string = |text| strings.insert_full(text).0 as u64;
    let mut functions = IndexSet::new();
    let mut locations = IndexSet::new();
    let mut file = Vec::new();
    for (name, unit) in types {
        file.extend(message(1, &numbers(&[(1, string(name)), (2, string(unit))])));
    }
    for (path, labels, values) in samples {
        let mut sample = Vec::new();
        for frame in path.rsplit('>') {
            let (name, line) = frame.split_once(':').unwrap_or((frame, "2"));
            let place = (functions.insert_full(name).0 as u64 + 1, line.parse().unwrap());
            sample.extend(numbers(&[(1, locations.insert_full(place).0 as u64 + 1)]));
        }
        sample.extend(values.iter().flat_map(|value| numbers(&[(2, *value)])));
        for (key, value) in *labels {
            sample.extend(message(3, &numbers(&[(1, string(key)), (2, string(value))])));
        }
        file.extend(message(2, &sample));
    }
    for (id, (function, line)) in (1..).zip(locations) {
        let line = message(4, &numbers(&[(1, function), (2, line)]));
        file.extend(message(4, &[numbers(&[(1, id)]), line].concat()));
    }
    for (id, name) in (1..).zip(functions) {
        let fields = [(1, id), (2, string(name)), (4, string("main.go")), (5, 1)];
        file.extend(message(5, &numbers(&fields)));
    }
    file.extend(strings.iter().flat_map(|text| message(6, text.as_bytes())));
    file
}

/// Writes the files `cpu`, and `locks`, which counts no samples.
pub fn write_files(sandbox: &Sandbox) {
    let cpu: &[Sample<'_>] = &[
        ("main>load:3", &[("user", "ann"), (ODD_TEXT, ODD_TEXT)], &[1, 10]),
        ("main>load:3", &[("user", "bob")], &[2, 200]),
        ("main>load:4", &[("user", "ann")], &[3, 3000]),
        ("main>load:4", &[], &[4, 40_000]),
        ("main>save>copy", &[("user", "bob")], &[90, 500]),
    ];
    sandbox.write("cpu", pprof(&[("samples", "count"), ("cpu", "nanoseconds")], cpu));
    let locks: &[Sample<'_>] =
        &[("main>load", &[("user", "ann")], &[7, 0]), ("main>save>copy", &[], &[1, 900])];
    sandbox.write("locks", pprof(&[("contentions", "count"), ("delay", "nanoseconds")], locks));
}

/// Run 1 is `cpu`, run 2 is `locks`, and run 3 has only the counts of LLVM's formats.
pub fn warehouse() -> Sandbox {
    let sandbox = Sandbox::new();
    write_files(&sandbox);
    sandbox.write("counts", "main:5:1\n 1: 5\n");
    for (day, file) in (1..).zip(["cpu", "locks", "counts"]) {
        sandbox.run(&format!("ingest {file} --time 2026-02-0{day} --label file={file}")).ok();
    }
    sandbox
}
