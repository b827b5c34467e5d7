//! The folders of `src/` import in one direction.

use crate::support::project_file;

/// Each may import only from those before it.
const LAYERS: [&str; 16] = [
    "error",
    "base",
    "names",
    "model",
    "format",
    "symbolize",
    "pgo",
    "warehouse",
    "parquet",
    "query",
    "ingest",
    "sum",
    "export",
    "analyze",
    "render",
    "serve",
];

/// The path below `src/` and the code, without comments, of each file of the library.
fn sources() -> Vec<(String, String)> {
    let root = project_file("src");
    let mut sources = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        if !path.ends_with(".rs")
            || path.starts_with("cli/")
            || ["lib.rs", "main.rs"].contains(&path)
        {
            continue;
        }
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        sources.push((path.to_owned(), code.collect::<Vec<_>>().join("\n")));
    }
    assert!(sources.len() > 100);
    sources
}

fn rank(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|known| *known == layer)
}

/// What `code` names at the crate's root, and may not.
fn wrong_imports(path: &str, code: &str) -> Vec<String> {
    let own = path.split(['/', '.']).next().unwrap();
    let own = rank(own).unwrap_or_else(|| panic!("{path} is in no layer"));
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    // A test module is one level further down.
    let (outside_tests, _) = code.split_once("#[cfg(test)]").unwrap_or((code, ""));
    let by_super = outside_tests.split(&"super::".repeat(depth)).skip(1).collect::<Vec<_>>();
    let named = code.split("crate::").skip(1).chain(by_super).map(|rest| {
        let end = rest.find(|next: char| !next.is_alphanumeric() && next != '_');
        &rest[..end.unwrap_or(rest.len())]
    });
    // A re-export or a list in braces would hide the layer, so those are wrong too.
    named.filter(|layer| rank(layer).is_none_or(|rank| rank > own)).map(str::to_owned).collect()
}

#[test]
fn imports_point_one_way() {
    for (path, code) in sources() {
        assert_eq!(wrong_imports(&path, &code), [""; 0], "{path} imports from a later layer");
    }
}

#[test]
fn an_import_the_wrong_way_is_found() {
    assert_eq!(wrong_imports("model/a.rs", "use crate::base::x; use crate::sum::y;"), ["sum"]);
    assert_eq!(wrong_imports("model/heap/mod.rs", "use super::super::query::y;"), ["query"]);
    assert_eq!(wrong_imports("error.rs", "use crate::Warehouse;"), ["Warehouse"]);
}

#[test]
fn the_model_has_no_threads_and_no_files() {
    for (path, code) in sources().iter().filter(|(path, _)| path.starts_with("model/")) {
        let (code, _) = code.split_once("#[cfg(test)]").unwrap_or((code, ""));
        for word in [
            "rayon",
            "thread::spawn",
            "thread::scope",
            "hash_lanes",
            "std::fs",
            "Guard",
            "rusqlite",
        ] {
            assert!(!code.contains(word), "{path} uses {word}");
        }
    }
}
