//! What samples weigh, and whose they are.

use serde_json::{Value, json};

use super::*;

/// Those of the latest run, the default first.
fn totals(sandbox: &Sandbox) -> Value {
    sandbox.sql(
        "SELECT measure, amount, unit FROM measured_runs
         WHERE run_id = (SELECT max(run_id) FROM runs) ORDER BY is_default DESC, measure",
    )
}

fn own(sandbox: &Sandbox, measure: &str) -> Value {
    sandbox.sql(&format!(
        "SELECT function, self FROM measured_functions WHERE measure = '{measure}' AND self > 0
         AND run_id = (SELECT max(run_id) FROM runs) ORDER BY 1"
    ))
}

fn tagged(sandbox: &Sandbox, key: &str) -> Value {
    sandbox.sql(&format!(
        "SELECT value, sum(amount) FROM measured_tags WHERE measure = 'samples' AND key = '{key}'
         AND run_id = (SELECT max(run_id) FROM runs) GROUP BY 1 ORDER BY 1"
    ))
}

#[test]
fn a_sample_weighs_its_period() {
    let (sandbox, mut recording) = (workplace(), started(&["faults:u"]));
    for (period, stack) in [(2, IN_LOOP), (3, IN_LOOP), (900, IN_RECURSION)] {
        recording.period = Some(period);
        recording.sample(0, PROCESS, stack, &[]);
    }
    ingest(&sandbox, recording.finished(), "--binary app").ok();
    assert_eq!(totals(&sandbox), json!([["page-faults", 905, "count"], ["samples", 3, "count"]]));
    assert_eq!(own(&sandbox, "page-faults"), json!([["descend", 900], ["leaf", 5]]));
    assert_eq!(own(&sandbox, "samples"), json!([["descend", 1], ["leaf", 2]]));
    assert_eq!(sandbox.rows("top")[0][0], "descend");
}

#[test]
fn a_period_may_be_only_in_the_events_attributes() {
    let sandbox = workplace();
    for (fixed_period, nanoseconds) in [(Some(70), 700), (None, 10 * 1_000_000_000u64 / 4000)] {
        let mut recording = Recording { period: None, fixed_period, ..started(&["cpu-clock"]) };
        add_samples(&mut recording, 0);
        ingest(&sandbox, recording.finished(), "--binary app").ok();
        assert_eq!(
            totals(&sandbox),
            json!([["cpu", nanoseconds, "nanoseconds"], ["samples", 10, "count"]])
        );
    }
}

#[test]
fn equal_work_at_another_rate_has_not_grown() {
    let sandbox = workplace();
    for (hertz, repeats) in [(400, 1), (4000, 10)] {
        let period = Some(1_000_000_000 / hertz);
        let mut recording = Recording { hertz, period, ..started(&["task-clock"]) };
        (0..repeats).for_each(|_| add_samples(&mut recording, 0));
        ingest(&sandbox, recording.finished(), "--binary app").ok();
    }
    sandbox.run("check 1 2 --max-growth 1%").ok().without_warning();
    sandbox.run("check 1 2 --max-growth 1% --measure samples").fails(&["400Hz and 4000Hz"]);
}

#[test]
fn other_events_are_further_measures_and_leave_the_estimate_alone() {
    let sandbox = workplace();
    let mut recording = started(&["page-faults:u", "cpu-clock:u"]);
    (0..3).for_each(|_| recording.sample(1, PROCESS, IN_RECURSION, &[]));
    ingest(&sandbox, recording.finished(), "--binary app").ok();
    let estimate = sandbox.run("export --text").ok().stdout;

    recording.period = Some(4);
    (0..25).for_each(|_| recording.sample(0, PROCESS, IN_LOOP, &[]));
    ingest(&sandbox, recording.finished(), "--binary app").ok().without_warning();
    assert_eq!(
        totals(&sandbox),
        json!([["cpu", 3, "nanoseconds"], ["page-faults", 100, "count"], ["samples", 3, "count"]])
    );
    assert_eq!(own(&sandbox, "page-faults"), json!([["leaf", 100]]));
    assert_eq!(own(&sandbox, "cpu"), json!([["descend", 3]]));
    assert_eq!(sandbox.run("export --text --runs latest").ok().stdout, estimate);
    sandbox.run("verify").ok();

    ingest(&sandbox, recording.finished(), "--binary app --event faults").ok().without_warning();
    assert_eq!(totals(&sandbox), json!([["page-faults", 100, "count"], ["samples", 25, "count"]]));
    ingest(&sandbox, recording.finished(), "--event cycles")
        .fails(&["its events are cpu-clock:u, page-faults:u"]);
}

#[test]
fn each_event_has_a_measure_that_tells_it_from_the_others() {
    let sandbox = workplace();
    for (events, expected) in [
        (["cycles:u", "cycles:k"], json!([["cycles:u", 10], ["cycles:k", 1]])),
        (["cpu-clock", "task-clock"], json!([["cpu", 10], ["task-clock", 1]])),
        (["cycles", "cpu-clock"], json!([["cpu", 1], ["cycles", 10]])),
        (["cpu_core/cycles/", "cpu_atom/cycles/"], json!([["cycles", 11]])),
        (["cpu-clock/period=9/", "cpu-clock/period=90/"], json!([["cpu", 10]])),
    ] {
        let mut recording = started(&events);
        add_samples(&mut recording, 0);
        recording.sample(1, PROCESS, IN_LOOP, &[]);
        ingest(&sandbox, recording.finished(), "--binary app").ok();
        let measures = sandbox.sql(
            "SELECT measure, amount FROM measured_runs WHERE measure != 'samples'
             AND run_id = (SELECT max(run_id) FROM runs) ORDER BY is_default DESC",
        );
        assert_eq!(measures, expected);
    }
}

#[test]
fn a_script_has_the_periods_that_it_prints() {
    const STACK: &str = "\t220 leaf+0x20 (/opt/app)\n\t24a descend+0x1a (/opt/app)\n";
    let sandbox = workplace();
    let samples = json!(["samples", 2, "count"]);
    for (heading, expected) in [
        (
            "app    71 2.000000:        250 cpu-clock:u: ",
            json!([["cpu", 500, "nanoseconds"], samples]),
        ),
        ("   71        250 ", json!([["period", 500, "count"], samples])),
        ("app    71 2.000000: cpu-clock:u: ", json!([samples])),
    ] {
        let script = format!("{heading}\n{STACK}\n").repeat(2);
        ingest(&sandbox, script, "--binary app").ok();
        assert_eq!(totals(&sandbox), expected, "{heading}");
    }
}

#[test]
fn a_sample_has_the_names_of_its_moment() {
    let (sandbox, mut recording) = (workplace(), started(&["cpu-clock"]));
    let sample = |recording: &mut Recording, process, thread, count| {
        recording.thread = Some(thread);
        (0..count).for_each(|_| recording.sample(0, process, IN_LOOP, &[]));
    };
    recording.rename(PROCESS, PROCESS, "app");
    recording.start_thread(PROCESS, PROCESS, 72);
    sample(&mut recording, PROCESS, 72, 1);
    recording.rename(PROCESS, 72, "pool 1");
    recording.start_thread(PROCESS, 72, 73);
    sample(&mut recording, PROCESS, 72, 2);
    sample(&mut recording, PROCESS, 73, 4);
    sample(&mut recording, PROCESS, 74, 8);
    recording.fork(PROCESS, 75);
    sample(&mut recording, 75, 75, 16);
    recording.exec(75, "child");
    sample(&mut recording, 75, 75, 32);
    sample(&mut recording, 0, 0, 64);
    ingest(&sandbox, recording.finished(), "--binary app").ok();
    assert_eq!(
        tagged(&sandbox, "thread"),
        json!([[":74", 8], ["app", 17], ["child", 32], ["pool 1", 6], ["swapper", 64]])
    );
    assert_eq!(tagged(&sandbox, "process"), json!([["app", 31], ["child", 32], ["swapper", 64]]));
}
