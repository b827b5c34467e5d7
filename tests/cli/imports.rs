//! Indexed files and YAML, in and out.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::indexed::Indexed;
use crate::support::raw::word;

pub const TYPED: &str = include_str!("typed.yaml");

fn with_typed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("typed.yaml", TYPED);
    sandbox.run("ingest typed.yaml").ok().without_warning();
    sandbox
}

#[test]
fn every_section_is_read_in_every_container() {
    let sandbox = Sandbox::new();
    for container in 8..=13 {
        for section in 0..=4 {
            let file = Indexed::new(container, section).encode();
            sandbox.write(&format!("in/{container}-{section}"), file);
        }
    }
    // Container 14 has the header of 13.
    for section in 0..=4 {
        let mut file = Indexed::new(13, section).encode();
        file[8] = 14;
        sandbox.write(&format!("in/14-{section}"), file);
    }
    sandbox.run("ingest in").ok().without_warning();
    let sites = "SELECT alloc_count, total_size, total_lifetime, count(*) FROM alloc_sites \
        GROUP BY stack_id, 1, 2, 3";
    assert_eq!(sandbox.sql(sites), json!([[2, 400, null, 35]]));
    let frames = "SELECT substr(guid, 16), line_offset, column_number, is_inline \
        FROM stack_frames ORDER BY depth";
    assert_eq!(sandbox.sql(frames), json!([["1", 10, 5, 1], ["2", 20, 6, 0], ["3", 30, 7, 0]]));
    assert_eq!(
        sandbox.value("SELECT count(*) FROM callsite_callees WHERE callee_guid LIKE '%077'"),
        7 * 2
    );
}

#[test]
fn a_damaged_indexed_file_is_refused_whole() {
    let with_radix = |at: usize, item| {
        let mut file = Indexed::new(12, 3);
        file.radix[at] = item;
        file.encode()
    };
    let with_word = |at: usize, value: u64| {
        let mut file = Indexed::new(12, 3).encode();
        file[at..at + 8].copy_from_slice(&value.to_le_bytes());
        file
    };
    let section = Indexed::new(12, 3).section_offset();
    let sandbox = Sandbox::new();
    for (file, cause) in [
        (with_radix(0, 0), "is empty"),
        (with_radix(0, 1 << 30), "limit of 16384"),
        (with_radix(3, i32::MIN), "leaves the radix array"),
        (with_radix(3, -5), "another jump"),
        (with_radix(1, 3), "does not have"),
        (Indexed { schema: [5, 99], ..Indexed::new(12, 3) }.encode(), "field id 99 is newer"),
        (with_word(8, 15 | 1 << 62), "version 15 is newer"),
        (
            with_word(8, 12 | 1 << 62 | 1 << 54),
            "flag 0x40000000000000 of the indexed profile is newer",
        ),
        (with_word(8, 6 | 1 << 62), "version 6 is not supported"),
        (with_word(40, 1 << 40), "the MemProf section"),
        (with_word(section, 5), "MemProf version 5 is newer"),
        (with_word(section + 8, u64::MAX), "out of order"),
    ] {
        sandbox.write("bad", file);
        sandbox.run("ingest bad").fails(&["cannot ingest bad", cause]);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM function"), 0);

    let mut random = fastrand::Rng::with_seed(3);
    for index in 0..300 {
        let mut file = Indexed::new(12, index % 5).encode();
        let at = random.usize(section..file.len());
        file[at] = [0, 1, 0x80, 0xFF][index as usize % 4];
        sandbox.write(&format!("mutants/{index}"), file);
    }
    sandbox.run("ingest mutants").fails(&["Ingested"]);
    sandbox.run("export --indexed --memprof-version 4").ok();
}

#[test]
fn typed_yaml_keeps_names_absences_callees_and_data() {
    let sandbox = with_typed();
    let sites = "SELECT function, total_size, min_size, total_lifetime_access_density \
        FROM alloc_sites ORDER BY 2";
    assert_eq!(sandbox.sql(sites), json!([["leaf()", 30, null, null], ["leaf()", 400, 0, 1]]));
    assert_eq!(
        sandbox.sql("SELECT callee FROM callsite_callees ORDER BY 1"),
        json!([["0000000000000010"], ["target()"]])
    );
    let data = "SELECT coalesce(symbol, literal_hash), access_count, locations \
        FROM data_accesses ORDER BY 1";
    let expected = json!([
        ["0000000000000005", null, "[]"],
        ["0000000000000065", 3, "[]"],
        ["a: #b", 9, "[[\"a.cc\",7]]"],
        ["unused", null, "[]"]
    ]);
    assert_eq!(sandbox.sql(data), expected);

    sandbox.run("export --indexed -o v3").ok().says(&[
        "drops 2 callee GUIDs",
        "drops 4 entries",
        "not cold: 1 of",
    ]);
    sandbox.run("export --indexed -o v4 --for-llvm 22").ok();
    let file = sandbox.read("v4");
    let section = word(&file, 40) as usize;
    // The version, four offsets and the number of fields come before the summary.
    let summary = section + 8 + 4 * 8 + 4;
    assert_eq!([0, 1, 2, 3, 4].map(|field| word(&file, summary + 8 * field)), [2, 1, 0, 400, 30]);
    sandbox.run("ingest v4 --db again").ok();
    assert_eq!(
        crate::support::rows(
            &sandbox.run_args(&["sql", "--db=again", "--format=json", data], b"").stdout
        ),
        expected
    );
}

#[test]
fn yaml_reads_alike_however_it_was_saved() {
    let sandbox = with_typed();
    let expected = sandbox.run("export --yaml").ok().stdout;
    let utf16 = format!("\u{FEFF}{TYPED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        format!("\u{FEFF}{}", TYPED.replace('\n', "\r\n")).into_bytes(),
        TYPED.replace("---\n", "\n\n").replace('\n', "  \n").trim_end().into(),
        utf16,
    ] {
        sandbox.write("saved", file);
        assert_eq!(sandbox.run("merge saved --text").ok().stdout, expected);
    }
}

#[test]
fn a_mistake_in_yaml_is_given_its_line() {
    let sandbox = Sandbox::new();
    let deep = "- { Function: f, LineOffset: 1, Column: 1, IsInlineFrame: false }\n          "
        .repeat(16_384);
    let bomb: String = (0..9)
        .map(|n| {
            format!(
                "  - {{ GUID: f, CallSites: &c{} [ {} ] }}\n",
                n + 1,
                format!("*c{n}, ").repeat(9)
            )
        })
        .collect();
    for (from, to, words) in [
        ("TotalSize: 400", "TotalSise: 400", ["line 10", "did you mean `TotalSize`"]),
        ("AllocCount: 1,", "AllocCount: 4294967296,", ["line 10", "too wide"]),
        ("GUID: main", "GUID:\u{A0}main", ["line 11", "no-break space"]),
        ("Column: 22", "Column: -1", ["line 8", "whole number"]),
        ("Column: 22, ", "", ["line 8", "lacks `Column`"]),
        ("GUID: main", "GUID: 12345", ["line 11", "0x"]),
        (
            "- { Function: _Z4leafv, LineOffset: 3, Column: 1, IsInlineFrame: false }",
            "[]",
            ["line 20", "empty stack"],
        ),
        (
            "- { Function: _Z4leafv, LineOffset: 3",
            &format!("{deep}- {{ Function: f, LineOffset: 3"),
            ["line 16", "limit of 16384"],
        ),
        ("[ *site ]", &"[".repeat(100_000), ["line 12", ""]),
        ("  - GUID: main", &format!("{bomb}  - GUID: main"), ["line 11", ""]),
    ] {
        sandbox.write("bad.yaml", TYPED.replacen(from, to, 1));
        sandbox.run("ingest bad.yaml").fails(&["bad.yaml"]).says(&words);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM function"), 0);
}

#[test]
fn a_binary_names_the_functions_of_an_import() {
    let sandbox = Sandbox::with_library();
    sandbox.run("merge monday --binary library -o indexed").ok();
    sandbox.run("ingest indexed").ok();
    assert_eq!(sandbox.owned_bytes("copy_title(char const*)"), json!(null));
    sandbox.run("ingest indexed --binary library").ok();
    assert_eq!(sandbox.owned_bytes("copy_title(char const*)"), 48 * (64 + 10));
}

/// The frames of a stack through `functions`, as YAML.
fn random_frames(random: &mut fastrand::Rng, functions: &[u64]) -> String {
    let mut frames = Vec::new();
    for (depth, guid) in functions.iter().enumerate() {
        let callers = &functions[depth + 1..];
        // A function that is inlined into itself would be read as LLVM's repeat.
        let is_inline = !callers.is_empty() && !callers.contains(guid) && random.bool();
        let line = random.u8(..2);
        frames.push(format!(
            "{{ Function: {guid:#x}, LineOffset: {line}, Column: 1, IsInlineFrame: {is_inline} }}"
        ));
    }
    frames.join(", ")
}

/// A heap profile as YAML, and the sum of its sizes.
fn random_profile(random: &mut fastrand::Rng) -> (String, u64) {
    let mut yaml = "HeapProfileRecords:\n".to_owned();
    let mut bytes = 0;
    for _ in 0..random.usize(1..60) {
        let functions: Vec<u64> =
            (0..random.usize(1..6)).map(|_| u64::MAX / random.u64(1..4)).collect();
        let stack = random_frames(random, &functions);
        let count = random.u64(..1 << 20);
        let size = random.u64(..1 << 50);
        let lifetime = random.u64(..1 << 56);
        let density = random.u64(..1 << 56);
        bytes += size;
        yaml += &format!(
            "- {{ GUID: {:#x}, AllocSites: [ {{ Callstack: [ {stack} ], MemInfoBlock: {{ \
             AllocCount: {count}, TotalSize: {size}, TotalLifetime: {lifetime}, \
             TotalLifetimeAccessDensity: {density} }} }} ] }}\n",
            functions[0]
        );
    }
    (yaml, bytes)
}

#[test]
fn every_writer_round_trips_random_profiles() {
    const ROWS: &str = "SELECT context_id, alloc_count, total_size, total_lifetime, \
        total_lifetime_access_density FROM alloc_sites";
    const SUMS: &str = "SELECT context_id, sum(alloc_count), sum(total_size), sum(total_lifetime), \
        sum(total_lifetime_access_density) FROM alloc_sites GROUP BY 1";
    let mut formats: Vec<String> =
        (0..=4).map(|version| format!("--indexed --memprof-version {version}")).collect();
    formats.extend(
        ["--yaml", "--yaml --for-llvm 20", "--indexed --memprof-full-schema"].map(String::from),
    );
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..8 {
        let sandbox = Sandbox::new();
        let (yaml, bytes) = random_profile(&mut random);
        sandbox.write("random.yaml", yaml);
        sandbox.run("ingest random.yaml").ok();
        let expected = sandbox.sql(SUMS);
        assert_eq!(sandbox.value("SELECT bytes FROM heap_totals"), bytes);
        for (run, format) in (2..).zip(&formats) {
            sandbox.run(&format!("export --runs 1 {format} -o out")).ok();
            sandbox.run("ingest out --again").ok();
            let found = sandbox.sql(&format!("{ROWS} WHERE run_id = {run} ORDER BY 1"));
            assert_eq!(found, expected, "{format}");
        }
    }
}
