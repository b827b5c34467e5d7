//! The pieces of a sample's lines. The module `branches` says how perf lays them out.

use std::ops::{Range, RangeInclusive};

use memchr::memmem;

use super::address::{self, PrintedAddress};

/// perf pads a process id to five places or, in newer versions, to seven.
pub const ID_WIDTHS: RangeInclusive<usize> = 5..=7;
pub const PERIOD_WIDTH: usize = 10;

/// A time has microseconds or nanoseconds after its point.
const FEWEST_TIME_DECIMALS: usize = 6;
const INLINED: &[u8] = b" (inlined)";

/// An address, and after it perhaps `(FILE)`. Newer versions of perf put a space between them.
#[inline]
fn branch_end(text: &[u8]) -> Option<(PrintedAddress<'_>, &[u8])> {
    match address::in_record(text)? {
        (address, rest @ ([b'(', ..] | [b' ', b'(', ..])) => {
            Some((address, &rest[memmem::find(rest, b")/")? + 1..]))
        }
        end => Some(end),
    }
}

/// The columns before the branch records, and the records.
pub fn split_branches(line: &[u8]) -> Option<(&[u8], &[u8])> {
    // Each `x` may be that of the `0x` of the first record, which a build id may precede.
    let mut searched = 0;
    while let Some(distance) = memchr::memchr(b'x', &line[searched..]) {
        let mut start = (searched + distance).saturating_sub(1);
        searched += distance + 1;
        if let Some(before) = line[..start].strip_suffix(b":") {
            start -= 1 + before.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
        }
        if line[..start].last().is_none_or(u8::is_ascii_whitespace)
            && branch_end(&line[start..]).is_some_and(|(_, rest)| rest.starts_with(b"/"))
        {
            return Some(line.split_at(start));
        }
    }
    None
}

/// The source and target of a branch, and what follows its flags.
#[inline]
fn record(text: &[u8]) -> Option<(PrintedAddress<'_>, PrintedAddress<'_>, &[u8])> {
    let (from, rest) = branch_end(text)?;
    let (to, rest) = branch_end(rest.strip_prefix(b"/")?)?;
    let flags = rest.iter().take_while(|byte| **byte > b' ').count();
    if flags > 0 && rest[0] != b'/' {
        return None;
    }
    Some((from, to, &rest[flags..]))
}

/// Reads the records as far as they are whole, and says whether that was all of them.
pub fn branches(
    mut text: &[u8],
    mut take: impl FnMut(PrintedAddress<'_>, PrintedAddress<'_>),
) -> bool {
    while let Some((from, to, rest)) = record(text) {
        take(from, to);
        text = rest.trim_ascii_start();
    }
    // Columns such as `insn` and `phys_addr` come after the records.
    text.is_empty() || !(text.starts_with(b"0x") || has_record(text))
}

/// Whether the target of a branch is somewhere in the text.
pub fn has_record(text: &[u8]) -> bool {
    memchr::memchr_iter(b'/', text).any(|slash| address::in_record(&text[slash + 1..]).is_some())
}

/// Whether it has the records of `brstacksym`, such as `main+0x10/work+0x0/P/-/-/0`.
pub fn has_symbolic_records(line: &[u8]) -> bool {
    let has = |part: &[u8]| memmem::find(line, part).is_some();
    has(b"/-/-/") && (has(b"+0x") || has(b"[unknown]"))
}

/// How many fields the last record has, which tells whether it is cut short.
pub fn last_fields(records: &[u8]) -> usize {
    let last = words(records).next_back().unwrap_or_default();
    let after_file = last.rsplit(|byte| *byte == b')').next().unwrap_or_default();
    after_file.split(|byte| *byte == b'/').filter(|field| !field.is_empty()).count()
}

fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub fn decimal(word: &[u8]) -> Option<u64> {
    // `parse` alone would accept a plus sign.
    if !word.first()?.is_ascii_digit() {
        return None;
    }
    str::from_utf8(word).ok()?.parse().ok()
}

/// The columns that are `PID/TID`, or a number as wide as a process id. The width tells that from
/// a period, an address, or a number in a command's name.
pub fn process_ids(columns: &[u8]) -> impl Iterator<Item = i64> {
    let mut padding = 0;
    columns.split(|byte| *byte == b' ').filter_map(move |word| {
        if word.is_empty() {
            padding += 1;
            return None;
        }
        let width = std::mem::take(&mut padding) + word.len();
        let id = match word.iter().position(|byte| *byte == b'/') {
            Some(slash) => decimal(&word[slash + 1..]).and(decimal(&word[..slash])),
            None if ID_WIDTHS.contains(&width) => decimal(word),
            None => None,
        };
        id?.try_into().ok()
    })
}

/// Whether the columns are those of `iregs` or `uregs`, which follow a stack.
pub fn are_registers(columns: &[u8]) -> bool {
    words(columns).next().is_some_and(|first| {
        first.starts_with(b"ABI:")
            || (first[0].is_ascii_uppercase() && memmem::find(first, b":0x").is_some())
    })
}

/// Whether it could be the line that `srcline` puts under an address.
pub fn is_source_position(line: &[u8]) -> bool {
    line.strip_prefix(b"  ").is_some_and(|rest| rest.first().is_some_and(|byte| *byte != b' '))
}

/// Whether it is a line of the program's source, as `srccode` prints it.
pub fn is_source_code(line: &[u8]) -> bool {
    matches!(line, [b'|', b'0'..=b'9', ..])
}

pub fn is_marked_inlined(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(INLINED)
}

/// A line of a call stack as perf prints it with no other column, which is most lines.
#[inline]
pub fn bare_frame(line: &[u8]) -> Option<u64> {
    let (address, rest) = address::hexadecimal(line.strip_prefix(b"\t")?.trim_ascii_start())?;
    rest.is_empty().then_some(address)
}

/// A line that reads as one of a call stack.
pub struct FrameLine<'a> {
    pub address: PrintedAddress<'a>,
    /// Where the address is in the line.
    pub span: Range<usize>,
    /// The `dso` column.
    pub path: Option<&'a [u8]>,
}

pub fn frame(line: &[u8]) -> Option<FrameLine<'_>> {
    let text = line.trim_ascii_start();
    let (address, rest) = address::in_stack(text)?;
    let span = line.len() - text.len()..line.len() - rest.len();
    // The listing of `brstackinsn` has a tab between an address and its instruction.
    let rest = rest.trim_ascii_end();
    if !rest.is_empty() && rest[0] != b' ' {
        return None;
    }
    Some(FrameLine { address, span, path: path(rest) })
}

/// Where the last column starts, if it is a name without a path, as that of a BPF program is.
fn bare_name(columns: &[u8]) -> Option<usize> {
    let start = memmem::rfind(columns, b" (")?;
    let name = &columns[start + 2..];
    let is_word = !name.is_empty() && !name.iter().any(|byte| b" ()".contains(byte));
    (is_word && name != b"inlined" && name != b"cookie").then_some(start)
}

/// The file in the last column, without the offset that `dsoff` adds.
fn path(columns: &[u8]) -> Option<&[u8]> {
    let columns = columns.strip_suffix(b")")?;
    let start = (memmem::rfind(columns, b" (/"))
        .or_else(|| memmem::rfind(columns, b" (["))
        .or_else(|| bare_name(columns))?;
    let mut path = &columns[start + 2..];
    let digits = path.iter().rev().take_while(|byte| byte.is_ascii_hexdigit()).count();
    path = path[..path.len() - digits].strip_suffix(b"+0x").unwrap_or(path);
    Some(path.strip_suffix(b" (deleted)").unwrap_or(path))
}

/// Reads seconds with up to nine decimals.
pub fn nanoseconds(text: &str) -> Option<u64> {
    let (seconds, decimals) = text.split_once('.')?;
    let scale = 10u64.pow(9u32.checked_sub(decimals.len() as u32)?);
    let fraction = decimal(decimals.as_bytes())? * scale;
    decimal(seconds.as_bytes())?.checked_mul(1_000_000_000)?.checked_add(fraction)
}

pub fn is_time(word: &str) -> bool {
    let Some((_, decimals)) = word.strip_suffix(':').and_then(|time| time.split_once('.')) else {
        return false;
    };
    decimals.len() >= FEWEST_TIME_DECIMALS && decimal(decimals.as_bytes()).is_some()
}
