//! Readable names, against `llvm-cxxfilt`.

use std::collections::HashMap;

use crate::support::Sandbox;
use crate::toolchain::workshop;

/// Compares the name of every C++ symbol that this shell command lists, at least `fewest` of them.
fn compare(sandbox: &Sandbox, list_symbols: &str, fewest: usize) {
    sandbox.sh(&format!(
        "{list_symbols} | sed 's/@.*//' | grep ^_Z | sort -u >symbols
         llvm-cxxfilt-22 <symbols >names
         sed 's/$/:1:0\\n 1: 1/' symbols >profile.txt"
    ));
    sandbox.run("ingest profile.txt").ok();
    let rows = sandbox.sql("SELECT linkage_name, name FROM function");
    let ours: HashMap<String, String> =
        serde_json::from_value::<Vec<(String, String)>>(rows).unwrap().into_iter().collect();
    let symbols = sandbox.text("symbols");
    let names = sandbox.text("names");
    let mut compared = 0;
    for (symbol, theirs) in symbols.lines().zip(names.lines()) {
        if theirs != symbol {
            // The variants of a constructor demangle alike, and so have tags.
            let ours = ours[symbol].rsplit_once(" #").map_or(&*ours[symbol], |(name, _)| name);
            assert!(agree(ours, theirs), "{symbol}\n ours: {ours}\n LLVM: {theirs}");
            compared += 1;
        }
    }
    assert!(compared >= fewest, "only {compared} symbols");
}

/// Whether they differ in nothing but a return type, which may surround the name.
fn agree(ours: &str, theirs: &str) -> bool {
    let is_template = ours.contains(">(");
    let surrounded = ["*", "&"].map(|mark| format!("({mark}{ours})"));
    ours == theirs
        || is_template && theirs.ends_with(&format!(" {ours}"))
        || is_template && surrounded.iter().any(|name| theirs.contains(name))
}

#[test]
#[ignore = "needs LLVM"]
fn the_symbols_of_llvm_and_clang() {
    let libraries =
        "ldd $(command -v clang++-22) | grep -oE '/\\S*/(libLLVM|libclang-cpp|libstdc)\\S*'";
    compare(&Sandbox::new(), &format!("nm -Dj $({libraries})"), 90_000);
}

#[test]
#[ignore = "needs LLVM"]
fn the_symbols_of_cpp20() {
    let sandbox = workshop();
    sandbox.sh("clang++-22 -std=c++20 -w -c modern.cpp");
    compare(&sandbox, "nm -j modern.o", 400);
}
