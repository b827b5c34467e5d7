//! The name under which people see a function.
//!
//! Different symbols can demangle alike: two variants of a destructor, templates that differ only in
//! their return type, or instances of a Rust generic. Such *namesakes* each get a tag, as in
//! `Cache::~Cache() #1f03b2c4`, so that grouping by name never adds them up.
//! So do *twins*: static functions of one name that one build has in several files.

use std::collections::{BTreeMap, BTreeSet};

use super::debug_info::FunctionInfo;
use crate::model::ids::Guid;
use crate::names::demangle::demangle;
use crate::names::tag::{TAG_DIGITS, TAG_MARK};
use crate::names::{recorded_name, symbol};

/// Stands for a function, a file or a module that is not known.
pub const UNKNOWN: &str = "[unknown]";

/// The name without a tag, and the language that its mangling implies. It is the same in any build.
pub fn plain(guid: Guid, info: &FunctionInfo) -> (String, Option<&'static str>) {
    match &info.linkage_name {
        Some(symbol) => of_symbol(&symbol::in_any_build(symbol)),
        None => (without_symbol(guid, info), None),
    }
}

/// The name in an exported file. As in LLVM's files, it keeps suffixes that differ between builds.
pub fn exported(guid: Guid, info: &FunctionInfo) -> String {
    match &info.linkage_name {
        Some(symbol) => demangle(symbol::canonical(symbol)).0,
        None => without_symbol(guid, info),
    }
}

fn of_symbol(symbol: &str) -> (String, Option<&'static str>) {
    match demangle(symbol) {
        (name, None) => (name, recorded_name::language(symbol)),
        demangled => demangled,
    }
}

fn without_symbol(guid: Guid, info: &FunctionInfo) -> String {
    match (&info.library, &info.unresolved) {
        // Address 0 stands for all of a module whose load address is unknown.
        (Some(library), Some(place)) if place.address == 0 => format!("[{library}]"),
        (Some(library), Some(place)) => format!("{library}+{:#x}", place.address),
        (None, Some(place)) if place.build_id.is_none() => UNKNOWN.to_owned(),
        _ => guid.to_string(),
    }
}

/// Adds a tag to a plain name. `symbol` is the function's canonical GUID. Twins share that, so they
/// pass the GUID of their own symbol instead.
pub fn tagged(plain: &str, symbol: Guid) -> String {
    format!("{plain}{TAG_MARK}{}", &symbol.to_string()[..TAG_DIGITS])
}

/// Shortens `libz.so.1.3` to `libz.so.1`, since one profiler names the file and another the link to
/// it.
pub fn without_minor_version(module: &str) -> &str {
    let Some((_, version)) = module.split_once(".so.") else { return module };
    let minor = version.find('.').map_or("", |dot| &version[dot..]);
    &module[..module.len() - minor.len()]
}

/// Whether the name is its own symbol, as when a profiler recorded only demangled names. Such a
/// name probably stands for a symbol that is already known, so it is not a namesake.
fn is_unmangled(plain: &str, symbol: Guid) -> bool {
    Guid::of_name(plain.as_bytes()) == symbol
}

/// Collects plain names, each with the canonical GUIDs of the symbols that have it.
#[derive(Debug, Default)]
pub struct Namesakes(BTreeMap<String, BTreeSet<Guid>>);

impl Namesakes {
    pub fn add(&mut self, plain: &str, symbol: Guid) {
        if is_unmangled(plain, symbol) {
            return;
        }
        self.0.entry(plain.to_owned()).or_default().insert(symbol);
    }

    /// The name to print. It has a tag if another symbol has the same plain name.
    pub fn name(&self, plain: &str, symbol: Guid) -> String {
        let is_shared = self.0.get(plain).is_some_and(|symbols| symbols.len() > 1);
        if is_shared && !is_unmangled(plain, symbol) {
            return tagged(plain, symbol);
        }
        plain.to_owned()
    }

    /// Each plain name and symbol that needs a tag.
    pub fn clashes(&self) -> impl Iterator<Item = (&str, Guid)> {
        let shared = self.0.iter().filter(|(_, symbols)| symbols.len() > 1);
        shared.flat_map(|(plain, symbols)| symbols.iter().map(|symbol| (plain.as_str(), *symbol)))
    }
}
