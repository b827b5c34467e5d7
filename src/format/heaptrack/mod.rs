//! heaptrack's files: a line for each allocation and release, which are replayed in one pass.

mod replay;
mod tables;

use std::io::Read;

use super::definition::{Evidence, FormatDefinition, Parsed, ReadMethod, Recognition, Shape};
use super::error::DAMAGED;
use super::snapshot::{AllocatorFrames, Snapshot};
use super::text::{self, Lines, StreamError};
use crate::base::streams::read_ahead;
use crate::error::Warning;
use crate::model::profilers::HEAPTRACK;
use replay::Replay;
use tables::Definitions;

pub const FORMAT: FormatDefinition = FormatDefinition {
    name: "heaptrack",
    description: "A file that heaptrack wrote",
    title: "a heaptrack file",
    recognition: Recognition::Text(&[(Evidence::Opening, opens_with_version)]),
    reader: ReadMethod::Stream { read, yields_trace: false },
};

pub const ALLOCATOR: AllocatorFrames =
    AllocatorFrames { libraries: &["libheaptrack_"], ..AllocatorFrames::NONE };

/// The leaks that heaptrack's own tools hide: what glibc and GLib keep for good, on purpose.
const BUILT_IN_SUPPRESSIONS: [&str; 7] = [
    "__nss_module_allocate",
    "__gconv_read_conf",
    "__new_exitfn",
    "tzset_internal",
    "dl_open_worker",
    "g_main_context_new",
    "g_thread_self",
];

const RAW: &str = "resolve its addresses first: `zstd -dc FILE | heaptrack_interpret >NEW`";

/// What is wrong with a line.
type LineError = &'static str;

fn opens_with_version(lines: &[&str]) -> bool {
    text::content(lines).next().is_some_and(|line| version(line.as_bytes()).is_some())
}

/// The version of the format, from `v RELEASE FORMAT`.
fn version(line: &[u8]) -> Option<u64> {
    let mut numbers = HexFields(line.strip_prefix(b"v ")?);
    let _release = numbers.next().ok()?;
    let format = numbers.next().ok()?;
    numbers.end().ok()?;
    Some(format)
}

fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    // Decompressing takes as long as replaying.
    Ok(read_ahead(source, replay)?.finish())
}

fn replay(source: &mut dyn Read) -> Result<HeaptrackReader, StreamError> {
    let mut lines = Lines::new(source);
    let mut reader = HeaptrackReader::start(&mut lines)?;
    loop {
        let (bytes, count) = reader.replay.run(lines.buffered());
        if count > 0 {
            lines.skip(bytes, count);
            reader.stage = Stage::Running;
        }
        match lines.next_bytes() {
            Ok(Some((number, line, true))) => reader.read_line(number, line.trim_ascii_start())?,
            Ok(Some((_, line, false))) => {
                // A record without its line end may have lost digits.
                reader.read_comment(line);
                break;
            }
            Ok(None) => break,
            Err(StreamError::Io(error)) if text::is_early_end(&error) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(reader)
}

/// How far the process had come, by the lines so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// After the command, whose arguments may hold line breaks.
    Command,
    Running,
    /// After a reading of the clock. One is the last thing that heaptrack records at exit.
    Timed,
    /// After that and the closing comments.
    Ended,
}

/// What the lines so far have said.
struct HeaptrackReader {
    version: u64,
    stage: Stage,
    tables: Definitions,
    replay: Replay,
    suppressions: Vec<String>,
}

impl HeaptrackReader {
    fn start(lines: &mut Lines<'_>) -> Result<Self, StreamError> {
        let (number, version) = loop {
            match lines.next_bytes()? {
                Some((_, line, _)) if matches!(line.trim_ascii(), [] | [b'#', ..]) => {}
                Some((number, line, _)) => break (number, version(line)),
                None => break (1, None),
            }
        };
        match version {
            Some(version @ 1..=3) => Ok(Self {
                version,
                stage: Stage::Running,
                tables: Definitions::default(),
                replay: Replay::default(),
                suppressions: Vec::from(BUILT_IN_SUPPRESSIONS.map(str::to_owned)),
            }),
            Some(version) => {
                let problem = format!("heaptrack's format {version} is not supported, only 1 to 3");
                Err(StreamError::at(number, problem, "try a newer memprof-db"))
            }
            None => Err(StreamError::at(number, "it is not heaptrack's `v` line", DAMAGED)),
        }
    }

    fn read_line(&mut self, number: u64, line: &[u8]) -> Result<(), StreamError> {
        let is_in_command = self.stage == Stage::Command;
        let read = match line {
            [] | [b'#', ..] => {
                self.read_comment(line);
                Ok(())
            }
            [b'x' | b'm', b' ', ..] if !is_in_command => {
                return Err(StreamError::at(number, "this is from `heaptrack --raw`", RAW));
            }
            [letter] => self.read_record(*letter, &[]),
            [letter, b' ', rest @ ..] => self.read_record(*letter, rest),
            _ => Err("it is no record of heaptrack"),
        };
        match read {
            Err(problem) if !is_in_command => Err(StreamError::at(number, problem, DAMAGED)),
            _ => Ok(()),
        }
    }

    fn read_comment(&mut self, line: &[u8]) {
        if self.stage == Stage::Timed && line.starts_with(b"# strings:") {
            self.stage = Stage::Ended;
        }
    }

    fn read_record(&mut self, letter: u8, rest: &[u8]) -> Result<(), LineError> {
        let mut numbers = HexFields(rest);
        let mut stage = Stage::Running;
        match letter {
            b'+' => self.replay.allocate(numbers.last()?)?,
            b'-' => self.replay.release(numbers.last()?)?,
            b'a' => {
                let size = numbers.next()?;
                let stack = self.tables.stack_at(numbers.last()?)?;
                self.replay.add_info(size, stack);
            }
            b't' => self.tables.add_node(numbers.next()?, numbers.last()?)?,
            b'i' => self.tables.add_address(numbers)?,
            b's' => self.tables.add_string(self.string(rest)?),
            b'c' => {
                self.replay.set_clock(numbers.last()?);
                stage = Stage::Timed;
            }
            // The resident size, which follows the clock.
            b'R' => {
                numbers.last()?;
                stage = Stage::Timed;
            }
            b'S' => {
                let line = String::from_utf8_lossy(self.string(rest).unwrap_or(rest));
                self.suppressions.extend(line.trim().strip_prefix("leak:").map(str::to_owned));
            }
            b'X' => {
                self.tables.set_command(rest);
                stage = Stage::Command;
            }
            // The size of a page, and how many the machine has.
            b'I' => {
                numbers.next()?;
                numbers.last()?;
            }
            // heaptrack was attached to a running process.
            b'A' => numbers.end()?,
            b'v' => return Err("a second heaptrack file begins here"),
            _ => return Err("it is no record of heaptrack"),
        }
        self.stage = stage;
        Ok(())
    }

    /// From format 3 on, a string follows its length.
    fn string<'a>(&self, record: &'a [u8]) -> Result<&'a [u8], LineError> {
        if self.version < 3 {
            return Ok(record);
        }
        let mut numbers = HexFields(record);
        let length = numbers.next()?;
        let text = numbers.0.strip_prefix(b" ").unwrap_or(numbers.0);
        match text.split_at_checked(length as usize) {
            Some((string, excess)) if excess.trim_ascii().is_empty() => Ok(string),
            _ => Err("the string does not have its stated length"),
        }
    }

    fn finish(self) -> Parsed {
        let (allocations, timeline) = self.replay.finish();
        let mut warnings = Vec::new();
        if self.stage != Stage::Ended {
            warnings.push(Warning::new(
                "the file ends before the process did, so it is kept up to its last whole record, \
                 and `live` is what was held then",
                "that happens when a process is killed, calls _exit or exec, or is still running",
            ));
        }
        let mut snapshot = Snapshot {
            profiler: HEAPTRACK,
            is_cut_short: self.stage != Stage::Ended,
            allocations,
            timeline,
            suppressions: self.suppressions,
            ..self.tables.finish()
        };
        // Only with format 3 did heaptrack begin to take 1 from each return address.
        if self.version < 3 {
            snapshot.has_lines_of_return_addresses = true;
            for location in &mut snapshot.locations {
                location.address = location.address.and_then(|address| address.checked_sub(1));
            }
        }
        let format = format!("heaptrack v{}", self.version);
        Parsed { warnings, ..Parsed::new(format, Shape::Snapshot(Box::new(snapshot))) }
    }
}

/// The rest of a record, whose fields are numbers in hex.
struct HexFields<'a>(&'a [u8]);

impl HexFields<'_> {
    fn next(&mut self) -> Result<u64, LineError> {
        let rest = self.0.trim_ascii_start();
        let length = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
        let (word, rest) = rest.split_at(length);
        self.0 = rest;
        if word.is_empty() {
            return Err("a number is missing");
        }
        let number = str::from_utf8(word).ok().and_then(|word| u64::from_str_radix(word, 16).ok());
        number.ok_or("a field is no 64-bit number in hex")
    }

    /// The next number, which must end the record.
    fn last(&mut self) -> Result<u64, LineError> {
        let number = self.next()?;
        self.end()?;
        Ok(number)
    }

    fn is_empty(&self) -> bool {
        self.0.trim_ascii().is_empty()
    }

    fn end(&self) -> Result<(), LineError> {
        if self.is_empty() { Ok(()) } else { Err("the record has too many fields") }
    }
}
