//! The named queries that decide an export.

use serde_json::{Value, json};

use crate::from_sql::{contexts, site};
use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml};

fn cold(size: u64) -> String {
    site(1, size, 300_000, 0)
}

fn busy(size: u64) -> String {
    site(1, size, 300_000, 6)
}

fn folded(sandbox: &Sandbox, options: &str) -> String {
    sandbox.run(&format!("export --folded {options}")).ok().stdout
}

/// Heap runs 1 to 4 and sample runs 5 to 8, each of 800 in `main`, on these days of January.
fn dated(days: [u32; 4]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("heap", heap_yaml(&[("main", &cold(800))]));
    sandbox.write("samples", "main:800:0\n 1: 800\n");
    for file in ["heap", "samples"] {
        for day in days {
            sandbox.run(&format!("ingest {file} --again --time 2026-01-{day:02}")).ok();
        }
    }
    sandbox
}

#[test]
fn decay_halves_a_run_with_each_half_life() {
    let sandbox = dated([1, 8, 15, 22]);
    for kind in ["heap", "sample"] {
        let of = |half_life| {
            folded(
                &sandbox,
                &format!("--runs kind={kind} --query decay --param half_life={half_life}"),
            )
        };
        assert_eq!(of("7"), format!("main {}\n", 100 + 200 + 400 + 800));
        assert_eq!(of("1w"), of("168h"));
        // 800 * (1 + 0.70711 + 0.5 + 0.35355)
        assert_eq!(of("14d"), "main 2049\n");
    }
    assert_eq!(folded(&sandbox, "--runs 1..2 --query decay --param half_life=7"), "main 1200\n");
    sandbox.run("export --indexed --query decay --param half_life=0").fails(&["half_life"]);
}

#[test]
fn balance_gives_each_value_the_mean_of_its_runs() {
    for is_heap in [true, false] {
        let run = |name: &str, size: u64| {
            if is_heap {
                heap_yaml(&[(name, &cold(size))])
            } else {
                format!("{name}:{size}:0\n 1: {size}\n")
            }
        };
        let sandbox =
            with_runs(&[&run("a", 10), &run("a", 20), &run("a", 70), &run("b", 50), &run("c", 9)]);
        sandbox.sh("$MEMPROF label add load=a --runs 1..3; $MEMPROF label add load=b --runs 4");
        assert_eq!(folded(&sandbox, "--query balance --param label=load"), "a 33\nb 50\n");
        sandbox.run("export --folded --query balance --param label=typo").fails(&["keeps no row"]);
    }
}

/// The leaf functions of the cold contexts, in order.
fn cold_functions(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let rows = sandbox.rows(&format!("hints --contexts {options}"));
    let cold = rows.as_array().unwrap().iter().filter(|row| row[1] == "cold");
    let mut names = Vec::from_iter(cold.map(|row| row[4].as_str().unwrap().to_owned()));
    names.sort();
    names
}

#[test]
fn stable_cold_counts_the_runs_that_saw_a_context() {
    // Every sum is cold. `rare` is cold in 1 run of 1, `most` in 3 of 4, `half` in 2 of 4, `none` in 0 of 2.
    let sandbox = with_runs(&[
        &heap_yaml(&[
            ("rare", &cold(1)),
            ("most", &cold(1)),
            ("half", &cold(1)),
            ("none", &site(1, 1, 900_000, 6)),
        ]),
        &heap_yaml(&[("most", &cold(1)), ("half", &cold(1)), ("none", &site(1, 1, 1, 0))]),
        &heap_yaml(&[("most", &cold(1)), ("half", &busy(1))]),
        &heap_yaml(&[("most", &busy(1)), ("half", &busy(1))]),
    ]);
    assert_eq!(cold_functions(&sandbox, ""), ["half", "most", "none", "rare"]);
    let stable =
        |share| cold_functions(&sandbox, &format!("--query stable-cold --param share={share}"));
    assert_eq!(stable("50%"), ["half", "most", "rare"]);
    assert_eq!(stable("0.75"), ["most", "rare"]);
    assert_eq!(stable("76%"), ["rare"]);
    sandbox.run("hints --query stable-cold --param share=101%").fails(&["share"]);
}

#[test]
fn recipes_judge_a_short_run_as_hints_does() {
    let idle = site(1, 64, 8000, 0);
    let sandbox = with_runs(&[
        &heap_yaml(&[("steady", &idle), ("fickle", &idle), ("brief", &site(1, 64, 1, 0))]),
        &heap_yaml(&[("steady", &idle), ("fickle", &site(1, 64, 1, 0))]),
    ]);
    let cold = |options| cold_functions(&sandbox, options);
    assert_eq!(cold(""), ["fickle", "steady"]);
    assert_eq!(sandbox.rows("query classes")[0], json!(["cold", 2, 256, 80.0]));
    assert_eq!(cold("--query stable-cold"), ["steady"]);
    assert_eq!(cold("--query never-cold --param pattern=steady"), ["fickle"]);
    assert_eq!(cold("--query force-cold --param pattern=brief"), ["brief", "fickle", "steady"]);
}

#[test]
fn a_pattern_forces_cold_or_forbids_it() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("main>cache>fill", &site(2, 64, 10, 5000)),
        ("main>parse", &site(1, 32, 10, 5000)),
        ("main>table", &cold(16)),
    ])]);
    sandbox.run("export --indexed -o out --query force-cold --param pattern=^cache$").ok();
    let expected = json!([
        ["fill", 2, 64, 800_000, 0],
        ["parse", 1, 32, 10, 5000],
        ["table", 1, 16, 300_000, 0]
    ]);
    assert_eq!(contexts(&sandbox, "out"), expected);
    let by_owner = "--query force-cold --param pattern=cache|parse --param by=owner";
    assert_eq!(cold_functions(&sandbox, by_owner), ["parse", "table"]);

    sandbox
        .run("export --indexed -o out --query never-cold --param pattern=main")
        .ok()
        .says(&["replaced 1 value"]);
    let expected = json!([
        ["fill", 2, 64, 10, 5000],
        ["parse", 1, 32, 10, 5000],
        ["table", 1, 16, 300_000, 1000]
    ]);
    assert_eq!(contexts(&sandbox, "out"), expected);
    sandbox.run("hints --query never-cold --param pattern=nothing").fails(&["no function matches"]);
}

/// Each hint's function, class and callers.
fn hints(sandbox: &Sandbox, options: &str) -> Vec<[Value; 3]> {
    let rows = sandbox.rows(&format!("hints {options}"));
    let hinted = rows.as_array().unwrap().iter().filter(|row| row[4] != "none");
    let mut hints = Vec::from_iter(hinted.map(|row| [0, 4, 8].map(|column| row[column].clone())));
    hints.sort_by_key(|hint| format!("{hint:?}"));
    hints
}

#[test]
fn cover_takes_the_largest_contexts_and_what_their_hints_need() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("a>x>mixed", &cold(500)),
        ("b>x>mixed", &cold(40)),
        ("a>y>mixed", &busy(7)),
        ("b>y>mixed", &busy(3)),
        ("a>plain", &busy(300)),
        ("b>plain", &busy(100)),
        ("a>small", &cold(50)),
    ])]);
    let cover = |share| format!("--query cover --param share={share}");
    assert_eq!(folded(&sandbox, &cover("50%")), "a;x;mixed 500\na;y;mixed 7\n");
    assert_eq!(folded(&sandbox, &cover("80.7%")), "a;plain 300\na;x;mixed 500\na;y;mixed 7\n");
    assert_eq!(folded(&sandbox, &cover("80.8%")).lines().count(), 4);
    assert_eq!(folded(&sandbox, &cover("100%")), folded(&sandbox, ""));
}

#[test]
fn cover_keeps_the_hints_of_random_profiles() {
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..6 {
        let mut sites = std::collections::BTreeMap::new();
        for _ in 0..40 {
            let callers = (0..random.usize(1..5)).map(|_| format!("c{}>", random.u8(..3)));
            let path = format!("{}leaf{}", String::from_iter(callers), random.u8(..3));
            let size = 1 << random.u32(..16);
            sites.insert(path, if random.u8(..6) == 0 { cold(size) } else { busy(size) });
        }
        let listed = Vec::from_iter(sites.iter().map(|(path, site)| (&**path, &**site)));
        let sandbox = with_runs(&[&heap_yaml(&listed)]);
        let cover = "--query cover --param share=60%";
        assert!(folded(&sandbox, cover).lines().count() < sites.len());
        let kept = hints(&sandbox, cover);
        let mut expected = hints(&sandbox, "");
        expected.retain(|hint| kept.iter().any(|other| other[0] == hint[0]));
        assert!(!kept.is_empty());
        assert_eq!(kept, expected);
    }
}

#[test]
fn cover_takes_an_inlinee_with_its_callers() {
    let sandbox = with_runs(&[
        "main:620:0\n 1: 10\n 2.1: a:610\n  1: 10\n  2: b:600\n   1: 600\nf:300:0\n 1: 300\ng:80:0\n 1: 80\n",
    ]);
    let cover = |share| folded(&sandbox, &format!("--query cover --param share={share}"));
    assert_eq!(cover("62%"), "main 10\nmain;a 10\nmain;a;b 600\n");
    assert_eq!(cover("63%"), "f 300\nmain 10\nmain;a 10\nmain;a;b 600\n");
}

#[test]
fn inline_hot_marks_the_calls_whose_sum_is_large() {
    let run = "[main]:900:1\n 1: 900\n[main:1 @ hot]:60:1\n 1: 60\n[main:2 @ rare]:40:1\n 1: 40\n !Attributes: 3\n";
    let marked =
        with_runs(&[run, run]).run("export --text --query inline-hot --param min_samples=100");
    let expected = "[main]:1800:2\n 1: 1800\n[main:1 @ hot]:120:2\n 1: 120\n !Attributes: 2\n\
                    [main:2 @ rare]:80:2\n 1: 80\n !Attributes: 1\n";
    assert_eq!(marked.ok().stdout, expected);
}

#[test]
fn drop_stale_and_decay_keep_the_latest_checksum_of_each_function() {
    let record = |name: &str, samples: u64, checksum: u64| {
        format!("{name}:{samples}:0\n 1: {samples}\n !CFGChecksum: {checksum}\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("new", record("changed", 7, 2) + &record("same", 20, 5));
    sandbox
        .write("old", record("changed", 1000, 1) + &record("same", 30, 5) + &record("gone", 3, 9));
    sandbox.sh("$MEMPROF ingest new --time 2026-02-01; $MEMPROF ingest old --time 2026-01-01");
    let expected = record("same", 50, 5) + &record("changed", 7, 2) + &record("gone", 3, 9);
    assert_eq!(
        sandbox.run("export --text --query drop-stale").ok().without_warning().stdout,
        expected
    );
    // The old run is 31 days older, and so counts half.
    let decayed = sandbox.run("export --text --query decay --param half_life=31");
    let expected = record("same", 20 + 15, 5) + &record("changed", 7, 2) + &record("gone", 2, 9);
    assert_eq!(decayed.ok().without_warning().stdout, expected);
}
