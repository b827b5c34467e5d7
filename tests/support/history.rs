//! A warehouse with something in every view.

use super::raw::Raw;
use super::samples::{Shape, generate};
use super::{Sandbox, heap_yaml};

/// Heap runs 1 to 6, and sample runs 7 to 10, of which 8 and 9 have contexts.
pub const FILES: [&str; 10] = [
    "monday", "tuesday", "touched", "typed", "huge", "cold", "nested", "first", "second", "hashed",
];

pub fn files() -> Sandbox {
    let sandbox = Sandbox::with_library();
    let mut raw = Raw::parse(&sandbox.read("monday")).only(48 * 64);
    raw.contexts[0].histogram = vec![5, 0, 0, 1, 0, 9];
    sandbox.write("touched", raw.encode());
    sandbox.write("typed", include_str!("../cli/typed.yaml"));
    let site = |size: u64, density| {
        format!(
            "AllocCount: 1, TotalSize: {size}, TotalAccessCount: 0, TotalLifetime: 300000, TotalLifetimeAccessDensity: {density}"
        )
    };
    sandbox.write(
        "huge",
        heap_yaml(&[("main>f", &site(u64::MAX - 1, 900)), ("main>g>f", &site(1 << 62, 0))]),
    );
    sandbox.write("cold", heap_yaml(&[("main>f", &site(7, 0)), ("main>g>f", &site(3 << 61, 0))]));
    sandbox.write("nested", include_str!("../cli/nested.proftext"));
    let shape = Shape {
        has_contexts: true,
        has_probes: true,
        is_erratic: true,
        records: 30,
        functions: 3,
        depth: 3,
    };
    sandbox.write("first", generate(1, shape));
    sandbox.write("second", generate(2, shape));
    sandbox.write("plain", "main:5:1\n 1: _Z10load_coverv:2\nsecret:1:1\n");
    sandbox
        .sh("echo main >symbols; $MEMPROF merge plain --use-md5 --prof-sym-list symbols -o hashed");
    sandbox
}

/// Gives each of these runs a time and a label of its own.
pub fn ingest(sandbox: &Sandbox, db: &str, runs: impl IntoIterator<Item = usize>) {
    for run in runs {
        sandbox
            .run(&format!(
                "ingest {} --db {db} --histograms --binary library --time 2026-01-{run:02} --label host={}",
                FILES[run - 1],
                run % 2
            ))
            .ok();
    }
}

pub fn full() -> Sandbox {
    let sandbox = files();
    ingest(&sandbox, "memprof.db", 1..=10);
    sandbox
}

/// Every public view's columns and rows, the latter sorted.
pub fn views(sandbox: &Sandbox, options: &str, without: &[&str]) -> Vec<(String, Vec<String>)> {
    let listed = sandbox.rows("sql .schema");
    let names: Vec<&str> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[0].as_str().unwrap())
        .filter(|name| !without.contains(name))
        .collect();
    sandbox.write(
        "views.sql",
        names.iter().map(|name| format!("SELECT * FROM {name};")).collect::<String>(),
    );
    let results = sandbox.run(&format!("sql --file views.sql --format csv {options}")).ok().stdout;
    let sorted = results.split("\n\n").map(|result| {
        let mut lines: Vec<String> = result.lines().map(str::to_owned).collect();
        lines[1..].sort();
        lines
    });
    names.into_iter().map(str::to_owned).zip(sorted).collect()
}
