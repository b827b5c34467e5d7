//! `merge` of counters and `show`, on text profiles whose sums are known.

use crate::imports::TYPED;
use crate::support::Sandbox;
use crate::support::heap::{Heap, Writer};

const SAMPLES: &str =
    "main:100:3\n 1: 30 old:5 new:7\n 3: old:70\n  1: 70\nold:9:1\n 1: 9\nnew:4:1\n 1: 4\n";

fn text(header: &str, functions: &[(&str, &[u64])]) -> String {
    let mut text = header.to_owned();
    for (name, counts) in functions {
        text += &format!(
            "{name}\n# Func Hash:\n7\n# Num Counters:\n{}\n# Counter Values:\n",
            counts.len()
        );
        text.extend(counts.iter().map(|count| format!("{count}\n")));
        text += "\n";
    }
    text
}

fn with_profiles() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a", text(":ir\n", &[("main", &[1, 20]), ("idle", &[0]), ("old", &[3])]));
    sandbox.write("b", text(":ir\n", &[("main", &[2, 5]), ("new", &[4])]));
    sandbox.write("front-end", text("", &[("main", &[1, 1])]));
    sandbox.write("samples", SAMPLES);
    sandbox.write("renames", "# old and new\nold new\n");
    sandbox.write("empty", "");
    sandbox
}

/// The functions of the merged file, as `name [counts]` in the order of their names.
fn merged(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!("merge {arguments} -o out")).ok();
    let shown = sandbox.run("show out -all-functions -counts").ok().stdout;
    let names = shown.lines().filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'));
    let counts = shown.lines().filter_map(|line| line.strip_prefix("    Block counts:"));
    let mut functions =
        Vec::from_iter(names.zip(counts).map(|(name, counts)| [name, counts].concat()));
    functions.sort();
    functions.join(" ")
}

#[test]
fn counters_are_summed_filtered_and_renamed() {
    let sandbox = with_profiles();
    for (arguments, expected) in [
        ("-instr -binary a b", "idle [0] main [3, 25] new [4] old [3]"),
        ("out out -sparse", "main [6, 50] new [8] old [6]"),
        ("a empty -weighted-input=10,b -function=^[mn]", "main [21, 70] new [40]"),
        ("a b -function=n -no-function=main", "new [4]"),
        ("a b -r renames -sparse=true -extbinary", "main [3, 25] new [7]"),
        ("b front-end samples -failure-mode=all", "main [2, 5] new [4]"),
        ("empty", ""),
    ] {
        assert_eq!(merged(&sandbox, arguments), expected, "{arguments}");
    }
    sandbox.run("merge a empty -o out").ok().says(&["note: empty is empty"]);
}

#[test]
fn what_cannot_be_summed_is_named() {
    let sandbox = with_profiles();
    sandbox.run("merge a front-end -o out").fails(&["cannot merge front-end", "IR-level"]);
    sandbox.run("merge a samples -o out").fails(&["cannot merge samples", "sample profile"]);
    sandbox.run("merge -sample a -o out").fails(&["cannot merge a", "counter profile"]);
    sandbox.run("merge a -function=( -o out").fails(&["no regular expression"]);
    sandbox.run("merge a -r a -o out").fails(&["a, line 1", "two names"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn counters_and_a_heap_profile_share_a_file() {
    let sandbox = with_profiles();
    sandbox.write("heap", TYPED);
    assert_eq!(merged(&sandbox, "b heap b"), "main [4, 10] new [8]");
    assert_eq!(merged(&sandbox, "out -weighted-input=2,out"), "main [12, 30] new [24]");
    assert_eq!(Heap::from_indexed(&sandbox.read("out"), Writer::Us).total("TotalSize"), 3 * 430);
    let yaml = sandbox.run("show --memory out").ok().stdout;
    assert_eq!(Heap::from_yaml(&yaml, Writer::Us).total("TotalSize"), 3 * 430);
    sandbox.run("show heap").fails(&["--memory"]);
    sandbox.run("merge heap -function=main -o out").fails(&["heap"]);
}

#[test]
fn samples_are_filtered_and_renamed() {
    let sandbox = with_profiles();
    let merged = |flags| sandbox.run(&format!("merge -sample -text samples {flags}")).ok().stdout;
    assert_eq!(merged("-function=[lw] -no-function=^n"), "old:9:1\n 1: 9\n");
    assert_eq!(
        merged("-remapping-file=renames"),
        "main:100:3\n 1: 30 new:12\n 3: new:70\n  1: 70\nnew:13:2\n 1: 13\n"
    );
}

#[test]
fn show_sums_up_a_file() {
    let sandbox = with_profiles();
    sandbox.run("show a -topn=1 -o shown").ok();
    let shown = sandbox.text("shown");
    for line in ["Total functions: 3", "Total count: 24", "  main, max count = 20"] {
        assert!(shown.lines().any(|it| it == line), "{shown}");
    }
    assert_eq!(sandbox.run("show a -covered").ok().stdout, "main\nold\n");
    sandbox.run("show -sample a").fails(&["counter profile"]);
    assert!(!sandbox.path("memprof.db").exists());
}

#[test]
fn what_we_lack_is_refused_by_name() {
    let sandbox = with_profiles();
    sandbox.run("order a").fails(&["`order`", "llvm-profdata order"]);
    sandbox.run("merge a -o out -output-size-limit=9").fails(&["--output-size-limit", "--use-md5"]);
    sandbox.run("merge a -o out -fs-discriminator-pass=base").fails(&["--fs-discriminator-pass"]);
    sandbox.run("show a -json").fails(&["--json", "sql"]);
    assert!(!sandbox.path("out").exists());
}
