//! The raw files in `counters/`, from runs of 5 and 100 rounds.

use serde_json::json;

use crate::support::{Sandbox, project_file};

fn stored(rounds: u32) -> Vec<u8> {
    std::fs::read(project_file(&format!("tests/cli/counters/{rounds}.profraw"))).unwrap()
}

const CALLS: &str = "SELECT run_id, total_count FROM counter_functions
                     WHERE function LIKE '%square%' ORDER BY 1";

#[test]
fn counts_and_values_follow_the_program() {
    let sandbox = Sandbox::new();
    sandbox.write("few", stored(5));
    sandbox.write("many", stored(100));
    sandbox.write("both", [stored(5), vec![0; 24], stored(100)].concat());
    sandbox.run("ingest few many both").ok().without_warning();
    assert_eq!(sandbox.sql(CALLS), json!([[1, 3], [2, 50], [3, 53]]));
    assert_eq!(
        sandbox.sql("SELECT DISTINCT kind, format, build_id FROM runs"),
        json!([["counter", "profraw v10", "0123456789abcdef"]])
    );
    let callee = "SELECT count FROM counter_targets WHERE function LIKE '%twice%' ORDER BY run_id";
    assert_eq!(sandbox.sql(callee), json!([[2], [50], [52]]));
}

#[test]
fn equal_files_of_one_ingest_are_runs_and_are_known_again() {
    let sandbox = Sandbox::new();
    for name in ["runs/a", "runs/b", "moved/x", "moved/y", "moved/z"] {
        sandbox.write(name, stored(5));
    }
    for (inputs, runs) in [("runs runs/a", 2), ("runs", 2), ("runs/b", 2), ("moved", 3)] {
        sandbox.run(&format!("ingest {inputs}")).ok();
        assert_eq!(sandbox.value("SELECT count(*) FROM runs"), runs, "{inputs}");
    }
}

#[test]
fn a_file_that_is_cut_at_any_length_is_named_with_its_place() {
    let sandbox = Sandbox::new();
    let whole = stored(5);
    for length in 0..whole.len() {
        sandbox.write(&format!("cut/{length}"), &whole[..length]);
    }
    sandbox.write("whole", &whole);
    let ran = sandbox.run("ingest cut whole").fails(&["the file is empty", "-disable-vp"]);
    assert_eq!(ran.stderr.matches("cannot ingest cut/").count(), whole.len());
    assert_eq!(ran.stderr.matches("at byte ").count(), whole.len() - 1);
    assert_eq!(sandbox.sql(CALLS), json!([[1, 3]]));
}

#[test]
fn damage_is_found_although_the_build_is_known() {
    let sandbox = Sandbox::new();
    sandbox.write("whole", stored(5));
    // A header of 16 words, an id of 2, and 4 records of 8 words, which 6 counters follow.
    let (record, counters) = (18 * 8, 50 * 8);
    for (at, word, cause) in [
        (8, 12, "version 12 is newer"),
        (8, 7, "LLVM 14 or later"),
        (24, u64::MAX, "the table of functions at byte 144"),
        (record, 1, "at byte 144, function 1 is not in the table of names"),
        (record + 16, 1 << 40, "at byte 144, function 1 has counters outside"),
        (record + 48, 0, "at byte 144, function 1 has no counters"),
        (counters + 8, u64::MAX, "at byte 408, a counter has the impossible value"),
        (counters + 6 * 8 + 8, 0, "a list of names cannot be inflated"),
    ] {
        let mut file = stored(100);
        file[at..at + 8].copy_from_slice(&word.to_le_bytes());
        sandbox.write("bad", file);
        sandbox.run("ingest --again whole bad").fails(&["cannot ingest bad", cause]);
    }
    assert_eq!(sandbox.sql("SELECT source, count(*) FROM runs GROUP BY 1"), json!([["whole", 8]]));
}

#[test]
fn no_changed_byte_is_a_crash() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    for at in 8..stored(5).len() {
        let mut file = stored(5);
        file[at] ^= random.u8(1..);
        sandbox.write(&format!("changed/{at}"), file);
    }
    let ran = sandbox.run("ingest changed").fails(&[]);
    let kept = sandbox.value("SELECT count(*) FROM runs").as_u64().unwrap() as usize;
    assert_eq!(kept + ran.stderr.matches("cannot ingest").count(), stored(5).len() - 8);
}
