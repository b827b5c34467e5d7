//! A checked, little-endian cursor that names what it was reading when the bytes ran out.

use std::io::{self, Read, Write};
use std::ops::Range;

use super::error::FormatError;

pub type Result<T> = std::result::Result<T, FormatError>;

#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    /// Where `rest` begins in the file.
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file, offset: 0 }
    }

    /// For bytes that lie `offset` into their file.
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self { rest: bytes, offset }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    fn check(&self, needed: u128, what: &'static str) -> Result<usize> {
        let available = self.rest.len();
        if needed > available as u128 {
            return Err(FormatError::Truncated { what, offset: self.offset, needed, available });
        }
        Ok(needed as usize)
    }

    pub fn bytes(&mut self, len: u64, what: &'static str) -> Result<&'a [u8]> {
        self.array(len, 1, what)
    }

    /// The bytes of `count` items of `item_size` bytes each.
    pub fn array(&mut self, count: u64, item_size: usize, what: &'static str) -> Result<&'a [u8]> {
        let len = self.check(u128::from(count) * item_size as u128, what)?;
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        self.offset += len;
        Ok(taken)
    }

    /// Steps over what [`Self::array`] would return, and gives its place in the file.
    pub fn range(
        &mut self,
        count: u64,
        item_size: usize,
        what: &'static str,
    ) -> Result<Range<usize>> {
        let start = self.offset;
        self.array(count, item_size, what)?;
        Ok(start..self.offset)
    }

    /// Splits off the next `len` bytes as a cursor of their own.
    pub fn section(&mut self, len: u64, what: &'static str) -> Result<Self> {
        let offset = self.offset;
        Ok(Self { rest: self.bytes(len, what)?, offset })
    }

    /// As [`Self::section`], but with fewer bytes if no more are left.
    pub fn up_to(&mut self, len: u64, what: &'static str) -> Result<Self> {
        self.section(len.min(self.rest.len() as u64), what)
    }

    /// As [`Self::section`], and steps over the padding that fills its last word.
    pub fn padded(&mut self, len: u64, what: &'static str) -> Result<Self> {
        let section = self.section(len, what)?;
        self.bytes(len.wrapping_neg() % 8, "the padding")?;
        Ok(section)
    }

    pub fn skip_zeros(&mut self) -> Result<()> {
        let zeros = self.rest.iter().take_while(|byte| **byte == 0).count();
        self.bytes(zeros as u64, "the padding").map(drop)
    }

    /// A cursor that starts `distance` bytes further on.
    pub fn ahead(mut self, distance: u64, what: &'static str) -> Result<Self> {
        self.bytes(distance, what)?;
        Ok(self)
    }

    pub fn u64(&mut self, what: &'static str) -> Result<u64> {
        self.bytes(8, what).map(little_endian)
    }

    pub fn u32(&mut self, what: &'static str) -> Result<u32> {
        self.bytes(4, what).map(|bytes| little_endian(bytes) as u32)
    }

    pub fn uleb(&mut self, what: &'static str) -> Result<u64> {
        let mut rest = self.rest;
        match leb128::read::unsigned(&mut rest) {
            Ok(value) => {
                self.offset += self.rest.len() - rest.len();
                self.rest = rest;
                Ok(value)
            }
            Err(leb128::read::Error::Overflow) => {
                Err(FormatError::damaged(self.offset, format!("{what} does not fit in 64 bits")))
            }
            Err(leb128::read::Error::IoError(_)) => {
                let available = self.rest.len();
                let needed = available as u128 + 1;
                Err(FormatError::Truncated { what, offset: self.offset, needed, available })
            }
        }
    }

    pub fn sleb(&mut self, what: &'static str) -> Result<i64> {
        let start = self.offset;
        // Every byte but the last has its high bit set.
        let length = self.rest.iter().take_while(|byte| **byte >= 0x80).count() + 1;
        leb128::read::signed(&mut self.bytes(length as u64, what)?)
            .map_err(|_| FormatError::damaged(start, format!("{what} does not fit in 64 bits")))
    }

    /// Reads the number of items that follow, and checks that there is room for them.
    pub fn count(&mut self, smallest_item: usize, what: &'static str) -> Result<usize> {
        let count = self.u64(what)?;
        self.check(u128::from(count) * smallest_item as u128, what)?;
        Ok(count as usize)
    }

    /// A count, then that many `u64`.
    pub fn words(&mut self, what: &'static str) -> Result<&'a [[u8; 8]]> {
        let count = self.u64(what)?;
        Ok(self.array(count, 8, what)?.as_chunks().0)
    }
}

/// The value of up to 8 bytes.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

pub fn put_words(out: &mut impl Write, words: impl IntoIterator<Item = u64>) -> io::Result<()> {
    for word in words {
        out.write_all(&word.to_le_bytes())?;
    }
    Ok(())
}

pub fn put_uleb(out: &mut Vec<u8>, value: u64) {
    // Writing to a vector cannot fail.
    let _ = leb128::write::unsigned(out, value);
}

/// Inflates the zlib stream of `compressed` bytes at the cursor, which must give `size` bytes.
pub fn inflate(
    cursor: &mut Cursor<'_>,
    compressed: u64,
    size: u64,
    what: &'static str,
) -> Result<Vec<u8>> {
    let offset = cursor.offset();
    let stream = flate2::bufread::ZlibDecoder::new(cursor.bytes(compressed, what)?);
    FormatError::check_limit("the size of a compressed section", size, super::MAX_BYTES)?;
    let mut plain = Vec::new();
    let problem = match stream.take(size + 1).read_to_end(&mut plain) {
        Ok(found) if found as u64 == size => return Ok(plain),
        Ok(found) if found as u64 > size => {
            format!("inflates to more than the {size} bytes that it claims")
        }
        Ok(found) => format!("inflates to {found} bytes, not the {size} that it claims"),
        Err(error) => format!("cannot be inflated: {error}"),
    };
    Err(FormatError::damaged(offset, format!("{what} {problem}")))
}
