//! Finds the names behind GUIDs, by hashing every name that a module has.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object, ObjectSymbol};
use rayon::prelude::*;

use super::{OpenModule, SymbolizeError, Symbolizer};
use crate::error::Result;
use crate::model::ids::Guid;
use crate::names::symbol::canonical;

impl Symbolizer {
    /// The symbols of those `guids` that are functions of the named binaries.
    pub fn names(
        &mut self,
        guids: impl Iterator<Item = Guid> + Clone,
    ) -> Result<Vec<(Guid, String)>> {
        let new: BTreeSet<Guid> =
            guids.clone().filter(|guid| !self.sought.contains(guid)).collect();
        if !new.is_empty() {
            for id in self.find_named() {
                if let Some(module) = self.modules.get_mut(&id) {
                    find_names(module, &new, &mut self.names)?;
                }
            }
        }
        self.sought.extend(new);
        Ok(guids.filter_map(|guid| Some((guid, self.names.get(&guid)?.clone()))).collect())
    }
}

/// Adds to `found` those of `wanted` that name a function of the module.
fn find_names(
    module: &mut OpenModule,
    wanted: &BTreeSet<Guid>,
    found: &mut BTreeMap<Guid, String>,
) -> std::result::Result<(), SymbolizeError> {
    let matches = |text: &[u8]| matching_names(text, wanted);
    for file in &module.files {
        let parsed = file.parse()?;
        let symbols = parsed.symbols().chain(parsed.dynamic_symbols());
        found.extend(symbols.flat_map(|symbol| symbol.name_bytes()).flat_map(matches));
    }
    // A function that was always inlined has no symbol.
    module.load_debug_info(&[])?;
    let Some(debug_info) = &module.debug_info else { return Ok(()) };
    debug_info.for_address(0).for_each_string_table(|table| {
        found.par_extend(table.par_split(|byte| *byte == 0).flat_map_iter(matches));
    })
}

/// Heap profiles hash a name without the optimizer's suffixes, and sample profiles may keep them.
/// So a symbol is tried both ways.
fn matching_names(symbol: &[u8], wanted: &BTreeSet<Guid>) -> Vec<(Guid, String)> {
    let symbol = str::from_utf8(symbol).unwrap_or_default();
    let mut found = Vec::new();
    let mut try_name = |name: &str| {
        let guid = Guid::of_name(name.as_bytes());
        if !name.is_empty() && wanted.contains(&guid) {
            found.push((guid, name.to_owned()));
        }
    };
    try_name(symbol);
    let without_suffixes = canonical(symbol);
    if without_suffixes != symbol {
        try_name(without_suffixes);
    }
    found
}
