//! What sample profiles need of debug info: the extent of each function, and discriminators.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lines::{LineRow, LineTable};
use super::sections::DwarfSections;
use super::{DebugInfo, DwarfIndex, UnitRef};
use crate::model::debug_info::{LINE_OFFSET_MASK, SourceLine};
use crate::model::ids::Guid;
use crate::model::sample::run::FirstLines;
use crate::model::sample::{Location, Names, SampleFrame};
use crate::symbolize::SymbolizeError;

#[derive(Default)]
pub struct FunctionRanges {
    /// Each address range of each function, with the function's name.
    pub ranges: Vec<(String, Range<u64>)>,
    /// How many `.dwo` files were not found.
    pub missing_split_files: usize,
}

impl DebugInfo {
    pub fn functions(&self) -> Result<FunctionRanges, SymbolizeError> {
        self.with_index(|sections, index| index.functions(sections))
    }

    /// The inline chain of each address, outermost first, with its discriminators still packed.
    pub fn sample_frames(
        &self,
        addresses: impl Iterator<Item = u64>,
        names: &mut Names,
        first_lines: &mut FirstLines,
    ) -> Result<Vec<Box<[SampleFrame]>>, SymbolizeError> {
        self.with_index(|sections, index| {
            let mut resolver = SampleFrameResolver {
                index,
                sections,
                names,
                first_lines,
                rows: FxHashMap::default(),
                declared: FxHashMap::default(),
            };
            addresses.map(|address| resolver.frames(address)).collect()
        })
    }
}

impl<'a> DwarfIndex<'a> {
    fn functions(&self, sections: &'a DwarfSections) -> gimli::Result<FunctionRanges> {
        let mut functions = FunctionRanges::default();
        for unit in self.own_units()? {
            let mut unit = unit.unit_ref(&self.dwarf);
            if unit.dwo_id.is_some() {
                let Some(split) = self.split_half(sections, unit)? else { continue };
                if split.dwarf.file_type == gimli::DwarfFileType::Main {
                    functions.missing_split_files += 1;
                }
                unit = split;
            }
            self.add_functions(unit, &mut functions)?;
        }
        Ok(functions)
    }

    /// The unit that was split off a skeleton, or the skeleton itself if that file is missing.
    /// `addr2line` finds units only by address, so the result is `None` for one without code.
    fn split_half(
        &self,
        sections: &'a DwarfSections,
        skeleton: UnitRef<'_, 'a>,
    ) -> gimli::Result<Option<UnitRef<'_, 'a>>> {
        let mut ranges = skeleton.unit_ranges()?;
        while let Some(range) = ranges.next()? {
            let found = self.finish_lookup(sections, self.chains.find_dwarf_and_unit(range.begin));
            if found.is_some_and(|found| found.dwo_id == skeleton.dwo_id) {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn add_functions(
        &self,
        unit: UnitRef<'_, 'a>,
        functions: &mut FunctionRanges,
    ) -> gimli::Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let has_code =
                entry.has_attr(gimli::DW_AT_low_pc) || entry.has_attr(gimli::DW_AT_ranges);
            if entry.tag() == gimli::DW_TAG_subprogram
                && has_code
                && let Some(name) = self.declaration(unit, entry.offset())?.name()
            {
                let mut ranges = unit.die_ranges(entry)?;
                while let Some(range) = ranges.next()? {
                    functions.ranges.push((name.clone(), range.begin..range.end));
                }
            }
        }
        Ok(())
    }
}

/// What the entry of a function, or of an inlined call of it, says.
#[derive(Clone, Copy)]
struct InlinedFunction {
    function: Guid,
    first_line: u32,
    /// The discriminator of the inlined call, which belongs to the caller's frame.
    call_discriminator: u32,
}

struct SampleFrameResolver<'i, 'a> {
    index: &'i DwarfIndex<'a>,
    sections: &'a DwarfSections,
    names: &'i mut Names,
    first_lines: &'i mut FirstLines,
    /// By the address of the unit in memory.
    rows: FxHashMap<usize, LineTable>,
    /// By the address of the unit in memory, and the offset of the entry.
    declared: FxHashMap<(usize, usize), InlinedFunction>,
}

impl<'a> SampleFrameResolver<'_, 'a> {
    fn frames(&mut self, address: u64) -> gimli::Result<Box<[SampleFrame]>> {
        let index = self.index;
        let Some((unit, mut chain)) = index.chain_at(self.sections, address)? else {
            return Ok(Box::default());
        };
        let row = self.row(unit, address)?;
        let mut discriminator = row.discriminator;
        let mut frames = Vec::new();
        while let Some(frame) = chain.next()? {
            let Some(entry) = frame.dw_die_offset else { break };
            let Some(declared) = self.declared(unit, entry)? else { break };
            let call_line = frame.location.as_ref().and_then(|at| at.line).unwrap_or(0);
            if let Some(file) = frame.location.and_then(|at| at.file).filter(|_| call_line > 0)
                && !self.first_lines.contains_key(&declared.function)
            {
                let file_md5 = index.file_md5(unit, Some(file))?;
                let first =
                    SourceLine { file: file.to_owned(), line: declared.first_line, file_md5 };
                self.first_lines.insert(declared.function, first);
            }
            let line = if frames.is_empty() { row.line } else { call_line };
            let offset = line.wrapping_sub(declared.first_line) & LINE_OFFSET_MASK;
            let location = Location { offset, discriminator };
            frames.push(SampleFrame { function: declared.function, location });
            discriminator = declared.call_discriminator;
        }
        frames.reverse();
        Ok(frames.into())
    }

    /// `None` for a function without a name.
    fn declared(
        &mut self,
        unit: UnitRef<'_, 'a>,
        entry: gimli::UnitOffset,
    ) -> gimli::Result<Option<InlinedFunction>> {
        let new = match self.declared.entry((std::ptr::from_ref(unit.unit).addr(), entry.0)) {
            Entry::Occupied(known) => return Ok(Some(*known.get())),
            Entry::Vacant(new) => new,
        };
        let declaration = self.index.declaration(unit, entry)?;
        let Some(name) = declaration.name() else { return Ok(None) };
        let call_discriminator = unit
            .entry(entry)?
            .attr(gimli::DW_AT_GNU_discriminator)
            .and_then(gimli::Attribute::udata_value);
        Ok(Some(*new.insert(InlinedFunction {
            function: self.names.add(&name),
            first_line: declaration.line(),
            call_discriminator: call_discriminator.unwrap_or(0) as u32,
        })))
    }

    fn row(&mut self, unit: UnitRef<'_, 'a>, address: u64) -> gimli::Result<LineRow> {
        let table = match self.rows.entry(std::ptr::from_ref(unit.unit).addr()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => match self.index.with_lines(unit)? {
                Some(unit) => new.insert(LineTable::read(unit, |_| true)?),
                None => return Ok(LineRow::default()),
            },
        };
        Ok(table.at(address))
    }
}
