//! The numbers that LLVM packs into a DWARF discriminator.
//!
//! From the lowest bit up, it holds a base and a duplication factor, each a field of 1, 7 or 14
//! bits. A build with pseudo-probes puts a probe there instead.

use crate::model::code::program::Program;
use crate::model::sample::Location;

/// A field with this bit set has no other bits, and its value is 0.
const IS_ZERO: u32 = 1;
/// Set in a field of 14 bits, between the 5 low bits of its value and the 7 high ones.
const IS_WIDE: u32 = 1 << 6;
const LOW_BITS: u32 = 0x1F;
const HIGH_BITS: u32 = 0xFE0;

/// The low bits of a discriminator that holds a probe.
const PROBE_MARK: u32 = 0b111;
/// Set if the probe's index has left 3 of its 16 bits to the base.
const PROBE_HAS_BASE: u32 = 1 << 28;

#[derive(Debug, PartialEq, Eq)]
struct Unpacked {
    /// The discriminator as a profile has it.
    base: u32,
    /// How many copies of the line the optimizer made into one, as when it unrolls a loop.
    duplication: u32,
}

/// A location of the debug info as a line-based profile has it, and its duplication factor.
pub fn in_profile(location: Location, program: &Program) -> (Location, u32) {
    if program.is_flow_sensitive {
        return (location, 1);
    }
    let unpacked = unpack(location.discriminator);
    (Location { discriminator: unpacked.base, ..location }, unpacked.duplication)
}

/// The index of the probe in a call's discriminator.
pub fn probe_index(packed: u32) -> u32 {
    (packed >> 3) & if packed & PROBE_HAS_BASE != 0 { 0x1FFF } else { 0xFFFF }
}

fn unpack(packed: u32) -> Unpacked {
    let is_probe = packed & PROBE_MARK == PROBE_MARK && packed > PROBE_MARK;
    if is_probe {
        let has_base = packed & PROBE_HAS_BASE != 0;
        let base = if has_base { (packed >> 16) & 0b111 } else { (packed >> 3) & 0xFFFF };
        return Unpacked { base, duplication: 1 };
    }
    let (base, rest) = split_field(packed);
    let (duplication, _) = split_field(rest);
    Unpacked { base, duplication: duplication.max(1) }
}

/// The value of the lowest field, and the bits above that field.
fn split_field(bits: u32) -> (u32, u32) {
    let low = (bits >> 1) & LOW_BITS;
    if bits & IS_ZERO != 0 {
        (0, bits >> 1)
    } else if bits & IS_WIDE != 0 {
        (((bits >> 2) & HIGH_BITS) | low, bits >> 14)
    } else {
        (low, bits >> 7)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discriminators_unpack() {
        for (packed, base, duplication) in [(0, 0, 1), (2, 1, 1), (33, 0, 8), (516, 2, 2)] {
            assert_eq!(unpack(packed), Unpacked { base, duplication });
        }
    }
}
