//! Recordings: which runs belong together, and which a command takes unasked.

mod dumps;
mod gate;
mod upgrade;

use memprof_db::{Ingest, IngestOptions, RecordedFile, Warehouse};
use serde_json::{Value, json};

use crate::footprint::inputs::heaptrack;
use crate::support::{Sandbox, heap_yaml};

/// Stores what `record` would of processes that each are a program, and the bytes that its `f` leaks.
fn record(sandbox: &Sandbox, labels: &str, processes: &[(&str, u64)]) {
    let mut options = IngestOptions::default();
    options.again = true;
    options.labels = labels.split_whitespace().map(|label| label.parse().unwrap()).collect();
    let mut recorded = RecordedFile::default();
    recorded.recording = fastrand::u64(..).to_string();
    let mut paths = Vec::new();
    for (number, (program, bytes)) in processes.iter().enumerate() {
        sandbox.write(&number.to_string(), heaptrack(program, &format!("+f:{bytes}")));
        paths.push(sandbox.path(&number.to_string()));
        options.recorded.push(recorded.clone());
    }
    let mut warehouse = Warehouse::create(sandbox.path("memprof.db")).unwrap();
    Ingest::new(&paths, &options).unwrap().run(&mut warehouse, |_, _| {}).unwrap();
}

#[track_caller]
fn column(sandbox: &Sandbox, line: &str, index: usize) -> Value {
    sandbox.rows(line).as_array().unwrap().iter().map(|row| row[index].clone()).collect()
}

fn two_recordings() -> Sandbox {
    let sandbox = Sandbox::new();
    record(&sandbox, "", &[("worker", 100), ("worker", 200), ("driver", 1)]);
    record(&sandbox, "", &[("worker", 1000), ("driver", 3)]);
    sandbox
}

#[test]
fn latest_and_its_like_count_recordings() {
    let sandbox = two_recordings();
    assert_eq!(sandbox.sql("SELECT recording_id FROM runs"), json!([[1], [1], [1], [4], [4]]));
    for (selector, ids) in [
        ("latest", json!([4, 5])),
        ("previous", json!([1, 2, 3])),
        ("last:2,program=driver", json!([3, 5])),
        ("program=w*r,previous", json!([1, 2])),
    ] {
        assert_eq!(column(&sandbox, &format!("runs --runs {selector}"), 0), ids, "{selector}");
    }
    sandbox.run("prune --keep-last 1").ok();
    assert_eq!(column(&sandbox, "runs", 0), json!([4, 5]));
}

#[test]
fn top_names_the_programs_that_it_adds_up() {
    let sandbox = two_recordings();
    sandbox.run("top").ok().says(&["the programs are driver, worker"]);
    assert!(!sandbox.run("top --runs program=worker").ok().stderr.contains("the programs are"));
}

#[test]
fn processes_add_up_and_recordings_are_averaged() {
    let sandbox = two_recordings();
    sandbox.run("top --measure peak").ok().without_warning().says(&["are added up"]);
    let mean = (301 + 1003) / 2;
    for flags in ["", "--focus main", "--by context"] {
        assert_eq!(column(&sandbox, &format!("top --measure live {flags}"), 1), json!([1003]));
        let all = format!("top --measure live --runs all {flags}");
        assert_eq!(column(&sandbox, &all, 1), json!([mean]));
    }
    let folded = sandbox.run("export --folded --measure live --runs all").ok().stdout;
    assert_eq!(folded, format!("main;f {mean}\n"));
    assert_eq!(column(&sandbox, "top --runs all", 1), json!([301 + 1003]));
}

#[test]
fn a_recording_stays_one_through_a_folder() {
    let sandbox = two_recordings();
    sandbox.run("export --parquet -o folder").ok();
    assert_eq!(column(&sandbox, "top --measure live --db folder", 1), json!([1003]));
    sandbox.sh("rm memprof.db; $MEMPROF ingest folder");
    let recordings = "SELECT recording_id, count(*) FROM runs GROUP BY 1";
    assert_eq!(sandbox.sql(recordings), json!([[1, 3], [4, 2]]));
}

#[test]
fn without_a_selector_top_takes_what_was_stored_last() {
    let sandbox = Sandbox::new();
    for size in [1, 20, 300] {
        sandbox.write(&size.to_string(), heap_yaml(&[("main>f", &format!("TotalSize: {size}"))]));
    }
    sandbox.write("cpu", "g:7:0\n 1: 7\n");
    sandbox.run("ingest 1").ok();
    sandbox.run("ingest 20 300 --time 2020-01-01").ok();
    sandbox.run("ingest 1").ok();
    assert_eq!(column(&sandbox, "top", 1), json!([320]));
    sandbox.run("report").ok().says(&["2 runs"]);
    sandbox.run("ingest cpu").ok();
    assert_eq!(column(&sandbox, "top", 1), json!([7]));
    assert_eq!(column(&sandbox, "top --measure bytes", 1), json!([320]));
    assert_eq!(column(&sandbox, "trend", 2), json!([20, 300, 1]));
    sandbox.run("prune --runs 2..4").ok();
    assert_eq!(column(&sandbox, "top", 1), json!([1]));
}

#[test]
fn each_program_has_its_own_trend() {
    let sandbox = two_recordings();
    let points = sandbox.rows("trend --measure live");
    let points = points.as_array().unwrap().iter().map(|row| json!([row[6], row[2], row[3]]));
    let expected = json!([
        ["driver", 1, null],
        ["driver", 3, 2],
        ["worker", 300, null],
        ["worker", 1000, 700]
    ]);
    assert_eq!(Value::from_iter(points), expected);
    let shown = sandbox.run("trend").ok().stdout;
    assert!(shown.starts_with("driver  ▁█") && shown.contains("\nworker  ▁█"), "{shown}");
    assert_eq!(column(&sandbox, "trend --by-label program", 4), json!([2, (300 + 1000) / 2]));
}

#[test]
fn a_program_is_named_as_it_was_started() {
    let sandbox = Sandbox::new();
    let command = "X /usr/bin/python3 job.py postgres://me:secret@db/x 'https://key@a/b?token=1'";
    sandbox.write("python", heaptrack("python3.11", "+f:1").replace("X python3.11", command));
    sandbox.write("test", heaptrack("unit-0123456789abcdef", "+f:1"));
    sandbox.run("ingest python test").ok();
    assert_eq!(
        sandbox.sql("SELECT program, command, is_cut_short, max_rss FROM runs"),
        json!([
            ["python3", "/usr/bin/python3 job.py postgres://db/x 'https://a/b'", 0, null],
            ["unit", "unit-0123456789abcdef", 0, null]
        ])
    );
    for (name, id) in [("python3", 1), ("python3.11", 1), ("*.11", 1), ("unit-01*", 2)] {
        assert_eq!(column(&sandbox, &format!("runs --runs program={name}"), 0), json!([id]));
    }
    sandbox.run("runs --runs program=python").fails(&["no run matches"]);
}

#[test]
fn a_repeat_never_takes_the_identity_of_another_run() {
    let sandbox = Sandbox::new();
    sandbox.write("run", heap_yaml(&[("main>f", "TotalSize: 8")]));
    for (commit, flags) in [("a", ""), ("b", ""), ("c", "--again")] {
        sandbox.run(&format!("ingest run --label commit={commit} {flags}")).ok();
        sandbox.run("export --parquet -o archive").ok();
        sandbox.run("prune --runs all --local").ok();
    }
    // Another machine records the same bytes.
    sandbox.run("ingest run --again --label commit=d --db other.db").ok();
    sandbox.run("export --parquet -o archive --db other.db").ok();
    sandbox.run("ingest archive --again").ok();
    let commits = sandbox.sql("SELECT value FROM run_labels ORDER BY 1");
    assert_eq!(commits, json!([["a"], ["b"], ["c"], ["d"]]));
}

#[test]
fn a_trend_across_profilers_says_so() {
    let sandbox = two_recordings();
    sandbox.run("trend").ok().without_warning();
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    db.execute("UPDATE run SET profiler = 'dhat' WHERE run_id > 3", []).unwrap();
    sandbox.run("trend").ok().says(&["dhat and heaptrack do not count alike"]);
}
