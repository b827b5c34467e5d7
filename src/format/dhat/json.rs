//! Reads the JSON as a stream, entry by entry, so that a file which ends early keeps its whole ones.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::base::ragged::Ragged;
use crate::format::error::{DAMAGED, FormatError};
use crate::format::limits;
use crate::format::text::{self, BUFFER_SIZE, StreamError};

#[derive(Default)]
pub struct Document {
    pub version: Option<u64>,
    pub mode: String,
    pub time_unit: String,
    pub command: Vec<u8>,
    pub pid: Option<u32>,
    /// Indexes into `frames`, leaf first.
    pub stacks: Ragged<u32>,
    pub amounts: Vec<ProgramPoint>,
    pub frames: Vec<RawFrame>,
    pub has_all_stacks: bool,
    pub has_all_frames: bool,
    /// The place, if the file ends early.
    pub cut_at: Option<String>,
    name_bytes: usize,
}

/// An entry of `pps`.
#[derive(Default, Deserialize)]
pub struct ProgramPoint {
    #[serde(rename = "tb")]
    pub bytes: u64,
    #[serde(rename = "tbk")]
    pub blocks: u64,
    #[serde(rename = "tl")]
    pub lifetimes: Option<u64>,
    #[serde(rename = "gb")]
    pub peak_bytes: Option<u64>,
    #[serde(rename = "eb")]
    pub live_bytes: Option<u64>,
    #[serde(rename = "ebk")]
    pub live_blocks: Option<u64>,
    #[serde(rename = "rb")]
    pub read_bytes: Option<u64>,
    #[serde(rename = "wb")]
    pub written_bytes: Option<u64>,
    /// Moved to the document's `stacks`.
    #[serde(rename = "fs")]
    pub stack: Vec<u32>,
}

impl ProgramPoint {
    pub fn accessed_bytes(&self) -> Option<u64> {
        Some(self.read_bytes?.saturating_add(self.written_bytes?))
    }

    fn presence(&self) -> [bool; 5] {
        [self.lifetimes, self.peak_bytes, self.live_bytes, self.live_blocks, self.accessed_bytes()]
            .map(|value| value.is_some())
    }
}

pub struct RawFrame {
    /// `None` for the made-up root.
    pub address: Option<u64>,
    /// What follows the address.
    pub text: String,
}

/// Why an entry is not taken.
enum EntryError {
    Damage(&'static str),
    Limit(FormatError),
}

impl From<FormatError> for EntryError {
    fn from(error: FormatError) -> Self {
        Self::Limit(error)
    }
}

impl Document {
    fn add_point(&mut self, mut point: ProgramPoint) -> Result<(), EntryError> {
        if self.amounts.first().is_some_and(|first| first.presence() != point.presence()) {
            return Err(EntryError::Damage("an entry of `pps` has other keys than the first"));
        }
        limits::push_stack(&mut self.stacks, &std::mem::take(&mut point.stack))?;
        self.amounts.push(point);
        Ok(())
    }

    fn add_frame(&mut self, ByteString(entry): ByteString) -> Result<(), EntryError> {
        self.name_bytes += entry.len();
        limits::NAME_BYTES.check(self.name_bytes)?;
        limits::NAMES.check(self.frames.len() + 1)?;
        if entry == b"[root]" {
            self.frames.push(RawFrame { address: None, text: String::new() });
            return Ok(());
        }
        let entry = String::from_utf8_lossy(&entry);
        let parts = entry.strip_prefix("0x").and_then(|rest| rest.split_once(": "));
        let Some((Ok(address), text)) =
            parts.map(|(digits, text)| (u64::from_str_radix(digits, 16), text))
        else {
            return Err(EntryError::Damage(
                "an entry of `ftbl` does not have the form `0xADDRESS: NAME`",
            ));
        };
        self.frames.push(RawFrame { address: Some(address), text: text.to_owned() });
        Ok(())
    }
}

/// Counts the bytes of the current entry. The parser and the stream below it share this.
#[derive(Default)]
struct EntryMeter {
    /// The parser holds a whole string or list of frames, so the bytes of one entry are limited.
    entry_bytes: Cell<usize>,
    passed_limit: Cell<Option<FormatError>>,
}

/// Counts what the parser takes.
struct Metered<'a, R> {
    source: R,
    meter: &'a EntryMeter,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let taken = self.meter.entry_bytes.get();
        if let Err(limit) = limits::RECORD_BYTES.check(taken) {
            self.meter.passed_limit.set(Some(limit));
            return Err(io::ErrorKind::InvalidData.into());
        }
        let size = self.source.read(buffer)?;
        self.meter.entry_bytes.set(taken + size);
        Ok(size)
    }
}

pub fn read(source: &mut dyn Read) -> Result<Document, StreamError> {
    let meter = EntryMeter::default();
    let metered = Metered { source: text::decoder(source), meter: &meter };
    let mut parser =
        serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER_SIZE, metered));
    let mut document = Document::default();
    let parsed = parser.deserialize_map(TopLevel { document: &mut document, meter: &meter });
    let Err(error) = parsed.and_then(|()| parser.end()) else { return Ok(document) };
    if let Some(limit) = meter.passed_limit.take() {
        return Err(limit.into());
    }
    if error.is_eof() || error.io_error_kind() == Some(io::ErrorKind::UnexpectedEof) {
        document.cut_at = Some(match error.line() {
            0 => "the end of its compressed stream".to_owned(),
            line => format!("line {line}"),
        });
        return Ok(document);
    }
    if error.is_io() {
        return Err(StreamError::Io(error.into()));
    }
    let message = error.to_string();
    let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
    let problem = format!("{problem:.200}, at column {}", error.column());
    Err(StreamError::at(error.line() as u64, problem, DAMAGED))
}

struct TopLevel<'a> {
    document: &'a mut Document,
    meter: &'a EntryMeter,
}

impl<'de> Visitor<'de> for TopLevel<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { document, meter } = self;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "dhatFileVersion" => document.version = Some(map.next_value()?),
                "mode" => document.mode = map.next_value()?,
                "pid" => document.pid = map.next_value()?,
                "tu" => document.time_unit = map.next_value()?,
                "cmd" => document.command = map.next_value::<ByteString>()?.0,
                "pps" if document.has_all_stacks => return Err(de::Error::duplicate_field("pps")),
                "ftbl" if document.has_all_frames => {
                    return Err(de::Error::duplicate_field("ftbl"));
                }
                "pps" => {
                    map.next_value_seed(EntryVisitor {
                        document,
                        meter,
                        add: Document::add_point,
                    })?;
                    document.has_all_stacks = true;
                }
                "ftbl" => {
                    map.next_value_seed(EntryVisitor {
                        document,
                        meter,
                        add: Document::add_frame,
                    })?;
                    document.has_all_frames = true;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        let required = [
            ("dhatFileVersion", document.version.is_some()),
            ("pps", document.has_all_stacks),
            ("ftbl", document.has_all_frames),
        ];
        match required.into_iter().find(|(_, is_present)| !is_present) {
            Some((key, _)) => Err(de::Error::missing_field(key)),
            None => Ok(()),
        }
    }
}

/// Hands each entry of a list to `add` as soon as it is whole.
struct EntryVisitor<'a, T> {
    document: &'a mut Document,
    meter: &'a EntryMeter,
    add: fn(&mut Document, T) -> Result<(), EntryError>,
}

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for EntryVisitor<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntryVisitor<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(entry) = list.next_element()? {
            self.meter.entry_bytes.set(0);
            match (self.add)(self.document, entry) {
                Ok(()) => {}
                Err(EntryError::Damage(problem)) => return Err(de::Error::custom(problem)),
                Err(EntryError::Limit(limit)) => {
                    self.meter.passed_limit.set(Some(limit));
                    return Err(de::Error::custom("a limit is passed"));
                }
            }
        }
        Ok(())
    }
}

/// A string that need not be UTF-8, since valgrind copies paths and arguments as they are.
struct ByteString(Vec<u8>);

impl<'de> Deserialize<'de> for ByteString {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_bytes(BytesVisitor)
    }
}

struct BytesVisitor;

impl Visitor<'_> for BytesVisitor {
    type Value = ByteString;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<ByteString, E> {
        Ok(ByteString(bytes.to_vec()))
    }
}
