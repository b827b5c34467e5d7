//! A server that is still running, when it is looked at and when `record` is killed.

use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{build, of_owner};
use crate::support::{PROGRAM, Sandbox};

fn start(sandbox: &Sandbox, flags: &[&str]) -> Child {
    let mut command = sandbox.command(PROGRAM);
    command.env("TMPDIR", sandbox.path("tmp")).arg("record").args(flags).arg("./server");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

/// Has the server keep 10,000 more bytes.
fn request(server: &mut Child) {
    server.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
}

/// Waits until the latest dump of a process has an owner with these live bytes, and gives its run.
fn wait_for_dump(sandbox: &Sandbox, owner: &str, bytes: u64) -> Value {
    let query = format!(
        "SELECT min(run_id) FROM alloc_sites WHERE owner = '{owner}' AND live_bytes = {bytes}"
    );
    let start = Instant::now();
    loop {
        let run = sandbox.value(&query);
        if !run.is_null() {
            return run;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "no dump came");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
fn assert_has_row(rows: &Value, cells: &[Value]) {
    let has_cells = |row: &Value| cells.iter().all(|cell| row.as_array().unwrap().contains(cell));
    assert!(rows.as_array().unwrap().iter().any(has_cells), "{cells:?} is not in {rows}");
}

#[test]
fn dumps_show_a_server_while_it_runs() {
    let sandbox = build("server");
    let mut server = start(&sandbox, &["--every=200ms"]);
    let runs = Vec::from_iter((1..=8).map(|step| {
        request(&mut server);
        wait_for_dump(&sandbox, "remember", step * 10_000)
    }));
    wait_for_dump(&sandbox, "in_worker", 777);
    let assert_top_has_both = || {
        let top = sandbox.rows("top");
        assert_has_row(&top, &[json!("remember"), json!(80_000)]);
        assert_has_row(&top, &[json!("in_worker"), json!(777)]);
    };
    assert_top_has_both();
    let diff = sandbox.rows(&format!("diff {} {} --measure live", runs[0], runs[7]));
    assert_has_row(&diff, &[json!("remember"), json!(70_000)]);
    // Later dumps, of a server that has gone idle, would show that the growth has stopped.
    let growing = Vec::from_iter(runs.iter().map(|run| format!("--runs {run}"))).join(" ");
    let leak = [json!("remember"), json!(10_000), json!(80_000)];
    assert_has_row(&sandbox.rows(&format!("query leaks {growing}")), &leak);

    drop(server.stdin.take());
    assert!(server.wait().unwrap().success());
    assert_top_has_both();
    // That the server frees all at its end does not hide the growth.
    let last = sandbox.sql(
        "SELECT run_id, live_bytes FROM alloc_sites WHERE owner = 'remember' ORDER BY run_id DESC",
    );
    assert_eq!(last[0][1], 0);
    assert_has_row(&sandbox.rows(&format!("query leaks {growing} --runs {}", last[0][0])), &leak);
}

#[test]
fn the_program_outlives_record_and_its_private_files_can_be_ingested() {
    let sandbox = build("server");
    let mut server = start(&sandbox, &[]);
    request(&mut server);
    server.kill().unwrap();
    let input = server.stdin.take();
    server.wait().unwrap();
    server.stdin = input;
    request(&mut server);
    drop(server.stdin.take());
    server.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();

    assert_eq!(sandbox.sh("stat -c %a tmp/* tmp/*/*.memrec").stdout, "700\n600\n600\n");
    sandbox.sh("$MEMPROF ingest tmp/*");
    assert_eq!(of_owner(&sandbox, "remember", "total_size, live_bytes"), json!([20_000, 0]));
    assert_eq!(of_owner(&sandbox, "in_worker", "live_bytes"), json!([777]));
}
