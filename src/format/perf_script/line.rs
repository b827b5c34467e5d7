//! The kinds of line in a script. `perf script -F` can add many columns, and all are passed over.

use std::sync::LazyLock;

use memchr::memmem;
use regex_lite::Regex;

use crate::model::ids::BuildId;
use crate::model::trace::MappedFile;

const EVENT_TAG: &[u8] = b"PERF_RECORD_";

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
    Other,
}

/// The columns before an event, and the event.
pub fn split_event(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memmem::find(line, EVENT_TAG).map(|start| line.split_at(start))
}

/// `None` if it is damaged.
pub fn event(text: &[u8]) -> Option<Event> {
    static FORMS: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
        let map = r"^MMAP2? +(-?\d+)/-?\d+: +\[(\w+)\((\w+)\) @ (\w+)(?: <([0-9a-f]*)>)?[^\]]*\]: +(\S+) +(.*?)(?: \(deleted\))?\s*$";
        let (fork, exec) = (r"^FORK\((\d+):\d+\):\((\d+):", r"^COMM exec: .*:(\d+)/\d+");
        Some([Regex::new(map).ok()?, Regex::new(fork).ok()?, Regex::new(exec).ok()?])
    });
    let [map, fork, exec] = FORMS.as_ref()?;
    let text = String::from_utf8_lossy(&text[EVENT_TAG.len()..]);
    if let Some(found) = fork.captures(&text) {
        return Some(Event::Fork { child: found[1].parse().ok()?, parent: found[2].parse().ok()? });
    } else if let Some(found) = exec.captures(&text) {
        return Some(Event::Exec { process: found[1].parse().ok()? });
    } else if !text.starts_with("MMAP") {
        return Some(Event::Other);
    }
    let found = map.captures(&text)?;
    let number = |group: usize| u64::from_str_radix(found[group].trim_start_matches("0x"), 16).ok();
    let id = found.get(5).and_then(|id| hex::decode(id.as_str()).ok());
    let file =
        MappedFile { path: found[7].to_owned(), build_id: id.and_then(|id| BuildId::new(&id)) };
    let (process, start, size, offset) =
        (found[1].parse().ok()?, number(2)?, number(3)?, number(4)?);
    let is_code = found[6].contains('x');
    Some(if is_code { Event::Map { process, start, size, offset, file } } else { Event::Other })
}

/// The number at the start of `text`, and what follows it.
#[inline]
fn hexadecimal(text: &[u8]) -> Option<(u64, &[u8])> {
    let mut window = [0; 16];
    match text.first_chunk() {
        Some(chunk) => window = *chunk,
        None => window[..text.len()].copy_from_slice(text),
    }
    let bytes = u128::from_be_bytes(window);
    let ((high, first), (low, second)) =
        (eight_digits((bytes >> 64) as u64), eight_digits(bytes as u64));
    let length = if first < 8 { first } else { 8 + second };
    (length > 0).then(|| ((high << 32 | low) >> (64 - 4 * length), &text[length as usize..]))
}

/// Reads eight bytes at once, which is most of the reader's speed. Returns their value as digits,
/// and how many of the first really are digits.
#[inline]
fn eight_digits(bytes: u64) -> (u64, u32) {
    const EACH: u64 = u64::MAX / 255;
    let within = |bytes: u64, first: u8, last: u8| {
        (bytes + EACH * u64::from(0x80 - first)) & !(bytes + EACH * u64::from(0x7F - last))
    };
    let ascii = bytes & (EACH * 0x7F);
    let are_digits =
        (within(ascii, b'0', b'9') | within(ascii | (EACH * 0x20), b'a', b'f')) & !bytes;
    let mut value = ((bytes & (EACH * 15)) + 9 * (bytes >> 6 & EACH)) & (EACH * 15);
    value = (value >> 4 | value) & 0x00FF_00FF_00FF_00FF;
    value = (value >> 8 | value) & 0x0000_FFFF_0000_FFFF;
    ((value >> 16 | value) & 0xFFFF_FFFF, (!are_digits & (EACH * 0x80)).leading_zeros() / 8)
}

/// `0xADDRESS`, and after it perhaps `(FILE)`.
#[inline]
fn branch_end(text: &[u8]) -> Option<(u64, &[u8])> {
    match hexadecimal(text.strip_prefix(b"0x")?)? {
        (address, rest @ [b'(', ..]) => Some((address, &rest[memmem::find(rest, b")/")? + 1..])),
        end => Some(end),
    }
}

/// The columns before the branch records, and the records.
pub fn split_branches(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let starts_record = |at: &usize| {
        line[..*at].last().is_none_or(u8::is_ascii_whitespace)
            && branch_end(&line[*at..]).is_some_and(|(_, rest)| rest.starts_with(b"/"))
    };
    let starts = memchr::memchr_iter(b'x', line).filter_map(|at| at.checked_sub(1));
    starts.into_iter().find(starts_record).map(|start| line.split_at(start))
}

/// Reads the records as far as they are whole, and says whether that was all of them.
pub fn branches(mut text: &[u8], records: &mut Vec<(u64, u64)>) -> bool {
    records.clear();
    while text.starts_with(b"0") {
        let record = branch_end(text).and_then(|(from, rest)| {
            let (to, rest) = branch_end(rest.strip_prefix(b"/")?)?;
            let flags = rest.iter().take_while(|byte| **byte > b' ').count();
            (flags == 0 || rest[0] == b'/').then(|| ((from, to), &rest[flags..]))
        });
        let Some((record, rest)) = record else { return false };
        records.push(record);
        text = rest.trim_ascii_start();
    }
    text.is_empty() || memmem::find(text, b"/0x").is_none()
}

pub fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub fn decimal(word: &[u8]) -> Option<u64> {
    str::from_utf8(word).ok().filter(|word| !word.starts_with('+'))?.parse().ok()
}

/// The columns that could be `PID` or `PID/TID`.
pub fn process_ids(columns: &[u8]) -> impl Iterator<Item = i64> {
    words(columns)
        .filter_map(|word| decimal(word.split(|byte| *byte == b'/').next()?)?.try_into().ok())
}

/// A line of a call stack as perf prints it with no other column, which is most lines.
pub fn bare_frame(line: &[u8]) -> Option<u64> {
    let (address, rest) = hexadecimal(line.strip_prefix(b"\t")?.trim_ascii_start())?;
    rest.is_empty().then_some(address)
}

/// A line of a call stack: its address, and its file if that column is there.
pub fn frame(line: &[u8]) -> Option<(u64, Option<&[u8]>)> {
    let (address, rest) = hexadecimal(line.trim_ascii())?;
    // A sample's heading can begin with a number too, or with a command such as `cc1`.
    let is_heading = rest.ends_with(b":") || process_ids(rest).next().is_some();
    if !rest.first().is_none_or(u8::is_ascii_whitespace) || is_heading && line[0] != b'\t' {
        return None;
    }
    let file = rest.strip_suffix(b")").and_then(|rest| {
        let start = memmem::rfind(rest, b" (/").or_else(|| memmem::rfind(rest, b" (["))?;
        Some(&rest[start + 2..])
    });
    Some((address, file))
}

#[cfg(test)]
mod tests {
    #[test]
    fn hexadecimal_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..20_000 {
            let mut text = format!("{:x}", random.u64(..) >> random.u32(..64)).into_bytes();
            text.extend([random.u8(..), random.u8(..)]);
            let length = text.iter().take(16).take_while(|byte| byte.is_ascii_hexdigit()).count();
            let value = u64::from_str_radix(str::from_utf8(&text[..length]).unwrap(), 16).unwrap();
            assert_eq!(super::hexadecimal(&text), Some((value, &text[length..])));
        }
        assert_eq!(super::hexadecimal(b"g1"), None);
    }
}
