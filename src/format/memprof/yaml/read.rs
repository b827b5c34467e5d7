//! Reads YAML as LLVM 20 to 23 write it, and as people type it.

use std::io::Read;

use super::TOP_KEYS;
use super::characters::SharedParserState;
use super::events::{Events, FIX_IT, Result};
use crate::base::suggest::nearest;
use crate::format::text::StreamError;
use crate::model::heap::data_access::Datum;
use crate::model::heap::frame::Frame;
use crate::model::heap::import::{FrameRef, Importer, MAX_DEPTH, StackRef};
use crate::model::heap::mib::{Field, LLVM_FIELD_COUNT, Mib};
use crate::model::heap::run::HeapRun;
use crate::model::ids::Guid;

/// The keys that a kind of mapping may have. The first `required` of them must be there.
struct Keys<'a> {
    /// What messages call the mapping.
    what: &'a str,
    names: &'a [&'static str],
    required: usize,
}

impl<'a> Keys<'a> {
    const fn new(what: &'a str, names: &'a [&'static str], required: usize) -> Self {
        Self { what, names, required }
    }
}

const PROFILE: Keys = Keys::new("a profile", &TOP_KEYS, 0);
const RECORD: Keys = Keys::new("a record", &["GUID", "AllocSites", "CallSites"], 1);
const ALLOC_SITE: Keys = Keys::new("an alloc site", &["Callstack", "MemInfoBlock"], 2);
const CALL_SITE: Keys = Keys::new("a call site", &["Frames", "CalleeGuids"], 1);
const FRAME: Keys = Keys::new("a frame", &["Function", "LineOffset", "Column", "IsInlineFrame"], 4);
const DATA_ACCESSES: Keys = Keys::new(
    "DataAccessProfiles",
    &["SampledRecords", "KnownColdSymbols", "KnownColdStrHashes"],
    0,
);
const SAMPLED: Keys =
    Keys::new("a sampled record", &["Symbol", "Hash", "AccessCount", "Locations"], 0);
const LOCATION: Keys = Keys::new("a location", &["FileName", "Line"], 1);
/// These statistics describe a histogram that no indexed file holds, so their values are dropped.
const HISTOGRAM_KEYS: [&str; 2] = ["AccessHistogramSize", "AccessHistogram"];

/// A key that a mapping has.
#[derive(Clone, Copy)]
struct FoundKey {
    name: &'static str,
    /// Its place in [`Keys::names`].
    index: usize,
}

pub fn read(source: impl Read) -> Result<HeapRun> {
    let shared = SharedParserState::default();
    let mut reader =
        YamlReader { events: Events::new(source, &shared), importer: Importer::default() };
    // LLVM's summary comments make an empty first document.
    while reader.events.has_item()? {
        reader.mapping(&PROFILE, |reader, key| match key.name {
            "HeapProfileRecords" => reader.list(key.name, YamlReader::record),
            _ => reader.data_accesses(),
        })?;
    }
    Ok(reader.importer.finish())
}

struct YamlReader<'a> {
    events: Events<'a>,
    importer: Importer,
}

impl YamlReader<'_> {
    fn list(&mut self, what: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.events.open_sequence(what)? {
            while self.events.has_item()? {
                item(self)?;
            }
        }
        Ok(())
    }

    /// Calls `value` to read the value of each key.
    fn mapping(
        &mut self,
        keys: &Keys<'_>,
        mut value: impl FnMut(&mut Self, FoundKey) -> Result<()>,
    ) -> Result<()> {
        let Keys { what, names, required } = *keys;
        let is_open = self.events.open_mapping(what)?;
        let line = self.events.line;
        // One bit for each of the names.
        let mut seen = 0u32;
        while is_open && self.events.has_item()? {
            let key = self.events.word("a key")?;
            let Some(index) = names.iter().position(|known| *known == key) else {
                let guess = match nearest(&key, names.iter().copied())[..] {
                    [nearest, ..] => format!("did you mean `{nearest}`?"),
                    [] => format!("its keys are {}", names.join(", ")),
                };
                return Err(self.events.error(format!("{what} has no key `{key}`; {guess}")));
            };
            if seen & (1 << index) != 0 {
                return Err(self.events.error(format!("{what} has `{key}` twice")));
            }
            seen |= 1 << index;
            value(self, FoundKey { name: names[index], index })?;
        }
        if let Some(index) = (0..required).find(|index| seen & (1 << index) == 0) {
            return Err(StreamError::at(line, format!("{what} lacks `{}`", names[index]), FIX_IT));
        }
        Ok(())
    }

    /// Reads a list, and appends its items to `items`.
    fn list_into<T>(
        &mut self,
        what: &str,
        items: &mut Vec<T>,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<()> {
        self.list(what, |reader| {
            items.push(item(reader)?);
            Ok(())
        })
    }

    fn number(&mut self, what: &str, max: u64) -> Result<u64> {
        let text = self.events.word(what)?;
        let (digits, radix) = split_radix(&text);
        let problem = match u64::from_str_radix(digits, radix) {
            _ if radix == 8 && is_made_of(&text, 10) && !is_made_of(digits, 8) => {
                format!("{what} is `{text}`, which its leading 0 makes octal, as in LLVM")
            }
            _ if !is_made_of(digits, radix) => {
                format!("{what} is `{text}`, which is not a whole number from 0 up")
            }
            Ok(number) if number <= max => return Ok(number),
            _ => format!("{what} is {text}, too wide for a field that holds at most {max}"),
        };
        Err(self.events.error(problem))
    }

    fn narrow(&mut self, what: &str) -> Result<u32> {
        self.number(what, u32::MAX.into()).map(|number| number as u32)
    }

    /// As in LLVM, only hexadecimal is a number here: `0b11` and `-5` are names, and `16` is neither.
    fn guid(&mut self, what: &str) -> Result<Guid> {
        let text = self.events.word(what)?;
        if text.trim_matches([' ', '\t']) != text {
            let problem = format!("{what} is `{text}`, with a space inside its quotes");
            return Err(self.events.error(problem));
        }
        let guid = match split_radix(&text) {
            (digits, 16) if is_made_of(digits, 16) => {
                u64::from_str_radix(digits, 16).ok().map(Guid)
            }
            (_, 16) => None,
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => None,
            _ => Some(self.importer.function(&text)),
        };
        guid.ok_or_else(|| {
            self.events.error(format!(
                "{what} is `{text}`; write a function's name, or 0x and up to 16 hex digits"
            ))
        })
    }

    fn record(&mut self) -> Result<()> {
        let mut guid = None;
        // A record can be a large part of the file, so its sites are buffered only if its GUID
        // comes last.
        let mut waiting = Vec::new();
        let mut calls = Vec::new();
        self.mapping(&RECORD, |reader, key| {
            match (key.name, guid) {
                ("GUID", _) => guid = Some(reader.guid(key.name)?),
                ("AllocSites", Some(guid)) => reader.import_alloc_sites(guid)?,
                ("AllocSites", None) => {
                    reader.list_into(key.name, &mut waiting, Self::alloc_site)?
                }
                _ => reader.list_into(key.name, &mut calls, Self::call_site)?,
            }
            Ok(())
        })?;
        let Some(guid) = guid else { return Ok(()) };
        for (stack, mib) in waiting {
            self.importer.add_alloc_site(guid, stack, || mib);
        }
        for (stack, callees) in calls {
            self.importer.add_call_site(guid, stack, callees);
        }
        Ok(())
    }

    fn import_alloc_sites(&mut self, function: Guid) -> Result<()> {
        self.list("AllocSites", |reader| {
            let (stack, mib) = reader.alloc_site()?;
            reader.importer.add_alloc_site(function, stack, || mib);
            Ok(())
        })
    }

    fn alloc_site(&mut self) -> Result<(StackRef, Mib)> {
        let mut frames = Vec::new();
        let mut mib = Mib::default();
        self.mapping(&ALLOC_SITE, |reader, key| match key.name {
            "Callstack" => reader.frames(key.name, &mut frames),
            _ => reader.statistics(&mut mib),
        })?;
        Ok((self.importer.stack(&frames), mib))
    }

    fn call_site(&mut self) -> Result<(StackRef, Vec<Guid>)> {
        let mut frames = Vec::new();
        let mut callees = Vec::new();
        // LLVM 20 writes the frames alone.
        if self.events.is_at_sequence()? {
            self.frames("a call site", &mut frames)?;
        } else {
            self.mapping(&CALL_SITE, |reader, key| match key.name {
                "Frames" => reader.frames(key.name, &mut frames),
                _ => reader.list_into(key.name, &mut callees, |reader| reader.guid("a callee")),
            })?;
        }
        Ok((self.importer.stack(&frames), callees))
    }

    fn frames(&mut self, what: &str, frames: &mut Vec<FrameRef>) -> Result<()> {
        self.list(what, |reader| {
            let line = reader.events.line;
            let first = reader.frame()?;
            for frame in [first].into_iter().chain(reader.events.take_frames_after(line)) {
                frames.push(reader.importer.frame(frame));
            }
            if frames.len() > MAX_DEPTH {
                let problem = format!("the stack is deeper than the limit of {MAX_DEPTH} frames");
                return Err(reader.events.error(problem));
            }
            Ok(())
        })?;
        if frames.is_empty() {
            return Err(self.events.error(format!("{what} is an empty stack")));
        }
        Ok(())
    }

    fn frame(&mut self) -> Result<Frame> {
        // Frames are most of a file, so their keys are told by index and not compared again.
        const FUNCTION: usize = 0;
        const LINE_OFFSET: usize = 1;
        const COLUMN: usize = 2;
        let mut frame = Frame { function: Guid(0), line_offset: 0, column: 0, is_inline: false };
        self.mapping(&FRAME, |reader, key| {
            match key.index {
                FUNCTION => frame.function = reader.guid(key.name)?,
                LINE_OFFSET => frame.line_offset = reader.narrow(key.name)?,
                COLUMN => frame.column = reader.narrow(key.name)?,
                _ => frame.is_inline = reader.boolean(key.name)?,
            }
            Ok(())
        })?;
        Ok(frame)
    }

    fn boolean(&mut self, what: &str) -> Result<bool> {
        match &*self.events.word(what)? {
            "false" | "False" | "FALSE" | "0" => Ok(false),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Ok(false),
            "true" | "True" | "TRUE" | "1" => Ok(true),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Ok(true),
            text => Err(self.events.error(format!("{what} is `{text}`, not true or false"))),
        }
    }

    fn statistics(&mut self, mib: &mut Mib) -> Result<()> {
        let names: [&str; LLVM_FIELD_COUNT + HISTOGRAM_KEYS.len()] =
            std::array::from_fn(|index| match Field::LLVM.get(index) {
                Some(field) => field.name(),
                None => HISTOGRAM_KEYS[index - LLVM_FIELD_COUNT],
            });
        self.mapping(&Keys::new("MemInfoBlock", &names, 0), |reader, key| {
            if let Some(&field) = Field::LLVM.get(key.index) {
                mib.set(field, reader.number(key.name, field.max_in_file())?);
            } else {
                reader.number(key.name, u64::MAX)?;
            }
            Ok(())
        })
    }

    fn data_accesses(&mut self) -> Result<()> {
        self.mapping(&DATA_ACCESSES, |reader, key| {
            reader.list(key.name, |reader| {
                let cold = match key.name {
                    "SampledRecords" => return reader.sampled_datum(),
                    "KnownColdSymbols" => Datum::Symbol(reader.symbol("a symbol")?),
                    _ => Datum::Literal(reader.number("a hash", u64::MAX)?),
                };
                reader.importer.data_accesses.known_cold.insert(cold);
                Ok(())
            })
        })
    }

    fn sampled_datum(&mut self) -> Result<()> {
        let mut data = Vec::new();
        let mut count = 0;
        let mut locations = Vec::new();
        self.mapping(&SAMPLED, |reader, key| {
            match key.name {
                "Symbol" => data.push(Datum::Symbol(reader.symbol(key.name)?)),
                "Hash" => data.push(Datum::Literal(reader.number(key.name, u64::MAX)?)),
                "AccessCount" => count = reader.number(key.name, u64::MAX)?,
                _ => reader.list_into(key.name, &mut locations, Self::location)?,
            }
            Ok(())
        })?;
        let [datum] = <[Datum; 1]>::try_from(data)
            .map_err(|_| self.events.error("a sampled record needs either `Symbol` or `Hash`"))?;
        self.importer.data_accesses.add(datum, count, locations);
        Ok(())
    }

    fn location(&mut self) -> Result<(String, u32)> {
        let mut file = String::new();
        let mut line = 0;
        self.mapping(&LOCATION, |reader, key| {
            match key.name {
                "FileName" => file = reader.file_name()?,
                _ => line = reader.narrow(key.name)?,
            }
            Ok(())
        })?;
        Ok((file, line))
    }

    fn symbol(&mut self, what: &str) -> Result<String> {
        let text = self.events.word(what)?;
        self.storable(what, &text)
    }

    fn file_name(&mut self) -> Result<String> {
        let text = self.events.scalar("FileName")?;
        self.storable("FileName", &text)
    }

    /// Text that can stand in an indexed file, where the byte 1 separates strings.
    fn storable(&self, what: &str, text: &str) -> Result<String> {
        if text.is_empty() || text.contains('\x01') {
            return Err(self.events.error(format!("{what} is empty, or holds the byte 1")));
        }
        Ok(text.to_owned())
    }
}

/// A number's digits and their radix, by LLVM's rules rather than YAML's. It takes no `0O`.
fn split_radix(text: &str) -> (&str, u32) {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', b'0'..=b'9', ..] => (&text[1..], 8),
        _ => (text, 10),
    }
}

/// Whether these are digits alone. Rust's own parser would also take a sign.
fn is_made_of(digits: &str, radix: u32) -> bool {
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}
