//! `hints --suggest`, `--explain` and `--check-with`, on figures that follow by arithmetic.

use serde_json::{Value, json};

use crate::samples::with_runs;
use crate::support::heap_yaml;

/// One block. Its density is in accesses per byte and second.
fn block(bytes: u64, seconds: u64, density: u64) -> String {
    format!(
        "AllocCount: 1, TotalSize: {bytes}, TotalLifetime: {}, TotalLifetimeAccessDensity: {}, TotalAccessCount: {}",
        1000 * seconds,
        100 * density,
        bytes * seconds * density
    )
}

fn columns(rows: &Value, wanted: &[usize]) -> Value {
    let picked = |row: &Value| wanted.iter().map(|&column| row[column].clone()).collect::<Value>();
    rows.as_array().unwrap().iter().map(picked).collect()
}

#[test]
fn the_suggestion_is_scaled_to_the_run_and_gives_what_it_says() {
    // Of 1,000,000 accesses, these take 0.5%, 4%, none and the rest.
    let sandbox = with_runs(&[&heap_yaml(&[
        ("idle", &block(500, 10, 1)),
        ("warm", &block(200, 10, 20)),
        ("brief", &block(9000, 1, 0)),
        ("busy", &block(100, 10, 955)),
    ])]);
    // Densities from 2 make the first cold, and 50 to 500 the second too. In 10 seconds, a fit stops at 3.2.
    assert_eq!(
        sandbox.rows("hints --suggest"),
        json!([
            ["current", 200, 0.05, 0, 0, 0.0],
            ["suggested", 2, 2.0, 500, 500, 0.5],
            [null, 2, 200.0, 700, 700, 4.5]
        ])
    );
    let printed = sandbox.run("hints --suggest").ok().without_warning().stdout;
    let (_, flags) = printed.split_once("PROFILE").unwrap();
    sandbox.run(&format!("hints {flags}")).ok().says(&["500 B hinted"]);
}

#[test]
fn a_run_of_a_second_does_not_make_a_flood_of_brief_blocks_cold() {
    for (brief, hinted) in [(400, "900 B hinted"), (9000, "500 B hinted")] {
        let profile = heap_yaml(&[("idle", &block(500, 1, 0)), ("brief", &block(brief, 0, 0))]);
        with_runs(&[&profile]).run("hints").ok().says(&[hinted]);
    }
}

#[test]
fn a_short_profile_gets_the_same_fit_from_its_runs_and_from_its_file() {
    const LIFETIME: &str = "-memprof-ave-lifetime-cold-threshold";
    const DENSITY: &str = "-memprof-lifetime-access-density-cold-threshold";
    for (seconds, given, lifetime, density, hinted) in [
        (10, String::new(), Some(2), Some(2), 500),
        (10, format!("-{LIFETIME}=0"), Some(0), Some(2), 900),
        (10, format!("-{LIFETIME}=200"), None, None, 0),
        (10, format!("-{DENSITY}=30"), Some(2), Some(30), 700),
        (10, format!("-{DENSITY}=0.05"), Some(2), None, 0),
        (200, String::new(), None, None, 0),
    ] {
        let sandbox = with_runs(&[&heap_yaml(&[
            ("idle", &block(500, seconds, 1)),
            ("warm", &block(200, seconds, 20)),
            ("brief", &block(400, 1, 0)),
            ("busy", &block(100, seconds, 955)),
        ])]);
        sandbox.run("export --indexed -o p").ok();
        let flags = sandbox.run(&format!("flags use --profile p --for-llvm 22 {given}")).ok();
        let value = |option: &str| {
            let (_, rest) = flags.stdout.split_once(&format!("{option}="))?;
            rest.split(' ').next()?.parse::<u32>().ok()
        };
        assert_eq!((value(LIFETIME), value(DENSITY)), (lifetime, density), "{given}");
        assert_eq!(flags.stderr.contains("fitted"), lifetime.is_some(), "{given}");
        let prediction = format!("Cold bytes: {hinted} B hinted");
        sandbox.run(&format!("hints {given}")).ok().says(&[&prediction, &flags.stderr]);
    }
}

#[test]
fn a_fit_never_makes_cold_what_was_not_measured() {
    let brief = |more| format!("AllocCount: 1, TotalSize: 100, TotalLifetime: 100{more}");
    let busy = brief(", TotalLifetimeAccessDensity: 10000000");
    let sandbox =
        with_runs(&[&heap_yaml(&[("unknown", &brief(""))]), &heap_yaml(&[("busy", &busy)])]);
    sandbox.run("hints").ok().says(&["Cold bytes: 0 B hinted"]);
}

#[test]
fn there_is_no_suggestion_without_idle_blocks_or_without_accesses() {
    let busy = with_runs(&[&heap_yaml(&[("busy", &block(100, 10, 955))])]);
    assert!(!busy.run("hints --suggest").ok().says(&["no threshold"]).stdout.contains("flags"));
    let uncounted =
        with_runs(&[&heap_yaml(&[("f", "AllocCount: 1, TotalSize: 8, TotalLifetime: 9")])]);
    uncounted.run("hints --suggest").fails(&["no counts of accesses"]);
}

#[test]
fn each_context_through_a_function_gets_its_reason() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("load>make", &block(400, 300, 0)),
        ("serve>make", &block(300, 300, 2)),
        ("parse>make", &block(200, 1, 0)),
        ("make", &block(100, 300, 0)),
        ("load>other", &block(50, 300, 0)),
    ])]);
    assert_eq!(
        columns(
            &sandbox.rows("hints --explain make --memprof-keep-all-not-cold-contexts"),
            &[1, 2, 5, 7]
        ),
        json!([
            [
                "cold",
                "cold",
                "long-lived (300.000 s >= 200) and idle (density 0.00 < 0.05)",
                "load:1:1"
            ],
            [
                "notcold",
                "notcold",
                "long-lived (300.000 s >= 200) and busy (density 2.00 >= 0.05)",
                "serve:1:1"
            ],
            [
                "notcold",
                "notcold",
                "short-lived (1.000 s < 200) and idle (density 0.00 < 0.05)",
                "parse:1:1"
            ],
            [
                "cold",
                "none",
                "long-lived (300.000 s >= 200) and idle (density 0.00 < 0.05), but no stack tells it from a context that is not cold",
                null
            ]
        ])
    );
    assert_eq!(columns(&sandbox.rows("hints --explain load"), &[3]), json!([[400], [50]]));
    sandbox.run("hints --explain laod").fails(&["did you mean `load`"]);
}

#[test]
fn hints_are_held_against_runs_that_they_did_not_come_from() {
    let training = heap_yaml(&[
        ("a>load>make", &block(1, 300, 0)),
        ("serve>make", &block(1, 300, 9)),
        ("table", &block(1, 300, 0)),
    ]);
    let later = heap_yaml(&[
        // A caller that the profile has not seen still gets the hint of its first frames.
        ("b>load>make", &block(10, 300, 9)),
        ("a>load>make", &block(200, 300, 0)),
        ("serve>make", &block(3000, 300, 0)),
        ("table", &block(40, 300, 0)),
    ]);
    let sandbox = with_runs(&[&training, &later]);
    assert_eq!(
        columns(&sandbox.rows("hints --check-with latest"), &[0, 3, 4, 5]),
        json!([["make", 210, 10, "load:1:1"], ["table", 40, 0, null]])
    );
    sandbox
        .run("hints --check-with 2")
        .ok()
        .says(&["250 B, of which 10 B (4.0%) was not cold; 2.9 KiB more"]);
    sandbox.run("hints --check-with all").fails(&["none is left"]);
}
