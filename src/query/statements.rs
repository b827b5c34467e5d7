//! Cuts a script into statements, for an engine that returns only the result of the last.

use crate::error::{Error, ErrorKind};

pub fn read_only() -> Error {
    Error::refused(
        ErrorKind::Sql,
        "SQL is read-only here, and this statement would write",
        "for scratch data, use CREATE TEMP TABLE",
    )
}

/// Each statement that has words, with those that are outside quotes and comments in upper case.
pub fn split(script: &str) -> Vec<(&str, Vec<String>)> {
    let (mut statements, mut words) = (Vec::new(), Vec::new());
    let (mut start, mut rest) = (script, script);
    while let Some(first) = rest.chars().next() {
        let enclosed = [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\""), ("$$", "$$")]
            .into_iter()
            .find_map(|(open, close)| {
                Some(rest.strip_prefix(open)?.split_once(close).map_or("", |(_, after)| after))
            });
        let after_word = rest
            .trim_start_matches(|character: char| character.is_alphanumeric() || character == '_');
        let word = &rest[..rest.len() - after_word.len()];
        words.extend((!word.is_empty()).then(|| word.to_uppercase()));
        rest = enclosed.unwrap_or(if word.is_empty() {
            &rest[first.len_utf8()..]
        } else {
            after_word
        });
        if first == ';' || rest.is_empty() {
            statements.extend(
                (!words.is_empty())
                    .then(|| (&start[..start.len() - rest.len()], std::mem::take(&mut words))),
            );
            start = rest;
        }
    }
    statements
}
