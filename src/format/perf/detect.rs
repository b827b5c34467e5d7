//! Whether the first lines of a file are those of a script.

use super::event::{self, Event};
use super::line;

/// A time has microseconds or nanoseconds after its point.
const FEWEST_TIME_DECIMALS: usize = 6;
/// A lower number at the start of a line is more likely a line offset than an address of code.
const LOWEST_ADDRESS: u64 = 0x400;

/// Whether some line maps code or has branch records.
pub fn is_certain<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    lines.filter(|line| !line.starts_with("# ")).map(str::as_bytes).any(|line| {
        let event = event::split(line).and_then(|(_, text)| event::parse(text));
        matches!(event, Some(Event::Map { .. }))
            || line::split_branches(line).is_some_and(|(_, records)| line::has_record(records))
    })
}

/// Whether most lines are those of samples without branch records.
pub fn is_likely<'a>(lines: impl Iterator<Item = &'a str>) -> bool {
    let (sampled, other): (Vec<_>, Vec<_>) = lines
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
        .partition(|line| is_frame(line) || line.split(' ').any(is_time));
    sampled.len() > other.len()
}

fn is_frame(line: &str) -> bool {
    let is_of_code =
        |frame: line::Frame<'_>| frame.path.is_some() || frame.address.value >= LOWEST_ADDRESS;
    line.starts_with([' ', '\t']) && line::frame(line.as_bytes()).is_some_and(is_of_code)
}

/// Reads seconds with up to nine decimals.
pub fn nanoseconds(text: &str) -> Option<u64> {
    let (seconds, decimals) = text.split_once('.')?;
    let scale = 10u64.pow(9u32.checked_sub(decimals.len() as u32)?);
    let fraction = line::decimal(decimals.as_bytes())? * scale;
    line::decimal(seconds.as_bytes())?.checked_mul(1_000_000_000)?.checked_add(fraction)
}

pub fn is_time(word: &str) -> bool {
    let Some((_, decimals)) = word.strip_suffix(':').and_then(|time| time.split_once('.')) else {
        return false;
    };
    decimals.len() >= FEWEST_TIME_DECIMALS && line::decimal(decimals.as_bytes()).is_some()
}
