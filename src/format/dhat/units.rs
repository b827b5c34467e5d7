//! Converts DHAT's lifetimes and accesses to the units of MemProf, by which clang finds cold blocks.

use super::json::ProgramPoint;

/// valgrind has no clock. This is roughly the speed of a program under MemProf, so the same
/// thresholds apply.
const INSTRUCTIONS_PER_MILLISECOND: u64 = 1_000_000;
const MICROSECONDS_PER_MILLISECOND: u64 = 1000;
/// DHAT counts bytes, and MemProf loads and stores, of which most move a word.
const BYTES_PER_ACCESS: u64 = 8;

/// Sums over the blocks of one stack.
pub struct MemprofUnits {
    pub lifetime_ms: Option<u64>,
    pub accesses: Option<u64>,
    /// In hundredths of an access per byte and second.
    pub density: Option<u64>,
}

impl MemprofUnits {
    pub fn of(amounts: &ProgramPoint, time_unit: &str) -> Self {
        let units_per_millisecond = match time_unit {
            "instrs" => Some(INSTRUCTIONS_PER_MILLISECOND),
            "µs" => Some(MICROSECONDS_PER_MILLISECOND),
            _ => None,
        };
        let lifetime_ms = amounts.lifetimes.zip(units_per_millisecond);
        let lifetime_ms = lifetime_ms.map(|(sum, unit)| sum.saturating_add(unit / 2) / unit);
        let accesses = amounts.accessed_bytes().map(|bytes| bytes.div_ceil(BYTES_PER_ACCESS));
        let density = lifetime_ms.zip(accesses).map(|(lifetime_ms, accesses)| {
            mean_density(amounts, lifetime_ms, accesses).saturating_mul(amounts.blocks)
        });
        Self { lifetime_ms, accesses, density }
    }
}

/// DHAT does not tell a stack's blocks apart, so each is taken for the average one. As in MemProf,
/// the divisions round down, and a block lives at least a millisecond.
fn mean_density(amounts: &ProgramPoint, lifetime_ms: u64, accesses: u64) -> u64 {
    let hundredths_per_byte = accesses.saturating_mul(100) / amounts.bytes.max(1);
    let mean_lifetime_ms = lifetime_ms / amounts.blocks.max(1);
    hundredths_per_byte.saturating_mul(1000) / mean_lifetime_ms.max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seven_blocks_with_half_an_access_per_byte_in_two_seconds() {
        let amounts = ProgramPoint {
            bytes: 7000,
            blocks: 7,
            lifetimes: Some(7 * 2_000_000_000),
            read_bytes: Some(8 * 3000),
            written_bytes: Some(8 * 500),
            ..ProgramPoint::default()
        };
        assert_eq!(MemprofUnits::of(&amounts, "instrs").density, Some(7 * 25));
    }
}
