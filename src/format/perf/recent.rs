//! Millions of lookups hit a few thousand addresses, so a plain cache answers nearly all.

/// The cache has a slot for each value of this many bits of a hash.
const BITS: u32 = 15;
/// 2^64 divided by the golden ratio. A product with it has well mixed high bits.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Tells apart the mappings that an address can be meant for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Space {
    /// How many events came before, each of which may have changed the mappings.
    pub events: u64,
    pub process: Option<i64>,
}

/// The index that a trace has for one address, or for a pair.
pub struct Recent(Vec<Option<Entry>>);

#[derive(Clone, Copy)]
struct Entry {
    space: Space,
    addresses: (u64, u64),
    index: u32,
}

impl Default for Recent {
    fn default() -> Self {
        Self(vec![None; 1 << BITS])
    }
}

impl Recent {
    /// Calls `find` only if the answer is not in the cache.
    #[inline]
    pub fn get(
        &mut self,
        space: Space,
        addresses: (u64, u64),
        find: impl FnOnce() -> usize,
    ) -> u32 {
        let (first, second) = addresses;
        let hash = (first ^ second.rotate_left(24)).wrapping_mul(MULTIPLIER);
        let slot = &mut self.0[(hash >> (u64::BITS - BITS)) as usize];
        if let Some(known) = slot
            && known.space == space
            && known.addresses == addresses
        {
            return known.index;
        }
        let index = find() as u32;
        *slot = Some(Entry { space, addresses, index });
        index
    }
}
