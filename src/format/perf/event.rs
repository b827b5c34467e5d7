//! The `PERF_RECORD_` lines, which say what is mapped where, and which threads there are.

use std::sync::LazyLock;

use memchr::memmem;
use regex_lite::{Captures, Regex};

use crate::model::ids::BuildId;
use crate::model::sample::trace::MappedFile;

const TAG: &[u8] = b"PERF_RECORD_";

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// Of executable code.
    Map {
        process: i64,
        start: u64,
        size: u64,
        offset: u64,
        file: MappedFile,
    },
    Fork {
        child: i64,
        parent: i64,
    },
    Exec {
        process: i64,
    },
    /// A thread was started or named.
    Thread {
        process: i64,
        thread: i64,
    },
    Other,
}

/// The columns before an event, and the event.
pub fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memmem::find(line, TAG).map(|start| line.split_at(start))
}

/// `None` if it is damaged.
pub fn parse(text: &[u8]) -> Option<Event> {
    static FORMS: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
        let map = r"^MMAP2? +(-?\d+)/-?\d+: +\[(\w+)\((\w+)\) @ (\w+)(?: <([0-9a-f]*)>)?[^\]]*\]: +(\S+) +(.*?)(?: \(deleted\))?\s*$";
        let fork = r"^FORK\((\d+):(\d+)\):\((\d+):";
        let name = r"^COMM( exec)?: .*:(\d+)/(\d+)";
        Some([Regex::new(map).ok()?, Regex::new(fork).ok()?, Regex::new(name).ok()?])
    });
    let [map, fork, name] = FORMS.as_ref()?;
    let text = String::from_utf8_lossy(&text[TAG.len()..]);
    if let Some(found) = fork.captures(&text) {
        let process = found[1].parse().ok()?;
        let parent = found[3].parse().ok()?;
        if process == parent {
            return Some(Event::Thread { process, thread: found[2].parse().ok()? });
        }
        Some(Event::Fork { child: process, parent })
    } else if let Some(found) = name.captures(&text) {
        let process = found[2].parse().ok()?;
        if found.get(1).is_some() {
            return Some(Event::Exec { process });
        }
        Some(Event::Thread { process, thread: found[3].parse().ok()? })
    } else if text.starts_with("MMAP") {
        mapping(&map.captures(&text)?)
    } else {
        Some(Event::Other)
    }
}

fn mapping(found: &Captures<'_>) -> Option<Event> {
    let number = |group: usize| u64::from_str_radix(found[group].trim_start_matches("0x"), 16).ok();
    let id = found.get(5).and_then(|id| hex::decode(id.as_str()).ok());
    let build_id = id.and_then(|id| BuildId::new(&id));
    let event = Event::Map {
        process: found[1].parse().ok()?,
        start: number(2)?,
        size: number(3)?,
        offset: number(4)?,
        file: MappedFile { path: found[7].to_owned(), build_id },
    };
    let is_code = found[6].contains('x');
    Some(if is_code { event } else { Event::Other })
}
