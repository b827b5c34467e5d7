//! The name and first line of a function, which DWARF may spread over several entries.

use gimli::{AttributeValue, UnitOffset};

use super::sections::DwarfSlice;
use super::{DwarfIndex, UnitRef};

/// A real declaration is two or three references away, but a damaged file may loop.
pub const MAX_REFERENCES: usize = 16;

/// A function's name and line, gathered from all of its entries.
#[derive(Default)]
pub struct Declaration<'a> {
    linkage_name: Option<DwarfSlice<'a>>,
    name: Option<DwarfSlice<'a>>,
    line: Option<u64>,
}

impl Declaration<'_> {
    /// The linkage name, or else the plain one.
    pub fn name(&self) -> Option<String> {
        Some(self.linkage_name.or(self.name)?.to_string_lossy().into_owned())
    }

    pub fn has_linkage_name(&self) -> bool {
        self.linkage_name.is_some()
    }

    /// 0 if the debug info does not say.
    pub fn line(&self) -> u32 {
        self.line.unwrap_or(0) as u32
    }
}

impl<'a> DwarfIndex<'a> {
    pub(super) fn declaration(
        &self,
        unit: UnitRef<'_, 'a>,
        entry: UnitOffset,
    ) -> gimli::Result<Declaration<'a>> {
        let mut found = Declaration::default();
        self.read_declaration(unit, entry, &mut found, MAX_REFERENCES)?;
        Ok(found)
    }

    /// Fills the gaps of `found` from an entry, and then from the entries that it refers to.
    fn read_declaration(
        &self,
        unit: UnitRef<'_, 'a>,
        offset: UnitOffset,
        found: &mut Declaration<'a>,
        references_left: usize,
    ) -> gimli::Result<()> {
        let entry = unit.entry(offset)?;
        let text = |name| entry.attr_value(name).and_then(|value| unit.attr_string(value).ok());
        found.linkage_name = found
            .linkage_name
            .or_else(|| text(gimli::DW_AT_linkage_name))
            .or_else(|| text(gimli::DW_AT_MIPS_linkage_name));
        found.name = found.name.or_else(|| text(gimli::DW_AT_name));
        found.line = found.line.or_else(|| entry.attr(gimli::DW_AT_decl_line)?.udata_value());
        let is_complete = found.linkage_name.is_some() && found.line.is_some();
        if is_complete || references_left == 0 {
            return Ok(());
        }
        let reference = entry.attr_value(gimli::DW_AT_abstract_origin);
        let reference = reference.or_else(|| entry.attr_value(gimli::DW_AT_specification));
        let Some(reference) = reference else { return Ok(()) };
        let Some((unit, offset)) = self.referenced(unit, reference)? else { return Ok(()) };
        self.read_declaration(unit, offset, found, references_left - 1)
    }

    /// The entry that an attribute of this unit refers to, which may be in another.
    pub(super) fn referenced<'u>(
        &'u self,
        unit: UnitRef<'u, 'a>,
        reference: AttributeValue<DwarfSlice<'a>>,
    ) -> gimli::Result<Option<(UnitRef<'u, 'a>, UnitOffset)>> {
        match reference {
            AttributeValue::UnitRef(offset) => Ok(Some((unit, offset))),
            AttributeValue::DebugInfoRef(offset) => {
                let is_shared = self.dwarf.sup().is_some_and(|sup| std::ptr::eq(sup, unit.dwarf));
                self.entry_at(offset, is_shared)
            }
            AttributeValue::DebugInfoRefSup(offset) => self.entry_at(offset, true),
            _ => Ok(None),
        }
    }
}
