//! What sample profiles need of debug info: the extent of each function, and discriminators.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::sections::{Reader, Sections};
use super::{DebugInfo, Declaration, Index, MAX_REFERENCES, UnitRef, unreadable};
use crate::model::sample::{Location, Names, SampleFrame};
use crate::symbolize::SymbolizeError;

/// The line and discriminator of each stretch of code in a unit, in ascending order.
type Rows = Vec<(Range<u64>, u32, u32)>;

/// The name and addresses of every stretch of every function.
pub type Functions = Vec<(String, Range<u64>)>;

impl DebugInfo {
    /// Also returns how many `.dwo` files were not found.
    pub fn functions(&self) -> Result<(Functions, usize), SymbolizeError> {
        self.0.with_dependent(|sections, index| {
            index.functions(sections).map_err(|error| unreadable(sections, error))
        })
    }

    /// The inline chain of each address, outermost first, with its discriminators still packed.
    pub fn sample_frames(
        &self,
        addresses: impl Iterator<Item = u64>,
        names: &mut Names,
    ) -> Result<Vec<Box<[SampleFrame]>>, SymbolizeError> {
        self.0.with_dependent(|sections, index| {
            let mut resolver = Resolver {
                index,
                sections,
                names,
                rows: FxHashMap::default(),
                declared: FxHashMap::default(),
            };
            let frames = addresses.map(|address| resolver.frames(address));
            frames.collect::<gimli::Result<_>>().map_err(|error| unreadable(sections, error))
        })
    }
}

impl<'a> Index<'a> {
    /// The name of the function at an entry, and its first line.
    fn declared(
        &self,
        unit: UnitRef<'_, 'a>,
        entry: gimli::UnitOffset,
    ) -> gimli::Result<Option<(String, u32)>> {
        let mut found = Declaration::default();
        self.read_declaration(unit, entry, &mut found, MAX_REFERENCES)?;
        let name = found.linkage_name.or(found.name);
        Ok(name.map(|name| (name.to_string_lossy().into_owned(), found.line.unwrap_or(0) as u32)))
    }

    fn functions(&self, sections: &'a Sections) -> gimli::Result<(Functions, usize)> {
        let (mut functions, mut missing) = (Vec::new(), 0);
        for unit in self.units(false)? {
            let mut unit = unit.unit_ref(&self.dwarf);
            if let Some(id) = unit.dwo_id {
                let (mut ranges, mut split) = (unit.unit_ranges()?, None);
                while let (None, Some(range)) = (split, ranges.next()?) {
                    let found =
                        self.complete(sections, self.chains.find_dwarf_and_unit(range.begin));
                    split = found.filter(|found| found.dwo_id == Some(id));
                }
                let Some(split) = split else { continue };
                missing += usize::from(split.dwarf.file_type == gimli::DwarfFileType::Main);
                unit = split;
            }
            let mut entries = unit.entries();
            while let Some(entry) = entries.next_dfs()? {
                let has_code =
                    entry.has_attr(gimli::DW_AT_low_pc) || entry.has_attr(gimli::DW_AT_ranges);
                if entry.tag() == gimli::DW_TAG_subprogram
                    && has_code
                    && let Some((name, _)) = self.declared(unit, entry.offset())?
                {
                    let mut ranges = unit.die_ranges(entry)?;
                    while let Some(range) = ranges.next()? {
                        functions.push((name.clone(), range.begin..range.end));
                    }
                }
            }
        }
        Ok((functions, missing))
    }
}

struct Resolver<'i, 'a> {
    index: &'i Index<'a>,
    sections: &'a Sections,
    names: &'i mut Names,
    /// By the offset of the line program.
    rows: FxHashMap<usize, Rows>,
    /// By unit and entry: the function, its first line, and the discriminator of its inlined call.
    declared: FxHashMap<(usize, usize), (SampleFrame, u32)>,
}

impl<'a> Resolver<'_, 'a> {
    fn frames(&mut self, address: u64) -> gimli::Result<Box<[SampleFrame]>> {
        let (index, sections) = (self.index, self.sections);
        let Some(unit) = index.complete(sections, index.chains.find_dwarf_and_unit(address)) else {
            return Ok(Box::default());
        };
        let mut chain = index.complete(sections, index.chains.find_frames(address))?;
        let (mut frames, (own_line, mut discriminator)) = (Vec::new(), self.row(unit, address)?);
        while let Some(frame) = chain.next()? {
            let Some(entry) = frame.dw_die_offset else { break };
            let (declared, first_line) = match self
                .declared
                .entry((std::ptr::from_ref(unit.unit).addr(), entry.0))
            {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let Some((name, line)) = index.declared(unit, entry)? else { break };
                    let call = unit
                        .entry(entry)?
                        .attr(gimli::DW_AT_GNU_discriminator)
                        .and_then(gimli::Attribute::udata_value);
                    let location = Location { offset: 0, discriminator: call.unwrap_or(0) as u32 };
                    *new.insert((SampleFrame { function: self.names.add(&name), location }, line))
                }
            };
            let call_line = frame.location.and_then(|at| at.line).unwrap_or(0);
            let line = if frames.is_empty() { own_line } else { call_line };
            let location =
                Location { offset: line.wrapping_sub(first_line) & 0xFFFF, discriminator };
            frames.push(SampleFrame { location, ..declared });
            discriminator = declared.location.discriminator;
        }
        frames.reverse();
        Ok(frames.into())
    }

    fn row(&mut self, unit: UnitRef<'_, 'a>, address: u64) -> gimli::Result<(u32, u32)> {
        let Some(program) = self.index.line_program(unit.unit)? else { return Ok((0, 0)) };
        let rows = match self.rows.entry(program.header().offset().0) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(rows(program.clone())?),
        };
        let after = rows.partition_point(|(addresses, ..)| addresses.start <= address);
        let row = rows[..after].last().filter(|(addresses, ..)| addresses.contains(&address));
        Ok(row.map_or((0, 0), |(_, line, discriminator)| (*line, *discriminator)))
    }
}

fn rows(program: gimli::IncompleteLineProgram<Reader<'_>>) -> gimli::Result<Rows> {
    let (mut rows, mut found) = (program.rows(), Rows::new());
    let (mut open, mut is_discarded) = (None, false);
    while let Some((_, row)) = rows.next_row()? {
        match open.take() {
            // The linker leaves the functions that it discards at address 0.
            None => is_discarded = row.address() == 0,
            Some((start, line, discriminator)) if start < row.address() && !is_discarded => {
                found.push((start..row.address(), line, discriminator));
            }
            Some(_) => {}
        }
        let line = row.line().map_or(0, |line| line.get() as u32);
        open = (!row.end_sequence()).then_some((row.address(), line, row.discriminator() as u32));
    }
    found.sort_by_key(|(addresses, ..)| addresses.start);
    Ok(found)
}
