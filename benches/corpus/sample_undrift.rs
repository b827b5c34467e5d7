//! A sample profile, carried over to an edited cppcheck. The record of the edits is the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::cppcheck;
use crate::edits::{ADDED_HEADER, Moves, edit, opening_brace};
use crate::measure::Bench;

/// The file and the first line of each function, by its symbol.
type Declarations = BTreeMap<String, (String, u32)>;
/// The count at each path of calls. A path has a function, an offset and a discriminator per frame.
type Lines = BTreeMap<Vec<(String, u32, String)>, u64>;

fn text(bench: &Bench, name: &str) -> String {
    String::from_utf8(bench.read(name)).unwrap()
}

/// As `llvm-dwarfdump` shows them. With `-gmlt`, an entry has no parent but its unit.
fn declarations(bench: &Bench, binary: &Path) -> Declarations {
    bench.run(&format!(
        "llvm-dwarfdump-22 --debug-info '{}' | grep -E 'DW_TAG|AT_(linkage_name|name|decl_file|decl_line|declaration)' >dump",
        binary.display()
    ));
    let folder = format!("{}/", binary.parent().unwrap().display());
    let declaration = |entry: &str| {
        let value = |name| {
            Some(entry.split_once(name)?.1.split_once(")\n")?.0.trim_matches(['\t', '(', '"']))
        };
        let file = value("AT_decl_file")?.trim_start_matches(&folder).trim_start_matches("./");
        let symbol = value("AT_linkage_name").or(value("AT_name"))?;
        Some((symbol.to_owned(), (file.to_owned(), value("AT_decl_line")?.parse().ok()?)))
    };
    // Offsets count from the definition, and not from a prototype in a header.
    let is_definition = |entry: &&str| !entry.contains("AT_declaration");
    text(bench, "dump").split("DW_TAG").filter(is_definition).filter_map(declaration).collect()
}

fn lines(profile: &str) -> Lines {
    let mut lines = Lines::new();
    let mut functions: Vec<String> = Vec::new();
    let mut calls = Vec::new();
    let name = |header: &str| header.split(':').next().unwrap().to_owned();
    for line in profile.lines().filter(|line| !line.trim_start().starts_with('!')) {
        let depth = line.len() - line.trim_start().len();
        functions.truncate(depth);
        let Some((location, rest)) = line.trim_start().split_once(": ") else {
            functions.push(name(line));
            continue;
        };
        let (offset, discriminator) = location.split_once('.').unwrap_or((location, ""));
        calls.truncate(depth - 1);
        calls.push((
            functions[depth - 1].clone(),
            offset.parse().unwrap(),
            discriminator.to_owned(),
        ));
        match rest.split(' ').next().unwrap().parse() {
            Ok(count) => drop(lines.insert(calls.clone(), count)),
            Err(_) => functions.push(name(rest)),
        }
    }
    lines
}

/// The edited text of each file, and where its lines went. The sixty hottest functions get a call.
fn edits(
    bench: &Bench,
    declarations: &Declarations,
    profile: &str,
) -> BTreeMap<String, (String, Moves)> {
    let source = |file: &str| {
        std::fs::read_to_string(bench.path("src").join(file))
            .ok()
            .filter(|_| !file.starts_with('/'))
    };
    let hottest = profile.lines().filter(|line| !line.starts_with(' ')).filter_map(|header| {
        let (file, line) = declarations.get(header.split(':').next()?)?;
        Some((file, opening_brace(&source(file)?, *line)?))
    });
    let braces = Vec::from_iter(hottest.take(60));
    let mut random = fastrand::Rng::with_seed(1);
    let files = BTreeSet::from_iter(declarations.values().map(|(file, _)| file));
    let edit_file = |file: &String| {
        let calls = Vec::from_iter(braces.iter().filter(|it| it.0 == file).map(|it| it.1));
        Some((file.clone(), edit(&source(file)?, &calls, &mut random)))
    };
    files.into_iter().filter_map(edit_file).collect()
}

pub fn run() {
    let bench = cppcheck::workplace();
    let binary = cppcheck::for_perf(&bench);
    // The edits follow from the profile, so that is kept with the edited build.
    let kept = binary.with_file_name("before-edits.db");
    let db = format!("--db '{}'", kept.display());
    if !kept.exists() {
        bench.run(&format!("$OURS {db} record --with perf bash train '{}'", binary.display()));
    }
    bench.run(&format!("$OURS {db} export --text -o old"));
    let declarations = declarations(&bench, &binary);
    let edits = edits(&bench, &declarations, &text(&bench, "old"));
    let flags = format!("{} -include added.h", cppcheck::flags(&bench, "record --with perf"));
    let target = cppcheck::build_edited(&bench, "edited", &flags, |folder| {
        edits.iter().for_each(|(file, (text, _))| std::fs::write(folder.join(file), text).unwrap());
        std::fs::write(folder.join("added.h"), ADDED_HEADER).unwrap();
    });

    let true_offset = |function: &String, offset: u32| {
        let (file, first) = declarations.get(function)?;
        let (_, moves) = edits.get(file)?;
        let (line, _) = moves.get(((first + offset) & 0xFFFF) as usize)?;
        Some(line.wrapping_sub(moves[*first as usize].0) & 0xFFFF)
    };
    let old = lines(&text(&bench, "old"));
    let percent_right = |moved: &Lines| {
        let right = old.iter().filter(|(path, count)| {
            let mut path = (*path).clone();
            for (function, offset, _) in &mut path {
                *offset = true_offset(function, *offset).unwrap_or(*offset);
            }
            moved.get(&path) == Some(count)
        });
        100.0 * right.map(|(_, count)| *count).sum::<u64>() as f64
            / old.values().sum::<u64>() as f64
    };
    let cost = bench.run(&format!(
        "$OURS {db} export --text -o new --undrift-to '{}' 2>said",
        target.display()
    ));
    println!("\nUndrift of a coarse run to an edited build, in {:.2} s", cost.seconds);
    println!(
        "  on the right line, under the right callers: {:.2}% of the samples",
        percent_right(&lines(&text(&bench, "new")))
    );
    println!("  without undrift: {:.2}%", percent_right(&old));
    println!("  {}", text(&bench, "said").lines().next().unwrap());
}
