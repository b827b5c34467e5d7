//! Damaged files, wrong binaries and senseless options get a clear error, and spoil nothing.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::raw::{Raw, word};

fn with_word(file: &[u8], at: usize, value: u64) -> Vec<u8> {
    [&file[..at], &value.to_le_bytes(), &file[at + 8..]].concat()
}

#[test]
fn a_bad_file_is_named_and_the_rest_of_the_batch_is_kept() {
    let sandbox = Sandbox::with_library();
    let good = sandbox.read("monday");
    // The header gives the offsets of the statistics table and the stack table.
    let blocks = word(&good, 32) as usize;
    let stacks = word(&good, 40) as usize;
    let compressed = zstd::encode_all(&good[..], 1).unwrap();
    let cases: [(Vec<u8>, &str); 16] = [
        (vec![], "is empty"),
        (good[..5].to_vec(), "needs 8 bytes"),
        (good[..1000].to_vec(), "only 1000 remain"),
        ([&good, &good[..100]].concat(), "only 100 remain"),
        ([&good[..], b"trailing text"].concat(), "not a dump"),
        (with_word(&good, 8, 9), "version 9"),
        (with_word(&good, 16, 0), "a dump of 0 bytes"),
        (with_word(&good, blocks, u64::MAX), "the statistics table"),
        (with_word(&good, blocks, 1), "more than its 1 entries"),
        (with_word(&good, blocks + 8, 999), "stack 999"),
        (with_word(&good, stacks + 16, 1 << 60), "a stack at byte"),
        (compressed[..compressed.len() / 2].to_vec(), "decompress"),
        (
            b"Recorded MIBs (incl. live on exit):\nMemory allocation stack id = 2\n".to_vec(),
            "print_text=1",
        ),
        (b"\x81rforpl\xff\x0a\0\0\0\0\0\0\0".to_vec(), "the header at byte 16"),
        (sandbox.read("library"), "--binary"),
        (b"Hello.\n".to_vec(), "no profile format"),
    ];
    for (index, (content, cause)) in cases.iter().enumerate() {
        sandbox.write("bad.raw", content);
        sandbox
            .run("ingest bad.raw tuesday --again --binary library")
            .fails(&["cannot ingest bad.raw", cause]);
        assert_eq!(
            sandbox.sql("SELECT source, count(*) FROM runs GROUP BY 1"),
            json!([["tuesday", index + 1]])
        );
    }
    sandbox.run("ingest nowhere --binary library").fails(&["nowhere", "No such file"]);
}

#[test]
fn damaged_profiles_never_crash() {
    let sandbox = Sandbox::with_library();
    let mut random = fastrand::Rng::with_seed(2);
    for index in 0..200 {
        let mut file = sandbox.read("monday");
        let at = 8 * random.usize(1..file.len() / 8);
        file = with_word(&file, at, [0, 1, 1 << 31, u64::MAX, random.u64(..)][index % 5]);
        sandbox.write(&format!("runs/{index}"), file);
    }
    sandbox.run("ingest runs --again --binary library").fails(&["Ingested"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM ingest_log"), 200);
    sandbox.run("export --indexed --memprof-full-schema --memprof-version 4 --runs all").ok();
}

#[test]
fn the_binary_must_be_the_profiled_one() {
    let sandbox = Sandbox::with_library();
    let mut other = Raw::parse(&sandbox.read("monday"));
    let real_id = hex::encode(&other.segments[40..60]);
    other.segments[40..60].fill(0xAB);
    sandbox.write("other", other.encode());
    sandbox.write("script", "#!/bin/sh\n");
    sandbox.write("cut", &sandbox.read("library")[..3000]);
    sandbox.run("ingest monday --binary script").fails(&["script", "ELF"]);
    sandbox.run("ingest monday --binary cut").fails(&["cut", "damaged"]);
    sandbox.run("ingest monday --binary gone").fails(&["gone", "No such file"]);
    assert!(!sandbox.path("memprof.db").exists());
    sandbox.run("ingest monday").fails(&["monday", &real_id, "--binary"]);
    sandbox.run("ingest other --binary library").fails(&["other", &real_id, &"ab".repeat(20)]);
    assert_eq!(
        sandbox.value("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM function)"),
        0
    );
}

#[test]
fn a_file_that_is_not_our_warehouse_is_left_alone() {
    let sandbox = Sandbox::with_library();
    let open = |name| rusqlite::Connection::open(sandbox.path(name)).unwrap();
    sandbox.write("notes", "My notes, which are not a database.");
    sandbox.write("byte", "x");
    open("theirs").execute_batch("CREATE TABLE t (x)").unwrap();
    sandbox.run("ingest monday --binary library --db newer").ok();
    open("newer").execute_batch("PRAGMA user_version = 999").unwrap();
    for (name, cause) in [
        ("notes", "not a memprof-db"),
        ("byte", "not a memprof-db"),
        ("theirs", "not a memprof-db"),
        ("newer", "version 999"),
    ] {
        let before = sandbox.read(name);
        for command in ["ingest tuesday --binary library", "runs", "export --indexed"] {
            sandbox.run(&format!("{command} --db {name}")).fails(&[name, cause]);
        }
        assert!(sandbox.read(name) == before, "{name} changed");
    }
    sandbox.run("runs --db absent").fails(&["no warehouse at absent"]);
    assert!(!sandbox.path("absent").exists());
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let sandbox = Sandbox::with_library();
    for (options, cause) in [
        ("--label branch", "KEY=VALUE"),
        ("--label build=7", "selector"),
        ("--label a=1 --label a=2", "both"),
        ("--time 01/02/2026", "not a time"),
    ] {
        sandbox.run(&format!("ingest monday --binary library {options}")).fails(&[cause]);
    }
}

#[test]
fn a_script_that_says_too_little_gets_the_command_to_use() {
    let sandbox = Sandbox::new();
    for (script, cause) in [
        ("     55d0c0a01150\n     55d0c0a01162\n", "in which files its addresses are"),
        ("app 71 12.000250: 250000 cpu-clock: \n\t 1150\n\t 27249\n\n", "stacks are offsets"),
        ("app 71 12.000250: 250000 cpu-clock: \n", "no sample with an address"),
    ] {
        sandbox.write("trace", script);
        sandbox.run("ingest trace").fails(&[cause, "perf script --show-mmap-events"]);
    }
    sandbox.write("trace", " 1 0x2/0x1/P\nPERF_RECORD_MMAP2 71/71: [0x40\n");
    sandbox.run("ingest trace").fails(&["line 2", "mmap event is damaged"]);
}
