//! What the text formats share. They are read as streams, since they run to gigabytes.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::FormatError;

/// Why a stream could not be read to its end.
#[derive(Debug)]
pub enum StreamError {
    Io(io::Error),
    Format(FormatError),
}

impl StreamError {
    pub fn at(line: u64, problem: impl Into<String>, hint: &'static str) -> Self {
        Self::Format(FormatError::Line { line, problem: problem.into(), hint })
    }

    pub fn not_utf8(line: u64) -> Self {
        Self::at(line, "the text is not UTF-8", "save the file as UTF-8")
    }
}

/// Yields UTF-8, from UTF-16 too if a byte-order mark says so.
pub fn decoder(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}
