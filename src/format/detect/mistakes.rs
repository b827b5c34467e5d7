//! Files that people take for profiles. Each gets an error that says what it is.

use super::begins;
use crate::format::error::FormatError;
use crate::format::source::Evidence;
use crate::format::{sample, text};

/// The magic numbers of raw instrumentation profiles, from 64-bit and from 32-bit programs.
const RAW_COUNTERS: [&[u8]; 2] = [b"\x81rforpl\xff", b"\x81Rforpl\xff"];

pub fn in_binary(head: &[u8]) -> Option<FormatError> {
    if let Some(error) = sample::unknown_form(head) {
        return Some(error);
    }
    if RAW_COUNTERS.iter().any(|magic| begins(head, magic)) {
        return Some(FormatError::InstrumentationRaw);
    }
    if head.starts_with(b"PAR1\x15") {
        return Some(FormatError::Parquet);
    }
    if head.starts_with(b"\x7fELF") {
        return Some(FormatError::Executable);
    }
    None
}

/// What the lines are by this kind of evidence, once no source has claimed them by it.
pub fn in_text(lines: &[&str], evidence: Evidence) -> Option<FormatError> {
    let has =
        |marks: &[&str]| lines.iter().any(|line| marks.iter().any(|mark| line.starts_with(mark)));
    match evidence {
        Evidence::Opening => by_opening(lines),
        Evidence::Layout if has(&["Recorded MIBs", "Memory allocation stack id", "MIB:"]) => {
            Some(FormatError::TextDump)
        }
        Evidence::Resemblance if has(&["MemprofProfile:"]) => Some(FormatError::RawListing),
        Evidence::Word if has(&["# Func Hash:", "# IR level Instrumentation"]) => {
            Some(FormatError::Instrumentation)
        }
        _ => None,
    }
}

fn by_opening(lines: &[&str]) -> Option<FormatError> {
    // Counters open with a mark of their kind, or with a function's name and a comment on its hash.
    let has_hash = lines.iter().take(3).any(|line| line.trim_end() == "# Func Hash:");
    match text::content(lines).next()?.trim_end() {
        ":ir" | ":csir" | ":fe" => Some(FormatError::Instrumentation),
        _ if has_hash => Some(FormatError::Instrumentation),
        "MemprofProfile:" => Some(FormatError::RawListing),
        _ => None,
    }
}
