//! Reads the JSON as a stream, entry by entry, so that a file which ends early keeps its whole ones.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::base::ragged::Ragged;
use crate::format::collect;
use crate::format::error::{DAMAGED, FormatError};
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
    pub amounts: Vec<Amounts>,
    pub frames: Vec<Frame>,
    pub has_all_stacks: bool,
    pub has_all_frames: bool,
    /// The place, if the file ends early.
    pub cut_at: Option<String>,
    name_bytes: usize,
}

pub struct Amounts {
    pub bytes: u64,
    pub blocks: u64,
    pub lifetimes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub live_bytes: Option<u64>,
    pub live_blocks: Option<u64>,
    /// Bytes read and written.
    pub accessed_bytes: Option<u64>,
}

impl Amounts {
    fn presence(&self) -> [bool; 5] {
        [self.lifetimes, self.peak_bytes, self.live_bytes, self.live_blocks, self.accessed_bytes]
            .map(|value| value.is_some())
    }
}

pub struct Frame {
    /// `None` for the made-up root.
    pub address: Option<u64>,
    /// What follows the address.
    pub text: String,
}

/// An entry of `pps`, under the file's keys.
#[derive(Deserialize)]
struct ProgramPoint {
    tb: u64,
    tbk: u64,
    tl: Option<u64>,
    gb: Option<u64>,
    eb: Option<u64>,
    ebk: Option<u64>,
    rb: Option<u64>,
    wb: Option<u64>,
    fs: Vec<u32>,
}

/// Why an entry is not taken.
enum Refusal {
    Damage(&'static str),
    Limit(FormatError),
}

impl From<FormatError> for Refusal {
    fn from(error: FormatError) -> Self {
        Self::Limit(error)
    }
}

impl Document {
    fn add_point(&mut self, point: ProgramPoint) -> Result<(), Refusal> {
        let amounts = Amounts {
            bytes: point.tb,
            blocks: point.tbk,
            lifetimes: point.tl,
            peak_bytes: point.gb,
            live_bytes: point.eb,
            live_blocks: point.ebk,
            accessed_bytes: point
                .rb
                .zip(point.wb)
                .map(|(read, written)| read.saturating_add(written)),
        };
        if self.amounts.first().is_some_and(|first| first.presence() != amounts.presence()) {
            return Err(Refusal::Damage("an entry of `pps` has other keys than the first"));
        }
        collect::push_stack(&mut self.stacks, &point.fs)?;
        self.amounts.push(amounts);
        Ok(())
    }

    fn add_frame(&mut self, Bytes(entry): Bytes) -> Result<(), Refusal> {
        self.name_bytes += entry.len();
        collect::NAME_BYTES.check(self.name_bytes)?;
        collect::NAMES.check(self.frames.len() + 1)?;
        if entry == b"[root]" {
            self.frames.push(Frame { address: None, text: String::new() });
            return Ok(());
        }
        let entry = String::from_utf8_lossy(&entry);
        let parts = entry.strip_prefix("0x").and_then(|rest| rest.split_once(": "));
        let Some((Ok(address), text)) =
            parts.map(|(digits, text)| (u64::from_str_radix(digits, 16), text))
        else {
            return Err(Refusal::Damage(
                "an entry of `ftbl` does not have the form `0xADDRESS: NAME`",
            ));
        };
        self.frames.push(Frame { address: Some(address), text: text.to_owned() });
        Ok(())
    }
}

/// What the parser and its source share.
#[derive(Default)]
struct Progress {
    /// The parser holds a whole string or list of frames, so the bytes of one entry are limited.
    entry_bytes: Cell<usize>,
    passed_limit: Cell<Option<FormatError>>,
}

/// Counts what the parser takes.
struct Metered<'a, R> {
    source: R,
    progress: &'a Progress,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let taken = self.progress.entry_bytes.get();
        if let Err(limit) = collect::RECORD_BYTES.check(taken) {
            self.progress.passed_limit.set(Some(limit));
            return Err(io::ErrorKind::InvalidData.into());
        }
        let size = self.source.read(buffer)?;
        self.progress.entry_bytes.set(taken + size);
        Ok(size)
    }
}

pub fn read(source: &mut dyn Read) -> Result<Document, StreamError> {
    let progress = Progress::default();
    let metered = Metered { source: text::decoder(source), progress: &progress };
    let mut parser =
        serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER_SIZE, metered));
    let mut document = Document::default();
    let parsed = parser.deserialize_map(TopLevel { document: &mut document, progress: &progress });
    let Err(error) = parsed.and_then(|()| parser.end()) else { return Ok(document) };
    if let Some(limit) = progress.passed_limit.take() {
        return collect::refuse(limit);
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
    progress: &'a Progress,
}

impl<'de> Visitor<'de> for TopLevel<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { document, progress } = self;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "dhatFileVersion" => document.version = Some(map.next_value()?),
                "mode" => document.mode = map.next_value()?,
                "pid" => document.pid = map.next_value()?,
                "tu" => document.time_unit = map.next_value()?,
                "cmd" => document.command = map.next_value::<Bytes>()?.0,
                "pps" if document.has_all_stacks => return Err(de::Error::duplicate_field("pps")),
                "ftbl" if document.has_all_frames => {
                    return Err(de::Error::duplicate_field("ftbl"));
                }
                "pps" => {
                    map.next_value_seed(Entries::new(progress, |point| document.add_point(point)))?;
                    document.has_all_stacks = true;
                }
                "ftbl" => {
                    map.next_value_seed(Entries::new(progress, |frame| document.add_frame(frame)))?;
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
struct Entries<'a, T, F> {
    progress: &'a Progress,
    add: F,
    entry: PhantomData<T>,
}

impl<'a, T, F: FnMut(T) -> Result<(), Refusal>> Entries<'a, T, F> {
    fn new(progress: &'a Progress, add: F) -> Self {
        Self { progress, add, entry: PhantomData }
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> Result<(), Refusal>> DeserializeSeed<'de>
    for Entries<'_, T, F>
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> Result<(), Refusal>> Visitor<'de>
    for Entries<'_, T, F>
{
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(entry) = list.next_element()? {
            self.progress.entry_bytes.set(0);
            match (self.add)(entry) {
                Ok(()) => {}
                Err(Refusal::Damage(problem)) => return Err(de::Error::custom(problem)),
                Err(Refusal::Limit(limit)) => {
                    self.progress.passed_limit.set(Some(limit));
                    return Err(de::Error::custom("a limit is passed"));
                }
            }
        }
        Ok(())
    }
}

/// A string that need not be UTF-8, since valgrind copies paths and arguments as they are.
struct Bytes(Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_bytes(BytesVisitor)
    }
}

struct BytesVisitor;

impl Visitor<'_> for BytesVisitor {
    type Value = Bytes;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
        Ok(Bytes(bytes.to_vec()))
    }
}
