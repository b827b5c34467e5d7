//! Address to inline chain, by the rules that LLVM's own profile reader follows.
//!
//! `addr2line` finds the chain. It does not report two things that a frame needs, so they
//! are read here: the line on which a function starts, and the column of code on line 0.
//! Where the linker folded functions, it also takes the line from any one of them; see [`lines`].

mod declaration;
mod gcc;
mod lines;
mod sampled;
pub mod sections;
pub mod shares;

use std::cell::{OnceCell, RefCell};
use std::collections::hash_map::Entry;
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{DebugInfoOffset, DwarfFileType, UnitOffset};
use rustc_hash::FxHashMap;

use super::symbols::SymbolTable;
use super::{Resolution, SymbolizeError};
use crate::model::code::calls::InlineLevel;
use crate::model::ids::Guid;
use crate::names::symbol::before_optimization;
use declaration::Declaration;
use lines::LineDetails;
pub use sampled::FunctionRanges;
use sections::{Dwarf, DwarfSections, DwarfSlice, Package};

type DwarfUnit<'a> = gimli::Unit<DwarfSlice<'a>>;
type UnitRef<'u, 'a> = gimli::UnitRef<'u, DwarfSlice<'a>>;
type InlineChain<'u, 'a> = addr2line::FrameIter<'u, DwarfSlice<'a>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// The linkage name, or else the plain one. Where g++ gives no linkage name, one is derived.
    pub function: String,
    /// 0 if the debug info does not say.
    pub function_line: u32,
    /// The hash of [`Self::profiled_name`], which is cached since every run of a batch needs it.
    pub guid: Guid,
    pub file: Option<String>,
    pub file_md5: Option<[u8; 16]>,
    pub line: u32,
    pub column: u32,
}

impl SourceFrame {
    /// The name by which the compiler looks this frame up in a heap profile.
    pub fn profiled_name(&self) -> &str {
        profiled_name(&self.function, self.function_line)
    }
}

/// Outlined code has no first line. Its line offsets would be false under its parent's name.
fn profiled_name(symbol: &str, function_line: u32) -> &str {
    if function_line == 0 { symbol } else { before_optimization(symbol) }
}

self_cell::self_cell! {
    struct IndexedSections {
        owner: DwarfSections,
        #[not_covariant]
        dependent: DwarfIndex,
    }
}

pub struct DebugInfo(IndexedSections);

impl DebugInfo {
    pub fn load(sections: DwarfSections) -> Result<Self, SymbolizeError> {
        let loaded = IndexedSections::try_new(sections, |sections| {
            DwarfIndex::new(sections.main()?).map_err(|error| unreadable(sections, error))
        });
        loaded.map(Self)
    }

    fn with_index<T>(
        &self,
        look_up: impl for<'a> FnOnce(&'a DwarfSections, &DwarfIndex<'a>) -> gimli::Result<T>,
    ) -> Result<T, SymbolizeError> {
        self.0.with_dependent(|sections, index| {
            look_up(sections, index).map_err(|error| unreadable(sections, error))
        })
    }

    pub fn resolve(
        &self,
        address: u64,
        symbols: &SymbolTable,
    ) -> Result<Resolution, SymbolizeError> {
        self.with_index(|sections, index| index.resolve(sections, address, symbols))
    }

    /// Fills `chain` for an address, innermost first. It stays empty if the address has no debug
    /// info. This copies no names, so it is far quicker than [`Self::resolve`].
    pub fn positions(
        &self,
        address: u64,
        chain: &mut Vec<InlineLevel>,
    ) -> Result<(), SymbolizeError> {
        chain.clear();
        self.with_index(|sections, index| index.positions(sections, address, chain))
    }

    /// Visits tables of NUL-terminated strings that hold the name of every function.
    pub fn for_each_string_table(&self, visit: impl FnMut(&[u8])) -> Result<(), SymbolizeError> {
        self.with_index(|sections, index| {
            index.string_tables(sections)?.into_iter().for_each(visit);
            Ok(())
        })
    }
}

fn unreadable(sections: &DwarfSections, error: gimli::Error) -> SymbolizeError {
    sections.file.damaged(format!("its debug info cannot be read: {error}"))
}

/// The parsed debug info of a module, with caches that fill as addresses are looked up.
struct DwarfIndex<'a> {
    dwarf: Arc<Dwarf<'a>>,
    chains: addr2line::Context<DwarfSlice<'a>>,
    /// In file order, for references from one unit to another.
    units: OnceCell<gimli::Result<Vec<DwarfUnit<'a>>>>,
    /// The units of the file that `dwz` shares between modules.
    shared_units: OnceCell<gimli::Result<Vec<DwarfUnit<'a>>>>,
    packages: OnceCell<Vec<Package<'a>>>,
    /// By the address of the unit in memory.
    line_details: RefCell<FxHashMap<usize, LineDetails>>,
    /// A function's GUID and line, by the address of its name in memory.
    declared: RefCell<FxHashMap<usize, (Guid, u32)>>,
    gcc: gcc::GccCaches,
}

impl<'a> DwarfIndex<'a> {
    fn new(dwarf: Dwarf<'a>) -> gimli::Result<Self> {
        let dwarf = Arc::new(dwarf);
        let chains = addr2line::Context::from_arc_dwarf(Arc::clone(&dwarf))?;
        Ok(Self {
            dwarf,
            chains,
            units: OnceCell::new(),
            shared_units: OnceCell::new(),
            packages: OnceCell::new(),
            line_details: RefCell::default(),
            declared: RefCell::default(),
            gcc: gcc::GccCaches::default(),
        })
    }

    fn split_unit(
        &self,
        sections: &'a DwarfSections,
        wanted: &SplitDwarfLoad<DwarfSlice<'a>>,
    ) -> Option<Dwarf<'a>> {
        sections.split_unit(self.packages.get_or_init(|| sections.packages()), wanted)
    }

    /// Finishes a lookup, with any split units that it asks for.
    fn finish_lookup<L>(
        &self,
        sections: &'a DwarfSections,
        mut lookup: LookupResult<L>,
    ) -> L::Output
    where
        L: LookupContinuation<Buf = DwarfSlice<'a>>,
    {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(sections, &load).map(Arc::new));
                }
            }
        }
    }

    /// The unit of an address, and the functions that are inlined there, innermost first.
    fn chain_at(
        &self,
        sections: &'a DwarfSections,
        address: u64,
    ) -> gimli::Result<Option<(UnitRef<'_, 'a>, InlineChain<'_, 'a>)>> {
        let unit = self.finish_lookup(sections, self.chains.find_dwarf_and_unit(address));
        let Some(unit) = unit else { return Ok(None) };
        Ok(Some((unit, self.finish_lookup(sections, self.chains.find_frames(address))?)))
    }

    fn string_tables(&self, sections: &'a DwarfSections) -> gimli::Result<Vec<&'a [u8]>> {
        let strings = |dwarf: &Dwarf<'a>| gimli::Section::reader(&dwarf.debug_str).slice();
        let mut tables = vec![strings(&self.dwarf)];
        tables.extend(self.dwarf.sup().map(strings));
        for unit in self.own_units()? {
            let Some(dwo_id) = unit.dwo_id else { continue };
            let path = dwo_name(unit.unit_ref(&self.dwarf))?;
            let wanted = SplitDwarfLoad {
                dwo_id,
                comp_dir: unit.comp_dir,
                path,
                parent: self.dwarf.clone(),
            };
            tables.extend(self.split_unit(sections, &wanted).as_ref().map(strings));
        }
        // The units of a package share one table.
        tables.dedup_by_key(|table| table.as_ptr());
        Ok(tables)
    }

    fn resolve(
        &self,
        sections: &'a DwarfSections,
        address: u64,
        symbols: &SymbolTable,
    ) -> gimli::Result<Resolution> {
        let Some((unit, chain)) = self.chain_at(sections, address)? else {
            return Ok(Resolution::Unresolved { reason: "no debug info" });
        };
        let resolution = self.resolve_in(unit, chain, address, symbols)?;
        let is_skeleton = unit.dwo_id.is_some() && unit.dwarf.file_type == DwarfFileType::Main;
        // With `-fsplit-dwarf-inlining`, a skeleton describes the functions that inline others.
        let is_described = matches!(&resolution, Resolution::Frames(frames)
            if frames.iter().any(|frame| frame.function_line != 0));
        if is_skeleton && !is_described {
            let name = dwo_name(unit)?.map(|name| name.to_string_lossy().into_owned());
            return Ok(Resolution::MissingSplitFile(name.unwrap_or_default()));
        }
        Ok(resolution)
    }

    fn resolve_in(
        &self,
        unit: UnitRef<'_, 'a>,
        mut chain: InlineChain<'_, 'a>,
        address: u64,
        symbols: &SymbolTable,
    ) -> gimli::Result<Resolution> {
        let mut frames = Vec::new();
        while let Some(frame) = chain.next()? {
            let declaration = match frame.dw_die_offset {
                Some(entry) => self.declaration(unit, entry)?,
                None => Declaration::default(),
            };
            let Some(mut function) = declaration.name() else {
                return Ok(Resolution::Unresolved { reason: "too little debug info" });
            };
            let mut function_line = declaration.line();
            if !declaration.has_linkage_name()
                && let Some(entry) = frame.dw_die_offset
                && let Some(found) = self.gcc_function(unit, entry, symbols)
            {
                function = found.name;
                if function_line == 0 {
                    function_line = found.line.unwrap_or(0);
                }
            }
            let location = frame.location.as_ref();
            let column = match location.and_then(|at| at.column) {
                None if frames.is_empty() => self.column_on_line_zero(unit, address)?,
                column => column.unwrap_or(0),
            };
            frames.push(SourceFrame {
                guid: Guid::of_symbol(profiled_name(&function, function_line)),
                function,
                function_line,
                file: location.and_then(|at| at.file).map(str::to_owned),
                file_md5: None,
                line: location.and_then(|at| at.line).unwrap_or(0),
                column,
            });
        }
        let Some(outermost) = frames.last() else {
            return Ok(Resolution::Unresolved { reason: "no debug info" });
        };
        if let Some(row) = self.folded_row(unit, address, outermost.function_line)? {
            frames[0].file = row.file;
            frames[0].line = row.line;
            frames[0].column = row.column;
        }
        for frame in &mut frames {
            frame.file_md5 = self.file_md5(unit, frame.file.as_deref())?;
        }
        Ok(Resolution::Frames(frames))
    }

    fn positions(
        &self,
        sections: &'a DwarfSections,
        address: u64,
        positions: &mut Vec<InlineLevel>,
    ) -> gimli::Result<()> {
        let Some((unit, mut chain)) = self.chain_at(sections, address)? else { return Ok(()) };
        let mut declared = self.declared.borrow_mut();
        while let Some(frame) = chain.next()? {
            let Some((function, entry)) = frame.function.zip(frame.dw_die_offset) else { break };
            let (function, function_line) = match declared.entry(function.name.as_ptr() as usize) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let line = self.declaration(unit, entry)?.line();
                    let symbol = function.name.to_string_lossy();
                    *new.insert((Guid::of_symbol(profiled_name(&symbol, line)), line))
                }
            };
            let location = frame.location.as_ref();
            positions.push(InlineLevel {
                function,
                function_line,
                line: location.and_then(|at| at.line).unwrap_or(0),
                column: location.and_then(|at| at.column).unwrap_or(0),
            });
        }
        if let Some(outermost) = positions.last()
            && let Some(row) = self.folded_row(unit, address, outermost.function_line)?
        {
            positions[0].line = row.line;
            positions[0].column = row.column;
        }
        Ok(())
    }

    /// The module's own debug info, or that of the file which it shares with other modules.
    fn file(&self, is_shared: bool) -> Option<&Dwarf<'a>> {
        if is_shared { self.dwarf.sup() } else { Some(&self.dwarf) }
    }

    fn own_units(&self) -> gimli::Result<&[DwarfUnit<'a>]> {
        self.units(false)
    }

    fn units(&self, is_shared: bool) -> gimli::Result<&[DwarfUnit<'a>]> {
        let Some(dwarf) = self.file(is_shared) else { return Ok(&[]) };
        let parse = || {
            let mut headers = dwarf.units();
            let mut units = Vec::new();
            while let Some(header) = headers.next()? {
                units.push(dwarf.unit(header)?);
            }
            Ok(units)
        };
        let units = if is_shared { &self.shared_units } else { &self.units };
        units.get_or_init(parse).as_deref().map_err(|error| *error)
    }

    fn entry_at(
        &self,
        offset: DebugInfoOffset,
        is_shared: bool,
    ) -> gimli::Result<Option<(UnitRef<'_, 'a>, UnitOffset)>> {
        let units = self.units(is_shared)?;
        let after = units.partition_point(|unit| unit.header.offset().0 <= offset.0);
        Ok(units[..after].last().and_then(|unit| {
            Some((unit.unit_ref(self.file(is_shared)?), offset.to_unit_offset(&unit.header)?))
        }))
    }
}

fn dwo_name<'a>(skeleton: UnitRef<'_, 'a>) -> gimli::Result<Option<DwarfSlice<'a>>> {
    skeleton.dwo_name()?.map(|name| skeleton.attr_string(name)).transpose()
}
