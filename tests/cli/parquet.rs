//! The Parquet folder, out and back.

use crate::support::{Sandbox, heap_yaml, history};

const CHECKSUM_TAG: &[u8] = b"memprof-db crc32 ";

/// A warehouse of one small run, which is also in `folder`.
pub fn one_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", heap_yaml(&[("main>f", "AllocCount: 2, TotalSize: 48")]));
    sandbox.run("ingest in --label host=a").ok();
    sandbox.run("export --parquet -o folder").ok();
    sandbox
}

/// The files that a pattern of the shell matches.
pub fn files(sandbox: &Sandbox, pattern: &str) -> Vec<String> {
    sandbox.sh(&format!("ls -d {pattern}")).stdout.lines().map(str::to_owned).collect()
}

fn checksum_start(file: &[u8]) -> usize {
    file.windows(CHECKSUM_TAG.len()).position(|bytes| bytes == CHECKSUM_TAG).unwrap()
}

/// Flips a bit, and flips it back if called again.
pub fn flip(sandbox: &Sandbox, file: &str, byte: usize) {
    let mut bytes = sandbox.read(file);
    bytes[byte] ^= 1 << (byte % 8);
    sandbox.write(file, bytes);
}

pub fn unpack_release(sandbox: &Sandbox) {
    unpack(sandbox, 1);
}

pub fn unpack(sandbox: &Sandbox, release: usize) {
    sandbox.sh("mkdir released");
    sandbox.unpack_release(release, "-C released");
}

pub fn assert_same_exports(sandbox: &Sandbox, other: &str) {
    sandbox.sh(&format!(
        "for options in '--indexed --for-llvm 22 --memprof-full-schema' '--yaml' '--extbinary --runs since=2026-01-10' '--text --runs until=2026-01-07,kind=sample'; do
            cmp <($MEMPROF export $options -o -) <($MEMPROF export $options -o - --db {other})
        done"
    ));
}

#[test]
fn a_warehouse_comes_back_whole() {
    let sandbox = history::full();
    sandbox.run("ingest monday --again --binary library --time 2026-01-01").ok();
    sandbox.run("export --parquet -o folder").ok().says(&["11 of them new"]);
    sandbox.run("label add late=yes --runs 2").ok();
    sandbox.run("export --parquet -o folder").ok().says(&[" 0 of them new"]);
    sandbox.run("ingest folder --db back.db").ok().without_warning();
    sandbox.run("ingest folder --db back.db").ok().says(&["skipped 11 known"]);
    let views = history::views(&sandbox, "", &["ingest_log"]);
    assert!(views.iter().all(|(name, lines)| lines.len() > 1
        || name.starts_with("counter_")
        || ["heap_timeline", "measured_tags"].contains(&name.as_str())));
    assert_eq!(history::views(&sandbox, "--db back.db", &["ingest_log"]), views);
    assert_same_exports(&sandbox, "back.db");
    sandbox.sh("cmp <($MEMPROF export --text --runs 8..9) <($MEMPROF export --text --runs 8..9 --db back.db)");
}

#[test]
fn two_warehouses_write_one_folder_at_once() {
    let sandbox = history::full();
    history::ingest(&sandbox, "a.db", [1, 2, 4, 5, 7, 8]);
    history::ingest(&sandbox, "b.db", [6, 5, 3, 2, 9, 10]);
    sandbox.sh("for db in a b a b; do $MEMPROF export --parquet -o folder --db $db.db & jobs=\"${jobs:-} $!\"; done; for job in $jobs; do wait $job; done");
    sandbox.write("folder/batches/batch=000000000001-0123456789abcdef/run.parquet", "half");
    sandbox.run("ingest folder --db back.db").ok().says(&["Ingested 10 runs"]);
    assert_same_exports(&sandbox, "back.db");
}

#[test]
fn a_damaged_folder_names_its_file() {
    let sandbox = history::full();
    sandbox.sh(
        "$MEMPROF export --parquet --runs 1 -o good; $MEMPROF export --parquet --runs 4 -o other",
    );
    for (damage, words) in [
        (
            "echo '{\"layout\": 4}' >../../memprof-db-layout.json",
            ["memprof-db-layout.json", "layout 4"],
        ),
        ("rm calls.parquet", ["calls.parquet", "missing"]),
        ("rm ../../log/*1.parquet", ["log/000000000001.parquet", "missing"]),
        ("rm -r ../../log", ["log/000000000001.parquet", "missing"]),
        ("cp ../../log/00000000000{1,2}.parquet", ["log/000000000002.parquet", "does not follow"]),
        ("truncate -s -9 alloc_sites.parquet", ["alloc_sites.parquet", "footer"]),
        ("cp modules.parquet functions.parquet", ["functions.parquet", "some other table"]),
        (
            "cp ../../../other/batches/*/callsites.parquet .",
            ["alloc_sites.parquet", "callsites.parquet lacks"],
        ),
        ("cp ../../../other/batches/*/alloc_sites.parquet .", ["alloc_sites.parquet", "2 rows"]),
    ] {
        sandbox.sh(&format!("rm -rf bad; cp -r good bad; cd bad/batches/*; {damage}"));
        sandbox.run("ingest bad --db new.db").fails(&words);
    }
    assert_eq!(sandbox.rows("runs --db new.db"), serde_json::json!([]));
}

#[test]
fn a_flipped_bit_is_refused_in_every_part_of_every_file() {
    let sandbox = one_run();
    sandbox.sh("$MEMPROF compact --db folder; $MEMPROF label add late=yes --runs 1 --db folder");
    let files = files(&sandbox, "folder/{batches/*/*,index/*,log/*3.parquet}");
    assert!(files.len() > 5);
    for file in files {
        let bytes = sandbox.read(&file);
        let tag = checksum_start(&bytes);
        let digits = tag + CHECKSUM_TAG.len();
        let footer = digits + 8;
        let end = bytes.len();
        for byte in [0, tag / 2, tag, digits, footer, footer.midpoint(end), end - 8, end - 1] {
            flip(&sandbox, &file, byte);
            sandbox.run("ingest folder --db new.db").fails(&[&file]);
            flip(&sandbox, &file, byte);
        }
        flip(&sandbox, &file, tag / 2);
        let verified = sandbox.run("verify --db folder");
        assert_eq!(verified.status, Some(1));
        assert!(verified.stdout.contains(&file) && verified.stdout.contains("checksum"));
        flip(&sandbox, &file, tag / 2);
    }
    sandbox.run("verify --db folder").ok().says(&["is sound"]);
    sandbox.run("ingest folder --db new.db").ok().says(&["Ingested 1 run"]);
}

#[test]
fn a_lost_checksum_is_noticed() {
    let sandbox = one_run();
    for file in files(&sandbox, "folder/{batches/*/{run,calls}.parquet,log/*}") {
        let sound = sandbox.read(&file);
        let start = checksum_start(&sound);
        sandbox.write(&file, [&sound[..start], &sound[start + CHECKSUM_TAG.len() + 8..]].concat());
        sandbox.run("ingest folder --db new.db").fails(&[&file, "lacks the checksum"]);
        sandbox.write(&file, sound);
    }
}

#[test]
fn a_folder_without_checksums_takes_runs_labels_and_views() {
    let sandbox = one_run();
    unpack_release(&sandbox);
    sandbox.run("export --parquet -o released/folder").ok().says(&["1 of them new"]);
    assert_eq!(sandbox.text("released/folder/views.sql"), sandbox.text("folder/views.sql"));
    assert_eq!(sandbox.text("released/folder/memprof-db-layout.json"), "{\"layout\": 3}\n");
    assert_eq!(files(&sandbox, "released/folder/runs/*").len(), 10);
    sandbox.run("label add late=yes --runs 2 --db released/memprof.db").ok();
    sandbox.run("export --parquet -o released/folder --db released/memprof.db").ok();
    sandbox.run("ingest released/folder --db back.db").ok().says(&["Ingested 11 runs"]);
    assert_eq!(sandbox.rows("runs --runs late=yes --db back.db").as_array().unwrap().len(), 1);
}

#[test]
fn a_released_folder_that_cannot_be_written_comes_back_whole() {
    let sandbox = one_run();
    unpack_release(&sandbox);
    sandbox.sh("chmod -R a-w released/folder; mkdir -m 777 out");
    sandbox.run_unprivileged(&["ingest", "released/folder", "--db", "out/back.db"]).ok();
    sandbox.sh("chmod -R u+w released/folder; cp out/back.db .");
    assert_eq!(
        history::views(&sandbox, "--db back.db", &["ingest_log"]),
        history::views(&sandbox, "--db released/memprof.db", &["ingest_log"])
    );
}

#[test]
fn several_writers_upgrade_a_released_folder_at_once() {
    for release in [1, 2] {
        let sandbox = one_run();
        unpack(&sandbox, release);
        sandbox.run("ingest released/folder --db before.db").ok();
        let history =
            |db: &str| sandbox.rows(&format!("runs --db {db}")).as_array().unwrap().clone();
        let before = history("released/folder");
        assert_eq!(before, history("before.db"));
        sandbox.sh("for job in 'export --parquet -o' 'wrappers add pool --db' 'compact --grace 0 --db' 'export --parquet -o'; do
                $MEMPROF $job released/folder & jobs=\"${jobs:-} $!\"
            done
            for job in $jobs; do wait $job; done");
        let after = history("released/folder");
        assert_eq!(after.len(), before.len() + 1);
        assert_eq!(after[..before.len()], before);
        sandbox.run("verify --db released/folder").ok();
    }
}

#[test]
fn a_change_that_fails_leaves_a_released_folder_as_it_is() {
    let sandbox = Sandbox::new();
    unpack(&sandbox, 2);
    sandbox.sh("cp -r released/folder before");
    for change in ["label add a=b --runs 999", "label remove absent --runs 1", "prune --runs 999"] {
        sandbox.run(&format!("{change} --db released/folder")).fails(&[]);
    }
    sandbox.sh("diff -r before released/folder");
}

#[test]
fn an_upgrade_that_was_killed_is_finished_by_the_next_writer() {
    let sandbox = one_run();
    unpack(&sandbox, 2);
    let before = sandbox.rows("runs --db released/folder");
    sandbox.write("released/folder/memprof-db-layout.json", r#"{"layout": 3, "upgrading": true}"#);
    assert_eq!(sandbox.rows("runs --db released/folder"), before);
    sandbox.run("wrappers add pool --db released/folder").ok();
    assert_eq!(sandbox.text("released/folder/memprof-db-layout.json"), "{\"layout\": 3}\n");
    assert_eq!(sandbox.rows("runs --db released/folder"), before);
}

#[test]
fn an_export_keeps_later_views_and_mends_its_own() {
    let sandbox = one_run();
    let current = sandbox.text("folder/views.sql");
    let later = "-- @revision 1000\n";
    for (found, expected) in [(&current[..current.len() / 2], &current[..]), (later, later)] {
        sandbox.write("folder/views.sql", found);
        sandbox.run("export --parquet -o folder").ok();
        assert_eq!(sandbox.text("folder/views.sql"), expected);
    }
}

#[test]
#[cfg(not(feature = "duckdb"))]
fn a_build_without_duckdb_says_how_to_get_it() {
    Sandbox::new().run("sql --engine duckdb .schema").fails(&["--features duckdb"]);
}
