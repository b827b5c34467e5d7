//! The forms of perf.data, and what can be wrong with one.

use serde_json::json;

use super::*;

#[test]
fn a_file_a_pipe_and_their_compressed_forms_give_the_same_stacks() {
    let sandbox = workplace();
    for recording in [recorded(), recorded().compressed()] {
        for content in [recording.finished(), recording.piped()] {
            let ran = ingest(&sandbox, content, "--binary app").ok().without_warning();
            ran.says(&["is coarse", "Used 10 samples, and dropped 0"]);
            assert_eq!(folded(&sandbox), FOLDED);
        }
    }
    assert_eq!(
        sandbox.sql("SELECT DISTINCT format, profiler, is_coarse, program, build_id FROM runs"),
        json!([["perf.data", "perf", 1, "app", hex::encode(build_id())]])
    );
}

/// The samples of the stored script.
fn with_branches() -> Recording {
    let mut recording = started(&["cycles:u", "instructions:u"]);
    recording.has_branches = true;
    let script = include_str!("../stored_trace/trace");
    let number =
        |digits: &str| u64::from_str_radix(digits.trim().trim_start_matches("0x"), 16).unwrap();
    for (index, sample) in script[script.find('\t').unwrap()..].split_terminator("\n\n").enumerate()
    {
        let (frames, records) = sample.rsplit_once('\n').unwrap();
        let branches = records.split_whitespace().map(|record| {
            let mut ends = record.split('/').map(number);
            (ends.next().unwrap(), ends.next().unwrap())
        });
        let stack = Vec::from_iter(frames.lines().map(number));
        recording.sample(index as u64 % 2, PROCESS, &stack, &Vec::from_iter(branches));
    }
    recording
}

#[test]
fn branch_records_give_the_profile_of_llvm_profgen() {
    let recording = with_branches();
    let sandbox = workplace();
    sandbox.write(&in_cache(&build_id(), "elf"), APP);
    ingest(&sandbox, recording.finished(), "").ok().without_warning();
    let exported = sandbox.run("export --text").ok().stdout;
    assert_eq!(exported, include_str!("../stored_trace/contexts.proftext"));
    assert_eq!(sandbox.sql("SELECT program, is_coarse FROM runs"), json!([["app", 0]]));
}

#[test]
fn each_sample_meets_the_mappings_of_its_own_process_and_moment() {
    let mut recording = started(&["cpu-clock"]);
    recording.fork(PROCESS, 72);
    // One CPU's buffer is written first, and has the later records.
    recording.time = 5000;
    recording.exec(72, "other");
    recording.map(72, BASE, "[other]");
    recording.sample(0, 72, &IN_LOOP[..1], &[]);
    recording.sample(0, PROCESS, IN_RECURSION, &[]);
    recording.end_round();
    recording.time = 3000;
    recording.sample(0, 72, IN_LOOP, &[]);
    recording.sample(0, 99, IN_LOOP, &[]);
    recording.end_round();
    let sandbox = workplace();
    ingest(&sandbox, recording.finished(), "--binary app").ok();
    let expected =
        "[other] 1\n[unknown] 1\n_start;descend;descend 1\n_start;descend;folded(int);leaf 1\n";
    assert_eq!(folded(&sandbox), expected);
}

#[test]
fn events_add_up_only_over_the_sorts_of_core() {
    let sandbox = workplace();
    for (first, second, used) in [
        ("cpu/event=0xc0/u", "cpu/event=0xc4/u", 10),
        ("software/config=2/", "software/config=3/", 10),
        ("cycles:u", "cycles:k", 10),
        ("cpu-clock/period=9/", "cpu-clock/period=90/", 10),
        ("cpu_core/cycles/P", "cpu_atom/instructions/P", 10),
        ("cpu_core/cycles/P", "cpu_atom/cycles/P", 13),
    ] {
        let mut recording = started(&[first, second]);
        add_samples(&mut recording, 0);
        (0..3).for_each(|_| recording.sample(1, PROCESS, IN_LOOP, &[]));
        let ran = ingest(&sandbox, recording.finished(), "--binary app").ok();
        ran.says(&[&format!("Used {used} samples")]);
        if used == 10 {
            ingest(&sandbox, recording.finished(), &format!("--binary app --event {second}"))
                .ok()
                .says(&["Used 3 samples"]);
        }
    }
}

#[test]
fn a_filter_that_leaves_out_branches_is_refused() {
    const USER: u64 = 1;
    const ANY: u64 = 1 << 3;
    let sandbox = workplace();
    for (filter, name) in [
        (1 << 4, "any_call"),
        (1 << 4 | 1 << 5, "any_call,any_ret"),
        (1 << 10, "cond"),
        (1 << 12, "ind_jmp"),
        (ANY | 1 << 8, "in_tx"),
    ] {
        let recording = Recording { branch_filter: USER | filter, ..with_branches() };
        ingest(&sandbox, recording.finished(), "--binary app")
            .fails(&[&format!("-j {name},"), "-b"]);
    }
    let recording = Recording { branch_filter: USER | ANY | 1 << 4, ..with_branches() };
    ingest(&sandbox, recording.finished(), "--binary app").ok();
}

#[test]
fn recordings_that_cat_has_joined_are_refused() {
    let sandbox = workplace();
    let forms = [recorded().finished(), recorded().piped(), recorded().unfinished()];
    for first in &forms {
        for second in &forms {
            ingest(&sandbox, [&first[..], second].concat(), "--binary app")
                .fails(&["several recordings", &format!("at byte {}", first.len())]);
        }
    }
    ingest(&sandbox, [&forms[0][..], &[0; 64]].concat(), "--binary app").ok();
}

#[test]
fn lost_samples_are_counted() {
    let mut recording = recorded();
    recording.lose(30);
    recording.lose(12);
    let ran = ingest(&workplace(), recording.finished(), "--binary app").ok();
    ran.says(&["perf lost 42 of its samples", "Used 10 samples, and dropped 42"]);
}

#[test]
fn a_finished_file_that_is_cut_anywhere_is_refused() {
    let (sandbox, whole) = (workplace(), recorded().finished());
    for length in (10..whole.len()).step_by(37) {
        sandbox.write(&format!("cut/{length}"), &whole[..length]);
    }
    let ran = sandbox.run("ingest cut --binary app");
    let ran =
        ran.fails(&["at byte 10, within its header", "within its samples", "within the build ids"]);
    assert_eq!(ran.stderr.matches("is cut short").count(), (whole.len() - 10).div_ceil(37));
}

#[test]
fn an_unfinished_file_keeps_its_whole_samples() {
    let (sandbox, content) = (workplace(), recorded().unfinished());
    let ran = ingest(&sandbox, &content[..content.len() - 5], "--binary app").ok();
    ran.says(&["perf did not finish", "Used 9 samples"]);
    assert_eq!(
        sandbox.sql("SELECT key, value FROM run_labels"),
        json!([["cut_short", "yes"], ["perf_rate", "4000Hz"]])
    );
    ingest(&sandbox, started(&["cpu-clock"]).unfinished(), "").fails(&["perf did not finish it"]);
    ingest(&sandbox, started(&["cpu-clock"]).finished(), "")
        .fails(&["has no samples", "for longer"]);
}

#[test]
fn a_binary_that_is_wrong_or_idle_is_told_apart() {
    let sandbox = workplace();
    let mut other_build = recorded();
    other_build.build_ids.pop();
    other_build.identify("/opt/app", &[7; 8]);
    ingest(&sandbox, other_build.finished(), "--binary app")
        .fails(&["build id 0707070707070707, but"]);

    let mut unidentified = started(&["cpu-clock"]);
    unidentified.build_ids.pop();
    unidentified.sample(0, PROCESS, &[BASE + 0x221], &[]);
    ingest(&sandbox, unidentified.finished(), "--binary app")
        .fails(&["do not fall on its instructions"]);

    let mut idle = started(&["cpu-clock"]);
    idle.sample(0, PROCESS, &IN_KERNEL[..2], &[]);
    ingest(&sandbox, idle.finished(), "--binary app")
        .fails(&["falls into app; they are in [kernel"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 0);
    ingest(&sandbox, idle.finished(), "").ok().says(&["no sample falls into /opt/app itself"]);
    sandbox.run("export --extbinary -o out").fails(&["clang needs samples by line"]);
}

#[test]
fn damage_is_an_error_and_no_crash() {
    let sandbox = workplace();
    let mut random = fastrand::Rng::with_seed(17);
    let forms = [recorded().finished(), recorded().piped(), recorded().compressed().finished()];
    for index in 0..300 {
        let mut content = forms[index % forms.len()].clone();
        for _ in 0..3 {
            let place = random.usize(10..content.len());
            content[place] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        sandbox.write(&format!("damaged/{index}"), content);
    }
    sandbox.run("ingest damaged --binary app").fails(&["Ingested ", "bad files"]);
    sandbox.run("verify").ok();
}
