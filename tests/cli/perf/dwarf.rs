//! DWARF stacks, sampled at every instruction of the function `work` in `dwarf.c`.

#![cfg(all(target_arch = "x86_64", target_env = "gnu"))]

use std::collections::BTreeSet;

use object::Object;

use super::file::{KERNEL, Recording};
use super::{PROCESS, folded, in_cache, ingest, workplace};
use crate::support::Sandbox;
use crate::support::raw::word;

const COPIED: usize = 32768;

/// The calls in the source. `..` stands for frames of the C library and the vDSO.
const STACKS: [&str; 13] = [
    "main;work",
    "main;work;aligned",
    "main;work;aligned;leaf",
    "main;work;bare",
    "main;work;bare;leaf",
    "main;work;clock_reader",
    "main;work;clock_reader;..",
    "main;work;crowded",
    "main;work;crowded;leaf",
    "main;work;signaller",
    "main;work;signaller;..",
    "main;work;signaller;..;handler",
    "main;work;signaller;..;handler;leaf",
];

fn build(sandbox: &Sandbox, flags: &str) {
    sandbox.write("dwarf.c", include_str!("dwarf.c"));
    sandbox.write("bare.c", "void bare(void (*callback)(void)) { callback(); }");
    sandbox.sh(&format!(
        "cc -c -O0 -fno-asynchronous-unwind-tables -fno-unwind-tables bare.c
        cc -O2 -w -DCOPIED={COPIED} -fomit-frame-pointer -fno-optimize-sibling-calls -fno-ipa-ra \
            -Wl,--build-id,-z,now {flags} dwarf.c bare.o -o stepped"
    ));
}

/// `kernel` is the kernel's part of each stack.
fn stepped(sandbox: &Sandbox, arguments: &str, kernel: &[u64]) -> Recording {
    sandbox.sh(&format!("./stepped {arguments} >samples"));
    let mut recording = Recording { stack_bytes: COPIED, ..Recording::of(&["cpu-clock"]) };
    recording.map_kernel();
    for line in sandbox.text("maps").lines().filter(|line| line.contains(" r-xp ")) {
        let fields = Vec::from_iter(line.split_whitespace());
        let (start, end) = fields[0].split_once('-').unwrap();
        let [start, end, offset] =
            [start, end, fields[2]].map(|digits| u64::from_str_radix(digits, 16).unwrap());
        recording.map_part(PROCESS, [start, end - start, offset], fields[5]);
        if fields[5].ends_with("/stepped") {
            recording.identify(fields[5], &build_id(sandbox));
        }
    }
    let samples = sandbox.read("samples");
    let mut rest = &samples[..];
    while let Some(head) = rest.split_off(..40) {
        let stack = rest.split_off(..word(head, 32) as usize).unwrap();
        let registers = [0, 8, 16, 24].map(|at| word(head, at));
        recording.sample_with_copy(PROCESS, kernel, registers, stack);
    }
    recording
}

fn build_id(sandbox: &Sandbox) -> Vec<u8> {
    object::File::parse(&*sandbox.read("stepped")).unwrap().build_id().unwrap().unwrap().to_vec()
}

/// The stacks of the latest run, in the form of [`STACKS`].
fn stacks(sandbox: &Sandbox) -> Vec<String> {
    let is_ours = |name: &str| {
        STACKS.iter().any(|stack| stack.split(';').any(|it| it == name))
            || ["deep", "fault", "clear"].contains(&name)
    };
    let shortened = |line: &str| {
        let names = line.rsplit_once(' ').unwrap().0.split(';');
        let mut names = Vec::from_iter(names.map(|name| if is_ours(name) { name } else { ".." }));
        names.dedup_by(|a, b| *a == ".." && *b == "..");
        names.join(";").trim_start_matches("..;").to_owned()
    };
    BTreeSet::from_iter(folded(sandbox).lines().map(shortened)).into_iter().collect()
}

#[test]
fn every_instruction_has_its_true_callers() {
    let sandbox = workplace();
    for flags in ["", "-no-pie -fcf-protection", "-g -fno-asynchronous-unwind-tables"] {
        build(&sandbox, flags);
        let recording = stepped(&sandbox, "", &[]);
        ingest(&sandbox, recording.finished(), "").ok().without_warning();
        assert_eq!(stacks(&sandbox), STACKS, "{flags}");
        let whole = folded(&sandbox);
        assert!(whole.lines().all(|line| line.starts_with("_start;")), "{whole}");
        assert!(whole.contains(";[plt] ") && whole.contains(";[vdso] "), "{whole}");

        ingest(&sandbox, recording.compressed().piped(), "").ok();
        assert_eq!(folded(&sandbox), whole);
    }
    assert_eq!(sandbox.value("SELECT DISTINCT unwinder FROM runs"), "dwarf");
}

#[test]
fn the_kernels_frames_come_after_the_programs() {
    let sandbox = workplace();
    build(&sandbox, "");
    let recording = stepped(&sandbox, "", &[KERNEL + 0x140, KERNEL + 0x200]);
    ingest(&sandbox, recording.finished(), "").ok();
    let mut expected = STACKS.map(|stack| format!("{stack};fault;clear"));
    expected.sort();
    assert_eq!(stacks(&sandbox), expected);
}

#[test]
fn a_stack_that_is_deeper_than_its_copy_keeps_its_inner_frames() {
    let sandbox = workplace();
    build(&sandbox, "");
    let recording = stepped(&sandbox, "deep", &[]);
    ingest(&sandbox, recording.finished(), "").ok().says(&["deeper than", "dwarf,65528"]);
    assert!(stacks(&sandbox).contains(&"deep;leaf".to_owned()), "{:?}", stacks(&sandbox));
}

#[test]
fn another_build_at_the_recorded_path_gives_no_callers() {
    let sandbox = workplace();
    build(&sandbox, "");
    let (file, id) = (stepped(&sandbox, "", &[]).finished(), build_id(&sandbox));
    sandbox.sh("mv stepped recorded");
    build(&sandbox, "-O1 -fno-omit-frame-pointer");
    let has_no_callers = || {
        let stacks = folded(&sandbox);
        assert!(stacks.lines().all(|line| line.rfind("[stepped]") == Some(0)), "{stacks}");
    };
    ingest(&sandbox, &file, "").ok().says(&["end in stepped"]);
    has_no_callers();
    // A pipe has gone by when its build ids come.
    sandbox.run_args(&["ingest", "--again", "-"], &file).ok().says(&["end in stepped"]);
    has_no_callers();

    ingest(&sandbox, &file, "--binary recorded").ok().without_warning();
    assert_eq!(stacks(&sandbox), STACKS);
    sandbox.write(&in_cache(&id, "elf"), sandbox.read("recorded"));
    ingest(&sandbox, &file, "").ok().without_warning();
    assert_eq!(stacks(&sandbox), STACKS);
}
