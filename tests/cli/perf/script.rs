//! The same samples in the forms that `perf script` prints.

use super::*;

const EVENTS: &str = "\
swapper     0 [000]     0.000000: PERF_RECORD_MMAP -1/0: [0xffffffff81000000(0x1000000) @ 0xffffffff81000000]: x [kernel.kallsyms]_text
app    71 [000]     1.000000: PERF_RECORD_MMAP2 71/71: [0x7faddbfc2000(0x1000) @ 0 fe:00 1 0]: r-xp /opt/app
";
const HEADING: &str = "dd    71 [000]     2.000250:     250000 cpu-clock:u: ";

/// `IP SYM+OFFSET (DSO)`, with an address of the program less `hidden`.
fn frame(address: u64, hidden: u64) -> String {
    let symbols = [
        (KERNEL + 0x180, "fault"),
        (KERNEL + 0x100, "clear"),
        (BASE + 0x260, "_start"),
        (BASE + 0x230, "descend"),
        (BASE + 0x200, "leaf"),
    ];
    let (start, name) = symbols.into_iter().find(|(start, _)| *start <= address).unwrap();
    let (shown, file) = if address < KERNEL {
        (address - hidden, "/opt/app")
    } else {
        (address, "[kernel.kallsyms]")
    };
    format!("{shown:16x} {name}+{:#x} ({file})", address - start)
}

fn with_stacks(hidden: u64) -> String {
    let sample = |(stack, count): (&[u64], usize)| {
        let frames =
            String::from_iter(stack.iter().map(|it| format!("\t{}\n", frame(*it, hidden))));
        format!("{HEADING}\n{frames}\n").repeat(count)
    };
    SAMPLES.map(sample).concat()
}

#[test]
fn a_script_gives_what_its_recording_does() {
    let sandbox = workplace();
    ingest(&sandbox, recorded().finished(), "--binary app").ok();
    let estimate = sandbox.run("export --text").ok().stdout;
    let usual = format!("{EVENTS}{}", with_stacks(BASE));
    for script in [
        usual.clone(),
        format!("{EVENTS}{}", with_stacks(0)),
        with_stacks(BASE),
        with_stacks(0),
        usual.replace('\t', "        "),
        usual.replace('\n', "\r\n"),
        usual.replace("\n\n", "\n"),
        usual.replace(HEADING, "   71 "),
        usual.replace("/opt/app)\n", "/opt/app)\n  app.c:5\n"),
        usual.replace(
            "\t             24a",
            "\t             24a folded+0x5 (inlined)\n\t             24a",
        ),
        usual.trim_end().to_owned(),
    ] {
        ingest(&sandbox, &script, "--binary app").ok().without_warning().says(&["dropped 0"]);
        assert_eq!(folded(&sandbox), FOLDED, "{script}");
        assert_eq!(sandbox.run("export --text --runs latest").ok().stdout, estimate, "{script}");
    }
}

#[test]
fn samples_without_stacks_have_their_inlined_frames() {
    let sandbox = workplace();
    let line = |address| format!("{HEADING:>70} {}\n", frame(address, 0));
    let samples = [BASE + 0x24a, BASE + 0x24a, BASE + 0x220, KERNEL + 0x140].map(line).concat();
    for script in [format!("{EVENTS}{samples}"), samples] {
        ingest(&sandbox, script, "--binary app").ok().without_warning();
        assert_eq!(folded(&sandbox), "clear 1\ndescend;folded(int) 2\nleaf 1\n");
    }
}

#[test]
fn without_the_binary_the_printed_names_serve() {
    let sandbox = workplace();
    ingest(&sandbox, with_stacks(BASE), "").ok().says(&["/opt/app was not found", "no lines"]);
    assert_eq!(folded(&sandbox), FOLDED.replace("folded(int);", ""));
}

#[test]
fn a_stack_that_is_cut_short_is_dropped() {
    let script = with_stacks(BASE);
    let ran = ingest(&workplace(), &script[..script.len() - 20], "--binary app").ok();
    ran.says(&["Used 9 samples", "1 cut short"]);
}
