//! The text dumps of jemalloc and gperftools: counts and return addresses for each stack, and then
//! the process's memory map. Go's heap text has the same stacks, and gperftools' CPU profile the same
//! map.

mod counts;
pub mod go;
pub mod gperftools;
pub mod gperftools_cpu;
pub mod jemalloc;
mod map;
mod stacks;
mod symbols;

use std::io::Read;

use self::counts::DumpCounts;
use self::map::MemoryMap;
use self::stacks::DumpStacks;
use self::symbols::NameTable;
use super::definition::{Parsed, Shape};
use super::error::{DAMAGED, FormatError};
use super::snapshot::{self, Snapshot};
use super::text::{self, Lines, StreamError};

const MAP_HEADINGS: [&[u8]; 2] = [b"MAPPED_LIBRARIES:", b"--- Memory map: ---"];

/// What differs between the two profilers, which is mostly the syntax of the lines before the map.
trait Dialect {
    /// What holds for all of the profiler's dumps.
    fn snapshot(&self, vdso: Option<u64>) -> Snapshot;

    fn read_line(&mut self, line: &str, stacks: &mut DumpStacks) -> Result<(), DumpError>;

    /// Called where the map begins.
    fn check_end(&self) -> Result<(), DumpError>;
}

enum DumpError {
    /// What is wrong with the current line.
    Line(String),
    File(FormatError),
}

impl DumpError {
    fn expected(what: &str) -> Self {
        Self::Line(format!("expected {what}"))
    }

    fn at(self, line: u64) -> StreamError {
        match self {
            Self::Line(problem) => StreamError::at(line, problem, DAMAGED),
            Self::File(error) => StreamError::Format(error),
        }
    }
}

impl From<FormatError> for DumpError {
    fn from(error: FormatError) -> Self {
        Self::File(error)
    }
}

struct DumpReader {
    dialect: Box<dyn Dialect>,
    /// Only a symbolized dump has them.
    symbols: Option<NameTable>,
    is_past_symbols: bool,
    stacks: DumpStacks,
    /// `None` until its heading.
    map: Option<MemoryMap>,
    whole_lines: u64,
    has_broken_end: bool,
}

fn read(source: &mut dyn Read, dialect: Box<dyn Dialect>) -> Result<Parsed, StreamError> {
    let mut reader = DumpReader {
        dialect,
        symbols: None,
        is_past_symbols: false,
        stacks: DumpStacks::default(),
        map: None,
        whole_lines: 0,
        has_broken_end: false,
    };
    let mut lines = Lines::new(source);
    loop {
        match lines.next_bytes() {
            Ok(None) => break,
            Ok(Some((number, line, true))) => {
                reader.read_line(line).map_err(|error| error.at(number))?;
                reader.whole_lines = number;
            }
            // Half an address or path would still parse, so a line without its end is left out.
            Ok(Some((_, line, false))) => {
                reader.has_broken_end =
                    !reader.map.as_ref().is_some_and(|map| map.may_end_in(line));
            }
            Err(StreamError::Io(error)) if text::is_early_end(&error) => {
                reader.has_broken_end = true;
                break;
            }
            Err(error) => return Err(error),
        }
    }
    reader.finish()
}

impl DumpReader {
    fn read_line(&mut self, line: &[u8]) -> Result<(), DumpError> {
        let line = line.trim_ascii();
        if line.is_empty() || line.starts_with(b"#") {
            return Ok(());
        }
        if let Some(map) = &mut self.map {
            return map.read_line(line);
        }
        if MAP_HEADINGS.contains(&line) {
            self.map = Some(MemoryMap::default());
            return self.dialect.check_end();
        }
        let line = String::from_utf8_lossy(line);
        if !self.is_past_symbols && self.read_symbols_line(&line)? {
            return Ok(());
        }
        self.dialect.read_line(&line, &mut self.stacks)
    }

    /// Returns false for the first line of the dump itself.
    fn read_symbols_line(&mut self, line: &str) -> Result<bool, DumpError> {
        if symbols::is_heading(line) {
            self.symbols = Some(NameTable::default());
        }
        if let Some(symbols) = &mut self.symbols {
            if symbols.read_line(line)? {
                return Ok(true);
            }
            // The table is the same before the dumps of both profilers.
            if gperftools::opens_with_header(&[line]) {
                self.dialect = gperftools::dialect();
            }
        }
        self.is_past_symbols = true;
        Ok(false)
    }

    fn finish(mut self) -> Result<Parsed, StreamError> {
        self.stacks.restore_exact_counts();
        let place = format!("line {}", self.whole_lines + 1);
        let mut warnings = Vec::new();
        match &self.map {
            None if self.stacks.is_empty() => {
                return Err(FormatError::NothingWhole { place, missing: "its first whole stack" }.into());
            }
            None if self.symbols.is_some() => {
                warnings.push(snapshot::cut_short_warning(&place, "the stacks up to there are kept"));
            }
            None => warnings.push(snapshot::cut_short_warning(
                &place,
                "the stacks up to there are kept, but without the memory map no function can be named",
            )),
            Some(map) => {
                if self.has_broken_end || map.ends_before(self.stacks.highest_address()) {
                    let loss = "all stacks are kept, but functions in the rest of the memory map cannot be named";
                    warnings.push(snapshot::cut_short_warning(&place, loss));
                }
            }
        }
        let is_cut_short = !warnings.is_empty();
        if self.map.is_some() {
            warnings.extend(self.stacks.check_against_header());
        }
        let map = self.map.unwrap_or_default();
        let mut snapshot =
            Snapshot { is_cut_short, ..self.dialect.snapshot(map.vdso.map(|vdso| vdso.start)) };
        self.stacks.fill(&mut snapshot);
        map.place(&mut snapshot).map_err(StreamError::Format)?;
        if let Some(symbols) = self.symbols {
            symbols.name(&mut snapshot);
        }
        Ok(Parsed {
            warnings,
            ..Parsed::new(snapshot.profiler, Shape::Snapshot(Box::new(snapshot)))
        })
    }
}

fn first_line<'a>(lines: &[&'a str]) -> &'a str {
    text::content(lines).next().unwrap_or_default().trim()
}

/// The period in `heap_v2/PERIOD`.
fn parse_period(text: &str) -> Result<u64, DumpError> {
    let period = text.strip_prefix("heap_v2/").and_then(|digits| digits.parse().ok());
    period
        .filter(|period| *period > 0)
        .ok_or_else(|| DumpError::expected("`heap_v2/` and a sampling period above 0"))
}

/// Parses `BLOCKS: BYTES [BLOCKS: BYTES]`, and gives what follows as well.
fn parse_counts(text: &str) -> Result<(DumpCounts, &str), DumpError> {
    DumpCounts::parse(text)
        .ok_or_else(|| DumpError::expected("counts of the form `BLOCKS: BYTES [BLOCKS: BYTES]`"))
}
