//! Sample profiles, in and out.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::raw::word;
use crate::support::samples::{Shape, generate};

pub const NESTED: &str = include_str!("nested.proftext");

/// Each text is a run, and a file named by its number.
pub fn with_runs(texts: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (run, text) in (1..).zip(texts) {
        sandbox.write(&run.to_string(), text);
        sandbox.run(&format!("ingest {run} --again")).ok();
    }
    sandbox
}

#[test]
fn views_show_records_at_every_depth() {
    let sandbox = with_runs(&[NESTED]);
    assert_eq!(
        sandbox.sql("SELECT context, function, total_samples, self_samples, head_samples, attributes, was_inlined, checksum FROM sample_contexts ORDER BY depth"),
        json!([
            ["main", "main", 900, 400, 2, 0, 0, 12345],
            ["main:3 @ _Z3inlv", "inl()", 500, 400, null, 129, 1, 77],
            ["main:3 @ _Z3inlv:2 @ main", "main", 100, 100, null, 0, 0, 12345]
        ])
    );
    assert_eq!(
        sandbox.sql("SELECT line_offset, discriminator, samples FROM sample_lines ORDER BY 1"),
        json!([[0, 0, 0], [1, 0, i64::MAX], [2, 1, 150], [5, 0, 60]])
    );
    assert_eq!(
        sandbox.sql("SELECT target, samples FROM sample_targets ORDER BY 1"),
        json!([["bar()", 20], ["foo()", 40]])
    );
    assert_eq!(sandbox.value("SELECT sum(samples) FROM sample_vtables"), 60);
    assert_eq!(
        sandbox
            .sql("SELECT function, self_samples, inclusive_samples FROM sample_costs ORDER BY 1"),
        json!([["inl()", 400, 500], ["main", 500, 900]])
    );
    assert_eq!(sandbox.run("export --text").ok().without_warning().stdout, NESTED);
    sandbox.run("ingest 1 --again").ok().says(&["100% of their stacks already known"]);
}

#[test]
fn every_writer_round_trips_random_profiles() {
    for seed in 0..8 {
        let shape = Shape {
            has_contexts: seed & 1 == 1,
            has_probes: seed & 2 == 2,
            is_erratic: true,
            records: 9,
            functions: 9,
            depth: 4,
        };
        let sandbox = with_runs(&[&generate(seed, shape)]);
        let expected = sandbox.run("export --text").ok().stdout;
        for flags in [
            "--text",
            "--text --split-layout",
            "--extbinary",
            "--extbinary --compress-all-sections",
        ] {
            sandbox.run(&format!("export {flags} --for-llvm 22 -o out")).ok().without_warning();
            assert_eq!(sandbox.run("merge out --text").ok().stdout, expected, "{flags}");
        }
    }
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    let sandbox = Sandbox::new();
    for text in [
        format!("\u{FEFF}{}", NESTED.replace('\n', " \r\n")),
        format!("\n  # note\n\n{}", NESTED.trim_end()),
        NESTED.replace(": ", ":"),
    ] {
        sandbox.write("saved", text);
        assert_eq!(sandbox.run("merge saved --text").ok().stdout, NESTED);
    }
}

#[test]
fn what_llvm_loses_is_kept() {
    for (text, expected) in [
        (
            "f:1:1\n !Attributes: 1\n !CFGChecksum: 5\n !Flat\n",
            "f:1:1\n !CFGChecksum: 5\n !Attributes: 1\n",
        ),
        (
            "f:1:1\n 1: 2\n 1: g:3\n 1: vtables v:4\n 2: vtables v:5\n",
            "f:1:1\n 1: 2\n 1: vtables v:4 \n 2: vtables v:5 \n 1: g:3\n",
        ),
        ("[ns::f:1 @ ns::g]:1:1\n", "[ns::f:1 @ ns::g]:1:1\n"),
    ] {
        assert_eq!(
            with_runs(&[text])
                .sh("$MEMPROF export --extbinary -o - | $MEMPROF merge - --text")
                .stdout,
            expected
        );
    }
    let partial = with_runs(&["f:1:1\n"]);
    partial.sh("$MEMPROF merge 1 --gen-partial-profile -o a; $MEMPROF merge a 1 --sample-merge-cold-context --text").says(&["partial"]);
    let twice = with_runs(&[
        "f:9:1\n 1: g:3\n  1: 1\n  1: vtables v:4\n 2: g:3\n  1: 1\n  1: vtables v:5\n",
    ]);
    assert!(
        twice
            .run("export --text --convert-sample-profile-layout flat")
            .ok()
            .stdout
            .contains("vtables v:9")
    );
}

#[test]
fn a_merge_reports_what_it_drops() {
    let sandbox = with_runs(&[NESTED, &NESTED.replace("77", "78"), &NESTED.replace("129", "2")]);
    let ran = sandbox
        .run("export --text --runs 1..2")
        .ok()
        .says(&["run 2", "record of main:3 @ _Z3inlv is dropped"]);
    assert!(ran.stdout.starts_with("main:1800:4\n") && ran.stdout.contains("_Z3inlv:500\n"));
    let first = sandbox
        .run("export --text --runs 1 --runs 3")
        .ok()
        .says(&["attributes are lost in 1 of", "overflow leaves 1 of"]);
    assert!(first.stdout.contains("!Attributes: 129\n"));
    assert!(
        sandbox
            .run("export --text --runs 1 --runs 3 --attributes union")
            .ok()
            .stdout
            .contains("!Attributes: 131\n")
    );
    sandbox
        .run("export --extbinary --runs 1 --for-llvm 19")
        .ok()
        .says(&["vtable counts are lost in 1 of"]);
    sandbox.run("export --extbinary --runs 1").ok().says(&["only LLVM 22"]);
    sandbox.run("export --binary --runs 1").fails(&["probes", "--extbinary"]);
    with_runs(&["f:1:1\n !Attributes: 1\n"])
        .run("export --binary")
        .ok()
        .says(&["attributes are lost in 1 of"]);
}

#[test]
fn runs_that_do_not_go_together_are_named() {
    let sandbox = with_runs(&[NESTED, "[f]:1:1\n !CFGChecksum: 1\n", "f:1:1\n"]);
    sandbox.run("export --text --runs 1..2").fails(&["context-sensitive run 2", "plain run 1"]);
    sandbox
        .run("export --text --runs 1 --runs 3")
        .fails(&["probe-based run 1", "line-based run 3"]);
    sandbox.write("heap", crate::imports::TYPED);
    sandbox.run("ingest heap").ok();
    sandbox.run("export --text").fails(&["heap run 4 and sample runs 1..3"]);
    sandbox.run("export --text --runs kind=heap").ok();
    sandbox.run("export --indexed --use-md5").fails(&["sample profiles"]);
    sandbox.run("merge 3 heap -o out").fails(&["cannot merge heap"]);
}

#[test]
fn an_md5_name_is_shown_once_revealed_but_exported_only_if_supplied() {
    let sandbox = Sandbox::with_library();
    sandbox.write("named", "main:5:1\n 1: _Z10load_coverv:2\n");
    sandbox.run("merge named --use-md5 -o hashed").ok();
    sandbox.run("ingest hashed").ok();
    let top = "SELECT function FROM sample_contexts WHERE run_id = 1 ORDER BY depth";
    assert_eq!(sandbox.value(top), "db956436e78dd5fa");
    sandbox.run("ingest hashed --binary library").ok();
    assert_eq!(sandbox.sql(top), json!([["main"], ["load_cover()"]]));
    sandbox.run("ingest named").ok();
    assert!(
        sandbox
            .run("export --text --runs 1")
            .ok()
            .says(&["MD5"])
            .stdout
            .starts_with("15822663052811949562:5:1\n")
    );
    assert_eq!(sandbox.run("export --text").ok().stdout, "main:10:2\n 1: _Z10load_coverv:4\n");
}

#[test]
fn bad_text_is_given_its_line() {
    let sandbox = Sandbox::new();
    let deep: String = (1..1100).map(|depth| format!("{}1: f:1\n", " ".repeat(depth))).collect();
    for (text, line, cause) in [
        ("f:1\n 1: 1\n", 1, "no header"),
        (" 1: 1\n", 1, "before any header"),
        ("f:1:1\n 1: x\n", 2, "whole number"),
        ("f:1:1\n 1: 1 g\n", 2, "NAME:COUNT"),
        ("f:1:1\n\t1: 1\n", 2, "tab"),
        ("f:1:1\n 1:\u{A0}1\n", 2, "no-break"),
        ("f:1:1\r 1: 1\r", 1, "carriage return"),
        ("f:1:1\n 65536: 1\n", 2, "65535"),
        ("f:1:1\n !Color: 1\n", 2, "!Color"),
        ("f:18446744073709551616:1\n", 1, "overflows 64"),
        ("f:18446744073709551615:1\n\nf:1:1\n", 3, "overflows 64"),
        ("f:1:1\n[g]:1:1\n", 2, "mixes"),
        ("[f]:1:1\n 1: g:1\n", 2, "inlinee"),
        ("[f:1 @ g:7]:1:1\n", 1, "last frame"),
        (&format!("f:1:1\n{deep}"), 1025, "limit of 1024"),
    ] {
        sandbox.write("bad.txt", text);
        sandbox.run("ingest bad.txt").fails(&["bad.txt", &format!("line {line}:"), cause]);
    }
    assert_eq!(sandbox.value("SELECT count(*) FROM functions"), 0);
}

#[test]
fn a_bad_binary_is_given_its_section() {
    let sandbox = with_runs(&[NESTED, "[f]:0:0\n"]);
    sandbox.sh("$MEMPROF export --extbinary --runs 1 -o plain; $MEMPROF export --extbinary --runs 1 --compress-all-sections -o packed");
    let (plain, packed) = (sandbox.read("plain"), sandbox.read("packed"));
    let functions = |file: &[u8]| word(file, 18 + 4 * 32 + 16) as usize;
    let changed =
        |file: &[u8], at: usize, byte: u8| [&file[..at], &[byte], &file[at + 1..]].concat();
    for (file, cause) in [
        (plain[..plain.len() - 1].to_vec(), "the metadata section"),
        (changed(&plain, 9, 102), "version 102 is not supported"),
        (changed(&plain, functions(&plain) + 1, 99), "in the function section, at byte"),
        (changed(&packed, functions(&packed), 127), "not the 127 that it claims"),
    ] {
        sandbox.write("bad", file);
        sandbox.run("ingest bad").fails(&[cause]);
    }
    for at in 10..plain.len() {
        sandbox.write(&format!("mutants/{at}"), changed(&plain, at, [0, 1, 0xFF][at % 3]));
    }
    sandbox.run("ingest mutants --db mutants.db").fails(&["Ingested"]);

    sandbox.run("export --extbinary --runs 2 --sample-trim-cold-context --profile-summary-cold-count 1 -o empty").ok();
    assert_eq!(sandbox.run("merge empty 1 --text").ok().stdout, NESTED);
}
