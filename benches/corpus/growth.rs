//! Commands that should cost what they select, however long the history. It needs no corpus.

use crate::measure::{Bench, Cost};

const HISTORIES: [usize; 2] = [1_000, 10_000];
/// Each has an old and a new run, at the end of the history.
const WORKLOADS: usize = 50;
const STACKS: usize = 5;
const ROUNDS: usize = 3;

/// A heap profile whose functions only the runs of one `family` have.
pub fn profile(family: usize, size: usize) -> String {
    let mut yaml = "HeapProfileRecords:\n".to_owned();
    for stack in 0..STACKS {
        let leaf = format!("work_{family}_{stack}");
        let frames = [&leaf, "main"].map(|function| {
            format!("{{ Function: {function}, LineOffset: 1, Column: 1, IsInlineFrame: false }}")
        });
        yaml += &format!(
            "- {{ GUID: {leaf}, AllocSites: [ {{ Callstack: [ {} ], \
             MemInfoBlock: {{ AllocCount: 1, TotalSize: {size} }} }} ] }}\n",
            frames.join(", ")
        );
    }
    yaml
}

/// The name and the cost of each piece of work, in a history of this many runs.
fn measure(runs: usize) -> Vec<(String, Cost)> {
    let bench = Bench::new();
    let write = |name: &str, text: String| std::fs::write(bench.path(name), text).unwrap();
    let past = runs - 2 * WORKLOADS;
    std::fs::create_dir(bench.path("past")).unwrap();
    for family in 0..past {
        write(&format!("past/{family}"), profile(family, 8));
    }
    let ingest = bench.run("$OURS ingest past --label side=past --label workload=past");
    for workload in 0..WORKLOADS {
        for (side, size) in [("old", 8), ("new", 16)] {
            write("next", profile(past + workload, size));
            bench
                .run(&format!("$OURS ingest next --label side={side} --label workload={workload}"));
        }
    }
    let median = |prepare: &str, line: &str| {
        let round = |_| {
            bench.run(prepare);
            bench.run(line)
        };
        Cost::median((0..ROUNDS).map(round).collect())
    };
    let export = "$OURS export --parquet -o folder";
    let paired = median("true", "$OURS diff side=old side=new --pair-by workload");
    let some = median("rm -rf folder", &format!("{export} --runs side=old --runs side=new"));
    let all = median("rm -rf folder", &format!("{export} --runs all"));
    let one_more = median("$OURS ingest next --again", &format!("{export} --runs {runs}.."));

    bench.run("$OURS ingest folder --db copy.db");
    bench.run("cmp <($OURS export --yaml --runs all -o -) <($OURS export --yaml --runs all --db copy.db -o -)");
    vec![
        (format!("ingest all but {} runs", 2 * WORKLOADS), ingest),
        (format!("diff --pair-by, of {WORKLOADS} pairs"), paired),
        (format!("export --parquet, of {} runs", 2 * WORKLOADS), some),
        ("export --parquet, of all runs".to_owned(), all),
        ("export --parquet, of one more".to_owned(), one_more),
    ]
}

pub fn run() {
    let [short, long] = HISTORIES.map(measure);
    println!("\nWith {} and with {} small runs", HISTORIES[0], HISTORIES[1]);
    for ((work, short), (_, long)) in short.iter().zip(&long) {
        let (short, long) = (short.seconds, long.seconds);
        println!("  {work:<32} {short:>7.2} s {long:>7.2} s {:>6.1} times", long / short);
    }
}
