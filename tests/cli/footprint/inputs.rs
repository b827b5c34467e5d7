//! Small runs of other profilers, whose figures are known by arithmetic.

use std::fmt::Write;

use indexmap::IndexSet;

use crate::support::Sandbox;

/// A heaptrack file. An event is `+f:100` or `-f:100`, for a block of 100 bytes that `main` gets
/// through `f`, or `@10` for the time in milliseconds.
pub fn heaptrack(program: &str, events: &str) -> String {
    let mut file = format!("v 10400 3\nX {program}\n");
    for text in [&format!("/absent/{program}"), "main"] {
        writeln!(file, "s {:x} {text}", text.len()).unwrap();
    }
    file += "i 1000 1 2\nt 1 0\n";
    let mut kinds = IndexSet::new();
    for event in events.split_whitespace() {
        let (sign, rest) = event.split_at(1);
        if sign == "@" {
            writeln!(file, "c {:x}", rest.parse::<u64>().unwrap()).unwrap();
            continue;
        }
        let (kind, is_new) = kinds.insert_full(rest);
        if is_new {
            let (function, size) = rest.split_once(':').unwrap();
            let node = kind + 2;
            writeln!(file, "s {:x} {function}", function.len()).unwrap();
            writeln!(file, "i {:x} 1 {:x}\nt {node:x} 1", 0x1000 * node, kind + 3).unwrap();
            writeln!(file, "a {:x} {node:x}", size.parse::<u64>().unwrap()).unwrap();
        }
        writeln!(file, "{sign} {kind:x}").unwrap();
    }
    // As at the end of a process.
    file + "R 1\n# strings: 0\n"
}

/// A jemalloc dump with one stack of one live block, or with none for 0 bytes.
pub fn jemalloc(period: u64, live: u64) -> String {
    let blocks = u64::from(live > 0);
    let counts = format!("  t*: {blocks}: {live} [0: 0]\n");
    let stack = if live > 0 { format!("@ 0x401234 0x401567\n{counts}") } else { String::new() };
    format!(
        "heap_v2/{period}\n{counts}{stack}\nMAPPED_LIBRARIES:\n\
         00400000-00402000 r-xp 00000000 08:01 7 /absent/app\n\
         7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0 [vdso]\n"
    )
}

/// Adds a heaptrack run of the program `app` for each list of events.
pub fn ingest(sandbox: &Sandbox, runs: &[&str]) {
    for events in runs {
        sandbox.write("recorded", heaptrack("app", events));
        sandbox.run("ingest recorded --again").ok();
    }
}

pub fn with_events(runs: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    ingest(&sandbox, runs);
    sandbox
}

/// Makes these runs the dumps of a process, in this order. No profiler that writes several dumps
/// names functions in them, so that real ones would need a binary to have owners.
pub fn mark_as_dumps(sandbox: &Sandbox, process: &str, run_ids: &[i64]) {
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    for (order, run_id) in (0..).zip(run_ids) {
        let sql = "UPDATE run SET process = ?1, recording = ?1, dump_order = ?2 WHERE run_id = ?3";
        assert_eq!(db.execute(sql, (process, order, run_id)).unwrap(), 1);
    }
}

/// | run | f: peak, live | g: peak, live | t: temporary |
/// |-----|---------------|---------------|--------------|
/// | 1   | 1000, 100     | 600, 600      | 2            |
/// | 2   | 3000, 300     | absent        | 1            |
/// | 3   | 2000, 200     | 301, 301      | absent       |
pub const THREE_RUNS: [&str; 3] = [
    "+t:8 -t:8 +t:8 -t:8 @5 +f:900 +f:100 +g:600 @10 -f:900 @20",
    "+t:8 -t:8 @5 +f:2700 +f:300 @10 -f:2700 @20",
    "+f:1800 +f:200 +g:301 @10 -f:1800 @20",
];
