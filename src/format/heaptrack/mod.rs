//! heaptrack's files: a line for each allocation and release, which are replayed.

use std::io::Read;

use super::error::FormatError;
use super::source::{Evidence, Parsed, Reader, Recognition, Source};
use super::text::StreamError;

pub const SOURCE: Source = Source {
    name: "heaptrack",
    description: "A file that heaptrack wrote",
    title: "a heaptrack file",
    recognition: Recognition::Text(&[(Evidence::Opening, opens_with_version)]),
    reader: Reader::Stream { read, yields_trace: false },
};

fn opens_with_version(lines: &[&str]) -> bool {
    lines.first().is_some_and(|line| line.starts_with("v 1"))
}

fn read(_: &mut dyn Read) -> Result<Parsed, StreamError> {
    Err(StreamError::Format(FormatError::Unrecognized))
}
