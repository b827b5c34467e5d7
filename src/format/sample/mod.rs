//! Sample profiles as text, as raw binary, and as extensible binary.
//!
//! The two binary forms share how a function is encoded. The extensible one puts that in one
//! section among several.

mod binary_read;
mod binary_write;
pub mod order;
mod sections;
mod text_read;
mod text_write;

use std::io::Read;

use super::definition::{
    Evidence, FormatDefinition, Parsed, PrefixState, ReadMethod, Recognition, Shape,
};
use super::error::FormatError;
use super::text::StreamError;

pub use binary_read::read_extensible;
pub use binary_write::{ExtensibleStyle, write_extensible, write_raw};
pub use text_write::write_text;

const RAW_MAGIC: [u8; 9] = *b"\xff\xe5\xd0\xb1\xf4\xc9\x94\xa8\x53";
const EXTENSIBLE_MAGIC: [u8; 9] = *b"\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53";
/// What every release reads, and writes by default.
const VERSION: u64 = 103;
/// LLVM 23 writes this on request, with the layout of 103.
const NEWEST_VERSION: u64 = 104;
/// LLVM's readers refuse a line offset above this.
pub const MAX_LINE_OFFSET: u32 = 0xFFFF;

pub const TEXT_FORMAT: FormatDefinition = FormatDefinition {
    name: "text",
    description: "A sample profile in text",
    title: "a sample profile in text",
    recognition: Recognition::Text(&[
        (Evidence::Opening, text_read::opens_text),
        (Evidence::Layout, text_read::is_likely_text),
    ]),
    reader: ReadMethod::Stream { read: parse_text, yields_trace: false },
};

pub const RAW_FORMAT: FormatDefinition = FormatDefinition {
    name: "raw-binary",
    description: "A sample profile in the raw binary form",
    title: "a raw binary sample profile",
    recognition: Recognition::Magic(&RAW_MAGIC),
    reader: ReadMethod::Whole {
        read: parse_raw,
        check_start: |start| binary_read::read_raw(start).map(|_| PrefixState::Open),
    },
};

pub const EXTENSIBLE_FORMAT: FormatDefinition = FormatDefinition {
    name: "extbinary",
    description: "A sample profile in the extensible binary form",
    title: "an extensible binary sample profile",
    recognition: Recognition::Magic(&EXTENSIBLE_MAGIC),
    reader: ReadMethod::Whole {
        read: parse_extensible,
        check_start: |start| read_extensible(start).map(|_| PrefixState::Complete),
    },
};

fn parse_text(stream: &mut dyn Read) -> Result<Parsed, StreamError> {
    let (profile, warnings) = text_read::read_text(stream)?;
    Ok(Parsed { warnings, ..Parsed::new("text", Shape::Samples(profile)) })
}

fn parse_raw(file: Vec<u8>) -> Result<Parsed, FormatError> {
    Ok(Parsed::new("binary", Shape::Samples(binary_read::read_raw(&file)?)))
}

fn parse_extensible(file: Vec<u8>) -> Result<Parsed, FormatError> {
    Ok(Parsed::new("extbinary", Shape::Samples(read_extensible(&file)?)))
}

/// The error for a file that has the magic number of a binary form other than our two.
pub fn unknown_form(head: &[u8]) -> Option<FormatError> {
    const COMPACT_FORM: u8 = 2;
    let [first @ 0x80..=0xFF, second @ (0xE4 | 0xE5), rest @ ..] = head else { return None };
    if !rest.starts_with(&RAW_MAGIC[2..]) {
        return None;
    }
    // The magic number is written as ULEB128, and its lowest 8 bits say which form it is.
    match (first & 0x7F) | (second << 7) {
        COMPACT_FORM => Some(FormatError::CompactSamples),
        form => Some(FormatError::newer(format!("sample profile form {form}"))),
    }
}
