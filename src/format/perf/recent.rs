//! Millions of lookups hit a few thousand addresses, so a plain cache answers nearly all.

const BITS: u32 = 15;

/// Tells apart the mappings that an address can be meant for: after how many events, and whose.
pub type Space = (u64, Option<i64>);

/// The index that a trace has for one address, or for a pair.
pub struct Recent(Vec<Option<Entry>>);

type Entry = (Space, (u64, u64), u32);

impl Default for Recent {
    fn default() -> Self {
        Self(vec![None; 1 << BITS])
    }
}

impl Recent {
    #[inline]
    pub fn get(
        &mut self,
        space: Space,
        addresses: (u64, u64),
        find: impl FnOnce() -> usize,
    ) -> u32 {
        let mixed = (addresses.0 ^ addresses.1.rotate_left(24)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        match &mut self.0[(mixed >> (64 - BITS)) as usize] {
            Some((known_space, known, index)) if (*known_space, *known) == (space, addresses) => {
                *index
            }
            slot => slot.insert((space, addresses, find() as u32)).2,
        }
    }
}
