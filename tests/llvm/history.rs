//! A regression between real builds, and what other tools make of our exports.

use crate::support::Sandbox;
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
