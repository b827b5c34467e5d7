//! What only a pass over a whole unit tells: the scope of an entry, and the code of a function.

use gimli::{Abbreviation, UnitOffset};
use rustc_hash::FxHashMap;

use super::DieKey;
use crate::symbolize::dwarf::UnitRef;

/// A namespace, class or function.
struct DeclarationScope {
    start: UnitOffset,
    /// Past the last of its children.
    end: UnitOffset,
    /// An index into the unit's scopes.
    parent: Option<usize>,
}

#[derive(Default)]
pub struct UnitScopes {
    /// In file order. Only those that hold a function or a type, which most do not.
    scopes: Vec<DeclarationScope>,
    /// An address in the code of each function that has any.
    addresses: FxHashMap<DieKey, u64>,
}

/// A scope whose children are being read.
struct OpenScope {
    index: usize,
    depth: isize,
    has_members: bool,
}

impl UnitScopes {
    /// `function_key` tells which function an entry with code is a copy of.
    pub fn read(
        unit: UnitRef<'_, '_>,
        function_key: impl Fn(UnitOffset) -> DieKey,
    ) -> gimli::Result<Self> {
        let mut found = Self::default();
        let mut open: Vec<OpenScope> = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            while let Some(closed) = open.pop_if(|scope| scope.depth >= depth) {
                found.close(&closed, offset);
            }
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            if !is_member(abbreviation) {
                continue;
            }
            if has_code(abbreviation)
                && let Some(address) = first_address(unit, offset)?
            {
                found.addresses.entry(function_key(offset)).or_insert(address);
            }
            let parent = open.last_mut().map(|parent| {
                parent.has_members = true;
                parent.index
            });
            open.push(OpenScope { index: found.scopes.len(), depth, has_members: false });
            found.scopes.push(DeclarationScope {
                start: offset,
                end: UnitOffset(usize::MAX),
                parent,
            });
        }
        found.scopes.shrink_to_fit();
        Ok(found)
    }

    fn close(&mut self, scope: &OpenScope, end: UnitOffset) {
        if scope.has_members {
            self.scopes[scope.index].end = end;
        } else {
            self.scopes.truncate(scope.index);
        }
    }

    pub fn address_of(&self, function: DieKey) -> Option<u64> {
        self.addresses.get(&function).copied()
    }

    /// The innermost scope around an entry.
    pub fn parent(&self, entry: UnitOffset) -> Option<UnitOffset> {
        let mut scope = self.scopes[..self.scopes.partition_point(|s| s.start < entry)].last()?;
        while scope.end <= entry {
            scope = &self.scopes[scope.parent?];
        }
        Some(scope.start)
    }

    /// The scopes directly within one, or within the unit.
    pub fn scopes_in(&self, parent: Option<UnitOffset>) -> impl Iterator<Item = UnitOffset> {
        let parent_of =
            |scope: &DeclarationScope| scope.parent.map(|index| self.scopes[index].start);
        self.scopes.iter().filter(move |scope| parent_of(scope) == parent).map(|scope| scope.start)
    }
}

/// Whether the entry's name is qualified by its scope.
fn is_member(abbreviation: &Abbreviation) -> bool {
    matches!(
        abbreviation.tag(),
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_subprogram
    )
}

fn has_code(abbreviation: &Abbreviation) -> bool {
    let mut names = abbreviation.attributes().iter().map(|attribute| attribute.name());
    names.any(|name| name == gimli::DW_AT_low_pc || name == gimli::DW_AT_ranges)
}

fn first_address(unit: UnitRef<'_, '_>, offset: UnitOffset) -> gimli::Result<Option<u64>> {
    let range = unit.die_ranges(&unit.entry(offset)?)?.next()?;
    // The linker leaves the functions that it discards at address 0.
    Ok(range.map(|range| range.begin).filter(|address| *address != 0))
}
