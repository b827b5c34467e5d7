//! Cuts a script into statements.

#[cfg(feature = "duckdb")]
use crate::error::{Error, ErrorKind};

#[cfg(feature = "duckdb")]
pub fn read_only() -> Error {
    Error::refused(
        ErrorKind::Sql,
        "SQL is read-only here, and this statement would write",
        "for scratch data, use CREATE TEMP TABLE",
    )
}

/// What opens and what closes a comment, a text or a quoted name.
const ENCLOSURES: [(&str, &str); 5] =
    [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\""), ("$$", "$$")];

/// Each statement that has words, with those that are outside quotes and comments in upper case.
pub fn split(script: &str) -> Vec<(&str, Vec<String>)> {
    let mut statements = Vec::new();
    let mut words = Vec::new();
    let mut start = 0;
    let mut end = 0;
    while end < script.len() {
        let token = first_token(&script[end..]);
        end += token.len();
        if token.starts_with(is_word_part) {
            words.push(token.to_uppercase());
        }
        if token == ";" || end == script.len() {
            if !words.is_empty() {
                statements.push((&script[start..end], std::mem::take(&mut words)));
            }
            start = end;
        }
    }
    statements
}

pub fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// A whole enclosure, a word, or else one character.
fn first_token(text: &str) -> &str {
    let after_enclosure = ENCLOSURES.into_iter().find_map(|(open, close)| {
        let inside = text.strip_prefix(open)?;
        Some(inside.split_once(close).map_or("", |(_, after)| after))
    });
    let rest = after_enclosure.unwrap_or_else(|| text.trim_start_matches(is_word_part));
    match text.len() - rest.len() {
        0 => &text[..text.ceil_char_boundary(1)],
        length => &text[..length],
    }
}
