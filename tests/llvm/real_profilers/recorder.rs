//! The recorder on programs that are not ours.

use serde_json::json;

use crate::support::Sandbox;

const INDEXING: &str = "
CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
  INSERT INTO t SELECT i, printf('%d-%d', i * 7919 % 10007, i) FROM n;
CREATE INDEX tb ON t(b);
SELECT count(*), max(b) FROM t;
";

#[test]
#[ignore = "needs sqlite3, valgrind and heaptrack"]
fn sqlite_has_the_totals_of_dhat_and_heaptrack() {
    /// heaptrack's library loads libstdc++, which takes one block for exceptions.
    const POOL: u64 = 72_704;
    let sandbox = Sandbox::new();
    sandbox.write("index.sql", INDEXING);
    sandbox.sh("for profiler in heaptrack dhat builtin; do
                  $MEMPROF record --with $profiler -- sqlite3 :memory: '.read index.sql'
                done");
    let totals = |columns: &str, run: u32| {
        sandbox.sql(&format!("SELECT {columns} FROM heap_totals WHERE run_id = {run}"))
    };
    assert_eq!(totals("allocs > 20000", 3), json!([[1]]));
    assert_eq!(totals("allocs, bytes, peak, live", 3), totals("allocs, bytes, peak, live", 2));
    let without_pool = format!("allocs - 1, bytes - {POOL}, peak - {POOL}");
    assert_eq!(totals("allocs, bytes, peak", 3), totals(&without_pool, 1));

    // heaptrack's file has twice as many temporary blocks here, which would hide a growth.
    sandbox.run("check 1 3 --measure temporary --max-growth 5%").fails(&["do not count alike"]);
}

#[test]
#[ignore = "needs Python's test suite"]
fn pythons_own_tests_end_as_they_do_alone() {
    let sandbox = Sandbox::new();
    // All of `test_subprocess` sleeps for half a minute.
    sandbox.sh(r#"
        verdicts() {
          "$@" env --default-signal=INT /usr/bin/python3 -m test -v test_fork1 test_threading \
            test_subprocess -m '*ForkTest*' -m '*ThreadTests*fork*' -m '*ThreadJoinOnShutdown*' \
            -m '*.POSIXProcessTestCase.test_close_fds*' -m '*.POSIXProcessTestCase.test_p*' |
            grep -E ' \.\.\. '
        }
        verdicts >alone & verdicts $MEMPROF record -- >recorded; wait $!"#);
    assert!(sandbox.text("alone").matches("... ok").count() > 20);
    assert_eq!(sandbox.text("recorded"), sandbox.text("alone"));
}

#[test]
#[ignore = "needs Python"]
fn a_forks_inherited_heap_is_not_called_unexplained() {
    let sandbox = Sandbox::new();
    let script = "import os; held = b'x' * (64 << 20); os.fork() and os.wait()";
    let ran = sandbox.run_args(&["record", "--", "/usr/bin/python3", "-c", script], b"").ok();
    assert_eq!(sandbox.value("SELECT count(*) FROM runs WHERE max_rss > 60 << 20"), json!(2));
    assert!(!ran.stderr.contains("explains"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs Python"]
fn a_launcher_and_its_small_tools_stay_in_the_background() {
    let sandbox = Sandbox::new();
    let script = "uname; /usr/bin/python3 -c pass; exec ls";
    let ran = sandbox.run_args(&["record", "--", "sh", "-c", script], b"");
    ran.ok().without_warning().says(&["program=ls,latest"]);
}
