//! Short names, heaviest lines, and costs by file and by module.

use serde_json::{Value, json};

use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml, history};

pub fn library() -> Sandbox {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday tuesday --binary library").ok();
    sandbox
}

#[test]
fn tables_shorten_names_until_two_would_be_alike() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("main>_ZN1AIiE1fEi", "TotalSize: 3"),
        ("main>_Z1gi", "TotalSize: 2"),
        ("main>_Z1gd", "TotalSize: 1"),
    ])]);
    let names = |options: &str| {
        let shown = sandbox.run(&format!("top {options}")).ok().stdout;
        Vec::from_iter(shown.lines().skip(2).map(|line| line.split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(names(""), ["A::f", "g(int)", "g(double)"]);
    assert_eq!(names("-n 2"), ["A::f", "g"]);
    assert_eq!(names("--full-names")[0], "A<int>::f(int)");
    assert_eq!(sandbox.rows("top")[0][0], "A<int>::f(int)");
    assert!(sandbox.run("top --format csv").ok().stdout.contains("A<int>::f(int),3"));
    assert_eq!(sandbox.rows("trend A::f")[0][2], 3);
}

#[test]
fn start_up_frames_are_left_out_for_people_only() {
    let sandbox =
        with_runs(&[&heap_yaml(&[("_start>__libc_start_call_main>main", "TotalSize: 3")])]);
    for filter in ["", "--focus main"] {
        let shown = sandbox.run(&format!("top --by inclusive -n 1 {filter}")).ok().stdout;
        assert!(shown.lines().nth(2).unwrap().starts_with("main"), "{shown}");
    }
    assert_eq!(sandbox.rows("top --by inclusive")[0][0], "__libc_start_call_main");
}

#[test]
fn a_function_has_its_heaviest_line() {
    let sandbox = library();
    let line = |options: &str, function: &str| {
        let rows = sandbox.rows(&format!("top -n 0 {options}"));
        rows.as_array().unwrap().iter().find(|row| row[0] == function).unwrap()[4].clone()
    };
    // Its query is copied on line 33, and its hits grow on line 37.
    assert_eq!(line("--by inclusive", "search(char const*)"), 37);
    assert_eq!(line("--by inclusive --focus copy_title", "search(char const*)"), 33);
    // Loading costs more than 10 searches, and less than 500.
    assert_eq!(line("--by inclusive --runs 1", "main"), 51);
    assert_eq!(line("--by inclusive --runs 2", "main"), 53);
}

/// Without its binary, heaptrack's lines count from the top of the file, and not of the function.
#[test]
fn a_line_is_the_same_with_debug_info_and_without() {
    // One allocation, on line 33 below line 51.
    let heaptrack = |bytes: u32| {
        format!(
            "v 10400 3\nX ./library\ns d /gone/library\ns 4 main\ns b library.cpp\ns 13 search(char const*)\n\
             i 1010 1 2 3 33\ni 1020 1 4 3 21\nt 1 0\nt 2 1\na {bytes:x} 2\n+ 0\nc 1\n\n# strings: 4\n# ips: 2\n"
        )
    };
    for (inputs, lines) in [("tuesday small", [37, 53]), ("large tuesday", [33, 51])] {
        let sandbox = Sandbox::with_library();
        sandbox.write("small", heaptrack(1));
        sandbox.write("large", heaptrack(1 << 30));
        for input in inputs.split(' ') {
            let binary = if input == "tuesday" { "--binary library" } else { "" };
            sandbox.run(&format!("ingest {input} {binary}")).ok();
        }
        let rows = sandbox.rows("top --runs all -n 0 --by inclusive");
        let found = ["search(char const*)", "main"].map(|function| {
            rows.as_array().unwrap().iter().find(|row| row[0] == function).unwrap()[4].clone()
        });
        assert_eq!(found, lines, "{inputs}");
    }
}

#[test]
fn costs_go_to_files_and_modules() {
    let sandbox = library();
    // The covers, the catalog and its titles, the receipts, and for each search a title and 127 pointers.
    let own = |searches: u64| 64 * (4096 + 16 + 48) + 300 + searches * (48 + 127 * 8);
    let pool = 72_704;
    let amounts = |line: &str| {
        Value::from_iter(
            sandbox.rows(line).as_array().unwrap().iter().map(|row| json!([row[0], row[1]])),
        )
    };
    assert_eq!(
        amounts("top --by file --runs 1"),
        json!([["library.cpp", own(10)], ["[unknown]", pool]])
    );
    assert_eq!(
        amounts("top --by module --runs 1"),
        json!([["library", own(10)], ["libstdc++.so.6", pool]])
    );
    assert_eq!(
        amounts("top --by file --runs 1 --focus load_cover"),
        json!([["library.cpp", 64 * 4096]])
    );
    let changes = sandbox.rows("diff 1 2 --by module");
    assert_eq!(
        changes.as_array().unwrap()[..],
        [json!(["library", own(10), own(500), own(500) - own(10), 188.09, null])]
    );
    sandbox.run("trend --by file").fails(&["cannot be charged to a file"]);
    sandbox.run("diff 1 2 --by file --function main").fails(&["cannot be charged to a file"]);
}

/// The commands read stacks in Rust, and the named queries in SQL.
#[test]
fn commands_agree_with_their_queries() {
    let sandbox = history::full();
    let leading = |line: &str| {
        let rows = sandbox.rows(line);
        Vec::from_iter(
            rows.as_array().unwrap().iter().map(|row| row.as_array().unwrap()[..3].to_vec()),
        )
    };
    for (runs, old, new, function) in
        [("1..4", "1", "2..3", "main"), ("5..6", "5", "6", "f"), ("7", "7", "10", "main")]
    {
        let columns = |line: &str, count: usize| {
            let rows = sandbox.run(&format!("{line} --format csv")).stdout;
            let mut reader = csv::Reader::from_reader(rows.as_bytes());
            let rows = reader
                .records()
                .map(|row| Vec::from_iter(row.unwrap().iter().take(count).map(str::to_owned)));
            let rows = Vec::from_iter(rows);
            assert!(!rows.is_empty(), "{line}");
            rows
        };
        let sides = format!("--param old={old} --param new={new}");
        if runs != "7" {
            assert_eq!(
                columns(&format!("check {old} {new} --max-growth 5"), 6),
                columns(&format!("query check {sides} --param max_growth=5"), 6)
            );
        }
        for by in ["owner", "function", "inclusive"] {
            assert_eq!(
                leading(&format!("top --by {by} --runs {runs}")),
                leading(&format!("query top --param by={by} --runs {runs}"))
            );
            assert_eq!(
                sandbox.rows(&format!("diff {old} {new} --by {by}")),
                sandbox.rows(&format!("query diff --param by={by} {sides}"))
            );
            let followed = format!("--param by={by} --param function={function} --runs {runs}");
            assert_eq!(
                columns(&format!("trend {function} --by {by} --by-label host --runs {runs}"), 7),
                columns(&format!("query trend --param label=host {followed}"), 7)
            );
            let query = format!(
                "query top-filtered --param by={by} --param ignore=load_cover --runs {runs}"
            );
            assert_eq!(
                leading(&format!("top --by {by} --ignore load_cover --runs {runs}")),
                leading(&query)
            );
            let query = format!(
                "query diff-paths --param by={by} --param old={old} --param new={new} --param function={function}"
            );
            assert_eq!(
                sandbox.rows(&format!("diff {old} {new} --by {by} --function {function}")),
                sandbox.rows(&query)
            );
        }
        assert_eq!(
            leading(&format!("top --by context --runs {runs}")),
            leading(&format!("query top-contexts --runs {runs}"))
        );
    }
}

#[test]
fn the_list_of_runs_fits_100_columns() {
    let sandbox = history::full();
    let commit = "0123456789abcdef".repeat(3);
    let commit = &commit[..40];
    let branch = "feature/".repeat(12);
    sandbox.run(&format!("label add commit={commit} branch={branch} --runs 1..2")).ok();
    for line in ["runs", "query runs", "prune --runs all --dry-run"] {
        let shown = sandbox.run(line).ok().stdout;
        assert!(shown.lines().all(|line| line.chars().count() <= 100), "{shown}");
        assert!(shown.contains("commit=0123456") && !shown.contains("commit=01234567"), "{shown}");
        assert!(shown.contains(" KiB"), "{shown}");
    }
    for flags in ["--full-names", "--format csv", "--format json"] {
        assert!(sandbox.run(&format!("runs {flags}")).ok().stdout.contains(commit), "{flags}");
    }
    // What the list shows can be typed as a selector.
    for digits in [7, 12, 40] {
        sandbox.run(&format!("runs --runs commit={}", &commit[..digits])).ok().says(&["2 runs"]);
    }
    for other in ["012345", "01234560"] {
        sandbox.run(&format!("runs --runs commit={other}")).fails(&["no run matches"]);
    }
}

#[test]
fn named_queries_have_units_for_people_only() {
    let sandbox = with_runs(&[&heap_yaml(&[("main>f", "TotalSize: 3145728, AllocCount: 2048")])]);
    let shown = |line: &str| sandbox.run(line).ok().stdout;
    assert!(shown("query top").contains("3.0 MiB  100.0%"));
    assert!(shown("query top --param measure=allocs").contains("2,048"));
    assert!(shown("query top --format csv").contains("f,3145728,100.0,,"));
    sandbox.write("own.sql", "SELECT 2027 AS amount");
    assert!(shown("query --file own.sql").contains("2027"));
}

#[test]
fn contexts_with_the_same_last_calls_show_where_they_part() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("main>load:3>x>a>b>c>d>e", "TotalSize: 6"),
        ("main>load:4>x>a>b>c>d>e", "TotalSize: 5"),
        ("main>save>x>a>b>c>d>e", "TotalSize: 4"),
        ("main:1>f", "TotalSize: 3"),
        ("main:2>f", "TotalSize: 2"),
        ("main>g", "TotalSize: 1"),
    ])]);
    let shown = sandbox.run("top --by context").ok().stdout;
    let paths = Vec::from_iter(shown.lines().skip(2).map(|line| line.split("  ").next().unwrap()));
    let expected = [
        "load:+3 … a > b > c > d > e",
        "load:+4 … a > b > c > d > e",
        "save … a > b > c > d > e",
        "main:+1 > f",
        "main:+2 > f",
        "main > g",
    ];
    assert_eq!(paths, expected);
    assert_eq!(sandbox.rows("top --by context")[0][0], "a > b > c > d > e");
}
