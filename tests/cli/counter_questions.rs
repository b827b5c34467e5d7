//! Questions about counter runs, against figures that are worked out here.

use serde_json::json;

use crate::support::{Sandbox, heap_yaml};

/// A text profile of functions, each with its name, its hash and its counts.
fn profile(functions: &[(&str, u64, &[u64])]) -> String {
    let mut text = ":ir\n".to_owned();
    for (name, hash, counts) in functions {
        text += &format!("{name}\n{hash}\n{}\n", counts.len());
        text.extend(counts.iter().map(|count| format!("{count}\n")));
        text += "\n";
    }
    text
}

/// From the first to the second, `parse` changes its hash, `gone` goes, and the checkout moves.
fn two_builds() -> Sandbox {
    let sandbox = Sandbox::new();
    let old = [
        ("main", 1, &[10, 30][..]),
        ("parse", 2, &[25]),
        ("/a/x.c;helper", 3, &[30]),
        ("gone", 4, &[5]),
        ("idle", 5, &[0, 0]),
    ];
    let new = [
        ("main", 1, &[10, 31][..]),
        ("parse", 22, &[100, 29]),
        ("/b/x.c;helper", 3, &[30]),
        ("idle", 5, &[0, 0]),
    ];
    sandbox.write("old", profile(&old));
    sandbox.write("new", profile(&new));
    sandbox.write("heap", heap_yaml(&[("f", "AllocCount: 1, TotalSize: 8")]));
    sandbox.run("ingest old --time 2026-01-01 --label host=a").ok();
    sandbox.run("ingest heap --time 2026-01-02 --label host=a").ok();
    sandbox.run("ingest new --time 2026-01-31 --label host=a").ok();
    sandbox
}

fn first_columns(sandbox: &Sandbox, line: &str, count: usize) -> serde_json::Value {
    let rows = sandbox.rows(line);
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| json!(row.as_array().unwrap()[..count])).collect()
}

#[test]
fn functions_are_joined_by_name_whatever_their_hash_and_folder() {
    let sandbox = two_builds();
    let top = json!([["parse", 129, 64.5], ["main", 41, 20.5], ["helper", 30, 15.0]]);
    for line in ["top", "top new", "top --by inclusive", "top --by context"] {
        assert_eq!(first_columns(&sandbox, line, 3), top, "{line}");
    }
    let changes = json!([["parse", 25, 129], ["gone", 5, 0], ["main", 40, 41]]);
    for line in ["diff previous latest", "diff old new", "diff 1 new"] {
        assert_eq!(first_columns(&sandbox, line, 3), changes, "{line}");
    }
    assert_eq!(first_columns(&sandbox, "top --focus ar", 2), json!([["parse", 129]]));
    for (line, amounts) in [
        ("trend --measure counts parse", [25, 129]),
        ("trend --runs kind=counter --ignore parse", [75, 71]),
        ("runs --runs kind=counter", [100, 200]),
    ] {
        let rows = sandbox.rows(line);
        for (index, amount) in amounts.into_iter().enumerate() {
            assert!(rows[index].as_array().unwrap().contains(&json!(amount)), "{line}: {rows}");
        }
    }
    assert_eq!(first_columns(&sandbox, "query unreached", 1), json!([["idle"]]));
}

#[test]
fn one_run_a_side_shows_a_single_count() {
    let sandbox = two_builds();
    let check = "check previous latest --measure counts --max-growth 0%";
    let ran = sandbox.run(&format!("{check} --focus main --format markdown"));
    assert!(ran.stderr.contains("Check failed: the total and 1 owner"), "{}", ran.stderr);
    sandbox.run(&format!("{check} --focus helper")).ok();
}

#[test]
fn what_needs_stacks_is_flat_or_refused() {
    let sandbox = two_builds();
    let folded = sandbox.run("export --folded --runs kind=counter").ok().stdout;
    assert_eq!(folded, "gone 5\nhelper 60\nmain 81\nparse 154\n");
    sandbox.run("export --pprof --runs 3 -o out.pb.gz").ok();
    sandbox.run("report -o report.html").ok();
    sandbox.run("report 1 3 -o report.html").ok();
    sandbox.run("annotate main").fails(&["no source lines"]);
    sandbox.run("top --by file").fails(&["no files"]);
    sandbox.run("hints --runs 3").fails(&["no heap run"]);
}

#[test]
fn lost_counts_are_told_apart() {
    let sandbox = two_builds();
    assert_eq!(
        sandbox.rows("undrift --runs 1 --to new"),
        json!([
            ["unmoved", null, 40, 40.0],
            ["paired", null, 30, 30.0],
            ["changed", null, 25, 25.0],
            ["vanished", null, 5, 5.0],
            ["changed", "parse", 25, 25.0],
            ["vanished", "gone", 5, 5.0]
        ])
    );
    sandbox.run("undrift --runs 1 --to new --min-matched 71%").fails(&["70.00% of the counts"]);
    sandbox.run("undrift --runs 1 --to heap").fails(&["no counters in heap"]);
    // Only `main` has one name and hash in both: 10 and 31 of 200.
    let lost = "25.00% of the counts to changed hashes, and 5.00%";
    sandbox.run("overlap previous latest").ok().says(&["20.500%", lost]);
    sandbox.run("overlap -function=main old new -o out").ok().says(&[lost]);
    assert!(sandbox.text("out").contains("Edge profile overlap: 20.500%"));
}

/// The name, the hash and the counts of each function of an export, in one line.
fn exported(sandbox: &Sandbox, flags: &[&str]) -> String {
    let text = sandbox.run_args(&[&["export", "--text"], flags].concat(), b"").ok().stdout;
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', ':']));
    Vec::from_iter(lines).join(" ")
}

#[test]
fn an_undrift_mends_names_and_leaves_hashes() {
    let sandbox = two_builds();
    assert_eq!(
        exported(&sandbox, &["--runs", "kind=counter", "--undrift-to", "new"]),
        "/b/x.c;helper 3 1 60 gone 4 1 5 idle 5 2 0 0 main 1 2 20 61 parse 2 1 25 parse 22 2 100 29"
    );
    sandbox
        .run("export --indexed --runs 1 --undrift-to new")
        .ok()
        .says(&["25.00%  changed   parse"]);

    // `b/u.c` has counts of its own, so it does not inherit those of a file that is gone.
    let old = [("a/u.c;f", 1, &[7][..]), ("b/u.c;f", 1, &[9]), ("v.c;g.__uniq.1", 2, &[4])];
    sandbox.write("twins", profile(&old));
    sandbox.write("target", profile(&[("b/u.c;f", 1, &[0]), ("v.c;g.__uniq.2", 2, &[0])]));
    assert_eq!(
        exported(&sandbox, &["--runs", "twins", "--undrift-to", "target"]),
        "a/u.c;f 1 1 7 b/u.c;f 1 1 9 v.c;g.__uniq.2 2 1 4"
    );
}

#[test]
fn queries_weigh_and_drop_functions() {
    let sandbox = two_builds();
    let query = "SELECT *, 3 AS weight FROM counter_functions WHERE function = 'main'";
    assert_eq!(exported(&sandbox, &["--sql", query]), "main 1 2 60 183");
    assert_eq!(
        exported(&sandbox, &["--query", "drop-stale"]),
        "/a/x.c;helper 3 1 30 /b/x.c;helper 3 1 30 gone 4 1 5 idle 5 2 0 0 main 1 2 20 61 parse 22 2 100 29"
    );
    let decayed = exported(&sandbox, &["--query", "decay", "--runs", "kind=counter"]);
    assert!(decayed.contains("main 1 2 15 46"), "{decayed}");
    for (query, words) in [
        ("SELECT run_id, guid FROM counter_functions", "`hash`"),
        ("SELECT run_id, guid, guid AS hash FROM counter_functions", "no counter run has"),
    ] {
        sandbox.run_args(&["export", "--text", "--sql", query], b"").fails(&[words]);
    }
}

#[test]
fn a_recipe_keeps_both_kinds_in_one_file() {
    let sandbox = two_builds();
    // Of 300 counts, 25 are stale. `decay` halves the first run and `balance` both, and
    // each half count is rounded up.
    for (number, (recipe, counts)) in
        [("drop-stale", 275), ("decay", 251), ("balance --param label=host", 152)]
            .iter()
            .enumerate()
    {
        sandbox.run(&format!("export --indexed --query {recipe} -o both")).ok();
        sandbox.run(&format!("--db {number}.db ingest both")).ok();
        let query = "SELECT amount FROM measured_runs WHERE measure IN ('allocs', 'counts') ORDER BY measure";
        let db = format!("{number}.db");
        let found = sandbox.run_args(&["--db", &db, "sql", query, "--format", "csv"], b"").ok();
        assert_eq!(found.stdout, format!("amount\n1\n{counts}\n"), "{recipe}");
    }
}

#[test]
fn unlike_runs_are_named() {
    let sandbox = two_builds();
    sandbox.write("front", ":fe\nmain\n1\n1\n5\n");
    sandbox.run("ingest front").ok();
    sandbox.run("export --text --runs kind=counter").fails(&["run 4", "runs 1, 3", "front-end"]);
}

#[test]
fn sides_of_unlike_styles_are_not_compared() {
    for (flag, reason) in [(":fe", "front-end"), (":csir", "context-sensitive")] {
        let sandbox = two_builds();
        sandbox.write("unlike", format!("{flag}\nmain\n1\n1\n5\n"));
        sandbox.run("ingest unlike").ok();
        for line in ["diff 3 4", "diff 4 3", "check 3 4 --measure counts --max-growth 1%"] {
            sandbox.run(line).fails(&["cannot be compared", reason]);
        }
    }
}

#[test]
fn a_function_is_measured_once_with_all_its_hashes() {
    let sandbox = Sandbox::new();
    let most = i64::MAX.cast_unsigned();
    let functions = [("f", 1, &[3][..]), ("f", 2, &[4]), ("g", 1, &[most]), ("g", 2, &[most])];
    sandbox.write("hashes", profile(&functions));
    sandbox.run("ingest hashes").ok();
    let query = "SELECT function, self FROM measured_functions WHERE measure = 'counts' ORDER BY 1";
    let found = sandbox.run_args(&["sql", query, "--format", "csv"], b"").ok();
    assert_eq!(found.stdout, format!("function,self\nf,7\ng,{most}\n"));
}

#[test]
fn stacks_are_exported_without_the_counters_beside_them() {
    let sandbox = two_builds();
    let ran = sandbox.run("export --folded").ok().says(&["counter runs are left out"]);
    assert_eq!(ran.stdout, sandbox.run("export --folded --runs kind=heap").ok().stdout);
    sandbox.run("export --pprof -o out.pb.gz").ok();
    // The compiler can use either kind, so the user must choose.
    sandbox.run("export --text").fails(&["do not go together"]);
}
