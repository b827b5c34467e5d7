//! The x86-64 instructions of a binary, and whom its calls reach.

pub mod calls;
pub mod program;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SectionKind,
};
use rustc_hash::FxHashMap;

use super::elf::Parsed;
use super::symbols::{Symbol, SymbolTable};

/// What a call, or a jump out of its function, reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Named(&'a str),
    Indirect,
}

pub struct Code<'a> {
    /// The executable sections, each with its name and address.
    pub sections: Vec<(&'a str, u64, &'a [u8])>,
    /// What the loader puts into each slot of the global offset table.
    slots: FxHashMap<u64, &'a str>,
    symbols: &'a SymbolTable,
}

impl<'a> Code<'a> {
    /// `None` for another architecture.
    pub fn new(file: &Parsed<'a>, symbols: &'a SymbolTable) -> Option<Self> {
        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let sections = code
            .filter_map(|section| {
                Some((section.name().ok()?, section.address(), section.data().ok()?))
            })
            .collect();
        let table = file
            .section_by_name(".got")
            .map(|got| got.address()..got.address().saturating_add(got.size()));
        let slots =
            file.dynamic_relocations().into_iter().flatten().filter_map(|(slot, relocation)| {
                let name = match relocation.target() {
                    RelocationTarget::Symbol(index) => {
                        file.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?
                    }
                    // Elsewhere that would be a variable's first value.
                    _ => {
                        &symbols
                            .at(relocation.addend() as u64)
                            .filter(|_| table.as_ref().is_some_and(|table| table.contains(&slot)))?
                            .name
                    }
                };
                Some((slot, name))
            });
        (file.architecture() == Architecture::X86_64).then(|| Self {
            sections,
            slots: slots.collect(),
            symbols,
        })
    }

    /// From `start`, for at most `size` bytes.
    pub fn instructions(
        &self,
        start: u64,
        size: u64,
    ) -> impl Iterator<Item = Instruction> + use<'a> {
        let within = |(_, address, bytes): &(_, u64, &'a [u8])| {
            bytes.get(start.checked_sub(*address)? as usize..).filter(|rest| !rest.is_empty())
        };
        let rest = self.sections.iter().find_map(within).unwrap_or_default();
        Decoder::with_ip(64, &rest[..rest.len().min(size as usize)], start, DecoderOptions::NONE)
            .into_iter()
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

    fn through_slot(&self, instruction: &Instruction) -> Option<&'a str> {
        self.slots
            .get(
                &instruction
                    .is_ip_rel_memory_operand()
                    .then(|| instruction.ip_rel_memory_address())?,
            )
            .copied()
    }

    /// A stub of the procedure linkage table counts as its target.
    fn name_at(&self, address: u64) -> Option<&'a str> {
        match self.symbols.at(address) {
            Some(symbol) => Some(symbol.name.trim_end_matches("$plt")),
            None => self
                .instructions(address, 16)
                .find_map(|instruction| self.through_slot(&instruction)),
        }
    }
}
