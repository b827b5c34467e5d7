//! The x86-64 instructions of a binary.

pub mod calls;
pub mod program;

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use object::{Architecture, Object, ObjectSection, SectionKind};

use super::elf::ParsedElf;
use super::symbols::SymbolTable;

/// The sizes of an x86-64 call without redundant prefixes, in bytes. The commonest come first.
const CALL_SIZES: [u64; 7] = [5, 2, 3, 6, 7, 4, 8];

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
        Some(Self { sections, symbols })
    }

    /// At most `size` bytes from `start`.
    fn bytes(&self, start: u64, size: u64) -> &'a [u8] {
        let from_start = |section: &CodeSection<'a>| {
            let offset = start.checked_sub(section.address)? as usize;
            section.bytes.get(offset..).filter(|rest| !rest.is_empty())
        };
        let rest = self.sections.iter().find_map(from_start).unwrap_or_default();
        &rest[..rest.len().min(size as usize)]
    }

    /// Decodes from `start`, for at most `size` bytes.
    pub fn instructions(
        &self,
        start: u64,
        size: u64,
    ) -> impl Iterator<Item = Instruction> + use<'a> {
        Decoder::with_ip(u64::BITS, self.bytes(start, size), start, DecoderOptions::NONE)
            .into_iter()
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
        CALL_SIZES.into_iter().any(|size| {
            let start = end.wrapping_sub(size);
            has_call_opcode(self.bytes(start, size))
                && self.instructions(start, size).next().is_some_and(|it| is_call_up_to(it, end))
        })
    }
}

/// Whether an instruction may be a call or a system call. This is far cheaper than decoding it, and
/// the search for a large library's load address asks about millions of random bytes.
fn has_call_opcode(instruction: &[u8]) -> bool {
    let is_prefix = |byte: u8| matches!(byte, 0x26 | 0x2E | 0x36 | 0x3E | 0x40..=0x4F | 0x64..=0x67 | 0xF0 | 0xF2 | 0xF3);
    matches!(instruction.iter().find(|byte| !is_prefix(**byte)), Some(0xE8 | 0xFF | 0x0F))
}

fn is_call_up_to(instruction: Instruction, end: u64) -> bool {
    instruction.next_ip() == end
        && matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_decodes_as_a_call_has_a_call_opcode() {
        let mut random = fastrand::Rng::with_seed(24);
        let mut calls = 0;
        for _ in 0..100_000 {
            let bytes = random.u64(..).to_le_bytes();
            let instruction = Decoder::new(u64::BITS, &bytes, DecoderOptions::NONE).decode();
            if is_call_up_to(instruction, instruction.next_ip()) {
                assert!(has_call_opcode(&bytes), "{bytes:02x?}");
                calls += 1;
            }
        }
        // One byte in 256 is the opcode of a direct call.
        assert!(calls > 300);
    }
}
