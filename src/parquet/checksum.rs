//! The checksum inside each Parquet file of a folder. The Spark job writes and checks it too.
//!
//! The checksum lies just before the footer, where Parquet's readers do not look, and covers every
//! other byte of the file. Parquet's own checksums would cover only the pages.

const TAG: &str = "memprof-db crc32 ";
/// The tag and eight hex digits.
const LENGTH: usize = TAG.len() + 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChecksumStatus {
    Valid,
    Invalid,
    Absent,
}

/// A Parquet file ends with its footer, the footer's length, and a magic number.
fn footer_start(file: &[u8]) -> Option<usize> {
    let (rest, _magic) = file.split_last_chunk::<4>()?;
    let (rest, length) = rest.split_last_chunk::<4>()?;
    rest.len().checked_sub(u32::from_le_bytes(*length) as usize)
}

/// The text that a file holds between the bytes `before` and `after`: the tag and their CRC-32.
fn text(before: &[u8], after: &[u8]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(before);
    hasher.update(after);
    format!("{TAG}{:08x}", hasher.finalize())
}

/// A copy of the file with a checksum in it, or `None` if it has no Parquet footer.
pub fn added_to(file: &[u8]) -> Option<Vec<u8>> {
    let (pages, footer) = file.split_at(footer_start(file)?);
    Some([pages, text(pages, footer).as_bytes(), footer].concat())
}

pub fn check(file: &[u8]) -> ChecksumStatus {
    let Some(start) = footer_start(file).and_then(|footer| footer.checked_sub(LENGTH)) else {
        return ChecksumStatus::Absent;
    };
    let (pages, rest) = file.split_at(start);
    let (found, footer) = rest.split_at(LENGTH);
    if !found.starts_with(TAG.as_bytes()) {
        ChecksumStatus::Absent
    } else if found == text(pages, footer).as_bytes() {
        ChecksumStatus::Valid
    } else {
        ChecksumStatus::Invalid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flipped_bit_leaves_the_checksum_right() {
        let plain = b"PAR1pagesfooter\x06\0\0\0PAR1";
        assert_eq!(check(plain), ChecksumStatus::Absent);
        let file = added_to(plain).unwrap();
        // As zlib computes it.
        assert_eq!(file, b"PAR1pagesmemprof-db crc32 1da89514footer\x06\0\0\0PAR1");
        assert_eq!(check(&file), ChecksumStatus::Valid);
        for bit in 0..8 * file.len() {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_ne!(check(&flipped), ChecksumStatus::Valid, "bit {bit}");
        }
    }
}
