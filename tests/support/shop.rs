//! Two commits of the program in `tests/cli/shop/`, which has their profiles.

use super::raw::Raw;
use super::{Sandbox, project_file};

/// The commit of each heap run from 1 on, and the requests that it served.
pub const RUNS: [(&str, u64); 6] =
    [("a1", 80), ("a1", 100), ("a1", 150), ("b2", 80), ("b2", 100), ("b2", 150)];

/// What `load_catalog` takes in each run.
pub const CATALOG: u64 = 100 * 4096;

/// The bytes of one request in `Pool::allocate`, and in `search`.
pub fn per_request(commit: &str) -> [u64; 2] {
    match commit {
        "a1" => [2 * 64, 256 + 16],
        _ => [2 * 64 + 1000, 2 * 256 + 16],
    }
}

/// Run 7.
const CPU: &str = "\
[main:1 @ _Z12load_catalogv]:50:0
 1: 50
[main:3 @ _Z5servev:1 @ _Z5parsei]:300:0
 3: 300
[main:3 @ _Z5servev:1 @ _Z5parsei:2 @ _Z5parsei]:100:0
 3: 100
[main:3 @ _Z5servev:3 @ _Z6searchPKc]:500:0
 2: 500
";

/// Libraries get names only on the machine that recorded, so their frames are taken out.
fn without_libraries(profile: &[u8]) -> Vec<u8> {
    let mut raw = Raw::parse(profile);
    for context in &mut raw.contexts {
        context.addresses.retain(|address| *address < 1 << 32);
    }
    // The allocator's frame is in the program too.
    raw.contexts.retain(|context| context.addresses.len() > 1);
    raw.encode()
}

/// Has each commit's files in a folder of its name.
pub fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    let stored = |name: &str| std::fs::read(project_file("tests/cli/shop").join(name)).unwrap();
    for (day, (commit, requests)) in (1..).zip(RUNS) {
        let (binary, profile) =
            (format!("{commit}/shop"), format!("{commit}/{requests}.memprofraw"));
        sandbox.write(&binary, stored(&binary));
        sandbox.write(&profile, without_libraries(&stored(&profile)));
        let options = format!("--binary {binary} --label commit={commit} --time 2026-01-0{day}");
        sandbox.run(&format!("ingest {profile} {options}")).ok();
    }
    sandbox.write("cpu", CPU);
    sandbox.run("ingest cpu --label commit=b2 --time 2026-01-07").ok();
    sandbox
}

/// Adds runs that a question about the shop must leave out: those of another program with the
/// same functions and commits, an earlier dump of run 5, and another profiler's run.
pub fn add_strangers(sandbox: &Sandbox) {
    sandbox.sh("cp a1/shop old-kiosk; cp b2/shop kiosk
        ingest() { $MEMPROF ingest --again \"$1/80.memprofraw\" --binary \"$2\" --label \"commit=$3\"; }
        ingest b2 kiosk a1; ingest a1 old-kiosk b2; ingest b2 b2/shop b2; ingest b2 b2/shop a1");
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    db.execute_batch(
        "UPDATE run SET process = '0000000000000001', dump_order = run_id = 5 WHERE run_id IN (5, 10);
         UPDATE run SET profiler = 'heaptrack' WHERE run_id = 11",
    )
    .unwrap();
}
