//! A stored `perf script` trace, and the forms in which perf prints it.
//!
//! `stored_trace/remake` makes the trace, and the expected profiles with `llvm-profgen`.

use object::Object;
use regex_lite::{Captures, Regex};

use crate::support::{Ran, Sandbox};

const APP: &[u8] = include_bytes!("stored_trace/app");
const TRACE: &str = include_str!("stored_trace/trace");
const CONTEXTS: &str = include_str!("stored_trace/contexts.proftext");
const NESTED: &str = include_str!("stored_trace/nested.proftext");
const LINES: &str = include_str!("stored_trace/lines.proftext");

fn convert(trace: &str, flags: &str) -> (Ran, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.write("app", APP);
    sandbox.write("trace", trace);
    (sandbox.run(&format!("ingest trace --binary app {flags}")), sandbox)
}

#[track_caller]
fn profile(trace: &str, flags: &str) -> String {
    let (ran, sandbox) = convert(trace, flags);
    let ran = ran.ok().without_warning();
    assert!(!ran.stderr.contains("damaged") && !ran.stderr.contains("without"), "{}", ran.stderr);
    sandbox.run("export --text").ok().stdout
}

#[track_caller]
fn assert_refused(trace: &str, words: &[&str]) {
    convert(trace, "").0.fails(words);
}

#[track_caller]
fn replace(text: &str, pattern: &str, with: impl FnMut(&Captures<'_>) -> String) -> String {
    let pattern = Regex::new(pattern).unwrap();
    assert!(pattern.is_match(text), "{pattern}");
    pattern.replace_all(text, with).into_owned()
}

fn hex(digits: &str) -> u64 {
    u64::from_str_radix(digits, 16).unwrap()
}

/// Where the binary was loaded. Its addresses as linked are also its offsets.
fn base() -> u64 {
    hex(&Regex::new(r"\[0x(\w+).*/opt/app").unwrap().captures(TRACE).unwrap()[1])
}

fn events() -> &'static str {
    &TRACE[..TRACE.find('\t').unwrap()]
}

fn samples() -> &'static str {
    &TRACE[events().len()..]
}

/// The trace with each line of its stacks spelled anew.
fn with_frames(spell: impl Fn(u64) -> String) -> String {
    replace(TRACE, r"\t *(\w+)", |found| spell(hex(&found[1])))
}

/// perf puts `start` before events too, and `rest` only before samples.
fn headed(trace: &str, start: &str, rest: &str) -> String {
    let trace = replace(trace, r"(?m)(^\t.*\n)+", |stack| format!("{start}{rest}\n{}", &stack[0]));
    trace.replace("PERF_", &format!("{start}PERF_"))
}

/// The same samples, had they been recorded without stacks. LLVM drops a stack in a prologue, so
/// this profile is not that of `--ignore-stack-samples`.
fn flat(start: &str, rest: &str, after_address: &str) -> String {
    let stack = r"(?m)^\t(.*)\n(\t.*\n)*";
    let trace =
        replace(TRACE, stack, |found| format!("{start}{rest} {}{after_address}", &found[1]));
    trace.replace("\n\n", "\n").replace("PERF_", &format!("{start}PERF_"))
}

/// Maps another program over the binary's addresses, in another process and later.
fn with_rival(trace: &str, process: u32) -> String {
    let own = trace.lines().find(|line| line.ends_with("/opt/app")).unwrap();
    let rival = own.replace("71/71:", &format!("{process}/{process}:")).replace("/app", "/rival");
    trace.replace(own, &format!("{own}\n{rival}"))
}

#[test]
fn the_profiles_are_those_of_llvm_profgen() {
    assert_eq!(profile(TRACE, ""), CONTEXTS);
    assert_eq!(profile(TRACE, "--ignore-stack-samples"), NESTED);
    assert_eq!(profile(TRACE, "--use-dwarf-correlation"), LINES);
}

#[test]
fn the_preinliner_gives_the_default_output_of_llvm_profgen() {
    let expected = include_str!("stored_trace/preinlined.proftext");
    let (ran, sandbox) = convert(TRACE, "");
    ran.ok();
    sandbox.sh("$MEMPROF export --parquet -o folder; $MEMPROF --db copy ingest folder");
    for command in ["export", "--db copy export", "merge trace"] {
        let ran = sandbox.run(&format!("{command} --text --preinline app")).ok();
        assert_eq!(ran.without_warning().stdout, expected, "{command}");
    }
    sandbox.run("export --text --csspgo-replay-preinline").fails(&["--preinline"]);
    sandbox
        .run("merge trace --ignore-stack-samples --text --preinline app")
        .fails(&["needs calling contexts"]);
}

#[test]
fn no_heading_is_an_address_or_a_count() {
    let plain = profile(&flat("", "", ""), "");
    for (start, rest) in [
        ("", "    100003 "),
        ("", "4000000000 "),
        ("", "               0"),
        ("", "    7ffc10a0b0c0             120"),
        ("", "cycles:u: "),
        ("cafe ", ""),
        ("            cafe ", ""),
        ("7 ", ""),
        ("dd 1 ", "    100003 "),
        ("#1 worker ", ""),
        ("   71 ", "    100003 "),
        ("     99 ", ""),
        ("1234567 ", ""),
        ("     71/72      ", ""),
        ("[003] ", "         1 "),
        ("cc1    71 [003] U       708.647057: ", "   2000000 cycles:u:                0"),
    ] {
        assert_eq!(profile(&headed(TRACE, start, rest), ""), CONTEXTS, "{start}{rest}");
        assert_eq!(profile(&flat(start, rest, ""), ""), plain, "{start}{rest}");
        assert_eq!(profile(&flat(start, rest, " leaf\n  app.c:5"), ""), plain, "{start}{rest}");
    }
}

#[test]
fn only_the_id_column_chooses_the_process() {
    let thread = "PERF_RECORD_FORK(71:72):(71:71)\n";
    for (start, rest, rival) in [
        ("     71 ", "    100003 ", 100003),
        ("pool 5    71 ", "", 5),
        ("12345      71 ", "", 12345),
        ("     72 ", "", 5),
    ] {
        let trace = with_rival(&headed(&format!("{thread}{TRACE}"), start, rest), rival);
        assert_eq!(profile(&trace, ""), CONTEXTS, "{start}{rest}");
    }
    // The rival is mapped first here, so only a period that is taken for its id can reach it.
    let rival = events().replace("71/71", "100003/100003").replace("/app", "/rival");
    assert_eq!(profile(&(rival + &headed(TRACE, "", "    100003 ")), ""), CONTEXTS);
}

#[test]
fn an_address_counts_once_however_many_functions_are_inlined_there() {
    for form in [
        "@ (inlined)\n@",
        "@ (inlined)\n@ (inlined)\n@",
        "@ folded+0x4 (inlined)\n@ descend+0x4 (/opt/app)",
        "@ folded\n  app.c:9 (inlined)\n@ descend (/opt/app)\n  app.c:15",
        "@\n  a b.c:9 (inlined)\n@\n  add[24a]",
    ] {
        for shift in [0, base()] {
            let trace =
                with_frames(|address| form.replace('@', &format!("\t{:16x}", address - shift)));
            assert_eq!(profile(&trace, ""), CONTEXTS, "{form}");
        }
    }
}

#[test]
fn a_frame_may_have_no_line_but_inlined_ones() {
    let recursive = hex(&Regex::new(r"\t *(\w+)\n\t *\w+\n\t *\w+\n 0x")
        .unwrap()
        .captures_iter(TRACE)
        .find(|found| found[0].matches(&found[1]).count() == 2)
        .unwrap()[1]);
    let marked = |address| format!("\t{address:16x} (inlined)\n\t{address:16x} (inlined)");
    let others = with_frames(|address| {
        if address == recursive { format!("\t{address:16x}") } else { marked(address) }
    });
    assert_eq!(profile(&others, ""), CONTEXTS);
    assert_refused(&with_frames(marked), &["recursive call", "--no-inline"]);
}

#[test]
fn columns_around_the_records_change_nothing() {
    let base = base();
    let after = |more: &str| TRACE.replace(" \n\n", &format!(" {more}\n\n"));
    let files = |file: &str| {
        replace(TRACE, r"(0x\w+)/(0x\w+)/P/-/-/0", |found| {
            format!("{}{file}/{}{file}/P/-/-/0/COND/-", &found[1], &found[2])
        })
    };
    for (name, trace) in [
        ("iregs", TRACE.replace("\n 0x", "\n ABI:2    AX:0x1f    BX:0x0  0x")),
        ("insn", after(" ilen: 2 insn: 0f 05")),
        ("phys_addr", after("               0 4K")),
        ("srccode", after("\n|12       half = 0x10/0x2; // PERF_RECORD_MMAP")),
        ("brstackinsn", after("\n\tadd:\n\t00007f0000001000\tinsn: 75 02\t# PRED")),
        ("dso", files("(/opt/app)")),
        ("dsoff in records", files(" (/opt/app+0x24a)")),
        (
            "dsoff in stacks",
            with_frames(|address| format!("\t{0:16x} leaf (/opt/app+{0:#x})", address - base)),
        ),
    ] {
        assert_eq!(profile(&trace, ""), CONTEXTS, "{name}");
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_cause() {
    let untabbed = |trace: &str| trace.replace('\t', "        ");
    assert_eq!(profile(&untabbed(TRACE), ""), CONTEXTS);
    assert_eq!(profile(&untabbed(&headed(TRACE, "cafe    71 ", "    100003 ")), ""), CONTEXTS);
    assert_refused(&untabbed(&headed(TRACE, "", "    100003 ")), &["line 7", "period"]);
    assert_refused(&headed(TRACE, "12345 ", "").replace(" \n", "\n"), &["line 4", "repeat count"]);

    let base = base();
    let records = |spell: &dyn Fn(u64) -> String| {
        events().to_owned() + &replace(samples(), r"0x(\w+)", |found| spell(hex(&found[1]) - base))
    };
    assert_refused(&records(&|offset| format!("{offset:#x}")), &["brstackoff"]);
    assert_refused(&records(&|offset| format!("leaf+{offset:#x}")), &["brstacksym"]);
}

#[test]
fn a_build_id_says_whose_an_address_is() {
    let own = hex::encode(object::File::parse(APP).unwrap().build_id().unwrap().unwrap());
    let prefixed = |prefix: &str, shift: u64| {
        replace(samples(), r"(0x)?(\w{12})", |found| {
            let marker = found.get(1).map_or("", |marker| marker.as_str());
            format!("{prefix}{marker}{:x}", hex(&found[2]) - shift)
        })
    };
    let ours = prefixed(&format!("{own}:"), base());
    let foreign = prefixed("00c0ffee:", base());
    assert_eq!(profile(&ours, ""), CONTEXTS);
    assert_eq!(profile(&replace(&ours, r"\t *\w+:", |id| format!("{}0x", &id[0])), ""), CONTEXTS);
    assert_eq!(profile(&format!("{foreign}{ours}{}", prefixed("", base())), ""), CONTEXTS);
    // Beside mmap events they are addresses of the running process.
    let running = prefixed(&format!("{own}:"), 0) + &prefixed("00c0ffee:", 0);
    assert_eq!(profile(&(events().to_owned() + &running), ""), CONTEXTS);
    assert_refused(&foreign, &["none of the trace's samples", "build id 00c0ffee"]);
}
