//! The view `heap_timeline`.

use serde_json::json;

use super::inputs::{THREE_RUNS, with_events};

#[test]
fn ten_owners_and_the_rest_add_up_to_the_heap() {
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
            ["[other]", 100 + 200 + 300],
            ["o6", 600],
            ["o5", 500],
            ["o4", 400]
        ])
    );
    let sizes =
        "SELECT moment, sum(bytes) AS size, count(*) AS owners FROM heap_timeline GROUP BY moment";
    assert_eq!(
        sandbox.sql(&format!("SELECT max(size), min(owners) FROM ({sizes})")),
        json!([[7800, 11]])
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
