//! The records of `perf record -z`. They hold pieces of one zstd stream, which holds more records.

use zstd::stream::raw::{Decoder, Operation};

use super::records::Header;
use crate::format::bytes::Result;
use crate::format::error::FormatError;

/// How much is unpacked at a time.
const STEP_BYTES: usize = 128 << 10;

pub struct Unpacker {
    decoder: Decoder<'static>,
    step: Vec<u8>,
    /// What has been unpacked and not handed over. A record can go on in the next piece.
    pending: Vec<u8>,
}

fn unreadable(offset: usize, error: &std::io::Error) -> FormatError {
    FormatError::damaged(offset, format!("the compressed records cannot be unpacked: {error}"))
}

impl Unpacker {
    pub fn new(offset: usize) -> Result<Self> {
        let decoder = Decoder::new().map_err(|error| unreadable(offset, &error))?;
        Ok(Self { decoder, step: vec![0; STEP_BYTES], pending: Vec::new() })
    }

    /// Hands over each record that `piece` completes.
    pub fn unpack(
        &mut self,
        mut piece: &[u8],
        offset: usize,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        loop {
            let status = self.decoder.run_on_buffers(piece, &mut self.step);
            let status = status.map_err(|error| unreadable(offset, &error))?;
            piece = &piece[status.bytes_read..];
            self.pending.extend_from_slice(&self.step[..status.bytes_written]);

            let mut rest = &self.pending[..];
            while rest.len() >= Header::BYTES
                && let Some(record) = rest.split_off(..Header::parse(rest, offset)?.size)
            {
                take(record)?;
            }
            self.pending.drain(..self.pending.len() - rest.len());
            if piece.is_empty() && status.bytes_written < STEP_BYTES {
                return Ok(());
            }
        }
    }
}
