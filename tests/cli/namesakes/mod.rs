//! Symbols whose printed names agree, and names that other runs reveal.

pub mod identity;

use md5::{Digest, Md5};
use serde_json::json;

use crate::samples::with_runs;
use crate::support::heap_yaml;

/// Both are `make<int>()`, and differ in their return type.
const TEMPLATES: [&str; 2] = ["_Z4makeIiEiv", "_Z4makeIiElv"];
const GENERICS: [&str; 2] =
    ["_ZN3app4load17h0123456789abcdefE", "_ZN3app4load17hfedcba9876543210E"];

fn guid(symbol: &str) -> u64 {
    u64::from_le_bytes(Md5::digest(symbol)[..8].try_into().unwrap())
}

fn tagged(name: &str, symbol: &str) -> String {
    format!("{name} #{:08x}", guid(symbol) >> 32)
}

fn heap(sites: &[(&str, u64)]) -> String {
    let sites =
        Vec::from_iter(sites.iter().map(|(path, size)| (path, format!("TotalSize: {size}"))));
    heap_yaml(&Vec::from_iter(sites.iter().map(|(path, statistics)| (**path, &**statistics))))
}

#[test]
fn two_symbols_of_one_run_are_two_rows() {
    for (name, [first, second]) in [("make<int>()", TEMPLATES), ("app::load", GENERICS)] {
        let samples = format!("{first}:3:0\n 1: 3\n{second}:1:0\n 1: 1\n");
        for profile in [heap(&[(first, 3), (second, 1)]), samples] {
            let sandbox = with_runs(&[&profile]);
            let [first, second] = [first, second].map(|symbol| tagged(name, symbol));
            for by in ["owner", "function", "inclusive"] {
                let expected = json!([[first, 3, 75.0, null, null], [second, 1, 25.0, null, null]]);
                assert_eq!(sandbox.rows(&format!("top --by {by}")), expected);
            }
            let folded = sandbox.run("export --folded").ok().stdout;
            assert!(folded.contains(&format!("{first} 3\n")), "{folded}");
            assert!(folded.contains(&format!("{second} 1\n")), "{folded}");
            sandbox.run(&format!("trend {name}")).fails(&["2 functions", &first]);
            sandbox.run_args(&["trend", &first], b"").ok();
            sandbox.run_args(&["wrappers", "add", name], b"").ok().says(&["2 known functions"]);
            sandbox.run("verify").ok();
        }
    }
}

#[test]
fn across_runs_only_rust_hashes_and_copies_of_one_symbol_are_one_row() {
    let rows = |[first, second]: [&str; 2]| {
        let profile = |symbol: &str| format!("{symbol}:1:0\n 1: 1\n");
        with_runs(&[&profile(first), &profile(second)])
            .rows("top --runs all")
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(rows(TEMPLATES), 2);
    assert_eq!(rows(GENERICS), 1);
    assert_eq!(rows(["_Z4makev", "_Z4makev.llvm.1"]), 1);
}

#[test]
fn exported_names_are_the_same_whatever_else_is_stored() {
    let hashed = format!("{:#x}", guid("_Z6secretv"));
    let own = heap(&[(TEMPLATES[0], 5), (&hashed, 7)]).replace(&format!("\"{hashed}\""), &hashed);
    let other = heap(&[(TEMPLATES[1], 1), ("_Z6secretv", 1)]);
    let alone = with_runs(&[&own]);
    let expected = format!("{:016x} 7\nmake<int>() 5\n", guid("_Z6secretv"));
    let sorted =
        |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(str::to_owned));
    assert_eq!(sorted(&alone.run("export --folded").ok().stdout), sorted(&expected));

    for (runs, id) in [([&*own, &other], 1), ([&other, &own], 2)] {
        let shared = with_runs(&runs);
        assert_eq!(shared.rows(&format!("top --runs {id}"))[0][0], "secret()");
        for format in ["--folded", "--pprof"] {
            alone.run(&format!("export {format} -o out")).ok();
            shared.run(&format!("export {format} -o out --runs {id}")).ok();
            assert_eq!(shared.read("out"), alone.read("out"), "{format}");
        }
        assert!(shared.run("export --folded").ok().stdout.contains("secret() 8\n"));
    }
}

#[test]
fn a_printed_name_is_no_namesake_of_its_symbol() {
    for (name, symbol) in [("make<int>()", TEMPLATES[0]), ("app::load", GENERICS[0])] {
        let both = heap(&[("NAME", 1), (symbol, 3)]).replace("NAME", name);
        let sandbox = with_runs(&[&both]);
        assert_eq!(sandbox.rows("top"), json!([[name, 4, 100.0, null, null]]));
        sandbox.run("verify").ok();
    }
}
