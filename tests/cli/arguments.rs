//! File names and argument files.

use crate::support::{Ran, Sandbox};

const PROFILE: &str = "work:100:0\n 1: 100\n";

fn total(ran: Ran) -> u64 {
    ran.ok().stdout.split(':').nth(1).unwrap().parse().unwrap()
}

#[test]
fn merge_takes_a_name_that_is_not_utf8_in_every_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("p", PROFILE);
    let merge = |arguments: &str| {
        total(sandbox.sh(&format!(
            r#"n=$'caf\xe9'; cp p "$n"; cp p " $n"
            printf '3,%s\r\n%s\n' "$n" "$n" >"$n.list"; echo "-weighted-input=5,$n" >"$n.args"
            $MEMPROF {arguments}"#
        )))
    };
    assert_eq!(merge("merge -text -weighted-input=2,$n --weighted-input 3,$n"), 500);
    assert_eq!(merge("merge -text -input-files=$n.list -f=$n.list -f $n.list"), 1200);
    assert_eq!(merge("merge -text @$n.args"), 500);
    assert_eq!(merge("--db=$n.db merge -text $n"), 100);
    assert_eq!(merge("merge -text $n -o=$n.1; cat $n.1"), 100);
    assert_eq!(merge("merge -text $n --o=$n.2 -prof-sym-list=$n.1; cat $n.2"), 100);
    assert_eq!(merge("merge -text $n -output=$n.3; cat $n.3"), 100);
    assert_eq!(merge("--version >log; rm $n; $MEMPROF merge -text \"-weighted-input=2, $n\""), 200);
}

#[test]
fn the_other_commands_take_such_names_too() {
    let sandbox = Sandbox::with_library();
    let ran =
        sandbox.sh(r#"n=$'caf\xe9'; mkdir $n; mv library monday $n; export MEMPROF_DB=$n/$n.db
        $MEMPROF ingest $n/monday --binary=$n/library --debug-dir $n
        $MEMPROF merge $n/monday -profiled-binary=$n/library -debug-file-directory=$n -o=$n/merged
        $MEMPROF export --indexed -o $n/exported
        cmp $n/merged $n/exported
        $MEMPROF report -o $n/page.html
        $MEMPROF export --parquet -o $n/$n
        $MEMPROF ingest $n/$n --db=$n/copy.db
        echo 'SELECT count(*) AS runs FROM runs' >$n.sql
        $MEMPROF sql --db=$n/copy.db --file $n.sql --format csv"#);
    assert_eq!(ran.stdout, "runs\n1\n");
}

/// The totals are those of llvm-profdata 22.
#[test]
fn argument_files_are_split_as_llvm_splits_them() {
    let sandbox = Sandbox::new();
    for name in ["p", "a b", r"a\b", "#x", "@at", "it's"] {
        sandbox.write(name, PROFILE);
    }
    sandbox.write("folder/inner", "p");
    sandbox.write("folder/outer", "@folder/inner");
    for (text, expected) in [
        (&br#"p "a b" a\ b a' 'b"#[..], 400),
        (br#"'a\\b' "it's" 'it\'s'"#, 300),
        (b"#x\r\n\t\"\" p", 200),
        (b"\"a b", 100),
        (b"@at", 100),
        (b"@folder/outer -- @folder/inner", 200),
        (b"-weighted-input\n3,p\n", 300),
        (b"\xEF\xBB\xBFp", 100),
        (b"\xFF\xFEp\0", 100),
    ] {
        sandbox.write("arguments", text);
        let found = total(sandbox.run("merge -sample -text @arguments"));
        assert_eq!(found, expected, "{}", text.escape_ascii());
    }
}

#[test]
fn a_bad_argument_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("p", PROFILE);
    sandbox.write("first", "p @second");
    sandbox.write("second", "@./first");
    sandbox.run("merge -text @first").fails(&["@./first includes itself"]);
    sandbox.run("merge -text p @missing").fails(&["@missing"]);
    sandbox.run("ingest p").ok();
    sandbox.run("ingest p --db other.db").ok();
    for line in [
        "merge -text @memprof.db",
        "merge -text @other.db -db other.db",
        "--db other.db merge @other.db",
        "merge -text -f memprof.db",
    ] {
        sandbox.run(line).fails(&["the warehouse was left as it is"]);
    }
}
