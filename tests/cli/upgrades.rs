//! Warehouses of older schemas.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Instant;

use rusqlite::Connection;
use serde_json::json;

use crate::support::server::Server;
use crate::support::{PROGRAM, Sandbox, finish, history, project_file};

const MISREAD_A_NAME: &str =
    "UPDATE function SET name = 'misread()' WHERE linkage_name = '_Z10load_coverv'";
const THAT_NAME: &str = "SELECT function FROM functions WHERE linkage_name = '_Z10load_coverv'";

pub fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.unpack_release(1, "");
    sandbox.sh("mv inputs/* .");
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
        "UPDATE ingest_input
         SET message = 'debuginfod at https://me:hunter2@example.org/x?key=hunter2 answered 404'
         WHERE job_id = 1",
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
        assert_eq!(found, sandbox.run(line).ok().stdout, "{line}");
    }
    let change = ["label", "add", "k=v", "--runs", "1", "--db", "old.db"];
    sandbox.run_unprivileged(&change).fails(&["old.db or its folder is read-only"]);
    assert!(sandbox.read("old.db") == before);
}

#[test]
fn the_copy_of_a_read_only_one_is_removed_and_needs_no_tmpdir() {
    let sandbox = released();
    let expected = sandbox.sh("cp memprof.db new.db; $MEMPROF top --runs 1 --db new.db").stdout;
    sandbox.sh("chmod 444 memprof.db; mkdir -m 777 tmp");
    for tmpdir in ["tmp", "no-such-folder"] {
        let mut top = sandbox.unprivileged();
        top.args(["top", "--runs", "1"]).env("TMPDIR", tmpdir);
        assert_eq!(finish(&mut top, b"").ok().stdout, expected, "{tmpdir}");
    }
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn the_explorer_copies_a_read_only_one_again_only_when_it_has_changed() {
    let sandbox = released();
    sandbox.sh("cp memprof.db other.db; chmod 444 memprof.db; mkdir -m 777 tmp");
    let server = Server::of(sandbox.unprivileged().arg("serve").env("TMPDIR", "tmp"));
    let copies = || sandbox.sh("ls -A tmp").stdout;
    let labels = || {
        let question = json!({ "sql": "SELECT value FROM run_labels WHERE key = 'added'" });
        server.ask("sql", question).to_string()
    };
    let first_copy = copies();
    assert_eq!(first_copy.lines().count(), 1);
    assert!(!labels().contains("meanwhile"));
    assert_eq!(copies(), first_copy);

    let other = Connection::open(sandbox.path("other.db")).unwrap();
    other.execute_batch("INSERT INTO label VALUES (1, 'added', 'meanwhile')").unwrap();
    drop(other);
    sandbox.sh("chmod 444 other.db; mv -f other.db memprof.db");
    assert!(labels().contains("meanwhile"));
    assert_eq!(copies().lines().count(), 1);
}

#[test]
fn names_are_derived_anew_on_opening() {
    let sandbox = released();
    change(&sandbox, MISREAD_A_NAME);
    assert_eq!(sandbox.value(THAT_NAME), json!("load_cover()"));
    sandbox.run("verify").ok();
}

fn column<T: rusqlite::types::FromSql>(sandbox: &Sandbox, sql: &str) -> Vec<T> {
    let db = Connection::open(sandbox.path("memprof.db")).unwrap();
    let mut select = db.prepare(sql).unwrap();
    select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// The version, every definition, and the rows that an upgrade changes, as SQLite alone sees them.
fn stored_state(sandbox: &Sandbox) -> Vec<String> {
    let sql = "SELECT 'version ' || user_version FROM pragma_user_version
               UNION ALL SELECT sql FROM sqlite_schema WHERE sql NOT NULL
               UNION ALL SELECT 'function ' || name FROM function
               ORDER BY 1";
    column(sandbox, sql)
}

#[test]
fn a_killed_upgrade_leaves_the_old_schema_or_the_new() {
    let sandbox = released();
    change(&sandbox, MISREAD_A_NAME);
    let old_file = sandbox.read("memprof.db");
    let old_state = stored_state(&sandbox);
    let began = Instant::now();
    sandbox.run("runs").ok();
    let duration = began.elapsed();
    let new_state = stored_state(&sandbox);
    assert!(old_state.contains(&"version 2".to_owned()) && new_state != old_state);

    let moments: usize = std::env::var("KILL_MOMENTS").map_or(20, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(13);
    let mut killed = 0;
    for _ in 0..moments {
        sandbox.write("memprof.db", &old_file);
        let mut command = sandbox.command(PROGRAM);
        command.arg("runs").stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        std::thread::sleep(duration.mul_f64(random.f64()));
        child.kill().unwrap();
        if child.wait().unwrap().signal().is_some() {
            killed += 1;
        }
        let state = stored_state(&sandbox);
        assert!(state == old_state || state == new_state, "{state:?}");
        sandbox.run("verify").ok();
        assert_eq!(stored_state(&sandbox), new_state);
    }
    assert!(killed > 0);
}

#[test]
fn processes_that_open_it_at_once_upgrade_it_once() {
    let alone = released();
    alone.run("runs").ok();
    let sandbox = released();
    let commands = ["runs", "verify", "export --yaml", "label add a=b --runs 1"];
    std::thread::scope(|scope| {
        for line in commands.repeat(2) {
            scope.spawn(|| sandbox.run(line).ok());
        }
    });
    assert_eq!(stored_state(&sandbox), stored_state(&alone));
}

/// The beginning of each statement in `text` that inserts without a list of columns.
fn inserts_without_columns(text: &str) -> Vec<&str> {
    let insert = r"\b(?:INSERT(?: OR \w+)?|REPLACE)\s+INTO\s+[^\s(]+[\s\\]*(\(?)\w*";
    let inserts = regex_lite::Regex::new(insert).unwrap();
    let unnamed = inserts.captures_iter(text).filter(|found| found[1].is_empty());
    unnamed.map(|found| found.get(0).unwrap().as_str()).collect()
}

/// Otherwise a migration that adds a column would break it.
#[test]
fn every_insert_names_its_columns() {
    let example = "INSERT INTO a (b) VALUES (1); REPLACE INTO {c}\n VALUES (2)";
    assert_eq!(inserts_without_columns(example), ["REPLACE INTO {c}\n VALUES"]);

    let mut offenders = Vec::new();
    for file in walkdir::WalkDir::new(project_file("src")).into_iter().map(Result::unwrap) {
        if file.path().extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(file.path()).unwrap();
            for insert in inserts_without_columns(&text) {
                offenders.push(format!("{}: {insert}", file.path().display()));
            }
        }
    }
    assert_eq!(offenders, [""; 0]);
}
