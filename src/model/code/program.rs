//! A disassembled binary, for following perf's branch records: its instructions and functions.

use std::ops::Range;

use super::probes::Probes;
use crate::model::ids::Guid;
use crate::model::sample::Names;
use crate::model::sample::run::FirstLines;

/// The position of an instruction in [`Program::instructions`].
pub type InstructionIndex = u32;

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Straight,
    Conditional,
    Jump,
    IndirectJump,
    Call,
    Return,
}

impl Flow {
    /// Whether execution never falls through to the next instruction. As in LLVM, this is false for
    /// an indirect jump.
    pub fn ends_range(self) -> bool {
        matches!(self, Self::Jump | Self::Call | Self::Return)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub address: u64,
    pub size: u8,
    pub flow: Flow,
    /// The distance from its address to its direct target, or 0 if it has none.
    pub displacement: i32,
}

impl Instruction {
    pub fn target(&self) -> Option<u64> {
        (self.displacement != 0).then(|| self.address.wrapping_add_signed(self.displacement.into()))
    }
}

/// A contiguous range of a function's code. A function that the compiler split has several.
#[derive(Clone, Debug)]
pub struct FunctionPart {
    pub addresses: Range<u64>,
    pub function: Guid,
    /// The function that a branch to its start calls. `None` for a split-off part such as `f.cold`.
    pub callee: Option<Guid>,
    /// With probes, the other names that its symbols give it. Its probes may be under any of them.
    pub aliases: Vec<Guid>,
    /// How many entries of the debug info cover it. There can be several, since GNU ld points the
    /// entries of discarded duplicates at the copy that it keeps.
    pub descriptions: u32,
}

#[derive(Debug, Default)]
pub struct Program {
    /// In ascending order.
    pub instructions: Vec<Instruction>,
    /// In ascending order of address. No two have the same start.
    pub parts: Vec<FunctionPart>,
    /// The linker's stubs, which count as outside the program.
    pub stubs: Vec<Range<u64>>,
    pub names: Names,
    /// The first line of each function whose frames have been looked up.
    pub first_lines: FirstLines,
    pub probes: Option<Probes>,
    /// Whether discriminators are plain numbers, and not packed fields.
    pub is_flow_sensitive: bool,
}

impl Program {
    pub fn at(&self, index: InstructionIndex) -> &Instruction {
        &self.instructions[index as usize]
    }

    pub fn find(&self, address: u64) -> Option<InstructionIndex> {
        let found =
            self.instructions.binary_search_by_key(&address, |instruction| instruction.address);
        found.ok().map(|index| index as InstructionIndex)
    }

    pub fn within(&self, addresses: &Range<u64>) -> Range<InstructionIndex> {
        let first = |address| {
            self.instructions.partition_point(|instruction| instruction.address < address)
                as InstructionIndex
        };
        first(addresses.start)..first(addresses.end)
    }

    pub fn call_before(&self, index: InstructionIndex) -> Option<InstructionIndex> {
        index.checked_sub(1).filter(|before| self.at(*before).flow == Flow::Call)
    }

    /// The call that returns to an address. Some unwinders give one of the call's own bytes instead.
    pub fn call_ending_at(&self, address: u64) -> Option<InstructionIndex> {
        let after = self.instructions.partition_point(|instruction| instruction.address < address);
        self.call_before(after as InstructionIndex)
            .filter(|call| address - self.at(*call).address <= self.at(*call).size.into())
    }

    pub fn part_of(&self, index: InstructionIndex) -> Option<&FunctionPart> {
        let address = self.at(index).address;
        let after = self.parts.partition_point(|part| part.addresses.start <= address);
        self.parts[..after].last().filter(|part| part.addresses.contains(&address))
    }

    pub fn function_of(&self, index: InstructionIndex) -> Option<Guid> {
        self.part_of(index).map(|part| part.function)
    }

    /// The function that a branch to this instruction enters.
    pub fn callee(&self, target: InstructionIndex) -> Option<Guid> {
        self.part_starting_at(target)?.callee
    }

    fn part_starting_at(&self, index: InstructionIndex) -> Option<&FunctionPart> {
        self.part_of(index).filter(|part| part.addresses.start == self.at(index).address)
    }

    /// Whether a call goes straight to the function that it is in.
    pub fn is_recursive(&self, call: InstructionIndex) -> bool {
        let target = self.at(call).target().and_then(|target| self.find(target));
        let callee = target.and_then(|target| self.function_of(target));
        callee.is_some() && callee == self.function_of(call)
    }

    /// Whether the frame pointer may still, or again, be the caller's. A stack that is sampled here
    /// skips a frame.
    pub fn is_in_prologue_or_epilogue(&self, index: InstructionIndex) -> bool {
        let returns = |index: InstructionIndex| {
            self.instructions.get(index as usize).is_some_and(|next| next.flow == Flow::Return)
        };
        let starts = |index: InstructionIndex| self.part_starting_at(index).is_some();
        returns(index)
            || returns(index + 1)
            || starts(index)
            || index.checked_sub(1).is_some_and(starts)
    }
}
