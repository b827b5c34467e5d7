//! Which dumps are of one process, and in which order.

use std::time::{Duration, UNIX_EPOCH};

use super::*;

const RANDOM_VDSO: &str = "7f3a5c815000-7f3a5c817000";
const FIXED_VDSO: &str = "7ffff7fc8000-7ffff7fca000";

fn map(vdso: &str) -> String {
    format!(
        "\nMAPPED_LIBRARIES:\n00400000-00402000 r-xp 00000000 08:01 7 /absent/app\n\
         {vdso} r-xp 00000000 00:00 0 [vdso]\n7ffffffde000-7ffffffff000 rw-p 00000000 00:00 0 [stack]\n"
    )
}

fn gperftools(vdso: &str, allocated: u64, live: u64) -> String {
    let counts = format!("1: {live} [1: {allocated}] @");
    format!("heap profile: {counts} heapprofile\n{counts} 0x401234\n{}", map(vdso))
}

fn jemalloc(allocated: u64, live: u64) -> String {
    let counts = format!("  t*: 1: {live} [1: {allocated}]\n");
    format!("heap_v2/1\n{counts}@ 0x401234\n{counts}{}", map(RANDOM_VDSO))
}

fn ingested(files: &[(&str, String)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, content) in files {
        sandbox.write(name, content);
        sandbox.run(&format!("ingest {name}")).ok();
    }
    sandbox
}

fn recordings(sandbox: &Sandbox) -> Value {
    sandbox
        .sql("SELECT recording_id FROM runs")
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[0].clone())
        .collect()
}

#[test]
fn a_second_process_that_looks_alike_is_told_by_its_numbers_and_totals() {
    let dump = |allocated| gperftools(FIXED_VDSO, allocated, 1024);
    let sandbox = ingested(&[
        ("run.0001.heap", dump(2000)),
        ("run.0002.heap", dump(3000)),
        ("run.0001.heap", dump(2500)),
        ("run.0002.heap", dump(4000)),
        ("run.0003.heap", dump(1500)),
    ]);
    assert_eq!(recordings(&sandbox), json!([1, 1, 3, 3, 5]));
    assert_eq!(column(&sandbox, "top --runs all", 1), json!([3000 + 4000 + 1500]));
}

#[test]
fn a_dump_that_arrives_late_must_fit_between_its_neighbours() {
    let dump = |allocated| gperftools(FIXED_VDSO, allocated, 1024);
    for (allocated, recording) in [(2500, 5), (3500, 1), (4500, 5)] {
        let sandbox = ingested(&[
            ("run.0005.heap", dump(5000)),
            ("run.0002.heap", dump(3000)),
            ("run.0004.heap", dump(4000)),
            ("run.0001.heap", dump(2000)),
            ("run.0003.heap", dump(allocated)),
        ]);
        assert_eq!(recordings(&sandbox), json!([1, 1, 1, 1, recording]), "{allocated}");
    }
}

#[test]
fn forked_workers_are_told_by_their_prefixes() {
    let dump = |allocated| gperftools(RANDOM_VDSO, allocated, 1024);
    let sandbox = ingested(&[
        ("run_11.0001.heap", dump(2000)),
        ("run_12.0002.heap", dump(3000)),
        ("run_11.0002.heap", dump(4000)),
    ]);
    assert_eq!(recordings(&sandbox), json!([1, 2, 1]));
}

#[test]
fn jemalloc_s_numbers_give_the_order_also_after_a_reset() {
    let sandbox = ingested(&[
        ("a.4026531836.7.10.f.heap", jemalloc(2048, 1024)),
        ("a.4026531836.7.9.m0.heap", jemalloc(65536, 4096)),
    ]);
    assert_eq!(column(&sandbox, "top --measure live --runs latest", 1), json!([1024]));
    assert_eq!(sandbox.sql("SELECT DISTINCT pid FROM runs"), json!([[7]]));
    // Between two dumps of a process, live bytes are what is compared.
    assert_eq!(column(&sandbox, "diff 2 1", 3), json!([1024 - 4096]));
}

#[test]
fn a_dump_has_the_time_of_its_file_unless_the_user_gives_one() {
    let sandbox = Sandbox::new();
    for (name, second, allocated) in [("a.heap", 7200, 4096), ("b.heap", 3600, 2048)] {
        sandbox.write(name, jemalloc(allocated, 1024));
        let file = std::fs::File::open(sandbox.path(name)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }
    sandbox.run("ingest a.heap b.heap").ok();
    sandbox.write("c.heap", jemalloc(8192, 1024));
    sandbox.run("ingest c.heap --time 1970-01-02").ok();
    assert_eq!(column(&sandbox, "trend", 2), json!([2048, 4096, 8192]));
    let times = ["1970-01-01T01:00:00Z", "1970-01-01T02:00:00Z", "1970-01-02T00:00:00Z"];
    assert_eq!(column(&sandbox, "trend", 1), json!(times));
    assert_eq!(recordings(&sandbox), json!([1, 1, 1]));
}
