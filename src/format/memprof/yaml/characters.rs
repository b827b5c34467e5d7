//! Feeds the YAML parser its characters, a line at a time, and checks each line.

use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Read};

use crate::format::text::{self, BUFFER_SIZE, StreamError};

/// The most text that the parser may hold back, as it does for a scalar or a `{...}` key.
const MAX_LOOKAHEAD: usize = 16 << 20;
pub const RETYPE_IT: &str = "delete it, or type a plain space";

/// The parser owns its characters and takes no errors from them, so they share this with its user.
#[derive(Default)]
pub struct Feed {
    pub failure: RefCell<Option<StreamError>>,
    pub bytes_since_event: Cell<usize>,
}

pub struct Characters<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    /// The current line, and how many of its bytes the parser has had.
    piece: String,
    position: usize,
    line: u64,
    feed: &'a Feed,
}

impl<'a> Characters<'a> {
    pub fn new(source: impl Read + 'a, feed: &'a Feed) -> Self {
        let decoded: Box<dyn Read> = Box::new(text::decoder(source));
        let source = BufReader::with_capacity(BUFFER_SIZE, decoded);
        Self { source, piece: String::new(), position: 0, line: 1, feed }
    }

    fn refill(&mut self) -> Result<(), StreamError> {
        let mut bytes = std::mem::take(&mut self.piece).into_bytes();
        self.line += u64::from(bytes.ends_with(b"\n"));
        bytes.clear();
        let room = MAX_LOOKAHEAD.saturating_sub(self.feed.bytes_since_event.get());
        let read = self.source.by_ref().take(room as u64).read_until(b'\n', &mut bytes);
        if read.map_err(StreamError::Io)? == room {
            let problem =
                format!("a line or value is longer than the limit of {MAX_LOOKAHEAD} bytes");
            return Err(StreamError::at(
                self.line,
                problem,
                "write the outer lists in block style",
            ));
        }
        if bytes.contains(&0) {
            // The parser would take it for the end of the file.
            return Err(StreamError::at(
                self.line,
                "the text holds a NUL byte",
                "the file is damaged",
            ));
        }
        self.feed.bytes_since_event.update(|count| count + bytes.len());
        self.piece = String::from_utf8(bytes).map_err(|_| StreamError::not_utf8(self.line))?;
        match invisible_in_layout(&self.piece) {
            Some(found) => Err(StreamError::at(self.line, format!("it has {found}"), RETYPE_IT)),
            None => Ok(()),
        }
    }
}

/// An invisible character where YAML wants a space, which the parser would blame on something else.
fn invisible_in_layout(line: &str) -> Option<String> {
    if line.is_ascii() || line.trim_start_matches([' ', '\t']).starts_with('#') {
        return None;
    }
    let mut starts = line.trim_start_matches([' ', '-']).split(':');
    starts.find(|start| start.starts_with(text::is_invisible)).and_then(text::find_invisible)
}

impl Iterator for Characters<'_> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        if self.position == self.piece.len() {
            self.position = 0;
            if self.feed.failure.borrow().is_none() {
                self.feed.failure.replace(self.refill().err());
            }
            // After any failure the text must end, or the parser could be fed one line for ever.
            if self.feed.failure.borrow().is_some() {
                self.piece.clear();
            }
        }
        let next = self.piece.get(self.position..)?.chars().next()?;
        self.position += next.len_utf8();
        Some(next)
    }
}
