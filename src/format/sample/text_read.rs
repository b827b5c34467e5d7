//! Reads the text form. Repeated headers, lines and inlinees add up.

use std::io::Read;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::MAX_LINE_OFFSET;
use crate::error::Warning;
use crate::format::text::{Lines, StreamError, content, find_invisible, is_content};
use crate::model::ids::Guid;
use crate::model::sample::{
    Context, Location, MAX_DEPTH, Record, SHOULD_BE_INLINED, SampleFrame, SampleProfile,
};

const LAYOUT: &str = "a header is NAME:TOTAL:HEAD, and the lines below it, indented by spaces, are \
                      OFFSET: COUNT [TARGET:COUNT]... or OFFSET: INLINEE:TOTAL";

/// The error says what is wrong with the current line.
type LineResult<T> = Result<T, String>;

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_header(line: &str) -> bool {
    let mut parts = line.rsplitn(3, ':');
    parts.by_ref().take(2).all(|part| is_number(part.trim())) && parts.next().is_some()
}

/// Whether these lines, without blank ones and comments, are headers up to a line of a body.
pub fn opens_text(lines: &[&str]) -> bool {
    let mut has_header = false;
    for line in content(lines) {
        if line.starts_with(' ') {
            let line = line.trim_start();
            let is_placed = line.split_once(':').is_some_and(|(place, _)| location(place).is_ok());
            return has_header && (is_placed || line.starts_with('!'));
        }
        if !is_header(line) {
            return false;
        }
        has_header = true;
    }
    has_header
}

/// Whether text is meant as a sample profile, even if its first header is malformed.
pub fn is_likely_text(lines: &[&str]) -> bool {
    let is_body = |line: &str| {
        line.starts_with(char::is_whitespace)
            && line.split_once(':').is_some_and(|(place, rest)| {
                location(place.trim()).is_ok()
                    && rest.split_whitespace().next().is_some_and(is_number)
            })
    };
    let mut lines = content(lines);
    lines.next().is_some_and(|first| is_header(first) || is_body(first))
        || lines.take(2).any(is_body)
}

pub fn read_text(source: impl Read) -> Result<(SampleProfile, Vec<Warning>), StreamError> {
    let mut lines = Lines::new(source);
    let mut reader = TextReader::default();
    let mut warnings = Vec::new();
    while let Some((number, line)) = lines.next()? {
        if is_content(line) {
            reader
                .line(line.trim_ascii_end())
                .map_err(|problem| StreamError::at(number, problem, LAYOUT))?;
        }
        if reader.has_repeated_target && warnings.is_empty() {
            warnings.push(Warning::new(
                format!(
                    "line {number} names a target twice, and as in LLVM only its last count is kept"
                ),
                "name each target once per line",
            ));
        }
    }
    reader.close_to(0);
    let mut profile = reader.profile;
    profile.flags.is_probe_based = profile.records.values().any(|record| record.checksum != 0);
    profile.flags.is_preinlined =
        profile.count(|_, record| record.attributes & SHOULD_BE_INLINED != 0) > 0;
    Ok((profile, warnings))
}

/// A record that is taken out of its place while its lines are read.
struct OpenRecord {
    /// Its place among the inlinees of its caller. A top-level record does not use it.
    key: (Location, Guid),
    record: Record,
}

#[derive(Default)]
struct TextReader {
    profile: SampleProfile,
    /// A cache, so that each name's MD5 is computed once.
    guids: FxHashMap<Box<str>, Guid>,
    /// The index of the current top-level record.
    top: usize,
    /// The current record, last, and its callers.
    open: Vec<OpenRecord>,
    has_repeated_target: bool,
}

impl TextReader {
    fn name(&mut self, name: &str) -> LineResult<Guid> {
        if let Some(guid) = self.guids.get(name) {
            return Ok(*guid);
        }
        if name.is_empty() || name.contains('\0') {
            return Err("a name is empty, or holds a NUL byte".to_owned());
        }
        let guid = self.profile.names.add(name);
        self.guids.insert(name.into(), guid);
        Ok(guid)
    }

    /// Puts records back in their places, until only `depth` are open.
    fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some(OpenRecord { key, record }) = self.open.pop()
        {
            match self.open.last_mut() {
                Some(caller) => {
                    caller.record.inlinees.insert(key, Box::new(record));
                }
                None => self.profile.records[self.top] = record,
            }
        }
    }

    fn current(&mut self) -> LineResult<&mut Record> {
        let open = self.open.last_mut().ok_or("an indented line comes before any header")?;
        Ok(&mut open.record)
    }

    fn line(&mut self, line: &str) -> LineResult<()> {
        let text = line.trim_start_matches(' ');
        if text.starts_with('\t') {
            return Err("it is indented with a tab; the depth is counted in spaces".to_owned());
        }
        if let Some(found) = find_invisible(text) {
            return Err(format!("it has {found}; delete it, or type a plain space"));
        }
        self.close_to(line.len() - text.len());
        if text.len() == line.len() {
            return self.header(text);
        }
        if let Some(metadata) = text.strip_prefix('!') {
            return self.metadata(metadata);
        }
        let (place, rest) = text.split_once(':').ok_or("it has no colon after the line offset")?;
        let place = location(place)?;
        let rest = rest.trim_start();
        if place.offset > MAX_LINE_OFFSET && place.discriminator == 0 {
            return Err(format!("the line offset {} is above {MAX_LINE_OFFSET}", place.offset));
        }
        match rest.split_once(' ').unwrap_or((rest, "")) {
            ("vtables", vtables) => self.vtables(place, vtables),
            (count, targets) if is_number(count) || !rest.contains(':') => {
                self.body(place, count, targets)
            }
            _ => self.inlinee(place, rest),
        }
    }

    fn header(&mut self, line: &str) -> LineResult<()> {
        let [head, total, key] = line.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err("it is not indented, and is no header either".to_owned());
        };
        let total = number(total, "the total")?;
        let head = number(head, "the head count")?;
        let is_context = key.starts_with('[');
        if !self.profile.records.is_empty() && is_context != self.profile.flags.is_context_sensitive
        {
            return Err("the file mixes [context] headers with plain ones".to_owned());
        }
        self.profile.flags.is_context_sensitive = is_context;
        let context = match key.strip_prefix('[') {
            Some(frames) => {
                self.context(frames.strip_suffix(']').ok_or("the context lacks its `]`")?)?
            }
            None => [SampleFrame::leaf(self.name(key)?)].into(),
        };
        let entry = self.profile.records.entry(context);
        self.top = entry.index();
        let mut record = std::mem::take(entry.or_default());
        add(&mut record.total, total)?;
        add(&mut record.head, head)?;
        self.open.push(OpenRecord { key: (Location::default(), Guid(0)), record });
        Ok(())
    }

    fn context(&mut self, text: &str) -> LineResult<Context> {
        let mut frames = Vec::new();
        let mut leaf = text;
        if let Some((callers, last)) = text.rsplit_once(" @ ") {
            leaf = last;
            for caller in callers.split(" @ ") {
                let (name, place) = caller.rsplit_once(':').unwrap_or((caller, "0"));
                frames.push(SampleFrame { function: self.name(name)?, location: location(place)? });
                check_depth(frames.len())?;
            }
        }
        let leaf = match leaf.rsplit_once(':').map(|(name, place)| (name, location(place))) {
            Some((name, Ok(place))) if place == Location::default() => name,
            Some((_, Ok(_))) => {
                return Err(format!(
                    "the context ends in `{leaf}`, but its last frame calls nothing and takes no \
                     location"
                ));
            }
            _ => leaf,
        };
        frames.push(SampleFrame::leaf(self.name(leaf)?));
        Ok(frames.into())
    }

    fn metadata(&mut self, text: &str) -> LineResult<()> {
        let record = self.current()?;
        match text.split_once(':').unwrap_or((text, "")) {
            ("CFGChecksum", value) => {
                let checksum = number(value, "the checksum")?;
                if checksum != 0 {
                    record.checksum = checksum;
                }
            }
            ("Attributes", value) => record.attributes = number(value, "the attributes")?,
            // It says only that the record has no inlinees.
            ("Flat", "") => {}
            _ => return Err(format!("`!{text}` is none of !CFGChecksum, !Attributes and !Flat")),
        }
        Ok(())
    }

    fn body(&mut self, line: Location, count: &str, targets: &str) -> LineResult<()> {
        add(self.current()?.lines.entry(line).or_default(), number(count, "the count")?)?;
        let mut targets = self.counted_names(targets)?;
        let listed = targets.len();
        // Of a target that is named twice, the last count is kept.
        targets.reverse();
        targets.sort_by_key(|(name, _)| *name);
        targets.dedup_by_key(|(name, _)| *name);
        self.has_repeated_target |= targets.len() < listed;
        let record = self.current()?;
        for (name, count) in targets {
            add(record.targets.entry((line, name)).or_default(), count)?;
        }
        Ok(())
    }

    fn vtables(&mut self, line: Location, text: &str) -> LineResult<()> {
        let vtables = self.counted_names(text)?;
        let record = self.current()?;
        for (name, count) in vtables {
            add(record.vtables.entry((line, name)).or_default(), count)?;
        }
        Ok(())
    }

    fn counted_names(&mut self, mut text: &str) -> LineResult<Vec<(Guid, u64)>> {
        let mut counted = Vec::new();
        loop {
            text = text.trim_start();
            if text.is_empty() {
                return Ok(counted);
            }
            let (name, count, rest) =
                split_counted_name(text).ok_or_else(|| format!("`{text}` is not NAME:COUNT"))?;
            counted.push((self.name(name)?, number(count, "the count")?));
            text = rest;
        }
    }

    fn inlinee(&mut self, call: Location, text: &str) -> LineResult<()> {
        let (name, total) = text.rsplit_once(':').unwrap_or((text, ""));
        let total = number(total, "the inlinee's total")?;
        if self.profile.flags.is_context_sensitive {
            return Err(format!(
                "a [context] has the inlinee `{name}`, which belongs in a context of its own"
            ));
        }
        check_depth(self.open.len())?;
        let key = (call, self.name(name)?);
        let mut record = *self.current()?.inlinees.remove(&key).unwrap_or_default();
        add(&mut record.total, total)?;
        self.open.push(OpenRecord { key, record });
        Ok(())
    }
}

/// Splits `NAME:COUNT REST`. A name may hold colons and spaces, so it ends only at a colon that
/// is followed by a number, and then by a space or the end.
fn split_counted_name(text: &str) -> Option<(&str, &str, &str)> {
    for (colon, _) in text.match_indices(':') {
        let after = &text[colon + 1..];
        let (count, rest) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        if !count.is_empty() && (rest.is_empty() || rest.starts_with(' ')) {
            return Some((&text[..colon], count, rest));
        }
    }
    None
}

fn check_depth(callers: usize) -> LineResult<()> {
    if callers < MAX_DEPTH {
        Ok(())
    } else {
        Err(format!("calls nest deeper than the limit of {MAX_DEPTH}"))
    }
}

fn number<T: FromStr>(text: &str, what: &str) -> LineResult<T> {
    let text = text.trim();
    text.parse().map_err(|_| {
        if is_number(text) {
            format!("{what} {text} overflows {} bits", 8 * size_of::<T>())
        } else {
            format!("{what} is `{text}`, which is not a whole number from 0 up")
        }
    })
}

fn location(text: &str) -> LineResult<Location> {
    let (offset, discriminator) = text.split_once('.').unwrap_or((text, "0"));
    Ok(Location {
        // LLVM reads the offsets in a context as signed.
        offset: offset
            .parse()
            .map(i32::cast_unsigned)
            .or_else(|_| number(offset, "the line offset"))?,
        discriminator: number(discriminator, "the discriminator")?,
    })
}

fn add(sum: &mut u64, count: u64) -> LineResult<()> {
    *sum =
        sum.checked_add(count).ok_or("with its earlier occurrences, a count overflows 64 bits")?;
    Ok(())
}
