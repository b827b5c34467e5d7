//! The view `heap_timeline`.

use serde_json::json;

use super::inputs::{THREE_RUNS, with_events};
use crate::support::Sandbox;

/// The owners that hold anything when the heap of run 1 is largest.
fn at_peak(sandbox: &Sandbox, db: &str) -> serde_json::Value {
    sandbox.write(
        "peak.sql",
        "SELECT owner, bytes FROM heap_timeline WHERE bytes > 0 AND moment = (
           SELECT moment FROM heap_timeline GROUP BY 1 ORDER BY sum(bytes) DESC LIMIT 1
         ) ORDER BY 2 DESC, 1",
    );
    sandbox.rows(&format!("sql --file peak.sql --db {db}"))
}

#[test]
fn owners_that_were_larger_before_leave_room_for_those_of_the_peak() {
    let brief = (1..=12).map(|n| format!("+b{n}:900 @{n}0 -b{n}:900 @{n}5 "));
    let sandbox = with_events(&[&format!("{} +f:600 +g:500 @200", String::from_iter(brief))]);
    assert_eq!(at_peak(&sandbox, "memprof.db"), json!([["f", 600], ["g", 500]]));
}

#[test]
fn owners_follow_the_patterns_also_through_parquet() {
    let sandbox = with_events(&["+f:100 @10 +g:50 +f:200 @20 -f:100 @30"]);
    let whole = "SELECT * FROM heap_timeline ORDER BY moment, owner";
    let as_ingested = sandbox.sql(whole);
    sandbox.run("wrappers add f").ok();
    assert_eq!(at_peak(&sandbox, "memprof.db"), json!([["main", 300], ["g", 50]]));
    assert_eq!(
        sandbox.sql("SELECT time_ms, max(bytes) FROM heap_timeline WHERE owner = 'main' AND time_ms IN (20, 30) GROUP BY 1"),
        json!([[20, 300], [30, 200]])
    );
    sandbox.run("verify").ok();

    sandbox.run("export --parquet -o folder").ok();
    sandbox.run("ingest folder --db back.db").ok();
    assert_eq!(at_peak(&sandbox, "back.db"), json!([["main", 300], ["g", 50]]));
    sandbox.run("wrappers remove f --db back.db").ok();
    assert_eq!(at_peak(&sandbox, "back.db"), json!([["f", 300], ["g", 50]]));
    sandbox.run("wrappers add g --db back.db").ok();
    assert_eq!(at_peak(&sandbox, "back.db"), json!([["f", 300], ["main", 50]]));
    sandbox.run("verify --db back.db").ok();

    sandbox.run("wrappers remove f").ok();
    assert_eq!(sandbox.sql(whole), as_ingested);
    sandbox.run("verify").ok();
}

#[test]
fn the_largest_owners_and_the_rest_add_up_to_the_heap() {
    // The owners o1 to o12 hold 100 to 1200 bytes at the peak. `early` is gone by then.
    let twelve: String = (1..=12).map(|owner| format!("+o{owner}:{owner}00 ")).collect();
    let sandbox = with_events(&[&format!(
        "+early:2000 +early:3000 @10 @20 -early:2000 -early:3000 @30 {twelve} @40 -o12:1200 @50 @60"
    )]);
    assert_eq!(
        sandbox.sql("SELECT owner, max(bytes) FROM heap_timeline GROUP BY 1 ORDER BY 2 DESC, 1"),
        json!([
            ["early", 5000],
            ["o12", 1200],
            ["o11", 1100],
            ["o10", 1000],
            ["o9", 900],
            ["o8", 800],
            ["o7", 700],
            ["o6", 600],
            ["o5", 500],
            ["o4", 400],
            ["[other]", 100 + 200],
            ["o3", 300]
        ])
    );
    let sizes =
        "SELECT moment, sum(bytes) AS size, count(*) AS owners FROM heap_timeline GROUP BY moment";
    assert_eq!(
        sandbox.sql(&format!("SELECT max(size), min(owners) FROM ({sizes})")),
        json!([[7800, 12]])
    );
    assert_eq!(
        sandbox.value(&format!("SELECT size FROM ({sizes}) ORDER BY moment DESC")),
        7800 - 1200
    );

    sandbox.run("wrappers add early").ok();
    sandbox.run("verify").ok();
    sandbox.run("prune --runs 1").ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM heap_timeline"), 0);
}

#[test]
fn verify_finds_damage_to_it_and_to_the_sums() {
    let sandbox = with_events(&THREE_RUNS[..1]);
    for (damage, finding) in [
        ("UPDATE heap_holding SET bytes = bytes + 1", "largest moment is not its peak"),
        ("DELETE FROM heap_holding WHERE moment = 1 AND place = 0", "do not fit the others"),
        ("UPDATE heap_holding SET function_key = 999 WHERE place = 1", "name a missing function"),
        ("UPDATE site_timeline SET changes = '[[0,1]]'", "are not as ingested"),
        ("UPDATE function_cost SET owned_live = 1", "function_cost that are not the sums"),
        ("UPDATE heap_total SET temporary = NULL", "heap_total that are not the sums"),
    ] {
        sandbox.write("damaged.db", sandbox.read("memprof.db"));
        let db = rusqlite::Connection::open(sandbox.path("damaged.db")).unwrap();
        db.execute_batch(&format!("PRAGMA foreign_keys = OFF; {damage}")).unwrap();
        drop(db);
        let found = sandbox.run("verify --db damaged.db");
        assert_eq!(found.status, Some(1), "{damage}");
        assert!(found.stdout.contains(finding), "{damage} gave:\n{}", found.stdout);
    }
}
