//! `label`, `prune`, `wrappers`, and the generated manuals.

use serde_json::json;

use crate::analysis::history;
use crate::support::Sandbox;
use crate::support::samples::{Shape, generate};

#[test]
fn labels_come_and_go() {
    let sandbox = history();
    sandbox.sh("$MEMPROF label add a=1 b=2 --runs 1..2
                $MEMPROF label add a=3 --runs 2
                $MEMPROF label remove b --runs all");
    assert_eq!(sandbox.sql("SELECT * FROM run_labels"), json!([[1, "a", "1"], [2, "a", "3"]]));
    sandbox.run("label remove a c --runs all").fails(&["label `c`"]);
    sandbox.run("label add a=1").fails(&["--runs"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM run_labels"), 2);
}

#[test]
fn a_scheduled_prune_passes_while_no_run_is_old_enough() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library --label host=a").ok();
    sandbox.run("export --parquet -o folder").ok();
    for db in ["memprof.db", "folder"] {
        for more in ["", "--dry-run", "--keep-last 1 --per host"] {
            let prune = format!("prune --db {db} --runs host=a,until=2001-01-01 {more}");
            sandbox.run(prune.trim()).ok().says(&["Nothing to remove"]);
        }
        sandbox.run(&format!("prune --db {db} --runs host=b,until=2001-01-01")).fails(&["host=b"]);
        assert_eq!(sandbox.rows(&format!("runs --db {db}")).as_array().unwrap().len(), 1);
    }
}

#[test]
fn prune_frees_what_no_other_run_has() {
    let sandbox = history();
    let kept = sandbox.run("export --yaml --runs 2").ok().stdout;
    let small = sandbox.read("memprof.db").len();
    let shape = Shape {
        has_contexts: true,
        has_probes: false,
        is_erratic: false,
        records: 3000,
        functions: 5,
        depth: 9,
    };
    sandbox.write("samples", generate(1, shape));
    sandbox.run("ingest samples").ok();
    let before = sandbox.read("memprof.db");
    sandbox
        .run("prune --runs 1 --runs 3..4 --dry-run")
        .ok()
        .says(&["Would remove 3 runs and 3,005 unshared stacks"]);
    assert!(sandbox.read("memprof.db") == before && before.len() > small);

    sandbox.run("prune --runs 1 --runs 3..4").ok().says(&["Removed 3 runs"]);
    assert_eq!(sandbox.run("export --yaml").ok().stdout, kept);
    assert_eq!(sandbox.value("SELECT count(DISTINCT stack_id) FROM measured_frames"), 4);
    assert!(sandbox.read("memprof.db").len() <= small);
    let tables = "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c
                  WHERE t.type = 'table' AND c.name = 'run_id' AND c.\"notnull\" + c.pk";
    for table in sandbox.sql(tables).as_array().unwrap() {
        let table = table[0].as_str().unwrap();
        let left = sandbox.value(&format!("SELECT count(*) FROM {table} WHERE run_id <> 2"));
        assert_eq!(left, 0, "{table}");
    }
    sandbox.run("ingest 1").ok().says(&["run 5"]);
    sandbox.run("prune").fails(&["--runs"]);
}

#[test]
fn a_wrapper_pattern_changes_the_owners_of_stored_runs() {
    let sandbox = history();
    sandbox.run("wrappers add par*").ok().says(&["1 known function"]);
    assert_eq!(sandbox.rows("diff 1 2")[0][0], "load");
    assert_eq!(sandbox.owned_bytes("save"), 200);
    assert_eq!(sandbox.rows("wrappers")[0], json!(["function", "par*", 0]));
    sandbox.run("wrappers remove par").fails(&["did you mean `par*`"]);
    sandbox.run("wrappers remove par* xmalloc").ok();
    assert_eq!([sandbox.owned_bytes("parse"), sandbox.owned_bytes("xmalloc")], [3950, 1000]);
}

#[test]
fn completions_and_the_manual_know_the_commands() {
    let sandbox = history();
    sandbox.sh("source <($MEMPROF completions bash); complete -p memprof-db");
    assert!(sandbox.run("man").ok().stdout.contains("memprof\\-db\\-prune"));
    assert!(sandbox.run("man check").ok().stdout.contains("max\\-growth"));
}
