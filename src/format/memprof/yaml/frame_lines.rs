//! A fast path for frames in exactly the form that LLVM writes, which are nearly all of a large
//! file.
//!
//! The first such line of a list goes to the parser, which thereby checks where the list stands.
//! Those that follow it are read here, and the parser sees them as empty lines.

use crate::model::heap::frame::Frame;
use crate::model::ids::Guid;

/// After one of these, a line may be part of a quoted text, or of a node that an alias repeats.
pub const ENDS_FAST_PATH: &[u8] = b"&|>\"'";

/// The line's indentation and its frame, and what follows its end.
pub fn parse(text: &[u8]) -> Option<(usize, Frame, &[u8])> {
    let indent = text.iter().take_while(|byte| **byte == b' ').count();
    let (function, rest) = number(text[indent..].strip_prefix(b"- { Function: 0x")?, 16, 16)?;
    let (line_offset, rest) = decimal(rest.strip_prefix(b", LineOffset: ")?)?;
    let (column, rest) = decimal(rest.strip_prefix(b", Column: ")?)?;
    let rest = rest.strip_prefix(b", IsInlineFrame: ")?;
    let is_inline = rest.starts_with(b"true");
    let rest =
        if is_inline { rest.strip_prefix(b"true }") } else { rest.strip_prefix(b"false }") }?;
    let rest = rest.strip_prefix(b"\r").unwrap_or(rest).strip_prefix(b"\n")?;
    Some((indent, Frame { function: Guid(function), line_offset, column, is_inline }, rest))
}

/// A leading 0 would make it octal.
fn decimal(text: &[u8]) -> Option<(u32, &[u8])> {
    let (value, rest) = number(text, 10, if text.starts_with(b"0") { 1 } else { 10 })?;
    Some((value.try_into().ok()?, rest))
}

#[inline]
fn number(text: &[u8], radix: u32, most_digits: usize) -> Option<(u64, &[u8])> {
    let digits = text.iter().take(most_digits).map_while(|byte| char::from(*byte).to_digit(radix));
    let (value, length) = digits.fold((0, 0), |(value, length), digit| {
        (value * u64::from(radix) + u64::from(digit), length + 1)
    });
    (length > 0).then(|| (value, &text[length..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_form_is_taken() {
        let line = "  - { Function: 0xFfffffffffffffff, LineOffset: 4294967295, Column: 0, IsInlineFrame: true }\nnext";
        let frame =
            Frame { function: Guid(u64::MAX), line_offset: u32::MAX, column: 0, is_inline: true };
        assert_eq!(parse(line.as_bytes()), Some((2, frame, &b"next"[..])));
        for (from, to) in [
            ("0xF", "0x1F"),
            ("95", "96"),
            ("n: 0,", "n: 010,"),
            ("true", "yes"),
            ("}\n", "} x\n"),
            ("\nnext", ""),
        ] {
            assert_eq!(parse(line.replace(from, to).as_bytes()), None, "{to}");
        }
    }
}
