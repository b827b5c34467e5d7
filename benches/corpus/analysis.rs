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
        "top --runs all",
        "top --runs all --by function",
        "top --runs all --by inclusive",
        "diff 1..10 11..20",
        "diff 1..10 11..20 --by function",
        "trend",
        "trend main",
        "check 1..10 11..20 --max-growth 10% --min-bytes 1TB",
        "top --runs 1",
        "top --runs 1 --db one.db",
        "top --runs 1 --focus Tokenizer",
        "top --runs 1 --by context",
        "diff 1 2 --function main",
        "hints --runs 1",
        "report --runs 1",
    ] {
        let cost =
            Cost::median((0..REPEATS).map(|_| bench.run(&format!("$OURS {question}"))).collect());
        println!(
            "  {question:<52} {:>6.3} s, 1/{:.1} of that",
            cost.seconds,
            peer.seconds / cost.seconds
        );
    }
    println!("  that report has {}", megabytes(bench.size("report.html")));
}
