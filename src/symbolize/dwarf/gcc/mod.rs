//! Names for the C++ functions that g++ gives no linkage name: static ones, those in an anonymous
//! namespace, lambdas, and templates over the types of those.
//!
//! Such a function is named by its ELF symbol if its unit has a copy that was not inlined. If not,
//! its name is spelled from the debug info, as the symbol would demangle.

mod scopes;
mod spelling;

use std::cell::RefCell;
use std::sync::Arc;

use gimli::{DwAt, UnitOffset};
use rustc_hash::FxHashMap;

use super::declaration::MAX_REFERENCES;
use super::sections::DwarfSlice;
use super::{DwarfIndex, UnitRef};
use crate::symbolize::symbols::SymbolTable;
use scopes::UnitScopes;
use spelling::Speller;

/// Tells units or entries apart: the address of their debug info in memory, and their offset.
type DieKey = (usize, usize);

#[derive(Default)]
pub struct GccCaches {
    scopes: RefCell<FxHashMap<DieKey, Arc<UnitScopes>>>,
    /// By the unit of the code, and the function's entry.
    functions: RefCell<FxHashMap<(DieKey, DieKey), GccFunction>>,
}

#[derive(Clone)]
pub struct GccFunction {
    pub name: String,
    /// The line of its class. A lambda needs that, since its own entry has no line.
    pub line: Option<u32>,
}

/// A debugging information entry, with the unit that is needed to read it.
#[derive(Clone, Copy)]
struct Die<'u, 'a> {
    unit: UnitRef<'u, 'a>,
    offset: UnitOffset,
}

impl<'u, 'a> Die<'u, 'a> {
    fn key(self) -> DieKey {
        let (dwarf, unit) = unit_key(self.unit);
        (dwarf, unit + self.offset.0)
    }

    fn at(self, offset: UnitOffset) -> Self {
        Self { offset, ..self }
    }

    fn tag(self) -> Option<gimli::DwTag> {
        Some(self.unit.entry(self.offset).ok()?.tag())
    }

    fn value(self, name: DwAt) -> Option<gimli::AttributeValue<DwarfSlice<'a>>> {
        self.unit.entry(self.offset).ok()?.attr_value(name)
    }

    fn has(self, name: DwAt) -> bool {
        self.value(name).is_some()
    }

    fn number(self, name: DwAt) -> Option<u64> {
        self.value(name)?.udata_value()
    }

    fn text(self, name: DwAt) -> Option<&'a str> {
        str::from_utf8(self.unit.attr_string(self.value(name)?).ok()?.slice()).ok()
    }

    fn name(self) -> Option<&'a str> {
        self.text(gimli::DW_AT_name)
    }

    fn children(self) -> Option<Vec<Self>> {
        let mut tree = self.unit.entries_tree(Some(self.offset)).ok()?;
        let mut nodes = tree.root().ok()?.children();
        let mut children = Vec::new();
        while let Some(node) = nodes.next().ok()? {
            children.push(self.at(node.entry().offset()));
        }
        Some(children)
    }
}

fn unit_key(unit: UnitRef<'_, '_>) -> DieKey {
    (std::ptr::from_ref(unit.dwarf) as usize, unit.header.offset().0)
}

/// The major version of g++, if it made the unit.
fn gxx_version(unit: UnitRef<'_, '_>) -> Option<u32> {
    let root = Die { unit, offset: unit.header.root_offset() };
    // As in `GNU C++17 12.2.0 -O2`.
    let (_, version) =
        root.text(gimli::DW_AT_producer)?.strip_prefix("GNU C++")?.split_once(' ')?;
    version.split('.').next()?.parse().ok()
}

impl<'a> DwarfIndex<'a> {
    /// `None` if g++ did not compile the function, or if its plain name is its symbol.
    pub(super) fn gcc_function(
        &self,
        unit: UnitRef<'_, 'a>,
        offset: UnitOffset,
        symbols: &SymbolTable,
    ) -> Option<GccFunction> {
        let origin = self.origin(Die { unit, offset });
        // With link-time optimization, the unit of the code only refers to those of the sources.
        let version = gxx_version(unit).or_else(|| gxx_version(origin.unit))?;
        let key = (unit_key(unit), origin.key());
        if let Some(known) = self.gcc.functions.borrow().get(&key) {
            return Some(known.clone());
        }
        let speller = Speller::new(self, version);
        let name = match self.symbol_of(unit, origin, symbols) {
            Some(symbol) => symbol.to_owned(),
            None => speller.function(origin)?,
        };
        let function = GccFunction { name, line: speller.line_of_class(origin) };
        self.gcc.functions.borrow_mut().insert(key, function.clone());
        Some(function)
    }

    /// The symbol of a copy of the function that this unit holds.
    fn symbol_of<'s>(
        &self,
        unit: UnitRef<'_, 'a>,
        origin: Die<'_, 'a>,
        symbols: &'s SymbolTable,
    ) -> Option<&'s str> {
        let address = self.scopes(unit).address_of(origin.key())?;
        let symbol = symbols.at(address)?.function();
        // Where equal functions were folded into one, the symbol may be another's.
        let name = self.declaring(origin).name()?.trim_start_matches('~');
        let word = name.split('<').next()?;
        (word.starts_with("operator") || symbol.contains(word)).then_some(symbol)
    }

    fn scopes(&self, unit: UnitRef<'_, 'a>) -> Arc<UnitScopes> {
        if let Some(known) = self.gcc.scopes.borrow().get(&unit_key(unit)) {
            return Arc::clone(known);
        }
        let function_key = |offset| self.origin(Die { unit, offset }).key();
        let scopes = Arc::new(UnitScopes::read(unit, function_key).unwrap_or_default());
        self.gcc.scopes.borrow_mut().insert(unit_key(unit), Arc::clone(&scopes));
        scopes
    }

    fn follow<'u>(&'u self, entry: Die<'u, 'a>, reference: DwAt) -> Option<Die<'u, 'a>> {
        let (unit, offset) = self.referenced(entry.unit, entry.value(reference)?).ok()??;
        Some(Die { unit, offset })
    }

    /// The entry that all copies of a function, inlined or not, have in common.
    fn origin<'u>(&'u self, entry: Die<'u, 'a>) -> Die<'u, 'a> {
        let next = |entry: &Die<'u, 'a>| self.follow(*entry, gimli::DW_AT_abstract_origin);
        std::iter::successors(Some(entry), next).take(MAX_REFERENCES).last().unwrap_or(entry)
    }

    /// The entry that declares a function or class. It has the name, and lies within the enclosing
    /// scope.
    fn declaring<'u>(&'u self, entry: Die<'u, 'a>) -> Die<'u, 'a> {
        let origin = self.origin(entry);
        self.follow(origin, gimli::DW_AT_specification).unwrap_or(origin)
    }
}
