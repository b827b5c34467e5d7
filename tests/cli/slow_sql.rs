//! What slow SQL shows on a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use crate::samples::with_runs;
use crate::support::{PROGRAM, Sandbox, heap_yaml};

const SPINNER: &str = "working";
const ERASE_LINE: &str = "\x1b[2K";

fn on_terminal(sandbox: &Sandbox, sql: &str) -> String {
    let mut master = 0;
    let mut slave = 0;
    // SAFETY: the call fills in two new descriptors, which nothing else owns.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null(), null()), 0);
        (File::from_raw_fd(master), File::from_raw_fd(slave))
    };
    // Only a copy is closed on `exec`, and other tests' programs must not hold the terminal open.
    let [stdout, stderr] = [(); 2].map(|()| terminal.try_clone().unwrap());
    drop(terminal);
    let args = ["sql", "--format=csv", sql];
    let mut child = sandbox
        .command(PROGRAM)
        .args(args)
        .env("TERM", "xterm")
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // A terminal ends with an error once its other side is closed.
    screen.read_to_end(&mut shown).ok();
    assert!(child.wait().unwrap().success(), "{}", String::from_utf8_lossy(&shown));
    String::from_utf8(shown).unwrap()
}

#[test]
fn a_spinner_makes_way_for_rows_and_advice_follows() {
    let sandbox = with_runs(&[&heap_yaml(&[("main>load", "AllocCount: 1, TotalSize: 1")])]);
    let sql = |copies: u64| {
        format!(
            "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies})
             SELECT owner, (SELECT sum(1) FROM n) * sum(total_size) AS bytes FROM alloc_sites GROUP BY 1"
        )
    };
    // The work grows until it is slow on this machine.
    let (copies, shown) = (10..18)
        .map(|power| 1 << (2 * power))
        .map(|copies| (copies, on_terminal(&sandbox, &sql(copies))))
        .find(|(_, shown)| shown.contains(SPINNER))
        .unwrap();
    let (_, after_spinner) = shown.rsplit_once(SPINNER).unwrap();
    let (_, on_clean_line) = after_spinner.rsplit_once(ERASE_LINE).unwrap();
    let lines = Vec::from_iter(on_clean_line.trim().lines());
    assert_eq!(lines[..2], ["owner,bytes", &format!("load,{copies}")]);
    assert!(lines.len() == 3 && lines[2].contains("function_costs"), "{lines:?}");

    assert_eq!(sandbox.run_args(&["sql", &sql(copies)], b"").ok().stderr, "");
}
