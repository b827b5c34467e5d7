//! Pulls YAML nodes from a stream, with aliases expanded and a line for every error.
//!
//! The caller asks for the shape that it expects, so nothing ever nests deeper than a profile does.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use rustc_hash::FxHashMap;
use saphyr_parser::{BufferedInput, Event, Parser, ScalarStyle};

use crate::format::text::{self, StreamError};

pub type Result<T> = std::result::Result<T, StreamError>;

/// The most nodes that anchors may mark, and that aliases may stand for, in one file.
const MAX_ALIASED_NODES: usize = 2_000_000;
/// The most text that the parser may hold back, as it does for a scalar or a `{...}` key.
const MAX_LOOKAHEAD: usize = 16 << 20;
pub const FIX_IT: &str = "correct that line; `memprof-db export --yaml` shows the layout";
const RETYPE_IT: &str = "delete it, or type a plain space";

/// What the parser's source has to tell, past the parser.
#[derive(Default)]
pub struct Feed {
    failure: RefCell<Option<StreamError>>,
    bytes_since_event: Cell<usize>,
}

pub struct Characters<'a> {
    source: BufReader<Box<dyn Read + 'a>>,
    piece: String,
    position: usize,
    line: u64,
    feed: &'a Feed,
}

impl Characters<'_> {
    fn refill(&mut self) -> Result<()> {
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

#[derive(Clone, Debug, PartialEq)]
enum Node<'a> {
    Scalar(Cow<'a, str>),
    Null,
    Sequence,
    Mapping,
    /// Of a sequence, a mapping or the stream.
    End,
}

pub struct Events<'a> {
    parser: Parser<'a, BufferedInput<Characters<'a>>>,
    feed: &'a Feed,
    pub line: u64,
    peeked: Option<Node<'a>>,
    depth: usize,
    /// Every node that lies under an anchor.
    tape: Vec<Node<'a>>,
    /// The anchor, depth and start on the tape of each anchored node that has not ended.
    open_anchors: Vec<(usize, usize, usize)>,
    anchors: FxHashMap<usize, Range<usize>>,
    replaying: Range<usize>,
    replayed: usize,
}

impl<'a> Events<'a> {
    pub fn new(source: impl Read + 'a, feed: &'a Feed) -> Self {
        let source =
            BufReader::with_capacity(1 << 16, Box::new(text::decoder(source)) as Box<dyn Read>);
        let characters = Characters { source, piece: String::new(), position: 0, line: 1, feed };
        Self {
            parser: Parser::new_from_iter(characters),
            feed,
            line: 1,
            peeked: None,
            depth: 0,
            tape: Vec::new(),
            open_anchors: Vec::new(),
            anchors: FxHashMap::default(),
            replaying: 0..0,
            replayed: 0,
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> StreamError {
        StreamError::at(self.line, problem, FIX_IT)
    }

    /// The next node and its anchor, which is 0 if it has none.
    fn pull(&mut self) -> Result<(Node<'a>, usize)> {
        loop {
            if let Some(index) = self.replaying.next() {
                return Ok((self.tape[index].clone(), 0));
            }
            let event = self.parser.next_event();
            self.feed.bytes_since_event.set(0);
            if let Some(failure) = self.feed.failure.take() {
                return Err(failure);
            }
            let Some(event) = event else { return Ok((Node::End, 0)) };
            let (event, span) = event.map_err(|error| {
                StreamError::at(
                    error.marker().line() as u64,
                    format!("bad YAML: {}", error.info()),
                    FIX_IT,
                )
            })?;
            self.line = span.start.line() as u64;
            return Ok(match event {
                Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                    if matches!(&*text, "" | "~" | "null") =>
                {
                    (Node::Null, anchor)
                }
                Event::Scalar(text, _, anchor, _) => (Node::Scalar(text), anchor),
                Event::SequenceStart(anchor, _) => (Node::Sequence, anchor),
                Event::MappingStart(anchor, _) => (Node::Mapping, anchor),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => (Node::End, 0),
                Event::Alias(anchor) => {
                    let nodes = self.anchors.get(&anchor).cloned();
                    self.replaying =
                        nodes.ok_or_else(|| self.error("an alias refers to a node around it"))?;
                    self.replayed += self.replaying.len();
                    continue;
                }
                _ => continue,
            });
        }
    }

    fn next(&mut self) -> Result<Node<'a>> {
        if let Some(node) = self.peeked.take() {
            return Ok(node);
        }
        let (node, anchor) = self.pull()?;
        if anchor != 0 {
            self.open_anchors.push((anchor, self.depth, self.tape.len()));
        }
        match node {
            Node::Sequence | Node::Mapping => self.depth += 1,
            Node::End => self.depth = self.depth.saturating_sub(1),
            Node::Scalar(_) | Node::Null => {}
        }
        if !self.open_anchors.is_empty() {
            self.tape.push(node.clone());
        }
        if let Some((anchor, _, start)) = self.open_anchors.pop_if(|open| open.1 == self.depth) {
            self.anchors.insert(anchor, start..self.tape.len());
        }
        // Long text counts for more, since each copy costs its length.
        if let (Node::Scalar(text), false) = (&node, self.replaying == (0..0)) {
            self.replayed += text.len() / 256;
        }
        if self.tape.len().max(self.replayed) > MAX_ALIASED_NODES {
            let problem = format!(
                "anchors and aliases stand for more than the limit of {MAX_ALIASED_NODES} nodes"
            );
            return Err(StreamError::at(self.line, problem, "write the repeated parts out"));
        }
        if self.replaying.is_empty() {
            self.replaying = 0..0;
        }
        Ok(node)
    }

    fn peek(&mut self) -> Result<&Node<'a>> {
        let node = self.next()?;
        Ok(self.peeked.insert(node))
    }

    pub fn is_at_sequence(&mut self) -> Result<bool> {
        Ok(*self.peek()? == Node::Sequence)
    }

    /// Whether the sequence, or the stream of documents, has another item.
    pub fn has_item(&mut self) -> Result<bool> {
        self.peek()?;
        Ok(self.peeked.take_if(|node| *node == Node::End).is_none())
    }

    /// Enters a list or mapping, and says whether it is one: an empty value counts as empty.
    fn open(&mut self, wanted: &Node<'_>, what: &str, shape: &str) -> Result<bool> {
        match self.next()? {
            Node::Null => Ok(false),
            node if node == *wanted => Ok(true),
            _ => Err(self.error(format!("{what} must be {shape}"))),
        }
    }

    pub fn open_sequence(&mut self, what: &str) -> Result<bool> {
        self.open(&Node::Sequence, what, "a list")
    }

    pub fn open_mapping(&mut self, what: &str) -> Result<bool> {
        self.open(&Node::Mapping, what, "a mapping of keys to values")
    }

    /// A key, a number or a name, where a character that nobody sees is a mistake.
    pub fn word(&mut self, what: &str) -> Result<Cow<'a, str>> {
        let word = self.scalar(what)?;
        match text::find_invisible(&word) {
            Some(found) => {
                Err(StreamError::at(self.line, format!("{what} has {found}"), RETYPE_IT))
            }
            None => Ok(word),
        }
    }

    pub fn scalar(&mut self, what: &str) -> Result<Cow<'a, str>> {
        match self.next()? {
            Node::Scalar(text) => Ok(text),
            Node::Null => Err(self.error(format!("{what} has no value"))),
            _ => Err(self.error(format!("{what} must be a single value, not nested"))),
        }
    }
}
