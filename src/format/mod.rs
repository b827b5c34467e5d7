//! Bytes to model and back. Nothing here knows about paths or SQL.
//!
//! Every length and offset in a file is untrusted: a reader checks it against the bytes
//! that are there before it allocates or loops.

pub mod bytes;
pub mod error;
pub mod indexed;
pub mod raw;

use error::FormatError;

/// How many leading bytes [`detect`] wants.
pub const DETECTION_WINDOW: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    RawHeap,
}

/// Tells a profile's format from its first bytes, and names the usual mistakes.
pub fn detect(head: &[u8]) -> Result<Format, FormatError> {
    const INSTRUMENTATION_RAW: [&[u8]; 2] = [b"\x81rforpl\xff", b"\x81Rforpl\xff"];
    const TEXT_DUMP_MARKS: [&str; 3] = ["Recorded MIBs", "Memory allocation stack id", "MIB:"];
    let is_text_dump = || {
        let text = String::from_utf8_lossy(head);
        text.lines().any(|line| TEXT_DUMP_MARKS.iter().any(|mark| line.starts_with(mark)))
    };
    if head.is_empty() {
        Err(FormatError::Empty)
    } else if head.starts_with(&raw::MAGIC) || raw::MAGIC.starts_with(head) {
        Ok(Format::RawHeap)
    } else if INSTRUMENTATION_RAW.iter().any(|magic| head.starts_with(magic)) {
        Err(FormatError::InstrumentationRaw)
    } else if head.starts_with(b"\x7fELF") {
        Err(FormatError::Executable)
    } else if is_text_dump() {
        Err(FormatError::TextDump)
    } else {
        Err(FormatError::Unrecognized)
    }
}
