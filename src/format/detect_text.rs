//! Tells the text formats apart, which have no magic number.
//!
//! A function can have any name, so a word in a file proves nothing. How the file opens decides.
//! Only for a file that opens like no profile do we look for words, so that the reader of the
//! format that was meant can say which line is wrong.

use std::io::Read;

use super::error::FormatError;
use super::memprof::yaml;
use super::{Format, perf, sample, text};

pub fn detect_text(head: &[u8]) -> Result<Format, FormatError> {
    let mut decoded = Vec::new();
    text::decoder(head).read_to_end(&mut decoded).map_err(|_| FormatError::Unrecognized)?;
    let text = String::from_utf8_lossy(&decoded);
    let mut lines: Vec<&str> = text.split(['\n', '\r']).collect();
    if head.len() == super::DETECTION_WINDOW && lines.len() > 1 {
        // The window ends somewhere in this line.
        lines.pop();
    }
    by_opening(&lines).unwrap_or_else(|| by_words(&lines))
}

fn by_opening(lines: &[&str]) -> Option<Result<Format, FormatError>> {
    let content = lines.iter().copied().filter(|line| text::is_content(line));
    if yaml::opens(content.clone()) {
        return Some(Ok(Format::HeapYaml));
    }
    if sample::opens_text(content.clone()) {
        return Some(Ok(Format::SampleText));
    }
    // Counters open with a mark of their kind, or with a function's name and a comment on its hash.
    let has_hash = lines.iter().take(3).any(|line| line.trim_end() == "# Func Hash:");
    match content.map(str::trim_end).next()? {
        ":ir" | ":csir" | ":fe" => Some(Err(FormatError::Instrumentation)),
        _ if has_hash => Some(Err(FormatError::Instrumentation)),
        "MemprofProfile:" => Some(Err(FormatError::RawListing)),
        _ => None,
    }
}

fn by_words(lines: &[&str]) -> Result<Format, FormatError> {
    let lines = || lines.iter().copied();
    let has = |marks: &[&str]| lines().any(|line| marks.iter().any(|mark| line.starts_with(mark)));
    if perf::is_certain(lines()) {
        Ok(Format::PerfScript)
    } else if sample::is_likely_text(lines()) {
        Ok(Format::SampleText)
    } else if has(&["Recorded MIBs", "Memory allocation stack id", "MIB:"]) {
        Err(FormatError::TextDump)
    } else if perf::is_likely(lines()) {
        Ok(Format::PerfScript)
    } else if has(&["MemprofProfile:"]) {
        Err(FormatError::RawListing)
    } else if yaml::is_likely(lines()) {
        Ok(Format::HeapYaml)
    } else if has(&["# Func Hash:", "# IR level Instrumentation"]) {
        Err(FormatError::Instrumentation)
    } else {
        Err(FormatError::Unrecognized)
    }
}
