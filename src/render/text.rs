//! Escapes names and labels, so that no terminal, Markdown reader or spreadsheet acts on them.

use std::borrow::Cow;

/// Escapes control characters, which could move the cursor or reorder the line.
pub fn printable(text: &str) -> Cow<'_, str> {
    // The two ranges are the characters that change the direction of text.
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape =
        |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// Escapes what Markdown would read as formatting, a link, HTML or the end of a cell.
pub fn markdown(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_word = |at: Option<usize>| {
        at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::with_capacity(text.len());
    for (at, &c) in characters.iter().enumerate() {
        // An underscore inside a word is plain text, and column names are full of them.
        let is_emphasis = c == '_' && !(is_word(at.checked_sub(1)) && is_word(Some(at + 1)));
        if is_emphasis || "\\`*[]<>|&~$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub fn spreadsheet(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    // A lone dash is how standard input is named, and is no formula.
    if is_formula && text != "-" { format!("'{text}").into() } else { text.into() }
}
