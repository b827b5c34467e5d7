use serde_json::json;

use crate::analysis::history;
use crate::support::Sandbox;

fn warehouse() -> Sandbox {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    sandbox
}

#[test]
fn text_stays_text_in_every_format() {
    let sandbox = warehouse();
    let query = "SELECT '=1+1' AS a, -2 AS n, 'x|<b>\"' || char(27) AS a, NULL AS none, 0.5 AS r";
    for (format, expected) in [
        ("csv", "a,n,a,none,r\n'=1+1,-2,\"x|<b>\"\"\u{1b}\",,0.5\n"),
        (
            "json",
            "[\n  {\"a\": \"=1+1\", \"n\": -2, \"a_2\": \"x|<b>\\\"\\u001b\", \"none\": null, \"r\": 0.5}\n]\n",
        ),
        (
            "markdown",
            "| a | n | a | none | r |\n| --- | --- | --- | --- | --- |\n| =1+1 | -2 | x\\|\\<b\\>\"\\\\u{1b} |  | 0.5 |\n",
        ),
        (
            "table",
            "a      n  a             none    r\n─────────────────────────────────\n=1+1  -2  x|<b>\"\\u{1b}        0.5\n",
        ),
    ] {
        assert_eq!(
            sandbox.run_args(&["sql", query, "--format", format], b"").ok().stdout,
            expected
        );
    }
}

#[test]
fn scripts_read_the_same_however_they_were_saved() {
    let sandbox = warehouse();
    let script = "-- é\r\nCREATE TEMP TABLE t AS SELECT 'é;' AS x;\r\nSELECT x FROM t;\r\n";
    let utf16 = format!("\u{FEFF}{script}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [script.to_owned(), format!("\u{FEFF}{script}"), script.replace("\r\n", "\r")];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        sandbox.write("q.sql", &saved);
        assert_eq!(sandbox.run("sql --file q.sql --format csv").ok().stdout, "x\né;\n");
        assert_eq!(sandbox.run_args(&["sql", "--format=csv"], &saved).ok().stdout, "x\né;\n");
    }
    sandbox.write("q.sql", b"SELECT '\xE9'");
    sandbox.run("sql --file q.sql").fails(&["q.sql", "UTF-8"]);
    sandbox.write("q.sql", "SELECT 1;\n\nSELECT nope FROM runs;");
    sandbox.run("sql --file q.sql").fails(&["q.sql", "line 3", "nope"]);
    sandbox.write("q.sql", "SELECT\u{A0}1");
    sandbox.run("sql --file q.sql").fails(&["no-break space"]);
}

#[test]
fn sql_cannot_write() {
    let sandbox = warehouse();
    let before = sandbox.read("memprof.db");
    for statement in [
        "DELETE FROM run",
        "DELETE FROM runs",
        "DROP VIEW runs",
        "PRAGMA query_only = OFF; PRAGMA user_version = 7",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
    ] {
        sandbox.run_args(&["sql", statement], b"").fails(&["read-only"]);
    }
    assert!(sandbox.read("memprof.db") == before && !sandbox.path("other.db").exists());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";
    let ran = warehouse().sh(&format!("$MEMPROF sql --format csv '{endless}' | head -n 2"));
    assert_eq!((&ran.stdout[..], &ran.stderr[..]), ("i\n1\n", ""));
}

#[test]
fn unknown_names_get_the_nearest() {
    let sandbox = warehouse();
    for (sql, hint) in [
        ("SELECT a.total_sise FROM alloc_sites a", "`total_size`"),
        ("SELECT * FROM allocsites", "`alloc_sites`"),
        (".schema rnus", "`runs`"),
    ] {
        sandbox.run_args(&["sql", sql], b"").fails(&["did you mean", hint]);
    }
    assert!(
        sandbox
            .run_args(&["sql", ".schema alloc_sites"], b"")
            .ok()
            .stdout
            .contains("Number of allocations.")
    );
}

#[test]
fn selected_runs_has_the_chosen_runs_or_all_or_the_users_own() {
    let sandbox = history();
    let sum = "SELECT sum(run_id) FROM selected_runs";
    sandbox.write("q.sql", sum);
    assert_eq!(sandbox.rows("sql --file q.sql --runs 1 --runs latest"), json!([[4]]));
    sandbox.run("sql --file q.sql --runs 9").fails(&["9"]);
    assert_eq!(sandbox.value(sum), 6);
    assert_eq!(sandbox.value("SELECT count(*) FROM temp.\"Selected_Runs\""), 3);
    assert_eq!(
        sandbox.value("SELECT count(*) FROM sqlite_temp_schema WHERE name = 'selected_runs'"),
        0
    );
    for own in [
        "CREATE TEMP TABLE selected_runs AS SELECT 7 AS run_id;",
        "CREATE VIEW IF NOT EXISTS temp.selected_runs AS SELECT 7 AS run_id;",
        "WITH other AS (SELECT 1), selected_runs (run_id) AS (SELECT 7)",
    ] {
        let script = format!("{own} {sum}");
        assert_eq!(sandbox.value(&script), 7);
        sandbox.run_args(&["sql", "--runs=1", &script], b"").fails(&["your own"]);
    }
    let unfiltered = "SELECT * FROM runs -- selected_runs";
    sandbox.run_args(&["sql", "--runs=1", unfiltered], b"").fails(&["add `WHERE run_id IN"]);
}
