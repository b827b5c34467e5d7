//! The SQL shell, on a real terminal.

use crate::support::Sandbox;

#[test]
#[ignore = "needs tmux"]
fn the_shell_completes_remembers_and_survives_ctrl_c() {
    let sandbox = Sandbox::with_library();
    sandbox.run("ingest monday --binary library").ok();
    sandbox.sh(r#"
        screen() { tmux -S socket "$@"; }
        shows() {
            for _ in {1..100}; do screen capture-pane -p -S - >shown; grep -q "$1" shown && return; sleep 0.1; done
            cat shown >&2; return 1
        }
        trap 'screen kill-server' EXIT
        HOME=$PWD screen new-session -d -x 150 -y 80 "$MEMPROF sql; echo ended \$?; $MEMPROF sql"
        shows 'memprof>'
        screen send-keys 'CREATE TEMP TABLE t AS SELECT max(total_si' Tab ') + 1 AS n' Enter 'FROM alloc_s' Tab '; ' Enter
        shows 'FROM alloc_sites;'
        screen send-keys 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n; ' Enter
        sleep 1
        screen send-keys C-c
        shows interrupted
        screen send-keys 'SELECT n FROM t; ' Enter
        shows 262145
        screen send-keys '.schema run_labels' Enter
        shows 'The text after it'
        screen send-keys C-d
        shows 'ended 0'
        sleep 1
        screen send-keys Up ' again'
        shows 'schema run_labels again'
    "#);
}
