//! A warning that applies to many runs of a batch is printed once.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use crate::support::Sandbox;

const WARNING: &str = "names a target twice";

/// Three profiles in `odd/` get the warning, each about another line, and `sound` does not.
fn profiles() -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, name) in ["a", "b", "c"].into_iter().enumerate() {
        let lines = String::from_iter((0..number).map(|line| format!(" {}: 1\n", line + 5)));
        sandbox.write(&format!("odd/{name}"), format!("main:9:1\n{lines} 1: 9 f:1 f:2\n"));
    }
    sandbox.write("sound", "main:9:1\n 1: 9\n");
    sandbox
}

#[test]
fn runs_are_counted_also_where_the_figures_differ() {
    let sandbox = profiles();
    for command in ["ingest sound odd", "merge sound odd -o merged"] {
        let ran = sandbox.run(command).ok().says(&["warning: 3 runs, such as odd/a: line 2 names"]);
        assert_eq!(ran.stderr.matches(WARNING).count(), 1, "{}", ran.stderr);
        assert_eq!(ran.stderr.matches("hint: ").count(), 1, "{}", ran.stderr);
    }
    sandbox.run("merge sound odd/c -o merged").ok().says(&["warning: odd/c: line 4 names"]);
}

#[test]
fn ctrl_c_does_not_lose_the_warnings_of_stored_runs() {
    let sandbox = profiles();
    let mut command = sandbox.interruptible();
    command.args(["ingest", "odd", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap());
    let mut said = String::new();
    while !said.contains("run 3") {
        assert_ne!(messages.read_line(&mut said).unwrap(), 0, "{said}");
    }
    sandbox.sh(&format!("kill -INT {}", child.id()));
    messages.read_to_string(&mut said).unwrap();
    child.wait().unwrap();
    assert!(said.contains("warning: 3 runs") && said.contains("Kept 3 runs"), "{said}");
}
