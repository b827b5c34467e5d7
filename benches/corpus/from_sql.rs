//! An export through a query that changes nothing, beside a plain one.

use crate::indexing::{REPEATS, corpus};
use crate::measure::{Cost, megabytes};

pub fn run() {
    let (bench, _) = corpus();
    bench.run("$OURS ingest runs --binary cppcheck");
    let round = |_| {
        let plain = bench.run("$OURS export --indexed -o plain");
        let queried =
            bench.run("$OURS export --indexed -o queried --sql 'SELECT * FROM alloc_sites'");
        (plain, queried)
    };
    let (plain, queried) = (0..REPEATS).map(round).unzip();
    let plain = Cost::median(plain);
    let queried = Cost::median(queried);
    println!("\nAll runs, exported");
    for (name, cost) in [("plainly", plain), ("through SELECT *", queried)] {
        println!("  {name:<22} {:>8.2} s {:>12}", cost.seconds, megabytes(cost.peak_bytes));
    }
    println!(
        "  the query takes {:.2} times the time, and {:.2} times the memory",
        queried.seconds / plain.seconds,
        queried.peak_bytes / plain.peak_bytes
    );
    assert!(bench.read("queried") == bench.read("plain"), "the query changed the export");
}
