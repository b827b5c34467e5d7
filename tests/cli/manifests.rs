//! Manifests of exports, and the same bytes made again from them.

use serde_json::{Value, json};

use crate::from_sql::site;
use crate::support::{Sandbox, heap_yaml};

const COUNTED: &str = include_str!("counted.proftext");

/// Heap runs 1 and 2, sample runs 3 and 4, which disagree on attributes, and counter run 5.
fn with_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    let heap = |size| heap_yaml(&[("main", &site(1, size, 9, 0)), ("f", &site(2, 64, size, 6))]);
    sandbox.write("h1", heap(800));
    sandbox.write("h2", heap(300));
    sandbox.write("s1", "[main]:800:0\n 1: 800\n !Attributes: 1\n");
    sandbox.write("s2", "[main]:70:0\n 1: 70\n !Attributes: 2\n");
    sandbox.write("c", COUNTED);
    for (day, file) in (1..).zip(["h1", "h2", "s1", "s2", "c"]) {
        sandbox.run(&format!("ingest {file} --time 2026-01-0{day} --label host={file}")).ok();
    }
    sandbox
}

fn manifest(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.read("m")).unwrap()
}

#[test]
fn the_bytes_come_back_after_changes_and_under_other_numbers() {
    let sandbox = with_runs();
    sandbox.write(
        "q",
        "SELECT run_id, stack_id, total_size + run_id AS total_size, (run_id - 1) / 3.0 AS weight
         FROM alloc_sites JOIN run_labels USING (run_id) WHERE key = 'host' AND random() NOTNULL",
    );
    let exports = [
        "--indexed --runs all --weighted-runs 3,2",
        "--indexed --query decay --param half_life=3",
        "--indexed --query cover --param share=90%",
        "--yaml --runs latest",
        "--yaml --sql-file q",
        "--text --runs kind=sample",
        "--text --runs kind=counter --query drop-stale",
        "--extbinary --use-md5 --query balance --param label=host",
        "--pprof --runs 1..2 --measure allocs",
        "--folded --runs kind=sample --query decay",
    ];
    for (index, flags) in exports.iter().enumerate() {
        sandbox.run(&format!("export {flags} -o out{index} --manifest m{index}")).ok();
        sandbox.run(&format!("export {flags} -o plain")).ok();
        assert!(sandbox.read("plain") == sandbox.read(&format!("out{index}")), "{flags}");
    }
    sandbox.run("ingest h1 s1 c --again --label host=new").ok();
    sandbox.run("export --parquet -o folder --runs 2..8").ok();
    for file in ["c", "s2", "s1", "h2", "h1"] {
        sandbox.run(&format!("ingest {file} --db other")).ok();
    }
    for (index, flags) in exports.iter().enumerate() {
        for db in ["memprof.db", "other", "folder"] {
            sandbox.run(&format!("export --from-manifest m{index} -o again --db {db}")).ok();
            assert!(sandbox.read("again") == sandbox.read(&format!("out{index}")), "{flags} {db}");
        }
    }
}

#[test]
fn a_manifest_says_what_went_in_and_keeps_no_secret() {
    let sandbox = with_runs();
    sandbox.run("ingest h1 --again --time 2026-01-03 --label ci=https://me:secret@ci/7").ok();
    sandbox
        .run("export --yaml --runs 2 --weighted-runs 3,6 --query decay --param half_life=1 -o out --manifest m")
        .ok();
    let manifest = manifest(&sandbox);
    assert_eq!(manifest["output"]["sha256"], sandbox.sh("sha256sum out").ok().stdout[..64]);
    let [older, newer] = [0, 1].map(|index| &manifest["runs"][index]);
    assert_eq!(older["digest"], sandbox.value("SELECT digest FROM runs WHERE run_id = 2"));
    assert_eq!((&older["query_weight"], &newer["weight"]), (&json!(0.5), &json!(3)));
    assert_eq!(newer["labels"], json!({"ci": "https://ci/7"}));
    assert_eq!(manifest["query"]["parameters"]["half_life"], "1");
}

#[test]
fn what_is_gone_or_changed_is_named_and_nothing_is_written() {
    let sandbox = with_runs();
    sandbox.run("export --indexed --runs 5 -o instr").ok();
    sandbox.run("export --indexed --runs 1..2 --with-instr instr -o out --manifest m").ok();
    sandbox.run("ingest c --db other").ok();
    let again = "export --from-manifest m -o again";
    sandbox.run(&format!("{again} --db other")).fails(&["2 are gone", "host=h1", "host=h2"]);
    sandbox.run("export --indexed --weighted-runs 2,5 -o instr").ok();
    sandbox.run(again).fails(&["would differ", "instr has changed"]);
    assert!(!sandbox.path("again").exists());
}

#[test]
fn an_edited_manifest_is_read_or_refused_with_the_place() {
    let sandbox = with_runs();
    sandbox.run("export --yaml --query decay -o out --manifest m").ok();
    let text = sandbox.text("m");
    sandbox.write("m", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(sandbox.run("export --from-manifest m").ok().stdout, sandbox.text("out"));
    for (old, new, words) in [
        ("\"manifest_version\": 1", "\"manifest_version\": 2", &["is 2", "upgrade"][..]),
        ("\"full_schema\"", "\"colour\"", &["unknown field `colour`", "line"]),
        ("\"weight\": 1", "\"weight\": 0", &["nonzero", "line"]),
        ("\"weight\": 1", "\"weight\": 2", &["would differ", "edited"]),
        ("\"files\":", "\"files\"", &["line", "column"]),
        ("WITH times", "DELETE FROM run; WITH times", &["`query` has been edited"]),
        ("\"cells\": \"", "\"cells\": \"AAAA", &["damaged"]),
    ] {
        sandbox.write("m", text.replace(old, new));
        sandbox.run("export --from-manifest m -o again").fails(words);
    }
    assert!(!sandbox.path("again").exists());
}

#[test]
fn the_two_files_appear_together_and_replace_nothing_else() {
    let sandbox = with_runs();
    for (flags, word) in [
        ("-o out --manifest ./out", "both"),
        ("-o out --manifest memprof.db", "warehouse"),
        ("-o out --manifest no/m", "no/m"),
        ("-o no/out --manifest m", "no/out"),
        ("-o out --manifest -", "file"),
    ] {
        sandbox.run(&format!("export --yaml {flags}")).fails(&[word]);
        assert!(!sandbox.path("out").exists() && !sandbox.path("m").exists(), "{flags}");
    }
    sandbox.run("export --parquet --manifest m").fails(&["--manifest"]);
    sandbox.run("export --yaml --manifest m").ok();
    sandbox.run("export --from-manifest m -o m").fails(&["both"]);
    for flag in ["--runs 1", "--text", "--param a=1", "--use-md5", "--min-matched 5"] {
        sandbox.run(&format!("export --from-manifest m {flag}")).fails(&["cannot be used with"]);
    }
}
