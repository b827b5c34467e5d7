//! The registers and the top of the stack that a sample has copied from its thread.

use crate::format::bytes::{Cursor, Result, little_endian};
use crate::format::unwind_tables::cfi::Registers;

const ABI_NONE: u64 = 0;
const ABI_64_BIT: u64 = 2;

// perf's numbers for the registers of x86-64.
const BP: u32 = 6;
const SP: u32 = 7;
const IP: u32 = 8;
/// Those numbers, in the order of DWARF's.
const BY_DWARF_NUMBER: [u32; 16] = [0, 3, 2, 1, 4, 5, BP, SP, 16, 17, 18, 19, 20, 21, 22, 23];
/// x86-64 cannot sample the segment registers that have these bits. Other processors use them.
const FOREIGN_REGISTERS: u64 = 0xf000;

#[derive(Debug)]
pub struct StackCopy<'a> {
    abi: u64,
    /// A bit for each register that has a value.
    mask: u64,
    registers: &'a [[u8; 8]],
    /// From the stack pointer up.
    bytes: &'a [u8],
    /// Whether it fills its room in the sample, so that the stack may go on.
    pub is_full: bool,
}

impl<'a> StackCopy<'a> {
    /// Returns `None` for a thread of the kernel, which has no such state.
    pub fn read(body: &mut Cursor<'a>, mask: u64) -> Result<Option<Self>> {
        const WHAT: &str = "a sample's copy of the stack";
        let abi = body.u64(WHAT)?;
        if abi == ABI_NONE {
            return Ok(None);
        }
        let registers = body.array(mask.count_ones().into(), 8, WHAT)?.as_chunks().0;
        let size = body.u64(WHAT)?;
        let room = body.bytes(size, WHAT)?;
        let used = if size == 0 { 0 } else { body.u64(WHAT)?.min(size) };
        let bytes = &room[..used as usize];
        Ok(Some(Self { abi, mask, registers, bytes, is_full: used == size }))
    }

    fn register(&self, number: u32) -> Option<u64> {
        let bit = 1 << number;
        let index = (self.mask & (bit - 1)).count_ones() as usize;
        (self.mask & bit != 0).then(|| little_endian(&self.registers[index]))
    }

    pub fn dwarf_register(&self, number: u16) -> Option<u64> {
        self.register(*BY_DWARF_NUMBER.get(usize::from(number))?)
    }

    /// `None` unless the program is one of x86-64.
    pub fn innermost_frame(&self) -> Option<Registers> {
        if self.abi != ABI_64_BIT || self.mask & FOREIGN_REGISTERS != 0 {
            return None;
        }
        let bp = self.register(BP).unwrap_or(0);
        Some(Registers { address: self.register(IP)?, sp: self.register(SP)?, bp })
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        let distance = usize::try_from(address.checked_sub(self.register(SP)?)?).ok()?;
        Some(u64::from_le_bytes(*self.bytes.get(distance..)?.first_chunk()?))
    }
}
