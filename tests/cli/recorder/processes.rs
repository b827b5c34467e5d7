//! Every process is followed, and behaves as it does alone.

use serde_json::{Value, json};

use super::{CC, build, of_owner, record};

/// The bytes that `leak` holds in each run that has it.
const LEAKED: &str =
    "SELECT sum(live_bytes) FROM alloc_sites WHERE owner = 'leak' GROUP BY run_id ORDER BY 1";

#[test]
fn every_way_to_start_a_process_is_followed() {
    let sandbox = build("starts");
    let expected = Value::from_iter((1..=16).chain([1000]).map(|bytes| json!([bytes])));
    let ran = record(&sandbox, &["./starts"]).ok();
    assert!(!ran.stderr.contains("could not") && !ran.stderr.contains("incomplete"), "{ran:?}");
    assert_eq!(sandbox.sql(LEAKED), expected);
    // An inherited block counts only in the parent.
    let sums = "sum(total_size), sum(live_bytes)";
    let inherited = format!("SELECT {sums} FROM alloc_sites WHERE max_size = 2000");
    assert_eq!(sandbox.sql(&inherited), json!([[2000, 0]]));
    assert_eq!(sandbox.value("SELECT count(DISTINCT recording_id) FROM runs"), 1);

    let alone = sandbox.sh("env -i ./starts").stdout;
    assert!(alone.starts_with("1: 0\n2: 0\n"), "{alone}");
    assert_eq!(record(&sandbox, &["env", "-i", "./starts"]).ok().stdout, alone);
    assert_eq!(sandbox.sql(LEAKED), expected);
}

#[test]
fn a_fork_of_a_threaded_program_waits_for_no_lock() {
    let sandbox = build("forks");
    record(&sandbox, &["./forks"]).ok();
    assert_eq!(sandbox.sql(LEAKED), json!(vec![[9]; 40]));
}

#[test]
fn a_program_may_be_started_through_its_loader() {
    let sandbox = build("starts");
    record(&sandbox, &["/lib64/ld-linux-x86-64.so.2", "./starts", "5"]).ok().without_warning();
    assert_eq!(sandbox.sql(LEAKED), json!([[5]]));
    assert_eq!(sandbox.sql("SELECT program FROM runs"), json!([["starts"]]));
}

#[test]
fn only_picks_programs() {
    let sandbox = build("starts");
    let script = "cp starts other; ./starts 1; ./other 2; ./starts 3; true";
    record(&sandbox, &["--only=sta*", "sh", "-c", script]).ok();
    assert_eq!(sandbox.sql(LEAKED), json!([[1], [3]]));
    assert_eq!(sandbox.sql("SELECT DISTINCT program FROM runs"), json!([["starts"]]));
    record(&sandbox, &["--only=none", "sh", "-c", script]).fails(&["--only none", "other"]);
}

#[test]
fn only_takes_a_path_if_it_has_a_slash() {
    let sandbox = build("starts");
    let script = "mkdir -p deps; cp starts deps/api; ./starts 1; deps/api 2; true";
    record(&sandbox, &["--only=*/deps/*", "sh", "-c", script]).ok();
    assert_eq!(sandbox.sql(LEAKED), json!([[2]]));
    record(&sandbox, &["--only=*deps*", "sh", "-c", script]).fails(&["--only *deps*"]);
}

#[test]
fn the_program_has_its_descriptors_to_itself() {
    let sandbox = build("endings");
    let alone = sandbox.sh("./endings descriptors || true").stdout;
    assert_eq!(record(&sandbox, &["./endings", "descriptors"]).stdout, alone);

    assert_eq!(record(&sandbox, &["./endings", "close"]).without_warning().status, Some(3));
    assert_eq!(of_owner(&sandbox, "branch", "count(*), sum(total_size)"), json!([1024, 1024]));
    // `cat` waits for the daemon.
    let ran = record(&sandbox, &["sh", "-c", "./endings daemon | cat"]).ok();
    assert_eq!(ran.stdout, "started\nended\n");
    assert_eq!(of_owner(&sandbox, "branch", "count(*), sum(total_size)"), json!([1024, 1024]));
}

#[test]
fn a_static_program_is_refused_and_a_static_child_is_named() {
    let sandbox = build("starts");
    // It needs no static C library. It ends with status 9.
    sandbox.write("alone.c", r#"void _start(void) { __asm__("syscall" :: "a"(60), "D"(9)); }"#);
    sandbox.sh(&format!("{CC} -static -nostdlib alone.c -o alone"));
    record(&sandbox, &["./alone"]).fails(&["linked statically", "link it dynamically"]);
    record(&sandbox, &["sh", "-c", "./alone; ./starts 4"]).ok().says(&["could not see alone"]);
    assert_eq!(sandbox.sql(LEAKED), json!([[4]]));
}

#[test]
fn a_program_that_changes_its_user_is_refused() {
    let sandbox = build("starts");
    // Only root can make such a file. For other users, the system has one.
    sandbox.sh(r#"if ((EUID == 0)); then cp starts other; chown 65534 other; chmod u+s other
           else ln -s "$(find /usr/bin -type f -perm -4005 -print -quit)" other; fi"#);
    assert_eq!(record(&sandbox, &["./other", "--help"]).fails(&["set-uid"]).stdout, "");
}
