use crate::support::plans::{FILTERED, assert_no_scan};
use crate::support::{Sandbox, history, measured, rows, shop};

#[test]
#[ignore = "needs sqlite3"]
fn the_views_answer_alike_in_a_stock_client() {
    [shop::history(), history::full(), measured::warehouse()].iter().for_each(assert_alike);
}

fn assert_alike(sandbox: &Sandbox) {
    let views =
        sandbox.sql("SELECT name FROM sqlite_schema WHERE type = 'view' AND name NOT GLOB '_*'");
    for view in views.as_array().unwrap() {
        let query = format!("SELECT * FROM {} ", view[0].as_str().unwrap());
        let stock = sandbox.sh(&format!("sqlite3 -readonly -json memprof.db '{query}'")).stdout;
        let sorted = |rows: serde_json::Value| {
            let mut rows: Vec<String> =
                rows.as_array().unwrap().iter().map(ToString::to_string).collect();
            rows.sort();
            rows
        };
        assert_eq!(
            sorted(rows(if stock.is_empty() { "[]" } else { &stock })),
            sorted(sandbox.sql(&query)),
            "{query}"
        );
    }
    for query in FILTERED {
        assert_no_scan(
            query,
            &sandbox
                .sh(&format!("sqlite3 memprof.db \"EXPLAIN QUERY PLAN SELECT * FROM {query}\""))
                .stdout,
        );
    }
}
