//! What a released version stored opens whole. The archives in `tests/released/` never change.
//!
//! Each has `inputs/`, the warehouse and Parquet folder that were made of them, and another pair
//! from a real program, with the IR of that program after an edit.

use crate::support::{Sandbox, history, project_file};

#[test]
fn every_released_format_opens_whole() {
    let archives = Vec::from_iter(project_file("tests/released").read_dir().unwrap());
    assert!(!archives.is_empty());
    for archive in archives {
        let sandbox = Sandbox::new();
        let archive = std::fs::File::open(archive.unwrap().path()).unwrap();
        sandbox.write("archive.tar", zstd::decode_all(archive).unwrap());
        sandbox.sh("tar xf archive.tar; mv inputs/* .");
        history::ingest(&sandbox, "today.db", 1..=10);
        sandbox.run("ingest folder --db copied.db").ok();
        sandbox.run("ingest calls-folder --db calls-copied.db").ok();

        let expected = history::views(&sandbox, "--db today.db", &["ingest_log"]);
        for db in ["memprof.db", "copied.db"] {
            assert_eq!(history::views(&sandbox, &format!("--db {db}"), &["ingest_log"]), expected);
            for export in [
                "--yaml",
                "--extbinary --runs 7",
                "--extbinary --runs 8..9",
                "--extbinary --runs 10",
            ] {
                sandbox.run(&format!("export {export} --db {db} -o old")).ok();
                sandbox.run(&format!("export {export} --db today.db -o new")).ok();
                assert!(sandbox.read("old") == sandbox.read("new"), "{export} of {db}");
            }
            sandbox.run(&format!("ingest monday --again --binary library --db {db}")).ok();
            sandbox.run(&format!("verify --db {db}")).ok();
        }
        for db in ["calls.db", "calls-copied.db"] {
            let moved = sandbox.run(&format!("undrift --db {db} --to edited --min-matched 100"));
            assert!(moved.ok().without_warning().stdout.contains("paired"));
        }
    }
}
