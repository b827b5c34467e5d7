//! Classes and hints, on profiles whose answer is plain.

use serde_json::json;

use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml};

fn site(count: u64, density: u64, lifetime: u64) -> String {
    format!(
        "AllocCount: {count}, TotalSize: 100, TotalLifetimeAccessDensity: {density}, TotalLifetime: {lifetime}"
    )
}

#[test]
fn sql_rounds_as_the_compiler_does() {
    let mut sites = vec![
        site(1, 4, 200_000),
        site(1, 5, 200_000),
        site(1000, 0, 199_999_992),
        site(1000, 0, 199_999_991),
        site(0, 0, 200_000),
    ];
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..300 {
        let count = random.u64(1..1 << 28);
        let (density, lifetime) = (
            5 * count - random.u64(..count / 1_000_000 + 2),
            200_000 * count - random.u64(..count / 20 + 2),
        );
        sites.extend([site(count, density, 1 << 60), site(count, 0, lifetime)]);
    }
    let paths: Vec<String> = (0..sites.len()).map(|line| format!("f:{line}")).collect();
    let sandbox = with_runs(&[&heap_yaml(
        &paths.iter().zip(&sites).map(|(path, site)| (&path[..], &site[..])).collect::<Vec<_>>(),
    )]);
    let listed = sandbox.rows("hints --contexts");
    let mut listed: Vec<_> =
        listed.as_array().unwrap().iter().map(|row| [row[0].as_str(), row[1].as_str()]).collect();
    listed.sort();
    assert_eq!(
        sandbox.sql("SELECT context_id, class FROM context_classes ORDER BY 1"),
        json!(listed)
    );
    let known = "SELECT class FROM context_classes JOIN alloc_sites USING (context_id) JOIN stack_frames USING (stack_id) WHERE line_offset < 5 ORDER BY line_offset";
    assert_eq!(
        sandbox.sql(known),
        json!([["cold"], ["notcold"], ["cold"], ["notcold"], ["notcold"]])
    );
}

#[test]
fn cold_bytes_are_hinted_or_lost() {
    let (cold, warm) = (site(1, 0, 300_000), site(1, 900, 300_000));
    let run = |last: &str| {
        heap_yaml(&[
            ("make", &cold),
            ("a>make", &warm),
            ("main>b>make", &cold),
            ("other>b>make", last),
        ])
    };
    let sandbox = with_runs(&[&run(&cold), &run(&warm)]);
    sandbox.run("hints --runs 1").ok().says(&["200 B hinted, 100 B lost to ambiguity"]);
    assert_eq!(
        sandbox.rows("hints --runs 1")[0].as_array().unwrap()[..9],
        json!(["make", 1, 1, "ambiguous", "cold", 2, 200, 200, "b:1:1"]).as_array().unwrap()[..]
    );
    assert_eq!(
        sandbox.rows("query class-changes --param old=1 --param new=2")[0].as_array().unwrap()
            [1..4],
        ["make", "cold", "notcold"]
    );
    assert_eq!(
        sandbox.rows("query classes --runs 1"),
        json!([["cold", 3, 300, 75.0], ["notcold", 1, 100, 25.0]])
    );
    assert!(sandbox.run("report --runs 1 -o -").stdout.contains("75.0%"));
}

#[test]
fn the_advised_threshold_makes_something_cold() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    sandbox
        .run("hints --memprof-ave-lifetime-cold-threshold 200")
        .ok()
        .says(&["no context is cold", "--memprof-ave-lifetime-cold-threshold=0"]);
    let lenient = "--memprof-ave-lifetime-cold-threshold 0 --memprof-lifetime-access-density-cold-threshold 1e30";
    let rows = sandbox.rows(&format!("hints {lenient}"));
    let receipts =
        rows.as_array().unwrap().iter().find(|row| row[0] == "print_receipt(int)").unwrap();
    assert_eq!((&receipts[4], &receipts[7]), (&json!("unhintable"), &json!(300)));

    let busy = with_runs(&[&heap_yaml(&[("f", &site(1, 730, 300_000))])]);
    busy.run("hints").ok().says(&["--memprof-lifetime-access-density-cold-threshold=7.32;"]);
    busy.run("hints --memprof-lifetime-access-density-cold-threshold=7.32")
        .ok()
        .says(&["100 B hinted"]);
}
