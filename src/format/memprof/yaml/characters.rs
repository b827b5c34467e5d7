//! Feeds the YAML parser its characters, a line at a time, and checks each line.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use super::frame_lines;
use crate::format::text::{self, BUFFER_SIZE, StreamError};
use crate::model::heap::frame::Frame;
use crate::model::heap::import::MAX_DEPTH;

/// The most text that the parser may hold back, as it does for a scalar or a `{...}` key.
const MAX_LOOKAHEAD: usize = 16 << 20;
pub const RETYPE_IT: &str = "delete it, or type a plain space";

/// The parser owns its iterator of characters, which cannot return errors or frames. So the
/// iterator passes those to the parser's caller through this.
#[derive(Default)]
pub struct SharedParserState {
    pub failure: RefCell<Option<StreamError>>,
    pub bytes_since_event: Cell<usize>,
    /// The number of a line with a frame, and the frames of the lines after it that were taken out.
    pub frames: RefCell<VecDeque<(u64, Vec<Frame>)>>,
}

pub struct Characters<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    /// The current line, and how many of its bytes the parser has had.
    piece: String,
    position: usize,
    line: u64,
    /// How many lines `piece` ends.
    piece_lines: u64,
    uses_fast_path: bool,
    shared: &'a SharedParserState,
}

impl<'a> Characters<'a> {
    pub fn new(source: impl Read + 'a, shared: &'a SharedParserState) -> Self {
        let decoded: Box<dyn Read> = Box::new(text::decoder(source));
        let source = BufReader::with_capacity(BUFFER_SIZE, decoded);
        Self {
            source,
            piece: String::new(),
            position: 0,
            line: 1,
            piece_lines: 0,
            uses_fast_path: true,
            shared,
        }
    }

    fn refill(&mut self) -> Result<(), StreamError> {
        let mut bytes = std::mem::take(&mut self.piece).into_bytes();
        self.line += self.piece_lines;
        bytes.clear();
        let room = MAX_LOOKAHEAD.saturating_sub(self.shared.bytes_since_event.get());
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
        self.piece_lines = u64::from(bytes.ends_with(b"\n"));
        if self.uses_fast_path {
            self.take_frames_after(&mut bytes)?;
        }
        self.shared.bytes_since_event.update(|count| count + bytes.len());
        self.piece = String::from_utf8(bytes).map_err(|_| StreamError::not_utf8(self.line))?;
        match invisible_in_layout(&self.piece) {
            Some(found) => Err(StreamError::at(self.line, format!("it has {found}"), RETYPE_IT)),
            None => Ok(()),
        }
    }

    /// If `line` is a frame, this reads the frames on the lines after it by the fast path. It
    /// appends a line break to `line` for each, so that the parser's line numbers stay right.
    fn take_frames_after(&mut self, line: &mut Vec<u8>) -> Result<(), StreamError> {
        let Some((indent, ..)) = frame_lines::parse(line) else {
            let is_comment = line.trim_ascii_start().starts_with(b"#") && !line.contains(&b'\r');
            self.uses_fast_path =
                is_comment || !line.iter().any(|byte| frame_lines::ENDS_FAST_PATH.contains(byte));
            // The parser ends a line at a lone carriage return too, and would then count otherwise.
            self.uses_fast_path &=
                !line.trim_ascii_end().contains(&b'\r') && !line.ends_with(b"\r\r\n");
            return Ok(());
        };
        let buffered = self.source.fill_buf().map_err(StreamError::Io)?;
        let mut rest = buffered;
        let mut frames = Vec::new();
        while let Some((next_indent, frame, after)) = frame_lines::parse(rest)
            && next_indent == indent
            && frames.len() < MAX_DEPTH
        {
            frames.push(frame);
            rest = after;
        }
        let taken = buffered.len() - rest.len();
        self.source.consume(taken);
        line.resize(line.len() + frames.len(), b'\n');
        self.piece_lines += frames.len() as u64;
        self.shared.frames.borrow_mut().push_back((self.line, frames));
        Ok(())
    }
}

/// Finds an invisible character where YAML wants a space. The parser's own error would mislead.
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
            if self.shared.failure.borrow().is_none() {
                self.shared.failure.replace(self.refill().err());
            }
            // After any failure the text must end, or the parser could be fed one line for ever.
            if self.shared.failure.borrow().is_some() {
                self.piece.clear();
            }
        }
        let next = self.piece.get(self.position..)?.chars().next()?;
        self.position += next.len_utf8();
        Some(next)
    }
}
