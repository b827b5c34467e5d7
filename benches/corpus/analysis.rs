//! Questions to the history, beside the time that LLVM needs to index one run.

use crate::indexing::{REPEATS, corpus, llvm};
use crate::measure::{Cost, megabytes};

pub fn run() {
    let (bench, _) = corpus();
    let peer = Cost::median((0..REPEATS).map(|_| llvm(&bench, "first")).collect());
    bench.run("$OURS ingest runs --binary cppcheck");
    bench.run("$OURS ingest first --binary cppcheck --db one.db");
    println!("\nQuestions to all runs; llvm-profdata indexes the first in {:.2} s", peer.seconds);
    for question in [
        "top",
        "top --by function",
        "top --by inclusive",
        "diff 1..10 11..20",
        "diff 1..10 11..20 --by function",
        "trend",
        "trend main",
        "check 1..10 11..20 --max-growth 10% --min-bytes 1TB",
        "top --runs 1",
        "top --runs 1 --db one.db",
    ] {
        let cost =
            Cost::median((0..REPEATS).map(|_| bench.run(&format!("$OURS {question}"))).collect());
        println!(
            "  {question:<52} {:>6.3} s, 1/{:.0} of that",
            cost.seconds,
            peer.seconds / cost.seconds
        );
    }
    let cost = bench.run("$OURS report --runs 1");
    println!(
        "  the report of one run has {}, and takes {:.2} s",
        megabytes(bench.size("report.html")),
        cost.seconds
    );
}
