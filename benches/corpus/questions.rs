//! The cookbook's SQL, beside a plain sum over the same runs, and beside the joins that it replaces.

use crate::cookbook::questions;
use crate::indexing::{REPEATS, corpus};
use crate::measure::{Bench, Cost};

/// What stands in cppcheck for each of the cookbook's names.
const NAMES: [(&str, &str); 4] = [
    ("'shop'", "'cppcheck'"),
    ("'search'", "'simplecpp::TokenList::readfile'"),
    ("'serve", "'valueFlowForward"),
    ("Pool::allocate", "ProgramMemory::setValue"),
];

/// The runs that a query selects, as a filter.
fn runs_of(query: &str) -> &'static str {
    let filters = ["run_id IN (2, 5)", "run_id = 5", "run_id = 7"];
    filters.into_iter().find(|filter| query.contains(filter)).unwrap_or("true")
}

/// A question, its query, and the join that gives the same rows. The joins are too slow for all runs.
const REPLACED: [(&str, &str, &str); 2] = [
    (
        "a call path's trend, in six runs",
        "SELECT run_id, sum(total_size) AS bytes FROM alloc_sites
         WHERE run_id <= 6 AND stack_matches(stack_id, 'valueFlowForward > ProgramMemory::setValue')
         GROUP BY 1 ORDER BY 1",
        "SELECT run_id, sum(total_size) AS bytes FROM alloc_sites s
         WHERE run_id <= 6 AND EXISTS (
           SELECT 1 FROM stack_frames callee CROSS JOIN stack_frames caller
           WHERE callee.stack_id = s.stack_id AND instr(callee.function, 'ProgramMemory::setValue')
             AND caller.stack_id = s.stack_id AND instr(caller.function, 'valueFlowForward')
             AND caller.depth > callee.depth
         )
         GROUP BY 1 ORDER BY 1",
    ),
    (
        "bytes by file, in one run",
        "SELECT file, sum(total_size) AS bytes FROM alloc_sites
         WHERE run_id = 5 GROUP BY 1 HAVING file NOT NULL ORDER BY 1",
        "WITH owners AS MATERIALIZED (
           SELECT total_size, min(depth), guid, line_offset, column_number, is_inline
           FROM alloc_sites s CROSS JOIN stack_frames f USING (stack_id)
           WHERE run_id = 5 AND f.function = owner GROUP BY stack_id
         ), lines AS MATERIALIZED (
           SELECT * FROM run_modules JOIN source_lines USING (build_id) WHERE run_id = 5
         )
         SELECT file, sum(total_size) AS bytes
         FROM owners LEFT JOIN lines USING (guid, line_offset, column_number, is_inline)
         GROUP BY 1 HAVING file NOT NULL ORDER BY 1",
    ),
];

/// The CPU time of a query, and its rows.
fn ask(bench: &Bench, query: &str, repeats: usize) -> (f64, Vec<u8>) {
    std::fs::write(bench.path("query.sql"), query).unwrap();
    let costs =
        (0..repeats).map(|_| bench.run("$OURS sql --format csv --file query.sql >rows.csv"));
    (Cost::least_cpu(costs.collect()).cpu_seconds, bench.read("rows.csv"))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { "  MISSED" }
}

pub fn run() {
    let (bench, _) = corpus();
    bench.run("$OURS ingest runs --binary cppcheck");
    bench.run("$OURS label add commit=a1 --runs 1..10");
    bench.run("$OURS label add commit=b2 --runs 11..20");

    println!(
        "\nThe cookbook, in CPU time; each may take twice as long as a sum by owner over its runs"
    );
    let mut sums = std::collections::BTreeMap::new();
    for question in questions("sql") {
        if question.code.contains("FROM sample_") {
            println!("  {:<76} needs a CPU run, which the corpus lacks", question.title);
            continue;
        }
        let query = NAMES
            .iter()
            .fold(question.code.to_owned(), |sql, (shop, ours)| sql.replace(shop, ours));
        let sum = *sums.entry(runs_of(&query)).or_insert_with_key(|runs| {
            let sum =
                format!("SELECT owner, sum(total_size) FROM alloc_sites WHERE {runs} GROUP BY 1");
            ask(&bench, &sum, REPEATS).0
        });
        let (seconds, _) = ask(&bench, &query, REPEATS);
        let (title, ratio) = (question.title, seconds / sum);
        println!(
            "  {title:<76} {seconds:>5.2} s, {ratio:.1} times {sum:.2} s{}",
            verdict(ratio <= 2.0)
        );
    }

    println!("\nBeside the joins that they replace, which should take 10 times as long");
    for (title, query, join) in REPLACED {
        let ((seconds, rows), (join_seconds, join_rows)) =
            (ask(&bench, query, REPEATS), ask(&bench, join, 1));
        assert!(
            rows == join_rows && rows.iter().filter(|byte| **byte == b'\n').count() > 2,
            "{title}"
        );
        let ratio = join_seconds / seconds;
        println!(
            "  {title:<36} {seconds:>5.2} s against {join_seconds:.2} s, {ratio:.0} times as fast{}",
            verdict(ratio >= 10.0)
        );
    }
}
