//! Telling formats apart, and numbers and names in YAML.

use serde_json::json;

use crate::support::{Sandbox, heap_yaml};

/// Each is a mark of some format.
const NAMES: [&str; 22] = [
    "Callstack",
    "Callstack::push",
    "Callstack: x",
    "HeapProfileRecords",
    "DataAccessProfiles",
    "MemInfoBlock",
    "MemprofProfile",
    "MIB",
    "Recorded MIBs",
    "Memory allocation stack id",
    ":ir",
    "---",
    "{}",
    "PERFILE2",
    "PAR1",
    "heap_v2/1",
    "heap profile",
    "%warn",
    "v 10400 3",
    "dhatFileVersion",
    "PERF_RECORD_MMAP2 71/71: [0x1000(0x1000) @ 0 fe:00 1 0]: r-xp /app",
    "app 1 0x2/0x1/P/-/-/0",
];

#[test]
fn no_name_makes_a_profile_pass_for_another_format() {
    let sandbox = Sandbox::new();
    for (index, name) in NAMES.iter().enumerate() {
        sandbox.write(&format!("in/first-{index}"), format!("{name}:300:10\n 1: 300\n"));
        sandbox.write(&format!("in/alone-{index}"), format!("{name}:300:10\n"));
        sandbox.write(&format!("in/later-{index}"), format!("f:1:1\n 1: 1\n{name}:2:0\n 1: 2\n"));
        let yaml = heap_yaml(&[("NAME", "TotalSize: 7")]).replace("NAME", name);
        sandbox.write(&format!("in/yaml-{index}"), format!("--- # at 12:30:00\n{yaml}"));
    }
    sandbox.run("ingest in").ok();
    let formats = sandbox.sql("SELECT format, count(*) FROM runs GROUP BY 1 ORDER BY 1");
    assert_eq!(formats, json!([["text", 3 * NAMES.len()], ["yaml", NAMES.len()]]));
    assert_eq!(sandbox.run("merge in/first-0 --text").ok().stdout, "Callstack:300:10\n 1: 300\n");
}

#[test]
fn a_name_does_not_change_what_a_bad_file_is_called() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("Callstack:300\n 1: 300\n", "no header"),
        ("Callstack:\n# Func Hash:\n1\n# Num Counters:\n2\n5\n", "before a count"),
        ("a.c:1:2\n# Func Hash:\n1\n# Num Counters:\n2\n5\n", "before a count"),
        ("Callstack: 71 12.000250: cpu-clock:\n\t 1150 main\n\n", "stacks are offsets"),
        ("MemprofProfile:\n  Records:\n  -\n    AllocSites:\n", "listing of a raw profile"),
    ] {
        sandbox.write("bad", text);
        sandbox.run("ingest bad").fails(&[cause]);
    }
}

#[test]
fn the_user_can_say_which_format_a_file_has() {
    let sandbox = Sandbox::with_library();
    // The header lies beyond the part of the file that detection looks at.
    sandbox.write("late", format!("{}f:3:1\n 1: 3\n", "# a comment\n".repeat(30_000)));
    sandbox.run("ingest late").fails(&["no profile format"]);
    sandbox.run("ingest late --input-format text").ok();
    assert_eq!(sandbox.run("merge late -input-format=text --text").ok().stdout, "f:3:1\n 1: 3\n");
    sandbox.run("ingest late --input-format yaml --again").fails(&["line 30001"]);
    sandbox.run("ingest monday --binary library --input-format raw").ok();
    sandbox.run("ingest tuesday --input-format text").fails(&["is a raw heap profile, not"]);
    sandbox.write("early", "f:3:1\n");
    sandbox.run("ingest early --input-format extbinary").fails(&["in text, not", "--input-format"]);
}

fn with_number(number: &str) -> String {
    let statistics = format!("AllocCount: {number}, TotalSize: {number}");
    heap_yaml(&[(&format!("f:{number}"), &statistics)])
}

/// The values are those of llvm-profdata 22.
#[test]
fn yaml_numbers_are_read_as_llvm_reads_them() {
    let sandbox = Sandbox::new();
    for (number, value) in
        [("010", 8), ("'010'", 8), ("0o17", 15), ("0b11", 3), ("0B11", 3), ("0X1f", 31), ("10", 10)]
    {
        sandbox.write("in", with_number(number));
        let yaml = sandbox.run("merge in --text").ok().stdout.replace(' ', "");
        for field in [",LineOffset:#,", "\nAllocCount:#\n", "\nTotalSize:#\n"] {
            assert!(yaml.contains(&field.replace('#', &value.to_string())), "{number}: {yaml}");
        }
    }
    for number in ["0O17", "+5", "0x+5", "-0", "1_000", "1e3", "1.0", "0x", "0b2"] {
        sandbox.write("in", with_number(number));
        sandbox.run("merge in --text").fails(&["line 2", "not a whole number"]);
    }
    sandbox.write("in", with_number("08"));
    sandbox.run("merge in --text").fails(&["line 2", "octal"]);
}

#[test]
fn only_hexadecimal_is_a_guid() {
    let sandbox = Sandbox::new();
    let merge = |guid: &str| {
        sandbox.write("in", heap_yaml(&[(guid, "TotalSize: 1")]));
        sandbox.run("merge in --text")
    };
    // As llvm-profdata 22 has them.
    for (guid, value) in
        [("0X1F", "0x1f"), ("0b11", "0x4177bcd852f06237"), ("0o17", "0x5a19a3f547522abe")]
    {
        assert!(merge(guid).ok().stdout.contains(&format!("Function: {value},")), "{guid}");
    }
    for guid in ["16", "010", "0x", "0x+5", "0x10000000000000000"] {
        merge(guid).fails(&["line 2", "16 hex digits"]);
    }
    merge(" 0x10").fails(&["line 2", "a space inside its quotes"]);
}

#[test]
fn an_invisible_character_beside_a_name_is_refused() {
    let sandbox = Sandbox::new();
    let yaml = heap_yaml(&[("0x10", "TotalSize: 1")]).replace('"', "");
    for (character, cause) in [
        ('\u{A0}', "a no-break space (U+00A0)"),
        ('\u{202F}', "a no-break space (U+202F)"),
        ('\u{3000}', "an unusual space (U+3000)"),
        ('\u{200B}', "an invisible character (U+200B)"),
        ('\u{200D}', "an invisible character (U+200D)"),
        ('\u{2060}', "an invisible character (U+2060)"),
    ] {
        for text in [
            yaml.replace("GUID: ", "GUID: @"),
            yaml.replace("GUID: ", "GUID:@"),
            yaml.replace("Function: 0x10", "Function: main@"),
            yaml.replace("TotalSize: ", "TotalSize: @"),
            yaml.replace("} } ] }", "} } ], CallSites: [ { CalleeGuids: [ @0x10 ] } ] }"),
            "f:1:1\n@g:1:1\n".to_owned(),
            "f:1:1\n 1: 1 g@:1\n".to_owned(),
        ] {
            sandbox.write("in", text.replace('@', &character.to_string()));
            sandbox.run("merge in --text").fails(&["line 2", cause]);
        }
    }
    // In a comment it does no harm, and a Persian word is spelt with a non-joiner.
    let name = "\u{645}\u{6CC}\u{200C}\u{631}\u{648}\u{62F}";
    sandbox.write("in", format!("# note:\u{A0}\n{}", yaml.replace("0x10", name)));
    sandbox.run("merge in --text").ok();
}

#[test]
fn a_sample_profile_from_the_future_is_called_that() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "f:3:1\n 1: 3\n");
    sandbox.run("merge text -o good").ok();
    let merge_with = |at: usize, byte: u8| {
        let mut file = sandbox.read("good");
        file[at] = byte;
        sandbox.write("changed", file);
        sandbox.run("merge changed --text")
    };
    assert_eq!(merge_with(9, 104).ok().stdout, "f:3:1\n 1: 3\n");
    // The table starts at byte 18, and has a type, flags, an offset and a size for each section.
    for (at, byte, cause) in [
        (0, 0x85, "form 5 is newer"),
        (9, 105, "version 105 is newer"),
        (18 + 8, 4, "flag 0x4 of the summary section is newer"),
        (18 + 32 + 12, 8, "flag 0x800000000 of the name table section is newer"),
    ] {
        let refusal = merge_with(at, byte).fails(&[cause, "upgrade memprof-db"]);
        assert!(!refusal.stderr.contains("damaged"), "{}", refusal.stderr);
    }
}
