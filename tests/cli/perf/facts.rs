//! What a run says of how perf recorded it.

use serde_json::json;

use super::*;

const FACTS: &str = "SELECT event, unwinder, program, command, pid, duration_ms, is_cut_short
                     FROM runs ORDER BY run_id DESC LIMIT 1";

/// The program is started as `name`, and sampled over 2.5 seconds.
fn started_as(name: &str, command_line: &'static str) -> Recording {
    let mut recording = Recording { command_line, ..Recording::of(&["cpu-cycles/period=9/uP"]) };
    recording.exec(PROCESS, name);
    recording.map(PROCESS, BASE, "/opt/app");
    recording.sample(0, PROCESS, IN_LOOP, &[]);
    recording.time += 2_500_000_000;
    recording.sample(0, PROCESS, IN_LOOP, &[]);
    recording
}

#[test]
fn a_file_tells_its_event_its_time_and_its_process() {
    let sandbox = workplace();
    let mut recording = started_as("link", "perf record -o link ./link -n 3");
    recording.wall_clock = Some(1_000_000_000 * 86_400);
    ingest(&sandbox, recording.piped(), "--binary app").ok();
    assert_eq!(sandbox.sql(FACTS), json!([["cycles:u", "fp", "link", "./link -n 3", 71, 2500, 0]]));
    let time = sandbox.value("SELECT time FROM runs");
    assert!(time.as_str().unwrap().starts_with("1970-01-02"), "{time}");
    for selector in ["event=cycles:u", "perf_event=cycles", "program=app"] {
        assert_eq!(sandbox.rows(&format!("runs --runs {selector}"))[0][0], 1);
    }
}

#[test]
fn the_command_is_the_programs_own() {
    let sandbox = workplace();
    for (name, command_line, program, command) in [
        ("app", "perf record -- taskset 1 /opt/app x", "app", Some("/opt/app x")),
        ("link", "perf record -a -- sleep 1", "link", None),
        (
            "a-very-long-lin",
            "perf record ./a-very-long-link",
            "a-very-long-link",
            Some("./a-very-long-link"),
        ),
        ("a-very-long-lin", "perf record make", "app", None),
    ] {
        ingest(&sandbox, started_as(name, command_line).piped(), "--binary app").ok();
        let facts = sandbox.sql(FACTS);
        assert_eq!([&facts[0][2], &facts[0][3]], [&json!(program), &json!(command)]);
    }
    let mut twice = started_as("app", "");
    twice.map(PROCESS + 1, BASE, "/opt/app");
    ingest(&sandbox, twice.piped(), "--binary app").ok();
    assert_eq!(sandbox.sql(FACTS)[0][4], json!(null));
}

#[test]
fn a_script_tells_what_it_prints() {
    const HEADER: &str = "\
# cmdline : /usr/bin/perf record --call-graph dwarf ./app -v 
# event : name = faults:k, , id = { 8, 9 }, sample_type = IP|CALLCHAIN|STACK_USER, disabled = 1
# reference time: 1970-01-03 00:00:00.000000 = 172800.000000 (TOD) = 1.000000000 (monotonic)
";
    let sandbox = workplace();
    let sample = |time| format!("app    71 {time}: 1 faults:k: \n\t220 leaf+0x20 (/opt/app)\n\n");
    let samples = ["2.000000", "2.750000"].map(sample).concat();
    ingest(&sandbox, &samples, "--binary app").ok();
    assert_eq!(sandbox.sql(FACTS), json!([["page-faults:k", null, "app", null, null, 750, 0]]));
    ingest(&sandbox, format!("{HEADER}{samples}"), "--binary app").ok();
    assert_eq!(
        sandbox.sql(FACTS),
        json!([["page-faults:k", "dwarf", "app", "./app -v", null, 750, 0]])
    );
    let time = sandbox.value("SELECT time FROM runs WHERE run_id = 2");
    assert!(time.as_str().unwrap().starts_with("1970-01-03"), "{time}");
}
