//! The columns of a sample without branch records.

use memchr::memmem;

use crate::format::perf::line::{is_time, nanoseconds};
use crate::format::perf::{address, line};
use crate::model::sample::trace::PrintedSymbol;

/// perf pads an address to this many places.
pub const ADDRESS_WIDTH: usize = 16;
const UNKNOWN: &[u8] = b"[unknown]";

/// An address and what follows it: `IP SYM+OFFSET (DSO)`.
#[derive(Debug)]
pub struct PrintedFrame {
    pub address: u64,
    pub symbol: Option<PrintedSymbol>,
    pub file: PrintedFile,
}

#[derive(Debug, PartialEq, Eq)]
pub enum PrintedFile {
    Named(Vec<u8>),
    /// perf knows of no file at the address.
    Unknown,
    /// The function was inlined, and a later line with the same address may name the file.
    Inlined,
    /// The number is no address. It is the cookie under which the rest of the stack follows.
    Cookie,
    NotPrinted,
}

impl PrintedFrame {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let frame = line::frame(text)?;
        let rest = text[frame.span.end..].trim_ascii_end();
        let before_last_column =
            |opening: &[u8]| &rest[..memmem::rfind(rest, opening).unwrap_or(0)];
        let (symbol, file) = match frame.path {
            _ if rest.starts_with(b" (cookie)") => (&[][..], PrintedFile::Cookie),
            Some(UNKNOWN) => (&[][..], PrintedFile::Unknown),
            Some(path @ [first, ..]) => {
                (before_last_column(&[b' ', b'(', *first]), PrintedFile::Named(path.to_vec()))
            }
            _ if line::is_marked_inlined(rest) => (before_last_column(b" ("), PrintedFile::Inlined),
            _ => (rest, PrintedFile::NotPrinted),
        };
        Some(Self { address: frame.address.value, symbol: parse_symbol(symbol.trim_ascii()), file })
    }
}

fn parse_symbol(text: &[u8]) -> Option<PrintedSymbol> {
    if text.is_empty() || text == UNKNOWN {
        return None;
    }
    let text = String::from_utf8_lossy(text);
    let split = text
        .rsplit_once("+0x")
        .and_then(|(name, digits)| Some((name, u64::from_str_radix(digits, 16).ok()?)));
    let (name, offset) = split.map_or((&*text, None), |(name, offset)| (name, Some(offset)));
    Some(PrintedSymbol { name: name.to_owned(), offset, inlined: Vec::new() })
}

/// Splits the line of a sample without a stack into its heading and its frame, padding included.
///
/// Only its width tells the address from other numbers. Of several that wide, the others are
/// columns that come earlier: a command such as `dd`, or the address of some data.
pub fn split_address(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut found = None;
    let mut previous_end = 0;
    let mut start = 0;
    for word in line.split(|byte| *byte == b' ') {
        let end = start + word.len();
        if !word.is_empty() {
            let is_address = address::hexadecimal(word).is_some_and(|(_, rest)| rest.is_empty());
            if is_address && end - previous_end >= ADDRESS_WIDTH {
                found = Some(previous_end);
            }
            previous_end = end;
        }
        start = end + 1;
    }
    let (heading, frame) = line.split_at(found?);
    (!has_time(frame)).then_some((heading, frame))
}

fn words(columns: &[u8]) -> impl DoubleEndedIterator<Item = &str> {
    columns.split(u8::is_ascii_whitespace).filter_map(|word| str::from_utf8(word).ok())
}

pub fn has_time(columns: &[u8]) -> bool {
    words(columns).any(is_time)
}

/// The name of the event, which is the first word with a colon after the time, or else the last.
pub fn event_in(heading: &[u8]) -> Option<&str> {
    let after_time = words(heading).rev().take_while(|word| !is_time(word));
    let mut names = after_time.filter_map(|word| word.strip_suffix(':'));
    if has_time(heading) { names.last() } else { names.next() }
}

/// In nanoseconds.
pub fn time_in(heading: &[u8]) -> Option<u64> {
    nanoseconds(words(heading).find(|word| is_time(word))?.strip_suffix(':')?)
}

/// The cookie in the heading of the second half of a deferred stack.
pub fn cookie_in(heading: &[u8]) -> Option<u64> {
    let (before, digits) = str::from_utf8(heading.trim_ascii_end().strip_suffix(b"]")?)
        .ok()?
        .rsplit_once(" [cookie: ")?;
    u64::from_str_radix(digits, 16).ok().filter(|_| before.ends_with("DEFERRED CALLCHAIN"))
}
