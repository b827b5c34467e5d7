//! The checksum inside each file of a batch. `fleet_merge.py` writes and checks it too.
//!
//! It lies just before the footer, where Parquet's readers do not look, and covers every other byte
//! of the file. Parquet's own checksums cover only pages, and a list beside the files could not be
//! replaced in one step with `labels.parquet`.

const TAG: &str = "memprof-db crc32 ";
/// The tag and eight hex digits.
const LENGTH: usize = TAG.len() + 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    Wrong,
    Absent,
}

/// A Parquet file ends with its footer, the footer's length, and a magic number.
fn footer_start(file: &[u8]) -> Option<usize> {
    let (rest, _magic) = file.split_last_chunk::<4>()?;
    let (rest, length) = rest.split_last_chunk::<4>()?;
    rest.len().checked_sub(u32::from_le_bytes(*length) as usize)
}

/// The checksum of the bytes before and after it, as a file holds it.
fn text(before: &[u8], after: &[u8]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(before);
    hasher.update(after);
    format!("{TAG}{:08x}", hasher.finalize())
}

/// Returns `None` if this is no Parquet file.
pub fn added_to(file: &[u8]) -> Option<Vec<u8>> {
    let (pages, footer) = file.split_at(footer_start(file)?);
    Some([pages, text(pages, footer).as_bytes(), footer].concat())
}

pub fn check(file: &[u8]) -> Verdict {
    let Some(start) = footer_start(file).and_then(|footer| footer.checked_sub(LENGTH)) else {
        return Verdict::Absent;
    };
    let (pages, rest) = file.split_at(start);
    let (found, footer) = rest.split_at(LENGTH);
    if !found.starts_with(TAG.as_bytes()) {
        Verdict::Absent
    } else if found == text(pages, footer).as_bytes() {
        Verdict::Right
    } else {
        Verdict::Wrong
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flipped_bit_leaves_the_checksum_right() {
        let plain = b"PAR1pagesfooter\x06\0\0\0PAR1";
        assert_eq!(check(plain), Verdict::Absent);
        let file = added_to(plain).unwrap();
        // As zlib computes it.
        assert_eq!(file, b"PAR1pagesmemprof-db crc32 1da89514footer\x06\0\0\0PAR1");
        assert_eq!(check(&file), Verdict::Right);
        for bit in 0..8 * file.len() {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_ne!(check(&flipped), Verdict::Right, "bit {bit}");
        }
    }
}
