//! Finds the names behind GUIDs, by hashing every name that a module has.

use std::collections::{BTreeMap, BTreeSet};

use object::{Object, ObjectSymbol};
use rayon::prelude::*;

use super::{OpenModule, SymbolizeError};
use crate::model::code::names::canonical;
use crate::model::ids::Guid;

/// Adds to `found` those of `wanted` that name a function of the module.
pub fn reveal(
    module: &mut OpenModule,
    wanted: &BTreeSet<Guid>,
    found: &mut BTreeMap<Guid, String>,
) -> Result<(), SymbolizeError> {
    // Heap profiles hash a name without the optimizer's suffixes; sample profiles may not.
    let matches = |text: &[u8]| {
        let symbol = str::from_utf8(text).unwrap_or_default();
        let spellings = [Some(symbol), Some(canonical(symbol)).filter(|name| *name != symbol)];
        let hashed =
            spellings.into_iter().flatten().map(|name| (Guid::of_name(name.as_bytes()), name));
        let hits = hashed.filter(|(guid, name)| !name.is_empty() && wanted.contains(guid));
        hits.map(|(guid, name)| (guid, name.to_owned())).collect::<Vec<_>>()
    };
    for file in &module.files {
        let parsed = file.parse()?;
        let symbols = parsed.symbols().chain(parsed.dynamic_symbols());
        found.extend(symbols.flat_map(|symbol| symbol.name_bytes()).flat_map(matches));
    }
    // A function that was always inlined has no symbol.
    let (_, Some(debug_info)) = module.parse()? else { return Ok(()) };
    debug_info.for_each_string_table(|table| {
        found.par_extend(table.par_split(|byte| *byte == 0).flat_map_iter(matches));
    })
}
