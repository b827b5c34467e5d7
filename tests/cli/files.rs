//! Files in place of selectors, and URLs in place of files.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::http::{Server, found, reply};
use crate::support::{PROGRAM, Sandbox, finish, server};

const OLD: &str = "main:30:0\n 1: 30\nidle:10:0\n 1: 10\n";
const NEW: &str = "main:70:0\n 1: 70\nidle:10:0\n 1: 10\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("old.prof", OLD);
    sandbox.write("new.prof", NEW);
    sandbox
}

/// What the command prints when the files are runs 1 and 2 of a warehouse.
fn from_a_warehouse(command: &str) -> Value {
    let sandbox = sandbox();
    sandbox.run("ingest old.prof new.prof").ok();
    sandbox.rows(command)
}

fn total(sandbox: &Sandbox, runs: &str) -> Value {
    let query = "SELECT sum(total_samples) FROM sample_contexts JOIN selected_runs USING (run_id)";
    let ran = sandbox.run_args(&["sql", "--format", "csv", "--runs", runs, query], b"").ok();
    json!(ran.stdout.lines().nth(1).unwrap().parse::<u64>().unwrap())
}

#[test]
fn files_give_the_answers_of_their_runs_and_leave_nothing_behind() {
    let sandbox = sandbox();
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    for (of_files, of_runs) in [
        ("top new.prof", "top --runs 2"),
        ("top old.prof new.prof", "top --runs all"),
        ("top --runs old.prof", "top --runs 1"),
        ("diff old.prof new.prof", "diff 1 2"),
        ("diff new.prof old.prof", "diff 2 1"),
        ("overlap old.prof new.prof", "overlap 1 2"),
    ] {
        assert_eq!(sandbox.rows(of_files), from_a_warehouse(of_runs), "{of_files}");
    }
    let export = "export --text --weighted-runs 3,old.prof --runs new.prof -o sum";
    finish(sandbox.command(PROGRAM).env("TMPDIR", "tmp").args(export.split(' ')), b"").ok();
    assert!(sandbox.text("sum").starts_with(&format!("main:{}:0", 3 * 30 + 70)));
    sandbox.run("report new.prof").ok();
    assert!(!sandbox.path("memprof.db").exists());
    assert_eq!(std::fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_stored_run_is_compared_with_a_file_and_the_warehouse_stays_as_it_is() {
    let sandbox = sandbox();
    sandbox.write("first.prof", "other:5:0\n 1: 5\n");
    sandbox.run("ingest first.prof old.prof").ok();
    for old in ["latest", "2"] {
        assert_eq!(sandbox.rows(&format!("diff {old} new.prof")), from_a_warehouse("diff 1 2"));
    }
    sandbox.run("diff latest old.prof").ok().says(&["Nothing changed"]);
    sandbox.run("prune --runs old.prof").fails(&["old.prof"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 2);
}

#[test]
fn a_file_is_compared_with_itself() {
    sandbox().run("diff old.prof old.prof").ok().says(&["Nothing changed"]);
}

#[test]
fn a_selector_wins_over_a_file_of_its_name() {
    let sandbox = sandbox();
    sandbox.run("ingest old.prof").ok();
    sandbox.write("1", NEW);
    assert_eq!(total(&sandbox, "1"), 40);
    assert_eq!(total(&sandbox, "./1"), 80);
}

#[test]
fn one_bad_file_fails_the_answer() {
    let sandbox = sandbox();
    sandbox.write("notes.txt", "Dear diary\n");
    let ran = sandbox.run("top old.prof notes.txt").fails(&["cannot read notes.txt"]);
    assert_eq!(ran.stdout, "");
    assert!(sandbox.run("top gone.prof").stderr.contains("there is no such file"));
}

#[test]
fn the_explorer_serves_files() {
    let sandbox = sandbox();
    let explorer = server::Server::start(&sandbox, "old.prof new.prof");
    let answer = explorer.ask("sql", json!({"sql": "SELECT group_concat(source) FROM runs"}));
    assert!(answer.to_string().contains("old.prof,new.prof"), "{answer}");
}

#[test]
fn a_url_is_fetched_and_its_secrets_are_neither_stored_nor_shown() {
    let sandbox = Sandbox::new();
    let server = Server::replying(&[found(OLD.as_bytes()), reply("401 Unauthorized", b"")]);
    let url = format!("http://alice:hunter%402@{}/cpu?token=swordfish", server.address);
    let stored = sandbox.run(&format!("ingest {url}")).ok();
    let refused = sandbox.run(&format!("ingest {url}")).fails(&["answered 401", "USER:PASSWORD"]);
    assert_eq!(total(&sandbox, "1"), 40);
    assert_eq!(sandbox.value("SELECT source FROM runs"), format!("{}/cpu", server.url()));

    let request = &server.requests()[0];
    assert!(request.starts_with("GET /cpu?token=swordfish "), "{request}");
    // `alice:hunter@2` in Base64.
    assert!(request.contains("authorization: Basic YWxpY2U6aHVudGVyQDI=\n"), "{request}");
    let warehouse = String::from_utf8_lossy(&sandbox.read("memprof.db")).into_owned();
    for text in [&stored.stderr, &refused.stderr, &warehouse] {
        assert!(["alice", "hunter", "swordfish"].iter().all(|secret| !text.contains(secret)));
    }
}

#[test]
fn a_fetch_has_limits() {
    let sandbox = Sandbox::new();
    for (answer, flags, words) in [
        (Vec::new(), "--timeout 200ms", ["took more than 0.2 s", "--timeout"]),
        (found(OLD.as_bytes()), "--max-size 10", ["more than 10 bytes", "--max-size"]),
        (reply("200 OK", OLD.as_bytes()), "--max-size 10", ["more than 10 bytes", "--max-size"]),
        (reply("200 OK\r\nContent-Length: 999", OLD.as_bytes()), "", ["stopped after", "check"]),
    ] {
        let url = Server::replying(&[answer]).url();
        sandbox.run(format!("ingest {url} {flags}").trim()).fails(&words);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 0);
}

#[test]
fn every_goes_on_after_a_failed_fetch() {
    let sandbox = sandbox();
    let profile = found(OLD.as_bytes());
    let server = Server::replying(&[profile.clone(), reply("500 Busy", b""), profile]);
    let mut command = sandbox.command(PROGRAM);
    command.args(["ingest", &server.url(), "--every", "10ms"]).stderr(Stdio::piped());
    let mut ingest = command.spawn().unwrap();
    let lines = BufReader::new(ingest.stderr.take().unwrap()).lines().map(Result::unwrap);
    let said = Vec::from_iter(lines.take_while(|line| !line.starts_with("run 2:")));
    ingest.kill().unwrap();
    ingest.wait().unwrap();
    assert!(said.iter().any(|line| line.contains("answered 500")), "{said:?}");
    assert_eq!(total(&sandbox, "1..2"), 2 * 40);
    sandbox.run("ingest old.prof --every 1s").fails(&["only URLs"]);
}
