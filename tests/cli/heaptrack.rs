//! heaptrack's files, written out so that every figure follows by arithmetic.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// `main` calls `load` (kind 0, 256 bytes), `parse` through `operator new` (kind 1, 16 bytes), and
/// `cache`, into which `grow` is inlined (kind 2, 4096 bytes).
const TABLES: &str = "v 10400 3
X ./app input
I 1000 100000
s 9 /gone/app
s 4 main
s 5 app.c
s 4 load
s 5 parse
s 5 cache
s 4 grow
s 14 /gone/libstdc++.so.6
s 1b operator new(unsigned long)
i 1010 1 2 3 a
i 1020 1 4 3 14
i 1030 1 5 3 1e
i 1040 1 7 3 5 6 3 28
i 7010 8 9
t 1 0
t 2 1
t 3 1
t 5 3
t 4 1
a 100 2
a 10 4
a 1000 5
";
/// The peak is 2 * 256 + 4096 + 16 bytes. One block of `load` is never released.
const EVENTS: &str = "+ 0\n+ 0\n+ 1\n- 1\nc a\nR 9\n+ 2\n+ 1\n- 1\n- 2\n- 0\n+ 1\nc 14\nR 9\n- 1\n";
const END: &str = "c 15\nR 9\n\n# strings: 9\n# ips: 5\n";

const AMOUNTS: &str =
    "SELECT function, alloc_count, total_size, peak_bytes, live_bytes, live_count,
    temporary_count FROM alloc_sites WHERE run_id = (SELECT max(run_id) FROM runs) ORDER BY 1";

fn whole() -> String {
    [TABLES, EVENTS, END].concat()
}

fn expected() -> Value {
    json!([
        ["grow", 1, 4096, 4096, 0, 0, 0],
        ["load", 2, 512, 512, 256, 1, 0],
        ["parse", 3, 48, 16, 0, 0, 3]
    ])
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_events_are_replayed() {
    let sandbox = Sandbox::new();
    sandbox.write("profile", whole());
    sandbox.run("ingest profile").ok().says(&["/gone/app was not found", "the file's own names"]);
    assert_eq!(sandbox.sql(AMOUNTS), expected());
    assert_eq!(
        sandbox.sql("SELECT profiler, program, build_id, format FROM runs"),
        json!([["heaptrack", "app", null, "heaptrack v3"]])
    );
    assert_eq!(
        sandbox.sql("SELECT function, allocator, total_lifetime FROM alloc_sites ORDER BY 1"),
        json!([
            ["grow", null, null],
            ["load", null, null],
            ["parse", "operator new(unsigned long)", null]
        ])
    );
    assert_eq!(
        sandbox.sql(
            "SELECT f.function, is_inline FROM alloc_sites a JOIN stack_frames f USING (stack_id)
             WHERE a.function = 'grow' ORDER BY depth"
        ),
        json!([["grow", 1], ["cache", 0], ["main", 0]])
    );
    assert_eq!(
        sandbox
            .sql("SELECT time_ms, sum(bytes) FROM heap_timeline GROUP BY moment ORDER BY moment"),
        json!([[10, 512], [10, 4624], [20, 272], [21, 256]])
    );
    assert_eq!(sandbox.rows("top --measure live"), json!([["load", 256, 100.0, "app.c", 20]]));
    sandbox.run("verify").ok();
}

#[test]
fn every_way_of_saving_it_gives_the_same() {
    let sandbox = Sandbox::new();
    let text = whole();
    let without_lengths = text.lines().map(|line| match line.strip_prefix("s ") {
        Some(rest) => format!("s {}\n", rest.split_once(' ').unwrap().1),
        None => format!("{}\n", line.replace("v 10400 3", "v 10200 2")),
    });
    for content in [
        gzip(&text),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        format!("\u{FEFF}{}", text.replace('\n', "\r\n")).into_bytes(),
        text.trim_end().into(),
        text.replace("X ./app input", "X ./app -c import x\nx = 1\na b").into_bytes(),
        String::from_iter(without_lengths).into_bytes(),
    ] {
        sandbox.write("profile", content);
        let ran = sandbox.run("ingest --again profile").ok();
        assert!(!ran.stderr.contains("ends before"), "{}", ran.stderr);
        assert_eq!(sandbox.sql(AMOUNTS), expected());
    }
}

#[test]
fn a_killed_process_is_kept_up_to_its_last_whole_record() {
    let sandbox = Sandbox::new();
    let kept = format!("{TABLES}+ 0\n+ 2\n");
    let mut unfinished = zstd::Encoder::new(Vec::new(), 1).unwrap();
    unfinished.write_all(kept.as_bytes()).unwrap();
    unfinished.flush().unwrap();
    let without_checksum = gzip(&kept)[..gzip(&kept).len() - 8].to_vec();
    for content in [
        format!("{kept}\n# strings: 9\n# ips: 5\n").into_bytes(),
        format!("{kept}- 2").into_bytes(),
        format!("{kept}s 20 cut sh").into_bytes(),
        unfinished.get_ref().clone(),
        without_checksum,
    ] {
        sandbox.write("profile", content);
        sandbox.run("ingest --again profile").ok().says(&["up to its last whole record"]);
        assert_eq!(sandbox.value("SELECT live FROM heap_totals ORDER BY run_id DESC"), 256 + 4096);
        sandbox.run("ingest profile").ok().says(&["already run"]);
    }
}

#[test]
fn damage_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    let line = TABLES.lines().count() + EVENTS.lines().count() + 1;
    for (record, problem) in [
        ("+ 3", "undefined allocation"),
        ("- 2", "not allocated"),
        ("+ 1 1", "too many fields"),
        ("+ g", "hex"),
        ("+", "missing"),
        ("a 10 6", "undefined stack"),
        ("t 6 1", "undefined address"),
        ("t 1 6", "undefined caller"),
        ("i 1050 1 a", "undefined string"),
        ("s 9 short", "stated length"),
        ("v 10400 3", "second heaptrack file"),
        ("\0\0\0", "no record"),
        ("m 1 -", "--raw"),
    ] {
        sandbox.write("profile", format!("{TABLES}{EVENTS}{record}\n{END}"));
        sandbox.run("ingest profile").fails(&["profile", &format!("line {line}:"), problem]);
    }
    sandbox.write("profile", whole().replace("v 10400 3", "v 20000 4"));
    sandbox.run("ingest profile").fails(&["format 4"]);
    let chain = String::from_iter((5..1100).map(|parent| format!("t 1 {parent:x}\n")));
    sandbox.write("profile", format!("{TABLES}{chain}a 1 {:x}\n", 1100));
    sandbox.run("ingest profile").fails(&["limit of 1024 frames"]);
    assert_eq!(sandbox.value("SELECT count(*) FROM runs"), 0);
}

#[test]
fn suppressions_hide_leaks_and_nothing_else() {
    let sandbox = Sandbox::new();
    let totals = "SELECT bytes, peak, live FROM heap_totals ORDER BY run_id DESC LIMIT 1";
    let hidden = json!([[4656, 4624, 0]]);
    sandbox.write("plain", whole());
    sandbox.write("built-in", whole().replace("s 4 load", "s e tzset_internal"));
    sandbox.write("embedded", whole().replace("s 9 /gone", "S 9 leak:^lo*\ns 9 /gone"));
    for file in ["built-in", "embedded"] {
        sandbox.run(&format!("ingest {file}")).ok().says(&["leave 256 bytes out"]);
        assert_eq!(sandbox.sql(totals), hidden);
        sandbox.run(&format!("ingest --again --no-default-suppressions {file}")).ok();
        assert_eq!(sandbox.sql(totals), json!([[4656, 4624, 256]]));
    }
    for pattern in ["main$", "app.c", "/gone/app"] {
        sandbox.write("known", format!("# on purpose\r\n\r\nleak:{pattern}\r\n"));
        sandbox.run("ingest --again plain --suppressions known").ok();
        assert_eq!(sandbox.sql(totals), hidden, "{pattern}");
    }
    sandbox.write("known", "leak:a\nload\n");
    sandbox.run("ingest --again plain --suppressions known").fails(&["line 2 of known", "leak:"]);
}

#[test]
fn a_run_that_was_cut_short_is_never_used_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("profile", format!("{TABLES}+ 0\n+ 2\n"));
    sandbox.run("ingest profile profile --again").ok();
    for line in ["top --runs cut_short=yes,1", "diff 1 2 --measure live"] {
        sandbox.run(line).ok().says(&["run 1 was cut short"]);
    }
    sandbox.run("label remove cut_short --runs all").ok();
    sandbox.run("top").ok().without_warning();
}

#[test]
fn a_gate_vouches_for_no_cut_run_and_names_another_program() {
    let sandbox = Sandbox::new();
    sandbox.write("whole", whole());
    sandbox.write("cut", [TABLES, "+ 1\n"].concat());
    sandbox.write("other", whole().replace("app", "tip"));
    sandbox.run("ingest whole cut other").ok();
    let check =
        |sides: &str| sandbox.run(&format!("check {sides} --max-growth 5% --min-bytes 100"));
    check("1 2").fails(&["run 2 was cut short", "cannot be ruled out"]);
    check("1 3").fails(&["program=app is missing from the new runs"]);
    check("1 3 --as-one-program").ok().says(&["compares the program app with tip"]);
    sandbox.run("label remove cut_short --runs 2").ok();
    check("1 2").ok();
}
