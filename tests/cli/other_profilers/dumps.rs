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
        (format!("%warn\n%warn no data\n{}", gperftools()), &["TCMALLOC_SAMPLE_PARAMETER"]),
    ]);
}

#[test]
fn blocks_that_do_not_add_up_are_noticed_too() {
    let sandbox = Sandbox::new();
    let sampled = gperftools().replace("heapprofile", "heap_v2/1024");
    for (dump, words) in [
        (gperftools().replace(" 7:", "70:"), "75 allocated blocks, but the header says 12"),
        (jemalloc().replace("t*: 2:", "t*: 4:"), "5 live blocks, but the header says 3"),
        (sampled.replace("2048", "1024"), "1032 live bytes, but the header says 2056"),
    ] {
        ingest(&sandbox, dump).ok().says(&[words]);
    }
}

/// jemalloc 5.3 writes 19,993 blocks and 159,946 bytes for 20,000 blocks of 8 bytes, and 2,999 and
/// 23,992 for 3,000. Without `prof_unbias`, the latter means what it says.
#[test]
fn jemalloc_counts_are_exact_at_a_period_of_1() {
    let sandbox = Sandbox::new();
    for (written, header_blocks, blocks) in [
        ("19993: 159946", 20_000, 20_000),
        ("20000: 160000", 20_000, 20_000),
        ("2999: 23992", 3000, 3000),
        ("2999: 23992", 2999, 2999),
    ] {
        let all = format!("{}: {}", header_blocks + 1, 8 * header_blocks + (1 << 20));
        let dump = format!(
            "heap_v2/1\nt*: {all} [{all}]\n@ 0x555500001101\nt*: {written} [{written}]
             @ 0x555500001201\nt*: 1: 1048576 [1: 1048576]\n{MAP}"
        );
        let ran = ingest(&sandbox, dump).ok();
        assert!(!ran.stderr.contains("header"), "{}", ran.stderr);
        let bytes = 8 * blocks + (1 << 20);
        assert_eq!(totals(&sandbox), json!([blocks + 1, bytes, null, bytes]));
    }
}

/// A block of 64 MiB is sampled for certain.
#[test]
fn heapz_has_a_brief_map() {
    let sandbox = Sandbox::new();
    let dump = "heap profile: 1: 67108864 [1: 67108864] @ heapz_v2/524288
1: 67108864 [1: 67108864] @ 0x7f0000001101 0x400201
--- Memory map: ---
\tsource=/gone
  00400000-00402000: $source/server
  7f0000001000-7f0000002000: /gone/libz.so.1 (@3000) 0123abcd
  ffffffffff600000-ffffffffff601000: [vsyscall]
";
    ingest(&sandbox, dump).ok().says(&["/gone/server was not found"]);
    assert_eq!(origin(&sandbox), json!(["gperftools", "server", 524_288]));
    assert_eq!(folded(&sandbox, "live"), ["server+0x200;libz.so.1+0x3100 67108864"]);
}

const SYMBOLS: &str = "--- symbol
binary=/gone/my tools/my app
0x0000555500001101 load<10000000>--Cursor::operator--(int)--grow
0x0000555500001200 main<00000000000011ee>
0x00007f0000001101 ??
---
--- heap
";

#[test]
fn a_symbolized_dump_has_its_own_names() {
    let sandbox = Sandbox::new();
    for (profiler, dump) in [("jemalloc", jemalloc()), ("gperftools", gperftools())] {
        ingest(&sandbox, SYMBOLS.to_owned() + &dump).ok();
        assert_eq!(origin(&sandbox), json!([profiler, "my app", null]));
        assert_eq!(
            folded(&sandbox, "bytes"),
            ["main;libz.so.1+0x1100 40", "main;load<10000000>;Cursor::operator--(int);grow 7168"]
        );
    }
    assert_refused([
        (SYMBOLS.replace("heap", "contention"), &["not a heap profile"][..]),
        (SYMBOLS.replace("0x00007f", "0xz") + &jemalloc(), &["line 5", "address"]),
        (SYMBOLS.to_owned(), &["first whole stack"]),
    ]);
}

#[test]
fn code_in_anonymous_memory_belongs_to_the_binary_around_it() {
    let sandbox = Sandbox::new();
    let first = "555500000000-555500001000 r--p 00000000 fe:00 11 /gone/app\n";
    let data = "555500002000-555500003000 rw-p 00002000 fe:00 11 /gone/app\n";
    let stack = "7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0 [stack]\n";
    let code = |name: &str| format!("555500001000-555500002000 r-xp 00000000 00:00 0 {name}\n");
    for (map, expected) in [
        ([first, &code(""), data].concat(), "app+0x1100 8"),
        ([first, &code("/anon_hugepage (deleted)"), data].concat(), "app+0x1100 8"),
        ([first, &code("/memfd:text (deleted)"), data].concat(), "app+0x1100 8"),
        ([&code("[anon:text]"), data].concat(), "app+0x100 8"),
        // A virtual machine's code, just below a binary.
        ([code(""), data.replace(" 00002000", " 00000000")].concat(), "[unknown] 8"),
    ] {
        let dump = "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x555500001101\n";
        ingest(&sandbox, format!("{dump}MAPPED_LIBRARIES:\n{map}{stack}")).ok();
        assert_eq!(folded(&sandbox, "bytes"), [expected]);
    }
}

#[test]
fn stacks_at_the_limit_of_depth_are_noticed() {
    let sandbox = Sandbox::new();
    for (dump, limit) in [(gperftools(), 32), (jemalloc(), 128)] {
        let deepened = |depth: usize| {
            dump.replace("@ 0x7f", &format!("@ {}0x7f", "0x555500001101 ".repeat(depth - 2)))
        };
        let words = format!("limit of {limit} frames");
        ingest(&sandbox, deepened(limit)).ok().says(&["1 of 2 stacks were cut", &words]);
        assert!(!ingest(&sandbox, deepened(limit - 2)).ok().stderr.contains("were cut"));
    }
}

const GO_TEXT: &str = "heap profile: 3: 1088 [7: 3328] @ heap/2
1: 1024 [3: 3072] @ 0x1001 0x2001 0x3001 0x4001
#\t0x2000\tmain.load[struct { A int }]+0x1c\t/my app/main.go:12
#\t0x3000\tmain.main+0x2b\t\t\t/my app/main.go:30

2: 64 [4: 256] @ 0x3011 0x4001
#\t0x3010\tmain.main+0x3b\t/my app/main.go:31


# runtime.MemStats
# Alloc = 1088
";

#[test]
fn the_heap_text_of_go_has_names_and_lines() {
    let sandbox = Sandbox::new();
    for text in [GO_TEXT.to_owned(), format!("\u{FEFF}{}", GO_TEXT.replace('\n', "\r\n").trim())] {
        ingest(&sandbox, text).ok().without_warning();
        assert_eq!(totals(&sandbox), json!([7, 3328, null, 1088]));
        assert_eq!(origin(&sandbox), json!(["go", null, null]));
        let stacks = ["main.main 256", "main.main;main.load[struct { A int }] 3072"];
        assert_eq!(folded(&sandbox, "bytes"), stacks);
    }
    assert!(sandbox.run("top --format csv").ok().stdout.contains("/my app/main.go,12"));

    // A block of 1,024 bytes is sampled with the chance 1 - 1/e.
    ingest(&sandbox, GO_TEXT.replace("heap/2", "heap/2048")).ok().says(&["every 1024 bytes"]);
    assert!(folded(&sandbox, "live")[1].ends_with(" 1619"));
    ingest(&sandbox, before(GO_TEXT, "2: 64")).ok().says(&["cut short"]);
    ingest(&sandbox, GO_TEXT.replace("go:30", "go")).fails(&["line 4", "FILE:LINE"]);
}
