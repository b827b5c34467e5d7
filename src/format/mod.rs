//! Bytes to model and back. Nothing here knows about paths or SQL.
//!
//! Every length and offset in a file is untrusted: a reader checks it against the bytes
//! that are there before it allocates or loops.

pub mod bytes;
mod detect_text;
pub mod error;
pub mod folded;
pub mod llvm_ir;
pub mod memprof;
pub mod parquet;
pub mod perf;
pub mod pprof;
pub mod probes;
pub mod sample;
pub mod text;

use detect_text::detect_text;
use error::FormatError;
use memprof::{indexed, raw};

/// How many leading bytes [`detect`] wants.
pub const DETECTION_WINDOW: usize = 256 * 1024;
/// The most that is read into memory, which also stops a decompression bomb.
pub const MAX_BYTES: u64 = 8 << 30;

/// A format that profiles are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// What a program built with `-fmemory-profile` writes.
    RawHeap,
    /// The heap profile that clang reads.
    IndexedHeap,
    /// A heap profile as YAML.
    HeapYaml,
    /// A sample profile as text.
    SampleText,
    /// A sample profile in the raw binary form.
    SampleRaw,
    /// A sample profile in the extensible binary form.
    SampleExtensible,
    /// What `perf script` prints.
    PerfScript,
}

impl Format {
    fn title(self) -> &'static str {
        match self {
            Self::RawHeap => "a raw heap profile",
            Self::IndexedHeap => "an indexed profile",
            Self::HeapYaml => "a heap profile in YAML",
            Self::SampleText => "a sample profile in text",
            Self::SampleRaw => "a raw binary sample profile",
            Self::SampleExtensible => "an extensible binary sample profile",
            Self::PerfScript => "a perf script trace",
        }
    }

    fn is_text(self) -> bool {
        matches!(self, Self::HeapYaml | Self::SampleText | Self::PerfScript)
    }
}

/// Tells a profile's format from its first bytes, and names the usual mistakes.
pub fn detect(head: &[u8]) -> Result<Format, FormatError> {
    match detect_binary(head)? {
        Some(format) => Ok(format),
        None => detect_text(head),
    }
}

/// Takes the user's word for a file's format, unless its magic number, or lack of one, disagrees.
pub fn confirm(head: &[u8], declared: Format) -> Result<Format, FormatError> {
    let found = match detect_binary(head)? {
        None if declared.is_text() => declared,
        None => detect_text(head)?,
        Some(format) => format,
    };
    if found != declared {
        return Err(FormatError::NotAsDeclared {
            found: found.title(),
            declared: declared.title(),
        });
    }
    Ok(declared)
}

/// `None` for a file without a magic number that we know.
fn detect_binary(head: &[u8]) -> Result<Option<Format>, FormatError> {
    let begins = |magic: &[u8]| head.starts_with(magic) || magic.starts_with(head);
    match head {
        [] => Err(FormatError::Empty),
        _ if begins(&raw::MAGIC) => Ok(Some(Format::RawHeap)),
        _ if begins(&indexed::MAGIC) => Ok(Some(Format::IndexedHeap)),
        _ if begins(&sample::RAW_MAGIC) => Ok(Some(Format::SampleRaw)),
        _ if begins(&sample::EXTENSIBLE_MAGIC) => Ok(Some(Format::SampleExtensible)),
        // The first byte of a sample profile's magic number says which form it has.
        [first @ 0x80..=0xFF, second @ (0xE4 | 0xE5), rest @ ..]
            if rest.starts_with(&sample::RAW_MAGIC[2..]) =>
        {
            Err(sample::unknown_form((first & 0x7F) | (second << 7)))
        }
        _ if begins(b"\x81rforpl\xff") || begins(b"\x81Rforpl\xff") => {
            Err(FormatError::InstrumentationRaw)
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] => Err(FormatError::Parquet),
        // The size of the header follows, whose zeros no function's name has.
        _ if head.starts_with(b"PERFILE2") && head.get(9).is_none_or(|byte| *byte == 0) => {
            Err(FormatError::PerfData)
        }
        [0x7F, b'E', b'L', b'F', ..] => Err(FormatError::Executable),
        _ => Ok(None),
    }
}
