//! The explorer's server.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::annotate::SOURCE;
use crate::readable::library;
use crate::support::server::Server;
use crate::support::{PROGRAM, Sandbox, page};

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn refusal(answer: Value) -> String {
    answer["error"]["message"].as_str().unwrap().to_owned()
}

#[test]
fn only_the_printed_address_is_served() {
    let sandbox = library();
    let server = Server::start(&sandbox, "");
    let Server { host, token, .. } = &server;
    let port = host.strip_prefix("127.0.0.1:").unwrap();
    for (status, target, headers) in [
        (200, format!("GET /?token={token}"), format!("Host: {host}")),
        (200, format!("GET /?token={token}"), format!("Host: localhost:{port}")),
        (
            200,
            format!("POST /api/history?token={token}"),
            format!("Host: {host}\r\nOrigin: http://{host}"),
        ),
        (403, "GET /".to_owned(), format!("Host: {host}")),
        (403, format!("POST /api/history?token={token}0"), format!("Host: {host}")),
        (403, format!("GET /?token={token}"), format!("Host: example.org:{port}")),
        (
            403,
            format!("POST /api/history?token={token}"),
            format!("Host: {host}\r\nOrigin: http://example.org"),
        ),
        (403, format!("POST /api/history?token={token}"), format!("Host: {host}\r\nOrigin: null")),
        (404, format!("GET /memprof.db?token={token}"), format!("Host: {host}")),
    ] {
        let head = format!("{target} HTTP/1.1\r\n{headers}");
        assert_eq!(server.exchange(&head, "{}").0, status, "{head}");
    }
    assert_ne!(Server::start(&sandbox, "").token, *token);
    sandbox.run(&format!("serve --port {port}")).fails(&["--port 0"]);
    Sandbox::new().run("serve").fails(&["there is no warehouse"]);
}

#[test]
fn only_profiled_files_under_allowed_folders_are_served() {
    let sandbox = library();
    sandbox.write("sources/library.cpp", SOURCE);
    sandbox.write("sources/secret", "secret");
    sandbox.sh("cp sources/library.cpp .; mkdir links; ln -s ../sources/secret links/library.cpp");
    let source = |folder: &str, file: &str| {
        let server = Server::start(&sandbox, &format!("--source-dir {folder}"));
        server.ask("profile", json!({}));
        server.ask("source", json!({ "file": file }))
    };
    assert_eq!(source("sources", "library.cpp")["lines"][2], "#include <cstdlib>");
    assert!(refusal(source("sources", "secret")).contains("names no file"));
    assert_eq!(source("links", "library.cpp")["lines"], json!([]));
    assert_eq!(source("sources", "/usr/include/c++/12/bits/vector.tcc")["lines"], json!([]));
}

#[test]
fn sql_is_read_only_and_bounded() {
    let sandbox = library();
    let server = Server::start(&sandbox, "");
    let sql = |sql: &str| server.ask("sql", json!({ "sql": sql }));
    for writing in ["DELETE FROM label", "ATTACH 'other.db' AS other", "VACUUM INTO 'other.db'"] {
        assert!(refusal(sql(writing)).contains("read-only"), "{writing}");
    }
    assert!(refusal(sql("SELECT zeroblob(100000000)")).contains("too big"));
    let cut = sql(&format!("{ENDLESS} SELECT i FROM n"));
    assert!(cut["isCut"] == true && cut["table"]["rows"].as_array().unwrap().len() == 10_000);
    let csv = server.ask("sql", json!({ "sql": "SELECT '=1' AS a, 2 AS b", "wants_csv": true }));
    assert_eq!(csv, "a,b\n'=1,2\n");
    let declared =
        "-- @param runs runs=\n-- @param n integer=1\nSELECT run_id + $n FROM selected_runs";
    let answer =
        server.ask("sql", json!({ "sql": declared, "runs": ["2"], "parameters": { "n": "5" } }));
    assert_eq!(answer["table"]["rows"], json!([[7]]));
    let plain = server.ask("sql", json!({ "sql": "SELECT * FROM selected_runs", "runs": ["2"] }));
    assert_eq!(plain["table"]["rows"], json!([[2]]));
}

#[test]
fn a_query_ends_with_its_connection() {
    let sandbox = library();
    let server = Server::start(&sandbox, "");
    let endless = json!({ "sql": format!("{ENDLESS} SELECT count(*) FROM n") }).to_string();
    // Together they take every thread that answers.
    let connections = [(); 4].map(|()| server.send(&server.head("sql"), &endless));
    sandbox.wait_until_busy(server.process.id());
    drop(connections);
    let mut next = server.send(&server.head("history"), "{}");
    next.set_read_timeout(Some(Duration::from_secs(25))).unwrap();
    assert!(std::io::read_to_string(&mut next).unwrap().starts_with("HTTP/1.1 200"));
}

#[test]
fn an_ingest_runs_meanwhile_and_is_seen() {
    let sandbox = library();
    let server = Server::start(&sandbox, "");
    let latest = || {
        page::stack_sums(&server.ask("profile", json!({ "runs": ["latest"] })))
            .iter()
            .map(|sums| sums[1])
            .sum::<u64>()
    };
    let bytes =
        |run: u32| sandbox.value(&format!("SELECT bytes FROM heap_totals WHERE run_id = {run}"));
    assert_eq!(bytes(2), latest());
    sandbox.run("ingest monday --again --binary library").ok();
    assert_eq!(bytes(1), latest());
}

#[test]
fn a_browser_gets_the_token_in_a_private_file_that_is_removed() {
    let sandbox = library();
    sandbox.write("bin/xdg-open", "#!/bin/sh\necho \"$*\" >partial; mv partial arguments\n");
    sandbox.sh("chmod +x bin/xdg-open; mkdir -p tmp plain with-snaps/snap");
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    for (signal, home) in [("INT", "plain"), ("TERM", "with-snaps"), ("HUP", "plain")] {
        let mut command = sandbox.command("env");
        command.args(["--default-signal=INT,HUP", PROGRAM, "serve", "--open"]).env("PATH", &path);
        command.env("HOME", sandbox.path(home)).env("TMPDIR", sandbox.path("tmp"));
        let mut server = Server::of(&mut command);
        let wait = "timeout 20 sh -c 'until [ -e arguments ]; do sleep 0.01; done'";
        let arguments = sandbox.sh(&format!("{wait}; cat arguments; rm arguments")).stdout;
        assert!(!arguments.contains(&server.token));

        let file = Path::new(arguments.trim_end());
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
        assert!(std::fs::read_to_string(file).unwrap().contains(&format!("url={}", server.url)));
        assert!(home != "with-snaps" || file.parent() == Some(&sandbox.path(home)));

        sandbox.sh(&format!("kill -{signal} {}", server.process.id()));
        assert!(server.process.wait().unwrap().signal().is_some());
        assert!(!file.exists(), "{signal}");
    }
}
