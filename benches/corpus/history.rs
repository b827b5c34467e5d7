//! A long history: what it costs to add to, to keep as Parquet, and to scan.

use std::path::{Path, PathBuf};

use crate::indexing::corpus;
use crate::measure::{Bench, Cost, megabytes};
use crate::raw::{ALLOC_COUNT, Raw, TOTAL_SIZE};

const RUNS: usize = 200;
const SCAN: &str = "SELECT owner, sum(total_size) AS bytes, count(*) AS contexts FROM alloc_sites \
    GROUP BY owner ORDER BY bytes DESC, owner LIMIT 20";

/// A run of the corpus with other counts, and with a tenth of its stacks new to the history.
fn varied(base: &Path, number: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut raw = Raw::parse(&std::fs::read(base).unwrap());
    for context in &mut raw.contexts {
        let factor = random.u32(1..=4);
        let count = u32::from_le_bytes(*context.statistics.first_chunk().unwrap());
        context.set(ALLOC_COUNT, &(count * factor).to_le_bytes());
        context.set(TOTAL_SIZE, &(context.total_size() * u64::from(factor)).to_le_bytes());
        if let (0, &[_, _, zero, one, ..]) = (random.u32(..10), &context.addresses[..]) {
            // Eight more calls spell the run's number, so no other run has this stack.
            let calls = (0..8).map(|bit| if number >> bit & 1 == 0 { zero } else { one });
            context.addresses.splice(4..4, calls);
        }
    }
    raw.encode()
}

fn ingest(bench: &Bench, bases: &[PathBuf], number: usize) -> Cost {
    std::fs::write(bench.path("next"), varied(&bases[number % bases.len()], number)).unwrap();
    bench.run("$OURS ingest next --binary cppcheck")
}

fn folder_size(bench: &Bench, name: &str) -> f64 {
    let entries = walkdir::WalkDir::new(bench.path(name)).into_iter();
    entries.map(|entry| entry.unwrap().metadata().unwrap().len() as f64).sum()
}

pub fn parquet() {
    let (bench, runs) = corpus();
    let raw_bytes: u64 = runs.iter().map(|run| run.metadata().unwrap().len()).sum();
    bench.run("$OURS ingest runs --binary cppcheck");
    let write = bench.run("$OURS export --parquet -o folder");
    let read = bench.run("$OURS ingest folder --db copy.db");
    let size = folder_size(&bench, "folder");
    println!(
        "\nThe corpus as Parquet has {}, {:.1}% of the raw bytes",
        megabytes(size),
        100.0 * size / raw_bytes as f64
    );
    let per_run = |cost: Cost| cost.seconds / runs.len() as f64;
    println!("  per run, {:.2} s to write and {:.2} s to read back", per_run(write), per_run(read));
    bench.run("cmp <($OURS export --indexed -o -) <($OURS export --indexed --db copy.db -o -)");
}

pub fn run() {
    let (bench, bases) = corpus();
    let costs: Vec<Cost> = (0..RUNS).map(|number| ingest(&bench, &bases, number)).collect();
    // Both stretches are made from the same runs of the corpus.
    let [early, late] = [bases.len(), RUNS - bases.len()]
        .map(|first| costs[first..][..bases.len()].iter().copied().reduce(Cost::then).unwrap());
    println!("\nA history of {RUNS} runs, {}", megabytes(bench.size("memprof.db")));
    for (name, cost) in [("after the first 20", early), ("up to the last", late)] {
        let seconds = cost.seconds / bases.len() as f64;
        println!("  an ingest {name:<20} {seconds:>6.2} s {:>12}", megabytes(cost.peak_bytes));
    }
    println!("  {:.2} times the time", late.seconds / early.seconds);

    if !cfg!(feature = "duckdb") {
        return println!("  the scan was skipped: it needs --features duckdb");
    }
    let [sqlite, duckdb] = ["sqlite", "duckdb"].map(|engine| {
        bench.run(&format!("$OURS sql --engine {engine} --format csv '{SCAN}' >{engine}.csv"))
    });
    assert!(bench.read("sqlite.csv") == bench.read("duckdb.csv"), "the engines disagree");
    println!(
        "  a scan takes {:.2} s on SQLite and {:.2} s on DuckDB",
        sqlite.seconds, duckdb.seconds
    );
    let memory = megabytes(duckdb.peak_bytes);
    println!("  {:.1} times as fast, in {memory}", sqlite.seconds / duckdb.seconds);
}

/// The Spark job sums the history on two executors, and must give what one machine exports.
pub fn fleet() {
    const FLEET_RUNS: usize = 60;
    let (bench, bases) = corpus();
    for number in 0..FLEET_RUNS {
        ingest(&bench, &bases, number);
    }
    let write = bench.run("$OURS export --parquet -o folder");
    let size = megabytes(folder_size(&bench, "folder"));
    println!(
        "\n{FLEET_RUNS} runs as Parquet have {size}, and take {:.0} s to write",
        write.seconds
    );
    let job = bench.run(concat!(
        "env SPARK_LOCAL_IP=127.0.0.1 SPARK_SCALA_VERSION=2.13 SPARK_WORKER_DIR=$PWD/workers \
         spark-submit --master 'local-cluster[2,1,6144]' --executor-memory 6g --driver-memory 3g \
         --conf spark.sql.shuffle.partitions=32 --conf spark.ui.enabled=false '",
        env!("CARGO_MANIFEST_DIR"),
        "/queries/spark/fleet_merge.py' $PWD/folder $PWD/sums"
    ));
    let size = megabytes(folder_size(&bench, "sums"));
    println!("  Spark sums them in {:.0} s, into {size}", job.seconds);
    let export = "$OURS export --indexed --for-llvm 22 --memprof-full-schema";
    let alone = bench.run(&format!("{export} -o expected"));
    let summed = bench.run(&format!("{export} --db sums -o found"));
    bench.run("cmp expected found");
    println!(
        "  every statistic is equal; the export takes {:.0} s from the sum, {:.0} s from the warehouse",
        summed.seconds, alone.seconds
    );
}

/// Many runs of a small program, for which the files themselves are the cost.
pub fn small_runs() {
    const SMALL_RUNS: usize = 3000;
    const CONTEXTS: usize = 20;
    let (bench, _) = corpus();
    let mut raw = Raw::parse(&bench.read("first"));
    raw.contexts.truncate(CONTEXTS);
    std::fs::create_dir(bench.path("small")).unwrap();
    for number in 0..SMALL_RUNS {
        raw.contexts[0].set(TOTAL_SIZE, &(number as u64 + 1).to_le_bytes());
        std::fs::write(bench.path(&format!("small/{number}")), raw.encode()).unwrap();
    }
    bench.run("$OURS ingest small --binary cppcheck");
    let write = bench.run("$OURS export --parquet -o folder");
    let entries = walkdir::WalkDir::new(bench.path("folder")).into_iter();
    println!(
        "\n{SMALL_RUNS} small runs, a warehouse of {}, become {} files with {} in {:.1} s",
        megabytes(bench.size("memprof.db")),
        entries.filter(|entry| entry.as_ref().unwrap().file_type().is_file()).count(),
        megabytes(folder_size(&bench, "folder")),
        write.seconds
    );
}
