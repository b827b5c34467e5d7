//! Millions of lookups hit a few thousand addresses, so a plain cache answers nearly all.

/// The cache has a slot for each value of this many bits of a hash.
const BITS: u32 = 15;
/// 2^64 divided by the golden ratio. A product with it has well mixed high bits.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Identifies the mappings by which an address was translated. A cached answer holds only for
/// those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MappingState {
    /// How many events came before, each of which may have changed the mappings.
    pub events: u64,
    pub process: Option<i64>,
}

/// Remembers the trace's index of a frame by its address, or that of a branch by its two addresses.
pub struct AddressCache(Vec<Option<CacheSlot>>);

#[derive(Clone, Copy)]
struct CacheSlot {
    state: MappingState,
    addresses: (u64, u64),
    index: u32,
}

impl Default for AddressCache {
    fn default() -> Self {
        Self(vec![None; 1 << BITS])
    }
}

impl AddressCache {
    /// Calls `find` only if the answer is not in the cache.
    #[inline]
    pub fn get(
        &mut self,
        state: MappingState,
        addresses: (u64, u64),
        find: impl FnOnce() -> usize,
    ) -> u32 {
        let (first, second) = addresses;
        let hash = (first ^ second.rotate_left(24)).wrapping_mul(MULTIPLIER);
        let slot = &mut self.0[(hash >> (u64::BITS - BITS)) as usize];
        if let Some(known) = slot
            && known.state == state
            && known.addresses == addresses
        {
            return known.index;
        }
        let index = find() as u32;
        *slot = Some(CacheSlot { state, addresses, index });
        index
    }
}
