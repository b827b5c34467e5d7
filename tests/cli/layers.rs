//! The folders of `src/` import in one direction, and each keeps to its job.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;

use crate::support::project_file;

/// Each may import only from those before it.
const LAYERS: [&str; 19] = [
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
    "render",
    "analyze",
    "serve",
    "record",
    "toolchain",
    "cli",
];

/// A path from the crate's root, such as `["model", "heap"]`.
type ItemPath = Vec<String>;

struct SourceFile {
    /// Below `src/`.
    path: String,
    /// Without comments.
    code: String,
}

impl SourceFile {
    fn new(path: &str, text: &str) -> Self {
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        Self { path: path.to_owned(), code: Vec::from_iter(code).join("\n") }
    }

    fn module(&self) -> ItemPath {
        let path = self.path.trim_end_matches(".rs").trim_end_matches("/mod");
        path.split('/').map(str::to_owned).collect()
    }

    fn is_in(&self, layers: &[&str]) -> bool {
        layers.contains(&self.module()[0].as_str())
    }

    fn outside_tests(&self) -> &str {
        if self.path.ends_with("/tests.rs") {
            return "";
        }
        self.code.split("#[cfg(test)]\nmod tests {").next().unwrap()
    }

    /// Everything that it names by a path that starts with `crate` or `super`.
    fn imports(&self) -> Vec<ItemPath> {
        let code = self.outside_tests();
        let start = Regex::new(r"(?:^|[^:\w])((?:crate|super)::)").unwrap();
        let mut imports = Vec::new();
        for found in start.captures_iter(code) {
            let mut rest = &code[found.get(1).unwrap().start()..];
            read_paths(&mut rest, self.module(), &mut imports);
        }
        imports
    }
}

/// Reads a path such as `super::a::{b, c::d}` off `text`, and adds each item that it leads to.
fn read_paths(text: &mut &str, mut path: ItemPath, paths: &mut Vec<ItemPath>) {
    loop {
        if let Some(list) = text.strip_prefix('{') {
            *text = list.trim_start();
            while !text.starts_with('}') {
                read_paths(text, path.clone(), paths);
                *text = text[text.find([',', '}']).unwrap()..].trim_start_matches(',').trim_start();
            }
            *text = &text[1..];
            return;
        }
        let end = text.find(|next: char| !next.is_alphanumeric() && next != '_');
        let (name, rest) = text.split_at(end.unwrap_or(text.len()));
        match name {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            _ => path.push(name.to_owned()),
        }
        *text = rest.strip_prefix("::").unwrap_or(rest);
        if !rest.starts_with("::") {
            return paths.push(path);
        }
    }
}

fn sources() -> Vec<SourceFile> {
    let root = project_file("src");
    let mut sources = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        if path.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&path) {
            sources.push(SourceFile::new(path, &std::fs::read_to_string(file.path()).unwrap()));
        }
    }
    assert!(sources.len() > 100);
    sources
}

/// Each place outside tests where one of `files` matches `pattern`.
fn matches(files: impl Iterator<Item = SourceFile>, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let first_match = |file: SourceFile| {
        Some(format!("{}: {}", file.path, pattern.find(file.outside_tests())?.as_str()))
    };
    files.filter_map(first_match).collect()
}

fn outside(layers: &[&str]) -> impl Iterator<Item = SourceFile> {
    sources().into_iter().filter(|file| !file.is_in(layers))
}

/// What `file` names at the crate's root, and may not.
fn wrong_imports(file: &SourceFile) -> Vec<String> {
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let own = rank(&file.module()[0]).unwrap_or_else(|| panic!("{} is in no layer", file.path));
    // A re-export of `lib.rs` may come from any layer but the last, so only that may use them.
    let is_wrong = |name: &String| rank(name).unwrap_or(LAYERS.len() - 1) > own;
    file.imports().into_iter().map(|path| path[0].clone()).filter(is_wrong).collect()
}

/// The modules whose imports lead back to themselves by way of others in the same folder.
fn modules_in_circles(files: &[SourceFile]) -> Vec<String> {
    let modules = BTreeSet::from_iter(files.iter().map(SourceFile::module));
    let mut siblings_used: BTreeMap<ItemPath, BTreeSet<ItemPath>> = BTreeMap::new();
    for file in files {
        let from = file.module();
        for to in file.imports() {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            if let Some((from, to)) = from.get(..=shared).zip(to.get(..=shared))
                && modules.contains(to)
            {
                siblings_used.entry(from.to_vec()).or_default().insert(to.to_vec());
            }
        }
    }
    let reaches_itself = |start: &&ItemPath| {
        let mut reached = BTreeSet::new();
        let mut waiting = vec![*start];
        while let Some(module) = waiting.pop() {
            let used = siblings_used.get(module).into_iter().flatten();
            waiting.extend(used.filter(|next| reached.insert(*next)));
        }
        reached.contains(*start)
    };
    siblings_used.keys().filter(reaches_itself).map(|module| module.join("/")).collect()
}

#[test]
fn imports_point_one_way() {
    for file in sources() {
        assert_eq!(wrong_imports(&file), [""; 0], "{} imports from a later layer", file.path);
    }
}

#[test]
fn an_import_the_wrong_way_is_found() {
    let wrong = |path, code| wrong_imports(&SourceFile::new(path, code));
    assert_eq!(wrong("model/a.rs", "use crate::base::x; use crate::sum::y;"), ["sum"]);
    assert_eq!(wrong("model/heap/mod.rs", "use super::super::query::y;"), ["query"]);
    assert_eq!(wrong("error.rs", "use crate::Warehouse;"), ["Warehouse"]);
    assert_eq!(wrong("record/a.rs", "use crate::{base::{x, y as z}, cli::say};"), ["cli"]);
    assert_eq!(wrong("cli/a.rs", "use crate::{Warehouse, record::run};"), [""; 0]);
}

#[test]
fn a_circle_is_found() {
    let files = [
        SourceFile::new("sum/a.rs", "use super::{b::B, c};"),
        SourceFile::new("sum/b/mod.rs", ""),
        SourceFile::new("sum/b/inner.rs", "fn f() { crate::sum::a::g() }"),
        SourceFile::new("sum/c.rs", "use super::Shared;"),
    ];
    assert_eq!(modules_in_circles(&files), ["sum/a", "sum/b"]);
}

#[test]
fn only_the_command_prints_or_exits() {
    let printing = r"\b(e?print(ln)?|dbg)!|\bstd(out|err)\(\)|ProgressBar";
    assert_eq!(matches(outside(&["cli"]), printing), [""; 0]);
    assert_eq!(matches(outside(&["cli"]), r"\b(_?exit|abort)\(|ExitCode"), [""; 0]);
    assert_ne!(matches(sources().into_iter(), printing), [""; 0]);
}

#[test]
fn the_model_has_no_threads_and_no_files() {
    let model = sources().into_iter().filter(|file| file.is_in(&["model"]));
    let words = r"rayon|thread::(spawn|scope)|hash_lanes|std::fs|Guard|rusqlite";
    assert_eq!(matches(model, words), [""; 0]);
}

#[test]
fn no_folder_has_an_import_circle() {
    assert_eq!(modules_in_circles(&sources()), [""; 0]);
}

#[test]
fn sql_text_is_only_in_three_folders() {
    let sql = r"\b(SELECT|INSERT|UPDATE|DELETE|CREATE|PRAGMA|FROM|WHERE|JOIN|ORDER BY)\s[^=]";
    assert_eq!(matches(outside(&["warehouse", "parquet", "query"]), sql), [""; 0]);
    assert_ne!(matches(sources().into_iter(), sql), [""; 0]);
}

#[test]
fn every_source_file_that_the_architecture_names_exists() {
    let page = std::fs::read_to_string(project_file("docs/architecture.md")).unwrap();
    let path = Regex::new(r"`([a-z_/0-9]+\.(?:rs|sql|js|py))`").unwrap();
    let named = Vec::from_iter(path.captures_iter(&page).map(|found| found[1].to_owned()));
    assert!(named.len() > 10);
    let exists =
        |path: &str| ["", "src/"].iter().any(|root| project_file(root).join(path).exists());
    assert_eq!(Vec::from_iter(named.iter().filter(|path| !exists(path))), [""; 0]);
}
