//! The x86-64 instructions of a binary, and whom its calls reach.

pub mod calls;
pub mod program;

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation,
    RelocationTarget, SectionKind,
};
use rustc_hash::FxHashMap;

use super::elf::ParsedElf;
use super::symbols::{Symbol, SymbolTable};

/// The size of an entry of the procedure linkage table.
const STUB_BYTES: u64 = 16;

/// The sizes of an x86-64 call without redundant prefixes, in bytes. The commonest come first.
const CALL_SIZES: [u64; 7] = [5, 2, 3, 6, 7, 4, 8];

/// What a call, or a jump out of its function, reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Named(&'a str),
    Indirect,
}

/// An executable section.
pub struct CodeSection<'a> {
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
}

impl CodeSection<'_> {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes.len() as u64)
    }

    pub fn holds_stubs(&self) -> bool {
        self.name.starts_with(".plt") || self.name == ".iplt"
    }
}

pub struct Code<'a> {
    pub sections: Vec<CodeSection<'a>>,
    /// What the loader puts into each slot of the global offset table.
    slots: FxHashMap<u64, &'a str>,
    symbols: &'a SymbolTable,
}

impl<'a> Code<'a> {
    /// `None` for another architecture.
    pub fn new(file: &ParsedElf<'a>, symbols: &'a SymbolTable) -> Option<Self> {
        if file.architecture() != Architecture::X86_64 {
            return None;
        }
        let mut sections = Vec::new();
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            if let Ok(name) = section.name()
                && let Ok(bytes) = section.data()
            {
                sections.push(CodeSection { name, address: section.address(), bytes });
            }
        }
        Some(Self { sections, slots: slots(file, symbols), symbols })
    }

    /// Decodes from `start`, for at most `size` bytes.
    pub fn instructions(
        &self,
        start: u64,
        size: u64,
    ) -> impl Iterator<Item = Instruction> + use<'a> {
        let from_start = |section: &CodeSection<'a>| {
            let offset = start.checked_sub(section.address)? as usize;
            section.bytes.get(offset..).filter(|rest| !rest.is_empty())
        };
        let rest = self.sections.iter().find_map(from_start).unwrap_or_default();
        let bytes = &rest[..rest.len().min(size as usize)];
        Decoder::with_ip(u64::BITS, bytes, start, DecoderOptions::NONE).into_iter()
    }

    /// Each call of a function by its address. Jumps count too, since plain builds have tail calls.
    pub fn calls(&self, function: &Symbol) -> impl Iterator<Item = (u64, Callee<'a>)> {
        self.instructions(function.start, function.size).filter_map(|instruction| {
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

    /// Decodes from the start of the function, if the address is in one.
    pub fn is_last_byte_of_call(&self, address: u64) -> bool {
        let Some(function) = self.symbols.at(address) else { return self.may_end_call(address) };
        let end = address.wrapping_add(1);
        let mut instructions = self.instructions(function.start, end.wrapping_sub(function.start));
        instructions.any(|instruction| is_call_up_to(instruction, end))
    }

    /// Tries a call of every size, so it need not know where instructions begin.
    pub fn may_end_call(&self, address: u64) -> bool {
        let end = address.wrapping_add(1);
        let of_size = |size: u64| self.instructions(end.wrapping_sub(size), size).next();
        CALL_SIZES
            .into_iter()
            .filter_map(of_size)
            .any(|instruction| is_call_up_to(instruction, end))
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
        match self.symbols.at(address) {
            Some(symbol) => Some(symbol.name.trim_end_matches("$plt")),
            None => self
                .instructions(address, STUB_BYTES)
                .find_map(|instruction| self.through_slot(&instruction)),
        }
    }
}

fn is_call_up_to(instruction: Instruction, end: u64) -> bool {
    instruction.next_ip() == end
        && matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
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
