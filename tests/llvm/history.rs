//! A regression between real builds, the recipe for CI, and what other tools make of our exports.

use crate::support::{PROGRAM, Ran, Sandbox, finish};
use crate::toolchain::*;

#[test]
#[ignore = "needs LLVM"]
fn a_planted_regression_is_found() {
    let sandbox = workshop();
    let source = sandbox.text("hints.cpp");
    let moved = source.replace("int main() {", "int main() {\n  // Moves every call.");
    for text in [
        &source,
        &moved,
        &moved.replace("new char[64]", "new char[6400]"),
        &source.replace("new char[64]", "new char[6400]"),
    ] {
        sandbox.write("hints.cpp", text);
        record(&sandbox, 22, "hints.cpp");
        sandbox.run("ingest app.raw --binary app").ok();
    }
    assert_eq!(
        sandbox.rows("diff 1 3"),
        serde_json::json!([["busy()", 64, 6400, 6336, 9900.0, null]])
    );
    assert!(sandbox.run("trend busy").ok().stdout.contains("came at run 3"));
    assert_eq!(sandbox.run("check 1..2 3..4 --max-growth 10%").says(&["1 owner"]).status, Some(1));
    sandbox.run("check 3..4 1..2 --max-growth 10%").ok();
}

/// A repository with the script of docs/ci.md as `recipe`, and the tools that it calls in `bin`.
fn ci_machine() -> Sandbox {
    let page = include_str!("../../docs/ci.md");
    let (_, from_recipe) = page.split_once("```sh\n").unwrap();
    let (recipe, _) = from_recipe.split_once("```").unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("recipe", recipe);
    sandbox.sh(&format!(
        "git init -q
         mkdir bin tmp
         ln -s '{PROGRAM}' bin/memprof-db
         ln -s \"$(command -v clang++-22)\" bin/clang++"
    ));
    sandbox
}

/// Commits a program that allocates `mebibytes`, and runs the recipe on a detached checkout of it.
fn ci_job(sandbox: &Sandbox, branch: Option<&str>, mebibytes: u32) -> Ran {
    let program = format!(
        "char *volatile sink;
         __attribute__((noinline)) void parse() {{ sink = new char[{mebibytes} << 20]; }}
         int main() {{ parse(); delete[] sink; }}"
    );
    sandbox.write("app.cpp", program);
    sandbox.sh("rm -f report.html comment.md
         git add app.cpp
         git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change
         git checkout -q --detach");
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    let mut job = sandbox.command("bash");
    job.arg("recipe").env("PATH", path).env_remove("BRANCH");
    job.env("HOME", sandbox.path("home")).env("TMPDIR", sandbox.path("tmp"));
    if let Some(branch) = branch {
        job.env("BRANCH", branch);
    }
    finish(&mut job, b"")
}

#[test]
#[ignore = "needs LLVM"]
fn the_ci_recipe_gates_a_detached_checkout() {
    const DB: &str = "--db home/profiles/memprof.db";
    let sandbox = ci_machine();

    // At first there is no warehouse, then no run of main, and then nothing to prune.
    ci_job(&sandbox, None, 8).ok();
    assert!(sandbox.text("comment.md").contains("no run of main"));
    assert!(sandbox.text("report.html").contains("parse()"));
    ci_job(&sandbox, Some("main"), 8).ok();

    ci_job(&sandbox, Some("harmless"), 8).ok();
    assert!(sandbox.text("comment.md").contains("passed"));
    assert_eq!(ci_job(&sandbox, None, 12).status, Some(1));
    assert!(sandbox.text("comment.md").contains("| parse | 8.0 MiB | 12.0 MiB |"));
    assert!(sandbox.text("report.html").contains("parse()"));

    sandbox.write("old", "main:1:1\n 1: 1\n");
    sandbox.run(&format!("ingest old --time 2001-01-01T00:00:00Z {DB}")).ok();
    ci_job(&sandbox, Some("main"), 8).ok();
    sandbox.run(&format!("runs --runs until=2002-01-01 {DB}")).fails(&["no run matches"]);
    assert_eq!(sandbox.rows(&format!("runs {DB}")).as_array().unwrap().len(), 5);
}

#[test]
#[ignore = "needs LLVM"]
fn the_ci_recipe_hides_no_failure() {
    let sandbox = ci_machine();
    sandbox.write("old", "main:1:1\n 1: 1\n");
    sandbox.sh("mkdir -p home/profiles
         $MEMPROF ingest old --time 2001-01-01T00:00:00Z --db home/profiles/memprof.db
         rm bin/memprof-db");
    for (branch, broken) in [
        ("main", "ingest"),
        ("main", "sql"),
        ("main", "prune"),
        ("change", "sql"),
        ("change", "report"),
        ("change", "check"),
    ] {
        let wrapper = format!("#!/bin/sh\n[ $1 != {broken} ] || exit 2\nexec '{PROGRAM}' \"$@\"\n");
        sandbox.write("bin/memprof-db", wrapper);
        sandbox.sh("chmod +x bin/memprof-db");
        assert_eq!(ci_job(&sandbox, Some(branch), 8).status, Some(2), "{broken} on {branch}");
    }
}

#[test]
#[ignore = "needs Go"]
fn pprof_finds_the_totals_of_sql() {
    let sandbox = Sandbox::with_library();
    sandbox.write("samples", include_str!("../cli/nested.proftext"));
    sandbox.run("ingest monday tuesday samples --binary library").ok();
    for (runs, index, measure) in [
        ("1..2", "alloc_space", "bytes"),
        ("1..2", "alloc_objects", "allocs"),
        ("3", "samples", "samples"),
    ] {
        sandbox.run(&format!("export --pprof --runs {runs} -o profile")).ok();
        let unit = if measure == "bytes" { "B" } else { "" };
        let top = sandbox
            .sh(&format!(
                "go tool pprof -top -nodefraction=0 -unit=B -sample_index={index} profile"
            ))
            .stdout
            .replace('B', unit);
        let total = sandbox
            .value(&format!("SELECT sum(amount) FROM measured_runs WHERE measure = '{measure}'"));
        assert!(top.contains(&format!("of {total}{unit} total")), "{top}");
        let main = sandbox.value(&format!("SELECT sum(inclusive) FROM measured_functions WHERE measure = '{measure}' AND function = 'main'"));
        assert!(
            top.lines()
                .any(|line| line.ends_with(" main") && line.contains(&format!(" {main}{unit} "))),
            "{top}"
        );
        assert_eq!(top.contains("copy_title(char const*) (inline)"), measure != "samples", "{top}");
    }
}
