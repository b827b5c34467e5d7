//! Reads folded stacks into a snapshot.

use std::io::Read;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::base::ragged::Ragged;
use crate::format::definition::{Parsed, Shape};
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{NamedFrame, Snapshot, SnapshotLocation, StackValues};
use crate::format::text::{Lines, StreamError};
use crate::model::measure::{Measure, Unit};

const MILLION: u128 = 1_000_000;
/// Fractions are rounded away if they are less than one part in this many of the total.
const NEGLIGIBLE: u128 = 1000;

/// How async-profiler and FlameGraph's scripts say that a frame was compiled, inlined, interpreted,
/// in the kernel or a waker. It is the same function either way.
const FRAME_KINDS: [&str; 6] = ["_[j]", "_[i]", "_[0]", "_[1]", "_[k]", "_[w]"];

/// A line's stack, which may be empty, and its count in millionths.
fn parse(line: &str) -> Option<(&str, u128)> {
    let (stack, count) = line.trim_end().rsplit_once(char::is_whitespace)?;
    Some((stack.trim(), millionths(count)?))
}

fn millionths(count: &str) -> Option<u128> {
    if !count.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    match count.parse::<u64>() {
        Ok(whole) => Some(u128::from(whole) * MILLION),
        Err(_) => {
            let number = count.parse::<f64>().ok().filter(|number| *number < u64::MAX as f64)?;
            Some((number * MILLION as f64).round() as u128)
        }
    }
}

/// A private method of JavaScript begins with `#` too.
fn is_blank_or_comment(line: &str) -> bool {
    let line = line.trim();
    line.is_empty() || line.starts_with("# ") || (line.starts_with('#') && parse(line).is_none())
}

fn content<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    lines.iter().copied().filter(|line| !is_blank_or_comment(line))
}

/// Many texts have lines that end in a number, so only a line with a caller is evidence.
fn has_caller(line: &str) -> bool {
    parse(line).is_some_and(|(stack, _)| stack.trim_end_matches(';').contains(';'))
}

pub fn has_only_stacks(lines: &[&str]) -> bool {
    content(lines).all(|line| parse(line).is_some()) && content(lines).any(has_caller)
}

pub fn has_mostly_stacks(lines: &[&str]) -> bool {
    let stacks = content(lines).filter(|line| has_caller(line)).count();
    stacks > 0 && 2 * stacks >= content(lines).count()
}

pub fn read(source: &mut dyn Read) -> Result<Parsed, StreamError> {
    let mut names = IndexSet::<Box<str>, FxBuildHasher>::default();
    let mut name_bytes = 0;
    let mut stacks = Ragged::default();
    let mut counts = Vec::new();
    let mut all_have_two_counts = true;
    let mut stack = Vec::new();
    let mut lines = Lines::new(source);
    while let Some((number, line)) = lines.next()? {
        if is_blank_or_comment(line) {
            continue;
        }
        let Some((frames, count)) = parse(line) else {
            let hint =
                "write each stack as `main;caller;leaf 12`, with no sign or comma in its count";
            return Err(StreamError::at(
                number,
                "the stack does not end in a space and a count",
                hint,
            ));
        };
        all_have_two_counts &= parse(frames).is_some();
        stack.clear();
        for name in frames.rsplit(';').map(str::trim).filter(|name| !name.is_empty()) {
            let index = names.get_index_of(name).unwrap_or_else(|| {
                name_bytes += name.len();
                names.insert_full(name.into()).0
            });
            stack.push(index as u32);
        }
        limits::NAMES.check(names.len())?;
        limits::NAME_BYTES.check(name_bytes)?;
        limits::push_stack(&mut stacks, &stack)?;
        counts.push(count);
    }
    if counts.is_empty() {
        return Err(FormatError::Empty.into());
    }
    if all_have_two_counts && counts.len() > 1 {
        return Err(StreamError::Format(FormatError::Unsupported {
            found: "a difference of folded stacks, with two counts on each line".to_owned(),
            hint: "ingest the two profiles themselves, and compare them with `diff`",
        }));
    }
    let location = |name: Box<str>| SnapshotLocation {
        frames: vec![frame(&name)],
        ..SnapshotLocation::default()
    };
    let snapshot = Snapshot {
        profiler: "folded",
        keeps_own_names: true,
        locations: names.into_iter().map(location).collect(),
        stacks,
        measured: Some(values(&counts)),
        ..Snapshot::default()
    };
    Ok(Parsed::new("folded", Shape::Snapshot(Box::new(snapshot))))
}

/// Amounts are whole numbers. Where rounding would change the shares, the default measure is the
/// counts in millionths.
fn values(counts: &[u128]) -> StackValues {
    let fractions: u128 = counts.iter().map(|count| count % MILLION).sum();
    let keeps_fractions = fractions * NEGLIGIBLE > counts.iter().sum();
    let exact = keeps_fractions.then(|| Measure::of_profile("millionths", Unit::Count));
    let mut read = StackValues::new(exact.into_iter().chain([Measure::Samples]).collect());
    let clamped = |amount: u128| u64::try_from(amount).unwrap_or(u64::MAX);
    // A fraction is carried to the next stack, so that the total is right.
    let mut owed = MILLION / 2;
    for &count in counts {
        owed += count;
        read.values.extend(exact.map(|_| clamped(count)));
        read.values.push(clamped(owed / MILLION));
        owed %= MILLION;
    }
    read
}

fn frame(text: &str) -> NamedFrame {
    let without_kind = FRAME_KINDS.iter().find_map(|kind| text.strip_suffix(kind));
    let name = without_kind.filter(|name| !name.is_empty()).unwrap_or(text);
    python_frame(name)
        .unwrap_or_else(|| NamedFrame { function: name.into(), ..NamedFrame::default() })
}

/// py-spy writes `run (app.py:12)`. The name keeps the file, since each class has its `__init__`.
fn python_frame(text: &str) -> Option<NamedFrame> {
    let (function, place) = text.strip_suffix(')')?.split_once(" (")?;
    let (file, line) = place.rsplit_once(':')?;
    Some(NamedFrame {
        line: line.parse().ok().filter(|_| file.contains(['.', '<']))?,
        function: format!("{function} ({file})").into(),
        file: Some(file.into()),
        ..NamedFrame::default()
    })
}
