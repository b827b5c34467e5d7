//! Expected sizes follow from `library.cpp`, run with 64 books and 10 or 500 searches.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::raw::Raw;

pub const COVERS: u64 = 64 * 4096;
/// A vector of 8-byte pointers that doubles up to 64 of them.
const PER_SEARCH: u64 = 8 * (1 + 2 + 4 + 8 + 16 + 32 + 64);

fn owned_by(sandbox: &Sandbox, owner: &str) -> serde_json::Value {
    sandbox.sql(&format!(
        "SELECT run_id, sum(total_size) FROM alloc_sites WHERE owner LIKE '{owner}(%' GROUP BY 1"
    ))
}

#[test]
fn allocations_go_to_their_owners_once() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday tuesday --binary library").ok().without_warning().says(&[
        "2 runs",
        "already known",
        "unresolved",
    ]);
    assert_eq!(owned_by(&sandbox, "load_cover"), json!([[1, COVERS], [2, COVERS]]));
    assert_eq!(owned_by(&sandbox, "search"), json!([[1, 10 * PER_SEARCH], [2, 500 * PER_SEARCH]]));
    assert_eq!(
        owned_by(&sandbox, "copy_title"),
        json!([[1, 48 * (64 + 10)], [2, 48 * (64 + 500)]])
    );
    let leaf = sandbox.sql(
        "SELECT DISTINCT function LIKE 'std::%allocate(%', allocator FROM alloc_sites \
         WHERE owner LIKE 'search(%'",
    );
    assert_eq!(leaf, json!([[1, "operator new(unsigned long)"]]));
    let recursive = "SELECT self_bytes, inclusive_bytes, inclusive_allocs FROM function_costs \
        WHERE run_id = 1 AND function = 'print_receipt(int)'";
    assert_eq!(sandbox.sql(recursive), json!([[3 * 100, 3 * 100, 3]]));
}

#[test]
fn a_stack_is_stored_once() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    let stacks = sandbox.value("SELECT count(*) FROM call_stack");
    sandbox
        .run("ingest tuesday --binary library")
        .ok()
        .says(&["100% of their stacks already known"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM call_stack"), stacks);
}

#[test]
fn files_come_from_folders_pipes_and_zstd() {
    let sandbox = Sandbox::with_library();
    sandbox.write("runs/b/late.zst", zstd::encode_all(&sandbox.read("tuesday")[..], 1).unwrap());
    sandbox.write("runs/a", sandbox.read("monday"));
    sandbox.write("runs/notes.txt", "Nightly runs.\n");
    sandbox.write("runs/.gitkeep", "");
    sandbox.run("ingest runs --binary library").ok().says(&["skipped runs/notes.txt"]);
    sandbox
        .run_args(
            &["ingest", "-", "--again", "--profiled-binary", "library"],
            &sandbox.read("tuesday"),
        )
        .ok();
    assert_eq!(
        sandbox.sql("SELECT run_id, source FROM runs"),
        json!([[1, "runs/a"], [2, "runs/b/late.zst"], [3, "-"]])
    );
    assert_eq!(owned_by(&sandbox, "search")[1], json!([2, 500 * PER_SEARCH]));
}

#[test]
fn known_content_is_skipped_and_logged() {
    let sandbox = Sandbox::with_library();
    sandbox.write("copy.zst", zstd::encode_all(&sandbox.read("monday")[..], 1).unwrap());
    sandbox
        .run("ingest monday copy.zst --binary library")
        .ok()
        .says(&["copy.zst, which is already run 1"]);
    sandbox.run("ingest monday").ok().says(&["already run 1"]);
    let log = sandbox.sql("SELECT job_id, outcome, run_id, finished IS NOT NULL FROM ingest_log");
    assert_eq!(log, json!([[1, "stored", 1, 1], [1, "known", 1, 1], [2, "known", 1, 1]]));
}

#[test]
fn every_version_keeps_its_histograms_over_several_dumps() {
    for (version, stored, counts) in [
        (3, vec![], json!([])),
        (4, vec![8780, 0], json!([[0, 17560], [8, 0]])),
        (5, vec![0x2893, 0, 0xFFF], json!([[0, 17560], [8, 0], [16, 8190]])),
    ] {
        let sandbox = Sandbox::with_library();
        let mut raw = Raw { version, ..Raw::parse(&sandbox.read("monday")).only(COVERS) };
        raw.contexts[0].histogram = stored;
        sandbox.write("twice", raw.encode().repeat(2));
        sandbox.run("ingest twice --histograms --binary library").ok();
        assert_eq!(
            sandbox.sql("SELECT alloc_count, total_size, max_size FROM alloc_sites"),
            json!([[128, 2 * COVERS, 4096]])
        );
        assert_eq!(sandbox.sql("SELECT byte_offset, access_count FROM access_histograms"), counts);
    }
}

#[test]
fn a_stack_without_frames_still_counts() {
    let sandbox = Sandbox::with_library();
    let mut raw = Raw::parse(&sandbox.read("monday")).only(COVERS);
    raw.contexts[0].addresses.truncate(1);
    sandbox.write("bare", raw.encode());
    sandbox.run("ingest bare --binary library").ok();
    assert_eq!(
        sandbox.sql("SELECT total_size, function, context_id FROM alloc_sites"),
        json!([[COVERS, null, null]])
    );
    sandbox.run("export --indexed").ok().says(&["gives no hints"]);
}

#[test]
fn side_by_side_ingests_store_each_file_once() {
    let sandbox = Sandbox::with_library();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| sandbox.run("ingest monday tuesday --binary library").ok());
        }
    });
    assert_eq!(sandbox.sql("SELECT source FROM runs"), json!([["monday"], ["tuesday"]]));
}

#[test]
fn the_demo_does_the_whole_job_and_spares_real_history() {
    let sandbox = Sandbox::with_library();
    for _ in 0..2 {
        let shown = sandbox.run("demo").ok().without_warning().stdout;
        assert!(
            shown.contains("$ memprof-db export --indexed")
                && shown.contains("main > search")
                && shown.contains(&(2 * COVERS).to_string())
        );
    }
    assert!(sandbox.read("memprof-demo/library.memprofdata").starts_with(b"\xfflprofi\x81"));
    sandbox.run("ingest monday --binary library --db real.db").ok();
    assert!(sandbox.run("--db real.db demo").ok().stdout.contains("--db memprof-demo/demo.db"));
    assert_eq!(sandbox.rows("runs --db real.db").as_array().unwrap().len(), 1);
}
