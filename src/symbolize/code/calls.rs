//! Lists the calls of a binary's functions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use iced_x86::{FlowControl, Instruction};
use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationTarget,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Code;
use crate::error::Result;
use crate::model::code::calls::{self, BuildCalls, CallLists};
use crate::model::heap::run::RunFacts;
use crate::model::ids::{BuildId, Guid};
use crate::names::symbol::before_optimization;
use crate::symbolize::dwarf::DebugInfo;
use crate::symbolize::elf::ParsedElf;
use crate::symbolize::symbols::{FunctionSymbol, SymbolTable};
use crate::symbolize::{OpenModule, SymbolizeError, Symbolizer};

const PARTS_PER_THREAD: usize = 2;

/// The size of an entry of the procedure linkage table.
const STUB_BYTES: u64 = 16;

/// What a call, or a jump out of its function, reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Callee<'a> {
    Named(&'a str),
    Indirect,
}

/// Tells which function each call reaches.
struct CallFinder<'a> {
    code: Code<'a>,
    /// What the loader puts into each slot of the global offset table.
    slots: FxHashMap<u64, &'a str>,
}

impl<'a> CallFinder<'a> {
    /// `None` for another architecture than x86-64.
    fn new(file: &ParsedElf<'a>, symbols: &'a SymbolTable) -> Option<Self> {
        Some(Self { code: Code::new(file, symbols)?, slots: slots(file, symbols) })
    }

    /// Each call of a function by its address. Jumps count too, since plain builds have tail calls.
    fn calls(&self, function: &FunctionSymbol) -> impl Iterator<Item = (u64, Callee<'a>)> {
        self.code.instructions(function.start, function.size).filter_map(|instruction| {
            let target = instruction.near_branch_target();
            let callee = match instruction.flow_control() {
                FlowControl::IndirectCall | FlowControl::IndirectBranch => {
                    self.through_slot(&instruction).map_or(Callee::Indirect, Callee::Named)
                }
                FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch
                    if target.wrapping_sub(function.start) < function.size =>
                {
                    return None;
                }
                FlowControl::Call
                | FlowControl::UnconditionalBranch
                | FlowControl::ConditionalBranch => Callee::Named(self.name_at(target)?),
                _ => return None,
            };
            Some((instruction.ip(), callee))
        })
    }

    /// The function in the slot that an indirect call or jump reads.
    fn through_slot(&self, instruction: &Instruction) -> Option<&'a str> {
        if !instruction.is_ip_rel_memory_operand() {
            return None;
        }
        self.slots.get(&instruction.ip_rel_memory_address()).copied()
    }

    /// A stub of the procedure linkage table counts as its target.
    fn name_at(&self, address: u64) -> Option<&'a str> {
        match self.code.symbols.at(address) {
            Some(symbol) => Some(symbol.name.trim_end_matches("$plt")),
            None => self
                .code
                .instructions(address, STUB_BYTES)
                .find_map(|instruction| self.through_slot(&instruction)),
        }
    }
}

/// The name of what the loader puts into each slot, by the slot's address.
fn slots<'a>(file: &ParsedElf<'a>, symbols: &'a SymbolTable) -> FxHashMap<u64, &'a str> {
    let offset_table: Range<u64> = match file.section_by_name(".got") {
        Some(section) => section.address()..section.address().saturating_add(section.size()),
        None => 0..0,
    };
    let name_in = |slot: u64, relocation: Relocation| match relocation.target() {
        RelocationTarget::Symbol(index) => {
            file.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()
        }
        _ if offset_table.contains(&slot) => Some(&*symbols.at(relocation.addend() as u64)?.name),
        // Outside the table, such a relocation only initializes a variable, which may change later.
        _ => None,
    };
    let relocations = file.dynamic_relocations().into_iter().flatten();
    relocations.filter_map(|(slot, relocation)| Some((slot, name_in(slot, relocation)?))).collect()
}

/// Adds the calls of `functions` to `lists`.
fn scan<'a>(
    finder: &CallFinder<'_>,
    debug_info: &DebugInfo,
    functions: impl Iterator<Item = &'a FunctionSymbol>,
    lists: &mut CallLists,
) -> std::result::Result<(), SymbolizeError> {
    // The cache is keyed by each name's pointer, so that a name is hashed only once.
    let mut callees = FxHashMap::default();
    let mut chain = Vec::new();
    for (address, callee) in functions.flat_map(|function| finder.calls(function)) {
        let callee = match callee {
            Callee::Named(symbol) => *callees
                .entry(symbol.as_ptr())
                .or_insert_with(|| calls::callee(before_optimization(symbol))),
            Callee::Indirect => Some(calls::INDIRECT),
        };
        debug_info.positions(address, &mut chain)?;
        lists.add_call(callee, chain.iter().copied());
    }
    Ok(())
}

impl OpenModule {
    /// Adds to `calls` those of the functions that hold a resolved address. Their code includes the
    /// calls of their inlinees, so the rest of the binary need not be read.
    fn scan_profiled(&mut self) -> Option<()> {
        let symbols = self.symbols.get_or_init(|| SymbolTable::of(&self.files));
        let mut functions: Vec<&FunctionSymbol> =
            self.resolutions.keys().filter_map(|address| symbols.at(*address)).collect();
        functions.retain(|function| self.scanned.insert(function.start));
        functions.sort_unstable_by_key(|function| function.start);
        if functions.is_empty() {
            return None;
        }
        let file = self.code_file()?.clone();
        let finder = CallFinder::new(&file.parse().ok()?, symbols)?;
        let scan_share = |debug_info: &DebugInfo, functions: &[&FunctionSymbol]| {
            let mut lists = CallLists::default();
            // The calls before any damage to the debug info are still of use.
            let _ = scan(&finder, debug_info, functions.iter().copied(), &mut lists);
            Ok(lists)
        };
        let shares = self.debug_info.as_mut()?;
        for lists in shares.map(&functions, |function| function.start, scan_share).ok()? {
            self.calls.merge(lists);
        }
        Some(())
    }

    /// Adds the line offsets at which these functions have code of their own, or inlined calls.
    fn add_code_lines(&mut self, lines: &mut BTreeMap<Guid, BTreeSet<u32>>) -> Option<()> {
        self.load_debug_info(&[]).ok()?;
        let code = self.code()?;
        let mut chain = Vec::new();
        for symbol in self.symbols().all() {
            let Some(lines) = lines.get_mut(&Guid::of_origin(&symbol.name)) else { continue };
            let debug_info = self.debug_info.as_ref()?.for_address(symbol.start);
            for instruction in code.instructions(symbol.start, symbol.size) {
                debug_info.positions(instruction.ip(), &mut chain).ok()?;
                if let Some(outermost) = chain.last() {
                    let (line_offset, _column) = outermost.place();
                    lines.insert(line_offset);
                }
            }
        }
        Some(())
    }

    fn scan_all(&self, id: &BuildId) -> std::result::Result<CallLists, SymbolizeError> {
        if !self.has_debug_info() {
            return Err(self.stripped(id, None));
        }
        let path = &self.files[0].path;
        let symbols = self.symbols();
        let file = self.code_file().ok_or_else(|| SymbolizeError::NoCode(path.clone()))?;
        let parsed = file.parse()?;
        let finder = CallFinder::new(&parsed, symbols)
            .ok_or_else(|| SymbolizeError::architecture(path, &parsed))?;
        let parts = self.parts(symbols.all(), PARTS_PER_THREAD * rayon::current_num_threads());
        let scanned = parts.map(|(functions, debug_info)| {
            let mut lists = CallLists::default();
            scan(&finder, &debug_info?, functions.iter(), &mut lists).map(|()| lists)
        });
        let mut all = CallLists::default();
        for lists in scanned.collect::<Vec<_>>() {
            all.merge(lists?);
        }
        // A function without calls gets an empty list, or undrift would take it for vanished.
        for symbol in symbols.all() {
            all.0.entry(Guid::of_origin(&symbol.name)).or_default();
        }
        Ok(all)
    }
}

/// The builds of a run's own code, and the functions in its stacks.
pub struct Profiled {
    builds: Vec<BuildId>,
    functions: Vec<Guid>,
}

impl Profiled {
    pub fn of(facts: &RunFacts) -> Self {
        let own = facts.modules.iter().filter(|module| module.is_own);
        Self {
            builds: own.map(|module| module.build_id.clone()).collect(),
            functions: facts.functions.keys().copied().collect(),
        }
    }
}

impl Symbolizer {
    /// The call lists of a run's functions. A build whose code is not at hand has none.
    pub fn profiled_calls(&mut self, profiled: Profiled) -> BuildCalls {
        let mut builds = BuildCalls::new();
        for id in profiled.builds {
            let Some(module) = self.modules.get_mut(&id) else { continue };
            module.scan_profiled();
            let list_of =
                |function: &Guid| Some((*function, module.calls.0.get(function)?.clone()));
            builds.push((id, profiled.functions.iter().filter_map(list_of).collect()));
        }
        builds
    }

    /// The line offsets that have code in these functions of the named binaries, as far as known.
    pub fn code_lines(&mut self, functions: BTreeSet<Guid>) -> BTreeMap<Guid, BTreeSet<u32>> {
        if functions.is_empty() {
            return BTreeMap::new();
        }
        let mut lines = functions.into_iter().map(|function| (function, BTreeSet::new())).collect();
        for module in self.modules.values_mut().filter(|module| module.is_named) {
            module.add_code_lines(&mut lines);
        }
        lines
    }

    /// Every call of the named binaries, and their build ids.
    pub fn all_calls(&mut self) -> Result<(CallLists, Vec<BuildId>)> {
        let builds = self.find_named();
        let any_has_debug_info = builds.iter().any(|id| self.modules[id].has_debug_info());
        let mut all = CallLists::default();
        for (id, module) in &self.modules {
            // A stripped binary is passed over, unless all are stripped. Then its scan fails.
            if builds.contains(id) && (module.has_debug_info() || !any_has_debug_info) {
                all.merge(module.scan_all(id)?);
            }
        }
        Ok((all, builds))
    }
}
