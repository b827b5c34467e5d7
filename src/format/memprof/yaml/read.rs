//! Reads YAML as LLVM 20 to 23 write it, and as people type it.

use std::io::Read;

use super::events::{Events, FIX_IT, Feed, Result};
use crate::base::suggest::nearest;
use crate::format::text::StreamError;
use crate::model::heap::data_access::Datum;
use crate::model::heap::frame::Frame;
use crate::model::heap::import::{FrameRef, Importer, MAX_DEPTH, StackRef};
use crate::model::heap::mib::{FIELD_COUNT, Field, Mib};
use crate::model::heap::run::HeapRun;
use crate::model::ids::Guid;

pub fn read(source: impl Read) -> Result<HeapRun> {
    let feed = Feed::default();
    let mut reader = Reader { events: Events::new(source, &feed), importer: Importer::default() };
    // LLVM's summary comments make an empty first document.
    while reader.events.has_item()? {
        reader.mapping(
            "a profile",
            &["HeapProfileRecords", "DataAccessProfiles"],
            0,
            |reader, key| match key {
                0 => reader.list("HeapProfileRecords", Reader::record),
                _ => reader.data_accesses(),
            },
        )?;
    }
    Ok(reader.importer.finish())
}

struct Reader<'a> {
    events: Events<'a>,
    importer: Importer,
}

impl Reader<'_> {
    fn list(&mut self, what: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.events.open_sequence(what)? {
            while self.events.has_item()? {
                item(self)?;
            }
        }
        Ok(())
    }

    /// Calls `value` with the index of each key. The first `required` of `keys` must be there.
    fn mapping(
        &mut self,
        what: &str,
        keys: &[&str],
        required: usize,
        mut value: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let (is_open, line, mut seen) = (self.events.open_mapping(what)?, self.events.line, 0u32);
        while is_open && self.events.has_item()? {
            let key = self.events.word("a key")?;
            let Some(index) = keys.iter().position(|known| *known == key) else {
                let guess = match nearest(&key, keys.iter().copied())[..] {
                    [nearest, ..] => format!("did you mean `{nearest}`?"),
                    [] => format!("its keys are {}", keys.join(", ")),
                };
                return Err(self.events.error(format!("{what} has no key `{key}`; {guess}")));
            };
            if seen >> index & 1 == 1 {
                return Err(self.events.error(format!("{what} has `{key}` twice")));
            }
            seen |= 1 << index;
            value(self, index)?;
        }
        match (0..required).find(|index| seen >> index & 1 == 0) {
            Some(index) => {
                Err(StreamError::at(line, format!("{what} lacks `{}`", keys[index]), FIX_IT))
            }
            None => Ok(()),
        }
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
        // A record can be a large part of the file, so its sites wait only if its GUID comes last.
        let (mut guid, mut waiting, mut calls) = (None, Vec::new(), Vec::new());
        self.mapping(
            "a record",
            &["GUID", "AllocSites", "CallSites"],
            1,
            |reader, key| match key {
                0 => reader.guid("GUID").map(|read| guid = Some(read)),
                1 => reader.list("AllocSites", |reader| {
                    let (stack, mib) = reader.alloc_site()?;
                    match guid {
                        Some(guid) => reader.importer.add_alloc_site(guid, stack, || mib),
                        None => waiting.push((stack, mib)),
                    }
                    Ok(())
                }),
                _ => reader
                    .list("CallSites", |reader| reader.call_site().map(|call| calls.push(call))),
            },
        )?;
        let Some(guid) = guid else { return Ok(()) };
        for (stack, mib) in waiting {
            self.importer.add_alloc_site(guid, stack, || mib);
        }
        for (stack, callees) in calls {
            self.importer.add_call_site(guid, stack, callees);
        }
        Ok(())
    }

    fn alloc_site(&mut self) -> Result<(StackRef, Mib)> {
        let (mut frames, mut mib) = (Vec::new(), Mib::default());
        self.mapping(
            "an alloc site",
            &["Callstack", "MemInfoBlock"],
            2,
            |reader, key| match key {
                0 => reader.frames("Callstack", &mut frames),
                _ => reader.statistics(&mut mib),
            },
        )?;
        Ok((self.importer.stack(&frames), mib))
    }

    fn call_site(&mut self) -> Result<(StackRef, Vec<Guid>)> {
        let (mut frames, mut callees) = (Vec::new(), Vec::new());
        // LLVM 20 writes the frames alone.
        if self.events.is_at_sequence()? {
            self.frames("a call site", &mut frames)?;
        } else {
            self.mapping("a call site", &["Frames", "CalleeGuids"], 1, |reader, key| match key {
                0 => reader.frames("Frames", &mut frames),
                _ => reader.list("CalleeGuids", |reader| {
                    reader.guid("a callee").map(|guid| callees.push(guid))
                }),
            })?;
        }
        Ok((self.importer.stack(&frames), callees))
    }

    fn frames(&mut self, what: &str, frames: &mut Vec<FrameRef>) -> Result<()> {
        self.list(what, |reader| {
            if frames.len() == MAX_DEPTH {
                return Err(reader
                    .events
                    .error(format!("the stack is deeper than the limit of {MAX_DEPTH} frames")));
            }
            reader.frame().map(|frame| frames.push(reader.importer.frame(frame)))
        })?;
        if frames.is_empty() {
            Err(self.events.error(format!("{what} is an empty stack")))
        } else {
            Ok(())
        }
    }

    fn frame(&mut self) -> Result<Frame> {
        const KEYS: [&str; 4] = ["Function", "LineOffset", "Column", "IsInlineFrame"];
        let mut frame = Frame { function: Guid(0), line_offset: 0, column: 0, is_inline: false };
        self.mapping("a frame", &KEYS, KEYS.len(), |reader, key| {
            match key {
                0 => frame.function = reader.guid(KEYS[key])?,
                1 => frame.line_offset = reader.narrow(KEYS[key])?,
                2 => frame.column = reader.narrow(KEYS[key])?,
                _ => frame.is_inline = reader.boolean(KEYS[key])?,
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
        // The last two describe a histogram that no indexed file holds.
        let keys: [&str; FIELD_COUNT + 2] =
            std::array::from_fn(|index| match Field::ALL.get(index) {
                Some(field) => field.name(),
                None => ["AccessHistogramSize", "AccessHistogram"][index - FIELD_COUNT],
            });
        self.mapping("MemInfoBlock", &keys, 0, |reader, key| {
            let field = Field::ALL.get(key);
            let value =
                reader.number(keys[key], field.map_or(u64::MAX, |field| field.max_in_file()))?;
            field.into_iter().for_each(|field| mib.set(*field, value));
            Ok(())
        })
    }

    fn data_accesses(&mut self) -> Result<()> {
        const KEYS: [&str; 3] = ["SampledRecords", "KnownColdSymbols", "KnownColdStrHashes"];
        self.mapping("DataAccessProfiles", &KEYS, 0, |reader, key| {
            reader.list(KEYS[key], |reader| {
                let cold = match key {
                    0 => return reader.sampled_datum(),
                    1 => Datum::Symbol(reader.symbol("a symbol")?),
                    _ => Datum::Literal(reader.number("a hash", u64::MAX)?),
                };
                reader.importer.data_accesses.known_cold.insert(cold);
                Ok(())
            })
        })
    }

    fn sampled_datum(&mut self) -> Result<()> {
        const KEYS: [&str; 4] = ["Symbol", "Hash", "AccessCount", "Locations"];
        let (mut data, mut count, mut locations) = (Vec::new(), 0, Vec::new());
        self.mapping("a sampled record", &KEYS, 0, |reader, key| match key {
            0 => reader.symbol("Symbol").map(|name| data.push(Datum::Symbol(name))),
            1 => reader.number("Hash", u64::MAX).map(|hash| data.push(Datum::Literal(hash))),
            2 => reader.number("AccessCount", u64::MAX).map(|read| count = read),
            _ => reader.list("Locations", |reader| {
                let (mut file, mut line) = (String::new(), 0);
                reader.mapping(
                    "a location",
                    &["FileName", "Line"],
                    1,
                    |reader, key| match key {
                        0 => reader.file_name().map(|name| file = name),
                        _ => reader.narrow("Line").map(|read| line = read),
                    },
                )?;
                locations.push((file, line));
                Ok(())
            }),
        })?;
        let [datum] = <[Datum; 1]>::try_from(data)
            .map_err(|_| self.events.error("a sampled record needs either `Symbol` or `Hash`"))?;
        self.importer.data_accesses.add(datum, count, locations);
        Ok(())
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

/// Rust's own parser would also take a sign.
fn is_made_of(digits: &str, radix: u32) -> bool {
    !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))
}
