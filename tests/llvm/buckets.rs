//! Folders in a real S3 server, which `tests/support/with-s3` starts.

use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::crowd::Crowd;
use crate::support::http::{Server, reply};
use crate::support::s3::{Exchange, Fate, Proxy, new_folder};
use crate::support::{PROGRAM, Ran, Sandbox, finish, heap_yaml, history};

/// Runs a command with these variables changed.
fn run_with(sandbox: &Sandbox, variables: &[(&str, &str)], line: &str) -> Ran {
    let mut command = sandbox.command(PROGRAM);
    command.args(line.split(' ')).env("MEMPROF_CACHE", sandbox.path("cache"));
    finish(command.envs(variables.iter().copied()), b"")
}

fn run_through(proxy: &Proxy, sandbox: &Sandbox, line: &str) -> Ran {
    run_with(sandbox, &[("AWS_ENDPOINT_URL", &proxy.endpoint)], line)
}

/// A warehouse whose runs allocate 1, 2, 3 and more bytes.
fn with_runs(count: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    for size in 1..=count {
        let site = format!("AllocCount: 1, TotalSize: {size}");
        sandbox.write(&format!("runs/{size:03}"), heap_yaml(&[("main>work", &site)]));
    }
    sandbox.run("ingest runs").ok();
    sandbox
}

const TOTALS: &str = "SELECT count(*), sum(total_size) FROM alloc_sites";

/// The files of batches that were sent or fetched whole.
fn batch_files(exchanges: &[Exchange], method: &str) -> BTreeSet<String> {
    let whole = exchanges.iter().filter(|exchange| exchange.status == 200);
    let files = whole.filter_map(|exchange| exchange.request.strip_prefix(method));
    files.filter(|file| file.contains("/batches/")).map(str::to_owned).collect()
}

#[test]
#[ignore = "needs an S3 server"]
fn every_kind_of_run_comes_back_from_a_bucket() {
    let sandbox = history::full();
    let folder = format!("{}/a=b/50%+ü#@1/", new_folder());
    run_with(&sandbox, &[], &format!("export --parquet -o {folder}")).ok();
    run_with(&sandbox, &[], &format!("ingest {folder} --db copy.db")).ok();
    for export in ["export --yaml -o -", "export --text --runs 7 -o -"] {
        let expected = sandbox.run(export).ok().stdout;
        for db in ["copy.db", &folder] {
            assert!(
                run_with(&sandbox, &[], &format!("{export} --db {db}")).ok().stdout == expected
            );
        }
    }
    sandbox.sh("! grep -r \"$AWS_SECRET_ACCESS_KEY\" .");
}

#[test]
#[ignore = "needs an S3 server"]
fn a_crowd_loses_nothing_in_a_bucket() {
    let mut random = fastrand::Rng::with_seed(30);
    let proxy = Proxy::start(move |_| match random.u32(..100) {
        0..2 => Fate::DropRequest,
        2..4 => Fate::DropAnswer,
        4 => Fate::CutAnswer,
        5 => Fate::Refuse(503),
        6..16 => Fate::Delay(Duration::from_millis(random.u64(..200))),
        _ => Fate::Pass,
    });
    Crowd::new(&new_folder(), Some(&proxy.endpoint)).work_and_check(5);
}

#[test]
#[ignore = "needs an S3 server"]
fn every_request_may_fail_once() {
    let fails_once = |fate| {
        let mut failed = BTreeSet::new();
        let proxy = Proxy::start(
            move |request| {
                if failed.insert(request.to_owned()) { fate } else { Fate::Pass }
            },
        );
        let (sandbox, folder) = (with_runs(3), new_folder());
        let run = |line: &str| run_through(&proxy, &sandbox, &line.replace("URL", &folder)).ok();
        let undisturbed = sandbox.run("export --parquet -o disk").ok().stderr;
        // A writer that took its own entry for another's would report no new runs.
        assert_eq!(run("export --parquet -o URL").stderr.replace(&folder, "disk"), undisturbed);
        run("prune --runs 2 --db URL");
        run("compact --grace 0s --db URL");
        run("ingest URL --db copy.db");
        let copied = sandbox.run_args(&["sql", TOTALS, "--format=json", "--db=copy.db"], b"");
        assert_eq!(crate::support::rows(&copied.ok().stdout), json!([[2, 1 + 3]]), "{fate:?}");
    };
    std::thread::scope(|scope| {
        for fate in [Fate::DropRequest, Fate::DropAnswer, Fate::CutAnswer, Fate::Refuse(503)] {
            scope.spawn(move || fails_once(fate));
        }
    });
}

/// A proxy that ends a transfer at its third batch, by refusing that batch's files.
fn stopping_at_third_batch(method: &'static str) -> Proxy {
    let mut batches = Vec::new();
    Proxy::start(move |request| {
        let file = request.strip_prefix(method).filter(|file| file.contains("/batches/"));
        let Some((batch, _)) = file.and_then(|file| file.rsplit_once('/')) else {
            return Fate::Pass;
        };
        if batches.len() < 2 && !batches.iter().any(|it| it == batch) {
            batches.push(batch.to_owned());
        }
        if batches.iter().any(|it| it == batch) {
            return Fate::Pass;
        }
        // By then the others have arrived.
        std::thread::sleep(Duration::from_millis(100));
        Fate::Refuse(403)
    })
}

#[test]
#[ignore = "needs an S3 server"]
fn an_interrupted_transfer_goes_on() {
    // These make three batches.
    let (sandbox, folder) = (with_runs(130), new_folder());
    let steady = Proxy::start(|_| Fate::Pass);
    for (method, line) in [
        ("PUT", format!("export --parquet -o {folder}")),
        ("GET", format!("ingest {folder} --db copy.db")),
        ("GET", format!("top --runs all --db {folder}")),
    ] {
        let failing = stopping_at_third_batch(method);
        assert_eq!(run_through(&failing, &sandbox, &line).status, Some(2), "{line}");
        let arrived = batch_files(&failing.take_exchanges(), method);
        run_through(&steady, &sandbox, &line).ok();
        let rest = batch_files(&steady.take_exchanges(), method);
        assert_eq!(2 * rest.len(), arrived.len(), "{line}: {arrived:#?}, then {rest:#?}");
        assert!(!rest.is_empty() && rest.is_disjoint(&arrived), "{line}");
    }
    sandbox.sh("rm memprof.db*; mv copy.db memprof.db");
    assert_eq!(sandbox.sql(TOTALS), json!([[130, 130 * 131 / 2]]));
}

#[test]
#[ignore = "needs an S3 server"]
fn an_export_that_was_never_logged_sends_its_files_once() {
    let (sandbox, folder) = (with_runs(3), new_folder());
    let mut has_sent = false;
    let failing = Proxy::start(move |request| {
        has_sent |= request.contains("/batches/");
        let is_entry = request.starts_with("PUT") && request.contains("/log/");
        if has_sent && is_entry { Fate::Refuse(403) } else { Fate::Pass }
    });
    let export = format!("export --parquet -o {folder}");
    run_through(&failing, &sandbox, &export).fails(&["403"]);
    assert!(!batch_files(&failing.take_exchanges(), "PUT").is_empty());

    let steady = Proxy::start(|_| Fate::Pass);
    run_through(&steady, &sandbox, &export).ok();
    assert_eq!(batch_files(&steady.take_exchanges(), "PUT"), BTreeSet::new());
    run_through(&steady, &sandbox, &format!("ingest {folder} --db copy.db")).ok().says(&["3 runs"]);
}

#[test]
#[ignore = "needs an S3 server"]
fn each_obstacle_is_named_soon_and_no_secret_is() {
    let (sandbox, folder) = (with_runs(1), new_folder());
    let secret = std::env::var("AWS_SECRET_ACCESS_KEY").unwrap();
    // Nothing listens on the port of our own end of a connection.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let down = format!("http://me:hunter2@{}", held.local_addr().unwrap());
    let echo = format!("<Error><Code>Odd</Code><Message>{secret} hunter2</Message></Error>");
    let talkative = Server::replying(&[reply("400 Bad Request", echo.as_bytes())]);
    let talkative = talkative.url();

    let refused = ["refused the credentials", "AWS_ACCESS_KEY_ID"];
    let cases: [(&str, &[_], _); 9] = [
        ("s3://absent/a", &[], ["no such bucket", "create the bucket"]),
        (&folder, &[("AWS_SECRET_ACCESS_KEY", "hunter2")], refused),
        (&folder, &[("AWS_ACCESS_KEY_ID", "hunter2")], refused),
        (&folder, &[("AWS_ENDPOINT_URL", &down)], ["Connection refused", "AWS_ENDPOINT_URL"]),
        (&folder, &[("AWS_ENDPOINT_URL", &talkative)], ["answered 400 Odd", &folder]),
        ("s3://me:hunter2@team/a", &[], ["takes no login", "environment variables"]),
        ("s3://me:hunter2/x@team/a", &[], ["takes no login", "s3://team/a"]),
        ("s3://team/a?token=hunter2", &[], ["takes no login", "s3://team/a"]),
        ("s3:///a", &[], ["no valid name", "s3://BUCKET/FOLDER"]),
    ];
    let check = |line: String, variables, words: [&str; 2]| {
        let began = Instant::now();
        let said = run_with(&sandbox, variables, &line).fails(&words).stderr;
        assert!(!said.contains("hunter2") && !said.contains(&secret), "{said}");
        assert!(began.elapsed() < Duration::from_secs(15), "{line}");
    };
    std::thread::scope(|scope| {
        for command in ["export --parquet -o", "ingest", "top --db", "compact --db"] {
            scope.spawn(move || {
                for (url, variables, words) in cases {
                    check(format!("{command} {url}"), variables, words);
                }
            });
        }
    });
    sandbox.sh("! grep -r hunter2 . && ! test -e s3:");
}

#[test]
#[ignore = "needs an S3 server"]
fn only_a_terminal_is_shown_progress() {
    let sandbox = with_runs(1);
    let slow = Proxy::start(|request| match request.contains("/run.parquet") {
        true => Fate::Delay(Duration::from_millis(1200)),
        false => Fate::Pass,
    });
    let export = || format!("export --parquet -o {}", new_folder());
    let on_terminal = sandbox.sh(&format!(
        "AWS_ENDPOINT_URL={} TERM=xterm script -qec \"$MEMPROF {}\" /dev/null",
        slow.endpoint,
        export()
    ));
    assert!(on_terminal.stdout.contains("sending "), "{}", on_terminal.stdout);
    assert!(!run_through(&slow, &sandbox, &export()).ok().stderr.contains("sending "));
}
