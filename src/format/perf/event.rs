//! The `PERF_RECORD_` lines, which say what is mapped where, and which threads there are.

use std::sync::LazyLock;

use memchr::memmem;
use regex_lite::{Captures, Regex};

use crate::format::snapshot::parse_build_id;
use crate::model::sample::trace::{MappedFile, is_kernel_address};

const TAG: &[u8] = b"PERF_RECORD_";

/// The ids of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub process: i64,
    pub thread: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum PerfEvent {
    /// Executable code was mapped.
    Map {
        process: i64,
        start: u64,
        size: u64,
        offset: u64,
        file: MappedFile,
    },
    /// A process or a thread was started.
    Fork {
        child: Task,
        parent: Task,
    },
    /// A thread got a name, by `exec` or by choosing one.
    Named {
        task: Task,
        name: String,
        is_exec: bool,
    },
    Exit(Task),
    /// The kernel had no room for this many samples.
    Lost(u64),
    Other,
}

/// The columns before an event, and the event.
pub fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memmem::find(line, TAG).map(|start| line.split_at(start))
}

/// The text of each kind of event that matters, after the tag.
struct Patterns {
    map: Regex,
    fork: Regex,
    command: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let map = concat!(
        r"^MMAP2? +(?<process>-?\d+)/-?\d+: +",
        r"\[(?<start>\w+)\((?<size>\w+)\) @ (?<offset>\w+)(?: <(?<build_id>[0-9a-f]*)>)?[^\]]*\]: +",
        r"(?<permissions>\S+) +(?<path>.*?)(?: \(deleted\))?\s*$",
    );
    let fork =
        r"^FORK\((?<process>\d+):(?<thread>\d+)\):\((?<parent>-?\d+):(?<parent_thread>-?\d+)";
    let command = r"^COMM(?<exec> exec)?: (?<name>.*):(?<process>\d+)/(?<thread>\d+)";
    Some(Patterns {
        map: Regex::new(map).ok()?,
        fork: Regex::new(fork).ok()?,
        command: Regex::new(command).ok()?,
    })
});

/// `None` if the event is damaged.
pub fn parse(text: &[u8]) -> Option<PerfEvent> {
    let patterns = PATTERNS.as_ref()?;
    let text = String::from_utf8_lossy(&text[TAG.len()..]);
    if let Some(found) = patterns.fork.captures(&text) {
        let parent = task(&found["parent"], &found["parent_thread"])?;
        Some(PerfEvent::Fork { child: task(&found["process"], &found["thread"])?, parent })
    } else if let Some(found) = patterns.command.captures(&text) {
        Some(PerfEvent::Named {
            task: task(&found["process"], &found["thread"])?,
            name: found["name"].to_owned(),
            is_exec: found.name("exec").is_some(),
        })
    } else if let Some(count) = text.strip_prefix("LOST lost ") {
        Some(PerfEvent::Lost(count.trim().parse().ok()?))
    } else if text.starts_with("MMAP") {
        mapping(&patterns.map.captures(&text)?)
    } else {
        Some(PerfEvent::Other)
    }
}

fn task(process: &str, thread: &str) -> Option<Task> {
    Some(Task { process: process.parse().ok()?, thread: thread.parse().ok()? })
}

fn mapping(found: &Captures<'_>) -> Option<PerfEvent> {
    let number = |group: &str| u64::from_str_radix(found[group].trim_start_matches("0x"), 16).ok();
    let build_id = found.name("build_id").and_then(|id| parse_build_id(id.as_str()));
    let event = PerfEvent::Map {
        process: found["process"].parse().ok()?,
        start: number("start")?,
        size: number("size")?,
        offset: number("offset")?,
        file: MappedFile::new(found["path"].to_owned(), build_id, number("start")?),
    };
    // With `--buildid-mmap`, perf gives the kernel's mappings no permissions.
    let is_code = found["permissions"].contains('x') || is_kernel_address(number("start")?);
    Some(if is_code { event } else { PerfEvent::Other })
}
