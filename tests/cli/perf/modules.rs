//! Which file the samples of perf.data are in, and which file is the program.

use serde_json::json;

use super::*;

const HUGE_PAGE: u64 = 2 << 20;
const MODULES: u64 = 0xffff_ffff_c000_0000;

#[test]
fn a_recording_without_its_binaries_is_kept_by_module() {
    let sandbox = workplace();
    let mut recording = recorded();
    for number in 1..=4 {
        recording.map(PROCESS, number << 12, &format!("/opt/lib{number}.so"));
        recording.sample(0, PROCESS, &[number << 12], &[]);
    }
    let ran = ingest(&sandbox, recording.finished(), "").ok();
    ran.says(&["/opt/app", "nor in perf's cache", "either: lib1.so, lib2.so, lib3.so, lib4.so"]);
    let costs =
        "SELECT function, self_samples FROM sample_costs WHERE self_samples > 0 ORDER BY 2 DESC, 1";
    assert_eq!(
        sandbox.sql(costs),
        json!([
            ["[app]", 9],
            ["[lib1.so]", 1],
            ["[lib2.so]", 1],
            ["[lib3.so]", 1],
            ["[lib4.so]", 1],
            ["clear", 1]
        ])
    );
}

#[test]
fn a_program_may_be_named_like_a_library() {
    for (name, is_started) in [("my.solver", false), ("my.kotlin", false), ("tool.so", true)] {
        let (sandbox, path) = (workplace(), format!("/opt/{name}"));
        sandbox.write(&in_cache(&build_id(), "elf"), APP);
        let mut recording = Recording::of(&["cpu-clock"]);
        if is_started {
            recording.exec(PROCESS, name);
        }
        recording.map(PROCESS, BASE, &path);
        recording.identify(&path, &build_id());
        add_samples(&mut recording, 0);
        ingest(&sandbox, recording.finished(), "").ok().without_warning();
        assert_eq!(sandbox.value("SELECT program FROM runs"), name);
        assert!(sandbox.run("export --text").ok().stdout.contains("leaf:"));
    }
}

#[test]
fn bpf_programs_and_modules_are_part_of_the_kernel() {
    let sandbox = workplace();
    let mut recording = started(&["cpu-clock"]);
    recording.map(u32::MAX, MODULES, "/lib/modules/6.1/snd-seq.ko.xz");
    recording.load_bpf(MODULES + 0x2000, "bpf_prog_0a_filter");
    // The kernel was entered at the first instruction of `descend`, which follows no call.
    recording.sample(0, PROCESS, &[MODULES + 0x2010, MODULES + 0x10, BASE + 0x230], &[]);
    ingest(&sandbox, recording.finished(), "--binary app").ok().without_warning();
    assert_eq!(folded(&sandbox), "descend;[snd_seq];bpf_prog_0a_filter 1\n");
    assert_eq!(sandbox.value("SELECT owner FROM sample_contexts"), "descend");
}

#[test]
fn a_modules_functions_are_named_wherever_it_was_loaded() {
    let sandbox = workplace();
    sandbox.write(
        &in_cache(&file::KERNEL_ID, "kallsyms"),
        "ffffffff92000000 T _text\nffffffffc0771080 t second\t[snd_seq]\n\
         ffffffffc0771010 t first\t[snd_seq]\nffffffffc0000000 t other\t[ext4]\n",
    );
    let mut recording = started(&["cpu-clock"]);
    recording.map(u32::MAX, MODULES, "/lib/modules/6.1/snd-seq.ko.xz");
    recording.map(u32::MAX, MODULES + 0x1000, "[unlisted]");
    let stack = [MODULES + 0x1010, MODULES + 0x80, MODULES + 0x81, BASE + 0x230];
    recording.sample(0, PROCESS, &stack, &[]);
    ingest(&sandbox, recording.finished(), "--binary app").ok().without_warning();
    assert_eq!(folded(&sandbox), "descend;second;first;[unlisted] 1\n");
    assert_eq!(sandbox.value("SELECT owner FROM sample_contexts"), "descend");
}

#[test]
fn code_that_is_moved_to_anonymous_memory_keeps_its_file() {
    let sandbox = workplace();
    for path in ["//anon", "/anon_hugepage (deleted)", "/dev/hugepages/libhugetlbfs.tmp.Ab12Cd"] {
        for size in [0x1000, 0x4000] {
            let mut recording = started(&["cpu-clock"]);
            recording.map_part(PROCESS, [BASE, size, BASE], path);
            add_samples(&mut recording, 0);
            ingest(&sandbox, recording.finished(), "--binary app").ok().without_warning();
            assert_eq!(folded(&sandbox), FOLDED, "{path}");
        }
    }
}

#[test]
fn a_huge_page_next_to_the_rest_of_a_program_is_of_that_program() {
    let sandbox = workplace();
    let mut recording = Recording::of(&["cpu-clock"]);
    recording.map_part(PROCESS, [HUGE_PAGE, HUGE_PAGE, 0], "//anon");
    recording.map_part(PROCESS, [2 * HUGE_PAGE, 0x1000, HUGE_PAGE], "/opt/app");
    recording.sample(0, PROCESS, &[HUGE_PAGE + 0x220], &[]);
    ingest(&sandbox, recording.finished(), "--binary app").ok();
    assert_eq!(folded(&sandbox), "leaf 1\n");
}

#[test]
fn a_named_program_is_found_in_a_copy_of_all_its_code() {
    let sandbox = workplace();
    let mut recording = Recording::of(&["cpu-clock"]);
    recording.map(PROCESS, BASE, "//anon");
    recording.sample(0, PROCESS, IN_LOOP, &[]);
    ingest(&sandbox, recording.finished(), "--binary app").ok().says(&["anonymous code that fits"]);
    assert_eq!(folded(&sandbox), "_start;descend;folded(int);leaf 1\n");

    recording.sample(0, PROCESS, &[BASE + 0x221], &[]);
    ingest(&sandbox, recording.finished(), "--binary app").fails(&["they are in //anon"]);
}

#[test]
fn generated_code_is_not_taken_for_the_file_that_was_there_or_near() {
    let sandbox = workplace();
    let mut recording = started(&["cpu-clock"]);
    recording.map_part(PROCESS, [0x1_0000, 0x8000, 0], "/opt/unloaded.so");
    for start in [0x1_2000, BASE + 0x1000] {
        recording.map(PROCESS, start, "//anon");
        recording.sample(0, PROCESS, &[start + 0x220], &[]);
    }
    ingest(&sandbox, recording.finished(), "").ok();
    assert_eq!(folded(&sandbox), "[anon] 2\n");
}
