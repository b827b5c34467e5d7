//! Reads the text form. Comments and blank lines mean nothing in it, so a line's place says what
//! it is.

use std::io::Read;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::EXTERNAL;
use crate::format::counter::sites;
use crate::format::definition::{Parsed, Shape};
use crate::format::text::{self, Lines, StreamError};
use crate::model::counter::layout::{CountedFunction, Layout, ValueKind};
use crate::model::counter::profile::{CounterProfile, ProfiledValue, TemporalTrace};
use crate::model::counter::style::Style;
use crate::model::counter::sum::CounterSum;
use crate::model::ids::Guid;
use crate::model::weight::Weight;

type Result<T> = std::result::Result<T, StreamError>;

const HINT: &str = "a function has its name, its hash, the number of its counters and each count, \
                    on lines of their own";

/// It opens with a mark of its style, or with a function's name and a comment on its hash.
pub fn opens_text(lines: &[&str]) -> bool {
    let first = text::content(lines).next().unwrap_or_default().trim();
    Reader::apply_flag(&mut Style::default(), first)
        || lines.iter().take(3).any(|line| line.trim() == "# Func Hash:")
}

/// A name is followed by a hash, a number of counters and a count.
pub fn opens_with_function(lines: &[&str]) -> bool {
    let mut lines = text::content(lines).map(|line| integer(line.trim()).is_some());
    [false, true, true, true].into_iter().all(|is_number| lines.next() == Some(is_number))
}

pub fn has_comment(lines: &[&str]) -> bool {
    lines
        .iter()
        .any(|line| matches!(line.trim(), "# Func Hash:" | "# IR level Instrumentation Flag"))
}

pub fn read(stream: &mut dyn Read) -> Result<Parsed> {
    let mut reader = Reader {
        lines: ContentLines::new(stream)?,
        layout: Layout::default(),
        profile: CounterProfile::default(),
    };
    reader.read_header()?;
    while reader.lines.peek().is_some() {
        reader.read_function()?;
    }
    let mut profile = CounterProfile { layout: Arc::new(reader.layout), ..reader.profile };
    profile.settle_values();

    let mut warnings = Vec::new();
    let mut seen = FxHashSet::default();
    if !profile.layout.functions().iter().all(|it| seen.insert((it.guid, it.hash))) {
        // A function may be listed twice. A sum refuses only a second profile.
        let mut sum = CounterSum::default();
        if sum.add(&profile, Weight::Whole(1)).is_ok() {
            profile = sum.finish(&mut warnings);
        }
    }
    Ok(Parsed { warnings, ..Parsed::new("counter text", Shape::Counters(Box::new(profile))) })
}

/// A hash or a byte, which LLVM reads in the base that its prefix names.
fn integer(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

/// The lines that are neither blank nor comments, with a look at the next.
struct ContentLines<'a> {
    lines: Lines<'a>,
    next: Option<String>,
    next_number: u64,
    /// That of the line that was taken last.
    number: u64,
}

impl<'a> ContentLines<'a> {
    fn new(stream: &'a mut dyn Read) -> Result<Self> {
        let mut lines = Self { lines: Lines::new(stream), next: None, next_number: 0, number: 0 };
        lines.advance()?;
        Ok(lines)
    }

    fn advance(&mut self) -> Result<()> {
        self.number = self.next_number;
        while let Some((number, line, _)) = self.lines.next_bytes()? {
            // A comment may be in any encoding.
            if line.trim_ascii_start().starts_with(b"#") {
                continue;
            }
            let line = str::from_utf8(line).map_err(|_| StreamError::not_utf8(number))?.trim();
            if let Some(found) = text::find_invisible(line) {
                return Err(StreamError::at(
                    number,
                    format!("it has {found}"),
                    "type the line again",
                ));
            }
            if !line.is_empty() {
                self.next = Some(line.to_owned());
                self.next_number = number;
                break;
            }
        }
        Ok(())
    }

    fn peek(&self) -> Option<&str> {
        self.next.as_deref()
    }

    fn take(&mut self, what: &str) -> Result<String> {
        let Some(line) = self.next.take() else {
            let problem = format!("the text ends here, before {what}");
            return Err(StreamError::at(self.number, problem, HINT));
        };
        self.advance()?;
        Ok(line)
    }

    fn parse<T>(&mut self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let line = self.take(what)?;
        parse(&line).ok_or_else(|| {
            StreamError::at(self.number, format!("expected {what}, but found `{line:.80}`"), HINT)
        })
    }

    fn decimal<T: std::str::FromStr>(&mut self, what: &str) -> Result<T> {
        self.parse(what, |line| line.parse().ok())
    }
}

struct Reader<'a> {
    lines: ContentLines<'a>,
    layout: Layout,
    profile: CounterProfile,
}

impl Reader<'_> {
    /// Whether the line is a flag.
    fn apply_flag(style: &mut Style, line: &str) -> bool {
        match &*line.to_ascii_lowercase() {
            ":fe" => style.is_ir = false,
            ":ir" => style.is_ir = true,
            ":csir" => (style.is_ir, style.is_context_sensitive) = (true, true),
            ":entry_first" => style.has_entry_first = true,
            ":not_entry_first" => style.has_entry_first = false,
            ":instrument_loop_entries" => style.has_loop_entries = true,
            ":single_byte_coverage" => style.is_single_byte = true,
            ":temporal_prof_traces" => style.is_temporal = true,
            _ => return false,
        }
        true
    }

    fn read_header(&mut self) -> Result<()> {
        let mut style = Style::default();
        while self.lines.peek().is_some_and(|line| line.starts_with(':')) {
            let had_traces = style.is_temporal;
            let apply = |line: &str| Self::apply_flag(&mut style, line).then_some(());
            self.lines.parse("a flag such as `:ir` or `:fe`", apply)?;
            if style.is_temporal && !had_traces {
                self.read_traces()?;
            }
        }
        self.layout.set_style(style);
        Ok(())
    }

    fn read_traces(&mut self) -> Result<()> {
        let count: u32 = self.lines.decimal("the number of traces")?;
        self.profile.traces_seen = self.lines.decimal("the size of the stream of traces")?;
        for _ in 0..count {
            let weight = self.lines.decimal("the weight of a trace")?;
            let line = self.lines.take("the functions of a trace")?;
            let names = line.split(',').map(str::trim).filter(|name| !name.is_empty());
            let functions = names.map(|name| Guid::of_name(name.as_bytes())).collect();
            self.profile.traces.push(TemporalTrace { weight, functions });
        }
        Ok(())
    }

    fn read_function(&mut self) -> Result<()> {
        // A number here is one count too many, and a flag is that of another file.
        let name = self.lines.parse("the name of a function", |line| {
            (integer(line).is_none() && !line.starts_with(':')).then(|| line.to_owned())
        })?;
        let hash = self.lines.parse("the hash of a function", integer)?;
        let counters = self.lines.decimal::<std::num::NonZeroU32>("the number of counters")?.get();
        for _ in 0..counters {
            self.profile.counts.push(self.lines.decimal("a count")?);
        }
        let function = CountedFunction {
            guid: Guid::of_name(name.as_bytes()),
            hash,
            counters,
            bitmap_bytes: self.read_bitmap()?,
            value_sites: self.read_values()?,
        };
        self.layout.add_function(name.as_bytes(), function);
        Ok(())
    }

    /// Returns its size.
    fn read_bitmap(&mut self) -> Result<u32> {
        let size = |line: &str| u32::try_from(integer(line.strip_prefix('$')?.trim())?).ok();
        if self.lines.peek().and_then(size).is_none() {
            return Ok(0);
        }
        let size = self.lines.parse("the size of a bitmap", size)?;
        for _ in 0..size {
            let byte = |line: &str| u8::try_from(integer(line)?).ok();
            self.profile.bitmaps.push(self.lines.parse("a byte of a bitmap", byte)?);
        }
        Ok(size)
    }

    /// Returns the number of sites of each kind.
    fn read_values(&mut self) -> Result<[u16; 3]> {
        let mut site_counts = [0; 3];
        if self.lines.peek().and_then(integer).is_none() {
            return Ok(site_counts);
        }
        let kinds = self.lines.parse("the next function, or 1 to 3 kinds of values", |line| {
            integer(line).filter(|kinds| (1..=3).contains(kinds))
        })?;
        for _ in 0..kinds {
            let kind = self.lines.parse("a new kind of value, from 0 to 2", |line| {
                sites::kind(integer(line)?).ok().filter(|kind| site_counts[*kind as usize] == 0)
            })?;
            site_counts[kind as usize] = self.lines.decimal("the number of sites")?;
            for site in 0..site_counts[kind as usize] {
                for _ in 0..self.lines.decimal::<u32>("the number of a site's values")? {
                    self.read_value(kind, site)?;
                }
            }
        }
        Ok(site_counts)
    }

    fn read_value(&mut self, kind: ValueKind, site: u16) -> Result<()> {
        let (value, count) = self.lines.parse("VALUE:COUNT", |line| {
            let (value, count) = line.rsplit_once(':')?;
            let name = value.trim_end().as_bytes();
            let value = match kind {
                ValueKind::Size => value.trim_end().parse().ok()?,
                _ if name == EXTERNAL => 0,
                ValueKind::IndirectCall => Guid::of_name(name).0,
                ValueKind::Vtable => {
                    self.layout.add_vtable_name(name);
                    Guid::of_name(name).0
                }
            };
            Some((value, count.trim_start().parse().ok()?))
        })?;
        let function = self.layout.functions().len() as u32;
        self.profile.values.push(ProfiledValue { function, kind, site, value, count });
        Ok(())
    }
}
