//! Decompresses gzip and zstd streams.

use std::io::{self, Read};

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // The second form is a skippable frame, with which parallel compressors begin.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// A decoder whose errors say how much was decoded. Once the stream has ended early, every read
/// fails with that error.
pub struct Decompressor {
    decoder: Box<dyn Read>,
    decoded: u64,
    is_truncated: bool,
}

impl Decompressor {
    pub fn new(compression: Compression, source: impl Read + 'static) -> io::Result<Self> {
        let decoder: Box<dyn Read> = match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(source)),
            Compression::Zstd => Box::new(zstd::Decoder::new(source)?),
        };
        Ok(Self { decoder, decoded: 0, is_truncated: false })
    }

    fn early_end(&self) -> io::Error {
        let problem = format!("it ends early, after {} bytes of content", self.decoded);
        io::Error::new(io::ErrorKind::UnexpectedEof, problem)
    }
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_truncated {
            return Err(self.early_end());
        }
        match self.decoder.read(buffer) {
            Ok(size) => {
                self.decoded += size as u64;
                Ok(size)
            }
            Err(error) if error.raw_os_error().is_some() => Err(error),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.is_truncated = true;
                Err(self.early_end())
            }
            Err(error) => {
                let problem = format!("{error}, after {} bytes of content", self.decoded);
                Err(io::Error::new(error.kind(), problem))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Flushing makes all of the text decodable, as it is in the file of a killed compressor.
    fn unfinished(compression: Compression, text: &[u8]) -> Vec<u8> {
        match compression {
            Compression::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(text).unwrap();
                encoder.flush().unwrap();
                encoder.get_ref().clone()
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
                encoder.write_all(text).unwrap();
                encoder.flush().unwrap();
                encoder.get_ref().clone()
            }
        }
    }

    #[test]
    fn an_early_end_comes_after_all_that_can_be_decoded() {
        let text = b"+ 1\n- 1\n".repeat(50_000);
        for compression in [Compression::Gzip, Compression::Zstd] {
            for buffer_size in [3, 1000, 1 << 20] {
                let file = io::Cursor::new(unfinished(compression, &text));
                let mut source = Decompressor::new(compression, file).unwrap();
                let mut buffer = vec![0; buffer_size];
                let mut decoded = Vec::new();
                while let Ok(size @ 1..) = source.read(&mut buffer) {
                    decoded.extend_from_slice(&buffer[..size]);
                }
                assert!(decoded == text, "{compression:?} gave {} bytes", decoded.len());
                let again = source.read(&mut buffer).unwrap_err();
                assert_eq!(again.kind(), io::ErrorKind::UnexpectedEof);
            }
        }
    }
}
