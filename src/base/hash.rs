//! Hashes of 64 bits.

/// The hash behind frame, stack and context ids.
pub fn short_blake3(bytes: &[u8]) -> u64 {
    leading_u64(blake3::hash(bytes).as_bytes())
}

/// The same hash of a text, as 16 hex digits.
pub fn short_blake3_hex(text: &str) -> String {
    format!("{:016x}", short_blake3(text.as_bytes()))
}

/// The first eight bytes of a digest, little-endian.
pub fn leading_u64(digest: &[u8]) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|i| digest[i]))
}
