//! `verify` finds each kind of damage.

use crate::support::{Sandbox, history};

fn findings(sandbox: &Sandbox) -> String {
    let ran = sandbox.run("verify --db damaged.db");
    assert_eq!(ran.status, Some(1), "{}", ran.stderr);
    ran.says(&["is damaged", "hint: "]).stdout
}

#[test]
fn a_sound_warehouse_passes_after_every_kind_of_change() {
    let sandbox = history::full();
    for change in
        ["runs", "wrappers add f _Z* load*", "prune --runs 1 --runs 5 --runs 8", "prune --runs all"]
    {
        sandbox.run(change).ok();
        assert_eq!(sandbox.run("verify").ok().says(&["is sound"]).stdout, "");
    }
}

/// Each statement that damages rows, with words that `verify` must then print.
const DAMAGES: &[(&str, &str)] = &[
    ("DELETE FROM call_stack WHERE stack_key = 1", "alloc_site that name a missing call_stack"),
    ("DELETE FROM run WHERE run_id = 7", "sample_record that name a missing run"),
    ("DELETE FROM alloc_site WHERE run_id = 4", "stacks that belong to no run"),
    ("UPDATE call_stack SET callsites = '[9999]' WHERE stack_key = 1", "unknown callsite"),
    ("UPDATE sample_context SET callers = '[9999]' WHERE context_key = 1", "run 7 cannot be read"),
    ("UPDATE sample_context SET owner_key = 1", "sample contexts whose owner"),
    ("UPDATE call_stack SET stack_id = '0123456789abcdef' WHERE stack_key = 1", "whose stack id"),
    ("UPDATE call_stack SET context_id = 5", "run 2 whose context id"),
    ("UPDATE site_detail SET has_other_context = 1", "run 2 whose context id"),
    ("DELETE FROM site_detail WHERE detail_key = 1", "name a missing site_detail"),
    ("UPDATE frame SET column_number = 999 WHERE frame_key = 1", "callsites whose id"),
    (
        "UPDATE function SET linkage_name = 'x' WHERE name = 'main'",
        "GUID is not that of their name: 1",
    ),
    ("UPDATE sample_frame SET line_offset = 999 WHERE frame_key = 1", "run 7 whose context id"),
    ("UPDATE call_stack SET path_id = 5", "leaf, owner or path"),
    ("UPDATE call_stack SET owner_frame_key = NULL", "leaf, owner or path"),
    ("UPDATE sample_context SET path_id = 5", "sample contexts whose"),
    ("UPDATE call_stack SET owner_key = NULL", "leaf, owner or path"),
    ("UPDATE function SET is_wrapper = 1 WHERE name = 'main'", "patterns class otherwise: 1"),
    (
        "UPDATE alloc_site SET total_size = total_size + 1 WHERE run_id = 3",
        "heap_total that are not the sums of run 3",
    ),
    (
        "UPDATE function_cost SET owned_bytes = 1 WHERE run_id = 1",
        "function_cost that are not the sums of run 1",
    ),
    ("UPDATE site_detail SET max_lifetime = max_lifetime + 1", "statistics of run 2"),
    ("UPDATE site_detail SET alloc_cpu_id = NULL", "statistics of run 1"),
    ("UPDATE access_histogram SET counts = '[1]'", "statistics of run 3"),
    ("UPDATE sample_line SET samples = samples + 1 WHERE run_id = 7", "statistics of run 7"),
    ("UPDATE data_access SET access_count = access_count + 1", "statistics of run 4"),
    ("DELETE FROM declared_callee", "statistics of run 4"),
    ("DELETE FROM declared_call WHERE run_id = 4", "run 4, or its calls"),
    ("UPDATE run_callsite SET first_caller = NULL WHERE run_id = 1", "run 1, or its calls"),
    ("UPDATE sample_run SET is_partial = 1 - is_partial WHERE run_id = 7", "statistics of run 7"),
    ("DELETE FROM sample_target WHERE run_id = 7", "statistics of run 7"),
    ("DELETE FROM heap_total WHERE run_id = 6", "heap_total that are not the sums of run 6: 1"),
    ("UPDATE sample_record SET total = total + 1 WHERE run_id = 8", "run 8 whose own samples"),
    (
        "UPDATE sample_run SET samples = 1 WHERE run_id = 9",
        "sample_run that are not the sums of run 9",
    ),
    ("DELETE FROM sample_cost WHERE run_id = 7", "sample_cost that are not the sums of run 7"),
];

#[test]
fn damaged_rows_are_found() {
    assert_found(&history::full(), DAMAGES);
}

#[track_caller]
pub fn assert_found(sandbox: &Sandbox, damages: &[(&str, &str)]) {
    for (damage, finding) in damages {
        sandbox.write("damaged.db", sandbox.read("memprof.db"));
        let db = rusqlite::Connection::open(sandbox.path("damaged.db")).unwrap();
        db.execute_batch(&format!("PRAGMA foreign_keys = OFF; {damage}")).unwrap();
        assert!(db.changes() > 0, "{damage} changes nothing");
        drop(db);
        let found = findings(sandbox);
        assert!(found.contains(finding), "{damage} gave:\n{found}");
    }
}

#[test]
fn damaged_pages_are_found() {
    const PAGE: usize = 16_384;
    let sandbox = history::full();
    let sound = sandbox.read("memprof.db");
    let mut overwritten = sound.clone();
    overwritten[10 * PAGE..11 * PAGE].fill(0xAB);
    for damaged in [&overwritten[..], &sound[..sound.len() / 2]] {
        sandbox.write("damaged.db", damaged);
        assert_ne!(findings(&sandbox), "");
    }
}
