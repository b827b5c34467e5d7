//! jemalloc and gperftools.

use super::*;

const MAP: &str = "
MAPPED_LIBRARIES:
555500001000-555500002000 r-xp 00001000 fe:00 11      /gone/my tools/my app (deleted)
7f0000001000-7f0000002000 r-xp 00001000 fe:00 12      /gone/libz.so.1
7f0000003000-7f0000004000 rw-p 00000000 00:00 0 
7f3a5c815000-7f3a5c817000 r-xp 00000000 00:00 0       [vdso]
7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0       [stack]
";

pub fn jemalloc() -> String {
    "heap_v2/1
  t*: 3: 2056 [12: 7208]
  t0: 3: 2056 [12: 7208] worker [1]
@ 0x555500001101 0x555500001201
  t*: 2: 2048 [7: 7168]
  t0: 2: 2048 [7: 7168]
@ 0x7f0000001101 0x555500001201
  t*: 1: 8 [5: 40]
  t0: 1: 8 [5: 40]
"
    .to_owned()
        + MAP
}

fn gperftools() -> String {
    "heap profile:      3:     2056 [    12:     7208] @ heapprofile
     2:     2048 [     7:     7168] @ 0x555500001101 0x555500001201
     1:        8 [     5:       40] @ 0x7f0000001101 0x555500001201
"
    .to_owned()
        + MAP
}

#[test]
fn exact_dumps_are_not_scaled() {
    let sandbox = Sandbox::new();
    for (profiler, dump) in [("jemalloc", jemalloc()), ("gperftools", gperftools())] {
        for content in [&dump, &dump.replace('\n', "\r\n"), dump.trim_end()] {
            let ran = ingest(&sandbox, content).ok().says(&["/gone/my tools/my app was not found"]);
            assert!(
                !ran.stderr.contains("cut short") && !ran.stderr.contains("header"),
                "{}",
                ran.stderr
            );
            assert_eq!(totals(&sandbox), json!([12, 7208, null, 2056]));
            assert_eq!(origin(&sandbox), json!([profiler, "my app", null]));
        }
    }
}

#[test]
fn jemalloc_has_no_totals_without_prof_accum() {
    let sandbox = Sandbox::new();
    let dump =
        jemalloc().replace("12: 7208", "0: 0").replace("7: 7168", "0: 0").replace("5: 40", "0: 0");
    ingest(&sandbox, dump).ok();
    assert_eq!(totals(&sandbox), json!([null, null, null, 2056]));
}

/// With a period of 1,024, blocks of 1,024 bytes count 1.58198 times, and those of 8 bytes 128.50065
/// times. So 11.07 + 642.50 blocks and 11,339.61 + 5,140.03 bytes were allocated, and 3,239.89 +
/// 1,028.01 bytes are live. With twice the second stack, jeprof's and pprof's blocks differ.
#[test]
fn samples_are_scaled_and_rounded_as_by_their_tools() {
    let sandbox = Sandbox::new();
    let again = "@ 0x7f0000001301\n t*: 1: 8 [5: 40]\n\nMAPPED";
    ingest(&sandbox, jemalloc().replace("v2/1", "v2/1024").replace("MAPPED", again))
        .ok()
        .says(&["estimates"]);
    assert_eq!(totals(&sandbox), json!([1296, 21619, null, 5295]));
    assert_eq!(origin(&sandbox)[2], 1024);

    let sampled = gperftools().replace("heapprofile", "heap_v2/1024");
    ingest(&sandbox, sampled.replace("MAPPED", "1: 8 [5: 40] @ 0x7f0000001301\nMAPPED")).ok();
    assert_eq!(totals(&sandbox), json!([11 + 2 * 642, 11339 + 2 * 5140, null, 3239 + 2 * 1028]));

    let only_live =
        "heap profile: 2: 2048 [2: 2048] @ heap_v2/1024\n2: 2048 [2: 2048] @ 0x555500001101\n";
    ingest(&sandbox, only_live.to_owned() + MAP).ok();
    assert_eq!(totals(&sandbox), json!([null, null, null, 3239]));
}

#[test]
fn a_dump_that_ends_early_keeps_its_whole_stacks() {
    let sandbox = Sandbox::new();
    for dump in [jemalloc(), gperftools()] {
        let half = before(&dump, "f0000001101");
        for content in [half.into(), unfinished_gzip(half)] {
            ingest(&sandbox, content).ok().says(&["cut short at line", "no function can be named"]);
            assert_eq!(totals(&sandbox), json!([7, 7168, null, 2048]));
        }
        for mark in ["z.so.1", "7f0000001000-"] {
            ingest(&sandbox, before(&dump, mark)).ok().says(&["cut short", "all stacks are kept"]);
            assert_eq!(totals(&sandbox), json!([12, 7208, null, 2056]));
            assert_eq!(origin(&sandbox)[1], "my app");
        }
    }
}

#[test]
fn missing_stacks_are_noticed() {
    let dump = gperftools().replace("7208", "9000");
    ingest(&Sandbox::new(), dump).ok().says(&["7208 allocated bytes, but the header says 9000"]);
}

#[test]
fn other_kinds_and_damage_are_refused() {
    assert_refused([
        (jemalloc().replace("v2/1", "v2/0"), &["line 1", "period"][..]),
        (jemalloc().replace("t*: 1: 8", "t*: 1: x"), &["line 8", "BLOCKS: BYTES"]),
        (jemalloc().replace("  t*: 1: 8 [5: 40]\n", ""), &["line 8", "all threads"]),
        (jemalloc().replace("@ 0x7f", "@ 0xzf"), &["line 7", "addresses"]),
        (jemalloc().repeat(2), &["line 17", "memory map"]),
        (before(&jemalloc(), "2048").to_owned(), &["cut short at line 5", "first whole stack"]),
        (
            jemalloc().replace("@ 0x7f", &format!("@ {}0x7f", "0x1 ".repeat(70_000))),
            &["depth of a stack"],
        ),
        (jemalloc().replace("libz", &"z".repeat(5000)), &["length of a path"]),
        (gperftools().replace("40] @", "40]"), &["line 3", "`@`"]),
        (gperftools().replace("heapprofile", "growth"), &["made the heap grow"]),
        (gperftools().replace("heapprofile", "heap/1048576"), &["Go", "debug=0"]),
        (format!("%warn\n%warn no data\n{}", gperftools()), &["TCMALLOC_SAMPLE_PARAMETER"]),
    ]);
}
