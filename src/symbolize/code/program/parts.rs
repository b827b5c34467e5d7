//! Which function each stretch of code belongs to, and by what name a call reaches it.
//!
//! The rules are those of `llvm-profgen`, so that the compiler finds the same names in our profile.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Symbols;
use crate::model::code::program::{Part, Program};
use crate::model::ids::Guid;
use crate::symbolize::symbols::SymbolTable;

/// The suffixes that are cut from a callee's name. `.resume` is not among them, since the body of
/// a coroutine is a function of its own in a line-based profile.
const COPY_SUFFIXES: [&str; 2] = [".llvm.", ".part."];

/// The suffixes that a symbol can gain after its function got its probes, in the order in which
/// LLVM cuts them.
const LATE_SUFFIXES: [&str; 10] = [
    ".cleanup",
    ".destroy",
    ".resume",
    ".cold",
    ".warm",
    ".llvm.",
    ".part.",
    ".isra.",
    ".constprop.",
    ".lto_priv.",
];

fn without<'a>(suffixes: &[&str], symbol: &'a str) -> &'a str {
    suffixes.iter().fold(symbol, |name, suffix| match name.rsplit_once(suffix) {
        Some((stem, tail)) if !tail.contains('.') => stem,
        _ => name,
    })
}

/// Adds the functions of the debug info.
pub fn add_described(
    program: &mut Program,
    mut functions: Vec<(String, Range<u64>)>,
    symbols: &Symbols<'_>,
) {
    let mut part_counts: FxHashMap<String, usize> = FxHashMap::default();
    for (name, _) in &functions {
        *part_counts.entry(name.clone()).or_default() += 1;
    }
    functions.sort_by_key(|(_, addresses)| addresses.start);
    for same_start in functions.chunk_by(|(_, a), (_, b)| a.start == b.start) {
        let (name, addresses) = same_start[0].clone();
        let descriptions = same_start.iter().filter(|(other, _)| *other == name).count() as u32;
        let is_entry = symbols.get(&addresses.start).is_some_and(|names| {
            part_counts[&name] == 1
                || names.iter().any(|symbol| without(&COPY_SUFFIXES, symbol) == name)
        });
        let callee = is_entry.then(|| program.names.add(without(&COPY_SUFFIXES, &name)));
        let function = Guid::of_name(name.as_bytes());
        program.parts.push(Part { addresses, function, callee, aliases: Vec::new(), descriptions });
    }
}

/// Probes go by symbols, which fill the gaps in the debug info and correct its names.
pub fn add_probed(program: &mut Program, table: &SymbolTable, symbols: &Symbols<'_>) {
    let Some(probes) = &program.probes else { return };
    let names = probes.descriptors.iter().map(|(guid, found)| (*guid, found.name.clone()));
    program.names.0.extend(names);
    for part in &mut program.parts {
        part.aliases = aliases(symbols, part.addresses.start, part.function);
    }
    name_by_probes(program, symbols);

    let described: BTreeSet<u64> = program.parts.iter().map(|part| part.addresses.start).collect();
    for symbol in table.all().iter().filter(|symbol| !described.contains(&symbol.start)) {
        let function = program.names.add(without(&LATE_SUFFIXES, &symbol.name));
        program.parts.push(Part {
            addresses: symbol.start..symbol.start.saturating_add(symbol.size),
            function,
            callee: Some(function),
            aliases: aliases(symbols, symbol.start, function),
            descriptions: 1,
        });
    }
    program.parts.sort_by_key(|part| part.addresses.start);
}

/// The other functions that have a symbol at `start`.
fn aliases(symbols: &Symbols<'_>, start: u64, function: Guid) -> Vec<Guid> {
    let names = symbols.get(&start).into_iter().flatten().filter(|name| !name.is_empty());
    let guids = names.map(|name| Guid::of_name(without(&LATE_SUFFIXES, name).as_bytes()));
    guids.filter(|guid| *guid != function).collect()
}

/// Debug info calls a coroutine's body `NAME.resume`, and with `-gmlt` it has no mangled names.
/// Where it disagrees with a symbol, the callee is the function whose probes are there.
fn name_by_probes(program: &mut Program, symbols: &Symbols<'_>) {
    let Program { parts, probes: Some(probes), .. } = program else { return };
    let disputed: FxHashSet<Guid> =
        parts.iter().filter(|part| !part.aliases.is_empty()).map(|part| part.function).collect();
    for part in parts.iter_mut().filter(|part| disputed.contains(&part.function)) {
        if !symbols.contains_key(&part.addresses.start) {
            continue;
        }
        let mut roots = probes
            .within(part.addresses.clone())
            .map(|probe| probes.nodes[probe.node as usize].root);
        let probed = roots.find(|root| *root == part.function || part.aliases.contains(root));
        part.callee = probed.or(part.callee);
    }
}
