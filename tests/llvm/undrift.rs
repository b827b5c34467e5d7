//! Old profiles on edited code.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::heap::Writer;
use crate::toolchain::*;

const LENIENT: &str = "--memprof-ave-lifetime-cold-threshold=0";

fn edit(sandbox: &Sandbox, insertion: &str) {
    sandbox.write(
        "user.cpp",
        sandbox.text("user.cpp").replace("// EDIT\n", &format!("// EDIT\n{insertion}\n  ")),
    );
    sandbox
        .write("maker.cpp", sandbox.text("maker.cpp").replace("{\n", "{\n  // A new comment.\n"));
}

/// A run of the first build, whose binary is gone, and the sources after an edit.
fn edited() -> Sandbox {
    let sandbox = workshop();
    record(&sandbox, 22, "user.cpp maker.cpp");
    sandbox.sh("$MEMPROF ingest app.raw --binary app; rm app");
    edit(&sandbox, "  std::fflush(stdout);");
    sandbox
}

#[test]
#[ignore = "needs LLVM"]
fn verify_notices_a_deleted_call_list() {
    let sandbox = edited();
    sandbox.run("verify").ok();
    let db = rusqlite::Connection::open(sandbox.path("memprof.db")).unwrap();
    let sql =
        "DELETE FROM call_list WHERE function_key = (SELECT min(function_key) FROM call_list)";
    assert_eq!(db.execute(sql, []).unwrap(), 1);
    drop(db);
    let verified = sandbox.run("verify");
    assert_eq!(verified.status, Some(1));
    assert!(verified.stdout.contains("a call list of build"), "{}", verified.stdout);
}

#[test]
#[ignore = "needs LLVM"]
fn a_hint_that_an_edit_removed_comes_back() {
    let sandbox = edited();
    record(&sandbox, 22, "user.cpp maker.cpp");
    let fresh = indexed_by_llvm(&sandbox, "app.raw", "");
    ["user", "maker"].into_iter().for_each(|name| emit_ir(&sandbox, 22, name));
    sandbox.sh(&format!("clang++-22 {DEBUG} user.cpp maker.cpp -o plain; mkdir ir; cp *.ll ir"));
    let stored = sandbox.read("memprof.db");

    indexed_by_us(&sandbox, "");
    assert!(!apply_hints(&sandbox, 22, "maker", LENIENT).contains("cold"));
    for target in ["app", "plain", "user.ll maker.ll", "ir"] {
        let moved = indexed_by_us(&sandbox, &format!("--undrift-to {target} --min-matched 100%"));
        assert_eq!(
            (moved.alloc_sites, moved.call_sites),
            (fresh.alloc_sites.clone(), fresh.call_sites.clone()),
            "{target}"
        );
        assert!(apply_hints(&sandbox, 22, "maker", LENIENT).contains("!\"cold\""), "{target}");
        assert!(apply_hints(&sandbox, 22, "user", LENIENT).contains("!callsite"), "{target}");
    }
    assert!(sandbox.read("memprof.db") == stored);
}

#[test]
#[ignore = "needs LLVM"]
fn a_renamed_function_is_known_by_its_calls() {
    for lto in ["", "-flto=thin -fuse-ld=lld"] {
        let sandbox = workshop();
        record(&sandbox, 22, &format!("user.cpp maker.cpp {lto}"));
        sandbox.sh(
            "$MEMPROF ingest app.raw --binary app; sed -i 's/\\bmake\\b/build/' user.cpp maker.cpp",
        );
        edit(&sandbox, "  std::fflush(stdout);");
        record(&sandbox, 22, &format!("user.cpp maker.cpp {lto}"));
        let fresh = indexed_by_llvm(&sandbox, "app.raw", "");
        let moved = indexed_by_us(&sandbox, "--undrift-to app --min-matched 100%");
        assert_eq!((moved.alloc_sites, moved.call_sites), (fresh.alloc_sites, fresh.call_sites));
        sandbox.run("undrift --to app").ok().says(&["is taken to have become build("]);
        assert!(
            sandbox
                .run(&format!("hints --full-names --undrift-to app {LENIENT}"))
                .ok()
                .stdout
                .contains("make(")
        );
    }
}

#[test]
#[ignore = "needs LLVM"]
fn each_build_moves_by_its_own_map() {
    let sandbox = edited();
    for _ in 0..2 {
        edit(&sandbox, "");
        record(&sandbox, 22, "user.cpp maker.cpp");
        sandbox.run("ingest app.raw --binary app").ok();
    }
    sandbox.run("export --indexed --undrift-to app -o our.out").ok().without_warning();
    let moved = show(&sandbox, "our.out", Writer::Us);
    assert_eq!((moved.contexts.len(), moved.total("TotalSize")), (2, 3 * (4096 + 64)));
    let shares = sandbox.rows("undrift --to app");
    assert_eq!([0, 1, 2, 3].map(|row| shares[row][4].clone()), [4160, 2 * 4160, 0, 0]);
}

#[test]
#[ignore = "needs LLVM"]
fn unchanged_code_changes_nothing() {
    let sandbox = workshop();
    record(&sandbox, 22, "shapes.cpp other.cpp -pthread");
    sandbox.sh(&format!(
        "clang++-22 {DEBUG} {PROFILE} -Wl,--build-id=0x1234 shapes.cpp other.cpp -pthread -o twin
        $MEMPROF ingest app.raw --binary app; $MEMPROF export --indexed -o before
        for target in app twin; do $MEMPROF export --indexed --undrift-to $target --min-matched 100 -o - | cmp - before; done"
    ));
}

#[test]
#[ignore = "needs LLVM"]
fn llvm_mode_gives_the_hints_of_salvaging() {
    let sandbox = workshop();
    sandbox.sh("cat shapes.cpp other.cpp >whole.cpp");
    record(&sandbox, 22, "whole.cpp -pthread");
    sandbox.run("ingest app.raw --binary app").ok();
    let (source, mut random) = (sandbox.text("whole.cpp"), fastrand::Rng::with_seed(8));
    for _ in 0..4 {
        let insert = |line: &str| match line.starts_with("  ")
            && line.ends_with(");\n")
            && !line.starts_with("   ")
            && !line.contains("KEPT")
        {
            true => format!("{}{line}", ["", "\n", "  delete new int;\n"][random.usize(..3)]),
            false => line.to_owned(),
        };
        sandbox.write("whole.cpp", source.split_inclusive('\n').map(insert).collect::<String>());
        emit_ir(&sandbox, 22, "whole");
        indexed_by_us(&sandbox, "");
        let expected = apply_hints(
            &sandbox,
            22,
            "whole",
            &format!("{LENIENT} --memprof-salvage-stale-profile"),
        );
        assert_ne!(apply_hints(&sandbox, 22, "whole", LENIENT), expected);
        indexed_by_us(&sandbox, "--undrift-to whole.ll --undrift-mode llvm");
        assert!(apply_hints(&sandbox, 22, "whole", LENIENT) == expected);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn losses_and_bad_targets_are_owned_up_to() {
    let sandbox = edited();
    emit_ir(&sandbox, 22, "maker");
    sandbox.sh(&format!(
        "clang++-22 {DEBUG} user.cpp maker.cpp -o plain; strip plain -o stripped; clang++-22 {DEBUG} hints.cpp -o other
        clang++-22 -c -emit-llvm maker.cpp; clang++-22 -S -emit-llvm maker.cpp -o bare.ll
        $MEMPROF export --indexed -o import; $MEMPROF ingest import --db import.db"
    ));
    for (target, cause) in [
        ("stripped", "no debug info"),
        ("bare.ll", "with debug info"),
        ("other", "only 0 of the profile's 2"),
        ("maker.bc", "llvm-dis maker.bc"),
        ("maker.ll --min-matched 50%", "only 0.00%"),
        ("plain --undrift-mode llvm", "needs IR"),
    ] {
        sandbox.run(&format!("export --indexed --undrift-to {target}")).fails(&[cause]);
    }
    assert_eq!(
        sandbox.rows("undrift --to maker.ll")[4],
        json!(["vanished", "keep()", 2, 10, 4096, 98.46])
    );
    sandbox.run("undrift --to plain --db import.db --min-matched 100").ok().says(&["weaker"]);
}

#[test]
#[ignore = "needs LLVM"]
fn a_target_with_bare_line_tables_is_told_the_flag() {
    let sandbox = edited();
    sandbox.sh("clang++-22 -O2 -gmlt user.cpp maker.cpp -o bare");
    sandbox.run("undrift --to bare").ok().says(&["warning", "-fdebug-info-for-profiling"]);
}
