//! A gate in CI on a short and on a long history in a bucket. It needs no corpus, but the S3
//! server of `tests/support/with-s3`.

use crate::growth::profile;
use crate::measure::{Bench, Cost};
use crate::s3::{Fate, Proxy, new_folder};

const HISTORIES: [usize; 2] = [100, 10_000];
/// The latest runs are each exported by a job of their own, as since the last `compact`.
const SINGLE_EXPORTS: usize = 20;
const ROUNDS: usize = 5;

struct Gate {
    cost: Cost,
    requests: usize,
    bytes: usize,
}

fn commit(number: usize) -> String {
    blake3::hash(&number.to_le_bytes()).to_hex()[..40].to_owned()
}

/// Every fourth run is of the main branch.
fn branch(number: usize) -> String {
    if number.is_multiple_of(4) { "main".to_owned() } else { format!("pr-{}", number / 2) }
}

/// Exports runs 1 to `last` at once. SQL labels them, since a command for each would take minutes.
fn export_past(bench: &Bench, folder: &str, last: usize) {
    std::fs::create_dir(bench.path("past")).unwrap();
    for number in 1..=last {
        std::fs::write(bench.path(&format!("past/{number:05}")), profile(0, number)).unwrap();
    }
    bench.run("$OURS ingest past");
    let mut db = rusqlite::Connection::open(bench.path("memprof.db")).unwrap();
    let labelling = db.transaction().unwrap();
    for number in 1..=last {
        let sql = "INSERT INTO label VALUES (?1, 'branch', ?2), (?1, 'commit', ?3)";
        labelling.execute(sql, (number as i64, branch(number), commit(number))).unwrap();
    }
    labelling.commit().unwrap();
    bench.run(&format!("$OURS export --parquet -o {folder}"));
}

fn run_job(bench: &Bench, folder: &str, number: usize) {
    std::fs::write(bench.path("next"), profile(0, number)).unwrap();
    let labels = format!("--label branch={} --label commit={}", branch(number), commit(number));
    bench.run(&format!("$OURS ingest next {labels} --db job-{number}.db"));
    bench.run(&format!("$OURS export --parquet -o {folder} --db job-{number}.db"));
}

/// The gate with an empty cache, and the next one on that machine, after one more run.
fn measure(runs: usize) -> [Gate; 2] {
    let (bench, folder, proxy) = (Bench::new(), new_folder(), Proxy::start(|_| Fate::Pass));
    export_past(&bench, &folder, runs - SINGLE_EXPORTS);
    (runs - SINGLE_EXPORTS + 1..=runs).for_each(|number| run_job(&bench, &folder, number));

    let gates = |number: usize| {
        let costs = (0..ROUNDS).map(|round| {
            bench.run(&format!(
                "env MEMPROF_CACHE=$PWD/cache-{round} AWS_ENDPOINT_URL={} \
                 $OURS check branch=main,latest commit={} --max-growth 10% --db {folder}",
                proxy.endpoint,
                commit(number)
            ))
        });
        let cost = Cost::median(costs.collect());
        let exchanges = proxy.take_exchanges();
        let bytes = exchanges.iter().map(|exchange| exchange.bytes).sum::<usize>();
        Gate { cost, requests: exchanges.len() / ROUNDS, bytes: bytes / ROUNDS }
    };
    let first = gates(runs - 1);
    run_job(&bench, &folder, runs + 1);
    [first, gates(runs + 1)]
}

pub fn run() {
    if std::env::var_os("S3_TEST_SERVER").is_none() {
        return println!("\nThe case bucket was skipped: run it through tests/support/with-s3");
    }
    let [short, long] = HISTORIES.map(measure);
    for (index, work) in ["with an empty cache", "after one more run"].into_iter().enumerate() {
        println!("\nA gate on a bucket, {work}");
        for (runs, gate) in HISTORIES.into_iter().zip([&short[index], &long[index]]) {
            let (seconds, requests, size) = (gate.cost.seconds, gate.requests, gate.bytes / 1000);
            println!("  {runs:>6} runs {seconds:>7.3} s {requests:>4} requests {size:>6} kB");
        }
        println!("  {:.1} times the time", long[index].cost.seconds / short[index].cost.seconds);
    }
}
