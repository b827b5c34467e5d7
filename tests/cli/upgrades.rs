//! Warehouses of older schemas.

use rusqlite::Connection;
use serde_json::json;

use crate::support::{Sandbox, history, project_file};

fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    let archive = std::fs::File::open(project_file("tests/released/1.tar.zst")).unwrap();
    sandbox.write("archive.tar", zstd::decode_all(archive).unwrap());
    sandbox.sh("tar xf archive.tar; mv inputs/* .");
    sandbox
}

fn change(sandbox: &Sandbox, sql: &str) {
    Connection::open(sandbox.path("memprof.db")).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn a_stored_password_is_erased_or_at_least_hidden() {
    let sandbox = released();
    change(
        &sandbox,
        "UPDATE ingest_input SET message = 'debuginfod at https://me:hunter2@example.org/x?key=hunter2 answered 404' WHERE job_id = 1",
    );
    let query = ["sql", "--format", "csv", "SELECT message FROM ingest_log WHERE job_id = 1"];
    let expected = "message\ndebuginfod at https://example.org/x answered 404\n";
    sandbox.sh("chmod 444 memprof.db");
    assert_eq!(sandbox.run_unprivileged(&query).ok().stdout, expected);
    sandbox.sh("chmod 644 memprof.db");
    assert_eq!(sandbox.run_args(&query, b"").ok().stdout, expected);
    assert!(!sandbox.read("memprof.db").windows(7).any(|bytes| bytes == b"hunter2"));
}

#[test]
fn a_read_only_one_opens_whole_and_stays_as_it_is() {
    let sandbox = released();
    sandbox.sh("cp memprof.db old.db; chmod 444 old.db");
    let before = sandbox.read("old.db");
    // This upgrades memprof.db, and leaves a script that reads every view.
    history::views(&sandbox, "", &[]);
    for line in [
        "sql --format csv --file views.sql",
        "export --yaml",
        "export --text --runs 7",
        "export --folded --runs 1..6",
        "top --runs 1..2",
        "hints",
        "verify",
    ] {
        let args = Vec::from_iter(line.split(' ').chain(["--db", "old.db"]));
        let found = sandbox.run_unprivileged(&args).ok().stdout;
        let expected = sandbox.run(line).ok().stdout;
        let lines = |text: &str| text.lines().count();
        assert_eq!(lines(&found), lines(&expected), "{line}");
        if line.starts_with("export") {
            assert_eq!(found, expected, "{line}");
        }
    }
    assert!(sandbox.read("old.db") == before);
}

#[test]
fn names_are_derived_anew_on_opening_or_else_by_the_next_ingest() {
    let name = "SELECT function FROM functions WHERE linkage_name = '_Z10load_coverv'";
    for (contexts, on_opening) in [("contexts", "load_cover()"), ("1000001", "misread()")] {
        let sandbox = released();
        change(
            &sandbox,
            "UPDATE function SET name = 'misread()' WHERE linkage_name = '_Z10load_coverv'",
        );
        change(&sandbox, &format!("UPDATE heap_total SET contexts = {contexts} WHERE run_id = 1"));
        assert_eq!(sandbox.value(name), json!(on_opening));
        sandbox.run("ingest typed").ok();
        assert_eq!(sandbox.value(name), json!("load_cover()"));
        sandbox.run("verify").ok();
    }
}
