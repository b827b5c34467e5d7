//! The builtin recorder, on the C programs in `programs/`.

#![cfg(all(target_arch = "x86_64", target_env = "gnu"))]

mod amounts;
mod files;
mod processes;
mod running;
mod stacks;

use serde_json::Value;

use crate::support::{PROGRAM, Ran, Sandbox, finish, project_file};

/// Every call in the source stays a call, and there are no frame pointers.
const CC: &str =
    "cc -g -O1 -w -pthread -fno-builtin -fomit-frame-pointer -fno-optimize-sibling-calls";

/// With this program built, and `tmp` for temporary files.
fn build(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let sources = project_file("tests/cli/recorder/programs");
    sandbox
        .sh(&format!("mkdir tmp; cp '{}'/* .; {CC} {program}.c -o {program}", sources.display()));
    sandbox
}

/// Records into an empty warehouse, and checks that no file is left.
#[track_caller]
fn record(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    sandbox.sh("rm -f memprof.db*");
    let mut command = sandbox.command(PROGRAM);
    let ran = finish(command.env("TMPDIR", sandbox.path("tmp")).arg("record").args(arguments), b"");
    assert_eq!(std::fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0, "{}", ran.stderr);
    ran
}

/// One row of sums over an owner's stacks.
#[track_caller]
fn of_owner(sandbox: &Sandbox, owner: &str, sums: &str) -> Value {
    sandbox.sql(&format!("SELECT {sums} FROM alloc_sites WHERE owner = '{owner}'"))[0].clone()
}

/// Each owner that holds something at the end, with its bytes.
#[track_caller]
fn leaks(sandbox: &Sandbox) -> Value {
    sandbox.sql(
        "SELECT owner, sum(live_bytes) FROM alloc_sites WHERE live_bytes > 0 GROUP BY 1 ORDER BY 1",
    )
}
