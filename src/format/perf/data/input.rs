//! A stream that knows its position, and tells an early end from a failure.

use std::io::{self, BufRead, BufReader, Read};

use super::Result;
use crate::format::error::FormatError;
use crate::format::text::StreamError;

const BUFFER_BYTES: usize = 256 << 10;

pub struct Input<'a> {
    source: BufReader<&'a mut dyn Read>,
    position: u64,
}

impl<'a> Input<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self { source: BufReader::with_capacity(BUFFER_BYTES, source), position: 0 }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Hands over the next `size` bytes in pieces, and says whether there were that many.
    fn pass(&mut self, mut size: u64, mut take: impl FnMut(&[u8])) -> Result<bool> {
        while size > 0 {
            let buffered = match self.source.fill_buf() {
                Ok([]) => return Ok(false),
                Ok(buffered) => buffered,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(StreamError::Io(error)),
            };
            let length = size.min(buffered.len() as u64);
            take(&buffered[..length as usize]);
            self.source.consume(length as usize);
            self.position += length;
            size -= length;
        }
        Ok(true)
    }

    pub fn append(&mut self, bytes: &mut Vec<u8>, size: usize) -> Result<bool> {
        self.pass(size as u64, |piece| bytes.extend_from_slice(piece))
    }

    pub fn skip(&mut self, size: u64) -> Result<bool> {
        self.pass(size, |_| {})
    }

    /// The next `size` bytes, which belong to this `part` of the file.
    pub fn take(&mut self, size: u64, part: &'static str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.append(&mut bytes, size as usize)? { Ok(bytes) } else { Err(self.cut_within(part)) }
    }

    pub fn cut_within(&self, part: &'static str) -> StreamError {
        FormatError::CutRecording { end: self.position, part }.into()
    }
}
