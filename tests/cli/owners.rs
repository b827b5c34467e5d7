//! What `owner` looks past.

use rusqlite::Connection;
use serde_json::json;

use crate::support::{Sandbox, heap_yaml};
use crate::upgrades::released;

const WRAPPERS: [&str; 17] = [
    "__GI___strdup",
    "_IO_file_doallocate",
    "g_malloc0",
    "g_hash_table_insert",
    "_PyObject_Malloc",
    "std::vector<int>::reserve(unsigned long)",
    "alloc::raw_vec::finish_grow",
    "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
    "<<alloc::boxed::Box<str> as core::convert::From<&str>>::from as core::ops::function::FnOnce<(&str,)>>::call_once",
    "<dhat::Alloc as core::alloc::global::GlobalAlloc>::alloc",
    "runtime.malg",
    "runtime/pprof.writeHeap",
    "strings.(*Builder).grow",
    "encoding/json.(*decodeState).array",
    "go/parser.ParseFile",
    "vendor/golang.org/x/net/idna.init",
    "slices.Grow[go.shape.*example.com/app.T]",
];

const OWNERS: [&str; 13] = [
    "main",
    "g_config_load",
    "core::f()",
    "alloc::Pool::take(int) const",
    "app::load",
    "<app::Cache as core::clone::Clone>::clone",
    "main.load",
    "myapp/internal/store.New",
    "go.example.org/zap.New",
    "example.com/runtime.Start",
    "timer.New",
    // A C function's cold part, and a part that OpenMP runs.
    "hash.cold",
    "sort.omp_outlined",
];

#[test]
fn standard_libraries_are_told_by_their_names_alone() {
    let sandbox = Sandbox::new();
    let mut profile = "HeapProfileRecords:\n".to_owned();
    for name in WRAPPERS.iter().chain(&OWNERS) {
        let record = heap_yaml(&[("NAME", "TotalSize: 1")]).replace("NAME", name);
        profile += record.split_once('\n').unwrap().1;
    }
    sandbox.write("names.yaml", profile);
    sandbox.run("ingest names.yaml").ok();
    for (is_wrapper, mut names) in [(1, WRAPPERS.to_vec()), (0, OWNERS.to_vec())] {
        names.sort_unstable();
        let sql =
            format!("SELECT function FROM functions WHERE is_wrapper = {is_wrapper} ORDER BY 1");
        assert_eq!(sandbox.sql(&sql), json!(Vec::from_iter(names.iter().map(|name| [name]))));
    }
}

const SOME_PATTERNS: &str = "SELECT pattern, is_builtin FROM wrapper_patterns
                             WHERE pattern IN ('g_malloc*', 'mine*', 'xmalloc') ORDER BY 1";

/// A released warehouse in which a user has added one pattern and removed another.
fn customized() -> Sandbox {
    let sandbox = released();
    let sql = "INSERT INTO wrapper_pattern VALUES ('function', 'mine*', 0);
               DELETE FROM wrapper_pattern WHERE pattern = 'xmalloc';";
    let db = Connection::open(sandbox.path("memprof.db")).unwrap();
    db.execute_batch(sql).unwrap();
    sandbox
}

#[test]
fn a_released_warehouse_gets_the_new_patterns_and_keeps_its_own() {
    let sandbox = customized();
    sandbox.sh("chmod 444 memprof.db");
    sandbox.run_unprivileged(&["verify"]).ok();
    sandbox.sh("chmod 644 memprof.db");
    assert_eq!(sandbox.sql(SOME_PATTERNS), json!([["g_malloc*", 1], ["mine*", 0]]));
    sandbox.write("glib.yaml", heap_yaml(&[("main>g_malloc", "TotalSize: 7")]));
    sandbox.run("ingest glib.yaml").ok();
    assert_eq!(sandbox.owned_bytes("main"), 7);
    sandbox.run("verify").ok();
}

#[test]
fn new_patterns_leave_the_runs_alone_that_they_do_not_concern() {
    let sandbox = released();
    sandbox.run("runs").ok();
    let db = Connection::open(sandbox.path("memprof.db")).unwrap();
    let sql = "UPDATE derivation SET version = 1; DELETE FROM wrapper_pattern WHERE scope = 'c'";
    db.execute_batch(sql).unwrap();
    // Deriving a run's costs again would undo this.
    assert!(db.execute("UPDATE function_cost SET self_bytes = 12345", []).unwrap() > 0);
    sandbox.write("glib.yaml", heap_yaml(&[("fresh>g_malloc", "TotalSize: 7")]));
    sandbox.run("ingest glib.yaml").ok();
    assert_eq!(sandbox.owned_bytes("fresh"), 7);
    let sql = "SELECT count(*) FROM function_costs WHERE run_id <= 10 AND self_bytes <> 12345";
    assert_eq!(sandbox.value(sql), 0);
}

#[test]
fn a_released_warehouse_looks_past_well_known_wrappers() {
    let sandbox = released();
    let sites = [
        ("query>sqlite3DbMallocRawNN>dbMallocRawFinish>sqlite3Malloc", "TotalSize: 7"),
        ("store>zmalloc>ztrymalloc_usable_internal", "TotalSize: 9"),
    ];
    sandbox.write("wrapped.yaml", heap_yaml(&sites));
    sandbox.run("ingest wrapped.yaml").ok();
    assert_eq!([sandbox.owned_bytes("query"), sandbox.owned_bytes("store")], [7, 9]);
    sandbox.run("verify").ok();
}

#[test]
fn top_gives_the_command_that_looks_past_an_unknown_wrapper() {
    for (paths, wrappers) in [
        (&["a>grab", "b>grab", "c>grab"][..], Some("grab")),
        (&["a>my_alloc>raw", "b>my_alloc>raw"], Some("raw my_alloc")),
        (&["a>pool_alloc(int)", "b>pool_alloc(int)"], Some("'pool_alloc(int)'")),
        (
            &["a>node>my_alloc", "b>node>my_alloc", "c>node>my_alloc", "d>my_alloc"],
            Some("my_alloc"),
        ),
        (&["main>load"], None),
        (&["a>load:1", "b>load:2", "c>load:3"], None),
        (&["a>my_alloc", "b>my_alloc", "c", "d", "e"], None),
    ] {
        let sandbox = Sandbox::new();
        let yaml = heap_yaml(&Vec::from_iter(paths.iter().map(|path| (*path, "TotalSize: 8"))));
        sandbox.write("in.yaml", yaml);
        sandbox.run("ingest in.yaml").ok();
        let suggested = || {
            let notes = sandbox.run("top").ok().stderr;
            notes.lines().find_map(|line| Some(line.split_once("wrappers add ")?.1.to_owned()))
        };
        assert_eq!(suggested().as_deref(), wrappers, "{paths:?}");
        if let Some(wrappers) = wrappers.filter(|_| !paths[0].contains("node")) {
            sandbox.sh(&format!("$MEMPROF wrappers add {wrappers}"));
            assert_eq!((sandbox.owned_bytes("a"), suggested()), (json!(8), None));
        }
    }
}
