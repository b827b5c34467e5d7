//! Turns the entries of the frame table into locations. Inlined frames are entries of their own,
//! which repeat the address of the function that holds them.

use std::path::Path;

use indexmap::IndexSet;

use super::json::Document;
use crate::base::ragged::RaggedSet;
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::snapshot::{self, Module, NamedFrame, Snapshot, SnapshotLocation};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    /// `NAME (FILE:LINE)` or `NAME (in PATH)`, at an address within the call.
    Valgrind,
    /// `NAME (FILE:LINE:COLUMN)`, at the return address.
    Crate,
}

const UNKNOWN: &str = "???";
/// valgrind's word for any of the C library's functions that call `main`.
const BELOW_MAIN: &str = "(below main)";

struct ParsedFrame {
    frame: Option<NamedFrame>,
    module: Option<u32>,
}

pub fn add_stacks(
    document: &Document,
    producer: Producer,
    snapshot: &mut Snapshot,
) -> Result<(), FormatError> {
    let entries = parse_table(document, producer, &mut snapshot.modules)?;
    let address = |index: u32| document.frames.get(index as usize).and_then(|frame| frame.address);
    let mut chains = RaggedSet::default();
    let mut named_frames = 0;
    let mut stack = Vec::new();
    for number in 0..document.stacks.len() {
        let indexes = &document.stacks[number];
        check_indexes(document, number)?;
        stack.clear();
        for run in indexes.chunk_by(|a, b| address(*a) == address(*b)) {
            let address = address(run[0]);
            // All frames that the table lacks are one location.
            let (chain, repeats) =
                if address.is_some() { split_recursion(run) } else { (&[][..], 1) };
            let location = chains.intern(chain);
            if location as usize == snapshot.locations.len() {
                named_frames += chain.len();
                limits::INLINE_DEPTH.check(chain.len())?;
                limits::NAMED_FRAMES.check(named_frames)?;
                limits::LOCATIONS.check(chains.len())?;
                let chain = Vec::from_iter(chain.iter().map(|index| &entries[*index as usize]));
                snapshot.locations.push(to_location(address, &chain, producer));
            }
            stack.extend(std::iter::repeat_n(location, repeats));
        }
        snapshot.stacks.push(stack.iter().copied());
    }
    Ok(())
}

fn check_indexes(document: &Document, number: usize) -> Result<(), FormatError> {
    let count = document.frames.len();
    match document.stacks[number].iter().find(|index| **index as usize >= count) {
        Some(index) if document.has_all_frames => Err(FormatError::Entry {
            what: "entry",
            number: number + 1,
            problem: format!("of `pps` names frame {index}, but `ftbl` has only {count}"),
        }),
        _ => Ok(()),
    }
}

/// A function that calls itself repeats its address too. Gives the frames of one call, and the
/// number of calls.
fn split_recursion(run: &[u32]) -> (&[u32], usize) {
    let repeats_after = |length: &usize| {
        run.len().is_multiple_of(*length) && run[*length..] == run[..run.len() - length]
    };
    let length = (1..run.len()).find(repeats_after).unwrap_or(run.len());
    (&run[..length], run.len() / length)
}

fn to_location(
    address: Option<u64>,
    chain: &[&ParsedFrame],
    producer: Producer,
) -> SnapshotLocation {
    let mut frames = Vec::from_iter(chain.iter().filter_map(|entry| entry.frame.clone()));
    let module = chain.iter().find_map(|entry| entry.module);
    if producer == Producer::Crate {
        return SnapshotLocation {
            address: address.and_then(|address| address.checked_sub(1)),
            module,
            frames,
        };
    }
    // valgrind gives an inlined function without its scope, so every `allocate` of every header
    // would become one function. Those of the program's own source files are mostly distinct.
    if let Some(outermost) = frames.pop() {
        frames.retain(|frame| {
            frame.file == outermost.file || frame.file.as_deref().is_some_and(is_source_file)
        });
        frames.push(outermost);
    }
    SnapshotLocation { address, module, frames }
}

fn is_source_file(file: &str) -> bool {
    Path::new(file)
        .extension()
        .is_some_and(|extension| ["c", "cc", "cpp", "cxx"].iter().any(|known| extension == *known))
}

fn parse_table(
    document: &Document,
    producer: Producer,
    modules: &mut Vec<Module>,
) -> Result<Vec<ParsedFrame>, FormatError> {
    let mut paths = IndexSet::new();
    let mut entries = Vec::new();
    for frame in &document.frames {
        let (name, place) = split_place(&frame.text);
        let path = place.strip_prefix("in ").filter(|_| producer == Producer::Valgrind);
        let module = path.map(|path| paths.insert_full(path).0 as u32);
        limits::MODULES.check(paths.len())?;
        let source = if path.is_some() { "" } else { place };
        let is_named = !["", UNKNOWN, BELOW_MAIN].contains(&name);
        entries.push(ParsedFrame {
            frame: is_named.then(|| named_frame(name, source, producer)),
            module,
        });
    }
    for path in paths {
        modules.push(Module { path: snapshot::parse_path(path.as_bytes())?, ..Module::default() });
    }
    Ok(entries)
}

/// Splits `NAME (PLACE)`. Both parts may have parentheses of their own.
fn split_place(text: &str) -> (&str, &str) {
    let Some(inner) = text.strip_suffix(')') else { return (text, "") };
    let mut depth = 0_usize;
    for (at, byte) in inner.bytes().enumerate().rev() {
        match byte {
            b')' => depth += 1,
            b'(' if depth > 0 => depth -= 1,
            b'(' if inner[..at].ends_with(' ') => return (&inner[..at - 1], &inner[at + 1..]),
            b'(' => break,
            _ => {}
        }
    }
    (text, "")
}

fn named_frame(name: &str, source: &str, producer: Producer) -> NamedFrame {
    let (source, column) =
        if producer == Producer::Crate { split_number(source) } else { (source, 0) };
    let (file, line) = split_number(source);
    let is_known = !file.is_empty() && file != UNKNOWN;
    NamedFrame {
        function: name.into(),
        file: is_known.then(|| file.into()),
        line,
        column,
        function_line: 0,
    }
}

/// Splits off a final `:NUMBER`, which is 0 if there is none.
fn split_number(text: &str) -> (&str, u32) {
    let parts =
        text.rsplit_once(':').and_then(|(before, digits)| Some((before, digits.parse().ok()?)));
    parts.unwrap_or((text, 0))
}
