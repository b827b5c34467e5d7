//! A function is the same one in another build, and twins are two in theirs.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{guid, heap, tagged};
use crate::samples::with_runs;
use crate::support::Sandbox;

/// The symbol of a static function without its suffix, and its name.
const STATICS: [(&str, &str); 2] = [("load", "load"), ("_ZL4loadv", "load()")];

fn samples(functions: &[(&str, u64)]) -> String {
    functions.iter().map(|(symbol, count)| format!("{symbol}:{count}:0\n 1: {count}\n")).collect()
}

fn unique(symbol: &str, number: u32) -> String {
    format!("{symbol}.__uniq.{number}")
}

/// Some columns of what a command prints.
fn columns<const N: usize>(sandbox: &Sandbox, line: &str, wanted: [usize; N]) -> Value {
    let rows = sandbox.rows(line);
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| Value::from_iter(wanted.map(|column| row[column].clone()))).collect()
}

#[test]
fn a_static_function_is_one_function_in_every_build() {
    for (symbol, name) in STATICS {
        let copy = format!("{symbol}.__uniq.2.llvm.7");
        let sandbox = with_runs(&[
            &samples(&[(&unique(symbol, 1), 10)]),
            &samples(&[(&copy, 30)]),
            &samples(&[(symbol, 10)]),
            &heap(&[(symbol, 64)]),
        ]);
        assert_eq!(
            sandbox.sql("SELECT DISTINCT function, canonical_guid FROM functions"),
            json!([[name, format!("{:016x}", guid(symbol))]])
        );
        assert_eq!(columns(&sandbox, "top --runs 1 --runs 2", [0, 1]), json!([[name, 40]]));
        assert_eq!(columns(&sandbox, "diff 1 2", [0, 1, 2]), json!([[name, 10, 30]]));
        assert_eq!(sandbox.rows("overlap 1 2")[1], json!([name, 100.0, 100.0, 100.0, 33.333]));
        let hot = "query hot-in-both --param cpu=1 --param heap=4";
        assert_eq!(sandbox.rows(hot), json!([[name, 10, 100.0, 64, 100.0]]));
        sandbox.run("check 1 3 --max-growth 0%").ok();
        sandbox.run("verify").ok();
    }
}

#[test]
fn twins_have_a_row_each_until_a_build_cannot_be_matched_with_them() {
    for (symbol, name) in STATICS {
        let [a, b, c, d] = [1, 2, 3, 4].map(|number| unique(symbol, number));
        let sandbox = with_runs(&[
            &samples(&[(&a, 30), (&b, 10)]),
            &samples(&[(&a, 30), (&format!("{b}.llvm.5"), 15)]),
            &samples(&[(&c, 30), (&d, 10)]),
            &heap(&[(symbol, 64)]),
        ]);
        let [first, second] = [&a, &b].map(|twin| tagged(name, twin));
        assert_eq!(sandbox.value("SELECT count(DISTINCT canonical_guid) FROM functions"), 1);
        assert_eq!(columns(&sandbox, "top --runs 1", [0, 1]), json!([[first, 30], [second, 10]]));
        assert_eq!(columns(&sandbox, "diff 1 2", [0, 1, 2]), json!([[second, 10, 15]]));

        for by in ["owner", "inclusive"] {
            let diff = format!("diff 2 3 --by {by}");
            assert_eq!(columns(&sandbox, &diff, [0, 1, 2]), json!([[name, 45, 40]]));
        }
        for focus in ["", "--focus load"] {
            let top = format!("top --runs 1 --runs 3 {focus}");
            assert_eq!(columns(&sandbox, &top, [0, 1]), json!([[name, 80]]));
        }
        sandbox.run("check 1 3 --max-growth 0%").ok();
        sandbox.run("overlap 1 3 --min 100%").ok();
        let hot = "query hot-in-both --param cpu=1 --param heap=4";
        assert_eq!(sandbox.rows(hot), json!([[name, 40, 100.0, 64, 100.0]]));

        let trend = |function: &str| {
            let words = ["trend", function, "--measure", "samples", "--format", "json"];
            let points = sandbox.run_args(&words, b"").ok().stdout;
            let points: Vec<Value> = serde_json::from_str(&points).unwrap();
            Value::from_iter(points.iter().map(|point| point["samples"].clone()))
        };
        assert_eq!(trend(name), json!([40, 45, 40]));
        assert_eq!(trend(&second), json!([10, 15, 0]));
        sandbox.run("verify").ok();
    }
}

#[test]
fn a_static_function_is_not_the_external_one_of_its_build() {
    let twin = unique("load", 1);
    let sandbox = with_runs(&[&samples(&[("load", 3), (&twin, 1)])]);
    assert_eq!(columns(&sandbox, "top", [0, 1]), json!([["load", 3], [tagged("load", &twin), 1]]));
}

#[test]
fn clang_mangles_a_static_c_function_to_make_it_unique() {
    let cpu = samples(&[("_ZL4loadi.__uniq.1", 3), ("_ZL4loadR3Box.__uniq.1", 1)]);
    let in_c = heap(&[("load", 8)]);
    let hot = |sandbox: &Sandbox, cpu: u32, heap: u32| {
        let line = format!("query hot-in-both --param cpu={cpu} --param heap={heap}");
        columns(sandbox, &line, [0, 1, 3])
    };
    assert_eq!(hot(&with_runs(&[&cpu, &in_c]), 1, 2), json!([["load", 3, 8]]));
    assert_eq!(hot(&with_runs(&[&in_c, &cpu]), 2, 1), json!([["load", 3, 8]]));

    // The symbol is C++'s after all if a build has it without the suffix.
    let sandbox = with_runs(&[&cpu, &in_c, &heap(&[("_ZL4loadi", 16)])]);
    assert_eq!(hot(&sandbox, 1, 3), json!([["load(int)", 3, 16]]));

    let twins = ["_ZL4loadi.__uniq.1", "_ZL4loadv.__uniq.2"];
    let sandbox = with_runs(&[&samples(&[(twins[0], 3), (twins[1], 1)]), &in_c]);
    let [first, second] = twins.map(|twin| tagged("load", twin));
    assert_eq!(columns(&sandbox, "top --runs 1", [0, 1]), json!([[first, 3], [second, 1]]));
    assert_eq!(hot(&sandbox, 1, 2), json!([["load", 4, 8]]));
    sandbox.run("verify").ok();
}

#[test]
fn names_that_come_later_join_functions_and_part_twins() {
    let [a, b] = [1, 2].map(|number| unique("_ZL4loadv", number));
    let hashed = |sites: &[(&str, u64)]| {
        let quoted = |yaml: String, (symbol, _): &(&str, u64)| {
            yaml.replace(&format!("\"{symbol}\""), &format!("{:#x}", guid(symbol)))
        };
        sites.iter().fold(heap(sites), quoted)
    };
    let naming = [heap(&[(&a, 1)]), heap(&[(&b, 1)])];

    let joined = with_runs(&[&hashed(&[(&a, 3)]), &hashed(&[(&b, 5)]), &naming[0], &naming[1]]);
    assert_eq!(columns(&joined, "diff 1 2", [0, 1, 2]), json!([["load()", 3, 5]]));
    assert_eq!(joined.value("SELECT count(DISTINCT canonical_guid) FROM functions"), 1);

    let parted = with_runs(&[&hashed(&[(&a, 5), (&b, 3)]), &naming[0], &naming[1]]);
    assert_eq!(
        columns(&parted, "top --runs 1", [0, 1]),
        json!([[tagged("load()", &a), 5], [tagged("load()", &b), 3]])
    );
    parted.run("verify").ok();
}

#[test]
fn namesakes_with_other_symbols_in_the_next_build_are_joined() {
    let generic = |digit: &str| format!("_ZN3app4load17h{}E", digit.repeat(16));
    let [a, b, c, d] = ["a", "b", "c", "d"].map(generic);
    let nested = [format!("{a}>{b}"), format!("{c}>{d}")];
    let sandbox =
        with_runs(&[&heap(&[(&a, 1), (&nested[0], 2)]), &heap(&[(&c, 1), (&nested[1], 4)])]);
    assert_eq!(columns(&sandbox, "diff 1 2", [0, 1, 2]), json!([["app::load", 3, 5]]));
    // One instance calls the other, so their inclusive amounts do not add up.
    let inclusive = columns(&sandbox, "top --runs 1 --runs 2 --by inclusive", [1]);
    assert_eq!(inclusive, json!([[5], [4], [3], [2]]));

    let constructors = with_runs(&[&heap(&[("_ZN1AC1Ev", 1)]), &heap(&[("_ZN1AC2Ev", 2)])]);
    assert_eq!(columns(&constructors, "diff 1 2", [0, 1, 2]), json!([["A::A()", 1, 2]]));
}

#[test]
fn heap_overlap_goes_by_functions_and_not_by_lines() {
    let sandbox = with_runs(&[
        &heap(&[("_start>main:1>a>f:2", 30), ("_start>main:2>b>f:2", 10)]),
        &heap(&[
            ("main:4>a>f.__uniq.1:3", 20),
            ("main:5>a>f.__uniq.1:3", 10),
            ("main:6>b>f.__uniq.1:3", 10),
        ]),
        &heap(&[("main:1>a>f:2", 30), ("main:2>c>f:2", 10)]),
    ]);
    assert_eq!(sandbox.rows("overlap 1 2")[0], json!(["[total]", 100.0, 100.0, 100.0, 100.0]));
    // A quarter takes another path, and 30 of 50 bytes are common.
    assert_eq!(sandbox.rows("overlap 1 3")[0], json!(["[total]", 100.0, 100.0, 75.0, 60.0]));
}

#[test]
fn exports_keep_the_symbols_of_each_build() {
    let profile = samples(&[("load.__uniq.1", 3), ("load.__uniq.2", 1)]);
    let folded = with_runs(&[&profile]).run("export --folded").ok().stdout;
    assert_eq!(folded, "load.__uniq.1 3\nload.__uniq.2 1\n");
}

/// Two CPU runs from different folders and a heap run, and `names.sql` to list their functions.
pub fn with_statics() -> Sandbox {
    let cpu = |folder: u32| {
        let [first, second] = [1, 2].map(|file| 10 * folder + file);
        samples(&[
            (&unique("wrap", first), 1),
            (&unique("_ZL4in_cv", first), 64),
            (&unique("_ZL4loadv", first), (2 * folder).into()),
            (&unique("_ZL4twinv", first), (8 * folder).into()),
            (&unique("_ZL4twinv", second), 32),
        ])
    };
    let allocations =
        heap(&[("_ZL4loadv", 1), ("_ZL4twinv", 2), ("in_c", 8), ("main>wrap.__uniq.11", 4)]);
    let sandbox = with_runs(&[&cpu(1), &cpu(2), &allocations]);
    let names = "SELECT linkage_name, function, canonical_guid FROM functions ORDER BY 1";
    sandbox.write("names.sql", names);
    sandbox
}

/// Gives the functions of [`with_statics`] the rows that schema 7 had.
pub fn name_as_released(sandbox: &Sandbox, warehouse: &str) {
    let sql = "UPDATE function SET canonical_guid = guid, name = CASE
                 WHEN linkage_name NOT GLOB '_Z*' THEN linkage_name
                 ELSE substr(name, 1, 4) || '() #' || substr(printf('%016x', guid), 1, 8)
               END";
    Connection::open(sandbox.path(warehouse)).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn an_earlier_releases_names_are_derived_anew_and_its_patterns_follow() {
    let sandbox = with_statics();
    let names = sandbox.rows("sql --file names.sql");
    name_as_released(&sandbox, "memprof.db");
    sandbox.run("wrappers add wrap.__uniq.11").ok();
    let db = Connection::open(sandbox.path("memprof.db")).unwrap();
    db.execute_batch("UPDATE derivation SET version = 2").unwrap();
    drop(db);
    sandbox.run("ingest 1 --again").ok();
    assert_eq!(sandbox.rows("sql --file names.sql"), names);
    assert_eq!(sandbox.value("SELECT owner FROM alloc_sites WHERE total_size = 4"), "main");
    sandbox.run("verify").ok();
}

#[test]
fn a_released_warehouse_that_cannot_be_written_has_the_same_names() {
    let sandbox = crate::upgrades::released();
    let sql = "INSERT INTO function (guid, canonical_guid, name, linkage_name, is_own)
               VALUES (?1, ?1, ?2, ?2, 1)";
    let db = Connection::open(sandbox.path("memprof.db")).unwrap();
    db.execute(sql, (guid("fill.__uniq.1") as i64, "fill.__uniq.1")).unwrap();
    drop(db);
    sandbox.sh("chmod 444 memprof.db");
    let sql = "SELECT function, canonical_guid FROM functions WHERE linkage_name = 'fill.__uniq.1'";
    let found = sandbox.run_unprivileged(&["sql", "--format", "csv", sql]).ok().stdout;
    assert_eq!(found, format!("function,canonical_guid\nfill,{:016x}\n", guid("fill")));
}
