//! Small pprof files of one program, with any sample types and labels.

use indexmap::IndexSet;

use super::Sandbox;
use super::measured::{message, numbers};

pub const MS: u64 = 1_000_000;
pub const CPU: &[(&str, &str)] = &[("samples", "count"), ("cpu", "nanoseconds")];

/// A path such as `main>load`, labels such as `thread=a,tenant=x`, and a value for each sample type.
pub type Sample<'a> = (&'a str, &'a str, &'a [u64]);

/// Function N of `main.go` begins on line 10 N, and its samples are on the next.
pub fn profile(second: u64, types: &[(&str, &str)], samples: &[Sample<'_>]) -> Vec<u8> {
    let mut strings = IndexSet::from([String::new()]);
    let mut string = |text: &str| strings.insert_full(text.to_owned()).0 as u64;
    let mut functions = IndexSet::new();
    let mut parts = Vec::new();
    for (name, unit) in types {
        parts.push(message(1, &numbers(&[(1, string(name)), (2, string(unit))])));
    }
    for (path, labels, values) in samples {
        let ids = Vec::from_iter(path.split('>').map(|it| functions.insert_full(it).0 as u64 + 1));
        let mut sample = numbers(&Vec::from_iter(ids.iter().rev().map(|id| (1, *id))));
        sample.extend(values.iter().flat_map(|value| numbers(&[(2, *value)])));
        for (key, value) in labels.split(',').filter_map(|label| label.split_once('=')) {
            sample.extend(message(3, &numbers(&[(1, string(key)), (2, string(value))])));
        }
        parts.push(message(2, &sample));
    }
    parts.push(message(
        3,
        &numbers(&[(1, 1), (2, 0x1000), (3, 0x2000), (5, string("/gone/server")), (7, 1)]),
    ));
    for (id, name) in (1..).zip(functions) {
        let line = message(4, &numbers(&[(1, id), (2, 10 * id + 1)]));
        parts.push(message(4, &[numbers(&[(1, id), (2, 1), (3, 0x1000 + id)]), line].concat()));
        parts.push(message(
            5,
            &numbers(&[(1, id), (2, string(name)), (4, string("main.go")), (5, 10 * id)]),
        ));
    }
    parts.push(numbers(&[(9, (1_700_000_000 + second) * 1000 * MS), (10, 1000 * MS)]));
    parts.extend(strings.iter().map(|text| message(6, text.as_bytes())));
    parts.concat()
}

/// Two rounds of a CPU, a goroutine and a mutex profile. In the second, tenant `y` takes 400 ms
/// where it took 200, there are 30 goroutines for 10, and the delay is 5 ms for 2.
pub fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    for (round, ticks, waiting, delay) in [(0, 20, 10, 2), (10, 40, 30, 5)] {
        let cpu: [Sample<'_>; 4] = [
            ("main>parse", "thread=a,tenant=x", &[100, 1000 * MS]),
            ("main>parse", "thread=b,tenant=y", &[ticks, ticks * 10 * MS]),
            ("main>save", "thread=b,tenant=x", &[50, 500 * MS]),
            ("main>collect", "", &[30, 300 * MS]),
        ];
        let mutex = [("contentions", "count"), ("delay", "nanoseconds")];
        for file in [
            profile(round, CPU, &cpu),
            profile(round + 1, &[("goroutine", "count")], &[("main>wait", "", &[waiting])]),
            profile(round + 2, &mutex, &[("main>lock", "", &[1, delay * MS])]),
        ] {
            sandbox.write("profile", file);
            sandbox.run("ingest profile").ok();
        }
    }
    sandbox
}
