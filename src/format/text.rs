//! What the text formats share. They are read as streams, since they run to gigabytes.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::FormatError;

/// Why a stream could not be read to its end.
#[derive(Debug)]
pub enum StreamError {
    Io(io::Error),
    Format(FormatError),
}

impl From<FormatError> for StreamError {
    fn from(error: FormatError) -> Self {
        Self::Format(error)
    }
}

impl StreamError {
    pub fn at(line: u64, problem: impl Into<String>, hint: &'static str) -> Self {
        Self::Format(FormatError::Line { line, problem: problem.into(), hint })
    }

    pub fn not_utf8(line: u64) -> Self {
        Self::at(line, "the text is not UTF-8", "save the file as UTF-8")
    }
}

/// Whether a compressed stream ended early.
pub fn is_early_end(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
}

/// Yields UTF-8, from UTF-16 too if a byte-order mark says so.
pub fn decoder(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Whether a line is neither blank nor a comment.
pub fn is_content(line: &str) -> bool {
    !matches!(line.trim_start().bytes().next(), None | Some(b'#'))
}

/// The lines that are neither blank nor comments.
pub fn content<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    lines.iter().copied().filter(|line| is_content(line))
}

/// Whether a character looks like a plain space or like nothing, without being either.
pub fn is_invisible(character: char) -> bool {
    match character {
        // The soft hyphen, blank fillers, zero-width characters and marks of direction.
        '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{180E}' => true,
        '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}' => true,
        '\u{2800}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}' => true,
        _ => !character.is_ascii() && character.is_whitespace(),
    }
}

/// Describes the first invisible character, which would make a name or a GUID another function's.
pub fn find_invisible(text: &str) -> Option<String> {
    if text.is_ascii() {
        return None;
    }
    let predecessors = [' '].into_iter().chain(text.chars());
    let (_, found) = predecessors.zip(text.chars()).find(|&(before, character)| {
        // In some scripts these are part of a word, so they may follow a letter outside ASCII.
        let is_joiner = matches!(character, '\u{200C}' | '\u{200D}' | '\u{FE00}'..='\u{FE0F}');
        is_invisible(character) && (before.is_ascii() || !is_joiner)
    })?;
    let title = match found {
        '\u{A0}' | '\u{2007}' | '\u{202F}' => "a no-break space",
        _ if found.is_whitespace() => "an unusual space",
        _ => "an invisible character",
    };
    Some(format!("{title} (U+{:04X})", u32::from(found)))
}

/// How many bytes of a stream are read at a time.
pub const BUFFER_SIZE: usize = 1 << 16;
/// The longest line that is read, which stops a file without line ends from filling memory.
pub const MAX_LINE: usize = 16 << 20;

/// A line's number, its bytes, and whether it had its end.
pub type RawLine<'a> = (u64, &'a [u8], bool);

/// The lines of a text, numbered from 1, without their ends.
pub struct Lines<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    /// A line is copied here only if it crosses the end of the buffer.
    line: Vec<u8>,
    /// How many bytes of the buffer the last line borrowed. The next call consumes them.
    lent: usize,
    number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(source: impl Read + 'a) -> Self {
        Self {
            source: BufReader::with_capacity(BUFFER_SIZE, Box::new(decoder(source))),
            line: Vec::new(),
            lent: 0,
            number: 0,
        }
    }

    /// The bytes after the last line that have been read already, for a reader with a fast path.
    pub fn buffered(&self) -> &[u8] {
        &self.source.buffer()[self.lent..]
    }

    /// Passes over the first `lines` of [`Self::buffered`], which take `bytes`.
    pub fn skip(&mut self, bytes: usize, lines: u64) {
        self.lent += bytes;
        self.number += lines;
    }

    /// The next line, without a check that it is UTF-8.
    pub fn next_bytes(&mut self) -> Result<Option<RawLine<'_>>, StreamError> {
        self.source.consume(std::mem::take(&mut self.lent));
        self.number += 1;
        let fail = |problem, hint| Err(StreamError::at(self.number, problem, hint));
        let whole = match memchr::memchr(b'\n', self.source.buffer()) {
            Some(end) => {
                self.lent = end + 1;
                &self.source.buffer()[..=end]
            }
            None => {
                self.line.clear();
                let mut limited = self.source.by_ref().take(MAX_LINE as u64);
                match limited.read_until(b'\n', &mut self.line).map_err(StreamError::Io)? {
                    0 => return Ok(None),
                    MAX_LINE => {
                        return fail(
                            "it is longer than the limit of 16 MiB",
                            "check that the file has its line ends",
                        );
                    }
                    _ => &self.line,
                }
            }
        };
        let ends = whole.iter().rev().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        match &whole[..whole.len() - ends] {
            line if memchr::memchr(b'\r', line).is_some() => fail(
                "it has a carriage return with no line feed",
                "save the file with LF or CRLF line ends",
            ),
            line => Ok(Some((self.number, line, ends > 0))),
        }
    }

    pub fn next(&mut self) -> Result<Option<(u64, &str)>, StreamError> {
        let Some((number, line, _)) = self.next_bytes()? else { return Ok(None) };
        Ok(Some((number, str::from_utf8(line).map_err(|_| StreamError::not_utf8(number))?)))
    }
}
