//! `kill -9` and Ctrl-C at seeded moments. `KILL_MOMENTS` says how many; 200 is the full test.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::Instant;

use crate::support::{PROGRAM, Sandbox, history};

const INGEST: &str =
    "ingest monday tuesday touched typed first second --binary library --time 2026-01-01";

fn start(sandbox: &Sandbox, line: &str) -> Child {
    let mut command = sandbox.command(PROGRAM);
    command
        .args(line.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Each run with its size, after a check of everything else. There may be no warehouse yet.
fn runs(sandbox: &Sandbox, db: &str) -> Vec<String> {
    let verified = sandbox.run(&format!("verify --db {db}"));
    if verified.stderr.contains("there is no warehouse") {
        return Vec::new();
    }
    verified.ok();
    let sql = "SELECT digest, (SELECT count(*) FROM callsites c WHERE c.run_id = r.run_id),
        (SELECT count(*) FROM alloc_sites a WHERE a.run_id = r.run_id),
        (SELECT sum(samples) FROM sample_lines l WHERE l.run_id = r.run_id) FROM runs r ORDER BY 1";
    let rows = sandbox.run_args(&["sql", "--db", db, "--format", "csv", sql], b"").ok().stdout;
    rows.lines().skip(1).map(str::to_owned).collect()
}

/// Removes what a job made. Every job but an ingest starts from the full warehouse.
fn reset(sandbox: &Sandbox, job: &str) {
    sandbox.sh("rm -rf memprof.db* copy.db* out");
    if !job.starts_with("ingest") {
        sandbox.sh("cp full.db memprof.db");
    }
}

/// The parts of what a job made, each of which must be whole or absent.
fn result(sandbox: &Sandbox, job: &str) -> Vec<String> {
    if job.contains("parquet") {
        sandbox.run("ingest out --db copy.db");
        runs(sandbox, "copy.db")
    } else if job.starts_with("export") {
        Vec::from_iter(std::fs::read(sandbox.path("out")).map(hex::encode))
    } else {
        runs(sandbox, "memprof.db")
    }
}

#[test]
fn every_run_and_output_is_whole_or_absent() {
    let moments: usize = std::env::var("KILL_MOMENTS").map_or(20, |count| count.parse().unwrap());
    let sandbox = history::files();
    let mut random = fastrand::Rng::with_seed(9);
    sandbox.run(&format!("{INGEST} --db full.db")).ok();
    let all = runs(&sandbox, "full.db");
    let jobs = [
        INGEST,
        "prune --runs 2..5",
        "export --parquet -o out",
        "export --yaml -o out",
        "export --extbinary -o out",
    ];
    let mut killed = 0;
    for job in jobs {
        reset(&sandbox, job);
        let began = Instant::now();
        sandbox.run(job).ok();
        let duration = began.elapsed();
        let complete = result(&sandbox, job);

        for _ in 0..moments.div_ceil(jobs.len()) {
            reset(&sandbox, job);
            let mut child = start(&sandbox, job);
            std::thread::sleep(duration.mul_f64(random.f64()));
            child.kill().unwrap();
            if child.wait().unwrap().signal().is_some() {
                killed += 1;
            }
            let found = result(&sandbox, job);
            if job.starts_with("prune") {
                assert!(found == all || found == complete, "{found:?}");
            } else {
                assert!(found.iter().all(|part| complete.contains(part)), "{job} left {found:?}");
            }
            if found != complete {
                sandbox.run(job).ok();
                assert!(result(&sandbox, job) == complete, "{job} did not complete");
            }
        }
    }
    println!("{killed} of {moments} moments came before the end");
    assert!(killed > 0);
}

#[test]
fn ctrl_c_says_what_was_kept() {
    let sandbox = Sandbox::with_library();
    // The third input never ends, so only the signal can end the command.
    let mut command = sandbox.interruptible();
    command.args(["ingest", "monday", "tuesday", "-", "--binary", "library"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap());
    let mut said = String::new();
    while !said.contains("run 2") {
        assert_ne!(messages.read_line(&mut said).unwrap(), 0, "{said}");
    }
    sandbox.sh(&format!("kill -INT {}", child.id()));
    messages.read_to_string(&mut said).unwrap();
    assert!(said.contains("Interrupted. Kept 2 runs"), "{said}");
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert_eq!(runs(&sandbox, "memprof.db").len(), 2);
}

#[test]
fn a_binary_that_shrinks_is_an_error() {
    let sandbox = Sandbox::with_library();
    let mut child = start(&sandbox, "ingest - --binary library");
    // Binaries are opened before the warehouse is made.
    while !sandbox.path("memprof.db").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    sandbox.write("library", "");
    child.stdin.take().unwrap().write_all(&sandbox.read("monday")).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("a binary shrank"));
    assert_eq!(runs(&sandbox, "memprof.db").len(), 0);
}
