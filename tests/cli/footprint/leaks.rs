//! The query `leaks`.

use serde_json::json;

use super::inputs::{heaptrack, jemalloc, mark_as_dumps, with_events};
use super::leading;
use crate::support::Sandbox;

/// The live bytes of each owner in five runs. With 0, it is absent.
const OWNERS: [(&str, [u64; 5]); 8] = [
    ("steady", [100, 200, 300, 400, 500]),
    ("late", [0, 0, 0, 70, 90]),
    ("slow", [10, 20, 20, 20, 30]),
    ("level", [50, 50, 50, 50, 50]),
    ("filled", [10, 500, 900, 900, 900]),
    ("once", [10, 10, 10, 10, 800]),
    ("gap", [10, 20, 0, 30, 40]),
    ("freed", [10, 20, 30, 40, 0]),
];

pub fn five_runs() -> Sandbox {
    let events = [0, 1, 2, 3, 4].map(|run| {
        let present = OWNERS.iter().filter(|(_, live)| live[run] > 0);
        present.map(|(owner, live)| format!("+{owner}:{} ", live[run])).collect::<String>()
    });
    with_events(&events.each_ref().map(String::as_str))
}

#[test]
fn only_owners_that_keep_growing_are_listed() {
    let sandbox = five_runs();
    let growing = json!([
        ["steady", 100, 500, 400, 400.0, 5],
        ["late", 0, 90, 90, null, 5],
        ["slow", 10, 30, 20, 200.0, 5]
    ]);
    sandbox.run("query leaks").ok().without_warning();
    assert_eq!(leading(&sandbox, "query leaks", 6), growing);
    assert_eq!(leading(&sandbox, "query leaks --param min_bytes=91", 1), json!([["steady"]]));
    assert_eq!(
        leading(&sandbox, "query leaks --param share=75%", 1),
        json!([["steady"], ["late"], ["gap"], ["slow"]])
    );

    mark_as_dumps(&sandbox, "00000000000000aa", &[1, 2, 3, 4, 5]);
    assert_eq!(leading(&sandbox, "query leaks", 6), growing);
    mark_as_dumps(&sandbox, "00000000000000aa", &[5, 4, 3, 2, 1]);
    assert_eq!(sandbox.rows("query leaks"), json!([]));
}

#[test]
fn programs_and_processes_are_followed_apart() {
    let sandbox = Sandbox::new();
    for (program, live) in [("a", 10), ("b", 20), ("c", 30)] {
        sandbox.write(program, heaptrack(program, &format!("+f:{live}")));
    }
    sandbox.run("ingest a b c").ok();
    assert_eq!(sandbox.rows("query leaks"), json!([]));
    sandbox.run("query leaks").ok().says(&["no program has two runs", "top --measure live"]);

    let sandbox = with_events(&["+f:10", "+f:900", "+f:20", "+f:800", "+f:30", "+f:25"]);
    mark_as_dumps(&sandbox, "00000000000000aa", &[1, 3, 5]);
    mark_as_dumps(&sandbox, "00000000000000bb", &[2, 4, 6]);
    let rows = sandbox.rows("query leaks");
    assert_eq!(
        rows,
        json!([["f", 10, 30, 20, 200.0, 3, "app", "heaptrack", "00000000000000aa", null]])
    );
}

#[test]
fn two_runs_give_what_grew_and_a_warning() {
    let sandbox = with_events(&["+f:10 +g:10", "+f:15 +g:10"]);
    assert_eq!(leading(&sandbox, "query leaks", 4), json!([["f", 10, 15, 5]]));
    sandbox.run("query leaks").ok().says(&["two runs or dumps show a change", "at least three"]);
}

/// An owner, and the bytes that it holds in each run.
type Shape = (&'static str, fn(u64) -> u64);

/// Between 0 and 400, in no order.
fn noise(run: u64) -> u64 {
    run * run * 37 % 101 * 4
}

pub fn noisy_runs() -> Sandbox {
    let shapes: [Shape; 11] = [
        ("dipping", |run| 1000 * run + if run % 4 == 1 { 1000 } else { 3000 }),
        ("noisy", |run| 5000 + 50 * run + noise(run)),
        ("warmed_up", |run| if run == 0 { 10 } else { 90_000 + 100 * run + noise(run) }),
        ("sawtooth", |run| 100 * run + 300 * (run % 4)),
        ("after_burst", |run| if run == 0 { 9000 } else { 100 * run }),
        ("level", |run| 5000 + noise(run)),
        ("filled_early", |run| 1000 * run.min(6) + noise(run)),
        ("filled_late", |run| 1000 * run.min(15) + noise(run)),
        ("filled_slowly", |run| 100_000 - 100_000 / (run + 1).pow(2)),
        ("jumped", |run| if run < 21 { noise(run) } else { 9000 + noise(run) }),
        ("freed", |run| if run < 23 { 1000 * run } else { 10 }),
    ];
    let sandbox = Sandbox::new();
    for run in 0..24 {
        let events = shapes.map(|(owner, bytes)| format!("+{owner}:{} ", bytes(run)));
        sandbox.write(&format!("runs/{run:02}"), heaptrack("app", &events.concat()));
    }
    sandbox.run("ingest runs").ok();
    sandbox
}

#[test]
fn growth_is_found_by_its_trend() {
    let sandbox = noisy_runs();
    assert_eq!(
        leading(&sandbox, "query leaks", 1),
        json!([["warmed_up"], ["dipping"], ["sawtooth"], ["noisy"], ["after_burst"]])
    );
    assert_eq!(sandbox.rows("query leaks --param share=100%"), json!([]));
}

/// Dumps of one process by jemalloc, of one owner that holds so many samples of 512 KiB.
fn sampled(samples: &[u64], last_name: &str) -> serde_json::Value {
    let sandbox = Sandbox::new();
    for (number, count) in samples.iter().enumerate() {
        let reason = if number + 1 == samples.len() { last_name } else { "i0" };
        let counts = format!("t*: {count}: {}", 64 * count);
        let dump = jemalloc(1 << 19, 64).replace("t*: 1: 64", &counts);
        // The thread's name keeps equal dumps from being taken for repeats.
        let dump = dump.replacen("\n@", &format!("\n  t0: 0: 0 [0: 0] n{number}\n@"), 1);
        sandbox.write(&format!("dumps/jeprof.77.{number}.{reason}.heap"), dump);
    }
    sandbox.run("ingest dumps").ok();
    json!(Vec::from_iter(sandbox.rows("query leaks").as_array().unwrap().iter().map(|row| &row[5])))
}

#[test]
fn sampled_growth_must_pass_the_noise_of_sampling() {
    // A hundred samples vary by ten.
    assert_eq!(sampled(&[95, 99, 104, 110], "i0"), json!([]));
    assert_eq!(sampled(&[100, 150, 200, 250], "i0"), json!([4]));
    assert_eq!(sampled(&[1, 1, 2, 2, 2, 3, 4, 4, 5, 5], "i0"), json!([10]));
}

#[test]
fn growth_counts_although_it_is_freed_at_exit() {
    assert_eq!(sampled(&[100, 200, 300, 400, 1], "f"), json!([4]));
    assert_eq!(sampled(&[100, 200, 300, 400, 500], "f"), json!([5]));
    assert_eq!(sampled(&[100, 200, 300, 400, 1], "i0"), json!([]));
}

#[test]
fn the_rate_needs_times_that_are_the_runs_own() {
    let rate = |times: [&str; 4]| {
        let sandbox = Sandbox::new();
        for (time, live) in times.iter().zip([100, 200, 400, 700]) {
            sandbox.write("run", heaptrack("app", &format!("+f:{live}")));
            sandbox.run(format!("ingest run {time}").trim()).ok();
        }
        if times[0].is_empty() {
            let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
            db.execute("UPDATE run SET time = 3600 * run_id", []).unwrap();
        }
        let rows = sandbox.rows("query leaks");
        assert_eq!(rows[0][0], "f");
        rows[0][9].clone()
    };
    assert_eq!(rate(["--time @0", "--time @1800", "--time @5400", "--time @10800"]), 200);
    assert_eq!(rate(["--time @60"; 4]), json!(null));
    assert_eq!(rate([""; 4]), json!(null));
}

#[test]
fn an_empty_table_is_explained() {
    let sandbox = with_events(&["+f:10", "+f:30", "+f:30 @1", "+f:30 @2"]);
    sandbox.run("query leaks").ok().without_warning().says(&["no owner", "levelled off"]);
    assert!(!five_runs().run("query leaks").ok().stderr.contains("no owner"));
}
