//! Runs of schema 7 get what their sources and labels tell.

use super::*;

/// The second release's warehouse, after `change`. Its heap runs 1 to 3 have one build, and
/// 349,884, 871,244 and 3,072 bytes.
fn released(change: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.unpack_release(2, "");
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    db.execute_batch(change).unwrap();
    sandbox
}

#[test]
fn the_runs_of_one_call_of_record_become_a_recording() {
    let sandbox = released(
        "UPDATE run SET profiler = 'dhat', program = 'unit-0123456789abcdef',
           source = '/tmp/memprof-db-' || iif(run_id < 3, 'aB3dE6', 'zzzzzz') || '/dhat.7' || run_id
         WHERE run_id <= 3;
         INSERT INTO label VALUES (3, 'cut_short', 'yes')",
    );
    let facts = "SELECT recording_id, pid, program, executable, unwinder, is_cut_short, command
                 FROM runs WHERE run_id <= 3";
    let file = "unit-0123456789abcdef";
    assert_eq!(
        sandbox.sql(facts),
        json!([
            [1, 71, "unit", file, "dwarf", null, null],
            [1, 72, "unit", file, "dwarf", null, null],
            [3, 73, "unit", file, "dwarf", 1, null]
        ])
    );
}

#[test]
fn runs_that_were_wrongly_taken_for_one_process_part() {
    let dumps = "UPDATE run SET process = 'aa', dump_order = run_id WHERE run_id <= 3";
    let superseded = "SELECT run_id FROM runs WHERE is_superseded";
    for (change, expected) in [
        ("profiler = 'gperftools', build_id = iif(run_id = 3, 'ff', build_id)", json!([[1]])),
        // The totals fall from run 2 to run 3.
        ("profiler = 'go'", json!([])),
        // Run 3 has the lowest totals and the highest number.
        (
            "profiler = 'jemalloc', source = 'a.7.' || run_id || '.m0.heap',
             dump_order = (run_id % 3 << 20) + run_id",
            json!([[1], [2]]),
        ),
    ] {
        let sandbox = released(&format!("{dumps}; UPDATE run SET {change} WHERE run_id <= 3"));
        assert_eq!(sandbox.sql(superseded), expected, "{change}");
    }
}
