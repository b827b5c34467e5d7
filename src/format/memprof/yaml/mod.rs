//! Heap profiles as the YAML that `llvm-profdata show --memory` prints and `merge` takes.

mod characters;
mod events;
mod frame_lines;
mod read;
mod write;

use std::io::Read;

use crate::format::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition};
use crate::format::text::{self, StreamError};

pub use write::{CallSiteStyle, write};

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "yaml",
    description: "A heap profile in YAML",
    title: "a heap profile in YAML",
    recognition: Recognition::Text(&[(Evidence::Opening, opens), (Evidence::Word, has_key)]),
    reader: ReadMethod::Stream { read: parse, yields_trace: false },
};

fn parse(stream: &mut dyn Read) -> Result<Parsed, StreamError> {
    Ok(super::symbolized("yaml".to_owned(), read::read(stream)?))
}

const TOP_KEYS: [&str; 2] = ["HeapProfileRecords", "DataAccessProfiles"];
const INNER_KEYS: [&str; 4] = ["AllocSites", "CallSites", "Callstack", "MemInfoBlock"];

/// Whether these lines open as a heap profile does.
fn opens(lines: &[&str]) -> bool {
    // What may stand before the first key: directives, the start of the document, and JSON's brace.
    let mut lines = text::content(lines)
        .map(|line| line.strip_prefix("---").unwrap_or(line).trim())
        .filter(|line| !["", "{"].contains(line) && !line.starts_with(['#', '%']));
    match lines.next() {
        // That is how LLVM prints a profile without records.
        Some("{}") => lines.eq(["..."]),
        Some(line) => value_of(line, &TOP_KEYS)
            .is_some_and(|value| value.is_empty() || value.starts_with(['[', '{', '#', '&', '~'])),
        None => false,
    }
}

/// Whether text is meant as a heap profile, even if another key is misspelt.
fn has_key(lines: &[&str]) -> bool {
    lines
        .iter()
        .any(|line| value_of(line, &TOP_KEYS).is_some() || value_of(line, &INNER_KEYS).is_some())
}

/// What follows the colon, if the line begins with one of the keys.
fn value_of<'a>(line: &'a str, keys: &[&str]) -> Option<&'a str> {
    let is_padding = |character| " \t\"'".contains(character) || text::is_invisible(character);
    let line = line.trim_start_matches(|first| is_padding(first) || first == '-' || first == '{');
    let rest = keys.iter().find_map(|key| line.strip_prefix(key))?;
    let value = rest.trim_start_matches(is_padding).strip_prefix(':')?;
    // In `Callstack::push` and `Callstack:300:10`, the word is a name.
    let is_name = value.starts_with(|next: char| next == ':' || next.is_ascii_digit());
    if is_name { None } else { Some(value.trim()) }
}
