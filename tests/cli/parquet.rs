//! The Parquet folder, out and back.

use crate::support::{Sandbox, history};

fn assert_same_exports(sandbox: &Sandbox, other: &str) {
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
    assert!(views.iter().all(|(_, lines)| lines.len() > 1));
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
    sandbox.write("folder/unfinished/killed/run.parquet", "half");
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
            "echo '{\"layout\": 2}' >../../memprof-db-layout.json",
            ["memprof-db-layout.json", "layout 2"],
        ),
        ("rm calls.parquet", ["calls.parquet", "No such file"]),
        ("truncate -s -9 alloc_sites.parquet", ["alloc_sites.parquet", "footer"]),
        ("cp modules.parquet functions.parquet", ["functions.parquet", "some other table"]),
        (
            "cp ../../../other/runs/*/callsites.parquet .",
            ["alloc_sites.parquet", "callsites.parquet lacks"],
        ),
        ("cp ../../../other/runs/*/alloc_sites.parquet .", ["alloc_sites.parquet", "2 rows"]),
    ] {
        sandbox.sh(&format!("rm -rf bad; cp -r good bad; cd bad/runs/*; {damage}"));
        sandbox.run("ingest bad --db new.db").fails(&words);
    }
    assert_eq!(sandbox.rows("runs --db new.db"), serde_json::json!([]));
}

#[test]
#[cfg(not(feature = "duckdb"))]
fn a_build_without_duckdb_says_how_to_get_it() {
    Sandbox::new().run("sql --engine duckdb .schema").fails(&["--features duckdb"]);
}
