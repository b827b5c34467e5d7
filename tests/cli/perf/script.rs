//! The same samples in the forms that `perf script` prints.

use object::ObjectSection;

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

/// The binary without its symbols and its debug info.
fn stripped() -> Vec<u8> {
    const HEADER_BYTES: usize = 64;
    let mut bytes = APP.to_vec();
    let headers = u64::from_le_bytes(APP[0x28..0x30].try_into().unwrap()) as usize;
    for section in object::File::parse(APP).unwrap().sections() {
        let name = section.name().unwrap();
        if name.starts_with(".debug") || name.ends_with("symtab") || name == ".dynsym" {
            bytes[headers + section.index().0 * HEADER_BYTES..][..HEADER_BYTES].fill(0);
        }
    }
    bytes
}

#[test]
fn the_printed_names_outlast_a_binary_without_them() {
    let sandbox = workplace();
    let path = sandbox.path("other");
    let script = with_stacks(BASE).replace("/opt/app", path.to_str().unwrap());
    let expected = FOLDED.replace("folded(int);", "");
    sandbox.write("other", stripped());
    for flags in ["", "--binary other"] {
        ingest(&sandbox, &script, flags).ok();
        assert_eq!(folded(&sandbox), expected, "{flags}");
    }

    // Another program is at the path, whose functions start at the same addresses.
    let renamed = |text: &str| text.replace("leaf", "busy").replace("descend", "serve");
    sandbox.write("other", APP);
    ingest(&sandbox, renamed(&script), "").ok().says(&["does not look like the build"]);
    assert_eq!(
        folded(&sandbox),
        "_start;serve;busy 6\n_start;serve;fault;clear 1\n_start;serve;serve 3\n"
    );
}

#[test]
fn without_the_binary_the_printed_inlined_functions_serve() {
    let sandbox = workplace();
    let call = "\t             24a";
    let script = with_stacks(BASE).replace(call, &format!("{call} folded+0x5 (inlined)\n{call}"));
    ingest(&sandbox, script, "").ok();
    assert_eq!(folded(&sandbox), FOLDED.replace("(int)", ""));
}

#[test]
fn bpf_programs_and_modules_of_the_kernel_keep_their_names() {
    let sandbox = workplace();
    let sample = format!(
        "{HEADING}\n\tffffffffc0001010 bpf_prog_0a_filter+0x10 (bpf_prog_0a_filter)\n\
         \tffffffffc0002010 [unknown] (bpf_trampoline_7)\n\
         \tffffffffc0003010 [unknown] ([snd_seq])\n\t{}\n\n",
        frame(KERNEL + 0x190, 0)
    );
    for script in [format!("{EVENTS}{sample}"), sample] {
        ingest(&sandbox, script, "").ok();
        assert_eq!(folded(&sandbox), "fault;[snd_seq];bpf_trampoline_7;bpf_prog_0a_filter 1\n");
    }
}

#[test]
fn the_halves_of_a_deferred_stack_are_joined() {
    let sandbox = workplace();
    let lines =
        |stack: &[u64]| String::from_iter(stack.iter().map(|it| format!("\t{}\n", frame(*it, 0))));
    let first = |cookie: u64, stack| {
        format!("{HEADING}\n{}\t{cookie:16x} (cookie) ([unknown])\n\n", lines(stack))
    };
    let second = |cookie: u64, stack| {
        format!(
            "dd    71 [000]     2.000300: DEFERRED CALLCHAIN [cookie: {cookie:x}]\n{}\n",
            lines(stack)
        )
    };
    let script = [
        EVENTS.to_owned(),
        first(7, &IN_KERNEL[..2]),
        first(8, &[]),
        first(9, &IN_KERNEL[..2]),
        second(8, IN_LOOP),
        second(7, &IN_KERNEL[2..]),
    ];
    ingest(&sandbox, script.concat(), "--binary app").ok().says(&["Used 3 samples, and dropped 0"]);
    assert_eq!(
        folded(&sandbox),
        "_start;descend;fault;clear 1\n_start;descend;folded(int);leaf 1\nfault;clear 1\n"
    );
}

#[test]
fn code_in_anonymous_memory_is_still_the_programs() {
    let sandbox = workplace();
    let moved = "app    71 [000]     1.500000: PERF_RECORD_MMAP2 71/71: [0x7faddbfc2000(0x1000) @ 0 00:00 0 0]: r-xp";
    let nameless = |script: String| {
        ["leaf+", "descend+", "_start+"]
            .iter()
            .fold(script, |script, name| script.replace(name, "?"))
    };
    for (mapped, printed, hidden) in
        [("//anon", "/tmp/perf-71.map", 0), ("/memfd:text", "/memfd:text", BASE)]
    {
        let stacks = nameless(with_stacks(hidden)).replace("/opt/app", printed);
        let stacks = regex_lite::Regex::new(r"\?\w+").unwrap().replace_all(&stacks, "[unknown]");
        ingest(&sandbox, format!("{EVENTS}{moved} {mapped}\n{stacks}"), "--binary app").ok();
        assert_eq!(folded(&sandbox), FOLDED, "{mapped}");
    }
}

#[test]
fn filtered_branches_show_in_the_header_or_in_the_records() {
    let sandbox = workplace();
    let whole = include_str!("../stored_trace/trace");
    let header = |filter: &str| {
        format!(
            "# event : name = cycles, , sample_type = IP|BRANCH_STACK, branch_sample_type = {filter}\n{whole}"
        )
    };
    ingest(&sandbox, header("USER|ANY"), "--binary app").ok();
    ingest(&sandbox, header("USER|ANY_CALL"), "--binary app").fails(&["a filter (-j)"]);

    // The call of `leaf`, over and over.
    let call = format!(" {:#x}/{:#x}/P/-/-/0 ", BASE + 0x245, BASE + 0x200);
    let calls = format!("{:16x}{}\n", BASE + 0x200, call.repeat(8)).repeat(5);
    ingest(&sandbox, format!("{EVENTS}{calls}"), "--binary app").fails(&["have no return", "-j"]);
}

#[test]
fn what_starts_a_program_or_a_thread_owns_nothing() {
    let sandbox = workplace();
    let sample = |(outer, names): (u64, &[&str])| {
        let lines =
            (outer << 8..).zip(names).map(|(at, name)| format!("\t{at:x} {name} (/opt/app)\n"));
        format!("{HEADING}\n{}\n", String::from_iter(lines))
    };
    let stacks: [&[&str]; 3] = [
        &["std::sort<int*>", "__libc_start_main", "_start"],
        &["std::sort<int*>", "libc_start_main_stage2", "_start_c", "_start"],
        &["std::sort<int*>", "execute_native_thread_routine", "start_thread", "__clone3"],
    ];
    ingest(&sandbox, String::from_iter((16..).zip(stacks).map(sample)), "").ok();
    assert_eq!(
        sandbox.sql("SELECT owner, sum(self_samples) FROM sample_contexts GROUP BY 1"),
        serde_json::json!([["std::sort<int*>", 3]])
    );
}
