//! Counter profiles as text and as indexed files, read and exported.

use serde_json::json;

use crate::support::Sandbox;

/// As `llvm-profdata merge --text --keep-vtable-symbols` prints it.
const COUNTED: &str = include_str!("counted.proftext");
const HEAP: &str = include_str!("typed.yaml");

fn with_counters() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("counted", COUNTED);
    sandbox.run("ingest counted").ok().without_warning();
    sandbox
}

fn container(sandbox: &Sandbox, file: &str) -> u8 {
    sandbox.read(file)[8]
}

#[test]
fn everything_comes_back_from_either_form() {
    let sandbox = with_counters();
    assert_eq!(sandbox.run("export --text").ok().stdout, COUNTED);
    sandbox.run("export --indexed -o out").ok().says(&["the counters of 3 functions from 1 run"]);
    assert_eq!(sandbox.run("merge out --text").ok().stdout, COUNTED);
}

#[test]
fn an_old_release_gets_what_it_reads() {
    let sandbox = with_counters();
    for (llvm, version) in [(14, 7), (15, 8), (16, 9), (17, 10), (18, 11), (21, 12), (23, 13)] {
        let ran = sandbox.run(&format!("export --indexed -o out --for-llvm {llvm}")).ok();
        assert_eq!(container(&sandbox, "out"), version);
        let text = sandbox.run("merge out --text").ok().stdout;
        for (first, mark, loss) in
            [(17, ":temporal", "traces"), (18, "0x1d", "bitmaps"), (19, "_ZTV1A", "vtable")]
        {
            assert_eq!(text.contains(mark), llvm >= first, "{llvm} {mark}");
            assert_eq!(ran.stderr.contains(loss), llvm < first, "{llvm} {loss}");
        }
        assert!(text.contains("leaf:7\n"));
    }
}

#[test]
fn the_container_tells_the_front_end_which_hashes_it_has() {
    let sandbox = Sandbox::new();
    for (hash, flags, version) in
        [("0x18", "", 7), ("0x0fff", "", 13), ("0xf000000000000fff", "--for-llvm 22", 12)]
    {
        sandbox.write("in", format!("main\n{hash}\n1\n5\n"));
        sandbox.run(&format!("merge in -o out {flags}")).ok();
        assert_eq!(container(&sandbox, "out"), version);
    }
}

#[test]
fn a_site_keeps_its_255_most_frequent_values() {
    let sandbox = Sandbox::new();
    let values = String::from_iter((1..=300).map(|size| format!("{size}:{size}\n")));
    sandbox.write("in", format!(":ir\nf\n1\n1\n5\n1\n1\n1\n300\n{values}"));
    sandbox.run("merge in -o out").ok();
    let text = sandbox.run("merge out --text").ok().stdout;
    assert!(text.contains("\n255\n300:300\n") && text.ends_with("\n46:46\n\n"), "{text}");
}

#[test]
fn one_file_holds_counters_and_a_heap_profile() {
    let sandbox = with_counters();
    sandbox.write("heap", HEAP);
    sandbox.write("samples", "main:3:1\n 1: 3\n");
    sandbox.run("ingest heap samples").ok();
    for runs in ["", "--runs 1 --runs 2"] {
        let ran = sandbox.run(&format!("export --indexed -o both {runs}")).ok();
        assert!(!ran.stderr.contains("matches"), "{}", ran.stderr);
        ran.says(&["contexts and the counters of 3 functions from 2 runs"]);
    }
    sandbox.run("export --indexed -o counters --runs kind=counter").ok();
    sandbox.run("export --indexed -o added --runs 2 --with-instr counters").ok();
    sandbox.run("merge heap counted -o merged").ok();
    assert_eq!(sandbox.read("added"), sandbox.read("both"));
    assert_eq!(sandbox.read("merged"), sandbox.read("both"));
    sandbox.run("merge both --text").fails(&["no text holds both"]);
    let text = sandbox.run("show --memory both").ok().stdout;
    assert!(text.contains("HeapProfileRecords"));

    let other = Sandbox::new();
    other.write("both", sandbox.read("both"));
    for _ in 0..2 {
        other.run("ingest both").ok();
        assert_eq!(other.sql("SELECT kind FROM runs ORDER BY 1"), json!([["counter"], ["heap"]]));
    }
    other.run("export --indexed -o back --runs latest").ok();
    assert_eq!(other.read("back"), sandbox.read("both"));
    other.run("prune --runs kind=counter").ok();
    other.run("ingest both").ok();
    assert_eq!(other.run("export --text --runs kind=counter").ok().stdout, COUNTED);
}

#[test]
fn typed_text_is_read_or_its_line_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "\u{FEFF}:IR \r\n\r\n f\r\n0x10\r\n1\r\n 5 \r\nf\r\n16\r\n1\r\n2");
    assert!(sandbox.run("merge in --text").ok().stdout.ends_with("# Counter Values:\n7\n\n"));
    for (text, words) in [
        (":ir\nf\n1\n2\n5\n", ["line 5", "before a count"]),
        (":ir\nf\n1\n2\n5\ng\n1\n1\n1\n", ["line 6", "found `g`"]),
        (":ir\nf\n1\n1\n5\n9\n", ["line 6", "the next function"]),
        (":ir\nf\n1\n1\n1,000\n", ["line 5", "expected a count"]),
        (":ir\nf\u{200B}\n1\n1\n1\n", ["line 2", "U+200B"]),
    ] {
        sandbox.write("in", text);
        sandbox.run("ingest in").fails(&words);
    }
}

#[test]
fn a_cut_indexed_file_is_named_with_its_place() {
    let sandbox = with_counters();
    sandbox.run("export --indexed -o out").ok();
    let whole = sandbox.read("out");
    for length in (20..whole.len()).step_by(97).chain([whole.len() - 1]) {
        sandbox.write("cut", &whole[..length]);
        sandbox.run("ingest cut").fails(&["cut", "at byte"]);
    }
}
