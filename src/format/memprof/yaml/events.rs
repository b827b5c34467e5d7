//! Pulls YAML nodes from a stream, with aliases expanded and a line for every error.
//!
//! The caller asks for the shape that it expects, so nothing ever nests deeper than a profile does.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use rustc_hash::FxHashMap;
use saphyr_parser::{BufferedInput, Event, Parser, ScalarStyle};

use super::characters::{Characters, RETYPE_IT, SharedParserState};
use crate::format::text::{self, StreamError};
use crate::model::heap::frame::Frame;

pub type Result<T> = std::result::Result<T, StreamError>;

/// The most nodes that anchors may mark, and that aliases may stand for, in one file.
const MAX_ALIASED_NODES: usize = 2_000_000;
/// Each copy of a text costs its length, so this many bytes of it count as one more node.
const BYTES_PER_NODE: usize = 256;
/// The parser's number for a node without an anchor.
const NO_ANCHOR: usize = 0;
pub const FIX_IT: &str = "correct that line; an export with `ExportFormat::Yaml` shows the layout";

#[derive(Clone, Debug, PartialEq)]
enum YamlNode<'a> {
    Scalar(Cow<'a, str>),
    Null,
    Sequence,
    Mapping,
    /// Of a sequence, a mapping or the stream.
    End,
}

/// An anchored node that has not ended yet.
struct OpenAnchor {
    id: usize,
    depth: usize,
    tape_start: usize,
}

pub struct Events<'a> {
    parser: Parser<'a, BufferedInput<Characters<'a>>>,
    shared: &'a SharedParserState,
    pub line: u64,
    peeked: Option<YamlNode<'a>>,
    depth: usize,
    /// Every node that lies under an anchor.
    tape: Vec<YamlNode<'a>>,
    open_anchors: Vec<OpenAnchor>,
    /// The part of the tape that each anchor marks.
    anchors: FxHashMap<usize, Range<usize>>,
    /// What is left of the part that the current alias stands for.
    replaying: Range<usize>,
    /// How many nodes all aliases so far have stood for.
    replayed: usize,
}

impl<'a> Events<'a> {
    pub fn new(source: impl Read + 'a, shared: &'a SharedParserState) -> Self {
        Self {
            parser: Parser::new_from_iter(Characters::new(source, shared)),
            shared,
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

    /// The next node and its anchor.
    fn pull(&mut self) -> Result<(YamlNode<'a>, usize)> {
        loop {
            if let Some(index) = self.replaying.next() {
                return Ok((self.tape[index].clone(), NO_ANCHOR));
            }
            let event = self.parser.next_event();
            self.shared.bytes_since_event.set(0);
            if let Some(failure) = self.shared.failure.take() {
                return Err(failure);
            }
            let Some(event) = event else { return Ok((YamlNode::End, NO_ANCHOR)) };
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
                    (YamlNode::Null, anchor)
                }
                Event::Scalar(text, _, anchor, _) => (YamlNode::Scalar(text), anchor),
                Event::SequenceStart(anchor, _) => (YamlNode::Sequence, anchor),
                Event::MappingStart(anchor, _) => (YamlNode::Mapping, anchor),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => {
                    (YamlNode::End, NO_ANCHOR)
                }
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

    fn next(&mut self) -> Result<YamlNode<'a>> {
        if let Some(node) = self.peeked.take() {
            return Ok(node);
        }
        let (node, anchor) = self.pull()?;
        if anchor != NO_ANCHOR {
            self.open_anchors.push(OpenAnchor {
                id: anchor,
                depth: self.depth,
                tape_start: self.tape.len(),
            });
        }
        match node {
            YamlNode::Sequence | YamlNode::Mapping => self.depth += 1,
            YamlNode::End => self.depth = self.depth.saturating_sub(1),
            YamlNode::Scalar(_) | YamlNode::Null => {}
        }
        if !self.open_anchors.is_empty() {
            self.tape.push(node.clone());
        }
        if let Some(ended) = self.open_anchors.pop_if(|open| open.depth == self.depth) {
            self.anchors.insert(ended.id, ended.tape_start..self.tape.len());
        }
        // The range is reset below, so it is `0..0` only if this node came from the parser.
        let is_replayed = self.replaying != (0..0);
        if is_replayed && let YamlNode::Scalar(text) = &node {
            self.replayed += text.len() / BYTES_PER_NODE;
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

    fn peek(&mut self) -> Result<&YamlNode<'a>> {
        let node = self.next()?;
        Ok(self.peeked.insert(node))
    }

    /// The frames that the fast path has read from the lines after this one.
    pub fn take_frames_after(&self, line: u64) -> Vec<Frame> {
        let found = self.shared.frames.borrow_mut().pop_front_if(|(first, _)| *first == line);
        found.map(|(_, frames)| frames).unwrap_or_default()
    }

    pub fn is_at_sequence(&mut self) -> Result<bool> {
        Ok(*self.peek()? == YamlNode::Sequence)
    }

    /// Whether the sequence, or the stream of documents, has another item.
    pub fn has_item(&mut self) -> Result<bool> {
        self.peek()?;
        Ok(self.peeked.take_if(|node| *node == YamlNode::End).is_none())
    }

    /// Enters a list or mapping, and says whether it is one: an empty value counts as empty.
    fn open(&mut self, wanted: &YamlNode<'_>, what: &str, shape: &str) -> Result<bool> {
        match self.next()? {
            YamlNode::Null => Ok(false),
            node if node == *wanted => Ok(true),
            _ => Err(self.error(format!("{what} must be {shape}"))),
        }
    }

    pub fn open_sequence(&mut self, what: &str) -> Result<bool> {
        self.open(&YamlNode::Sequence, what, "a list")
    }

    pub fn open_mapping(&mut self, what: &str) -> Result<bool> {
        self.open(&YamlNode::Mapping, what, "a mapping of keys to values")
    }

    /// A key, a number or a name. An invisible character in one of those is an error.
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
            YamlNode::Scalar(text) => Ok(text),
            YamlNode::Null => Err(self.error(format!("{what} has no value"))),
            _ => Err(self.error(format!("{what} must be a single value, not nested"))),
        }
    }
}
