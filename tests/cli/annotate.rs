//! `annotate`, on the demo's program.

use serde_json::{Value, json};

use crate::readable::library;
use crate::support::Sandbox;

pub const SOURCE: &str = include_str!("../../src/cli/demo/library.cpp");
/// A search grows its vector to 1, 2, 4 and so on up to 64 pointers.
const HITS: u64 = 127 * 8;

/// Each line with a cost, as its number and its amounts.
fn costs(sandbox: &Sandbox, arguments: &str) -> Value {
    let rows = sandbox.rows(&format!("annotate {arguments}"));
    let rows = rows.as_array().unwrap().iter().map(|row| row.as_array().unwrap());
    rows.filter(|row| !row[2].is_null()).map(|row| json!(row[1..row.len() - 1])).collect()
}

#[test]
fn lines_have_own_and_inclusive_amounts() {
    let sandbox = library();
    sandbox.write("library.cpp", SOURCE);
    assert_eq!(
        costs(&sandbox, "search --runs 1"),
        json!([[33, 0, 480], [37, 10 * HITS, 10 * HITS]])
    );
    assert_eq!(costs(&sandbox, "search --measure allocs"), json!([[33, 0, 510], [37, 3570, 3570]]));
    assert_eq!(
        costs(&sandbox, "search 1 2")[1],
        json!([37, 500 * HITS, 500 * HITS, 490 * HITS, 490 * HITS])
    );
    // Recursion counts once.
    assert_eq!(costs(&sandbox, "print_receipt --runs 1"), json!([[44, 0, 200], [45, 300, 300]]));
    assert_eq!(costs(&sandbox, "library.cpp --runs 1")[0], json!([17, 74 * 48, 74 * 48]));

    let shown = sandbox.run("annotate search --runs 1").ok().without_warning().stdout;
    let lines = Vec::from_iter(shown.lines());
    assert!(
        lines[0].ends_with("source of library.cpp") && lines[2].contains("int search("),
        "{shown}"
    );
    assert!(
        lines[7].contains("9.9 KiB") && lines[7].ends_with("      hits.push_back(&book);"),
        "{shown}"
    );
    sandbox.run("annotate serach").fails(&["did you mean `search`"]);
    sandbox.run("annotate other.cpp").fails(&["top --by file"]);
}

#[test]
fn a_source_that_is_missing_or_changed_is_named() {
    let sandbox = library();
    sandbox.run("annotate search").ok().says(&["library.cpp was not found", "--source-dir"]);
    assert_eq!(costs(&sandbox, "search --runs 1")[0], json!([33, 0, 480]));
    sandbox.write("edited/library.cpp", format!("// A new first line.\n{SOURCE}"));
    sandbox.run("annotate search --source-dir edited").ok().says(&["does not match the build"]);
    sandbox.write("windows/library.cpp", format!("\u{FEFF}{}", SOURCE.replace('\n', "\r\n")));
    let found = sandbox
        .run("annotate search --source-dir edited --source-dir windows")
        .ok()
        .without_warning();
    assert!(found.stdout.contains("hits.push_back(&book);\n"), "{}", found.stdout);
    sandbox.run("annotate search --source-dir gone").fails(&["gone"]);
}

#[test]
fn a_report_holds_sources_only_when_asked() {
    let sandbox = library();
    sandbox.write("library.cpp", SOURCE);
    assert!(!sandbox.run("report -o -").ok().stdout.contains("hits.push_back"));
    assert!(sandbox.run("report --source-dir . -o -").ok().stdout.contains("hits.push_back"));
}

#[test]
fn a_report_names_the_sources_that_it_did_not_find() {
    let sandbox = library();
    sandbox.write("whole/library.cpp", SOURCE);
    sandbox.write("edited/library.cpp", SOURCE.replace("hits.push_back(&book);", ""));
    sandbox.write("other/main.cpp", "");
    let lacking = sandbox.run("report --source-dir other").ok();
    let lacking = lacking.says(&["were not found", "library.cpp", "--source-dir"]);
    assert!(!lacking.stderr.contains("/usr/include"), "{}", lacking.stderr);
    sandbox.run("report --source-dir edited").ok().says(&["library.cpp does not match the build"]);
    sandbox.run("report --source-dir whole").ok().without_warning();
    sandbox.run("report").ok().without_warning();
}

const GIT: &str = "git -c user.name=a -c user.email=a@example.org -c commit.gpgsign=false";

/// The demo's runs, and a checkout in `moved` whose source has lost its text since the first commit.
fn with_history() -> (Sandbox, String) {
    let sandbox = library();
    sandbox.write("moved/library.cpp", SOURCE);
    let commit = sandbox.sh(&format!(
        "cd moved; git init -q -b main; git add .; {GIT} commit -qm first; git rev-parse HEAD
         git branch abcdef0; git branch old; seq 60 >library.cpp; {GIT} commit -qam second"
    ));
    (sandbox, commit.stdout.trim().to_owned())
}

#[test]
fn the_source_of_a_run_comes_from_its_commit() {
    let (sandbox, commit) = with_history();
    sandbox.run(&format!("label add commit={} --runs 1", &commit[..7])).ok();
    for line in [
        "$MEMPROF annotate search --runs 1 --source-dir moved",
        "cd moved; $MEMPROF annotate search --runs 1 --db ../memprof.db",
        "$MEMPROF report --runs 1 --source-dir moved -o -",
    ] {
        assert!(sandbox.sh(line).without_warning().stdout.contains("hits.push_back"), "{line}");
    }
    // A report holds only what is under its folders, in the commit too.
    sandbox.write("moved/other/empty", "");
    let report = sandbox.run("report --runs 1 --source-dir moved/other -o -").ok();
    assert!(!report.stdout.contains("hits.push_back"));

    sandbox.run("label add dirty=yes --runs 1").ok();
    sandbox.run("annotate search --runs 1 --source-dir moved").ok().says(&["uncommitted changes"]);
    sandbox.write("moved/library.cpp", SOURCE.replace("(&book);", "(&book); // Edited."));
    let edited = sandbox.run("annotate search --runs 1 --source-dir moved").ok().without_warning();
    assert!(edited.stdout.contains("// Edited."), "{}", edited.stdout);
}

#[test]
fn a_label_that_is_no_commit_is_passed_over() {
    let (sandbox, _) = with_history();
    for label in ["old", "abcdef0", "HEAD~1", "--output=written", "0123456789abcdef"] {
        sandbox.run(&format!("label add commit={label} --runs 1")).ok();
        let arguments = "search --runs 1 --source-dir moved";
        sandbox.run(&format!("annotate {arguments}")).ok().says(&["is not shown"]);
        let rows = sandbox.rows(&format!("annotate {arguments}"));
        assert_eq!(rows[1], json!(["library.cpp", 37, 10 * HITS, 10 * HITS, null]), "{label}");
    }
    assert!(!sandbox.path("moved/written").exists());
}
