//! The corpus, carried over to an edited cppcheck. The record of the edits is the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::edits::{ADDED_HEADER, Moves, edit, opening_brace};
use crate::heap::{Heap, Writer};
use crate::indexing::corpus;
use crate::measure::{Bench, Cost};
use crate::raw::word;

const PLAIN: &str =
    "-O2 -DNDEBUG -w -gmlt -fdebug-info-for-profiling -fdebug-compilation-dir=. -include added.h";
const INSTRUMENTED: &str = "-fmemory-profile -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls";

/// By GUID, line offset and column: the file, the line, and the line of the function.
type Frames = BTreeMap<(u64, u32, u32), (String, u32, u32)>;

fn frames(bench: &Bench) -> Frames {
    let rows = bench.sql("SELECT guid, line_offset, column_number, file, line FROM source_lines");
    let frame = |row: &serde_json::Map<_, serde_json::Value>| {
        let [offset, column, line] =
            ["line_offset", "column_number", "line"].map(|name| row[name].as_u64().unwrap() as u32);
        let (guid, file) = (
            u64::from_str_radix(row["guid"].as_str().unwrap(), 16).unwrap(),
            row["file"].as_str().unwrap(),
        );
        (
            (guid, offset & 0xFFFF, column),
            (file.trim_start_matches("./").to_owned(), line, line.wrapping_sub(offset)),
        )
    };
    let mut frames: Frames = rows.iter().map(frame).collect();
    // Code on line 0 keeps the file of whatever came before it.
    let files: BTreeMap<u64, String> = frames
        .iter()
        .filter(|(_, (_, line, _))| *line > 0)
        .map(|(key, (file, ..))| (key.0, file.clone()))
        .collect();
    for ((guid, ..), (file, ..)) in frames.iter_mut().filter(|(_, (_, line, _))| *line == 0) {
        file.clone_from(files.get(guid).unwrap_or(&file.clone()));
    }
    frames
}

/// Writes the edited sources to `folder`. Sixty functions get a call, half of them the heaviest.
fn edit_sources(bench: &Bench, frames: &Frames, folder: &Path) -> BTreeMap<String, Moves> {
    let mut random = fastrand::Rng::with_seed(1);
    let source = |file: &str| {
        std::fs::read_to_string(bench.path("src").join(file))
            .ok()
            .filter(|_| !file.starts_with('/'))
    };
    let ranked = bench
        .sql("SELECT guid FROM function_costs GROUP BY 1 ORDER BY sum(inclusive_bytes) DESC, 1");
    let mut braces: Vec<(String, u32)> = ranked
        .iter()
        .filter_map(|row| {
            let guid = u64::from_str_radix(row["guid"].as_str()?, 16).ok()?;
            let (file, _, declaration) = frames.range((guid, 0, 0)..=(guid, u32::MAX, 0)).next()?.1;
            Some((file.clone(), opening_brace(&source(file)?, *declaration)?))
        })
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect();
    random.shuffle(&mut braces[30..]);
    braces.truncate(60);

    let mut all = BTreeMap::new();
    for file in BTreeSet::from_iter(frames.values().map(|(file, ..)| file)) {
        let Some(text) = source(file) else { continue };
        let calls: Vec<u32> =
            braces.iter().filter(|(other, _)| other == file).map(|(_, line)| *line).collect();
        let (text, moves) = edit(&text, &calls, &mut random);
        std::fs::write(folder.join(file), text).unwrap();
        all.insert(file.clone(), moves);
    }
    std::fs::write(folder.join("added.h"), ADDED_HEADER).unwrap();
    all
}

/// The export of the old build, with each entry of its frame array moved as the edits moved it.
fn truth(mut file: Vec<u8>, frames: &Frames, moves: &BTreeMap<String, Moves>) -> Heap {
    let section = word(&file, 40) as usize;
    for at in (section + 72..word(&file, section + 8) as usize).step_by(17) {
        let (offset, column) = (word(&file, at + 8) as u32, (word(&file, at + 8) >> 32) as u32);
        let (source, line, declaration) = &frames[&(word(&file, at), offset, column)];
        let Some(moves) = moves.get(source) else { continue };
        let Some(((new_line, shift), (new_declaration, _))) =
            moves.get(*line as usize).zip(moves.get(*declaration as usize))
        else {
            continue;
        };
        file[at + 8..at + 12]
            .copy_from_slice(&(new_line.wrapping_sub(*new_declaration) & 0xFFFF).to_le_bytes());
        file[at + 12..at + 16].copy_from_slice(&(column + shift).to_le_bytes());
    }
    Heap::from_indexed(&file, Writer::Us)
}

pub fn run() {
    let (bench, _) = corpus();
    bench.link(&bench.path("runs").canonicalize().unwrap().with_file_name("src"), "src");
    bench.run("$OURS ingest runs --binary cppcheck");
    // The two builds take minutes, so they are kept.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("edited");
    std::fs::create_dir_all(&folder).unwrap();
    bench.link(&folder, "edited");
    bench.run("cp -r src/. edited");
    let frames = frames(&bench);
    let moves = edit_sources(&bench, &frames, &folder);
    bench.run("$OURS export --indexed --runs 1 --memprof-version 3 -o old.out");
    let expected = truth(bench.read("old.out"), &frames, &moves);

    println!("\nUndrift of the first run to an edited build");
    let export = |options: &str| {
        Cost::median(
            (0..3)
                .map(|_| bench.run(&format!("$OURS export --indexed -o our.out {options}")))
                .collect(),
        )
    };
    for (target, flags) in [("instrumented", INSTRUMENTED), ("plain", "")] {
        if !folder.join(target).exists() {
            bench.run(&format!("make -sB -C edited -j$(nproc) cppcheck CXX=clang++-22 CXXFLAGS='{PLAIN} {flags}' RDYNAMIC= && mv edited/cppcheck edited/{target}"));
        }
        bench.run(&format!(
            "$OURS export --indexed --runs 1 -o our.out --undrift-to edited/{target}"
        ));
        let moved = Heap::from_indexed(&bench.read("our.out"), Writer::Us);
        let mut right = Heap::default();
        right.contexts.extend(
            expected
                .contexts
                .iter()
                .filter(|(stack, _)| moved.contexts.contains_key(stack))
                .map(|(stack, sums)| (*stack, sums.clone())),
        );
        let bytes = 100.0 * right.total("TotalSize") as f64 / expected.total("TotalSize") as f64;
        let contexts = 100.0 * right.contexts.len() as f64 / expected.contexts.len() as f64;
        bench.run(&format!("$OURS undrift --runs 1 --to edited/{target} --format json >shares"));
        let shares: serde_json::Value = serde_json::from_slice(&bench.read("shares")).unwrap();
        let owned_up = shares[2]["share"].as_f64().unwrap() + shares[3]["share"].as_f64().unwrap();
        println!(
            "  {target}: {bytes:.2}% of bytes and {contexts:.2}% of contexts are right; {owned_up:.2}% are reported as guessed or vanished"
        );
        let (without, with) = (export(""), export(&format!("--undrift-to edited/{target}")));
        println!(
            "    the export of all runs takes {:.2} s with it and {:.2} s without: {:.2} times",
            with.seconds,
            without.seconds,
            with.seconds / without.seconds
        );
    }
}
